"""Covering shapes with a few convex hulls, each of which holds its part and is little larger."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.kinematics.collisions import Obstacle
from kinecho.sim.scenery.surfaces import sample_triangles, triangle_areas
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

if TYPE_CHECKING:
    from scipy.spatial import ConvexHull

MAX_VERTICES = 96
_SIMPLIFIED_M = 0.001
"""A hull keeps only enough vertices to be this near its whole shape, and is grown by what it lacks."""
_LOOSE_M = 0.005
"""A piece is cut in two while its hull stands this far off the surface."""
_SURFACE_PIECES = 64
_FIELD_PIECES = 256
_SURFACE_SAMPLES = 60_000
_HULL_SAMPLES = 200
_Part = TypeVar("_Part")


def hull_obstacle(name: str, points: Array) -> Obstacle:
    """Return an obstacle that holds the hull of these points, and has at most `MAX_VERTICES` of them."""
    corners = points[convex_hull(points).vertices] if len(points) > 8 else points
    if len(corners) <= MAX_VERTICES // 3:
        return _obstacle(name, corners, 0.0)
    kept = list({*corners.argmin(axis=0).tolist(), *corners.argmax(axis=0).tolist()})
    outside_m = np.full(len(corners), np.inf)
    while True:  # Add the corner that is farthest outside. No corner's distance ever grows.
        far = outside_m > 0.0
        outside_m[far] = _obstacle(name, corners[kept], 0.0).distances(corners[far])
        if outside_m.max() <= _SIMPLIFIED_M or len(kept) >= MAX_VERTICES:
            return _obstacle(name, corners[kept], max(float(outside_m.max()), 0.0) + 1e-6)
        kept += _farthest_apart(corners, outside_m, min(len(kept) // 2, MAX_VERTICES - len(kept)))


def surface_pieces(triangles: Array, whole: Array) -> list[Array]:
    """Return sets of points whose hulls hold (n, 3, 3) triangles, and leave the hollows of their `whole` mesh open."""
    from scipy.spatial import cKDTree

    rng = np.random.default_rng(0)
    area = triangle_areas(whole).sum()
    samples = min(int(4.0 * area / _LOOSE_M**2) + 1, _SURFACE_SAMPLES)
    surface = cKDTree(np.vstack([sample_triangles(whole, samples, rng), whole.mean(axis=1)]))
    gap_m = 1.5 * np.sqrt(area / samples)  # A point that is on the surface may be this far from any sample.
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    centres = triangles.mean(axis=1)

    def excess_m(part: Indices) -> float:
        if len(part) == 1:
            return 0.0
        points = triangles[part].reshape(-1, 3)
        on_hull = sample_triangles(points[convex_hull(points).simplices], _HULL_SAMPLES, rng)
        return float(surface.query(on_hull)[0].max() - gap_m)

    def halve(part: Indices) -> tuple[Indices, Indices]:
        """Part the triangles by place and by the way that they face, so that a bin's walls come apart."""
        size_m = np.ptp(triangles[part].reshape(-1, 3), axis=0).max()
        traits = np.hstack([centres[part], 0.25 * size_m * normals[part]])
        trait = traits[:, traits.var(axis=0).argmax()]
        order = np.argsort(trait, kind="stable")
        below = min(max(int((trait < trait.mean()).sum()), 1), len(part) - 1)
        return part[order[:below]], part[order[below:]]

    parts = _cut(np.arange(len(triangles)), excess_m, halve, _SURFACE_PIECES)
    return [np.unique(triangles[part].reshape(-1, 3), axis=0) for part in parts]


def field_pieces(grid: Array, bottom_m: float) -> list[Array]:
    """Return sets of points whose hulls hold a height field. `grid` is (rows, columns, 3), and it is solid beneath."""

    def excess_m(patch: Array) -> float:
        """A hull is no higher than the best plane, raised to the highest point."""
        points = patch.reshape(-1, 3)
        level = np.c_[points[:, :2], np.ones(len(points))]
        off_plane = points[:, 2] - level @ np.linalg.lstsq(level, points[:, 2])[0]
        return float(np.ptp(off_plane)) if len(points) > 4 else 0.0

    def halve(patch: Array) -> tuple[Array, Array]:
        rows, columns, _ = patch.shape
        if rows >= columns:
            return patch[: rows // 2 + 1], patch[rows // 2 :]
        return patch[:, : columns // 2 + 1], patch[:, columns // 2 :]

    pieces = []
    for patch in _cut(grid, excess_m, halve, _FIELD_PIECES):
        feet = patch[[0, 0, -1, -1], [0, -1, 0, -1]] * (1.0, 1.0, 0.0) + (0.0, 0.0, bottom_m)
        pieces.append(np.vstack([patch.reshape(-1, 3), feet]))
    return pieces


def _cut(
    whole: _Part, excess_m: Callable[[_Part], float], halve: Callable[[_Part], tuple[_Part, _Part]], most: int
) -> list[_Part]:
    """Halve the part that fits worst, until all fit or there are `most`."""
    order = count()
    parts = [(-excess_m(whole), next(order), whole)]
    while -parts[0][0] > _LOOSE_M and len(parts) < most:
        for half in halve(heapq.heappop(parts)[2]):
            heapq.heappush(parts, (-excess_m(half), next(order), half))
    return [part for _, _, part in parts]


def _obstacle(name: str, corners: Array, radius: float) -> Obstacle:
    centre = corners.mean(axis=0)
    own = corners - centre
    vertices = tuple(map(rot.vec3, own))
    return Obstacle(name, Pose(rot.vec3(centre)), rot.vec3(np.abs(own).max(axis=0)), radius, "hull", vertices)


def _farthest_apart(corners: Array, outside_m: Array, most: int) -> list[int]:
    """Return corners that are far outside, and far from each other."""
    chosen: list[int] = []
    nearest_m = np.full(len(corners), np.inf)
    for _ in range(max(most, 1)):
        worth = np.where(outside_m > _SIMPLIFIED_M, outside_m * np.minimum(nearest_m, 1e3), 0.0)
        if worth.max() > 0.0:
            chosen.append(int(worth.argmax()))
            nearest_m = np.minimum(nearest_m, np.linalg.norm(corners - corners[chosen[-1]], axis=1))
    return chosen


def convex_hull(points: Array) -> "ConvexHull":
    """Return the hull of some points. They may lie in one plane, and so are joggled by a hair."""
    from scipy.spatial import ConvexHull

    return ConvexHull(points, qhull_options="QJ")
