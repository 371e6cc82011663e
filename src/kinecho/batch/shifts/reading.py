"""Reading one recording and cutting it into cycles, which then wait on the disk, so that memory holds one at most."""

import hashlib
import math
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import IO

from kinecho.base.errors import InputError
from kinecho.batch.making.jobs import Job
from kinecho.batch.recordings import read_work
from kinecho.batch.shifts.aiming import Aiming, pair_hands
from kinecho.batch.shifts.cycle_maker import CycleOrder, with_film
from kinecho.batch.shifts.sources import Source
from kinecho.batch.shifts.station import Survey
from kinecho.batch.shifts.task_scene import TaskScene
from kinecho.batch.shifts.tools import Tool
from kinecho.episodes.yields import Span
from kinecho.human.samples import Side
from kinecho.human.work.cutting import cut
from kinecho.human.work.cycles import Cycle
from kinecho.human.work.recording import WorkRecording
from kinecho.retarget.placing.stretch import Stretch
from kinecho.rig.rig import Rig

_MOST_SURVEYED = 150
"""Of one recording's cycles, spread evenly through it."""
_SURVEY_STEP_S = 0.02
_LONGEST_CHAIN_S = 30.0


@dataclass(frozen=True, slots=True, kw_only=True)
class CutRecording:
    """What is remembered of a recording once it has been cut."""

    source: Source
    count: int
    """Of the cycles that were found."""
    cycles: list[Cycle]
    """One for each job, which may join several."""
    left_out: list[Span]
    why_none: str
    notes: tuple[str, ...]
    survey: Survey
    scratch: IO[bytes]
    offsets: list[int]
    """Where each cycle's `CycleOrder` is in that file."""

    def key(self, cycle: Cycle) -> str:
        """Return the name of a cycle's job."""
        return f"{self.source.id}:{cycle.start_s:.3f}:{cycle.end_s:.3f}"

    def jobs(self, station_basis: str) -> Iterator[Job]:
        """Yield a job for each cycle."""
        for cycle, offset in zip(self.cycles, self.offsets, strict=True):
            self.scratch.seek(offset)
            order: CycleOrder = pickle.load(self.scratch)  # This run wrote it, and it has no name.
            basis = repr((station_basis, cycle, order.breaks, order.recording.operator))
            yield Job(self.key(cycle), self.source.id, hashlib.sha256(basis.encode()).hexdigest(), with_film(order))


def read_and_cut(
    source: Source, rig: Rig, tools: Mapping[Side, Tool], scene: TaskScene | None, scratch: IO[bytes]
) -> CutRecording:
    """Read a recording as the rig's `[input]` says, cut it, and add its cycles to the file `scratch`."""
    keys = rig.config.input
    recording = read_work(
        source.path, side=keys.side, up=keys.up, forward=keys.forward, fps=keys.fps, fov_deg=keys.fov_deg
    )
    cutting = cut(recording)
    recording = replace(recording, hands=cutting.hands)
    chains = _chained(cutting.cycles)
    cycles = [cycle for cycle, _ in chains]
    offsets = []
    for cycle, breaks in chains:
        order = CycleOrder(
            cycle=cycle,
            breaks=breaks,
            recording=recording.between(cycle.start_s - 1.0, cycle.end_s + 1.0),
            source_id=source.id,
            source_rig=source.take.rig if source.take else "",
            source_started=source.take.started if source.take else "",
        )
        offsets.append(scratch.tell())
        try:
            pickle.dump(order, scratch)
        except OSError as error:
            cure = "Free some space on that disk, or name another in TMPDIR."
            raise InputError(
                source.path, f"its cycles cannot wait in a scratch file ({error.strerror})", cure
            ) from None
    return CutRecording(
        source=source,
        count=len(cutting.cycles),
        cycles=cycles,
        left_out=[Span(start_s=each.start_s, end_s=each.end_s, cause=each.cause.value) for each in cutting.left_out],
        why_none="" if cutting.cycles else cutting.why_none(),
        notes=recording.notes,
        survey=_survey(recording, cycles, rig, tools, scene),
        scratch=scratch,
        offsets=offsets,
    )


def _chained(cycles: list[Cycle]) -> list[tuple[Cycle, tuple[float, ...]]]:
    """Join the cycles that grasp nothing and follow on with no rest, and return each with the times of its joins.

    Those times are only where the hands were slowest. If the arms' reach cuts the work too, they may have to give way.
    """
    chains: list[tuple[Cycle, tuple[float, ...]]] = []
    for cycle in cycles:
        last, breaks = chains[-1] if chains else (cycle, ())
        is_alike = replace(last, start_s=cycle.start_s, end_s=cycle.end_s) == cycle
        follows = last.end_s == cycle.start_s and cycle.end_s - last.start_s <= _LONGEST_CHAIN_S
        if follows and is_alike and not (cycle.grasps or cycle.is_labelled or cycle.bridged_s):
            chains[-1] = replace(last, end_s=cycle.end_s), (*breaks, cycle.start_s)
        else:
            chains.append((cycle, ()))
    return chains


def _survey(
    recording: WorkRecording, cycles: list[Cycle], rig: Rig, tools: Mapping[Side, Tool], scene: TaskScene | None
) -> Survey:
    survey = Survey()
    for cycle in cycles[:: max(math.ceil(len(cycles) / _MOST_SURVEYED), 1)]:
        hands = pair_hands(rig, cycle, resting=None)
        if hands is None:
            continue
        aiming = Aiming(rig, tools, recording.hands, cycle, hands)
        survey.cycles += 1
        survey.grasping.update(grasp.side for grasp in cycle.grasps)
        if scene is not None and not scene.is_named_by(cycle.task):
            survey.other_tasks += 1
        else:
            survey.picks += [pick for pick in aiming.picks[:1] if pick.is_seen_closing and pick.side in aiming.arms]
        poses = aiming.poses({})
        if poses:
            rows = slice(None, None, max(round(_SURVEY_STEP_S / (aiming.t[1] - aiming.t[0])), 1))
            survey.stretches.append(Stretch(aiming.t[rows].copy(), {side: p[rows].copy() for side, p in poses.items()}))
            survey.free_tools.append(set(aiming.free_tools))
    return survey
