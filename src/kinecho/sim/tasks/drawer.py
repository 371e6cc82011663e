"""Open a drawer, put a cube in it, and shut it again."""

from functools import cached_property

import numpy as np

from kinecho.sim.tasks.cube import CUBE
from kinecho.sim.tasks.keys import Condition, TaskKeys
from kinecho.sim.tasks.moves import Drop, Guide, Move
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.stated import start_of
from kinecho.sim.tasks.tabletop import TabletopTask
from kinecho.sim.tasks.task import Goal, LooseObject, Region
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

DRAWER = "drawer"
SLIDE = "drawer_slide"
# Lengths are in widths of the cube. The drawer's frame is on the table, under the middle of its front.
_FRONT = 3.5
"""From `table_xyz` to the shut drawer's front."""
_DEPTH = 2.8
_WIDTH = 3.0
_HEIGHT = 1.35
_WALL = 0.1
_KNOB = 2.6
"""From the front to the knob's middle, which leaves room for fingers all round it."""
_TRAVEL = 2.6
_OPEN = 1.8
_SHUT = 0.25
_MJCF = """
<mujoco>
  <default><geom type="box" friction="1"/></default>
  <worldbody>
    <body name="cabinet" pos="{xyz}" quat="{wxyz}">
      <geom {top} rgba=".55 .38 .24 1"/><geom {back} rgba=".55 .38 .24 1"/>
      <geom {left} rgba=".55 .38 .24 1"/><geom {right} rgba=".55 .38 .24 1"/>
      <body name="drawer">
        <joint name="drawer_slide" type="slide" axis="-1 0 0" range="0 {travel}" damping="2" frictionloss="0.1"/>
        {boxes}
        <geom name="knob" type="cylinder" pos="{knob}" size="{knob_size}" mass="0.02" rgba=".95 .75 .1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""


class CubeInDrawer(TabletopTask):
    """The cabinet stands behind `table_xyz`, and its drawer opens toward the robots. The cube starts beside it."""

    description = "Open the drawer, put the cube in it, and shut it"

    @cached_property
    def keys(self) -> TaskKeys:
        inside = Condition(object=CUBE, inside=DRAWER)
        stages = {
            "opened": (Condition(joint=SLIDE, above=_OPEN * self.object_m),),
            "picked": (Condition(object=CUBE, lifted_m=0.5 * self.object_m),),
            "placed": (inside,),
            "shut": (Condition(joint=SLIDE, below=_SHUT * self.object_m), inside),
        }
        return TaskKeys(description=self.description, stages=stages)

    def objects(self) -> list[LooseObject]:
        return [self._block(CUBE, (0.9, 0.25, 0.2, 1.0))]

    def mjcf(self) -> str:
        side = _WIDTH / 2
        gap = _WALL / 2
        outside = side + gap + _WALL
        end = _DEPTH + gap + _WALL
        roof = _HEIGHT + gap
        drawer = [
            self._box((0.0, _DEPTH), (-side, side), (gap, gap + _WALL)),
            self._box((0.0, _WALL), (-side, side), (gap, _HEIGHT)),
            self._box((_DEPTH - _WALL, _DEPTH), (-side, side), (gap, _HEIGHT)),
            self._box((0.0, _DEPTH), (side - _WALL, side), (gap, _HEIGHT)),
            self._box((0.0, _DEPTH), (-side, _WALL - side), (gap, _HEIGHT)),
            self._box((-_KNOB, 0.0), (-0.2, 0.2), (gap / 2, gap / 2 + _WALL / 2)),
        ]
        T_world_front = self.T_world_table @ Pose((_FRONT * self.object_m, 0.0, 0.0))
        return _MJCF.format(
            xyz=" ".join(map(str, T_world_front.xyz)),
            wxyz=" ".join(map(str, T_world_front.wxyz)),
            top=self._box((0.0, end), (-outside, outside), (roof, roof + _WALL)),
            back=self._box((end - _WALL, end), (-outside, outside), (0.0, roof)),
            left=self._box((0.0, end), (outside - _WALL, outside), (0.0, roof)),
            right=self._box((0.0, end), (-outside, _WALL - outside), (0.0, roof)),
            travel=self._metres(_TRAVEL),
            boxes="".join(f'<geom {box} mass="0.03" rgba=".2 .45 .8 1"/>' for box in drawer),
            knob=self._metres(-_KNOB, 0.0, 0.65),
            knob_size=self._metres(0.5, 0.6),
        )

    def reset(self, rng: np.random.Generator) -> dict[str, Region | float]:
        return {CUBE: start_of(self._within(self._any_area(rng)), rng)}

    def goal(self) -> Goal:
        middle = rot.rotate(self.T_world_table.wxyz, (0.45 * _DEPTH * self.object_m, 0.0, 0.0))
        return Goal(CUBE, middle, width_m=2.0 * self.object_m, rim_m=_HEIGHT * self.object_m, frame=DRAWER)

    def next_move(self, state: TaskState) -> Move | None:
        cube = state.pose(CUBE)
        if self._has_fallen(cube):
            return None
        if state.is_inside(CUBE, DRAWER):
            return self._slide("Shutting the drawer", state, to_m=0.0)
        if state.joint(SLIDE) < 0.85 * _TRAVEL * self.object_m:
            return self._slide("Opening the drawer", state, to_m=0.97 * _TRAVEL * self.object_m)
        return Drop("Putting the cube in the drawer", cube, self.goal().in_world(state.pose(DRAWER)))

    def _slide(self, words: str, state: TaskState, to_m: float) -> Guide:
        knob = state.pose("knob")
        shift = rot.rotate(self.T_world_table.wxyz, (state.joint(SLIDE) - to_m, 0.0, 0.0))
        return Guide(words, (knob,), (rot.add(knob.xyz, shift),), is_round=True)

    def _footprint(self) -> list[Vec3]:
        reach = (_FRONT - _KNOB - _TRAVEL, _FRONT + _DEPTH - 0.5)
        return [(self.T_world_table @ Pose((x * self.object_m, 0.0, 0.0))).xyz for x in reach]

    def _box(self, *edges: tuple[float, float]) -> str:
        """Return the attributes of a box that runs between these edges along x, y and z."""
        middle = self._metres(*((low + high) / 2 for low, high in edges))
        return f'pos="{middle}" size="{self._metres(*((high - low) / 2 for low, high in edges))}"'

    def _metres(self, *lengths: float) -> str:
        return " ".join(f"{length * self.object_m:.6f}" for length in lengths)
