"""The gloves as a `Source`: a thread that keeps the sockets to Rokoko's driver open, and reconnects."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from kinecho.base.errors import InputError
from kinecho.devices.rokoko import rcsp, rgmp, solved
from kinecho.devices.rokoko.framing import ProtocolError
from kinecho.devices.rokoko.link import SOLVED_TRAITS, TRAITS, Link
from kinecho.human.samples import Action, Event, Sample

RETRY_S = 0.25
SILENCE_S = 2.0
"""A socket can stay open with nothing on it, and garbage can look like the start of a long frame."""
MAX_WAITING = 256
"""Samples kept for the loop. If it falls further behind, the oldest go."""


@dataclass(frozen=True, slots=True)
class Address:
    host: str = "127.0.0.1"
    motion_port: int = rgmp.PORT
    command_port: int = rcsp.PORT
    solver_port: int | None = None
    """Of `rkk-hand-solver`, if the fingers are to come from there."""

    @staticmethod
    def parse(text: str) -> "Address":
        try:
            url = urlsplit(text if "://" in text else f"{text}://")
            defaults = {"rcsp": rcsp.PORT, "solver": solved.PORT}
            query = dict(parse_qsl(url.query, keep_blank_values=True))
            ports = {key: int(value or defaults[key]) for key, value in query.items() if key in defaults}
            if len(ports) < len(query) or url.path.strip("/") or not all(0 < port < 65536 for port in ports.values()):
                raise ValueError("only the ports rcsp and solver may follow the host")
            (host := url.hostname or "127.0.0.1").encode("idna")
            return Address(host, url.port or rgmp.PORT, ports.get("rcsp", rcsp.PORT), ports.get("solver"))
        except ValueError as error:
            cure = "Write rokoko://HOST[:PORT][?rcsp=PORT&solver=PORT]."
            raise InputError(text, f"this is no glove address ({error})", cure) from None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.motion_port == rgmp.PORT else f":{self.motion_port}"
        query = [f"rcsp={self.command_port}"] * (self.command_port != rcsp.PORT)
        query += [f"solver={self.solver_port}"] * (self.solver_port is not None)
        return f"rokoko://{host}{port}{'?' * bool(query)}{'&'.join(query)}"


class RokokoSource:
    """Losing any socket drops them all, and holds the robot: without the command port, the button cannot freeze it."""

    def __init__(self, address: Address) -> None:
        self.traits, self.status, self.emulated = SOLVED_TRAITS if address.solver_port else TRAITS, "", False
        self._address, self._closing, self._lock = address, threading.Event(), threading.Lock()
        self._samples: deque[Sample] = deque(maxlen=MAX_WAITING)
        self._events: deque[Event] = deque(maxlen=MAX_WAITING)
        self._thread = threading.Thread(target=self._run, name="rokoko", daemon=True)

    def poll(self, now_ns: int) -> tuple[list[Sample], list[Event]]:
        if self._thread.ident is None:  # Only now, so that a press made during start-up cannot engage later.
            self._thread.start()
        with self._lock:
            taken = list(self._samples), list(self._events)
            self._samples.clear()
            self._events.clear()
        return taken

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(2.0)

    def _run(self) -> None:
        address = self._address
        while not self._closing.is_set():
            try:
                with ExitStack() as stack:
                    ports = filter(None, (address.motion_port, address.command_port, address.solver_port))
                    sockets = [stack.enter_context(self._connect(port)) for port in ports]
                    try:
                        self._serve(*sockets)
                    finally:
                        self._deliver([], [Event(Action.LINK_LOST)])
            except ProtocolError as error:
                self.status = f"{address}: {error}. Reconnecting."
            except OSError as error:
                programs = "rokoko-sdk and rkk-hand-solver" if address.solver_port else "rokoko-sdk"
                cure = f"Start {programs}, or `kinecho emulate rokoko`, and quit the Rokoko desktop app."
                self.status = f"{address} does not answer ({error.strerror or error}). {cure}"
            self._closing.wait(RETRY_S)

    def _connect(self, port: int) -> socket.socket:
        return socket.create_connection((self._address.host, port), timeout=1.0)

    def _serve(self, motion: socket.socket, commands: socket.socket, *solver: socket.socket) -> None:
        link, heard_s = Link(solved=bool(solver)), time.monotonic()
        while not self._closing.is_set():
            if link.commands.outbox:
                commands.sendall(link.commands.outbox)
                link.commands.outbox.clear()
            for ready in select.select([*solver, motion, commands], [], [], 0.05)[0]:
                if not (data := ready.recv(65536)):
                    raise ProtocolError("the driver closed the connection")
                if ready is motion:
                    link.feed_motion(data, time.monotonic_ns())
                elif ready is commands:
                    link.feed_commands(data)
                else:
                    link.feed_solver(data, time.monotonic_ns())
            samples, events = link.take()
            self.emulated = self.emulated or any(glove.emulated for glove in link.gloves.values())
            self._deliver(samples, events)
            if samples:
                heard_s, refusal = time.monotonic(), link.commands.refusal
                self.status = f"{self._address} refused {refusal}. The buttons may not work." if refusal else ""
            elif time.monotonic() - heard_s > SILENCE_S:
                raise ProtocolError("the gloves send no data" if link.gloves else "no glove is connected to the driver")

    def _deliver(self, samples: list[Sample], events: list[Event]) -> None:
        with self._lock:
            self._samples += samples
            self._events += events
