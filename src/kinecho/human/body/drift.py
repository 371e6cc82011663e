"""Whether the height of a person's feet changes because they climb, or because the tracker drifts.

Lengths are in legs. Taking a real climb out is the worse mistake, so it is drift only where the feet show that it is.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.body.stances import LEAST_STEP, SAME_PLACE, Stance
from kinecho.spatial.vectors import norm

_TALLEST_IN_PLACE = 0.2
"""A foot that comes back to the same place, at a height that differs by less than this, shows drift, not a ladder."""
_ROLLING_S = 0.2
"""A foot rolls for up to this long as it lands, and again as it leaves."""
_SHOWN_SHARE = 0.4
"""The stances must show this much of the floor's wandering, or they say nothing about it."""
_LEAST_STEPS = 3
_LEAST_STEPS_HZ = 1.0
_MOST_UNSHOWN = 0.35
"""One who takes that many steps with no rest, that often, is on the ground, unless it wanders by more than this."""


class _Evidence(NamedTuple):
    """What one foot's stances show."""

    drifting: float
    """The sum of the squares of its changes in height that are drift."""
    climbing: float
    """The same for those that are not."""
    span: float
    """The range of the heights at which it rests."""


def is_drift(stances: list[Stance], ends: Array, wander: float, step_s: float) -> bool:
    """Return whether a floor that seems to wander over a range of heights does so because the tracker drifts.

    `stances` are those that bear weight, and `ends` is as `sole_ends` gives it.
    """
    feet = [_evidence([stance for stance in stances if stance.side == side], ends, step_s) for side in range(2)]
    if max(foot.span for foot in feet) < _SHOWN_SHARE * wander:  # As in a hang, or a single step up, or a quick dance.
        return wander < _MOST_UNSHOWN and _steps_without_rest(stances, ends, step_s)
    return sum(foot.drifting for foot in feet) >= sum(foot.climbing for foot in feet)


def _evidence(stances: list[Stance], ends: Array, step_s: float) -> _Evidence:
    """Drift moves a foot while it stands, or gives one place two heights, or comes by very little at a time."""
    if not stances:
        return _Evidence(0.0, 0.0, 0.0)
    creeps = np.array([_creep(stance, ends, step_s) for stance in stances])
    creeps[creeps < LEAST_STEP / 2.0] = 0.0
    drifting = float(creeps @ creeps)
    climbing = 0.0
    gentle_rises = [0.0]
    for before, after in pairwise(stances):
        rise = after.height - before.height
        if abs(rise) < LEAST_STEP:
            gentle_rises.append(rise)
            continue
        share = _drifted_share(before, after, step_s)
        drifting += share * rise**2
        climbing += (1.0 - share) * rise**2
    # Gentle rises count for no more than they add up to, or the noise of a long walk would outvote a real step.
    drifting += min(np.square(gentle_rises).sum(), np.ptp(np.cumsum(gentle_rises)) ** 2)
    return _Evidence(drifting, climbing, max(creeps.max(), np.ptp([stance.height for stance in stances])))


def _creep(stance: Stance, ends: Array, step_s: float) -> float:
    """Return the range of heights through which the stiller end of a foot passes while it stands."""
    margin = min(round(_ROLLING_S / step_s), (stance.last - stance.first) // 4)
    heights = ends[stance.first + margin : stance.last + 1 - margin, stance.side, :, 2]
    return float(np.ptp(heights, axis=0).min())


def _drifted_share(before: Stance, after: Stance, step_s: float) -> float:
    """Return how much of a stride's rise is drift: as much as the foot would have risen had it stood all the while."""
    rise = after.height - before.height
    if norm((after.middle - before.middle)[:2]) < SAME_PLACE and abs(rise) < _TALLEST_IN_PLACE:
        return 1.0
    lengths = [stance.last + 1 - stance.first for stance in (before, after)]
    rising = np.average([before.rising, after.rising], weights=lengths)
    elapsed_s = step_s * (after.first + after.last - before.first - before.last) / 2.0
    return float(np.clip(elapsed_s * rising / rise, 0.0, 1.0))


def _steps_without_rest(stances: list[Stance], ends: Array, step_s: float) -> bool:
    """Return whether the feet take turns at being the lower one while neither rests, as on a treadmill."""
    is_restless = np.ones(len(ends), bool)
    for stance in stances:
        is_restless[stance.frames] = False
    left, right = ends[is_restless, :, :, 2].min(axis=2).T
    is_left_lower = (left < right)[np.abs(left - right) > LEAST_STEP]
    steps = np.count_nonzero(np.diff(is_left_lower))
    return bool(steps >= max(_LEAST_STEPS, _LEAST_STEPS_HZ * len(left) * step_s))
