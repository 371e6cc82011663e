"""What it takes to add an input device. kinecho's own and other packages' are all subclasses of `Input`."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, NamedTuple

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.base.web import Handler
from kinecho.control.input_spec import InputSpec
from kinecho.control.operator_feedback import OperatorFeedback
from kinecho.control.settings import Haptics
from kinecho.devices.inputs.address import given_options, target_of
from kinecho.devices.inputs.messages import Drops
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.human.samples import Event, Sample, Side, StampedSample
from kinecho.kinematics.model import Joint, Model
from kinecho.robots.gripper.model import Gripper


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """What one call of `Input.read` found: a sample for each part that was seen, and any buttons that were pressed."""

    left: Sample | None = None
    right: Sample | None = None
    head: Sample | None = None
    body: Sample | None = None
    events: Sequence[str | Event] = ()
    """Presses, by name: `clutch`, `freeze`, `stop`, `reset`, `take`, `success`, `failure` and so on."""
    device_ns: int | None = None
    """When the samples were measured, on the device's own clock. Without it, they count as new when they arrive."""
    malformed: bool = False
    """Whether a packet could not be decoded. It is recorded as truncated, and a few in a row hold the robot."""
    stamped: Sequence[StampedSample] = ()
    """For a decoder that puts its own times and flags on each sample."""


class LedArm(NamedTuple):
    """The joints of a robot's arm that a leader arm would copy, and their home angles."""

    joints: Sequence[Joint]
    home: Array
    model: Model | None = None
    """Of the robot that has those joints."""
    gripper: Gripper | None = None
    """The one on this side, if there is one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InputContext:
    """What an input may know of the rig that it is opened for."""

    rig_name: str = ""
    rig_place: str = ""
    folder: Path = Path()
    """Where the files that its address names are looked for."""
    arms: Mapping[Side, LedArm] = field(default_factory=dict)
    """For each side that the rig has. A side with no arm has no joints."""
    tools: Mapping[Side, Tool] = field(default_factory=dict)
    """For each side that the rig has, but only for an input that `STEERS`."""
    cameras: Sequence[str] = ()
    view: Sequence[str] | None = None
    """The cameras that the rig asks to show to the operator, if it says."""
    haptics: Haptics = field(default_factory=Haptics)
    max_age_s: float | None = None
    """The rig's `safety.max_age_s`, if it has one."""
    whole_body: bool = False
    """Whether the rig follows a whole body, in place of hands and a head."""
    upper_body: bool = False
    """Whether it places its arms from the operator's head, and has no fingers or gripper to drive."""
    real: bool = False
    """Whether a real robot is driven. Only then may a leader's motors push."""
    calibrating: bool = False


class Calibrates(Enum):
    """What `kinecho calibrate` finds for an input."""

    AXES = auto()
    """Which way is forward, left and up. It is optional: without it, the input's axes are taken for the world's."""
    AXES_AND_HANDS = auto()
    """The axes, and the operator's open hand and fist."""
    SERVOS = auto()
    """Each servo's offset and sign."""


class Input(ABC):
    """A device that measures a person. `connect`, `read` and `close` are called from one thread, and may block.

    kinecho supplies that thread, and stamps the samples. An exception holds the robot and is shown to the operator.
    `close` is then called, and `connect` is tried until it succeeds.
    """

    spec: InputSpec
    """What it gives. Set it on the class, or at the latest in `connect`."""
    OPTIONS: ClassVar[Mapping[str, str | None]] = {}
    """What may follow the `?` of an address, with the defaults."""
    HELP: ClassVar[str] = ""
    """What its buttons do, in a line for the operator."""
    CALIBRATES: ClassVar[Calibrates] = Calibrates.AXES
    MAY_START_LATE: ClassVar[bool] = False
    """Whether a run starts even though `connect` fails, so that the device can be switched on afterwards."""
    NEEDS_PAIRING: ClassVar[bool] = False
    """Whether a person has to pair it after `connect`. A real robot then waits for its first sample, however long."""
    STEERS: ClassVar[bool] = False
    """Whether it moves the robot's own hands along the world's axes, as keys do, and measures no person.

    It then has no calibration, and the rig's mapping is made relative, with no gain and no mirror.
    """
    emulate: ClassVar[Callable[..., object] | None] = None
    """A static method that stands in for the device until Ctrl-C. `kinecho emulate SCHEME` calls it with its flags."""

    def __init__(self, address: str = "", context: InputContext | None = None) -> None:
        """`address` is `scheme://target?option=value`, by default the class's name. Nothing is opened yet."""
        address = address or f"{type(self).__name__.lower()}://"
        if "://" not in address:
            raise InputError(address, "this is no address", f"Write {type(self).__name__.lower()}://{address}")
        self.address = address
        self.target = target_of(address)
        self.context = context or InputContext()
        given = given_options(address)
        for key in given.keys() - self.OPTIONS.keys():
            cure = suggest(key, self.OPTIONS) if self.OPTIONS else "Leave it out."
            raise InputError(f"{address}, at {key}", "there is no such key", cure)
        self.options = {key: value for key, value in self.OPTIONS.items() if value is not None} | given
        self.emulated = False
        """Set it if the device says that no person is behind it."""
        self.invitation = ""
        """What a person needs in order to pair it. It is printed after `connect`."""
        self.feedback: OperatorFeedback | None = None
        """The newest tick's, for a device that gives touch, force or pictures back."""
        self.drops = Drops()
        self.closing = threading.Event()
        """Set when the run ends. Anything that waits for long should watch it."""

    @classmethod
    def can_give_body(cls) -> bool:
        """Return whether it can drive a rig that follows a whole body."""
        spec = getattr(cls, "spec", None)
        return isinstance(spec, InputSpec) and spec.has_body

    @property
    def status(self) -> str:
        """What the operator should know about the device just now. Empty when all is well."""
        return ""

    @property
    def page_sockets(self) -> Mapping[str, Handler]:
        """The websockets that the operator's page is to serve for it, by path."""
        return {}

    def tools(self) -> Mapping[Side, Tool]:
        """Return the rig's hands and grippers, for an input that `STEERS`."""
        if not self.context.tools:
            cure = "Give its address as the input of a rig that has a wrist, fingers or a gripper."
            raise InputError(self.address, "it has no arm or hand to steer", cure)
        return self.context.tools

    @abstractmethod
    def connect(self) -> None:
        """Open the link. Raise `InputError` with the cure if that fails."""

    @abstractmethod
    def read(self) -> Reading | None:
        """Wait up to about 0.1 s for what the device sends next, and return it, or None if nothing came."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the link. It follows any `connect`, also one that failed."""

    def tell(self, feedback: OperatorFeedback) -> None:
        """Keep a tick's feedback. This is called on the loop's thread, so it must not block."""
        self.feedback = feedback
