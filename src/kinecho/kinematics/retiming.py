"""The quickest timing of a path of joints that keeps every limit, and is never quicker than the path's own.

The path is a cubic spline `q(s)` in its own time `s`. The unknown is `x = (ds / dt)^2` on a fine grid, in which the
limits on acceleration are linear (Pham and Pham, arXiv 1707.07239).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from kinecho.base.arrays import Array, Flags
from kinecho.base.compiled import bind, kernel
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.kernels import least_gap
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.rate_limiter import RateLimiter

_HEADROOM = 0.97
"""The share of the speed and acceleration limits that the timing may use."""
_CELLS = 4
"""How many cells of the grid lie between two rows of the path."""
_REHEARSALS = 8
_EASED = 0.7
"""Where a rehearsal is held back, the next goes at this share of its rate."""
_EASED_S = 0.06
"""That holds for this much of the path's time, before and after."""
_LEAST_RATE = 1e-3


@dataclass(frozen=True, slots=True)
class Timed:
    """A motion from rest to rest, one row a period."""

    t: Array
    q: Array
    source_t: Array
    """The path's own time that each row shows."""
    blocked: Flags
    """Where the path is inside a clearance, which no timing cures. There `q` stops short, as a guard would."""


def retime(
    t: Array,
    q: Array,
    limits: Limits,
    period_s: float,
    collisions: Collisions | None = None,
    max_rate: Array | None = None,
) -> Timed:
    """Time the path through two or more rows of joints. `max_rate` bounds `ds / dt` at each row, and is one by default.

    With `collisions`, the motion is rehearsed through a rate limiter, and is also slowed wherever the robot could not
    brake clear of them.
    """
    if len(t) < 2 or q.shape != (len(t), len(limits.lower)):
        raise ValueError(f"Got joints of shape {q.shape} for {len(t)} times. Pass two rows or more, of every joint.")
    spline = CubicSpline(t, q, bc_type="natural")
    grid = np.interp(np.arange(_CELLS * (len(t) - 1) + 1) / _CELLS, np.arange(len(t)), t)
    rates = np.ones(len(grid)) if max_rate is None else np.interp(grid, t, max_rate).clip(_LEAST_RATE, 1.0)
    moving = np.ptp(q, axis=0) > 0.0
    pieces = np.ascontiguousarray(spline.c[:3, :, moving].transpose(1, 2, 0))
    bounds = _HEADROOM * np.ascontiguousarray(limits.table()[2:, moving])
    for _ in range(_REHEARSALS):
        squares = rates**2
        _fastest(pieces, grid, bounds, np.zeros((2 * len(bounds[0]), 3)), squares)
        source_t = _sample(grid, np.sqrt(squares), period_s)
        rows = spline(source_t).clip(limits.lower, limits.upper)
        inside = np.zeros(len(rows), np.bool_)
        held = _beyond_limits(rows, limits, period_s)
        if collisions is not None:
            held, inside = _rehearse(rows, limits, period_s, collisions)
        hasty = held & ~_near(source_t, source_t[inside])
        if not hasty.any():
            break
        rates = np.where(_near(grid, source_t[hasty]), np.maximum(_EASED * np.sqrt(squares), _LEAST_RATE), rates)
    if collisions is None or not held.any():
        return Timed(period_s * np.arange(len(rows), dtype=np.float64), rows, source_t, inside)
    rows, blocked = _enforce(rows, limits, period_s, collisions)
    blocked[: len(inside)] |= inside
    source_t = np.pad(source_t, (0, len(rows) - len(source_t)), "edge")
    return Timed(period_s * np.arange(len(rows), dtype=np.float64), rows, source_t, blocked)


def _near(times: Array, marks: Array) -> Flags:
    """Return which times are within `_EASED_S` of any of the sorted marks."""
    return np.searchsorted(marks, times + _EASED_S) > np.searchsorted(marks, times - _EASED_S)


def _sample(grid: Array, rates: Array, period_s: float) -> Array:
    """Return `s` at each period. Within a cell, `ds / dt` changes evenly from one of `rates` to the next."""
    seconds = 2.0 * np.diff(grid) / (rates[1:] + rates[:-1])
    starts = np.r_[0.0, np.cumsum(seconds)]
    t = np.minimum(period_s * np.arange(math.ceil(starts[-1] / period_s) + 1), starts[-1])
    cell = np.minimum(np.searchsorted(starts, t, "right") - 1, len(seconds) - 1)
    within_s = t - starts[cell]
    s = grid[cell] + within_s * (rates[cell] + 0.5 * within_s * np.diff(rates)[cell] / seconds[cell])
    return np.maximum.accumulate(np.minimum(s, grid[-1]))


def _beyond_limits(rows: Array, limits: Limits, period_s: float) -> Flags:
    """Return the rows that pass a limit all the same, as they may where the path bends sharply within one cell."""
    speeds = np.diff(rows, axis=0, prepend=rows[:1]) / period_s
    accels = np.diff(speeds, axis=0, prepend=0.0) / period_s
    return np.asarray(((np.abs(speeds) > limits.max_speed) | (np.abs(accels) > limits.max_accel)).any(axis=1))


def _rehearse(rows: Array, limits: Limits, period_s: float, collisions: Collisions) -> tuple[Flags, Flags]:
    """Return the rows that a rate limiter would change if it had met all before, and those inside a clearance."""
    robot = RateLimiter(limits, rows[0], collisions)
    gap_at = bind(least_gap, collisions.scene, example=(rows[0], 0.0, rows[0]))
    no_excuses = np.zeros(0)
    held = np.zeros(len(rows), np.bool_)
    inside = np.zeros(len(rows), np.bool_)
    inside[0] = gap_at(robot.position, 0.0, no_excuses) < 0.0
    for row in range(1, len(rows)):
        robot.request[:] = rows[row]
        robot.advance(period_s)
        if robot.clamps.any():
            held[row] = True
            robot.position[:] = robot.goal[:] = rows[row]
            robot.velocity[:] = (rows[row] - rows[row - 1]) / period_s
        if held[row] or inside[row - 1]:
            inside[row] = gap_at(robot.position, 0.0, no_excuses) < 0.0
    return held, inside


def _enforce(rows: Array, limits: Limits, period_s: float, collisions: Collisions) -> tuple[Array, Flags]:
    """Return what a rate limiter makes of the rows, until it has braked to rest, and where a collision held it back."""
    robot = RateLimiter(limits, rows[0], collisions)
    sent = [rows[0]]
    blocked = [False]
    for row in rows[1:]:
        robot.request[:] = row
        blocked.append(robot.advance(period_s))
        sent.append(robot.position.copy())
    robot.follow[:] = False
    while robot.velocity.any():
        blocked.append(robot.advance(period_s))
        sent.append(robot.position.copy())
    return np.array(sent), np.array(blocked)


@kernel
def _bound_cell(pieces: Array, grid: Array, bounds: Array, cell: int, rows: Array) -> tuple[int, float]:
    """Write the limits on one cell as rows `|a x - b y| <= c`, for `x` at its start and `y` at its end.

    At each end, a joint's acceleration is `q' (y - x) / (2 ds) + q'' * (x or y)`. Return how many rows there are, and a
    cap on both `x` and `y`. The cap keeps the speed limits, and the acceleration of a joint that turns back.
    """
    piece = cell // _CELLS
    ds = grid[cell + 1] - grid[cell]
    count = 0
    cap = 1.0
    for joint in range(bounds.shape[1]):
        cube, square, line = pieces[piece, joint, 0], pieces[piece, joint, 1], pieces[piece, joint, 2]
        for end in range(2):
            s = grid[cell + end] - grid[piece * _CELLS]
            slope = (3.0 * cube * s + 2.0 * square) * s + line
            bend = 6.0 * cube * s + 2.0 * square
            a = slope / (2.0 * ds) - (0.0 if end else bend)
            b = slope / (2.0 * ds) + (bend if end else 0.0)
            cap = min(cap, (bounds[0, joint] / slope) ** 2)
            if a * b > 0.0:
                rows[count, 0] = abs(a)
                rows[count, 1] = abs(b)
                rows[count, 2] = bounds[1, joint]
                count += 1
            else:
                cap = min(cap, bounds[1, joint] / abs(bend))
    return count, cap


@kernel
def _fastest(pieces: Array, grid: Array, bounds: Array, rows: Array, x: Array) -> None:
    """Lower each `x` to the highest that keeps the bounds on speed and acceleration, with none at either end.

    A pass backward finds the highest `x` from which the rest can be done, and a pass forward reaches for it.
    """
    x[0] = 0.0
    x[len(x) - 1] = 0.0
    for cell in range(len(x) - 2, -1, -1):
        count, cap = _bound_cell(pieces, grid, bounds, cell, rows)
        x[cell + 1] = min(x[cell + 1], cap)
        highest = min(x[cell], cap)
        for i in range(count):
            a, b, c = rows[i, 0], rows[i, 1], rows[i, 2]
            highest = min(highest, (c + b * x[cell + 1]) / a)
            for j in range(count):  # Row i puts a floor under y, and row j a ceiling over it.
                closing = a * rows[j, 1] - b * rows[j, 0]
                if closing > 0.0:
                    highest = min(highest, (c * rows[j, 1] + b * rows[j, 2]) / closing)
        x[cell] = highest
    for cell in range(len(x) - 1):
        count, _ = _bound_cell(pieces, grid, bounds, cell, rows)
        for i in range(count):
            x[cell + 1] = min(x[cell + 1], (rows[i, 2] + rows[i, 0] * x[cell]) / rows[i, 1])
