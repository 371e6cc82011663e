"""The operator's page as an `Input`. The page serves its socket, so the page's token and origin rules guard it."""

import json
import threading
import time
from contextlib import suppress

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from kinecho.base.errors import InputError
from kinecho.base.web import Handler
from kinecho.devices.inputs.input import Input, InputContext, Reading
from kinecho.devices.inputs.page.link import PageLink, Tab
from kinecho.devices.inputs.steering.steering import steering_spec

_WAIT_S = 0.02
_REPLY_NS = 40_000_000


class PageInput(Input):
    """Mouse, touch, keys and a gamepad. Messages arrive on the page's thread, and `read` hands them on."""

    HELP = "Drive from the page: engage, then drag in its 3D view, or use the keys that it shows, or a gamepad."
    NEEDS_PAIRING = True
    STEERS = True

    def __init__(self, address: str, context: InputContext | None = None) -> None:
        super().__init__(address, context)
        if self.target:
            raise InputError(address, "it has no address of its own", "Write page://, and use --host and --port.")
        tools = self.tools()
        self.spec = steering_spec("page", tools)
        self._link = PageLink(tools, self.context.max_age_s or self.spec.timing.max_age_s, self.drops)
        self._lock = threading.Lock()
        self._arrived = threading.Event()

    @property
    def status(self) -> str:
        return "" if self._link.driver else "Open the operator's page to drive."

    @property
    def page_sockets(self) -> dict[str, Handler]:
        return {"drive": self._serve}

    def connect(self) -> None:
        """There is nothing to open."""

    def read(self) -> Reading:
        self._arrived.wait(_WAIT_S)
        self._arrived.clear()
        with self._lock:
            self._observe()
            return self._link.take(time.monotonic_ns())

    def close(self) -> None:
        """Each socket closes at its next message."""

    def _observe(self) -> None:
        if self.feedback is not None:
            self._link.steering.observe(self.feedback.record)

    async def _serve(self, connection: ServerConnection) -> None:
        tab = Tab()
        replied_ns = 0
        try:
            with suppress(ConnectionClosed):
                async for text in connection:
                    if self.closing.is_set():
                        return
                    now_ns = time.monotonic_ns()
                    is_reply_due = now_ns - replied_ns >= _REPLY_NS
                    with self._lock:
                        self._observe()
                        self._link.receive(tab, text, now_ns)
                        reply = self._link.describe(tab) if is_reply_due else None
                    self._arrived.set()
                    if reply:
                        replied_ns = now_ns
                        await connection.send(json.dumps(reply))
        finally:
            with self._lock:
                self._link.leave(tab)
            self._arrived.set()
