"""The points of a body that are taken from MediaPipe's pose model, and the skeleton that joins them."""

from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.human.samples import SIDES
from kinecho.spatial.vectors import norm

MODEL_POINTS = 33
_LEFT_IN_MODEL = {"ear": 7, "shoulder": 11, "elbow": 13, "wrist": 15, "hip": 23, "knee": 25, "ankle": 27}
_LEFT_IN_MODEL |= {"heel": 29, "toe": 31}
NAMES = ("nose", *(f"{side}_{part}" for part in _LEFT_IN_MODEL for side in SIDES))
IN_MODEL = np.array([0, *(left + step for left in _LEFT_IN_MODEL.values() for step in (0, 1))])
"""Where each of `NAMES` is among the model's points."""
NOSE = 0


def both(*parts: str) -> Indices:
    """Return the left and then the right point of each part."""
    return np.array([NAMES.index(f"{side}_{part}") for part in parts for side in SIDES])


HIPS = both("hip")
SHOULDERS = both("shoulder")
ANKLES = both("ankle")
TRUNK = both("shoulder", "hip")
SOLES = both("heel", "toe")
LIMB_JOINTS = both("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
OTHER_SIDE = np.r_[NOSE, both(*_LEFT_IN_MODEL).reshape(-1, 2)[:, ::-1].ravel()]


class Bone(NamedTuple):
    """A distance that stays the same through a clip, on both sides of the body."""

    starts: Indices
    ends: Indices
    usual_m: float
    """In an adult whose thigh and shin measure `LEG_M` between the model's points."""
    give_m: float
    """How far the distance may stray. The trunk bends, and shoulders shrug."""


def _across(part: str, usual_m: float, give_m: float) -> Bone:
    return Bone(both(part)[:1], both(part)[1:], usual_m, give_m)


LEG_M = 0.78
BONES = {
    "thigh": Bone(HIPS, both("knee"), 0.40, 0.005),
    "shin": Bone(both("knee"), ANKLES, 0.38, 0.005),
    "upper_arm": Bone(SHOULDERS, both("elbow"), 0.27, 0.005),
    "forearm": Bone(both("elbow"), both("wrist"), 0.25, 0.005),
    "instep": Bone(ANKLES, both("toe"), 0.17, 0.005),
    "heel": Bone(ANKLES, both("heel"), 0.07, 0.005),
    "sole": Bone(both("heel"), both("toe"), 0.19, 0.005),
    "hips": _across("hip", 0.20, 0.005),
    "shoulders": _across("shoulder", 0.34, 0.015),
    "flank": Bone(HIPS, SHOULDERS, 0.52, 0.025),
    "diagonal": Bone(HIPS, SHOULDERS[::-1], 0.58, 0.025),
    "neck": Bone(SHOULDERS, both("ear"), 0.21, 0.04),
    "face": Bone(both("ear"), np.array([NOSE, NOSE]), 0.14, 0.005),
    "head": _across("ear", 0.15, 0.005),
}
STARTS, ENDS = np.concatenate([bone[:2] for bone in BONES.values()], axis=1)
KINDS = np.repeat(np.arange(len(BONES)), [len(bone.starts) for bone in BONES.values()])
"""For each pair of `STARTS` and `ENDS`, which of `BONES` it is."""
USUAL_M = np.array([bone.usual_m for bone in BONES.values()])
LIMBS = slice(8)
"""The pairs that are thighs, shins, upper arms and forearms."""

_MASSES = {"ear": 0.04, "shoulder": 0.12, "elbow": 0.022, "wrist": 0.013, "hip": 0.2, "knee": 0.07, "ankle": 0.035}
MASS_SHARES = np.array([_MASSES.get(name.partition("_")[2], 0.0) for name in NAMES])
"""Each segment's usual share of a body's mass, split between its ends."""


def bones_of(points: Array) -> Array:
    """Return the vector along each pair, from (..., points, axes)."""
    return points[..., ENDS, :] - points[..., STARTS, :]


def size_of(points: Array) -> float:
    """Return the length of a leg in (T, points, 3), over `LEG_M`."""
    thighs_and_shins = np.median(norm(bones_of(points)[:, :4]), axis=0)
    return float(thighs_and_shins.sum() / (2.0 * LEG_M))


def pixels_per_m(pixels: Array, points: Array) -> Array:
    """Return the scale at which the model's (..., points, 3) shape best covers its (..., points, 2) pixels."""
    flat, solid = (each[..., LIMB_JOINTS, :2] for each in (pixels, points))
    spreads = [norm(each - each.mean(axis=-2, keepdims=True)).sum(axis=-1) for each in (flat, solid)]
    return np.asarray(np.maximum(spreads[0], 1.0) / np.maximum(spreads[1], 0.1))
