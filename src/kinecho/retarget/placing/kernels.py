"""The arithmetic of a path: its targets, and its Gauss-Newton system in both the joints and the placement.

A tip's target is `p = Rz(heading) p_hand + shift` and `R = Rz(heading) R_hand R_tool`. The placement's variables are
the shift, the heading, and then a turn of each tool about its own axes.
"""

import math
from typing import Any, NamedTuple

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import (
    GAP,
    GRADIENT,
    REACH,
    SLOPE,
    STRENGTH,
    Scene,
    Table,
    Tables,
    build_system,
    evaluate,
    firmness,
    place_constraints,
    quaternion_rows,
    solve,
)

HEADING = 3
TOOLS = 4
"""Where those start among the placement's variables."""
BUFFER = 0.4
"""A pair is pushed apart until its gap is this share of its reach."""
_CLEARANCE_WEIGHT = 30.0
"""Against the hardest pull of a target, a clearance then gives 0.7 mm."""
_BOX_BUFFER_M = 0.004


class Aims(NamedTuple):
    """What the tips are to do at each knot."""

    hands: Array
    """(knots, tips, 7): xyz and wxyz, before they are placed."""
    weights: Array
    """(knots, terms)."""
    place: Array
    """The shift and the heading."""
    tools: Array
    """(tips, 4): wxyz."""


class System(NamedTuple):
    """For `n` joints and `m` variables of the placement, which may be none. `linearize` adds to all of it."""

    bands: Array
    """(knots, n, 2 n + 1): each row of the joints' Hessian, from its diagonal on."""
    sides: Array
    """(1 + m, knots, n): the joints' gradient, and then their Hessian with each variable."""
    corner: Array
    """(1 + m, m): the same for the variables."""
    slopes: Array
    """(m, 3): scratch for how each variable changes one term's residual."""
    errors: Array
    """(knots, terms). Output."""
    pressed: Array
    """(knots,): how far the nearest pair is inside its buffer, or a tip outside its box. Output."""


@kernel
def _aim(terms: Table, aims: Aims, knot: int) -> None:
    """Give the terms one knot's targets and weights."""
    heading = aims.place[HEADING]
    cos, sin = math.cos(heading), math.sin(heading)
    half_cos, half_sin = math.cos(0.5 * heading), math.sin(0.5 * heading)
    for tip in range(len(aims.tools)):
        hand = aims.hands[knot, tip]
        point = terms[2 * tip].target
        point[0] = cos * hand[0] - sin * hand[1] + aims.place[0]
        point[1] = sin * hand[0] + cos * hand[1] + aims.place[1]
        point[2] = hand[2] + aims.place[2]
        w, z = half_cos * hand[3] - half_sin * hand[6], half_cos * hand[6] + half_sin * hand[3]
        x, y = half_cos * hand[4] - half_sin * hand[5], half_cos * hand[5] + half_sin * hand[4]
        tool = aims.tools[tip]
        turn = terms[2 * tip + 1].target
        turn[0] = w * tool[0] - x * tool[1] - y * tool[2] - z * tool[3]
        turn[1] = w * tool[1] + x * tool[0] + y * tool[3] - z * tool[2]
        turn[2] = w * tool[2] + y * tool[0] + z * tool[1] - x * tool[3]
        turn[3] = w * tool[3] + z * tool[0] + x * tool[2] - y * tool[1]
    for index in range(len(terms)):
        terms[index].weight = aims.weights[knot, index]


@kernel
def track(tables: Tables, aims: Aims, order: Indices, q: Array) -> float:
    """Solve knot after knot, with no regard for collisions, and return the sum of their costs.

    Each row of `order` is a knot, the knot whose joints it starts from, and how many iterations it gets.
    """
    columns = tables.columns
    tables.constraints[0, STRENGTH] = 0.0
    cost = 0.0
    for row in range(len(order)):
        knot = order[row, 0]
        for i in range(len(columns)):
            q[knot, columns[i].slot] = q[order[row, 1], columns[i].slot]
        _aim(tables.terms, aims, knot)
        cost += solve(tables, q[knot], order[row, 2], 1e-3, 0.5, 0.0)
    return cost


@kernel
def creep(tables: Tables, scene: Scene, movable: Indices, aims: Aims, q: Array, steps: int) -> None:
    """Follow the work from its first knot as a live arm would, by so many short steps a knot, each among barriers."""
    terms = tables.terms
    for knot in range(1, len(q)):
        for i in range(len(tables.columns)):
            q[knot, tables.columns[i].slot] = q[knot - 1, tables.columns[i].slot]
        _aim(terms, aims, knot)
        for _ in range(steps):
            place_constraints(scene, q[knot], movable, tables.constraints, firmness(0.0), 1.0)
            solve(tables, q[knot], 1, 0.0, 0.5, 0.0)


@kernel
def _add_placement(term: Any, index: int, movers: Table, place: Array, system: System, knot: int) -> None:
    """Add one term's share to the rows of the placement's variables. With `d` their slopes and `J` the joints':

    gradient += w d . r,    corner += w d . d,    sides += w d . J
    """
    _, sides, corner, slopes, _, _ = system
    m = len(slopes)
    for variable in range(m):
        for i in range(3):
            slopes[variable, i] = 0.0
    target = term.target
    if index % 2:
        slopes[HEADING, 2] = -1.0
        axes = quaternion_rows(target[0], -target[1], -target[2], -target[3])
        for axis in range(3):
            for i in range(3):
                slopes[TOOLS + 3 * (index // 2) + axis, i] = -axes[axis][i]
    else:
        slopes[HEADING, 0] = target[1] - place[1]
        slopes[HEADING, 1] = place[0] - target[0]
        for i in range(3):
            slopes[i, i] = -1.0
    weight = term.weight * min(1.0, term.huber / (term.error + 1e-12))
    for variable in range(m):
        x, y, z = weight * slopes[variable, 0], weight * slopes[variable, 1], weight * slopes[variable, 2]
        if x == 0.0 and y == 0.0 and z == 0.0:
            continue
        corner[0, variable] += x * term.residual[0] + y * term.residual[1] + z * term.residual[2]
        for other in range(m):
            corner[1 + other, variable] += x * slopes[other, 0] + y * slopes[other, 1] + z * slopes[other, 2]
        for row in range(term.first, term.last):
            J = movers[row].jacobian
            sides[1 + variable, knot, movers[row].column] += x * J[0] + y * J[1] + z * J[2]


@kernel
def _push(work: Array, n: int, slope: Array, depth: float, weight: float) -> float:
    """Add the cost `weight * (depth - slope . step)^2 / 2` to one knot's system, and return it for no step."""
    for i in range(n):
        if slope[i]:
            work[2 * n + GRADIENT, i] -= weight * depth * slope[i]
            for j in range(n):
                work[i, j] += weight * slope[i] * slope[j]
    return 0.5 * weight * depth * depth


@kernel
def _keep_in_box(tables: Tables, box: Array, weight: float) -> tuple[float, float]:
    """Push each tip back between the box's corners. Return the cost, and how far the farthest is outside."""
    _, terms, movers, columns, work, constraints = tables
    slope = constraints[0, SLOPE:]
    cost = 0.0
    deepest = 0.0
    for index in range(0, len(terms), 2):
        term = terms[index]
        for axis in range(3):
            point = term.point[axis]
            back = min(max(point, box[0, axis] + _BOX_BUFFER_M), box[1, axis] - _BOX_BUFFER_M) - point
            if back and term.weight:
                for i in range(len(columns)):
                    slope[i] = 0.0
                for row in range(term.first, term.last):
                    slope[movers[row].column] += math.copysign(1.0, back) * movers[row].jacobian[axis]
                cost += _push(work, len(columns), slope, abs(back), weight)
                deepest = max(deepest, abs(back))
    return cost, deepest


@kernel
def linearize(
    tables: Tables, scene: Scene, movable: Indices, box: Array, ranges: Array, aims: Aims, q: Array, system: System
) -> float:
    """Add each knot's own costs to the system, and return their sum.

    They are its terms and posture, and a square for each depth by which it is inside a pair's buffer, outside the box,
    or outside a range. `ranges` is (2, 3, n): lower, upper and weight, of the comfortable range and the utmost one.
    All but the comfortable range grow as firm as the heaviest term. The damping is half the hardest pull,
    `weight * min(error, huber)`, which stands in for the curvature that Gauss-Newton leaves out.
    """
    nodes, terms, movers, columns, work, constraints = tables
    n = len(columns)
    g = work[2 * n + GRADIENT]
    cost = 0.0
    for knot in range(len(q)):
        _aim(terms, aims, knot)
        cost += evaluate(nodes, terms, columns, q[knot])
        pull = 0.0
        heaviest = 1.0
        for index in range(len(terms)):
            term = terms[index]
            system.errors[knot, index] = term.error if term.weight else 0.0
            pull = max(pull, term.weight * min(term.error, term.huber))
            heaviest = max(heaviest, term.weight)
        build_system(tables, q[knot], 0.5 * pull)
        for index in range(len(terms) if len(system.slopes) else 0):
            _add_placement(terms[index], index, movers, aims.place, system, knot)
        boxed, deepest = _keep_in_box(tables, box, heaviest * _CLEARANCE_WEIGHT)
        cost += boxed
        for index in range(place_constraints(scene, q[knot], movable, constraints, 1.0, 1.0)):
            depth = BUFFER * constraints[index, REACH] - constraints[index, GAP]
            if depth > 0.0:
                cost += _push(work, n, constraints[index, SLOPE:], depth, heaviest * _CLEARANCE_WEIGHT)
                deepest = max(deepest, depth)
        system.pressed[knot] = deepest
        for i in range(n):
            value = q[knot, columns[i].slot]
            for bound in range(len(ranges)):
                beyond = value - min(max(value, ranges[bound, 0, i]), ranges[bound, 1, i])
                weight = ranges[bound, 2, i] * heaviest**bound if beyond else 0.0
                g[i] += weight * beyond
                work[i, i] += weight
                cost += 0.5 * weight * beyond * beyond
            system.sides[0, knot, i] += g[i]
            for j in range(i, n):
                system.bands[knot, i, j - i] += work[i, j]
    return cost
