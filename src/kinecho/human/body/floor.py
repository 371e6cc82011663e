"""The height of the floor under a person. It drifts in clips from video and from inertial suits, or they climb."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinecho.base.arrays import Array
from kinecho.human.body.drift import is_drift
from kinecho.human.body.stances import LEAST_STEP, Stance, bearing, find_stances

RATE_HZ = 20.0
CLEARANCES = {"knee": 0.06, "hip": 0.1, "shoulder": 0.07, "elbow": 0.05, "wrist": 0.03}
"""How far above the floor a joint is when that part of the body rests on it, in legs."""
_LONGEST_FLIGHT_S = 1.1
_SMOOTHING_S = 0.5
_GLITCH_S = 0.15
"""A foot that is under the floor for less than this was lost by the tracker."""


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
    ends = ends / leg
    stances = bearing(find_stances(ends, step_s), ends, hips / leg, others / leg, step_s)
    if is_drift(stances, ends, float(np.ptp(heights)) / leg, step_s):
        return Floor(level, heights, drifts=True)
    return Floor(leg * _lowest_ground(stances, ends, step_s), heights, drifts=False)


def _lowest_ground(stances: list[Stance], ends: Array, step_s: float) -> float:
    """Return the height of the lowest footholds, or of the feet if they go well below those, as when a clip is cut."""
    soles = np.sort(ends[..., 2].min(axis=(1, 2)))
    reached = float(soles[min(round(_GLITCH_S / step_s), len(soles) - 1)])
    footholds = np.array([stance.height for stance in stances])
    if not stances or reached < footholds.min() - 2.0 * LEAST_STEP:
        return float(soles[0])
    return float(np.median(footholds[footholds < footholds.min() + LEAST_STEP]))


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
