"""Whether a humanoid's feet stand when the person's do, and whether anything carries it along at all."""

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.curves import runs
from kinecho.human.samples import SIDES, Side
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.measures import RATE_HZ, STANDARD_LEG_M, TOLERANCE_M, Tracks, degrees_about_z, known_mean
from kinecho.retarget.review import Reviewer
from kinecho.retarget.terrain import Terrain
from kinecho.spatial.vectors import norm

FOOT_LIMITS = {
    "glide_cm_s": (25.0, "feet on the ground glide along it at {:.0f} cm/s, as if the person were on a treadmill"),
    "skate_cm_s": (3.0, "planted feet slide at {:.1f} cm/s"),
    "floating_pct": (20.0, "planted feet are off the floor {:.0f}% of the time"),
    "foot_in_air_cm": (8.0, "a foot that bears weight stands on nothing, {:.0f} cm above the ground"),
}
_ALONG, _ACROSS = np.meshgrid(np.linspace(0.0, 1.0, 7), np.linspace(0.0, 1.0, 3))
_SOLE_GRID = np.reshape(
    [(1 - _ALONG) * (1 - _ACROSS), (1 - _ALONG) * _ACROSS, _ALONG * _ACROSS, _ALONG * (1 - _ACROSS)], (4, -1)
)
"""Points all over a sole, as the shares of its four corners, since a foot may stand across a step's edge."""
_SLIDING_CM_S = 10.0
"""A planted foot that is faster than this is marked as sliding. In a motion that skates, the limit itself counts."""
_GROUNDED_CM = 2.0
"""With the standard leg, a sole that is lower than this is on the ground."""
_LEAST_GROUNDED_S = 0.2
_LEAST_STANCE_S = 0.2


def judge_feet(reviewer: Reviewer, floating: FloatingHumanoid, terrain: Terrain | None, tracks: Tracks) -> None:
    """Note how the robot's soles slide, float and turn. Each measure has a row a side, and a column a step."""
    poses = [tracks.robot[f"{side}_foot"] for side in SIDES]
    soles = [_corners(floating, side, T) for side, T in zip(SIDES, poses, strict=True)]
    velocity_cm_s = 100.0 * RATE_HZ * np.array([_least_slide_m(sole) for sole in soles])
    height_cm = 100.0 * np.array([_above_ground(sole[1:], terrain) for sole in soles])
    size = floating.leg_m / STANDARD_LEG_M
    _judge_gliding(reviewer, tracks, velocity_cm_s / size, height_cm / size)

    stands = np.array([_stands(tracks, side, has_terrain=terrain is not None) for side in SIDES])
    if not stands.any():
        return
    t = tracks.t[1:]
    _judge_skating(reviewer, floating, t, np.where(stands, norm(velocity_cm_s), np.nan))
    tolerance_cm = 100.0 * TOLERANCE_M
    highest_cm = np.fmax.reduce(np.where(stands, height_cm, np.nan)).clip(0.0)
    at_s = reviewer.curve("Floating", "cm", tolerance_cm, t, highest_cm)
    reviewer.figure("floating_pct", 100.0 * np.mean(height_cm[stands] > tolerance_cm), at_s)
    _judge_stances(reviewer, t, stands, height_cm)
    headings = [tracks.person[f"{side}_toe"] - tracks.person[f"{side}_ankle"] for side in SIDES]
    yaw_deg = np.array([degrees_about_z(T[:, :, 0], heading)[1:] for T, heading in zip(poses, headings, strict=True)])
    reviewer.figure("foot_yaw_deg", known_mean(yaw_deg[stands]))
    tilt_deg = np.degrees(np.arccos(np.clip([T[1:, 2, 2] for T in poses], -1.0, 1.0)))
    reviewer.figure("foot_tilt_deg", float(np.median(tilt_deg[stands])))


def _judge_stances(reviewer: Reviewer, t: Array, stands: Flags, height_cm: Array) -> None:
    """Note the stance that stays farthest from the ground. One missing step is a small share of a long clip."""
    stances = [
        (heights[first : last + 1].min(), t[(first + last) // 2])
        for flags, heights in zip(stands, height_cm, strict=True)
        for first, last in runs(flags)
        if last + 1 - first >= _LEAST_STANCE_S * RATE_HZ
    ]
    if stances:
        gap_cm, at_s = max(stances)
        reviewer.figure("foot_in_air_cm", max(gap_cm, 0.0), at_s)


def _judge_gliding(reviewer: Reviewer, tracks: Tracks, velocity_cm_s: Array, height_cm: Array) -> None:
    """Note the median velocity of the slower foot on the ground. Landings and shuffles do not move a median.

    A person who is played in place has no stance, so skating alone would pass them.
    """
    is_grounded = height_cm < _GROUNDED_CM
    steps = np.flatnonzero(is_grounded.any(axis=0) & tracks.is_on_feet_alone()[1:])
    if len(steps) >= _LEAST_GROUNDED_S * RATE_HZ:
        slower = np.where(is_grounded, norm(velocity_cm_s), np.inf).argmin(axis=0)
        gliding = velocity_cm_s[slower[steps], steps]
        at_s = tracks.t[1 + steps[norm(gliding).argmax()]]
        reviewer.figure("glide_cm_s", np.hypot(*np.median(gliding, axis=0)), at_s)


def _judge_skating(reviewer: Reviewer, floating: FloatingHumanoid, t: Array, slide_cm_s: Array) -> None:
    """`slide_cm_s` is NaN in a swing."""
    skate_cm_s = known_mean(slide_cm_s)
    most_cm_s, _ = FOOT_LIMITS["skate_cm_s"]
    sliding_cm_s = most_cm_s if skate_cm_s > most_cm_s else _SLIDING_CM_S
    at_s = reviewer.curve("Sliding", "cm/s", sliding_cm_s, t, np.fmax.reduce(slide_cm_s))
    reviewer.figure("skate_cm_s", skate_cm_s, at_s)
    for side, speeds in zip(SIDES, slide_cm_s, strict=True):
        reviewer.mark("sliding", floating.humanoid.links[f"{side}_foot"], t, speeds > sliding_cm_s)


def _corners(floating: FloatingHumanoid, side: Side, T_world_foot: Array) -> Array:
    """Return a sole's four corners in the world, as (T, 3, 4)."""
    corners = floating.humanoid.soles[side] @ floating.humanoid.R_link_part[f"{side}_foot"]
    return (T_world_foot.reshape(-1, 4) @ np.vstack([corners.T, np.ones(4)])).reshape(-1, 3, 4)


def _least_slide_m(sole: Array) -> Array:
    """Return (T - 1, 2): how the slowest corner moves along the ground in each step."""
    slides = np.diff(sole[:, :2], axis=0).swapaxes(1, 2)
    return np.array(slides[np.arange(len(slides)), norm(slides).argmin(axis=1)])


def _above_ground(sole: Array, terrain: Terrain | None) -> Array:
    """Return the least height of a sole over the ground."""
    if terrain is None:
        return np.array(sole[:, 2].min(axis=1))
    points = (sole @ _SOLE_GRID).swapaxes(1, 2)
    return np.array((points[..., 2] - terrain.heights(points)).min(axis=1))


def _stands(tracks: Tracks, side: Side, *, has_terrain: bool) -> Flags:
    """Say in which steps the person's ankle or toe is slower than 15 cm/s, and low.

    Low is within 5 cm of its own fifth-percentile height. On terrain, it is any height at which the foot bears weight.
    """
    bears = tracks.bears(f"{side}_foot") & has_terrain
    stands = np.zeros(len(tracks.t) - 1, bool)
    for part in ("ankle", "toe"):
        p = tracks.person[f"{side}_{part}"]
        lowest = np.sort(p[:, 2])[round(0.05 * (np.isfinite(p[:, 2]).sum() - 1))]
        is_slow = np.hypot(*np.diff(p[:, :2], axis=0).T) * RATE_HZ < 0.15
        stands |= is_slow & ((bears[1:] & bears[:-1]) | (p[1:, 2] < lowest + 0.05))
    return stands
