"""The orders of the joints in arrays that name none, told apart by the proportions that each would give."""

from collections.abc import Mapping, Sequence

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.body.joint_names import FINGERS, NEEDED, find_points
from kinecho.human.body.skeleton_map import ARM, LEG
from kinecho.human.samples import SIDES
from kinecho.spatial.vectors import dot, norm


def _both(*names: str) -> list[str]:
    return [f"{side}_{name}" for name in names for side in SIDES]


def _each(sides: Sequence[str], *names: str) -> list[str]:
    return [f"{side}_{name}" for side in sides for name in names]


def _knuckles(*fingers: str) -> list[str]:
    return [f"{finger}{n}" for finger in fingers for n in (1, 2, 3)]


_RIGHT_FIRST = SIDES[::-1]
_MANO = _knuckles("index", "middle", "pinky", "ring", "thumb")
_SMPL = [
    *("pelvis", *_both("hip"), "spine1", *_both("knee"), "spine2", *_both("ankle"), "spine3", *_both("foot")),
    *("neck", *_both("collar"), "head", *_both(*ARM)),
]
_SMPL_X = [*_SMPL, "jaw", *_both("eye"), *_each(SIDES, *_MANO)]
_COCO = ["nose", *_both("eye", "ear", *ARM, *LEG)]
ORDERS = {
    "SMPL's body": _SMPL,
    "SMPL": [*_SMPL, *_both("hand")],
    "SMPL with landmarks": [*_SMPL, *_both("hand"), *[""] * 21],
    "SMPL-H": [*_SMPL, *_each(SIDES, *_MANO)],
    "SMPL-X": _SMPL_X,
    "SMPL-X with landmarks": [*_SMPL_X, *[""] * 72],
    "InterMimic": [
        *("pelvis", *_each(SIDES, *LEG, "toe"), "torso", "spine", "chest", "neck", "head"),
        *_each(SIDES, "collar", *ARM, *_MANO),
    ],
    "LAFAN1": [
        *("pelvis", *_each(SIDES, *LEG, "toe"), "spine", "spine1", "spine2", "neck", "head"),
        *_each(SIDES, "collar", *ARM),
    ],
    "OmniRetarget": [
        *("pelvis", "spine", "spine1", "neck", "head", *_each(SIDES, "collar", *ARM, *_knuckles(*FINGERS))),
        *(*_each(SIDES, *LEG, "toe"), "", ""),
    ],
    "MediaPipe": [
        *("nose", *[""] * 6, *_both("ear"), "", ""),
        *_both(*ARM, "pinky", "index", "thumb", *LEG, "heel", "foot_index"),
    ],
    "COCO": _COCO,
    "Halpe": [*_COCO, "head_top", "neck", "pelvis", *_both("big_toe", "small_toe", "heel")],
    "Human3.6M": ["pelvis", *_each(_RIGHT_FIRST, *LEG), "spine", "neck", "", "head", *_each(SIDES, *ARM)],
    "OpenPose": [
        *("nose", "neck", *_each(_RIGHT_FIRST, *ARM), "pelvis", *_each(_RIGHT_FIRST, *LEG)),
        *("right_eye", "left_eye", "right_ear", "left_ear", *_each(SIDES, "big_toe", "small_toe", "heel")),
    ],
}
"""The joints of the usual arrays. One that is of no use here may have no name."""
_THIGH_TO_FOREARM = (0.5, 0.5, 0.33, 0.3)
_USUAL_LENGTHS = np.array([*_THIGH_TO_FOREARM, *_THIGH_TO_FOREARM, 0.23, 0.42, 0.58])
"""In legs: each side's thigh, shin, upper arm and forearm, then the hips' and shoulders' widths, and the trunk."""
_SPREADS = np.array([*[0.15] * 8, 0.4, 0.25, 0.2])
"""How much the logarithm of each differs from one skeleton to another."""
_USUAL_UNSTEADINESS = 0.08
"""The share by which a tracker changes a length from frame to frame."""
_WORST_FIT = 30.0
_FRAMES_TO_FIT = 64


def find_order(positions: Array) -> str | None:
    """Return which of `ORDERS` makes a person of (frames, joints, 3) positions, if any does."""
    some = positions[:: len(positions) // _FRAMES_TO_FIT + 1].astype(float)
    fitting = [order for order, names in ORDERS.items() if len(names) == positions.shape[1]]
    misfits = {order: _misfit(some, find_points(ORDERS[order])) for order in fitting}
    return min((order for order in fitting if misfits[order] < _WORST_FIT), key=misfits.__getitem__, default=None)


def dataset_rate_hz(positions: Array) -> float | None:
    """Return the rate of the dataset that unnamed positions come from, if they show which that is."""
    order = find_order(positions)
    if order == "OmniRetarget":
        return 120.0
    # HumanML3D, and the generators that are trained on it, start each pelvis on the y axis.
    if order == "SMPL's body" and np.abs(positions[0, 0, [0, 2]]).max() < 1e-3 * positions[0, 0, 1]:
        return 20.0
    return None


def _misfit(positions: Array, points: Mapping[str, int]) -> float:
    """Return how unlike a person's the bones are, in proportion and steadiness: a sum of squared spreads."""
    limbs = positions[:, [points[name] for name in NEEDED]].reshape(-1, 2, 2, 3, 3)  # Frame, side, limb, joint, xyz.
    limbs = limbs[np.isfinite(limbs).all(axis=(1, 2, 3, 4))]
    if not len(limbs):
        return np.inf
    left_tops, right_tops = limbs[:, :, :, 0].swapaxes(0, 1)
    hip_line, shoulder_line = (left_tops - right_tops).swapaxes(0, 1)
    if dot(hip_line, shoulder_line).mean() < 0.0:  # The arms would be on the wrong sides for the legs.
        return np.inf
    hips, shoulders = (left_tops + right_tops).swapaxes(0, 1) / 2.0
    bones = norm(np.diff(limbs, axis=3)).reshape(-1, 8)
    lengths = np.column_stack([bones, norm(hip_line), norm(shoulder_line), norm(shoulders - hips)])
    usual = np.median(lengths, axis=0)
    if not usual.all():
        return np.inf
    leg = usual[[0, 1, 4, 5]].sum() / 2.0
    disproportion = np.log(usual / leg / _USUAL_LENGTHS) / _SPREADS
    unsteadiness = np.median(np.abs(lengths / usual - 1.0), axis=0) / _USUAL_UNSTEADINESS
    return float((disproportion**2 + unsteadiness**2).sum())
