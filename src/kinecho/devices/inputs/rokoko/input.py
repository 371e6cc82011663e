"""Rokoko's gloves as an `Input`: the sockets to its driver, and the light in each glove's ring."""

import math
import select
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from kinecho.base.errors import InputError
from kinecho.control.operator_feedback import MAX_AGE_NS, OperatorFeedback
from kinecho.devices.inputs.input import Calibrates, Input, InputContext, Reading
from kinecho.devices.inputs.messages import SILENCE_S
from kinecho.devices.inputs.rokoko import lights
from kinecho.devices.inputs.rokoko.address import DEFAULT_PORTS, Address
from kinecho.devices.inputs.rokoko.framing import ProtocolError
from kinecho.devices.inputs.rokoko.link import SOLVED_SPEC, SPEC, Link
from kinecho.human.calibration.wizard import Phase

_LIGHT_PERIOD_S = 0.1
_WAIT_S = 0.05
_CALIBRATION_LIGHTS = {Phase.READY: lights.READY_TO_CALIBRATE, Phase.BEGUN: lights.CALIBRATING}


class RokokoInput(Input):
    """Losing any socket drops them all, and holds the robot: without the command port, the button cannot pause it."""

    OPTIONS = dict.fromkeys(DEFAULT_PORTS)
    HELP = "Glove button: press to engage or pause, twice to start a take or end it as a success, long for a failure."
    CALIBRATES = Calibrates.AXES_AND_HANDS
    MAY_START_LATE = True

    def __init__(self, address: str, context: InputContext | None = None) -> None:
        ports = Address.parse(address)
        if context is not None and context.calibrating:  # A calibration is of the gloves' own sensors.
            ports = replace(ports, solver_port=None)
        super().__init__(str(ports), context)
        self.spec = SOLVED_SPEC if ports.solver_port else SPEC
        self._ports = ports
        self._sockets = ExitStack()
        self._link = Link()
        self._calibration = Phase.OVER

    @property
    def status(self) -> str:
        refusal = self._link.commands.refusal
        return f"{self.address} refused {refusal}. The buttons may not work." if refusal else ""

    def connect(self) -> None:
        ports = self._ports
        with self._explaining():
            self._motion = self._open(ports.motion_port)
            self._commands = self._open(ports.command_port)
            self._solver = [self._open(ports.solver_port)] if ports.solver_port else []
        self._sockets.callback(self._switch_lights_off)
        self._link = Link(solved=bool(self._solver))
        self._heard_s = time.monotonic()
        self._lit_s = -math.inf

    def read(self) -> Reading:
        link = self._link
        with self._explaining():
            if time.monotonic() - self._lit_s > _LIGHT_PERIOD_S:
                self._lit_s = time.monotonic()
                self._light(self.feedback)
            self._send_commands()
            ready, _, _ = select.select([*self._solver, self._motion, self._commands], [], [], _WAIT_S)
            for each in ready:
                self._receive(each)
            samples, events = link.take()
            if samples:
                self._heard_s = time.monotonic()
            elif time.monotonic() - self._heard_s > SILENCE_S:
                raise ProtocolError("the gloves send no data" if link.gloves else "no glove is connected to the driver")
        self.emulated = self.emulated or any(glove.emulated for glove in link.gloves.values())
        return Reading(stamped=samples, events=events)

    def show_calibration(self, phase: Phase) -> None:
        """Light the rings white until a calibration begins, and blue until it ends."""
        self._calibration = phase

    def close(self) -> None:
        self._sockets.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ProtocolError as error:
            raise InputError(self.address, str(error), "Reconnecting.") from None
        except OSError as error:
            programs = "rokoko-sdk and rkk-hand-solver" if self._ports.solver_port else "rokoko-sdk"
            cure = f"Start {programs}, or `kinecho emulate rokoko`, and quit the Rokoko desktop app."
            raise InputError(self.address, f"it does not answer ({error.strerror or error})", cure) from None

    def _open(self, port: int) -> socket.socket:
        return self._sockets.enter_context(socket.create_connection((self._ports.host, port), timeout=1.0))

    def _receive(self, ready: socket.socket) -> None:
        data = ready.recv(65536)
        if not data:
            raise ProtocolError("the driver closed the connection")
        if ready is self._motion:
            self._link.feed_motion(data, time.monotonic_ns())
        elif ready is self._commands:
            self._link.feed_commands(data)
        else:
            self._link.feed_solver(data, time.monotonic_ns())

    def _send_commands(self) -> None:
        outbox = self._link.commands.outbox
        if outbox:
            self._commands.sendall(outbox)
            outbox.clear()

    def _light(self, feedback: OperatorFeedback | None) -> None:
        """A glove's ring glows orange as its hand presses on something."""
        touch = {}
        if feedback is not None and time.monotonic_ns() - feedback.record.now_ns < MAX_AGE_NS:
            touch = feedback.touch
        for device_id, glove in self._link.gloves.items():
            colour = _CALIBRATION_LIGHTS.get(self._calibration) or lights.touch_light(touch.get(glove.side, 0.0))
            self._link.commands.light(device_id, colour)

    def _switch_lights_off(self) -> None:
        with suppress(OSError):  # The link may be gone already.
            for device_id in self._link.gloves:
                self._link.commands.light(device_id, lights.OFF)
            self._send_commands()
