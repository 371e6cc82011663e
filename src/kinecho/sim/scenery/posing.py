"""Putting a simulation's scene where its file has it, or where a tick's record has it."""

from collections.abc import Iterable, Iterator

import mujoco

from kinecho.control.interfaces import RobotState
from kinecho.spatial import rotations as rot


def joints_of(model: mujoco.MjModel, bodies: Iterable[str]) -> Iterator[int]:
    """Yield the index of each joint of these bodies."""
    for body in map(model.body, bodies):
        yield from range(body.jntadr[0], body.jntadr[0] + body.jntnum[0])


def restore(model: mujoco.MjModel, data: mujoco.MjData, bodies: Iterable[str]) -> None:
    """Put the joints of these bodies at their start, at rest."""
    for index in joints_of(model, bodies):
        joint = data.joint(index)
        joint.qpos[:] = model.qpos0[model.jnt_qposadr[index] :][: len(joint.qpos)]
        joint.qvel[:] = 0.0


def pose_scene(model: mujoco.MjModel, data: mujoco.MjData, measured: RobotState) -> None:
    """Set `data.qpos` for the loose objects and the scene's joints. What the model lacks is passed over."""
    for name, value in measured.scene_joints.items():
        joint = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name)
        if joint >= 0:
            data.qpos[model.jnt_qposadr[joint]] = value
    bodies = {mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name): pose for name, pose in measured.objects.items()}
    for body in sorted(body for body in bodies if body >= 0 and model.body_jntnum[body]):  # Parents come first.
        joint = model.body_jntadr[body] + model.body_jntnum[body] - 1
        values = data.qpos[model.jnt_qposadr[joint] :]
        if model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_FREE):
            values[:7] = bodies[body].flat()
        elif model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_BALL):
            values[:4] = rot.NO_TURN
            mujoco.mj_kinematics(model, data)
            values[:4] = rot.multiply(rot.inverse(tuple(data.xquat[body])), bodies[body].wxyz)
