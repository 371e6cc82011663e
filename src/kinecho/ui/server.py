"""A page's server: its files and its websockets, on a thread of its own, behind the checks of `base.web`."""

import asyncio
import secrets
import socket
from collections.abc import Callable
from importlib.resources import files

from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from kinecho.base import web
from kinecho.base.threads import HelperThread
from kinecho.base.web import LOOPBACK, Handler

File = tuple[str, bytes]
"""Its Content-Type and its content."""
MAX_MESSAGE_BYTES = 4096
_CURE = "Give --host one of this machine's own addresses, or 0.0.0.0 for all, and --port a free one."


def static_files(package: str, prefix: str = "") -> dict[str, File]:
    """Return a package's pages, scripts and styles by path. Its index.html is at the prefix itself."""
    found = (entry for entry in files(package).iterdir() if entry.name.endswith((".html", ".css", ".js")))
    return {prefix + x.name.removesuffix("index.html"): (web.content_type(x.name), x.read_bytes()) for x in found}


class Server:
    """If its port is taken, the next free one is used. Beyond 127.0.0.1, its address holds a token."""

    def __init__(self, port: int, host: str = LOOPBACK) -> None:
        self.files: dict[str, File] = {}
        """By path, with no slash in front."""
        self.file: Callable[[str], File | None] = lambda _: None
        """Gives what is at any other path."""
        self.sockets: dict[str, Handler] = {}
        self._listener = web.listen(host, port, "--host", _CURE)
        bound, port = self._listener.getsockname()[:2]
        self._prefix = "" if bound == LOOPBACK else f"/token-{secrets.token_hex(16)}"
        path = f"{self._prefix}/" if self._prefix else ""
        self.address = f"http://{_host_in_url(bound)}:{port}{path}"
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = HelperThread(target=self._run, name="server", daemon=True)
        self._thread.start()

    def call_soon(self, function: Callable[..., object], *arguments: object) -> None:
        """Call a function on the server's thread, which alone may touch a connection."""
        self._loop.call_soon_threadsafe(function, *arguments)

    def close(self) -> None:
        """Send what has been handed over, close every socket, and stop serving. A second call does nothing."""
        if not self._loop.is_closed():
            self.call_soon(self._closing.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        router = web.Router(self._prefix, self._find_page, lambda path: self.sockets.get(path))
        server = await router.serve(self._listener, MAX_MESSAGE_BYTES)
        await self._closing.wait()
        # The server's own close would wait for the spare connections that a browser opens and sends nothing on.
        server.server.close()
        await asyncio.gather(*(connection.close() for connection in server.connections))

    def _find_page(self, connection: ServerConnection, request: Request, path: str) -> Response | None:
        found = self.files.get(path) or self.file(path)
        return None if found is None else web.file_response(*found)


def _host_in_url(bound: str) -> str:
    if bound in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{bound}]" if ":" in bound else bound
