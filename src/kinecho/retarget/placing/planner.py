"""Planning one stretch of work at a placement: a route, then the whole path along it, and then its timing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array, Flags
from kinecho.kinematics.retiming import retime
from kinecho.retarget.arm.quality import FAR_M, FAR_RAD
from kinecho.retarget.arm.settings import ON_TARGET_M, ON_TARGET_RAD
from kinecho.retarget.placing.arms import Arms
from kinecho.retarget.placing.path import END_OF_TRAVEL, EXACT, FIRM, LOOSE, Path, sparse
from kinecho.retarget.placing.placement import Placement
from kinecho.retarget.placing.stretch import Stretch, denoised, pose_errors
from kinecho.spatial import rotations as rot
from kinecho.spatial.resample import resample

Cause = Literal["reach", "joint limit", "collision"]
CAUSES: dict[Cause, str] = {
    "reach": "too far or too sudden for the arm",
    "joint limit": "a joint is out of travel",
    "collision": "something is in the way",
}
"""Each cause of a miss, in words."""
_OTHER_STARTS = 12
_OTHERS_IMPROVED = 2
"""A route that misses is compared with those from so many other postures, of which the best few are improved."""
_WORTH_A_CHANGE = 0.5
"""Another posture is taken only if it cuts the cost to this share, since a station's episodes should agree."""
_TIGHT_M = 0.002
_TIGHT_RAD = 0.01
"""Where smoothing the joints costs a tip more than this, its target is weighted more."""
_TIGHTENINGS = 5
_MOST_WEIGHT = 300.0
_LOOKS = 4
_TIP_HEADROOM = 0.9
"""A tip's speed is measured so many times between two knots, and is kept to this share of its limit."""
_JOINED_S = 0.1
"""Misses nearer together than this are one."""


@dataclass(frozen=True, slots=True)
class Miss:
    """A span of the work's own time in which a tip is off target."""

    start_s: float
    end_s: float
    tip: str
    cause: Cause
    worst_m: float
    worst_rad: float


@dataclass(frozen=True, slots=True)
class Plan:
    """A motion from rest to rest that a guard lets through unchanged. Every array has one row a period."""

    t: Array
    q: Array
    source_t: Array
    """The time in the work that each row shows, for all tips alike."""
    targets: dict[str, Array]
    """Each working tip's `T_base_tip`, as xyz and wxyz, without the tracker's noise."""
    error_m: dict[str, Array]
    error_rad: dict[str, Array]
    missed: list[Miss]
    blocked: bool = False
    """Whether the arms had to be braked short of something, and did not just pass by it."""

    @property
    def missed_s(self) -> float:
        """The length of all misses together."""
        return sum(miss.end_s - miss.start_s for miss in self.missed)

    @property
    def slowdown(self) -> float:
        """How many times as long as the person the robot takes."""
        return float(self.t[-1] / np.ptp(self.source_t))


def plan(arms: Arms, stretch: Stretch, placement: Placement, start: Array | None = None) -> Plan:
    """Plan a stretch whole. What cannot be reached is come as near to as is safe, and is listed in `missed`.

    With `start`, the plan begins at exactly that configuration, whose tips should be at the stretch's first poses.
    """
    work = denoised(stretch, arms.knot_s)
    route = Path(arms, [sparse(work)], placement)
    if start is None:
        route = _find_route(route, placement)
    else:
        route.hold_start(start)
        route = _route_from(route, start)
    path = Path(arms, [work], placement)
    between = CubicSpline(route.t, route.q[:, arms.slots], bc_type="natural")(work.t)
    path.q[:, arms.slots] = between.clip(arms.problem.lower, arms.problem.upper)
    if start is not None:
        path.hold_start(start)
    _refine(path)
    result = _timed_plan(path, work, placement)
    if not result.blocked:
        return result
    path.creep()  # Knots on both sides of something thin are each clear, but there is no way between them.
    _refine(path)
    return min(result, _timed_plan(path, work, placement), key=lambda planned: planned.missed_s)


def _timed_plan(path: Path, work: Stretch, placement: Placement) -> Plan:
    arms = path.arms
    placed = {name: _placed(poses, placement, name) for name, poses in work.poses.items()}
    timed = retime(work.t, path.q, arms.limits, arms.period_s, arms.collisions, _max_rate(arms, work, path.q))
    reached = arms.tip_poses(timed.q)
    pressed = timed.blocked | (np.interp(timed.source_t, work.t, path.pressed) > 0.0)
    result = Plan(timed.t, timed.q, timed.source_t, {}, {}, {}, [], bool(timed.blocked.any()))
    for name, poses in placed.items():
        targets = CubicSpline(work.t, poses, bc_type="natural")(timed.source_t)
        targets[:, 3:] /= np.linalg.norm(targets[:, 3:], axis=1, keepdims=True)
        result.targets[name] = targets
        result.error_m[name], result.error_rad[name] = pose_errors(reached[name], targets)
        result.missed.extend(_misses(arms, result, name, timed.blocked, pressed))
    result.missed.sort(key=lambda miss: miss.start_s)
    return result


def _find_route(blank: Path, placement: Placement) -> Path:
    """Return a path through sparse knots: the search's own, or one from the placement's posture, or else another."""
    arms = blank.arms
    posture = arms.rest if placement.posture is None else placement.posture
    best = _route_from(blank, posture)
    for known in placement.routes:
        if known.t[0] <= blank.t[0] and blank.t[-1] <= known.t[-1]:
            path = blank.copy()
            path.q[:, arms.slots] = resample(known.t, known.q[:, arms.slots], blank.t)
            path.improve(FIRM, 10, settled_rad=0.02)
            best = min(best, path, key=lambda path: path.cost)
    for tip, name in enumerate(arms.tips):
        if _strayed(best, ON_TARGET_M, ON_TARGET_RAD)[:, 2 * tip : 2 * tip + 2].max() > 1.0:
            starts = np.tile(best.q[best.middles[0]], (_OTHER_STARTS, 1))
            starts[:, arms.slots_of(name)] = arms.random_postures(_OTHER_STARTS, 0.8)[:, arms.slots_of(name)]
            promising = sorted(starts, key=lambda start: blank.copy().start_from(start))[:_OTHERS_IMPROVED]
            other = min((_route_from(blank, start) for start in promising), key=lambda path: path.cost)
            if other.cost < _WORTH_A_CHANGE * best.cost:
                best = other
    return best


def _route_from(blank: Path, posture: Array) -> Path:
    path = blank.copy()
    path.start_from(posture)
    path.improve(LOOSE, 5, settled_rad=0.05)
    path.improve(FIRM, 12, settled_rad=0.02)
    return path


def _strayed(path: Path, allowed_m: float, allowed_rad: float) -> Array:
    """Return each term's error at each knot, as a share of what is allowed."""
    allowed = [(allowed_m, allowed_rad if tip.follows_turn else np.inf) for tip in path.arms.tips.values()]
    return np.asarray(path.errors / np.ravel(allowed))


def _refine(path: Path) -> None:
    """Solve every knot. Where the joints' smoothing is all that keeps a tip off its target, make it give way."""
    weights = path.aims.weights
    np.minimum(weights, path.arms.weights, out=weights)
    path.improve(EXACT, 10, settled_rad=0.01)
    for _ in range(_TIGHTENINGS):
        strayed = _strayed(path, _TIGHT_M, _TIGHT_RAD)
        strayed[(path.pressed > 0.0) | (_strayed(path, FAR_M, FAR_RAD).max(axis=1) > 1.0)] = 0.0
        if strayed.max() <= 1.0:
            break
        weights[:] = np.minimum(weights * np.clip(1.3 * strayed, 1.0, 3.0) ** 2, _MOST_WEIGHT * path.arms.weights)
        path.improve(EXACT, 3, settled_rad=0.01)


def _placed(poses: Array, placement: Placement, name: str) -> Array:
    """Return rows of `T_room_hand` as `T_base_tip`."""
    xyz, wxyz = placement.T_base_room
    R_base_room = Rotation.from_quat(wxyz, scalar_first=True)
    R_hand_tip = Rotation.from_quat(placement.tools.get(name, rot.NO_TURN), scalar_first=True)
    turns = R_base_room * Rotation.from_quat(poses[:, 3:], scalar_first=True) * R_hand_tip
    return np.hstack([R_base_room.apply(poses[:, :3]) + xyz, turns.as_quat(scalar_first=True)])


def _max_rate(arms: Arms, work: Stretch, q: Array) -> Array:
    """Return the stretch's own bound on its rate, lowered to keep the tips' speed limits."""
    rate = np.ones(len(work.t)) if work.max_rate is None else work.max_rate
    _, speed_m_s, speed_rad_s = arms.tip_limits
    t = np.linspace(work.t[0], work.t[-1], _LOOKS * (len(work.t) - 1) + 1)
    for poses in arms.tip_poses(CubicSpline(work.t, q, bc_type="natural")(t)).values():
        metres, radians = pose_errors(poses[1:], poses[:-1])
        haste = np.maximum(metres / speed_m_s, radians / speed_rad_s) / np.diff(t)
        haste = np.pad(haste.reshape(-1, _LOOKS).max(axis=1), 1, "edge")
        rate = np.minimum(rate, 1.0 / np.maximum(np.maximum(haste[1:], haste[:-1]) / _TIP_HEADROOM, 1.0))
    return rate


def _misses(arms: Arms, result: Plan, name: str, blocked: Flags, pressed: Flags) -> list[Miss]:
    metres = result.error_m[name]
    radians = result.error_rad[name] * arms.tips[name].follows_turn
    off = np.flatnonzero((metres >= ON_TARGET_M) | (radians >= ON_TARGET_RAD) | blocked)
    if not len(off):
        return []
    t = result.source_t
    room = np.minimum(result.q - arms.limits.lower, arms.limits.upper - result.q)
    at_limit = room[:, arms.slots_of(name)].min(axis=1) < 1.5 * END_OF_TRAVEL
    misses = []
    for rows in np.split(off, np.flatnonzero((np.diff(t[off]) > _JOINED_S) & (np.diff(off) > 1)) + 1):
        cause: Cause = "reach"
        if blocked[rows].any() or pressed[rows].mean() > 0.25:
            cause = "collision"
        elif at_limit[rows].mean() > 0.25:
            cause = "joint limit"
        start_s, end_s = t[rows[[0, -1]]].tolist()
        misses.append(Miss(start_s, end_s, name, cause, float(metres[rows].max()), float(radians[rows].max())))
    return misses
