"""Opening a recording that `--input` names."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.devices.inputs.playback.stream import PlaybackStream
from kinecho.devices.inputs.playback.streams import (
    body_streams,
    finger_streams,
    hand_streams,
    track_streams,
    whole_body_streams,
)
from kinecho.devices.inputs.webcam.fusion import SPEC as CAMERA
from kinecho.devices.inputs.webcam.video import read_hand_video
from kinecho.human.formats.body_formats import is_body_clip
from kinecho.human.formats.hand_clips import SUFFIXES, TABLE_SUFFIXES, VIDEO_SUFFIXES, HandClip, read_hand_clip
from kinecho.human.formats.wrist_tracks import WristTrack, is_wrist_track, read_wrist_track
from kinecho.human.samples import MIRRORED, Side
from kinecho.retarget.arm.route import find_route
from kinecho.retarget.arm.settings import ON_TARGET_M
from kinecho.rig.rig import Rig
from kinecho.rig.solvers import arm_solver
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat
from kinecho.spatial.splines import poses_at

_REHEARSED_S = 10.0
_KNOT_S = 0.08
_APPROACH_S = 2.5
"""The time given to a robot to come to a recording's first pose, where the mapping is not relative."""


@dataclass(frozen=True, slots=True)
class Playback:
    """A recording that is ready to be played, with what it asks of the rig."""

    rig: Rig
    """As changed for this recording."""
    source: PlaybackStream
    world_from_tracker_wxyz: Quat
    start: Array
    """The joints from which the simulation starts."""
    notes: list[str]


def lead_in_s(rig: Rig) -> float:
    """How long a recording's first pose is held, for the robot to blend in."""
    return rig.config.safety.blend_s + (0.2 if rig.config.mapping.mode == "relative" else _APPROACH_S)


def open_recording(path: Path, rig: Rig, *, real: bool = False) -> Playback:
    """Open a file of any kind as an input for this rig."""
    if is_body_clip(path):
        return _open_body(path, rig)
    if rig.follows_body:
        raise InputError(path, f"{rig.place} follows a whole body, and this holds none", "Give a BVH or AMASS file.")
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return _open_video(path, rig)
    if path.suffix.lower() not in SUFFIXES:
        cure = "Give a hand clip, a video, a wrist track (.csv), motion capture (.bvh) or a device, such as webxr://"
        raise InputError(path, "this is no kind of input that kinecho reads", cure)
    if path.suffix.lower() in TABLE_SUFFIXES and is_wrist_track(path):
        return _open_track(path, rig, real)
    return _open_hand_clip(path, rig)


def _open_body(path: Path, rig: Rig) -> Playback:
    from kinecho.human.formats.body_clips import read_body_to_follow  # It is slow to import.

    body = read_body_to_follow(path, rig.config.input.up, "--set input.up")
    streams = whole_body_streams(body) if rig.follows_body else body_streams(body, rig.config.safety)
    notes = [f"Spikes that were bridged, in poses: {streams.spikes}."] if streams.spikes else []
    return Playback(rig, PlaybackStream(streams, lead_in_s(rig), path), rot.NO_TURN, rig.home, body.notes + notes)


def _open_hand_clip(path: Path, rig: Rig) -> Playback:
    """A wrist is passed on only in known axes, since an episode may carry it to another rig."""
    settings = rig.config.input
    clip = read_hand_clip(path, settings.fps, settings.side)
    reason = _why_only_fingers(clip, rig)
    if reason:
        source = PlaybackStream(finger_streams(clip), lead_in_s(rig), path)
        return Playback(rig, source, rot.NO_TURN, rig.home, [*clip.notes, f"{reason}, so it drives the fingers only."])
    axes = clip.axes.completed(settings.up, settings.forward, path, "--set input.")
    notes = [*clip.notes, f"In the clip, {axes.up} is up and {axes.forward} is forward."]
    source = PlaybackStream(hand_streams(clip), lead_in_s(rig), path)
    return Playback(rig, source, rot.from_matrix(axes.world_from_keypoints()), rig.home, notes)


def _why_only_fingers(clip: HandClip, rig: Rig) -> str | None:
    if clip.wrist_is_pinned:
        return "The clip's wrist is fixed at the origin"
    if clip.axes.up or rig.config.input.up:
        return None
    if not clip.wrist_moves:
        return "The clip's wrist stays in one place, and nothing says which way is up"
    driven = MIRRORED[clip.side] if rig.config.mapping.mirror else clip.side
    if rig.config.robots and driven not in rig.tips:
        return f"The rig has no {driven} arm for the clip to move"
    return None


def _open_video(path: Path, rig: Rig) -> Playback:
    """As from a live camera, a frame with no hand in it gives no sample."""
    if rig.follows_upper_body and rig.config.input.side is None:
        from kinecho.devices.inputs.webcam.body_video import read_upper_body_video  # It is slow to import.

        streams, notes = read_upper_body_video(path, rig.config.input.fov_deg)
        source = PlaybackStream(streams, lead_in_s(rig), path, CAMERA.timing.max_age_s)
        return Playback(rig, source, rot.NO_TURN, rig.home, notes)
    clip = read_hand_video(path, rig.config.input.side, rig.config.input.fov_deg)
    seen = np.isfinite(clip.keypoints[:, 0, 0])
    streams = hand_streams(replace(clip, t=clip.t[seen], keypoints=clip.keypoints[seen]))
    source = PlaybackStream(streams, lead_in_s(rig), path, CAMERA.timing.max_age_s)
    return Playback(rig, source, rot.NO_TURN, rig.home, list(clip.notes))


def _open_track(path: Path, rig: Rig, real: bool) -> Playback:
    """A track is in the arm's own frame, and knows nothing of the task's table.

    A simulation can drop the table and start on the track. A real arm is where it is, and so is its table.
    """
    track = read_wrist_track(path, rig.config.input.up, rig.config.input.forward)
    rig = (rig if real else rig.without_task()).changed("mapping.mode=relative", "mapping.mirror=false")
    side = rig.config.input.side or ("left" if "right" not in rig.tips and "left" in rig.tips else "right")
    if side not in rig.tips:
        raise InputError(rig.place, f"it has no {side} wrist for the track to drive", f"Add a [{side}.wrist] table.")
    tip = rig.tips[side]
    model = rig.assembly.model
    T_world_base = model.pose(rig.home, f"{tip.robot}/world")
    source = PlaybackStream(track_streams(track, side), lead_in_s(rig), path)
    missing = [f"Rows with no pose: {track.missing_rows}. Brief gaps are bridged."] if track.missing_rows else []
    if real:
        note = f"The track drives {tip.link} relative to where the arm is now, and keeps clear of the rig's scene."
        return Playback(rig, source, T_world_base.wxyz, rig.home, [note, *missing])
    start, first = _best_start(rig, side, T_world_base, track)
    notes = [f"The track drives {tip.link} in that arm's base frame, with no table.", *missing]
    if math.dist(model.pose(start, tip.link).xyz, first.xyz) > ON_TARGET_M:
        notes.append("Its first pose is out of reach, so the arm follows relative to the nearest one.")
    return Playback(rig, source, T_world_base.wxyz, start, notes)


def _best_start(rig: Rig, side: Side, T_world_base: Pose, track: WristTrack) -> tuple[Array, Pose]:
    """Return the posture for the track's first pose from which its first seconds go best, and that pose."""
    first_s = track.t[np.isfinite(track.poses[:, 0])][0]
    solver = arm_solver(rig, side)
    start = rig.home.copy()
    t = np.arange(first_s, min(track.t[-1], first_s + _REHEARSED_S) + 1e-9, _KNOT_S)
    poses = [T_world_base @ Pose.from_flat(row) for row in poses_at(track.t, track.poses, t).tolist()]
    solver.engage(0, rig.home)
    postures, _ = find_route(solver, t, np.array([pose.flat() for pose in poses]), lambda _: None)
    start[solver.problem.slots] = postures[0]
    return start, poses[0]
