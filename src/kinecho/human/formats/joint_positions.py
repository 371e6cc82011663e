"""Bare joint positions of a whole body: a (frames, joints, 3) array in `.npy` or `.npz`, or a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.base.files import array_names, read_arrays
from kinecho.base.tables import read_table, words
from kinecho.human.body.capture import GUESSED_HZ, Capture, Reading, check_size
from kinecho.human.body.joint_names import NEEDED, find_points
from kinecho.human.body.joint_orders import ORDERS, dataset_rate_hz, find_order
from kinecho.human.body.point_gaps import EvenPoints, even_points
from kinecho.human.body.positions import ESTIMATED, capture_of
from kinecho.human.formats.columns import other_columns
from kinecho.human.formats.hand_csv import axis_of
from kinecho.human.formats.numpy_files import clip_of_arrays
from kinecho.human.formats.raw_clip import RawClip
from kinecho.human.formats.statements import Statements
from kinecho.human.samples import SIDES
from kinecho.spatial.vectors import dot, norm, unit

_HEAD_BYTES = 65536
_ARRAY_KEYS = ("array", "joint_positions", "global_joint_positions", "joints", "positions", "joints3d", "points", "xyz")
_NAME_KEYS = ("joint_names", "names")
_LAYOUT = "Give a body's joint positions as (frames, joints, 3), or as columns such as left_knee_x."
_NAMING = "name its hips, knees, ankles, shoulders, elbows and wrists under [joints] in a file for --map"
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


def holds_position_array(path: Path) -> bool:
    """Whether an `.npy` or `.npz` holds the joint positions of a whole body."""
    if path.suffix.lower() == ".npz" and not array_names(path).intersection(_ARRAY_KEYS):
        return False
    with suppress(InputError):
        raw, names = _read_array(path)
        return find_points(names).keys() >= set(NEEDED) or find_order(raw.motion) is not None
    return False


def holds_position_table(path: Path) -> bool:
    """Whether a table's first lines name the coordinates of a whole body's joints."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("latin-1")
            cells = [cell for cell in re.split(r"[,;|\t\r\n]", re.sub(r"[-+\d.]{4,}", "", head)) if axis_of(cell)]
            return find_points([_joint_of(cell) for cell in cells]).keys() >= set(NEEDED)
    return False


def read_position_array(path: Path, reading: Reading) -> Capture:
    """Read an `.npy`, or an `.npz` that may also hold `joint_names`, and `t` or `fps`."""
    return _read(*_read_array(path), reading)


def read_position_table(path: Path, reading: Reading) -> Capture:
    """Read a table with one row a frame, and x, y and z for each joint."""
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
    positions = values.reshape(len(values), -1, 3)
    raw = RawClip(path, positions, other_columns(table, used), Statements.of_table(table), lines)
    return _read(raw, list(joints), reading)


def capture_positions(path: Path, t: Array, positions: Array, names: Sequence[str], reading: Reading) -> Capture:
    """Return the skeleton through (frames, joints, 3) positions. With no `names`, they are in one of `ORDERS`."""
    check_size(path, *positions.shape[:2])
    labels = list(names) or [str(number) for number in range(positions.shape[1])]
    given = _given_points(path, labels, reading)
    points = find_points(names)
    is_named = points.keys() >= set(NEEDED)
    if not is_named:
        points = _ordered_points(positions, given, reading.notes) or points
    for side in SIDES:
        if _is_mid_forearm(positions, points, side):
            points[f"{side}_wrist"] = points.pop(f"{side}_hand")
    points = {point: index for point, index in points.items() if index not in given.values()} | given
    missing = [part for part in NEEDED if part not in points]
    if missing:
        cause = f"its {len(labels)} joints are in no order that kinecho knows, and none is named as the {missing[0]}"
        raise InputError(path, cause, f"If it is a whole body: {_NAMING}, by name or by number from 0.")
    tracks = {point: positions[:, index].astype(float) for point, index in points.items()}
    even = even_points(path, t, tracks, NEEDED, reading.notes)
    _check_depth(path, even)
    capture = capture_of(path, even, {point: labels[points[point]] for point in even.points}, reading)
    if capture.known.mirrored and reading.known.mirrored is None and not (is_named or given):
        # Swapped sides look the same as left-handed axes, and the one motion is the other's mirror image.
        reading.guesses.append("left and right are a guess until a map gives `mirrored = true`, or numbers the joints")
    return capture


def _given_points(path: Path, labels: list[str], reading: Reading) -> dict[str, int]:
    """Return the index of each joint that the user's map names."""
    chosen = {part: label for part, label in reading.known.joints.items() if not label.endswith(ESTIMATED)}
    for part, label in chosen.items():
        if label not in labels:
            cause = f"the map gives {label!r} as the {part}, but there is no such joint"
            raise InputError(path, cause, suggest(label, labels))
    return {part: labels.index(label) for part, label in chosen.items()}


def _ordered_points(positions: Array, given: dict[str, int], notes: list[str]) -> dict[str, int]:
    """Return the points of the order that fits. There are none if the map gives all the limbs otherwise."""
    order = find_order(positions)
    if order is None:
        return {}
    points = find_points(ORDERS[order])
    if given.keys() >= set(NEEDED) and any(given[part] != points[part] for part in NEEDED):
        return {}
    notes.append(f"The {positions.shape[1]} joints fit the order of {order}, and are taken so.")
    return points


def _check_depth(path: Path, even: EvenPoints) -> None:
    """Refuse points in a picture, whose third number is a confidence or zero."""
    extents = np.ptp([even.points[part] for part in NEEDED], axis=0).max(axis=0)
    if extents.min() < 0.01 * extents.max():
        cause = f"the person is flat along {'xyz'[extents.argmin()]}, as points in a picture are"
        raise InputError(path, cause, "Give positions in three dimensions.")


def _is_mid_forearm(positions: Array, points: dict[str, int], side: str) -> bool:
    """Whether a `wrist` only twists the forearm, as CMU's does. It then stays on the line from elbow to `hand`."""
    line = [points.get(f"{side}_{part}", -1) for part in ("elbow", "wrist", "hand")]
    if -1 in line:
        return False
    forearm, beyond = np.diff(positions[:, line], axis=1).swapaxes(0, 1)
    is_bent = dot(unit(forearm), unit(beyond)) < 0.9999
    return bool(not is_bent.any() and (norm(beyond) > 0.45 * norm(forearm)).any())


def _read(raw: RawClip, names: list[str], reading: Reading) -> Capture:
    up = reading.known.up or raw.statements.axis("up")
    usual_hz = None if names else dataset_rate_hz(raw.motion)
    untimed: list[str] = []  # It gets a note if the file gives neither times nor a rate.
    t = raw.times(reading.input_fps or usual_hz or GUESSED_HZ, untimed)
    if untimed:
        reading.rate_hz(usual_hz)
    skeleton, known = capture_positions(raw.path, t, raw.motion, names, reading)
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
    if positions.ndim != 3 or positions.shape[2] != 3 or positions.dtype.kind not in "fiu" or not positions.size:
        raise InputError(path, f"it holds {raw.motion.dtype} of shape {raw.motion.shape}", _LAYOUT)
    if names and len(set(names)) != positions.shape[1]:
        cause = f"it has {len(set(names))} different names for {positions.shape[1]} joints"
        raise InputError(path, cause, "Give each joint its own.")
    return RawClip(path, positions, raw.columns, raw.statements), names


def _joint_of(column: str) -> str:
    """Return a column's name without its axis and its unit."""
    return "_".join(word for word in words(column.rpartition(":")[2]) if word not in ("x", "y", "z", *_METRES))
