"""The operator's hands, as balls and sticks."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.hand.geometry import KNUCKLES, WRIST, PalmFrame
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
_KNUCKLES_M = np.array([(0.008, 0.02, 0.025), *((0.0, y, 0.09) for y in (0.026, 0.006, -0.013, -0.03))])
"""Of a typical right hand, in its palm's frame: x out of the palm, y toward the thumb and z along the fingers."""
_FLAT = np.array([(0.0, 0.7, 0.7), *[(0.0, 0.0, 1.0)] * 4])
_FROM_SENSOR_M = np.array([-0.013, 0.013, 0.034])[:, None]
_R_PALM_HUB = np.array([(0.0, 0.0, 1.0), (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0)])
_P_PALM_HUB = (-0.012, 0.0, 0.05)
_HUB_FROM_PALM = Pose(_P_PALM_HUB, rot.from_matrix(_R_PALM_HUB)).inverse()
_HANDED = {"left": np.array([1.0, -1.0, 1.0]), "right": np.ones(3)}


class Shaper:
    """Gives a hand's 21 keypoints in its palm's frame, from whatever a sample has."""

    def __init__(self) -> None:
        self._frames = {side: PalmFrame(side, np.diag(_HANDED[side])) for side in SIDES}
        self._frames["right"].place(_skeleton("right", None))  # Compile it now, not while a robot moves.

    def points(self, side: Side, sample: Sample) -> Array:
        """Return the sample's own keypoints if it has any, or else a typical hand that fits its sensors."""
        keypoints = sample.keypoints
        frame = self._frames[side]
        if keypoints is not None and frame.place(keypoints):
            return frame.points
        return _skeleton(side, sample.finger_sensors if isinstance(sample, GloveSample) else None)


def draw_hand(picture: Picture, T_world_palm: Pose, points: Array, *, faint: bool = False) -> None:
    """Draw 21 keypoints that are given in the palm's frame."""
    placed = points @ rot.to_matrix(T_world_palm.wxyz).T + T_world_palm.xyz
    if np.isfinite(placed).all():
        picture.balls(placed, 0.0085, SKIN, faint=faint)
        picture.rods(placed[_BONES[0]], placed[_BONES[1]], 0.007, SKIN, faint=faint)


def draw_glove(picture: Picture, side: Side, T_world_hub: Pose, sensors: Array | None) -> None:
    """Draw a glove faintly, so that it hides nothing, with a solid ball at the point that is tracked."""
    draw_hand(picture, T_world_hub @ _HUB_FROM_PALM, _skeleton(side, sensors), faint=True)
    picture.balls(np.array([T_world_hub.xyz]), 0.014, SKIN)


def _skeleton(side: Side, sensors: Array | None) -> Array:
    """A glove has one sensor a finger, so the rest is a typical hand. With none, the hand is flat."""
    points = np.zeros((21, 3))
    knuckles = _KNUCKLES_M * _HANDED[side]
    if sensors is None:
        along = _FLAT * _HANDED[side]
        middles = knuckles + 0.055 * along
    else:
        along = np.array([rot.rotate((w, x, y, z), (0.0, -1.0, 0.0)) for w, x, y, z in sensors[:, 3:].tolist()])
        along = along @ _R_PALM_HUB.T
        middles = sensors[:, :3] @ _R_PALM_HUB.T + _P_PALM_HUB
        thumb = middles[0] - knuckles[0]
        along[0] = thumb / (np.linalg.norm(thumb) + 1e-9)  # Its sensor sits askew.
    fingers = points[1:].reshape(5, 4, 3)
    fingers[:, 0] = knuckles
    fingers[:, 1:] = middles[:, None] + _FROM_SENSOR_M * along[:, None]
    return points
