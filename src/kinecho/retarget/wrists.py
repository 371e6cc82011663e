"""The wrist method (arXiv 2411.04005): a wrist's path survives a change of hand, and the fingers' paths do not.

Nothing here reads ahead, apart from bridging the frames in which a lone hand was not tracked.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.clip import BodyClip
from kinecho.human.hand.geometry import WRIST, hanging_palm, palm_rotation
from kinecho.human.samples import SIDES, Side
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.rate_limiter import RateLimiter
from kinecho.retarget.arm.upper import Tip, UpperBodySolver
from kinecho.retarget.body.floating_humanoid import (
    BASE_WXYZ,
    BASE_XYZ,
    UNSTATED_SPEED,
    FloatingHumanoid,
    carried,
    frame,
)
from kinecho.retarget.body.person import Person
from kinecho.retarget.motion import Motion, robot_texts
from kinecho.retarget.review import MISSING_PCT, Review, Reviewer
from kinecho.robots.hand.model import Hand
from kinecho.robots.humanoid.humanoid_map import ARM_PARTS
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.resample import hold
from kinecho.spatial.splines import poses_at

METHOD = "wrist"
_LIMITS = {
    "missing_pct": (MISSING_PCT, "{:.0f}% of its frames had no hand"),
    "median_error_mm": (50.0, "the hands are {:.0f} mm from their targets"),
}
_QUICK_M_S = 3.0
_LEVER_M = 0.05
"""A radian of a hand's error counts as this many metres."""
_ACCEL = 400.0
"""The arms' limit, in rad/s^2."""
_STEP_S = 1 / 120
"""The solver's step, whatever the clip's rate."""
_SETTLING_STEPS = 240
"""The arms move to their first targets in the first half of these steps, and settle in the second."""


def palms_of_keypoints(keypoints: Array, side: Side) -> Array:
    """Return (frames, 7): the wrist's xyz and the palm's wxyz, or NaN where the keypoints are no hand."""
    rows = np.full((len(keypoints), 7), np.nan)
    for row, points in zip(rows, keypoints, strict=True):
        R = palm_rotation(np.ascontiguousarray(points), side)
        if np.isfinite(R).all():
            row[:] = *points[WRIST], *rot.from_matrix(R)
    return rows


def palms_of_body(clip: BodyClip, side: Side) -> Array:
    """Return (frames, 7): the wrist's xyz above the floor, and the palm's wxyz."""
    turns = Rotation.from_matrix(clip.turns[f"{side}_hand"] @ rot.to_matrix(hanging_palm(side)))
    places = clip.points[f"{side}_wrist"] - np.outer(clip.floor, (0.0, 0.0, 1.0))
    return np.hstack([places, turns.as_quat(scalar_first=True)])


def float_hand(hand: Hand, t: Array, palms: Array, *, live: bool) -> Motion:
    """Put a lone hand's palm on the person's, in the clip's frame. Its fingers rest."""
    whole = np.isfinite(palms).all(axis=1)
    model = hand.model
    if not whole.any():
        raise InputError("keypoints", "no frame holds a hand", "Check the order of the joints.")
    palms = hold(palms, palms[whole.argmax()]) if live else poses_at(t, palms, t)
    T_palm_base = Pose(rot.vec3(hand.p_base_palm), rot.from_matrix(hand.R_base_palm)).inverse()
    root_pos, root_wxyz = carried(palms[:, :3], palms[:, 3:], T_palm_base)
    rest = [min(max(model.q0[joint.slot], joint.lower), joint.upper) for joint in model.joints.values()]
    texts = {"method": METHOD, "hand_map": hand.layout.model_dump_json(), **robot_texts(model.description)}
    q = np.tile(rest, (len(t), 1))
    return Motion(t, list(model.joints), q, root_pos, root_wxyz, int((~whole).sum()), texts=texts)


def follow_wrists(
    floating: FloatingHumanoid, clip: BodyClip, progress: Callable[[float], None]
) -> tuple[Motion, Array]:
    """Move a standing humanoid's arms alone. Also return, for each frame and hand, how far it is from its target.

    A target is the person's hand as seen from their shoulder, in the chest's axes, and scaled by the arms' lengths.
    """
    humanoid = floating.humanoid
    model = floating.model
    sides = [side for side in SIDES if f"{side}_hand" in humanoid.links]
    if not sides:
        raise InputError(model.description.place, "it has no arms to carry a wrist", "Use the default method.")
    arms = {side: humanoid.groups[f"{side}_arm"] for side in sides}
    tips = [Tip(frame(f"{side}_hand"), joints, joints, _LEVER_M) for side, joints in arms.items()]
    limits = Limits.of(model, UNSTATED_SPEED, _ACCEL)
    np.minimum(limits.max_speed, floating.max_speeds, out=limits.max_speed)
    solver = UpperBodySolver(floating.collisions(floor=True, links=True), limits, tips, floating.rest)
    robot = RateLimiter(limits, floating.rest, solver.collisions)
    targets = [list(map(Pose.from_flat, _targets(floating, clip, side).tolist())) for side in sides]
    q = _follow_targets(solver, robot, clip.t, targets, progress)
    links = [tip.link for tip in tips]
    reached = np.array([model.link_poses(row, links)[:, :, 3] for row in q])
    wanted = np.array([[pose.xyz for pose in poses] for poses in targets]).swapaxes(0, 1)
    errors_m = np.linalg.norm(reached - wanted, axis=2)
    root_pos, root_wxyz = carried(q[:, BASE_XYZ], q[:, BASE_WXYZ], floating.T_base_root)
    texts = {"method": METHOD, "humanoid_map": humanoid.layout.model_dump_json()}
    motion = Motion(
        clip.t.copy(),
        [joint.name for joint in floating.scalars],
        q[:, [joint.slot for joint in floating.scalars]],
        root_pos,
        root_wxyz,
        texts=texts | robot_texts(humanoid.model.description),
        ball_names=[joint.name for joint in floating.balls],
        ball_wxyz=q[:, floating.ball_slots] if floating.balls else None,
        body_points=Person.of(clip).points * clip.leg_m,
    )
    return motion, errors_m


def wrists_review(motion: Motion, errors_m: Array | None = None) -> Review:
    """Judge a motion of this method. `errors_m` are those of `follow_wrists`. A lone hand meets its target exactly."""
    reviewer = Reviewer(_LIMITS)
    reviewer.missing(motion, len(motion.t), motion.keypoints)
    if errors_m is not None:
        at_s = reviewer.curve("Hand error", "mm", _LIMITS["median_error_mm"][0], motion.t, 1e3 * errors_m.max(axis=1))
        reviewer.figure("median_error_mm", 1e3 * float(np.median(errors_m)), at_s)
    if len(motion.t) > 1 and errors_m is None and motion.root_pos is not None:
        speeds = np.linalg.norm(np.diff(motion.root_pos, axis=0), axis=1) / np.diff(motion.t)
        reviewer.curve("Wrist speed", "m/s", _QUICK_M_S, motion.t[1:], speeds)
    return reviewer.review()


def _follow_targets(
    solver: UpperBodySolver, robot: RateLimiter, t: Array, targets: list[list[Pose]], progress: Callable[[float], None]
) -> Array:
    """Return the robot's `q` at each time. `targets` has one list of poses for each tip."""
    tips = range(len(targets))
    starts = [solver.engage(tip, robot.position) for tip in tips]
    rows = []
    for row, frame_s in enumerate(np.diff(t, prepend=t[0] - _SETTLING_STEPS * _STEP_S).tolist()):
        ends = [poses[row] for poses in targets]
        steps = math.ceil(frame_s / _STEP_S - 0.01)
        haste = 2 if row == 0 else 1
        for step in range(1, steps + 1):
            for tip in tips:
                solver.aim(tip, starts[tip].toward(ends[tip], min(step / steps * haste, 1.0)))
            solver.solve(robot, frame_s / steps)
            if robot.advance(frame_s / steps):
                for tip in tips:
                    solver.hold_back(tip, robot.position)
        starts = ends
        rows.append(robot.position.copy())
        if row % 1000 == 0:
            progress(row / len(t))
    return np.array(rows)


def _targets(floating: FloatingHumanoid, clip: BodyClip, side: Side) -> Array:
    """Return (frames, 7): the xyz and wxyz that one hand of the standing robot should have."""
    parts = [f"{side}_{part}" for part in ARM_PARTS]
    theirs = np.array([clip.points[x] for x in parts])
    ours = np.array([floating.standing_points[x] for x in parts])
    lengths = [np.linalg.norm(np.diff(points, axis=0), axis=1).sum() for points in (ours, theirs[:, 0])]
    R_chest_world = Rotation.from_matrix(clip.turns["chest"]).inv()
    places = ours[0] + lengths[0] / lengths[1] * R_chest_world.apply(theirs[-1] - theirs[0])
    turns = R_chest_world * Rotation.from_matrix(clip.turns[parts[-1]])
    return np.hstack([places, turns.as_quat(scalar_first=True)])
