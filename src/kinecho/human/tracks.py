"""A wrist track: a CSV of poses in a robot's base frame."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.tables import read_table
from kinecho.human.clip_tables import JOINT_COLUMNS
from kinecho.human.keypoints import METRES_PER_UNIT
from kinecho.human.times import checked_times, time_column

COLUMNS = ("t", "x", "y", "z", "qw", "qx", "qy", "qz")
MAX_REACH_M = 10.0
_CURE = f"Start with the header {','.join(COLUMNS)}, in any order."
_LENGTH_UNITS = {"": 1.0, **METRES_PER_UNIT}
_NAME = re.compile(r"([xyz]|q[ _.]?[wxyz])(?:[ _]*[ _(\[](\w+)[)\]]?)?")


@dataclass(frozen=True, slots=True)
class WristTrack:
    t: Array
    poses: Array
    """(frames, 7): xyz and wxyz. A frame that was not tracked holds NaN."""

    @property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.t))) if len(self.t) > 1 else 0.0


def read_wrist_track(path: Path) -> WristTrack:
    """Columns are found by name, and may state a unit, as in `x_mm` or `t (ms)`."""
    table = read_table(path, _is_header)
    if not table.header:
        raise InputError(path, "it has no header, so the order of its quaternions is unknown", _CURE)
    found = {"t": time} if (time := time_column(table)) else {}
    for column, title in enumerate(table.header):
        if match := _NAME.fullmatch(title):
            name, unit = re.sub("[ _.]", "", match[1]), match[2] or ""
            if unit in (_LENGTH_UNITS if len(name) == 1 else [""]):
                if name in found:
                    raise InputError(f"{path}, column {column + 1}", f"{name} is named twice", "Remove one.")
                found[name] = column, _LENGTH_UNITS[unit]
    if missing := [name for name in COLUMNS if name not in found]:
        raise InputError(path, f"its header lacks {', '.join(missing)}", _CURE)
    columns, scales = zip(*(found[name] for name in COLUMNS), strict=True)
    values = table.numbers(columns) * scales
    return checked_track(values[:, 0], values[:, 1:], path, lambda row: f"{path}, line {table.rows[row][0]}")


def checked_track(t: Array, poses: Array, place: object, place_of: Callable[[int], str]) -> WristTrack:
    """`poses` is tidied in place. `place_of` names a frame, for errors."""
    poses[~np.isfinite(poses).all(axis=1)] = np.nan
    if np.isnan(poses).all():
        raise InputError(place, "no row holds a whole pose", "Record it again.")
    reach, norm = np.linalg.norm(poses[:, :3], axis=1), np.linalg.norm(poses[:, 3:], axis=1)
    if (far := reach > MAX_REACH_M).any():
        cause = f"the wrist is {reach[far][0]:.4g} m from the base"
        raise InputError(place_of(int(np.argmax(far))), cause, "For millimetres, name the columns x_mm, y_mm and z_mm.")
    if (odd := np.abs(norm - 1.0) > 0.02).any():
        cause = f"the quaternion's length is {norm[odd][0]:.3g}, not 1"
        raise InputError(place_of(int(np.argmax(odd))), cause, "Correct it, or leave its cells empty.")
    poses[:, 3:] /= norm[:, None]
    return WristTrack(checked_times(t, place_of), poses)


def is_wrist_track(path: Path) -> bool:
    """Tell a track's table from a hand clip's, which is far wider or names a joint in each row."""
    head = read_table(path, _is_header, 1000)
    return len(head.rows[0][1]) < 63 and not JOINT_COLUMNS.intersection(head.header)


def _is_header(names: list[str]) -> bool:
    return sum(bool(_NAME.fullmatch(name)) for name in names) >= 3
