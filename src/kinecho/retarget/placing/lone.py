"""Placing and planning one wrist track, for an arm that has no rig around it."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.formats.wrist_tracks import WristTrack
from kinecho.kinematics.collisions import FLOOR, Obstacle
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Point
from kinecho.retarget.arm.joints import joint_table
from kinecho.retarget.arm.position_first import puts_position_first
from kinecho.retarget.arm.quality import FAR_M
from kinecho.retarget.arm.solver import ArmSetup
from kinecho.retarget.motion import Motion, robot_texts
from kinecho.retarget.placing.arms import Arms, Tip, width_m
from kinecho.retarget.placing.placement import Pin, Placement
from kinecho.retarget.placing.planner import CAUSES, Miss, Plan, plan
from kinecho.retarget.placing.search import WHOLE_S, find_placements
from kinecho.retarget.placing.stretch import Stretch, denoised, find_spikes, pose_errors
from kinecho.robots.shapes.pairs import choose_pairs
from kinecho.spatial.poses import Pose
from kinecho.spatial.resample import resample

METHOD = "place"
LONGEST_S = 2 * 3600.0
_SHORTEST_S = 0.2
_KNOT_S = (0.008, 0.02)
"""Knots fall on the track's own rows, or evenly between them, as far as these bounds allow."""
_PEDESTAL = Obstacle("pedestal", Pose((0.0, 0.0, -1.05)), (0.0, 0.0, 1.0), radius=0.05)
"""The least that an arm can stand on."""
_PLACEMENTS_PLANNED = 4
_MISS_WEIGHT = 20.0
"""In choosing among them, a hundredth of the time off target costs as much as going a fifth slower."""
_CUTS = 3
_CUT_MARGIN_S = 0.05
_LEAST_KEPT = 0.25
"""A cut keeps at least this share of the track."""


@dataclass(frozen=True, slots=True)
class Placed:
    """A wrist track as an arm does it, and where that arm stands."""

    motion: Motion
    """Its `source_t` gives the time in the track that each row shows. If the track was cut, that spans only a part."""
    placement: Placement
    missed: list[Miss]
    spikes: int
    """How many rows were left out as leaps of the tracker."""
    smoothed_m: float
    smoothed_rad: float
    """The most that removing the tracker's noise moved any other row."""
    cut: str | None
    """Why a part of the track was left out, if one was."""


def place_track(
    setup: ArmSetup,
    clearance_m: float,
    track: WristTrack,
    pin: Pin,
    rate_hz: float | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Placed:
    """Find where a track in a room's frame fits the arm, and plan it there.

    What no placement reaches is cut off. If little is left, this raises an `InputError` that gives both sizes.
    """
    if not _SHORTEST_S <= track.t[-1] <= LONGEST_S:
        cure = f"Give from {_SHORTEST_S} s to {LONGEST_S / 3600:.0f} hours of work."
        raise InputError("poses", f"the track lasts {track.t[-1]:g} s", cure)
    arms = _lone_arms(setup, clearance_m, track.period_s, rate_hz, pin)
    spikes = find_spikes(track.t, track.poses)
    work = Stretch(track.t, {setup.tip: track.poses})
    across_m = width_m(track.poses[~spikes, :3])
    sizes = f"the work is {across_m:.2f} m across, and the arm's whole reach is {2.0 * arms.reach_m:.2f} m across"
    if across_m > 2.0 * arms.reach_m:
        raise InputError("poses", sizes, "Work is never scaled. Use a longer arm, or give each station its own track.")

    placements = find_placements(arms, [work], pin, [setup.tip], lambda share: progress(0.9 * share))
    placements = placements[: _PLACEMENTS_PLANNED if track.t[-1] <= WHOLE_S else 1]
    placement, planned = min(((at, plan(arms, work, at)) for at in placements), key=lambda tried: _cost(tried[1]))
    cut = None
    for cuts in range(_CUTS + 1):
        worst = max(planned.missed, key=lambda miss: miss.worst_m, default=None)
        if worst is None or worst.worst_m <= FAR_M:
            break
        short = f"From {worst.start_s:.1f} s it falls up to {worst.worst_m:.2f} m short: {CAUSES[worst.cause]}"
        cut = cut or f"{sizes}. {short}"
        start_s, end_s = _longest_reached(planned)
        if cuts == _CUTS or end_s - start_s < max(_LEAST_KEPT * track.t[-1], _SHORTEST_S, 2.0 * track.period_s):
            cure = "Use a longer arm, or a shorter track." if pin == Pin() else "Pin it elsewhere, or not at all."
            raise InputError("poses", cut, f"Work is never scaled. {cure}")
        planned = plan(arms, work.between(start_s, end_s), placement)

    motion = _motion(arms, setup.tip, track, placement, planned)
    if rate_hz is not None and rate_hz * arms.period_s < 0.999:
        motion = motion.resampled(rate_hz)
    smoothed_m, smoothed_rad = _smoothed(work.rows(~spikes), denoised(work, arms.knot_s), setup.tip)
    return Placed(motion, placement, planned.missed, int(spikes.sum()), smoothed_m, smoothed_rad, cut)


def _smoothed(raw: Stretch, smooth: Stretch, tip: str) -> tuple[float, float]:
    poses = resample(smooth.t, smooth.poses[tip], raw.t)
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    metres, radians = pose_errors(poses, raw.poses[tip])
    return float(np.nanmax(metres)), float(np.nanmax(radians))


def _lone_arms(setup: ArmSetup, clearance_m: float, track_period_s: float, rate_hz: float | None, pin: Pin) -> Arms:
    model = setup.collisions.model
    problem = Problem(model, [Point(setup.tip)], setup.joints)
    rest = model.q0.copy()
    rest[problem.slots] = joint_table(problem, setup.limits, None)["rest"]
    mount = FLOOR if pin.fixes_only_height else _PEDESTAL  # With a table's height, the arm stands on that table.
    shapes = [*setup.collisions.shapes, mount]
    collisions = choose_pairs(model, shapes, problem.joints, [model.q0], clearance_m, mount=mount.name)
    position_first = puts_position_first(setup.settings.position_first, len(problem.joints))
    tip = Tip(setup.tip, problem.joints, problem.joints, setup.settings.lever_m, position_first)
    knot_s = max(track_period_s / math.ceil(track_period_s / _KNOT_S[1] - 0.01), _KNOT_S[0])
    period_s = knot_s if rate_hz is None else 1.0 / max(rate_hz, 1.0 / _KNOT_S[1])
    return Arms(collisions, setup.limits, {setup.tip: tip}, rest, period_s, knot_s=knot_s)


def _cost(planned: Plan) -> float:
    return planned.slowdown + _MISS_WEIGHT * planned.missed_s / float(np.ptp(planned.source_t))


def _longest_reached(planned: Plan) -> tuple[float, float]:
    """Return the longest span between the misses that are far off."""
    far = [miss for miss in planned.missed if miss.worst_m > FAR_M]
    starts = [float(planned.source_t[0]), *(miss.end_s + _CUT_MARGIN_S for miss in far)]
    ends = [*(miss.start_s - _CUT_MARGIN_S for miss in far), float(planned.source_t[-1])]
    return max(zip(starts, ends, strict=True), key=lambda span: span[1] - span[0])


def _motion(arms: Arms, tip: str, track: WristTrack, placement: Placement, planned: Plan) -> Motion:
    stored = {"T_room_base": placement.T_room_base.flat(), "hand_from_tip_wxyz": placement.tools[tip]}
    texts = {"method": METHOD, "tip": tip, "placement": json.dumps(stored), **robot_texts(arms.model.description)}
    lost: Array = np.interp(planned.source_t, track.t, np.isnan(track.poses[:, 0]))
    motion = Motion(planned.t, arms.problem.joints, planned.q[:, arms.slots], texts=texts)
    return replace(motion, targets=planned.targets[tip], source_t=planned.source_t, missing_frames=int(lost.sum()))
