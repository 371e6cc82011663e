"""Damped least-squares inverse kinematics for one wrist, seeded from the previous answer.

Each solve minimises, within the joint limits,

    |p - p*|^2 + (L |log(R R*^T)|)^2 + damping^2 |q - q'|^2

where q' is the previous answer, drawn slightly toward a rest posture so that a spare joint does not wander. That pull
is in proportion to how far the target moved, so a still target gives a still arm.
"""

import math

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_LEVER_M = 0.2
"""L: a radian of error counts as this many metres."""
_DAMPING_M = 0.01
_REST_PULL_PER_M = 1.5
_MAX_REST_PULL = 0.02
_ITERATIONS = 8


class DampedLeastSquares:
    STATE = ("q", "target")

    def __init__(self, model: Model, tip: str, rest: Array) -> None:
        self.model, self.tip = model, tip
        self.problem = Problem(model, [Point(tip), Orientation(tip, weight=_LEVER_M**2)])
        self.problem.posture_weights[:] = _DAMPING_M**2
        self._rest = rest[self.problem.slots]
        self.q, self.target = rest.copy(), Pose()

    @property
    def errors(self) -> tuple[float, float]:
        """How far the last answer is from its target, in metres and radians."""
        metres, radians = self.problem.errors.tolist()
        return metres, radians

    def reset(self, q: Array) -> Pose:
        """Start from `q`, and return the tip's pose there."""
        self.q[:] = q
        self.target = self.model.pose(self.q, self.tip)
        return self.target

    def solve(self, T_base_target: Pose) -> Array:
        """Return the robot's configuration. The array is reused by the next call."""
        problem, (xyz, wxyz) = self.problem, T_base_target
        moved_m = math.dist(xyz, self.target.xyz) + _LEVER_M * rot.angle_between(wxyz, self.target.wxyz)
        seed = self.q[problem.slots]
        problem.posture[:] = seed + min(_REST_PULL_PER_M * moved_m, _MAX_REST_PULL) * (self._rest - seed)
        problem.targets[:] = (*xyz, 0.0), wxyz
        problem.solve(self.q, _ITERATIONS, 1e-4, 0.5)
        self.target = T_base_target
        return self.q

    def search(self, T_base_target: Pose, starts: int) -> list[Array]:
        """Solve to convergence from the rest posture and from seeded random ones. Return every answer."""
        problem, rng = self.problem, np.random.default_rng(0)
        lower, upper = np.maximum(problem.lower, -math.pi), np.minimum(problem.upper, math.pi)
        answers = []
        for start in (self._rest, *rng.uniform(lower, upper, (starts - 1, len(lower)))):
            self.q[problem.slots], self.target = start, T_base_target
            for _ in range(100):
                self.solve(T_base_target)
            answers.append(self.q.copy())
        return answers
