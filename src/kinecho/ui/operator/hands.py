"""The operator's hands, as balls and sticks."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.hand.geometry import KNUCKLES, WRIST, PalmFrame
from kinecho.human.hand.glove import T_HUB_PALM, glove_keypoints
from kinecho.human.samples import (
    SIDES,
    GloveSample,
    Sample,
    Side,
)
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.ui.drawing.picture import Picture
from kinecho.ui.viewer.scenes.sticks import SKIN

_BONES = np.array(
    [(WRIST if step == 0 else knuckle + step - 1, knuckle + step) for knuckle in KNUCKLES for step in range(4)]
    + [(1, 5), (5, 9), (9, 13), (13, 17)]
).T
_HANDED = {"left": np.array([1.0, -1.0, 1.0]), "right": np.ones(3)}


class Shaper:
    """Gives a hand's 21 keypoints in its palm's frame, from whatever a sample has."""

    def __init__(self) -> None:
        self._frames = {side: PalmFrame(side, np.diag(_HANDED[side])) for side in SIDES}
        self._frames["right"].place(glove_keypoints("right", None))  # Compile it now, not while a robot moves.

    def points(self, side: Side, sample: Sample) -> Array:
        """Return the sample's own keypoints if it has any, or else a typical hand that fits its sensors."""
        keypoints = sample.keypoints
        frame = self._frames[side]
        if keypoints is not None and frame.place(keypoints):
            return frame.points
        return glove_keypoints(side, sample.finger_sensors if isinstance(sample, GloveSample) else None)


def draw_hand(picture: Picture, T_world_palm: Pose, points: Array, *, faint: bool = False) -> None:
    """Draw 21 keypoints that are given in the palm's frame."""
    placed = points @ rot.to_matrix(T_world_palm.wxyz).T + T_world_palm.xyz
    if np.isfinite(placed).all():
        picture.balls(placed, 0.0085, SKIN, faint=faint)
        picture.rods(placed[_BONES[0]], placed[_BONES[1]], 0.007, SKIN, faint=faint)


def draw_glove(picture: Picture, side: Side, T_world_hub: Pose, sensors: Array | None) -> None:
    """Draw a glove faintly, so that it hides nothing, with a solid ball at the point that is tracked."""
    draw_hand(picture, T_world_hub @ T_HUB_PALM, glove_keypoints(side, sensors), faint=True)
    picture.balls(np.array([T_world_hub.xyz]), 0.014, SKIN)
