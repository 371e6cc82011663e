"""A humanoid with a free root, as a balance controller and the physics both see it."""

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES
from kinecho.kinematics.model import Model
from kinecho.robots.arm.recognise import mounted
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.robots.humanoid.recognise import recognise_humanoid
from kinecho.robots.shapes.bones import add_bones
from kinecho.spatial import rotations as rot

ROOT = "<root>"
LEAST_ARMATURE = 0.01
"""In kg m². A URDF states no rotor inertia, and stiff gains shake a joint that has none."""
_UNSTATED_NM_KG = 3.0
"""The torque limit of a joint whose file gives none, for each kilogram of the robot."""


class FreeBody:
    """A humanoid's model with a free joint at its root, and its motors' limits."""

    def __init__(self, robot: Model, known: HumanoidMap | None = None) -> None:
        """Raise `InputError` unless it has two legs, and a motor for every joint."""
        robot = mounted(robot)
        humanoid = recognise_humanoid(robot, known)
        self.robot = robot
        self.humanoid = humanoid
        self.place = robot.description.place
        self.joint_names = list(robot.joints)
        if len(humanoid.soles) != 2:
            raise InputError(self.place, "it has no legs", "Give a robot that stands on two feet.")
        if humanoid.loops or robot.mimics or any(joint.kind != "hinge" for joint in robot.joints.values()):
            cause = "it has closed chains, mimic joints, or joints that are not hinges"
            cure = "A balance controller needs a motor on every joint. Give a file like that."
            raise InputError(self.place, cause, cure)
        self.model = self.spec().compile()
        """The robot alone, with no floor. Its joints follow the root in the order of `joint_names`."""
        self.stated_torque = self._torque_limits()
        """Infinite for a joint whose file gives no limit."""
        unstated_nm = _UNSTATED_NM_KG * self.model.body_subtreemass[0]
        self.max_torque = np.where(np.isfinite(self.stated_torque), self.stated_torque, unstated_nm)
        self.T_base_root = robot.pose(robot.q0, self.model.body(self.model.jnt_bodyid[0]).name)
        self.upright_wxyz = rot.multiply(rot.from_matrix(humanoid.R_base_body.T), self.T_base_root.wxyz)
        """The root's orientation when the robot stands facing +x."""

    def spec(self) -> mujoco.MjSpec:
        """Return a new, editable model of the robot alone, with no motors."""
        spec = self.robot.description.spec()
        for item in [*spec.keys, *spec.sensors, *spec.actuators, *spec.pairs, *spec.worldbody.geoms]:
            spec.delete(item)
        for index, joint in enumerate(spec.joints):
            joint.name = joint.name or f"joint_{index}"
            joint.armature = max(joint.armature, LEAST_ARMATURE)
        boned = add_bones(spec)
        for side in SIDES:
            shin = spec.joint(self.humanoid.model.joints_to(self.humanoid.links[f"{side}_knee"])[-1]).parent
            if shin.name in boned:
                _shorten_stand_ins(shin)
        root = max(spec.worldbody.bodies, key=lambda body: len(body.find_all("joint")))
        root.add_freejoint(name=ROOT)
        return spec

    def standing(self, q: Array) -> Array:
        """Return the `qpos` that has these joints, an upright root over the origin, and the soles on the floor."""
        humanoid = self.humanoid
        lowest = np.inf
        for side, sole in humanoid.soles.items():
            T = humanoid.model.link_poses(q, [humanoid.links[f"{side}_foot"]])[0]
            from_root = sole @ T[:, :3].T + T[:, 3] - self.T_base_root.xyz
            lowest = min(lowest, (from_root @ humanoid.up).min())
        return np.concatenate([(0.0, 0.0, -lowest), self.upright_wxyz, q])

    def _torque_limits(self) -> Array:
        """Return the lesser of each joint's own limit and its motor's.

        If every motor takes commands from -1 to 1 with no gear, that range is no torque, and yields to any other limit.
        """
        model = self.model
        stated = np.where(model.jnt_actfrclimited, np.abs(model.jnt_actfrcrange).min(axis=1), np.inf)[1:]
        _, original = self.robot.description.compiled(meshes=False)
        gears = np.abs(original.actuator_gear[:, 0])
        commands_torque = original.actuator_ctrllimited.astype(bool) & (original.actuator_biastype == 0)
        commanded_nm = np.abs(original.actuator_ctrlrange).min(axis=1) * np.abs(original.actuator_gainprm[:, 0]) * gears
        is_normalised = (commanded_nm[commands_torque] == 1.0).all()
        for motor, joint in enumerate(original.actuator_trnid[:, 0]):
            if original.actuator_forcelimited[motor]:
                most = np.abs(original.actuator_forcerange[motor]).min() * gears[motor]
                stated[joint] = min(stated[joint], most)
            if commands_torque[motor] and not (is_normalised and np.isfinite(stated[joint])):
                stated[joint] = min(stated[joint], commanded_nm[motor])
        return np.asarray(stated)


def _shorten_stand_ins(shin: mujoco.MjsBody) -> None:
    """End each capsule where its axis ended. Its round end might reach below the sole, and bear the robot's weight."""
    for geom in shin.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_CAPSULE and not geom.density:
            start, end = np.reshape(geom.fromto, (2, 3))
            inward = (end - start) * min(geom.size[0] / np.linalg.norm(end - start), 0.4)
            geom.fromto = [*(start + inward), *(end - inward)]
