"""A scripted person's hand: its shapes, and its motion as a sum of strokes of least jerk."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.human.hand.grip import SHUT_SPAN_M, finger_points, thumb_points
from kinecho.human.samples import Side

RATE_HZ = 90
PLACE = slice(0, 3)
"""Of a held cube's centre, in the station's frame, whether or not the hand holds one."""
ACROSS = slice(0, 2)
HEIGHT = slice(2, 3)
TURN = slice(3, 6)
"""Yaw, pitch and roll of the line from the thumb to the fingers. With none, that line points level along x."""
SHAPE = slice(6, 10)
"""How far the fingers are bent, and then where the thumb's tip is."""

RELAXED = np.array([0.42, 0.05, 0.056, 0.103])
"""The thumb lies beside the index finger, about as far from it as when they hold a cube."""
_CLOSING = np.array([(0.0, 0.08, 0.058, 0.066), (0.42, 0.086, 0.033, 0.092), (0.8, 0.078, 0.022, 0.096)])
"""The shapes through which a tripod grasp closes."""
_SWAY = np.array([0.0015] * 3 + [0.015] * 3 + [0.008] + [0.0005] * 3)
_SWAY_S = 0.25
"""Nobody keeps quite still, or moves quite as they mean to. The sway has these sizes, and changes over this time."""


class Hand:
    """A right hand, or its mirror image. Strokes may overlap in time, and then blend as a person's do."""

    def __init__(self, side: Side, size: float, cube_m: float, home: Array, rows: int) -> None:
        """`size` scales a typical hand, and `home` is its first `PLACE`. All its values are a right hand's."""
        self._mirror = np.array([1.0, 1.0 if side == "right" else -1.0, 1.0])
        self._size = size
        self.holding = self.shape_for(cube_m)
        self.goal = np.r_[home, np.zeros(3), RELAXED]
        """Where the strokes so far will leave it."""
        self._steps = np.zeros((rows, len(self.goal)))
        self._steps[0] = self.goal

    def shape_for(self, gap_m: float) -> Array:
        """Return the shape that has this gap between the pad of the thumb and those of the first two fingers."""
        shares = np.linspace(0.0, len(_CLOSING) - 1.0, 200)
        shapes = np.column_stack([np.interp(shares, range(len(_CLOSING)), column) for column in _CLOSING.T])
        thumb, fingers = self._pads(shapes)
        return np.asarray(shapes[np.argmin(np.abs(np.linalg.norm(fingers - thumb, axis=1) - SHUT_SPAN_M - gap_m))])

    def stroke(self, part: slice, goal: ArrayLike, start_s: float, duration_s: float) -> float:
        """Take a part of the hand's state to a goal, and return when it arrives."""
        first = round(start_s * RATE_HZ)
        phase = np.linspace(0.0, 1.0, max(round(duration_s * RATE_HZ), 1) + 1)
        shares = np.diff(phase**3 * (10.0 - 15.0 * phase + 6.0 * phase**2))
        steps = self._steps[first + 1 : first + 1 + len(shares), part]
        steps += np.outer(shares[: len(steps)], np.subtract(goal, self.goal[part]))
        self.goal[part] = goal
        return start_s + duration_s

    def states(self, rng: np.random.Generator) -> Array:
        """Return its state in every row, with its sway."""
        width = _SWAY_S * RATE_HZ
        sway = gaussian_filter1d(rng.standard_normal(self._steps.shape), width, axis=0, mode="wrap")
        return np.asarray(np.cumsum(self._steps, axis=0) + sway * _SWAY * np.sqrt(2.0 * np.sqrt(np.pi) * width))

    def keypoints(self, states: Array) -> Array:
        """Return (rows, 21, 3) in the station's frame."""
        shapes = states[:, SHAPE]
        fingers = finger_points(shapes[:, 0]).reshape(-1, 16, 3)
        points = self._size * np.hstack([np.zeros((len(shapes), 1, 3)), thumb_points(shapes[:, 1:]), fingers])
        thumb, pads = self._pads(self.holding)
        forward = (pads - thumb) / np.linalg.norm(pads - thumb)
        up = forward[0] * forward - (1.0, 0.0, 0.0)  # The palm faces down as nearly as a level pinch allows.
        up /= np.linalg.norm(up)
        in_grasp = (points - (thumb + pads) / 2) @ np.column_stack([forward, np.cross(up, forward), up])
        R_station_grasp = Rotation.from_euler("ZYX", states[:, TURN]).as_matrix()
        return np.asarray((in_grasp @ R_station_grasp.transpose(0, 2, 1) + states[:, None, PLACE]) * self._mirror)

    def _pads(self, shapes: Array) -> tuple[Array, Array]:
        """Return the thumb's tip, and the point between the index and the middle fingertip, in the palm's frame."""
        return self._size * shapes[..., 1:], self._size * finger_points(shapes[..., 0])[..., :2, -1, :].mean(axis=-2)
