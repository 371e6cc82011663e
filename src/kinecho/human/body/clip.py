"""A person's whole-body motion, in terms that do not depend on the file it came from."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.skeleton_map import ARM, LEG, BodyMap
from kinecho.human.formats.times import MAX_RATE_HZ
from kinecho.human.samples import SIDES, Side
from kinecho.spatial.vectors import slerp

POINTS = ("pelvis", "chest", "neck", "head", *(f"{s}_{p}" for s in SIDES for p in (*LEG, "toe", *ARM, "hand")))
TURNS = (
    *("pelvis", "chest", "head"),
    *(f"{side}_{part}" for side in SIDES for part in ("thigh", "shin", "foot", "upper_arm", "forearm", "hand")),
)


class Finding(NamedTuple):
    """A figure of how a clip was made, for its verdict."""

    value: float
    at_s: float
    """When it is at its worst."""
    subject: str = ""


@dataclass(frozen=True, slots=True)
class BodyClip:
    """A person's points and the rotations of their parts, over T frames."""

    t: Array
    """(T,) seconds from the file's first frame. It starts later than 0 if an inserted pose was dropped."""
    points: dict[str, Array]
    """(T, 3) for each of `POINTS`: metres, right-handed, Z up, with the floor near z = 0.

    The pelvis is between the hips, and a hand is about the middle knuckle. What the file lacks is estimated.
    """
    turns: dict[str, Array]
    """(T, 3, 3) `R_world_part` for each of `TURNS`.

    All are the identity for a person who stands upright facing +x, with feet flat and pointing forward, arms hanging
    straight and palms toward the thighs. Knees and elbows hinge about y, so a forearm's roll shows in the hand.
    """
    hands: dict[Side, Array]
    """(T, 21, 3) keypoints in MediaPipe's order, in the frame of `points`, for each hand whose fingers move or grip."""
    floor: Array
    """(T,) the floor's height under the person, to subtract from z. All zero unless it wanders."""
    leg_m: float
    """Thigh plus shin."""
    layout: BodyMap
    """What was found."""
    notes: list[str]
    """What was guessed, dropped or unsure."""
    up_is_unsure: bool = False
    """Whether the motion leaves it open which way is up, as when the person never stands."""
    level_m: float = 0.0
    """The floor's height in the file, which has been taken off the points."""
    guesses: list[str] = field(default_factory=list)
    """What may make the whole motion wrong, such as an unknown rate. Each is worded as a cause to reject it."""
    findings: dict[str, Finding] = field(default_factory=dict)
    """For a clip from video: how sure it is, and how much was bridged or left out."""

    def resampled(self, fps: float) -> "BodyClip":
        """Return the clip at the multiples of 1/fps that it spans."""
        return self.at(frame_times(self.t[0], self.t[-1], fps))

    def at(self, t: Array) -> "BodyClip":
        """Return the clip at other times. Beyond either end, it holds still."""
        rows = np.interp(t, self.t, np.arange(len(self.t)))
        before = rows.astype(np.intp)
        after = np.minimum(before + 1, len(self.t) - 1)
        share = rows - before

        def lerp(values: Array) -> Array:
            start = values[before]
            return start + share.reshape(-1, *[1] * (values.ndim - 1)) * (values[after] - start)

        return replace(
            self,
            t=t,
            points={name: lerp(p) for name, p in self.points.items()},
            turns={name: slerp(R, before, share) for name, R in self.turns.items()},
            hands={side: lerp(keypoints) for side, keypoints in self.hands.items()},
            floor=lerp(self.floor),
        )


def frame_times(first_s: float, last_s: float, fps: float) -> Array:
    """Return the multiples of 1/fps between two times, or the nearest one if there is none."""
    if not 0.0 < fps <= MAX_RATE_HZ:
        raise InputError("fps", f"it is {fps:g}", f"Give a rate above 0, and up to {MAX_RATE_HZ:g}.")
    # Files round their frame time, which must not cost the first or the last frame.
    first = math.ceil(first_s * fps - 0.02)
    last = math.floor(last_s * fps + min(0.02 + 1e-4 * last_s * fps, 0.5))
    return (np.arange(first, last + 1) if last >= first else np.array([round(first_s * fps)])) / fps


def describe_body(clip: BodyClip) -> list[str]:
    """Return the lines that tell a user what was found."""
    layout = clip.layout

    def listed(*parts: str) -> str:
        return ", ".join(f"{part.rpartition('_')[2]} {layout.joints.get(part, '(estimated)')}" for part in parts)

    lines = [
        f"{len(clip.t)} frames over {clip.t[-1] - clip.t[0]:.1f} s. Up is {layout.up}, "
        f"one unit is {layout.unit_m:.4g} m, and a leg is {clip.leg_m:.2f} m long.",
        f"Trunk: {listed('pelvis', 'chest', 'neck', 'head')}.",
    ]
    for side in SIDES:
        lines.append(f"{side.title()} leg: {listed(*(f'{side}_{part}' for part in (*LEG, 'toe')))}.")
    for side in SIDES:
        fingers = ", and fingers" if side in clip.hands else ""
        lines.append(f"{side.title()} arm: {listed(*(f'{side}_{part}' for part in ARM))}{fingers}.")
    return lines + clip.notes
