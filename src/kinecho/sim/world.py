"""A rig under physics, in the place of the real robots."""

from collections.abc import Sequence

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.interfaces import RobotState
from kinecho.kinematics.collisions import Obstacle
from kinecho.robots.assembly import Assembly
from kinecho.sim.cube import CubeInBox
from kinecho.sim.scene import build_scene
from kinecho.spatial.poses import Pose


class World:
    """A `Robot`. Each command advances the physics by one tick, so a simulated clock gives the same result."""

    def __init__(
        self,
        assembly: Assembly,
        start: Array,
        period_s: float,
        task: CubeInBox | None,
        seed: int = 0,
        fixtures: Sequence[Obstacle] = (),
        floor: bool = True,
    ) -> None:
        spec = build_scene(assembly, period_s, fixtures, floor)
        if task is not None:
            task.add_to(spec)
        self.model, self.task = spec.compile(), task
        self.data = mujoco.MjData(self.model)
        self._slots = np.array([self.model.joint(name).qposadr[0] for name in assembly.joint_names])
        steps = round(period_s / self.model.opt.timestep)
        self._ramp = np.arange(1, steps + 1)[:, None] / steps
        self._rng = np.random.default_rng(seed)
        self.data.qpos[self._slots] = self.data.ctrl[:] = start
        for name, part in assembly.parts.items():
            for follower, rule in part.model.mimics.items():
                source = self.data.joint(f"{name}/{rule.source}").qpos
                self.data.joint(f"{name}/{follower}").qpos[:] = rule.gain * source + rule.offset
        self.reset_task()

    def read(self) -> RobotState:
        objects = {"cube": Pose.from_flat(self.data.joint("cube").qpos.tolist())} if self.task else {}
        return RobotState(self.data.qpos[self._slots], objects)

    def send(self, q: Array) -> None:
        ctrl = self.data.ctrl
        for row in ctrl + self._ramp * (q - ctrl):
            ctrl[:] = row
            mujoco.mj_step(self.model, self.data)

    def pose(self, body: str) -> Pose:
        """Return `T_world_body`. A robot's links are named `robot/link`."""
        found = self.data.body(body)
        return Pose.from_flat([*found.xpos.tolist(), *found.xquat.tolist()])

    def reset_task(self) -> None:
        if self.task is not None:
            self.task.reset(self.data, self._rng)
        mujoco.mj_forward(self.model, self.data)

    def task_done(self) -> bool | None:
        return None if self.task is None else self.task.is_done(self.model, self.data)
