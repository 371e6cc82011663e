"""The person's hand beside the robot's."""

from pathlib import Path

import numpy as np

from kinecho.human.hand.geometry import PalmFrame
from kinecho.kinematics.model import Model
from kinecho.retarget.carried import carried_hand
from kinecho.retarget.motion import Motion
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.ui.drawing.picture import Picture, View
from kinecho.ui.viewer.scenes.robot import Robot, Style
from kinecho.ui.viewer.scenes.sticks import FINGER_RADIUS_M, HAND_BONES, draw_sticks


class HandScene:
    """The `Scene` of a hand. Both stand upright with their palms to the camera, whatever frames they came in."""

    def __init__(self, motion: Motion, model: Model, path: Path) -> None:
        hand = carried_hand(motion, model, path)
        self.robot = Robot(hand.model, motion)
        self._keypoints = motion.keypoints
        left = motion.texts.get("side") == "left"
        self._frame = PalmFrame("left" if left else "right", np.diag([1.0, -1.0 if left else 1.0, 1.0]))
        size_m = max(float(hand.reaches.max()), 0.18)
        shift = np.array([0.0, 0.5 * size_m, 0.0]) - hand.R_base_palm.T @ hand.p_base_palm
        self._T_world_base = Pose(rot.vec3(shift), rot.from_matrix(hand.R_base_palm.T))
        self._p_world_wrist = np.array([0.0, -0.65 * size_m, 0.0])
        self._view = View((2.1 * size_m, 0.0, 0.85 * size_m), (0.0, 0.0, 0.45 * size_m), False)

    def picture(self, row: int, style: Style) -> Picture:
        picture = Picture(self._view)
        self.robot.draw(picture, row, style, self._T_world_base)
        if self._keypoints is not None and self._frame.place(self._keypoints[row]):
            draw_sticks(picture, self._frame.points + self._p_world_wrist, HAND_BONES, FINGER_RADIUS_M)
        return picture
