"""Training the teacher and then the student, with Stable-Baselines3's PPO."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.policies.train.tracker.checkpoint import Checkpoint
from kinecho.policies.train.tracker.env import Seen, TrackingEnv
from kinecho.policies.train.tracker.head_start import Examples
from kinecho.policies.train.tracker.networks import Policy, StudentPolicy
from kinecho.policies.train.tracker.saving import Student
from kinecho.policies.train.tracker.schedule import HORIZON, ROUND, Learner, Settings, Standing, rounds_of, settings_at
from kinecho.policies.train.tracker.signals import MOST_ACTION
from kinecho.policies.train.tracker.teacher_view import TeacherView
from kinecho.policies.train.tracker.whitening import Floats, Whitening

_GAMMA = 0.98
_REWARD_SCALE = 0.1
_FIRST_RATE = 1e-3
_RATES = (2e-5, 2e-3)
_CALIBRATION_STEPS = 60
_HEAD_START_UPDATES = 200


def train(
    env: TrackingEnv,
    examples: Examples,
    steps: int,
    seed: int,
    checkpoint: Checkpoint,
    report: Callable[[Standing], None],
) -> Student:
    """Train both networks, from wherever the checkpoint has got to. `report` is called after every round."""
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    saved = checkpoint.load()
    rounds = rounds_of(steps)
    learners: dict[Learner, _Learner] = {}

    def finish(name: Learner, learner: _Learner) -> None:
        learners[name] = learner
        if name in saved:
            learner.restore(saved[name])
        while learner.rounds < rounds[name]:
            reward, falls = learner.learn(settings_at(name, learner.rounds / rounds[name]))
            if checkpoint.is_due() or learner.rounds == rounds[name]:
                checkpoint.save(saved | {name: each.state() for name, each in learners.items()})
            report(Standing(name, ROUND * sum(each.rounds for each in learners.values()), reward, falls))

    teacher = _Teacher(env, seed)
    if "teacher" not in saved:
        teacher.imitate(examples)
    finish("teacher", teacher)
    student = _Student(env, seed, teacher)
    finish("student", student)
    return Student(student.whitening, student.ppo.policy.actor_layers())


class _Learner:
    """A PPO and the whitening of its actor's inputs."""

    ppo: Any
    whitening: Whitening
    rounds = 0
    _rate = _FIRST_RATE

    def _build(self, robots: "_Robots", policy: type[Policy], actor: slice, critic: slice, seed: int) -> None:
        self._robots = robots
        self.ppo = PPO(
            policy,
            robots,
            learning_rate=lambda _: self._rate,
            n_steps=HORIZON,
            batch_size=ROUND // 6,
            n_epochs=2,
            gamma=_GAMMA,
            gae_lambda=0.9,
            max_grad_norm=1.0,
            policy_kwargs={"actor_columns": actor, "critic_columns": critic},
            seed=seed,
            device="cpu",
        )
        self.ppo.set_logger(Logger(None, []))

    def learn(self, settings: Settings) -> tuple[float, float]:
        """Play one round and learn from it. Return its mean reward, and its falls a minute."""
        robots = self._robots
        robots.env.push_share = settings.push_share
        robots.earned = 0.0
        robots.falls = 0
        self.ppo.policy.log_std.fill_(math.log(settings.exploration))
        self.ppo.ent_coef = settings.imitation
        self.ppo.learn(ROUND, log_interval=None, reset_num_timesteps=False)
        self.rounds += 1
        if settings.wanted_kl is not None:
            excess = float(self.ppo.logger.name_to_value["train/approx_kl"]) / settings.wanted_kl
            self._rate = float(np.clip(self._rate / np.clip(excess, 0.5, 10.0) ** 0.3, *_RATES))
        return robots.earned / ROUND, robots.falls / (ROUND * PERIOD_S / 60.0)

    def state(self) -> dict[str, Any]:
        """Return all that `restore` needs, as tensors and numbers."""
        return {
            "rounds": self.rounds,
            "rate": self._rate,
            "whitening": list(map(torch.from_numpy, self.whitening)),
            "policy": self.ppo.policy.state_dict(),
            "optimizer": self.ppo.policy.optimizer.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.rounds = state["rounds"]
        self._rate = state["rate"]
        self.whitening = Whitening(*(part.numpy() for part in state["whitening"]))
        self.ppo.policy.load_state_dict(state["policy"])
        self.ppo.policy.optimizer.load_state_dict(state["optimizer"])


class _Teacher(_Learner):
    def __init__(self, env: TrackingEnv, seed: int) -> None:
        self._view = TeacherView(env.model)
        samples = _sample(env, lambda _: 0.0)
        self.whitening = Whitening.fit(np.vstack([self._view.inputs(seen) for seen in samples]))
        self.inputs = len(self.whitening.mean)
        robots = _Robots(env, self.observation, self.inputs, self._actions, noisy=False)
        self._build(robots, Policy, slice(0, self.inputs), slice(0, self.inputs), seed)

    def observation(self, seen: Seen) -> Floats:
        return self.whitening(self._view.inputs(seen))

    def act(self, seen: Seen, observation: Floats) -> Array:
        """Return the actions without noise."""
        with torch.no_grad():
            return self._actions(seen, self.ppo.policy.mean_action(torch.from_numpy(observation)).numpy())

    def _actions(self, seen: Seen, outputs: Array) -> Array:
        return self._view.actions(seen, outputs).clip(-MOST_ACTION, MOST_ACTION)

    def imitate(self, examples: Examples) -> None:
        """Fit the actor to the actions that carry refined motions out."""
        env = self._robots.env
        policy = self.ppo.policy
        optimizer = torch.optim.Adam(policy.parameters(), _FIRST_RATE)
        for _ in range(_HEAD_START_UPDATES if len(examples.rows) else 0):
            chosen = env.rng.integers(len(examples.rows), size=env.count)
            env.restart(np.arange(env.count), examples.rows[chosen])
            seen = env.observe(noisy=False)
            outputs = policy.mean_action(torch.from_numpy(self.observation(seen)))
            wanted = self._view.actions(seen, examples.actions[chosen])
            optimizer.zero_grad()
            torch.nn.functional.huber_loss(outputs, torch.from_numpy(wanted).float()).backward()
            optimizer.step()
        env.restart(np.arange(env.count))


class _Student(_Learner):
    def __init__(self, env: TrackingEnv, seed: int, teacher: _Teacher) -> None:
        self._teacher = teacher
        samples = _sample(env, lambda seen: teacher.act(seen, teacher.observation(seen)))
        self.whitening = Whitening.fit(np.vstack([seen.student for seen in samples]))
        inputs = len(self.whitening.mean)
        critic = slice(inputs, inputs + teacher.inputs)
        robots = _Robots(env, self._observation, critic.stop + len(env.model.corrected), lambda _, a: a, noisy=True)
        self._build(robots, StudentPolicy, slice(0, inputs), critic, seed)
        self.ppo.policy.mlp_extractor.critic.load_state_dict(teacher.ppo.policy.mlp_extractor.critic.state_dict())
        self.ppo.policy.value_net.load_state_dict(teacher.ppo.policy.value_net.state_dict())

    def _observation(self, seen: Seen) -> Floats:
        privileged = self._teacher.observation(seen)
        return np.hstack(
            [self.whitening(seen.student), privileged, self._teacher.act(seen, privileged)], dtype=np.float32
        )


def _sample(env: TrackingEnv, act: Callable[[Seen], Any]) -> list[Seen]:
    """Return what is seen in a short run, with some noise on the actions."""
    seen = []
    for _ in range(_CALIBRATION_STEPS):
        seen.append(env.observe(noisy=True))
        env.step(act(seen[-1]) + env.rng.normal(0.0, 0.4, (env.count, len(env.model.corrected))))
    return seen


class _Robots(VecEnv):  # type: ignore[misc]
    """The environment, as Stable-Baselines3 takes one."""

    def __init__(
        self,
        env: TrackingEnv,
        view: Callable[[Seen], Floats],
        width: int,
        act: Callable[[Seen, Array], Array],
        *,
        noisy: bool,
    ) -> None:
        """`view` gives observations of this `width`, and `act` turns a network's outputs into actions."""
        self._act = act
        self.env = env
        self.earned = 0.0
        self.falls = 0
        self._view = view
        self._noisy = noisy
        actions = Box(-MOST_ACTION, MOST_ACTION, (len(env.model.corrected),))
        super().__init__(env.count, Box(-np.inf, np.inf, (width,)), actions)

    def reset(self) -> Floats:
        self._seen = self.env.observe(noisy=self._noisy)
        self._observations = self._view(self._seen)
        return self._observations

    def step_async(self, actions: Array) -> None:
        self._actions = self._act(self._seen, actions)

    def step_wait(self) -> tuple[Any, ...]:
        rewards, fell, finished = self.env.step(self._actions)
        self.earned += float(rewards.sum())
        self.falls += int(fell.sum())
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        for robot in np.flatnonzero(finished).tolist():  # Its last observation stands in for the one that it never had.
            infos[robot] = {"TimeLimit.truncated": True, "terminal_observation": self._observations[robot]}
        return self.reset(), _REWARD_SCALE * rewards.astype(np.float32), fell | finished, infos

    def close(self) -> None:
        """There is nothing to close."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs  # Only `render_mode` is asked for.

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("PPO sets nothing in an environment.")

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        raise NotImplementedError("PPO only resets and steps an environment.")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs
