"""Leading an arm out of a pose in which it lies against itself or the table, as one does that has been limp.

The guard lets no pair that is inside its margin get nearer, and the straight way to a leader's pose mostly brings
one of them nearer. So the arm takes the velocity that is closest to the wanted one, among those that part them all:

    minimise |v - wanted|^2,    such that J v >= 0 for each pair inside its margin, where J = d distance / d q
"""

import daqp
import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.control.guard import Guard
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.limits import Limits

_INSIDE_M = 1e-4
_NEAR_M = 0.005
_NEARING_PER_S = 2.0
"""A pair that is outside its margin may lose this share of what is left, each second."""
_PARTING_M_PER_RAD = 0.004
"""The least slope, since the guard judges the real distances and `J` is only their tangent."""
_ARRIVING_S = 0.2
_NUDGE_RAD = 1e-5
_STILL_RAD_S = 0.02
_UNBOUNDED = 1e30


class Unfolder:
    """Finds the next step of one arm. It keeps nothing from tick to tick."""

    def __init__(self, collisions: Collisions, limits: Limits, joints: Indices, speed_rad_s: float) -> None:
        self._collisions = collisions
        self._joints = joints
        self._lower = limits.lower[joints]
        self._upper = limits.upper[joints]
        self._speed_rad_s = speed_rad_s

    def request(self, guard: Guard, leader: Array) -> Array | None:
        """Return the arm's next request, or None once nothing that it moves is inside a margin."""
        q = guard.position
        distances = self._distances(q)
        gaps = distances - self._collisions.margins
        if not (gaps < -_INSIDE_M).any():
            return None
        nudged = [self._distances(q + _NUDGE_RAD * row) for row in np.eye(len(q))[self._joints]]
        slopes = (np.array(nudged) - distances).T / _NUDGE_RAD
        counts = (gaps < _NEAR_M) & (np.abs(slopes).max(axis=1) > _PARTING_M_PER_RAD)
        if not (gaps[counts] < -_INSIDE_M).any():
            return None

        own = q[self._joints]
        wanted = (leader - own) / _ARRIVING_S
        wanted /= max(np.abs(wanted).max() / self._speed_rad_s, 1.0)
        room = _NEARING_PER_S * np.maximum(gaps[counts], 0.0)
        velocity = self._closest(own, wanted, slopes[counts], -room)
        speed = float(np.abs(velocity).max())
        if speed < _STILL_RAD_S:
            return own
        velocity = self._closest(own, velocity, slopes[counts], _PARTING_M_PER_RAD * speed - room)

        # Every joint changes its speed by the same share, or the guard's limits would bend the direction.
        change = velocity - guard.velocity[self._joints]
        most = 0.9 * guard.max_accel[self._joints] * guard.period_s
        change /= max(np.abs(change / most).max(), 1.0)
        return np.asarray(own + (guard.velocity[self._joints] + change) * guard.period_s)

    def _distances(self, q: Array) -> Array:
        return self._collisions.distances(q, within_m=2.0 * _NEAR_M)

    def _closest(self, q: Array, wanted: Array, slopes: Array, least: Array) -> Array:
        """Return the velocity nearest to `wanted` with `slopes @ v >= least`, or none at all if there is no such."""
        fastest = np.clip((self._upper - q) / _ARRIVING_S, 0.0, self._speed_rad_s)
        slowest = np.clip((self._lower - q) / _ARRIVING_S, -self._speed_rad_s, 0.0)
        upper = np.r_[fastest, np.full(len(least), _UNBOUNDED)]
        lower = np.r_[slowest, least]
        sense = np.zeros(len(upper), np.intc)
        found, _, status, _ = daqp.solve(np.eye(len(q)), -wanted, np.ascontiguousarray(slopes), upper, lower, sense)
        return np.asarray(found) if status > 0 else np.zeros(len(q))
