"""Recorded hand motion, from `.npz`, `.npy`, CSV or JSON."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.tables import TableFile
from kinecho.human.formats.hand_csv import read_angle_table, read_clip_table
from kinecho.human.formats.hand_json import read_clip_json
from kinecho.human.formats.numpy_files import read_clip_arrays
from kinecho.human.formats.stated_axes import ClipAxes
from kinecho.human.hand.geometry import WRIST, handedness
from kinecho.human.hand.keypoints import standard_keypoints
from kinecho.human.samples import Side

ARRAY_SUFFIXES = (".npz", ".npy")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
JSON_SUFFIXES = (".json", ".jsonl")
SUFFIXES = ARRAY_SUFFIXES + TABLE_SUFFIXES + JSON_SUFFIXES
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".m4v")
_TELLS_SIDE = 0.25
"""The least `handedness` that decides the side of a clip that names none."""
_OVERRULES_SIDE = 0.5
"""The least that shows a clip to be mirrored."""
_STILL_M = 1e-6
_LAYOUT = "Save `keypoints` (frames, 21, 3), `side` ('left' or 'right') and, if known, `t` in seconds."


@dataclass(frozen=True, slots=True)
class HandClip:
    """One hand's keypoints over time."""

    t: Array
    keypoints: Array
    """(frames, 21, 3) in metres, in a right-handed frame. A frame that was not tracked holds NaN."""
    side: Side
    notes: tuple[str, ...] = ()
    """What had to be worked out."""
    axes: ClipAxes = field(default_factory=ClipAxes)
    """As far as the file states them."""

    @property
    def wrist_is_pinned(self) -> bool:
        """True for the many trackers that keep the wrist at the origin."""
        return bool(np.nanmax(np.abs(self.keypoints[:, WRIST])) <= _STILL_M)

    @property
    def wrist_moves(self) -> bool:
        """Whether the wrist ever leaves its first place."""
        wrists = self.keypoints[:, WRIST]
        travel_m = np.nanmax(wrists, axis=0) - np.nanmin(wrists, axis=0)
        return not self.wrist_is_pinned and bool(travel_m.max() > _STILL_M)


def read_hand_clip(
    path: Path, fps: float = 30.0, side: Side | None = None, *, table: TableFile | None = None
) -> HandClip:
    """Read one hand's recording. `fps` serves a clip with no times, and `side` overrides the one that it names.

    `table` is the same file, for a caller that has parsed it already.
    """
    suffix = _suffix(path)
    if suffix in ARRAY_SUFFIXES:
        raw = read_clip_arrays(path, "keypoints", _LAYOUT)
    else:
        raw = read_clip_table(table or path) if suffix in TABLE_SUFFIXES else read_clip_json(path)
    try:
        named = raw.statements.side()
    except InputError:
        if side is None or raw.statements.names_both_hands():
            raise
        named = None
    keypoints = standard_keypoints(raw.tracked_motion(named or side), f"{path}, at keypoints")
    notes: list[str] = []
    t = raw.times(fps, notes)

    evidence = handedness(keypoints)
    shaped: Side = "right" if evidence > 0.0 else "left"
    side = side or named
    if side is None:
        if abs(evidence) < _TELLS_SIDE:
            raise InputError(path, "it names no side, and the hand is too flat to tell", "Give --side left or right.")
        side = shaped
        notes.append(f"The clip names no side. It is shaped like a {side} hand.")
    is_clear = abs(evidence) > _OVERRULES_SIDE
    axes = ClipAxes(
        up=raw.statements.axis("up"),
        forward=raw.statements.axis("forward"),
        may_be_left_handed=is_clear and shaped != (named or side),
        x_is_negated=is_clear and shaped != side,
    )
    if axes.x_is_negated:
        keypoints[..., 0] *= -1.0
        why = "its frame is taken as left-handed" if axes.may_be_left_handed else "it is mirrored"
        notes.append(f"The clip's {side} hand is shaped like a {shaped} one, so {why}: x is negated.")
    return HandClip(t, keypoints, side, tuple(notes), axes)


def read_joint_clip(path: Path, count: int, fps: float = 30.0) -> tuple[Array, Array]:
    """Return the times and (frames, count) angles of an exoskeleton glove, from `q` in an array file, or a table."""
    cure = f"Give {count} angles a frame in radians, as `q` in an .npz, an .npy, or a CSV with an optional column t."
    raw = read_clip_arrays(path, "q", cure) if _suffix(path) in ARRAY_SUFFIXES else read_angle_table(path, count)
    q = raw.tracked_motion()
    if q.shape[1:] != (count,) or q.dtype.kind not in "fiu" or not np.isfinite(q).all(axis=1).any():
        raise InputError(path, f"it is {q.dtype} of shape {q.shape}, with no whole row of {count} angles", cure)
    largest = np.abs(q[np.isfinite(q)]).max()
    if largest > 2.0 * np.pi:
        raise InputError(path, f"an angle is {largest:.4g}, which is too large to be in radians", cure)
    return raw.times(fps, []), q.astype(float)


def _suffix(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(path, "this is no kind of clip that kinecho reads", f"Give one of: {', '.join(SUFFIXES)}.")
    return suffix
