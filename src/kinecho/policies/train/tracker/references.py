"""Every reference of a training, end to end, with what the environment looks up at each row."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array, Indices
from kinecho.policies.train.tracker.model import STEPS, TrainingModel
from kinecho.policies.train.tracker.servos import LEAD_S
from kinecho.policies.train.tracker.variations import Variation
from kinecho.sim.reference import velocities

FUTURE_ROWS = (0, 6, 16)
_LEAST_GIVEN_SHARE = 0.1
"""Of the episodes, at least this share follow a motion as it was given."""


class References:
    """Each array has a row for each step."""

    def __init__(self, model: TrainingModel, given: list[Array], varied: list[Variation]) -> None:
        """The given ones are rows of the model's `qpos`, and come first in each array."""
        motions = given + [each.qpos for each in varied]
        self.paused_s = np.concatenate([*(np.zeros(len(qpos)) for qpos in given), *(each.paused_s for each in varied)])
        self.qpos = np.vstack(motions)
        self.qvel = np.vstack([velocities(model.model, qpos) for qpos in motions])
        self.rows_left = np.concatenate([np.arange(len(qpos))[::-1] for qpos in motions])
        self.R_world_root = Rotation.from_quat(self.qpos[:, 3:7], scalar_first=True).as_matrix()
        self.heading = model.headings(self.qpos)
        self.targets = self.qpos[:, 7:] + LEAD_S * self.qvel[:, 6:]
        """The servos' targets, before any correction."""

        corners = model.sole_corners(self.qpos)
        self.depth_m = -corners[..., 2].min(axis=(1, 2)).clip(max=0.0)
        """How far the soles are in the floor."""
        rows = np.arange(len(self.qpos))
        soles = corners.mean(axis=2)
        earlier = np.where(np.roll(self.rows_left, 1) == 0, rows, rows - 1)
        self.soles = soles + (soles[earlier] - soles) / STEPS
        """As `Physics.soles` would give them."""
        self.feet = feet_from_root(self.soles, self.qpos, self.heading)
        velocity = (self.qvel[:, 0] + 1j * self.qvel[:, 1]) * np.exp(-1j * self.heading)
        turn = np.einsum("ni,ni->n", self.R_world_root[:, 2], self.qvel[:, 3:6])
        self._outlook = np.c_[self.feet.reshape(-1, 6), velocity.real, velocity.imag, turn, self.qpos[:, 2]]

        given_rows = sum(map(len, given))
        given_share = max(given_rows / len(rows), _LEAST_GIVEN_SHARE)
        chances = np.where(rows < given_rows, given_share / given_rows, (1.0 - given_share) / len(rows[given_rows:]))
        self._chances = np.cumsum(chances * np.minimum(self.rows_left * PERIOD_S, 1.0))

    def draw_starts(self, count: int, rng: np.random.Generator) -> Indices:
        """Return rows at which episodes may start. None is the last of its motion."""
        return np.asarray(np.searchsorted(self._chances, self._chances[-1] * (1.0 - rng.random(count))))

    def future(self, rows: Indices) -> Array:
        """Return the feet and the root's motion, at each of `FUTURE_ROWS` after these rows."""
        ahead = rows[:, None] + np.minimum(FUTURE_ROWS, self.rows_left[rows, None])
        return np.reshape(self._outlook[ahead], (len(rows), -1))


def feet_from_root(soles: Array, qpos: Array, heading: Array) -> Array:
    """Return (rows, 2, 3): how far each sole is ahead of the root and to its left, and how high over the floor."""
    level = soles[..., :2] - qpos[:, None, :2]
    turned = (level[..., 0] + 1j * level[..., 1]) * np.exp(-1j * heading)[:, None]
    return np.stack([turned.real, turned.imag, soles[..., 2]], axis=2)
