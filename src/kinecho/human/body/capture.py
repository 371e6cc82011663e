"""What a reader of whole-body motion is given, and what it returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.skeleton import ROTVEC, SHIFT, Skeleton
from kinecho.human.body.skeleton_map import BodyMap
from kinecho.spatial.vectors import local

MAX_POSES = 5_000_000
"""Frames times joints, for the formats that are posed whole as they are read."""
GUESSED_HZ = 30.0


@dataclass(frozen=True, slots=True)
class Reading:
    """The user's options for one file, and what its reader has to say about it."""

    known: BodyMap = field(default_factory=BodyMap)
    body_model: Path | None = None
    input_fps: float | None = None
    notes: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    """Both are as in `BodyClip`."""

    def rate_hz(self, usual_hz: float | None = None) -> float:
        """Return the rate of a file that states none. With no `usual_hz` for its kind of file, that is a guess."""
        if self.input_fps is not None:
            return self.input_fps
        if usual_hz is None:
            self.guesses.append("the file has no rate, so the speed is a guess until --input-fps gives it")
        rate_hz = usual_hz or GUESSED_HZ
        self.notes.append(f"The file has no rate, so it is taken as {rate_hz:g} frames a second. --input-fps sets it.")
        return rate_hz


class Capture(NamedTuple):
    """A file's skeleton, and the user's map together with what the format settles."""

    skeleton: Skeleton
    known: BodyMap


def check_size(path: Path, frames: float, joints: int) -> None:
    """Refuse a clip that is empty, or too large to pose at once."""
    if not frames >= 1:
        raise InputError(path, "it holds no frames", "Check that it is the right file.")
    if frames * joints > MAX_POSES:
        cause = f"{frames:,.0f} frames of {joints:,} joints are over {MAX_POSES:,} poses"
        raise InputError(path, cause, "Split it.")


def distinct(names: list[str]) -> list[str]:
    """Return the names, with its number added to any that is empty or repeated."""
    kept: dict[str, None] = {}
    for number, name in enumerate(names):
        while not name or name in kept:
            name += f"#{number}"
        kept[name] = None
    return list(kept)


def posed_skeleton(
    path: Path, names: list[str], parents: list[int], p: Array, R: Array, frame_s: float, rest: Array | None = None
) -> Skeleton:
    """Return the skeleton whose joints have these (frames, joints, ...) positions and rotations in the world.

    `rest` is where they are when every rotation is the identity, if that is known.
    """
    from scipy.spatial.transform import Rotation

    table = np.empty((len(p), len(names), 6))
    offsets = np.zeros((len(names), 3)) if rest is None else rest.copy()
    for joint, parent in enumerate(parents):
        shift = p[:, joint]
        turn = R[:, joint]
        if parent >= 0:
            shift = local(R[:, parent], shift - p[:, parent])
            turn = R[:, parent].swapaxes(1, 2) @ turn
            offsets[joint] -= 0.0 if rest is None else rest[parent]
        table[:, joint, :3] = shift
        table[:, joint, 3:] = Rotation.from_matrix(turn).as_rotvec()
    kinds = (SHIFT, SHIFT + 1, SHIFT + 2, ROTVEC)
    channels = [(joint, kind, 6 * joint + i) for joint in range(len(names)) for i, kind in enumerate(kinds)]
    return Skeleton(
        path,
        names=names,
        parents=parents,
        offsets=offsets,
        sites=frozenset(),
        channels=np.array(channels, np.intp),
        table=table.reshape(len(p), -1),
        frame_s=frame_s,
        place=str(path),
    )
