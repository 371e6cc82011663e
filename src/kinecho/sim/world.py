"""A rig under physics, in the place of the real robots."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.interfaces import RobotState
from kinecho.robots.assembly import Assembly
from kinecho.sim.scenery.scenery import Scenery
from kinecho.sim.tasks.checked import CheckedTask
from kinecho.sim.tasks.referee import Referee
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.task import Step
from kinecho.sim.tasks.things import Things
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_FINGERS = 5
_AWAY_M = 2.0
"""How far beyond all else the loose objects are put, to be out of every robot's way."""


class World:
    """A simulated `Robot`. Each command advances the physics by one tick, so a simulated clock repeats its results."""

    kind = "simulated"

    def __init__(
        self,
        model: mujoco.MjModel,
        assembly: Assembly,
        start: Array,
        period_s: float,
        task: CheckedTask | None = None,
        seed: int = 0,
        scenery: Scenery | None = None,
    ) -> None:
        """`model` comes from `build_scene`, and holds the layout of `task` and the `scenery`, if there are any."""
        self.model = model
        self.data = mujoco.MjData(model)
        self.task = task
        self.objects = [*(task.layout.object_names if task else ()), *(scenery.objects if scenery else ())]
        """The names of the loose objects."""
        self.state = TaskState(Things(model, self.data))
        self._hinged = [name for name in scenery.moving if name not in self.objects] if scenery else []
        self.referee = Referee(task, self.state, [*self.objects, *self._hinged], seed)
        self._scene_slots = {name: int(model.joint(name).qposadr[0]) for name in scenery.joints} if scenery else {}
        self._assembly = assembly
        self._slots = np.array([model.joint(name).qposadr[0] for name in assembly.joint_names], np.intp)
        steps = round(period_s / model.opt.timestep)
        self._ramp = np.arange(1, steps + 1)[:, None] / steps
        self._sent = start[None].copy()
        """The latest commands, newest first, as far back as the longest delay."""
        self._ticks_late = np.zeros(len(start), np.intp)
        self._hands: list[str] = []
        self._finger_of_geom = np.zeros(model.ngeom, np.intp)
        """For each shape, the number of the finger that it belongs to, counted from 1 over all hands, or 0."""
        self.place_robots(start)
        self.reset_task()

    def delay(self, joints: slice, ticks: int) -> None:
        """Have commands reach these joints late, as over a slow link."""
        self._ticks_late[joints] = ticks
        self._sent = np.tile(self.data.ctrl, (1 + self._ticks_late.max(), 1))

    def feel(self, hand: str, fingers: Sequence[Sequence[int]]) -> None:
        """Report the contact forces on a hand's fingers, each of which is given by the bodies that it begins with."""
        model = self.model
        for index, roots in enumerate(fingers[:_FINGERS]):
            bodies = set(roots)
            for body in range(model.nbody):  # Parents come first.
                if model.body_parentid[body] in bodies:
                    bodies.add(body)
            self._finger_of_geom[np.isin(model.geom_bodyid, list(bodies))] = 1 + _FINGERS * len(self._hands) + index
        self._hands.append(hand)

    @property
    def q(self) -> Array:
        """The positions of the rig's joints."""
        return np.asarray(self.data.qpos[self._slots])

    def read(self) -> RobotState:
        """Return the joints, the state of all that moves in the scene, and the forces on the fingers."""
        if self._hinged:
            mujoco.mj_kinematics(self.model, self.data)  # A step leaves the bodies where they were before it.
        objects = {name: self.state.pose(name) for name in self.objects}
        objects |= {name: self.pose(name) for name in self._hinged}
        joints = {name: float(self.data.qpos[slot]) for name, slot in self._scene_slots.items()}
        return RobotState(self.q, objects, forces_n=self._forces(), scene_joints=joints)

    def send(self, q: Array) -> None:
        """Advance by one tick, in which the servos' targets ramp to `q`."""
        ctrl = self.data.ctrl
        if len(self._sent) > 1:
            self._sent = np.vstack([q, self._sent[:-1]])
            q = self._sent[self._ticks_late, np.arange(len(q))]
        for row in ctrl + self._ramp * (q - ctrl):
            ctrl[:] = row
            mujoco.mj_step(self.model, self.data)
        self.referee.watch()

    def arm(self) -> None:
        """Do nothing: a simulated robot always takes commands."""

    def pose(self, body: str) -> Pose:
        """Return `T_world_body`. A robot's links are named `robot/link`."""
        found = self.data.body(body)
        return Pose.from_flat([*found.xpos.tolist(), *found.xquat.tolist()])

    def place_robots(self, q: Array) -> None:
        """Put the joints and their servos' targets at `q`, with each linkage closed."""
        self.data.ctrl[:] = q
        self._sent[:] = q
        for name, value in self._assembly.every_joint(q).items():
            self.data.joint(name).qpos[:] = value

    def place_objects(self, poses: Mapping[str, Pose]) -> None:
        """Put loose objects at these poses, at rest."""
        for name, pose in poses.items():
            joint = self.data.joint(name)
            joint.qpos[:] = pose.flat()
            joint.qvel[:] = 0.0

    def place_joints(self, values: Mapping[str, float]) -> None:
        """Put the scene's hinges and slides at these values, at rest."""
        for name, value in values.items():
            joint = self.data.joint(name)
            joint.qpos[:] = value
            joint.qvel[:] = 0.0

    def clear_task(self) -> None:
        """Line the loose objects up on the floor, out of every robot's way, until `reset_task`."""
        self.referee.obstruction = None
        mujoco.mj_kinematics(self.model, self.data)
        is_fixed = ~self.state.things.is_loose
        x = _AWAY_M + float((self.data.geom_xpos[:, 0] + self.model.geom_rbound)[is_fixed].max(initial=0.0))
        for name in self.objects:
            pose = self.state.pose(name)
            low, high = self.state.things.solid(name).bounds()
            self.place_objects({name: Pose(rot.vec3(pose.xyz - low + (x, 0.0, 0.0)), pose.wxyz)})
            x += 2.0 * float((high - low).max())

    def reseed(self, *seed: int) -> None:
        """Choose the scenes that `reset_task` will lay out, whatever went before."""
        self.referee.reseed(*seed)

    def reset_task(self, start: Mapping[str, Pose | float] | None = None) -> None:
        """Lay the scene out afresh, with no stage reached. `start` fixes some objects' poses and joints' values."""
        if start:
            self.referee.start_from(start)
        else:
            self.referee.reset()

    def task_done(self) -> bool | None:
        """Return whether the task is done at this instant, or None if there is no task."""
        return self.referee.is_done()

    def task_stages(self) -> dict[str, bool]:
        """Return whether each stage has been reached since the last reset."""
        return dict(self.referee.stages)

    def task_steps(self) -> list[Step]:
        """Return what each of the task's stages concerns, in order."""
        return [] if self.task is None else self.task.steps(self.state)

    def _forces(self) -> dict[str, Array]:
        """Return the sum of the normal forces on each finger of each hand, in newtons."""
        contacts = self.data.contact
        active = contacts.efc_address >= 0
        fingers = self._finger_of_geom[contacts.geom[active]]
        normal_n = self.data.efc_force[contacts.efc_address[active]]
        total = np.bincount(fingers.ravel(), np.repeat(normal_n, 2), 1 + _FINGERS * len(self._hands)).astype(float)
        return dict(zip(self._hands, total[1:].reshape(-1, _FINGERS), strict=True))
