"""Improving a short plan by iterative LQR. Every plan is a real run of the physics, so none can cheat on it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.refining import riccati
from kinecho.refining.cost import Cost, Expansion, Moment, difference
from kinecho.refining.linearise import Lineariser
from kinecho.refining.plant import STEPS, Plant

LEAST_DAMPING = 1.0
"""Levenberg-Marquardt's, on the change in each motor's torque as a share of its limit."""
_MOST_DAMPING = 1e4
_MOST_FIRST_DAMPING = 25.0
_SHARES = (1.0, 0.5, 0.2, 0.06)
"""Of a step, in the order in which they are tried."""
_WORTHWHILE = 0.01
"""A step must promise to save this share of the cost."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Commands from one of the reference's rows on, and what they lead to. There is one more moment than commands."""

    row: int
    commands: Array
    moments: list[Moment]
    cost: float


class _Step(NamedTuple):
    """A change to a plan: `du = share * changes + gains @ dx`, where `dx` is how far the state has left the plan."""

    changes: Array
    gains: Array
    saving: float
    """Of cost, if the physics were linear."""


class Optimiser:
    """Runs and improves plans for one robot and one reference."""

    def __init__(self, plant: Plant, cost: Cost) -> None:
        self._model = plant.model
        self._data = mujoco.MjData(plant.model)
        self._cost = cost
        self._lineariser = Lineariser(plant)
        self._torque_metric = (plant.kp / plant.body.max_torque) ** 2

    def play(self, row: int, start: Moment, commands: Array) -> Plan:
        """Return what comes of these commands, given open loop."""
        data = self._restore(start)
        moments = [self._advance(data, command) for command in commands]
        moments.append(self._last_moment(data))
        costs = map(self._cost.of, range(row, row + len(moments)), moments, [*commands, None])
        return Plan(row, commands.copy(), moments, sum(costs))

    def improve(self, plan: Plan, iterations: int, damping: float) -> tuple[Plan, float]:
        """Return a plan that costs no more, and the damping to go on with."""
        damping = min(damping, _MOST_FIRST_DAMPING)
        linearised = None
        for _ in range(iterations):
            linearised = linearised or self._linearise(plan)
            step = self._step(*linearised, damping)
            if step is not None and step.saving < _WORTHWHILE * plan.cost:
                break
            better, share = self._search_along(plan, step) if step else (plan, 0.0)
            if better is not plan:
                plan = better
                linearised = None
            if share >= _SHARES[1]:
                damping = max(damping / 3.0, LEAST_DAMPING)
            elif share <= _SHARES[-1]:
                damping = min(damping * 5.0, _MOST_DAMPING)
        return plan, damping

    def _linearise(self, plan: Plan) -> tuple[list[Array], list[Expansion]]:
        """Return the derivative of each next state by `(x, u)`, and the cost about each moment."""
        data = self._restore(plan.moments[0])
        transitions = [self._lineariser.advance(data, command) for command in plan.commands]
        rows = range(plan.row, plan.row + len(plan.moments))
        return transitions, list(map(self._cost.expand, rows, plan.moments, [*plan.commands, None]))

    def _step(self, transitions: list[Array], costs: list[Expansion], damping: float) -> _Step | None:
        """Return the best change for linear physics, by Riccati's recursion, or None if rounding has spoiled that."""
        changes = np.zeros((len(transitions), self._model.nu))
        gains = np.zeros((*changes.shape, 2 * self._model.nv))
        scratch = np.zeros_like(transitions[0])
        v, V = costs[-1]
        saving = 0.0
        for k in reversed(range(len(transitions))):
            q = costs[k].gradient.copy()
            Q = costs[k].hessian.copy()
            riccati.add_future(Q, q, transitions[k], V, v, scratch)
            saving += riccati.eliminate_command(Q, q, damping * self._torque_metric, changes[k], gains[k])
            if not math.isfinite(saving):
                return None
            v, V = q, Q
        return _Step(changes, gains, saving)

    def _search_along(self, plan: Plan, step: _Step) -> tuple[Plan, float]:
        """Return the first share of a step that lowers the cost and its plan, or else the same plan and zero."""
        for share in _SHARES:
            better = self._try(plan, plan.commands + share * step.changes, step.gains)
            if better is not None:
                return better, share
        return plan, 0.0

    def _try(self, plan: Plan, commands: Array, gains: Array) -> Plan | None:
        """Run commands with feedback toward a plan's moments. Give up once they have cost more than that plan."""
        data = self._restore(plan.moments[0])
        moments = []
        cost = 0.0
        for k, command in enumerate(commands):
            planned = plan.moments[k]
            command[:] += gains[k] @ difference(self._model, planned.qpos, planned.qvel, data.qpos, data.qvel)
            moments.append(self._advance(data, command))
            cost += self._cost.of(plan.row + k, moments[-1], command)
            if not cost < plan.cost:
                return None
        moments.append(self._last_moment(data))
        cost += self._cost.of(plan.row + len(commands), moments[-1], None)
        return Plan(plan.row, commands, moments, cost) if cost < plan.cost else None

    def _restore(self, moment: Moment) -> mujoco.MjData:
        data = self._data
        data.qpos[:] = moment.qpos
        data.qvel[:] = moment.qvel
        data.qacc_warmstart[:] = moment.warm_start
        return data

    def _advance(self, data: mujoco.MjData, command: Array) -> Moment:
        """Give one command, and return the moment at which it was given."""
        qpos = data.qpos.copy()
        qvel = data.qvel.copy()
        warm_start = data.qacc_warmstart.copy()
        data.ctrl[:] = command
        mujoco.mj_step(self._model, data)
        sites = data.site_xpos.copy()  # A step leaves them as they were before it.
        mujoco.mj_step(self._model, data, STEPS - 1)
        return Moment(qpos, qvel, warm_start, sites)

    def _last_moment(self, data: mujoco.MjData) -> Moment:
        mujoco.mj_kinematics(self._model, data)
        return Moment(data.qpos.copy(), data.qvel.copy(), data.qacc_warmstart.copy(), data.site_xpos.copy())
