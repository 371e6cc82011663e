"""Placing work that may be wider than the arms' reach.

The placement that comes nearest to all of such work may meet none of it. So if that one is cut much, another is
searched for at random, by the time that it leaves uncut. If most is still lost, a hand that holds nothing and only
trails the other may be left out.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.batch.shifts.pieces import long_runs, plan_pieces
from kinecho.batch.shifts.reach import Reach
from kinecho.retarget.placing.arms import Arms
from kinecho.retarget.placing.placement import Pin, Placement
from kinecho.retarget.placing.search import find_placement
from kinecho.retarget.placing.stretch import Stretch
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat

_ENOUGH = 0.8
"""A placement that keeps this share of the work is not improved on."""
_TRIED_S = 40.0
"""About this much of the work stands for all of it."""
_STEP_S = 0.1
_STARTS = 300
_ROUNDS = ((8, 20), (3, 40), (2, 40))
"""In each round, so many of the best places are nudged so often, and keep every nudge that loses no time."""
_START_PER_REACH = 0.4
_NUDGE_PER_REACH = 0.08
_NUDGE_RAD = 0.15
_BRIEF = 0.5
"""What a second counts for in a piece that is too short to keep. A nudge may yet lengthen it."""
_TRAILING = 0.4
_WORTH_A_HAND = 1.5
"""A hand is left out only if it travels under that share of the other's way, and this many times as much is kept."""


class Fit(NamedTuple):
    """A placement, and the share of the work's time that it leaves uncut."""

    share: float
    placement: Placement
    resting: str | None = None
    """The arm whose hand is not followed while the other works."""


def place_most(
    arms: Arms, stretches: Sequence[Stretch], pin: Pin, free_tools: Collection[str], grasping: Collection[str]
) -> Fit:
    """Place all of the work, or as much of it as the arms can do. `grasping` names the hands that ever hold a thing."""
    best = _best_fit(arms, stretches, pin, free_tools)
    trailing = _trailing_hand(stretches)
    if best.share >= 1.0 / _WORTH_A_HAND or trailing is None or trailing in grasping:
        return best
    alone = [replace(each, poses=_without(each.poses, trailing) or each.poses) for each in stretches]
    one_handed = _best_fit(arms, alone, pin, free_tools)
    return one_handed._replace(resting=trailing) if one_handed.share > _WORTH_A_HAND * best.share else best


def _best_fit(arms: Arms, stretches: Sequence[Stretch], pin: Pin, free_tools: Collection[str]) -> Fit:
    tried = stretches[:: math.ceil(_duration_s(stretches) / _TRIED_S)]
    reach = Reach(arms)

    def judged(placement: Placement) -> Fit:
        plans = [each for stretch in tried for each in plan_pieces(reach, stretch, placement).plans]
        return Fit(float(sum(np.ptp(each.source_t) for each in plans)) / _duration_s(tried), placement)

    fits = [judged(find_placement(arms, stretches, pin, free_tools))]
    if fits[0].share >= _ENOUGH or (all(pin.axes) and pin.heading_rad is not None):
        return fits[0]
    fits += map(judged, _Search(reach, tried, pin, fits[0].placement.tools).best())
    found = max(fits[1:], key=lambda fit: fit.share).placement
    pieces = [each.rows(rows) for each in tried for rows in long_runs(each.t, reach.rows(each, found))]
    if pieces:  # Placed by themselves, they may leave room for more.
        fits.append(judged(find_placement(arms, pieces, pin, free_tools)))
    return max(fits, key=lambda fit: fit.share)


class _Search:
    """Hill climbing from random starts. A *place* is where the work's pivot lies in the base frame, and a heading."""

    def __init__(self, reach: Reach, stretches: Sequence[Stretch], pin: Pin, tools: Mapping[str, Quat]) -> None:
        self._reach = reach
        self._pin = pin
        self._tools = tools
        self._stretches = list(map(_sparse, stretches))
        self._points = np.vstack([poses[:, :3] for each in stretches for poses in each.poses.values()])
        self._pivot = np.where(pin.axes, pin.p_room, np.median(self._points, axis=0))
        self._is_free = np.r_[np.logical_not(pin.axes), pin.heading_rad is None]
        self._rng = np.random.default_rng(0)

    def best(self) -> list[Placement]:
        """Return the few best placements. The same work always gives the same ones."""
        arms = self._reach.arms
        tips = arms.tip_poses(arms.random_postures(_STARTS))
        middle = np.mean([poses[:, :3] for poses in tips.values()], axis=(0, 1))
        places = [self._start(middle) for _ in range(_STARTS)]
        for count, nudges in _ROUNDS:
            places = [self._climb(place, nudges) for place in sorted(places, key=self._reached_s, reverse=True)[:count]]
        return list(map(self._placement, places))

    def _start(self, middle: Array) -> Array:
        """Return a place at which some point of the work lies near the middle of what the arms reach."""
        rng = self._rng
        heading_rad = rng.uniform(-math.pi, math.pi) if self._pin.heading_rad is None else self._pin.heading_rad
        point = rot.rotate(rot.from_rpy((0.0, 0.0, heading_rad)), rot.vec3(rng.choice(self._points) - self._pivot))
        near = middle + _START_PER_REACH * self._reach.arms.reach_m * rng.normal(size=3)
        return np.append(np.where(self._pin.axes, self._pin.p_base, near - point), heading_rad)

    def _climb(self, place: Array, nudges: int) -> Array:
        scale = np.r_[np.full(3, _NUDGE_PER_REACH * self._reach.arms.reach_m), _NUDGE_RAD] * self._is_free
        reached_s = self._reached_s(place)
        for nudge in scale * self._rng.normal(size=(nudges, 4)):
            nudged_s = self._reached_s(place + nudge)
            if nudged_s >= reached_s:
                place = place + nudge
                reached_s = nudged_s
        return place

    def _reached_s(self, place: Array) -> float:
        placement = self._placement(place)
        reached_s = 0.0
        for stretch in self._stretches:
            is_reached = self._reach.rows(stretch, placement)
            kept = sum(rows.stop - rows.start for rows in long_runs(stretch.t, is_reached))
            reached_s += _step_s(stretch) * (kept + _BRIEF * (is_reached.sum() - kept))
        return reached_s

    def _placement(self, place: Array) -> Placement:
        T_base_pivot = Pose(rot.vec3(place[:3]), rot.from_rpy((0.0, 0.0, float(place[3]))))
        return Placement(T_base_pivot @ Pose(rot.vec3(-self._pivot)), self._tools, self._reach.arms.rest)


def _trailing_hand(stretches: Sequence[Stretch]) -> str | None:
    """Return the hand that travels far less than the other while both move, as a hanging one does."""
    travel_m = defaultdict[str, float](float)
    for stretch in stretches:
        for name, poses in stretch.poses.items() if len(stretch.poses) > 1 else ():
            travel_m[name] += float(np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1).sum())
    return next((name for name, own_m in travel_m.items() if own_m < _TRAILING * max(travel_m.values())), None)


def _without(poses: Mapping[str, Array], name: str) -> dict[str, Array]:
    return {other: rows for other, rows in poses.items() if other != name}


def _sparse(stretch: Stretch) -> Stretch:
    return stretch.rows(slice(None, None, int(np.clip(round(_STEP_S / _step_s(stretch)), 1, len(stretch.t) - 1))))


def _step_s(stretch: Stretch) -> float:
    return float(stretch.t[1] - stretch.t[0])


def _duration_s(stretches: Sequence[Stretch]) -> float:
    return float(sum(stretch.t[-1] - stretch.t[0] for stretch in stretches))
