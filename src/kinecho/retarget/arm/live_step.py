"""One tick of one arm, compiled. The problem's two terms are its tip's position and orientation.

While the target is met, the spare joints drift in the null space of the tip's Jacobian, and a few damped steps then put
the tip back on it. While it is missed, the arm gets as near as it can, on a tether that keeps it from winding up.
Costs are in square metres, so a damping or a posture weight is in m^2 / rad^2.
"""

import math
from typing import Any, NamedTuple

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel
from kinecho.base.compiled.packing import unpack
from kinecho.kinematics.kernels import (
    GAP,
    GRADIENT,
    HIGH,
    LOW,
    RESERVE_M,
    SLOPE,
    STEP,
    Scene,
    Table,
    Tables,
    barrier_force,
    bounded_step,
    build_system,
    count_constraints,
    descend,
    evaluate,
    firmness,
    place_constraints,
    set_bounds,
)
from kinecho.kinematics.limits import POSITION
from kinecho.kinematics.rate_limiter import REQUEST, advance_joints
from kinecho.retarget.arm.denoising import denoise
from kinecho.retarget.arm.guide import MEAN, advance_guide
from kinecho.retarget.arm.joints import LEAST_BEND_RAD, strain
from kinecho.retarget.arm.sharing import share_rates
from kinecho.retarget.arm.status import BRISK_M_S, take_target
from kinecho.retarget.arm.tip import aim, converge, free_steps, miss

# How the spare joints are steered.
PLAIN = 0
"""Not at all."""
CENTRED = 1
"""Away from strain."""
GUIDED = 2
"""Also toward the guide, which is advanced here."""
LED = 3
"""Also toward whatever the caller puts in the guide's mean."""

# The bits of what `drive` returns.
MISSED = 1
"""The answer does not meet the target."""
BLOCKED = 2
"""A collision kept the robot from following it."""

MET_M = 0.004
"""A target is met while the miss is under this."""
_CLOSE_M = 5e-5
"""No more steps are taken once the miss is under this."""
_PLAIN_CLOSE_M = 3e-4
"""The same for `PLAIN`. For any steering, a miss beyond this adds to the damping."""
_DAMPING = 6e-4
"""Of the steps toward a target that is met."""
_PLAIN_DAMPING = 1e-5
"""The same for `PLAIN`, and the least for a target that is missed."""
_NOISY_DAMPING = 0.01
"""What it gains at a noise of `_NOISY_M` or more, so that the joints of a singular arm do not chase that noise."""
_NOISY_M = 0.002

_NULL_DAMPING = 1e-4
"""Of the projection into the null space."""
_GUIDE_PULL = 20.0
"""In 1/s: the speed that a joint wants, for each radian between it and the guide."""
_STRAIN_PULL = 3.0
"""In rad^2/s: the speed that it wants, for each unit of its strain's slope."""
_DRIFT_RAD_S = 2.0
"""The fastest that a spare joint drifts."""
_DRIFT_SHARE = 0.4
"""The same, as a share of its speed limit."""
_DRIFT_LAG_S = 0.04
"""The time constant with which the drift changes."""
_DOUBTED_M = 0.003
"""The guide's pull is halved when its recent predictions were off by this much."""
_DOUBT_S = 0.5
"""The time constant of that memory."""
_LEAST_PACE = 1e-3
"""The guide's clock runs at the target's pace, and stops below this one."""
_LONGEST_GUIDE_STEP_S = 0.1
"""The guide's integration is stable up to here."""

_TETHER = 0.25
"""The tether's weight, for each metre of miss to the power 1.5."""
_TETHER_M = 0.125
"""Its pull on a joint is at most that of the target on a lever this long."""
_UNWINDING_M = 0.8
"""What that lever gains for each radian by which the tip is over a quarter turn out."""
_BRACE_M = 0.5
"""A lever for the barriers' force, which gives a weight against moving. Clearance constraints are linear, so without it
the spare joints would swing far enough to slip past one, and be thrown back on the next tick."""
_ANCHOR_RAD_S = 5.0
"""How fast the tether's anchor slides to the rest posture, while the target moves briskly."""
_TRIAL_RAD = 2.0
"""How far each joint may go, in the trial of whether a missed target is within reach."""
_ROOMY_SIDE = 0.7
"""An elbow is kept on its side of straight if that has at least this share of the other side's travel."""
_STILL_M_S = 0.01
"""A target that is slower than this is still."""
_SETTLING_S = 0.3
"""Once a missed target has been still for this long, the arm stops too."""
_GAINING_M_S = 0.03
"""But it goes on while it closes the miss at this speed."""


class Arm(NamedTuple):
    """An `ArmSolver`'s own tables, as kernels take them."""

    joints: Table
    """One `JOINT` a column."""
    drift: Array
    """Each joint's speed in the null space."""
    anchor: Array
    """Where the tether pulls each joint."""
    statuses: Table
    """One `STATUS`."""
    guide: Array
    scratch: Array
    """As long as `q`."""
    movable: Indices
    """As `Collisions.movable` gives it."""
    denoiser: Table
    """Two `PART`s, or none."""
    steering: int
    dead_band_m: float


@kernel
def _steer(tables: Tables, arm: Arm, q: Array, guide_pull: float, pace: float, dt: float) -> None:
    """Turn the spare joints' drift toward the guide and away from strain, in ways that do not move the tip.

    wish = guide_pull * (guide - q) - _STRAIN_PULL * d(strain)/dq
    wanted = argmin |J v|^2 + _NULL_DAMPING * |v - wish|^2,    scaled down until no joint drifts too fast
    drift += (pace * wanted - drift) * dt / (dt + _DRIFT_LAG_S)
    """
    nodes, terms, _, columns, work, _ = tables
    n = len(columns)
    for i in range(n):
        columns[i].posture_weight = 0.0
    evaluate(nodes, terms, columns, q)
    build_system(tables, q, _NULL_DAMPING)
    for i in range(n):
        value = q[columns[i].slot]
        _, strain_slope = strain(arm.joints[i], columns[i], value)
        wish = guide_pull * (arm.guide[2 * n + MEAN, i] - value) - _STRAIN_PULL * strain_slope
        work[2 * n + GRADIENT, i] = -_NULL_DAMPING * wish
        work[2 * n + LOW, i] = -math.inf
        work[2 * n + HIGH, i] = math.inf
    bounded_step(work, n)
    wanted = work[2 * n + STEP]
    excess = 1.0
    for i in range(n):
        excess = max(excess, abs(wanted[i]) / min(_DRIFT_RAD_S, _DRIFT_SHARE * arm.joints[i].max_speed))
    for i in range(n):
        arm.drift[i] += (pace * wanted[i] / excess - arm.drift[i]) * dt / (dt + _DRIFT_LAG_S)


@kernel
def _drift(tables: Tables, drift: Array, q: Array, dt: float) -> None:
    """Set `q = clip(q + drift * dt, low, high)`, and bring the clearance constraints' gaps up to date."""
    constraints = tables.constraints
    for i in range(len(tables.columns)):
        column = tables.columns[i]
        step = min(max(dt * drift[i], column.low - q[column.slot]), column.high - q[column.slot])
        q[column.slot] += step
        for index in range(count_constraints(constraints)):
            constraints[index, GAP] += constraints[index, SLOPE + i] * step


@kernel
def _tether_weight(columns: Table, anchor: Array, status: Any, q: Array) -> float:
    """Return the tether's weight. It pulls less than the target does, until the tip is a quarter turn out.

    weight = min(_TETHER * (miss - MET_M / 2)^1.5, lever * miss / max|anchor - q|)
    """
    stretch = 1e-9
    for i in range(len(columns)):
        stretch = max(stretch, abs(anchor[i] - q[columns[i].slot]))
    lever_m = _TETHER_M + _UNWINDING_M * max(status.error_rad - 0.5 * math.pi, 0.0)
    grown = _TETHER * max(status.miss_m - 0.5 * MET_M, 0.0) ** 1.5
    return float(min(grown, lever_m * status.miss_m / stretch))


@kernel
def _go_downhill(tables: Tables, q: Array) -> None:
    """After `set_bounds`, take a few steps that never raise the cost, and are damped by half of it."""
    descend(tables, q, iterations=8, tolerance=1e-4, cost_damping=0.5, least_gain=0.0)


@kernel
def _within_reach(tables: Tables, status: Any, q: Array, trial: Array) -> bool:
    """Return whether going straight downhill would meet the target. A tether would then only keep the arm off it."""
    for i in range(len(q)):
        trial[i] = q[i]
    for i in range(len(tables.columns)):
        tables.columns[i].posture_weight = 0.0
    aim(tables.terms, 0, status.last_target)
    free_steps(tables, trial, _TRIAL_RAD)
    _go_downhill(tables, trial)
    return miss(tables.terms) < 0.5 * MET_M


@kernel
def _strain_toward(tables: Tables, arm: Arm, q: Array, slide: float, dt: float, untethered: bool) -> None:
    """Get as near as may be to a target that is missed: minimise `miss^2 + tether * |q - anchor|^2`.

    The tether, which grows from zero with the miss, keeps the arm from winding itself into a corner. Its anchor starts
    at the last answer that met the target, and moves by up to `slide` toward the rest posture. The elbow stays bent the
    way it is. Once the target has settled, so does the arm, unless it is gaining on it or giving way to something.
    """
    nodes, terms, _, columns, _, constraints = tables
    anchor = arm.anchor
    before = arm.scratch
    settled = arm.statuses[0].still_s > _SETTLING_S and not untethered
    for index in range(count_constraints(constraints)):
        settled = settled and constraints[index, GAP] > -0.5 * RESERVE_M
    missed_before_m = 0.0
    if settled:
        evaluate(nodes, terms, columns, q)
        missed_before_m = miss(terms)
        for i in range(len(q)):
            before[i] = q[i]
    tether = 0.0
    if len(columns) >= 6 and not untethered:
        tether = _tether_weight(columns, anchor, arm.statuses[0], q)
    brace = _BRACE_M * min(barrier_force(constraints), arm.statuses[0].miss_m)
    for i in range(len(columns)):
        column = columns[i]
        value = q[column.slot]
        rest = arm.joints[i].rest
        straight = arm.joints[i].straight  # NaN for all but the elbow, so that neither branch is taken.
        if value > straight and column.upper - straight > _ROOMY_SIDE * (straight - column.lower):
            column.low = max(column.low, min(value, straight + LEAST_BEND_RAD))
            rest = max(rest, 2.0 * straight - rest)
        elif value < straight and straight - column.lower > _ROOMY_SIDE * (column.upper - straight):
            column.high = min(column.high, max(value, straight - LEAST_BEND_RAD))
            rest = min(rest, 2.0 * straight - rest)
        arm.drift[i] = 0.0
        anchor[i] += min(max(rest - anchor[i], -slide), slide)
        column.posture_weight = _PLAIN_DAMPING + brace + tether
        column.posture = value + tether / column.posture_weight * (anchor[i] - value)
    _go_downhill(tables, q)
    if settled and missed_before_m - miss(terms) < _GAINING_M_S * dt:
        for i in range(len(q)):
            q[i] = before[i]
        evaluate(nodes, terms, columns, q)


@kernel
def follow(tables: Tables, scene: Scene, arm: Arm, q: Array, dt: float) -> bool:
    """Move `q` toward the target in `status`, and return whether it is missed. One that is no pose moves nothing.

    pace = min(target's speed / BRISK_M_S, 1),    |step| <= dt * min(max_speed, max_accel * stride_s)
    """
    _, terms, _, columns, _, constraints = tables
    joints = arm.joints
    status = arm.statuses[0]
    n = len(columns)
    lever_squared = terms[1].weight
    aim(terms, 0, status.last_target)
    moved = take_target(status, lever_squared, arm.dead_band_m, dt)
    if not (moved >= 0.0 and dt > 0.0):
        return False
    is_plain = arm.steering == PLAIN
    was_met = status.miss_m < MET_M
    pace = 0.0 if is_plain else min(moved / (BRISK_M_S * dt), 1.0)
    status.stride_s += 0.5 * dt
    status.still_s = status.still_s + dt if moved < _STILL_M_S * dt else 0.0
    for i in range(n):
        if joints[i].turn:  # A joint with no ends is at rest wherever it is.
            joints[i].rest = joints[i].middle = arm.anchor[i] = q[columns[i].slot]
    untethered = not was_met and (is_plain or _within_reach(tables, status, q, arm.scratch))
    for i in range(n):
        columns[i].max_step = dt * min(joints[i].max_speed, joints[i].max_accel * status.stride_s)
    set_bounds(columns, q)

    # The terms still hold the last target here, so the null space is that of the answer which met it.
    has_spare_joints = n > (6 if lever_squared else 3)
    is_steered = has_spare_joints and not is_plain
    if is_steered and was_met:
        trust = 0.0 if arm.steering == CENTRED else 1.0 / (1.0 + (status.doubt_m2 / _DOUBTED_M**2) ** 2)
        _steer(tables, arm, q, _GUIDE_PULL * trust, pace, dt)
    aim(terms, 0, status.last_target)
    if is_steered and arm.steering == GUIDED and pace > _LEAST_PACE:
        for i in range(len(q)):
            arm.scratch[i] = q[i]
        elapsed_s = min(pace * dt, _LONGEST_GUIDE_STEP_S)
        surprise_m2 = advance_guide(arm.guide, joints, tables, arm.scratch, elapsed_s)
        status.doubt_m2 += (surprise_m2 - status.doubt_m2) * elapsed_s / _DOUBT_S

    if len(constraints):
        place_constraints(scene, q, arm.movable, constraints, firmness(status.miss_m), status.eased)
    if was_met:
        if is_steered:
            _drift(tables, arm.drift, q, dt)
        damping = (_PLAIN_DAMPING if is_plain else _DAMPING) + 0.5 * max(status.miss_m - _PLAIN_CLOSE_M, 0.0)
        if len(arm.denoiser):
            damping += _NOISY_DAMPING * min(arm.denoiser[0].noise / _NOISY_M**2, 1.0)
        tolerance_m = _PLAIN_CLOSE_M if is_plain else _CLOSE_M
        status.miss_m = converge(tables, q, damping, iterations=3, tolerance_m=tolerance_m)
        for i in range(n):
            arm.anchor[i] = q[columns[i].slot]
    else:
        _strain_toward(tables, arm, q, _ANCHOR_RAD_S * pace * dt, dt, untethered)
        status.miss_m = miss(terms)
    status.error_m = terms[0].error
    status.error_rad = terms[1].error if lever_squared else 0.0
    return bool(status.miss_m >= MET_M)


@kernel
def follow_among(packed: Any, layout: Any, held: Array, request: Array, dt: float) -> bool:
    """As `follow`, for an arm among joints that others move, which are where `held` has them. Write its `request`."""
    tables, scene, arm, q = unpack(packed, layout)
    columns = tables.columns
    own = arm.scratch
    for i in range(len(columns)):
        own[i] = q[columns[i].slot]
    for i in range(len(q)):
        q[i] = held[i]
    for i in range(len(columns)):
        q[columns[i].slot] = own[i]
    missed = follow(tables, scene, arm, q, dt)
    for i in range(len(columns)):
        request[columns[i].slot] = q[columns[i].slot]
    return missed


@kernel
def drive(packed: Any, layout: Any, dt: float) -> int:
    """Run a whole tick of an arm that is alone: follow, limit the rates, and write its joints out. Return the bits."""
    tables, scene, arm, q, rate_limiter, out, last = unpack(packed, layout)
    smooths = len(arm.denoiser) > 0
    if smooths:
        denoise(arm.denoiser, arm.statuses[0].target, dt)
        for i in range(len(last)):
            last[i] = q[tables.columns[i].slot]
    outcome = MISSED if follow(tables, scene, arm, q, dt) else 0
    for i in range(len(q)):
        rate_limiter.rows[REQUEST, i] = q[i]
    if smooths:
        share_rates(tables, arm.joints, q, last, rate_limiter.rows, dt)
    if advance_joints(rate_limiter, dt):
        outcome |= BLOCKED
    for i in range(len(out)):
        out[i] = rate_limiter.rows[POSITION, tables.columns[i].slot]
    return outcome
