"""Who may reach a page. Every request passes here first: viser's own, and those for what we serve beside it."""

import errno
import hmac
import ipaddress
import logging
import os
import re
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from http import HTTPStatus
from typing import Any
from unittest.mock import patch

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from kinecho.base.errors import InputError

LOOPBACK = "127.0.0.1"
MAX_SOCKETS, MAX_MESSAGE_BYTES = 16, 4096
_LOCAL_NAME = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""With any port, since `ssh -L` may choose another."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_QUIET = logging.Logger(__name__, logging.CRITICAL)
"""A browser that goes away in mid-request is nothing to print on an operator's terminal."""

Handler = Callable[[ServerConnection], Awaitable[None]]


class Gate:
    """A listening socket. If its port is taken, the next free one is used. Beyond 127.0.0.1 it needs a token."""

    def __init__(self, port: int, host: str = LOOPBACK) -> None:
        self.scene_path = ""
        """Where viser's own page and socket are."""
        self.file: Callable[[str], tuple[str, bytes] | None] = lambda _: None
        """Gives the type and content at any other path."""
        self.sockets: dict[str, Handler] = {}
        self._listener, self._open = _listen(host, port), 0
        bound, port = self._listener.getsockname()[:2]
        self._prefix = "" if bound == LOOPBACK else f"/token-{secrets.token_hex(16)}"
        name = socket.gethostname() if bound in ("0.0.0.0", "::") else f"[{bound}]" if ":" in bound else bound
        self.address = f"http://{name}:{port}{self._prefix and f'{self._prefix}/'}"

    @contextmanager
    def before_viser(self) -> Iterator[None]:
        """Have a viser server that starts in this block take its requests from us. It offers no hook of its own.

        If a later viser starts some other way, it gets neither our socket nor our handlers, and this raises.
        """
        with patch("websockets.asyncio.server.serve", side_effect=self._serve) as hook:
            yield
        if hook.call_count != 1:
            self._listener.close()
            raise InputError("viser", "this version cannot be kept from other web pages", "Install viser 1.1.1.")

    def _serve(self, viser_socket: Handler, *_: object, **options: Any) -> serve:
        viser_page: Any = options.get("process_request") or (lambda *_: None)

        def answer(connection: ServerConnection, request: Request) -> Response | None:
            if refusal := self._refusal(request):
                response = connection.respond(HTTPStatus.FORBIDDEN, f"{refusal}\n")
            elif "Upgrade" in request.headers:
                return None
            elif (path := self._path(request)) == self.scene_path:
                response = viser_page(connection, replace(request, path="/"))
            elif found := self.file(path):
                headers = Headers({"Content-Type": found[0], "Content-Length": str(len(found[1]))})
                response = Response(HTTPStatus.OK, "OK", headers, found[1])
            else:
                response = connection.respond(HTTPStatus.NOT_FOUND, "There is nothing here.\n")
            response.headers.update(
                {**_HEADERS, **({} if "Connection" in response.headers else {"Connection": "close"})}
            )
            return response

        async def route(connection: ServerConnection) -> None:
            assert connection.request is not None
            handler = {self.scene_path: viser_socket, **self.sockets}.get(self._path(connection.request))
            self._open += 1
            try:
                if handler is not None and self._open <= MAX_SOCKETS:
                    await handler(connection)
            finally:
                self._open -= 1

        def protocol(connection: ServerConnection, offered: Sequence[Any]) -> Any:
            return offered[0] if offered else None

        limits: dict[str, Any] = {"max_size": MAX_MESSAGE_BYTES, "close_timeout": 0.5, "compression": None}
        return serve(
            route, sock=self._listener, process_request=answer, select_subprotocol=protocol, logger=_QUIET, **limits
        )

    def _refusal(self, request: Request) -> str:
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        if not hmac.compare_digest(request.path[: len(self._prefix) + 1].encode(), f"{self._prefix}/".encode()):
            return "This page needs its token. Open the whole address that kinecho printed."
        # Without a token, another site could point its own name at this machine, and be its own origin.
        if len(hosts) != 1 or not (self._prefix or _LOCAL_NAME.fullmatch(hosts[0])):
            return "Open this page as 127.0.0.1 or localhost. For other names, start kinecho with --host."
        own = [f"http://{hosts[0]}"], [f"https://{hosts[0]}"]
        if (origins or "Upgrade" in request.headers) and origins not in own:
            return "Only the page itself may connect."
        if "?" in request.path:  # Given one, viser's page runs scripts from wherever the link says.
            return "Open the address that kinecho printed, with nothing after it."
        return ""

    def _path(self, request: Request) -> str:
        return request.path[len(self._prefix) + 1 :]


def _listen(host: str, port: int) -> socket.socket:
    cure = "Give --host one of this machine's own addresses, or 0.0.0.0 for all, and --port a free one."
    try:
        address = ipaddress.ip_address(LOOPBACK if host == "localhost" else host)
    except ValueError:
        raise InputError("--host", f"{host!r} is no IP address", cure) from None
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    for attempt in range(port, min(port + 100, 65536)):
        try:
            return socket.create_server((str(address), attempt), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = f"the page cannot be served ({os.strerror(error.errno or 0)})"
                raise InputError(f"{host}, port {port}", cause, cure) from None
    raise InputError(f"{host}, port {port}", "it is taken, and so are the next ones", cure)
