"""What the judges of a humanoid's motion share: the rate and size at which they measure, and what they are given."""

from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags

RATE_HZ = 30.0
"""Motions are judged at this rate."""
STANDARD_LEG_M = 0.859
"""The person is scaled to a leg this long."""
TOLERANCE_M = 0.01
"""An overlap, or a planted foot's height, counts beyond this."""


class Tracks(NamedTuple):
    """The robot and the person, at `RATE_HZ`."""

    t: Array
    robot: dict[str, Array]
    """(T, 3, 4): the pose of each part in the world."""
    person: dict[str, Array]
    """(T, 3): each point, above the floor and scaled to the standard leg. It is NaN where the clip has a gap."""
    contacts: dict[str, Flags]
    """When each of the person's parts bears weight. A motion that carries no contacts has none."""

    def bears(self, *parts: str) -> Flags:
        """Say when any of these parts bears weight."""
        never = np.zeros(len(self.t), bool)
        return np.array(np.any([never, *(self.contacts.get(part, never) for part in parts)], axis=0))

    def is_on_feet_alone(self) -> Flags:
        """Say when nothing but a foot, if anything, holds the person up."""
        return ~self.bears(*self.contacts.keys() - {"left_foot", "right_foot", "hand_to_hand"})


def known_mean(values: Array) -> float:
    """Return the mean without the frames that the clip lacks, or NaN if it lacks all."""
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan


def degrees_about_z(a: Array, b: Array) -> Array:
    """Return the angles between two sets of (T, 3) vectors, seen from above."""
    return np.array(np.abs(np.angle((a[:, 0] + 1j * a[:, 1]) * (b[:, 0] - 1j * b[:, 1]), deg=True)))
