"""How far the videos of one take are out of step, as the motion of the people in them shows it."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.human.video.camera import Camera
from kinecho.human.video.choosing import SAME_PERSON, even_times
from kinecho.human.video.footage import Footage
from kinecho.human.video.landmarks import LIMB_JOINTS
from kinecho.human.video.stretches import SHORTEST_S
from kinecho.human.video.triangulation import directions
from kinecho.human.video.view import View
from kinecho.spatial.vectors import cross, dot, unit

LONGEST_OFFSET_S = 2.0
_MOST_TRACKS = 2
_MOST_ROWS = 200
_LEAST_CONTRAST = 1.5
"""Rays that meet less than this many times better at one lag than at a usual one show no lag. Stillness does that."""
_ABOUT_AS_WELL = 1.25
_EXACT = 1e-4
_LEAST_OFFSET = 0.5
"""In pictures. A smaller one cannot be told from the errors of the model and of the calibration."""


class _Rays(NamedTuple):
    """From one camera to one person's limbs, at even times."""

    place: Array
    directions: Array
    present: Flags


class _Match(NamedTuple):
    contrast: float
    lag: float
    """How many pictures later the second video shows a moment than the first."""


def find_offsets_s(footages: Sequence[Footage], cameras: Sequence[Camera]) -> Array:
    """Return what to add to each video's times. Those that most agree keep theirs, and of two, the first does."""
    t = even_times(footages)
    offsets = np.zeros(len(footages))
    if len(footages) < 2 or t[-1] - t[0] < SHORTEST_S:
        return offsets
    frame_s = float(t[1] - t[0])
    people = [_people(footage, camera, t) for footage, camera in zip(footages, cameras, strict=True)]
    videos = np.eye(len(footages))
    equations = []
    lags = []
    for first, second in combinations(range(len(footages)), 2):
        matches = [_match(one, other, frame_s) for one, other in product(people[first], people[second])]
        best = max(filter(None, matches), default=None)
        if best is not None:
            equations.append(best.contrast * (videos[first] - videos[second]))
            lags.append(best.contrast * best.lag)
    if equations:
        is_matched = np.any(equations, axis=0)
        found = np.linalg.lstsq(equations, lags, rcond=None)[0][is_matched]
        most_agreed = (np.abs(found[:, None] - found) < _LEAST_OFFSET).sum(axis=1).argmax()
        offsets[is_matched] = found - found[most_agreed]
    return np.where(np.abs(offsets) < _LEAST_OFFSET, 0.0, frame_s * offsets)


def _people(footage: Footage, camera: Camera, t: Array) -> list[_Rays]:
    views = [View.of(footage, [track], camera, t, steadied=False) for track in footage.tracks[:_MOST_TRACKS]]
    return [_Rays(camera.place, directions(view)[:, LIMB_JOINTS], view.present) for view in views]


def _match(one: _Rays, other: _Rays, frame_s: float) -> _Match | None:
    """Return the lag at which two cameras' rays meet, if they plainly do at one."""
    longest = round(LONGEST_OFFSET_S / frame_s)
    lags = np.arange(-longest, longest + 1)
    fewest_rows = max(SHORTEST_S / frame_s, min(one.present.sum(), other.present.sum()) / 2.0)
    misses = np.array([_miss(one, other, lag, fewest_rows) for lag in lags.tolist()])
    dips = 1 + np.flatnonzero((misses[1:-1] < misses[:-2]) & (misses[1:-1] <= misses[2:]))
    if not len(dips):
        return None
    # Motion that repeats itself meets about as well after each period. The least lag is then the likeliest.
    dips = dips[misses[dips] <= _ABOUT_AS_WELL * np.nanmin(misses) + _EXACT]
    best = min(dips, key=lambda dip: abs(lags[dip]), default=None)
    if best is None or misses[best] > SAME_PERSON:
        return None
    contrast = np.nanmedian(misses) / (misses[best] + _EXACT)
    if contrast < _LEAST_CONTRAST:
        return None
    curvature, slope, _ = np.polyfit([-1.0, 0.0, 1.0], np.square(misses[best - 1 : best + 2]), 2)
    return _Match(float(contrast), float(lags[best] - slope / (2.0 * curvature)))


def _miss(one: _Rays, other: _Rays, lag: int, fewest_rows: float) -> float:
    """Return how far the other's rays stray from the planes through one's rays and both cameras, in radians.

    Their common error is left out, since that is the calibration's. It is NaN if they share too few rows.
    """
    rows = np.intersect1d(np.flatnonzero(one.present), np.flatnonzero(other.present) - lag, assume_unique=True)
    if len(rows) < fewest_rows:
        return np.nan
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    normals = unit(cross(one.directions[rows], other.place - one.place))
    angles = dot(normals, other.directions[rows + lag])
    return float(np.abs(angles - angles.mean()).mean())
