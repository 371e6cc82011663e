"""The built-in balance controller: it follows a reference as far as it can with both feet where they are."""

import math

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.dynamics import Dynamics
from kinecho.balance.footing import keep_footing
from kinecho.balance.intent import Intent, IntentReader
from kinecho.balance.interfaces import Drive, State
from kinecho.balance.load import Load
from kinecho.balance.posture import Posture
from kinecho.balance.servos import Servos
from kinecho.balance.stride import Stride
from kinecho.balance.wholebody import Goals, Solution, WholeBodyQp
from kinecho.base.arrays import Array

_ABSURD = 1e6
"""No position or speed is this large, in SI units."""


class PlantedController:
    """A `BalanceController` that solves one whole-body QP at each step.

    A state that is not finite counts as the last one that was. A fallen robot just holds the reference's joints.
    """

    def __init__(self, body: FreeBody) -> None:
        dynamics = Dynamics(body)
        self._dynamics = dynamics
        self._reader = IntentReader(dynamics, body.upright_wxyz)
        self._posture = Posture(body, dynamics)
        self._load = Load(dynamics)
        self._qp = WholeBodyQp(dynamics, body.max_torque)
        self._stride = Stride(dynamics)
        self._servos = Servos(dynamics, body.max_torque)
        self._standing = State(body.standing(body.humanoid.standing), np.zeros(body.model.nv))
        self.reset(self._standing)

    @property
    def load_n(self) -> Array:
        """The weight that each hand seems to carry."""
        return self._load.weights_n

    def reset(self, measured: State) -> None:
        self._measured = _usable(measured, self._standing)
        self._reference = self._standing
        for part in (self._reader, self._posture, self._load, self._stride):
            part.reset()

    def step(self, reference: State, measured: State) -> Drive:
        reference = _usable(reference, self._reference)
        measured = _usable(measured, self._measured)
        self._reference = reference
        self._measured = measured
        intent = self._reader.read(reference.qpos)
        solution = self._solve(intent, reference, measured)
        if solution is None:
            self._load.reset()
            return self._servos.holding(self._posture.within_limits(reference.qpos[7:]), measured, intent.needs_step)
        drive = self._servos.giving(solution.torque, solution.ddq, measured, intent.needs_step)
        self._load.remember(measured, drive)
        return drive

    def _solve(self, intent: Intent, reference: State, measured: State) -> Solution | None:
        """Return None if the robot has fallen, or the QP has no solution."""
        self._dynamics.update(measured)
        bias = self._load.update(measured)
        footing = keep_footing(self._dynamics, self._stride, intent, measured.qvel, self.load_n)
        if footing is None:
            return None
        wanted, weights = self._posture.accelerations(intent, reference, measured, is_recovering=footing.is_recovering)
        lower, upper = self._posture.bounds(measured)
        return self._qp.solve(Goals(wanted, weights, lower, upper, footing), measured.qvel, bias)


def _usable(state: State, last: State) -> State:
    """Return a copy of the state if it is finite, and else the last one, at rest."""
    qpos, qvel = state
    if math.hypot(*qpos.tolist(), *qvel.tolist()) < _ABSURD and qpos[3:7].any():
        return State(qpos.copy(), qvel.copy())
    return State(last.qpos, np.zeros_like(last.qvel))
