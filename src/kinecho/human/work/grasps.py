"""Finding where a hand takes hold of something and lets go, from its own motion alone.

A relaxed hand is about as closed as one that holds a cube, so no span between the fingers tells the two apart. Timing
does. A hand closes on a thing, and lets go of it, where the wrist has all but stopped. It relaxes as it withdraws, and
opens for the next thing in mid-reach.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.work.signals import STEP_S, Signals, runs

_LEAST_SWING_M = 0.01
"""The fingers close and open by at least this much."""
_TIGHT_M = 0.03
"""No relaxed hand has a smaller aperture."""
_SLOW_M_S = 0.15
_SLOW_SHARE = 0.4
"""A wrist has all but stopped under this speed, or under this share of its fastest while the hand is closed."""
_MOVED_M = 0.05
_CARRIED_M = 0.08
_CARRIED_M_S = 0.2
_RETRY_S = 2.5
_RETRY_M = 0.12
"""After a fumble, the hand takes hold again this soon, and this near."""
_CUT_OFF_S = 5.0
"""A hand that is closed for longer, at either end of a recording, may be holding a tool."""


class Kind(Enum):
    """What a closed hand was doing."""

    CARRY = auto()
    """It took something to another place."""
    HOLD = auto()
    """It held, turned or pinched something more or less in place."""
    FUMBLE = auto()
    """It missed or dropped something, and took it again."""
    CUT_OFF = auto()
    """It was carrying something when the recording began or ended, and at other times it lets go of what it takes."""


@dataclass(frozen=True, slots=True)
class Closure:
    """The rows from when a hand has closed until it starts to open."""

    first: int
    last: int
    kind: Kind


def find_closures(hand: Signals) -> list[Closure]:
    """Return a hand's carries, holds and fumbles, in order."""
    if hand.aperture is None:
        return []
    rate = np.gradient(hand.aperture, STEP_S)
    swing_m = max(_LEAST_SWING_M, 5.0 * hand.aperture_noise_m)
    turns = _turning_points(hand.aperture, swing_m)
    closures: list[Closure] = []
    carry = None  # The next one, since this goes back through time.
    for opened, shut, reopened in reversed(list(zip(turns[::2], turns[1::2], turns[2::2], strict=False))):
        first = shut - _first_stroke(-rate[opened : shut + 1][::-1], swing_m)[0]
        start, middle = _first_stroke(rate[shut : reopened + 1], swing_m)
        last = shut + start
        slow_m_s = max(_SLOW_M_S, _SLOW_SHARE * hand.speed[first : last + 1].max())
        has_stopped = hand.speed[first] <= slow_m_s
        is_empty = carry is not None and hand.aperture[shut] < hand.aperture[carry.first] - _LEAST_SWING_M
        if carry and (has_stopped or is_empty) and _is_retried(hand, first, last, closures[-1], carry):
            closures.append(Closure(first, last, Kind.FUMBLE))
        elif not has_stopped or hand.speed[shut + middle] > slow_m_s:
            continue
        elif _reach_m(hand, first, last) >= _CARRIED_M and hand.speed[first : last + 1].max() >= _CARRIED_M_S:
            carry = Closure(first, last, Kind.CARRY)
            closures.append(carry)
        elif hand.travel_m(first, last) >= _MOVED_M or hand.aperture[shut] < _TIGHT_M:
            carry = None
            closures.append(Closure(first, last, Kind.HOLD))
    closures.reverse()
    if not any(closure.kind is Kind.CARRY for closure in closures):
        return closures
    end = len(rate) - 1
    opening = _rows_carried_at_end(hand.aperture[::-1], hand.speed[::-1], hand.position[::-1], swing_m)
    closing = _rows_carried_at_end(hand.aperture, hand.speed, hand.position, swing_m)
    if 0 < opening < closures[0].first:
        closures.insert(0, Closure(0, opening, Kind.CUT_OFF))
    if closures[-1].last < end - closing < end:
        closures.append(Closure(end - closing, end, Kind.CUT_OFF))
    return closures


def _rows_carried_at_end(aperture: Array, speed: Array, position: Array, swing_m: float) -> int:
    """Return for how many rows a hand has been carrying something when its curves end, or 0 if it has not."""
    turns = _turning_points(aperture, swing_m)
    if len(turns) % 2:
        return 0
    opened, shut = turns[-2:]
    start, middle = _first_stroke(-np.gradient(aperture, STEP_S)[opened : shut + 1][::-1], swing_m)
    first = shut - start
    has_stopped = speed[[shut - middle, first]].max() <= max(_SLOW_M_S, _SLOW_SHARE * speed[first:].max())
    has_left = np.linalg.norm(position[first:] - position[first], axis=1).max() >= _MOVED_M
    rows = len(aperture) - 1 - first
    return rows if has_stopped and has_left and rows * STEP_S <= _CUT_OFF_S else 0


def _turning_points(values: Array, swing: float) -> list[int]:
    """Return the rows of peaks and troughs in turn, from a peak on, that differ by at least `swing`."""
    rising = np.diff(values) > 0.0
    candidates = [*(np.flatnonzero(rising[1:] != rising[:-1]) + 1).tolist(), len(values) - 1]
    turns = [0]
    sign = 1.0
    for row in candidates:
        beyond = sign * (values[row] - values[turns[-1]])
        if beyond >= 0.0:
            turns[-1] = row
        elif beyond <= -swing:
            turns.append(row)
            sign = -sign
    return turns


def _first_stroke(rate: Array, swing_m: float) -> tuple[int, int]:
    """Return where the first quick stroke of the fingers starts, and where it is fastest. Drift and noise are none."""
    strokes = runs(rate >= min(0.25 * rate.max(), rate.max()))
    sizes_m = np.array([STEP_S * rate[first:end].sum() for first, end in strokes])
    first, end = strokes[int(np.argmax(sizes_m >= min(swing_m, sizes_m.max())))]
    fastest = first + int(np.argmax(rate[first:end]))
    slow = np.flatnonzero(rate[:fastest] < 0.3 * rate[fastest])
    return int(slow[-1]) if len(slow) else 0, fastest


def _reach_m(hand: Signals, first: int, last: int) -> float:
    """Return the farthest that the wrist gets from where it is at the first row."""
    return float(np.linalg.norm(hand.position[first : last + 1] - hand.position[first], axis=1).max())


def _is_retried(hand: Signals, first: int, last: int, retry: Closure, carry: Closure) -> bool:
    """Return whether the hand soon closes again at much the same spot, and only then takes the thing away.

    `retry` is the next closure, and `carry` the one that succeeds.
    """
    if max(last - first, retry.first - last) * STEP_S > _RETRY_S:
        return False
    position = hand.position
    near_m = min(_RETRY_M, 0.5 * float(np.linalg.norm(position[carry.last] - position[carry.first])))
    return bool(np.linalg.norm(position[[first, last], :2] - position[retry.first, :2], axis=1).max() < near_m)
