"""Stand-ins for the inputs that steer. Each makes its device's real messages, and decodes them as its input does."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from kinecho.control.input_spec import InputSpec, Timing
from kinecho.devices.inputs.input import Reading
from kinecho.devices.inputs.messages import Drops, MalformedError
from kinecho.devices.inputs.page.link import PageLink, Tab
from kinecho.devices.inputs.spacemouse import codec
from kinecho.devices.inputs.spacemouse.emulator import SpaceMouse, Touch
from kinecho.devices.inputs.spacemouse.link import SpaceMouseLink
from kinecho.devices.inputs.steering.sender import SenderClock
from kinecho.devices.inputs.steering.steering import TIMING, Steering, steering_spec
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.devices.inputs.webxr import phone_link
from kinecho.devices.inputs.webxr.codec import T_WORLD_XR
from kinecho.human.samples import Event, Flag, Side, StampedSample
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

Wire = Callable[[int, bytes], list[tuple[int, bytes]]]
"""What becomes of a message that is sent at some time: each copy that arrives, after its time."""
_SWAY = 0.5
_SWAY_RAD_S = 4.0
_CARRIED_M_S = 0.2
"""How fast a phone is moved for a `push` of length 1."""


def perfect(sent_ns: int, message: bytes) -> list[tuple[int, bytes]]:
    """Deliver a message at once."""
    return [(sent_ns, message)]


class Sender(ABC):
    """A `SampleStream` whose operator pushes the controls as told, or round a small circle while `swaying`."""

    PERIOD_NS: ClassVar[int] = 16_000_000
    TIMING: ClassVar[Timing] = TIMING
    status = ""
    emulated = True
    steering: Steering
    clock: SenderClock | None = None
    """What its input maps the device's clock with, if the device has one."""

    def __init__(self, tools: Mapping[Side, Tool], max_age_s: float) -> None:
        self.spec: InputSpec = steering_spec(type(self).__name__, tools, self.TIMING)
        self.swaying = False
        self.push = rot.ZERO
        """Along the world's axes, in shares of the controls' travel."""
        self.grip: float | None = None
        self.clock_ahead_ns = 0
        self.wire: Wire = perfect
        self.sent_ns = 0
        """When it last sent."""
        self._on_the_way: list[tuple[int, bytes]] = []

    def poll(self, now_ns: int) -> tuple[list[StampedSample], list[Event]]:
        while self.sent_ns + self.PERIOD_NS <= now_ns:
            self.sent_ns += self.PERIOD_NS
            angle = _SWAY_RAD_S * self.sent_ns / 1e9
            push = (0.0, _SWAY * math.cos(angle), _SWAY * math.sin(angle)) if self.swaying else self.push
            for message in self.messages(push):
                self._on_the_way += self.wire(self.sent_ns, message)
        self._on_the_way.sort(key=lambda each: each[0])
        while self._on_the_way and self._on_the_way[0][0] <= now_ns:
            self.receive(*self._on_the_way.pop(0))
        reading = self.take(now_ns)
        return list(reading.stamped), [event for event in reading.events if isinstance(event, Event)]

    def close(self) -> None:  # noqa: B027
        """There is nothing to release."""

    @property
    def device_ms(self) -> float:
        """The time on the device's own clock."""
        return (self.sent_ns + self.clock_ahead_ns) / 1e6

    @abstractmethod
    def messages(self, push: Vec3) -> list[bytes]:
        """Return what the device sends in one period."""

    @abstractmethod
    def bad_messages(self) -> list[bytes]:
        """Return one message of each kind that says nothing usable."""

    @abstractmethod
    def leaps(self) -> list[bytes]:
        """Return one message of each kind that asks for more than a person can do."""

    @abstractmethod
    def receive(self, arrived_ns: int, message: bytes) -> None:
        """Decode a message."""

    @abstractmethod
    def take(self, now_ns: int) -> Reading:
        """Return what has been decoded."""

    def frozen(self, message: bytes) -> bytes | None:
        """Return what it sends once it has frozen on a message, or None if that cannot be told from holding still."""
        return message


class PageSender(Sender):
    """One tab of the page. Keys, drags and a gamepad all send these messages."""

    def __init__(self, tools: Mapping[Side, Tool], max_age_s: float) -> None:
        super().__init__(tools, max_age_s)
        self.link = PageLink(tools, max_age_s, Drops())
        self.tab = Tab()
        self.steering = self.link.steering
        self.clock = self.tab.clock

    def message(self, **changes: object) -> bytes:
        """Return a message of controls at rest, with any of its keys changed."""
        rest = {"move": rot.ZERO, "turn": rot.ZERO, "grip": self.grip, "side": None, "away": False, "claim": False}
        return json.dumps({"t": self.device_ms, **rest, **changes}).encode()

    def messages(self, push: Vec3) -> list[bytes]:
        return [self.message(move=push)]

    def bad_messages(self) -> list[bytes]:
        values = [self.message(move=(0.5, value, 0.0)) for value in (math.nan, math.inf, None)]
        return [*values, self.message(grip=math.nan), self.message(move=(0.5, 0.5)), self.message()[:-9]]

    def leaps(self) -> list[bytes]:
        return [self.message(move=(0.0, 0.0, 1.02)), self.message(turn=(0.0, 0.0, 200.0))]

    def receive(self, arrived_ns: int, message: bytes) -> None:
        self.link.receive(self.tab, message, arrived_ns)

    def take(self, now_ns: int) -> Reading:
        return self.link.take(now_ns)


class PhoneSender(Sender):
    """A phone that tracks thirty times a second. Its pad is held while it is pushed."""

    PERIOD_NS = 33_000_000
    TIMING = phone_link.TIMING

    def __init__(self, tools: Mapping[Side, Tool], max_age_s: float) -> None:
        super().__init__(tools, max_age_s)
        self.link = phone_link.PhoneLink(tools, max_age_s)
        self.steering = self.link.steering
        self.clock = self.link.clock
        self.pose = Pose((0.3, 0.1, 1.2), T_WORLD_XR.wxyz)
        """In the room. It starts upright, with its camera facing forward."""
        self._events: list[Event] = []

    def message(self, pose: Pose, **changes: object) -> bytes:
        """Return the frame of a phone that is held at a pose, with any of its keys changed."""
        xyz, (w, i, j, k) = T_WORLD_XR.inverse() @ pose
        frame = {"t": self.device_ms, "phone": [*xyz, i, j, k, w], "hold": True, "grip": self.grip, "presses": []}
        return json.dumps(frame | changes).encode()

    def messages(self, push: Vec3) -> list[bytes]:
        self.pose = Pose(rot.add(self.pose.xyz, rot.scale(push, _CARRIED_M_S * self.PERIOD_NS / 1e9)), self.pose.wxyz)
        return [self.message(self.pose, hold=push != rot.ZERO)]

    def bad_messages(self) -> list[bytes]:
        poses = [None, [None, 1, 0, 0, 0, 0, 1], [math.inf, 1, 0, 0, 0, 0, 1], [0.3, 1, 0, 0, 0, 0, 0], [0] * 6 + [1]]
        return [*(self.message(self.pose, phone=pose) for pose in poses), self.message(self.pose)[:-9]]

    def leaps(self) -> list[bytes]:
        return [self.message(Pose((0.0, 0.0, 0.4)) @ self.pose), self.message(self.pose @ Pose(wxyz=(0, 0, 1, 0)))]

    def receive(self, arrived_ns: int, message: bytes) -> None:
        try:
            self._events += self.link.feed(json.loads(message), arrived_ns, 0)
        except (json.JSONDecodeError, MalformedError):
            self.steering.reject(Flag.TRUNCATED, arrived_ns)

    def take(self, now_ns: int) -> Reading:
        reading = Reading(stamped=self.steering.take(now_ns), events=self._events)
        self._events = []
        return reading

    def frozen(self, message: bytes) -> bytes:
        return json.dumps(json.loads(message) | {"t": self.device_ms}).encode()


class SpaceMouseSender(Sender):
    """A SpaceMouse Wireless."""

    def __init__(self, tools: Mapping[Side, Tool], max_age_s: float) -> None:
        super().__init__(tools, max_age_s)
        self.link = SpaceMouseLink(tools, Drops())
        self.steering = self.link.steering
        self.device = SpaceMouse("wireless")

    def messages(self, push: Vec3) -> list[bytes]:
        forward, left, up = push
        return self.device.reports(Touch((-left, -forward, -up, 0.0, 0.0, 0.0), self.grip == 1.0, self.grip == 0.0))

    def bad_messages(self) -> list[bytes]:
        whole = bytes([codec.SHIFT]) + 2 * codec.AXES.pack(100, 100, 100)
        return [b"", whole[:4], whole[:10], bytes([codec.BUTTONS])]

    def leaps(self) -> list[bytes]:
        return [bytes([kind]) + codec.AXES.pack(0, 0, -32768) for kind in (codec.SHIFT, codec.TURN)]

    def receive(self, arrived_ns: int, message: bytes) -> None:
        self.link.feed(message, arrived_ns)

    def take(self, now_ns: int) -> Reading:
        return self.link.take(now_ns)

    def frozen(self, message: bytes) -> None:
        return None


SENDERS: Mapping[str, type[Sender]] = {
    "page": PageSender,
    "gamepad": PageSender,
    "phone": PhoneSender,
    "spacemouse": SpaceMouseSender,
}
"""By the scheme of the input that each stands in for."""
