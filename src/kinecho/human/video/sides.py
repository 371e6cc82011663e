"""Putting left and right back, where the pose model has swapped them."""

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.human.video.landmarks import NAMES, OTHER_SIDE, both
from kinecho.spatial.vectors import norm

_KEPT = np.arange(len(NAMES))
ORDERS = np.array(
    [_KEPT, np.where(np.isin(_KEPT, both("knee", "ankle", "heel", "toe")), OTHER_SIDE, _KEPT), OTHER_SIDE]
)
"""The ways to relabel a look: as it is, with the legs swapped, and whole, for a front that was taken for a back."""
WHOLE = 2
_DOUBT_M = np.array([0.0, 0.008, 0.004])
"""What each costs in every look, as a mean step of the points. The model is right more often than not."""
_FARTHEST_M = 0.5


def find_orders(pixels: Array, scales: Array) -> Indices:
    """Return which of `ORDERS` makes each of (N, points, 2) successive looks follow best from the one before.

    This is Viterbi's algorithm. `scales` are the pixels to a metre.
    """
    relabelled = pixels[:, ORDERS]
    costs = _DOUBT_M
    best_before = []
    for before, after, scale in zip(relabelled, relabelled[1:], scales[1:], strict=False):
        steps_m = np.minimum(norm(after[:, None] - before[None]) / scale, _FARTHEST_M).mean(axis=-1)
        best_before.append((costs + steps_m).argmin(axis=1))
        costs = (costs + steps_m).min(axis=1) + _DOUBT_M
    path = [int(costs.argmin())]
    for choices in reversed(best_before):
        path.append(choices[path[-1]])
    return np.array(path[::-1])
