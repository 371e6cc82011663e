"""Acclaim's pair of files: a motion in `.amc`, and its skeleton in an `.asf` beside it.

A bone turns by `C M C^-1` in its parent, where `C` is its `axis` and `M` the frame's angles, each about fixed axes.
"""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_text
from kinecho.human.body.capture import Capture, Reading, check_size
from kinecho.human.body.skeleton import NUDGE, ROTVEC, Skeleton
from kinecho.human.formats.times import checked_frame_s

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

MAX_AMC_BYTES = 256 * MIB
MAX_BONES = 1000
_USUAL_HZ = 120.0
"""That of most of the CMU database."""
_FREEDOMS = ("tx", "ty", "tz", "rx", "ry", "rz")
_EXPORT = "Export it again."


@dataclass(slots=True)
class _Bone:
    """The lines that describe a bone, by their first word."""

    place: str
    lines: dict[str, list[str]] = field(default_factory=dict)

    @property
    def freedoms(self) -> list[str]:
        freedoms = [word.lower() for word in self.lines.get("dof", self.lines.get("order", []))]
        if not set(freedoms) <= set(_FREEDOMS) or len(set(freedoms)) < len(freedoms):
            raise InputError(self.place, f"it moves by {' '.join(freedoms)!r:.60}", f"Use {', '.join(_FREEDOMS)}.")
        return freedoms

    def numbers(self, key: str, count: int) -> Array:
        if len(self.lines.get(key, ())) < count:
            raise InputError(self.place, f"the bone lacks its `{key}`", _EXPORT)
        return np.array(_numbers(self.lines[key][:count], self.place))

    def axes(self, in_degrees: bool) -> "Rotation":
        from scipy.spatial.transform import Rotation

        order = self.lines.get("axis", ["xyz"])[-1].lower()
        if sorted(order) != ["x", "y", "z"]:
            raise InputError(self.place, f"its axes are in the order {order!r:.20}", "Give one such as XYZ.")
        angles = self.numbers("orientation" if "order" in self.lines else "axis", 3)
        return Rotation.from_euler(order, [angles["xyz".index(axis)] for axis in order], degrees=in_degrees)


def read_amc(path: Path, reading: Reading) -> Capture:
    """Read a motion. Each joint is named for the bone that starts at it."""
    from scipy.spatial.transform import Rotation

    text = read_text(path, max_bytes=MAX_AMC_BYTES)
    asf = _skeleton_file(path)
    bones, children, in_degrees = _read_asf(asf)
    names = ["root"]
    parents = [-1]
    for parent, name in enumerate(names):  # The list grows as it is walked.
        for child in children.get(name, ()):
            if child not in bones or child in names:
                raise InputError(asf, f"its hierarchy has {child!r:.40} twice, or with no such bone", _EXPORT)
            names.append(child)
            parents.append(parent)
    frames = sum(1 for _ in re.finditer(r"(?m)^[ \t]*[0-9]+[ \t\r]*(#.*)?$", text))
    check_size(path, frames, len(names))
    values, keywords = _read_frames(path, text, {name: len(bone.freedoms) for name, bone in bones.items()})
    moves_in_degrees = ":degrees" in keywords or (in_degrees and ":radians" not in keywords)

    table = np.zeros((frames, len(names), 6))
    for joint, name in enumerate(names):
        turn = Rotation.identity(frames)
        for freedom, column in zip(bones[name].freedoms, values[name].T, strict=True):
            if freedom[0] == "t":
                table[:, joint, "xyz".index(freedom[1])] = column
            else:
                turn = Rotation.from_euler(freedom[1], column[:, None], degrees=moves_in_degrees) * turn
        axes = bones[name].axes(in_degrees)
        table[:, joint, 3:] = (axes * turn * axes.inv()).as_rotvec()
    reaches = [np.zeros(3), *(bones[n].numbers("direction", 3) * bones[n].numbers("length", 1) for n in names[1:])]
    ends = [joint for joint in range(len(names)) if joint not in parents]
    kinds = (NUDGE, NUDGE + 1, NUDGE + 2, ROTVEC)
    channels = [(joint, kind, 6 * joint + i) for joint in range(len(names)) for i, kind in enumerate(kinds)]
    stated_hz = _numbers(keywords.get(":samples-per-second", []), str(path))
    skeleton = Skeleton(
        path,
        names=names + [f"{names[joint]} end" for joint in ends],
        parents=parents + ends,
        offsets=np.array([reaches[max(parent, 0)] for parent in parents + ends]),
        sites=frozenset(range(len(names), len(names) + len(ends))),
        channels=np.array(channels, np.intp),
        table=table.reshape(frames, -1),
        frame_s=checked_frame_s(stated_hz[0] if stated_hz else reading.rate_hz(_USUAL_HZ), path),
        place=str(asf),
    )
    return Capture(skeleton, reading.known)


def _skeleton_file(path: Path) -> Path:
    """Return the `.asf` whose name begins the motion's, as `01.asf` does `01_02.amc`, or else the only one."""
    beside = [file for file in path.parent.glob("[!.]*") if file.suffix.lower() == ".asf"]
    named = [file for file in beside if re.match(rf"{re.escape(file.stem)}(\b|_)", path.stem, re.IGNORECASE)]
    if not named and len(beside) != 1:
        cause = f"{len(beside) or 'no'} .asf files lie beside it, and none has its name"
        raise InputError(path, cause, f"Put its skeleton there, as {path.stem.partition('_')[0]}.asf.")
    return max(named or beside, key=lambda file: len(file.stem))


def _read_asf(path: Path) -> tuple[dict[str, _Bone], dict[str, list[str]], bool]:
    """Return the bones, the children of each, and whether angles are in degrees."""
    bones = {"root": _Bone(str(path))}
    children: dict[str, list[str]] = {}
    in_degrees = True
    section = ""
    bone = bones["root"]
    for number, line in enumerate(read_text(path, max_bytes=MIB).split("\n"), start=1):
        first, *rest = line.partition("#")[0].split() or [""]
        key = first.lower()
        if key.startswith(":"):
            section = key
        elif section == ":units" and key == "angle":
            in_degrees = "rad" not in line.lower()
        elif section == ":root":
            bones["root"].lines[key] = rest
        elif section == ":bonedata" and key == "begin":
            bone = _Bone(f"{path}, line {number}")
        elif section == ":bonedata":
            bone.lines[key] = rest
            if key == "name" and rest:
                bones[rest[0]] = bone
        elif section == ":hierarchy" and rest:
            children.setdefault(first, []).extend(rest)
    if "root" not in children or not bones["root"].freedoms:
        raise InputError(path, "it has no :root with an order, or no :hierarchy", "Give the motion's ASF skeleton.")
    if len(bones) > MAX_BONES:
        raise InputError(path, f"it has over {MAX_BONES:,} bones", "Keep only the person's.")
    return bones, children, in_degrees


def _read_frames(path: Path, text: str, counts: dict[str, int]) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """Return each bone's (frames, freedoms) values, and the lines that begin with a colon."""
    rows: dict[str, list[list[float]]] = {name: [] for name in counts}
    keywords = {}
    frames = 0
    last_number = None

    def check_frame(place: str) -> None:
        for name, count in counts.items():
            if count and len(rows[name]) != frames:
                cause = f"frame {last_number} lacks {name!r:.40}, or has it twice"
                raise InputError(place, cause, "Complete the frame, or remove it.")

    for number, line in enumerate(text.split("\n"), start=1):
        first, *rest = line.partition("#")[0].split() or [""]
        place = f"{path}, line {number}"
        if first.startswith(":"):
            keywords[first.lower()] = rest
        elif re.fullmatch("[0-9]{1,9}", first) and not rest:
            check_frame(place)
            if last_number is not None and int(first) != last_number + 1:
                raise InputError(place, f"frame {first} follows frame {last_number}", "Cut the clip there.")
            last_number = int(first)
            frames += 1
        elif first:
            if counts.get(first) != len(rest) or not frames:
                cause = f"the skeleton has no bone {first!r:.40} with {len(rest)} values, or no frame has begun"
                raise InputError(place, cause, "Put the motion's own .asf beside it.")
            rows[first].append(_numbers(rest, place))
    check_frame(str(path))
    return {name: np.reshape(rows[name], (frames, count)) for name, count in counts.items()}, keywords


def _numbers(texts: list[str], place: str) -> list[float]:
    try:
        numbers = [float(text) for text in texts]
    except ValueError:
        numbers = [math.nan]
    if not all(abs(number) < 1e9 for number in numbers):
        raise InputError(place, f"{' '.join(texts)!r:.60} is not all plain numbers", "Correct it.")
    return numbers
