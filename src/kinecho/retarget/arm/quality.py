"""How well an arm's motion meets its targets, and when it does not."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.base.curves import runs
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.model import Model
from kinecho.retarget.arm.settings import ON_TARGET_M, ON_TARGET_RAD
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import MISSING_PCT, Review, Reviewer
from kinecho.robots.shapes.capsules import fit_capsules, guessed_links
from kinecho.robots.shapes.pairs import choose_pairs

FAR_M = 0.02
FAR_RAD = 0.26
"""A tip that is nearer its target than this still does what the person meant."""
OVERLAP_M = 0.01
"""Capsules are larger than their links, so an overlap counts beyond this. A stand-in's is allowed as much again."""
LIMITS = {
    "missing_pct": (MISSING_PCT, "{:.0f}% of its rows had no pose"),
    "self_collision_cm": (100.0 * OVERLAP_M, "the arm goes {:.1f} cm into itself"),
    "far_s": (0.5, "the tip is far from its target for {:.1f} s on end"),
    "off_target_pct": (5.0, "the tip is off target {:.0f}% of the time"),
}
"""A motion with any figure above its limit is rejected."""
_JOINED_S = 0.1
"""Misses nearer together than this are one stretch."""


@dataclass(frozen=True, slots=True)
class Stretch:
    """A run of frames that are off target, and its worst errors."""

    start_s: float
    end_s: float
    worst_m: float
    worst_rad: float
    joint: str | None
    """The joint that spent most of it at a limit."""
    reconfiguring: bool


@dataclass(frozen=True, slots=True)
class ArmQuality:
    """How much of a motion is on target, and each stretch that is not."""

    on_target_pct: float
    median_error_m: float
    missed: list[Stretch]
    review: Review


def arm_quality(model: Model, tip: str, motion: Motion, *, turns: bool = True) -> ArmQuality:
    """Judge a motion against its targets. Without `turns`, only the position counts.

    Frames that have no target are left out.
    """
    assert motion.targets is not None
    rows = np.flatnonzero(np.isfinite(motion.targets[:, 0]))
    joints = list(map(model.joint, motion.joint_names))
    q = np.tile(model.q0, (len(rows), 1))
    t = motion.t[rows]
    targets = motion.targets[rows]
    q[:, [joint.slot for joint in joints]] = motion.q[rows]
    poses = np.array([model.link_poses(row, [tip])[0] for row in q])
    metres = np.linalg.norm(poses[:, :, 3] - targets[:, :3], axis=1)
    turn = Rotation.from_matrix(poses[:, :, :3]).inv() * Rotation.from_quat(targets[:, 3:], scalar_first=True)
    radians: Array = turn.magnitude() if turns else np.zeros(len(rows))
    off = np.flatnonzero((metres >= ON_TARGET_M) | (radians >= ON_TARGET_RAD))
    lower, upper = np.array([(joint.lower, joint.upper) for joint in joints]).T
    at_limit = np.minimum(motion.q[rows] - lower, upper - motion.q[rows]) < 1e-3
    missed = []
    breaks = np.flatnonzero((np.diff(t[off]) > _JOINED_S) & (np.diff(off) > 1)) + 1
    for run in np.split(off, breaks) if len(off) else []:
        shares = at_limit[run].mean(axis=0)
        joint = motion.joint_names[shares.argmax()] if shares.max() > 0.25 else None
        swung = motion.reconfiguring is not None and bool(motion.reconfiguring[rows[run]].any())
        missed.append(Stretch(t[run[0]], t[run[-1]], metres[run].max(), radians[run].max(), joint, swung))
    off_target_pct = 100.0 * len(off) / len(rows)

    reviewer = Reviewer(LIMITS)
    reviewer.missing(motion, len(motion.t), motion.targets)
    reviewer.curve("Position error", "mm", 1e3 * ON_TARGET_M, t, 1e3 * metres)
    if turns:
        reviewer.curve("Turn error", "degrees", math.degrees(ON_TARGET_RAD), t, np.degrees(radians))
    worst = np.maximum(metres / ON_TARGET_M, radians / ON_TARGET_RAD).argmax()
    reviewer.figure("off_target_pct", off_target_pct, t[worst])
    farness = np.maximum(metres / FAR_M, radians / FAR_RAD)
    first, last = max(runs(farness > 1.0), key=lambda run: t[run[1]] - t[run[0]], default=(0, 0))
    reviewer.figure("far_s", t[last] - t[first], t[first + farness[first : last + 1].argmax()])
    _self_collisions(reviewer, _own_pairs(model, tuple(motion.joint_names)), t, q)
    return ArmQuality(100.0 - off_target_pct, float(np.median(metres)), missed, reviewer.review())


def _self_collisions(reviewer: Reviewer, collisions: Collisions, t: Array, q: Array) -> None:
    depths_m = np.array([(collisions.margins - collisions.distances(row)).max(initial=0.0) for row in q])
    at_s = reviewer.curve("Self-collision", "cm", 100.0 * OVERLAP_M, t, 100.0 * depths_m)
    reviewer.figure("self_collision_cm", 100.0 * depths_m.max(), at_s)
    reviewer.mark_overlaps("colliding", collisions, t, q, depths_m > OVERLAP_M, OVERLAP_M)


@lru_cache(maxsize=1)
def _own_pairs(model: Model, joints: tuple[str, ...]) -> Collisions:
    """Return the pairs of the arm's own capsules that must not overlap."""
    capsules = fit_capsules(model)
    guessed = set(guessed_links(model))
    pairs = []
    for pair in choose_pairs(model, capsules, joints, [model.q0], clearance_m=0.0).pairs:
        stand_ins = sum(capsules[index].link in guessed for index in (pair.a, pair.b))
        pairs.append(pair._replace(margin=min(pair.margin, -OVERLAP_M * stand_ins)))
    return Collisions(model, capsules, pairs)
