"""Hand clips in JSON: a list of frames, bare or under a key, or one frame a line."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_text
from kinecho.human.times import time_unit

MAX_BYTES = 256 * MIB
_CURE = 'Write {"side": "right", "t": [...], "keypoints": [[[x, y, z], ...], ...]}, or a list of frames.'
_POINTS = ("keypoints", "world_landmarks", "landmarks", "joints", "points")
_SIDES = ("side", "hand", "handedness")


def read_clip_json(path: Path) -> dict[str, Any]:
    """Return `keypoints`, and `t`, `fps` and `side` where they are known."""
    data, found = _parse(path), dict[str, Any]()
    if isinstance(data, dict):
        top = _lower(data)
        found = _extras(top, path)
        for key in {"fps", "frame_rate", "framerate", "rate_hz"}.intersection(top):
            found["fps"] = _number(top[key], f"{path}, at {key}")
        data = next((top[key] for key in (*_POINTS, "frames", "data") if key in top), None)
    if not isinstance(data, list):
        raise InputError(path, "it holds no list of frames", _CURE)
    frames, extras = [], []
    for index, frame in enumerate(data):
        place = f"{path}, frame {index}"
        fields = _lower(frame) if isinstance(frame, dict) else {"keypoints": frame}
        frames.append(_coordinates(next((fields[key] for key in _POINTS if key in fields), None), place))
        extras.append(_extras(fields, place))
    if data and not any(frames):
        raise InputError(path, "no frame has `keypoints`", _CURE)
    width = next((len(frame) for frame in frames if frame), 63)
    for index, frame in enumerate(frames):
        if len(frame) not in (0, width):
            raise InputError(f"{path}, frame {index}", f"it has {len(frame)} numbers, and others have {width}", _CURE)
    if any("t" in extra for extra in extras):
        found["t"] = np.array([extra["t"].item() if np.size(extra.get("t", ())) == 1 else math.nan for extra in extras])
    if sides := [extra["side"] for extra in extras if "side" in extra]:
        found["side"] = np.array(sides)
    return found | {"keypoints": np.array([frame or [math.nan] * width for frame in frames]).reshape(-1, width)}


def _parse(path: Path) -> Any:
    def refuse_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            raise InputError(path, f"a key appears twice among {[key for key, _ in pairs]!r:.80}", "Keep one.")
        return fields

    text, decoder, values, at = (
        read_text(path, max_bytes=MAX_BYTES),
        json.JSONDecoder(object_pairs_hook=refuse_twins),
        [],
        0,
    )
    try:
        while at < len(text):
            if text[at].isspace():
                at += 1
            else:
                value, at = decoder.raw_decode(text, at)
                values.append(value)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(place, f"this is not valid JSON ({error.msg})", "Remove comments and stray commas.") from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(path, "it nests far too deep, or holds an absurd number", _CURE) from None
    return values[0] if len(values) == 1 else values


def _lower(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in fields.items()}


def _extras(fields: dict[str, Any], place: object) -> dict[str, Any]:
    extras: dict[str, Any] = {}
    for key, value in fields.items():
        if value is not None and (unit := time_unit(key)):
            extras["t"] = unit * np.array(
                [_number(v, f"{place}, at {key}") for v in (value if isinstance(value, list) else [value])]
            )
        elif key in _SIDES and isinstance(value, str) and value:
            extras["side"] = np.array(value)
    return extras


def _coordinates(points: Any, place: str) -> list[float]:
    """Flatten one frame. A point is [x, y, z], an object with those keys, or null."""
    if not points:
        return []
    if not isinstance(points, list):
        raise InputError(place, f"its points are {points!r:.40}, not a list", _CURE)
    if not any(isinstance(point, list | dict) for point in points):
        return [_number(value, place) for value in points] if any(value is not None for value in points) else []
    flat = []
    for point in points:
        xyz = [_lower(point).get(axis, "missing") for axis in "xyz"] if isinstance(point, dict) else point or [None] * 3
        if not isinstance(xyz, list) or len(xyz) != 3:
            raise InputError(place, f"a point is {point!r:.40}", _CURE)
        flat += [_number(value, place) for value in xyz]
    return flat


def _number(value: Any, place: str) -> float:
    try:
        if not isinstance(value, bool):
            return math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(place, f"{value!r:.40} is not a number", _CURE)
