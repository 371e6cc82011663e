"""`Task`, the base class of every simulated task, and the plain values with which a task describes its scene."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field

from kinecho.human.samples import Side
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.workspace import Workspace
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import ZERO, Vec3, add

SYMMETRY_PATTERN = r"^([TOI]|[CD][1-9]\d?)$"
DONE = "done"
"""What a `Step` calls the stage that ends in success, where the task has no name for it."""


def _within(bound: float, unit: str) -> AfterValidator:
    def check(value: float) -> float:
        if abs(value) > bound:
            raise ValueError(f"{value:g} is too large to be in {unit}")
        return value

    return AfterValidator(check)


_Name = Annotated[str, Field(pattern=r"^[\w-]+$", max_length=60)]
_Metres = Annotated[float, _within(30.0, "metres")]
_Radians = Annotated[float, _within(6.3, "radians")]
_Length = Annotated[float, Field(gt=0), _within(30.0, "metres")]
_ObjectLength = Annotated[float, Field(ge=0.001), _within(2.0, "metres")]
_Share = Annotated[float, Field(ge=0, le=1)]
_Colour = tuple[_Share, _Share, _Share, _Share]


@dataclass(frozen=True, slots=True)
class Furniture:
    """A fixed box. The guard keeps the robots clear of it, objects rest on it, and viewers draw it."""

    name: _Name
    """Boxes of one name are one piece, such as a table's top and legs. A rig's `collisions.touch` uses this name."""
    xyz: tuple[_Metres, _Metres, _Metres]
    """Its centre, in the world."""
    size: tuple[_Length, _Length, _Length]
    """From side to side, along each of its axes."""
    rpy: tuple[_Radians, _Radians, _Radians] = ZERO
    rgba: _Colour = (0.78, 0.65, 0.48, 1.0)
    part: _Name | None = None
    """Tells this box from the rest of its piece: `TaskState.touching` then also reports it as `name.part`."""


@dataclass(frozen=True, slots=True)
class LooseObject:
    """A rigid object that only contact and friction hold. Its pose is recorded at each tick, and exported."""

    name: _Name
    size: tuple[_ObjectLength, _ObjectLength, _ObjectLength]
    """From side to side, along each of its axes."""
    shape: Literal["box", "cylinder", "sphere"] = "box"
    """A cylinder's axis is z."""
    mass_kg: Annotated[float, Field(ge=0.001, le=100)] = 0.05
    friction: Annotated[float, Field(gt=0, le=10)] = 0.8
    rgba: _Colour = (0.9, 0.25, 0.2, 1.0)
    symmetry: Annotated[str, Field(pattern=SYMMETRY_PATTERN)] = "C1"
    """The turns that leave it looking the same, as scipy names their group: C1 for none, O for those of a cube."""


@dataclass(frozen=True, slots=True)
class Goal:
    """Which object the learned grasp is to pick up, and where it is to put it."""

    object: str
    xyz: tuple[_Metres, _Metres, _Metres]
    """The middle of the surface on which the object is to be put."""
    width_m: _Length
    """The side of the square around `xyz` in which the object has arrived."""
    rim_m: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The height of any rim around that square, over which the object must be lifted."""
    frame: str | None = None
    """A body that moves, such as a plate or a drawer. `xyz` is then counted from its position, in the world's axes."""

    def in_world(self, T_world_frame: Pose) -> "Goal":
        """Return the goal as it stands while its frame is at this pose."""
        return replace(self, xyz=add(T_world_frame.xyz, self.xyz), frame=None)


@dataclass(frozen=True, slots=True)
class Region:
    """Where an object may start. It is put at a random place there, clear of the robots and of all else."""

    x: tuple[_Metres, _Metres] | None = None
    y: tuple[_Metres, _Metres] | None = None
    """From the least to the greatest. Without one, it is anywhere on `on`, or else as its file has it."""
    yaw: tuple[_Radians, _Radians] = (0.0, 0.0)
    """Its turn about the vertical, from how its file has it."""
    on: str | None = None
    """What it stands on: a body, a shape or a site. Without this, it keeps the height that its file gives it."""
    gap_m: Annotated[float, Field(ge=0, le=1)] = 0.02
    """The room that is left for fingers, between it and each other loose object."""


@dataclass(frozen=True, slots=True)
class Step:
    """What a stage concerns. `kinecho multiply` moves each part of a take along with its step's `reference`."""

    stage: str
    object: str | None
    """The body that is handled."""
    reference: str | None
    """The body that the hand's motion is relative to: the object to fetch, or the plate to put it on. None is fixed."""


class Task(ABC):
    """Something to do in simulation: a scene, a way to lay it out afresh, and a test of success.

    Register a subclass in the entry-point group `kinecho.tasks`. A rig then names it in `scene.task`. Positions are in
    the world's frame, in metres, with z up.
    """

    description: str
    """What is to be done, in one sentence. A take's success is checked if it has this task label, or none."""
    needs_workspace: ClassVar[bool] = False
    """Whether it lays itself out from `workspace`. Its furniture then stands for nothing real, and --real has none."""
    workspace: Workspace
    """With `needs_workspace`: where the rig's grippers reach, as measured or as it states. Set after `__init__`."""

    def __init__(self, table_xyz: Vec3, sides: Sequence[Side]) -> None:
        self.table_xyz = table_xyz
        """The rig's `scene.table_xyz`: the middle of the surface at which its robots work."""
        self.sides = tuple(sides)
        """The sides on which the rig has an arm or a hand. Left is toward +y."""

    def furniture(self) -> Sequence[Furniture]:
        """Return what is fixed. It must be the same at every call."""
        return ()

    def objects(self) -> Sequence[LooseObject]:
        """Return what is loose. It must be the same at every call."""
        return ()

    def mjcf(self) -> str | Path:
        """Return what boxes cannot describe, such as a drawer: MJCF text, or an MJCF file, in the world's frame."""
        return ""

    @abstractmethod
    def reset(self, rng: np.random.Generator) -> Mapping[str, Sequence[float] | Region | float]:
        """Return where each object starts a take: (x, y, z), a pose (x, y, z, qw, qx, qy, qz), or a `Region`.

        A hinge or a slide gets a number. Whatever comes from MJCF may be left out, and starts as its file has it.
        Draw random numbers from `rng` alone, so that a seed repeats its scenes.
        """

    def stages(self, state: TaskState) -> Mapping[str, bool]:
        """Return whether the end of each stage holds at this instant, in order. One that has held stays reached."""
        return {}

    @abstractmethod
    def success(self, state: TaskState) -> bool:
        """Return whether the task is done at this instant."""

    def goal(self) -> Goal | None:
        """Return what the learned grasp is to carry, and where. Without a goal, the learned grasp refuses the task."""
        return None

    def steps(self, state: TaskState) -> Sequence[Step]:
        """Return what each stage concerns. By default, the first fetches the goal's object and the rest carry it."""
        goal = self.goal()
        carried = goal.object if goal else next(iter([*state.things.loose, *state.things.jointed]), None)
        first, *later = list(self.stages(state)) or [DONE]
        reference = goal.frame if goal else carried
        return [Step(first, carried, carried), *(Step(stage, carried, reference) for stage in later)]
