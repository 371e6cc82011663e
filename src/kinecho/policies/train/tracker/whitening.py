"""Scaling a network's inputs so that they are uncorrelated and of one size, which makes it learn sooner."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array

Floats = NDArray[np.float32]
_LEAST_DEVIATION = 0.02
_RIDGE = 0.3
"""Added to each variance of the standardised inputs, so that a direction in which they hardly vary stays small."""


class Whitening(NamedTuple):
    """`(inputs - mean) @ matrix`. It is fixed once, so it can be folded into a network's first layer."""

    mean: Floats
    matrix: Floats

    @staticmethod
    def fit(samples: Array) -> "Whitening":
        """Return the ZCA whitening of these rows."""
        mean = samples.mean(axis=0)
        deviations = np.maximum(samples.std(axis=0), _LEAST_DEVIATION)
        variances, axes = np.linalg.eigh(np.cov((samples - mean) / deviations, rowvar=False))
        matrix = (axes / np.sqrt(variances + _RIDGE)) @ axes.T / deviations[:, None]
        return Whitening(mean.astype(np.float32), matrix.astype(np.float32))

    def __call__(self, inputs: Array) -> Floats:
        return (inputs.astype(np.float32) - self.mean) @ self.matrix
