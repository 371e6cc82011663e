"""How many takes a folder keeps, while a run adds to it. It counts what the report and an export would.

Judging the earlier takes can take minutes, so a process of its own does that, where it cannot make a tick late.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.threads import HelperThread
from kinecho.episodes.analysis.verdict import judge
from kinecho.episodes.copies import Recording
from kinecho.episodes.labels import Labels, sidecar_of
from kinecho.episodes.reader import Episode, find_episodes
from kinecho.episodes.recorder import Recorder, Saved
from kinecho.episodes.selection import Candidate, Criteria, choose

LOOK_S = 2.0
"""How often the folder is looked at, for takes that have been labelled, added or deleted."""
_QUIET_S = 1.0
"""A file that changed more recently may be one that another program is still writing."""
_NICENESS = 10

_Stamp = tuple[tuple[int, int], ...]
"""The size and time of an episode's file, and of its labels if it has any."""


@dataclass(frozen=True, slots=True)
class Count:
    """A folder's takes, as far as they have been read."""

    kept: frozenset[Path]
    scripted_left_out: int
    """Scripted takes do not count beside a person's."""
    is_complete: bool


class Tally:
    """Follows a recorder's folder, on a thread of its own."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._folder = recorder.folder
        self._read: dict[Path, Candidate | None] = {}
        """What the files say. None stands for one that cannot be read, or has gone."""
        self._stamps: dict[Path, _Stamp] = {}
        self._own: dict[Path, Candidate | None] = {}
        """This run's takes, as the recorder judged them."""
        self._is_complete = False
        self._changes = 0
        self._counted: tuple[object, Count] | None = None
        self._closing = threading.Event()
        self._thread = HelperThread(target=self._follow, name="tally", daemon=True)
        self._thread.start()

    def count(self, *, scripted: bool) -> Count:
        """Return the count for a run whose own takes are scripted, or a person's. Call it from one thread."""
        is_complete = self._is_complete
        saved = list(self.recorder.saved)
        state = (len(saved), self._changes, is_complete, scripted)
        if self._counted is None or self._counted[0] != state:
            for take in saved[len(self._own) :]:
                self._own[take.path.absolute()] = _as_judged(take)
            takes = [take for take in (self._own | self._read).values() if take is not None]
            are_all_scripted = scripted and all(take.scripted for take in takes)
            kept, _ = choose(takes, Criteria(scripted="only" if are_all_scripted else "exclude"))
            left_out = 0 if are_all_scripted else sum(take.scripted for take in takes)
            self._counted = state, Count(frozenset(take.path for take in kept), left_out, is_complete)
        return self._counted[1]

    def close(self) -> None:
        """Stop following the folder. A take that is being read is not waited for."""
        self._closing.set()

    def _follow(self) -> None:
        while not self._closing.is_set():
            self._is_complete = self._look() or self._is_complete
            self._closing.wait(LOOK_S)

    def _look(self) -> bool:
        """Read the files that are new or changed. Return whether none had to be left for later."""
        stamps = _stamps(self._folder)
        own = {path.absolute() for path in list(self.recorder.paths)}
        for path in self._stamps.keys() - stamps.keys():
            del self._stamps[path]
            self._note(path, None)
        changed = []
        is_settled = True
        for path, stamp in stamps.items():
            is_as_recorded = path in own and len(stamp) == 1 and path not in self._read
            if is_as_recorded:
                self._stamps[path] = stamp
            elif 0.0 <= time.time() - stamp[0][1] / 1e9 < _QUIET_S:
                is_settled = False
            elif stamp != self._stamps.get(path):
                changed.append(path)
        for path, take in zip(changed, _read_elsewhere(changed, self._closing), strict=False):
            self._stamps[path] = stamps[path]
            self._note(path, take)
        return is_settled and all(self._stamps.get(path) == stamps[path] for path in changed)

    def _note(self, path: Path, take: Candidate | None) -> None:
        self._read = self._read | {path: take}
        self._changes += 1


def _stamps(folder: Path) -> dict[Path, _Stamp]:
    stamps = {}
    with suppress(InputError, OSError):  # It holds no episode yet.
        for path in find_episodes(folder):
            with suppress(OSError):  # It has just been deleted.
                files = [path, sidecar_of(path)] if sidecar_of(path).exists() else [path]
                stamps[path] = tuple((stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files))
    return stamps


def _as_judged(take: Saved) -> Candidate | None:
    try:
        episode = Episode(take.path.absolute())
        recording = Recording.of(episode, Labels(take.outcome, episode.info.get("task", ""), ""))
    except (InputError, OSError):
        return None
    return Candidate(recording=recording, judged=take.verdict, scripted=episode.scripted)


def _as_stored(path: Path) -> Candidate | None:
    try:
        episode = Episode(path)
        verdict = judge(episode)
        return Candidate(recording=Recording.of(episode), judged=verdict, scripted=episode.scripted)
    except (InputError, OSError):
        return None


def _read_elsewhere(paths: list[Path], closing: threading.Event) -> Iterator[Candidate | None]:
    """Yield each file's take from a child process, which runs `_serve`. Its own session keeps Ctrl-C from it."""
    if not paths:
        return
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True) as child:
        assert child.stdin is not None and child.stdout is not None
        try:
            with suppress(EOFError, OSError):  # It was killed. The next look starts another.
                with child.stdin:
                    pickle.dump(paths, child.stdin)
                while not closing.is_set():
                    yield pickle.load(child.stdout)
        finally:
            child.kill()


def _serve() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    for path in pickle.load(sys.stdin.buffer):
        pickle.dump(_as_stored(path), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
