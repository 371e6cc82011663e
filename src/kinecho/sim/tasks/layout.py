"""A task's scene as plain data. An episode carries it, and so replays and is drawn where the task is not installed."""

from collections import Counter
from typing import Literal, Self

from pydantic import Field, model_validator

from kinecho.base.schema import Document
from kinecho.sim.names import STAND
from kinecho.sim.tasks.state import ROBOT_NAME
from kinecho.sim.tasks.task import Furniture, Goal, LooseObject
from kinecho.spatial.rotations import Vec3

VERSION = 1
TASK_FILE = "task.json"
"""The name under which an episode carries a `TaskLayout`."""
_RESERVED = (ROBOT_NAME, "floor", STAND, "world", "fingers")


class TaskLayout(Document):
    """All that a task says of itself, apart from its code."""

    version: Literal[1] = 1
    name: str
    """As a rig's `scene.task` gives it."""
    table_xyz: Vec3
    """The rig's `scene.table_xyz`, around which the task placed its furniture."""
    description: str = Field(pattern=r"\w", max_length=500)
    furniture: tuple[Furniture, ...] = Field(max_length=200)
    objects: tuple[LooseObject, ...] = Field(max_length=32)
    goal: Goal | None = None
    mjcf: str = ""
    """More of its scene: MJCF text in the world's frame, or the path of an MJCF file."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        pieces = dict.fromkeys(box.name for box in self.furniture)
        parts = [f"{box.name}.{box.part}" for box in self.furniture if box.part]
        for name, count in Counter([*pieces, *parts, *self.object_names]).items():
            if name in _RESERVED:
                raise ValueError(f"the name {name!r} is taken by kinecho itself")
            if count > 1:
                raise ValueError(f"two things are called {name!r}")
        return self

    @model_validator(mode="after")
    def _check_round_objects(self) -> Self:
        for item in self.objects:
            diameters = {"box": (), "cylinder": item.size[:2], "sphere": item.size}[item.shape]
            if len(set(diameters)) > 1:
                raise ValueError(f"the {item.shape} {item.name!r} has the unequal diameters {diameters}")
        return self

    @property
    def object_names(self) -> list[str]:
        """The names of the loose objects, in the task's order."""
        return [item.name for item in self.objects]
