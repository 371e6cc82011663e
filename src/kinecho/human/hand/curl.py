"""How far each finger is curled, from a glove's sensors, between an operator's open hand and fist."""

import math
from itertools import pairwise

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.human.hand.geometry import PalmFrame
from kinecho.human.samples import FINGERS, Side
from kinecho.spatial.rotations import angle_between_vectors, vec3

CURLS = (*FINGERS, "thumb_opposition")

_WEIGHTS = np.array([[1.0, 0.0, 0.0], *[[0.6, 0.2, 0.2]] * 4])
"""Rotation, direction and shortening. The thumb's direction is kept for its opposition."""
_MIN_SPANS = np.array([math.radians(10.0), math.radians(8.0), 0.008])
"""A cue that changes by less than this between open hand and fist is mostly noise."""
_DEAD_BAND = 0.04
"""So that a relaxed hand is fully open, and an easy fist fully closed."""
_THUMB_MIX = (0.4, 0.3, 0.3)
"""The shares of a thumb's three joints in its curl, as in BrainCo's own retargeting."""
_TYPICAL_RAD = np.radians([[15.0, 15.0, 15.0, 15.0, 15.0, 30.0], [50.0, 170.0, 170.0, 170.0, 170.0, 95.0]])


def finger_cues(sensors: Array, open_sensors: Array, side: Side) -> Array:
    """Return (5, 3): how far each sensor has turned, swung about the hub and come nearer to it, from the open hand."""
    if sensors.shape != (5, 7) or open_sensors.shape != (5, 7):
        raise ValueError(f"Got shapes {sensors.shape} and {open_sensors.shape}. Pass (5, 7) for both.")
    cues = np.empty((5, 3))
    _cues(sensors, open_sensors, _thumb_x(side), cues)
    return cues


def _thumb_x(side: Side) -> float:
    return -1.0 if side == "right" else 1.0


class CurlMeter:
    """Curls from a glove's sensors, scaled between the operator's own open hand and fist."""

    def __init__(self, open_sensors: Array, fist_sensors: Array, side: Side) -> None:
        self._open = open_sensors
        self._thumb_x = _thumb_x(side)
        self._cues = np.empty((5, 3))
        spans = finger_cues(fist_sensors, open_sensors, side)
        usable = spans >= _MIN_SPANS
        weights = np.zeros((len(CURLS), 5, 3))
        weights[range(5), range(5)] = _WEIGHTS
        weights[5, 0, 1 if usable[0, 1] else 0] = 1.0  # A thumb that hardly swung opposes as it bends.
        weights *= usable
        weights /= np.maximum(weights.sum(axis=(1, 2), keepdims=True), 1e-9)
        self._gains = weights / np.where(usable, spans, 1.0)

    def measure(self, sensors: Array) -> Array:
        """Return each of `CURLS`, from 0 for open to 1 for closed."""
        if sensors.shape != (5, 7):
            raise ValueError(f"Got shape {sensors.shape}. Pass (5, 7).")
        curls = np.empty(len(CURLS))
        _curls(sensors, self._open, self._thumb_x, self._gains, self._cues, curls)
        return curls


class KeypointCurls:
    """Curls from keypoints. With no calibration to go by, a typical open hand and fist are the ends."""

    def __init__(self, side: Side) -> None:
        self._frame = PalmFrame(side, np.eye(3))

    def measure(self, keypoints: Array) -> Array | None:
        """Return each of `CURLS`, from 0 for open to 1 for closed, or None if the keypoints are no hand."""
        if not self._frame.place(keypoints):
            return None
        points = self._frame.points
        bones = np.diff(points[1:].reshape(5, 4, 3), axis=1)
        # A finger's middle bone, as a glove would see it: signed, since a fist passes 180 degrees.
        fingers = (np.arctan2(bones[1:, 1, 0], bones[1:, 1, 2]) + 0.5 * math.pi) % math.tau - 0.5 * math.pi
        thumb = [vec3(bone) for bone in (points[1], *bones[0])]
        bend = sum(w * angle_between_vectors(a, b) for w, (a, b) in zip(_THUMB_MIX, pairwise(thumb), strict=True))
        out, across, _ = points[3] - points[1]
        angles = np.r_[bend, fingers, math.atan2(out, across)]
        return np.asarray(np.clip((angles - _TYPICAL_RAD[0]) / (_TYPICAL_RAD[1] - _TYPICAL_RAD[0]), 0.0, 1.0))


@kernel
def _wrap(angle: float, lowest: float) -> float:
    """Return the same angle in `[lowest, lowest + 2 pi)`."""
    return (angle - lowest) % (2.0 * math.pi) + lowest


@kernel
def _cues(now: Array, start: Array, thumb_x: float, cues: Array) -> None:
    """Fill in each finger's twist, its swing about the hub, and `|p_start| - |p_now|`."""
    for f in range(5):
        a = now[f]
        b = start[f]
        # The twist about -x of R_now R_start^T. A fist passes 180 degrees, so the range is [-90, 270).
        w = a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6]
        x = a[4] * b[3] - a[3] * b[4] - a[5] * b[6] + a[6] * b[5]
        cues[f, 0] = _wrap(2.0 * math.atan2(-x, w), -0.5 * math.pi)
        if f == 0:  # The thumb swings about the hand's long axis, and a finger about the knuckles.
            swing = math.atan2(a[2], thumb_x * a[0]) - math.atan2(b[2], thumb_x * b[0])
        else:
            swing = math.atan2(a[2], -a[1]) - math.atan2(b[2], -b[1])
        cues[f, 1] = _wrap(swing, -math.pi)
        cues[f, 2] = math.sqrt(b[0] ** 2 + b[1] ** 2 + b[2] ** 2) - math.sqrt(a[0] ** 2 + a[1] ** 2 + a[2] ** 2)


@kernel
def _curls(now: Array, start: Array, thumb_x: float, gains: Array, cues: Array, curls: Array) -> None:
    """Fill in `curls = clip((gains @ cues - band) / (1 - 2 band), 0, 1)`, where `band` is the dead band."""
    _cues(now, start, thumb_x, cues)
    for i in range(len(curls)):
        total = 0.0
        for finger in range(5):
            for cue in range(3):
                total += gains[i, finger, cue] * cues[finger, cue]
        curls[i] = min(max((total - _DEAD_BAND) / (1.0 - 2.0 * _DEAD_BAND), 0.0), 1.0)
