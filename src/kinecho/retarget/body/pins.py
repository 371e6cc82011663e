"""Where a projection is to hold each part that touches the ground, and the hands when they meet.

The first pass copies the person's limbs, and so lets a resting part slide or hover. Each part is given the smallest
smooth offset `o` from that motion `p` which puts this right:

    minimise  sum |o|^2 + (EASING_S / dt)^4 |o[t-1] - 2 o[t] + o[t+1]|^2
    where, through a touch,  p + o  stays still along the ground, and the part's lowest ball is on it
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.frame_steps import PIN_FIELDS, PIN_FORCE, PIN_POINT, PIN_TARGET, PIN_WEIGHT
from kinecho.retarget.body.pads import Pads, Placed
from kinecho.retarget.body.touches import ELBOWS, HANDS, PARTS, Touch, between_hands, by_part, part_points
from kinecho.retarget.objects import MovingObject

PINS = len(PARTS) + 1
"""One for each part, and a last one for the vector from the right hand to the left."""
_MEETING = PINS - 1
EASING_S = 0.06
_HARD = 1e4
"""How much a touch outweighs the offset's smoothness."""
_RAMP_S = 0.25
"""A pin takes hold, and lets go, over this long."""
_WEIGHTS = np.append(by_part(hand=3e3, knee=600.0, elbow=600.0, seat=600.0, back=600.0), 300.0)
"""In 1/m^2, of a pin that holds. A joint's radian costs about one."""
_FORCES = np.append(by_part(hand=10.0, knee=5.0, elbow=2.5, seat=7.0, back=5.0), 3.0)
"""In 1/m, the most with which each pin pulls. Beyond that it gives, and spares the posture and the feet."""
_MOST_LOWERING = by_part(hand=0.16, knee=0.1, elbow=0.04, seat=0.1, back=0.04)
"""In legs. A part that hovers higher is out of the robot's reach, and pulling on it would only spoil its hold."""
_YIELDING = 0.85
"""The share of its force that an elbow gives up while its hand is held."""
_CLOSING = 0.6
"""Palms that meet are drawn to this share of the person's distance, at the robot's size."""
_INSET_M = 0.02
"""A part that is moved onto a surface goes this far past its edge."""


@dataclass(slots=True)
class _Pin:
    """What is asked of one point of the robot through a clip."""

    point: Array
    """(T, 3), in its node's frame."""
    path: Array
    """(3, T): where the first pass has it."""
    is_pinned: Flags
    """(T,): whether it is pulled at all."""
    is_still: Flags
    """(3, T): whether it is to stay where it was a frame before."""
    offset: Array
    """(3, T): how far from its path it belongs. NaN where that is left open."""

    @staticmethod
    def free(poses: Array, point: Array) -> "_Pin":
        """Return one of which nothing is asked yet. `poses` are its node's, and `point` is (3,) or (T, 3)."""
        count = len(poses)
        point = np.broadcast_to(point, (count, 3))
        path = np.einsum("tij,tj->it", poses[..., :3], point) + poses[..., 3].T
        return _Pin(point, path, np.zeros(count, bool), np.zeros((3, count), bool), np.full((3, count), np.nan))


def plan_pins(
    pads: Pads, footing: Footing, touches: list[Touch], held: MovingObject | None, rows: Array
) -> Array | None:
    """Return (T, PINS, PIN_FIELDS) for `Projector.project`, or None if nothing but the feet is to be held."""
    palms, do_meet = between_hands(footing.person)
    do_meet &= pads.has[list(HANDS)].all()
    touches = sorted((touch for touch in touches if pads.has[touch.part]), key=lambda touch: touch.first)
    if not (touches or do_meet.any() or held):
        return None
    placed = pads.place(rows)
    pins = {}
    for part in sorted({touch.part for touch in touches}):
        pins[part] = _ground_pin(pads, footing, placed, [touch for touch in touches if touch.part == part])
    if held is not None and held.holds is not None:
        holds = held.to_world(held.holds)
        for hand in HANDS:
            if pads.has[hand]:
                palm = _Pin.free(placed.poses[:, hand], pads.palms[hand])
                _draw(pins.setdefault(hand, palm), holds[:, hand].T - palm.path)
    for hand in pins.keys() & HANDS:
        do_meet &= ~pins[hand].is_pinned
    if do_meet.any():
        pins[_MEETING] = _meeting_pin(pads, placed, rows, _CLOSING * footing.floating.leg_m * palms, do_meet)
    return _table(pins, footing.person.step_s) if pins else None


def _ground_pin(pads: Pads, footing: Footing, placed: Placed, touches: list[Touch]) -> _Pin:
    """Return the pin for the touches of one part, which are in order of time."""
    part = touches[0].part
    pin = _Pin.free(placed.poses[:, part], _held_points(pads, placed, touches))
    for touch in touches:
        pin.is_pinned[max(touch.first - 1, 0) : touch.last + 1] = True
        if touch.height is None:
            pin.is_still[:, touch.frames] = True
        else:
            pin.is_still[:2, touch.frames] = True
            _press(touch, footing, placed.lowest[touch.frames, part], pin.offset[:, touch.frames])
    return pin


def _meeting_pin(pads: Pads, placed: Placed, rows: Array, wanted: Array, do_meet: Flags) -> _Pin:
    """Return the pin for the vector from the right hand to the left, which goes toward `wanted` while they meet.

    It goes only until their shapes touch. Large hands that are pressed together make the wrists chatter.
    """
    pin, right = (_Pin.free(placed.poses[:, hand], pads.middles[hand]) for hand in HANDS)
    pin.path -= right.path
    closing = (wanted.T - pin.path)[:, do_meet]
    shares = pads.between_hands_m(rows[do_meet]) / np.maximum(np.linalg.norm(closing, axis=0), 1e-9)
    offset = np.full(pin.path.shape, np.nan)
    offset[:, do_meet] = np.minimum(shares, 1.0) * closing
    _draw(pin, offset)
    return pin


def _draw(pin: _Pin, offset: Array) -> None:
    """Ask for a (3, T) offset, in the frames in which that is not NaN."""
    is_drawn = np.isfinite(offset[0])
    pin.is_pinned |= is_drawn
    pin.offset[:, is_drawn] = offset[:, is_drawn]


def _table(pins: dict[int, _Pin], step_s: float) -> Array:
    """Return what `plan_pins` does, given the pins that are used, by their index."""
    paths = np.array([pin.path for pin in pins.values()])
    is_still = np.array([pin.is_still for pin in pins.values()])
    offsets = _offsets(paths, is_still, np.array([pin.offset for pin in pins.values()]), step_s)
    shares = _holding(np.array([pin.is_pinned for pin in pins.values()]), step_s)
    table = np.zeros((paths.shape[2], PINS, PIN_FIELDS))
    for (index, pin), targets, share in zip(pins.items(), paths + offsets, shares, strict=True):
        table[:, index, PIN_POINT] = pin.point
        table[:, index, PIN_TARGET] = targets.T
        table[:, index, PIN_WEIGHT] = _WEIGHTS[index] * share
    table[:, :, PIN_FORCE] = _FORCES
    for hand, elbow in zip(HANDS, ELBOWS, strict=True):  # One forearm joins the two, so the elbow gives way.
        table[:, elbow, PIN_FORCE] *= 1.0 - _YIELDING * table[:, hand, PIN_WEIGHT] / _WEIGHTS[hand]
    return table


def _held_points(pads: Pads, placed: Placed, touches: list[Touch]) -> Array:
    """Return (T, 3), in the node's frame: the centre of one part's ball that is lowest through the nearest touch."""
    part = touches[0].part
    balls = pads.held_balls[part]
    ups = np.array([placed.poses[touch.frames, part, 2, :3].mean(axis=0) for touch in touches])
    points = balls["centre"][(ups @ balls["centre"].T - balls["radius"]).argmin(axis=1)]
    knots = [frame for touch in touches for frame in (touch.first - 1, touch.last)]
    return np.column_stack([np.interp(np.arange(len(placed.poses)), knots, axis.repeat(2)) for axis in points.T])


def _press(touch: Touch, footing: Footing, lowest: Array, wanted: Array) -> None:
    """Write into (3, frames) `wanted` the offsets that put a part's `lowest` balls on the ground of a touch."""
    assert touch.height is not None
    persons = footing.scale * part_points(footing.person.points[None, touch.middle])[0, touch.part]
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


def _offsets(paths: Array, is_still: Flags, wanted: Array, step_s: float) -> Array:
    """Solve the equation above for (pins, 3, T) arrays, as one banded system.

    Where `is_still`, the path does not move from the frame before. Where `wanted` is finite, it is the offset.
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

    holds = hard * is_still[..., 1:]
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
