"""Where a person's feet come to rest, and which of those places bear weight.

Lengths are in legs, so the rules suit a person of any size. Nothing here needs to know where the floor is.
"""

from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.curves import runs
from kinecho.spatial.vectors import dot, norm

TOE_HEIGHT = 0.025
"""Of the toe's joint, when the foot is flat."""
LEAST_STEP = 0.07
"""Heights that differ by less than this are one floor's."""
STILL = 0.25
"""In legs a second, the most at which a heel or a toe is at rest."""
SAME_PLACE = 0.25
"""Footprints that are nearer each other than this overlap."""
_SPEED_SPAN_S = 1 / 30
"""Speeds are taken over this long, since a faster clip's frames differ mostly by noise."""
_SHORTEST_S = 0.095
"""The least time for which a foot must rest."""
_FLICKER_S = 0.075
"""A rest goes on through a break that is shorter than this."""
_FALLING = 5.5
"""In legs a second squared, about half of gravity. Hips that drop faster than this are in flight."""
_LOWEST_HIPS = 0.45
_FARTHEST_HIPS = 0.6
"""A foot bears the body only if the hips are that far above it, and at most this far beside it."""


class Stance(NamedTuple):
    """A stretch of frames in which a foot is at rest."""

    side: int
    first: int
    last: int
    heel: Array
    toe: Array
    """The undersides of both, in the frame in which they are stillest."""
    rising: float
    """How fast the stiller of the two rises meanwhile, in legs a second."""
    height: float
    """That of the lower end."""
    middle: Array
    """The point between the heel and the toe."""

    @property
    def frames(self) -> slice:
        """From its first to its last."""
        return slice(self.first, self.last + 1)


def sole_ends(ankles: Array, toes: Array, ups: Array) -> Array:
    """Return (..., 2, 3): the undersides of the heel and the toe, given each foot's own `up`."""
    ends = np.stack([ankles, toes], axis=-2)
    ends[..., 0, 2] -= (TOE_HEIGHT + dot(ups, ankles - toes)) * np.maximum(ups[..., 2], 0.5)
    ends[..., 1, 2] -= TOE_HEIGHT
    return ends


def speeds(points: Array, step_s: float) -> Array:
    """Return how fast (T, ..., axes) points come into each frame. The first frames take the first speed known."""
    span = min(max(round(_SPEED_SPAN_S / step_s), 1), len(points) - 1)
    if not span:
        return np.zeros(points.shape[:-1])
    known = norm(points[span:] - points[:-span]) / (span * step_s)
    return np.concatenate([known[:1].repeat(span, axis=0), known])


def lasting(flags: Flags, step_s: float, least_s: float) -> list[tuple[int, int]]:
    """Return the first and last frame of each stretch in which a flag is set, but for flickers, for that long."""
    stretches: list[tuple[int, int]] = []
    for first, last in runs(flags) if flags.any() else ():
        if stretches and (first - stretches[-1][1] - 1) * step_s < _FLICKER_S:
            stretches[-1] = stretches[-1][0], last
        else:
            stretches.append((first, last))
    return [(first, last) for first, last in stretches if (last + 1 - first) * step_s >= least_s]


def find_stances(ends: Array, step_s: float) -> list[Stance]:
    """Return the stances of both feet, in order of time. `ends` is (T, 2 sides, 2, 3), as `sole_ends` gives it."""
    end_speeds = speeds(ends, step_s)
    stances = []
    for side in range(2):
        for first, last in lasting(end_speeds[:, side].min(axis=1) < STILL, step_s, _SHORTEST_S):
            during = end_speeds[first : last + 1, side]
            heel, toe = ends[first + during.sum(axis=1).argmin(), side]
            heights = ends[first : last + 1, side, during.sum(axis=0).argmin(), 2]
            margin = len(heights) // 4  # A foot rolls as it lands and leaves.
            rising = (heights[-1 - margin] - heights[margin]) / (max(len(heights) - 1 - 2 * margin, 1) * step_s)
            height = float(min(heel[2], toe[2]))
            stances.append(Stance(side, first, last, heel, toe, float(rising), height, (heel + toe) / 2.0))
    return sorted(stances, key=lambda stance: stance.first + stance.last)


def bearing(stances: list[Stance], ends: Array, hips: Array, others: Array, step_s: float) -> list[Stance]:
    """Return the stances that must bear weight, since for a while nothing lower does.

    `others` is (T,): the height of the lowest part of the body that is no foot. A foot that is held still in the air
    is left out, as is one at the top of a jump or a swing.
    """
    floor = min((stance.height for stance in stances), default=0.0)
    resting = ends[..., 2].min(axis=2)
    resting[resting > floor + LEAST_STEP] = np.inf
    for stance in stances:
        resting[stance.frames, stance.side] = stance.height
    found = []
    for stance in stances:
        if stance.height < floor + LEAST_STEP and others[stance.first] > stance.height + LEAST_STEP:
            found.append(stance)
            continue
        frames = stance.frames
        from_foot = hips[frames] - stance.middle
        is_alone = np.minimum(resting[frames, 1 - stance.side], others[frames]) > stance.height - LEAST_STEP / 2.0
        is_beneath = (from_foot[:, 2] > _LOWEST_HIPS) & (norm(from_foot[:, :2]) < _FARTHEST_HIPS)
        if np.count_nonzero(is_alone & is_beneath) * step_s >= _SHORTEST_S and not _is_in_flight(stance, hips, step_s):
            found.append(stance)
    for side in range(2):
        own = [stance for stance in found if stance.side == side]
        threes = zip(own, own[1:], own[2:], strict=False)
        hovering = {now.first for before, now, after in threes if _is_over(now, before) and _is_over(now, after)}
        found = [stance for stance in found if stance.side != side or stance.first not in hovering]
    return found


def _is_in_flight(stance: Stance, hips: Array, step_s: float) -> bool:
    half = (stance.last - stance.first + 1) // 2
    if not half:
        return False
    start, middle, end = hips[[stance.first, stance.first + half, min(stance.first + 2 * half, len(hips) - 1)], 2]
    return bool(2.0 * middle - start - end > _FALLING * (half * step_s) ** 2)


def _is_over(upper: Stance, lower: Stance) -> bool:
    """Return whether a step under one would fill the place where the foot stands in the other."""
    is_in_place = bool(norm((upper.middle - lower.middle)[:2]) < SAME_PLACE / 2.0)
    return is_in_place and upper.height > lower.height + LEAST_STEP
