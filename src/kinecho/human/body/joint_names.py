"""Which point of a person each named joint is, and the orders of the arrays that name none."""

from collections.abc import Mapping, Sequence

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.tables import words
from kinecho.human.body.skeleton_map import ARM, LEG
from kinecho.human.samples import SIDES
from kinecho.spatial.vectors import norm

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
NEEDED = tuple(f"{side}_{part}" for side in SIDES for part in (*LEG, *ARM))
_TRUNK = {
    "chest": "upperchest chest4 chest3 chest2 spine4 spine3 chest spine2 spine1 thorax spinemid",
    "spine": "torso abdomen lowerback spine spine0 spine1 chest",
    "neck": "neck neck1 spineshoulder",
    "head": "head",
    "head_top": "headtop headtopend headend",
    "nose": "nose",
}
_SIDED = {
    "hip": "upleg upperleg thigh femur hip",
    "knee": "knee lowerleg shin calf tibia leg",
    "ankle": "ankle foot",
    "toe": "toebase ball toe toes footindex bigtoe foot footend ankleend",
    "shoulder": "upperarm humerus arm shoulder",
    "elbow": "elbow forearm lowerarm radius",
    "wrist": "wrist hand",
    "hand": "hand handend wristend",
    "ear": "ear",
    **{f"{f}{n}": f"hand{f}{n} {f}{n}" + (f" {f}" if n == 1 else "") for f in FINGERS for n in range(1, 5)},
}
"""Each point takes the first of its names that is left. So a `foot` is a toe where there is an `ankle` too."""
_FILLERS = {"pos", "position", "joint", "world", "global", "m", "cm", "mm", "mixamorig"}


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
_PROPORTIONS = np.array([0.5, 0.5, 0.33, 0.3, 0.5, 0.5, 0.33, 0.3, 0.23, 0.42, 0.58])
"""In legs: each side's thigh, shin, upper arm and forearm, then the hips' and shoulders' widths, and the trunk."""
_SPREADS = np.array([*[0.15] * 8, 0.4, 0.25, 0.2])
_WORST_FIT = 30.0


def find_points(names: Sequence[str]) -> dict[str, int]:
    """Return the index of each point that is among these names, such as `L_Knee`, `mixamorig:LeftLeg` or `knee.l`."""
    free: dict[tuple[str, str], int] = {}
    for index, name in enumerate(names):
        free.setdefault(_side_and_stem(name), index)
    points = {}
    for side, table in (("", _TRUNK), *((side, _SIDED) for side in SIDES)):
        for point, stems in table.items():
            stem = next((stem for stem in stems.split() if (side, stem) in free), None)
            if stem is not None:
                points[f"{side}_{point}" if side else point] = free.pop((side, stem))
    return points


def find_order(positions: Array) -> str | None:
    """Return which of `ORDERS` makes a person of (frames, joints, 3) positions, if any does."""
    some = positions[:: len(positions) // 64 + 1].astype(float)
    fitting = [order for order, names in ORDERS.items() if len(names) == positions.shape[1]]
    misfits = {order: misfit(some, find_points(ORDERS[order])) for order in fitting}
    return min((order for order in fitting if misfits[order] < _WORST_FIT), key=misfits.__getitem__, default=None)


def misfit(positions: Array, points: Mapping[str, int]) -> float:
    """Return how unlike a person's the bones are, in proportion and steadiness: a sum of squared spreads."""
    limbs = positions[:, [points[name] for name in NEEDED]].reshape(-1, 2, 2, 3, 3)
    limbs = limbs[np.isfinite(limbs).all(axis=(1, 2, 3, 4))]
    if not len(limbs):
        return np.inf
    tops = limbs[:, :, :, 0]
    bones = norm(np.diff(limbs, axis=3)).reshape(-1, 8)
    lengths = np.column_stack([bones, norm(tops[:, 0] - tops[:, 1]), norm(np.diff(tops.mean(axis=1), axis=1))])
    usual = np.median(lengths, axis=0)
    if not usual.all():
        return np.inf
    leg = usual[[0, 1, 4, 5]].sum() / 2.0
    unsteadiness = np.median(np.abs(lengths / usual - 1.0), axis=0) / 0.08
    return float(((np.log(usual / leg / _PROPORTIONS) / _SPREADS) ** 2 + unsteadiness**2).sum())


def _side_and_stem(name: str) -> tuple[str, str]:
    parts = [part.lstrip("0") or "0" for part in words(name.rpartition(":")[2]) if part not in _FILLERS]
    for side in SIDES:
        rest = [part for part in parts if part not in (side, side[0])]
        if len(rest) < len(parts):
            return side, "".join(rest)
    stem = "".join(parts)
    for side in SIDES:  # As in `leftknee` and `lknee`.
        for bare in (stem.removeprefix(side), stem.removeprefix(side[0])):
            if bare != stem and any(bare in stems.split() for stems in _SIDED.values()):
                return side, bare
    return "", stem
