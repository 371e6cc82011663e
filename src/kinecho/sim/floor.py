"""A humanoid on a floor, with a PD servo on each joint."""

import math
from collections.abc import Callable, Iterable

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import Drive, State
from kinecho.base.arrays import Array
from kinecho.sim.names import ROBOT, SCENE
from kinecho.sim.self_collision import collide_with_itself

SERVO_HZ = 1000.0


def add_solids(spec: mujoco.MjSpec, solids: Iterable[Array]) -> None:
    """Add fixed convex solids, each the hull of its (n, 3) corners, for a `Floor` to be furnished with."""
    for number, corners in enumerate(solids, start=1):
        name = f"<terrain {number}>"
        spec.add_mesh(name=name, uservert=corners.ravel())
        mesh = mujoco.mjtGeom.mjGEOM_MESH
        spec.worldbody.add_geom(name=name, type=mesh, meshname=name, contype=0, conaffinity=ROBOT | SCENE)


def lift_clear(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """Raise a robot out of whatever is fixed in its world, if it is in it."""
    mujoco.mj_forward(model, data)
    with_world = (model.body_weldid[model.geom_bodyid[data.contact.geom]] == 0).any(axis=1)
    data.qpos[2] -= data.contact.dist[with_world].min(initial=0.0)
    mujoco.mj_forward(model, data)


class Floor:
    """The physics of a humanoid that stands free. It touches the floor and whatever is added."""

    def __init__(
        self,
        body: FreeBody,
        furnish: Callable[[mujoco.MjSpec], None] = lambda spec: None,
        *,
        self_collision: bool = False,
    ) -> None:
        """`furnish` may add objects. They come after the robot in `qpos`."""
        spec = body.spec()
        spec.option.timestep = 1.0 / SERVO_HZ
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER  # The servos are explicit, as a real one's are.
        for geom in spec.geoms:
            if geom.contype or geom.conaffinity:
                geom.contype = ROBOT
                geom.conaffinity = 0
        if self_collision:
            collide_with_itself(spec, body)
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        spec.worldbody.add_geom(name="floor", type=plane, size=(0, 0, 0.1), contype=0, conaffinity=ROBOT | SCENE)
        for name, most in zip(body.joint_names, body.max_torque.tolist(), strict=True):
            servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=1.0, kv=1.0)
            servo.ctrllimited = False
            servo.forcelimited = True
            servo.forcerange = (-most, most)
        furnish(spec)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self._joints = len(body.joint_names)
        self._max_torque = body.max_torque

    def place(self, state: State) -> None:
        """Put the robot in this state, and all else where it began."""
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[: 7 + self._joints] = state.qpos
        self.data.qvel[: 6 + self._joints] = state.qvel
        mujoco.mj_forward(self.model, self.data)

    def lift_clear(self) -> None:
        """Raise the robot out of the floor, if it is in it."""
        lift_clear(self.model, self.data)

    def read(self) -> State:
        """Return a copy of the robot's state."""
        return State(self.data.qpos[: 7 + self._joints].copy(), self.data.qvel[: 6 + self._joints].copy())

    def push(self, force_n: Array) -> None:
        """Apply a force to the root from now on, in the world's axes."""
        self.data.xfrc_applied[self.model.jnt_bodyid[0], :3] = force_n

    def advance(self, drive: Drive, seconds: float) -> None:
        """Run the servos and the physics for this long."""
        model = self.model
        max_torque = np.minimum(drive.max_torque, self._max_torque)
        model.actuator_gainprm[:, 0] = drive.kp
        model.actuator_biasprm[:, 1] = -drive.kp
        model.actuator_biasprm[:, 2] = -drive.kd
        model.actuator_forcerange[:, 0] = -max_torque
        model.actuator_forcerange[:, 1] = max_torque
        self.data.ctrl[:] = drive.target
        mujoco.mj_step(model, self.data, math.ceil(seconds * SERVO_HZ - 1e-6))
