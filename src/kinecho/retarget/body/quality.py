"""How well a humanoid's motion matches the person's, and whether it is fit to keep.

When a foot is planted comes from the person, by a rule of its own, and no figure depends on a method's targets.
"""

from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.base.compiled import kernel
from kinecho.base.curves import runs
from kinecho.base.errors import InputError
from kinecho.human.body.clip import POINTS, BodyClip, frame_times
from kinecho.human.samples import SIDES
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.kernels import Scene, least_gap
from kinecho.retarget.body.contact_quality import (
    CONTACT_LIMITS,
    judge_drift,
    judge_hanging,
    judge_height,
    judge_touches,
    terrain_notes,
    with_contacts,
)
from kinecho.retarget.body.floating_humanoid import BASE_WXYZ, BASE_XYZ, HIPS, FloatingHumanoid, carried, frame
from kinecho.retarget.body.foot_quality import FOOT_LIMITS, judge_feet
from kinecho.retarget.body.limb_quality import LIMB_LIMITS, judge_limbs, judge_undriven, note_lost_fingers
from kinecho.retarget.body.measures import RATE_HZ, STANDARD_LEG_M, TOLERANCE_M, Tracks, known_mean
from kinecho.retarget.body.object_quality import OBJECT_LIMITS, judge_object
from kinecho.retarget.body.pads import pads_of
from kinecho.retarget.body.person_quality import PERSON_LIMITS, judge_person, judge_reading
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import MISSING_PCT, Review, Reviewer
from kinecho.spatial.resample import resample, resample_turns
from kinecho.spatial.vectors import norm

LIMITS = {
    "missing_pct": (MISSING_PCT, "{:.0f}% of its frames had no solution"),
    **PERSON_LIMITS,
    "loop_gap_mm": (1.0, "a closed chain opens by {:.1f} mm"),
    "penetration_cm": (2.0, "the robot sinks {:.1f} cm into the floor"),
    "overspeed_pct": (1.0, "a joint is over its speed limit in {:.1f}% of frames"),
    "finger_collision_pct": (5.0, "the fingers collide in {:.0f}% of frames"),
    "self_collision_pct": (5.0, "the robot collides with itself in {:.0f}% of frames"),
    "airborne_s": (1.5, "nothing touches the floor for {:.1f} s, as in a hang from a bar"),
    **FOOT_LIMITS,
    **CONTACT_LIMITS,
    **OBJECT_LIMITS,
    **LIMB_LIMITS,
    "jerk_mrad": (150.0, "the joints shake, with a jerk of {:.0f} mrad"),
}
"""A motion with any figure above its limit is rejected."""
_CLEAR_M = 0.05
"""A robot this far above the floor is airborne."""


@dataclass(frozen=True, slots=True)
class BodyQuality:
    """A motion's figures, and the verdict that follows from them."""

    figures: dict[str, float]
    """One that the clip or the robot gives no occasion for, such as skating with no stance, is absent."""
    review: Review

    @property
    def causes(self) -> list[str]:
        """Why the motion is rejected, the gravest first, each with its time."""
        return [str(cause) for cause in self.review.causes]

    @property
    def keep(self) -> bool:
        """Whether every figure is within its limit."""
        return not self.review.causes

    @property
    def verdict(self) -> str:
        """Either "keep" or "reject"."""
        return self.review.verdict


def body_quality(floating: FloatingHumanoid, clip: BodyClip, motion: Motion) -> BodyQuality:
    """Judge a motion, at any rate, against its clip. `floating` is the retargeter's."""
    points = np.stack([clip.points[name] for name in POINTS], axis=1)
    points[:, :, 2] -= clip.floor[:, None]
    reviewer = Reviewer(LIMITS)
    judge_reading(reviewer, clip)
    note_lost_fingers(reviewer, floating.humanoid, clip)
    judge_drift(reviewer, clip)
    motion = with_contacts(floating, clip, motion)
    return _judge(reviewer, floating, motion, clip.t, points * (STANDARD_LEG_M / clip.leg_m))


def carried_body_quality(floating: FloatingHumanoid, motion: Motion) -> BodyQuality:
    """Judge a motion against the person whom it carries. With none, only the robot's own figures are known."""
    points = np.full((len(motion.t), len(POINTS), 3), np.nan) if motion.body_points is None else motion.body_points
    legs = points[:, [[POINTS.index(f"{side}_{part}") for part in ("hip", "knee", "ankle")] for side in SIDES]]
    leg_m = known_mean(norm(np.diff(legs, axis=2)).sum(axis=2))
    return _judge(Reviewer(LIMITS), floating, motion, motion.t, points * (STANDARD_LEG_M / max(leg_m, 1e-3)))


def _judge(
    reviewer: Reviewer, floating: FloatingHumanoid, motion: Motion, person_t: Array, points: Array
) -> BodyQuality:
    """`points` are the person's at `person_t`, above the floor, and scaled to the standard leg."""
    for note in (*terrain_notes(motion), *floating.humanoid.doubts):
        reviewer.note(note)
    rows = _rows(floating, motion)
    judge_undriven(reviewer, floating.humanoid, motion)
    reviewer.missing(motion, len(person_t), motion.body_points)
    t, even_rows = _at_judged_rate(floating, motion.t, rows)
    if not np.array_equal(t, person_t):
        points = resample(person_t, points, t)
    person = dict(zip(POINTS, np.ascontiguousarray(points.swapaxes(0, 1)), strict=True))
    parts = list(floating.humanoid.links)
    sinking = motion.terrain.added_to(floating.sinking) if motion.terrain else floating.sinking
    poses, gaps = _play(sinking, floating.overlapping, even_rows, [frame(part) for part in parts])
    robot = dict(zip(parts, poses.swapaxes(0, 1), strict=True))
    _contacts(reviewer, floating, sinking, t, even_rows, gaps)
    tracks = Tracks(t, robot, person, _contacts_at(motion, t))
    judge_person(reviewer, tracks)
    judge_feet(reviewer, floating, motion.terrain, tracks)
    robots = np.min([robot[f"{side}_ankle"][:, 2, 3] for side in SIDES], axis=0)
    persons = np.min([person[f"{side}_ankle"][:, 2] for side in SIDES], axis=0) * floating.leg_m / STANDARD_LEG_M
    judge_height(reviewer, motion, t, robots, persons)
    judge_touches(reviewer, pads_of(floating), motion, t, even_rows)
    if motion.object is not None:
        judge_object(reviewer, pads_of(floating), motion.object, t, even_rows)
    judge_limbs(reviewer, floating.humanoid, tracks)
    _own_frames(reviewer, floating, motion, rows)
    _smoothness(reviewer, t, even_rows[:, [joint.slot for joint in floating.scalars]])
    return BodyQuality(reviewer.figures, reviewer.review())


def _at_judged_rate(floating: FloatingHumanoid, own_t: Array, own_rows: Array) -> tuple[Array, Array]:
    if len(own_t) < 2 or np.allclose(np.diff(own_t), 1.0 / RATE_HZ, rtol=0.01):
        return own_t, own_rows
    t = frame_times(own_t[0], own_t[-1], RATE_HZ)
    rows = np.ascontiguousarray(resample(own_t, own_rows, t))
    for slot in floating.quaternion_slots:
        rows[:, slot : slot + 4] = resample_turns(own_t, own_rows[:, slot : slot + 4], t)
    return t, rows


def _contacts_at(motion: Motion, t: Array) -> dict[str, Flags]:
    if motion.contacts is None:
        return {}
    flags = resample(motion.t, motion.contacts.astype(float), t) > 0.999
    return dict(zip(motion.contact_names, flags.T, strict=True))


def _own_frames(reviewer: Reviewer, floating: FloatingHumanoid, motion: Motion, rows: Array) -> None:
    """Note what resampling would hide or make up: a joint's top speed, and the gap in a closed chain."""
    if len(rows) > 1:
        speeds = np.abs(np.diff(motion.q, axis=0)) / np.diff(motion.t)[:, None]
        shares = (speeds / [joint.max_speed for joint in floating.scalars]).max(axis=1)
        at_s = reviewer.curve("Joint speed", "% of limit", 100.0, motion.t[1:], 100.0 * shares)
        reviewer.figure("overspeed_pct", 100.0 * np.mean(shares > 1.0), at_s)
    if floating.loops:
        links = [link for loop in floating.loops for link in (loop.link, loop.origin or "")]
        ends = _play(floating.sinking, floating.overlapping, rows, links)[0][..., 3]
        gaps_mm = 1e3 * np.linalg.norm(ends[:, ::2] - ends[:, 1::2], axis=2).max(axis=1)
        at_s = reviewer.curve("Closed chains' gap", "mm", LIMITS["loop_gap_mm"][0], motion.t, gaps_mm)
        reviewer.figure("loop_gap_mm", gaps_mm.max(), at_s)


def _smoothness(reviewer: Reviewer, t: Array, q: Array) -> None:
    if len(t) > 3:
        squares = np.mean(np.diff(q, 3, axis=0) ** 2, axis=1)
        at_s = reviewer.curve("Jerk", "mrad", LIMITS["jerk_mrad"][0], t[2:-1], 1e3 * np.sqrt(squares))
        reviewer.figure("jerk_mrad", 1e3 * np.sqrt(squares.mean()), at_s)


def _contacts(
    reviewer: Reviewer, floating: FloatingHumanoid, sinking: Collisions, t: Array, rows: Array, gaps: Array
) -> None:
    """Note how the robot meets the ground and itself. `gaps` are those of `_play`."""
    sunk_m, overlap_m = np.maximum(-gaps, 0.0).T
    at_s = reviewer.curve("Sinking", "cm", 100.0 * TOLERANCE_M, t, 100.0 * sunk_m)
    reviewer.figure("penetration_cm", 100.0 * sunk_m.max(), at_s)
    reviewer.figure("penetrating_pct", 100.0 * np.mean(sunk_m > TOLERANCE_M))
    reviewer.mark_overlaps("sinking", sinking, t, rows, sunk_m > TOLERANCE_M, TOLERANCE_M)

    at_s = reviewer.curve("Self-collision", "cm", 100.0 * TOLERANCE_M, t, 100.0 * overlap_m)
    reviewer.figure("self_collision_pct", 100.0 * np.mean(overlap_m > TOLERANCE_M), at_s)
    reviewer.mark_overlaps("colliding", floating.overlapping, t, rows, overlap_m > TOLERANCE_M, TOLERANCE_M)
    if floating.finger_joints:
        fingers_m = np.zeros(len(t))
        colliding = overlap_m > TOLERANCE_M
        fingers_m[colliding] = -_play(floating.sinking, floating.fingers_overlapping, rows[colliding], [HIPS])[1][:, 1]
        reviewer.figure("finger_collision_pct", 100.0 * np.mean(fingers_m > TOLERANCE_M), t[fingers_m.argmax()])

    first, last = max(runs(gaps[:, 0] >= _CLEAR_M), key=lambda run: run[1] - run[0], default=(0, -1))
    reviewer.figure("airborne_s", (last + 1 - first) / RATE_HZ, t[(first + last + 1) // 2])
    judge_hanging(reviewer, floating, t, rows, gaps[:, 0] >= _CLEAR_M)


def _rows(floating: FloatingHumanoid, motion: Motion) -> Array:
    """Return the floating humanoid's `q` for each frame of a motion."""
    names = [joint.name for joint in floating.scalars], [joint.name for joint in floating.balls]
    if (motion.joint_names, motion.ball_names) != names or motion.root_pos is None or motion.root_wxyz is None:
        raise InputError("the motion", "its joints are not this humanoid's", "Pass the robot that it was made for.")
    rows = np.tile(floating.rest, (len(motion.t), 1))
    T_root_base = floating.T_base_root.inverse()
    rows[:, [joint.slot for joint in floating.scalars]] = motion.q
    if motion.ball_wxyz is not None:
        rows[:, floating.ball_slots] = motion.ball_wxyz
    rows[:, BASE_XYZ], rows[:, BASE_WXYZ] = carried(motion.root_pos, motion.root_wxyz, T_root_base)
    return rows


def _play(sinking: Collisions, overlapping: Collisions, rows: Array, links: list[str]) -> tuple[Array, Array]:
    """Return (T, links, 3, 4) poses, and each frame's least gaps: above the floor, and between the robot's links."""
    nodes, frames = zip(*map(sinking.model.link, links), strict=True)
    poses = np.empty((len(rows), len(links), 3, 4))
    gaps = np.empty((len(rows), 2))
    _measure(sinking.scene, overlapping.scene, rows, np.array(nodes), np.array(frames), poses, gaps)
    return poses, gaps


@kernel
def _measure(floor: Scene, own: Scene, rows: Array, nodes: Indices, frames: Array, poses: Array, gaps: Array) -> None:
    """Fill in what `_play` returns. A link's pose is `T_base_node @ frame`."""
    for row in range(len(rows)):
        gaps[row, 0] = least_gap(floor, rows[row], _CLEAR_M, rows[0, :0])
        gaps[row, 1] = least_gap(own, rows[row], 0.0, rows[0, :0])
        for link in range(len(nodes)):
            A = own.nodes[nodes[link]].pose
            B = frames[link]
            for i in range(3):
                for j in range(4):
                    poses[row, link, i, j] = (
                        A[i, 0] * B[0, j] + A[i, 1] * B[1, j] + A[i, 2] * B[2, j] + A[i, 3] * B[3, j]
                    )
