"""A G1 that stands under its own controller, on loopback. Its speeds, codes and collapse are invented."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from kinecho.devices.emulation import Conditions, Emulator, Motors
from kinecho.devices.g1 import codec, messages, network

MODE_MACHINE, MAX_SPEED, SLUMPING_SPEED = 5, 6.0, 1.0
_ELBOW, _UNKNOWN_REQUEST = codec.JOINTS.index("right_elbow_joint"), 3203


class G1Emulator(Emulator):
    """Its controller keeps the starting pose. A command with a wrong check is ignored, and the last good one stands."""

    step_s = 0.01

    def __init__(self, home: Mapping[str, float], conditions: Conditions, domain: int) -> None:
        super().__init__(conditions)
        self.address = f"g1://{network.LOOPBACK}?domain={domain}"
        self.motors = Motors([home.get(joint, 0.0) for joint in codec.JOINTS], conditions.lag_s)
        self.weight, self.damped, self.commands, self.rejected = 0.0, False, 0, 0
        self._standing, self._tick = self.motors.q, 0
        self._network = net = network.Network(self.address, network.LOOPBACK, domain)
        self._states = net.writer(codec.STATE_TOPIC, messages.LowState)
        self._responses = net.writer(codec.RESPONSE_TOPIC, messages.Response)
        self._readers: list[tuple[Any, Callable[[Any], None]]] = []
        if conditions.fault != "debug-mode":
            self._readers.append((net.reader(codec.COMMAND_TOPIC, messages.LowCmd), self.obey))
            self._readers.append((net.reader(codec.REQUEST_TOPIC, messages.Request), self._answer))

    def receive(self) -> None:
        for reader, handle in self._readers:
            if (message := network.newest(reader)) is not None and self._hears():
                handle(message)

    def obey(self, command: messages.LowCmd) -> None:
        q = np.array([motor.q for motor in command.motor_cmd[: codec.WEIGHT + 1]])
        if command.crc != codec.crc(command) or command.mode_machine != MODE_MACHINE or not np.isfinite(q).all():
            self.rejected += 1
            return
        self.weight, self.commands = min(max(float(q[codec.WEIGHT]), 0.0), 1.0), self.commands + 1
        is_held = [slot in codec.UPPER and command.motor_cmd[slot].kp > 0 for slot in range(len(codec.JOINTS))]
        self.motors.target = self._standing + self.weight * np.array(is_held) * (q[:-1] - self._standing)

    def broadcast(self) -> None:
        if self.fault != "silent":
            self._tick = self._tick if self.fault == "frozen" else round(1e3 * self.now_s) % 2**32
            self._states.write(self._state())

    def status(self) -> dict[str, object]:
        return {
            "q": self.motors.q.tolist(),
            "target": self.motors.target.tolist(),
            "powered": not self.damped,
            "weight": self.weight,
            "commands": self.commands,
            "rejected": self.rejected,
            "fault": self.fault,
        }

    def close(self) -> None:
        self._network.close()

    def _answer(self, request: messages.Request) -> None:
        code = _UNKNOWN_REQUEST
        with suppress(ValueError, RecursionError):
            if (request.header.identity.api_id, json.loads(request.parameter)) == (
                codec.SET_STATE,
                {"data": codec.DAMPING},
            ):
                self.damped, code = True, 0
        header = messages.ResponseHeader(request.header.identity, messages.ResponseStatus(code))
        self._responses.write(messages.Response(header, "", []))

    def _state(self) -> messages.LowState:
        motors = [
            messages.MotorState(0, 0.0, 0.0, 0.0, 0.0, [35, 35], 48.0, [0, 0], 0, [0] * 4) for _ in range(codec.SLOTS)
        ]
        for motor, q, dq in zip(motors, self.motors.q.tolist(), self.motors.velocity.tolist(), strict=False):
            motor.mode, motor.q, motor.dq = 1, q, dq
        motors[_ELBOW].motorstate = 0x200 * (self.fault == "motor-error")
        pitch = 1.5 if self.damped or self.fault == "fallen" else 0.0
        wxyz, up = [np.cos(pitch / 2), 0.0, np.sin(pitch / 2), 0.0], [-9.81 * np.sin(pitch), 0.0, 9.81 * np.cos(pitch)]
        imu = messages.ImuState(wxyz, [0.0] * 3, up, [0.0, pitch, 0.0], 40)
        return messages.LowState([0, 0], 0, MODE_MACHINE, self._tick, imu, motors, bytes(40), [0] * 4, 0)

    def _move(self, dt_s: float) -> None:
        if self.damped:
            slumped = np.array([1.5 if "knee" in joint or "elbow" in joint else 0.0 for joint in codec.JOINTS])
            self.motors.advance(dt_s, slumped, SLUMPING_SPEED)
        else:
            self.motors.advance(dt_s, self.motors.target, 0.0 if self.fault == "jam" else MAX_SPEED)
