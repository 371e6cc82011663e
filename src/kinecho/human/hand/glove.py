"""A whole hand, from a glove that has one sensor on each finger. The rest is a typical hand."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.samples import Side
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_KNUCKLES_M = np.array([(0.008, 0.02, 0.025), *((0.0, y, 0.09) for y in (0.026, 0.006, -0.013, -0.03))])
"""Of a typical right hand, in its palm's frame: x out of the palm, y toward the thumb and z along the fingers."""
_FLAT = np.array([(0.0, 0.7, 0.7), *[(0.0, 0.0, 1.0)] * 4])
_FLAT_SENSOR_M = 0.055
_FROM_SENSOR_M = np.array([-0.013, 0.013, 0.034])[:, None]
"""Along a finger, from its sensor to each of its last three keypoints."""
_R_PALM_HUB = np.array([(0.0, 0.0, 1.0), (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0)])
_P_PALM_HUB = (-0.012, 0.0, 0.05)
T_HUB_PALM = Pose(_P_PALM_HUB, rot.from_matrix(_R_PALM_HUB)).inverse()
"""The hub is the box on the back of the hand, whose pose a glove gives."""
_HANDED = {"left": np.array([1.0, -1.0, 1.0]), "right": np.ones(3)}


def glove_keypoints(side: Side, sensors: Array | None) -> Array:
    """Return (..., 21, 3) keypoints in the palm's frame, for (..., 5, 7) sensors. With none, the hand is flat."""
    knuckles = _KNUCKLES_M * _HANDED[side]
    if sensors is None:
        along = _FLAT * _HANDED[side]
        middles = knuckles + _FLAT_SENSOR_M * along
    else:
        w, x, y, z = np.moveaxis(sensors[..., 3:], -1, 0)
        sensor_y = np.stack([2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)], axis=-1)
        along = -sensor_y @ _R_PALM_HUB.T
        middles = sensors[..., :3] @ _R_PALM_HUB.T + _P_PALM_HUB
        thumb = middles[..., 0, :] - knuckles[0]
        along[..., 0, :] = thumb / (np.linalg.norm(thumb, axis=-1, keepdims=True) + 1e-9)  # Its sensor sits askew.
    fingers = np.empty((*middles.shape[:-1], 4, 3))
    fingers[..., 0, :] = knuckles
    fingers[..., 1:, :] = middles[..., None, :] + _FROM_SENSOR_M * along[..., None, :]
    points = np.zeros((*middles.shape[:-2], 21, 3))
    points[..., 1:, :] = fingers.reshape(*middles.shape[:-2], 20, 3)
    return points
