"""The one place that calls a task's code. It checks each answer, and turns each mistake into an `InputError`."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kinecho.base.errors import InputError, suggest
from kinecho.base.schema import Document, validate
from kinecho.human.samples import Side
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.task import Furniture, Goal, LooseObject, Region, Step, Task
from kinecho.sim.tasks.workspace import Workspace
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

_T = TypeVar("_T")
_FARTHEST_M = 30.0
_POSE_CURE = "Give (x, y, z) in metres, or (x, y, z, qw, qx, qy, qz) with a unit quaternion."


class _CheckedRegion(Document):
    region: Region


class CheckedTask:
    """An instance of a task, with its layout."""

    def __init__(
        self,
        name: str,
        task_class: type[Task],
        table_xyz: Vec3,
        sides: Sequence[Side],
        workspace: Workspace | None,
        *arguments: object,
    ) -> None:
        """`arguments` go to the class, after those that every task takes."""
        self.place = f"the task {name!r}"
        self.start_place = f"{self.place}, in reset()"
        """Where a start that will not do is to be corrected."""
        if task_class.__abstractmethods__:
            missing = " or ".join(f"{method}()" for method in sorted(task_class.__abstractmethods__))
            raise InputError(self.place, f"it has no {missing}", f"Define that in {task_class.__name__}.")
        self.definition = self._call("__init__", task_class, table_xyz, sides, *arguments)
        if workspace is not None:
            self.definition.workspace = workspace
        if not hasattr(self.definition, "description"):
            raise InputError(self.place, "it has no description", 'Add one, such as description = "Stack the cups".')
        keys = {
            "name": name,
            "table_xyz": table_xyz,
            "description": self.definition.description,
            "furniture": self._rows("furniture", self.definition.furniture, Furniture),
            "objects": self._rows("objects", self.definition.objects, LooseObject),
            "goal": self._goal(),
            "mjcf": self._mjcf(),
        }
        self.layout = validate(TaskLayout, keys, self.place, f"Correct it in {task_class.__name__}.")
        self._stage_names: list[str] | None = None

    def reset(self, rng: np.random.Generator, state: TaskState) -> dict[str, Pose | Region | float]:
        """Return a starting pose or region for loose objects, and a value for hinges and slides."""
        given = self._call("reset", self.definition.reset, rng)
        names = self.layout.object_names
        if not isinstance(given, Mapping) or not set(names) <= set(given):
            cure = f"Return a dictionary with a place for each loose object: {names}."
            raise self._wrong_answer("reset", given, cure)
        return {name: self._start(name, start, state) for name, start in given.items()}

    def check_goal(self, state: TaskState) -> None:
        """Refuse a goal that names what the scene does not move."""
        goal = self.layout.goal
        loose = state.things.loose
        if goal is not None and goal.object not in loose:
            cause = f"its goal names {goal.object!r}, which is not one of its objects"
            raise InputError(self.place, cause, suggest(goal.object, loose))
        if goal is not None and goal.frame is not None and goal.frame not in (moving := loose + state.things.jointed):
            raise InputError(self.place, f"its goal's frame {goal.frame!r} does not move", suggest(goal.frame, moving))

    def steps(self, state: TaskState) -> list[Step]:
        """Return what each stage concerns, in order."""
        given = self._call("steps", self.definition.steps, state)
        known = [None, *state.things.loose, *state.things.jointed]
        if not isinstance(given, Sequence) or not all(
            isinstance(step, Step) and step.object in known and step.reference in known for step in given
        ):
            raise self._wrong_answer("steps", given, f"Return a list of kinecho.Step, whose bodies are among {known}.")
        return list(given)

    def stages(self, state: TaskState) -> dict[str, bool]:
        """Return whether the end of each stage holds at this instant."""
        given = self._call("stages", self.definition.stages, state)
        if not isinstance(given, Mapping) or not all(isinstance(k, str) and _is_bool(v) for k, v in given.items()):
            raise self._wrong_answer("stages", given, "Return a dictionary from each stage's name to True or False.")
        if self._stage_names is None:
            self._stage_names = list(given)
        if list(given) != self._stage_names:
            raise self._wrong_answer("stages", given, f"Return the same stages at every call: {self._stage_names}.")
        return {stage: bool(holds) for stage, holds in given.items()}

    def success(self, state: TaskState) -> bool:
        """Return whether the task is done at this instant."""
        given = self._call("success", self.definition.success, state)
        if not _is_bool(given):
            raise self._wrong_answer("success", given, "Return True or False.")
        return bool(given)

    def _rows(self, method: str, function: Callable[[], object], kind: type) -> list[dict[str, Any]]:
        given = self._call(method, function)
        if not isinstance(given, Sequence) or not all(isinstance(item, kind) for item in given):
            raise self._wrong_answer(method, given, f"Return a list of kinecho.{kind.__name__}.")
        return [asdict(item) for item in given]

    def _goal(self) -> dict[str, Any] | None:
        given = self._call("goal", self.definition.goal)
        if given is None:
            return None
        if not isinstance(given, Goal):
            raise self._wrong_answer("goal", given, "Return a kinecho.Goal, or None.")
        return asdict(given)

    def _mjcf(self) -> str:
        given = self._call("mjcf", self.definition.mjcf)
        if not isinstance(given, str | Path):
            raise self._wrong_answer("mjcf", given, "Return MJCF text, or the path of an MJCF file.")
        text = str(given).strip()
        return text if not text or text.startswith("<") else str(Path(text).absolute())

    def _start(self, name: str, given: Any, state: TaskState) -> Pose | Region | float:
        loose = state.things.loose
        if name in loose:
            return self._region(name, given, state) if isinstance(given, Region) else self._pose(name, given)
        if not isinstance(given, Real):
            cure = suggest(str(name), loose) if loose else "Give a hinge or a slide a number."
            raise InputError(self.start_place, f"there is no loose object {name!r}", cure)
        self._call("reset", state.joint, name)
        joint = state.model.joint(name)
        lower, upper = joint.range if joint.limited[0] else (-_FARTHEST_M, _FARTHEST_M)
        if not lower <= float(given) <= upper:
            cure = f"Keep within {lower:g} to {upper:g}, in radians or metres."
            raise InputError(self.start_place, f"it puts the joint {name!r} at {given}", cure)
        return float(given)

    def _region(self, name: str, given: Region, state: TaskState) -> Region:
        place = f"{self.start_place}, for {name!r}"
        region = validate(_CheckedRegion, {"region": asdict(given)}, place, "Correct its Region.").region
        if region.on is not None:
            self._call("reset", state.things.find, region.on)
        elif name in self.layout.object_names:
            raise InputError(place, "its Region does not say what it stands on", 'Add, for example, on="table".')
        return region

    def _pose(self, name: str, given: Sequence[float]) -> Pose:
        mistake = InputError(self.start_place, f"it puts {name!r} at {given!r:.100}", _POSE_CURE)
        try:
            values = np.array(given.flat() if isinstance(given, Pose) else given, float)
        except (TypeError, ValueError):
            raise mistake from None
        if values.shape == (3,):
            values = np.concatenate([values, Pose().wxyz])
        if values.shape != (7,):
            raise mistake
        if not (np.abs(values[:3]).max() <= _FARTHEST_M and abs(np.linalg.norm(values[3:]) - 1.0) < 0.01):
            raise mistake
        return Pose.from_flat(values.tolist())

    def _call(self, method: str, function: Callable[..., _T], *arguments: object) -> _T:
        try:
            return function(*arguments)
        except InputError as error:
            raise InputError(f"{self.place}, in {method}()", error.cause, error.cure) from error
        except Exception as error:  # The task's code is its author's, and may raise anything.
            frames = traceback.extract_tb(error.__traceback__)[1:]
            cure = f"Repair {frames[0].filename}, line {frames[0].lineno}." if frames else _signature_cure(method)
            raise InputError(f"{self.place}, in {method}()", f"it raised {error!r:.200}", cure) from error

    def _wrong_answer(self, method: str, given: object, cure: str) -> InputError:
        return InputError(f"{self.place}, in {method}()", f"it returned {given!r:.100}", cure)


def _is_bool(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def _signature_cure(method: str) -> str:
    return f"Make it a method with the arguments of kinecho.Task.{method}."
