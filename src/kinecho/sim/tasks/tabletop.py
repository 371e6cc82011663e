"""What the built-in tasks that suit any rig share: a table within its reach, and blocks of the size that it grips."""

import math

import numpy as np

from kinecho.sim.tasks.keys import StartKeys
from kinecho.sim.tasks.stated import StatedTask
from kinecho.sim.tasks.task import Furniture, LooseObject
from kinecho.sim.tasks.workspace import Area
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_THICKNESS_M = 0.03
_LEG_M = 0.04
_BLOCK_KG_M3 = 780.0


class TabletopTask(StatedTask):
    """A task on a table that is cut to the rig's workspace."""

    needs_workspace = True

    @property
    def object_m(self) -> float:
        """The width of all that is to be gripped."""
        return self.workspace.object_m

    @property
    def T_world_table(self) -> Pose:
        """At `table_xyz`, with y along the line of the areas, and x away from the world's origin."""
        corners = self.workspace.corners
        axis = int(np.ptp(corners[:, :2], axis=0).argmin())
        heading = axis * math.pi / 2 + (math.pi if self.table_xyz[axis] < 0.0 else 0.0)
        return Pose(self.table_xyz, rot.from_rpy((0.0, 0.0, heading)))

    def furniture(self) -> list[Furniture]:
        points = np.vstack([self.workspace.corners, np.subtract(self._footprint(), self.table_xyz)])
        low = points.min(axis=0)[:2] - 1.25 * self.object_m
        high = points.max(axis=0)[:2] + 1.25 * self.object_m
        x, y = ((low + high) / 2).tolist()
        length, width = (high - low).tolist()
        boxes = [Furniture("table", rot.add(self.table_xyz, (x, y, -_THICKNESS_M / 2)), (length, width, _THICKNESS_M))]
        leg_m = self.table_xyz[2] - _THICKNESS_M
        if leg_m > 0.0:
            for i, j in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
                offset = (x + i * (length / 2 - _LEG_M), y + j * (width / 2 - _LEG_M), -_THICKNESS_M - leg_m / 2)
                boxes.append(Furniture("table", rot.add(self.table_xyz, offset), (_LEG_M, _LEG_M, leg_m)))
        return boxes

    def _footprint(self) -> list[tuple[float, float, float]]:
        """Return points in the world that the table must reach, besides the workspace."""
        return [self.table_xyz]

    def _block(self, name: str, rgba: tuple[float, float, float, float], width: float = 1.0) -> LooseObject:
        """Return a block that is one object high, and `width` objects wide."""
        size = (width * self.object_m, width * self.object_m, self.object_m)
        mass_kg = max(_BLOCK_KG_M3 * math.prod(size), 0.001)
        return LooseObject(name, size, mass_kg=mass_kg, rgba=rgba, symmetry="O" if width == 1.0 else "D4")

    def _within(self, area: Area) -> StartKeys:
        """Return a start on the table, anywhere in an area and at any turn."""
        x, y, _ = self.table_xyz
        return StartKeys(
            x=(x + area.x[0], x + area.x[1]), y=(y + area.y[0], y + area.y[1]), yaw=(-math.pi, math.pi), on="table"
        )

    def _any_area(self, rng: np.random.Generator) -> Area:
        return self.workspace.areas[rng.integers(len(self.workspace.areas))]

    def _has_fallen(self, pose: Pose) -> bool:
        return pose.xyz[2] < self.table_xyz[2]
