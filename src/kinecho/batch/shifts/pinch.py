"""Where a hand holds a thing, for a person and a robot alike.

A *pinch frame* lies midway between the thumb and the fingers that oppose it. Its y runs from the thumb to those
fingers, and its z points away from the palm, the way that the hand comes at the thing.
"""

from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.hand.grip import SHUT_SPAN_M
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.vectors import across, unit

_THUMB_TIP = 4
_OPPOSING_TIPS = [8, 12]
_THUMB_AND_INDEX_KNUCKLES = [2, 5]
_TAKES_PART_M = 0.02
"""A finger is in the pinch if it is no more than this farther from the thumb than the nearest is."""
_SURE_SPAN_M = 0.005
"""Tips that are nearer than this show no direction, and the line between their knuckles gives it instead."""


class Pinch(NamedTuple):
    """A pinch frame in some other frame, and the width of what it holds."""

    pose: Pose
    width_m: float


def pinch_between(thumb_tip: Array, finger_tip: Array, thumb_knuckle: Array, finger_knuckle: Array) -> Pinch:
    """Return the pinch of two tips, each of which lies inside its finger."""
    centre = (thumb_tip + finger_tip) / 2
    span = finger_tip - thumb_tip
    span_m = float(np.linalg.norm(span))
    y = unit(span + max(2.0 * _SURE_SPAN_M - span_m, 0.0) * unit(finger_knuckle - thumb_knuckle))
    z = unit(across(centre - (thumb_knuckle + finger_knuckle) / 2, y))
    pose = Pose(rot.vec3(centre), rot.from_matrix(np.c_[np.cross(y, z), y, z]))
    return Pinch(pose, max(span_m - SHUT_SPAN_M, 0.0))


def persons_pinch(keypoints: Array) -> Pinch:
    """Return the pinch of (21, 3) keypoints, in their frame: the thumb against index, middle finger or both."""
    thumb = keypoints[_THUMB_TIP]
    tips = keypoints[_OPPOSING_TIPS]
    spans_m = np.linalg.norm(tips - thumb, axis=1)
    fingers = tips[spans_m <= spans_m.min() + _TAKES_PART_M].mean(axis=0)
    return pinch_between(thumb, fingers, *keypoints[_THUMB_AND_INDEX_KNUCKLES])
