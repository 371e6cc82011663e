"""Running jobs that each make episodes into one folder, in parallel, so that a run that was killed resumes.

The folder's ledger knows which files each job wrote. No other file is ever replaced or deleted.
"""

import json
import os
from collections import deque
from collections.abc import Callable, Container, Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from kinecho.base.errors import InputError
from kinecho.base.files import write_bytes
from kinecho.batch.making.workshop import Delivery, Made, Maker, Runner, Workshop, open_runner
from kinecho.batch.parallel.database import explained, open_database
from kinecho.batch.parallel.scheduler import MAX_AT_ONCE
from kinecho.episodes.labels import (
    correction,
    fingerprint,
    fingerprint_of,
    is_labelled_by_hand,
    is_rejected,
    store,
)
from kinecho.episodes.numbering import next_paths

__all__ = ["Done", "EpisodeFolder", "Job", "Made", "Maker", "Workshop"]

VERSION = 1
LEDGER = ".kinecho-episodes.sqlite"
_TABLES = """
CREATE TABLE IF NOT EXISTS jobs (key TEXT PRIMARY KEY, source TEXT, basis TEXT, figures TEXT, names TEXT);
CREATE INDEX IF NOT EXISTS by_source ON jobs (source);
CREATE TABLE IF NOT EXISTS files (key TEXT, name TEXT, fingerprint TEXT, PRIMARY KEY (key, name, fingerprint));
"""
"""A job's basis is NULL while its files are being written. `files` lists all that it has set out to write."""
_QUEUED_PER_WORKER = 3
"""Results are taken in order, so more jobs are begun than there are workers, lest one slow job idle the rest."""


@dataclass(frozen=True, slots=True)
class Job:
    """One piece of work for a `Maker`."""

    key: str
    """Names it among all of the command's jobs. A later job of this name replaces its episodes."""
    source: str
    """Names the input that it belongs to."""
    basis: str
    """Changes with anything, besides the rig, that could change its result."""
    order: Any
    """What the maker is given. It must be picklable."""


class Done(NamedTuple):
    """How a job ended."""

    job: Job
    episodes: list[Path]
    figures: Mapping[str, Any]
    skipped: bool = False
    """Whether an earlier run had done it."""
    error: str | None = None


class EpisodeFolder:
    """A command's output folder, which only one run at a time can hold."""

    def __init__(self, folder: Path, command: str, *, overwrite: bool = False) -> None:
        """With `overwrite`, every job is done again, and episodes that a person has labelled are replaced too."""
        self.folder = folder
        self._prefix = f"{command}:"
        self._overwrite = overwrite
        self._db = open_database(folder / LEDGER, VERSION, _TABLES)
        for draft in folder.glob(".episode_*.mcap.*.tmp"):
            draft.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def run(
        self,
        jobs: Iterable[Job],
        workshop: Workshop,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> Generator[Done]:
        """Yield each job's result, in the jobs' order. They are drawn only as there is room, and so may be endless.

        Closing the generator stops the work. A job whose result has not been yielded has written nothing.
        """
        queue = deque[tuple[Job, Done | Future[Delivery]]]()
        with ExitStack() as stack:
            threads = ThreadPoolExecutor(MAX_AT_ONCE)
            stack.callback(threads.shutdown, wait=False, cancel_futures=True)
            runner: Runner | None = None
            for job in jobs:
                known = self._without_running(job, workshop)
                if known is None:
                    runner = runner or stack.enter_context(closing(open_runner(workshop, workers, scheduler, say)))
                    queue.append((job, threads.submit(runner.run, job.order)))
                else:
                    queue.append((job, known))
                while queue and (isinstance(queue[0][1], Done) or len(queue) >= _room(runner)):
                    yield self._finish(*queue.popleft(), workshop)
            while queue:
                yield self._finish(*queue.popleft(), workshop)

    def episodes_of(self, source: str) -> list[Path]:
        """Return the episodes that earlier jobs made from an input."""
        rows = self._ask("SELECT key FROM jobs WHERE source = ?", self._prefix + source)
        return [path for (key,) in rows for path in self._own_files(key)]

    def retire(self, source: str, keys: Container[str]) -> list[Path]:
        """Delete the episodes of an input's earlier jobs that are not among `keys`, and return them."""
        rows = self._ask("SELECT key FROM jobs WHERE source = ?", self._prefix + source)
        stale = [key for (key,) in rows if key.removeprefix(self._prefix) not in keys]
        paths = [path for key in stale for path in self._own_files(key)]
        self._check_unlabelled(paths)
        for path in paths:
            delete_episode(path)
        with explained(self.folder / LEDGER), self._db as db:
            for table in ("jobs", "files"):
                db.executemany(f"DELETE FROM {table} WHERE key = ?", [(key,) for key in stale])
        return paths

    @cached_property
    def _free_paths(self) -> Iterable[Path]:
        return (path for path in next_paths(self.folder) if not os.path.lexists(path))

    def _without_running(self, job: Job, workshop: Workshop) -> Done | None:
        """Return the result of a job that need not be done, or that may not."""
        key = self._prefix + job.key
        own = self._own_files(key)
        rows = self._ask("SELECT figures, names FROM jobs WHERE key = ? AND basis = ?", key, _basis(job, workshop))
        for figures, names in [] if self._overwrite else rows:
            if sorted(json.loads(names)) == [path.name for path in own]:
                return Done(job, [self.folder / name for name in json.loads(names)], json.loads(figures), skipped=True)
        try:
            self._check_unlabelled(own)
        except InputError as error:
            return Done(job, own, {}, error=str(error))
        return None

    def _finish(self, job: Job, result: Done | Future[Delivery], workshop: Workshop) -> Done:
        if isinstance(result, Done):
            return result
        while not wait([result], 1.0).done:  # Ctrl-C is heard only between waits.
            continue
        delivery = result.result()
        if delivery.error is not None:
            return Done(job, [], {}, error=delivery.error)
        key = self._prefix + job.key
        earlier = self._own_files(key)
        places = (path for paths in (earlier, self._free_paths) for path in paths)
        paths = [next(places) for _ in delivery.episodes]
        names = [path.name for path in paths]
        figures = json.dumps(dict(delivery.figures))
        with explained(self.folder / LEDGER), self._db as db:
            row = key, self._prefix + job.source, figures, json.dumps(names)
            db.execute("REPLACE INTO jobs VALUES (?, ?, NULL, ?, ?)", row)
            for name, content in zip(names, delivery.episodes, strict=True):
                db.execute("REPLACE INTO files VALUES (?, ?, ?)", (key, name, fingerprint_of(content)))
        for path, content in zip(paths, delivery.episodes, strict=True):
            _replace_episode(path, content)
        for path in earlier[len(paths) :]:
            delete_episode(path)
        with explained(self.folder / LEDGER), self._db as db:
            db.execute("UPDATE jobs SET basis = ? WHERE key = ?", (_basis(job, workshop), key))
        return Done(job, paths, json.loads(figures))

    def _own_files(self, key: str) -> list[Path]:
        """Return a job's episodes that are still as it wrote them."""
        own = []
        for name, written in self._ask("SELECT name, fingerprint FROM files WHERE key = ? ORDER BY name", key):
            with suppress(OSError):
                if fingerprint(self.folder / name) == written:
                    own.append(self.folder / name)
        return own

    def _check_unlabelled(self, paths: list[Path]) -> None:
        if not self._overwrite:
            check_unlabelled(paths)

    def _ask(self, query: str, *values: str) -> list[tuple[Any, ...]]:
        with explained(self.folder / LEDGER):
            return self._db.execute(query, values).fetchall()


def check_unlabelled(paths: Iterable[Path]) -> None:
    """Refuse to replace an episode that a person has labelled."""
    for path in filter(is_labelled_by_hand, paths):
        cure = "Give -o another folder, or add --overwrite to replace it and every label but a redo."
        raise InputError(path, "it was made in another way, and has been labelled since", cure)


def delete_episode(path: Path) -> None:
    """Delete an episode, and then its labels."""
    path.unlink(missing_ok=True)
    store(path, None)


def _replace_episode(path: Path, content: bytes) -> None:
    """A redo that a person gave the earlier one stays. It goes first, so that a kill cannot lose it."""
    if is_labelled_by_hand(path) and is_rejected(path):
        store(path, correction(path, {"keep": False}, clear=True, of=fingerprint_of(content)))
    else:
        store(path, None)
    write_bytes(path, content)


def _basis(job: Job, workshop: Workshop) -> str:
    return json.dumps([workshop.digest, job.basis])


def _room(runner: Runner | None) -> int:
    return min(_QUEUED_PER_WORKER * runner.capacity(), MAX_AT_ONCE) if runner else 1
