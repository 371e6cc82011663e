"""Any file that holds a person's hands, read as a recording of their work."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.devices.inputs.webcam.video import read_hands_video
from kinecho.episodes.labels import Labels, corrected
from kinecho.episodes.work import labelled, read_episode_work
from kinecho.human.formats.body_clips import read_body_to_follow
from kinecho.human.formats.body_formats import is_body_clip
from kinecho.human.formats.hand_clips import SUFFIXES, TABLE_SUFFIXES, VIDEO_SUFFIXES, HandClip, read_hand_clip
from kinecho.human.formats.wrist_tracks import is_wrist_track, read_wrist_track
from kinecho.human.hand.geometry import WRIST, hanging_palm
from kinecho.human.samples import SIDES, Side
from kinecho.human.video.camera import FOV_DEG
from kinecho.human.work.motion import HandMotion, in_palm, palm_rotations, poses_of
from kinecho.human.work.recording import WorkRecording
from kinecho.spatial import rotations as rot
from kinecho.spatial.axes import Axis

_SETTINGS = "--set input."
_LEVEL = 0.5
"""A direction counts as level while its vertical part is less than this."""
_WORKING_HEIGHTS_M = (0.5, 2.0)
_GLIMPSE = 0.1
"""In a video, a hand that is seen in fewer than this share of the other's frames is taken for a false sighting."""


def read_work(
    path: Path,
    *,
    side: Side | None = None,
    up: Axis | None = None,
    forward: Axis | None = None,
    fps: float = 30.0,
    fov_deg: float = FOV_DEG,
) -> WorkRecording:
    """Read an episode, a hand clip, a wrist track, motion capture or a video, with its labels. It is only ever read.

    The keywords are those of a rig's `[input]`. Of a file with two hands, `side` takes one.
    """
    suffix = path.suffix.lower()
    if suffix == ".mcap":
        return _with_only(read_episode_work(path), side)
    if is_body_clip(path):
        recording = _with_only(_read_body(path, up), side)
    elif suffix in VIDEO_SUFFIXES:
        recording = _read_video(path, side, fov_deg)
    elif suffix in TABLE_SUFFIXES and is_wrist_track(path):
        track = read_wrist_track(path, up, in_room=True)
        recording = _recording(path, {side or "right": HandMotion(track.t, track.poses, is_palm=False)})
    elif suffix in SUFFIXES:
        recording = _read_clip(path, read_hand_clip(path, fps, side), up, forward)
    else:
        cure = "Give an episode, a hand clip, a wrist track (.csv), motion capture (.bvh) or a video."
        raise InputError(path, "this is no kind of recording that kinecho reads", cure)
    return labelled(recording, corrected(Labels("unlabelled", task="", operator=""), path))


def _recording(path: Path, hands: Mapping[Side, HandMotion], notes: Sequence[str] = ()) -> WorkRecording:
    t = next(iter(hands.values())).t
    tracked = {side: hand for side, hand in hands.items() if hand.tracked.any()}
    return WorkRecording(path=path, hands=tracked, start_s=float(t[0]), end_s=float(t[-1]), notes=tuple(notes))


def _with_only(recording: WorkRecording, side: Side | None) -> WorkRecording:
    if side is None:
        return recording
    if side not in recording.hands:
        raise InputError(recording.path, f"it holds no {side} hand", "Leave out input.side.")
    return replace(recording, hands={side: recording.hands[side]})


def _read_body(path: Path, up: Axis | None) -> WorkRecording:
    body = read_body_to_follow(path, up, f"{_SETTINGS}up")
    floor = np.outer(body.floor, (0.0, 0.0, 1.0))
    hands = {}
    for side in SIDES:
        if side in body.hands:
            hands[side] = HandMotion.of_keypoints(body.t, body.hands[side] - floor[:, None], side)
        else:
            R_room_palm = body.turns[f"{side}_hand"] @ rot.to_matrix(hanging_palm(side))
            hands[side] = HandMotion(body.t, poses_of(body.points[f"{side}_wrist"] - floor, R_room_palm))
    return _recording(path, hands, body.notes)


def _read_video(path: Path, side: Side | None, fov_deg: float) -> WorkRecording:
    with needing("cameras", path):
        from kinecho.devices.cameras.footage import CAMERA, VideoPictures

    clips = read_hands_video(path, side, fov_deg)
    seen = [np.isfinite(clip.keypoints[:, WRIST, 0]).sum() for clip in clips]
    clips = [clip for clip, frames in zip(clips, seen, strict=True) if frames >= _GLIMPSE * seen[0]]
    hands = {clip.side: HandMotion.of_keypoints(clip.t, clip.keypoints, clip.side) for clip in clips}
    notes = [*(note for clip in clips for note in clip.notes), "The camera is taken to be level, and to stand still."]
    pictures = VideoPictures.open(path)
    cameras = {CAMERA: pictures.settings.model_dump(mode="json")}
    return replace(_recording(path, hands, notes), cameras=cameras, pictures=pictures)


def _read_clip(path: Path, clip: HandClip, up: Axis | None, forward: Axis | None) -> WorkRecording:
    notes = list(clip.notes)
    if clip.wrist_is_pinned or not (clip.wrist_moves or clip.axes.up or up):
        shapes = in_palm(clip.keypoints, palm_rotations(clip.keypoints, clip.side))
        notes.append("The clip's wrist stays in one place, so only its fingers are used.")
        return _recording(path, {clip.side: HandMotion.of_fingers(clip.t, shapes)}, notes)
    if not (clip.axes.up or up) and _suits_z_up(clip):
        up = "z"
        notes.append(f"The clip names no up axis, and its hand lies as if z were up. If not, add {_SETTINGS}up=AXIS.")
    axes = clip.axes.completed(up, forward, path, _SETTINGS)
    keypoints = clip.keypoints @ axes.world_from_keypoints().T
    return _recording(path, {clip.side: HandMotion.of_keypoints(clip.t, keypoints, clip.side)}, notes)


def _suits_z_up(clip: HandClip) -> bool:
    """Return whether two signs agree that a clip is in a room's frame. No other axis is ever taken unasked.

    A hand at work points about level. Besides, it faces down, or else it is at a working height along z alone.
    """
    palm_z, _, fingers_z = np.nanmean(palm_rotations(clip.keypoints, clip.side)[:, 2], axis=0)
    _, y, z = np.nanmedian(clip.keypoints[:, WRIST], axis=0)
    lowest_m, highest_m = _WORKING_HEIGHTS_M
    is_at_height = abs(y) < lowest_m < z < highest_m and palm_z < _LEVEL
    return bool(abs(fingers_z) < _LEVEL and (palm_z < -np.sqrt(0.5) or is_at_height))
