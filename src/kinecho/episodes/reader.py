"""Reading an episode's messages one by one, from a file that is whole or cut short at any byte."""

import json
import os
import struct
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, NamedTuple

from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from google.protobuf.message import DecodeError
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, McapRecord, Message, Metadata, MetadataIndex, SummaryOffset
from mcap.stream_reader import StreamReader, breakup_chunk
from zstandard import ZstdError

from kinecho.base.errors import InputError
from kinecho.base.files import MIB
from kinecho.base.schema import check_version
from kinecho.control.cameras import Frame
from kinecho.control.records import TickRecord
from kinecho.episodes import schema

MAGIC = b"\x89MCAP0\r\n"
_MAX_RECORD_BYTES = 256 * MIB
_FOOTER = struct.Struct(f"<QQI{len(MAGIC)}s")
"""A whole file ends with where its summary is, where that summary's offsets are, a checksum, and the magic."""
_DAMAGE = (McapError, ValueError, struct.error, ZstdError, MemoryError, OverflowError, SystemError)
_CURE = "Name an episode that kinecho recorded, or a folder of them."


class Address(NamedTuple):
    """Where a message is in its file."""

    offset: int
    """In bytes, of the chunk that holds it."""
    position: int
    """Among that chunk's records."""


class Entry(NamedTuple):
    """A tick or a camera's frame, not yet decoded."""

    camera: str | None
    """None for a tick."""
    message: Message
    address: Address


class Episode:
    """An episode's file, read as a stream, so memory does not grow with it. A cut file gives its whole chunks.

    For arrays, use `kinecho.read_episode`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.info: dict[str, str] = {}
        """What was noted when the take began."""
        self.files: dict[str, bytes] = {}
        """Its attachments, by name."""
        self.period_s = 0.0
        self._end: dict[str, str] = {}
        self._whole = False
        for record, _ in self._records():
            if isinstance(record, Metadata) and record.name == schema.START_RECORD:
                self.info = record.metadata
            elif isinstance(record, Attachment):
                self.files[record.name] = record.data
            elif isinstance(record, Message):
                break
        else:
            if not self._whole:  # Cut before its first tick.
                return
        if not self.info.get("version", "").isdecimal():
            raise InputError(path, "this MCAP file is not a kinecho episode", _CURE)
        check_version({"version": int(self.info["version"])}, schema.VERSION, path)
        try:
            self.period_s = float(self.info["period_s"])
        except (KeyError, ValueError):
            raise self._damaged() from None

    @property
    def joint_names(self) -> list[str]:
        """The rig's joints, each as `robot/joint`."""
        return list(json.loads(self.info.get("joint_names", "[]")))

    @property
    def scripted(self) -> bool:
        """Whether a program made the motion, and not a person."""
        return self.info.get("scripted") == "true"

    @property
    def is_real(self) -> bool:
        """Whether the robot was a real one."""
        return self.info.get("robot") == "real"

    @property
    def unix_offset_ns(self) -> int:
        """Added to a tick's monotonic time, it gives the date."""
        return int(self.info.get("unix_offset_ns", 0))

    @property
    def outcome(self) -> str:
        """How the take ended. It is known once the file has been read to its end."""
        return self._end.get("outcome", "interrupted") if self._whole else "interrupted"

    @property
    def task_done(self) -> bool | None:
        """What the simulation's physics said when the take ended."""
        return {"true": True, "false": False}.get(self._end.get("task_done", ""))

    @property
    def stages(self) -> dict[str, bool]:
        """Which of the task's stages the simulation's physics saw done."""
        return dict(json.loads(self._end.get("stages", "{}")))

    @property
    def cameras(self) -> dict[str, dict[str, Any]]:
        """The settings of each camera that its rig had."""
        return dict(self.attached("rig.json").get("cameras", {}))

    def attached(self, name: str) -> dict[str, Any]:
        """Return one of its JSON attachments, or an empty dictionary if it has none of that name."""
        return dict(json.loads(self.files.get(name, "{}")))

    def has_ticks(self) -> bool:
        """Return False for a file that ends before its first tick."""
        return next(self.ticks(), None) is not None

    def ticks(self) -> Iterator[TickRecord]:
        """Yield its ticks in order."""
        return (item for item in self.stream(cameras=()) if isinstance(item, TickRecord))

    def frames(self, camera: str) -> Iterator[Frame]:
        """Yield one camera's frames in order."""
        return (item for item in self.stream(ticks=False, cameras=(camera,)) if isinstance(item, Frame))

    def stream(self, *, ticks: bool = True, cameras: Container[str] | None = None) -> Iterator[TickRecord | Frame]:
        """Yield ticks and frames as they were written: a frame after the tick before which it was ready."""
        for camera, message, _ in self.entries(ticks=ticks, cameras=cameras):
            yield self.decode_tick(message) if camera is None else self.decode_frame(camera, message)

    def entries(self, *, ticks: bool = True, cameras: Container[str] | None = None) -> Iterator[Entry]:
        """Yield what `stream` does, not yet decoded. `cameras=None` means all of them."""
        wanted: dict[int, str | None] = {}
        for record, address in self._records():
            if isinstance(record, Message):
                if record.channel_id in wanted:
                    yield Entry(wanted[record.channel_id], record, address)
            elif isinstance(record, Channel):
                camera = record.topic.removeprefix(schema.CAMERA_TOPICS)
                if record.topic == schema.TICK_TOPIC and ticks:
                    wanted[record.id] = None
                elif "/" not in camera and (cameras is None or camera in cameras):
                    wanted[record.id] = camera
            elif isinstance(record, Metadata) and record.name == schema.END_RECORD:
                self._end = record.metadata

    def chunk_at(self, offset: int) -> list[McapRecord]:
        """Return the records of the chunk at an `Address.offset`."""
        with self.opened() as file:
            try:
                return _unpacked(next(_records_at(file, offset)))
            except _DAMAGE:
                raise self.changed() from None

    def read_end(self) -> dict[str, dict[str, str]]:
        """Learn how the take ended from the file's last bytes alone, and return its metadata records by name.

        A file that was cut short has none. Damage in between is not noticed.
        """
        with self.opened() as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _FOOTER.size))
            try:
                _, offsets_start, _, magic = _FOOTER.unpack(file.read().rjust(_FOOTER.size))
                if magic != MAGIC or not offsets_start:
                    return {}
                found = _indexed_metadata(file, offsets_start)
            except (*_DAMAGE, OSError):
                raise self._damaged() from None
        self._whole = True
        self._end = found.get(schema.END_RECORD, {})
        return found

    def decode_tick(self, message: Message) -> TickRecord:
        """Return the tick that a message holds."""
        try:
            return schema.decode(message.data)
        except (DecodeError, ValueError) as error:
            raise self.undecodable(schema.TICK_TOPIC, message, error) from None

    def parse_tick(self, message: Message) -> Any:
        """Return the tick that a message holds, as it is stored."""
        try:
            return schema.TickMessage.FromString(message.data)
        except DecodeError as error:
            raise self.undecodable(schema.TICK_TOPIC, message, error) from None

    def decode_frame(self, camera: str, message: Message) -> Frame:
        """Return the frame that a message holds."""
        try:
            jpeg = CompressedImage.FromString(message.data).data
            captured_ns = message.log_time - self.unix_offset_ns
            ready_ns = message.publish_time - self.unix_offset_ns
        except (DecodeError, ValueError) as error:
            raise self.undecodable(camera, message, error) from None
        return Frame(camera, message.sequence, captured_ns, ready_ns, jpeg)

    def undecodable(self, topic: str, message: Message, error: Exception) -> InputError:
        """Return the error for a message that cannot be decoded."""
        place = f"{self.path}, {topic} message {message.sequence}"
        return InputError(place, f"it cannot be decoded ({error})", "Upgrade kinecho.")

    def changed(self) -> InputError:
        """Return the error for a file that no longer holds what it did when it was opened."""
        return InputError(self.path, "it has changed since it was opened", "Read it again.")

    def _damaged(self) -> InputError:
        return InputError(self.path, "it is damaged: its content does not match its checksums", "Use a copy.")

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Open its file for reading."""
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(self.path, f"cannot be read ({error.strerror})", _CURE) from None

    def _records(self) -> Iterator[tuple[McapRecord, Address]]:
        with self.opened() as file:
            if not MAGIC.startswith(file.read(len(MAGIC))):
                raise InputError(self.path, "this is not an MCAP file", _CURE)
            file.seek(0)
            reader = StreamReader(file, emit_chunks=True, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES)
            offset = len(MAGIC)
            try:
                for outer in reader.records:
                    for position, record in enumerate(_unpacked(outer)):
                        yield record, Address(offset, position)
                    offset = file.tell()
                self._whole = True
            except _DAMAGE:
                file.seek(max(1, file.seek(0, os.SEEK_END) - len(MAGIC)))
                if file.read() == MAGIC:  # It was written to its end, so it was not cut: it has been altered.
                    raise self._damaged() from None


def _records_at(file: IO[bytes], offset: int) -> Iterator[McapRecord]:
    file.seek(offset)
    return StreamReader(file, skip_magic=True, emit_chunks=True, record_size_limit=_MAX_RECORD_BYTES).records


def _indexed_metadata(file: IO[bytes], offsets_start: int) -> dict[str, dict[str, str]]:
    """Follow the summary's offsets to its index of metadata, and that to the records."""
    groups = [record for record in _records_at(file, offsets_start) if isinstance(record, SummaryOffset)]
    indices: list[Any] = []
    for group in groups:
        if group.group_opcode == Opcode.METADATA_INDEX:
            indices += takewhile(lambda record: isinstance(record, MetadataIndex), _records_at(file, group.group_start))
    records = [next(_records_at(file, index.offset)) for index in indices]
    return {record.name: record.metadata for record in records if isinstance(record, Metadata)}


def _unpacked(record: McapRecord) -> list[McapRecord]:
    return breakup_chunk(record, validate_crc=True) if isinstance(record, Chunk) else [record]


def find_episodes(path: Path) -> list[Path]:
    """Return a file itself, or every episode under a folder."""
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("*.mcap") if not file.name.startswith("._"))
    if not found:
        raise InputError(path, "it holds no .mcap files", _CURE)
    return found


PathLike = str | os.PathLike[str]


def as_path(value: object, argument: str) -> Path:
    """Return a caller's argument as a path."""
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(argument, f"{value!r:.60} is not a path", "Give a file's or a folder's name, or a Path.")
    return Path(value)


def as_paths(episodes: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return a caller's `episodes`, which is one path or several, as a list."""
    several = isinstance(episodes, Iterable) and not isinstance(episodes, str | bytes)
    names: Any = episodes if several else [episodes]
    paths = [as_path(name, "episodes") for name in names]
    if not paths:
        raise InputError("episodes", "no episode is named", "Name one, such as episodes/episode_00001.mcap.")
    return paths
