"""The host's end of a bus of hands. One request is on it at a time, whichever thread asks."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

import serial

from kinecho.devices.links.canbus import open_bus
from kinecho.devices.links.sharing import shared
from kinecho.devices.links.stream import UNPLUGGED, port_error
from kinecho.devices.revo2 import modbus
from kinecho.devices.revo2.modbus import Request, UnansweredError

REPLY_S = 0.05
MASTER = 1


class Link(ABC):
    max_read: int

    def __init__(self) -> None:
        self._lock, self._missed = threading.Lock(), True

    def read(self, unit: int, function: int, address: int, size: int) -> list[int]:
        starts = range(address, end := address + size, self.max_read)
        return [
            value for at in starts for value in self._ask(Request(unit, function, at, min(self.max_read, end - at)))
        ]

    def write(self, unit: int, address: int, values: Sequence[int]) -> None:
        self._ask(modbus.write(unit, address, values))

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _send(self, frame: bytes) -> None: ...

    @abstractmethod
    def _receive(self, size: int) -> bytes:
        """Wait up to `REPLY_S` for about this many bytes. With 0, return at once what has come."""

    def _ask(self, request: Request) -> Sequence[int]:
        with self._lock:
            if self._missed:  # A reply that came late must not pass for the next one.
                self._receive(0)
            self._send(request.encode())
            self._missed, data, deadline_s = True, b"", time.monotonic() + REPLY_S
            while True:
                data += self._receive(max(1, request.reply_bytes - len(data)))
                if (registers := request.find_reply(data)) is not None:
                    self._missed = False
                    return registers
                if time.monotonic() > deadline_s:
                    raise UnansweredError("it does not answer")


class SerialLink(Link):
    max_read = modbus.MAX_READ

    def __init__(self, place: str, port: str, baud: int) -> None:
        super().__init__()
        try:
            self._port = serial.Serial(port, baud, timeout=REPLY_S, write_timeout=REPLY_S, exclusive=True)
        except (OSError, ValueError) as error:
            raise port_error(place, port, error) from None
        with suppress(ValueError, AttributeError, NotImplementedError):  # Or an FTDI adapter sits on a reply for 16 ms.
            self._port.set_low_latency_mode(True)

    def close(self) -> None:
        self._port.close()

    def _send(self, frame: bytes) -> None:
        try:
            self._port.write(frame)
        except serial.SerialTimeoutException:
            self._port.reset_output_buffer()
        except OSError as error:
            raise ConnectionError(UNPLUGGED) from error

    def _receive(self, size: int) -> bytes:
        try:
            return bytes(self._port.read(size or self._port.in_waiting))
        except OSError as error:
            raise ConnectionError(UNPLUGGED) from error


class CanLink(Link):
    max_read = modbus.MAX_FD_READ

    def __init__(self, place: str, interface: str, channel: str) -> None:
        super().__init__()
        self._bus = open_bus(place, interface, channel, [(MASTER << 8, 0xFF00)], fd=True)

    def close(self) -> None:
        self._bus.close()

    def _send(self, frame: bytes) -> None:
        self._bus.send([modbus.to_can(frame, MASTER)])  # If the queue is full, no reply will come.

    def _receive(self, size: int) -> bytes:
        frames = [modbus.from_can(*frame) for frame in self._bus.receive(REPLY_S if size else 0.0)]
        return b"".join(frame for master, frame in frames if master == MASTER)


def open_link(place: str, bus: str, target: str, baud: int) -> AbstractContextManager[Link]:
    """Two hands on one port share its link, also if they call the port by different names."""
    key = "revo2", bus, os.path.realpath(target)
    return shared(key, lambda: SerialLink(place, target, baud) if bus == "serial" else CanLink(place, bus, target))
