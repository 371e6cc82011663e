"""Planning a stretch of work in as many pieces as it takes: what the arms would miss is cut out, never squeezed."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.batch.shifts.reach import Reach
from kinecho.episodes.yields import Span
from kinecho.retarget.placing.placement import Placement
from kinecho.retarget.placing.planner import Miss, Plan, plan
from kinecho.retarget.placing.stretch import Stretch

CUT_M = 0.01
CUT_RAD = 0.15
"""Where a tip would be farther than this from its target, the work is cut."""
SHORTEST_S = 0.75
"""Of the work's own time. With its start from rest and its stop, such a piece takes the robot about a second."""
OUT_OF_REACH = "out_of_reach"
CAUSES = {"reach": OUT_OF_REACH, "joint limit": "joint_limit", "collision": "collision"}
_CLEAR_S = 0.04
"""A cut leaves this much more out on each side."""
_MOSTLY = 0.8
"""If less than this share of the poses can be reached one by one, no plan is tried through the others."""
_BEYOND = f"the hands are within reach, and clear of the scene, for less than {SHORTEST_S:g} s on end"
_ASTRAY = 10.0
"""An arm that misses by this many times as much may be caught behind something, and miss what it could have reached."""
_RECUTS = 3
"""A piece that is planned by itself may miss somewhere new, and is cut again up to this often."""


class Pieces(NamedTuple):
    """Plans and lost spans, which together cover a stretch."""

    plans: list[Plan]
    lost: list[Span]


def plan_pieces(
    reach: Reach,
    stretch: Stretch,
    placement: Placement,
    *,
    wholes: Sequence[tuple[float, float]] = (),
    breaks: Sequence[float] = (),
) -> Pieces:
    """Plan all that can be reached. Each of `wholes`, such as a carry, is kept or lost as one.

    A piece also ends at each of the times `breaks`, unless that would leave one which is too short.
    """
    t = stretch.t
    is_reached = np.ones(len(t), np.bool_) if wholes else reach.rows(stretch, placement)
    runs = long_runs(t, is_reached) if is_reached.mean() < _MOSTLY else [slice(0, len(t))]

    def beyond(start_s: float, end_s: float) -> Span:
        return Span(start_s=start_s, end_s=end_s, cause=OUT_OF_REACH, detail=_BEYOND)

    parts = [part for rows in runs for part in _broken(t, rows, breaks)]
    return _joined(stretch, parts, lambda part: _plan(reach, part, placement, wholes, _RECUTS), beyond)


def _plan(
    reach: Reach, stretch: Stretch, placement: Placement, wholes: Sequence[tuple[float, float]], recuts: int
) -> Pieces:
    whole = plan(reach.arms, stretch, placement)
    misses = [miss for miss in whole.missed if _severity(miss) > 1.0]
    if not misses:
        return Pieces([whole], [])
    t = stretch.t
    is_lost = _is_missed(t, misses) | (recuts == 0)
    if recuts == _RECUTS and max(map(_severity, misses)) > _ASTRAY:
        is_lost &= ~reach.rows(stretch, placement)
    for start_s, end_s in [*wholes, *reversed(wholes)]:  # There and back, since they may overlap.
        inside = (start_s <= t) & (t <= end_s)
        is_lost |= inside & (is_lost & inside).any()
    again = partial(_plan, reach, placement=placement, wholes=wholes, recuts=recuts - 1)
    return _joined(stretch, long_runs(t, ~is_lost), again, partial(_blamed, misses))


def _joined(
    stretch: Stretch, parts: list[slice], planner: Callable[[Stretch], Pieces], lost: Callable[[float, float], Span]
) -> Pieces:
    """Plan some parts of a stretch, and account for the time between them."""
    pieces = Pieces([], [])
    edges = [stretch.t[0], *(at_s for rows in parts for at_s in stretch.t[rows][[0, -1]]), stretch.t[-1]]
    pieces.lost.extend(
        lost(start_s, end_s) for start_s, end_s in np.reshape(edges, (-1, 2)).tolist() if start_s < end_s
    )
    for rows in parts:
        inner = planner(stretch.rows(rows))
        pieces.plans.extend(inner.plans)
        pieces.lost.extend(inner.lost)
    return pieces


def _broken(t: Array, rows: slice, breaks: Sequence[float]) -> list[slice]:
    """Split a run of rows. Neighbouring parts share one."""
    edges = [rows.start]
    for at_s in breaks:
        if t[edges[-1]] + SHORTEST_S <= at_s <= t[rows.stop - 1] - SHORTEST_S:
            edges.append(int(np.abs(t - at_s).argmin()))
    return [slice(first, last + 1) for first, last in pairwise([*edges, rows.stop - 1])]


def only_around(pieces: Pieces, moments_s: Sequence[float]) -> Pieces:
    """Keep only the plans that hold any of some moments. The others are lost to whatever cut them off."""
    kept = Pieces([], list(pieces.lost))
    for each in pieces.plans:
        start_s, end_s = each.source_t[[0, -1]].tolist()
        if any(start_s <= at_s <= end_s for at_s in moments_s):
            kept.plans.append(each)
        else:
            nearest = min(pieces.lost, key=lambda span: abs(span.start_s + span.end_s - start_s - end_s))
            kept.lost.append(nearest.model_copy(update={"start_s": start_s, "end_s": end_s}))
    return kept


def long_runs(t: Array, holds: Flags) -> list[slice]:
    """Return the runs of rows in which something holds for long enough to make an episode."""
    runs = np.flatnonzero(np.diff(np.r_[False, holds, False])).reshape(-1, 2).tolist()
    return [slice(first, end) for first, end in runs if t[end - 1] - t[first] >= SHORTEST_S]


def _severity(miss: Miss) -> float:
    return float(max(miss.worst_m / CUT_M, miss.worst_rad / CUT_RAD))


def _is_missed(t: Array, misses: list[Miss]) -> Flags:
    margin_s = max(_CLEAR_S, float(t[1] - t[0]))
    is_missed = np.zeros(len(t), np.bool_)
    for miss in misses:
        is_missed |= (miss.start_s - margin_s <= t) & (t <= miss.end_s + margin_s)
    return is_missed


def _blamed(misses: list[Miss], start_s: float, end_s: float) -> Span:
    """Return a lost span, blamed on the worst miss in it."""
    worst = max([miss for miss in misses if miss.start_s <= end_s and start_s <= miss.end_s] or misses, key=_severity)
    amount = f"{1000 * worst.worst_m:.0f} mm and {math.degrees(worst.worst_rad):.0f} degrees"
    detail = f"the {worst.tip} arm misses by {amount}"
    return Span(start_s=start_s, end_s=end_s, cause=CAUSES[worst.cause], detail=detail)
