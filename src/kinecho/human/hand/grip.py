"""A typical hand that closes to a pinch, for inputs that have a trigger in place of fingers."""

from functools import cache
from typing import Literal

import numpy as np

from kinecho.base.arrays import Array

SHUT_SPAN_M = 0.018
OPEN_SPAN_M = 0.1
"""Between the thumb's and the index finger's keypoints: when they touch, and at a comfortable span."""
_KNUCKLES_Y_M = (0.026, 0.006, -0.013, -0.03)
_PALM_M = 0.09
_BONES_M = np.outer((1.0, 1.08, 1.0, 0.8), (0.042, 0.025, 0.022))
_OPEN_RAD = np.array([0.3, 0.2, 0.1])
_CLOSED_RAD = np.array([0.85, 0.85, 0.45])
_THUMB_BASE = np.array([0.012, 0.022, 0.022])
_THUMB_OPEN = np.array([0.072, 0.072, 0.087])
_THUMB_M = 0.109
_OUTWARD = np.array([0.4, 0.8, -0.45])
"""The way that the thumb's joints bulge."""
_STEPS = 32
_THUMB_TIP = 4
_INDEX_TIP = 8


def grip_keypoints(side: Literal["left", "right"], closed: float) -> Array:
    """Return 21 keypoints in the palm's frame. From 0 to 1, the gap between thumb and index goes from 10 cm to none."""
    before, share = divmod(min(max(closed, 0.0), 1.0 - 1e-9) * _STEPS, 1.0)
    first, second = _shapes()[int(before) : int(before) + 2]
    return np.asarray((first + share * (second - first)) * (1.0, 1.0 if side == "right" else -1.0, 1.0))


def span_opening(span_m: float) -> float:
    """Return how far a gripper opens, from 0 to 1, for a distance between thumb and index finger."""
    return min(max((span_m - SHUT_SPAN_M) / (OPEN_SPAN_M - SHUT_SPAN_M), 0.0), 1.0)


def opening_keypoints(side: Literal["left", "right"], opening: float) -> Array:
    """Return the keypoints at which a gripper has this opening: 0 is shut, and 1 open. NaN gives NaN."""
    if np.isnan(opening):
        return np.full((21, 3), np.nan)
    span_m = SHUT_SPAN_M + min(max(opening, 0.0), 1.0) * (OPEN_SPAN_M - SHUT_SPAN_M)
    keypoints = grip_keypoints(side, 1.0 - span_m / OPEN_SPAN_M)
    between = keypoints[_THUMB_TIP] - keypoints[_INDEX_TIP]
    keypoints[_THUMB_TIP] = keypoints[_INDEX_TIP] + span_m / np.linalg.norm(between) * between  # Only nearly so before.
    return keypoints


@cache
def _shapes() -> Array:
    touch = finger_points(1.0)[0, -1]
    return np.array(
        [
            np.r_[np.zeros((1, 3)), thumb_points(_THUMB_OPEN + closed * (touch - _THUMB_OPEN)), *finger_points(closed)]
            for closed in np.linspace(0.0, 1.0, _STEPS + 1)
        ]
    )


def finger_points(closed: float | Array) -> Array:
    """Return (..., 4, 4, 3): a right hand's four fingers from knuckle to tip, bent from 0 for open to 1 for a pinch."""
    angles = np.cumsum(_OPEN_RAD + np.multiply.outer(closed, _CLOSED_RAD - _OPEN_RAD), axis=-1)
    directions = np.stack([np.sin(angles), np.zeros_like(angles), np.cos(angles)], axis=-1)
    bones = _BONES_M[..., None] * directions[..., None, :, :]
    knuckles = np.broadcast_to([[(0.0, y, _PALM_M)] for y in _KNUCKLES_Y_M], (*bones.shape[:-2], 1, 3))
    return np.cumsum(np.concatenate([knuckles, bones], axis=-2), axis=-2)


def thumb_points(tip: Array) -> Array:
    """Return (..., 4, 3): a right thumb of three equal bones, the middle one along the line from base to tip."""
    bone_m = _THUMB_M / 3
    reach_m = np.linalg.norm(tip - _THUMB_BASE, axis=-1, keepdims=True)
    along = (tip - _THUMB_BASE) / reach_m
    slant_m = (reach_m - bone_m) / 2
    out = _OUTWARD - (along @ _OUTWARD)[..., None] * along
    bulge = np.sqrt(bone_m**2 - slant_m**2) * out / np.linalg.norm(out, axis=-1, keepdims=True)
    second = _THUMB_BASE + slant_m * along + bulge
    return np.stack([np.broadcast_to(_THUMB_BASE, tip.shape), second, second + bone_m * along, tip], axis=-2)
