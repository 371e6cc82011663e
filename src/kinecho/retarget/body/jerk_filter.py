"""Smoothing a whole motion by penalising its jerk. Free fall has no jerk, so jumps keep their arc."""

import math

import numpy as np
from scipy.linalg import cholesky_banded

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel


def smoothed(rows: Array, steps_s: Array, cutoff_hz: float) -> Array:
    """Return the `x` that minimises `sum |x - rows|^2 + sum |jerk(x)|^2 / (2 pi cutoff_hz)^6`."""
    if len(rows) != len(steps_s):
        raise ValueError(f"Got {len(rows)} rows and {len(steps_s)} steps. Pass one step a row.")
    count = len(rows) - 3
    if count < 1:
        return rows
    t = np.cumsum(steps_s)
    times = [t[i : i + count] for i in range(4)]
    # The jerk is six times the third divided difference.
    stencil = [6.0 / math.prod(times[i] - times[j] for j in range(4) if j != i) for i in range(4)]
    bands = np.zeros((4, len(rows)))
    bands[0] = 1.0
    for i in range(4):
        for j in range(i, 4):
            bands[j - i, i : i + count] += stencil[i] * stencil[j] / (math.tau * cutoff_hz) ** 6
    offsets = np.ascontiguousarray(rows - rows[0])
    _substitute(np.ascontiguousarray(cholesky_banded(bands, lower=True, check_finite=False)), offsets)
    return np.asarray(rows[0] + offsets)


@kernel
def _substitute(factor: Array, x: Array) -> None:
    """Replace `x` by the solution of `L L^T y = x`, where `factor[k, i]` is `L[i + k, i]`.

    LAPACK takes one column at a time. Taking a whole row at a time is several times as fast.
    """
    count, width = x.shape
    for i in range(count):
        for column in range(width):
            x[i, column] /= factor[0, i]
        for k in range(1, min(len(factor), count - i)):
            for column in range(width):
                x[i + k, column] -= factor[k, i] * x[i, column]
    for i in range(count - 1, -1, -1):
        for k in range(1, min(len(factor), count - i)):
            for column in range(width):
                x[i, column] -= factor[k, i] * x[i + k, column]
        for column in range(width):
            x[i, column] /= factor[0, i]
