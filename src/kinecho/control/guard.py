"""The only path to a robot. It knows nothing of solvers or people: it takes a request, and returns a safe command.

Every command is finite and one step ahead. It is within the position, speed and acceleration limits, and leaves room
to brake before each end of travel and before any collision. A request that is itself safe passes unchanged.
"""

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.control.reasons import Reason
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.rate_limiter import RateLimiter

CLAMPS = (Reason.NONE, Reason.NOT_FINITE, Reason.JOINT_LIMIT, Reason.SPEED_LIMIT, Reason.ACCEL_LIMIT, Reason.COLLISION)
"""The reason for each value in `Guard.clamps`."""
_TOUCHING_M = 0.005
"""How far the shapes of things that only touch may overlap."""


class Guard(RateLimiter):
    """A rate limiter that steps by exactly one period, and says why it changed a request."""

    def __init__(
        self, limits: Limits, start: Array, period_s: float, collisions: Collisions, groups: Indices | None = None
    ) -> None:
        super().__init__(limits, start, collisions, groups)
        self.period_s = period_s
        self._rates = limits.table()[2:]
        self._collisions = collisions
        self._within_m = -float(collisions.margins.min(initial=0.0))  # So that every overlap is measured.

    @property
    def max_accel(self) -> Array:
        """Each joint's limit, as it is now."""
        return np.asarray(self.tables.limits[3])

    def slow_down(self, joints: Indices, share: float) -> None:
        """Hold joints that are at rest to a share of their speed and acceleration limits."""
        self.tables[0][2:, joints] = share * self._rates[:, joints]

    def is_possible(self, q: Array) -> bool:
        """Whether a robot could be at `q`: it may touch things, but is not inside one."""
        return bool((self._collisions.distances(q, within_m=self._within_m) > -_TOUCHING_M).all())

    def clamp_reasons(self) -> dict[int, Reason]:
        """Return why the last step did not meet the request, by joint index."""
        return {joint: CLAMPS[self.clamps[joint]] for joint in self.clamps.nonzero()[0].tolist()}

    def step(self, *, through: bool = False) -> Array:
        """Return the next command for `request` and `follow`. However late, it is one period on: no burst.

        It may go `through` an obstacle only where that moves no real robot. See `Monitor.steer`.
        """
        if through:
            self.advance_through(self.period_s)
        else:
            self.advance(self.period_s)
        return self.position.copy()
