"""Robust least squares over a whole clip, in time that grows linearly with its length.

The unknowns are each frame's, in order, and then a few that all frames share. The first make a banded matrix, and the
shared ones are eliminated from it by a Schur complement.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import solveh_banded

from kinecho.base.arrays import Array, Indices

_DAMPING = 1.0
_HALVINGS = 5
_SETTLED = 1e-3


@dataclass(frozen=True, slots=True)
class Errors:
    """An array of errors. Each costs `(weight error)^2`, or with `tolerance`, less and less beyond that much."""

    values: Array
    weights: ArrayLike
    """One over each error's usual size."""
    slopes: Sequence[tuple[Indices, ArrayLike]]
    """Pairs of unknowns and the derivatives by them. Both broadcast to the errors' shape, plus one last axis."""
    tolerance: float | None = None
    """In usual sizes: the scale of Cauchy's loss."""

    def cost(self) -> float:
        """Return the sum of the costs."""
        squares = np.square(np.multiply(self.values, self.weights))
        if self.tolerance is None:
            return float(squares.sum())
        return float(self.tolerance**2 * np.log1p(squares / self.tolerance**2).sum())

    def linearised(self, size: int) -> tuple[sparse.csr_array, Array]:
        """Return the weighted Jacobian and errors, with those beyond the tolerance weighed down."""
        weights = np.broadcast_to(np.asarray(self.weights), self.values.shape)
        if self.tolerance is not None:
            weights = weights / np.hypot(1.0, weights * self.values / self.tolerance)
        used = weights != 0.0
        pairs = [np.broadcast_arrays(unknowns, slopes, used[..., None])[:2] for unknowns, slopes in self.slopes]
        columns, slopes = (np.hstack([pair[part][used] for pair in pairs]) for part in (0, 1))
        starts = np.arange(len(columns) + 1) * columns.shape[1]
        entries = (slopes * weights[used][:, None]).ravel(), columns.ravel(), starts
        return sparse.csr_array(entries, shape=(len(columns), size)), (weights * self.values)[used]


def minimise(errors_at: Callable[[Array], Iterable[Errors]], x: Array, shared: int, iterations: int) -> Array:
    """Take Gauss-Newton steps from `x`, whose last `shared` unknowns are common to all frames."""
    errors = list(errors_at(x))
    cost = sum(each.cost() for each in errors)
    for _ in range(iterations):
        step = _step(errors, len(x), shared)
        for _ in range(_HALVINGS):
            errors = list(errors_at(x + step))
            gain = cost - sum(each.cost() for each in errors)
            if gain > 0.0:
                break
            step /= 2.0
        else:
            break
        x = x + step
        cost -= gain
        if gain < _SETTLED * cost:
            break
    return x


def _step(errors: list[Errors], size: int, shared: int) -> Array:
    jacobians, values = zip(*(each.linearised(size) for each in errors), strict=True)
    J = sparse.vstack(jacobians, format="csr")
    H = (J.T @ J).tocsr()
    gradient = J.T @ np.concatenate(values)
    own = size - shared
    entries = sparse.tril(H[:own, :own], format="coo")
    below = entries.row - entries.col
    band = np.zeros((below.max() + 1, own), order="F")
    band[below, entries.col] = entries.data
    band[0] += _DAMPING
    border = H[own:].toarray()
    solved = solveh_banded(band, np.c_[gradient[:own], border[:, :own].T], overwrite_ab=True, lower=True)
    reduced = border[:, own:] - border[:, :own] @ solved[:, 1:] + _DAMPING * np.eye(shared)
    common = np.linalg.solve(reduced, gradient[own:] - border[:, :own] @ solved[:, 0])
    return np.asarray(-np.r_[solved[:, 0] - solved[:, 1:] @ common, common])
