"""The one place that calls a task's code. It checks each answer, and turns each mistake into an `InputError`."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.human.samples import Side
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.task import Furniture, Goal, LooseObject, Task
from kinecho.sim.tasks.workspace import Workspace
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

_T = TypeVar("_T")
_FARTHEST_M = 30.0
_POSE_CURE = "Give (x, y, z) in metres, or (x, y, z, qw, qx, qy, qz) with a unit quaternion."


class CheckedTask:
    """An instance of a task, with its layout."""

    def __init__(
        self, name: str, task_class: type[Task], table_xyz: Vec3, sides: Sequence[Side], workspace: Workspace | None
    ) -> None:
        self.place = f"the task {name!r}"
        if task_class.__abstractmethods__:
            missing = " or ".join(f"{method}()" for method in sorted(task_class.__abstractmethods__))
            raise InputError(self.place, f"it has no {missing}", f"Define that in {task_class.__name__}.")
        self.definition = self._call("__init__", task_class, table_xyz, sides)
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

    def reset(self, rng: np.random.Generator) -> dict[str, Pose]:
        """Return a starting pose for each loose object."""
        given = self._call("reset", self.definition.reset, rng)
        names = self.layout.object_names
        if not isinstance(given, Mapping) or set(given) != set(names):
            cure = f"Return a dictionary with a place for each loose object, and no other key: {names}."
            raise self._wrong_answer("reset", given, cure)
        return {name: self._pose(name, given[name]) for name in names}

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

    def _pose(self, name: str, given: Sequence[float]) -> Pose:
        mistake = InputError(f"{self.place}, in reset()", f"it puts {name!r} at {given!r:.100}", _POSE_CURE)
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
