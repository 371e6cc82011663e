"""How far a camera has moved, as the background of its pictures shows it."""

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.human.video.camera import FOV_DEG, Camera
from kinecho.human.video.footage import Footage
from kinecho.spatial.vectors import norm

_WINDOW_S = 0.5
_SHAKE_DEG = 2.0
"""The most within such a window that a steady hand causes."""
_KNOCKED_DEG = 0.5


def turned_deg(footage: Footage, rows: Indices, since: Indices) -> Array:
    """Return how far the background has moved between pictures of one shot, as an angle. A blank one gives 0."""
    probes = np.c_[np.multiply([(0.2, 0.2), (0.2, 0.8), (0.8, 0.2), (0.8, 0.8)], footage.size), np.ones(4)]
    shifts_px = norm(probes @ (footage.to_first[rows] - footage.to_first[since]).swapaxes(1, 2)).max(axis=1)
    focal_px = Camera.plain(footage.size, FOV_DEG).matrix[0, 0]
    return np.asarray(np.nan_to_num(np.degrees(shifts_px / focal_px)))


def is_moving(footage: Footage) -> Flags:
    """Return, for each picture, whether the camera pans, zooms or is carried."""
    rows = np.arange(len(footage.t))
    shots = np.cumsum(footage.cuts)
    half = max(round(_WINDOW_S / footage.frame_s / 2.0), 1)
    before = np.maximum(rows - half, np.searchsorted(shots, shots))
    after = np.minimum(rows + half, np.searchsorted(shots, shots, side="right") - 1)
    return turned_deg(footage, after, before) > _SHAKE_DEG


def has_moved(footage: Footage) -> Flags:
    """Return, for each picture, whether the camera has left its first pose, for which alone a calibration holds."""
    rows = np.arange(len(footage.t))
    return np.asarray((turned_deg(footage, rows, np.zeros_like(rows)) > _KNOCKED_DEG) | (np.cumsum(footage.cuts) > 0))
