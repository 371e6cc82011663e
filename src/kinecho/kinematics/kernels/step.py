"""One step of the solver: a quadratic cost, within bounds, with a relaxed log barrier for each clearance constraint.

A clearance constraint is taken as linear in the step `x`: `h = gap + slope . x`. It costs `strength * B(h)`, where

    B(h) = h / reach - 1 - ln(h / reach)     from `RELAXED` times its reach up to its reach.

B is zero beyond the reach. Below that range it is the parabola that continues it, so that any step has a finite cost.

For `n` variables, `work` holds H (n rows), its factor (n rows), `WORK_ROWS` vectors, and a copy of H (n rows).
Vector `v` is `work[2 * n + v]`.
"""

import math

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel

GRADIENT = 0
"""g."""
LOW = 1
"""The least that each part of the step may be."""
HIGH = 2
"""The most."""
STEP = 3
"""x, the answer."""
_MOVE = 4
"""The change to x that is being tried."""
_SIDE = 5
"""-1 or 1 while a variable is pinned to its lower or upper bound, and else 0."""
_FIRST = 6
"""Where each row of the factor stops being zero."""
SAVED_Q = 7
"""For a caller to keep a configuration in. No step touches it."""
_TOTAL = 8
"""The sum of the Newton steps so far."""
_PULL = 9
"""The gradient after those steps, without the barriers."""
SAVED_GRADIENT = 10
"""For a caller to keep g in, since a step overwrites it."""
WORK_ROWS = 11

# The columns of `constraints`, which has one row a constraint. The table ends at the first row with no strength.
GAP = 0
"""In metres, beyond the least distance that is allowed."""
REACH = 1
"""The gap at which the barrier starts, in metres."""
STRENGTH = 2
"""In the units of the cost."""
_SAVED_GAP = 3
_ALONG = 4
"""How much the step that is being tried changes the gap."""
SLOPE = 5
"""From here on, the gap's derivative by each variable."""

RELAXED = 0.01
"""The share of its reach below which a barrier is a parabola."""
_NEWTON_STEPS = 10
"""The most that one step among barriers may take."""
_SETTLED = 0.1
"""Newton's method stops after a step that changes no gap by this share of itself."""
_BISECTIONS = 12
"""Of a line search."""


@kernel
def _newton_move(work: Array, n: int) -> None:
    """Solve `H move = -(g + H x)` for the free variables, by a Cholesky factor that skips each row's leading zeros.

    Fingers are coupled little or not at all, so most of a hand's matrix is such zeros. A pinned variable gets a row of
    the identity. The factor's diagonal is stored inverted.
    """
    g = work[2 * n + GRADIENT]
    x = work[2 * n + STEP]
    move = work[2 * n + _MOVE]
    side = work[2 * n + _SIDE]
    first = work[2 * n + _FIRST]
    has_moved = False
    for i in range(n):
        has_moved = has_moved or x[i] != 0.0
    for i in range(n):  # Factor each row, and substitute forward.
        H = work[i]
        row = work[n + i]
        if side[i] != 0.0:
            first[i] = i
            row[i] = 0.0
            move[i] = 0.0
            continue
        start = 0
        while start < i and (H[start] == 0.0 or side[start] != 0.0):
            start += 1
        first[i] = start
        square = H[i]
        total = -g[i]
        for j in range(np.uint64(start), np.uint64(i)):  # Unsigned, to spare numba its check for negative indices.
            above = work[np.uint64(n) + j]
            value = H[j]
            for c in range(np.uint64(max(start, first[j])), j):
                value -= row[c] * above[c]
            value *= above[j]
            row[j] = value
            square -= value * value
            total -= value * move[j]
        if has_moved:
            for j in range(np.uint64(n)):
                total -= H[j] * x[j]
        row[i] = 1.0 / math.sqrt(max(square, 1e-30))
        move[i] = total * row[i]
    for i in range(n - 1, -1, -1):  # Substitute backward.
        row = work[n + i]
        change = move[i] * row[i]
        move[i] = change
        for j in range(np.uint64(first[i]), np.uint64(i)):
            move[j] -= row[j] * change


@kernel
def bounded_step(work: Array, n: int) -> None:
    """Minimise `x.H.x / 2 + g.x` for `low <= x <= high`, by a primal active-set method. H is positive definite."""
    g = work[2 * n + GRADIENT]
    low = work[2 * n + LOW]
    high = work[2 * n + HIGH]
    x = work[2 * n + STEP]
    move = work[2 * n + _MOVE]
    side = work[2 * n + _SIDE]
    for i in range(n):  # Start with the variables that are on a bound pinned to it.
        x[i] = min(max(0.0, low[i]), high[i])
        side[i] = -1.0 if x[i] == low[i] else 1.0 if x[i] == high[i] else 0.0
    for _ in range(4 * n + 4):
        _newton_move(work, n)
        share = 1.0
        blocked = -1
        for i in range(n):  # Find the first bound in the way.
            room = (high[i] if move[i] > 0.0 else low[i]) - x[i]
            if abs(move[i]) * share > abs(room):
                share = abs(room / move[i])
                blocked = i
        for i in range(n):
            x[i] += share * move[i]
        if blocked >= 0:
            side[blocked] = math.copysign(1.0, move[blocked])
            x[blocked] = high[blocked] if move[blocked] > 0.0 else low[blocked]
            continue
        hardest = -1
        pull = 1e-14
        for i in range(n):  # Find the pinned variable that pulls inward hardest, and release it.
            if side[i] != 0.0 and low[i] < high[i]:
                H = work[i]
                slope = g[i]
                for j in range(np.uint64(n)):
                    slope += H[j] * x[j]
                if slope * side[i] > pull:
                    hardest = i
                    pull = slope * side[i]
        if hardest < 0:
            return
        side[hardest] = 0.0


@kernel
def barrier(h: float, reach: float) -> tuple[float, float, float]:
    """Return `B(h) = h / reach - 1 - ln(h / reach)`, its slope and its curvature, relaxed as the module describes."""
    if h >= reach:
        return 0.0, 0.0, 0.0
    knee = max(h, RELAXED * reach)
    value = knee / reach - 1.0 - math.log(knee / reach)
    slope = 1.0 / reach - 1.0 / knee
    curvature = 1.0 / (knee * knee)
    below = h - knee
    return value + below * (slope + 0.5 * curvature * below), slope + curvature * below, curvature


@kernel
def count_constraints(constraints: Array) -> int:
    """Return how many rows of the table are in use."""
    count = 0
    while count < len(constraints) and constraints[count, STRENGTH] > 0.0:
        count += 1
    return count


@kernel
def barrier_force(constraints: Array) -> float:
    """Return how hard the barriers push in all: `-sum(strength * B'(gap))`."""
    force = 0.0
    for index in range(count_constraints(constraints)):
        constraint = constraints[index]
        force -= constraint[STRENGTH] * barrier(constraint[GAP], constraint[REACH])[1]
    return force


@kernel
def add_barriers(constraints: Array, work: Array, n: int) -> None:
    """For each constraint: `g += strength B'(gap) slope`, and `H += strength B''(gap) slope slope^T`."""
    for index in range(count_constraints(constraints)):
        constraint = constraints[index]
        _, push, stiffness = barrier(constraint[GAP], constraint[REACH])
        if not stiffness:
            continue
        for i in range(n):
            slope = constraint[STRENGTH] * constraint[SLOPE + i]
            work[2 * n + GRADIENT, i] += push * slope
            if slope:
                for j in range(np.uint64(n)):
                    work[i, j] += stiffness * slope * constraint[np.uint64(SLOPE) + j]


@kernel
def _largest_change(constraints: Array, x: Array, n: int) -> float:
    """Note `slope . x` for each constraint. Return the largest that is on a barrier's curve, as a share of its gap."""
    largest = 0.0
    for index in range(count_constraints(constraints)):
        constraint = constraints[index]
        along = 0.0
        for i in range(n):
            along += constraint[SLOPE + i] * x[i]
        constraint[_ALONG] = along
        nearest = constraint[GAP] + min(along, 0.0)
        knee = RELAXED * constraint[REACH]
        if nearest < constraint[REACH] and nearest + abs(along) > knee:
            largest = max(largest, abs(along) / max(nearest, knee))
    return largest


@kernel
def _best_share(constraints: Array, slope: float, curvature: float) -> float:
    """Bisect for the share `s` of a step, up to 1, at which the cost stops falling.

    slope + s * curvature + sum(strength * along * B'(gap + s * along)) = 0
    """
    short = 0.0
    long = 1.0
    share = 1.0
    for _ in range(_BISECTIONS):
        total = slope + share * curvature
        for index in range(count_constraints(constraints)):
            constraint = constraints[index]
            along = constraint[_ALONG]
            total += constraint[STRENGTH] * along * barrier(constraint[GAP] + share * along, constraint[REACH])[1]
        if total > 0.0:
            long = share
        elif share == 1.0:
            break
        else:
            short = share
        share = 0.5 * (short + long)
    return long


@kernel
def barrier_step(work: Array, n: int, constraints: Array) -> None:
    """Minimise `x.H.x / 2 + g.x + sum(strength * B(gap + slope . x))` for `low <= x <= high`.

    This is Newton's method, with a search along each direction. g and the bounds are overwritten.
    """
    count = count_constraints(constraints)
    if count == 0:
        bounded_step(work, n)
        return
    g = work[2 * n + GRADIENT]
    low = work[2 * n + LOW]
    high = work[2 * n + HIGH]
    x = work[2 * n + STEP]
    Hx = work[2 * n + _MOVE]
    total = work[2 * n + _TOTAL]
    pull = work[2 * n + _PULL]
    saved_H = 2 * n + WORK_ROWS
    for i in range(n):
        total[i] = 0.0
        pull[i] = g[i]
        for j in range(np.uint64(n)):
            work[saved_H + i, j] = work[i, j]
    for index in range(count):
        constraints[index, _SAVED_GAP] = constraints[index, GAP]
    for _ in range(_NEWTON_STEPS):
        add_barriers(constraints, work, n)
        bounded_step(work, n)
        slope = 0.0
        curvature = 0.0
        for i in range(n):  # Take the barriers out of H again, and find how the rest of the cost changes along x.
            Hx[i] = 0.0
            for j in range(np.uint64(n)):
                work[i, j] = work[saved_H + i, j]
                Hx[i] += work[i, j] * x[j]
            slope += pull[i] * x[i]
            curvature += Hx[i] * x[i]
        settled = _largest_change(constraints, x, n) < _SETTLED
        share = 1.0 if settled else _best_share(constraints, slope, curvature)
        for i in range(n):  # Move the origin of the next Newton step to the end of this one.
            total[i] += share * x[i]
            low[i] -= share * x[i]
            high[i] -= share * x[i]
            pull[i] += share * Hx[i]
            g[i] = pull[i]
        for index in range(count):
            constraints[index, GAP] += share * constraints[index, _ALONG]
        if settled:
            break
    for i in range(n):
        x[i] = total[i]
    for index in range(count):
        constraints[index, GAP] = constraints[index, _SAVED_GAP]
