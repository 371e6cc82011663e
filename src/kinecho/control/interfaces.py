"""What the loop needs from an input device and from a robot."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from kinecho.base.arrays import Array
from kinecho.base.schema import Document
from kinecho.human.samples import Event, Sample, Tracked
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat


class Traits(Document):
    """What a source declares about itself."""

    sides: tuple[Tracked, ...]
    wrist: bool
    fingers: Literal["finger_sensors", "keypoints"] | None
    max_age_s: float
    repeats_mean_frozen: bool
    """True for a tracker whose noise never lets a live value repeat. False for files and encoders."""
    delay_s: float
    """The wrist is read this far in the past, between two samples, so that uneven arrivals do not shake the arm."""
    palm_wxyz: Quat | None = None
    """The palm in a wrist's own axes, with x out of it and z along the fingers. None if that is not known."""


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


@dataclass(frozen=True, slots=True)
class RobotState:
    q: Array
    """The measured joints of the whole rig."""
    objects: dict[str, Pose] = field(default_factory=dict)
    """Loose objects in the world, where they are known."""


class Robot(Protocol):
    def read(self) -> RobotState: ...

    def send(self, q: Array) -> None:
        """Command the positions to reach one tick from now."""
