"""Lift a tray with both hands, so that the ball on it stays there."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES, Side
from kinecho.sim.tasks.keys import Condition, StartKeys, TaskKeys
from kinecho.sim.tasks.moves import Guide, Move
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.tabletop import TabletopTask
from kinecho.sim.tasks.task import LooseObject
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

TRAY = "tray"
BALL = "ball"
_KNOBS = ("left_knob", "right_knob")
_LIFT = 2.0
_SPREAD = 0.5
"""Both are in widths of a knob."""
_TURN_RAD = 0.15
_TRAY_KG_M = 2.0
"""By the width of a knob."""
_MJCF = """
<mujoco>
  <default><geom type="box" friction="1" mass="{mass}" rgba=".2 .45 .8 1"/></default>
  <worldbody>
    <body name="tray" pos="{xyz}" quat="{wxyz}">
      <freejoint/>
      <geom name="tray_floor" size="{half} {wide} {thin}" pos="0 0 {thin}"/>
      <geom size="{thin} {wide} {rim}" pos="{half} 0 {rim}"/><geom size="{thin} {wide} {rim}" pos="-{half} 0 {rim}"/>
      <geom size="{half} {thin} {rim}" pos="0 {wide} {rim}"/><geom size="{half} {thin} {rim}" pos="0 -{wide} {rim}"/>
      <geom size="{bar} {arm} {thin}" pos="0 0 {thin}"/>
      <geom name="left_knob" size="{knob} {knob} {knob}" pos="0 {arm} {knob}" rgba=".95 .75 .1 1"/>
      <geom name="right_knob" size="{knob} {knob} {knob}" pos="0 -{arm} {knob}" rgba=".95 .75 .1 1"/>
    </body>
  </worldbody>
</mujoco>
"""


class LiftTray(TabletopTask):
    """The tray lies across `table_xyz`, with a knob in front of each hand."""

    description = "Lift the tray with both hands, and keep the ball on it"

    def __init__(self, table_xyz: Vec3, sides: Sequence[Side]) -> None:
        super().__init__(table_xyz, sides)
        if set(sides) != set(SIDES):
            raise InputError("sides", "it takes two hands, and the rig has one", "Choose another task, or another rig.")

    @cached_property
    def keys(self) -> TaskKeys:
        x, y, _ = self.table_xyz
        spread_m = _SPREAD * self.object_m
        tray = StartKeys(x=(x - spread_m, x + spread_m), y=(y - spread_m, y + spread_m), yaw=(-_TURN_RAD, _TURN_RAD))
        held = (Condition(object=TRAY, held_by="both"), *(Condition(object=knob, held_by="either") for knob in _KNOBS))
        lifted = Condition(object=TRAY, lifted_m=_LIFT * self.object_m, upright=True)
        on_it = Condition(object=BALL, inside=TRAY, at_rest=False)
        return TaskKeys(
            description=self.description,
            start={TRAY: tray, BALL: StartKeys(on="tray_floor")},
            stages={"held": held, "lifted": (lifted, *held, on_it)},
        )

    def objects(self) -> list[LooseObject]:
        return [LooseObject(BALL, (0.75 * self.object_m,) * 3, shape="sphere", mass_kg=0.01)]

    def mjcf(self) -> str:
        T_world_tray = self.T_world_table
        sizes = {"half": 1.5, "wide": 2.0, "thin": 0.05, "rim": 0.25, "bar": 0.2, "knob": 0.5}
        return _MJCF.format(
            xyz=" ".join(map(str, T_world_tray.xyz)),
            wxyz=" ".join(map(str, T_world_tray.wxyz)),
            arm=self._arm_m,
            mass=_TRAY_KG_M * self.object_m / 8,
            **{name: size * self.object_m for name, size in sizes.items()},
        )

    def next_move(self, state: TaskState) -> Move | None:
        left, right = map(state.pose, _KNOBS)
        if self._has_fallen(left) or self._has_fallen(right) or not state.is_inside(BALL, TRAY):
            return None
        raised = rot.add(rot.lerp(left.xyz, right.xyz, 0.5), (0.0, 0.0, 1.4 * _LIFT * self.object_m))
        return Guide("Lifting the tray", (left, right), (raised,), lets_go=False)

    @property
    def _arm_m(self) -> float:
        """From the tray's middle to a knob's, which is in the middle of the nearest area."""
        return min(float(np.hypot(np.mean(area.x), np.mean(area.y))) for area in self.workspace.areas)

    def _footprint(self) -> list[Vec3]:
        return [(self.T_world_table @ Pose((x * self.object_m, 0.0, 0.0))).xyz for x in (-2.0, 2.0)]
