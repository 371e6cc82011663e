"""The height of the floor under a person. It drifts in clips from video and from inertial suits, or they climb."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinecho.base.arrays import Array
from kinecho.human.body.stances import LEAST_STEP, bearing, find_stances, is_drift

RATE_HZ = 20.0
CLEARANCES = {"knee": 0.06, "hip": 0.1, "shoulder": 0.07, "elbow": 0.05, "wrist": 0.03}
"""How far above the floor a joint is when that part of the body rests on it, in legs."""
_LONGEST_FLIGHT_S = 1.1
_SMOOTHING_S = 0.5


class Floor(NamedTuple):
    """What a person's lowest parts show of the ground, in the unit of their heights."""

    level: float
    """Its usual height. For one who climbs, that of their lowest foothold."""
    heights: Array
    """In each frame."""
    drifts: bool
    """Whether those differ by more than noise, through the tracker's fault."""


def find_floor(ends: Array, others: Array, hips: Array, step_s: float, leg: float) -> Floor:
    """Take the soles' ends as `sole_ends` lays them out, the height of the rest's underside, and the (T, 3) hips."""
    level, heights, wanders = _floor_heights(ends[..., 2].min(axis=(1, 2)), others, hips[:, 2], step_s, leg)
    if not wanders:
        return Floor(level, heights, drifts=False)
    stances = bearing(find_stances(ends / leg, step_s), ends / leg, hips / leg, others / leg, step_s)
    if is_drift(stances, step_s):
        return Floor(level, heights, drifts=True)
    footholds = np.array([stance.height for stance in stances])
    lowest = np.median(footholds[footholds < footholds.min() + LEAST_STEP])
    return Floor(leg * float(lowest), heights, drifts=False)


def _floor_heights(soles: Array, others: Array, hips: Array, step_s: float, leg: float) -> tuple[float, Array, bool]:
    """Return the floor's usual height, its height in each frame, and whether the two differ by more than noise.

    The arrays are heights: of the lowest sole, of the underside of the rest of the body, and of the hips.
    """
    # Flesh and a skeleton's proportions are too uncertain to measure the floor by, unless the person never stands.
    on_feet = np.flatnonzero((others > soles + 0.05 * leg) & (hips > soles + 0.45 * leg))
    if not len(on_feet):
        level = float(np.percentile(np.minimum(soles, others), 30))
        return level, np.full(len(soles), level), False
    contact = np.interp(np.arange(len(soles)), on_feet, soles[on_feet])
    # The lowest over a window, then the highest of those, removes what is briefer than the window and keeps slopes.
    flight, brief = (max(round(seconds / step_s / 2.0), 1) for seconds in (_LONGEST_FLIGHT_S, _SMOOTHING_S))
    envelope = _windows(_windows(contact, flight).min(axis=1), flight).max(axis=1)
    grounded = on_feet[contact[on_feet] <= envelope[on_feet] + 0.03 * leg]
    if len(grounded):
        envelope = np.interp(np.arange(len(soles)), grounded, contact[grounded])
    heights = _windows(np.median(_windows(envelope, brief), axis=1), brief).mean(axis=1)
    low, level, high = np.percentile(heights[on_feet], [3, 50, 97])
    return float(level), np.minimum(heights, contact + 0.02 * leg), bool(high - low > LEAST_STEP * leg)


def _windows(values: Array, half: int) -> Array:
    return sliding_window_view(np.pad(values, half, mode="reflect"), 2 * half + 1)
