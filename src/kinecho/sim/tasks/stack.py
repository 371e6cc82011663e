"""Stack one block on another. Both start at random places."""

from functools import cached_property

import numpy as np

from kinecho.sim.tasks.keys import Condition, TaskKeys
from kinecho.sim.tasks.moves import Guide, Move
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.stated import start_of
from kinecho.sim.tasks.tabletop import TabletopTask
from kinecho.sim.tasks.task import Goal, LooseObject, Region
from kinecho.sim.tasks.workspace import Area
from kinecho.spatial import rotations as rot

RED = "red_block"
GREEN = "green_block"
_GREEN_WIDTH = 1.5
_GREEN_SPREAD = 0.6
"""Both are in widths of the red block."""


class StackBlocks(TabletopTask):
    """The green block starts near `table_xyz`, and the red one beside it."""

    description = "Stack the red block on the green block"

    @cached_property
    def keys(self) -> TaskKeys:
        spread = (-_GREEN_SPREAD * self.object_m, _GREEN_SPREAD * self.object_m)
        picked = Condition(object=RED, lifted_m=0.5 * self.object_m)
        stacked = (Condition(object=RED, on=GREEN), Condition(object=GREEN, on="table"))
        return TaskKeys(
            description=self.description,
            start={GREEN: self._within(Area(x=spread, y=spread))},
            stages={"picked": (picked,), "stacked": stacked},
        )

    def objects(self) -> list[LooseObject]:
        return [self._block(RED, (0.9, 0.25, 0.2, 1.0)), self._block(GREEN, (0.2, 0.65, 0.3, 1.0), _GREEN_WIDTH)]

    def reset(self, rng: np.random.Generator) -> dict[str, Region | float]:
        return super().reset(rng) | {RED: start_of(self._within(self._any_area(rng)), rng)}

    def goal(self) -> Goal:
        return Goal(RED, (0.0, 0.0, self.object_m / 2), width_m=_GREEN_WIDTH * self.object_m, frame=GREEN)

    def next_move(self, state: TaskState) -> Move | None:
        red = state.pose(RED)
        green = state.pose(GREEN)
        if self._has_fallen(red) or self._has_fallen(green):
            return None
        over = (0.0, 0.0, 1.9 * self.object_m)
        down = rot.add(green.xyz, (0.0, 0.0, 1.08 * self.object_m))
        return Guide("Stacking the red block", (red,), (rot.add(red.xyz, over), rot.add(green.xyz, over), down))
