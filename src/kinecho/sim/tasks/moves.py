"""How a built-in task can be done, as the next thing to do with the hands. The demo's operator follows it."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.task import Goal
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3


@dataclass(frozen=True, slots=True)
class Drop:
    """Pick a cube off the table, carry it over a rim, and let it fall."""

    words: str
    cube: Pose
    goal: Goal
    """In the world's frame."""

    @property
    def grips(self) -> tuple[Pose, ...]:
        """What is to be gripped."""
        return (self.cube,)


@dataclass(frozen=True, slots=True)
class Guide:
    """Take hold of one cube or knob, or of two with both hands, and lead it along a path."""

    words: str
    grips: tuple[Pose, ...]
    """The middle of each."""
    path: tuple[Vec3, ...]
    """The points that the middle of the grips is to pass."""
    is_round: bool = False
    lets_go: bool = True


Move = Drop | Guide


@runtime_checkable
class Demonstrable(Protocol):
    """A task that says how it is done."""

    @property
    def object_m(self) -> float:
        """The width of all that is to be gripped."""

    def next_move(self, state: TaskState) -> Move | None:
        """Return what is to be done now, or None if the task cannot be done any more."""
