"""An episode as a recording of a person at work. Hours of it are read in one pass, into compact arrays."""

import json
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from mcap.records import McapRecord, Message
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.control.clock import DeviceClock
from kinecho.control.input_file import INPUT_FILE, spec_from_json
from kinecho.control.input_spec import InputSpec
from kinecho.control.reasons import Reason
from kinecho.episodes import schema
from kinecho.episodes.labels import Labels, labels_of
from kinecho.episodes.provenance import PROVENANCE_FILE
from kinecho.episodes.reader import Entry, Episode
from kinecho.human.calibration import gravity
from kinecho.human.calibration.stored import Calibration
from kinecho.human.hand.glove import T_HUB_PALM, glove_keypoints
from kinecho.human.samples import SIDES, Action, FingerFormat, HandSample, Side
from kinecho.human.work.motion import BRIEF_GAP_S, HandMotion, Keypoints, in_palm, palm_rotations, poses_of
from kinecho.human.work.ranges import Range
from kinecho.human.work.recording import Picture, WorkRecording
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import NO_TURN

_DAMAGED = "The episode is damaged; use a copy."
_USABLE = frozenset({Reason.NONE.value, Reason.STALE.value, Reason.JUMP.value})
"""A sample that came too late for a robot still shows the hand, and the cutting judges jumps for itself."""
_BLOCK = 2048
"""Samples are turned into arrays this many at a time."""
_SAME_POINT_M = 1e-3
_PLANNED = InputSpec(dict.fromkeys(SIDES, HandSample), palm_wxyz=NO_TURN)
"""The person in a planned episode: one sample a tick, in the rig's world, stamped with its source's time."""


def read_episode_work(path: Path) -> WorkRecording:
    """Read the person's hands from an episode, which may have been cut short. Time counts from its first tick."""
    episode = Episode(path)
    if not episode.has_ticks():
        raise InputError(path, "it ends before its first tick", "Record it again.")
    feeds = _feeds(episode)
    frames = _FrameIndex()
    first_ns = None
    now_ns = 0
    for entry in episode.entries():
        if entry.camera is None:
            now_ns = _take_tick(episode, entry.message, feeds)
            first_ns = now_ns if first_ns is None else first_ns
        else:
            frames.add(entry)
    assert first_ns is not None
    hands = {side: _hand([feed for (its, _), feed in feeds.items() if its == side], first_ns) for side in SIDES}
    tracked = {side: hand for side, hand in hands.items() if hand is not None and hand.tracked.any()}
    # Samples and ticks are not in step, and that is no dropout.
    firsts_s = [float(hand.t[0]) for hand in tracked.values() if hand.t[0] < BRIEF_GAP_S]
    end_s = (now_ns - first_ns) / 1e9
    lasts_s = [float(hand.t[-1]) for hand in tracked.values() if hand.t[-1] > end_s - BRIEF_GAP_S]
    recording = WorkRecording(
        path=path,
        hands=tracked,
        start_s=max([0.0, *firsts_s]),
        end_s=max(0.0, min([end_s, *lasts_s])),
        scripted=episode.scripted,
        cameras=episode.cameras,
        pictures=frames.finish(episode, first_ns),
    )
    return labelled(recording, labels_of(episode))


def labelled(recording: WorkRecording, labels: Labels) -> WorkRecording:
    """Return a recording with these labels. One that is labelled redo is left out from start to end."""
    everything = Range(start_s=recording.start_s, end_s=recording.end_s + 1.0, keep=False)
    return replace(
        recording,
        task=labels.task,
        operator=labels.operator,
        outcome="unlabelled" if labels.outcome == "interrupted" else labels.outcome,  # Its cycles are still whole.
        ranges=(everything,) if labels.keep is False else labels.ranges,
    )


def _feeds(episode: Episode) -> "dict[tuple[str, int], _Feed]":
    try:
        spec = spec_from_json(episode.files[INPUT_FILE], episode.path, _DAMAGED)
        calibration = validate(Calibration, json.loads(episode.files["calibration.json"]), episode.path, _DAMAGED)
    except (KeyError, json.JSONDecodeError, UnicodeDecodeError):
        raise InputError(episode.path, "it does not say what tracked its hands", _DAMAGED) from None
    if PROVENANCE_FILE in episode.files:
        return {(side, 0): _Feed(side, _PLANNED, None) for side in SIDES}
    return {
        (side, number): _Feed(side, feed, calibration if feed.name == calibration.kind else None)
        for number, feed in enumerate(spec.feeds)
        for side in SIDES
        if side in feed.sides
    }


def _take_tick(episode: Episode, message: Message, feeds: "dict[tuple[str, int], _Feed]") -> int:
    """Hand a tick's samples to their feeds, and return its time."""
    try:
        tick = schema.TickMessage.FromString(message.data)
    except DecodeError as error:
        raise episode.undecodable(schema.TICK_TOPIC, message, error) from None
    for event in tick.events:
        if event.action == Action.LINK_LOST:
            for feed in feeds.values():
                feed.clock.reset()
    for sample in tick.samples:
        key = (sample.side, sample.feed)
        if key in feeds and sample.dropped in _USABLE:
            feeds[key].add(sample)
    return int(tick.now_ns)


class _Feed:
    """Collects one device's samples of one hand."""

    def __init__(self, side: Side, spec: InputSpec, calibration: Calibration | None) -> None:
        self.clock = DeviceClock()
        self.spec = spec
        self._side = side
        self._calibration = calibration
        self._times_ns = array("q")
        self._wrists = array("d")
        self._keypoints = array("f")
        self._block: list[Any] = []
        self._has_keypoints = False
        self._is_palm = spec.palm_wxyz is not None

    def add(self, sample: Any) -> None:
        device_ns = sample.arrived_ns if self.spec is _PLANNED else sample.device_ns
        captured_ns, note = self.clock.capture_time(device_ns, sample.arrived_ns)
        captured_ns -= sample.transit_ns
        if note is Reason.OUT_OF_ORDER or (self._times_ns and captured_ns <= self._times_ns[-1]):
            return
        self._times_ns.append(captured_ns)
        self._block.append(sample)
        if len(self._block) == _BLOCK:
            self._convert()

    def finish(self, first_ns: int) -> HandMotion | None:
        """Return what it has collected, if that shows a wrist or fingers."""
        self._convert()
        t = (np.array(self._times_ns, np.int64) - first_ns) / 1e9
        wrist = np.frombuffer(self._wrists).reshape(-1, 7)
        keypoints = np.frombuffer(self._keypoints, np.float32).reshape(-1, 21, 3) if self._has_keypoints else None
        if not self.spec.has_pose or not len(t):
            return None if keypoints is None else HandMotion.of_fingers(t, keypoints)
        if keypoints is not None:
            wrist[~np.isfinite(keypoints.sum(axis=(1, 2)))] = np.nan
        return HandMotion(t, wrist, keypoints, is_palm=self._is_palm)

    def _convert(self) -> None:
        if not self._block:
            return
        points = self._column("keypoints", 63).reshape(-1, 21, 3)
        wrist = self._column("wrist_xyz_wxyz", 7)
        R_frame_palm = palm_rotations(points, self._side)
        is_glove = self.spec.needs_calibration
        if self.spec.palm_wxyz is not None:
            wrist = _composed(wrist, T_HUB_PALM if is_glove else Pose(wxyz=self.spec.palm_wxyz))
            if _share_a_frame(points, wrist):  # Then the wrist's own axes give them back exactly.
                rows = _whole(wrist)
                R_frame_palm[rows] = Rotation.from_quat(wrist[rows, 3:], scalar_first=True).as_matrix()
        elif self._is_palm or (not self._wrists and _share_a_frame(points, wrist)):
            wrist = poses_of(points[:, 0], R_frame_palm)
            self._is_palm = True
        if self.spec.finger_format is FingerFormat.SENSORS:
            shapes = glove_keypoints(self._side, self._column("finger_sensors", 35).reshape(-1, 5, 7))
        else:
            shapes = in_palm(points, R_frame_palm).astype(float)
        self._has_keypoints |= self.spec.fingers and bool(np.isfinite(shapes[:, -1]).any())
        self._keypoints.frombytes(shapes.astype(np.float32).tobytes())
        self._wrists.frombytes(self._in_room(wrist).tobytes())
        self._block = []

    def _column(self, field: str, size: int) -> Array:
        values = array("d")
        missing = [np.nan] * size
        for sample in self._block:
            row = getattr(sample, field)[:]
            values.fromlist(row if len(row) == size else missing)
        return np.frombuffer(values).reshape(-1, size)

    def _in_room(self, wrist: Array) -> Array:
        """Undo a magnetic tracker's flips, and turn its axes into the room's."""
        calibration = self._calibration
        if calibration is None:
            return wrist
        if calibration.down:
            flipped = self._column("down", 3)[:, :2] @ calibration.down[:2] < 0.0  # As in `gravity.is_flipped`.
            wrist[flipped] = _turned(gravity.HALF_TURN.wxyz, wrist[flipped])
        return _turned(calibration.world_from_tracker_wxyz, wrist)


def _share_a_frame(keypoints: Array, wrist: Array) -> bool:
    """Return whether keypoints follow a moving wrist about, and so are in the frame of its pose."""
    apart_m = np.linalg.norm(keypoints[:, 0] - wrist[:, :3], axis=1)
    whole = np.isfinite(apart_m)
    return bool(whole.any() and apart_m[whole].max() < _SAME_POINT_M < np.abs(wrist[whole, :3]).max())


def _whole(poses: Array) -> Indices:
    return np.flatnonzero(np.isfinite(poses).all(axis=1) & poses[:, 3:].any(axis=1))


def _composed(T_a_b: Array, T_b_c: Pose) -> Array:
    rows = _whole(T_a_b)
    T_a_c = np.full(T_a_b.shape, np.nan)
    if len(rows):
        R_a_b = Rotation.from_quat(T_a_b[rows, 3:], scalar_first=True)
        R_a_c = R_a_b * Rotation.from_quat(T_b_c.wxyz, scalar_first=True)
        T_a_c[rows] = np.c_[T_a_b[rows, :3] + R_a_b.apply(T_b_c.xyz), R_a_c.as_quat(scalar_first=True)]
    return T_a_c


def _turned(a_from_b_wxyz: tuple[float, ...], T_b_c: Array) -> Array:
    rows = _whole(T_b_c)
    T_a_c = np.full(T_b_c.shape, np.nan)
    if len(rows):
        R_a_b = Rotation.from_quat(a_from_b_wxyz, scalar_first=True)
        R_a_c = R_a_b * Rotation.from_quat(T_b_c[rows, 3:], scalar_first=True)
        T_a_c[rows] = np.c_[R_a_b.apply(T_b_c[rows, :3]), R_a_c.as_quat(scalar_first=True)]
    return T_a_c


def _hand(feeds: list[_Feed], first_ns: int) -> HandMotion | None:
    """Take the wrist from the first device that gives one, and the fingers from the first that gives those."""
    motions = [motion for feed in feeds if (motion := feed.finish(first_ns)) is not None]
    wrist = next((motion for motion in motions if motion.is_located), None)
    fingers = next((motion for motion in motions if motion.keypoints is not None), None)
    if wrist is None or fingers is None or wrist is fingers:
        return wrist or fingers
    blocks = [fingers.at(wrist.t[first : first + _BLOCK]).keypoints for first in range(0, len(wrist.t), _BLOCK)]
    keypoints: Keypoints = np.concatenate([block for block in blocks if block is not None])
    is_whole = np.isfinite(keypoints[:, :1, 0])
    return replace(wrist, wrist=np.where(is_whole, wrist.wrist, np.nan), keypoints=keypoints)


@dataclass(frozen=True, slots=True, eq=False)
class EpisodePictures:
    """An episode's pictures, by where each one is in its file."""

    episode: Episode
    cameras: tuple[str, ...]
    t: Array
    """When each was captured, rising."""
    places: Indices
    """(pictures, 3) each one's camera, the offset of its chunk, and its position in that."""

    def between(self, start_s: float, end_s: float) -> Iterator[Picture]:
        """Yield every camera's pictures between two times, in order of time."""
        near = self.near(start_s, end_s)
        chunks: dict[int, tuple[int, list[McapRecord]]] = {}
        for t_s, (camera, offset, position) in zip(near.t.tolist(), near.places.tolist(), strict=True):
            if camera not in chunks or chunks[camera][0] != offset:
                chunks[camera] = (offset, self.episode.chunk_at(offset))
            records = chunks[camera][1]
            message = records[position] if position < len(records) else None
            if not isinstance(message, Message):
                raise self.episode.changed()
            yield Picture(self.cameras[camera], t_s, self.episode.decode_frame(self.cameras[camera], message).jpeg)

    def near(self, start_s: float, end_s: float) -> "EpisodePictures":
        """Return only the pictures between two times."""
        rows = slice(np.searchsorted(self.t, start_s), np.searchsorted(self.t, end_s, "right"))
        return replace(self, t=self.t[rows].copy(), places=self.places[rows].copy())


class _FrameIndex:
    """Notes where each picture is, at 32 bytes a picture."""

    def __init__(self) -> None:
        self._cameras: dict[str | None, int] = {}
        self._rows = array("q")

    def add(self, entry: Entry) -> None:
        camera = self._cameras.setdefault(entry.camera, len(self._cameras))
        self._rows.extend((entry.message.log_time, camera, *entry.address))

    def finish(self, episode: Episode, first_ns: int) -> EpisodePictures | None:
        if not self._rows:
            return None
        rows = np.array(self._rows, np.intp).reshape(-1, 4)
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        t = (rows[:, 0] - episode.unix_offset_ns - first_ns) / 1e9
        return EpisodePictures(episode, tuple(map(str, self._cameras)), t, rows[:, 1:])
