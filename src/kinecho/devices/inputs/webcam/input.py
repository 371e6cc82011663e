"""Cameras as an `Input`: `webcam://0,2` runs MediaPipe here, and `landmarks://HOST` takes what another has found."""

import os
import select
import socket
import time
from abc import abstractmethod
from contextlib import ExitStack
from typing import ClassVar

from pydantic import Field

from kinecho.base.errors import InputError
from kinecho.base.schema import Document
from kinecho.devices.inputs.address import host_and_port, options_of
from kinecho.devices.inputs.input import Input, InputContext, Reading
from kinecho.devices.inputs.messages import MALFORMED, SILENCE_S, MalformedError, truncated
from kinecho.devices.inputs.webcam import upper_body
from kinecho.devices.inputs.webcam.environment import BODY_WORKER, HAND_WORKER, worker
from kinecho.devices.inputs.webcam.fusion import SPEC, Fusion
from kinecho.devices.inputs.webcam.sightings import MAX_BYTES, MAX_CAMERAS, Sighting, parse_line
from kinecho.human.video.camera import FOV_DEG
from kinecho.human.video.scenes import Scene

PORT = 12290
_WAIT_S = 0.1


class _Options(Document):
    fov: float = Field(default=FOV_DEG, ge=10, le=170)
    mirrored: bool = False
    hands: int = Field(default=2, ge=1, le=2)
    body: bool | None = None
    """Whether the operator's arms and trunk are followed, in place of their hands."""


class _SightingInput(Input):
    """Reads one line of JSON for each picture, from one or more pipes. It is connected once a line has been read.

    If any camera is lost, all are opened and calibrated anew, since it may come back facing another way.
    """

    spec = SPEC
    OPTIONS = dict.fromkeys(_Options.model_fields)
    _FIRST_LINE_S: ClassVar[float] = SILENCE_S

    def __init__(self, address: str, context: InputContext | None = None) -> None:
        super().__init__(address, context)
        self._settings = options_of(address, _Options)
        self._fusion = Fusion(self._settings.fov)
        self._upper_body = upper_body.UpperBody(self._settings.fov)
        self._sees_body: bool | None = None
        self._opened = ExitStack()

    @property
    def status(self) -> str:
        if self._sees_body:
            return self._upper_body.advice
        return "Spread your fingers where every camera sees them, for two seconds." if self._fusion.uncalibrated else ""

    def connect(self) -> None:
        self._fusion = Fusion(self._settings.fov)
        self._upper_body = upper_body.UpperBody(self._settings.fov)
        pipes = self._open_pipes()
        self._partial_lines = dict.fromkeys(pipes, b"")
        self._deadlines_s = dict.fromkeys(pipes, time.monotonic() + self._FIRST_LINE_S)
        self._is_streaming = False
        while not self._is_streaming and not self.closing.is_set():
            self.read()

    def read(self) -> Reading:
        if time.monotonic() > min(self._deadlines_s.values()):
            raise InputError(self.address, "a camera gives no pictures", "Check its cable.")
        readings = []
        ready, _, _ = select.select(list(self._deadlines_s), [], [], _WAIT_S)
        for pipe in ready:
            data = os.read(pipe, 65536)
            if not data:
                raise InputError(self.address, "its stream has ended", "Check the camera, and what finds the hands.")
            *lines, rest = (self._partial_lines[pipe] + data).split(b"\n")
            self._partial_lines[pipe] = rest[: MAX_BYTES + 1]
            for line in lines:
                readings.append(self._take(pipe, line))
        stamped = [sample for reading in readings for sample in reading.stamped]
        return Reading(stamped=stamped, events=[event for reading in readings for event in reading.events])

    def close(self) -> None:
        self._opened.close()

    @abstractmethod
    def _open_pipes(self) -> list[int]:
        """Return the file descriptors to read, whose owners have been added to `_opened`."""

    def _take(self, pipe: int, line: bytes) -> Reading:
        arrived_ns = time.monotonic_ns()
        if not self.drops.admit(len(line), MAX_BYTES, arrived_ns):
            return Reading()
        sees_body = b'"people"' in line if self._sees_body is None else self._sees_body
        try:
            sighting = parse_line(Scene, line, self.address) if sees_body else Sighting.parse(line, self.address)
        except MalformedError:
            self.drops.add(MALFORMED)
            return Reading(stamped=truncated(self.spec, arrived_ns))
        self._follow(body=sees_body)
        self.emulated = self.emulated or sighting.emulated
        self._is_streaming = True
        self._deadlines_s[pipe] = time.monotonic() + SILENCE_S
        if isinstance(sighting, Scene):
            return self._upper_body.reading(sighting, arrived_ns)
        return Reading(stamped=self._fusion.samples(sighting, arrived_ns))

    def _follow(self, *, body: bool) -> None:
        """Settle what it gives, for the whole run."""
        self._sees_body = body
        self.spec = upper_body.SPEC if body else SPEC


class WebcamInput(_SightingInput):
    """`webcam://0,/dev/video2`: one MediaPipe process for each camera."""

    _FIRST_LINE_S = 30.0

    def __init__(self, address: str, context: InputContext | None = None) -> None:
        super().__init__(address, context)
        self._cameras = (self.target or "0").split(",")
        body = self._settings.body
        if body and len(self._cameras) > 1:
            raise InputError(address, "a body is followed by one camera", "Name only that which faces the operator.")
        if body is None:
            body = self.context.upper_body and len(self._cameras) == 1 and "hands" not in self.options
        self._follow(body=body)

    def _open_pipes(self) -> list[int]:
        cameras = self._cameras
        if len(cameras) > MAX_CAMERAS or any("://" in camera for camera in cameras):
            cure = f"Name up to {MAX_CAMERAS}, as in webcam://0,/dev/video2"
            raise InputError(self.address, "these are not cameras", cure)
        settings = self._settings
        script = BODY_WORKER if self._sees_body else HAND_WORKER
        pipes = []
        for number, camera in enumerate(cameras):
            starting = worker(
                self.address, script, camera=camera, number=number, mirrored=settings.mirrored, hands=settings.hands
            )
            process = self._opened.enter_context(starting)
            assert process.stdout is not None
            pipes.append(process.stdout.fileno())
        return pipes


class LandmarkInput(_SightingInput):
    """`landmarks://HOST[:PORT]`: hands or a body that another process has found. Its first line says which."""

    def _open_pipes(self) -> list[int]:
        server = host_and_port(self.address, PORT)
        try:
            link = self._opened.enter_context(socket.create_connection(server, timeout=1.0))
        except OSError as error:
            cure = "Start what serves them, such as `kinecho emulate webcam`."
            raise InputError(self.address, f"nothing answers ({error.strerror or error})", cure) from None
        return [link.fileno()]
