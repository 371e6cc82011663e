"""A SpaceMouse as an `Input`."""

import math
import time

from pydantic import Field

from kinecho.base.schema import Document
from kinecho.devices.inputs.address import host_and_port, options_of
from kinecho.devices.inputs.input import Input, InputContext, Reading
from kinecho.devices.inputs.spacemouse.emulator import PORT
from kinecho.devices.inputs.spacemouse.link import SpaceMouseLink
from kinecho.devices.inputs.spacemouse.ports import Port, SocketPort, UsbPort
from kinecho.devices.inputs.steering.steering import steering_spec


class _Options(Document):
    path: str = ""
    """As hidapi names the device, where there are several."""
    yaw_deg: float = Field(default=0.0, ge=-360, le=360)
    """The way that the operator faces, to the left of the robot's forward."""


class SpaceMouseInput(Input):
    """`spacemouse://` is the one on USB, and `spacemouse://HOST:PORT` an emulator."""

    OPTIONS = dict.fromkeys(_Options.model_fields)
    HELP = "SpaceMouse: engage with Space. Hold its left button to close, its right one to open. Both change arm."
    STEERS = True

    def __init__(self, address: str, context: InputContext | None = None) -> None:
        super().__init__(address, context)
        self._settings = options_of(address, _Options)
        self._emulator = host_and_port(address, PORT) if self.target else None
        self.emulated = self._emulator is not None
        tools = self.tools()
        self.spec = steering_spec("spacemouse", tools)
        self._link = SpaceMouseLink(tools, self.drops, math.radians(self._settings.yaw_deg))
        self._port: Port | None = None

    @property
    def status(self) -> str:
        steering = self._link.steering
        if steering.hand.is_following and not steering.is_armed and self._link.is_off_centre:
            return "Let go of the SpaceMouse, then go on."
        return ""

    def connect(self) -> None:
        if self._emulator:
            self._port = SocketPort(*self._emulator, self.address)
        else:
            self._port = UsbPort(self._settings.path, self.address)
        self._link.restart()

    def read(self) -> Reading:
        assert self._port is not None
        report = self._port.read()
        now_ns = time.monotonic_ns()
        if self.feedback is not None:
            self._link.steering.observe(self.feedback.record)
        if report is not None:
            self._link.feed(report, now_ns)
        return self._link.take(now_ns)

    def close(self) -> None:
        if self._port is not None:
            self._port.close()
        self._port = None
