"""A figure over time, thinned so that it is small enough to store and still has every peak."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from kinecho.base.arrays import Array, Flags
from kinecho.base.schema import Document

MAX_POINTS = 1024
"""A longer curve keeps only the highest value of each of this many stretches, at that value's own time."""


class Curve(Document):
    """A figure over time, in which higher is worse."""

    name: str
    unit: str
    tolerance: float = Field(gt=0.0)
    """A moment above this is worth a look. It need not spoil the whole."""
    t: list[float]
    values: list[float | None]
    """None where the figure does not apply, such as a foot's sliding while it is in the air."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.t) != len(self.values):
            raise ValueError("it has not one value for each time")
        return self

    @staticmethod
    def of(name: str, unit: str, tolerance: float, t: Array, values: Array) -> "Curve":
        """Return the curve of one value for each time. NaN is a gap."""
        rows = _highest_rows(values, math.ceil(len(values) / MAX_POINTS) or 1)
        kept = [value if math.isfinite(value) else None for value in np.round(values[rows], 2).tolist()]
        return Curve(name=name, unit=unit, tolerance=tolerance, t=np.round(t[rows], 4).tolist(), values=kept)

    @property
    def peak(self) -> tuple[float, float] | None:
        """The time of the first highest value, and that value. None if it has none."""
        known = [(at_s, value) for at_s, value in zip(self.t, self.values, strict=True) if value is not None]
        return max(known, key=lambda point: point[1], default=None)


class Peaks:
    """Collects a curve from a stream of any length, in a fixed amount of memory."""

    def __init__(self, name: str, unit: str, tolerance: float) -> None:
        self._name = name
        self._unit = unit
        self._tolerance = tolerance
        self._t: list[float] = []
        self._values: list[float] = []
        self._stretch = 1
        """How many values each point stands for."""
        self._room = 0
        """How many more the last point takes."""

    def add(self, at_s: float, value: float) -> None:
        """Take the next value. NaN is a gap."""
        if not self._room:
            if len(self._t) == 2 * MAX_POINTS:
                self._halve()
            self._t.append(at_s)
            self._values.append(value)
            self._room = self._stretch
        elif value > self._values[-1] or math.isnan(self._values[-1]):
            self._t[-1] = at_s
            self._values[-1] = value
        self._room -= 1

    def curve(self) -> Curve:
        """Return the curve so far."""
        return Curve.of(self._name, self._unit, self._tolerance, np.array(self._t), np.array(self._values))

    def _halve(self) -> None:
        rows = _highest_rows(np.array(self._values), 2).tolist()
        self._t = [self._t[row] for row in rows]
        self._values = [self._values[row] for row in rows]
        self._stretch *= 2


def runs(flags: Flags) -> list[tuple[int, int]]:
    """Return the first and the last row of each stretch in which a flag is set."""
    edges = np.flatnonzero(np.diff(np.r_[False, flags, False])).tolist()
    return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]


def _highest_rows(values: Array, stretch: int) -> np.ndarray:
    """Return the row of the highest value among each `stretch` rows."""
    padded = np.full(math.ceil(len(values) / stretch) * stretch, -np.inf)
    padded[: len(values)] = np.where(np.isnan(values), -np.inf, values)
    return np.asarray(np.arange(0, len(padded), stretch) + padded.reshape(-1, stretch).argmax(axis=1))
