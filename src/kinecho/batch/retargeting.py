"""`kinecho retarget` as a library call: one clip, or a corpus, here or on a cluster."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from kinecho.base.compiled import announcing_compilation
from kinecho.base.errors import InputError
from kinecho.base.outputs import check_output, is_own, leave_receipt
from kinecho.batch.corpus.batch import run_batch
from kinecho.batch.corpus.bundle import JobBundle
from kinecho.batch.corpus.cluster import Cluster
from kinecho.batch.corpus.plan import Conversion, Plan
from kinecho.batch.corpus.record import TABLE, History
from kinecho.batch.corpus.replacing import MAP, Replacing, check_file, check_folder, motion_kind, note_written
from kinecho.batch.corpus.runners import Cores, Runner
from kinecho.batch.jobs.dispatcher import Dispatcher
from kinecho.batch.jobs.job import JobResult, Progress
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.videos import as_one_take
from kinecho.retarget.formats.formats import FORMATS, OURS


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """The flags that say how a run goes. None of them changes a motion."""

    save_map: Path | None = None
    workers: int | None = None
    scheduler: str | None = None
    redo: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.scheduler is not None and self.workers is not None:
            cause = "it means nothing for a cluster, which uses all of its own workers"
            raise InputError("--workers", cause, "Leave it out.")


class Observer(Protocol):
    """Hears how a run is going."""

    def say(self, text: str) -> None:
        """Hear a note that belongs to no one clip. Any thread may call this."""

    def progress(self, clips: int | None) -> AbstractContextManager[Progress]:
        """Enclose the solving of a corpus of this many clips, or with None, of a single clip."""

    def finished(self, conversion: Conversion, outcome: JobResult, map_note: str | None) -> None:
        """Hear how one clip went, and what became of `save_map` if this clip had a say in it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """How a whole run went."""

    verdicts: Counter[str]
    """How many clips have each `JobResult.verdict`, the skipped ones included."""
    skipped: int = 0
    table: Path | None = None
    """Where a corpus's figures are."""


def retarget_files(
    inputs: Sequence[Path], out: Path, request: Request, options: RunOptions, observer: Observer
) -> Summary:
    """Retarget files and folders into `out`. A bad clip is reported, and the others are still done."""
    for path in inputs:
        if path.suffix.lower() == ".mcap":
            raise InputError(path, "an episode is retargeted to a rig, not to one robot", "Use --rig RIG.")
    inputs, request = as_one_take(inputs, request)
    if options.save_map is not None and _is_saved_already(options.save_map, request):
        observer.say(f"{options.save_map} is the map that was saved before, and is left as it is.")
        options = replace(options, save_map=None)
    with announcing_compilation(observer.say), closing(Plan(inputs, out, request, options.save_map)) as plan:
        if options.save_map is not None:
            check_output(options.save_map, MAP, overwrite=options.overwrite, inputs=[request.map_file])
        run = _Run(plan, request, options, observer)
        return run.corpus(out) if plan.is_corpus else run.single()


class _Run:
    def __init__(self, plan: Plan, request: Request, options: RunOptions, observer: Observer) -> None:
        self._plan = plan
        self._request = request
        self._options = options
        self._observer = observer
        self._dispatcher = Dispatcher(request)
        self._replacing = Replacing(redo=options.redo, overwrite=options.overwrite)
        self._map_to_save = options.save_map

    def single(self) -> Summary:
        (conversion,) = self._plan
        kind = motion_kind(self._request.format)
        with History.of(conversion.target.parent) as history:
            if self._plan.into_folder:
                check_folder([conversion], kind, history, self._replacing)
            else:
                check_file(conversion.target, kind, history, overwrite=self._options.overwrite)
        self._prepare()
        if self._options.scheduler is None:
            with self._observer.progress(None) as progress:
                outcome = self._dispatcher.run(conversion.source, conversion.target, progress)
        else:
            with closing(self._runner(JobBundle.pack(self._request))) as runner:
                runner.capacity()  # It says so if there are no workers yet.
                outcome = runner.run(conversion)
        if outcome.error is None:
            note_written(conversion, kind, into_folder=self._plan.into_folder)
        if outcome.skeleton_lines and self._request.format == OURS:  # Only a body has other formats.
            outcome.lines.extend(_format_hints(conversion.target))
        self._report(conversion, outcome)
        return Summary(verdicts=Counter([outcome.verdict]))

    def corpus(self, out: Path) -> Summary:
        """Its outputs are checked in `run_batch`, once no other run can write to their folder."""
        self._prepare()
        bundle = JobBundle.pack(self._request)
        total = len(self._plan)
        done = 0
        skipped = 0
        with closing(self._runner(bundle)) as runner, self._observer.progress(total) as progress:

            def tell(conversion: Conversion, outcome: JobResult | None) -> None:
                nonlocal done, skipped
                done += 1
                progress(done / total)
                if outcome is None:
                    skipped += 1
                else:
                    self._report(conversion, outcome)

            first_alone = self._map_to_save is not None
            verdicts = run_batch(self._plan, out, runner, bundle.digest, tell, self._replacing, first_alone=first_alone)
        return Summary(verdicts=verdicts, skipped=skipped, table=out / TABLE)

    def _prepare(self) -> None:
        self._dispatcher.prepare(conversion.source for conversion in self._plan)
        for note in self._plan.notes:
            self._observer.say(note)

    def _runner(self, bundle: JobBundle) -> Runner:
        if self._options.scheduler is None:
            return Cores(self._request, self._options.workers, self._observer.say)
        return Cluster(self._options.scheduler, bundle, self._observer.say)

    def _report(self, conversion: Conversion, outcome: JobResult) -> None:
        self._observer.finished(conversion, outcome, self._save_map(conversion.source, outcome))

    def _save_map(self, source: Path, outcome: JobResult) -> str | None:
        """Save the first map that any clip gives, and return a note on what was done."""
        path = self._map_to_save
        if path is None or outcome.error is not None:
            return None
        if outcome.map is None:
            return f"Nothing is saved to {path} for {source}, since such an input has no map."
        outcome.map.save(path)
        leave_receipt(path, MAP)
        self._map_to_save = None
        return f"Saved this to {path}. Correct it there, and pass it with --map."


def _is_saved_already(save_map: Path, request: Request) -> bool:
    """A map that is as it was saved has every key, so saving it over itself would add nothing."""
    is_same_file = request.map_file is not None and os.path.realpath(request.map_file) == os.path.realpath(save_map)
    return is_same_file and is_own(save_map, MAP)


def _format_hints(target: Path) -> list[str]:
    suffix = target.suffix.lower()
    if suffix == FORMATS[OURS].suffix:
        return []
    meant = [name for name, entry in FORMATS.items() if entry.suffix == suffix]
    return [f"Despite its name, the file is an .npz. For a {target.suffix}, add --format {name}." for name in meant]
