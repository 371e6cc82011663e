"""The environment in which many robots at once learn to follow references. It needs no torch."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.balance.dynamics import GRAVITY
from kinecho.base.arrays import Array, Flags, Indices
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.physics import Physics
from kinecho.policies.train.tracker.references import References, feet_from_root
from kinecho.policies.train.tracker.rewards import reward
from kinecho.policies.train.tracker.signals import ACTION_RAD, DRIFT, EARLIER, GROUPS, PRESENT
from kinecho.policies.train.tracker.variations import BLEND_S

MOST_PUSH = 0.35
"""As a share of the robot's weight."""
PUSH_STEPS = 10
_CALM_STEPS = (25, 225)
_LEASH_M = 0.5
"""The reference waits for a robot that is this far away, as it does in a rig."""
_LOST = {"tilt": 0.4, "height": 0.2, "velocity": 1.7, "foot_places": 0.6}
"""An episode ends as a fall at any of these errors. The rest of a fall would teach nothing."""
_START_RAD = 0.03
_START_M = 0.08
_START_M_S = 0.1
"""Standard deviations from the reference, at the start of an episode."""
_LIFTED = 0.01
"""A foot that is this share of the leg's length above the other bears about a quarter of the weight."""
ERRORS = (
    *("roll", "pitch", "yaw", "roll_rate", "pitch_rate", "yaw_rate"),
    *("ahead", "left", "ahead_rate", "left_rate", "height", "pace"),
)
LATERAL_ERRORS = ("roll", "roll_rate", "left", "left_rate", "yaw", "yaw_rate")
"""Those that change their sign in a mirror."""


class Balance(NamedTuple):
    """What decides each robot's balance, in the units of a pendulum as long as its leg."""

    loads: Array
    """The share of the weight that each foot bears in the reference."""
    errors: Array
    """The root's, as `ERRORS` names them. Its place is that over the bearing feet, and "pace" is the reference's."""


class Seen(NamedTuple):
    """A row for each robot."""

    privileged: dict[str, Array]
    """For the teacher, in axes that point forward, left and up."""
    student: Array
    balance: Balance


class Outcome(NamedTuple):
    """What a step brought each robot. One that fell or finished has already been started again."""

    rewards: Array
    fell: Flags
    finished: Flags
    """Its reference ran out."""


class _Comparison(NamedTuple):
    """Each robot against one row of its reference. Vectors are in the root's own axes."""

    R_world_root: Array
    heading_error: Array
    place_error: Array
    shown_velocity: Array
    shown_spin: Array
    velocity: Array
    feet: Array


class TrackingEnv:
    """As under `kinecho track`, a robot is shown the row of its reference that it should reach in the coming step."""

    def __init__(
        self, model: TrainingModel, references: References, count: int, threads: int, rng: np.random.Generator
    ) -> None:
        self.model = model
        self.references = references
        self.physics = Physics(model, count, threads, rng)
        self.count = count
        self.push_share = 1.0
        """Of `MOST_PUSH`, for a curriculum."""
        self.noise = np.concatenate([np.full(len(signal.columns(model)), signal.noise) for signal in PRESENT])
        """For each of the student's present values."""
        self.rng = rng
        self.rows = np.zeros(count, np.intp)
        """Of the reference, at which each robot is."""
        self._R_body_root = Rotation.from_quat(model.body.upright_wxyz, scalar_first=True).as_matrix()
        self._waited_m = np.zeros((count, 2))
        self._actions = np.zeros((count, len(model.corrected)))
        self._pushes_n = np.zeros((count, 2))
        self._steps_to_push = np.zeros(count, np.intp)
        """Negative during a push."""
        self._history = np.zeros((count, EARLIER, sum(len(signal.columns(model)) for signal in GROUPS["pose"])))
        self._is_new = np.ones(count, np.bool_)
        self.restart(np.arange(count))

    def start(self, robots: Indices, rows: Indices) -> None:
        """Put these robots exactly on these rows of the references."""
        physics = self.physics
        references = self.references
        self.rows[robots] = rows
        physics.qpos[robots] = references.qpos[rows]
        physics.qpos[robots, 2] += references.depth_m[rows]
        physics.qvel[robots] = references.qvel[rows]
        physics.soles[robots] = references.soles[rows]
        physics.targets[robots] = references.targets[rows]
        self._waited_m[robots] = 0.0
        self._actions[robots] = 0.0
        self._steps_to_push[robots] = self.rng.integers(*_CALM_STEPS, len(robots))
        self._is_new[robots] = True

    def observe(self, *, noisy: bool) -> Seen:
        """Return what each network reads. Call it once between steps, since it adds to the student's memory."""
        physics = self.physics
        references = self.references
        corrected = self.model.corrected
        rows = self.rows + 1
        now = self._compare(rows)
        told_velocity, told_spin = self._told(now, rows)
        values = {
            "robot.angular_velocity": physics.qvel[:, 3:6],
            "robot.gravity": -now.R_world_root[:, 2],
            "robot.joints": physics.qpos[:, 7 + corrected],
            "robot.joint_speeds": physics.qvel[:, 6 + corrected],
            "last_action": self._actions,
            "reference.velocity": told_velocity,
            "reference.angular_velocity": told_spin,
            "reference.gravity": -references.R_world_root[rows, 2],
            "reference.height": references.qpos[rows, 2:3],
            "reference.joints": references.targets[rows],
            "reference.joint_speeds": references.qvel[rows][:, 6 + corrected],
        }
        present = np.hstack([values[signal.name] for signal in PRESENT])
        sensed = present + self.noise * self.rng.standard_normal(present.shape, np.float32) if noisy else present
        pose = sensed[:, None, : self._history.shape[2]]
        self._history[self._is_new] = pose[self._is_new]
        self._is_new[:] = False
        student = np.hstack([sensed, self._history.reshape(self.count, -1)])
        self._history = np.concatenate([self._history[:, 1:], pose], axis=1)
        balance = self._balance(now, rows)
        return Seen(self._privileged(now, rows, balance), student, balance)

    def step(self, actions: Array) -> Outcome:
        """Advance by `PERIOD_S`. An action is a correction to a servo's target, in units of `ACTION_RAD`."""
        self.rows += 1
        targets = self.references.targets[self.rows]
        targets[:, self.model.corrected] += ACTION_RAD * actions
        self.physics.step(targets, self._push())
        now = self._compare(self.rows)
        errors = self._errors(now)
        rewards = reward(errors, actions - self._actions)
        self._actions = actions.astype(float)
        distances_m = np.linalg.norm(now.place_error, axis=1, keepdims=True)
        paused_s = self.references.paused_s[self.rows, None]
        leash_m = np.where((paused_s > 0.0) & (paused_s < BLEND_S), 1e-3, _LEASH_M)
        self._waited_m += now.place_error * (1.0 - leash_m / np.maximum(distances_m, leash_m))

        errors["foot_places"] *= paused_s == 0.0  # A paused robot may step wherever it must.
        is_up = np.all([np.linalg.norm(errors[name], axis=1) < most for name, most in _LOST.items()], axis=0)
        finished = is_up & (self.references.rows_left[self.rows] == 0)
        self.restart(np.flatnonzero(finished | ~is_up))
        return Outcome(np.where(is_up, rewards, 0.0), ~is_up, finished)

    def restart(self, robots: Indices, rows: Indices | None = None) -> None:
        """Put these robots near these rows of the references, or near any."""
        rng = self.rng
        self.start(robots, self.references.draw_starts(len(robots), rng) if rows is None else rows)
        self._waited_m[robots] = rng.normal(0.0, _START_M, (len(robots), 2))
        self.physics.qvel[robots, :2] += rng.normal(0.0, _START_M_S, (len(robots), 2))
        self.physics.qpos[robots, 7:] += rng.normal(0.0, _START_RAD, (len(robots), len(self.model.joints)))

    def _push(self) -> Array:
        """Return the level force on each root in this step."""
        self._steps_to_push -= 1
        begun = np.flatnonzero(self._steps_to_push == -1)
        most_n = self.push_share * MOST_PUSH * GRAVITY * self.model.model.body_subtreemass[0]
        forces = self.rng.uniform(0.0, most_n, len(begun)) * np.exp(2j * np.pi * self.rng.random(len(begun)))
        self._pushes_n[begun] = np.c_[forces.real, forces.imag]
        ended = np.flatnonzero(self._steps_to_push < -PUSH_STEPS)
        self._steps_to_push[ended] = self.rng.integers(*_CALM_STEPS, len(ended))
        return np.where(self._steps_to_push[:, None] < 0, self._pushes_n, 0.0)

    def _compare(self, rows: Indices) -> _Comparison:
        """The shown velocity and spin are those of `balance.drift.Steering`, for all robots at once."""
        qpos = self.physics.qpos
        references = self.references
        wanted = references.qpos[rows]
        wanted_qvel = references.qvel[rows]
        R_world_wanted = references.R_world_root[rows]
        R_world_root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).as_matrix()
        R = R_world_wanted @ R_world_root.transpose(0, 2, 1)
        heading_error = np.arctan2(R[:, 1, 0] - R[:, 0, 1], R[:, 0, 0] + R[:, 1, 1])

        place_error = wanted[:, :2] - self._waited_m - qpos[:, :2]
        correction = DRIFT.position_per_s * (place_error[:, 0] + 1j * place_error[:, 1])
        correction *= DRIFT.max_speed / np.maximum(np.abs(correction), DRIFT.max_speed)
        level = (wanted_qvel[:, 0] + 1j * wanted_qvel[:, 1] + correction) * np.exp(1j * heading_error)
        shown_velocity = np.einsum("nij,ni->nj", R_world_wanted, np.c_[level.real, level.imag, wanted_qvel[:, 2]])
        turn = (DRIFT.heading_per_s * heading_error).clip(-DRIFT.max_turn, DRIFT.max_turn)
        shown_spin = wanted_qvel[:, 3:6] + turn[:, None] * R_world_wanted[:, 2]

        velocity = np.einsum("nij,ni->nj", R_world_root, self.physics.qvel[:, :3])
        feet = feet_from_root(self.physics.soles, qpos, references.heading[rows] - heading_error)
        return _Comparison(R_world_root, heading_error, place_error, shown_velocity, shown_spin, velocity, feet)

    def _told(self, now: _Comparison, rows: Indices) -> tuple[Array, Array]:
        """Return the velocity and spin that the student is shown.

        While a rig blends to standing, its reference goes to wherever the robot does. So the student is then shown a
        multiple of its own motion, and must learn to stop in spite of that.
        """
        done = self.references.paused_s[rows, None] / BLEND_S
        is_yielding = (done > 0.0) & (done < 1.0)
        echo = done**2 * (9.0 - 8.0 * done)  # d(smoothstep * t) / dt
        velocity = np.where(is_yielding, echo * now.velocity * (1.0, 1.0, 0.0), now.shown_velocity)
        return velocity, np.where(is_yielding, echo * self.physics.qvel[:, 3:6] * (0.0, 0.0, 0.5), now.shown_spin)

    def _balance(self, now: _Comparison, rows: Indices) -> Balance:
        references = self.references
        leg_m = self.model.leg_m
        rate = np.sqrt(GRAVITY / leg_m)
        heights = references.feet[rows, :, 2] / leg_m
        loads = 0.5 + 0.5 * np.tanh((heights[:, ::-1] - heights) / (2.0 * _LIFTED))
        R_body_root = self._R_body_root
        up = (now.R_world_root[:, 2] - references.R_world_root[rows, 2]) @ R_body_root.T
        spin = (self.physics.qvel[:, 3:6] - now.shown_spin) @ R_body_root.T / rate
        place = np.einsum("nf,nfi->ni", loads, references.feet[self.rows, :, :2] - now.feet[..., :2]) / leg_m
        velocity = (now.velocity - now.shown_velocity) @ R_body_root[:2].T / (rate * leg_m)
        height = (self.physics.qpos[:, 2] - references.qpos[rows, 2]) / leg_m
        pace = now.shown_velocity @ R_body_root[0] / (rate * leg_m)
        yaw = -now.heading_error.clip(-0.5, 0.5)
        return Balance(loads, np.column_stack([up[:, 1], -up[:, 0], yaw, spin, place, velocity, height, pace / 3.0]))

    def _privileged(self, now: _Comparison, rows: Indices, balance: Balance) -> dict[str, Array]:
        physics = self.physics
        references = self.references
        corrected = self.model.corrected
        wanted = references.qpos[rows, 7:]
        wanted_speeds = references.qvel[rows][:, 6 + corrected]
        return {
            **balance._asdict(),
            "joint_errors": physics.qpos[:, 7 + corrected] - wanted[:, corrected],
            "joint_speed_errors": physics.qvel[:, 6 + corrected] - wanted_speeds,
            "last_action": self._actions,
            "feet_errors": (now.feet - references.feet[self.rows]).reshape(self.count, -1),
            "reference_joints": wanted - self.model.body.humanoid.a_pose[self.model.joints],
            "reference_joint_speeds": wanted_speeds,
            "reference_up": references.R_world_root[rows, 2] @ self._R_body_root[:2].T,
            "shown_velocity": now.shown_velocity @ self._R_body_root.T,
            "future": references.future(rows),
            "physics": physics.traits,
        }

    def _errors(self, now: _Comparison) -> dict[str, Array]:
        """Return the error of each of the reward's terms."""
        leg_m = self.model.leg_m
        corrected = self.model.corrected
        pose_error = self.physics.qpos - self.references.qpos[self.rows]
        feet_error = (now.feet - self.references.feet[self.rows]) / leg_m
        return {
            "velocity": (now.velocity - now.shown_velocity) / leg_m,
            "place": now.place_error / leg_m,
            "heading": now.heading_error[:, None],
            "spin": self.physics.qvel[:, 3:6] - now.shown_spin,
            "tilt": now.R_world_root[:, 2] - self.references.R_world_root[self.rows, 2],
            "height": pose_error[:, 2:3] / leg_m,
            "joints": pose_error[:, 7 + corrected] / np.sqrt(len(corrected)),
            "foot_places": feet_error[..., :2].reshape(self.count, -1),
            "foot_heights": feet_error[..., 2],
        }
