"""What a clip does not state: its unit, which way is up, and whether a pose was inserted at either end."""

from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.human.body.anatomy import between
from kinecho.human.body.skeleton import Skeleton
from kinecho.spatial.axes import AXES, Axis
from kinecho.spatial.vectors import across, norm, unit

USUAL_LEG_M = 0.85
_UNITS = (  # Metres, and the shortest and longest leg for which that unit is believed.
    (1.0, 0.5, 1.15),
    (0.01, 0.5, 1.15),
    (0.001, 0.5, 1.15),
    (0.0254, 0.68, 1.05),
    (0.0254 / 0.45, 0.68, 1.05),  # The CMU database.
    (0.1, 0.68, 1.0),
    (0.3048, 0.68, 1.05),
)
_MOST_INSERTED = 30


class Up(NamedTuple):
    """Which of a file's axes points up, and how sure that is."""

    axis: Axis
    is_unsure: bool = False
    """Whether anything leaves room for doubt, so that no robot should follow the clip unasked."""
    is_guess: bool = False
    """Whether another axis is about as likely."""


def find_unit(leg: float, notes: list[str]) -> float:
    """Return the metres in one of the file's units, given a leg's length in them."""
    for unit_m, shortest, longest in _UNITS:
        if shortest <= leg * unit_m <= longest:
            return unit_m
    notes.append(f"A leg is {leg:.4g} units long, which fits no usual unit, so it is taken as {USUAL_LEG_M} m.")
    return float(f"{USUAL_LEG_M / leg:.4g}")


def world_from_file(up: Axis) -> Array:
    """Return the rotation that makes that axis z."""
    R = np.roll(np.eye(3), 2 - "xyz".index(up[-1]), axis=0)
    return R * [[1.0], [-1.0], [-1.0]] if up.startswith("-") else R


def find_up(p: Array, rest: Array, parts: dict[str, int], leg: float, notes: list[str]) -> Up:
    """Return the likeliest up axis.

    People mostly stand. When they do not, their lowest point still stays on a floor, which is mostly at zero.
    """
    directions = np.concatenate([np.eye(3), -np.eye(3)])
    standing, at_rest = (unit(between(q, parts, "shoulder") - between(q, parts, "ankle")) for q in (p, rest))
    lowest = (p[:, list(parts.values())] @ directions.T).min(axis=1) / leg
    low, middle, high = np.percentile(lowest, [10, 40, 70], axis=0)
    rise = standing @ directions.T
    scores = (
        0.6 * rise.mean(axis=0)
        + 0.6 * rise.max(axis=0)
        + 0.6 * np.exp(-((middle / 0.15) ** 2))
        - np.minimum(2.0 * (high - low), 0.8)
        + 0.25 * directions @ at_rest
        + [0.0, 0.45, 0.4, 0.0, 0.0, 0.0]
    )
    second, best = np.argsort(scores)[-2:].tolist()
    is_rare = AXES[best] not in ("y", "z")  # Someone who lies straight looks like someone standing along the floor.
    is_close = bool(scores[best] - scores[second] < 0.3)
    is_unsure = bool(is_rare or is_close or rise[:, best].max() < 0.8)
    travel = norm(np.ptp(across(between(p, parts, "ankle"), directions[best]), axis=0)) / leg
    walks_upright = rise[:, best].min() > 0.85 and travel > 1.0  # On stairs, nothing else shows which way is up.
    if is_unsure:
        notes.append(f"Up is taken as {AXES[best]}, but it may be {AXES[second]}. If so, set `up` in the map.")
    return Up(AXES[int(best)], is_unsure, is_guess=is_rare or (is_close and not walks_upright))


def inserted_frames(skeleton: Skeleton, frames: Indices, parts: dict[str, int], leg: float) -> int:
    """Count the first of `frames` that are held, then left in a leap far larger than the steps that follow."""
    table = skeleton.table
    held = 0
    while held + 1 < len(frames) and np.array_equal(table[frames[held + 1]], table[frames[0]]):
        held += 1
    p, _ = skeleton.poses(frames[held : held + _MOST_INSERTED + 16], list(parts.values()), [])
    steps: list[float] = (norm(np.diff(p, axis=0)).mean(axis=1) / leg).tolist()
    count = 0
    for i, step in enumerate(steps[: min(_MOST_INSERTED, len(steps) - 1)]):
        speed = step / min(skeleton.frame_s, 0.04)
        # Some converters spread the leap over a few frames, at a speed in legs a second that nobody can stop from.
        later = sorted(steps[i + 1 : i + (16 if count or speed > 8.0 else 4)])
        if speed > 2.0 and step > 0.02 + (2.5 if count else 4.0) * later[len(later) // 2]:
            count = i + 1
        elif step > 1e-6:
            break
    return held + count if count else 0
