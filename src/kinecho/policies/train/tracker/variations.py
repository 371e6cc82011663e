"""New references made from a few given ones, so that a controller learns more than those.

A variation plays the gaits at a changing pace and stride, goes from one to another where they are alike, turns, sways,
stands, sets off again, and may be paused in mid-stride. It changes the feet and not the joints, so that each step
stays a clean one.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.policies.train.tracker import gaits
from kinecho.policies.train.tracker.gaits import FOOT_AHEAD, FOOT_LEFT, FOOT_LIFT, FOOT_YAW, Gaits, feet_of
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.rig.new.humanoid import home_pose

ROWS = 500
_PACE = (0.75, 1.45)
_STRIDE = (0.0, 1.2)
_LIFT = (0.7, 1.6)
"""Factors on what was given."""
_STANDING_SHARE = 0.15
_BACKWARD_SHARE = 0.1
_BACKWARD_STRIDE = 0.6
_TURN_LOST = 0.72
"""At a full stride, a turn is slower by this share."""
_TURN_RAD_S = 1.7
_SIDEWAYS = 0.08
_WIDTH = 0.025
_AHEAD = 0.025
_LEAN_RAD = 0.05
_TWIST_RAD = 0.17
_WAIST_RAD = 0.08
_SURGE = 0.015
_WIGGLE_RAD = 0.06
_STUMBLE = 0.08
_TOES_RAD = 0.1
_ARM_RAD = 0.25
"""From `_TURN_RAD_S` on, these are standard deviations. Lengths are in those of the leg."""
_MOST_CROUCH = 0.05
_HELD_ROWS = (60, 200)
_CHANGE_ROWS = 12.0
"""A pace, a stride or a turn is held for so long, and then changed under a Gaussian of this deviation."""
_TREMOR_ROWS = 7.0
_JOIN_ROWS = 8.0
"""The time constant with which the gap between two gaits is closed."""
_RUN_ROWS = 40
"""After a join, at least so many rows are left of the gait, if any gait is that long."""
_CANDIDATES = 200
_TRAVELLING = 0.4
"""The speed from which a row counts as walking."""
_TRAVELLING_SHARE = 0.85
"""Of the variations, so many begin in such a row, however few of those there are. Walking is the harder to learn."""
_LIFTED = 0.015
"""A foot that is this high is free to move."""
_STANCE_S = 0.6
_SWING_S = 0.1
_CREEP_S = 2.0
"""The time constants with which a foot catches up with the steering: in the air, and on the ground."""
_PAUSED_SHARE = 0.7
_PAUSE_AT_ROWS = (100, 400)
_PAUSED_ROWS = 100
_BRAKING_S = 0.35
BLEND_S = 1.0
"""From a pause to standing."""


class Variation(NamedTuple):
    """One reference."""

    qpos: Array
    paused_s: Array
    """For each row, how long ago it was paused, or zero."""


class Variations:
    """Draws references of up to `ROWS` rows."""

    def __init__(self, model: TrainingModel, motions: list[Array], rng: np.random.Generator) -> None:
        """`motions` are rows of the model's `qpos`."""
        self._model = model
        self._rng = rng
        self._gaits = Gaits(model)
        own = list(map(self._gaits.of, motions))
        own += self._gaits.mirrored(own)
        self._rows = np.vstack(own)
        self._rows_left = np.concatenate([np.arange(len(gait))[::-1] for gait in own])
        self._entries = np.flatnonzero(self._rows_left >= min(_RUN_ROWS, self._rows_left.max()))
        travels = np.hypot(*self._rows[self._entries, : gaits.TURN].T) > _TRAVELLING * model.leg_m
        kind_sizes = np.where(travels, travels.sum(), (~travels).sum())
        chances = np.where(travels, _TRAVELLING_SHARE, 1.0 - _TRAVELLING_SHARE) / kind_sizes
        self._chances = chances / chances.sum()
        legs = gaits.JOINTS.start + model.corrected
        soon = np.vstack([gait[:, legs] + 5.0 * np.gradient(gait[:, legs], axis=0) for gait in own])
        self._looks = np.c_[self._rows[:, legs], soon, 0.3 * self._rows[:, gaits.RATES]]
        """Two rows that are near in these can be joined."""
        self._arms = np.setdiff1d(np.arange(gaits.JOINTS.start, self._rows.shape[1]), legs)
        groups = model.body.humanoid.groups
        in_legs = np.isin(model.body.joint_names, groups["left_leg"] + groups["right_leg"])[model.joints]
        self._waist = np.setdiff1d(legs, gaits.JOINTS.start + np.flatnonzero(in_legs))
        self._straight = self._gaits.standing(model.body.humanoid.a_pose)
        self._bent = self._gaits.standing(home_pose(model.body))

    def draw(self) -> Variation:
        """Return a new one."""
        rng = self._rng
        played = self._played(self._held(rng.uniform(*_PACE, ROWS)) * (1.0 + self._tremor((_STUMBLE,))[:, 0]))
        stride = self._held(rng.triangular(_STRIDE[0], 1.0, _STRIDE[1], ROWS))
        if rng.random() < _BACKWARD_SHARE:
            played = played[::-1].copy()
            played[:, gaits.RATES] *= -1.0
            stride *= _BACKWARD_STRIDE
        going = self._held((rng.random(ROWS) >= _STANDING_SHARE).astype(float))

        stand = self._straight + rng.uniform(0.2, 1.0) * (self._bent - self._straight)
        gait = stand + (going * stride)[:, None] * (played - stand)
        lifts = feet_of(played)[..., FOOT_LIFT].clip(min=0.0)
        feet_of(gait)[..., FOOT_LIFT] = rng.uniform(*_LIFT) * np.sqrt(going)[:, None] * lifts
        self._steer(gait, stride)
        self._jostle(gait, going)
        self._restyle(gait)
        if rng.random() < _PAUSED_SHARE:
            return self._paused(gait)
        return Variation(self._gaits.qpos(gait), np.zeros(ROWS))

    def _played(self, pace: Array) -> Array:
        """Play from any row, and wherever a gait ends, go on from a row that is like its last."""
        played = np.empty((ROWS, self._rows.shape[1]))
        row = self._rng.choice(self._entries, p=self._chances)
        gap = np.zeros(self._rows.shape[1])
        done = 0
        while done < ROWS:
            ahead = np.cumsum(pace[done:]).clip(max=self._rows_left[row])
            ahead = ahead[: np.searchsorted(ahead, self._rows_left[row]) + 1, None]
            before = row + np.floor(ahead[:, 0]).astype(int)
            after = row + np.ceil(ahead[:, 0]).astype(int)
            rows = self._rows[before] + ahead % 1.0 * (self._rows[after] - self._rows[before])
            played[done : done + len(rows)] = rows + gap * np.exp(-ahead / _JOIN_ROWS)
            done += len(rows)
            candidates = self._rng.choice(self._entries, _CANDIDATES, p=self._chances)
            row = candidates[np.linalg.norm(self._looks[candidates] - self._looks[after[-1]], axis=1).argmin()]
            gap = played[done - 1] - self._rows[row]
        played[:, gaits.RATES] *= pace[:, None]
        return played

    def _steer(self, gait: Array, stride: Array) -> None:
        """Add a turn and a sideways drift, wherever it takes steps. A foot on the ground is left behind by both."""
        feet = feet_of(gait)
        free = (feet[..., FOOT_LIFT] / (_LIFTED * self._model.leg_m)).clip(max=1.0)
        stepping = (2.0 * gaussian_filter1d(free.max(axis=1), _CHANGE_ROWS)).clip(max=1.0)
        turn = stepping * (1.0 - _TURN_LOST * stride) * self._held(self._rng.normal(0.0, _TURN_RAD_S, ROWS))
        sideways = stepping * self._held(self._rng.normal(0.0, _SIDEWAYS * self._model.leg_m, ROWS))
        gait[:, gaits.TURN] += turn
        gait[:, gaits.LEFTWARD] += sideways

        ahead_m_s = -turn[:, None] * feet[..., FOOT_LEFT]
        left_m_s = turn[:, None] * feet[..., FOOT_AHEAD] + sideways[:, None]
        carried = np.stack([ahead_m_s, left_m_s, np.tile(turn[:, None], 2)], axis=2)
        offsets = np.zeros_like(carried)
        for row in range(1, ROWS):
            offset = offsets[row - 1]
            in_the_air = (0.5 * _STANCE_S * carried[row] - offset) / _SWING_S
            on_the_ground = -carried[row] - offset / _CREEP_S
            offsets[row] = offset + PERIOD_S * (on_the_ground + free[row, :, None] * (in_the_air - on_the_ground))
        feet[..., [FOOT_AHEAD, FOOT_LEFT, FOOT_YAW]] += offsets

    def _jostle(self, gait: Array, going: Array) -> None:
        """Swing the pelvis with each stride, and move it about unevenly, over feet that go as before."""
        leg_m = self._model.leg_m
        feet = feet_of(gait)
        ahead_m, left_m, twist = going * self._tremor((_SURGE * leg_m, _SURGE * leg_m, _WIGGLE_RAD)).T
        twist += self._rng.normal(0.0, _TWIST_RAD) * (feet[:, 0, FOOT_AHEAD] - feet[:, 1, FOOT_AHEAD]) / leg_m
        offsets = np.c_[ahead_m, left_m, twist]
        gait[:, gaits.RATES] += np.diff(offsets, axis=0, prepend=offsets[:1]) / PERIOD_S
        feet[..., [FOOT_AHEAD, FOOT_LEFT, FOOT_YAW]] -= offsets[:, None]
        for level in (gait[:, : gaits.TURN], feet[:, 0, :FOOT_LIFT], feet[:, 1, :FOOT_LIFT]):
            turned = (level[:, 0] + 1j * level[:, 1]) * np.exp(-1j * twist)
            level[:] = np.c_[turned.real, turned.imag]

    def _paused(self, gait: Array) -> Variation:
        """Stop in mid-stride, and blend to standing, as a rig does when it is paused or loses its input."""
        at = self._rng.integers(*_PAUSE_AT_ROWS)
        since_s = PERIOD_S * np.arange(1, _PAUSED_ROWS + 1)
        done = (since_s / BLEND_S).clip(max=1.0)[:, None]
        blended = gait[at] + done**2 * (3.0 - 2.0 * done) * (self._bent - gait[at])
        blended[:, gaits.RATES] = gait[at, gaits.RATES] * np.exp(-since_s[:, None] / _BRAKING_S)
        return Variation(self._gaits.qpos(np.vstack([gait[: at + 1], blended])), np.r_[np.zeros(at + 1), since_s])

    def _restyle(self, gait: Array) -> None:
        """Change what differs between people: how they lean, crouch, and hold their feet and arms."""
        rng = self._rng
        leg_m = self._model.leg_m
        outward = np.array([1.0, -1.0])
        feet_of(gait)[..., FOOT_LEFT] += outward * rng.normal(0.0, _WIDTH * leg_m)
        feet_of(gait)[..., FOOT_YAW] += outward * rng.normal(0.0, _TOES_RAD)
        gait[:, gaits.HEIGHT] -= self._held(rng.triangular(0.0, 0.0, 1.0, ROWS)) * _MOST_CROUCH * leg_m
        feet_of(gait)[..., FOOT_AHEAD] += rng.normal(0.0, _AHEAD * leg_m)
        gait[:, gaits.LEAN] += self._sway(_LEAN_RAD, 2)
        gait[:, gaits.PITCH] += rng.normal(0.0, _LEAN_RAD)
        gait[:, self._waist] += self._sway(_WAIST_RAD, len(self._waist))
        gait[:, self._arms] += self._sway(_ARM_RAD, len(self._arms))
        model = self._model.model
        lower, upper = np.where(model.jnt_limited[1:], model.jnt_range[1:].T, [[-np.inf], [np.inf]])
        gait[:, gaits.JOINTS] = gait[:, gaits.JOINTS].clip(lower, upper)

    def _held(self, values: Array) -> Array:
        """Return a smooth curve that holds each of the first few values in turn."""
        holds = self._rng.integers(*_HELD_ROWS, ROWS // _HELD_ROWS[0] + 1)
        return np.asarray(gaussian_filter1d(np.repeat(values[: len(holds)], holds)[:ROWS], _CHANGE_ROWS))

    def _sway(self, deviation: float, columns: int) -> Array:
        """Return slow waves."""
        rad_s = self._rng.uniform(0.0, 3.0, columns)
        phases = np.outer(PERIOD_S * np.arange(ROWS), rad_s) + self._rng.uniform(0.0, 2.0 * np.pi, columns)
        return np.asarray(self._rng.normal(0.0, deviation * np.sqrt(2.0), columns) * np.sin(phases))

    def _tremor(self, deviations: tuple[float, ...]) -> Array:
        """Return smooth noise that changes within a step."""
        noise = gaussian_filter1d(self._rng.standard_normal((ROWS, len(deviations))), _TREMOR_ROWS, axis=0)
        return np.asarray(noise / noise.std(axis=0) * deviations * self._rng.uniform(0.0, 1.5))
