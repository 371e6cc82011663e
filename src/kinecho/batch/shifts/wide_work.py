"""Placing work that may be wider than the arms' reach.

The placement that comes nearest to all of such work may meet none of it. So the places where the hands spend most of
their time are also tried alone, and whichever placement leaves the most time uncut is taken. If that still loses most
of it, a hand that holds nothing and only trails the other may be left out.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.batch.shifts.pieces import is_cut, long_runs
from kinecho.batch.shifts.reach import Reach
from kinecho.retarget.placing.arms import Arms
from kinecho.retarget.placing.placement import Pin, Placement
from kinecho.retarget.placing.planner import plan
from kinecho.retarget.placing.search import find_placement
from kinecho.retarget.placing.stretch import Stretch
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

_ENOUGH = 0.8
"""A placement that keeps this share of the work is not improved on."""
_TRIED_S = 60.0
"""About this much of the work stands for all of it."""
_HAUNTS = 4
_CENTRES = 60
_RADIUS_PER_REACH = 0.6
_ALIKE = 0.5
"""Two haunts that share more than this of their time are one."""
_NUDGES = 150
_NUDGE_PER_REACH = 0.07
_NUDGE_RAD = 0.12
"""The best of those placements is then moved at random, by about this much, wherever that keeps more."""
_TRAILING = 0.4
_WORTH_A_HAND = 2.0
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
        runs = [(each.t, long_runs(each.t, reach.rows(each, placement))) for each in tried]
        return Fit(sum(np.ptp(t[rows]) for t, own in runs for rows in own) / _duration_s(tried), placement)

    whole = find_placement(arms, stretches, pin, free_tools)
    if _duration_s([each for each in tried if not is_cut(plan(arms, each, whole))]) >= _ENOUGH * _duration_s(tried):
        return Fit(1.0, whole)
    haunts = _haunts(tried, _RADIUS_PER_REACH * arms.reach_m)
    fits = [judged(whole), *(judged(find_placement(arms, haunt, pin, free_tools)) for haunt in haunts)]
    best = max(fits, key=lambda fit: fit.share)
    centre = np.median(np.vstack([poses[:, :3] for each in tried for poses in each.poses.values()]), axis=0)
    pivot = rot.vec3(np.where(pin.axes, pin.p_room, centre))
    is_free = np.r_[np.logical_not(pin.axes), pin.heading_rad is None]
    for step in np.random.default_rng(0).normal(size=(_NUDGES * is_free.any(), 4)) * is_free:
        other = judged(_nudged(best.placement, pivot, _NUDGE_PER_REACH * arms.reach_m * step[:3], _NUDGE_RAD * step[3]))
        best = other if other.share > best.share else best
    return best


def _nudged(placement: Placement, p_room_pivot: Vec3, shift: Array, turn_rad: float) -> Placement:
    """Return a placement that is turned about a point of the room, and shifted."""
    turn = Pose(p_room_pivot, rot.from_rpy((0.0, 0.0, turn_rad))) @ Pose(p_room_pivot).inverse()
    return replace(placement, T_base_room=Pose(rot.vec3(shift)) @ placement.T_base_room @ turn, routes=())


def _trailing_hand(stretches: Sequence[Stretch]) -> str | None:
    """Return the hand that travels far less than the other while both move, as a hanging one does."""
    travel_m = defaultdict[str, float](float)
    for stretch in stretches:
        for name, poses in stretch.poses.items() if len(stretch.poses) > 1 else ():
            travel_m[name] += float(np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1).sum())
    return next((name for name, own_m in travel_m.items() if own_m < _TRAILING * max(travel_m.values())), None)


def _without(poses: Mapping[str, Array], name: str) -> dict[str, Array]:
    return {other: rows for other, rows in poses.items() if other != name}


def _haunts(stretches: Sequence[Stretch], radius_m: float) -> Iterator[list[Stretch]]:
    """Yield the pieces in which every hand stays near one place, for the few places that have the most time."""
    names = sorted({name for stretch in stretches for name in stretch.poses})
    points = [_points(stretch, names) for stretch in stretches]
    everywhere = np.concatenate(points)
    haunts = []
    for centre in everywhere[np.linspace(0, len(everywhere) - 1, _CENTRES).astype(int)]:
        rows = [np.zeros(len(stretch.t), np.bool_) for stretch in stretches]
        pieces = []
        for stretch, own, is_in in zip(stretches, points, rows, strict=True):
            for run in long_runs(stretch.t, ~(np.linalg.norm(own - centre, axis=2) > radius_m).any(axis=1)):
                is_in[run] = True
                pieces.append(stretch.rows(run))
        if pieces:
            haunts.append((pieces, np.concatenate(rows)))
    taken: list[Flags] = []
    for pieces, is_in in sorted(haunts, key=lambda haunt: -_duration_s(haunt[0])):
        if len(taken) < _HAUNTS and all((is_in & other).sum() <= _ALIKE * is_in.sum() for other in taken):
            taken.append(is_in)
            yield pieces


def _points(stretch: Stretch, names: list[str]) -> Array:
    """Return (N, tips, 3), with NaN for a tip that rests."""
    resting = np.full((len(stretch.t), 3), np.nan)
    return np.stack([stretch.poses.get(name, resting)[:, :3] for name in names], axis=1)


def _duration_s(stretches: Sequence[Stretch]) -> float:
    return float(sum(stretch.t[-1] - stretch.t[0] for stretch in stretches))
