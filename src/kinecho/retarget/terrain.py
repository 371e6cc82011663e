"""What a humanoid stands, sits or leans on besides the floor: convex solids, in the world of its motion."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.base.errors import InputError
from kinecho.kinematics.collisions import FLOOR, Collisions, Obstacle, in_tree_order
from kinecho.kinematics.formats.surface import Surface
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.vectors import upright

MAX_SOLIDS = 2000
MAX_CORNERS = 200_000
"""Of all solids together."""
_BOX_WITHIN_M = 1e-4
_ON_FACE_M = 1e-6
_UPRIGHT = 1e-6
"""A face whose normal has less than this of z is a wall."""


@dataclass(frozen=True, eq=False)
class Terrain:
    """Steps, slopes and seats. The floor, at z = 0, is always there too, and is not among the solids."""

    solids: tuple[Array, ...]
    """Each is (corners, 3), in metres, and stands for the convex hull of those."""
    is_inferred: bool = False
    """Whether it was guessed from where the person bears weight, and not given."""

    @property
    def top_m(self) -> float:
        """The height of its highest corner."""
        return max((float(corners[:, 2].max()) for corners in self.solids), default=0.0)

    @cached_property
    def faces(self) -> list[Array]:
        """Each solid's (faces, 4) planes. A point `p` is inside where all of `plane @ (*p, 1)` are negative."""
        return [np.unique(hull.equations.round(9), axis=0) for hull in self._hulls]

    def heights(self, points: Array, above_m: float = 0.05) -> Array:
        """Return the height of the ground beneath each of (..., 3) points. See `ground`."""
        return self.ground(points, above_m)[0]

    def ground(self, points: Array, above_m: float = 0.05) -> tuple[Array, Array]:
        """Return the height of the ground beneath each of (..., 3) points, and its (..., 2) gradient.

        That is the highest top that is at most `above_m` over the point, or else the floor.
        """
        flat = np.ascontiguousarray(points, float).reshape(-1, 3)
        heights = np.zeros(len(flat))
        gradients = np.zeros((len(flat), 2))
        for faces, bounds in zip(self.faces, self._bounds, strict=True):
            _raise_ground(faces, bounds, flat, float(above_m), heights, gradients)
        return heights.reshape(np.shape(points)[:-1]), gradients.reshape(*np.shape(points)[:-1], 2)

    def surfaces(self) -> list[Surface]:
        """Return each solid's triangles, which turn counterclockwise as seen from outside."""
        surfaces = []
        for corners, hull in zip(self.solids, self._hulls, strict=True):
            a, b, c = corners[hull.simplices.T]
            is_outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) > 0.0
            faces = np.where(is_outward[:, None], hull.simplices, hull.simplices[:, ::-1])
            surfaces.append(Surface(corners, faces.astype(np.intp)))
        return surfaces

    def transformed(self, matrix: Array) -> "Terrain":
        """Return it with each corner `p` at `matrix @ p`."""
        return Terrain(tuple(corners @ matrix.T for corners in self.solids), self.is_inferred)

    def obstacles(self) -> list[Obstacle]:
        """Return the solids as obstacles, named `terrain 1` and so on."""
        solids = enumerate(zip(self.solids, self._hulls, strict=True), start=1)
        return [_obstacle(f"terrain {number}", corners, hull.equations[:, :3]) for number, (corners, hull) in solids]

    def added_to(self, collisions: Collisions) -> Collisions:
        """Return the same pairs and more: whatever keeps off the floor also keeps off each solid, by as much."""
        on_floor = [pair for pair in collisions.pairs if collisions.shapes[pair.b] is FLOOR]
        shapes = [*collisions.shapes, *in_tree_order(self.obstacles())]
        added = [pair._replace(b=solid) for solid in range(len(collisions.shapes), len(shapes)) for pair in on_floor]
        return Collisions(collisions.model, shapes, collisions.pairs + added)

    def arrays(self) -> dict[str, Any]:
        """Return it as the keys of an `.npz`."""
        return {
            "terrain_corners": np.vstack([np.empty((0, 3)), *self.solids]),
            "terrain_counts": np.array([len(corners) for corners in self.solids], np.int64),
            "terrain_inferred": self.is_inferred,
        }

    @staticmethod
    def from_arrays(arrays: Mapping[str, Any], path: str | Path) -> "Terrain | None":
        """Return what `arrays` wrote into the file at `path`, or None if it has no terrain."""
        if "terrain_corners" not in arrays:
            return None
        corners = arrays["terrain_corners"]
        counts = np.ravel(arrays.get("terrain_counts", ()))
        place = f"{path}, at terrain_corners"
        cure = "Give each solid's (n, 3) corners in turn, and each n in `terrain_counts`."
        if counts.dtype.kind not in "iu" or corners.dtype.kind not in "fiu" or corners.shape != (counts.sum(), 3):
            raise InputError(place, f"it is {corners.dtype} of shape {corners.shape}", cure)
        if len(counts) > MAX_SOLIDS or len(corners) > MAX_CORNERS:
            raise InputError(place, f"it has over {MAX_SOLIDS:,} solids or {MAX_CORNERS:,} corners", "Use fewer.")
        if not np.isfinite(corners).all() or (counts < 4).any():
            raise InputError(place, "a solid has under four corners, or one that is not finite", cure)
        solids = np.split(corners.astype(float), np.cumsum(counts))[:-1]
        terrain = Terrain(tuple(solids), bool(np.any(arrays.get("terrain_inferred", False))))
        try:
            terrain.surfaces()
        except QhullError:
            raise InputError(place, "a solid has no thickness", cure) from None
        return terrain

    @cached_property
    def _hulls(self) -> list[ConvexHull]:
        return [ConvexHull(corners) for corners in self.solids]

    @cached_property
    def _bounds(self) -> list[Array]:
        return [np.array([corners.min(axis=0), corners.max(axis=0)], float) for corners in self.solids]


@kernel
def _raise_ground(faces: Array, bounds: Array, points: Array, above_m: float, heights: Array, gradients: Array) -> None:
    """Raise the ground under each point to one solid's top, which is the lowest of its planes that face up."""
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        if not (bounds[0, 0] <= x <= bounds[1, 0] and bounds[0, 1] <= y <= bounds[1, 1]):
            continue
        top = math.inf
        lowest = 0
        for face in range(len(faces)):
            if faces[face, 2] > _UPRIGHT:
                height = -(faces[face, 0] * x + faces[face, 1] * y + faces[face, 3]) / faces[face, 2]
                if height < top:
                    top = height
                    lowest = face
        outside = 0.0
        for face in range(len(faces)):
            outside = max(outside, faces[face, 0] * x + faces[face, 1] * y + faces[face, 2] * top + faces[face, 3])
        if outside <= _ON_FACE_M and heights[index] < top <= z + above_m:
            heights[index] = top
            for i in range(2):
                gradients[index, i] = -faces[lowest, i] / faces[lowest, 2]


def _obstacle(name: str, corners: Array, normals: Array) -> Obstacle:
    """Return a solid in the axes of its top and of a wall, which are the ways out of it. A box is measured as one."""
    up = rot.vec3(normals[normals[:, 2].argmax()])
    wall = normals[np.abs(normals @ up).argmin()]
    R = upright(np.array(up), wall)
    centre = corners.mean(axis=0)
    own = (corners - centre) @ R
    half_sizes = np.abs(own).max(axis=0)
    T_world_solid = Pose(rot.vec3(centre), rot.from_matrix(R))
    if len(own) == 8 and np.abs(own).min(axis=0).sum() > half_sizes.sum() - _BOX_WITHIN_M:
        return Obstacle(name, T_world_solid, rot.vec3(half_sizes))
    return Obstacle(name, T_world_solid, rot.vec3(half_sizes), 0.0, "hull", tuple(map(rot.vec3, own)))
