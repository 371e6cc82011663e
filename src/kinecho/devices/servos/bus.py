"""A chain of servos, read and written through its maker's own SDK."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.devices.links.stream import port_error

TICKS = 4096
"""In one turn."""
OPERATING_MODE, TORQUE_ENABLE, WATCHDOG, GOAL_CURRENT, DYNAMIXEL_POSITION = 11, 64, 98, 102, 132
FEETECH_POSITION = 56
_CURRENT_CONTROL, _WATCHDOG_20_MS = 0, 5
_WAIT_S = 0.002


class Bus(ABC):
    """Its methods raise `OSError` once the adapter has gone."""

    def __init__(self, sdk: Any, place: str, path: str, baud: int, ids: Sequence[int]) -> None:
        self._sdk, self._place, self._ids, self._port = sdk, place, ids, sdk.PortHandler(path)
        try:
            if not self._port.setBaudRate(baud):
                raise InputError(place, f"the servos' SDK has no rate of {baud}", "Use 57600, 115200 or 1000000.")
        except OSError as error:
            raise port_error(place, path, error) from None
        try:
            self._port.ser.exclusive = True
        except OSError as error:
            self.close()
            raise port_error(place, path, error) from None
        self._port.ser.timeout = _WAIT_S  # The SDKs would spin, and keep the interpreter from the loop.
        with suppress(ValueError, AttributeError, NotImplementedError):  # Or an FTDI adapter sits on a reply for 16 ms.
            self._port.ser.set_low_latency_mode(True)

    def check(self) -> None:
        if silent := [str(servo) for servo in self._ids if not any(self._answers(servo) for _ in range(2))]:
            cure = "Check their power and cables, ?ids= and ?baud=."
            raise InputError(self._place, f"these servos do not answer: {', '.join(silent)}", cure)

    @abstractmethod
    def read(self) -> Array | None:
        """Return each servo's angle in radians, or None if a reply was missing or damaged."""

    def close(self) -> None:
        self._port.closePort()

    @abstractmethod
    def _answers(self, servo: int) -> bool: ...


class FeetechBus(Bus):
    def __init__(self, place: str, path: str, baud: int, ids: Sequence[int]) -> None:
        import scservo_sdk as sdk

        if not hasattr(sdk, "sms_sts"):
            cure = "Uninstall feetech-servo-sdk, and install ftservo-python-sdk."
            raise InputError(place, "another package has taken the name of Feetech's SDK", cure)
        super().__init__(sdk, place, path, baud, ids)
        self._packets = sdk.sms_sts(self._port)
        self._positions = sdk.GroupSyncRead(self._packets, FEETECH_POSITION, 2)
        for servo in ids:
            self._positions.addParam(servo)

    def read(self) -> Array | None:
        group = self._positions
        if group.txRxPacket() != self._sdk.COMM_SUCCESS or not group.last_result:
            return None
        ticks = [self._packets.scs_tohost(group.getData(servo, FEETECH_POSITION, 2), 15) for servo in self._ids]
        return np.asarray(np.multiply(ticks, 2.0 * np.pi / TICKS))

    def _answers(self, servo: int) -> bool:
        return bool(self._packets.ReadPos(servo)[1] == self._sdk.COMM_SUCCESS)


class DynamixelBus(Bus):
    def __init__(self, place: str, path: str, baud: int, ids: Sequence[int]) -> None:
        import dynamixel_sdk as sdk

        super().__init__(sdk, place, path, baud, ids)
        self._packets, self._powered = sdk.PacketHandler(2.0), list[int]()
        self._positions = sdk.GroupSyncRead(self._port, self._packets, DYNAMIXEL_POSITION, 4)
        for servo in ids:
            self._positions.addParam(servo)

    def read(self) -> Array | None:
        self._port.ser.reset_input_buffer()  # A reply that came too late must not pass for this one's.
        if self._positions.txRxPacket() != self._sdk.COMM_SUCCESS:
            return None
        ticks = np.array([self._positions.getData(servo, DYNAMIXEL_POSITION, 4) for servo in self._ids], np.uint32)
        return np.asarray(ticks.view(np.int32) * (2.0 * np.pi / TICKS))

    def power(self, ids: Sequence[int]) -> None:
        """Put these under current control, at zero. Each goes limp by itself if it hears nothing for 100 ms."""
        for servo in ids:
            self._write(servo, TORQUE_ENABLE, 0)
            self._write(servo, WATCHDOG, 0)
            if self._packets.read1ByteTxRx(self._port, servo, OPERATING_MODE)[:2] != (_CURRENT_CONTROL, 0):
                self._write(servo, OPERATING_MODE, _CURRENT_CONTROL)
        self._powered = list(ids)
        for servo in ids:  # A change of mode sets the goal to the servo's limit.
            self._write(servo, GOAL_CURRENT, 0, size=2)
            self._write(servo, TORQUE_ENABLE, 1)
            self._write(servo, WATCHDOG, _WATCHDOG_20_MS)

    def push(self, currents: Array) -> None:
        """One for each powered servo, in its own units. Rounding is toward zero."""
        group = self._sdk.GroupSyncWrite(self._port, self._packets, GOAL_CURRENT, 2)
        for servo, current in zip(self._powered, currents.clip(-32000, 32000).tolist(), strict=True):
            group.addParam(servo, list(int(current).to_bytes(2, "little", signed=True)))
        group.txPacket()

    def close(self) -> None:
        self._port.is_using = False
        with suppress(Exception):  # The adapter may be what has failed.
            for servo in getattr(self, "_powered", ()):
                self._packets.write1ByteTxRx(self._port, servo, TORQUE_ENABLE, 0)
        super().close()

    def _answers(self, servo: int) -> bool:
        return bool(self._packets.ping(self._port, servo)[1] == self._sdk.COMM_SUCCESS)

    def _write(self, servo: int, address: int, value: int, size: int = 1) -> None:
        result, error = self._packets.writeTxRx(self._port, servo, address, size, list(value.to_bytes(size, "little")))
        if result != self._sdk.COMM_SUCCESS or error:
            cause = f"servo {servo} refuses to be put under current control"
            raise InputError(self._place, cause, "Use servos that have it, or set haptics.force_gain = 0.")


BUSES: dict[str, type[DynamixelBus | FeetechBus]] = {"dynamixel": DynamixelBus, "feetech": FeetechBus}
