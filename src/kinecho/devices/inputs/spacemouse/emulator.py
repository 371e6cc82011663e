"""A SpaceMouse that sends the reports of a real one, at its pace, over a socket on loopback."""

import math
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from kinecho.base import web
from kinecho.devices.inputs.spacemouse import codec

PORT = 12280
PERIOD_S = 0.016
Model = Literal["navigator", "wireless"]
"""A SpaceNavigator, like a Compact or a Pro, has two reports for its cap. A Wireless has one."""
_ZERO_REPEATS = 3
_BATTERY = bytes([0x17, 100, 1])
_BATTERY_PERIODS = 200


@dataclass(frozen=True, slots=True)
class Touch:
    """What a hand does to the device. The axes are the device's own x, y, z, rx, ry and rz, from -1 to 1."""

    axes: Sequence[float] = (0.0,) * 6
    left: bool = False
    right: bool = False


def swaying(t_s: float) -> Touch:
    """Push from side to side, then let go and work the grip, every six seconds."""
    phase_s = t_s % 6.0
    if phase_s < 3.0:
        return Touch((0.5 * math.sin(2.0 * math.pi * phase_s / 3.0), 0.0, 0.0, 0.0, 0.0, 0.0))
    return Touch(left=3.3 < phase_s < 4.3, right=4.6 < phase_s < 5.6)


class SpaceMouse:
    """Turns what a hand does into reports."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._buttons = 0
        self._zeros_left = 0
        self._periods = 0

    def reports(self, touch: Touch) -> list[bytes]:
        """Return what it sends in one period."""
        counts = [round(codec.FULL_SCALE * value) for value in touch.axes]
        shift = codec.AXES.pack(*counts[:3])
        turn = codec.AXES.pack(*counts[3:])
        reports = []
        if any(counts) or self._zeros_left:
            self._zeros_left = _ZERO_REPEATS if any(counts) else self._zeros_left - 1
            if self._model == "wireless":
                reports.append(bytes([codec.SHIFT]) + shift + turn)
            else:
                reports += [bytes([codec.SHIFT]) + shift, bytes([codec.TURN]) + turn]
        buttons = touch.left + 2 * touch.right
        if buttons != self._buttons:
            self._buttons = buttons
            reports.append(bytes([codec.BUTTONS, buttons, 0]))
        self._periods += 1
        if self._model == "wireless" and self._periods % _BATTERY_PERIODS == 0:
            reports.append(_BATTERY)
        return reports


class Server:
    """Serves reports to whoever connected last. Closing it is as pulling the plug."""

    def __init__(self, port: int = PORT) -> None:
        self._listener = web.listen(web.LOOPBACK, port, "--port", "Choose a free one.")
        self._listener.setblocking(False)
        self._client: socket.socket | None = None
        self.address = f"spacemouse://{web.LOOPBACK}:{self._listener.getsockname()[1]}"

    def send(self, reports: Sequence[bytes]) -> None:
        """Send some reports, if anyone is there."""
        with suppress(BlockingIOError):
            client, _ = self._listener.accept()
            self._hang_up()
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._client = client
        if self._client is not None:
            try:
                self._client.sendall(b"".join(bytes([len(report)]) + report for report in reports))
            except OSError:
                self._hang_up()

    def close(self) -> None:
        """Stop serving."""
        self._hang_up()
        self._listener.close()

    def _hang_up(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = None
