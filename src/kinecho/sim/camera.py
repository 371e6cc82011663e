"""Cameras that take a picture whenever the loop's clock says that one is due: of the world, or of a video."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from PIL import Image

from kinecho.control.cameras import CameraSettings, Frame, Optics

MAX_WAITING, MAX_LATE_NS = 2, 150_000_000
"""A frame is dropped if earlier ticks' pictures are still in the making, or the loop has stalled past its time."""


class Subject(Protocol):
    """Built, drawn and closed on the camera's own thread, as GL requires. Times count from the first tick."""

    @property
    def optics(self) -> Optics: ...

    def watch(self, now_ns: int) -> None:
        """Called at each tick, on the loop's thread."""

    def expose(self, instant_ns: int) -> Callable[[], Image.Image]:
        """Keep what an instant no later than this tick looks like, quickly, and return the slow work of drawing it."""

    def close(self) -> None: ...


class PacedCamera:
    """With `fast`, the clock is simulated: `poll` waits for each picture, which takes no time on that clock."""

    def __init__(self, name: str, settings: CameraSettings, build: Callable[[], Subject], *, fast: bool) -> None:
        self.status = ""
        self._name, self._settings, self._fast = name, settings, fast
        self._worker = ThreadPoolExecutor(1, f"camera {name}")
        self._subject = self._worker.submit(build).result()
        self._waiting: deque[Future[Frame]] = deque()
        self._first_ns: int | None = None
        self._number = 0

    def poll(self, now_ns: int) -> list[Frame]:
        first_ns = self._first_ns = now_ns if self._first_ns is None else self._first_ns
        self._subject.watch(now_ns - first_ns)
        keeping_up = sum(not shot.done() for shot in self._waiting) < MAX_WAITING
        while first_ns + (due_ns := round(1e9 * self._number / self._settings.fps)) <= now_ns:
            if self._fast or (keeping_up and now_ns - first_ns - due_ns <= MAX_LATE_NS):
                draw = self._subject.expose(due_ns)
                self._waiting.append(self._worker.submit(self._shoot, self._number, first_ns + due_ns, draw))
            self._number += 1
        frames = []
        while self._waiting and (self._fast or self._waiting[0].done()):
            try:
                frames.append(self._waiting.popleft().result())
                self.status = ""
            except Exception as error:  # Whatever went wrong, the robot must stay under control.
                self.status = f"Camera {self._name} gives no pictures ({error})."
        return frames

    def close(self) -> None:
        self._worker.submit(self._subject.close)
        self._worker.shutdown()

    def _shoot(self, number: int, captured_ns: int, draw: Callable[[], Image.Image]) -> Frame:
        jpeg = self._settings.jpeg(draw())
        ready_ns = captured_ns if self._fast else time.monotonic_ns()
        return Frame(self._name, number, captured_ns, ready_ns, jpeg, self._subject.optics)
