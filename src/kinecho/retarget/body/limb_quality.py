"""Whether a humanoid's limbs do what the person's do: on average, and each alone, which the average would hide."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from kinecho.base.arrays import Array
from kinecho.human.body.clip import BodyClip
from kinecho.human.samples import SIDES
from kinecho.retarget.body.measures import RATE_HZ, Tracks, degrees_about_z, known_mean
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import Reviewer
from kinecho.robots.humanoid.recognise import Humanoid
from kinecho.spatial.vectors import norm

LIMB_LIMITS = {
    "limb_deg": (15.0, "the limbs are {:.0f} degrees from the person's"),
    "missing_limbs": (0.0, "nothing drives the limbs that start at {subject}"),
    "frozen_deg": (5.0, "the {subject} is frozen while the person's swings by {:.0f} degrees"),
    "worst_limb_deg": (25.0, "the {subject} is {:.0f} degrees from the person's"),
}
_STILL_S = 1.0
"""A limb is frozen once it has been still for this long."""
_STILL_SHARE = 0.05
"""It is still while it swings by less than this share of the person's swing."""


class Limb(NamedTuple):
    """One arm or leg over time."""

    name: str
    got: Array
    """(bones, T, 3): the directions of the robot's bones, in the frame of the part that carries them."""
    wanted: Array
    """Those of the person's, in the same frame."""

    def errors_deg(self) -> Array:
        """Return (bones, T): the angles between the two."""
        half_chords = np.minimum(norm(self.got - self.wanted) / 2.0, 1.0)
        return np.array(np.degrees(2.0 * np.arcsin(half_chords)))


def judge_limbs(reviewer: Reviewer, humanoid: Humanoid, tracks: Tracks) -> None:
    """A wrist or an ankle belongs where the robot's own bones would put it, if they pointed as the person's do."""
    robot = tracks.robot
    person = tracks.person
    leg = ("hip", "ankle") if humanoid.bird_legs else ("hip", "knee", "ankle")
    kinds = [("leg", "pelvis", leg), ("arm", "chest", ("shoulder", "elbow", "wrist"))]
    limbs = []
    misses = []
    for side, (kind, trunk, joints) in product(SIDES, kinds):
        parts = [f"{side}_{part}" for part in joints]
        if parts[0] in robot:
            got = np.diff([robot[p][..., 3] for p in parts], axis=0)
            wanted = np.diff([person[p] for p in parts], axis=0)
            lengths = norm(got)
            wanted *= (lengths / norm(wanted))[..., None]
            directions = np.array([got, wanted]) / lengths[..., None]
            limbs.append(Limb(f"{side} {kind}", *np.einsum("tij,sbti->sbtj", robot[trunk][..., :3], directions)))
            misses.append(norm((got - wanted).sum(axis=0)))
    _judge_each(reviewer, tracks.t, limbs)
    degrees = np.vstack([limb.errors_deg() for limb in limbs])
    at_s = reviewer.curve("Limb error", "degrees", LIMB_LIMITS["limb_deg"][0], tracks.t, degrees.mean(axis=0))
    reviewer.figure("limb_deg", known_mean(degrees), at_s)
    reviewer.figure("keypoint_cm", 100.0 * known_mean(np.array(misses)))
    facing = degrees_about_z(robot["pelvis"][..., 1], person["left_hip"] - person["right_hip"])
    reviewer.figure("facing_deg", known_mean(facing))


def _judge_each(reviewer: Reviewer, t: Array, limbs: list[Limb]) -> None:
    """Note the limb that is farthest from the person's, and the one that stays still while theirs swings most."""
    is_known = np.all([np.isfinite(limb.wanted).all(axis=(0, 2)) for limb in limbs], axis=0)
    if not is_known.any():
        return
    t = t[is_known]
    limbs = [Limb(limb.name, limb.got[:, is_known], limb.wanted[:, is_known]) for limb in limbs]
    errors_deg = np.array([limb.errors_deg().mean(axis=0) for limb in limbs])
    worst = int(errors_deg.mean(axis=1).argmax())
    reviewer.figure("worst_limb_deg", errors_deg[worst].mean(), t[errors_deg[worst].argmax()], limbs[worst].name)

    width = round(_STILL_S * RATE_HZ)
    unanswered_deg = np.zeros((len(limbs), len(t)))
    for row, limb in zip(unanswered_deg, limbs, strict=True):
        wanted_deg = _swing_deg(limb.wanted, width)
        row[:] = np.where(_swing_deg(limb.got, width) < _STILL_SHARE * wanted_deg, wanted_deg, 0.0)
    stillest, frame = np.unravel_index(unanswered_deg.argmax(), unanswered_deg.shape)
    reviewer.figure("frozen_deg", unanswered_deg.max(), t[frame], limbs[stillest].name)


def judge_undriven(reviewer: Reviewer, humanoid: Humanoid, motion: Motion) -> None:
    """Name the joints that nothing drives, and note how many limbs are among them."""
    undriven = humanoid.undriven
    fingers = [humanoid.groups.get(f"{side}_hand", []) for side in SIDES]
    moves = dict(zip(motion.joint_names, np.ptp(motion.q, axis=0) > 0.0, strict=True))
    still_fingers = [joint for hand in fingers if not any(map(moves.get, hand)) for joint in hand]
    joints = undriven.joints + humanoid.springs + still_fingers
    reviewer.figure("undriven_joints", len(joints))
    reviewer.figure("missing_limbs", len(undriven.limbs), subject=" and ".join(undriven.limbs))
    if joints:
        reviewer.note(f"Nothing drives {', '.join(joints)}.")
    if "left_arm" not in humanoid.groups and not undriven.limbs:
        reviewer.note("The robot has no arms, so the person's are left out.")


def note_lost_fingers(reviewer: Reviewer, humanoid: Humanoid, clip: BodyClip) -> None:
    """Say so if the person has fingers where the robot has none."""
    if any(f"{side}_hand" not in humanoid.groups for side in clip.hands):
        reviewer.note("The robot has no fingers, so the person's are left out.")


def _swing_deg(directions: Array, width: int) -> Array:
    """Return (T,): the RMS angle of a limb's bones from their means, over `width` frames about each."""
    means = uniform_filter1d(directions, width, axis=1, mode="reflect")
    return np.array(np.degrees(np.sqrt(np.maximum(1.0 - (means**2).sum(axis=2), 0.0).mean(axis=0))))
