"""A stretch of a person's work, and taking the tracker's noise out of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.spatial.resample import resample, resample_turns

NOISE_M = 0.006
NOISE_RAD = math.radians(3.5)
"""Smoothing keeps within this of the recording, unless the tracker is plainly noisier."""
_CUTOFF_HZ = 4.0
_NOISE_SIGMAS = 4.0
_FOLLOWED_HZ = 35.0
"""At this rate, noise of half what is allowed costs an arm little to follow. The cost grows as the rate squared."""
_SPIKE_M = (0.02, 60.0)
_SPIKE_RAD = (0.35, 600.0)
"""No hand leaves its way for one row by more than `floor + acceleration * dt^2 / 2`."""
_LEAP_M = (0.03, 8.0)
_LEAP_RAD = (0.5, 25.0)
"""Nor does it step farther than `floor + speed * dt`."""
_AWAY_S = 0.5
"""A tracker that leaps, and leaps back within this time, was wrong meanwhile."""
_TIGHTENINGS = 40
_AIM = 0.9
"""A row that is too far from the recording is drawn in to this share of what is allowed."""


@dataclass(frozen=True, slots=True)
class Stretch:
    """What the hands did over some time, in the room's frame."""

    t: Array
    poses: Mapping[str, Array]
    """By the tip's name, (N, 7): `T_room_tip`, as xyz and wxyz. Rows of NaN are bridged. A tip with no entry rests."""
    q: Array | None = None
    """(N, joints): whole configurations, which give the joints that move no tip, such as fingers."""
    max_rate: Array | None = None
    """(N,): the most seconds of the work that the robot may do in one of its own, where that is under one."""

    def __post_init__(self) -> None:
        if len(self.t) < 2 or not self.t[-1] > self.t[0] or (np.diff(self.t) < 0.0).any():
            raise ValueError("A stretch needs two times or more, in order.")
        if not self.poses or any(rows.shape != (len(self.t), 7) for rows in self.poses.values()):
            raise ValueError(f"Pass poses of shape ({len(self.t)}, 7), for one tip or more.")
        if not all(np.isfinite(rows).all(axis=1).any() for rows in self.poses.values()):
            raise ValueError("A tip has no whole pose. Leave it out.")

    def rows(self, rows: slice | np.ndarray) -> "Stretch":
        """Return some of its rows. A tip that has no pose among them is left out."""
        poses = {name: own[rows] for name, own in self.poses.items() if np.isfinite(own[rows]).all(axis=1).any()}
        q = None if self.q is None else self.q[rows]
        return Stretch(self.t[rows], poses, q, None if self.max_rate is None else self.max_rate[rows])

    def between(self, start_s: float, end_s: float) -> "Stretch":
        """Return the rows from one time to another."""
        return self.rows(slice(np.searchsorted(self.t, start_s), np.searchsorted(self.t, end_s, "right")))


def denoised(stretch: Stretch, knot_s: float) -> Stretch:
    """Return the stretch at even times, about `knot_s` apart, with no gaps, no spikes and no jitter."""
    t = stretch.t
    knots = np.linspace(t[0], t[-1], max(round((t[-1] - t[0]) / knot_s), 3) + 1)
    poses = {name: _denoised_poses(t, rows, knots) for name, rows in stretch.poses.items()}
    q = None
    if stretch.q is not None:  # These make a cubic through the rows stay within their range, as a B-spline does.
        q = resample(t, stretch.q, knots)
        q[1:-1] += np.diff(q, 2, axis=0) / 6.0
    max_rate = None if stretch.max_rate is None else np.interp(knots, t, stretch.max_rate)
    return Stretch(knots, poses, q, max_rate)


def find_spikes(t: Array, poses: Array) -> Flags:
    """Return the rows that leap away and back, faster than any hand."""
    whole = np.flatnonzero(np.isfinite(poses).all(axis=1))
    spikes = np.zeros(len(t), np.bool_)
    t = t[whole]
    dt = np.diff(t)
    parts = (poses[whole, :3], _SPIKE_M, _LEAP_M), (_chords(poses[whole, 3:]), _SPIKE_RAD, _LEAP_RAD)
    for values, (floor, accel), (leap, speed) in parts:
        steps = np.linalg.norm(np.diff(values, axis=0), axis=1)
        detours = 0.5 * (steps[1:] + steps[:-1] - np.linalg.norm(values[2:] - values[:-2], axis=1))
        spikes[whole[1:-1]] |= detours > floor + 0.5 * accel * dt[1:] * dt[:-1]
        for away, back in pairwise(np.flatnonzero(steps > leap + speed * dt).tolist()):
            is_brief = t[back] - t[away] <= _AWAY_S and not spikes[whole[away]]
            if is_brief and np.linalg.norm(values[back + 1] - values[away]) < steps[away] + steps[back] - leap:
                spikes[whole[away + 1 : back + 1]] = True
    return spikes


def pose_errors(a: Array, b: Array) -> tuple[Array, Array]:
    """Return how far apart two arrays of poses are at each row, in metres and in radians."""
    cosines = np.abs((a[:, 3:] * b[:, 3:]).sum(axis=1))
    return np.linalg.norm(a[:, :3] - b[:, :3], axis=1), 2.0 * np.arccos(cosines.clip(max=1.0))


def leaps_m(t: Array, poses: Array) -> Array:
    """Return the length of each step between whole poses that no hand could make, and zero for the others."""
    steps = np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1)
    floor, speed = _LEAP_M
    return np.where(steps > floor + speed * np.diff(t), steps, 0.0)


def _chords(wxyz: Array) -> Array:
    """Return quaternions that never change sign abruptly, scaled so that a short distance is an angle in radians."""
    flips = np.r_[False, (wxyz[1:] * wxyz[:-1]).sum(axis=1) < 0.0]
    return np.asarray(2.0 * wxyz * np.cumprod(np.where(flips, -1.0, 1.0))[:, None])


def _denoised_poses(t: Array, poses: Array, knots: Array) -> Array:
    kept = np.isfinite(poses).all(axis=1) & ~find_spikes(t, poses)
    t, first = np.unique(t[kept], return_index=True)
    poses = poses[kept][first]
    knot_s = knots[1] - knots[0]
    period_s = float(np.median(np.diff(t))) if len(t) > 1 else knot_s
    each = 2 * round(0.5 * knot_s / period_s - 0.05) + 1
    fine = np.linspace(knots[0], knots[-1], each * (len(knots) - 1) + 1)
    rows = np.hstack([resample(t, poses[:, :3], fine), _chords(resample_turns(t, poses[:, 3:], fine))])
    rows = uniform_filter1d(rows, each, axis=0, mode="nearest")[::each]  # Or a fast tracker's noise would alias.
    xyz = _smooth(rows[:, :3], knot_s, _allowed(poses[:, :3], period_s, NOISE_M))
    wxyz = _smooth(rows[:, 3:], knot_s, _allowed(_chords(poses[:, 3:]), period_s, NOISE_RAD))
    return np.hstack([xyz, wxyz / np.linalg.norm(wxyz, axis=1, keepdims=True)])


def _allowed(values: Array, period_s: float, usual: float) -> float:
    """Return how far smoothing may stray: the usual, or the breadth of a noise that is too large or quick to follow.

    White noise shows in sixth differences, which a hand hardly has while it is calm. Along each of three axes,

    sigma = lower quartile of |sixth difference| / (1.101 sqrt(924)),    as a normal vector's length has 1.101
    """
    if len(values) < 7:
        return usual
    lengths = np.linalg.norm(np.diff(values, 6, axis=0), axis=1)
    sigma = float(np.quantile(lengths, 0.25)) / (1.101 * math.sqrt(924.0))
    return usual if sigma < 0.5 * usual * (_FOLLOWED_HZ * period_s) ** 2 else max(usual, _NOISE_SIGMAS * sigma)


def _smooth(values: Array, dt_s: float, allowed: float) -> Array:
    """Minimise `sum(w |x - values|^2) + sum(|x''|^2) / (2 pi cutoff)^4`. Raise `w` wherever `x` strays too far."""
    stencil = np.array([1.0, -2.0, 1.0]) / (math.tau * _CUTOFF_HZ * dt_s) ** 2
    bending = np.zeros((3, len(values)))
    for i, a in enumerate(stencil):
        for j, b in enumerate(stencil[i:]):
            bending[j, i : i + len(values) - 2] += a * b
    weights = np.ones(len(values))
    for _ in range(_TIGHTENINGS):
        bands = bending.copy()
        bands[0] += weights
        smooth: Array = solveh_banded(bands, weights[:, None] * values, lower=True, check_finite=False)
        strayed = np.linalg.norm(smooth - values, axis=1) / allowed
        if strayed.max() <= 1.0:
            break
        weights = np.maximum(weights * np.clip(strayed / _AIM, 0.8, 3.0) ** 2, 1.0)
    return smooth
