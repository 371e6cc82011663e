"""An episode laid out in a temporary file, so that any moment of it can be fetched without holding it in memory."""

import tempfile
from array import array
from bisect import bisect_right
from collections import defaultdict

import numpy as np

from kinecho.base.errors import InputError
from kinecho.control.cameras import Frame
from kinecho.control.records import TickRecord
from kinecho.episodes import schema
from kinecho.episodes.reader import Episode

_TICKS = ""


class Spool:
    """The episode must have a tick. Memory holds some 30 bytes for each tick and frame."""

    def __init__(self, episode: Episode) -> None:
        self._index: dict[str, tuple[array[int], ...]] = defaultdict(lambda: (array("q"), array("q"), array("q")))
        """The times, offsets and sizes of the ticks, and of each camera's frames."""
        try:
            self._file = file = tempfile.TemporaryFile()  # noqa: SIM115
            for item in episode.stream():
                if isinstance(item, Frame):
                    key, time_ns, data = item.camera, item.captured_ns, item.jpeg
                else:
                    key, time_ns, data = _TICKS, item.now_ns, schema.encode(item)
                for column, value in zip(self._index[key], (time_ns, file.tell(), file.write(data)), strict=True):
                    column.append(value)
            file.flush()
        except OSError as error:
            cause = f"it cannot be unpacked in the temporary folder ({error.strerror})"
            raise InputError(episode.path, cause, "Make room there, or set TMPDIR.") from None
        self.cameras = [key for key in self._index if key != _TICKS]
        self.t = (np.array(self._index[_TICKS][0]) - self._index[_TICKS][0][0]) / 1e9

    def tick(self, row: int) -> TickRecord:
        return schema.decode(self._read(_TICKS, row))

    def picture(self, camera: str, now_ns: int) -> tuple[int, bytes]:
        """Return the stamp and the JPEG of the last frame captured by then, or else of the first."""
        row = max(bisect_right(times := self._index[camera][0], now_ns) - 1, 0)
        return times[row], self._read(camera, row)

    def _read(self, key: str, row: int) -> bytes:
        _, offsets, sizes = self._index[key]
        self._file.seek(offsets[row])
        return self._file.read(sizes[row])
