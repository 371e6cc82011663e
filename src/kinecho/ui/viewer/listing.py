"""A folder's motions and takes, worst first. A thread reads them, so that the list is there at once and fills in."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args
from urllib.parse import quote

from kinecho.base.errors import InputError
from kinecho.base.files import array_names
from kinecho.base.sheets import read_sheet
from kinecho.batch.corpus.record import TABLE, stamp
from kinecho.episodes.analysis.summary import Summary, stored_summary, summarise
from kinecho.episodes.labels import is_rejected, labels_of, sidecar_of
from kinecho.episodes.reader import Episode
from kinecho.retarget.motion import Motion
from kinecho.retarget.rejudging import Rejudge
from kinecho.retarget.review import Review, carried_review
from kinecho.sim.tasks.registry import recorded_layout
from kinecho.ui.viewer import motion as motions
from kinecho.ui.viewer import take as takes
from kinecho.ui.viewer.clip import Standing

MAX_FILES = 100_000
_SUFFIXES = (".mcap", ".npz")
_MOTION_KEYS = {"t", "joint_names", "q"}
_RANKS = {standing: rank for rank, standing in enumerate(get_args(Standing))} | {"reject": 2, "redo": 2}
_GIVE_WAY_S = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One line of the list."""

    key: str
    """Its path in the folder, quoted as in an address."""
    name: str
    standing: Standing = "judging"
    severity: float = 0.0
    """Orders the rows of one standing. The worse, the higher."""
    cause: str = ""
    detail: str = ""
    duration_s: float | None = None
    can_play: bool = True
    is_take: bool = False
    label: bool | None = None
    """A person's keep or redo."""


class _Closed(BaseException):
    """Ends the reading."""


class Listing:
    """The rows of a folder and of all its subfolders. Hidden files, and links to folders, are left out."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: dict[str, Path] = {}
        self._rows: dict[str, Row] = {}
        self._tabled: dict[str, Row] = {}
        """The clips that only a corpus's table knows: those that failed, and those in a trainer's format."""
        self._stamps: dict[str, object] = {}
        self._summaries: dict[Path, tuple[object, Summary]] = {}
        """Of the takes that had to be read through, without their curves."""
        self._damage: dict[Path, tuple[object, InputError]] = {}
        self._rejudge = Rejudge()
        self._search()
        if not self._rows and not self._tabled:
            cure = "Name a folder that `kinecho retarget` or a recording has filled."
            raise InputError(folder, "it holds no motions (.npz) or takes (.mcap)", cure)
        self.is_busy = True
        self._is_closed = False
        self._rests_until_s = 0.0
        self._wanted = threading.Event()
        self._wanted.set()
        threading.Thread(target=self._work, name="listing", daemon=True).start()

    def rows(self) -> list[Row]:
        """Return what is known so far, worst first."""
        rows = (self._rows | self._tabled).values()
        return sorted(rows, key=lambda row: (_RANKS[row.standing], -row.severity, row.name))

    def counts(self) -> Counter[Standing]:
        """Return how many rows have each standing."""
        return Counter(row.standing for row in (self._rows | self._tabled).values())

    def path(self, key: str) -> Path:
        """Return the file of a row. No other file can be named."""
        if key not in self._paths:
            raise InputError(self.folder, f"it has no {key!r:.80}", "Choose one from the list.")
        return self._paths[key]

    def renew(self, key: str) -> Row:
        """Read one file's row again, as after its labels have changed."""
        return self._read(key, self._glance)

    def look_again(self) -> None:
        """Have the files that are new or changed read."""
        self.is_busy = True
        self._wanted.set()

    def give_way(self) -> None:
        """Rest for a moment, so that a clip that is playing has the interpreter to itself."""
        self._rests_until_s = time.monotonic() + _GIVE_WAY_S

    def close(self) -> None:
        """Stop reading."""
        self._is_closed = True
        self._wanted.set()

    def _work(self) -> None:
        """Glance at every file first. Judging old ones, and checking takes for damage, mean reading them whole."""
        unchecked: dict[str, None] = {}
        with suppress(_Closed):
            while self._wanted.wait():
                self._wanted.clear()
                with suppress(InputError):  # It has grown too large since. What was found before is still listed.
                    self._search()
                for key in [key for key, path in self._paths.items() if self._stamps.get(key) != _stamp(path)]:
                    self._go_on()
                    self._read(key, self._glance)
                    unchecked[key] = None
                present = unchecked.keys() & self._paths
                for _, key in sorted((self._rows[key].standing != "judging", key) for key in present):
                    self._go_on()
                    if self._wanted.is_set():
                        break
                    self._read(key, self._study)
                    del unchecked[key]
                self._go_on()
                self.is_busy = self._wanted.is_set()

    def _go_on(self, _: float = 0.0) -> None:
        while time.monotonic() < self._rests_until_s:
            time.sleep(_GIVE_WAY_S)
        if self._is_closed:
            raise _Closed

    def _search(self) -> None:
        paths = {}
        tabled: dict[str, Row] = {}
        for path in _files(self.folder):
            if path.name == TABLE:
                tabled |= {row.key: row for row in self._table_rows(path)}
            else:
                paths[self._blank(path).key] = path
            if len(paths) > MAX_FILES:
                raise InputError(self.folder, f"it holds over {MAX_FILES:,} files to list", "Name a subfolder.")
        self._rows = {key: self._rows.get(key) or self._blank(path) for key, path in paths.items()}
        self._paths = paths
        self._tabled = tabled

    def _blank(self, path: Path) -> Row:
        name = os.fsencode(path.relative_to(self.folder).as_posix())
        return Row(key=quote(name), name=name.decode(errors="replace"), is_take=path.suffix.lower() == ".mcap")

    def _read(self, key: str, read: Callable[[Path, Row], Row]) -> Row:
        path = self._paths[key]
        blank = self._blank(path)
        self._stamps[key] = _stamp(path)
        try:
            row = read(path, blank)
        except Exception as error:  # Whatever is wrong with one file, the others must still be listed.
            label = False if blank.is_take and is_rejected(path) else None
            cause = error.cause if isinstance(error, InputError) else f"it cannot be read ({error!r:.80})"
            row = replace(blank, standing="broken", cause=cause, label=label)
        self._rows[key] = row
        return row

    def _glance(self, path: Path, blank: Row) -> Row:
        """Return what a file says of itself."""
        if blank.is_take:
            return self._take_row(path, blank)
        names = array_names(path)
        if names and not names >= _MOTION_KEYS:
            return replace(blank, standing="other", cause="it is not a robot's motion", can_play=False)
        motion = Motion.load(path)
        return _motion_row(blank, motion, carried_review(motion))

    def _study(self, path: Path, blank: Row) -> Row:
        """Return what is known of a file once it has been read whole."""
        row = self._rows[blank.key]
        if blank.is_take and row.standing != "broken":
            before = stamp(path)
            try:
                if row.standing == "judging":
                    summary = summarise(Episode(path), self._go_on)
                    self._summaries[path] = before, summary.model_copy(update={"curves": []})
                else:
                    for _ in Episode(path).entries(cameras=()):
                        self._go_on()
            except InputError as error:
                self._damage[path] = before, error
            return self._take_row(path, blank)
        if row.standing != "judging":
            return row
        motion = Motion.load(path)
        try:
            review = self._rejudge.review(motion, path)
        except InputError as error:
            return replace(row, standing="unjudged", cause=error.cause)
        if review is None:
            return replace(row, standing="unjudged", cause=motions.NOTHING_TO_JUDGE)
        return _motion_row(blank, motion, review)

    def _take_row(self, path: Path, blank: Row) -> Row:
        now = stamp(path)
        when, damage = self._damage.get(path, (None, None))
        if damage is not None and when == now:
            raise damage
        episode = Episode(path)
        when, judged = self._summaries.get(path, (None, None))
        summary = stored_summary(episode) or (judged if when == now else None)
        labels = labels_of(episode)
        row = replace(blank, detail=takes.describe(labels), label=labels.keep)
        if summary is None:
            return row
        verdict = summary.verdict(episode, labels, recorded_layout(episode.files, path))
        spoiled_s = sum(finding.until_s - finding.at_s for finding in verdict.findings)
        has_failed = labels.outcome in ("failure", "aborted")
        spoiled_share = min(spoiled_s / max(summary.duration_s, 1e-3), 1.0)
        flaws = verdict.overruled_by(None).text.removeprefix("Redo: ") if verdict.findings else ""
        return replace(
            row,
            standing="keep" if verdict.keep else "redo",
            severity=has_failed + spoiled_share + (100.0 - summary.clean_pct) / 1e3,
            cause=flaws or (takes.not_counted(labels) if has_failed else ""),
            duration_s=summary.duration_s,
        )

    def _table_rows(self, table: Path) -> Iterator[Row]:
        """A table that cannot be read is listed itself, since it may name clips that failed."""
        own = replace(self._blank(table), can_play=False)
        try:
            for cells in read_sheet(table, ("clip", "output", "verdict", "cause")):
                verdict = cells["verdict"].lower()
                cause = cells["cause"]
                output = table.parent / cells["output"]
                is_inside = output.is_relative_to(self.folder) and ".." not in Path(cells["output"]).parts
                if verdict == "failed":
                    name = cells["clip"]
                    yield replace(own, key=f"{own.key}?{quote(name)}", name=name, standing="failed", cause=cause)
                elif verdict in ("keep", "reject") and is_inside and _is_export(output):
                    standing: Standing = "keep" if verdict == "keep" else "reject"
                    detail = "in a trainer's format, which is not played"
                    yield replace(self._blank(output), standing=standing, cause=cause, detail=detail, can_play=False)
        except InputError as error:
            yield replace(own, standing="broken", cause=error.cause)


def _motion_row(blank: Row, motion: Motion, review: Review | None) -> Row:
    row = replace(blank, detail=motions.describe(motion), duration_s=float(motion.t[-1] - motion.t[0]))
    if review is None:
        return row
    return replace(row, standing=review.verdict, severity=review.severity, cause="; ".join(map(str, review.causes)))


def _is_export(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113  `is_file` raises for a name that is too long.
        return False
    names = array_names(path)
    return path.suffix.lower() != ".npz" or (bool(names) and not names >= _MOTION_KEYS)


def _stamp(path: Path) -> object:
    return stamp(path), stamp(sidecar_of(path))


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = Path(parent, name)
            is_wanted = name == TABLE or (name.lower().endswith(_SUFFIXES) and not name.startswith("."))
            if is_wanted and os.path.isfile(path):  # noqa: PTH113
                yield path
