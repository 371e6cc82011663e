"""The task of the demo: pick a cube off the table and drop it in a box."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinecho.sim.tasks.moves import Drop, Move
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.task import Furniture, Goal, LooseObject, Task
from kinecho.spatial import rotations as rot
from kinecho.spatial.rotations import Vec3

CUBE = "cube"
CUBE_M = 0.04
_CUBE_KG = 0.05
"""The mass of a cube of `CUBE_M`."""
_BOX_WALL_M = 0.006
_BOX_RGBA = (0.2, 0.45, 0.8, 1.0)
_TABLE_THICKNESS_M = 0.03
_LEG_M = 0.04
_START_AHEAD_M = (-0.06, 0.06)
_START_ASIDE_M = (0.17, 0.29)
"""The ranges in which the cube starts, from the box: along x, and toward one of the rig's hands."""
_MARGIN_PER_CUBE = 1.25
"""How far a table that is cut to a workspace reaches beyond it."""
_STILL_M_S = 0.02


class Sizes(NamedTuple):
    """The measurements of the scene."""

    cube_m: float
    box_inside_m: float
    box_height_m: float
    table_m: tuple[float, float]
    """Along x and y."""
    table_offset_m: tuple[float, float]
    """From the box to the table's middle."""


class CubeInBox(Task):
    """The box stands at `table_xyz`, and the cube starts beside it."""

    description = "Put the cube in the box"

    @cached_property
    def sizes(self) -> Sizes:
        """They suit a hand as large as a person's."""
        return Sizes(CUBE_M, box_inside_m=0.15, box_height_m=0.06, table_m=(0.6, 1.1), table_offset_m=(0.05, 0.0))

    def furniture(self) -> list[Furniture]:
        sizes = self.sizes
        length, width = sizes.table_m
        table_x, table_y = sizes.table_offset_m
        thickness = _TABLE_THICKNESS_M
        leg_height = max(self.table_xyz[2] - thickness, 0.002)
        leg_z = -leg_height / 2 - thickness
        height = sizes.box_height_m
        outside = sizes.box_inside_m + 2 * _BOX_WALL_M
        to_wall = outside / 2 - _BOX_WALL_M / 2
        boxes = [
            self._table((table_x, table_y, -thickness / 2), (length, width, thickness)),
            self._box((0.0, 0.0, _BOX_WALL_M / 2), (outside, outside, _BOX_WALL_M), part="floor"),
        ]
        for sign in (1.0, -1.0):  # Recorded takes replay only with the boxes in this order.
            leg_x = table_x + sign * (length / 2 - _LEG_M)
            for leg_y in (width / 2 - _LEG_M, _LEG_M - width / 2):
                boxes.append(self._table((leg_x, table_y + leg_y, leg_z), (_LEG_M, _LEG_M, leg_height)))
            boxes.append(self._box((sign * to_wall, 0.0, height / 2), (_BOX_WALL_M, outside, height)))
            boxes.append(self._box((0.0, sign * to_wall, height / 2), (outside, _BOX_WALL_M, height)))
        return boxes

    def objects(self) -> list[LooseObject]:
        side = self.sizes.cube_m
        mass_kg = max(_CUBE_KG * (side / CUBE_M) ** 3, 0.001)
        return [LooseObject(CUBE, (side, side, side), mass_kg=mass_kg, symmetry="O")]

    def reset(self, rng: np.random.Generator) -> dict[str, tuple[float, ...]]:
        xyz = rot.add(self.table_xyz, (*self._start(rng), self.sizes.cube_m / 2))
        wxyz = rot.from_rpy((0.0, 0.0, rng.uniform(-np.pi, np.pi)))
        return {CUBE: (*xyz, *wxyz)}

    def stages(self, state: TaskState) -> dict[str, bool]:
        """The cube is picked once it is its own height above the table, and only a robot touches it."""
        is_high = state.position(CUBE)[2] >= self.table_xyz[2] + 1.5 * self.sizes.cube_m
        return {"picked": is_high and state.touching(CUBE) == {"robot"}, "placed": self.success(state)}

    def success(self, state: TaskState) -> bool:
        """The cube lies still on the floor of the box, and no robot touches it."""
        x, y, _ = rot.subtract(state.position(CUBE), self.table_xyz)
        if max(abs(x), abs(y)) >= self.sizes.box_inside_m / 2 or state.speed(CUBE) >= _STILL_M_S:
            return False
        touching = state.touching(CUBE)
        return "box.floor" in touching and "robot" not in touching

    def goal(self) -> Goal:
        return Goal(CUBE, self.table_xyz, width_m=self.sizes.box_inside_m, rim_m=self.sizes.box_height_m)

    @property
    def object_m(self) -> float:
        """The cube's width."""
        return self.sizes.cube_m

    def next_move(self, state: TaskState) -> Move | None:
        """Return what the demo's operator is to do, unless the cube has fallen off the table."""
        cube = state.pose(CUBE)
        return None if cube.xyz[2] < self.table_xyz[2] else Drop("Putting the cube in the box", cube, self.goal())

    def _start(self, rng: np.random.Generator) -> tuple[float, float]:
        """Return the cube's x and y, from the box."""
        ahead = rng.uniform(*_START_AHEAD_M)
        leftward = rng.choice([1.0 if side == "left" else -1.0 for side in self.sides])
        return ahead, leftward * rng.uniform(*_START_ASIDE_M)

    def _table(self, offset: Vec3, size: Vec3) -> Furniture:
        return Furniture("table", rot.add(self.table_xyz, offset), size)

    def _box(self, offset: Vec3, size: Vec3, part: str | None = None) -> Furniture:
        return Furniture("box", rot.add(self.table_xyz, offset), size, rgba=_BOX_RGBA, part=part)


class CubeInReach(CubeInBox):
    """The same, cut to the rig: the cube suits its grippers, and starts anywhere in its workspace."""

    needs_workspace = True

    @cached_property
    def sizes(self) -> Sizes:
        """The table is just large enough for the box and the workspace."""
        workspace = self.workspace
        margin_m = _MARGIN_PER_CUBE * workspace.object_m
        low = workspace.corners.min(axis=0)[:2] - margin_m
        high = workspace.corners.max(axis=0)[:2] + margin_m
        return Sizes(
            workspace.object_m,
            box_inside_m=workspace.container_m - 2 * _BOX_WALL_M,
            box_height_m=workspace.object_m,
            table_m=tuple((high - low).tolist()),
            table_offset_m=tuple(((low + high) / 2).tolist()),
        )

    def _start(self, rng: np.random.Generator) -> tuple[float, float]:
        areas = self.workspace.areas
        area = areas[rng.integers(len(areas))]
        return rng.uniform(*area.x), rng.uniform(*area.y)
