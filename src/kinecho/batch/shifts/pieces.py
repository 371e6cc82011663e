"""Planning a stretch of work in as many pieces as it takes: what the arms would miss is cut out, never squeezed."""

import math
from collections.abc import Sequence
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
SHORTEST_S = 1.0
OUT_OF_REACH = "out_of_reach"
CAUSES = {"reach": OUT_OF_REACH, "joint limit": "joint_limit", "collision": "collision"}
_CLEAR_S = 0.04
"""A cut leaves this much more out on each side."""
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
    wholes: Sequence[tuple[float, float]] = (),
    recuts: int = _RECUTS,
) -> Pieces:
    """Plan all that can be reached. Each of `wholes`, such as a carry, is kept or lost as one."""
    whole = plan(reach.arms, stretch, placement)
    misses = _serious(whole)
    if not misses:
        return Pieces([whole], [])
    t = stretch.t
    is_lost = _is_missed(t, misses) | (recuts == 0)
    if recuts == _RECUTS and max(map(_severity, misses)) > _ASTRAY:
        is_lost &= ~reach.rows(stretch, placement)
    for start_s, end_s in [*wholes, *reversed(wholes)]:  # There and back, since they may overlap.
        inside = (start_s <= t) & (t <= end_s)
        is_lost |= inside & (is_lost & inside).any()
    pieces = Pieces([], [])
    lost_from_s = float(t[0])
    for rows in long_runs(t, ~is_lost):
        inner = plan_pieces(reach, stretch.rows(rows), placement, wholes, recuts - 1)
        pieces.plans.extend(inner.plans)
        pieces.lost.extend([*_lost(lost_from_s, float(t[rows][0]), misses), *inner.lost])
        lost_from_s = float(t[rows][-1])
    pieces.lost.extend(_lost(lost_from_s, float(t[-1]), misses))
    return pieces


def only_around(pieces: Pieces, at_s: float) -> Pieces:
    """Keep only the plan that holds a moment. The others are lost to whatever cut them off from it."""
    kept = Pieces([], list(pieces.lost))
    for each in pieces.plans:
        start_s, end_s = each.source_t[[0, -1]].tolist()
        if start_s <= at_s <= end_s:
            kept.plans.append(each)
        else:
            nearest = min(pieces.lost, key=lambda span: abs(span.start_s + span.end_s - start_s - end_s))
            kept.lost.append(nearest.model_copy(update={"start_s": start_s, "end_s": end_s}))
    return kept


def is_cut(planned: Plan) -> bool:
    """Return whether any of a plan would be cut out."""
    return bool(_serious(planned))


def long_runs(t: Array, holds: Flags) -> list[slice]:
    """Return the runs of rows in which something holds for long enough to make an episode."""
    runs = np.flatnonzero(np.diff(np.r_[False, holds, False])).reshape(-1, 2).tolist()
    return [slice(first, end) for first, end in runs if t[end - 1] - t[first] >= SHORTEST_S]


def _severity(miss: Miss) -> float:
    return float(max(miss.worst_m / CUT_M, miss.worst_rad / CUT_RAD))


def _serious(planned: Plan) -> list[Miss]:
    return [miss for miss in planned.missed if _severity(miss) > 1.0]


def _is_missed(t: Array, misses: list[Miss]) -> Flags:
    margin_s = max(_CLEAR_S, float(t[1] - t[0]))
    is_missed = np.zeros(len(t), np.bool_)
    for miss in misses:
        is_missed |= (miss.start_s - margin_s <= t) & (t <= miss.end_s + margin_s)
    return is_missed


def _lost(start_s: float, end_s: float, misses: list[Miss]) -> list[Span]:
    """Return the span between two times, if there is one, blamed on the worst miss in it."""
    if end_s <= start_s:
        return []
    worst = max([miss for miss in misses if miss.start_s <= end_s and start_s <= miss.end_s] or misses, key=_severity)
    amount = f"{1000 * worst.worst_m:.0f} mm and {math.degrees(worst.worst_rad):.0f} degrees"
    return [
        Span(start_s=start_s, end_s=end_s, cause=CAUSES[worst.cause], detail=f"the {worst.tip} arm misses by {amount}")
    ]
