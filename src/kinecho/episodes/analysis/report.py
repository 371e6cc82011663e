"""Figures and verdicts for a collection of episodes. Each is read once, and little more than its row is kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinecho.base.errors import InputError
from kinecho.episodes.analysis.autonomy import KINDS
from kinecho.episodes.analysis.findings import Cause
from kinecho.episodes.analysis.kept import kept_outcome
from kinecho.episodes.analysis.measure import AGES, Measurement, figures
from kinecho.episodes.copies import Recording
from kinecho.episodes.labels import SUFFIX, is_rejected, labels_of, recorded_labels, sidecar_of
from kinecho.episodes.reader import Episode, as_path, find_episodes
from kinecho.episodes.selection import Candidate, Criteria, choose
from kinecho.episodes.yields import KIND, YIELD_FILE, Account, as_judged, read_accounts, summarise

Row = dict[str, Any]
CellCounts = Counter[tuple[float, float]]
MAX_AGE_MS = 1000


class _Measured(NamedTuple):
    row: Row
    clean_ticks: int
    errors_mm: NDArray[np.float32]
    cells: NDArray[np.float32]
    """(n, 3): those of the workspace that a wrist's target passed through."""
    candidate: Candidate
    """What an export chooses by."""


def report(path: str | Path) -> dict[str, Any]:
    """Return what `kinecho report --json` prints, for an episode or a folder of them."""
    return Survey.of(as_path(path, "path")).report()


def report_files(paths: Sequence[Path], *, skip_bad: bool = False) -> dict[str, Any]:
    """Return the report of these episodes. With `skip_bad`, it lists those that cannot be read."""
    return Survey(paths, skip_bad=skip_bad).report()


def loss(row: Row) -> str | None:
    """Return why a take is not kept: its verdict's cause, its outcome, `scripted` or `duplicate`."""
    why: str | None = row["loss"]
    return why


def succeeded(row: Row) -> bool:
    """Return whether a take is labelled a success, and the simulation does not deny that."""
    return row["outcome"] == "success" and all(finding["cause"] != Cause.NOT_DONE for finding in row["findings"])


def author(row: Row) -> str:
    """Return whose take it is. A script's and a policy's are set apart from people's, and from each other."""
    operator = str(row["operator"] or "unknown")
    if row["kind"] == "teleoperated":
        return operator
    if row["kind"] in ("scripted", "replayed"):
        return operator if operator == row["kind"] else f"{operator} ({row['kind']})"
    return f"{row['policy'] or operator} ({row['kind']})"


class Survey:
    """A collection's figures: those of the report, and those that only its page draws."""

    def __init__(self, paths: Iterable[Path], *, skip_bad: bool) -> None:
        self.ages_ms = {name: np.zeros(MAX_AGE_MS + 1, np.int64) for name in AGES}
        """How many there were of each whole millisecond. The last count has all that are older."""
        self.coverage: dict[str, tuple[CellCounts, CellCounts]] = defaultdict(lambda: (Counter(), Counter()))
        """By rig, how many kept takes passed through each cell, from above (x, y) and from the side (x, z)."""
        self._takes: list[_Measured] = []
        self._accounts: dict[Path, list[Account]] = {}
        self._unreadable: list[Row] = []
        self._warnings: list[Row] = []
        for path in paths:
            try:
                self._add(Episode(path))
            except InputError as error:
                if not skip_bad:
                    raise
                if is_rejected(path):  # Its owner already knows.
                    self._warn(InputError(path, f"it is labelled redo, and {error.cause}", error.cure))
                else:
                    self._unreadable.append({"file": str(path), "error": str(error)})
        self._mark_kept()
        self._map_coverage()
        self._warn_of_mixed_rigs()

    @staticmethod
    def of(path: Path) -> "Survey":
        """Read an episode, or a folder of them, in which a bad file is listed and does not stop the rest."""
        paths = find_episodes(path)
        survey = Survey(paths, skip_bad=path.is_dir())
        for orphan in sorted(set(path.rglob(f"[!.]*{SUFFIX}")).difference(map(sidecar_of, paths))):
            survey._warn(InputError(orphan, "no episode has these labels", "Rename it after its own, or delete it."))
        for file in sorted(path.rglob(YIELD_FILE)):
            try:
                if KIND.recognises(file):
                    survey._accounts[file.parent] = list(read_accounts(file.parent).values())
            except InputError as error:
                survey._warn(error)
        return survey

    @property
    def errors_mm(self) -> NDArray[np.float32]:
        """The IK error of every tick that has one."""
        return _errors_mm(self._takes)

    def report(self) -> dict[str, Any]:
        """Return what `kinecho report --json` prints."""
        takes = self._takes
        authors = defaultdict[str, list[_Measured]](list)
        for take in takes:
            authors[author(take.row)].append(take)
        quarters = np.array_split(np.arange(len(takes)), 4) if len(takes) >= 4 else []
        return {
            "episodes": [take.row for take in takes],
            "quarters": [_pool([takes[i] for i in quarter]) for quarter in quarters],
            "total": _pool(takes),
            "kinds": {
                kind: _pool([take for take in takes if take.row["kind"] == kind and take.row["ticks"]])
                for kind in KINDS
            },
            "operators": {name: _pool(own) for name, own in sorted(authors.items())},
            "worked": self._worked(),
            "unreadable": self._unreadable,
            "warnings": self._warnings,
        }

    def _worked(self) -> dict[str, Any] | None:
        """Account for the time of the recordings that the episodes were planned from, by what is kept now."""
        losses = {Path(take.row["file"]): loss(take.row) for take in self._takes}
        losses |= {Path(entry["file"]): "unreadable" for entry in self._unreadable}
        judged = []
        for folder, accounts in self._accounts.items():
            its_losses = {path.name: why for path, why in losses.items() if path.parent == folder}
            judged += [as_judged(account, its_losses) for account in accounts]
        recordings = [account.model_dump(mode="json") | summarise([account]) for account in judged]
        return summarise(judged) | {"recordings": recordings} if judged else None

    def _add(self, episode: Episode) -> None:
        take = Measurement(episode)
        try:
            labels = labels_of(episode)
        except InputError as error:
            labels = recorded_labels(episode)
            self._unreadable.append({"file": str(sidecar_of(episode.path)), "error": str(error)})
        errors_mm = np.array(take.errors_mm, np.float32)
        cells = np.array(list(take.cells), np.float32).reshape(-1, 3)
        # A take without a robot is a candidate too: it is exported once it has been retargeted.
        recording = Recording.of(episode, labels)
        candidate = Candidate(recording=recording, judged=take.verdict(labels), scripted=episode.scripted)
        self._takes.append(_Measured(take.row(labels), take.clean_ticks, errors_mm, cells, candidate))
        for name, ages_ms in take.ages_ms.items():
            whole_ms = np.clip(ages_ms, 0, MAX_AGE_MS).astype(int)
            self.ages_ms[name] += np.bincount(whole_ms, minlength=MAX_AGE_MS + 1)

    def _mark_kept(self) -> None:
        """Mark the takes that an export takes by default, and say of each other one why it is lost."""
        chosen, _ = choose([take.candidate for take in self._takes], Criteria())
        kept = {str(take.path) for take in chosen}
        rows = [take.row for take in self._takes]
        unscripted = [row for row in rows if not row["scripted"]]
        outcome = kept_outcome(row["outcome"] for row in unscripted or rows)
        for take in self._takes:
            row = take.row
            row["kept"] = row["file"] in kept
            if row["kept"]:
                row["loss"] = None
            elif row["cause"] or row["outcome"] not in (outcome, "success"):
                row["loss"] = row["cause"] or row["outcome"]
            elif row["scripted"] and unscripted:
                row["loss"] = "scripted"
            else:
                row["loss"] = "overruled" if take.candidate.recording.rejected_source else "duplicate"

    def _map_coverage(self) -> None:
        for take in self._takes:
            if take.row["kept"] and len(take.cells):
                above, beside = self.coverage[take.row["rig"]]
                cells = take.cells.tolist()
                above.update({(x, y) for x, y, _ in cells})
                beside.update({(x, z) for x, _, z in cells})

    def _warn_of_mixed_rigs(self) -> None:
        rigs = defaultdict[str, list[str]](list)
        for row in (take.row for take in self._takes if take.row["rig"]):
            rigs[row["rig"]].append(row["file"])
        names = sorted(rigs, key=lambda name: -len(rigs[name]))
        for name in names[1:]:
            first, *rest = rigs[name]
            these = f"it and {len(rest)} more are" if rest else "it is"
            cause = f"{these} of rig {name!r}, and the totals pool that with {names[0]!r}"
            self._warn(InputError(first, cause, "Give each rig its own folder."))

    def _warn(self, problem: InputError) -> None:
        self._warnings.append({"file": problem.place, "warning": str(problem)})


def _pool(takes: list[_Measured]) -> dict[str, Any]:
    """Pool the ticks, so that a long take counts for more than a short one."""
    rows = [take.row for take in takes]
    duration_s = sum(row["duration_s"] for row in rows)
    ticks = sum(row["ticks"] for row in rows)
    losses = Counter(loss(row) for row in rows if loss(row))
    kept = sum(row["kept"] for row in rows)
    return {
        "episodes": len(rows),
        "successes": sum(map(succeeded, rows)),
        "kept": kept,
        "usable": kept,
        "losses": dict(losses.most_common()),
        **{key: sum(row[key] for row in rows) for key in ("interventions", "scene_resets")},
        **figures(duration_s, ticks, sum(take.clean_ticks for take in takes), _errors_mm(takes)),
    }


def _errors_mm(takes: list[_Measured]) -> NDArray[np.float32]:
    return np.concatenate([np.zeros(0, np.float32), *(take.errors_mm for take in takes)])
