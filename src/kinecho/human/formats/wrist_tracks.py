"""A wrist track: a CSV of poses in a robot's base frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.tables import TableFile, read_table
from kinecho.human.formats.columns import other_columns, shared_words
from kinecho.human.formats.hand_csv import axis_of, names_joint
from kinecho.human.formats.placeholders import find_placeholders
from kinecho.human.formats.pose_columns import CURE, find_pose_columns, names_a_vector
from kinecho.human.formats.raw_clip import RawClip
from kinecho.human.formats.statements import Statements
from kinecho.human.formats.times import PlaceOf, checked_times
from kinecho.spatial.axes import Axis

MAX_REACH_M = 10.0
_BASE_AXES = {"up": "z", "forward": "x"}
_ABSURD = 1e9
"""Some trackers write the largest float for a pose that they lost."""
_HAND_COLUMNS = 63


@dataclass(frozen=True, slots=True)
class WristTrack:
    """One wrist's poses over time."""

    t: Array
    poses: Array
    """(frames, 7): xyz and wxyz. A frame that was not tracked holds NaN."""

    @property
    def missing_rows(self) -> int:
        """How many rows hold no pose."""
        return int(np.isnan(self.poses[:, 0]).sum())

    @property
    def period_s(self) -> float:
        """The usual time between rows."""
        return float(np.median(np.diff(self.t))) if len(self.t) > 1 else 0.0


def read_wrist_track(
    file: Path | TableFile, up: Axis | None = None, forward: Axis | None = None, *, in_room: bool = False
) -> WristTrack:
    """Read a track. Columns are found by name, and may state a unit, as in `x_mm` or `t (ms)`.

    `up` and `forward` are a rig's `input` settings. A track is refused if they, or the file, name other axes than
    those of a robot's base. One that is `in_room` may have any origin and heading, so long as z is up.
    """
    table = read_table(file, names_a_vector)
    path = table.path
    if not table.header:
        raise InputError(path, "it has no header, so the order of its quaternions is unknown", CURE)
    pose = find_pose_columns(table.header, path)
    raw = RawClip(
        path,
        motion=table.numbers(pose.columns) * pose.scales,
        columns=other_columns(table, pose.columns),
        statements=Statements.of_table(table),
        lines=[row.line for row in table.rows],
        subject=shared_words([table.header[column] for column in pose.columns[:3]]),
    )
    if not in_room:
        _check_axes(raw, {"up": up, "forward": forward})
    elif others := {raw.statements.axis("up"), up} - {None, "z"}:
        cure = "Convert its poses to a frame with z up, and remove that statement or setting."
        raise InputError(path, f"up is said to be {others.pop()}, and a wrist track is placed with z up", cure)
    t = raw.times(None, [])
    return checked_track(t, raw.tracked_motion(raw.statements.only_side()), path, raw.place_of, in_room=in_room)


def _check_axes(raw: RawClip, settings: dict[str, Axis | None]) -> None:
    """Turning the track would not do: where the robot stands in its frame, and how its tip is turned, are unknown."""
    convert = "Convert its poses to the arm's base frame, with z up and x forward"
    for key, base_axis in _BASE_AXES.items():
        stated = raw.statements.axis(key)
        if stated not in (None, base_axis):
            cause = f"it says that {key} is {stated}, and a wrist track is played in the arm's base frame"
            raise InputError(raw.path, cause, f"{convert}, and remove that statement.")
        if settings[key] not in (None, base_axis):
            cause = f"input.{key} is {settings[key]}, and a wrist track is played in the arm's base frame"
            raise InputError(raw.path, cause, f"{convert}. Once they are, add --set input.{key}={base_axis}.")


def checked_track(t: Array, poses: Array, place: object, place_of: PlaceOf, *, in_room: bool = False) -> WristTrack:
    """Check times and poses, and return them as a track. `poses` is tidied in place, with NaN for placeholders."""
    t = checked_times(t, place_of)
    poses[~(np.abs(poses) < _ABSURD).all(axis=1)] = np.nan
    poses[~poses[:, 3:].any(axis=1)] = np.nan
    poses[find_placeholders(t, poses)] = np.nan
    if np.isnan(poses).all():
        raise InputError(place, "no row holds a whole pose", "Record it again.")
    origin = np.nanmedian(poses[:, :3], axis=0) if in_room else 0.0
    reach = np.linalg.norm(poses[:, :3] - origin, axis=1)
    far = reach > MAX_REACH_M
    if far.any():
        cause = f"the wrist is {reach[far][0]:.4g} m from {'the middle of its track' if in_room else 'the base'}"
        raise InputError(place_of(int(np.argmax(far))), cause, "For millimetres, name the columns x_mm, y_mm and z_mm.")
    norm = np.linalg.norm(poses[:, 3:], axis=1)
    not_unit = np.abs(norm - 1.0) > 0.02
    if not_unit.any():
        cause = f"the quaternion's length is {norm[not_unit][0]:.3g}, not 1"
        raise InputError(place_of(int(np.argmax(not_unit))), cause, "Correct it, or leave its cells empty.")
    poses[:, 3:] /= norm[:, None]
    return WristTrack(t, poses)


def is_wrist_track(file: Path | TableFile) -> bool:
    """Tell a track's table from a hand clip's, which has far more coordinates or names a joint in each row."""
    table = read_table(file, names_a_vector)
    if any(map(names_joint, table.header)):
        return False
    if len(table.rows[0].cells) < _HAND_COLUMNS:
        return True
    coordinates = sum(axis_of(name) is not None for name in table.header)
    return 0 < coordinates < _HAND_COLUMNS / 2  # Covariances make a track as wide as a hand.
