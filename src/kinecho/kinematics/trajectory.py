"""Gauss-Newton over many frames at once: each frame's own cost, plus the joints' accelerations between frames.

The Hessian is block-banded, and is factored in overlapping windows, so time and memory grow only with the length.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.kernels import (
    GRADIENT,
    Scene,
    Tables,
    add_barriers,
    build_system,
    evaluate,
    firmness,
    move,
    place_constraints,
)
from kinecho.kinematics.problem import Problem

WINDOW = 1000
"""How many frames are solved at once."""
OVERLAP = 100
"""How many of them the next window solves again."""
_PINNED = 1e12
"""The stiffness that keeps a variable where it is."""
_STIFFEST = 1e6
"""How many times its first weight the cost of passing a limit may grow to."""


@dataclass(frozen=True, slots=True)
class Frames:
    """What a problem's `targets`, `weights` and `posture` are at each time."""

    t: Array
    targets: Array
    weights: Array
    posture: Array


@dataclass(frozen=True, slots=True)
class Smoothing:
    """One entry a column. A frame costs `weights * acceleration^2 / 2`, and steeply more beyond the limits."""

    weights: Array
    max_speed: Array
    max_accel: Array


def solve_trajectory(
    problem: Problem, collisions: Collisions, frames: Frames, smoothing: Smoothing, q: Array, iterations: int
) -> None:
    """Improve `q`, one row a frame, in place. Times must increase. Each step is at most the problem's `max_steps`."""
    n = len(problem.slots)
    movable = collisions.movable(problem)
    shapes = q.shape[1:], frames.targets.shape[1:], frames.weights.shape[1:], frames.posture.shape[1:]
    if shapes != (problem.model.q0.shape, problem.targets.shape, problem.weights.shape, (n,)):
        raise ValueError(f"Got rows of shapes {shapes}, which do not fit the problem.")
    if not len(q) == len(frames.t) == len(frames.targets) == len(frames.weights) == len(frames.posture):
        raise ValueError("Pass one row a frame in every array.")
    for rows in windows(len(q)):
        aims = frames.targets[rows].copy(), frames.weights[rows].copy(), frames.posture[rows].copy()
        window = q[rows]
        dt = np.diff(frames.t[rows])
        stiffness = np.zeros((2, len(window), n))
        for _ in range(iterations):
            bands = np.zeros((len(window), n, 2 * n + 1))
            g = np.zeros((len(window), n))
            _linearize(problem.tables, collisions.scene, movable, *aims, window, bands, g)
            _smooth(_steps(problem, window), dt, smoothing, stiffness, bands, g)
            values = window[:, problem.slots]
            pinned = ((values <= problem.lower) & (g > 0.0)) | ((values >= problem.upper) & (g < 0.0))
            if rows.start:
                pinned[:2] = True  # These join on to the window before.
            bands[:, :, 0] += np.where(pinned, _PINNED, 0.0)
            flat = bands.reshape(-1, 2 * n + 1).T
            step = solveh_banded(flat, -g.ravel(), overwrite_ab=True, lower=True, check_finite=False).reshape(-1, n)
            step /= np.maximum(np.abs(step / problem.max_steps).max(axis=1, keepdims=True), 1.0)
            _move_rows(problem.tables, step, window)


def windows(count: int) -> Iterator[slice]:
    """Yield the runs of frames that are solved in turn."""
    for start in range(0, max(count - OVERLAP, 1), WINDOW - OVERLAP):
        yield slice(start, start + WINDOW)


def _steps(problem: Problem, q: Array) -> Array:
    """Return each column's change from one frame to the next. A ball's is its turn, in its own frame."""
    steps = np.diff(q[:, problem.slots], axis=0)
    if not len(steps):
        return steps
    for column in np.flatnonzero(problem.tables.columns["ball_axis"] == 0):
        turns = Rotation.from_quat(q[:, problem.slots[column] :][:, :4], scalar_first=True)
        steps[:, column : column + 3] = (turns[:-1].inv() * turns[1:]).as_rotvec()
    return steps


def _smooth(steps: Array, dt: Array, smoothing: Smoothing, stiffness: Array, bands: Array, g: Array) -> None:
    """Add the costs of speed and acceleration. Wherever a limit is passed, that cost stiffens, and stays so."""
    rate = 1.0 / dt[:, None]
    speed = steps * rate
    braking = smoothing.weights * (smoothing.max_accel / smoothing.max_speed) ** 2
    weights = _stiffen(stiffness[0], np.abs(speed) / smoothing.max_speed, braking)
    _add_differences(speed, weights, (-rate, rate), bands, g)

    per_s = 2.0 / (dt[1:] + dt[:-1])[:, None]
    accel = np.diff(speed, axis=0) * per_s
    weights = _stiffen(stiffness[1], np.abs(accel) / smoothing.max_accel, smoothing.weights) + smoothing.weights
    stencil = rate[:-1] * per_s, -(rate[1:] + rate[:-1]) * per_s, rate[1:] * per_s
    _add_differences(accel, weights, stencil, bands, g)


def _stiffen(stiffness: Array, excess: Array, least: Array) -> Array:
    """Where `excess` is over one, set `stiffness = (stiffness + least) * min(excess, 2)^2`. Return its rows in use."""
    used = stiffness[: len(excess)]
    grown = np.minimum(used + least, _STIFFEST * least) * np.minimum(excess, 2.0) ** 2
    used[:] = np.where(excess > 1.0, grown, used)
    return used


def _add_differences(values: Array, weights: Array, stencil: tuple[Array, ...], bands: Array, g: Array) -> None:
    """Add the cost `weights * values^2 / 2` to the system, where `values[t] = sum(stencil[i][t] * q[t + i])`."""
    count, n = values.shape
    for i, a in enumerate(stencil):
        g[i : i + count] += weights * a * values
        for j, b in enumerate(stencil[i:]):
            bands[i : i + count, :, j * n] += weights * a * b


@kernel
def _linearize(
    tables: Tables,
    scene: Scene,
    movable: Indices,
    targets: Array,
    weights: Array,
    posture: Array,
    q: Array,
    bands: Array,
    g: Array,
) -> None:
    """Write each frame's own H into `bands`, and its g.

    damping = max(weight * min(error, huber)) / 2,    over the terms, which keeps whole steps stable out of reach
    """
    nodes, terms, _, columns, work, constraints = tables
    n = len(columns)
    for frame in range(len(q)):
        for index in range(len(terms)):
            terms[index].weight = weights[frame, index]
            for i in range(4):
                terms[index].target[i] = targets[frame, index, i]
        for i in range(n):
            columns[i].posture = posture[frame, i]
        evaluate(nodes, terms, columns, q[frame])
        pull = 0.0
        for index in range(len(terms)):
            pull = max(pull, terms[index].weight * min(terms[index].error, terms[index].huber))
        build_system(tables, q[frame], 0.5 * pull)
        if len(constraints):
            place_constraints(scene, q[frame], movable, constraints, firmness(pull), 1.0)
            add_barriers(constraints, work, n)
        for i in range(n):
            g[frame, i] = work[2 * n + GRADIENT, i]
            for j in range(i, n):
                bands[frame, i, j - i] = work[i, j]


@kernel
def _move_rows(tables: Tables, steps: Array, q: Array) -> None:
    """Set `q = clip(q + steps, lower, upper)` for each frame."""
    columns = tables.columns
    for i in range(len(columns)):
        columns[i].low = columns[i].lower
        columns[i].high = columns[i].upper
    for frame in range(len(q)):
        move(columns, q[frame], steps[frame], 1.0, q[frame])
