"""When each heel and toe bears weight."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.base.curves import runs
from kinecho.human.video.landmarks import ANKLES, HIPS, LEG_M, SOLES
from kinecho.human.video.terms import SOLE_HEIGHTS_M
from kinecho.spatial.vectors import norm

_SMOOTHING_S = 0.04
_STILL_M_S = 0.35
_SHARE_OF_PACE = 0.25
"""A runner's foot never quite stops, so it may also keep this much of the hips' speed."""
_ABOVE_LOWEST_M = 0.12
_SHORTEST_S = 0.09
_STANDING_LEGS = 0.8


def find_contacts(seen: Array, heights: Array, frame_s: float) -> Flags:
    """Return (T, SOLES) flags: for a point that is still, and about as low as any of the body.

    `seen` has each point's place in metres, on the two or three axes that were measured. `heights` are above any level.
    """
    speeds = norm(gaussian_filter1d(np.gradient(seen, frame_s, axis=0), _SMOOTHING_S / frame_s, axis=0))
    still = speeds[:, SOLES] < _STILL_M_S + _SHARE_OF_PACE * speeds[:, HIPS].mean(axis=1, keepdims=True)
    above = heights[:, SOLES] - SOLE_HEIGHTS_M - heights.min(axis=1, keepdims=True)
    contacts = still & (above < _ABOVE_LOWEST_M)
    for flags in contacts.T:  # Close the brief gaps, and then drop the brief contacts.
        for first, last in runs(~flags):
            if first > 0 and last < len(flags) - 1 and (last + 1 - first) * frame_s < _SHORTEST_S:
                flags[first : last + 1] = True
        for first, last in runs(flags):
            if (last + 1 - first) * frame_s < _SHORTEST_S:
                flags[first : last + 1] = False
    return np.asarray(contacts)


def is_standing(points: Array, contacts: Flags, up: Array) -> Flags:
    """Return whether a planted leg is nearly straight under the hips, as it is not when sitting, kneeling or lying."""
    legs = points[:, HIPS] - points[:, ANKLES]
    is_straight = (norm(legs) > _STANDING_LEGS * LEG_M) & (legs @ up > 0.6 * norm(legs))
    return np.asarray((is_straight & (contacts[:, :2] | contacts[:, 2:])).any(axis=1))
