"""The table of the formats that hold a whole body's motion."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kinecho.base.errors import InputError
from kinecho.human.body.capture import Capture, Reading
from kinecho.human.formats import joint_positions as positions
from kinecho.human.formats.amass import is_amass, read_amass
from kinecho.human.formats.asf_amc import read_amc
from kinecho.human.formats.bvh import read_bvh
from kinecho.human.formats.c3d import read_c3d
from kinecho.human.formats.fbx import read_fbx
from kinecho.human.formats.gvhmr import is_gvhmr, read_gvhmr
from kinecho.human.formats.hand_clips import ARRAY_SUFFIXES, TABLE_SUFFIXES


class BodyFormat(NamedTuple):
    """One format, and how to tell it from others that have its suffix."""

    suffixes: tuple[str, ...]
    read: Callable[[Path, Reading], Capture]
    holds_body: Callable[[Path], bool] = lambda path: True


BODY_FORMATS = (
    BodyFormat((".bvh",), lambda path, reading: Capture(read_bvh(path), reading.known)),
    BodyFormat((".fbx",), read_fbx),
    BodyFormat((".c3d",), read_c3d),
    BodyFormat((".amc",), read_amc),
    BodyFormat((".pt",), read_gvhmr, is_gvhmr),
    BodyFormat((".npz",), read_amass, is_amass),
    BodyFormat(ARRAY_SUFFIXES, positions.read_position_array, positions.holds_position_array),
    BodyFormat(TABLE_SUFFIXES, positions.read_position_table, positions.holds_position_table),
)
BODY_SUFFIXES = tuple(dict.fromkeys(suffix for known in BODY_FORMATS for suffix in known.suffixes))


def is_body_clip(path: Path) -> bool:
    """Tell a body's clip from a hand's."""
    return any(known.holds_body(path) for known in _with_suffix(path))


def format_of(path: Path, reading: Reading) -> BodyFormat:
    """Return the format that a file is in, or else the one whose reader will best say what is wrong with it."""
    candidates = _with_suffix(path)
    if not candidates:
        cure = f"Give one of: {', '.join(BODY_SUFFIXES)}."
        raise InputError(path, "this is no kind of body clip that kinecho reads", cure)
    if len(candidates) == 1:
        return candidates[0]
    # An `.npz` that shows no kind is taken for AMASS's, unless it is laid out as positions or the map names joints.
    as_amass, *_, as_positions = candidates
    fallback = as_positions if reading.known.joints or positions.has_position_layout(path) else as_amass
    return next((known for known in candidates if known.holds_body(path)), fallback)


def _with_suffix(path: Path) -> list[BodyFormat]:
    return [known for known in BODY_FORMATS if path.suffix.lower() in known.suffixes]
