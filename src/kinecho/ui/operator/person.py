"""The operator's whole body, as balls and sticks beside the robot that follows it."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.standing import YAW
from kinecho.human.body import frames
from kinecho.spatial import rotations as rot
from kinecho.ui.drawing.picture import Picture
from kinecho.ui.viewer.scenes.sticks import BODY_BONES, SKIN

_BESIDE_M = np.array([0.0, 0.95, 0.0])
_LEG_M = 0.68
"""They are drawn at about a humanoid's size."""


def draw_person(picture: Picture, frame: Array, reference: Array) -> None:
    """Draw the person beside the robot's reference and facing its way, wherever on their own floor they stand."""
    points, turns = frames.split(frame)
    yaw = reference[YAW] - rot.to_rpy(rot.from_matrix(turns[0]))[2]
    points = (points - points[0] * (1.0, 1.0, 0.0)) * (_LEG_M / frames.leg_length(frame))
    placed = points @ rot.to_matrix(rot.from_rotvec((0.0, 0.0, yaw))).T + (*reference[:2], 0.0) + _BESIDE_M
    picture.balls(placed, 0.03, SKIN)
    picture.rods(placed[BODY_BONES[:, 0]], placed[BODY_BONES[:, 1]], 0.02, SKIN)
