"""Paths of poses, as (T, 4, 4) matrices: how far along one is, and how to pass from one to another."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.spatial.splines import smoothstep

LEVER_M = 0.1
"""A turn of one radian counts as a move of this length."""


def to_matrices(xyz_wxyz: Array) -> Array:
    """Return (T, 4, 4) for (T, 7)."""
    return _compose(xyz_wxyz[:, :3], Rotation.from_quat(xyz_wxyz[:, 3:], scalar_first=True))


def to_rows(path: Array) -> Array:
    """Return (T, 7) of xyz and wxyz for (T, 4, 4)."""
    return np.hstack([positions(path), _turns(path).as_quat(scalar_first=True)])


def positions(path: Array) -> Array:
    """Return the origins."""
    return path[..., :3, 3]


def apart_m(a: Array, b: Array) -> Array:
    """Return `|p_b - p_a| + LEVER_M * angle` between poses, row by row."""
    return np.asarray(np.linalg.norm(positions(b) - positions(a), axis=-1) + LEVER_M * angle_between(a, b))


def angle_between(a: Array, b: Array) -> Array:
    """Return the angle of the turn from each pose to the other, in radians."""
    trace = (a[..., :3, :3] * b[..., :3, :3]).sum(axis=(-1, -2))
    return np.asarray(np.arccos(np.clip((trace - 1.0) / 2.0, -1.0, 1.0)))


def travelled_m(path: Array) -> Array:
    """Return the length of the path up to each row."""
    return np.append(0.0, np.cumsum(apart_m(path[:-1], path[1:])))


def crossing(path: Array, first: int, last: int, *, after_m: float, before_m: float) -> Array:
    """Return a share for each row, which rises from 0 to 1 as the path goes from row `first` to row `last`.

    It stays 0 for the first `after_m` of that way and is 1 for the last `before_m`, though neither takes over a third.
    Since it goes by distance, nothing is made to move while the path is at rest.
    """
    along_m = travelled_m(path)
    third_m = (along_m[last] - along_m[first]) / 3.0
    begin_m = along_m[first] + min(after_m, third_m)
    end_m = along_m[last] - min(before_m, third_m)
    if end_m <= begin_m:
        return (np.arange(len(path)) >= last).astype(float)
    share: Array = np.clip((along_m - begin_m) / (end_m - begin_m), 0.0, 1.0)
    return smoothstep(share)


def blend(a: Array, b: Array, share: Array) -> Array:
    """Return the poses that are `share` of the way from `a` to `b`, along a line and the shorter arc."""
    turns = _turns(a)
    toward = (turns.inv() * _turns(b)).as_rotvec()
    xyz = positions(a) + share[:, None] * (positions(b) - positions(a))
    return _compose(xyz, turns * Rotation.from_rotvec(share[:, None] * toward))


def way_onto(start: Array, path: Array, count: int, arch_m: float) -> Array:
    """Return `count` rows that lead from rest at `start` to just before `path`, and meet it at its own velocity.

    The way is a cubic, raised in its middle by `arch_m`.
    """
    s = np.arange(count)[:, None] / count
    of_gap = s**2 * (3.0 - 2.0 * s)
    of_velocity = count * s**2 * (s - 1.0)
    ends = path[[0, min(1, len(path) - 1)]]
    first_turn = _turns(start[None])
    gap, next_gap = np.hstack([positions(ends) - positions(start), (first_turn.inv() * _turns(ends)).as_rotvec()])
    way = of_gap * gap + of_velocity * (next_gap - gap)
    way[:, 2:3] += arch_m * np.sin(np.pi * s) ** 2
    return _compose(positions(start) + way[:, :3], first_turn * Rotation.from_rotvec(way[:, 3:]))


def _turns(path: Array) -> Rotation:
    return Rotation.from_matrix(path[:, :3, :3])


def _compose(xyz: Array, turns: Rotation) -> Array:
    path = np.tile(np.eye(4), (len(xyz), 1, 1))
    path[:, :3, :3] = turns.as_matrix()
    path[:, :3, 3] = xyz
    return path
