"""A few capsules around one convex shape. A capsule is a row: its start, its end and its radius."""

import math
from itertools import pairwise, product

import numpy as np

from kinecho.base.arrays import Array, Indices

MOST_CAPSULES = 5
_PRICE_M = 0.0015
_PRICE_SHARE = 0.025
"""One more capsule must cut the worst overhang by `_PRICE_M`, or by this share of a large shape's radius."""
_THINNER = 0.93
"""Cutting a shape is of use only if some piece gets thinner."""
_SIDES = 24
_SWELLS = np.array([1.0, 1.02, 1.05, 1.1, 1.16, 1.24, 1.33, 1.42])
_GRID = np.array(list(product((0.0, -1.0, 1.0), repeat=2)))


def _spread(count: int) -> Array:
    """Return unit vectors spaced evenly on a spiral."""
    z = np.linspace(-1.0, 1.0, count)
    turn = np.arange(count) * math.pi * (3.0 - math.sqrt(5.0))
    return np.column_stack([np.sqrt(1.0 - z * z) * np.cos(turn), np.sqrt(1.0 - z * z) * np.sin(turn), z])


_DIRECTIONS = np.vstack([_spread(120), np.eye(3), -np.eye(3)])


def box_corners(half: Array) -> Array:
    """Return the eight corners of a box with those half-sizes."""
    return np.array([half * signs for signs in product((-1.0, 1.0), repeat=3)])


def cylinder_corners(radius: float, half_length: float) -> Array:
    """Return the corners of a prism that holds the cylinder."""
    turn = np.arange(_SIDES) * math.tau / _SIDES
    outer = radius / math.cos(math.pi / _SIDES)
    return np.array([(outer * math.cos(a), outer * math.sin(a), z) for a in turn for z in (-half_length, half_length)])


def ellipsoid_corners(half: Array) -> Array:
    """Return the corners of a polyhedron that holds the ellipsoid."""
    from scipy.spatial import ConvexHull

    points = _spread(300)
    return np.array(points / -ConvexHull(points).equations[:, 3].max() * half)


def enclose(points: Array, most: int = MOST_CAPSULES) -> Array:
    """Return capsules whose union holds the convex hull of `points`, which are given on the shape's principal axes.

    The hull is cut into slabs. Each is convex, so a capsule that holds its corners holds all of it.
    """
    corners, edges = _hull(points)
    extent = np.ptp(corners, axis=0)
    reach = (corners @ _DIRECTIONS.T).max(axis=0)
    price = max(_PRICE_M, _PRICE_SHARE * float(np.linalg.norm(extent)) / 2.0)
    _, wide, long = np.argsort(extent, kind="stable").tolist()

    def cost(rows: Array) -> float:
        tips = np.maximum(rows[:, :3] @ _DIRECTIONS.T, rows[:, 3:6] @ _DIRECTIONS.T) + rows[:, 6:]
        return float((tips - reach).max()) + price * len(rows)

    best = whole = min((_around(corners, axis) for axis in range(3)), key=volume)[None]
    for across in (wide, long):
        last = math.inf
        for count in range(2, most + 1):
            if cost(best) < price * count:
                break
            cuts = np.linspace(corners[:, across].min(), corners[:, across].max(), count + 1)
            rows = np.array([_around(_slab(points, corners, edges, across, *ends), long) for ends in pairwise(cuts)])
            if cost(rows) > last + price:
                break
            if rows[:, 6].min() < _THINNER * whole[0, 6]:
                best = min(best, rows, key=cost)
            last = min(last, cost(rows))
    return best


def enclose_askew(points: Array) -> Array:
    """Do as `enclose` for points in any frame."""
    frames = [np.eye(3), np.linalg.eigh(np.cov(points.T))[1]]
    R_frame_axes = min(frames, key=lambda R: float(np.ptp(points @ R, axis=0).prod()))
    rows = enclose(points @ R_frame_axes)
    return np.hstack([rows[:, :3] @ R_frame_axes.T, rows[:, 3:6] @ R_frame_axes.T, rows[:, 6:]])


def holds(capsule: Array, points: Array, radius: float = 0.0) -> bool:
    """Say whether balls of `radius` about the points lie inside the capsule."""
    return bool(outside(capsule, points).max() + radius <= 1e-12)


def outside(capsule: Array, points: Array) -> Array:
    """Return how far outside the capsule each point is, which is negative inside."""
    along = capsule[3:6] - capsule[:3]
    offsets = points - capsule[:3]
    shares = np.clip(offsets @ along / max(float(along @ along), 1e-18), 0.0, 1.0)
    return np.array(np.linalg.norm(offsets - np.outer(shares, along), axis=1) - capsule[6])


def _hull(points: Array) -> tuple[Array, Indices]:
    """Return the corners of a convex hull, and its edges as pairs of rows of `points`. Chords within it do no harm."""
    if len(points) <= 2 * _SIDES:  # So that a robot of boxes and cylinders need not wait for scipy.
        return points, np.transpose(np.triu_indices(len(points), 1))
    from scipy.spatial import ConvexHull

    hull = ConvexHull(points, qhull_options="QJ")
    return points[hull.vertices], np.unique(np.sort(hull.simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)


def _slab(points: Array, corners: Array, edges: Indices, axis: int, low: float, high: float) -> Array:
    """Return the corners of the part of a hull that lies between two planes."""
    a, b = points[edges[:, 0]], points[edges[:, 1]]
    found = [corners[(corners[:, axis] >= low) & (corners[:, axis] <= high)]]
    for level in (low, high):
        cut = (a[:, axis] - level) * (b[:, axis] - level) < 0.0
        share = (level - a[cut, axis]) / (b[cut, axis] - a[cut, axis])
        found.append(a[cut] + share[:, None] * (b[cut] - a[cut]))
    return np.vstack(found)


def _around(points: Array, axis: int) -> Array:
    """Return a small capsule along one axis that holds the points. Fatter ones can be shorter, so try several."""
    flat = np.delete(points, axis, axis=1)
    height = points[:, axis]
    centre = (flat.min(axis=0) + flat.max(axis=0)) / 2.0
    step = np.ptp(flat, axis=0).max() / 12.0
    for shrink in (1.0, 0.5, 0.25, 0.1):
        tries = centre + _GRID * step * shrink
        centre = tries[((flat[:, 0] - tries[:, :1]) ** 2 + (flat[:, 1] - tries[:, 1:]) ** 2).max(axis=1).argmin()]
    squares = ((flat - centre) ** 2).sum(axis=1)
    radii = math.sqrt(squares.max()) * _SWELLS + 1e-9
    slack = np.sqrt(radii[:, None] ** 2 - squares)
    low = (height + slack).min(axis=1)
    high = (height - slack).max(axis=1)
    best = np.argmin(radii**2 * (np.maximum(high - low, 0.0) + 4.0 / 3.0 * radii))
    ends = (low[best], high[best]) if low[best] < high[best] else ((low[best] + high[best]) / 2.0,) * 2
    across = centre.tolist()
    return np.array([value for end in ends for value in (*across[:axis], end, *across[axis:])] + [radii[best]])


def volume(capsule: Array) -> float:
    """Return a capsule's volume: `pi r^2 (length + 4 r / 3)`."""
    return float(math.pi * capsule[6] ** 2 * (np.linalg.norm(capsule[3:6] - capsule[:3]) + 4.0 / 3.0 * capsule[6]))
