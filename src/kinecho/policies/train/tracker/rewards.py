"""The reward for following a reference: a weighted sum of `exp(-(error / tolerance)²)`, less a cost for jerks."""

from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array


class Term(NamedTuple):
    """Lengths and speeds are in lengths of the robot's leg, and angles in radians."""

    weight: float
    tolerance: float


TERMS = {
    "velocity": Term(0.25, 0.65),
    "place": Term(0.1, 0.4),
    "heading": Term(0.1, 0.3),
    "spin": Term(0.03, 1.5),
    "tilt": Term(0.1, 0.2),
    "height": Term(0.05, 0.08),
    "joints": Term(0.15, 0.16),
    "foot_places": Term(0.07, 0.25),
    "foot_heights": Term(0.15, 0.05),
}
_PER_CHANGE = 0.04
"""For the mean square of the actions' change in one step."""


def reward(errors: dict[str, Array], action_change: Array) -> Array:
    """Return each robot's reward, from 0 to 1. `errors` holds, for each term, a row for each robot."""
    earned = sum(
        term.weight * np.exp(-np.square(errors[name]).sum(axis=1) / term.tolerance**2) for name, term in TERMS.items()
    )
    return np.asarray(np.maximum(earned - _PER_CHANGE * np.square(action_change).mean(axis=1), 0.0))
