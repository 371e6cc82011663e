"""Recording takes into a folder, away from the control loop."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from kinecho.base.errors import InputError
from kinecho.base.files import MIB
from kinecho.control.cameras import Frame
from kinecho.control.records import TickRecord
from kinecho.episodes.joints import RANGES_FILE, describe_ranges
from kinecho.episodes.verdict import Judge, Verdict
from kinecho.episodes.writer import EpisodeWriter, Header, Outcome
from kinecho.robots.assembly import Assembly

MAX_BACKLOG = 3000
"""Ticks that may wait for a slow disk. Beyond that the take is cut short, so that it never has a hole."""
MAX_BACKLOG_BYTES = 256 * MIB
"""The same for camera frames: about half a minute of three cameras at 640 by 480."""
SYNC_S = 0.4


@dataclass(frozen=True, slots=True)
class Saved:
    path: Path
    outcome: Outcome
    verdict: Verdict


def check_folder(folder: Path) -> None:
    """Make the folder, and find out now rather than in mid-take whether it can be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            folder, f"episodes cannot be written here ({error.strerror})", "Name another folder."
        ) from None


class Recorder:
    """`begin`, `write` and `end` never block and never raise. A take that cannot be written whole is left interrupted.

    On a simulated clock there is no loop to protect, so `background=False` writes at once.
    `create` opens a new file, and fails if it exists. A drill passes one whose disk misbehaves.
    """

    def __init__(
        self,
        folder: Path,
        assembly: Assembly,
        say: Callable[[str], None],
        *,
        background: bool = True,
        create: Callable[[Path], IO[bytes]] = lambda path: path.open("xb"),
    ) -> None:
        check_folder(folder)
        self.paths: list[Path] = []
        """The files of this run, in order."""
        self.saved: list[Saved] = []
        """The takes that have ended, those cut short too. It grows from the recorder's thread."""
        self.failures = 0
        self._folder, self._assembly, self._say, self._background = folder, assembly, say, background
        self._create = create
        self._file: IO[bytes] | None = None
        self._writer: EpisodeWriter | None = None
        self._judge: Judge | None = None
        self._ranges, self._overflowed = describe_ranges(assembly), False
        self._queued_bytes = self._written_bytes = 0  # One for each thread, so that neither needs a lock.
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._closing = threading.Event()
        # Syncing has its own thread: a slow sync must not keep ticks from the kernel, where a kill cannot lose them.
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._work, self._sync)]
        for thread in self._threads:
            thread.start()

    def begin(self, header: Header) -> None:
        self._overflowed = False
        self._submit(lambda: self._open(header))

    def write(self, record: TickRecord, frames: Sequence[Frame] = ()) -> None:
        behind = self._jobs.qsize() >= MAX_BACKLOG or self._queued_bytes - self._written_bytes >= MAX_BACKLOG_BYTES
        if behind and not self._overflowed:
            self._overflowed = True
            self._say("The disk cannot keep up, so the rest of this take is not recorded.")
        if not self._overflowed:
            self._queued_bytes += sum(len(frame.jpeg) for frame in frames)
            self._submit(lambda: self._write(record, frames))

    def end(self, outcome: Outcome, task_done: bool | None = None, stages: Mapping[str, bool] | None = None) -> None:
        cut = self._overflowed
        self._submit(lambda: self._finish(outcome, task_done, stages, cut))

    def close(self) -> None:
        """Wait until everything is on disk."""
        self._jobs.put(None)
        self._threads[0].join()
        self._closing.set()
        self._threads[1].join()
        self._abandon()

    def _submit(self, job: Callable[[], None]) -> None:
        if self._background:
            self._jobs.put(job)
        else:
            self._attempt(job)

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            self._attempt(job)

    def _attempt(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:  # Whatever went wrong, the robot must stay under control.
            self.failures += 1
            judge, place = self._judge, f"in {self._folder}" if self._file is None else self.paths[-1]
            self._abandon()
            cause = error.strerror if isinstance(error, OSError) else repr(error)
            self._say(f"Recording {place} failed ({cause}). This take is cut short: redo it. Earlier ones are safe.")
            if judge is not None:
                with suppress(Exception):  # The judge may be what failed.
                    self.saved.append(Saved(self.paths[-1], "interrupted", judge.verdict(cut=True)))

    def _sync(self) -> None:
        while not self._closing.wait(SYNC_S):
            with suppress(OSError, ValueError):  # The file may close under us. `_finish` syncs last, and reports.
                if (file := self._file) is not None:
                    os.fsync(file.fileno())

    def _open(self, header: Header) -> None:
        """Take the next free number. Creation is exclusive, so no earlier or concurrent take is ever overwritten.

        Labels left by a deleted take keep its number, so that they never pass for those of a new one.
        """
        numbers = (re.fullmatch(r"episode_(\d+)\.(mcap|labels\.json)", path.name) for path in self._folder.iterdir())
        number = max((int(match[1]) for match in numbers if match), default=0)
        while self._file is None:
            number += 1
            with suppress(FileExistsError):
                self._file = self._create(path := self._folder / f"episode_{number:05d}.mcap")
        self.paths.append(path)
        header = replace(header, files={**header.files, RANGES_FILE: self._ranges})
        self._judge = Judge(self._assembly.joint_names, header.info.period_s, header.files)
        self._writer = EpisodeWriter(self._file, header, self._assembly)

    def _write(self, record: TickRecord, frames: Sequence[Frame]) -> None:
        self._written_bytes += sum(len(frame.jpeg) for frame in frames)
        if self._writer is not None and self._judge is not None:
            self._writer.write(record)
            self._judge.see(record)
            for frame in frames:
                self._writer.write_frame(frame)
                self._judge.see(frame)

    def _finish(self, outcome: Outcome, task_done: bool | None, stages: Mapping[str, bool] | None, cut: bool) -> None:
        if self._writer is not None and self._file is not None and self._judge is not None:
            outcome = "interrupted" if cut else outcome
            self.failures += cut
            self._writer.finish(outcome, task_done, stages)
            self._file.flush()
            os.fsync(self._file.fileno())
            verdict = self._judge.verdict(cut=outcome == "interrupted")
            self._abandon()
            self.saved.append(Saved(self.paths[-1], outcome, verdict))
            self._say(f"Saved {self.paths[-1]} ({outcome}). {verdict.text}")

    def _abandon(self) -> None:
        file, self._file, self._writer, self._judge = self._file, None, None, None
        if file is not None:
            with suppress(OSError):
                file.close()
