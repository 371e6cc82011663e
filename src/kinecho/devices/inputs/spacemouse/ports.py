"""Where a SpaceMouse's reports come from: USB through hidapi, or an emulator's socket."""

import importlib
import socket
import sys
from collections.abc import Mapping
from typing import Any, Protocol

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.devices.inputs.spacemouse import codec

WAIT_S = 0.016
_MULTI_AXIS = (0x01, 0x08)
"""The HID usage page and usage of the interface that has the cap."""
_UNKNOWN_USAGE = (0, 0)


class Port(Protocol):
    """An open device."""

    def read(self) -> bytes | None:
        """Wait up to `WAIT_S` for one report. Raise `OSError` if the device has gone."""

    def close(self) -> None:
        """Let go of it."""


class UsbPort:
    """The only SpaceMouse that is plugged in, or the one at a path."""

    def __init__(self, path: str, place: str) -> None:
        with needing("spacemouse", place):
            hid = _hidapi()
        found = [entry for entry in hid.enumerate() if _is_spacemouse(entry)]
        named = {entry["path"].decode(errors="replace"): entry for entry in found}
        if path:
            named = {path: named[path]} if path in named else {}
        if not named:
            raise InputError(place, "no SpaceMouse is plugged in there", "Plug one in, or switch it on.")
        if len(named) > 1 and {entry["product_id"] for entry in named.values()} != {codec.UNIVERSAL_RECEIVER}:
            cure = f"Name one: {', '.join(f'spacemouse://?path={each}' for each in named)}"
            raise InputError(place, "several are plugged in", cure)
        self._devices = []
        try:
            for entry in named.values():  # A receiver has an interface for each of its slots.
                device = hid.device()
                device.open_path(entry["path"])
                self._devices.append(device)
        except OSError:
            self.close()
            cure = "Quit 3DxWare or spacenavd. On Linux, add the udev rule in docs/guides/steering.md."
            raise InputError(place, "it cannot be opened", cure) from None

    def read(self) -> bytes | None:
        for device in self._devices:
            report = device.read(codec.MAX_BYTES, max(round(1e3 * WAIT_S / len(self._devices)), 1))
            if report:
                self._devices.sort(key=lambda each: each is not device)  # The live slot is asked first.
                return bytes(report)
        return None

    def close(self) -> None:
        for device in self._devices:
            device.close()


class SocketPort:
    """An emulator. It sends each report after one byte that gives its length."""

    def __init__(self, host: str, port: int, place: str) -> None:
        try:
            self._socket = socket.create_connection((host, port), timeout=1.0)
        except OSError as error:
            cure = "Start `kinecho emulate spacemouse`. For one on USB, write spacemouse://"
            raise InputError(place, f"it does not answer ({error.strerror or error})", cure) from None
        self._socket.settimeout(WAIT_S)
        self._unread = b""

    def read(self) -> bytes | None:
        while not self._unread or len(self._unread) <= self._unread[0]:
            try:
                data = self._socket.recv(4096)
            except TimeoutError:
                return None
            if not data:
                raise ConnectionError("the emulator has ended")
            self._unread += data
        end = 1 + self._unread[0]
        report = self._unread[1:end]
        self._unread = self._unread[end:]
        return report

    def close(self) -> None:
        self._socket.close()


def _hidapi() -> Any:
    """On Linux, hidapi's `hidraw` module reads through the kernel's driver, where its `hid` would unbind that."""
    return importlib.import_module("hidraw" if sys.platform == "linux" else "hid")


def _is_spacemouse(entry: Mapping[str, Any]) -> bool:
    is_known = (entry["vendor_id"], entry["product_id"]) in codec.MODELS
    return is_known and (entry["usage_page"], entry["usage"]) in (_MULTI_AXIS, _UNKNOWN_USAGE)
