"""One episode's MCAP file, written so that whatever reached the disk can be read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import IO, Literal

from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.FrameTransforms_pb2 import FrameTransforms
from mcap.writer import Writer
from mcap_protobuf.schema import register_schema

from kinecho.control.cameras import Frame
from kinecho.control.records import TickRecord
from kinecho.episodes import schema
from kinecho.robots.assembly import Assembly

Outcome = Literal["success", "failure", "aborted", "interrupted", "unlabelled"]
FLUSH_NS = 100_000_000
"""A chunk is closed this often. MCAP's default of 1 MiB would lose many seconds to a kill."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TakeInfo:
    rig: str
    operator: str
    task: str
    source: str
    scripted: bool = False
    """True when a program made the motion, not a person."""
    period_s: float
    robot: str = "simulated"
    policy: str = ""
    """The name of the policy that had a part in it."""
    retargeted_from: str = ""
    """The take, of another rig or of none, whose motion this one follows."""


@dataclass(frozen=True, slots=True)
class Header:
    info: TakeInfo
    files: dict[str, str]
    """Whatever a replay needs, as text by name."""
    unix_offset_ns: int
    """Added to a tick's monotonic time, it gives the date. Fixed for a run, whatever the host's date does."""
    first_ns: int


class EpisodeWriter:
    def __init__(self, file: IO[bytes], header: Header, assembly: Assembly) -> None:
        self._assembly, self._offset_ns, self._flushed_ns = assembly, header.unix_offset_ns, header.first_ns - FLUSH_NS
        self._count, self._mcap = 0, Writer(file, enable_data_crcs=True)
        info, started_ns = header.info, header.first_ns + header.unix_offset_ns
        self._mcap.start(library=f"kinecho {version('kinecho')}")
        described = {
            "version": str(schema.VERSION),
            "started": datetime.fromtimestamp(started_ns / 1e9, UTC).isoformat(timespec="milliseconds"),
            "rig": info.rig,
            "operator": info.operator,
            "task": info.task,
            "source": info.source,
            "scripted": json.dumps(info.scripted),
            "robot": info.robot,
            "policy": info.policy,
            "retargeted_from": info.retargeted_from,
            "unix_offset_ns": str(header.unix_offset_ns),
            "period_s": repr(info.period_s),
            "joint_names": json.dumps(assembly.joint_names),
        }
        self._mcap.add_metadata(
            schema.START_RECORD, {k: v.encode(errors="replace").decode() for k, v in described.items()}
        )
        for name, text in header.files.items():
            self._mcap.add_attachment(started_ns, started_ns, name, "application/json", text.encode())
        self._ticks = self._mcap.register_channel(
            schema.TICK_TOPIC, "protobuf", register_schema(self._mcap, schema.TickMessage)
        )
        self._frames = self._mcap.register_channel(
            schema.TRANSFORM_TOPIC, "protobuf", register_schema(self._mcap, FrameTransforms)
        )
        self._cameras: dict[str, int] = {}

    def write(self, record: TickRecord) -> None:
        time_ns = record.now_ns + self._offset_ns
        self._mcap.add_message(self._ticks, time_ns, schema.encode(record), time_ns, self._count)
        self._count += 1
        if record.now_ns - self._flushed_ns >= 0.95 * FLUSH_NS:
            self._mcap.add_message(self._frames, time_ns, self._transforms(record, time_ns), time_ns)
            self._mcap.flush()  # type: ignore[no-untyped-call]
            self._flushed_ns = record.now_ns

    def write_frame(self, frame: Frame) -> None:
        """Its log time is its capture, so that viewers show it beside the robot of that moment."""
        if frame.camera not in self._cameras:
            topic, described = schema.CAMERA_TOPICS + frame.camera, register_schema(self._mcap, CompressedImage)
            self._cameras[frame.camera] = self._mcap.register_channel(topic, "protobuf", described)
        captured_ns, ready_ns = frame.captured_ns + self._offset_ns, frame.ready_ns + self._offset_ns
        image = CompressedImage(frame_id=frame.camera, format="jpeg", data=frame.jpeg)
        image.timestamp.FromNanoseconds(captured_ns)
        data, number = image.SerializeToString(), frame.number % 2**32
        self._mcap.add_message(self._cameras[frame.camera], captured_ns, data, ready_ns, number)

    def finish(self, outcome: Outcome, task_done: bool | None, stages: Mapping[str, bool] | None = None) -> None:
        """`task_done` and `stages` are what the physics says, where there is any."""
        self._mcap.flush()  # type: ignore[no-untyped-call]
        ending = {"outcome": outcome, "task_done": json.dumps(task_done), "stages": json.dumps(dict(stages or {}))}
        self._mcap.add_metadata(schema.END_RECORD, ending)
        self._mcap.finish()  # type: ignore[no-untyped-call]

    def _transforms(self, record: TickRecord, time_ns: int) -> bytes:
        """Every link at its measured pose, the loose objects and the targets, for viewers."""
        targets = [(f"{limb.side}_target", limb.target) for limb in record.limbs if limb.target]
        message, (seconds, nanos) = FrameTransforms(), divmod(time_ns, 10**9)
        for name, (xyz, wxyz) in (
            *self._assembly.link_poses(record.measured.q),
            *record.measured.objects.items(),
            *targets,
        ):
            frame = message.transforms.add(parent_frame_id="world", child_frame_id=name)
            stamp, shift, turn = frame.timestamp, frame.translation, frame.rotation
            stamp.seconds, stamp.nanos = seconds, nanos
            shift.x, shift.y, shift.z = xyz
            turn.w, turn.x, turn.y, turn.z = wxyz
        return bytes(message.SerializeToString())
