"""One hand's recorded motion in a room."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array, Flags
from kinecho.human.samples import Side
from kinecho.spatial.resample import resample, resample_turns

Keypoints = NDArray[np.float32]
Stretch = tuple[float, float]
"""From one time to a later one, in seconds."""

BRIEF_GAP_S = 0.1
"""This much tracking may be missing anywhere, as when a packet is lost, and the hand's path is still known."""
_FIT_S = 0.12
"""A gap is bridged by a polynomial that fits this much of the path on either side."""
_FIT_DEGREE = 4
_SLACK_S = 1e-6
_PALM_DOWN = (0.0, 0.0, 0.0, np.sqrt(0.5), 0.0, np.sqrt(0.5), 0.0)


@dataclass(frozen=True, eq=False)
class HandMotion:
    """A hand's N samples, just as they were measured. The room's frame has z up, and any origin and heading."""

    t: Array
    """(N,) rising, in seconds on the recording's clock."""
    wrist: Array = field(repr=False)
    """(N, 7) `T_room_wrist` as xyz and wxyz. A row of NaN was not tracked."""
    keypoints: Keypoints | None = field(default=None, repr=False)
    """(N, 21, 3) in metres from the wrist, along the palm's axes. None if the fingers were not measured."""
    is_palm: bool = True
    """Whether the wrist's axes are the palm's: x out of it, and z along the fingers. A bare track's are unknown."""
    is_located: bool = True
    """False if only the fingers were measured. The wrist then stays at the origin, palm down."""
    bridged: tuple[Stretch, ...] = ()
    """The gaps that `at` fills in although they are not brief."""
    period_s: float = 0.0
    """The usual time between samples. By default it is found from `t`."""

    def __post_init__(self) -> None:
        if not self.period_s and len(self.t) > 1:
            object.__setattr__(self, "period_s", float(np.median(np.diff(self.t))))

    @staticmethod
    def of_keypoints(t: Array, keypoints: Array, side: Side) -> "HandMotion":
        """Take the wrist's pose and the hand's shape from (N, 21, 3) keypoints in the room's frame."""
        R_room_palm = palm_rotations(keypoints, side)
        wrist = poses_of(keypoints[:, 0], R_room_palm)
        return HandMotion(t, wrist, in_palm(keypoints, R_room_palm))

    @staticmethod
    def of_fingers(t: Array, keypoints: Keypoints) -> "HandMotion":
        """Return the motion of a hand whose place is unknown, from its keypoints in the palm's frame."""
        is_whole = np.isfinite(keypoints.sum(axis=(1, 2)))
        return HandMotion(t, np.where(is_whole[:, None], _PALM_DOWN, np.nan), keypoints, is_located=False)

    @cached_property
    def tracked(self) -> Flags:
        """(N,) whether each sample holds the hand."""
        return np.asarray(np.isfinite(self.wrist[:, 0]))

    def gaps(self) -> Array:
        """Return (gaps, 2): the tracked times on either side of each gap that `at` does not fill in."""
        t = self.t[self.tracked]
        gaps = np.c_[t[:-1], t[1:]][np.diff(t) > BRIEF_GAP_S + self.period_s + _SLACK_S]
        return np.asarray(gaps[~np.isin(gaps[:, 0], [start_s for start_s, _ in self.bridged])])

    def between(self, start_s: float, end_s: float) -> "HandMotion":
        """Return a copy of the samples between two times, with a second more at each end so that `at` is the same."""
        first, last = np.searchsorted(self.t, [start_s - 1.0, end_s + 1.0])
        return replace(
            self,
            t=self.t[first:last].copy(),
            wrist=self.wrist[first:last].copy(),
            keypoints=None if self.keypoints is None else self.keypoints[first:last].copy(),
            bridged=tuple(gap for gap in self.bridged if gap[0] < end_s and start_s < gap[1]),
        )

    def known_at(self, t: Array) -> Flags:
        """Return whether the hand's pose is known at each of these times."""
        known_t = self.t[self.tracked]
        if not len(known_t):
            return np.zeros(len(t), np.bool_)
        gaps = self.gaps()
        begun = np.searchsorted(gaps[:, 0], t - _SLACK_S)
        ended = np.searchsorted(gaps[:, 1], t + _SLACK_S)
        return np.asarray((begun == ended) & (t >= known_t[0] - _SLACK_S) & (t <= known_t[-1] + _SLACK_S))

    def at(self, t: Array) -> "HandMotion":
        """Interpolate to other, rising times. Those at which the hand is not known get NaN."""
        near = self.between(t[0], t[-1])
        known = near.known_at(t)
        wrist = np.full((len(t), 7), np.nan)
        keypoints = None if near.keypoints is None else np.full((len(t), 21, 3), np.nan, np.float32)
        if known.any():
            rows = near.tracked
            wrist[known, :3] = _positions(near.t[rows], near.wrist[rows, :3], t[known], near.period_s)
            wrist[known, 3:] = resample_turns(near.t[rows], near.wrist[rows, 3:], t[known])
            if keypoints is not None and near.keypoints is not None:
                keypoints[known] = resample(near.t[rows], near.keypoints[rows].astype(float), t[known])
        return replace(self, t=t, wrist=wrist, keypoints=keypoints, bridged=(), period_s=0.0)

    def room_keypoints(self) -> Array | None:
        """Return (N, 21, 3) in the room's frame, with NaN where the hand was not tracked."""
        if self.keypoints is None:
            return None
        rows = self.tracked
        points = np.full(self.keypoints.shape, np.nan)
        if rows.any():
            R_room_wrist = Rotation.from_quat(self.wrist[rows, 3:], scalar_first=True).as_matrix()
            points[rows] = self.keypoints[rows] @ R_room_wrist.transpose(0, 2, 1) + self.wrist[rows, None, :3]
        return points


def palm_rotations(keypoints: Array, side: Side) -> Array:
    """Return (N, 3, 3): `geometry.palm_rotation` for each frame."""
    along = keypoints[:, 9] - keypoints[:, 0]
    across = (keypoints[:, 5] - keypoints[:, 17]) * (1.0 if side == "right" else -1.0)
    out = np.cross(across, along)
    axes = np.stack([out, np.cross(along, out), along], axis=2)
    with np.errstate(invalid="ignore"):
        return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def in_palm(keypoints: Array, R_frame_palm: Array) -> Keypoints:
    """Return keypoints from the wrist, along the palm's axes."""
    return np.asarray((keypoints - keypoints[:, :1]) @ R_frame_palm, np.float32)


def poses_of(xyz: Array, R: Array) -> Array:
    """Return (N, 7) poses of positions and rotation matrices. Any NaN makes its whole row NaN."""
    whole = np.isfinite(xyz).all(axis=1) & np.isfinite(R).all(axis=(1, 2))
    poses = np.full((len(xyz), 7), np.nan)
    if whole.any():
        poses[whole] = np.c_[xyz[whole], Rotation.from_matrix(R[whole]).as_quat(scalar_first=True)]
    return poses


def _positions(t: Array, xyz: Array, at: Array, period_s: float) -> Array:
    """Interpolate along lines, and across a gap along a curve, since a line would cut a quick carry's corner."""
    positions = resample(t, xyz, at)
    for row in np.flatnonzero(np.diff(t) > 2.5 * period_s).tolist():
        inside = slice(np.searchsorted(at, t[row], "right"), np.searchsorted(at, t[row + 1]))
        first, last = np.searchsorted(t, [t[row] - _FIT_S, t[row + 1] + _FIT_S])
        is_determined = len(set(t[first : row + 1])) >= 3 and len(set(t[row + 1 : last])) >= 3
        if inside.start < inside.stop and is_determined:
            fit = polynomial.polyfit(t[first:last] - t[row], xyz[first:last], _FIT_DEGREE)
            positions[inside] = polynomial.polyval(at[inside] - t[row], fit).T
    return positions
