"""Recognising a rig's task in a person's work, and laying its objects out where the person's grasps show them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kinecho.base.arrays import Array
from kinecho.batch.shifts.aiming import Pick
from kinecho.episodes.analysis.ending import is_about
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.sim.tasks.task import Goal, LooseObject
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_STARTS = 128
_HEADINGS = np.radians(np.arange(0.0, 360.0, 2.0))
_ANCHORS = 8
_MOST_PICKS = 100
_NEAR_M = 0.04
"""The work is the task if half of its grasps are this near to somewhere that the task's object may start."""
_LEVEL_M = 0.02
_WIDTH_M = 0.025
"""They must also be at one height, and be as wide as the object, to within these."""
_CARRIED_M = 0.04
_FACING_M = 0.01
"""Of two headings that fit alike, the robot gets that in which it faces as the person did."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskScene:
    """What a rig's task does with its objects."""

    layout: TaskLayout
    carried: str
    """The object that is picked up first."""
    onto: str | None
    """The loose object that it is carried to, if there is one."""
    goal: Goal | None
    """Where it is to go, if that is a fixed place."""
    starts: dict[str, Array]
    """(n, 7): some of the poses in which the task starts each of those."""
    p_world_robot: Array

    @staticmethod
    def of(rig: Rig) -> "TaskScene | None":
        """Return None if the rig has no task, or one in which no hand of it carries anything."""
        layout = rig.task_layout
        if layout is None or not rig.hands.keys() & rig.tips.keys():
            return None
        world = build_world(rig, rig.home)
        loose = rig.loose_objects
        steps = [step for step in world.task_steps() if step.object in loose]
        carried = layout.goal.object if layout.goal else next((step.object for step in steps), None)
        if carried is None:
            return None
        references = [step.reference for step in steps if step.object == carried]
        references.append(layout.goal.frame if layout.goal else None)
        onto = next((name for name in references if name in loose and name != carried), None)
        goal = layout.goal
        if goal is not None and goal.frame is not None:
            goal = None if goal.frame in loose else goal.in_world(world.pose(goal.frame))
        starts: dict[str, list[tuple[float, ...]]] = {name: [] for name in (carried, onto) if name}
        for _ in range(_STARTS):
            world.reset_task()
            for name, poses in starts.items():
                poses.append(world.pose(name).flat())
        mounts = [part.T_mount_base.xyz for part in rig.assembly.parts.values() if part.on is None]
        return TaskScene(
            layout=layout,
            carried=carried,
            onto=onto,
            goal=goal,
            starts={name: np.array(poses) for name, poses in starts.items()},
            p_world_robot=np.mean(mounts, axis=0),
        )

    @property
    def solid(self) -> LooseObject | None:
        """The carried object's shape, if it is a plain one."""
        return next((item for item in self.layout.objects if item.name == self.carried), None)

    def is_named_by(self, task: str) -> bool:
        """Return whether a take's task label could mean this task. An empty one could."""
        return not task.strip() or is_about(task, self.layout)

    def fit(self, picks: Sequence[Pick]) -> Pose:
        """Return the `T_world_room` that lays the picks over the object's starts, and their releases over its goal."""
        picks = picks[:: math.ceil(len(picks) / _MOST_PICKS)]
        grasps = np.array([pick.T_room_closing.xyz for pick in picks])
        starts = self.starts[self.carried][:, :3]
        if self.goal is not None:
            p_room_pivot = complex(*np.median([pick.T_room_opening.xyz[:2] for pick in picks], axis=0))
            anchors = _plane([self.goal.xyz])
        else:
            p_room_pivot = _plane(grasps).mean()
            anchors = np.r_[_plane(starts).mean(), _plane(starts[:_ANCHORS])]
        turns = np.exp(1j * _HEADINGS)
        placed = anchors[:, None, None] + turns[:, None] * (_plane(grasps) - p_room_pivot)
        misses_m = KDTree(starts[:, :2]).query(np.stack([placed.real, placed.imag], axis=-1))[0].mean(axis=-1)
        person = (_plane(grasps) - _plane([pick.p_room_wrist for pick in picks])).mean()
        robot = _plane(starts).mean() + anchors[0] - 2.0 * complex(*self.p_world_robot[:2])
        misses_m -= _FACING_M * np.cos(_HEADINGS + np.angle(person) - np.angle(robot))
        anchor, heading = np.unravel_index(misses_m.argmin(), misses_m.shape)
        shift = anchors[anchor] - turns[heading] * p_room_pivot
        rise_m = float(np.median(starts[:, 2]) - np.median(grasps[:, 2]))
        return Pose((shift.real.item(), shift.imag.item(), rise_m), rot.from_rpy((0.0, 0.0, float(_HEADINGS[heading]))))

    def objection(self, picks: Sequence[Pick], T_world_room: Pose) -> str:
        """Return why the picks, so placed, are not this task, as a clause. It is empty if they are."""
        grasps = np.array([(T_world_room @ pick.T_room_closing).xyz for pick in picks])
        releases = np.array([(T_world_room @ pick.T_room_opening).xyz for pick in picks])
        starts = self.starts[self.carried]
        distances_m, nearest = KDTree(starts[:, :2]).query(grasps[:, :2])
        if np.median(distances_m) > _NEAR_M:
            return f"its grasps are {np.median(distances_m):.2f} m from anywhere that the {self.carried} starts"
        off_level_m = np.median(np.abs(grasps[:, 2] - starts[nearest, 2]))
        if off_level_m > _LEVEL_M:
            return f"its grasps are {off_level_m:.2f} m above or below the {self.carried}"
        goal = self.goal
        if goal is not None:
            astray_m = np.median(np.abs(_plane(releases) - _plane([goal.xyz])))
            if astray_m > goal.width_m / 2:
                return f"it lets go {astray_m:.2f} m from where the {self.carried} belongs"
        if np.median(np.linalg.norm(releases - grasps, axis=1)) < _CARRIED_M and (self.goal or self.onto):
            return "it lets go where it took hold"
        width_m = float(np.median([pick.width_m for pick in picks]))
        if self.solid is not None and abs(self.width_m(width_m) - width_m) > _WIDTH_M:
            return f"it holds something {width_m:.3f} m wide, and the {self.carried} is {self.width_m(width_m):.3f} m"
        return ""

    def width_m(self, seen_m: float) -> float:
        """Return the width across which the object is held, if the person's fingers show this one."""
        return seen_m if self.solid is None else min(self.solid.size[:2], key=lambda side_m: abs(side_m - seen_m))

    def objects(self, picks: Sequence[Pick], T_world_room: Pose) -> dict[str, Pose]:
        """Return where the objects stood, by a cycle's first pick and any that the other hand made along with it."""
        first = picks[0]
        together = [pick for pick in picks if pick.close_s < first.open_s]
        x, y, _ = np.mean([(T_world_room @ pick.T_room_closing).xyz for pick in together], axis=0).tolist()
        start = self._nearest_start(self.carried, x, y)
        across = rot.rotate((T_world_room @ first.T_room_closing).wxyz, (0.0, 1.0, 0.0))
        if len(together) > 1:
            across = rot.subtract(*((T_world_room @ pick.T_room_closing).xyz for pick in together[:2]))
        held = rot.rotate(start.wxyz, self._held_axis(start, first.width_m, by_both_hands=len(together) > 1))
        turn = rot.from_rpy((0.0, 0.0, math.atan2(across[1], across[0]) - math.atan2(held[1], held[0])))
        poses = {self.carried: Pose((x, y, start.xyz[2]), rot.multiply(turn, start.wxyz))}
        if self.onto is not None:
            x, y, _ = np.mean([(T_world_room @ pick.T_room_opening).xyz for pick in together], axis=0).tolist()
            start = self._nearest_start(self.onto, x, y)
            poses[self.onto] = Pose((x, y, start.xyz[2]), start.wxyz)
        return poses

    def _nearest_start(self, name: str, x: float, y: float) -> Pose:
        starts = self.starts[name]
        return Pose.from_flat(starts[np.abs(_plane(starts) - complex(x, y)).argmin()].tolist())

    def _held_axis(self, start: Pose, seen_m: float, *, by_both_hands: bool) -> rot.Vec3:
        """Return the object's own level axis that lies between the fingers, or between two hands."""
        level = np.argsort(np.abs(rot.to_matrix(start.wxyz)[2]), kind="stable")[:2]
        sizes_m = np.zeros(2) if self.solid is None else np.take(self.solid.size, level)
        return rot.vec3(np.eye(3)[level[sizes_m.argmax() if by_both_hands else np.abs(sizes_m - seen_m).argmin()]])


def _plane(points: Sequence[Sequence[float]] | Array) -> np.ndarray:
    """Return points as seen from above, as complex numbers."""
    rows = np.asarray(points)
    return np.asarray(rows[:, 0] + 1j * rows[:, 1])
