"""The socket that carries a live 3D view. It carries no controls at all."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed

from kinecho.kinematics.formats.surface import Surface
from kinecho.ui.drawing.frames import FrameEncoder
from kinecho.ui.drawing.picture import Picture
from kinecho.ui.server import Server

_MESSAGE_GAP_S = 0.005


@dataclass(slots=True)
class _Browser:
    encoder: FrameEncoder
    is_ready: bool = True


class PictureSocket:
    """A browser is sent a frame only once it has drawn the last, so a slow one has no backlog."""

    def __init__(self, server: Server, meshes: Mapping[str, Surface]) -> None:
        self._server = server
        self._meshes = meshes
        self._browsers: dict[ServerConnection, _Browser] = {}

    @property
    def wanted(self) -> bool:
        """Whether any browser is waiting for a frame."""
        return any(browser.is_ready for browser in list(self._browsers.values()))

    def publish(self, picture: Picture, *, last: bool = False) -> None:
        """Send a picture to the browsers that are waiting, or if it is the last, to all. Call it from one thread."""
        for connection, browser in list(self._browsers.items()):
            frame = browser.encoder.encode(picture) if browser.is_ready or last else None
            if frame is not None:
                browser.is_ready = False
                self._server.call_soon(broadcast, [connection], frame)

    async def serve(self, connection: ServerConnection) -> None:
        """Serve one browser until it leaves. Any message says that it has drawn its frame."""
        browser = _Browser(FrameEncoder(self._meshes))
        self._browsers[connection] = browser
        try:
            with suppress(ConnectionClosed):
                async for _ in connection:
                    browser.is_ready = True
                    await asyncio.sleep(_MESSAGE_GAP_S)
        finally:
            del self._browsers[connection]
