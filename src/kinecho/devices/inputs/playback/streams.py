"""A recording as what a tracker would have sent: poses and keypoints over time, for each hand and the head."""

from dataclasses import dataclass, field

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.control.settings import Safety
from kinecho.human.body.clip import BodyClip
from kinecho.human.body.frames import frames_of
from kinecho.human.formats.hand_clips import HandClip
from kinecho.human.formats.wrist_tracks import WristTrack
from kinecho.human.hand.geometry import WRIST, hanging_palm, palm_rotation
from kinecho.human.samples import SIDES, Side, Tracked
from kinecho.spatial import rotations as rot
from kinecho.spatial.resample import resample, resample_turns

_EYES_PER_LEG = (0.1, 0.0, 0.08)
"""From the head's joint to between the eyes, where a headset is."""
_LONGEST_SPIKE_S = 0.15
_LEAP_M = 0.3


@dataclass(frozen=True, slots=True)
class Streams:
    """Each part's poses and keypoints, at the times `t`."""

    t: Array
    poses: dict[Tracked, Array] = field(default_factory=dict)
    """(frames, 7): xyz and wxyz."""
    keypoints: dict[Tracked, Array] = field(default_factory=dict)
    palms: bool = True
    """Whether a wrist's axes are the palm's."""
    spikes: int = 0
    """Poses that were bridged."""
    bodies: Array | None = None
    """As in `human.body.frames`."""


def track_streams(track: WristTrack, side: Side) -> Streams:
    """Return a wrist track as one side's poses."""
    return Streams(track.t, {side: track.poses}, palms=False)


def finger_streams(clip: HandClip) -> Streams:
    """Return a hand clip's keypoints, without its wrist."""
    return Streams(clip.t, {}, {clip.side: clip.keypoints})


def hand_streams(clip: HandClip) -> Streams:
    """Return a hand clip's keypoints and its wrist, unless the tracker pinned it to the origin."""
    if clip.wrist_is_pinned:
        return finger_streams(clip)
    turns = [rot.from_matrix(palm_rotation(frame, clip.side)) for frame in clip.keypoints]
    return Streams(clip.t, {clip.side: np.c_[clip.keypoints[:, WRIST], turns]}, {clip.side: clip.keypoints})


def whole_body_streams(clip: BodyClip) -> Streams:
    """Return a body's frames, with the pelvis as its pose."""
    bodies = frames_of(clip)
    turns = [rot.from_matrix(R) for R in clip.turns["pelvis"]]
    return Streams(clip.t - clip.t[0], {"body": np.c_[bodies[:, 0], turns]}, palms=False, bodies=bodies)


def body_streams(clip: BodyClip, safety: Safety) -> Streams:
    """Take the head and wrists as seen from the hips, so that a person who walks about drives a robot that stands."""
    from scipy.spatial.transform import Rotation

    across = clip.turns["pelvis"][:, :, 1]
    back = Rotation.from_rotvec(np.outer(np.arctan2(across[:, 0], across[:, 1]), (0.0, 0.0, 1.0)))
    head = Rotation.from_matrix(clip.turns["head"])
    parts: dict[Tracked, tuple[Array, Rotation]] = {}
    for side in SIDES:
        palm = Rotation.from_matrix(clip.turns[f"{side}_hand"] @ rot.to_matrix(hanging_palm(side)))
        parts[side] = clip.points[f"{side}_wrist"], palm
    parts["head"] = clip.points["head"] + head.apply(clip.leg_m * np.array(_EYES_PER_LEG)), head
    t = clip.t - clip.t[0]
    poses: dict[Tracked, Array] = {}
    spikes = 0
    for part, (points, turns) in parts.items():
        rows = np.c_[back.apply(points - clip.points["pelvis"]), (back * turns).as_quat(scalar_first=True)]
        poses[part], count = _without_spikes(t, rows, safety)
        spikes += count
    keypoints: dict[Tracked, Array] = {side: clip.hands[side] for side in SIDES} if len(clip.hands) == 2 else {}
    return Streams(t, poses, keypoints, spikes=spikes)


def _without_spikes(t: Array, rows: Array, safety: Safety) -> tuple[Array, int]:
    """Bridge each brief run of poses that no hand could have made. A leap elsewhere is left, and ends in a hold."""

    def too_fast(before: Indices | int, after: Indices) -> Flags:
        """Whether going evenly from one pose to another would trip the rig's check for jumps."""
        steps = 0.95 * (after - before)
        seconds = 0.95 * (t[after] - t[before])
        metres = np.linalg.norm(rows[after, :3] - rows[before, :3], axis=-1)
        radians = 2.0 * np.arccos(np.abs((rows[before, 3:] * rows[after, 3:]).sum(axis=-1)).clip(max=1.0))
        too_far = metres > np.minimum(steps * safety.jump_m + seconds * safety.jump_m_s, _LEAP_M)
        return np.asarray(too_far | (radians > steps * safety.jump_rad + seconds * safety.jump_rad_s))

    index = np.arange(len(t))
    sound = np.ones(len(t), np.bool_)
    bridged_until = 0
    for row in np.flatnonzero(too_fast(index[:-1], index[1:])).tolist():
        if row < bridged_until:
            continue
        later = index[row + 2 : np.searchsorted(t, t[row] + _LONGEST_SPIKE_S) + 1]
        reachable = later[~too_fast(row, later)]
        if len(reachable):
            bridged_until = reachable[0]
            sound[row + 1 : bridged_until] = False
    bridged = np.c_[resample(t[sound], rows[sound, :3], t), resample_turns(t[sound], rows[sound, 3:], t)]
    return bridged, int((~sound).sum())
