"""A place where a person's foot bears on the ground. Lengths are in legs."""

from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.body.stances import Stance, bearing
from kinecho.retarget.body.person import PELVIS, Person

LEVEL = np.zeros(2)
"""The gradient of level ground."""
SAME_LEVEL = 0.045
"""Footholds whose heights differ by less than this are on one surface."""
LEANING = 0.12
"""A knee, a hip or a wrist that is this near a surface may bear the body while the feet dangle."""


class Foothold(NamedTuple):
    """A stance, and the plane that it is on."""

    stance: Stance
    height: float
    """Of the plane, under the stance's middle."""
    gradient: Array = LEVEL

    def height_at(self, xy: Array) -> Array:
        """Return the plane's height at (..., 2) places."""
        return np.asarray(self.height + (xy - self.stance.middle[:2]) @ self.gradient)

    @property
    def own_height(self) -> float:
        """As `height`, but of the parallel plane on which the person's sole rests. A capture is never exact."""
        stance = self.stance
        tilt = float((stance.toe - stance.middle)[:2] @ self.gradient)
        return float(min(stance.heel[2] + tilt, stance.toe[2] - tilt))


def borne_stances(stances: list[Stance], person: Person) -> list[Stance]:
    """Return those of a person's stances that must bear weight."""
    others = person.undersides()[..., 2].min(axis=1)
    return bearing(stances, person.sole_ends(), person.points[:, PELVIS], others, person.step_s)
