"""One episode's MCAP file, written so that whatever reached the disk can be read."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import IO, Any, Literal

import numpy as np
from foxglove_schemas_protobuf.CameraCalibration_pb2 import CameraCalibration
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.FrameTransforms_pb2 import FrameTransforms
from mcap.writer import Writer
from mcap_protobuf.schema import register_schema

from kinecho.control.cameras import Frame, Optics
from kinecho.control.records import TickRecord
from kinecho.episodes import schema
from kinecho.episodes.shapes import SCENERY_FILE, WORLD, drawings
from kinecho.robots.assembly import Assembly
from kinecho.spatial.poses import Pose

Outcome = Literal["success", "failure", "aborted", "interrupted", "unlabelled"]
FLUSH_NS = 100_000_000
"""A chunk is closed this often. MCAP's default of 1 MiB would lose many seconds to a kill."""
SCENE_TOPIC = "/scene"
DOT_TOPICS = "/dots/"


@dataclass(frozen=True, slots=True, kw_only=True)
class TakeInfo:
    """What is known of a take when it begins."""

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
    retargeted_path: str = ""
    """Where that take was, so that a later rejection of it can be found."""
    generated_from: str = ""
    """The take from which this one was made for another placement of the objects."""


@dataclass(frozen=True, slots=True)
class Header:
    """All that an episode holds before its first tick."""

    info: TakeInfo
    files: dict[str, str]
    """Whatever a replay needs, as text by name."""
    unix_offset_ns: int
    """Added to a tick's monotonic time, it gives the date. Fixed for a run, whatever the host's date does."""
    first_ns: int


class EpisodeWriter:
    """Writes one episode into an open file."""

    def __init__(self, file: IO[bytes], header: Header, assembly: Assembly) -> None:
        self._assembly = assembly
        self._offset_ns = header.unix_offset_ns
        self._flushed_ns = header.first_ns - FLUSH_NS
        self._count = 0
        self._mcap = Writer(file, enable_data_crcs=True)
        info = header.info
        started_ns = header.first_ns + header.unix_offset_ns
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
        described |= {key: getattr(info, key) for key in ("retargeted_path", "generated_from") if getattr(info, key)}
        encodable = {key: text.encode(errors="replace").decode() for key, text in described.items()}
        self._mcap.add_metadata(schema.START_RECORD, encodable)
        for name, text in header.files.items():
            self._mcap.add_attachment(started_ns, started_ns, name, "application/json", text.encode())
        self._schemas: dict[type, int] = {}
        self._ticks = self._channel(schema.TICK_TOPIC, schema.TickMessage)
        self._frames = self._channel(schema.TRANSFORM_TOPIC, FrameTransforms)
        self._cameras: dict[str, int] = {}
        self._mounts: list[tuple[str, str, Pose]] = []
        """Each placed camera's parent frame, its own, and its pose."""
        self._write_shapes(header.files.get(SCENERY_FILE, "[]"), started_ns)

    def write(self, record: TickRecord) -> None:
        """Add a tick. Every `FLUSH_NS`, also add the transforms and close the chunk."""
        time_ns = record.now_ns + self._offset_ns
        self._mcap.add_message(self._ticks, time_ns, schema.encode(record), time_ns, self._count)
        self._count += 1
        if record.now_ns - self._flushed_ns >= 0.95 * FLUSH_NS:
            transforms = self._transforms(record, time_ns)
            if transforms:  # Rerun's loader calls an empty list malformed.
                self._mcap.add_message(self._frames, time_ns, transforms, time_ns)
            self._mcap.flush()  # type: ignore[no-untyped-call]
            self._flushed_ns = record.now_ns

    def write_frame(self, frame: Frame) -> None:
        """Add a frame. Its log time is its capture, so that viewers show it beside the robot of that moment."""
        captured_ns = frame.captured_ns + self._offset_ns
        ready_ns = frame.ready_ns + self._offset_ns
        if frame.camera not in self._cameras:
            self._add_camera(frame.camera, frame.optics, captured_ns)
        image = CompressedImage(frame_id=f"camera/{frame.camera}", format="jpeg", data=frame.jpeg)
        image.timestamp.FromNanoseconds(captured_ns)
        number = frame.number % 2**32
        self._mcap.add_message(self._cameras[frame.camera], captured_ns, image.SerializeToString(), ready_ns, number)

    def write_summary(self, text: str) -> None:
        """Add the take's `Summary` as JSON, after its last tick."""
        self._mcap.flush()  # type: ignore[no-untyped-call]
        self._mcap.add_metadata(schema.SUMMARY_RECORD, {"json": text})

    def finish(self, outcome: Outcome, task_done: bool | None, stages: Mapping[str, bool] | None = None) -> None:
        """Complete the file. `task_done` and `stages` are what the physics says, where there is any."""
        self._mcap.flush()  # type: ignore[no-untyped-call]
        ending = {"outcome": outcome, "task_done": json.dumps(task_done), "stages": json.dumps(dict(stages or {}))}
        self._mcap.add_metadata(schema.END_RECORD, ending)
        self._mcap.finish()  # type: ignore[no-untyped-call]

    def _channel(self, topic: str, kind: type[Any], about: dict[str, str] | None = None) -> int:
        if kind not in self._schemas:
            self._schemas[kind] = register_schema(self._mcap, kind)
        return self._mcap.register_channel(topic, "protobuf", self._schemas[kind], about or {})

    def _write_shapes(self, scenery: str, time_ns: int) -> None:
        scene, clouds = copy.deepcopy(drawings(self._assembly, scenery))
        for drawn in (*scene.entities, *clouds):
            drawn.timestamp.FromNanoseconds(time_ns)
        self._write_once(SCENE_TOPIC, scene, time_ns)
        for cloud in clouds:
            self._write_once(DOT_TOPICS + cloud.frame_id, cloud, time_ns)

    def _write_once(self, topic: str, message: Any, time_ns: int) -> None:
        self._mcap.add_message(self._channel(topic, type(message)), time_ns, message.SerializeToString(), time_ns)

    def _add_camera(self, name: str, optics: Optics | None, time_ns: int) -> None:
        """Keep what made its pictures, and its place and lens where they are known."""
        topic = schema.CAMERA_TOPICS + name
        frame = f"camera/{name}"
        self._cameras[name] = self._channel(topic, CompressedImage, {"source": optics.source} if optics else None)
        if optics and optics.T_link_camera:
            self._mounts.append((optics.link or WORLD, frame, optics.T_link_camera))
        if optics and optics.focal_px:
            focal = optics.focal_px
            K = np.array([[focal, 0, (optics.width - 1) / 2], [0, focal, (optics.height - 1) / 2], [0, 0, 1]])
            matrices = {"K": K.flat, "R": np.eye(3).flat, "P": (K @ np.eye(3, 4)).flat, "D": [0.0] * 5}
            size: dict[str, Any] = {"width": optics.width, "height": optics.height}
            lens = CameraCalibration(frame_id=frame, distortion_model="plumb_bob", **(size | matrices))
            lens.timestamp.FromNanoseconds(time_ns)
            self._write_once(f"{topic}/calibration", lens, time_ns)

    def _transforms(self, record: TickRecord, time_ns: int) -> bytes:
        """Return every link at its measured pose, the loose objects, the targets and the cameras, for viewers."""
        targets = [(f"{limb.side}_target", limb.target) for limb in record.limbs if limb.target]
        placed = [*self._assembly.link_poses(record.measured.q), *record.measured.objects.items(), *targets]
        in_world = [(WORLD, name, pose) for name, pose in placed]
        seconds, nanos = divmod(time_ns, 10**9)
        message = FrameTransforms()
        for parent, name, (xyz, wxyz) in in_world + self._mounts:
            frame = message.transforms.add(parent_frame_id=parent, child_frame_id=name)
            stamp = frame.timestamp
            stamp.seconds = seconds
            stamp.nanos = nanos
            translation = frame.translation
            translation.x, translation.y, translation.z = xyz
            rotation = frame.rotation
            rotation.w, rotation.x, rotation.y, rotation.z = wxyz
        return bytes(message.SerializeToString())
