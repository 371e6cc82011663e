"""What the loop needs from an input device, a policy and a robot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Protocol

from kinecho.base.arrays import Array, Indices
from kinecho.control.cameras import Frame
from kinecho.control.clock import NEVER
from kinecho.control.input_spec import InputSpec
from kinecho.control.reasons import Reason
from kinecho.human.samples import Event, StampedSample
from kinecho.spatial.poses import Pose


class SampleStream(Protocol):
    """Where the loop gets its samples: an `Input` on its thread, a recording, or several inputs combined."""

    @property
    def spec(self) -> InputSpec:
        """What it gives."""

    @property
    def status(self) -> str:
        """What the operator should know about the connection. Empty when all is well."""

    @property
    def emulated(self) -> bool:
        """Whether the device says that no person is behind it."""

    def poll(self, now_ns: int) -> tuple[list[StampedSample], list[Event]]:
        """Return what has arrived since the last call, without blocking."""

    def close(self) -> None: ...


class Authority(StrEnum):
    """Who chose a tick's action."""

    TELEOPERATION = auto()
    SUPERVISED = auto()
    """A policy, each stage of which a person approves."""
    PARTIAL = auto()
    """A policy for some joints, and a person for others."""
    AUTONOMOUS = auto()
    REPLAY = auto()


@dataclass(frozen=True, slots=True)
class Proposal:
    """Where a policy wants some of the rig's joints one tick from now."""

    joints: Indices
    q: Array
    authority: Authority = Authority.AUTONOMOUS


@dataclass(frozen=True, slots=True)
class DeviceState:
    """How one real robot's link is doing. Times are on the host's monotonic clock."""

    robot: str
    measured_ns: int = NEVER
    count: int = 0
    """Of its readings so far."""
    written_ns: int = NEVER
    """When a command had last been put on its bus."""
    fault: Reason = Reason.NONE
    detail: str = ""
    dead_joints: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Balance:
    """What the balance controller of a robot on its feet reports."""

    notes: tuple[Reason, ...] = ()
    failure: str = ""
    """Why the built-in balance controller has taken over."""


@dataclass(frozen=True, slots=True)
class RobotState:
    """What a rig's robots reported on one tick."""

    q: Array
    """The measured joints of the whole rig."""
    objects: dict[str, Pose] = field(default_factory=dict)
    """The poses in the world of loose objects, drawers and doors, where they are known."""
    devices: tuple[DeviceState, ...] = ()
    """A simulation has none."""
    forces_n: dict[str, Array] = field(default_factory=dict)
    """For each hand that feels, by its name in the rig: the force on five fingers, thumb first."""
    balance: Balance | None = None
    scene_joints: dict[str, float] = field(default_factory=dict)
    """The hinges and slides of the scene, where they are known. Nothing commands them."""


class Policy(Protocol):
    """Anything that asks for joint positions: a learned policy, or a program."""

    def propose(self, now_ns: int, measured: RobotState, frames: Mapping[str, Frame]) -> Proposal | None:
        """Return the action for this tick, if one is ready, without blocking. `frames` has each camera's newest."""


class Robot(Protocol):
    """A whole rig's robots, real or simulated, as the loop sees them."""

    @property
    def kind(self) -> str:
        """`real` or `simulated`."""

    def read(self) -> RobotState:
        """Return the newest measurements, without blocking."""

    def send(self, q: Array) -> None:
        """Command the positions to reach one tick from now."""

    def arm(self) -> None:
        """Let any robot that takes no commands take them again, from where it is. Only a person asks for this."""

    def reset_task(self) -> None:
        """Put the scene back for the next take, where that can be done."""

    def task_done(self) -> bool | None:
        """Return whether the task is done, or None if no physics can tell."""

    def task_stages(self) -> dict[str, bool]:
        """Return which of the task's stages the physics has seen done since the scene was put back."""
