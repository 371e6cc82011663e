"""What every server of ours has in common: where it listens, and whom it refuses."""

import errno
import hmac
import ipaddress
import logging
import os
import re
import socket
from http import HTTPStatus

from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from kinecho.base.errors import InputError

LOOPBACK = "127.0.0.1"
QUIET = logging.Logger(__name__, logging.CRITICAL)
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


def listen(host: str, port: int, place: str, cure: str) -> socket.socket:
    """If the port is taken, the next free one is used."""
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


def refusal(request: Request, prefix: str) -> str:
    """Return why a request may not pass, if it may not. `prefix` is the start of the path that holds any token."""
    hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
    if not hmac.compare_digest(request.path[: len(prefix) + 1].encode(errors="replace"), f"{prefix}/".encode()):
        return NO_TOKEN
    # Without a token, another site could point its own name at this machine, and be its own origin.
    if len(hosts) != 1 or not (prefix or _LOCAL_NAME.fullmatch(hosts[0])):
        return "Open this page as 127.0.0.1 or localhost. For other names, start kinecho with --host."
    own = [f"http://{hosts[0]}"], [f"https://{hosts[0]}"]
    if (origins or "Upgrade" in request.headers) and origins not in own:
        return "Only the page itself may connect."
    if "?" in request.path:  # Given one, viser's page runs scripts from wherever the link says.
        return "Open the address that kinecho printed, with nothing after it."
    return ""


def content_type(name: str) -> str:
    return f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8"


def file_response(kind: str, content: bytes) -> Response:
    return Response(HTTPStatus.OK, "OK", Headers({"Content-Type": kind, "Content-Length": str(len(content))}), content)


def hardened(response: Response) -> Response:
    response.headers.update({**_HEADERS, **({} if "Connection" in response.headers else {"Connection": "close"})})
    return response
