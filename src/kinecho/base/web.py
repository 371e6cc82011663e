"""What every server of ours has in common: where it listens, whom it refuses, and how it routes the rest."""

import errno
import hmac
import ipaddress
import logging
import os
import re
import socket
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from kinecho.base.errors import InputError

LOOPBACK = "127.0.0.1"
MAX_SOCKETS = 16
_QUIET = logging.Logger(__name__, logging.CRITICAL)
"""A browser that goes away in mid-request is nothing to print on an operator's terminal."""
NO_TOKEN = "This page needs its token. Open the whole address that kinecho printed."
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
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}

Handler = Callable[[ServerConnection], Awaitable[None]]
"""Serves one websocket until it closes."""
PageFinder = Callable[[ServerConnection, Request, str], Response | None]
"""Answers a request for a path, or returns None if there is nothing there."""


class Router:
    """Checks every request, and hands those that pass to a page or a websocket's handler.

    Pages and handlers are looked up by what follows the prefix and its slash.
    """

    def __init__(
        self,
        prefix: str,
        find_page: PageFinder,
        find_handler: Callable[[str], Handler | None],
        *,
        on_refusal: Callable[[Request, str], None] = lambda request, why: None,
        is_reserved: Callable[[str], bool] = lambda path: False,
    ) -> None:
        """`prefix` is a slash and a token, or empty. A reserved websocket is served even when there are too many."""
        self._prefix = prefix
        self._find_page = find_page
        self._find_handler = find_handler
        self._on_refusal = on_refusal
        self._is_reserved = is_reserved
        self._open_sockets = 0

    def serve(self, listener: socket.socket, max_message_bytes: int, **options: Any) -> serve:
        """Return the server, to be awaited. `options` are those of `websockets.asyncio.server.serve`."""
        return serve(
            self._route,
            sock=listener,
            process_request=self._answer,
            max_size=max_message_bytes,
            close_timeout=0.5,
            compression=None,
            logger=_QUIET,
            **options,
        )

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """Return None to let a websocket's handshake go on."""
        why = _refusal(request, self._prefix)
        if self._prefix and _is_same(request.path, self._prefix):  # Typed by hand, without its last slash.
            response = connection.respond(HTTPStatus.FOUND, "")
            response.headers["Location"] = f"{self._prefix}/"
        elif why:
            self._on_refusal(request, why)
            response = connection.respond(HTTPStatus.FORBIDDEN, f"{why}\n")
        elif "Upgrade" in request.headers:
            return None
        else:
            page = self._find_page(connection, request, self._path(request))
            response = page or connection.respond(HTTPStatus.NOT_FOUND, "There is nothing here.\n")
        response.headers.update(_HEADERS)
        if "Connection" not in response.headers:
            response.headers["Connection"] = "close"
        return response

    async def _route(self, connection: ServerConnection) -> None:
        assert connection.request is not None
        path = self._path(connection.request)
        handler = self._find_handler(path)
        self._open_sockets += 1
        try:
            if handler is not None and (self._open_sockets <= MAX_SOCKETS or self._is_reserved(path)):
                await handler(connection)
        finally:
            self._open_sockets -= 1

    def _path(self, request: Request) -> str:
        return request.path[len(self._prefix) + 1 :]


def listen(host: str, port: int, place: str, cure: str) -> socket.socket:
    """Return a listening socket. If the port is taken, the next free one is used."""
    try:
        address = ipaddress.ip_address(LOOPBACK if host == "localhost" else host)
    except ValueError:
        raise InputError(place, f"{host!r} is no IP address", cure) from None
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    for attempt in range(port, min(port + 100, 65536)):
        try:
            return socket.create_server((str(address), attempt), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = f"the page cannot be served ({os.strerror(error.errno or 0)})"
                raise InputError(f"{host}, port {port}", cause, cure) from None
    raise InputError(f"{host}, port {port}", "it is taken, and so are the next ones", cure)


def _refusal(request: Request, prefix: str) -> str:
    """Return why a request may not pass, if it may not. `prefix` is the start of the path that holds any token."""
    hosts = request.headers.get_all("Host")
    origins = request.headers.get_all("Origin")
    if not _is_same(request.path[: len(prefix) + 1], f"{prefix}/"):
        return NO_TOKEN
    # Without a token, another site could point its own name at this machine, and be its own origin.
    if len(hosts) != 1 or not (prefix or _LOCAL_NAME.fullmatch(hosts[0])):
        return "Open this page as 127.0.0.1 or localhost. For other names, start kinecho with --host."
    own = [f"http://{hosts[0]}"], [f"https://{hosts[0]}"]
    if (origins or "Upgrade" in request.headers) and origins not in own:
        return "Only the page itself may connect."
    if "?" in request.path:  # No page takes any, so another site's link can tell it nothing.
        return "Open the address that kinecho printed, with nothing after it."
    return ""


def _is_same(given: str, secret: str) -> bool:
    """Compare in a time that does not show how much of the secret was guessed."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def content_type(name: str) -> str:
    """Return the Content-Type of one of our pages' files."""
    return f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8"


def file_response(kind: str, content: bytes) -> Response:
    """Return a response that holds a file of this Content-Type."""
    return Response(HTTPStatus.OK, "OK", Headers({"Content-Type": kind, "Content-Length": str(len(content))}), content)
