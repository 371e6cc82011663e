"""The kernels that take a humanoid through a run of frames. `follower.py` builds and checks the tables.

Each foot is held by the lowest corner of its sole, at the place where that corner was a frame before. So a planted
foot can roll and pivot, but not slide. The hold weakens as the foot lifts, until the leg just follows the person's.
"""

import math
from typing import Any

import numpy as np

from kinecho.base.arrays import Array, Indices, kernel
from kinecho.kinematics._collide import Scene, place_walls
from kinecho.kinematics._hard import Scratch, hard_step
from kinecho.kinematics._kernels import Table, Vec, evaluate, place_nodes
from kinecho.kinematics._solve import Tables, build_system, move
from kinecho.kinematics._step import GAP
from kinecho.retarget.body.contacts import ANKLE_HEIGHT, GRIP, HEIGHT, ON_TOE, PLANTED
from kinecho.retarget.body.person import ANKLE, FOOT_TURN, HIP, PELVIS, PELVIS_TURN

FIRST_FOOT_TURN, HIPS_TERM, FIRST_AIM = 2, 4, 5
"""Terms 0 and 1 hold the feet."""
BONE, REACH, TURN, HINGE_AXIS = range(4)
"""A row of `aims` is one of these and two points, or one of these and a turn."""
FOOT = np.dtype(
    [
        ("corners", "f8", (4, 3)),  # In the foot's node, front ones first.
        ("from_ankle", "f8", (4, 3)),  # The same, from the ankle of a flat foot.
        ("stance", "f8", (3,)),  # The standing ankle: from between the hips in x and y, and from the floor in z.
        ("placed", "f8", (4, 3)),  # The rest is state: the corners in the last frame,
        ("source", "f8", (2, 4, 3)),  # where the motion being followed had them then and has them now,
        ("height", "f8"),  # the height that was asked for,
        ("planted", "f8"),  # and how surely it was planted.
    ],
    align=True,
)
STYLE = np.dtype(
    [
        ("leg_m", "f8"),
        ("iterations", "i8"),
        ("tolerance", "f8"),  # A frame is solved once a step is shorter than this.
        ("strict", "i8"),  # Feet land on the person's footprints, and a frame that cannot hold them is dropped.
        ("inertia_s2", "f8"),  # Against each joint's stiffness.
        ("drag_s", "f8"),
        ("swing_weight", "f8"),
        ("hips_weight", "f8"),
        ("flat_weight", "f8"),
        ("free_weight", "f8"),
        ("flatten", "f8"),  # A planted foot tilts this much less than the person's.
        ("loops", "i8"),  # The last terms.
        ("started", "i8"),  # The rest is state.
        ("last_s", "f8"),
        ("hips_source", "f8", (3,)),
        ("hips_placed", "f8", (3,)),
    ],
    align=True,
)
LAST, BEFORE, MAX_SPEED, REST, REST_WEIGHT, STIFFNESS, ROWS = range(7)
"""The rows of `joints`, which are as long as `q`."""
Solver = tuple[Tables, Scratch, Scene, Indices, Table, Table, Array]
"""A problem, its scratch, what it must not hit, each node's column, the feet, one style, and the joints' rows."""

HELD_M = 1e-3
_TICK_S = 1 / 30
"""Weights on a change from one frame to the next are stated for this step."""
_PIN_WEIGHT, _PIN_HUBER_M, _PIVOT_BIAS_M = 1e5, 0.003, 0.003
_LONGEST_STEP, _DEEPEST_M = 0.5, 0.03
_HOMING_S, _SINKING_S, _FARTHEST_M = 1.0, 0.1, 0.3
_LETTING_GO_S = 0.05


@kernel
def _placed(pose: Array, x: float, y: float, z: float, i: int) -> float:
    return float(pose[i, 0] * x + pose[i, 1] * y + pose[i, 2] * z)


@kernel
def _place_corners(pose: Array, corners: Array, placed: Array) -> None:
    for corner in range(4):
        for i in range(3):
            placed[corner, i] = pose[i, 3] + _placed(
                pose, corners[corner, 0], corners[corner, 1], corners[corner, 2], i
            )


@kernel
def _quaternion(R: Array) -> tuple[float, float, float, float]:
    """Not of unit length."""
    if R[0, 0] + R[1, 1] + R[2, 2] > 0.0:
        return 1.0 + R[0, 0] + R[1, 1] + R[2, 2], R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1]
    if R[0, 0] >= R[1, 1] and R[0, 0] >= R[2, 2]:
        return R[2, 1] - R[1, 2], 1.0 + R[0, 0] - R[1, 1] - R[2, 2], R[0, 1] + R[1, 0], R[0, 2] + R[2, 0]
    if R[1, 1] >= R[2, 2]:
        return R[0, 2] - R[2, 0], R[0, 1] + R[1, 0], 1.0 - R[0, 0] + R[1, 1] - R[2, 2], R[1, 2] + R[2, 1]
    return R[1, 0] - R[0, 1], R[0, 2] + R[2, 0], R[1, 2] + R[2, 1], 1.0 - R[0, 0] - R[1, 1] + R[2, 2]


@kernel
def _aim_limbs(terms: Table, aims: Indices, points: Array, turns: Array, leg_m: float) -> None:
    for index in range(len(aims)):
        kind, a, b, target = aims[index, 0], aims[index, 1], aims[index, 2], terms[FIRST_AIM + index].target
        if kind == TURN:
            target[0], target[1], target[2], target[3] = _quaternion(turns[a])
        elif kind == HINGE_AXIS:
            target[0], target[1], target[2] = turns[a, 0, 1], turns[a, 1, 1], turns[a, 2, 1]
        else:
            x, y, z = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
            scale = leg_m if kind == REACH else 1.0 / max(math.sqrt(x * x + y * y + z * z), 1e-9)
            target[0], target[1], target[2] = scale * x, scale * y, scale * z


@kernel
def _aim_foot(term: Any, foot: Any, style: Any, side: int, points: Array, turns: Array, contact: Array) -> None:
    """Set a foot's orientation, and note where the person's motion puts the corners of the robot's sole."""
    R = turns[FOOT_TURN[side]]
    w, x, y, z = _quaternion(R)
    sine = max(math.sqrt(R[0, 2] ** 2 + R[1, 2] ** 2), 1e-9)
    half = 0.5 * contact[GRIP] * style.flatten * math.tanh(math.atan2(sine, R[2, 2]) / style.flatten)
    c, u, v = math.cos(half), math.sin(half) * R[1, 2] / sine, -math.sin(half) * R[0, 2] / sine
    term.target[0], term.target[1] = c * w - u * x - v * y, c * x + u * w + v * z
    term.target[2], term.target[3] = c * y + v * w - u * z, c * z + u * y - v * x
    term.weight = style.free_weight + contact[GRIP] * (style.flat_weight - style.free_weight)
    for i in range(2):
        ankle = style.leg_m * (points[PELVIS, i] + points[ANKLE[side], i] - points[HIP[side], i])
        ankle += _placed(turns[PELVIS_TURN], foot.stance[0], foot.stance[1], 0.0, i)
        for corner in range(4):
            offset = foot.from_ankle[corner]
            foot.source[1, corner, i] = ankle + _placed(R, offset[0], offset[1], offset[2], i)


@kernel
def _aim_hips(term: Any, style: Any, hips: Vec, dt: float) -> None:
    """The hips move as the person's do, and are drawn slowly back to the person's path."""
    for i in range(3):
        astray = style.hips_placed[i] - style.hips_source[i] if style.started else 0.0
        homing = min(dt / (_SINKING_S if i == 2 else _HOMING_S), 1.0)
        term.target[i] = hips[i] + astray - homing * min(max(astray, -_FARTHEST_M), _FARTHEST_M)
    term.weight = style.hips_weight * _TICK_S / min(dt, _TICK_S)


@kernel
def _hold_foot(term: Any, foot: Any, style: Any, contact: Array, height: float, dt: float) -> None:
    pivot, lowest, planted = 0, math.inf, contact[PLANTED]
    for corner in range(4):
        if not style.started:
            for i in range(3):
                foot.placed[corner, i] = foot.source[0, corner, i] = foot.source[1, corner, i]
        z = foot.placed[corner, 2] + _PIVOT_BIAS_M * contact[ON_TOE] * (-1.0 if corner < 2 else 1.0)
        if z < lowest:
            pivot, lowest = corner, z
    for i in range(3):
        term.frame[i, 3] = foot.corners[pivot, i]
        term.target[i] = foot.placed[pivot, i] + (1.0 - planted) * (foot.source[1, pivot, i] - foot.source[0, pivot, i])
        if style.strict and foot.planted < 1.0:
            term.target[i] = foot.source[1, pivot, i]
    term.target[2] = height + max(1.0 - dt / _TICK_S, 0.0) * (foot.placed[pivot, 2] - foot.height)
    odds = contact[GRIP] / max(1.0 - contact[GRIP], 1e-6)
    term.weight = min(style.swing_weight * (1.0 + odds * odds) * _TICK_S / min(dt, _TICK_S), _PIN_WEIGHT)
    term.huber = math.inf if style.strict else _PIN_HUBER_M * _PIN_WEIGHT / term.weight
    if style.strict and planted == 1.0:
        term.target[2] = 0.0


@kernel
def _bound(solver: Solver, q: Array, dt: float) -> None:
    """Keep each joint within its range, and within its speed of the last frame."""
    columns, style, joints = solver[0][3], solver[5][0], solver[6]
    for index in range(len(columns)):
        column = columns[index]
        if column.ball_axis < 0:
            last, room = joints[LAST, column.slot], joints[MAX_SPEED, column.slot] * dt if style.started else math.inf
            column.low, column.high = max(column.lower, last - room), min(column.upper, last + room)
            q[column.slot] = min(max(q[column.slot], column.low), column.high)


@kernel
def _settle(solver: Solver, q: Array) -> None:
    """Take whole Gauss-Newton steps. One that is short cannot reach a pair that is not a wall yet."""
    tables, scratch, scene, movable, _, styles, _ = solver
    nodes, terms, _, columns, work, walls = tables
    n, style = len(columns), styles[0]
    step = work[2 * n + 3]
    for iteration in range(4 * style.iterations):
        evaluate(nodes, terms, columns, q)
        build_system(tables, q, 0.0)
        count = place_walls(scene, q, movable, walls, 1.0, 1.0)
        deepest = 0.0
        for index in range(count):
            walls[index, GAP] = max(walls[index, GAP], -_DEEPEST_M)
            deepest = max(deepest, -walls[index, GAP])
        for i in range(n):
            column = columns[i]
            is_ball, value = column.ball_axis >= 0, q[column.slot]
            work[2 * n + 1, i] = -_LONGEST_STEP if is_ball else max(column.low - value, -_LONGEST_STEP)
            work[2 * n + 2, i] = _LONGEST_STEP if is_ball else min(column.high - value, _LONGEST_STEP)
        hard_step(work, n, walls, count, scratch)
        longest = 0.0
        for i in range(n):
            longest = max(longest, abs(step[i]))
        move(columns, q, step, 1.0, q)
        if longest < style.tolerance or (iteration + 1 >= style.iterations and not style.loops and deepest < 0.005):
            break


@kernel
def _accept(solver: Solver, q: Array, contacts: Array, heights: tuple[float, float]) -> None:
    """After the nodes are placed, make this frame the last one."""
    nodes, terms, feet, style, joints = solver[0][0], solver[0][1], solver[4], solver[5][0], solver[6]
    for side in range(2):
        foot = feet[side]
        _place_corners(nodes[terms[side].node].pose, foot.corners, foot.placed)
        foot.height, foot.planted = heights[side], contacts[side, PLANTED]
        for corner in range(4):
            for i in range(3):
                foot.source[0, corner, i] = foot.source[1, corner, i]
    for i in range(len(q)):
        joints[BEFORE, i], joints[LAST, i] = joints[LAST, i] if style.started else q[i], q[i]
    style.started = 1


@kernel
def _is_held(solver: Solver, q: Array, contacts: Array) -> bool:
    nodes, terms, _, columns, _, _ = solver[0]
    held = math.isfinite(evaluate(nodes, terms, columns, q))
    for index in range(len(terms)):
        if index >= len(terms) - solver[5][0].loops or (index < 2 and contacts[index, PLANTED] == 1.0):
            held = held and terms[index].error < HELD_M
    return held


@kernel
def _predict(solver: Solver, q: Array, dt: float) -> None:
    """Start where the joints would coast to. Inertia, drag and the pull to rest add up to one posture term."""
    columns, style, joints = solver[0][3], solver[5][0], solver[6]
    coast = min(dt / style.last_s, 2.0) if style.started else 0.0
    for i in range(len(q)):
        q[i] = joints[LAST, i] + coast * (joints[LAST, i] - joints[BEFORE, i])
    for index in range(len(columns)):
        column = columns[index]
        slot = column.slot
        inertia, drag = joints[STIFFNESS, slot] * style.inertia_s2 / dt**2, joints[STIFFNESS, slot] * style.drag_s / dt
        column.posture_weight = joints[REST_WEIGHT, slot] + inertia + drag + 1e-9
        pull = inertia * (q[slot] - joints[LAST, slot])
        pull += joints[REST_WEIGHT, slot] * (joints[REST, slot] - joints[LAST, slot])
        column.posture = joints[LAST, slot] + pull / column.posture_weight


@kernel
def follow(
    solver: Solver, aims: Indices, points: Array, turns: Array, steps_s: Array, contacts: Array, rows: Array
) -> None:
    """Solve a person's frames in order. A frame that is not finite, or is dropped, gets a row of NaN."""
    nodes, terms, feet, style = solver[0][0], solver[0][1], solver[4], solver[5][0]
    for frame in range(len(rows)):
        q, dt, p, R, contact = rows[frame], steps_s[frame], points[frame], turns[frame], contacts[frame]
        _aim_limbs(terms, aims, p, R, style.leg_m)
        heights = (
            style.leg_m * (1.0 - contact[0, PLANTED]) * contact[0, HEIGHT],
            style.leg_m * (1.0 - contact[1, PLANTED]) * contact[1, HEIGHT],
        )
        for side in range(2):
            _aim_foot(terms[FIRST_FOOT_TURN + side], feet[side], style, side, p, R, contact[side])
            _hold_foot(terms[side], feet[side], style, contact[side], heights[side], dt)
        above_ankles = p[PELVIS, 2] - 0.5 * (contact[0, ANKLE_HEIGHT] + contact[1, ANKLE_HEIGHT])
        hips = style.leg_m * p[PELVIS, 0], style.leg_m * p[PELVIS, 1], style.leg_m * above_ankles + feet[0].stance[2]
        _aim_hips(terms[HIPS_TERM], style, hips, dt)
        total = 0.0
        for index in range(len(terms)):
            total += terms[index].target[0] + terms[index].target[1] + terms[index].target[2] + terms[index].target[3]
        solved = math.isfinite(total)
        if solved:
            _predict(solver, q, dt)
            _bound(solver, q, dt)
            _settle(solver, q)
            solved = not style.strict or _is_held(solver, q, contact)
        if not solved:
            for i in range(len(q)):
                q[i], solver[6][BEFORE, i] = math.nan, solver[6][LAST, i]
            continue
        place_nodes(nodes, q)
        pose, at = nodes[terms[HIPS_TERM].node].pose, terms[HIPS_TERM].frame
        for i in range(3):
            style.hips_source[i], style.hips_placed[i] = (
                hips[i],
                pose[i, 3] + _placed(pose, at[0, 3], at[1, 3], at[2, 3], i),
            )
        _accept(solver, q, contact, heights)
        style.last_s = dt


@kernel
def project(solver: Solver, steps_s: Array, contacts: Array, rows: Array) -> None:
    """Move each row in turn, as little as it takes to keep the feet, the loops, the walls and the limits."""
    tables, _, _, _, feet, styles, joints = solver
    nodes, terms, columns, style = tables[0], tables[1], tables[3], styles[0]
    for frame in range(len(rows)):
        q, dt, contact = rows[frame], steps_s[frame], contacts[frame]
        place_nodes(nodes, q)
        left, right = math.inf, math.inf
        for side in range(2):
            _place_corners(nodes[terms[side].node].pose, feet[side].corners, feet[side].source[1])
        for corner in range(4):
            left, right = min(left, feet[0].source[1, corner, 2]), min(right, feet[1].source[1, corner, 2])
        heights = (1.0 - contact[0, PLANTED]) * max(left, 0.0), (1.0 - contact[1, PLANTED]) * max(right, 0.0)
        for side in range(2):
            _hold_foot(terms[side], feet[side], style, contact[side], heights[side], dt)
        kept = _LETTING_GO_S / (_LETTING_GO_S + dt) if style.started else 0.0
        for index in range(len(columns)):  # A correction fades rather than ends. REST holds the last row as it came.
            column = columns[index]
            if column.ball_axis < 0:
                slot = column.slot
                correction, joints[REST, slot] = joints[LAST, slot] - joints[REST, slot], q[slot]
                column.posture = q[slot] = q[slot] + kept * correction
        _bound(solver, q, dt)
        _settle(solver, q)
        place_nodes(nodes, q)
        _accept(solver, q, contact, heights)
