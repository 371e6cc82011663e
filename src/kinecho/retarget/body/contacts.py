"""When each of a person's feet bears on the ground. Lengths are in legs, so the rule suits a person of any size.

A foot is planted while its heel or its toe is both low and slow. That fades out over a band of heights and speeds, so
a foot is slowed and lowered as it lands, with no need to read ahead.
"""

import math
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.human.body.stances import TOE_HEIGHT
from kinecho.kinematics.kernels import Table
from kinecho.retarget.body.person import ANKLE, FOOT_TURN, TOE, Person

# What is known of each foot in each frame.
PLANTED = 0
"""From 0 to 1, how surely it is planted."""
GRIP = 1
"""The same, but slow to let go."""
ON_TOE = 2
"""From -1 if the heel is the stiller end, to 1 if the toe is."""
HEIGHT = 3
"""Of the sole."""
ANKLE_HEIGHT = 4
"""Of the ankle, when the foot is flat."""
_READ = 5
"""`Contacts` reads the fields so far. The rest are zero on a flat floor, and `Footing.add_ground` fills them in."""
GROUND = 5
SLOPE_X = 6
SLOPE_Y = 7
"""In metres of the robot's world, the ground under the foot is at `z = GROUND + SLOPE_X * x + SLOPE_Y * y`."""
ANCHORED = 8
"""1 if the foot must land in a given place, as on a given terrain."""
ANCHOR_X = 9
ANCHOR_Y = 10
"""Where its ankle then belongs, in metres."""
FIELDS = 11

_LOW = 0.065
_HIGH = 0.14
"""The band of heights over which a heel or a toe stops being planted."""
_SLOW = 0.22
_FAST = 0.7
"""The band of speeds, in legs a second."""
_SPEED_SPAN_S = 1 / 30
"""Speeds are averaged over this long, since a faster clip's frames differ mostly by noise."""
_HIGHEST_BASE = 0.06
"""A skeleton's feet seldom rest exactly on its floor. Each end of a foot may rest this high."""
_BASE_RISE_S = 5.0
"""How long a learned resting height takes to rise that far."""
_RELEASE_S = 0.15
"""How long the grip takes to let go."""
_LANDING_S = 0.1
"""How long before a foreseen landing it starts to take hold."""
_FOOT_END = np.dtype(
    [
        ("last_xy", "f8", (2,)),  # NaN if the last frame had none.
        ("velocity", "f8", (2,)),
        ("base", "f8"),  # The height at which it rests.
        ("learns", "f8"),  # 1 if that is learned as the frames come.
    ]
)
"""What is remembered of a heel or a toe. Episodes store this layout."""


class Contacts:
    """Reads frames in order, a few or many at a time."""

    STATE = ("bits",)

    def __init__(self, bases: Array | None = None) -> None:
        """`bases` are the heights at which each heel and toe rests. By default, the lowest that each has been."""
        memory = np.full((2, 2, _FOOT_END.itemsize // 8), np.nan)
        self._ends = memory.view(_FOOT_END).reshape(2, 2)
        self._ends["base"] = _HIGHEST_BASE if bases is None else bases
        self._ends["learns"] = 1.0 if bases is None else 0.0
        self._last = np.zeros((2, _READ))
        self.bits = [memory.view(np.int64), self._last.view(np.int64)]
        """The same memory as whole numbers, so that an episode can store its NaNs."""

    def read(self, person: Person, grounds: Array | None = None) -> Array:
        """Return (T, 2, FIELDS). A frame that is not finite repeats the one before.

        `grounds` is (T, 2, 2): the ground's height under each heel and toe. By default it is zero.
        """
        count = len(person.steps_s)
        grounds = np.zeros((count, 2, 2)) if grounds is None else np.ascontiguousarray(grounds).reshape(count, 2, 2)
        contacts = np.zeros((count, 2, FIELDS))
        _read(*person, grounds, self._ends, self._last, contacts)
        return contacts


def foreseen(person: Person, grounds: Array | None = None) -> Array:
    """As `Contacts.read` for a whole clip, with each landing prepared for as each lift-off is followed through."""
    heights = np.empty((len(person.steps_s), 2, 2))
    _all_heights(person.points, person.turns, heights)
    if grounds is not None:
        heights -= grounds
    heights = np.sort(np.nan_to_num(heights, nan=_HIGHEST_BASE), axis=0)[len(heights) // 20]
    contacts = Contacts(heights.clip(0.0, _HIGHEST_BASE)).read(person, grounds)
    contacts[0, :, : ON_TOE + 1] = contacts[min(1, len(contacts) - 1), :, : ON_TOE + 1]
    span, width = (2 * round(seconds / 2.0 / person.step_s - 0.01) + 1 for seconds in (_SPEED_SPAN_S, _LANDING_S))
    contacts[:, :, PLANTED] = maximum_filter1d(contacts[:, :, PLANTED], span, axis=0, mode="nearest")
    widened = maximum_filter1d(contacts[:, :, PLANTED], width, axis=0, mode="nearest")
    ramped = uniform_filter1d(widened, width, axis=0, mode="nearest")
    contacts[:, :, GRIP] = np.maximum(contacts[:, :, GRIP], ramped.clip(contacts[:, :, PLANTED], 1.0))
    return contacts


@kernel
def _fade(value: float, whole: float, gone: float) -> float:
    """Return 1 up to `whole` and 0 from `gone`, with the smoothstep `3 s^2 - 2 s^3` between them."""
    share = min(max((gone - value) / (gone - whole), 0.0), 1.0)
    return share * share * (3.0 - 2.0 * share)


@kernel
def _speed(end: Any, point: Array, dt: float) -> float:
    """Return a point's speed along the floor, averaged by `v += min(2 dt / (span + dt), 1) * (dp / dt - v)`."""
    share = min(2.0 * dt / (_SPEED_SPAN_S + dt), 1.0)
    for i in range(2):
        if math.isnan(end.last_xy[i]):
            end.velocity[i] = 0.0
        else:
            end.velocity[i] += share * ((point[i] - end.last_xy[i]) / dt - end.velocity[i])
        end.last_xy[i] = point[i]
    return math.sqrt(end.velocity[0] ** 2 + end.velocity[1] ** 2)


@kernel
def _above_base(end: Any, height: float, dt: float) -> float:
    """Return `height - base`. A learned base drops at once to a lower height, and else rises slowly."""
    if end.learns:
        end.base = max(min(end.base + dt * _HIGHEST_BASE / _BASE_RISE_S, height, _HIGHEST_BASE), 0.0)
    return float(height - end.base)


@kernel
def _heights(points: Array, turns: Array, side: int) -> tuple[float, float, float]:
    """Return the heights of the heel's underside, of the toe's, and of the ankle if the foot were flat on the floor.

    flat = TOE_HEIGHT + up . (ankle - toe),    heel = ankle_z - flat * max(up_z, 0.5),    for the foot's own `up`
    """
    ankle = points[ANKLE[side]]
    toe = points[TOE[side]]
    R = turns[FOOT_TURN[side]]
    flat = TOE_HEIGHT
    for i in range(3):
        flat += R[i, 2] * (ankle[i] - toe[i])
    return ankle[2] - flat * max(R[2, 2], 0.5), toe[2] - TOE_HEIGHT, flat


@kernel
def _all_heights(points: Array, turns: Array, heights: Array) -> None:
    """Write the first two of `_heights` for every frame and side."""
    for frame in range(len(points)):
        for side in range(2):
            heights[frame, side, 0], heights[frame, side, 1], _ = _heights(points[frame], turns[frame], side)


@kernel
def _read(
    points: Array, turns: Array, steps_s: Array, grounds: Array, ends: Table, last: Array, contacts: Array
) -> None:
    """Fill in `contacts`: `planted = max(fade(height) * fade(speed))`, over the heel and the toe."""
    for frame in range(len(points)):
        dt = steps_s[frame]
        p = points[frame]
        for side in range(2):
            foot = last[side]
            heel = ends[side, 0]
            toe = ends[side, 1]
            heel_height, toe_height, ankle_height = _heights(p, turns[frame], side)
            if math.isfinite(ankle_height):
                heel_z = _above_base(heel, heel_height - grounds[frame, side, 0], dt)
                toe_z = _above_base(toe, toe_height - grounds[frame, side, 1], dt)
                heel_speed = _speed(heel, p[ANKLE[side]], dt)
                toe_speed = _speed(toe, p[TOE[side]], dt)
                on_heel = _fade(heel_z, _LOW, _HIGH) * _fade(heel_speed, _SLOW, _FAST)
                on_toe = _fade(toe_z, _LOW, _HIGH) * _fade(toe_speed, _SLOW, _FAST)
                foot[PLANTED] = max(on_heel, on_toe)
                foot[GRIP] = max(foot[PLANTED], foot[GRIP] - dt / _RELEASE_S)
                foot[ON_TOE] = (heel_speed - toe_speed) / (heel_speed + toe_speed + _SLOW)
                foot[HEIGHT] = max(min(heel_z, toe_z), 0.0)
                foot[ANKLE_HEIGHT] = ankle_height
            else:
                for i in range(2):
                    heel.last_xy[i] = toe.last_xy[i] = math.nan
            for i in range(_READ):
                contacts[frame, side, i] = foot[i]
