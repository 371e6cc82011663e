"""Retargeting one file after another, each by the kind of job that it needs."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.batch.jobs.job import Job, JobResult, Progress
from kinecho.batch.jobs.kinds import JOB_KINDS, JobKind, second_choice
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.source import Source

_CLIPS_TO_TRY = 50


class Dispatcher:
    """Builds each kind of job when it is first needed, and keeps it for the later inputs."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._jobs: dict[JobKind, Job | InputError] = {}
        self._open = lru_cache(maxsize=1)(Source)  # So that `run` finds the table that `prepare` has parsed.

    def prepare(self, paths: Iterable[Path]) -> None:
        """Raise, once, a fault in the request that would fail every kind of input among the first ones."""
        faults = []
        for path in islice(paths, _CLIPS_TO_TRY):
            try:
                job = self._job_for(self._open(path))
            except InputError:
                continue  # It is this input's own fault, which `run` will report.
            if not isinstance(job, InputError):
                return
            faults.append(job)
        if faults:
            raise faults[0]

    def run(self, path: Path, target: Path, progress: Progress = lambda _: None, **texts: str) -> JobResult:
        """Write one input's motion, with `texts` in place of its own. Bad input is returned, not raised."""
        try:
            source = self._open(path)
            job = self._job_for(source)
            if isinstance(job, InputError):
                return JobResult(error=f"{path}: {job}")
            motion, outcome = job.solve(source, progress)
            motion.texts.update(texts)
            job.save(motion, target)
        except InputError as error:
            return JobResult(error=str(error))
        finally:
            self._open.cache_clear()  # The same path may hold another clip next time.
        return replace(outcome, frames=len(motion.t), end_s=float(motion.t[-1]))

    def _job_for(self, source: Source) -> Job | InputError:
        """Return the job, or the reason that the request allows none of its kind."""
        kind = next(kind for kind in JOB_KINDS if kind.accepts(source, self._request))
        if isinstance(self._built(kind), InputError):
            kind = second_choice(kind, source, self._request)
        return self._built(kind)

    def _built(self, kind: JobKind) -> Job | InputError:
        if kind not in self._jobs:
            try:
                self._jobs[kind] = kind.build(self._request)
            except InputError as error:
                self._jobs[kind] = error
        return self._jobs[kind]
