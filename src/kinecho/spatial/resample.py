"""Rows of values over time, with gaps or at another rate."""

import numpy as np

from kinecho.base.arrays import Array


def resample(t: Array, rows: Array, at: Array) -> Array:
    """Interpolate each column linearly."""
    columns = rows.reshape(len(t), -1).T
    return np.array([np.interp(at, t, column) for column in columns]).T.reshape(len(at), *rows.shape[1:])


def bridge(t: Array, rows: Array) -> Array:
    """Replace rows that hold NaN by a line between their neighbours. At least one row must be whole."""
    whole = np.isfinite(rows).all(axis=1)
    return np.where(np.reshape(whole, (-1, 1)), rows, resample(t[whole], rows[whole], t))


def hold(rows: Array, first: Array) -> Array:
    """Replace rows that hold NaN by the last whole one, or by `first`."""
    whole = np.isfinite(rows).all(axis=1)
    return np.vstack([first, rows])[np.maximum.accumulate(np.where(whole, np.arange(1, len(rows) + 1), 0))]
