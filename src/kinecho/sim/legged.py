"""A rig whose humanoid stands free, and follows the commands as a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.choice import failure_of
from kinecho.balance.interfaces import PERIOD_S, BalanceController, Drive, State
from kinecho.base.arrays import Array
from kinecho.control.interfaces import Balance, RobotState
from kinecho.control.reasons import Reason
from kinecho.control.standing import JOINTS, PLACE, YAW, StandingHold, base_pose, base_values
from kinecho.kinematics.collisions import Obstacle
from kinecho.robots.assembly import Assembly
from kinecho.sim.floor import Floor
from kinecho.sim.scene import add_obstacle
from kinecho.sim.scenery.posing import joints_of, restore
from kinecho.sim.scenery.scenery import Scenery
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose


class LeggedWorld(World):
    """A `World` for a humanoid on its feet, with a balance controller between the commands and the motors.

    The physics is `floor`'s. The model and data of the world itself only mirror it, for pages and cameras.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        assembly: Assembly,
        home: Array,
        body: FreeBody,
        controller: BalanceController,
        fixtures: Sequence[Obstacle],
        scenery: Scenery,
    ) -> None:
        def furnish(spec: mujoco.MjSpec) -> None:
            for fixture in fixtures:
                add_obstacle(spec, fixture)
            scenery.add_to(spec)

        self.floor = Floor(body, furnish)
        self._scenery = scenery
        super().__init__(model, assembly, home, PERIOD_S, scenery=scenery)
        self._body = body
        self._controller = controller
        self._home = home
        self._stance = StandingHold(home, 1.0)
        self._T_base_root = Pose(wxyz=body.upright_wxyz)
        self._commanded = home.copy()
        self._reference = self._qpos(home)
        self._retry = False
        self._stand(home)

    def read(self) -> RobotState:
        return replace(super().read(), balance=self._balance)

    def reset_task(self, start: Mapping[str, Pose | float] | None = None) -> None:
        super().reset_task(start)
        restore(self.floor.model, self.floor.data, self._scenery.moving)

    def send(self, q: Array) -> None:
        qpos = self._qpos(q)
        qvel = np.zeros(self._body.model.nv)
        mujoco.mj_differentiatePos(self._body.model, qvel, PERIOD_S, self._reference, qpos)
        self._commanded = q
        self._reference = qpos
        if self._retry and not qvel.any():
            self._retry = False
            self._controller.reset(self.floor.read())
        drive = self._controller.step(State(qpos, qvel), self.floor.read())
        self.floor.advance(drive, PERIOD_S)
        self._mirror(self.data.qpos[self._slots[YAW]])
        self._balance = self._report(q, drive)

    def arm(self) -> None:
        """Put a fallen robot back on its feet, or give a failed controller another try at the next standstill."""
        if Reason.FALLEN in self._balance.notes:
            q = self._home.copy()
            q[PLACE] = self._commanded[PLACE]
            self._stand(q)
        elif failure_of(self._controller):
            self._retry = True

    def _report(self, q: Array, drive: Drive) -> Balance:
        """Return what the operator is to be told of the robot's balance."""
        failure = failure_of(self._controller)
        if self._stance.has_fallen(q, self.q):
            return Balance((Reason.FALLEN,), failure)
        notes = {Reason.HANDED_OVER: failure, Reason.NEEDS_STEP: drive.needs_step, Reason.EASING: drive.mostly_eased}
        return Balance(tuple(note for note, holds in notes.items() if holds), failure)

    def _stand(self, q: Array) -> None:
        self.floor.place(State(self._qpos(q), np.zeros(self._body.model.nv)))
        self._controller.reset(self.floor.read())
        self._balance = Balance()
        self._retry = False
        self._mirror(q[YAW])

    def _qpos(self, q: Array) -> Array:
        return np.concatenate([(base_pose(q) @ self._T_base_root).flat(), q[JOINTS:]])

    def _mirror(self, near_yaw: float) -> None:
        """Copy the physics' pose into the world's own data, with the yaw counted on from `near_yaw`."""
        qpos = self.floor.read().qpos
        base = Pose.from_flat(qpos[:7].tolist()) @ Pose(wxyz=rot.inverse(self._T_base_root.wxyz))
        self.data.qpos[self._slots] = np.concatenate([base_values(base, near_yaw), qpos[7:]])
        for joint in joints_of(self.model, self._scenery.moving):
            self.data.joint(joint).qpos[:] = self.floor.data.joint(self.model.joint(joint).name).qpos
        mujoco.mj_kinematics(self.model, self.data)
