"""The whole-body QP: accelerations and foot wrenches that obey the dynamics, friction cones and torque limits."""

import itertools
from typing import NamedTuple

import daqp
import numpy as np

from kinecho.balance.dynamics import GRAVITY, Dynamics
from kinecho.balance.footing import Footing
from kinecho.base.arrays import Array

FRICTION = 0.6
"""Assumed of the floor. The QP keeps to the pyramid inside this cone, and while it recovers to the one around it."""
SOLE_SHARE = 0.9
"""How far toward a sole's edge its centre of pressure may go."""
TORQUE_SHARE = 0.9
"""The rest is left to the servos, between steps."""
_LEAST_LOAD = 0.08
"""The share of the robot's weight that keeps a planted foot from slipping."""
_ITERATIONS = 200
_EQUALITY = 5
_FREE = 1e30
"""How daqp marks a constraint that is an equality, and a bound that is absent."""
_PLANTED_WEIGHTS = 1e5 * np.array([1.0, 1.0, 1.0, 0.05, 0.05, 0.05])
_SWING_WEIGHTS = 1e3 * np.array([1.0, 1.0, 10.0, 0.05, 0.05, 0.05])
"""For a swinging foot, clearing the floor comes before getting there."""
_COM_WEIGHT = 1e4
_RECOVERING_COM_WEIGHT = 3000.0
"""Steps then do the braking. At the full weight, the trunk and the swinging leg would be thrown about to help."""
_WRENCH_WEIGHTS = (1.0, 1.0, 0.05, 300.0, 30.0, 300.0)
"""They share the weight between the feet, and keep the pressure near the middle of each."""


class Goals(NamedTuple):
    """The accelerations that the QP is to come near, and their bounds."""

    dofs: Array
    weights: Array
    """The weight of each of `dofs`."""
    lower: Array
    """The least acceleration of each joint."""
    upper: Array
    footing: Footing


class Solution(NamedTuple):
    """The joints' accelerations, and the torques that give them."""

    ddq: Array
    torque: Array


class WholeBodyQp:
    """The unknowns are the accelerations a, then each sole's wrench w over the robot's mass, in level axes at the sole.

        minimise    |a - dofs|² + |J a + dJ v - soles|² + |level force - com|² + |w - standing|², each with its weights
        subject to  M a + bias - J' w = (0, torques), with the torques and the joints' accelerations within limits,
                    and each w inside its friction cone.

    As daqp takes them, the bounds are those of the unknowns, then of the dynamics' rows, then of the cones' rows.
    """

    def __init__(self, dynamics: Dynamics, max_torque: Array) -> None:
        nv = dynamics.model.nv
        unknowns = nv + 12
        self._dynamics = dynamics
        self._nv = nv
        half_sizes = SOLE_SHARE * dynamics.half_length_m, SOLE_SHARE * dynamics.half_width_m
        self._cones = np.kron(np.eye(2), _wrench_cone(*half_sizes, FRICTION / np.sqrt(2.0)))
        self._recovering_cones = np.kron(np.eye(2), _wrench_cone(*half_sizes, FRICTION))
        self._A = np.zeros((nv + len(self._cones), unknowns))
        self._dynamics_rows = slice(unknowns, unknowns + nv)
        self._lower = np.full(unknowns + len(self._A), -_FREE)
        self._upper = np.full(unknowns + len(self._A), _FREE)
        self._upper[unknowns + nv :] = 0.0
        self._sense = np.zeros(len(self._upper), np.intc)
        self._sense[unknowns : unknowns + 6] = _EQUALITY  # The root has no motors.
        self._max_effort = np.r_[np.zeros(6), TORQUE_SHARE * max_torque] / dynamics.mass_kg
        self._tasks = np.zeros((14, unknowns))
        """Six rows for each sole, and two for the centre of mass."""
        self._targets = np.zeros(14)
        self._weights = np.zeros(14)
        self._diagonal = np.r_[np.zeros(nv), _WRENCH_WEIGHTS, _WRENCH_WEIGHTS]
        self._R_world_soles = np.eye(12)

    def solve(self, goals: Goals, qvel: Array, bias: Array) -> Solution | None:
        """Return None if there is no solution within the budget of iterations."""
        self._set_feet(goals.footing.planted)
        self._set_constraints(goals, bias)
        H, f = self._cost(goals, qvel)
        x, _, status, _ = daqp.solve(
            H, f, self._A, self._upper, self._lower, self._sense.copy(), iter_limit=_ITERATIONS
        )
        if status < 1 or not np.isfinite(x).all():
            return None
        joints = slice(6, self._nv)
        return Solution(x[joints], self._dynamics.mass_kg * (self._A[joints] @ x) + bias[6:])

    def _set_feet(self, planted: list[bool]) -> None:
        """Turn each wrench with its sole, and let only a planted foot bear weight."""
        for row, sole, is_planted in zip((0, 6), self._dynamics.soles, planted, strict=True):
            cos = sole.heading.real
            sin = sole.heading.imag
            force = slice(row, row + 2)
            moment = slice(row + 3, row + 5)
            self._R_world_soles[force, force] = self._R_world_soles[moment, moment] = (cos, -sin), (sin, cos)
            self._weights[row : row + 6] = _PLANTED_WEIGHTS if is_planted else _SWING_WEIGHTS
            normal_force = self._nv + row + 2
            self._lower[normal_force] = _LEAST_LOAD * GRAVITY if is_planted else 0.0
            self._upper[normal_force] = _FREE if is_planted else 1e-3

    def _set_constraints(self, goals: Goals, bias: Array) -> None:
        dynamics = self._dynamics
        nv = self._nv
        np.divide(dynamics.M, dynamics.mass_kg, out=self._A[:nv, :nv])
        self._A[:nv, nv:] = -dynamics.J_soles.T @ self._R_world_soles
        self._A[nv:, nv:] = self._recovering_cones if goals.footing.is_recovering else self._cones
        offset = bias / dynamics.mass_kg
        self._lower[self._dynamics_rows] = -self._max_effort - offset
        self._upper[self._dynamics_rows] = self._max_effort - offset
        self._lower[6:nv] = goals.lower
        self._upper[6:nv] = goals.upper

    def _cost(self, goals: Goals, qvel: Array) -> tuple[Array, Array]:
        """Return H and f, of the cost x' H x / 2 + f' x."""
        nv = self._nv
        footing = goals.footing
        self._tasks[:12, :nv] = self._dynamics.J_soles
        self._targets[:12] = footing.soles - self._dynamics.dJ_soles @ qvel
        self._tasks[12:, nv:] = self._R_world_soles[:2] + self._R_world_soles[6:8]
        self._targets[12:] = (footing.com.real, footing.com.imag)
        self._weights[12:] = _RECOVERING_COM_WEIGHT if footing.is_recovering else _COM_WEIGHT
        weighted = self._tasks.T * self._weights
        H = weighted @ self._tasks
        f = -(weighted @ self._targets)
        self._diagonal[:nv] = goals.weights
        H.ravel()[:: len(H) + 1] += self._diagonal
        f[:nv] -= goals.weights * goals.dofs
        f[nv + 2 :: 6] -= _WRENCH_WEIGHTS[2] * GRAVITY / 2.0  # Standing, each foot bears half of the weight.
        return H, f


def _wrench_cone(half_length: float, half_width: float, mu: float) -> Array:
    """Return the rows `C` with `C @ wrench <= 0` while a rectangular sole neither slides, tips nor spins.

    `mu` is the friction along each axis.
    From Caron, Pham and Nakamura, "Stability of surface contacts for humanoid robots" (2015).
    """
    X, Y = half_length, half_width
    rows: list[tuple[float, ...]] = []
    for s in (-1.0, 1.0):
        rows += [(s, 0, -mu, 0, 0, 0), (0, s, -mu, 0, 0, 0), (0, 0, -Y, s, 0, 0), (0, 0, -X, 0, s, 0)]
    for a, b, s in itertools.product((-1.0, 1.0), repeat=3):
        rows.append((a * Y, b * X, -mu * (X + Y), s * a * mu, s * b * mu, s))
    return np.array(rows)
