"""Choosing how a robot takes a known object off a table: at the person's pinch, but turned as suits its own wrist."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from kinecho.batch.shifts.aiming import Pick, Style
from kinecho.batch.shifts.reach import Reach
from kinecho.batch.shifts.task_scene import TaskScene
from kinecho.batch.shifts.tools import Hold, Tool
from kinecho.human.samples import Side
from kinecho.retarget.arm.settings import ON_TARGET_M
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.vectors import across, unit

_DOWN = np.array([0.0, 0.0, -1.0])
_FROM_ABOVE_RAD = math.radians(60.0)
"""A person who comes at a thing within this angle of straight down takes it from above."""
_ASKEW_RAD = (0.0, 0.3, -0.3)
"""Closing fingers square a thing up from this far askew."""
# What a style costs, as misses of one ON_TARGET_M: for each radian that it is turned from the person's pinch, that it
# is askew, and that the arm is from its home.
_TURNED = 0.3
_ASKEW = 3.0
_FROM_HOME = 0.5


class Stylist:
    """Ranks the ways of making a pick, by whether the arm reaches the grasp and the release in each."""

    def __init__(self, reach: Reach, tools: Mapping[Side, Tool], scene: TaskScene, T_world_room: Pose) -> None:
        self._reach = reach
        self._tools = tools
        self._scene = scene
        self._T_world_room = T_world_room

    def ranked(self, pick: Pick) -> list[Style]:
        """Return the styles for a pick, best first."""
        width_m = self._scene.width_m(pick.width_m)
        hold = self._tools[pick.side].hold(width_m)
        costed = [(cost + self._strain(pick, own, hold), own) for own, cost in self._candidates(pick)]
        return [Style(own, width_m, off_a_table=True) for _, own in sorted(costed)]

    def _candidates(self, pick: Pick) -> Iterator[tuple[Pose, float]]:
        """Yield each `T_pinch_own` and its cost. All close along a level line, at the height of the object's middle."""
        T_world_pinch = self._T_world_room @ pick.T_room_closing
        _, y, z = rot.to_matrix(T_world_pinch.wxyz).T
        y = unit(across(y, _DOWN))
        z = _DOWN if z @ _DOWN > math.cos(_FROM_ABOVE_RAD) else unit(across(z, y))
        level = rot.from_matrix(np.c_[np.cross(y, z), y, z])
        for turn_rad in self._alike_turns():
            for askew_rad in _ASKEW_RAD:
                wxyz = rot.multiply(rot.from_rpy((0.0, 0.0, turn_rad + askew_rad)), level)
                is_same = self._tools[pick.side].is_symmetric and abs(turn_rad) == math.pi
                cost = _TURNED * abs(turn_rad) * (not is_same) + _ASKEW * abs(askew_rad)
                yield T_world_pinch.inverse() @ Pose(T_world_pinch.xyz, wxyz), cost

    def _alike_turns(self) -> tuple[float, ...]:
        """Return the turns about the vertical after which the object is as wide between the fingers as before."""
        solid = self._scene.solid
        if solid is None or solid.size[0] != solid.size[1]:
            return 0.0, math.pi
        return 0.0, math.pi / 2, -math.pi / 2, math.pi

    def _strain(self, pick: Pick, T_pinch_own: Pose, hold: Hold) -> float:
        rest = self._reach.arms.rest
        slots = self._reach.arms.slots_of(pick.side)
        q = rest.copy()
        strain = 0.0
        for T_room_pinch in (pick.T_room_closing, pick.T_room_opening):
            target = self._T_world_room @ T_room_pinch @ T_pinch_own @ hold.T_tip_pinch.inverse()
            strain += self._reach.miss_m(pick.side, np.array(target.flat()), q) / ON_TARGET_M
            strain += _FROM_HOME * float(np.linalg.norm((q - rest)[slots])) / 2
        return strain
