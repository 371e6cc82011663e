"""When each of a person's feet bears on the floor. Lengths are in legs, so the rule suits a person of any size.

A foot is planted while its heel or its toe is both low and slow. That fades out over a band of heights and speeds, so
a foot is slowed and lowered as it lands, with no need to read ahead.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kinecho.base.arrays import Array, kernel
from kinecho.human.floor import TOE_HEIGHT
from kinecho.retarget.body.person import ANKLE, FOOT_TURN, TOE, Person

PLANTED, GRIP, ON_TOE, HEIGHT, ANKLE_HEIGHT, FIELDS = range(6)
"""For each foot: how surely it is planted; the same, but slow to let go; from -1 if the heel is the stiller end to 1
if the toe is; the sole's height; and the ankle's height when the foot is flat."""
LOW, HIGH, SLOW, FAST = 0.065, 0.14, 0.22, 0.7
SPEED_SPAN_S = 1 / 30
"""Speeds are averaged over this long, since a faster clip's frames differ mostly by noise."""
_RELEASE_S, _LANDING_S = 0.15, 0.1


class Contacts:
    """Reads frames in order, a few or many at a time."""

    def __init__(self) -> None:
        self._memory, self._last = np.full((2, 2, 4), np.nan), np.zeros((2, FIELDS))

    def read(self, person: Person) -> Array:
        """Return (T, 2, FIELDS). A frame that is not finite repeats the one before."""
        contacts = np.empty((len(person.steps_s), 2, FIELDS))
        _read(*person, self._memory, self._last, contacts)
        return contacts


def foreseen(person: Person) -> Array:
    """As `Contacts.read` for a whole clip, with each landing prepared for as each lift-off is followed through."""
    contacts = Contacts().read(person)
    contacts[0, :, : ON_TOE + 1] = contacts[min(1, len(contacts) - 1), :, : ON_TOE + 1]
    width = 2 * round(_LANDING_S / 2.0 / float(np.median(person.steps_s)) - 0.01) + 1
    widened = maximum_filter1d(contacts[:, :, PLANTED], width, axis=0, mode="nearest")
    contacts[:, :, GRIP] = np.maximum(contacts[:, :, GRIP], uniform_filter1d(widened, width, axis=0, mode="nearest"))
    return contacts


@kernel
def fade(value: float, whole: float, gone: float) -> float:
    share = min(max((gone - value) / (gone - whole), 0.0), 1.0)
    return share * share * (3.0 - 2.0 * share)


@kernel
def _speed(memory: Array, point: Array, dt: float) -> float:
    """`memory` holds a point's last x and y, and its velocity."""
    for i in range(2):
        if math.isnan(memory[i]):
            memory[2 + i] = 0.0
        else:
            memory[2 + i] += min(dt / SPEED_SPAN_S, 1.0) * ((point[i] - memory[i]) / dt - memory[2 + i])
        memory[i] = point[i]
    return math.sqrt(memory[2] ** 2 + memory[3] ** 2)


@kernel
def _read(points: Array, turns: Array, steps_s: Array, memory: Array, last: Array, contacts: Array) -> None:
    for frame in range(len(points)):
        dt = steps_s[frame]
        for side in range(2):
            ankle, toe, R = points[frame, ANKLE[side]], points[frame, TOE[side]], turns[frame, FOOT_TURN[side]]
            flat, foot = TOE_HEIGHT, last[side]
            for i in range(3):
                flat += R[i, 2] * (ankle[i] - toe[i])
            if math.isfinite(flat):
                heel_z, toe_z = ankle[2] - flat * max(R[2, 2], 0.5), toe[2] - TOE_HEIGHT
                heel_speed, toe_speed = _speed(memory[side, 0], ankle, dt), _speed(memory[side, 1], toe, dt)
                on_heel = fade(heel_z, LOW, HIGH) * fade(heel_speed, SLOW, FAST)
                foot[PLANTED] = max(on_heel, fade(toe_z, LOW, HIGH) * fade(toe_speed, SLOW, FAST))
                foot[GRIP] = max(foot[PLANTED], foot[GRIP] - dt / _RELEASE_S)
                foot[ON_TOE] = (heel_speed - toe_speed) / (heel_speed + toe_speed + SLOW)
                foot[HEIGHT], foot[ANKLE_HEIGHT] = max(min(heel_z, toe_z), 0.0), flat
            for i in range(FIELDS):
                contacts[frame, side, i] = foot[i]
