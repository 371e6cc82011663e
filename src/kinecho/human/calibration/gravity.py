"""Telling from gravity whether a magnetic tracker has flipped.

The field of a Coil Pro looks the same after a half turn about its z axis. The tracker picks one of the two answers,
may pick again after any dropout, and does not say which. If the Coil is tilted, gravity has a part across that axis,
which points the opposite way in the wrong answer.
"""

import math

from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

HALF_TURN = Pose(wxyz=(0.0, 0.0, 0.0, 1.0))
MIN_TILT_RAD = math.radians(15.0)
"""The two answers are twice the tilt apart, and a moving glove's sense of down is a few degrees off."""


def tilt_rad(down: Vec3) -> float:
    """Return the angle between the tracker's z axis and the vertical."""
    return math.atan2(math.hypot(down[0], down[1]), abs(down[2]))


def is_flipped(down: Vec3, reference: Vec3) -> bool:
    """Whether gravity leans the opposite way from the calibration's `reference`."""
    return down[0] * reference[0] + down[1] * reference[1] < 0.0


def unflip(wrist: Pose, down: Vec3) -> tuple[Pose, Vec3]:
    """Return the tracker's other answer for the wrist and for gravity: each after `HALF_TURN`."""
    (x, y, z), (w, i, j, k) = wrist
    return Pose((-x, -y, z), (-k, -j, i, w)), (-down[0], -down[1], down[2])
