"""`kinecho view` as a library call: a page that lists a folder, and plays a motion or a take.

The browser keeps the clock, and asks for one moment at a time, so what it draws is always the time that it shows.
Each request is a JSON object, and gets one reply. That of `moment` is the length of a JSON header as a uint32,
that header, the pictures of the cameras that it lists, and a frame of `FrameEncoder`.
"""

import asyncio
import json
import struct
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, ValidationError
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import Document
from kinecho.base.web import LOOPBACK
from kinecho.batch.corpus.record import stamp
from kinecho.episodes.copies import read_to_end
from kinecho.ui.drawing.frames import FrameEncoder
from kinecho.ui.server import Server, static_files
from kinecho.ui.viewer.clip import Clip, Standing, peak_text, worst_moments
from kinecho.ui.viewer.listing import Listing
from kinecho.ui.viewer.motion import MotionClip
from kinecho.ui.viewer.panels import Act, relabel
from kinecho.ui.viewer.take import TakeClip

PAGE_ROWS = 100
_OPEN_CLIPS = 2
_REQUEST_GAP_S = 0.002


class _Request(Document):
    ask: Literal["list", "about", "moment", "act", "label"]
    key: str = ""
    """The row that it is about. A viewer of one file has none."""
    is_first: bool = False
    """For `list`, look for new files. For `moment`, the browser has no meshes or pictures yet."""
    search: str = ""
    standings: list[Standing] = Field(default_factory=list)
    start: int = Field(default=0, ge=0)
    at_s: float = 0.0
    collision: bool = False
    panel: str = ""
    act: Act = Act(action="")


@dataclass(slots=True)
class _Browser:
    """What one connection has been sent."""

    clip: Clip | None = None
    encoder: FrameEncoder = field(default_factory=lambda: FrameEncoder({}))
    photos: dict[str, int] = field(default_factory=dict)


def open_clip(path: Path, robot: str | None = None, mesh_folders: Sequence[Path] = ()) -> Clip:
    """Open a take, or a motion, which is drawn with `robot` if one is named."""
    if path.suffix.lower() != ".mcap":
        return MotionClip(path, robot, mesh_folders)
    try:
        return TakeClip(path, mesh_folders)
    except InputError:
        read_to_end(path)  # If it is damaged, this says so. Seeking cannot tell that from a file that has changed.
        raise


class Viewer:
    """Serves the page for a file or a folder, until it is closed. Beyond 127.0.0.1, its address holds a token."""

    def __init__(
        self,
        path: Path,
        robot: str | None = None,
        port: int = 0,
        *,
        host: str = LOOPBACK,
        mesh_folders: Sequence[Path] = (),
    ) -> None:
        for folder in mesh_folders:
            if not folder.is_dir():
                raise InputError(folder, "there is no such folder", "Give --meshes the folder of the robot's file.")
        self._path = path
        self._robot = robot
        self._mesh_folders = [folder.resolve() for folder in mesh_folders]
        self._clips: dict[Path, tuple[object, Clip]] = {}
        self._drawing = threading.RLock()
        self._labelling = threading.Lock()
        self.listing = Listing(path) if path.is_dir() else None
        try:
            if self.listing is None:
                self.clip()
            self._server = Server(port, host)
        except BaseException:
            self._stop_work()
            raise
        self._server.files = static_files("kinecho.ui.viewer.page") | static_files("kinecho.ui.drawing", "drawing/")
        self._server.sockets["ask"] = self._serve
        self.address = self._server.address

    def clip(self, key: str = "", *, renew: bool = False) -> Clip:
        """Return the file that is viewed, or one of the folder's. With `renew`, one that has changed is read again."""
        path = self.listing.path(key) if self.listing else self._path
        with self._drawing:
            when, clip = self._clips.pop(path, (None, None))
            if clip is not None and renew and when != stamp(path):
                clip.close()
                clip = None
            if clip is None:
                when = stamp(path)
                clip = open_clip(path, self._robot, self._mesh_folders)
            self._clips[path] = when, clip
            if len(self._clips) > _OPEN_CLIPS:
                self._clips.pop(next(iter(self._clips)))[1].close()
            return clip

    def close(self) -> None:
        """Stop serving the page."""
        self._stop_work()
        self._server.close()

    def _stop_work(self) -> None:
        if self.listing is not None:
            self.listing.close()
        for _, clip in list(self._clips.values()):
            clip.close()

    async def _serve(self, connection: ServerConnection) -> None:
        """Answer one browser until it leaves, or sends something that is no request."""
        browser = _Browser()
        with suppress(ConnectionClosed, ValidationError):
            async for message in connection:
                request = _Request.model_validate_json(message)
                await connection.send(await asyncio.to_thread(self._reply, request, browser))
                await asyncio.sleep(_REQUEST_GAP_S)

    def _reply(self, request: _Request, browser: _Browser) -> str | bytes:
        answers = {"list": self._list, "about": self._about, "act": self._act, "label": self._label}
        try:
            if request.ask == "moment":
                return self._moment(request, browser)
            return _json(answers[request.ask](request))
        except (InputError, OSError) as error:
            return _json({"error": str(error)})

    def _list(self, request: _Request) -> dict[str, Any]:
        listing = self.listing
        if listing is None:
            return {"folder": None}
        if request.is_first:
            listing.look_again()
        is_busy = listing.is_busy
        words = request.search.casefold().split()
        rows = [
            row
            for row in listing.rows()
            if not request.standings or row.standing in request.standings
            if all(word in f"{row.name} {row.cause} {row.detail}".casefold() for word in words)
        ]
        shown = rows[request.start :][:PAGE_ROWS]
        return {
            "folder": str(self._path),
            "counts": listing.counts(),
            "is_busy": is_busy,
            "total": len(rows),
            "rows": shown,
        }

    def _about(self, request: _Request) -> dict[str, Any]:
        if self.listing is not None:
            self.listing.give_way()
        clip = self.clip(request.key, renew=request.is_first)
        about = clip.about()
        t = clip.t
        return {
            "name": self.listing.path(request.key).name if self.listing else self._path.name,
            "start_s": t[0],
            "end_s": t[-1],
            "step_s": np.median(np.diff(t)) if len(t) > 1 else 0.0,
            **{name: getattr(about, name) for name in about.__dataclass_fields__},
            "curves": [curve.model_dump() | {"amount": peak_text(curve)} for curve in about.curves],
            "worst": worst_moments(about.curves),
        }

    def _act(self, request: _Request) -> dict[str, Any]:
        panel = self.clip(request.key).panels.get(request.panel)
        if panel is None:
            raise InputError("the page", f"there is no panel {request.panel!r:.40}", "Reload it.")
        with self._labelling:
            panel.act(request.act)
        if self.listing is not None:
            self.listing.renew(request.key)
        return self._about(request)

    def _label(self, request: _Request) -> dict[str, Any]:
        """Label a take from the list, which also works for one that cannot be opened."""
        if self.listing is None:
            raise InputError("the page", "it lists no folder", "Reload it.")
        with self._labelling:
            relabel(self.listing.path(request.key), request.act)
        return {"row": self.listing.renew(request.key), "counts": self.listing.counts()}

    def _moment(self, request: _Request, browser: _Browser) -> bytes:
        if self.listing is not None:
            self.listing.give_way()
        with self._drawing:
            clip = self.clip(request.key)
            row = _nearest_row(clip.t, request.at_s)
            moment = clip.moment(row, collision=request.collision)
        if request.is_first or clip is not browser.clip:
            browser.clip = clip
            browser.encoder = FrameEncoder(clip.looks.meshes)
            browser.photos = {}
        jpegs = [b"" if browser.photos.get(photo.camera) == photo.number else photo.jpeg for photo in moment.photos]
        browser.photos = {photo.camera: photo.number for photo in moment.photos}
        photos = [
            {"camera": photo.camera, "away_s": photo.away_s, "bytes": len(jpeg)}
            for photo, jpeg in zip(moment.photos, jpegs, strict=True)
        ]
        header = _json({"at_s": clip.t[row], "troubles": moment.troubles, "lines": moment.lines, "photos": photos})
        frame = browser.encoder.encode(moment.picture) or b""
        return b"".join([struct.pack("<I", len(header)), header.encode(), *jpegs, frame])


def _nearest_row(t: Array, at_s: float) -> int:
    after = min(int(np.searchsorted(t, at_s)), len(t) - 1)
    return after - 1 if after and at_s - t[after - 1] < t[after] - at_s else after


def _json(value: object) -> str:
    """Return ASCII, so that its length in letters is its length in bytes."""
    return json.dumps(value, default=asdict)
