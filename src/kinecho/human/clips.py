"""Recorded hand motion."""

import zipfile
import zlib
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_bytes
from kinecho.human.hand import WRIST, finger_lengths
from kinecho.human.samples import SIDES, Side
from kinecho.human.times import checked_times

MAX_BYTES = 1024 * MIB
_LAYOUT = "Save `keypoints` (frames, 21, 3), `side` ('left' or 'right') and, if known, `t` in seconds."


@dataclass(frozen=True, slots=True)
class HandClip:
    t: Array
    keypoints: Array
    """(frames, 21, 3) in metres. A frame that was not tracked holds NaN."""
    side: Side

    @property
    def wrist_moves(self) -> bool:
        """False for the many trackers that pin the wrist to the origin."""
        return bool(np.nanmax(np.abs(self.keypoints[:, WRIST])) > 1e-6)


def read_hand_clip(path: Path, fps: float = 30.0) -> HandClip:
    """Read an `.npz` clip, in metres, centimetres or millimetres. `fps` serves when it has no times."""
    arrays = _read_npz(path)
    for key in ("keypoints", "side"):
        if key not in arrays:
            raise InputError(path, f"it has no `{key}`, only {sorted(arrays)}", _LAYOUT)
    keypoints, t = arrays["keypoints"], arrays.get("t")
    if keypoints.shape[1:] != (21, 3) or keypoints.dtype.kind not in "fiu" or not len(keypoints):
        raise InputError(f"{path}, at keypoints", f"it is {keypoints.dtype} of shape {keypoints.shape}", _LAYOUT)
    if t is None:
        t = np.arange(len(keypoints)) / fps
    elif t.shape != keypoints.shape[:1] or t.dtype.kind not in "fiu":
        raise InputError(f"{path}, at t", f"it is {t.dtype} of shape {t.shape}, for {len(keypoints)} frames", _LAYOUT)
    times = checked_times(t.astype(float), lambda frame: f"{path}, frame {frame}")
    return HandClip(times, _in_metres(np.ascontiguousarray(keypoints, float), path), _side(arrays["side"], path))


def _read_npz(path: Path) -> dict[str, Any]:
    content = BytesIO(read_bytes(path, max_bytes=MAX_BYTES))
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > MAX_BYTES:
            raise InputError(path, f"it unpacks to over {MAX_BYTES // MIB} MiB", "Split it.")
        content.seek(0)
        with np.load(content, allow_pickle=False) as file:
            return {key: np.asarray(file[key]) if key in ("keypoints", "side", "t") else None for key in file}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, NotImplementedError) as error:
        raise InputError(path, f"this is not a whole .npz of plain arrays ({error})", _LAYOUT) from None


def _side(value: Any, path: Path) -> Side:
    names = {(n.decode(errors="replace") if isinstance(n, bytes) else str(n)).strip().lower() for n in value.ravel()}
    for side in SIDES:
        if names == {side}:
            return side
    raise InputError(f"{path}, at side", f"it is {sorted(names)!r:.60}", _LAYOUT)


def _in_metres(keypoints: Array, path: Path) -> Array:
    """Hands differ in size far less than units do."""
    keypoints[~np.isfinite(keypoints).all(axis=(1, 2))] = np.nan
    lengths = finger_lengths(keypoints)[:, 2]
    keypoints[lengths == 0.0] = np.nan  # Some trackers write zeros when they see no hand.
    if not (lengths > 0.0).any():
        raise InputError(f"{path}, at keypoints", "no frame holds a tracked hand", "Record it again.")
    length = float(np.median(lengths[lengths > 0.0]))
    for metres_per_unit in (1.0, 0.01, 0.001):
        if 0.07 < length * metres_per_unit < 0.35:
            return keypoints * metres_per_unit
    cause = f"wrist to middle fingertip measures {length:.3g}, which is no hand in metres, centimetres or millimetres"
    raise InputError(f"{path}, at keypoints", cause, "Scale it to metres.")
