"""Searching a whole motion, by a plan that slides along it. Where the robot fails, it backs up and tries harder.

Work is counted in iterations and nothing is random, so the same motion always gets the same commands.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.refining.cost import Cost, Moment
from kinecho.refining.ilqr import LEAST_DAMPING, Optimiser
from kinecho.refining.plant import Plant
from kinecho.refining.verdict import judge
from kinecho.retarget.review import Cause
from kinecho.sim import fidelity
from kinecho.sim.clearance import Clearances
from kinecho.sim.floor import lift_clear
from kinecho.sim.reference import MAX_START_SPEED, Reference


class Effort(NamedTuple):
    """How hard to search. Lengths are in rows of the reference."""

    horizon: int
    iterations: int
    """The most for each slide of the plan."""
    back_up: int
    """How far before a failure this effort begins."""
    sole_weight: float = 1.0
    """The cheapest way out of trouble is often to misplace a foot, which a higher weight discourages."""


EFFORTS = (Effort(35, 6, 0), Effort(45, 12, 50), Effort(60, 24, 75, 6.0))
_SLIDE = 5
_JUDGE_EVERY = 15
_JUDGED = 75
"""How many of the latest rows are judged each time."""
_LONGEST_FLIGHT = 50
_REMEMBERED = 600
"""How many of the latest moments are kept, to judge and to back up to. Backing up twice can need 500."""
_IN_FLIGHT_M = 0.01


@dataclass(slots=True)
class SearchState:
    """All that a search needs to go on. Rows are the reference's."""

    commands: Array
    settled: int = 0
    """The commands before this row are done with, unless the search backs up."""
    planned: int = 0
    """Those from `settled` up to this row are the plan."""
    judged: int = 0
    effort: int = 0
    hard_until: int = 0
    """The effort drops again once the motion has passed its judging up to this row."""
    damping: float = LEAST_DAMPING


class Search:
    """Finds the commands for one reference, one slide of the plan at a time."""

    def __init__(self, plant: Plant, reference: Reference, clearances: Clearances) -> None:
        self._plant = plant
        self._reference = reference
        self._clearances = clearances
        self._in_flight = clearances.lowest(reference.qpos) > _IN_FLIGHT_M
        self._cost = Cost(plant, reference, self._in_flight)
        self._optimiser = Optimiser(plant, self._cost)
        self.start = _start(plant, reference)
        self.rows = len(reference.t) - 1
        self.failure: list[Cause] = []
        """Why the search gave up, if it has."""
        self.resume(SearchState(np.zeros((self.rows, plant.model.nu))))

    @property
    def is_over(self) -> bool:
        """Whether the search has reached the end of the motion, or has given up."""
        return self.state.settled == self.rows or bool(self.failure)

    def resume(self, state: SearchState) -> None:
        """Go on from the `state` of an earlier search for the same reference."""
        self.state = state
        self._moments = deque([self.start], _REMEMBERED)
        """The latest, up to that of the row `settled`."""
        for row in range(0, state.settled, _REMEMBERED):
            commands = state.commands[row : min(row + _REMEMBERED, state.settled)]
            self._moments.extend(self._optimiser.play(row, self._moments[-1], commands).moments[1:])

    def advance(self) -> None:
        """Lengthen the plan, improve it, and settle its oldest commands."""
        state = self.state
        effort = EFFORTS[state.effort]
        self._cost.sole_weight = effort.sole_weight
        self._lengthen_plan()
        is_last = state.planned == self.rows
        plan = self._optimiser.play(state.settled, self._moments[-1], state.commands[state.settled : state.planned])
        iterations = 2 * effort.iterations if is_last else effort.iterations
        plan, state.damping = self._optimiser.improve(plan, iterations, state.damping)
        state.commands[state.settled : state.planned] = plan.commands
        count = len(plan.commands) if is_last else max(len(plan.commands) + _SLIDE - effort.horizon, 0)
        self._moments.extend(plan.moments[1 : count + 1])
        state.settled += count
        if is_last or state.settled >= max(state.judged + _JUDGE_EVERY, fidelity.STRETCH_S / PERIOD_S):
            self._judge()

    def _lengthen_plan(self) -> None:
        """Add the commands at which the servos would give no torque, if the joints followed the reference."""
        state = self.state
        rows = slice(state.planned, min(state.planned + _SLIDE, self.rows))
        lead_s = self._plant.kd / self._plant.kp + PERIOD_S / 2.0
        state.commands[rows] = self._reference.qpos[rows, 7:] + lead_s * self._reference.qvel[rows, 6:]
        state.planned = rows.stop

    def _judge(self) -> None:
        """Hold the latest moments to the limits of a feasible motion. If they fail, back up, or else give up."""
        state = self.state
        state.judged = state.settled
        causes = self._latest_causes()
        if not causes:
            if state.settled >= state.hard_until:
                state.effort = 0
            return
        failed = round((min(cause.at_s for cause in causes) - self._reference.t[0]) / PERIOD_S)
        if failed >= state.hard_until:  # This is a new failure, which gets every effort in turn.
            state.effort = 0
        if state.effort + 1 == len(EFFORTS):
            self.failure = causes
            return
        state.effort += 1
        state.hard_until = max(state.hard_until, state.settled + _JUDGE_EVERY)
        row = max(failed - EFFORTS[state.effort].back_up, 0)
        for _ in range(state.settled - row):
            self._moments.pop()
        state.settled = row
        state.judged = row
        state.planned = row + min(_JUDGE_EVERY, failed - row)

    def _latest_causes(self) -> list[Cause]:
        """Judge the latest rows, without cutting a jump in two."""
        settled = self.state.settled
        first = self._grounded_row(max(settled - _JUDGED, 0))
        is_end = settled == self.rows
        last = settled if is_end else self._grounded_row(settled)
        if last - first < fidelity.STRETCH_S / PERIOD_S and not is_end:
            return []
        rows = slice(first, last + 1)
        reached = np.array([self._moments[row - settled - 1].qpos for row in range(first, last + 1)])
        t, wanted, _ = (values[rows] for values in self._reference)
        return judge(self._plant, self._clearances, t, wanted, reached, is_end=is_end).review().causes

    def _grounded_row(self, row: int) -> int:
        """Return the latest row up to this one in which the reference is on the ground, unless that is long ago."""
        earliest = max(row - _LONGEST_FLIGHT, 0)
        grounded = np.flatnonzero(~self._in_flight[earliest : row + 1])
        return earliest + int(grounded[-1]) if len(grounded) else row


def _start(plant: Plant, reference: Reference) -> Moment:
    """Return the reference's first pose and speed, within the joints' limits and out of the ground."""
    model = plant.model
    data = mujoco.MjData(model)
    lower, upper = np.transpose([(joint.lower, joint.upper) for joint in plant.body.robot.joints.values()])
    data.qpos[:] = reference.qpos[0]
    data.qpos[7:] = data.qpos[7:].clip(lower, upper)
    data.qvel[:] = reference.qvel[0].clip(-MAX_START_SPEED, MAX_START_SPEED)
    data.qvel[6:] = data.qvel[6:].clip(-plant.max_speed, plant.max_speed)
    lift_clear(model, data)
    return Moment(data.qpos.copy(), data.qvel.copy(), np.zeros(model.nv), data.site_xpos.copy())
