"""A stretch of a person's work, and taking the tracker's noise out of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.spatial.resample import resample, resample_turns

NOISE_M = 0.006
NOISE_RAD = math.radians(3.5)
"""Smoothing keeps within this of the recording, unless the tracker is plainly noisier."""
_CUTOFF_HZ = 4.0
_NOISE_SIGMAS = 3.0
_SPIKE_M = (0.02, 60.0)
_SPIKE_RAD = (0.35, 600.0)
"""No hand leaves its way for a moment by more than `floor + acceleration * dt^2 / 2`."""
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
    """Return the rows that leap away and straight back, faster than any hand."""
    whole = np.flatnonzero(np.isfinite(poses).all(axis=1))
    spikes = np.zeros(len(t), np.bool_)
    gaps_s = np.diff(t[whole])
    for values, (floor, accel) in ((poses[whole, :3], _SPIKE_M), (_chords(poses[whole, 3:]), _SPIKE_RAD)):
        steps = np.linalg.norm(np.diff(values, axis=0), axis=1)
        across = np.linalg.norm(values[2:] - values[:-2], axis=1)
        detour = 0.5 * (steps[1:] + steps[:-1] - across)
        spikes[whole[1:-1]] |= detour > floor + 0.5 * accel * gaps_s[1:] * gaps_s[:-1]
    return spikes


def _chords(wxyz: Array) -> Array:
    """Return quaternions that never change sign abruptly, scaled so that a short distance is an angle in radians."""
    flips = np.r_[False, (wxyz[1:] * wxyz[:-1]).sum(axis=1) < 0.0]
    return np.asarray(2.0 * wxyz * np.cumprod(np.where(flips, -1.0, 1.0))[:, None])


def _denoised_poses(t: Array, poses: Array, knots: Array) -> Array:
    kept = np.isfinite(poses).all(axis=1) & ~find_spikes(t, poses)
    t, first = np.unique(t[kept], return_index=True)
    poses = poses[kept][first]
    knot_s = knots[1] - knots[0]
    each = 2 * round(0.5 * knot_s / np.median(np.diff(t)) - 0.05) + 1 if len(t) > 1 else 1
    fine = np.linspace(knots[0], knots[-1], each * (len(knots) - 1) + 1)
    rows = np.hstack([resample(t, poses[:, :3], fine), _chords(resample_turns(t, poses[:, 3:], fine))])
    rows = uniform_filter1d(rows, each, axis=0, mode="nearest")[::each]  # Or a fast tracker's noise would alias.
    xyz = _smooth(rows[:, :3], knot_s, max(NOISE_M, _NOISE_SIGMAS * _noise(poses[:, :3])))
    wxyz = _smooth(rows[:, 3:], knot_s, max(NOISE_RAD, _NOISE_SIGMAS * _noise(_chords(poses[:, 3:]))))
    return np.hstack([xyz, wxyz / np.linalg.norm(wxyz, axis=1, keepdims=True)])


def _noise(values: Array) -> float:
    """Estimate the deviation of white noise along one of three axes, from sixth differences, which a hand hardly has.

    sigma = median |sixth difference| / (1.538 sqrt(924)),    where 1.538 is the median length of a normal vector
    """
    if len(values) < 7:
        return 0.0
    return float(np.median(np.linalg.norm(np.diff(values, 6, axis=0), axis=1))) / (1.538 * math.sqrt(924.0))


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
