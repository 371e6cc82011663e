"""`g1://eth0`. The arms and waist are blended in from Unitree's controller at the start, and back out at the end."""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import Document, validate
from kinecho.base.waiting import wait_for
from kinecho.devices.driver import Driver, Feedback
from kinecho.devices.g1 import codec, messages, network
from kinecho.devices.joints import motor_slots

ANSWER_S, SILENT_S = 2.5, 0.5
"""DDS takes ten seconds to notice that a robot has gone, so silence is what shows it."""
MAX_TILT_RAD = 0.7
_STEP_S, _COMMANDING_S, _DRIFT_RAD = 0.02, 1.0, 0.05


class Options(Document):
    domain: int = Field(ge=0, le=network.MAX_DOMAIN)
    ramp_s: float = Field(ge=0.1, le=5)
    exit: Literal["release", "hold"]


class G1Driver(Driver):
    OPTIONS: ClassVar[Mapping[str, str]] = {"domain": "0", "ramp_s": "2", "exit": "release"}
    TUNING = ("ramp_s", "exit")
    poll_s = 0.01

    def __init__(self, address: str, joint_names: Sequence[str], **rig: Any) -> None:
        super().__init__(address, joint_names, **rig)
        self._options = validate(Options, self.options, address, "See docs/hardware.md.")
        self._slots = motor_slots(address, joint_names, codec.JOINTS, "g1", whole=False)
        self._is_driven = np.isin(self.joint_names, self.driven)
        self._driven: list[int] = self._slots[self._is_driven].tolist()
        if legs := [codec.JOINTS[slot] for slot in self._driven if slot not in codec.UPPER]:
            cause = f"the rig drives {legs[0]}, and the legs are left to Unitree's controller"
            raise InputError(address, cause, "Name only the arms and waist in `moves` and `turns`.")
        self._stack, self._weight, self._looked_ns = ExitStack(), 0.0, 0
        self._state: Any = None
        self._q = self._target = np.zeros(len(codec.JOINTS))
        self._heard_s = self._commanded_s = -math.inf

    @property
    def caution(self) -> str:
        moves = "On exit, even after a stop, its arms MOVE back to Unitree's pose. ?exit=hold leaves them in place."
        return moves if self._options.exit == "release" else ""

    def connect(self) -> None:
        self._find_robot()
        self._commands = self._network.writer(codec.COMMAND_TOPIC, messages.LowCmd)
        if not wait_for(lambda: network.is_heard(self._commands), ANSWER_S / 2):
            cure = "Restart it to leave debug mode, and stand it up with the remote."
            raise InputError(self.address, f"its controller does not listen on {codec.COMMAND_TOPIC}", cure)

    def read(self) -> Feedback | None:
        since_ns = self._looked_ns  # A state came no earlier than the look before the one that found it.
        return Feedback(self._q[self._slots], since_ns, self._fault()) if self._receive() else None

    def start(self, q: Array) -> None:
        """The joints that the rig does not drive are held where they are now, since the blend takes them all."""
        self._target = self._q.copy()
        self._target[self._driven], found_at = q[self._is_driven], self._q
        for weight in self._ramp(1.0):
            # One that moves was still blended in, by a run that was killed, and is now being let go.
            if np.abs(self._q - found_at)[codec.UPPER].max() > _DRIFT_RAD:
                break
            self._send(weight)
        self._send(1.0)

    def write(self, q: Array) -> None:
        self._target[self._driven] = q[self._is_driven]
        self._send(1.0)

    def close(self) -> None:
        """After any trouble the last command is left standing, since handing the arms back moves them."""
        with self._stack:
            is_well = self._is_commanding and time.monotonic() - self._heard_s < SILENT_S and not self._fault()
            if is_well and self._options.exit == "release":
                for weight in self._ramp(0.0):
                    self._send(weight)
                self._commands.wait_for_acks(200_000_000)

    def damp(self) -> None:
        """Make every joint go limp, legs too. Nothing calls this but `kinecho damp`."""
        self._find_robot()
        requests = self._network.writer(codec.REQUEST_TOPIC, messages.Request)
        responses = self._network.reader(codec.RESPONSE_TOPIC, messages.Response)
        identity, codes = messages.Identity(time.monotonic_ns(), codec.SET_STATE), []
        header = messages.RequestHeader(identity, messages.Lease(0), messages.RequestPolicy(0, False))

        def is_answered() -> bool:
            if (response := network.newest(responses)) and response.header.identity == identity:
                codes.append(response.header.status.code)
            return bool(codes)

        for _ in range(5):  # Asking twice does no harm, and the first may be sent before the robot has found this end.
            requests.write(messages.Request(header, json.dumps({"data": codec.DAMPING}), []))
            if wait_for(is_answered, ANSWER_S / 5):
                break
        if codes != [0]:
            cause = f"it refuses, with code {codes[0]}" if codes else "it did not confirm, and may or may not be damped"
            raise InputError(self.address, cause, "Use its remote.")

    @property
    def _is_commanding(self) -> bool:
        return time.monotonic() - self._commanded_s < _COMMANDING_S

    def _find_robot(self) -> None:
        self._network = network.Network(self.address, self.target, self._options.domain)
        self._stack.callback(self._network.close)
        self._states = self._network.reader(codec.STATE_TOPIC, messages.LowState)
        if not wait_for(self._receive, ANSWER_S):
            cure = "Check its power and cable, and that this interface has an address such as 192.168.123.99/24."
            raise InputError(self.address, f"no G1 reports on {self.target}, in domain {self._options.domain}", cure)

    def _receive(self) -> bool:
        """A state whose tick has not advanced is an old one, sent again."""
        self._looked_ns, now_s, state = time.monotonic_ns(), time.monotonic(), network.newest(self._states)
        if state is not None and (self._state is None or state.tick != self._state.tick):
            self._state, self._heard_s = state, now_s
            self._q = np.array([motor.q for motor in state.motor_state[: len(codec.JOINTS)]])
            return True
        if self._state is not None and now_s - self._heard_s > SILENT_S:
            raise ConnectionError("it has stopped reporting")
        return False

    def _fault(self) -> str:
        state = self._state
        if not np.isfinite(self._q).all():
            return "it reports a joint that is not a number"
        for slot in self._driven:
            if code := state.motor_state[slot].motorstate:
                return f"{codec.JOINTS[slot]} reports error {code:#x}"
        if not max(map(abs, state.imu_state.rpy[:2])) < MAX_TILT_RAD:
            return "it is not upright"
        return "it reports its waist by motor, and not as pitch and roll" if state.mode_pr else ""

    def _ramp(self, to: float) -> Iterator[float]:
        """Yield each weight on the way, in its time. A stall makes the ramp longer, and never steeper."""
        steps = math.ceil(abs(to - self._weight) * self._options.ramp_s / _STEP_S)
        for weight in np.linspace(self._weight, to, steps + 1).tolist():
            yield weight
            time.sleep(_STEP_S)
            self._receive()

    def _send(self, weight: float) -> None:
        self._commanded_s = -math.inf  # Should this fail, closing must not go on to move the arms.
        self._commands.write(codec.command(self._target.tolist(), weight, self._state.mode_machine))
        self._weight, self._commanded_s = weight, time.monotonic()
