"""A hand as 21 keypoints in MediaPipe's order: the wrist, then four points a finger from the thumb on."""

import math

import numpy as np

from kinecho.base.arrays import Array, kernel
from kinecho.human.samples import Side

WRIST = 0
KNUCKLES = (1, 5, 9, 13, 17)
TIPS = (4, 8, 12, 16, 20)


def palm_rotation(keypoints: Array, side: Side) -> Array:
    """Return the palm's axes as columns: x out of the palm, and z from the wrist to the middle knuckle.

    So y is toward the thumb on a right hand, and away from it on a left. NaN if the keypoints span no palm.
    """
    if keypoints.shape != (21, 3):
        raise ValueError(f"Got shape {keypoints.shape}. Pass (21, 3).")
    R = np.empty((3, 3))
    _palm_rotation(keypoints, 1.0 if side == "right" else -1.0, R)
    return R


def finger_lengths(keypoints: Array) -> Array:
    """Return the length along the bones from the wrist to each tip, as (..., 5). It does not depend on the pose."""
    fingers = keypoints[..., 1:, :].reshape(*keypoints.shape[:-2], 5, 4, 3)
    palm = np.linalg.norm(fingers[..., 0, :] - keypoints[..., :1, :], axis=-1)
    return np.asarray(palm + np.linalg.norm(np.diff(fingers, axis=-2), axis=-1).sum(axis=-1))


@kernel
def _palm_rotation(points: Array, handedness: float, R: Array) -> None:
    for i in range(3):
        R[i, 1], R[i, 2] = handedness * (points[5, i] - points[17, i]), points[9, i] - points[0, i]
    for axis, a, b in ((0, 1, 2), (1, 2, 0)):  # x = y cross z, then y = z cross x.
        for i in range(3):
            R[i, axis] = R[(i + 1) % 3, a] * R[(i + 2) % 3, b] - R[(i + 2) % 3, a] * R[(i + 1) % 3, b]
    for axis in range(3):
        length = math.sqrt(R[0, axis] ** 2 + R[1, axis] ** 2 + R[2, axis] ** 2)
        for i in range(3):
            R[i, axis] /= length
