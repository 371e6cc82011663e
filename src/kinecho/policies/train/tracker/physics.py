"""Many robots, each a little different from the one in the file, stepped together."""

from copy import copy

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from kinecho.base.arrays import Array
from kinecho.policies.train.tracker.model import STEPS, TrainingModel

MASS = (0.8, 1.2)
LINK_MASS = (0.9, 1.1)
"""Factors on the whole robot, and then on each link."""
FRICTION = (0.6, 1.25)
GAINS = (0.85, 1.15)
CENTRE_SHIFT = 0.03
"""How far the heaviest link's centre of mass is moved along each axis, as a share of the leg's length."""
DELAY = (0.0, 1.0)
"""Of the targets, in steps of the controller."""
_CONTROLS = mujoco.mjtState.mjSTATE_CTRL.value | mujoco.mjtState.mjSTATE_QFRC_APPLIED.value


class Physics:
    """Each array has a row for each robot."""

    def __init__(self, nominal: TrainingModel, count: int, threads: int, rng: np.random.Generator) -> None:
        model = nominal.model
        drawn = [_randomised(nominal, rng) for _ in range(count)]
        self.models = [model for model, _ in drawn]
        self.delays = rng.uniform(*DELAY, count)
        self.traits = np.c_[[traits for _, traits in drawn], self.delays]
        """How each robot differs, which only the teacher is told."""
        self._state = np.zeros((count, mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS)))
        self.qpos = self._state[:, 1 : 1 + model.nq]
        self.qvel = self._state[:, 1 + model.nq : 1 + model.nq + model.nv]
        self.targets = np.zeros((count, model.nu))
        """Those of the last step, which a delayed servo still follows."""
        self.soles = np.zeros((count, 2, 3))
        """The middle of each sole, one step of the physics ago, since MuJoCo senses before it moves."""
        self._controls = np.zeros((count, STEPS, model.nu + model.nv))
        self._states = np.zeros((count, STEPS, self._state.shape[1]))
        self._sensed = np.zeros((count, STEPS, model.nsensordata))
        self._data = [mujoco.MjData(model) for _ in range(threads)]
        self._rollout = Rollout(nthread=threads if threads > 1 else 0)

    def step(self, targets: Array, pushes_n: Array) -> None:
        """Advance by one step of the controller, with a level force on each root."""
        joints = targets.shape[1]
        arrived = (np.arange(1, STEPS + 1) - STEPS * self.delays[:, None]).clip(0.0, 1.0)
        self._controls[..., :joints] = self.targets[:, None] + arrived[..., None] * (targets - self.targets)[:, None]
        self._controls[..., joints : joints + 2] = pushes_n[:, None]
        self._rollout.rollout(
            self.models,
            self._data,
            self._state,
            self._controls,
            control_spec=_CONTROLS,
            skip_checks=True,
            nstep=STEPS,
            state=self._states,
            sensordata=self._sensed,
        )
        self._state[:] = self._states[:, -1]
        self.soles[:] = self._sensed[:, -1].reshape(-1, 2, 3)
        self.targets[:] = targets


def _randomised(nominal: TrainingModel, rng: np.random.Generator) -> tuple[mujoco.MjModel, list[float]]:
    model = copy(nominal.model)
    mass = rng.uniform(*MASS)
    factors = mass * rng.uniform(*LINK_MASS, model.nbody)
    model.body_mass *= factors
    model.body_inertia *= factors[:, None]
    shift = CENTRE_SHIFT * rng.uniform(-1.0, 1.0, 3)
    model.body_ipos[nominal.model.body_mass.argmax()] += nominal.leg_m * shift
    friction = rng.uniform(*FRICTION)
    model.pair_friction[:, :2] = friction
    gains = rng.uniform(*GAINS, model.nu)
    model.actuator_gainprm *= gains[:, None]
    model.actuator_biasprm *= gains[:, None]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model, [mass, friction]
