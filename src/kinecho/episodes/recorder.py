"""Recording takes into a folder, away from the control loop."""

import os
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from kinecho.base.errors import InputError
from kinecho.base.files import MIB
from kinecho.base.threads import HelperThread
from kinecho.control.cameras import Frame
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.ending import Ending
from kinecho.episodes.analysis.joints import RANGES_FILE, describe_ranges
from kinecho.episodes.analysis.summary import Summary
from kinecho.episodes.analysis.verdict import Judge, Verdict
from kinecho.episodes.mesh_folders import describe_mesh_folders
from kinecho.episodes.numbering import last_number, next_paths, number_of
from kinecho.episodes.writer import EpisodeWriter, Header, Outcome
from kinecho.robots.assembly import Assembly

MAX_BACKLOG = 3000
"""Ticks that may wait for a slow disk. Beyond that the take is cut short, so that it never has a hole."""
MAX_BACKLOG_BYTES = 256 * MIB
"""The same for camera frames: about half a minute of three cameras at 640 by 480."""
SYNC_S = 0.4
BEHIND_S = 2.0
"""A healthy disk pauses for less. While more than this is waiting in memory, the take is not being written."""
_JUDGE_EVERY = 10
"""Ticks between two looks at whether the running take is already spoiled."""


@dataclass(frozen=True, slots=True)
class Saved:
    """A take that has ended, and its file."""

    path: Path
    outcome: Outcome
    verdict: Verdict
    task_done: bool | None = None
    """What the physics said of the scene's task as the take ended. None where nothing was simulated."""

    @property
    def text(self) -> str:
        """The verdict, in words that never pass a failed or discarded take off as a kept one."""
        if self.verdict.keep and self.outcome in ("failure", "aborted"):
            return "It was recorded well, but does not count as kept."
        return self.verdict.text


@dataclass(slots=True)
class _Progress:
    """How one take's writing is going. The loop and the recorder's thread share it."""

    number: int = 0
    task: str = ""
    queued: int = 0
    written: int = 0
    """These two count ticks."""
    period_s: float = 0.0
    overflowed: bool = False
    failure: str = ""
    spoiled: str = ""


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
    """Writes takes into a folder, each to a new file, and judges them.

    `begin`, `write` and `end` never block and never raise. A take that cannot be written whole is left interrupted.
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
        self.last: Saved | None = None
        """The last take that ended, unless that left no file."""
        self.failures = 0
        self._folder = folder
        self.folder = folder.absolute()
        self._assembly = assembly
        self._say = say
        self._background = background
        self._create = create
        self._file: IO[bytes] | None = None
        self._writer: EpisodeWriter | None = None
        self._judge: Judge | None = None
        self._own_files = {RANGES_FILE: describe_ranges(assembly), **describe_mesh_folders(assembly)}
        self._take = _Progress(number=last_number(folder))
        """The newest take. The recorder's thread may still be writing an earlier one."""
        self._sync_failure: tuple[IO[bytes], OSError] | None = None
        self._queued_bytes = 0
        self._written_bytes = 0
        """Each thread adds to one of these, so that neither needs a lock."""
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._closing = threading.Event()
        # Syncing has its own thread: a slow sync must not keep ticks from the kernel, where a kill cannot lose them.
        self._threads = [HelperThread(target=work, daemon=True) for work in (self._work, self._sync)]
        for thread in self._threads:
            thread.start()

    @property
    def trouble(self) -> str:
        """Why the newest take is not being written just now, as a clause. It is empty if all is well."""
        take = self._take
        if take.failure:
            return take.failure
        if take.overflowed or (take.queued - take.written) * take.period_s > BEHIND_S:
            return "the disk cannot keep up"
        return ""

    @property
    def is_cut_short(self) -> bool:
        """Whether no more of the newest take will be written, whatever the disk does."""
        return bool(self._take.failure) or self._take.overflowed

    @property
    def number(self) -> int:
        """That of the newest take's file. Before this run's first, it is that of the folder's last."""
        return self._take.number

    @property
    def spoiled(self) -> str:
        """What has made the newest take a redo however it goes on, as a clause. It is empty if nothing has."""
        return self._take.spoiled

    def begin(self, header: Header) -> None:
        """Start a take."""
        self._take = _Progress(number=self.number + 1, task=header.info.task, period_s=header.info.period_s)
        self._submit(lambda take: self._open(take, header))

    def write(self, record: TickRecord, frames: Sequence[Frame] = ()) -> None:
        """Add a tick, and the frames that were ready by then."""
        behind = self._jobs.qsize() >= MAX_BACKLOG or self._queued_bytes - self._written_bytes >= MAX_BACKLOG_BYTES
        if behind and not self._take.overflowed:
            self._take.overflowed = True
            self._say("The disk cannot keep up, so the rest of this take is not recorded.")
        if not self._take.overflowed:
            self._take.queued += 1
            self._queued_bytes += sum(len(frame.jpeg) for frame in frames)
            self._submit(lambda take: self._write(take, record, frames))

    def end(self, outcome: Outcome, task_done: bool | None = None, stages: Mapping[str, bool] | None = None) -> None:
        """End the take. `task_done` and `stages` are what the physics says, where there is any."""
        self._submit(lambda take: self._finish(take, outcome, task_done, stages))

    def flush(self) -> None:
        """Wait until all that has been handed over is written, and every take that has ended is judged."""
        done = threading.Event()
        self._jobs.put(done.set)
        while self._threads[0].is_alive() and not done.wait(SYNC_S):
            continue

    def close(self) -> None:
        """Wait until everything is on disk."""
        self._jobs.put(None)
        self._threads[0].join()
        self._closing.set()
        self._threads[1].join()
        self._abandon()

    def _submit(self, job: Callable[[_Progress], None]) -> None:
        if self._background:
            self._jobs.put(partial(self._attempt, job, self._take))
        else:
            self._attempt(job, self._take)

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            job()

    def _attempt(self, job: Callable[[_Progress], None], take: _Progress) -> None:
        try:
            job(take)
        except Exception as error:  # Whatever went wrong, the robot must stay under control.
            judge = self._judge
            place = f"in {self._folder}" if self._file is None else self.paths[-1]
            self._abandon()
            cause = (error.strerror if isinstance(error, OSError) else None) or repr(error)
            take.failure = f"recording failed ({cause})"
            self.last = None
            self.failures += 1
            self._say(f"Recording {place} failed ({cause}). This take is cut short: redo it. Earlier ones are safe.")
            if judge is not None:
                with suppress(Exception):  # The judge may be what failed.
                    self._note_saved(Saved(self.paths[-1], "interrupted", judge.verdict(Ending(cut=True))))

    def _sync(self) -> None:
        while not self._closing.wait(SYNC_S):
            file = self._file
            if file is None:
                continue
            try:
                os.fsync(file.fileno())
            except ValueError:  # Its take has just ended.
                pass
            except OSError as error:  # The system reports lost data only once, so the last sync would pass.
                self._sync_failure = file, error

    def _check_synced(self) -> None:
        failure = self._sync_failure
        if failure is not None and failure[0] is self._file:
            raise failure[1]

    def _note_saved(self, saved: Saved) -> None:
        self.last = saved
        self.saved.append(saved)

    def _open(self, take: _Progress, header: Header) -> None:
        """Create the take's file. That is exclusive, so no earlier or concurrent take is ever overwritten."""
        if self._folder.absolute() != self.folder:  # The program has changed its working directory.
            self._folder = self.folder
        paths = next_paths(self._folder, take.number)
        while self._file is None:
            path = next(paths)
            with suppress(FileExistsError):
                self._file = self._create(path)
        self.paths.append(path)
        take.number = number_of(path)  # Another program may have taken the one that was expected.
        header = replace(header, files=header.files | self._own_files)
        self._judge = Judge(self._assembly.joint_names, header.info.period_s, header.files)
        self._writer = EpisodeWriter(self._file, header, self._assembly)

    def _write(self, take: _Progress, record: TickRecord, frames: Sequence[Frame]) -> None:
        take.written += 1
        self._written_bytes += sum(len(frame.jpeg) for frame in frames)
        if self._writer is not None and self._judge is not None:
            self._check_synced()
            self._writer.write(record)
            self._judge.see(record)
            for frame in frames:
                self._writer.write_frame(frame)
                self._judge.see(frame)
            if not take.spoiled and take.written % _JUDGE_EVERY == 0:
                finding = self._judge.spoiled()
                take.spoiled = finding.text if finding else ""

    def _finish(
        self, take: _Progress, outcome: Outcome, task_done: bool | None, stages: Mapping[str, bool] | None
    ) -> None:
        if self._writer is None or self._file is None or self._judge is None:
            self._say(f"That take was not saved whole: {take.failure}. Redo it.")
            return
        outcome = "interrupted" if take.overflowed else outcome
        self._check_synced()
        self._writer.write_summary(Summary.of(self._judge, cut=outcome == "interrupted").model_dump_json())
        self._writer.finish(outcome, task_done, stages)
        self._file.flush()
        os.fsync(self._file.fileno())
        ending = Ending(cut=outcome == "interrupted", outcome=outcome, task=take.task, task_done=task_done)
        saved = Saved(self.paths[-1], outcome, self._judge.verdict(ending), task_done)
        self._abandon()
        if take.overflowed:
            self.failures += 1
        self._note_saved(saved)
        self._say(f"Saved {saved.path} ({outcome}). {saved.text}")

    def _abandon(self) -> None:
        file = self._file
        self._file = None
        self._writer = None
        self._judge = None
        if file is not None:
            with suppress(OSError):
                file.close()
