"""Exchanging a robot's left and right."""

from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.policies.train.tracker.model import TrainingModel

_MOST_ASYMMETRY = 0.02
"""Between a joint and its twin's mirror image: metres between their pivots, plus 1 - cos between their axes."""


class Mirror(NamedTuple):
    """In a mirror, each value of a row is another of them, times a sign."""

    twins: Indices
    signs: Array

    @staticmethod
    def of_signs(*signs: float) -> "Mirror":
        """Return the mirror of values that stay in their places."""
        return Mirror(np.arange(len(signs)), np.array(signs, float))

    @staticmethod
    def of_sides(*signs: float) -> "Mirror":
        """Return the mirror of some values for the left side, followed by the same for the right."""
        return Mirror(np.roll(np.arange(2 * len(signs)), len(signs)), np.tile(np.array(signs, float), 2))

    @staticmethod
    def joined(mirrors: list["Mirror"]) -> "Mirror":
        """Return the mirror of rows that are put side by side."""
        starts = np.cumsum([0, *(len(mirror.twins) for mirror in mirrors)])
        twins = [start + mirror.twins for start, mirror in zip(starts, mirrors, strict=False)]
        return Mirror(np.concatenate(twins), np.concatenate([mirror.signs for mirror in mirrors]))

    def among(self, columns: Indices) -> "Mirror":
        """Return the mirror of these values alone, which are in order and include their twins."""
        return Mirror(np.searchsorted(columns, self.twins[columns]), self.signs[columns])

    def __call__(self, rows: Array) -> Array:
        return rows[:, self.twins] * self.signs


def joint_mirror(model: TrainingModel) -> Mirror | None:
    """Return the mirror of the joints' angles from the A-pose, or None if the robot's two sides differ."""
    data = mujoco.MjData(model.model)
    data.qpos[:] = model.reduced(model.body.standing(model.body.humanoid.a_pose))
    mujoco.mj_kinematics(model.model, data)
    pivots = data.xanchor[1:]
    axes = data.xaxis[1:]
    alignments = (axes * (-1.0, 1.0, -1.0)) @ axes.T
    distances_m = np.linalg.norm((pivots * (1.0, -1.0, 1.0))[:, None] - pivots, axis=2)
    asymmetries = distances_m + 1.0 - np.abs(alignments)
    if asymmetries.min(axis=1).max() > _MOST_ASYMMETRY:
        return None
    twins = asymmetries.argmin(axis=1)
    return Mirror(twins, np.sign(alignments[np.arange(len(twins)), twins]))
