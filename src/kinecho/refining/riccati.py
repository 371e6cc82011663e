"""Kernels for one step of Riccati's recursion.

They use no BLAS. Its threads wait for each other over matrices this small, and on a busy computer take far longer.
"""

import math

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel


@kernel
def add_scaled(target: Array, source: Array, scale: float) -> None:
    """Add `scale source` to `target`. Only as much of `source` is read as `target` is long."""
    if scale != 0.0:
        for k in range(len(target)):
            target[k] += scale * source[k]


@kernel
def add_squares(hessian: Array, gradient: Array, J: Array, weights: Array, errors: Array) -> None:
    """Add `J' W J` and `J' W errors` to the leading parts of a Hessian and a gradient. `W` is diagonal."""
    n = J.shape[1]
    for row in range(len(J)):
        add_scaled(gradient[:n], J[row], weights[row] * errors[row])
        for i in range(n):
            add_scaled(hessian[i][:n], J[row], weights[row] * J[row, i])


@kernel
def _add_combination(target: Array, factors: Array, rows: Array) -> None:
    """Add `factors @ rows`. Two rows at a time halve the writes, and a state has an even number of them."""
    for i in range(0, len(rows), 2):
        first = factors[i]
        second = factors[i + 1]
        for k in range(len(target)):
            target[k] += first * rows[i, k] + second * rows[i + 1, k]


@kernel
def add_future(Q: Array, q: Array, F: Array, V: Array, v: Array, VF: Array) -> None:
    """Add `F' V F` to the lower triangle of `Q`, and `F' v` to `q`. Only leading parts of `V` and `v` are read.

    `F` is the next state's derivative by `(x, u)`, and `V` and `v` expand the cost from that state on. `VF` is scratch.
    """
    VF[:] = 0.0
    for i in range(len(F)):
        _add_combination(VF[i], V[i], F)
    for i in range(len(Q)):
        _add_combination(Q[i][: i + 1], F[:, i], VF)
    _add_combination(q, v, F)


@kernel
def eliminate_command(Q: Array, q: Array, damping: Array, change: Array, gains: Array) -> float:
    """Minimise over `u`, as `u = change + gains @ x`. Return the saving, or NaN if `Q` is not positive definite.

    This is Gaussian elimination of `u`. It leaves the `V` and `v` of the cost in `x` as leading parts of `Q` and `q`.
    """
    n = gains.shape[1]
    saving = 0.0
    for i in range(len(Q) - 1, n - 1, -1):
        Q[i, i] += damping[i - n]
        if not Q[i, i] > 0.0:
            return math.nan
        saving += 0.5 * q[i] * q[i] / Q[i, i]
        for j in range(i):
            scale = -Q[i, j] / Q[i, i]
            add_scaled(Q[j][: j + 1], Q[i], scale)
            q[j] += scale * q[i]
    gains[:] = 0.0
    for i in range(n, len(Q)):
        change[i - n] = -q[i] / Q[i, i]
        add_scaled(gains[i - n], Q[i], -1.0 / Q[i, i])
        for j in range(n, i):
            change[i - n] -= Q[i, j] / Q[i, i] * change[j - n]
            add_scaled(gains[i - n], gains[j - n], -Q[i, j] / Q[i, i])
    for i in range(n):
        for j in range(i):
            Q[j, i] = Q[i, j]
    return saving
