"""Cutting a recording into cycles, and saying why the rest is left out."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.human.samples import Side
from kinecho.human.work.boundaries import APPROACH_S, DWELL, Rows, find_cycles, rows_in
from kinecho.human.work.cycles import Cause, Cutting, Cycle, Grasp, LeftOut
from kinecho.human.work.grasps import Closure, Kind, find_closures
from kinecho.human.work.jumps import without_spikes
from kinecho.human.work.motion import HandMotion, Stretch
from kinecho.human.work.ranges import Range
from kinecho.human.work.recording import WorkRecording
from kinecho.human.work.signals import STEP_S, Signals, runs

LONGEST_BRIDGE_S = 0.3
"""A dropout up to this long is filled in if it would spoil a carry, unless it hides the grasp or the release."""
_MOMENT_S = 0.06
"""A grasp or a release has been seen if this much is known on either side of it."""
_SHORTEST_CYCLE = rows_in(1.0)
_WORKING_M = 0.05
_WORKING_SHARE = 0.2
"""A hand works if it travels this far, and this share of what the busier hand does."""
_FEWEST_CARRIES = 3
_CAUSES = list(Cause)


def cut(recording: WorkRecording) -> Cutting:
    """Cut a recording into cycles by its grasps, releases and rests, as its labelled ranges allow."""
    steps = int(recording.duration_s / STEP_S + 1e-6)
    if steps < 2 or not recording.hands:
        cause = Cause.TOO_SHORT if recording.hands else Cause.DROPOUT
        return Cutting([], [LeftOut(recording.start_s, recording.end_s, cause)], recording.hands)
    return _Cutter(recording, np.append(recording.start_s + STEP_S * np.arange(steps), recording.end_s)).cut()


class _Hand:
    """One hand's curves and grasps, and the steps from one row to the next in which it cannot be followed."""

    def __init__(self, motion: HandMotion, t: Array, kept: list[Range]) -> None:
        motion, jumps = without_spikes(motion)
        self.signals = Signals.of(motion, t)
        self.closures = find_closures(self.signals)
        worth_bridging = [(each.start_s, each.end_s) for each in kept]
        for carry in (closure for closure in self.closures if closure.kind is Kind.CARRY):
            grasp_s = float(t[carry.first])
            release_s = float(t[carry.last])
            worth_bridging.append((grasp_s - APPROACH_S, grasp_s - _MOMENT_S))
            worth_bridging.append((grasp_s + _MOMENT_S, release_s - _MOMENT_S))
            worth_bridging.append((release_s + _MOMENT_S, release_s + APPROACH_S))
        self.motion = replace(motion, bridged=_bridgeable(motion, worth_bridging))
        lost = ~self.motion.known_at(t)
        self.jumped = np.zeros(len(t) - 1, np.bool_)
        for start_s, end_s in jumps:
            self.jumped[max(np.searchsorted(t, start_s, "right") - 1, 0) : np.searchsorted(t, end_s)] = True
        self.spoiled: Flags = lost[:-1] | lost[1:] | self.jumped
        self._firsts = [closure.first for closure in self.closures]
        self._lasts = [closure.last for closure in self.closures]

    def closures_in(self, first: int, last: int) -> list[Closure]:
        """Return those that overlap a stretch."""
        return self.closures[bisect_right(self._lasts, first) : bisect_left(self._firsts, last)]


def _bridgeable(motion: HandMotion, stretches: list[Stretch]) -> tuple[Stretch, ...]:
    """Return the short gaps that lie wholly within any of these stretches."""
    gaps = motion.gaps()
    gaps = gaps[gaps[:, 1] - gaps[:, 0] <= LONGEST_BRIDGE_S + motion.period_s]
    is_within = np.zeros(len(gaps), np.bool_)
    for start_s, end_s in stretches:
        is_within[np.searchsorted(gaps[:, 0], start_s) : np.searchsorted(gaps[:, 1], end_s, "right")] = True
    return tuple((start_s, end_s) for start_s, end_s in gaps[is_within].tolist())


class _Cutter:
    """Marks each step between two rows with the cause for which it would be left out, and collects the cycles."""

    def __init__(self, recording: WorkRecording, t: Array) -> None:
        self._recording = recording
        self._t = t
        self._kept = [each for each in recording.ranges if each.keep]
        self._hands = {side: _Hand(motion, t, self._kept) for side, motion in recording.hands.items()}
        self._causes = np.full(len(t) - 1, _CAUSES.index(Cause.IDLE))
        self._labelled = np.zeros(len(t) - 1, np.bool_)
        self._rejected = np.zeros(len(t) - 1, np.bool_)
        for each in recording.ranges:
            first, last = self._rows_of(each)
            self._labelled[first:last] |= each.keep is not None
            self._rejected[first:last] |= each.keep is False

    def cut(self) -> Cutting:
        hands = self._hands.values()
        closures = [closure for hand in hands for closure in hand.closures]
        found = find_cycles([hand.signals for hand in hands], closures)
        found = [rows for rows in found if self._sides(*rows)]
        usual_rows = self._usual_carrying_rows(found)
        cycles = [cycle for rows in found for cycle in self._usable(*rows, usual_rows)]
        cycles += [cycle for each in self._kept for cycle in self._as_labelled(each, usual_rows)]
        cycles.sort(key=lambda cycle: cycle.start_s)
        self._mark_tracking(found)
        self._causes[self._rejected] = _CAUSES.index(Cause.LABELLED)
        return Cutting(cycles, self._left_out(cycles), {side: hand.motion for side, hand in self._hands.items()})

    def _rows_of(self, labelled: Range) -> Rows:
        rows = np.round((np.array([labelled.start_s, labelled.end_s]) - self._t[0]) / STEP_S)
        first, last = rows.clip(0, len(self._t) - 1).astype(int).tolist()
        return first, last

    def _sides(self, first: int, last: int) -> tuple[Side, ...]:
        """Return the hands that work in a stretch."""
        travel_m = {side: hand.signals.travel_m(first, last) for side, hand in self._hands.items()}
        noise_m = max(hand.signals.noise_m for hand in self._hands.values())
        least_m = max(_WORKING_M + 6.0 * noise_m, _WORKING_SHARE * max(travel_m.values()))
        return tuple(
            side
            for side, hand in self._hands.items()
            if not hand.spoiled[first:last].all() and (travel_m[side] >= least_m or hand.closures_in(first, last))
        )

    def _closures(self, first: int, last: int, kind: Kind) -> list[Closure]:
        return [each for hand in self._hands.values() for each in hand.closures_in(first, last) if each.kind is kind]

    def _usual_carrying_rows(self, found: list[Rows]) -> int:
        """Return the length of the usual cycle if the work is mostly carrying things, and otherwise 0."""
        lengths = [last - first for first, last in found if self._closures(first, last, Kind.CARRY)]
        is_mostly = 2 * sum(lengths) > sum(last - first for first, last in found)
        return int(np.median(lengths)) if is_mostly and len(lengths) >= _FEWEST_CARRIES else 0

    def _usable(self, first: int, last: int, usual_rows: int) -> list[Cycle]:
        """Return what is left of a cycle between its dropouts, jumps and labels, and mark the rest."""
        sides = self._sides(first, last)
        return self._cycles_of(self._pieces(first, last, sides, self._labelled), (first, last), sides, usual_rows)

    def _cycles_of(self, pieces: list[Rows], whole: Rows, sides: tuple[Side, ...], usual_rows: int) -> list[Cycle]:
        """Return the pieces that can be used, and mark the others. A piece is a success only with every carry."""
        carries = self._closures(*whole, Kind.CARRY)
        cycles = []
        for piece in pieces:
            cause = self._objection(piece, whole, usual_rows)
            if cause is not None:
                self._causes[slice(*piece)] = _CAUSES.index(cause)
            elif piece == whole or (carries and self._closures(*piece, Kind.CARRY) == carries):
                cycles.append(self._cycle(*piece, sides))
            else:
                cycles.append(self._cycle(*piece, sides).in_part())
        return cycles

    def _pieces(self, first: int, last: int, sides: tuple[Side, ...], barred: Flags) -> list[Rows]:
        spoiled = np.any([barred[first:last], *(self._hands[side].spoiled[first:last] for side in sides)], axis=0)
        return [(first + start, first + end) for start, end in runs(~spoiled)]

    def _objection(self, piece: Rows, whole: Rows, usual_rows: int) -> Cause | None:
        """Return why a piece of a cycle, or all of it, cannot be used."""
        first, last = piece
        is_whole = piece == whole
        carries = self._closures(first, last, Kind.CARRY)
        if not carries and self._closures(first, last, Kind.FUMBLE):
            return Cause.FUMBLE
        if self._closures(first, last, Kind.CUT_OFF) or (not carries and self._closures(*whole, Kind.CARRY)):
            return Cause.INCOMPLETE
        for carry in carries:
            if first > max(whole[0], carry.first - DWELL) or last < min(whole[1], carry.last + DWELL):
                return Cause.INCOMPLETE
        if not carries and last - first < usual_rows and not (is_whole and self._closures(first, last, Kind.HOLD)):
            return Cause.NO_GRASP if is_whole else Cause.INCOMPLETE
        return Cause.TOO_SHORT if last - first < _SHORTEST_CYCLE else None

    def _as_labelled(self, kept: Range, usual_rows: int) -> list[Cycle]:
        """Return a kept range as one cycle. If tracking was lost in it, its pieces are judged as any others are."""
        first, last = self._rows_of(kept)
        seen = tuple(side for side, hand in self._hands.items() if not hand.spoiled[first:last].all())
        sides = self._sides(first, last) or seen
        pieces = self._pieces(first, last, sides, self._rejected) if sides else []
        if pieces == [(first, last)]:
            cycles = [self._cycle(first, last, sides)]
        else:
            cycles = self._cycles_of(pieces, (first, last), sides, usual_rows)
        return [replace(cycle, is_labelled=True) for cycle in cycles]

    def _cycle(self, first: int, last: int, sides: tuple[Side, ...]) -> Cycle:
        t = self._t
        start_s = float(t[first])
        end_s = float(t[last])
        grasps = [
            Grasp(side, max(float(t[closure.first]), start_s), min(float(t[closure.last]), end_s))
            for side in sides
            for closure in self._hands[side].closures_in(first, last)
        ]
        bridged = [gap for side in sides for gap in self._hands[side].motion.bridged if start_s <= gap[0] < end_s]
        recording = self._recording
        labels = [each for each in recording.ranges if each.holds((start_s + end_s) / 2)]
        return Cycle(
            start_s,
            end_s,
            sides,
            tuple(sorted(grasps, key=lambda grasp: grasp.start_s)),
            task=next((each.task for each in labels if each.task is not None), recording.task),
            outcome=next((each.outcome for each in labels if each.outcome), recording.outcome),
            bridged_s=sum(gap_end_s - gap_start_s for gap_start_s, gap_end_s in bridged),
        )

    def _mark_tracking(self, found: list[Rows]) -> None:
        """Mark where a hand was lost in the course of its work, or every hand was."""
        all_spoiled = np.all([hand.spoiled for hand in self._hands.values()], axis=0)
        working = {side: all_spoiled.copy() for side in self._hands}
        for first, last in [*found, *map(self._rows_of, self._kept)]:
            for side in self._sides(first, last):
                working[side][first:last] = True
        for side, hand in self._hands.items():
            for first, end in runs(hand.spoiled):
                if working[side][first:end].any():
                    causes = np.where(hand.jumped[first:end], _CAUSES.index(Cause.JUMP), _CAUSES.index(Cause.DROPOUT))
                    self._causes[first:end] = causes

    def _left_out(self, cycles: list[Cycle]) -> list[LeftOut]:
        in_cycle = -1
        causes = self._causes.copy()
        for cycle in cycles:
            causes[slice(*np.searchsorted(self._t, [cycle.start_s, cycle.end_s]))] = in_cycle
        edges = [0, *(np.flatnonzero(np.diff(causes)) + 1).tolist(), len(causes)]
        times = self._t.tolist()
        return [LeftOut(times[a], times[b], _CAUSES[causes[a]]) for a, b in pairwise(edges) if causes[a] != in_cycle]
