"""Any tick or picture of an episode, by its time, without reading the file through.

MCAP follows each chunk with an index of its messages. Only those are read, and the chunks between them are skipped.
"""

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
from mcap.opcode import Opcode
from mcap.records import Channel, Message

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.episodes import schema
from kinecho.episodes.reader import MAGIC, Episode

_RECORD_HEAD = struct.Struct("<BQ")
"""A record's opcode, and the length of the rest."""
_INDEX_HEAD = struct.Struct("<HI")
"""An index's channel, and the length of its entries. Each is a message's log time and its offset, as uint64."""
_MAX_INDEX_BYTES = 2**24


class Topic:
    """One topic's messages. It keeps the last chunk that it read. For one thread at a time."""

    def __init__(
        self, episode: Episode, channel: int, log_times_ns: Sequence[int], offsets: Sequence[int], first_ns: int
    ) -> None:
        self.t: Array = np.maximum.accumulate(np.array(log_times_ns, np.int64) - first_ns) / 1e9
        """Seconds from the first tick. A stamp that steps back counts as the one before it."""
        self._episode = episode
        self._channel = channel
        self._log_times_ns = log_times_ns
        self._offsets = np.array(offsets, np.int64)
        self._chunk: tuple[int, list[Message]] = (-1, [])

    def fetch(self, row: int) -> Message:
        """Read one message from the file."""
        offset = int(self._offsets[row])
        if offset != self._chunk[0]:
            records = self._episode.chunk_at(offset)
            self._chunk = offset, [x for x in records if isinstance(x, Message) and x.channel_id == self._channel]
        messages = self._chunk[1][row - np.searchsorted(self._offsets, offset) :]
        if not messages or messages[0].log_time != self._log_times_ns[row]:
            raise self._episode.changed()
        return messages[0]


class Contents:
    """Where an episode's ticks and pictures are. A file that was cut short gives those that have an index."""

    def __init__(self, episode: Episode) -> None:
        log_times_ns = defaultdict[int, "array[int]"](lambda: array("q"))
        offsets = defaultdict[int, "array[int]"](lambda: array("q"))
        topics: dict[int, str] = {}
        chunks: list[int] = []
        with episode.opened() as file:
            for offset, channel, entries in _indices(file):
                if chunks[-1:] != [offset]:
                    chunks.append(offset)
                if channel not in topics:  # A channel is declared just before its first message.
                    for near in chunks[-2:]:
                        topics |= {x.id: x.topic for x in episode.chunk_at(near) if isinstance(x, Channel)}
                    topics.setdefault(channel, "")
                times_ns = array("q", entries)[::2]
                log_times_ns[channel] += times_ns
                offsets[channel].extend([offset] * len(times_ns))
        channels = {topics[channel]: channel for channel, times_ns in log_times_ns.items() if times_ns}
        if schema.TICK_TOPIC not in channels:
            raise InputError(episode.path, "it ends before its first tick", "There is nothing to show.")
        first_ns = log_times_ns[channels[schema.TICK_TOPIC]][0]

        def topic(name: str) -> Topic:
            channel = channels[name]
            return Topic(episode, channel, log_times_ns[channel], offsets[channel], first_ns)

        self.ticks = topic(schema.TICK_TOPIC)
        cameras = {name: name.removeprefix(schema.CAMERA_TOPICS) for name in channels}
        self.cameras = {camera: topic(name) for name, camera in cameras.items() if name and "/" not in camera}


def _indices(file: IO[bytes]) -> Iterator[tuple[int, int, bytes]]:
    """Yield each index's chunk as an offset in the file, its channel, and its entries."""
    size = file.seek(0, 2)
    offset = len(MAGIC)
    chunk = None
    while offset + _RECORD_HEAD.size <= size:
        file.seek(offset)
        opcode, length = _RECORD_HEAD.unpack(file.read(_RECORD_HEAD.size))
        end = offset + _RECORD_HEAD.size + length
        if end > size or opcode == Opcode.DATA_END or not length:
            return
        if opcode == Opcode.CHUNK:
            chunk = offset
        elif opcode == Opcode.MESSAGE_INDEX and chunk is not None and _INDEX_HEAD.size <= length <= _MAX_INDEX_BYTES:
            content = file.read(length)
            channel, _ = _INDEX_HEAD.unpack_from(content)
            entries = content[_INDEX_HEAD.size :]
            yield chunk, channel, entries[: len(entries) - len(entries) % 16]
        offset = end
