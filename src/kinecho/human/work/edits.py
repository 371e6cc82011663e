"""Changes to a recording's cuts, as the ranges that have to be labelled for them, in order."""

from kinecho.human.work.cycles import Cutting, Cycle
from kinecho.human.work.ranges import Range

SHORTEST_S = 0.1
"""No edit leaves a shorter cycle."""


def moved(cutting: Cutting, cycle: Cycle, start_s: float, end_s: float) -> list[Range]:
    """Give a cycle other ends. A cycle that touches it follows, and any other time that it gives up is left out."""
    before = next((each for each in cutting.cycles if each.end_s == cycle.start_s), None)
    after = next((each for each in cutting.cycles if each.start_s == cycle.end_s), None)
    ranges = [Range(start_s=cycle.start_s, end_s=cycle.end_s, keep=False)]
    if before and start_s != cycle.start_s:
        ranges += _kept(before.start_s, start_s)
    if after and end_s != cycle.end_s:
        ranges += _kept(end_s, after.end_s)
    return ranges + _kept(start_s, end_s)


def split(cycle: Cycle, at_s: float) -> list[Range]:
    """Make two cycles of one."""
    return _kept(cycle.start_s, at_s) + _kept(at_s, cycle.end_s)


def joined(first: Cycle, second: Cycle) -> list[Range]:
    """Make one cycle of two, and of whatever lies between them."""
    return _kept(first.start_s, second.end_s)


def _kept(start_s: float, end_s: float) -> list[Range]:
    return [Range(start_s=start_s, end_s=end_s, keep=True)] if end_s - start_s >= SHORTEST_S else []
