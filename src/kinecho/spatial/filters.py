"""The 1 euro filter (Casiez, Roussel and Vogel, CHI 2012): smooth at rest, with little lag in motion.

    alpha(f) = 1 / (1 + 1 / (2 pi f dt))
    v += alpha(f_speed) ((x - y) / dt - v)
    y += alpha(f_min + beta |v|) (x - y)

The speed is taken from the previous filtered value, as in the authors' correction of 2023.
"""

import math
from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel


@dataclass(frozen=True, slots=True)
class OneEuro:
    """The filter's settings."""

    min_cutoff_hz: float
    """Lower it to cut jitter at rest. Slow motion lags by 1 / (2 pi min_cutoff_hz)."""
    beta: float
    """Hz gained per unit of speed. Raise it to cut lag. A value for millimetres must grow 1,000-fold for metres."""
    speed_cutoff_hz: float = 1.0


class ChannelFilter:
    """Filters each of several values, such as joint angles, on its own."""

    STATE = ("values", "rates")

    def __init__(self, settings: OneEuro, size: int) -> None:
        self._settings = settings.min_cutoff_hz, settings.beta, settings.speed_cutoff_hz
        self.values = np.zeros(size)
        self.rates = np.zeros(size)

    def reset(self, values: Array) -> None:
        """Start again, at rest at those values."""
        self.values[:] = values
        self.rates[:] = 0.0

    def update(self, values: Array, dt_s: float) -> Array:
        """Return the filtered values. The array is reused by the next call."""
        if values.shape != self.values.shape:
            raise ValueError(f"Got shape {values.shape}, but the filter has {len(self.values)} channels.")
        if dt_s > 0.0:
            _filter_channels(values, self.values, self.rates, dt_s, *self._settings)
        return self.values


@kernel
def alpha(cutoff_hz: float, dt_s: float) -> float:
    """Return the share of the way to its input that a first-order filter goes in one step."""
    return 1.0 / (1.0 + 1.0 / (2.0 * math.pi * cutoff_hz * dt_s))


@kernel
def _filter_channels(x: Array, y: Array, v: Array, dt_s: float, min_hz: float, beta: float, speed_hz: float) -> None:
    """Apply the module's equations to each channel, in place."""
    for i in range(len(x)):
        v[i] += alpha(speed_hz, dt_s) * ((x[i] - y[i]) / dt_s - v[i])
        y[i] += alpha(min_hz + beta * abs(v[i]), dt_s) * (x[i] - y[i])
