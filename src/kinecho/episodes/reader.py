"""Reading an episode, whole or cut short at any byte."""

import json
import os
import struct
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from google.protobuf.message import DecodeError
from mcap.exceptions import McapError
from mcap.records import Attachment, Channel, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from kinecho.base.errors import InputError
from kinecho.base.files import MIB
from kinecho.base.schema import check_version
from kinecho.control.cameras import Frame
from kinecho.control.records import TickRecord
from kinecho.episodes import schema

_MAGIC = b"\x89MCAP0\r\n"
_MAX_RECORD_BYTES = 256 * MIB
_DAMAGE = (McapError, ValueError, struct.error, ZstdError, MemoryError, OverflowError, SystemError)
_CURE = "Name an episode that kinecho recorded, or a folder of them."


class Episode:
    """Ticks are streamed, so memory does not grow with the file. A cut file gives its whole chunks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.info: dict[str, str] = {}
        self.files: dict[str, bytes] = {}
        self._end: dict[str, str] = {}
        self._whole, self.period_s = False, 0.0
        for record in self._records():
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
        return list(json.loads(self.info.get("joint_names", "[]")))

    @property
    def outcome(self) -> str:
        """Known once `ticks` has been read to its end."""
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
        return dict(json.loads(self.files.get("rig.json", "{}")).get("cameras", {}))

    def ticks(self) -> Iterator[TickRecord]:
        return (item for item in self.stream(cameras=()) if isinstance(item, TickRecord))

    def frames(self, camera: str) -> Iterator[Frame]:
        return (item for item in self.stream(ticks=False, cameras=(camera,)) if isinstance(item, Frame))

    def stream(self, *, ticks: bool = True, cameras: Container[str] | None = None) -> Iterator[TickRecord | Frame]:
        """Yield ticks and frames as they were written: a frame after the tick before which it was ready."""
        topics: dict[int, str] = {}
        for record in self._records():
            if isinstance(record, Channel):
                camera = record.topic.removeprefix(schema.CAMERA_TOPICS)
                if record.topic == schema.TICK_TOPIC and ticks:
                    topics[record.id] = record.topic
                elif "/" not in camera and (cameras is None or camera in cameras):
                    topics[record.id] = camera
            elif isinstance(record, Message) and (topic := topics.get(record.channel_id)):
                try:
                    yield schema.decode(record.data) if topic == schema.TICK_TOPIC else self._frame(topic, record)
                except (DecodeError, ValueError) as error:
                    place = f"{self.path}, {topic} message {record.sequence}"
                    raise InputError(place, f"it cannot be decoded ({error})", "Upgrade kinecho.") from None
            elif isinstance(record, Metadata) and record.name == schema.END_RECORD:
                self._end = record.metadata

    def _frame(self, camera: str, message: Message) -> Frame:
        offset_ns, jpeg = int(self.info.get("unix_offset_ns", 0)), CompressedImage.FromString(message.data).data
        return Frame(camera, message.sequence, message.log_time - offset_ns, message.publish_time - offset_ns, jpeg)

    def _damaged(self) -> InputError:
        return InputError(self.path, "it is damaged: its content does not match its checksums", "Use a copy.")

    def _records(self) -> Iterator[McapRecord]:
        try:
            with self.path.open("rb") as file:
                if not _MAGIC.startswith(file.read(len(_MAGIC))):
                    raise InputError(self.path, "this is not an MCAP file", _CURE)
                file.seek(0)
                try:
                    yield from StreamReader(file, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES).records
                    self._whole = True
                except _DAMAGE:
                    file.seek(max(1, file.seek(0, os.SEEK_END) - len(_MAGIC)))
                    if file.read() == _MAGIC:  # It was written to its end, so it was not cut: it has been altered.
                        raise self._damaged() from None
        except OSError as error:
            raise InputError(self.path, f"cannot be read ({error.strerror})", _CURE) from None


def find_episodes(path: Path) -> list[Path]:
    """Return a file itself, or every episode under a folder."""
    if not path.is_dir():
        return [path]
    if found := sorted(file for file in path.rglob("*.mcap") if not file.name.startswith("._")):
        return found
    raise InputError(path, "it holds no .mcap files", _CURE)
