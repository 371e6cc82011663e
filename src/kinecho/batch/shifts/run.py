"""`kinecho retarget --rig` as a library call."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import announcing_compilation
from kinecho.base.errors import InputError
from kinecho.base.outputs import check_output, is_own
from kinecho.batch.jobs.job import Progress
from kinecho.batch.jobs.request import Request
from kinecho.batch.making.jobs import Done, EpisodeFolder, Workshop
from kinecho.batch.making.packed_rig import PackedRig
from kinecho.batch.retargeting import RunOptions
from kinecho.batch.shifts import station as stations
from kinecho.batch.shifts.cycle_maker import CycleMaker
from kinecho.batch.shifts.pieces import CAUSES
from kinecho.batch.shifts.reading import CutRecording, read_and_cut
from kinecho.batch.shifts.sources import Source, sort_sources
from kinecho.batch.shifts.station import Pinning, Station, Survey
from kinecho.batch.shifts.task_scene import TaskScene
from kinecho.batch.shifts.tools import rig_tools
from kinecho.batch.twins import Twin, TwinFolder, carry_rejection, drop_carried_labels
from kinecho.episodes import yields
from kinecho.episodes.labels import is_rejected
from kinecho.episodes.recorder import check_folder
from kinecho.episodes.yields import Account, Span, summarise
from kinecho.retarget.placing.arms import width_m
from kinecho.retarget.wrists import METHOD as WRIST_METHOD
from kinecho.rig.planning import rig_arms
from kinecho.rig.rig import Rig

_FLAGS = {"overrides", "method", "input_fps", "side", "live", "place", "table", "touch"}


@dataclass(frozen=True, slots=True, kw_only=True)
class RigOptions:
    """The flags of `kinecho retarget` that go with --rig."""

    table: float | None = None
    touch: Sequence[str] = ()
    live: bool = False
    workers: int | None = None
    scheduler: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None and (not isinstance(self.workers, int) or self.workers < 1):
            raise InputError("workers", f"it is {self.workers!r}", "Give a whole number, from 1 on.")


class RigObserver:
    """Hears how a run is going. This one does nothing with it."""

    def say(self, text: str) -> None:
        """Hear a note. Any thread may call this."""

    def complain(self, error: InputError) -> None:
        """Hear of a recording or a cycle that could not be done. The rest go on."""

    def progress(self, what: str, count: int) -> AbstractContextManager[Progress]:
        """Enclose work on so many things, and return what hears the share that is done."""
        return nullcontext(lambda _: None)

    def replayed(self, source: Path, twin: Twin) -> None:
        """Hear of a take that was replayed whole."""

    def placed(self, station: Station, task: str) -> None:
        """Hear where the work lies. `task` describes the rig's, if that carries anything."""

    def planned(self, recording: dict[str, Any]) -> None:
        """Hear one of the result's `recordings`."""


@dataclass(slots=True)
class RigResult:
    """How a run went."""

    station: Station | None = None
    recordings: list[dict[str, Any]] = field(default_factory=list)
    """Those that were planned."""
    twins: list[tuple[Path, Twin]] = field(default_factory=list)
    """The takes that were replayed, and their episodes."""
    total: dict[str, Any] = field(default_factory=lambda: summarise([]))
    errors: list[InputError] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        station = None
        if self.station is not None:
            station = self.station.model_dump(include={"does_task", "note", "resting"})
            station["T_room_world"] = list(self.station.T_room_world.flat())
        twins = [
            {"source": str(source), "file": str(path), "outcome": outcome, "verdict": verdict, "already_done": not made}
            for source, (path, made, outcome, verdict) in self.twins
        ]
        errors = list(map(str, self.errors))
        return {
            "station": station,
            "recordings": self.recordings,
            "twins": twins,
            "total": self.total,
            "errors": errors,
        }


def for_rig(name: str, request: Request, options: RunOptions) -> tuple[Rig, RigOptions]:
    """Load a rig with the command's other flags applied, and refuse those that mean nothing beside --rig."""
    if (
        request.given().keys() - _FLAGS
        or request.method not in (None, WRIST_METHOD)
        or options.save_map
        or options.redo
    ):
        cure = "Give only -o and --set with it, and perhaps --table, --touch, --side, --live or --method wrist."
        raise InputError("--rig", "the rig decides how its robots follow", cure)
    keys = {"side": "input.side", "input_fps": "input.fps"}
    reading = [f"{keys[flag]}={value}" for flag, value in request.given().items() if flag in keys]
    rig = Rig.load(name, [*reading, *request.overrides])
    return rig.wrists_only(rig.hands) if request.method else rig, RigOptions(
        table=request.table,
        touch=request.touch,
        live=request.live,
        workers=options.workers,
        scheduler=options.scheduler,
        overwrite=options.overwrite,
    )


def retarget_to_rig(
    inputs: Sequence[Path], rig: Rig, out: Path, options: RigOptions | None = None, observer: RigObserver | None = None
) -> RigResult:
    """Turn recordings into a rig's episodes in `out`. One that cannot be used is among `errors`, and the rest go on."""
    if not rig.config.robots:
        raise InputError(rig.place, "it has no robot to retarget to", "Name another rig, such as nero-revo2.")
    return _Run(rig, out, options or RigOptions(), observer or RigObserver()).run(inputs)


class _Run:
    def __init__(self, rig: Rig, out: Path, options: RigOptions, observer: RigObserver) -> None:
        self._rig = rig
        self._out = out
        self._options = options
        self._observer = observer
        self._result = RigResult()
        self._pinning = Pinning(options.table, tuple(options.touch))
        self._pinning.pin(rig)  # To refuse a bad one before any work.
        self._accounts: dict[str, Account] = {}

    def run(self, inputs: Sequence[Path]) -> RigResult:
        observer = self._observer
        sources = sort_sources(inputs, self._out, self._rig, live=self._options.live, say=observer.say)
        check_folder(self._out)
        for error in sources.errors:
            self._complain(error)
        twins = TwinFolder(self._out, self._rig, overwrite=self._options.overwrite)
        with announcing_compilation(observer.say):
            with observer.progress("Takes", len(sources.replayed)) as progress:
                for number, take in enumerate(sources.replayed, 1):
                    try:
                        self._result.twins.append((take.path, twins.update(take)))
                        observer.replayed(*self._result.twins[-1])
                    except InputError as error:
                        self._complain(error)
                    progress(number / len(sources.replayed))
            if sources.planned:
                with (
                    EpisodeFolder(self._out, "retarget", overwrite=self._options.overwrite) as folder,
                    TemporaryFile() as scratch,
                ):
                    self._plan(sources.planned, folder, twins, scratch)
        return self._result

    def _plan(self, sources: list[Source], folder: EpisodeFolder, twins: TwinFolder, scratch: IO[bytes]) -> None:
        out = self._out
        for name, kind in ((yields.YIELD_FILE, yields.KIND), (stations.STATION_FILE, stations.KIND)):
            check_output(out / name, kind, overwrite=self._options.overwrite, inputs=[each.path for each in sources])
        self._accounts = yields.read_accounts(out) if is_own(out / yields.YIELD_FILE, yields.KIND) else {}
        scene = TaskScene.of(self._rig)
        recordings = self._read(sources, scene, folder, twins, scratch)
        if not recordings:
            return
        station = self._result.station = self._place(recordings, scene)
        self._observer.placed(station, scene.layout.description if scene else "")
        basis = station.model_dump_json(exclude={"recordings"})
        results = folder.run(
            (job for recording in recordings for job in recording.jobs(basis)),
            Workshop(self._rig if station.does_task else self._rig.for_real(), partial(CycleMaker, station, scene)),
            workers=self._options.workers,
            scheduler=self._options.scheduler,
            say=self._observer.say,
        )
        total = sum(len(recording.cycles) for recording in recordings)
        count = 0
        with closing(results), self._observer.progress("Cycles", total) as progress:
            for recording in recordings:
                spans = list(recording.left_out)
                episodes = []
                for cycle in recording.cycles:
                    done = next(results)
                    if done.error is None:
                        rows = _episode_rows(done)
                        episodes += rows
                        spans += [*map(Span.model_validate, done.figures["lost"]), *map(_span, rows)]
                    else:
                        place = f"{recording.source.path}, from {cycle.start_s:.2f} to {cycle.end_s:.2f} s"
                        self._complain(InputError(place, done.error, "The other cycles go on."))
                        spans.append(Span(start_s=cycle.start_s, end_s=cycle.end_s, cause="error", detail=done.error))
                    count += 1
                    progress(count / total)
                self._account_for(recording, spans, episodes)

    def _read(
        self,
        sources: list[Source],
        scene: TaskScene | None,
        folder: EpisodeFolder,
        twins: TwinFolder,
        scratch: IO[bytes],
    ) -> list[CutRecording]:
        """Return the recordings that have cycles, having cleared away the episodes of cycles that are no more."""
        tools = rig_tools(self._rig)
        recordings = []
        with self._observer.progress("Reading", len(sources)) as progress:
            for number, source in enumerate(sources, 1):
                try:
                    if source.is_rejected:
                        self._observer.say(f"Left out {source.path}: it is labelled redo, and so are its episodes.")
                        for path in [*folder.episodes_of(source.id), *twins.whole_twins(source.take)]:
                            carry_rejection(path)
                        continue
                    recording = read_and_cut(source, self._rig, tools, scene, scratch)
                    for note in recording.notes:
                        self._observer.say(f"{source.path}: {note}")
                    gone = folder.retire(source.id, set(map(recording.key, recording.cycles)))
                    gone += twins.retire(source.take) if recording.cycles else []
                    if gone:
                        self._observer.say(f"{source.path} is cut anew. Earlier episodes removed: {len(gone)}.")
                    if recording.cycles:
                        recordings.append(recording)
                    else:
                        self._account_for(recording, recording.left_out, [])
                except InputError as error:
                    self._complain(error)
                progress(number / len(sources))
        return recordings

    def _place(self, recordings: list[CutRecording], scene: TaskScene | None) -> Station:
        survey = Survey()
        for recording in recordings:
            survey.add(recording.survey)
        ids = [recording.source.id for recording in recordings]
        basis = hashlib.sha256(repr((PackedRig.of(self._rig).digest, self._pinning)).encode()).hexdigest()
        known = stations.read_stations(self._out) if is_own(self._out / stations.STATION_FILE, stations.KIND) else []
        station = None if self._options.overwrite else stations.known_station(known, basis, ids, survey)
        if station is None:
            with self._observer.progress("Placing", 1):
                station = stations.place_station(self._rig, scene, survey, self._pinning, basis)
        station = station.model_copy(update={"recordings": tuple(dict.fromkeys([*station.recordings, *ids]))})
        stations.keep_station(self._out, known, station)
        return station

    def _account_for(self, recording: CutRecording, spans: list[Span], episodes: list[dict[str, Any]]) -> None:
        source = recording.source
        account = Account(source=str(source.path.absolute()), spans=tuple(sorted(spans, key=lambda s: s.start_s)))
        self._accounts[source.id] = account
        yields.write_accounts(self._out, self._accounts)
        figures = summarise([account])
        sizes = self._sizes(recording) if figures["lost_s"].keys() & CAUSES.values() else ""
        row = {
            "source": str(source.path),
            "id": source.id,
            "cycles": recording.count,
            **figures,
            "sizes": sizes or None,
            "episodes": episodes,
            "lost": [span.model_dump(exclude={"episode"}) for span in account.spans if span.cause],
        }
        result = self._result
        result.recordings.append(row)
        result.total = summarise(self._accounts[each["id"]] for each in result.recordings)
        self._observer.planned(row)
        if not recording.cycles:
            cure = "To keep a stretch all the same, label it with `kinecho label FILE --from S --to S --keep`."
            self._complain(InputError(source.path, recording.why_none, cure))
        elif not figures["usable_s"] and any(span.cause not in ("error", "overruled") for span in spans if span.detail):
            self._complain(_nothing_usable(source.path, spans, sizes))

    def _sizes(self, recording: CutRecording) -> str:
        """Return both sizes as a clause, if one hand's work is wider than an arm is long."""
        paths = defaultdict[str, list[Array]](list)
        for stretch in recording.survey.stretches:
            for name, poses in stretch.poses.items():
                paths[name].append(poses[:, :3])
        work_m = max((width_m(np.vstack(points)) for points in paths.values()), default=0.0)
        reach_m = rig_arms(self._rig).reach_m
        if work_m <= reach_m:
            return ""
        return f"a hand's work is {work_m:.2f} m across, and an arm reaches {reach_m:.2f} m from its shoulder"

    def _complain(self, error: InputError) -> None:
        self._result.errors.append(error)
        self._observer.complain(error)


def _episode_rows(done: Done) -> list[dict[str, Any]]:
    """Return a cycle's episodes as they stand now. Its recording is not rejected, whatever it was before."""
    rows = []
    for path, figures in zip(done.episodes, done.figures["episodes"], strict=True):
        drop_carried_labels(path)
        row = {"file": str(path), **figures, "already_done": done.skipped}
        if is_rejected(path):
            row |= {"cause": "overruled", "verdict": "Redo, as its label says."}
        rows.append(row)
    return rows


def _span(row: dict[str, Any]) -> Span:
    detail = row["verdict"].removeprefix("Redo: ") if row["cause"] else ""
    if row["cause"] in ("failure", "aborted"):
        detail = "the physics denies it" if row["task_done"] is False else "its label says so"
    name = Path(row["file"]).name
    return Span(start_s=row["start_s"], end_s=row["end_s"], episode=name, cause=row["cause"], detail=detail)


def _nothing_usable(path: Path, spans: list[Span], sizes: str) -> InputError:
    worst = max((span for span in spans if span.detail), key=lambda span: span.end_s - span.start_s)
    cause = f"none of its cycles is usable: from {worst.start_s:.1f} to {worst.end_s:.1f} s, {worst.detail.rstrip('.')}"
    if sizes:
        cure = "Use a larger robot, or leave out any --table or --touch. Work is never scaled."
        return InputError(path, f"{cause}; {sizes}", cure)
    return InputError(path, cause, f"The causes of the rest are in {yields.YIELD_FILE}, in the output folder.")
