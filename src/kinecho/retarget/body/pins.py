"""Where a projection is to hold each part that touches the ground, and the hands when they meet.

The first pass copies the person's limbs, and so lets a resting part slide or hover. Each part is given the smallest
smooth offset `o` from that motion `p` which puts this right:

    minimise  sum |o|^2 + (EASING_S / dt)^4 |o[t-1] - 2 o[t] + o[t+1]|^2
    where, through a touch,  p + o  stays still along the ground, and the part's lowest ball is on it
"""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.frame_steps import PIN_FIELDS, PIN_FORCE, PIN_POINT, PIN_TARGET, PIN_WEIGHT
from kinecho.retarget.body.pads import Pads, Placed
from kinecho.retarget.body.touches import ELBOWS, HANDS, PARTS, Touch, between_hands, part_points

PINS = len(PARTS) + 1
"""One for each part, and a last one for the vector from the right hand to the left."""
EASING_S = 0.07
_HARD = 1e4
"""How much a touch outweighs the offset's smoothness."""
_RAMP_S = 0.25
"""A pin takes hold, and lets go, over this long."""
_WEIGHTS = np.array([3e3, 3e3, *[600.0] * 6, 300.0])
"""In 1/m^2, of a pin that holds. A joint's radian costs about one."""
_FORCES = np.array([10.0, 10.0, 7.0, 7.0, 2.5, 2.5, 7.0, 5.0, 3.0])
"""In 1/m, the most with which each pin pulls. Beyond that it gives, and spares the posture and the feet."""
_MOST_LOWERING = np.array([0.16, 0.16, 0.1, 0.1, 0.04, 0.04, 0.1, 0.04])
"""In legs. A part that hovers higher is out of the robot's reach, and pulling on it would only spoil its hold."""
_YIELDING = 0.85
"""The share of its force that an elbow gives up while its hand is held."""
_CLOSING = 0.6
"""Palms that meet are drawn to this share of the person's distance, at the robot's size. Its shapes stop them."""
_INSET_M = 0.02
"""A part that is moved onto a surface goes this far past its edge."""


def plan_pins(pads: Pads, footing: Footing, touches: list[Touch], rows: Array) -> Array | None:
    """Return (T, PINS, PIN_FIELDS) for `Projector.project`, or None if nothing but the feet is to be held."""
    person = footing.person
    palms, do_meet = between_hands(person)
    do_meet &= pads.has[list(HANDS)].all()
    touches = [touch for touch in touches if pads.has[touch.part]]
    if not touches and not do_meet.any() and footing.holds is None:
        return None
    count = len(rows)
    placed = pads.place(rows)
    pins = np.zeros((PINS, count, PIN_FIELDS))
    is_pinned = np.zeros((PINS, count), bool)
    is_held = np.zeros((PINS, 3, count), bool)
    wanted = np.full((PINS, 3, count), np.nan)

    parts = sorted({touch.part for touch in touches})
    for part in parts:
        own = sorted((touch for touch in touches if touch.part == part), key=lambda touch: touch.first)
        pins[part, :, PIN_POINT] = _held_points(placed, own)
        poses = placed.poses[:, part]
        pins[part, :, PIN_TARGET] = np.einsum("tij,tj->ti", poses[..., :3], pins[part, :, PIN_POINT]) + poses[..., 3]
        for touch in own:
            frames = slice(touch.first, touch.last + 1)
            is_pinned[part, max(touch.first - 1, 0) : frames.stop] = True
            is_held[part, : 3 if touch.height is None else 2, frames] = True
            if touch.height is not None:
                _press(touch, footing, placed.lowest[frames, part], wanted[part, :, frames])
    if footing.holds is not None:
        for hand in filter(pads.has.__getitem__, HANDS):
            palm = placed.poses[:, hand] @ (*pads.palms[hand], 1.0)
            if hand not in parts:
                pins[hand, :, PIN_POINT] = pads.palms[hand]
                pins[hand, :, PIN_TARGET] = palm
                parts.append(hand)
            holding = np.isfinite(footing.holds[:, hand, 0])
            is_pinned[hand] |= holding
            wanted[hand][:, holding] = (footing.holds[:, hand] - palm)[holding].T
    if do_meet.any():
        left, right = (placed.poses[:, hand] @ (*pads.middles[hand], 1.0) for hand in HANDS)
        pins[-1, :, PIN_POINT] = pads.middles[HANDS[0]]
        pins[-1, :, PIN_TARGET] = left - right
        is_pinned[-1] = do_meet & ~is_pinned[list(HANDS)].any(axis=0)
        closing = _CLOSING * footing.floating.leg_m * palms - (left - right)
        wanted[-1] = np.where(is_pinned[-1], closing.T, np.nan)
        parts.append(PINS - 1)

    paths = pins[parts][:, :, PIN_TARGET].swapaxes(1, 2)
    offsets = _offsets(paths, is_held[parts], wanted[parts], person.step_s)
    pins[parts, :, PIN_TARGET] = (paths + offsets).swapaxes(1, 2)
    pins[parts, :, PIN_WEIGHT] = _WEIGHTS[parts, None] * _holding(is_pinned[parts], person.step_s)
    pins[:, :, PIN_FORCE] = _FORCES[:, None]
    for hand, elbow in zip(HANDS, ELBOWS, strict=True):  # One forearm joins the two, so the elbow gives way.
        pins[elbow, :, PIN_FORCE] *= 1.0 - _YIELDING * pins[hand, :, PIN_WEIGHT] / _WEIGHTS[hand]
    return np.ascontiguousarray(pins.swapaxes(0, 1))


def _held_points(placed: Placed, touches: list[Touch]) -> Array:
    """Return (T, 3), in the node's frame: the point of one part that is lowest midway through the nearest touch."""
    part = touches[0].part
    middles = [(touch.first + touch.last) // 2 for touch in touches]
    poses = placed.poses[middles, part]
    points = np.einsum("tji,tj->ti", poses[..., :3], placed.lowest[middles, part, :3] - poses[..., 3])
    knots = [frame for touch in touches for frame in (touch.first - 1, touch.last)]
    return np.column_stack([np.interp(np.arange(len(placed.poses)), knots, axis.repeat(2)) for axis in points.T])


def _press(touch: Touch, footing: Footing, lowest: Array, wanted: Array) -> None:
    """Write into (3, frames) `wanted` the offsets that put a part's `lowest` balls on the ground of a touch."""
    assert touch.height is not None
    middle = (touch.first + touch.last) // 2
    persons = footing.scale * part_points(footing.person.points[middle : middle + 1])[0, touch.part]
    gradient = touch.gradient * footing.scale[2] / footing.scale[:2]
    place = lowest[:, :2].mean(axis=0)
    if footing.terrain is not None:  # A short limb may fall beside the surface. If so, it reaches toward the person's.
        way = place + np.linspace(0.0, 1.0, 20)[:, None] * (persons[:2] - place)
        tops = footing.scale[2] * touch.height + (way - persons[:2]) @ gradient
        is_on = np.abs(footing.terrain.heights(np.column_stack([way, tops]), 0.1) - tops) < _INSET_M
        if is_on.any() and not is_on[0]:
            heading = (persons[:2] - place) / np.linalg.norm(persons[:2] - place)
            wanted[:2, len(lowest) // 2] = way[is_on.argmax()] + _INSET_M * heading - lowest[len(lowest) // 2, :2]
            place = way[is_on.argmax()]
    ground_m = footing.scale[2] * touch.height + (place - persons[:2]) @ gradient
    lowering = lowest[:, 2] - lowest[:, 3] * np.sqrt(1.0 + gradient @ gradient) - ground_m
    wanted[2] = -np.minimum(lowering, _MOST_LOWERING[touch.part] * footing.floating.leg_m)


def _offsets(paths: Array, is_held: Flags, wanted: Array, step_s: float) -> Array:
    """Solve the equation above for (pins, 3, T) arrays, as one banded system.

    Where `is_held`, the path does not move from the frame before. Where `wanted` is finite, it is the offset.
    """
    smooth = (EASING_S / step_s) ** 4
    hard = _HARD * max(smooth, 1.0)
    is_wanted = np.isfinite(wanted)
    bands = np.zeros((3, *paths.shape))
    bands[0] = 1.0 + hard * is_wanted
    pull = np.where(is_wanted, hard * wanted, 0.0)

    stencil = (1.0, -2.0, 1.0)
    inner = max(paths.shape[2] - 2, 0)
    for i in range(3):
        for j in range(i, 3):
            bands[j - i, ..., i : i + inner] += smooth * stencil[i] * stencil[j]

    holds = hard * is_held[..., 1:]
    slips = holds * np.diff(paths)
    bands[0, ..., 1:] += holds
    bands[0, ..., :-1] += holds
    bands[1, ..., :-1] -= holds
    pull[..., 1:] -= slips
    pull[..., :-1] += slips
    offsets = solveh_banded(bands.reshape(3, -1), pull.ravel(), overwrite_ab=True, lower=True, check_finite=False)
    return np.asarray(offsets.reshape(paths.shape))


def _holding(is_pinned: Flags, step_s: float) -> Array:
    """Return (pins, T) shares of the weights: 1 through a touch, and falling to 0 over `_RAMP_S` on either side."""
    width = 2 * round(_RAMP_S / 2.0 / step_s) + 1
    widened = maximum_filter1d(is_pinned.astype(float), width, mode="nearest")
    share = uniform_filter1d(widened, width, mode="nearest").clip(0.0, 1.0)
    return np.where(share > 1e-6, share**4, 0.0)
