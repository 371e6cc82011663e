"""Reading a motion-capture system's UDP stream."""

import socket
import time
from abc import abstractmethod
from contextlib import suppress

from kinecho.base.errors import InputError
from kinecho.devices.receiver import SILENCE_S, MalformedError, Receiver
from kinecho.human.samples import Sample

MAX_BYTES = 65507
"""All that a datagram can hold."""


class DatagramReceiver(Receiver):
    """Subclasses say what silence means in `_silence`, as a cause and a cure."""

    _silence: tuple[str, str]

    @abstractmethod
    def _decode(self, packet: bytes, sender: str, arrived_ns: int) -> list[Sample]:
        """Raise `MalformedError` on garbage."""

    def _between_packets(self) -> None:
        """Called at least ten times a second."""

    def _read(self, link: socket.socket) -> None:
        link.settimeout(0.1)
        heard_s = time.monotonic()
        while not self._closing.is_set():
            with suppress(TimeoutError, ConnectionRefusedError):
                self._between_packets()
                packet, sender = link.recvfrom(MAX_BYTES + 1)
                if self._admit(len(packet), MAX_BYTES, arrived_ns := time.monotonic_ns()):
                    try:
                        samples = self._decode(packet, sender[0], arrived_ns)
                    except MalformedError:
                        self._garble(arrived_ns)
                    else:
                        if samples:
                            heard_s = time.monotonic()
                            self._deliver(samples)
                            self._linked()
            if time.monotonic() - heard_s > SILENCE_S:
                raise InputError(self.address, *self._silence)
