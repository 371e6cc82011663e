"""Recorded hand motion, from `.npz`, `.npy`, CSV or JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import read_arrays
from kinecho.base.tables import read_table
from kinecho.human.clip_json import read_clip_json
from kinecho.human.clip_tables import read_clip_table
from kinecho.human.hand import WRIST, handedness
from kinecho.human.keypoints import standard_keypoints
from kinecho.human.samples import SIDES, Side
from kinecho.human.times import checked_times, time_column, time_unit

ARRAY_SUFFIXES, TABLE_SUFFIXES, JSON_SUFFIXES = (".npz", ".npy"), (".csv", ".tsv", ".txt"), (".json", ".jsonl")
SUFFIXES = ARRAY_SUFFIXES + TABLE_SUFFIXES + JSON_SUFFIXES
_TELLS_SIDE, _OVERRULES_SIDE = 0.25, 0.5
_LAYOUT = "Save `keypoints` (frames, 21, 3), `side` ('left' or 'right') and, if known, `t` in seconds."


@dataclass(frozen=True, slots=True)
class HandClip:
    t: Array
    keypoints: Array
    """(frames, 21, 3) in metres, in a right-handed frame. A frame that was not tracked holds NaN."""
    side: Side
    notes: tuple[str, ...] = ()
    """What had to be worked out."""

    @property
    def wrist_moves(self) -> bool:
        """False for the many trackers that pin the wrist to the origin."""
        return bool(np.nanmax(np.abs(self.keypoints[:, WRIST])) > 1e-6)


def read_hand_clip(path: Path, fps: float = 30.0, side: Side | None = None) -> HandClip:
    """`fps` serves a clip with no times, and `side` overrides the one that it names."""
    suffix = _suffix(path)
    if suffix in ARRAY_SUFFIXES:
        found = _arrays(path, "keypoints", _LAYOUT)
    else:
        found = read_clip_table(path) if suffix in TABLE_SUFFIXES else read_clip_json(path)
    keypoints = standard_keypoints(found["keypoints"], f"{path}, at keypoints")
    notes, evidence = list[str](), handedness(keypoints)
    t, shaped = _times(found, len(keypoints), fps, path, notes), SIDES[evidence > 0.0]
    if side is None and np.size(found.get("side", ())):
        side = _side(found["side"], path)
    if side is None:
        if abs(evidence) < _TELLS_SIDE:
            raise InputError(path, "it names no side, and the hand is too flat to tell", "Give --side left or right.")
        side = shaped
        notes.append(f"The clip names no side. It is shaped like a {side} hand.")
    elif shaped != side and abs(evidence) > _OVERRULES_SIDE:
        keypoints[..., 0] *= -1.0
        notes.append(
            f"The clip's {side} hand is shaped like a {shaped} one, so its frame is taken as left-handed: x is negated."
        )
    return HandClip(t, keypoints, side, tuple(notes))


def read_joint_clip(path: Path, count: int, fps: float = 30.0) -> tuple[Array, Array]:
    """Return the times and (frames, count) angles of an exoskeleton glove, from `q` in an array file, or a table."""
    cure = f"Give {count} angles a frame in radians, as `q` in an .npz, an .npy, or a CSV with an optional column t."
    if _suffix(path) in ARRAY_SUFFIXES:
        found = _arrays(path, "q", cure)
    else:
        table = read_table(
            path, lambda names: len(names) >= count and all(any(map(str.isalpha, n)) for n in names[1:count])
        )
        time, width = time_column(table), len([name for name in table.header if name] or table.rows[0][1])
        time = time or ((0, 1.0) if width == count + 1 and not table.header else None)
        columns = [
            c
            for c in range(len(table.header) or width)
            if (not time or c != time[0]) and table.header[c : c + 1] != [""]
        ]
        found = {"q": table.numbers(columns), "lines": [line for line, _ in table.rows]}
        found |= {"t": table.numbers([time[0]])[:, 0] * time[1]} if time else {}
    q = found["q"]
    if q.shape[1:] != (count,) or q.dtype.kind not in "fiu" or not np.isfinite(q).all(axis=1).any():
        raise InputError(path, f"it is {q.dtype} of shape {q.shape}, with no whole row of {count} angles", cure)
    if (largest := np.abs(q[np.isfinite(q)]).max()) > 2.0 * np.pi:
        raise InputError(path, f"an angle is {largest:.4g}, which is too large to be in radians", cure)
    return _times(found, len(q), fps, path, []), q.astype(float)


def _suffix(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(path, "this is no kind of clip that kinecho reads", f"Give one of: {', '.join(SUFFIXES)}.")
    return suffix


def _arrays(path: Path, key: str, cure: str) -> dict[str, Any]:
    """An `.npz` whose only other array has another name is as good as an `.npy`."""
    found: dict[str, Any] = read_arrays(path, cure)
    for name in list(found):
        if name != "t" and "t" not in found and (unit := time_unit(name.lower())) and found[name].dtype.kind in "fiu":
            found["t"] = unit * found.pop(name)
    others = [name for name, values in found.items() if values.ndim > 1]
    if key not in found and len(others) != 1:
        raise InputError(path, f"it has no `{key}`, only {sorted(found)}", cure)
    return {name: found[name] for name in ("t", "side", "fps") if name in found} | {
        key: found[key if key in found else others[0]]
    }


def _times(found: dict[str, Any], frames: int, fps: float, path: Path, notes: list[str]) -> Array:
    if (t := found.get("t")) is None or (frames > 1 and t.dtype.kind in "fiu" and not t.any()):  # Some write zeros.
        if "fps" not in found:
            notes.append(f"The clip has no times, so it is taken as {fps:g} frames a second.")
        stated = np.asarray(found.get("fps", fps))
        if stated.size != 1 or stated.dtype.kind not in "fiu" or not stated.item() > 0:
            raise InputError(f"{path}, at fps", f"it is {stated!s:.40}", "Give the frames a second.")
        t = np.arange(frames) / stated.item()
    elif t.shape != (frames,) or t.dtype.kind not in "fiu":
        raise InputError(f"{path}, at t", f"it is {t.dtype} of shape {t.shape}, for {frames} frames", _LAYOUT)
    lines = found.get("lines")
    return checked_times(
        t.astype(float), lambda at: f"{path}, frame {at}" if lines is None else f"{path}, line {lines[at]}"
    )


def _side(value: Any, path: Path) -> Side:
    names = {(n.decode(errors="replace") if isinstance(n, bytes) else str(n)).strip().lower() for n in value.ravel()}
    for side in SIDES:
        if names <= {side, side[0]}:
            return side
    raise InputError(f"{path}, at side", f"it is {sorted(names)!r:.60}", "Keep one hand, left or right, to a file.")
