"""Where one cycle ends and the next begins. Everything here is in rows of `signals.STEP_S`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.human.work.grasps import Closure, Kind
from kinecho.human.work.signals import STEP_S, Signals, runs

Rows = tuple[int, int]
"""A stretch's first row and its last."""


def rows_in(seconds: float) -> int:
    """Return how many rows a time takes."""
    return round(seconds / STEP_S)


_REST = rows_in(1.0)
"""A shorter stillness is a pause, which may end a cycle but is not left out."""
_MARGIN = rows_in(0.1)
"""Of the rest on either side, so that a cycle starts and ends still."""
_FIDGET_M = 0.015
_LEAVING = rows_in(0.3)
"""A hand that stays within `_FIDGET_M` has not left its rest. One that leaves it had started this long before."""
DWELL = rows_in(0.35)
"""The fingers take this long to close or to open, with the wrist still."""
APPROACH_S = 2.0
"""A carry keeps at least this much of the motion before and after it."""
_LONGEST_STILL_HOLD = rows_in(5.0)
"""A hand that stays closed in one place for longer may be resting."""
_SHORTEST_STROKES = rows_in(1.5)
_LONGEST_STROKES = rows_in(15.0)
_RETURN_SHARE = 0.3
"""The hands are back where they started once they are nearer to it than this share of their farthest."""
LONGEST_CYCLE = rows_in(30.0)
_PAUSE_SHARE = 0.3
"""At a pause, the hands are slower than this share of their fastest in the seconds around it."""


def find_cycles(hands: Sequence[Signals], closures: Sequence[Closure]) -> list[Rows]:
    """Return the stretches of motion between rests, cut so that each holds one carry, or else a few strokes."""
    activity = np.max([hand.activity for hand in hands], axis=0)
    closures = [closure for closure in closures if closure.last - closure.first < LONGEST_CYCLE]
    unbroken = [each for each in closures if each.kind is Kind.CARRY or each.last - each.first < _LONGEST_STILL_HOLD]
    attempts = [closure for closure in closures if closure.kind is not Kind.HOLD]
    busy = (activity >= 1.0) | _covered(len(activity), unbroken, 0)
    speed = np.where(activity < 1.0, 0.0, np.max([hand.speed for hand in hands], axis=0))
    ends = np.array([_between(speed, a, b) for (_, a), (b, _) in pairwise(runs(_covered(len(busy), attempts, 0)))])
    is_bound = _covered(len(busy), closures, DWELL) | _covered(len(busy), attempts, rows_in(APPROACH_S))
    is_pause = _pauses(activity) & ~is_bound
    effort = np.where(is_bound, activity.max() + activity, activity)
    places = np.hstack([hand.position for hand in hands])
    cycles: list[Rows] = []
    for first, last in _bouts(busy):
        inner = ends[np.searchsorted(ends, first, "right") : np.searchsorted(ends, last)].tolist()
        for piece in pairwise(_trimmed(hands, [first, *inner, last])):
            cycles += _strokes(*piece, places, is_pause, effort)
    return cycles


def _covered(count: int, closures: Sequence[Closure], margin: int) -> Flags:
    flags = np.zeros(count, np.bool_)
    for closure in closures:
        flags[max(closure.first - margin, 0) : closure.last + margin + 1] = True
    return flags


def _bouts(busy: Flags) -> list[Rows]:
    """Return the stretches between rests."""
    bouts: list[Rows] = []
    for first, end in runs(busy):
        if bouts and first - bouts[-1][1] < _REST:
            first, _ = bouts.pop()
        bouts.append((first, end))
    return [(max(first - _MARGIN, 0), min(end + _MARGIN, len(busy) - 1)) for first, end in bouts]


def _trimmed(hands: Sequence[Signals], edges: list[int]) -> list[int]:
    """Move a bout's outer edges inward, past any fidgeting."""

    def lingering(first: int, last: int, step: int) -> int:
        away = np.zeros(last + 1 - first, np.bool_)
        for hand in hands:
            postures = hand.posture[first : last + 1][::step]
            away |= np.linalg.norm(postures - postures[0], axis=1) > _FIDGET_M + 3.0 * hand.noise_m
        rows = int(np.argmax(away)) - _LEAVING
        return rows if rows > _LEAVING else 0

    first = edges[0] + lingering(edges[0], edges[1], 1)
    last = edges[-1] - lingering(max(edges[-2], first), edges[-1], -1)
    return [first, *edges[1:-1], last]


def _between(speed: Array, released: int, grasped: int) -> int:
    """Return the row that parts two carries: the wrists' deepest pause between them, or else just after the release."""
    rows = speed[released:grasped]
    peaks = np.minimum(np.maximum.accumulate(rows), np.maximum.accumulate(rows[::-1])[::-1])
    depth = peaks - rows
    if depth.max() <= 0.25 * rows.max():
        return released + min(DWELL, len(rows) // 2)
    first, end = max(runs(depth == depth.max()), key=lambda run: run[1] - run[0])
    return released + (first + end) // 2


def _pauses(activity: Array) -> Flags:
    is_slowest = activity == minimum_filter1d(activity, 2 * DWELL + 1)
    return np.asarray(is_slowest & (activity < _PAUSE_SHARE * maximum_filter1d(activity, 2 * _SHORTEST_STROKES)))


def _strokes(first: int, last: int, places: Array, is_pause: Flags, effort: Array) -> Iterator[Rows]:
    """Cut motion where the hands pause back at their start. Failing that, cut a long one at any pause, or at all."""
    while True:
        rows = np.arange(first + _SHORTEST_STROKES, min(first + LONGEST_CYCLE, last - _SHORTEST_STROKES))
        away_m = np.linalg.norm(places[first : first + LONGEST_CYCLE] - places[first], axis=1)
        is_back = away_m < _RETURN_SHARE * np.maximum.accumulate(away_m)
        pauses = rows[is_pause[rows]]
        returns = pauses[is_back[pauses - first] & (pauses - first <= _LONGEST_STROKES)]
        if len(returns):
            end = int(returns[0])
        elif len(pauses) and last - first > _LONGEST_STROKES:
            end = int(pauses[0])
        elif last - first > LONGEST_CYCLE:
            end = int(rows[np.argmin(effort[rows])])
        else:
            yield first, last
            return
        yield first, end
        first = end
