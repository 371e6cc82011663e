"""A person's motion for an emulated tracker to send: from a real clip, or else a gentle sway."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.human.body import frames
from kinecho.human.body.clip import BodyClip
from kinecho.human.formats.body_clips import read_body_to_follow
from kinecho.human.formats.body_formats import is_body_clip
from kinecho.human.formats.hand_clips import HandClip, read_hand_clip
from kinecho.human.formats.stated_axes import ClipAxes
from kinecho.human.hand.geometry import WRIST, hanging_palm, palm_rotation
from kinecho.human.hand.grip import grip_keypoints
from kinecho.human.samples import SIDES, Side, Tracked
from kinecho.spatial import rotations as rot
from kinecho.spatial.axes import Axis
from kinecho.spatial.poses import Pose

PALM_DOWN = rot.from_rotvec((0.0, math.pi / 2, 0.0))
STANDING: dict[Tracked, Pose] = {
    "left": Pose((0.35, 0.2, 1.1), PALM_DOWN),
    "right": Pose((0.35, -0.2, 1.1), PALM_DOWN),
    "head": Pose((0.0, 0.0, 1.6)),
}
_NOISE_M = 2e-5


@dataclass(frozen=True, slots=True)
class Moment:
    """A person at one instant. The world has x forward, y left and z up. A part that is not tracked is absent."""

    t_s: float
    poses: dict[Tracked, Pose]
    """The head's, and each palm's at its wrist."""
    shapes: dict[Side, Array]
    """Keypoints in the palm's frame."""
    body: Array = field(default_factory=frames.standing)
    """As in `human.body.frames`."""

    def keypoints(self, side: Side) -> Array:
        """Return a hand's keypoints in the world."""
        xyz, wxyz = self.poses[side]
        return np.asarray(self.shapes[side] @ rot.to_matrix(wxyz).T + xyz)


@dataclass(frozen=True, slots=True)
class Performance:
    """A person's poses and hand shapes, one row every `period_s`."""

    period_s: float
    poses: dict[Tracked, Array]
    shapes: dict[Side, Array]
    bodies: Array = field(default_factory=lambda: frames.standing()[None])
    """Unless the clip is of a whole body, one frame for all."""

    def __len__(self) -> int:
        return len(self.poses["head"])

    @staticmethod
    def load(clip: Path | None, up: Axis | None = None, forward: Axis | None = None) -> "Performance":
        """Read a clip, or make the sway if there is none.

        `up` and `forward` name a hand clip's axes. If its wrist moves, either they or the clip must.
        """
        if clip is None:
            return _sway()
        if is_body_clip(clip):
            return _of_body(read_body_to_follow(clip, up, "--up"))
        hand = read_hand_clip(clip)
        return _of_hand(hand, hand.axes.completed(up, forward, clip, "--") if hand.wrist_moves else None)

    def moment(self, frame: int) -> Moment:
        """Return any frame, however late.

        The clip goes forward, then backward, for ever. As from any real tracker, no pose comes twice.
        """
        last = max(len(self) - 1, 1)
        noise = (0.0, 0.0, _NOISE_M * math.sin(1.7 * frame))
        row = min(last - abs(frame % (2 * last) - last), len(self) - 1)
        rows = {part: poses[row].tolist() for part, poses in self.poses.items() if np.isfinite(poses[row]).all()}
        poses = {part: Pose(noise) @ Pose.from_flat(flat) for part, flat in rows.items()}
        shapes = {side: x[row] for side, x in self.shapes.items() if side in poses}
        body = frames.moved(self.bodies[min(row, len(self.bodies) - 1)], Pose(noise))
        return Moment(frame * self.period_s, poses, shapes, body)

    def in_real_time(self) -> Iterator[Moment]:
        """Yield each moment when it is due. Frames that are already overdue are left out."""
        start_s = time.monotonic()
        for frame in count():
            early_s = start_s + frame * self.period_s - time.monotonic()
            if early_s > -self.period_s:
                time.sleep(max(early_s, 0.0))
                yield self.moment(frame)


def _sway() -> Performance:
    swing = np.sin(np.linspace(-math.pi / 2, math.pi / 2, 180))
    poses = {part: np.tile(pose.flat(), (len(swing), 1)) for part, pose in STANDING.items()}
    for side in SIDES:
        poses[side][:, :3] += np.outer(swing, (0.03, 0.0, 0.04))
    shapes = {side: np.array([grip_keypoints(side, 0.5 + 0.5 * x) for x in swing]) for side in SIDES}
    return Performance(1 / 90, poses, shapes)


def _of_body(clip: BodyClip) -> Performance:
    """The person starts at the origin, facing forward."""
    across = clip.turns["pelvis"][0, :, 1]
    back = Rotation.from_rotvec((0.0, 0.0, math.atan2(across[0], across[1])))
    origin = clip.points["pelvis"][0] * (1.0, 1.0, 0.0)
    floor = np.outer(clip.floor, (0.0, 0.0, 1.0))
    shapes = {}
    parts: dict[Tracked, tuple[Array, Array]] = {"head": (clip.points["head"] - floor, clip.turns["head"])}
    for side in SIDES:
        parts[side] = (
            clip.points[f"{side}_wrist"] - floor,
            clip.turns[f"{side}_hand"] @ rot.to_matrix(hanging_palm(side)),
        )
        relaxed = np.broadcast_to(grip_keypoints(side, 0.2), (len(clip.t), 21, 3))
        shapes[side] = _in_palm(clip.hands[side], side)[1] if side in clip.hands else relaxed
    poses = {
        part: np.c_[back.apply(points - origin), (back * Rotation.from_matrix(turns)).as_quat(scalar_first=True)]
        for part, (points, turns) in parts.items()
    }
    T_world_clip = Pose(wxyz=rot.from_matrix(back.as_matrix())) @ Pose(rot.vec3(-origin))
    bodies = np.array([frames.moved(frame, T_world_clip) for frame in frames.frames_of(clip)])
    return Performance(_period_s(clip.t), poses, shapes, bodies)


def _of_hand(clip: HandClip, axes: ClipAxes | None) -> Performance:
    """The hand starts before the person. With no axes, its wrist stays there, and it starts palm down."""
    keypoints = _evenly_spaced(clip)
    turns, shapes = _in_palm(keypoints, clip.side)
    seen = np.flatnonzero(np.isfinite(shapes).all(axis=(1, 2)))
    own = [Pose(rot.vec3(keypoints[row, WRIST]), rot.from_matrix(turns[row])) for row in seen]
    start = STANDING[clip.side]
    if axes is not None:
        start = Pose(start.xyz, rot.multiply(rot.from_matrix(axes.world_from_keypoints()), own[0].wxyz))
    T_world_clip = start @ own[0].inverse()
    poses = np.full((len(turns), 7), np.nan)
    poses[seen] = [(T_world_clip @ pose).flat() for pose in own]
    head = np.tile(STANDING["head"].flat(), (len(turns), 1))
    return Performance(_period_s(clip.t), {clip.side: poses, "head": head}, {clip.side: shapes})


def _evenly_spaced(clip: HandClip) -> Array:
    """Return the nearest frame at each period, so that the clip keeps its length. In a gap, no hand is seen."""
    period_s = _period_s(clip.t)
    t = clip.t[0] + period_s * np.arange(round((clip.t[-1] - clip.t[0]) / period_s) + 1)
    rows = np.interp(t, clip.t, np.arange(len(clip.t))).round().astype(np.intp)
    keypoints: Array = clip.keypoints[rows]
    keypoints[np.abs(clip.t[rows] - t) > 1.5 * period_s] = np.nan
    return keypoints


def _in_palm(keypoints: Array, side: Side) -> tuple[Array, Array]:
    turns = np.array([palm_rotation(frame, side) for frame in keypoints])
    return turns, (keypoints - keypoints[:, :1]) @ turns


def _period_s(t: Array) -> float:
    return float(np.median(np.diff(t))) if len(t) > 1 else 1 / 30
