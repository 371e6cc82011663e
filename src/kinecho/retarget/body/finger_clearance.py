"""Fingers that give way: to the floor, the body, the other hand and each other.

The body is solved with its fingers at rest, so there is always room for them. Each frame then takes the finger angles

    minimise  |q - wanted|^2 + _STIFFNESS * sum min(gap(q), 0)^2,    within the joints' ranges and speeds

starting from the last frame's, so that a finger stays on the side of an obstacle that it came from.
"""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics import kernels
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Point
from kinecho.retarget.body.floating_humanoid import HIPS, FloatingHumanoid
from kinecho.retarget.terrain import Terrain

_STIFFNESS = 3e5
"""In rad^2/m^2. A finger that is held back by a radian presses in by about 0.1 mm."""
_MAX_CONSTRAINTS = 48
_ITERATIONS = 6
_FIRST_ITERATIONS = 30
"""The first frame starts from rest, which may be far off."""
_LONGEST_STEP_RAD = 0.15
"""So that no step carries a fingertip from beyond a constraint's reach to inside the other shape."""
_SETTLED_RAD = 2e-3


class FingerClearance:
    """Keeps one hand's fingers clear, frame after frame. It never reads ahead."""

    def __init__(self, floating: FloatingHumanoid, joints: list[str], terrain: Terrain | None = None) -> None:
        collisions = floating.finger_collisions
        self._problem = Problem(floating.model, [Point(HIPS)], joints, _MAX_CONSTRAINTS)
        self._collisions = terrain.added_to(collisions) if terrain else collisions
        self._movable = self._collisions.movable(self._problem)
        self._max_speeds = floating.max_speeds[self._problem.slots]
        self._last = floating.rest[self._problem.slots]
        self._started = False

    def give_way(self, row: Array, dt_s: float) -> None:
        """Change the fingers in one row of the floating humanoid's `q`, as little as it takes."""
        problem = self._problem
        wanted = row[problem.slots]
        room = self._max_speeds * dt_s if self._started else np.inf
        lower = np.maximum(problem.lower, self._last - room)
        upper = np.minimum(problem.upper, self._last + room)
        q = self._last
        for _ in range(_ITERATIONS if self._started else _FIRST_ITERATIONS):
            row[problem.slots] = q
            step = self._step(row, wanted - q, lower - q, upper - q)
            longest = np.abs(step).max()
            q = q + step * min(1.0, _LONGEST_STEP_RAD / max(longest, 1e-12))
            if longest < _SETTLED_RAD:
                break
        row[problem.slots] = self._last = q.clip(lower, upper)
        self._started = True

    def _step(self, row: Array, wanted: Array, lower: Array, upper: Array) -> Array:
        """Solve the problem with straightened gaps. Gaps that close and joints that reach a bound are held in turn."""
        table = self._problem.constraints
        count = kernels.place_constraints(self._collisions.scene, row, self._movable, table, 1.0, 1.0)
        gaps = table[:count, kernels.GAP]
        slopes = table[:count, kernels.SLOPE :]
        step = wanted.clip(lower, upper)
        is_closed = np.zeros(count, bool)
        is_free = np.ones(len(step), bool)
        for _ in range(len(step)):
            closes = (gaps + slopes @ step < 0.0) & ~is_closed
            is_beyond = (step < lower) | (step > upper)
            if not closes.any() and not is_beyond.any():
                break
            is_closed |= closes
            is_free &= ~is_beyond
            step = step.clip(lower, upper)
            J = slopes[is_closed][:, is_free]
            held_gaps = gaps[is_closed] + slopes[is_closed] @ np.where(is_free, 0.0, step)
            hessian = np.eye(J.shape[1]) + _STIFFNESS * J.T @ J
            step[is_free] = np.linalg.solve(hessian, wanted[is_free] - _STIFFNESS * J.T @ held_gaps)
        return step.clip(lower, upper)
