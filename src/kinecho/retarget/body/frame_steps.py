"""The kernels that take a humanoid through a run of frames. `passes.py` builds and checks the tables."""

import math
from typing import Any, NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import (
    GAP,
    HIGH,
    LOW,
    STEP,
    Scene,
    Scratch,
    Table,
    Tables,
    Vec,
    build_system,
    evaluate,
    hard_step,
    move,
    place_constraints,
    place_nodes,
)
from kinecho.retarget.body.contacts import ANKLE_HEIGHT, HEIGHT, PLANTED
from kinecho.retarget.body.feet import TICK_S, aim_foot, hold_foot, place_corners, quaternion, turned
from kinecho.retarget.body.floating_humanoid import BASE_Z
from kinecho.retarget.body.person import PELVIS

# The order of the terms. Terms 0 and 1 hold the left and the right foot, and the closed chains come last.
_FIRST_FOOT_TURN = 2
"""The two feet's orientations."""
_HIPS_TERM = 4
"""The hips' position."""
_FIRST_AIM = 5
"""From here, one term for each `AIM`. The first turns the pelvis."""

_FIRST_PIN = 2
"""In a projection, the pins follow the feet's holds instead, and then comes the pelvis's orientation."""

# What a pin is in each frame. `pins.py` plans them.
PIN_POINT = slice(0, 3)
"""The point that is held, in its term's node."""
PIN_TARGET = slice(3, 6)
PIN_WEIGHT = 6
PIN_FORCE = 7
"""The most with which it pulls."""
PIN_FIELDS = 8

# What an `AIM` copies from the person.
BONE = 0
"""The direction from point `a` to point `b`."""
REACH = 1
"""The vector from `a` to `b`, scaled to the robot's leg."""
TURN = 2
"""Turn `a`."""
HINGE_AXIS = 3
"""The y axis of turn `a`."""
AIM = np.dtype([("kind", "i8"), ("a", "i8"), ("b", "i8")])

STYLE = np.dtype(
    [
        ("leg_m", "f8"),
        ("stride_m", "f8"),  # What a length of the person's leg becomes along the floor.
        ("iterations", "i8"),
        ("tolerance", "f8"),  # A frame is solved once a step is shorter than this.
        ("strict", "i8"),  # Feet land on the person's footprints, and a frame that cannot hold them is dropped.
        ("inertia_s2", "f8"),  # Against each joint's stiffness.
        ("drag_s", "f8"),
        ("swing_weight", "f8"),  # How firmly a lifted foot is held.
        ("loops", "i8"),  # The last terms.
        ("started", "i8"),  # The rest is state.
        ("last_s", "f8"),
        ("unreviewed_s", "f8"),
        ("hips_source", "f8", (3,)),
        ("hips_placed", "f8", (3,)),
    ],
    align=True,
)
"""A pass's settings, and its state. Episodes store this layout."""

# The rows of `joints`, which are as long as `q`. Episodes store this layout too.
LAST = 0
"""The last frame's answer."""
BEFORE = 1
"""The one before that."""
MAX_SPEED = 2
REST = 3
REST_WEIGHT = 4
STIFFNESS = 5
"""Roughly how hard the terms hold each joint."""
WATCHED = 6
"""1 for a shoulder's joints, which `unwind.py` reviews."""
SWING_S = 7
"""How long a swing that it started has left."""
SWING_SPEED = 8
ROWS = 9

WOUND_UP_RAD = 1.8
"""A watched joint this far from rest gets a review."""
_REVIEW_S = 0.13
"""The least time between reviews."""
_SWING_WEIGHT = 10.0
"""How firmly a swinging joint keeps to its swing. A limb's direction has a weight of about one."""
_HELD_M = 1e-3
"""A planted foot or a closed chain is held if its error is under this."""
_CONTORTED_RAD = 0.6
"""A strict frame is dropped if the pelvis is turned this far from the person's."""
_HIPS_WEIGHT = 60.0
"""In 1/m^2."""
_HOMING_S = 1.0
"""The time constant with which the hips return to the person's path."""
_SINKING_S = 0.1
"""The same for their height."""
_FARTHEST_M = 0.3
"""They return no faster for being farther than this from it."""
_LONGEST_STEP = 0.5
"""The most that one step moves a joint, in radians or metres."""
_DEEPEST_M = 0.03
"""The most of an overlap that one step undoes, since its slope is only good nearby."""
_CLOSING_STEPS = 12
"""How many more steps a frame may take after its style's, to meet its hard rows."""
_MOST_DAMPING = 100.0
"""With this, a step does little but meet them."""
_LETTING_GO_S = 0.05
"""The time constant with which a projection's correction fades."""


class PassTables(NamedTuple):
    """A `FrameSolver` or a `Projector`, as kernels take it."""

    problem: Tables
    scratch: Scratch
    scene: Scene
    movable: Indices
    """As `Collisions.movable` gives it."""
    feet: Table
    """Two of `FOOT`."""
    styles: Table
    """One `STYLE`."""
    joints: Array


@kernel
def _aim_limbs(terms: Table, aims: Table, points: Array, turns: Array, leg_m: float) -> None:
    """Set each aim's target from one frame of the person."""
    for index in range(len(aims)):
        aim = aims[index]
        target = terms[_FIRST_AIM + index].target
        if aim.kind == TURN:
            target[0], target[1], target[2], target[3] = quaternion(turns[aim.a])
        elif aim.kind == HINGE_AXIS:
            target[0], target[1], target[2] = turns[aim.a, 0, 1], turns[aim.a, 1, 1], turns[aim.a, 2, 1]
        else:
            a = points[aim.a]
            b = points[aim.b]
            x, y, z = b[0] - a[0], b[1] - a[1], b[2] - a[2]
            scale = leg_m if aim.kind == REACH else 1.0 / max(math.sqrt(x * x + y * y + z * z), 1e-9)
            target[0], target[1], target[2] = scale * x, scale * y, scale * z


@kernel
def _aim_hips(term: Any, style: Any, hips: Vec, dt: float) -> None:
    """Have the hips move as the person's do, and draw them slowly back to the person's path.

    target = hips + astray - min(dt / time_constant, 1) * clip(astray),    astray = how far off it they last were
    """
    for i in range(3):
        astray = style.hips_placed[i] - style.hips_source[i] if style.started else 0.0
        homing = min(dt / (_SINKING_S if i == 2 else _HOMING_S), 1.0)
        term.target[i] = hips[i] + astray - homing * min(max(astray, -_FARTHEST_M), _FARTHEST_M)
    term.weight = _HIPS_WEIGHT * TICK_S / min(dt, TICK_S)


@kernel
def _bound(columns: Table, style: Any, joints: Array, q: Array, dt: float) -> None:
    """Keep each joint within its range, and within `max_speed * dt` of the last frame."""
    for index in range(len(columns)):
        column = columns[index]
        if column.ball_axis < 0:
            last = joints[LAST, column.slot]
            room = joints[MAX_SPEED, column.slot] * dt if style.started else math.inf
            column.low = max(column.lower, last - room)
            column.high = min(column.upper, last + room)
            q[column.slot] = min(max(q[column.slot], column.low), column.high)


@kernel
def _take_step(problem: Tables, scratch: Scratch, q: Array, damping: float, trust: float, count: int) -> float:
    """After `evaluate`, take one whole `hard_step` within `count` constraints, and return its longest part.

    No joint moves by more than `trust`. While an overlap is too deep for one step, the answer is infinite.
    """
    _, _, _, columns, work, constraints = problem
    n = len(columns)
    low = work[2 * n + LOW]
    high = work[2 * n + HIGH]
    step = work[2 * n + STEP]
    build_system(problem, q, damping)
    longest = 0.0
    for index in range(count):
        if constraints[index, GAP] < -_DEEPEST_M:
            constraints[index, GAP] = -_DEEPEST_M
            longest = math.inf
    for i in range(n):
        column = columns[i]
        is_ball = column.ball_axis >= 0
        most = _LONGEST_STEP if column.slot == len(q) + BASE_Z else trust  # The base can always rise out of the floor.
        low[i] = -most if is_ball else max(column.low - q[column.slot], -most)
        high[i] = most if is_ball else min(column.high - q[column.slot], most)
    hard_step(work, n, constraints, count, scratch)
    for i in range(n):
        longest = max(longest, abs(step[i]))
    move(columns, q, step, 1.0, q)
    return longest


@kernel
def _settle(tables: PassTables, q: Array) -> None:
    """Step until a step is short. A slow frame is damped more and more, until it only meets the hard rows.

    damping = (3^late - 1) / 2,    trust = _LONGEST_STEP * 0.75^late,    late = steps beyond the style's iterations
    """
    nodes, terms, _, columns, _, constraints = tables.problem
    style = tables.styles[0]
    for iteration in range(style.iterations + _CLOSING_STEPS):
        evaluate(nodes, terms, columns, q)
        count = place_constraints(tables.scene, q, tables.movable, constraints, 1.0, 1.0)
        late = max(iteration + 1.0 - style.iterations, 0.0)
        damping = min(0.5 * (3.0**late - 1.0), _MOST_DAMPING)
        trust = _LONGEST_STEP * 0.75**late
        if _take_step(tables.problem, tables.scratch, q, damping, trust, count) < style.tolerance:
            break
    if not style.loops:
        return
    no_constraints = int(np.int64(0))  # For a plain 0, numba would compile `_take_step` a second time.
    for _ in range(_CLOSING_STEPS):  # Where a closed chain and a clearance constraint contend, the chain wins.
        evaluate(nodes, terms, columns, q)
        widest = 0.0
        for index in range(len(terms) - style.loops, len(terms)):
            widest = max(widest, terms[index].error)
        if widest < 0.3 * _HELD_M:
            break
        _take_step(tables.problem, tables.scratch, q, _MOST_DAMPING, _LONGEST_STEP, no_constraints)


@kernel
def _accept(tables: PassTables, q: Array, contacts: Array, heights: tuple[float, float]) -> None:
    """After the nodes are placed, make this frame the last one."""
    style = tables.styles[0]
    joints = tables.joints
    for side in range(2):
        foot = tables.feet[side]
        place_corners(tables.problem.nodes[tables.problem.terms[side].node].pose, foot, contacts[side], foot.placed)
        foot.height = heights[side]
        foot.planted = contacts[side, PLANTED]
        for corner in range(4):
            for i in range(3):
                foot.source[0, corner, i] = foot.source[1, corner, i]
    for i in range(len(q)):
        joints[BEFORE, i] = joints[LAST, i] if style.started else q[i]
        joints[LAST, i] = q[i]
    style.started = 1


@kernel
def _is_held(problem: Tables, loops: int, q: Array, contacts: Array) -> bool:
    """Return whether the planted feet and the closed chains are held, with the pelvis much as the person's.

    A free base can reach almost any footprints by turning on its side, which does not count.
    """
    nodes, terms, _, columns, _, _ = problem
    held = math.isfinite(evaluate(nodes, terms, columns, q)) and terms[_FIRST_AIM].error < _CONTORTED_RAD
    for index in range(len(terms)):
        is_loop = index >= len(terms) - loops
        is_planted = index < 2 and contacts[index, PLANTED] == 1.0
        if is_loop or is_planted:
            held = held and terms[index].error < _HELD_M
    return held


@kernel
def _predict(columns: Table, style: Any, joints: Array, q: Array, dt: float) -> None:
    """Start `q` where the joints would coast to, and set one posture term that is the sum of three costs.

    (inertia * (q - coasted)^2 + drag * (q - last)^2 + rest_weight * (q - rest)^2) / 2
    inertia = stiffness * inertia_s2 / dt^2,    drag = stiffness * drag_s / dt
    """
    coast = min(dt / style.last_s, 2.0) if style.started else 0.0
    for i in range(len(q)):
        q[i] = joints[LAST, i] + coast * (joints[LAST, i] - joints[BEFORE, i])
    for index in range(len(columns)):
        column = columns[index]
        slot = column.slot
        last = joints[LAST, slot]
        inertia = joints[STIFFNESS, slot] * style.inertia_s2 / dt**2
        drag = joints[STIFFNESS, slot] * style.drag_s / dt
        column.posture_weight = joints[REST_WEIGHT, slot] + inertia + drag + 1e-9
        pull = inertia * (q[slot] - last) + joints[REST_WEIGHT, slot] * (joints[REST, slot] - last)
        column.posture = last + pull / column.posture_weight
        if joints[SWING_S, slot] > 0.0:
            column.posture = q[slot] = last + joints[SWING_SPEED, slot] * min(dt, joints[SWING_S, slot])
            column.posture_weight += _SWING_WEIGHT
            joints[SWING_S, slot] = max(joints[SWING_S, slot] - dt, 0.0)


@kernel
def solve_frames(
    tables: PassTables, aims: Table, points: Array, turns: Array, steps_s: Array, contacts: Array, rows: Array
) -> int:
    """Solve a person's frames in order. A frame that is not finite, or is dropped, gets a row of NaN.

    Stop early, and return how many frames are done, when a wound-up joint is due for review. Otherwise return zero.
    """
    nodes, terms, _, columns, _, _ = tables.problem
    feet = tables.feet
    style = tables.styles[0]
    joints = tables.joints
    for frame in range(len(rows)):
        q = rows[frame]
        dt = steps_s[frame]
        p = points[frame]
        R = turns[frame]
        contact = contacts[frame]

        _aim_limbs(terms, aims, p, R, style.leg_m)
        heights = (
            style.leg_m * (1.0 - contact[0, PLANTED]) * contact[0, HEIGHT],
            style.leg_m * (1.0 - contact[1, PLANTED]) * contact[1, HEIGHT],
        )
        for side in range(2):
            aim_foot(terms[_FIRST_FOOT_TURN + side], feet[side], style, side, p, R, contact[side])
            hold_foot(terms[side], feet[side], style, contact[side], heights[side], dt)
        above_ankles = p[PELVIS, 2] - 0.5 * (contact[0, ANKLE_HEIGHT] + contact[1, ANKLE_HEIGHT])
        height = style.leg_m * above_ankles + feet[0].stance[2]
        hips = style.stride_m * p[PELVIS, 0], style.stride_m * p[PELVIS, 1], height
        _aim_hips(terms[_HIPS_TERM], style, hips, dt)

        total = 0.0  # It is finite only if every target is.
        for index in range(len(terms)):
            total += terms[index].target[0] + terms[index].target[1] + terms[index].target[2] + terms[index].target[3]
        solved = math.isfinite(total)
        if solved:
            _predict(columns, style, joints, q, dt)
            _bound(columns, style, joints, q, dt)
            _settle(tables, q)
            solved = math.isfinite(q[-1]) and (not style.strict or _is_held(tables.problem, style.loops, q, contact))
        if not solved:
            for i in range(len(q)):
                q[i] = math.nan
                joints[BEFORE, i] = joints[LAST, i]
            continue

        place_nodes(nodes, q)
        pose = nodes[terms[_HIPS_TERM].node].pose
        at = terms[_HIPS_TERM].frame
        for i in range(3):
            style.hips_source[i] = hips[i]
            style.hips_placed[i] = pose[i, 3] + turned(pose, at[0, 3], at[1, 3], at[2, 3], i)
        _accept(tables, q, contact, heights)
        style.last_s = dt
        style.unreviewed_s += dt
        if style.unreviewed_s > _REVIEW_S:
            for i in range(len(q)):
                if joints[WATCHED, i] and abs(q[i] - joints[REST, i]) > WOUND_UP_RAD:
                    style.unreviewed_s = 0.0
                    return frame + 1
    return 0


@kernel
def _set_pins(nodes: Table, terms: Table, pins: Array) -> None:
    """Set each pin's term from one frame's (pins, PIN_FIELDS), and have the pelvis resist their turning it."""
    if len(pins):
        pelvis = terms[_FIRST_PIN + len(pins)]
        pelvis.target[0], pelvis.target[1], pelvis.target[2], pelvis.target[3] = quaternion(nodes[pelvis.node].pose)
    for index in range(len(pins)):
        term = terms[_FIRST_PIN + index]
        pin = pins[index]
        for i in range(3):
            term.frame[i, 3] = pin[i]
            term.target[i] = pin[3 + i]
        term.weight = pin[PIN_WEIGHT]
        term.huber = pin[PIN_FORCE] / max(pin[PIN_WEIGHT], 1e-9)


@kernel
def project_frames(tables: PassTables, steps_s: Array, contacts: Array, pins: Array, rows: Array) -> None:
    """Move each row in turn, as little as it takes to keep the feet, the pins, the closed chains and all limits.

    posture = row + last_correction * _LETTING_GO_S / (_LETTING_GO_S + dt),    so a correction fades rather than ends
    """
    nodes, terms, _, columns, _, _ = tables.problem
    feet = tables.feet
    style = tables.styles[0]
    joints = tables.joints
    for frame in range(len(rows)):
        q = rows[frame]
        dt = steps_s[frame]
        contact = contacts[frame]
        place_nodes(nodes, q)
        for side in range(2):
            place_corners(nodes[terms[side].node].pose, feet[side], contact[side], feet[side].source[1])
        left_m = right_m = math.inf
        for corner in range(4):
            left_m = min(left_m, feet[0].source[1, corner, 2])
            right_m = min(right_m, feet[1].source[1, corner, 2])
        heights = (1.0 - contact[0, PLANTED]) * max(left_m, 0.0), (1.0 - contact[1, PLANTED]) * max(right_m, 0.0)
        for side in range(2):
            hold_foot(terms[side], feet[side], style, contact[side], heights[side], dt)
        _set_pins(nodes, terms, pins[frame])
        kept = _LETTING_GO_S / (_LETTING_GO_S + dt) if style.started else 0.0
        for index in range(len(columns)):
            column = columns[index]
            if column.ball_axis < 0:
                slot = column.slot
                correction = joints[LAST, slot] - joints[REST, slot]
                joints[REST, slot] = q[slot]  # In this pass, REST holds the last row as it came.
                column.posture = q[slot] + kept * correction
                q[slot] += (1.0 if pins.shape[1] else kept) * correction  # A pin will ask for all of it again.
        _bound(columns, style, joints, q, dt)
        _settle(tables, q)
        place_nodes(nodes, q)
        _accept(tables, q, contact, heights)
