"""The only path to a robot. It knows nothing of solvers or people: it takes a request, and returns a safe command.

Every command is finite and one step ahead. It is within the position, speed and acceleration limits, and leaves room
to brake before each end of travel. A request that is itself within those limits passes unchanged.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array, kernel
from kinecho.control.reasons import Reason

CLAMPS = (Reason.NONE, Reason.NOT_FINITE, Reason.JOINT_LIMIT, Reason.SPEED_LIMIT, Reason.ACCEL_LIMIT)
_NOT_FINITE, _JOINT_LIMIT, _SPEED_LIMIT, _ACCEL_LIMIT = 1, 2, 3, 4
_ABSURD = 1e6
"""A request this large counts as infinite: the braking arithmetic would overflow on some."""


@dataclass(frozen=True, slots=True)
class Limits:
    """One entry a joint, in radians or metres."""

    lower: Array
    upper: Array
    max_speed: Array
    max_accel: Array


class Guard:
    STATE = ("position", "velocity", "goal")

    def __init__(self, limits: Limits, start: Array, period_s: float) -> None:
        """A joint that starts outside its range stays there until asked inward."""
        self._limits = np.array([limits.lower, limits.upper, limits.max_speed, limits.max_accel])
        if self._limits.shape != (4, len(start)) or not np.isfinite(start).all():
            raise ValueError(f"The guard needs {len(limits.lower)} finite starting positions, but got {start}.")
        self._period_s = period_s
        self.position, self.velocity, self.goal = start.astype(float), np.zeros(len(start)), start.astype(float)
        self.clamps = np.zeros(len(start), np.int8)
        """After a step, each joint's index into `CLAMPS`."""

    def step(self, request: Array, follow: NDArray[np.bool_]) -> Array:
        """Return the next command. Joints that do not `follow` brake and hold; all do, if a request is not finite.

        A step is always one period long, however late it comes, so there is never a burst to catch up.
        """
        if not request.shape == follow.shape == self.position.shape:
            raise ValueError(f"Got shapes {request.shape} and {follow.shape}. Pass {self.position.shape} for both.")
        _step(self._limits, request, follow, self._period_s, self.position, self.velocity, self.goal, self.clamps)
        return self.position.copy()


@kernel
def _braking_speed(distance: float, accel: float, dt: float) -> float:
    """The highest speed for this step from which, slowing by `accel * dt` a step, a joint stops within `distance`."""
    if distance == math.inf:
        return math.inf
    room = max(distance, 0.0) / (accel * dt * dt)
    steps = np.floor((math.sqrt(8.0 * room + 1.0) - 1.0) / 2.0)
    return float(accel * dt * (room / (steps + 1.0) + steps / 2.0))


@kernel
def _step(
    limits: Array,
    request: Array,
    follow: NDArray[np.bool_],
    dt: float,
    position: Array,
    velocity: Array,
    goals: Array,
    clamps: NDArray[np.int8],
) -> None:
    finite = True
    for i in range(len(request)):
        finite = finite and (abs(request[i]) < _ABSURD or not follow[i])
    for i in range(len(request)):
        q, max_speed, accel = position[i], limits[2, i], limits[3, i]
        lower, upper = min(limits[0, i], q), max(limits[1, i], q)
        active, goal, wanted = follow[i] and finite, q, 0.0
        if active:  # Move as the request moves, and close any lag no faster than it can be braked.
            goal, lag = min(max(request[i], lower), upper), goals[i] - q
            wanted = (goal - goals[i]) / dt + math.copysign(_braking_speed(abs(lag), accel, dt), lag)
        capped = min(max(wanted, -max_speed), max_speed)
        braked = min(max(capped, -_braking_speed(q - lower, accel, dt)), _braking_speed(upper - q, accel, dt))
        velocity[i] = min(max(braked, velocity[i] - accel * dt), velocity[i] + accel * dt)
        position[i] = min(max(q + velocity[i] * dt, lower), upper)

        clamps[i] = 0
        if not active:
            goal = position[i]
            if follow[i]:
                clamps[i] = _NOT_FINITE
        elif abs(position[i] - request[i]) < 1e-12:
            position[i] = goal
        elif goal != request[i] or braked != capped:
            clamps[i] = _JOINT_LIMIT
        else:
            clamps[i] = _SPEED_LIMIT if abs(velocity[i]) == max_speed else _ACCEL_LIMIT
        goals[i] = goal
