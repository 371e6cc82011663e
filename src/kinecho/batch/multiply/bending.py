"""A demonstration's paths, bent to a new placement of its objects.

Each moving body has a correction `C(t)`, with `T_world_body_new = C @ T_world_body_old`. While a hand nears an object,
holds it and draws back, its path is given that object's correction, so it keeps its relation to the object. A carried
object passes from its own correction to that of whatever it is put on. Hands that hold one object share one correction,
and all share one clock, so they keep their places to each other.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array
from kinecho.batch.multiply import paths
from kinecho.batch.multiply.demonstration import Demonstration
from kinecho.batch.multiply.handling import Handling, Touch
from kinecho.human.samples import Side
from kinecho.spatial.splines import smoothstep

_APPROACH_M = 0.10
_RETREAT_M = 0.06
"""How much of a hand's way to an object, and from it, keeps its relation to the object."""
_LIFT_M = 0.04
_LOWER_M = 0.06
"""The same for a carried object: the way from where it lay, and the way to where it is put."""
_STAYS_M = 0.02
"""An object that is moved less than this is held in its place, and not carried anywhere."""
_LEAD_M_S = 0.3
_LEAST_LEAD_S = 0.4
"""The mean speed of the way from home, and its least duration."""
_SLOWEST_M_S = 0.3
"""A bent path is no faster than its demonstration was at its fastest, or than this."""


@dataclass(frozen=True, slots=True)
class BentTake:
    """What the arms are to do, with one row a tick."""

    tips: dict[Side, Array]
    """(T, 4, 4) `T_world_tip`, for each hand that handles something."""
    q: Array
    """(T, J) for the joints that move no tip, such as the fingers'."""
    source_t: Array
    """(T,) the time in the demonstration that each row stands for."""
    max_rate: Array
    """(T,) the most of these rows that may be played in a tick."""


def bend(
    source: Demonstration, corrections: Mapping[str, Array], home: Array, home_tips: Mapping[Side, Array], arch_m: float
) -> BentTake:
    """Return a take that starts at home. `corrections` has each body's at the start, as (4, 4)."""
    of_bodies = {body: np.tile(correction, (len(source), 1, 1)) for body, correction in corrections.items()}
    held: dict[Side, list[tuple[Touch, Array]]] = {}
    for handling in source.handlings:
        of_bodies[handling.body] = _carry(source, handling, of_bodies)
        for touch in handling.touches:
            held.setdefault(touch.side, []).append((touch, of_bodies[handling.body]))
    tips = {side: _hand_path(source.tips[side], touches) for side, touches in held.items()}

    first = source.handlings[0].touches[0]
    along_m = paths.travelled_m(source.tips[first.side])
    joined = int(np.searchsorted(along_m, along_m[first.first] - _APPROACH_M))
    way_m = max(float(paths.apart_m(home_tips[side], path[joined])) for side, path in tips.items()) + 2.0 * arch_m
    count = round(max(way_m / _LEAD_M_S, _LEAST_LEAD_S) / source.period_s)
    tips = {
        side: np.concatenate([paths.way_onto(home_tips[side], path[joined:], count, arch_m), path[joined:]])
        for side, path in tips.items()
    }
    lead = home + smoothstep(np.arange(count)[:, None] / count) * (source.q[joined] - home)
    rows = np.r_[np.full(count, joined), np.arange(joined, len(source))]
    return BentTake(tips, np.vstack([lead, source.q[joined:]]), source.t[rows], _max_rate(source, tips))


def _carry(source: Demonstration, handling: Handling, of_bodies: Mapping[str, Array]) -> Array:
    """Return an object's correction, from a handling on."""
    path = source.bodies[handling.body]
    own = of_bodies[handling.body]
    is_never_let_go = handling.last == len(source) - 1
    stays = paths.apart_m(path[handling.first], path[handling.last]) < _STAYS_M
    if stays or (is_never_let_go and handling.support is None):
        return own
    put_down = path if handling.support is None else of_bodies[handling.support] @ path
    share = paths.crossing(path, handling.first, handling.last, after_m=_LIFT_M, before_m=_LOWER_M)
    return np.asarray(paths.blend(own @ path, put_down, share) @ np.linalg.inv(path))


def _hand_path(path: Array, touches: list[tuple[Touch, Array]]) -> Array:
    """Return a hand's path, which passes from each object's correction to the next one's on the way between them."""
    touches = sorted(touches, key=lambda entry: entry[0].first)
    left, correction = touches[0]
    bent: Array = correction @ path
    for touch, correction in touches[1:]:
        share = paths.crossing(path, left.last, touch.first, after_m=_RETREAT_M, before_m=_APPROACH_M)
        bent = paths.blend(bent, correction @ path, share)
        left = touch
    return bent


def _max_rate(source: Demonstration, tips: Mapping[Side, Array]) -> Array:
    """A way that has grown longer takes longer, so that nothing is flung out of the hand."""
    rates = []
    for side, path in tips.items():
        fastest_m = max(np.diff(paths.travelled_m(source.tips[side])).max(), _SLOWEST_M_S * source.period_s)
        rates.append(fastest_m / np.maximum(np.gradient(paths.travelled_m(path)), fastest_m))
    return np.asarray(np.min(rates, axis=0))
