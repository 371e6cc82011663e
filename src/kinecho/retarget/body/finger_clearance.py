"""Moving fingers that keep clear of the ground, the body, the other hand and each other.

The body is solved with its fingers at rest. Each frame then takes the angles of the fingers and their arm that

    minimise  sum weight * (q - target)^2 + _STIFFNESS * sum min(gap(q), 0)^2,    within the ranges and speeds
    target = wanted + last_correction * _LETTING_GO_S / (_LETTING_GO_S + dt)

Fingers start from the last frame's, so that each stays on the side of an obstacle that it came from.
"""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES
from kinecho.kinematics import kernels
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Point
from kinecho.retarget.body.floating_humanoid import HIPS, FloatingHumanoid
from kinecho.retarget.terrain import Terrain
from kinecho.robots.humanoid.loops import joints_in

_STIFFNESS = 3e3
"""In rad^2/m^2. Firmer fingers chatter, since a gap's slope changes as they slide."""
_ARM_WEIGHT = 10.0
"""A finger's joint has a weight of one."""
_HELD_ARM_WEIGHT = 1e6
_LETTING_GO_S = 0.15
_MAX_CONSTRAINTS = 48
_ITERATIONS = 8
_FIRST_ITERATIONS = 30
"""The first frame starts from rest, which may be far off."""
_LONGEST_STEP_RAD = 0.15
"""So that no step carries a fingertip from beyond a constraint's reach to inside the other shape."""
_SETTLED_RAD = 2e-3


class FingerClearance:
    """Keeps one hand's fingers clear, frame after frame. It never reads ahead."""

    def __init__(self, floating: FloatingHumanoid, fingers: list[str], terrain: Terrain | None = None) -> None:
        model = floating.model
        collisions = floating.finger_collisions
        self._problem = Problem(model, [Point(HIPS)], [*_arm(floating, fingers[0]), *fingers], _MAX_CONSTRAINTS)
        self._collisions = terrain.added_to(collisions) if terrain else collisions
        self._movable = self._collisions.movable(self._problem)
        self._is_finger = np.isin(self._problem.joints, fingers)
        self._max_speeds = floating.max_speeds[self._problem.slots]
        self._last = floating.rest[self._problem.slots]
        self._correction = np.zeros(len(self._last))
        self._started = False

    def give_way(self, row: Array, dt_s: float, *, is_held: bool = False) -> None:
        """Change one row of the floating humanoid's `q` as little as it takes. A hand that `is_held` stays in place."""
        problem = self._problem
        wanted = row[problem.slots]
        target = wanted + self._correction * _LETTING_GO_S / (_LETTING_GO_S + dt_s)
        room = self._max_speeds * dt_s if self._started else np.inf
        lower = np.maximum(problem.lower, self._last - room)
        upper = np.minimum(problem.upper, self._last + room)
        weights = np.where(self._is_finger, 1.0, _HELD_ARM_WEIGHT if is_held else _ARM_WEIGHT)
        q = np.where(self._is_finger, self._last, target.clip(lower, upper))
        trust_rad = _LONGEST_STEP_RAD
        step = np.zeros(len(q))
        for _ in range(_ITERATIONS if self._started else _FIRST_ITERATIONS):
            row[problem.slots] = q
            last_step = step
            step = self._step(row, weights, target - q, lower - q, upper - q)
            if step @ last_step < 0.0:  # It has overshot.
                trust_rad /= 2.0
            longest = np.abs(step).max()
            q = q + step * min(1.0, trust_rad / max(longest, 1e-12))
            if longest < _SETTLED_RAD:
                break
        row[problem.slots] = self._last = q.clip(lower, upper)
        self._correction = self._last - wanted
        self._started = True

    def _step(self, row: Array, weights: Array, wanted: Array, lower: Array, upper: Array) -> Array:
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
            hessian = np.diag(weights[is_free]) + _STIFFNESS * J.T @ J
            step[is_free] = np.linalg.solve(hessian, (weights * wanted)[is_free] - _STIFFNESS * J.T @ held_gaps)
        return step.clip(lower, upper)


def _arm(floating: FloatingHumanoid, finger: str) -> list[str]:
    """Return the hinges and slides of the arm that carries a finger, other than those in a closed chain."""
    humanoid = floating.humanoid
    side = next(side for side in SIDES if finger in humanoid.groups.get(f"{side}_hand", ()))
    looped = {joint for loop in humanoid.loops for joint in joints_in(floating.model, loop)}
    free = set(humanoid.groups.get(f"{side}_arm", ())) - looped
    return [joint.name for joint in floating.scalars if joint.name in free]
