"""The person's own hands as columns of a dataset. They are the same with and without a robot beside them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.datasets.tips import POSE_AXES, pose_rows
from kinecho.human.samples import SIDES, Side
from kinecho.human.work.motion import HandMotion

WRISTS = "observation.person.wrists"
KEYPOINTS = "observation.person.keypoints"
TRACKED = "observation.person.tracked"
_UNKNOWN = f"They are 0 where `{TRACKED}` is."
PERSON_COLUMNS = {
    WRISTS: (
        [f"{side}.{axis}" for side in SIDES for axis in POSE_AXES],
        f"Each of the person's wrists, z up: metres, then the first two rows of the rotation matrix. {_UNKNOWN}",
    ),
    KEYPOINTS: (
        [f"{side}.{point}.{axis}" for side in SIDES for point in range(21) for axis in "xyz"],
        f"Each hand's 21 points in MediaPipe's order, in metres from its wrist along the palm's axes. {_UNKNOWN}",
    ),
    TRACKED: (
        [f"{side}.{part}" for side in SIDES for part in ("wrist", "keypoints")],
        "1 where that part of the person is known, and otherwise 0.",
    ),
}
"""Each column's names and meaning. Both hands always have their place, so that any two datasets agree."""


def person_rows(hands: Mapping[Side, HandMotion], t: Array) -> dict[str, NDArray[Any]]:
    """Return each of `PERSON_COLUMNS` at these times. Nothing is smoothed."""
    wrists = np.zeros((len(t), len(SIDES), len(POSE_AXES)), np.float32)
    keypoints = np.zeros((len(t), len(SIDES), 21, 3), np.float32)
    tracked = np.zeros((len(t), len(SIDES), 2), np.float32)
    for side, motion in hands.items():
        hand = motion.at(t)
        place = SIDES.index(side)
        rows = hand.tracked
        if hand.is_located and rows.any():
            R_room_wrist = Rotation.from_quat(hand.wrist[rows, 3:], scalar_first=True).as_matrix()
            wrists[rows, place] = pose_rows(hand.wrist[rows, :3], R_room_wrist)
            tracked[rows, place, 0] = 1.0
        if hand.keypoints is not None:
            keypoints[rows, place] = hand.keypoints[rows]
            tracked[rows, place, 1] = 1.0
    columns = {WRISTS: wrists, KEYPOINTS: keypoints, TRACKED: tracked}
    return {name: values.reshape(len(t), -1) for name, values in columns.items()}
