"""Damped least-squares inverse kinematics for one wrist, seeded from the previous answer.

Each solve minimises, within the joint limits,

    |p - p*|^2 + (L |log(R R*^T)|)^2 + damping^2 |q - q'|^2 + tether |q - q_met|^2

q' is the previous answer, drawn slightly toward a rest posture and away from the limits, so that a spare joint does
not wander. That pull is in proportion to how far the target moved, so a still target gives a still arm.

q_met is the last answer that met its target, and the tether grows from zero with the miss. Without it, an arm that
strains for a distant target winds itself into a corner, and cannot follow when the target comes back.
"""

import math

import numpy as np

from kinecho.base.arrays import Array, kernel
from kinecho.kinematics.model import Model
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_LEVER_M = 0.2
"""L: a radian of error counts as this many metres."""
_DAMPING_M = 0.01
_REST_PULL_PER_M, _LIMIT_PUSH_RAD_PER_M = 0.5, 6.0
_MAX_MOVE_M = 0.013
_MET_M, _TETHER_M = 0.002, 0.05
_ITERATIONS = 8


class DampedLeastSquares:
    STATE = ("q", "q_met", "target", "errors")

    def __init__(self, model: Model, tip: str, rest: Array) -> None:
        self.model, self.tip = model, tip
        self.problem = Problem(model, [Point(tip), Orientation(tip, weight=_LEVER_M**2)])
        self._rest = rest[self.problem.slots]
        self.q, self.q_met, self.target = rest.copy(), self._rest.copy(), Pose()
        self.errors = (0.0, 0.0)
        """How far the last answer is from its target, in metres and radians."""

    def reset(self, q: Array) -> Pose:
        """Start from `q`, and return the tip's pose there."""
        self.q[:], self.errors = q, (0.0, 0.0)
        self.target = self.model.pose(self.q, self.tip)
        return self.target

    def solve(self, T_base_target: Pose) -> Array:
        """Return the robot's configuration. The array is reused by the next call."""
        problem, (xyz, wxyz) = self.problem, T_base_target
        moved_m = math.dist(xyz, self.target.xyz) + _LEVER_M * rot.angle_between(wxyz, self.target.wxyz)
        missed_m = math.hypot(self.errors[0], _LEVER_M * self.errors[1])
        bounds, out = (problem.lower, problem.upper), (problem.posture, problem.posture_weights)
        _lean(self.q[problem.slots], self.q_met, self._rest, *bounds, moved_m, missed_m, *out)
        problem.targets[:] = (*xyz, 0.0), wxyz
        problem.solve(self.q, _ITERATIONS, 1e-4, 0.5)
        metres, radians = problem.errors.tolist()
        self.target, self.errors = T_base_target, (metres, radians)
        return self.q

    def search(self, T_base_target: Pose, starts: int) -> list[Array]:
        """Solve to convergence from the rest posture and from seeded random ones. Return every answer."""
        problem, rng = self.problem, np.random.default_rng(0)
        lower, upper = np.maximum(problem.lower, -math.pi), np.minimum(problem.upper, math.pi)
        answers = []
        for start in (self._rest, *rng.uniform(lower, upper, (starts - 1, len(lower)))):
            self.q[problem.slots], self.target = start, T_base_target
            for _ in range(100):
                self.errors = (0.0, 0.0)  # No tether.
                self.solve(T_base_target)
            answers.append(self.q.copy())
        return answers


@kernel
def _lean(
    q: Array,
    q_met: Array,
    rest: Array,
    lower: Array,
    upper: Array,
    moved_m: float,
    missed_m: float,
    posture: Array,
    weights: Array,
) -> None:
    """Fold the damping and the tether into one posture term."""
    tether = _TETHER_M * max(missed_m - _MET_M, 0.0)
    for i in range(len(q)):
        if tether == 0.0:
            q_met[i] = q[i]
        travel = upper[i] - lower[i]
        off_centre = (2.0 * q[i] - upper[i] - lower[i]) / travel if 0.0 < travel < math.inf else 0.0
        pull = _REST_PULL_PER_M * (rest[i] - q[i]) - _LIMIT_PUSH_RAD_PER_M * off_centre**3
        leaning = q[i] + min(moved_m, _MAX_MOVE_M) * pull
        weights[i] = _DAMPING_M**2 + tether
        posture[i] = leaning + tether / weights[i] * (q_met[i] - leaning)
