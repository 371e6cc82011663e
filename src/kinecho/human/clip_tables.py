"""Hand clips in CSV: one row a frame, or one row a joint."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.tables import Table, read_table
from kinecho.human.keypoints import JOINT_ORDERS, METRES_PER_UNIT
from kinecho.human.times import time_column

_CURE = "Give x, y and z for each of 21, 25 or 26 joints: one row a frame, or the columns frame, joint, x, y, z."
_PARTS = [["palm"], ["wrist"], ["thumb"], ["index"], ["middle"], ["ring"], ["pinky", "little"]]
_BONES = [["cmc", "metacarpal"], ["mcp", "proximal"], ["pip", "ip", "intermediate"], ["dip", "distal"], ["tip"]]
JOINT_COLUMNS = {"joint", "landmark", "keypoint", "point", "joint id", "joint_id", "landmark_id", "joint_name"}


def read_clip_table(path: Path) -> dict[str, Any]:
    """Return `keypoints`, and `t`, `side` and each frame's `lines` where they are known."""
    table = read_table(path, lambda names: sum(_axis(name) is not None for name in names) >= 3)
    found: dict[str, Any] = {"lines": [line for line, _ in table.rows]}
    if not table.header:
        return _with_empty_frames(table, found | _by_position(table))
    axes = [[column for column, name in enumerate(table.header) if _axis(name) == axis] for axis in "xyz"]
    if time := time_column(table):
        found["t"] = table.numbers([time[0]])[:, 0] * time[1]
    for name in {"side", "hand", "handedness"}.intersection(table.header):
        at = table.header.index(name)
        found["side"] = np.array([cells[at] for _, cells in table.rows if cells[at:] and cells[at]])
    if {len(columns) for columns in axes} == {1} and JOINT_COLUMNS.intersection(table.header):
        return _by_joint_rows(table, [columns[0] for columns in axes], found)
    if len({len(columns) for columns in axes}) > 1 or len(axes[0]) not in JOINT_ORDERS:
        raise InputError(path, "its header has {} x, {} y and {} z columns".format(*map(len, axes)), _CURE)
    ordered = [[columns[i] for i in _joint_order([table.header[c] for c in columns])] for columns in axes]
    columns = [column for joint in zip(*ordered, strict=True) for column in joint]
    units = [
        next((METRES_PER_UNIT[w] for w in _words(table.header[column]) if w in METRES_PER_UNIT), 1.0)
        for column in columns
    ]
    return _with_empty_frames(table, found | {"keypoints": table.numbers(columns) * units})


def _with_empty_frames(table: Table, found: dict[str, Any]) -> dict[str, Any]:
    """Where only its place gives a frame its time, a row of empty cells is a frame that was not tracked."""
    if "t" in found:
        return found
    keypoints = np.insert(found["keypoints"], np.searchsorted(found["lines"], table.empty_lines), np.nan, axis=0)
    return found | {"keypoints": keypoints, "lines": sorted(found["lines"] + table.empty_lines)}


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", name.lower())


def _axis(name: str) -> str | None:
    letters = [word for word in _words(name) if word in ("x", "y", "z")]
    return letters[0] if len(letters) == 1 else None


def _joint_order(names: list[str]) -> list[int]:
    """Sort joints by their anatomical names, or else by their numbers, or else leave them as they come."""

    def anatomy(words: list[str]) -> tuple[int, ...]:
        return tuple(rank for kinds in (_PARTS, _BONES) for rank, same in enumerate(kinds) if set(same) & set(words))

    def numbers(words: list[str]) -> tuple[int, ...]:
        return anatomy(words)[:1] + tuple(int(word) for word in words if word.isdigit())

    for key in (anatomy, numbers):
        if len(set(keys := [key(_words(name)) for name in names])) == len(names):
            return sorted(range(len(names)), key=keys.__getitem__)
    return list(range(len(names)))


def _by_position(table: Table) -> dict[str, Any]:
    """With no names, one extra column at the front is the time, unless it counts frames."""
    width = max(len("\0".join(cells).rstrip("\0").split("\0")) for _, cells in table.rows)
    if width // 3 not in JOINT_ORDERS or width % 3 == 2:
        raise InputError(table.path, f"it has {width} columns, and no header that names x, y and z", _CURE)
    values = table.numbers(range(width))
    timed = width % 3 == 1 and not (np.diff(values[:, 0]) == 1.0).all()
    return {"keypoints": values[:, width % 3 :], **({"t": values[:, 0]} if timed else {})}


def _by_joint_rows(table: Table, xyz: list[int], found: dict[str, Any]) -> dict[str, Any]:
    values = table.numbers(xyz)
    joint = table.header.index(min(JOINT_COLUMNS.intersection(table.header)))
    frames = table.numbers([table.header.index("frame")])[:, 0] if "frame" in table.header else found.get("t")
    if frames is None or not np.isfinite(frames).all():
        raise InputError(table.path, "its rows do not all say which frame they belong to", _CURE)
    labels = [cells[joint] if cells[joint:] else "" for _, cells in table.rows]
    names = list(dict.fromkeys(labels))
    if len(names) not in JOINT_ORDERS:
        raise InputError(table.path, f"it names {len(names)} joints", _CURE)
    places = {names[index]: place for place, index in enumerate(_joint_order(names))}
    _, firsts, rows = np.unique(frames, return_index=True, return_inverse=True)
    cells = rows * len(names) + [places[label] for label in labels]
    if len(np.unique(cells)) < len(cells):
        raise InputError(table.path, "a joint appears twice in one frame", "Keep one hand to a file.")
    keypoints = np.full((len(firsts) * len(names), 3), np.nan)
    keypoints[cells.astype(int)] = values
    by_frame = {key: np.asarray(found[key])[firsts] for key in ("t", "lines") if key in found}
    return found | by_frame | {"keypoints": keypoints.reshape(len(firsts), -1, 3)}
