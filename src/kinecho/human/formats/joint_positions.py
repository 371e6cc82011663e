"""Bare joint positions of a whole body: a (frames, joints, 3) array in `.npy` or `.npz`, or a table."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import array_names, read_arrays
from kinecho.base.tables import read_table, words
from kinecho.human.body.capture import GUESSED_HZ, Capture, Reading
from kinecho.human.body.joint_names import NEEDED, find_points
from kinecho.human.body.joint_orders import ORDERS, dataset_rate_hz, find_order
from kinecho.human.body.point_naming import capture_positions
from kinecho.human.formats.columns import Column, other_columns
from kinecho.human.formats.hand_csv import axis_of
from kinecho.human.formats.numpy_files import clip_of_arrays
from kinecho.human.formats.raw_clip import RawClip
from kinecho.human.formats.statements import Statements

_HEAD_BYTES = 65536
_ARRAY_KEYS = (
    *("array", "joint_positions", "global_joint_positions", "joints", "joints3d", "joints_3d"),
    *("keypoints3d", "keypoints_3d", "positions", "points", "xyz"),
)
_NAME_KEYS = ("joint_names", "names")
_LAYOUT = "Give a body's joint positions as (frames, joints, 3), or as columns such as left_knee_x."
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_CONFIDENCE_WORDS = {"confidence", "conf", "score", "likelihood", "visibility", "vis", "v", "valid", "tracked"}
_LEAST_CONFIDENCE = 0.1
"""A tracker still gives a position for a joint that it cannot see, but with a confidence below this."""
_SUBJECT = frozenset(("person", "skeleton"))


def holds_position_array(path: Path) -> bool:
    """Whether an `.npy` or `.npz` holds the joint positions of a whole body."""
    if path.suffix.lower() == ".npz" and not array_names(path).intersection(_ARRAY_KEYS):
        return False
    with suppress(InputError):
        raw, names = _read_array(path)
        return _names_a_body(names) or find_order(raw.motion) is not None
    return False


def has_position_layout(path: Path) -> bool:
    """Whether an `.npy` or `.npz` can be read as (frames, joints, 3), whatever its keys and its joints are."""
    with suppress(InputError):
        raw, _ = _read_array(path)
        return bool(raw.motion.shape[1] >= len(NEEDED))
    return False


def holds_position_table(path: Path) -> bool:
    """Whether a table holds a whole body's joints. Its first lines decide, unless they only show how wide it is."""
    with suppress(OSError, InputError):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("latin-1")
        text = re.sub(r"[-+\d.]{4,}", "", head)
        for separators in (r"[,;|\t\r\n]", r"\s"):
            if _names_a_body([_joint_of(cell) for cell in re.split(separators, text) if axis_of(cell)]):
                return True
        if _is_as_wide_as_an_order(head):
            return find_order(_read_table(path)[0].motion) is not None
    return False


def _names_a_body(names: list[str]) -> bool:
    return find_points(names).keys() >= set(NEEDED)


def _is_as_wide_as_an_order(head: str) -> bool:
    """Whether a table's first line has three coordinates, or three bare numbers, for each joint of one of `ORDERS`."""
    cells = re.split(r"[,;|\s]+", head.partition("\n")[0].strip())
    coordinates = sum(axis_of(cell) is not None for cell in cells) or len(cells)
    return any(coordinates == 3 * len(order) for order in ORDERS.values())


def read_position_array(path: Path, reading: Reading) -> Capture:
    """Read an `.npy`, or an `.npz` that may also hold `joint_names`, and `t` or `fps`."""
    return _read(*_read_array(path), reading)


def read_position_table(path: Path, reading: Reading) -> Capture:
    """Read a table with one row a frame, and x, y and z for each joint."""
    return _read(*_read_table(path), reading)


def _read_table(path: Path) -> tuple[RawClip, list[str]]:
    table = read_table(path, lambda names: sum(axis_of(name) is not None for name in names) >= 3)
    joints: dict[str, dict[str, int]] = {}
    for column, name in enumerate(table.header):
        axis = axis_of(name)
        if axis and joints.setdefault(_joint_of(name), {}).setdefault(axis, column) != column:
            cure = "Keep one person to a file, and name each column for its joint and its axis, as in left_knee_x."
            raise InputError(path, f"two of its columns are {name!r:.60}", cure)
    for joint, columns in joints.items():
        if len(columns) < 3:
            raise InputError(path, f"{joint!r:.60} has only {' and '.join(columns)}", _LAYOUT)
    if table.header and len(joints) < len(NEEDED):
        raise InputError(path, f"each row has x, y and z for {len(joints)} of a body's joints", _LAYOUT)
    used = [columns[axis] for columns in joints.values() for axis in "xyz"]
    if not table.header:
        used = list(range(len(table.rows[0].cells)))
        if len(used) % 3:
            raise InputError(path, f"it has {len(used)} columns, and no header that names x, y and z", _LAYOUT)
    values = table.numbers(used)
    if table.header:
        metres = np.array([_METRES.get(words(table.header[column])[-1], np.nan) for column in used])
        if len(set(metres[np.isfinite(metres)])) > 1:
            raise InputError(path, "its columns are in different units", "Give every position in the same one.")
    lines = [row.line for row in table.rows]
    others = other_columns(table, used)
    confidences = {_confident_of(column): column.values for column in others}
    unstated = np.full(len(values), np.nan)
    positions = values.reshape(len(values), -1, 3)
    if joints:
        positions = _where_seen(positions, np.column_stack([confidences.get(joint, unstated) for joint in joints]))
    others = [column for column in others if _confident_of(column) not in list(joints)]
    return RawClip(path, positions, others, Statements.of_table(table), lines, _SUBJECT), list(joints)


def _read(raw: RawClip, names: list[str], reading: Reading) -> Capture:
    up = reading.known.up or raw.statements.axis("up")
    usual_hz = None if names else dataset_rate_hz(raw.motion)
    untimed: list[str] = []  # It gets a note if the file gives neither times nor a rate.
    t = raw.times(reading.input_fps or usual_hz or GUESSED_HZ, untimed)
    if untimed:
        reading.rate_hz(usual_hz)
    skeleton, known = capture_positions(raw.path, t, raw.tracked_motion(), names, reading)
    return Capture(skeleton, known.model_copy(update={"up": up}))


def _read_array(path: Path) -> tuple[RawClip, list[str]]:
    arrays = read_arrays(path, _LAYOUT)
    named = [arrays.pop(key) for key in _NAME_KEYS if key in arrays]
    names = [name.decode(errors="replace") if isinstance(name, bytes) else str(name) for name in np.ravel(named[:1])]
    key = next((key for key in _ARRAY_KEYS if key in arrays), "joint_positions")
    raw = clip_of_arrays(path, arrays, key, _LAYOUT)
    positions = raw.motion
    if positions.ndim == 2 and positions.shape[1] % 3 == 0:
        positions = positions.reshape(len(positions), positions.shape[1] // 3, 3)
    if positions.ndim == 4 and len(positions) == 1:  # A network's batch of one.
        positions = positions[0]
    if positions.shape[2:] not in ((3,), (4,)) or positions.dtype.kind not in "fiu" or not positions.size:
        raise InputError(path, f"it holds {raw.motion.dtype} of shape {raw.motion.shape}", _LAYOUT)
    if names and len(set(names)) != positions.shape[1]:
        cause = f"it has {len(set(names))} different names for {positions.shape[1]} joints"
        raise InputError(path, cause, "Give each joint its own.")
    if positions.shape[2] == 4:
        positions = _where_seen(positions[..., :3], positions[..., 3])
    return RawClip(path, positions, raw.columns, raw.statements, subject=_SUBJECT), names


def _where_seen(positions: Array, confidences: Array) -> Array:
    """Return the positions, with NaN where their (frames, joints) confidences say that a joint was not seen."""
    if not (confidences >= _LEAST_CONFIDENCE).any():  # The tracker does not fill them in.
        return positions
    return np.where((confidences < _LEAST_CONFIDENCE)[..., None], np.nan, positions)


def _confident_of(column: Column) -> str | None:
    """Return the joint whose confidence a column such as `left_knee_visibility` gives, if it gives one."""
    parts = _joint_of(column.name).split("_")
    if not column.is_numeric or _CONFIDENCE_WORDS.isdisjoint(parts):
        return None
    return "_".join(part for part in parts if part not in _CONFIDENCE_WORDS)


def _joint_of(column: str) -> str:
    """Return a column's name without its axis and its unit."""
    return "_".join(word for word in words(column.rpartition(":")[2]) if word not in ("x", "y", "z", *_METRES))
