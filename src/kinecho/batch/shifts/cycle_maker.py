"""One cycle of a recording, planned for a rig and played into episodes. This is what each process runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.batch.making.pictures import Film
from kinecho.batch.making.player import PersonRows, PlannedTake, Played, Player
from kinecho.batch.making.workshop import Made
from kinecho.batch.shifts.aiming import Aiming, Pick, Style, composed, pair_hands
from kinecho.batch.shifts.pieces import Pieces, only_around, plan_pieces
from kinecho.batch.shifts.reach import Reach
from kinecho.batch.shifts.station import Station
from kinecho.batch.shifts.styles import Stylist
from kinecho.batch.shifts.task_scene import TaskScene
from kinecho.batch.shifts.tools import rig_tools
from kinecho.episodes.provenance import Provenance
from kinecho.episodes.writer import Outcome
from kinecho.episodes.yields import Span
from kinecho.human.samples import SIDES
from kinecho.human.work.cycles import Cycle
from kinecho.human.work.motion import HandMotion
from kinecho.human.work.recording import WorkRecording
from kinecho.kinematics.retiming import retime
from kinecho.retarget.placing.planner import Plan
from kinecho.retarget.placing.stretch import Stretch
from kinecho.rig.planning import rig_arms
from kinecho.rig.rig import Rig
from kinecho.spatial.poses import Pose

_AROUND_PICK_S = 0.3
_STYLES_TRIED = 3
_TOUCHING_S = 0.05
_OUTCOMES: dict[str, Outcome] = {"success": "success", "failure": "failure", "aborted": "aborted"}


@dataclass(frozen=True, slots=True, kw_only=True)
class CycleOrder:
    """A cycle, with the part of its recording that holds it."""

    cycle: Cycle
    breaks: tuple[float, ...]
    """If it joins several that grasp nothing, the times at which one ends and the next begins."""
    recording: WorkRecording
    source_id: str
    source_rig: str
    source_started: str
    film: Film | None = None


class CycleMaker:
    """A `Maker`. Its figures are `episodes`, with a row for each file, and `lost`, with the rest of the cycle."""

    def __init__(self, station: Station, scene: TaskScene | None, rig: Rig) -> None:
        self._rig = rig
        self._placement = station.placement
        self._resting = station.resting
        self._scene = scene if station.does_task else None
        self._tools = rig_tools(rig)
        self._player = Player(rig)

    def make(self, order: CycleOrder, folder: Path) -> Made:
        cycle = order.cycle
        hands = pair_hands(self._rig, cycle, resting=self._resting)
        if hands is None:
            detail = "both hands grasp, and the rig has one"
            return _made([Span(start_s=cycle.start_s, end_s=cycle.end_s, cause="two_handed", detail=detail)], [])
        aiming = Aiming(self._rig, self._tools, order.recording.hands, cycle, hands)
        scene = self._scene
        objects = None
        if scene is not None and scene.is_named_by(cycle.task):
            if not aiming.picks or not aiming.picks[0].is_seen_closing:
                detail = f"no grasp shows where the {scene.carried} was"
                return _made([Span(start_s=cycle.start_s, end_s=cycle.end_s, cause="no_grasp", detail=detail)], [])
            objects = scene.objects(aiming.picks, self._placement.T_base_room)
        attempts = []
        for styles in self._styles(aiming.picks, scene) if scene and objects else [{}]:
            plans, lost = self._plan(aiming, styles, order.breaks, keep_whole=bool(objects))
            played = []
            for each in plans:
                labels = cycle if _is_complete(each, lost, aiming) else cycle.in_part()
                take = self._take(replace(order, cycle=labels), each, objects)
                played.append((each, self._player.record(take, folder)))
            attempts.append((lost, played))
            if played and all(episode.task_done is not False and episode.verdict.keep for _, episode in played):
                return _made(lost, played, cycle.bridged_s)
        return _made(*next((attempt for attempt in attempts if attempt[1]), attempts[0]), cycle.bridged_s)

    @cached_property
    def _reach(self) -> Reach:
        return Reach(rig_arms(self._rig))

    def _styles(self, picks: list[Pick], scene: TaskScene) -> Iterator[dict[Pick, Style]]:
        """Yield the best style of every pick, then the second best, and so on."""
        stylist = Stylist(self._reach, self._tools, scene, self._placement.T_base_room)
        for styles in islice(zip(*map(stylist.ranked, picks), strict=True), _STYLES_TRIED):
            yield dict(zip(picks, styles, strict=True))

    def _plan(
        self, aiming: Aiming, styles: Mapping[Pick, Style], breaks: Sequence[float], *, keep_whole: bool
    ) -> Pieces:
        """Plan a cycle, cutting out what the arms miss, and with it the way to a grasp that is missed.

        With `keep_whole`, only its two ends may be cut.
        """
        poses = aiming.poses(styles)
        q = aiming.joints(styles)
        if not poses:
            timed = retime(aiming.t, q, self._rig.limits, self._rig.period_s, self._rig.collisions)
            return Pieces([Plan(timed.t, timed.q, timed.source_t, {}, {}, {}, [])], [])
        wholes = [(pick.close_s - _AROUND_PICK_S, pick.open_s + _AROUND_PICK_S) for pick in aiming.picks]
        stretch = Stretch(aiming.t, poses, q)
        if keep_whole:
            wholes = [(wholes[0][0], max(end_s for _, end_s in wholes))]
        # An angle that was found for a bare wrist track is not that of a hand whose palm is known.
        tools = dict(self._placement.tools)
        for side in tools.keys() - set(aiming.free_tools):
            del tools[side]
        pieces = plan_pieces(self._reach, stretch, replace(self._placement, tools=tools), wholes=wholes, breaks=breaks)
        return only_around(pieces, _holding_s(aiming)) if aiming.picks else pieces

    def _take(self, order: CycleOrder, planned: Plan, objects: Mapping[str, Pose] | None) -> PlannedTake:
        recording = order.recording
        T_world_room = self._placement.T_base_room
        provenance = Provenance(
            kind="retargeted",
            source=str(recording.path.absolute()),
            source_id=order.source_id,
            source_t=planned.source_t,
            source_rig=order.source_rig,
            source_started=order.source_started,
            T_world_room=T_world_room,
        )
        return PlannedTake(
            q=planned.q,
            provenance=provenance,
            objects=objects,
            targets={side: planned.targets[side] for side in SIDES if side in planned.targets},
            person={side: _person(hand, planned.source_t, T_world_room) for side, hand in recording.hands.items()},
            film=order.film,
            task=order.cycle.task or (self._scene.layout.description if self._scene and objects else ""),
            operator=recording.operator,
            scripted=recording.scripted,
            outcome=_OUTCOMES.get(order.cycle.outcome, "unlabelled"),
        )


def with_film(order: CycleOrder) -> CycleOrder:
    """Read a cycle's pictures into its order, since the process that gets it may not have the recording's file."""
    recording = order.recording
    if recording.pictures is None:
        return order
    pictures = defaultdict[str, list[tuple[float, bytes]]](list)
    for picture in recording.pictures.between(order.cycle.start_s - 1.0, order.cycle.end_s + 1.0):
        pictures[picture.camera].append((picture.t_s, picture.jpeg))
    return replace(order, recording=replace(recording, pictures=None), film=Film(recording.cameras, dict(pictures)))


def _holding_s(aiming: Aiming) -> list[float]:
    """Return a moment within each pick."""
    return [float(np.clip((pick.close_s + pick.open_s) / 2, aiming.t[1], aiming.t[-2])) for pick in aiming.picks]


def _is_complete(planned: Plan, lost: list[Span], aiming: Aiming) -> bool:
    """Return whether a plan holds every grasp of its cycle, or if there is none, whether nothing was cut from it."""
    start_s, end_s = planned.source_t[[0, -1]].tolist()
    if aiming.picks:
        return all(start_s <= at_s <= end_s for at_s in _holding_s(aiming))
    return not any(span.start_s < end_s + _TOUCHING_S and start_s < span.end_s + _TOUCHING_S for span in lost)


def _person(hand: HandMotion, source_t: Array, T_world_room: Pose) -> PersonRows:
    """What was only filled in, across a dropout, is left unknown."""
    rows = replace(hand, bridged=()).at(source_t)
    wrist = rows.wrist.copy()
    if rows.tracked.any():
        wrist[rows.tracked] = composed(np.array(T_world_room.flat()), wrist[rows.tracked])
    return PersonRows(wrist, replace(rows, wrist=wrist).room_keypoints())


def _made(lost: list[Span], played: list[tuple[Plan, Played]], bridged_s: float = 0.0) -> Made:
    rows = []
    for planned, episode in played:
        cause = "" if episode.verdict.keep else episode.verdict.findings[0].cause
        if not cause and episode.outcome in ("failure", "aborted"):
            cause = episode.outcome
        rows.append(
            {
                "start_s": float(planned.source_t[0]),
                "end_s": float(planned.source_t[-1]),
                "cause": cause,
                "outcome": episode.outcome,
                "verdict": episode.verdict.text,
                "task_done": episode.task_done,
                "duration_s": episode.ticks * float(planned.t[1] - planned.t[0]),
                "slowdown": planned.slowdown,
                "clamped_ticks": episode.clamped_ticks,
                "ik_error_mm_median": None if episode.ik_error_m is None else 1000 * episode.ik_error_m,
                "bridged_s": bridged_s,
            }
        )
    figures = {"lost": [span.model_dump() for span in lost], "episodes": rows}
    return Made([episode.path for _, episode in played], figures)
