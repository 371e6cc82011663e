"""What the loop needs from an input device, a policy and a robot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal, Protocol

from kinecho.base.arrays import Array, Indices
from kinecho.base.schema import Document
from kinecho.control.cameras import Frame
from kinecho.control.clock import NEVER
from kinecho.control.reasons import Reason
from kinecho.human.samples import Event, Sample, Tracked
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat


class Traits(Document):
    """What a source declares about itself."""

    sides: tuple[Tracked, ...]
    wrist: bool
    fingers: Literal["finger_sensors", "keypoints", "fingertips"] | None
    max_age_s: float
    repeats_mean_frozen: bool
    """True for a tracker whose noise never lets a live value repeat. False for files and encoders."""
    delay_s: float
    """The wrist is read this far in the past, between two samples, so that uneven arrivals do not shake the arm."""
    palm_wxyz: Quat | None = None
    """The palm in a wrist's own axes, with x out of it and z along the fingers. None if that is not known."""
    recorded: bool = False
    """Whether the motion was made earlier, and is being played back."""
    kind: str = "glove"
    """What it is called. A calibration's axes hold only for the kind that it was made with."""
    joints: int = 0
    """How many a leader arm has. They stand in for a wrist."""
    spiky: bool = False
    """Whether a pose may leap away and come straight back, as in motion capture. That is then bridged."""
    origin: int = 0
    """Feeds with the same number come from one device, and so share a frame."""
    feeds: "tuple[Traits, ...]" = ()
    """For a combined source, what it takes from each of its inputs. Each has a clock of its own."""

    @property
    def each(self) -> "tuple[Traits, ...]":
        """By a sample's `feed`."""
        return self.feeds or (self,)

    @property
    def body(self) -> bool:
        return "body" in self.sides


class Source(Protocol):
    @property
    def traits(self) -> Traits: ...

    @property
    def status(self) -> str:
        """What the operator should know about the connection. Empty when all is well."""

    @property
    def emulated(self) -> bool:
        """Whether the device says that no person is behind it."""

    def poll(self, now_ns: int) -> tuple[list[Sample], list[Event]]:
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
    """What a legged robot's tracker has to say."""

    notes: tuple[Reason, ...] = ()
    failure: str = ""
    """Why the built-in tracker has taken over."""


@dataclass(frozen=True, slots=True)
class RobotState:
    q: Array
    """The measured joints of the whole rig."""
    objects: dict[str, Pose] = field(default_factory=dict)
    """Loose objects in the world, where they are known."""
    devices: tuple[DeviceState, ...] = ()
    """A simulation has none."""
    forces_n: dict[str, Array] = field(default_factory=dict)
    """For each hand that feels, by its name in the rig: the force on five fingers, thumb first."""
    balance: Balance | None = None


class Policy(Protocol):
    def propose(self, now_ns: int, measured: RobotState, frames: Mapping[str, Frame]) -> Proposal | None:
        """Return the action for this tick, if one is ready, without blocking. `frames` has each camera's newest."""


class Robot(Protocol):
    @property
    def kind(self) -> str:
        """`real` or `simulated`."""

    def read(self) -> RobotState: ...

    def send(self, q: Array) -> None:
        """Command the positions to reach one tick from now."""

    def arm(self) -> None:
        """A person allows any of its robots that take no commands to take them, from where they are."""

    def reset_task(self) -> None:
        """Put the scene back for the next take, where that can be done."""

    def task_done(self) -> bool | None:
        """What the physics says, where there is any."""

    def task_stages(self) -> dict[str, bool]:
        """Which of the task's stages the physics has seen done since the scene was put back."""
