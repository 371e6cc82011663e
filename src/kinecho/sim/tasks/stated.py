"""A task that is stated as data: a rig's `[task]` table, or the same keys in a built-in task."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from kinecho.human.samples import SIDES, Side
from kinecho.sim.tasks.keys import Condition, StartKeys, TaskKeys
from kinecho.sim.tasks.state import ROBOT_NAME, TaskState
from kinecho.sim.tasks.task import DONE, Region, Step, Task
from kinecho.spatial.rotations import Vec3

UPRIGHT_RAD = 0.26
RIG_TASK = "stated"
"""The name of the task that a rig's `[task]` table states."""


class StatedTask(Task):
    """It is done once each stage has been reached in turn, while its ending holds, if a robot had a hand in that."""

    @property
    @abstractmethod
    def keys(self) -> TaskKeys:
        """Its starts, stages and success."""

    def reset(self, rng: np.random.Generator) -> dict[str, Region | float]:
        return {name: start_of(start, rng) for name, start in self.keys.start.items()}

    def stages(self, state: TaskState) -> dict[str, bool]:
        reached = {}
        is_next = True
        for stage, conditions in self.keys.stages.items():
            is_next = stage in state.reached or (is_next and all_hold(conditions, state))
            reached[stage] = is_next
        return reached

    def success(self, state: TaskState) -> bool:
        return state.was_touched and all(self.stages(state).values()) and all_hold(self.keys.ending, state)

    def steps(self, state: TaskState) -> list[Step]:
        stages = list(self.keys.stages.items())
        if not stages or stages[-1][1] != self.keys.ending:
            stages.append((DONE, self.keys.ending))
        return [_step(stage, conditions, state) for stage, conditions in stages]


class RigTask(StatedTask):
    """The task of a rig's `[task]` table."""

    def __init__(self, table_xyz: Vec3, sides: Sequence[Side], keys: TaskKeys) -> None:
        super().__init__(table_xyz, sides)
        self.description = keys.description
        self._keys = keys

    @property
    def keys(self) -> TaskKeys:
        return self._keys


def all_hold(conditions: Sequence[Condition], state: TaskState) -> bool:
    """Return whether each of some conditions holds at this instant."""
    return all(_holds(condition, state) for condition in conditions)


def _holds(condition: Condition, state: TaskState) -> bool:
    if condition.object is not None:
        return all(test(condition, condition.object, state) for test in (_is_left, _is_handled, _is_there))
    if condition.joint is not None:
        value = state.joint(condition.joint)
        is_above = condition.above is None or value > condition.above
        is_below = condition.below is None or value < condition.below
        return is_above and is_below and _is_left(condition, _body_of(condition.joint, state), state)
    has_one = not condition.any_of or any(all_hold(each, state) for each in condition.any_of)
    return has_one and not any(all_hold(each, state) for each in condition.none_of)


def _is_left(condition: Condition, name: str, state: TaskState) -> bool:
    """Return whether it is let go and at rest, as far as either is asked. What may still be held need not rest."""
    needs_letting_go = condition.is_put if condition.let_go is None else condition.let_go
    needs_rest = condition.is_put and needs_letting_go if condition.at_rest is None else condition.at_rest
    if needs_rest and not (state.is_still(name) and (name not in state.things.loose or state.touching(name))):
        return False  # At the top of a bounce it is still, but touches nothing.
    return not (needs_letting_go and state.touches(name, ROBOT_NAME))


def _is_handled(condition: Condition, name: str, state: TaskState) -> bool:
    if condition.held_by is not None:
        sides = state.held_by(name)
        wanted = set(SIDES) if condition.held_by == "both" else {condition.held_by}
        if not (sides if condition.held_by == "either" else wanted <= sides):
            return False
    if condition.upright is not None and condition.upright != (state.tilt_rad(name) < UPRIGHT_RAD):
        return False
    return condition.lifted_m is None or state.lifted_m(name) >= condition.lifted_m


def _is_there(condition: Condition, name: str, state: TaskState) -> bool:
    return (
        (condition.touching is None or state.touches(name, condition.touching))
        and (condition.near is None or state.distance_m(name, condition.near) < condition.within_m)
        and (condition.on is None or state.is_on(name, condition.on))
        and (condition.inside is None or state.is_inside(name, condition.inside))
    )


def start_of(keys: StartKeys, rng: np.random.Generator) -> Region | float:
    """Return an object's region, or draw a joint's value."""
    if keys.value is not None:
        return float(rng.uniform(*keys.value))
    return Region(keys.x, keys.y, keys.yaw, keys.on, keys.gap_m)


def _step(stage: str, conditions: Sequence[Condition], state: TaskState) -> Step:
    """A stage concerns whatever its first condition names."""
    first = next(each for each in conditions[0].nested() if each.object or each.joint)
    handled = _body_of(first.joint, state) if first.joint else state.things.mover(str(first.object))
    return Step(stage, handled, state.things.mover(first.target) if first.target else handled)


def _body_of(joint: str, state: TaskState) -> str:
    return str(state.model.body(state.model.joint(joint).bodyid[0]).name)
