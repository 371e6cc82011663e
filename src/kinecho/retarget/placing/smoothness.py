"""What a path's speeds and accelerations cost, and the share of that in its Gauss-Newton system."""

import numpy as np

from kinecho.base.arrays import Array

_KNEE = 2.0


class Differences:
    """The joints' speeds or accelerations as shares of their limits: `r[k] = sum(stencil[i][k] * joints[k + i])`.

    Each row costs `weight |r|^2 / 2` up to `|r| = _KNEE`, and then linearly more. That far beyond its limits the
    robot will go slower, so smoothing must not drag it off its targets.
    """

    def __init__(self, stencil: Array, weight: float) -> None:
        self._stencil = stencil
        self._weight = weight

    @staticmethod
    def speeds(dt: Array, limits: Array, weight: float) -> "Differences":
        """Between knots that are `dt` apart. An infinite `dt` parts two stretches."""
        rate = 1.0 / dt[:, None]
        return Differences(np.array([-rate, rate]) / limits, weight)

    @staticmethod
    def accelerations(dt: Array, limits: Array, weight: float) -> "Differences":
        """At each knot but the two ends."""
        rate = 1.0 / dt[:, None]
        per_s = 2.0 / (dt[1:] + dt[:-1])[:, None]
        return Differences(np.array([rate[:-1], -rate[1:] - rate[:-1], rate[1:]]) * per_s / limits, weight)

    def add(self, joints: Array, bands: Array, gradient: Array) -> float:
        """Add to the Hessian's bands and to the gradient, and return the cost."""
        _, count, n = self._stencil.shape
        shares = np.sum([a * joints[i : i + count] for i, a in enumerate(self._stencil)], axis=0)
        lengths = np.linalg.norm(shares, axis=1, keepdims=True)
        weights = self._weight / np.maximum(lengths / _KNEE, 1.0)
        for i, a in enumerate(self._stencil):
            weighted = weights * a
            gradient[i : i + count] += weighted * shares
            for j, b in enumerate(self._stencil[i:]):
                bands[i : i + count, :, j * n] += weighted * b
        return self._weight * float(np.where(lengths > _KNEE, _KNEE * (lengths - 0.5 * _KNEE), 0.5 * lengths**2).sum())
