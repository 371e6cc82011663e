"""A headset as an `Input`. kinecho serves its page, and two sockets: one for poses and status, and one for pictures."""

import asyncio
import ipaddress
import json
import re
import socket
import ssl
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from typing import Any, ClassVar

from websockets.asyncio.server import Server, ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from kinecho.base import web
from kinecho.base.errors import InputError, suggest
from kinecho.base.extras import needing
from kinecho.base.schema import Document
from kinecho.control.operator_feedback import OperatorFeedback
from kinecho.devices.inputs.address import host_and_port, options_of
from kinecho.devices.inputs.input import Input, InputContext, Reading
from kinecho.devices.inputs.messages import MALFORMED, OVERSIZED, MalformedError, nanoseconds, truncated
from kinecho.devices.inputs.webxr import codec, display, pairing, video
from kinecho.devices.inputs.webxr.controls import Controls
from kinecho.human.samples import Action, Event, StampedSample

PORT = 8443
TAKEN = 4001
"""The code with which a second operator's socket is closed."""
_SCRIPTS = ("page.js", "link.js", "inputs.js", "view.js", "phone.js")
_SOCKET_PATH = re.compile(r"(?P<kind>link|video)/(?P<seat>\w{16,64})")
_RELEASE = '{"release":true}'
"""The page sends it once, so no limit may drop it."""
_STATUS_PERIOD_S = 0.05
LEAST_PINGS = 4
_MAX_RECEIPT_BYTES = 16


class _Options(Document):
    usb: bool = False
    renew: bool = False
    """Make a new token, so that earlier bookmarks stop working."""


@dataclass(eq=False)
class Browser:
    """One browser's socket for poses."""

    connection: ServerConnection
    seat: str
    """A secret of that browser's own."""
    decoder: codec.Decoder = field(default_factory=codec.Decoder)
    controls: Controls = field(default_factory=Controls)
    round_trip_ns: int = 10**10
    """The least so far. Half of it is the link's own delay, which no sample's stamp can show."""
    pongs: int = 0
    echo: Any = None
    """The browser's newest time, by which it knows how old our status is."""


class HeadsetInput(Input):
    """The first browser to send poses takes the seat. It is free again once that has left, and the rig is stopped.

    The server's event loop runs inside `read`, so all but `tell` and `status` happens on the input's own thread.
    """

    spec = codec.SPEC
    OPTIONS = dict.fromkeys(_Options.model_fields)
    NEEDS_PAIRING = True
    PAGE: ClassVar[str] = "index.html"
    STEPS: ClassVar[Mapping[int, str]] = pairing.STEPS
    WHERE: ClassVar[str] = "In the headset"
    """Where the page is to be opened."""

    def __init__(self, address: str, context: InputContext | None = None) -> None:
        super().__init__(address, context)
        self._host, self._port = host_and_port(address, PORT)
        self._settings = options_of(address, _Options)
        self._eyes = _eyes(self.context)
        self._prefix = f"/{pairing.stored_token(renew=self._settings.renew)}"
        self.url = ""
        """Where the page is, once connected."""
        self._step = pairing.WAITING
        self._seat = ""
        self._browsers: list[Browser] = []
        self._operator: Browser | None = None
        self._stop_asked_ns = 0
        self._offered_ns = 0
        self._status_due_s = 0.0
        self._pacer = video.Pacer()
        self._samples: list[StampedSample] = []
        self._events: list[Event] = []
        self._opened = ExitStack()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def status(self) -> str:
        return "" if self._operator else self.STEPS[self._step].format(url=self.url)

    def connect(self) -> None:
        cure = "Name one of this computer's own, or 0.0.0.0 for all."
        listener = self._opened.enter_context(web.listen(self._host, self._port, self.address, cure))
        bound, self._port = listener.getsockname()[:2]
        is_first = not self.url
        with needing("headset", self.address):
            tls = self._prepare_pairing(bound)
        self._runner = self._opened.enter_context(asyncio.Runner())
        server = self._runner.run(self._start(listener, tls))
        self._opened.callback(lambda: self._runner.run(_stop(server)))
        if self._settings.usb and is_first:
            pairing.open_over_usb(self._port, self.url)

    def read(self) -> Reading:
        self._runner.get_loop().run_until_complete(self._await_messages())
        reading = Reading(stamped=self._samples, events=self._events)
        self._samples = []
        self._events = []
        return reading

    def close(self) -> None:
        self._loop = None
        self._opened.close()

    def tell(self, feedback: OperatorFeedback) -> None:
        has_new_frames = self.feedback is None or self.feedback.frames is not feedback.frames
        self.feedback = feedback
        loop = self._loop
        if self._eyes and self._operator and loop and has_new_frames:
            with suppress(RuntimeError):  # The event loop has just been closed.
                loop.call_soon_threadsafe(self._new_pictures.set)

    def _prepare_pairing(self, bound: str) -> ssl.SSLContext | None:
        """Set the address and the invitation. Beyond loopback, return the TLS without which no browser allows WebXR."""
        name = pairing.public_host(bound)
        url_host = f"[{name}]" if ipaddress.ip_address(name).version == 6 else name
        if bound == web.LOOPBACK:
            self.url = f"http://{url_host}:{self._port}{self._prefix}/"
            self.invitation = f"{self.WHERE}, open {self.url}"
            return None
        if self._settings.usb:
            raise InputError(self.address, "a headset on USB comes in on loopback", "Write webxr://?usb")
        tls = pairing.certified(name)
        tls.sni_callback = lambda *_: self._reach(pairing.CERTIFICATE)
        self.url = f"https://{url_host}:{self._port}{self._prefix}/"
        self.invitation = f"{pairing.qr_code(self.url)}{self.WHERE}, open {self.url}"
        return tls

    async def _start(self, listener: socket.socket, tls: ssl.SSLContext | None) -> Server:
        self._new_messages = asyncio.Event()
        self._new_pictures = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        page = partial(_page, self.PAGE)
        router = web.Router(self._prefix, page, self._handler, on_refusal=self._refused, is_reserved=self._is_seated)
        return await router.serve(listener.dup(), 16 * codec.MAX_BYTES, ssl=tls, ping_interval=2.0, ping_timeout=5.0)

    async def _await_messages(self) -> None:
        if time.monotonic() >= self._status_due_s:
            self._status_due_s = time.monotonic() + _STATUS_PERIOD_S
            self._send_status()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._status_due_s - time.monotonic()):
                await self._new_messages.wait()
        self._new_messages.clear()

    def _deliver(self, samples: Sequence[StampedSample] = (), events: Sequence[Event] = ()) -> None:
        self._samples += samples
        self._events += events
        self._new_messages.set()

    def _reach(self, step: int) -> None:
        self._step = max(self._step, step)

    def _refused(self, request: Request, refusal: str) -> None:
        if refusal == web.NO_TOKEN and "favicon" not in request.path:
            self._reach(pairing.TOKEN)

    def _is_seated(self, path: str) -> bool:
        found = _SOCKET_PATH.fullmatch(path)
        return found is not None and found["seat"] == self._seat

    def _handler(self, path: str) -> web.Handler | None:
        found = _SOCKET_PATH.fullmatch(path)
        return None if found is None else partial(self._serve_socket, found["kind"], found["seat"])

    async def _serve_socket(self, kind: str, seat: str, connection: ServerConnection) -> None:
        serve = self._serve_poses if kind == "link" else self._serve_video
        try:
            await serve(connection, seat)
        except ConnectionClosed as closed:
            if closed.sent is not None and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                self.drops.add(OVERSIZED)

    async def _serve_poses(self, connection: ServerConnection, seat: str) -> None:
        browser = Browser(connection, seat)
        self._browsers.append(browser)
        self._step = pairing.SESSION
        try:
            async for text in connection:
                if not self._may_sit(seat):
                    self.drops.add("from a second operator")
                    await connection.close(TAKEN)
                    return
                self._receive(browser, text)
        finally:
            self._browsers.remove(browser)
            if self._operator is browser:
                self._operator = None
                self._step = pairing.WAITING
                self._deliver(events=[Event(Action.LINK_LOST)])

    def _may_sit(self, seat: str) -> bool:
        is_stopped = self.feedback is not None and bool(self.feedback.stop)
        return self._seat in ("", seat) or (self._operator is None and is_stopped)

    def _receive(self, browser: Browser, text: str | bytes) -> None:
        now_ns = time.monotonic_ns()
        if text != _RELEASE and not self.drops.admit(len(text), codec.MAX_BYTES, now_ns):
            return
        try:
            self._take_message(browser, json.loads(text), now_ns)
        except (ValueError, TypeError, LookupError, RecursionError):
            self.drops.add(MALFORMED)
            if browser is self._operator:
                self._reject(now_ns)

    def _reject(self, now_ns: int) -> None:
        self._deliver(truncated(self.spec, now_ns))

    def _take_message(self, browser: Browser, message: Any, now_ns: int) -> None:
        if not isinstance(message, dict):
            raise MalformedError("it is no object")
        if "pong" in message:
            round_trip_ns = now_ns - nanoseconds(message["pong"], 1e3)
            if round_trip_ns < 0:
                raise MalformedError("it answers a ping that is yet to be sent")
            browser.round_trip_ns = min(browser.round_trip_ns, round_trip_ns)
            browser.pongs += 1
            browser.echo = nanoseconds(message["t"], 1e6) / 1e6
        elif "failed" in message:
            self._step = pairing.FAILURES.get(message["failed"], pairing.BROWSER)
        elif "release" in message:
            browser.controls = Controls()
            if browser is self._operator:
                self._deliver(events=[Event(Action.RELEASE)])
        else:
            self._take_frame(browser, message, now_ns)

    def _take_frame(self, browser: Browser, frame: dict[str, Any], now_ns: int) -> None:
        held_controllers = browser.decoder.buttons.keys()
        samples = browser.decoder.feed(frame, now_ns, browser.round_trip_ns // 2)
        if browser.pongs < LEAST_PINGS:
            return
        if self._operator is not browser:
            self._give_seat(browser)
            self.emulated = frame.get("emulated") is True
        modes = {limb.side: limb.mode for limb in self.feedback.record.limbs} if self.feedback else {}
        events = browser.controls.events(samples, browser.decoder.buttons, modes)
        events += [Event(Action.RELEASE, side) for side in sorted(held_controllers ^ browser.decoder.buttons.keys())]
        if frame.get("stop") is True:
            events.append(Event(Action.STOP))
        if Event(Action.STOP) in events:
            self._stop_asked_ns = now_ns
        self._deliver(samples, events)

    def _give_seat(self, browser: Browser) -> None:
        if self._operator is not None:  # The same browser, whose last socket has not yet been found dead.
            self._operator.connection.transport.abort()
            self._deliver(events=[Event(Action.LINK_LOST)])
        self._operator = browser
        self._seat = browser.seat

    def _send_status(self) -> None:
        now_ns = time.monotonic_ns()
        video_age_ns = self._pacer.age_ns
        status = self._describe(now_ns) | {
            "ping": now_ns // 1000,
            "video_ms": None if video_age_ns is None else video_age_ns // 10**6,
            "eyes": len(self._eyes),
            "fov": self._field_of_view_rad(),
        }
        for browser in self._browsers:
            if not browser.connection.transport.get_write_buffer_size():
                own = {"echo": browser.echo, "seated": browser is self._operator}
                broadcast([browser.connection], json.dumps(status | own))

    def _describe(self, now_ns: int) -> dict[str, Any]:
        return display.describe(self.feedback, now_ns, self._stop_asked_ns)

    def _field_of_view_rad(self) -> object:
        frame = self.feedback.frames.get(self._eyes[0]) if self.feedback and self._eyes else None
        return frame.optics.fov_rad if frame and frame.optics else None

    async def _serve_video(self, connection: ServerConnection, seat: str) -> None:
        """The browser answers each picture with its number, by which the pacer knows how late they are."""
        if self._operator is None or seat != self._seat:
            return
        pacer = self._pacer = video.Pacer()
        self._new_pictures = asyncio.Event()
        sending = asyncio.create_task(self._send_pictures(connection, seat, pacer, self._new_pictures))
        try:
            async for text in connection:
                now_ns = time.monotonic_ns()
                if self.drops.admit(len(text), _MAX_RECEIPT_BYTES, now_ns) and self._operator:
                    try:
                        pacer.arrived(int(text), now_ns, self._operator.round_trip_ns)
                    except ValueError:
                        self.drops.add(MALFORMED)
        finally:
            sending.cancel()

    async def _send_pictures(
        self, connection: ServerConnection, seat: str, pacer: video.Pacer, wake: asyncio.Event
    ) -> None:
        while await wake.wait() and seat == self._seat:
            wake.clear()
            pair = video.newest_pair(self.feedback.frames, self._eyes) if self.feedback else []
            if not pair or not self._operator:
                continue
            captured_ns = min(frame.captured_ns for frame in pair)
            if captured_ns == self._offered_ns:
                continue
            self._offered_ns = captured_ns
            pacer.offer()
            if pacer.may_send(time.monotonic_ns(), self._operator.round_trip_ns):
                with suppress(OSError, ConnectionClosed):  # A camera may give a damaged JPEG.
                    pack = partial(video.message, pacer.number + 1, pair, pacer.level)
                    data = await asyncio.to_thread(pack) if pacer.level else pack()  # Level 0 encodes nothing anew.
                    pacer.send(time.monotonic_ns(), captured_ns, len(data))
                    await connection.send(data)


def _eyes(context: InputContext) -> Sequence[str]:
    """Return the cameras to show: none, one for both eyes, or the left and the right."""
    if context.view is None:
        return context.cameras[:1]
    for name in context.view:
        if name not in context.cameras:
            cure = suggest(name, context.cameras) if context.cameras else "Add it as [cameras.NAME]."
            raise InputError(f"{context.rig_place}, at input.view", f"there is no camera {name!r}", cure)
    return context.view


def _page(index: str, connection: ServerConnection, request: Request, path: str) -> Response | None:
    if path and path not in _SCRIPTS:
        return None
    name = path or index
    return web.file_response(web.content_type(name), (files(__package__) / "page" / name).read_bytes())


async def _stop(server: Server) -> None:
    server.close()
    await server.wait_closed()
