"""Figures and verdicts for a collection of episodes. Each is read once, and little more than its row is kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinecho.base.errors import InputError
from kinecho.episodes.autonomy import KINDS
from kinecho.episodes.labels import SUFFIX, labels_of, recorded_labels, sidecar_of
from kinecho.episodes.measure import AGES, Take, figures
from kinecho.episodes.reader import Episode, find_episodes

Row = dict[str, Any]
Plan = Counter[tuple[float, float]]
MAX_AGE_MS = 1000


class _Kept(NamedTuple):
    row: Row
    clean_ticks: int
    errors_mm: NDArray[np.float32]


def report(path: str | Path) -> dict[str, Any]:
    """Return what `kinecho report --json` prints, for an episode or a folder of them."""
    return Survey.of(Path(path)).report()


def report_files(paths: Sequence[Path], *, skip_bad: bool = False) -> dict[str, Any]:
    return Survey(paths, skip_bad=skip_bad).report()


def loss(row: Row) -> str | None:
    """Return why a take adds nothing to a training set: its verdict's cause, or else its outcome."""
    cause: str | None = row["cause"] or (None if row["outcome"] in ("success", "unlabelled") else row["outcome"])
    return cause


def author(row: Row) -> str:
    """Return whose take it is. A policy's are kept apart from people's, and by kind from each other."""
    if row["kind"] in ("teleoperated", "replayed"):
        return f"{row['operator'] or 'unknown'}{' (replayed)' * (row['kind'] == 'replayed')}"
    return f"{row['policy'] or row['operator'] or 'unknown'} ({row['kind']})"


class Survey:
    def __init__(self, paths: Iterable[Path], *, skip_bad: bool) -> None:
        self.ages_ms = {name: np.zeros(MAX_AGE_MS + 1, np.int64) for name in AGES}
        """How many there were of each whole millisecond. The last count has all that are older."""
        self.coverage: dict[str, tuple[Plan, Plan]] = defaultdict(lambda: (Plan(), Plan()))
        """By rig, how many usable takes passed through each cell, from above (x, y) and from the side (x, z)."""
        self._takes, self._unreadable, self._warnings = list[_Kept](), list[Row](), list[Row]()
        for path in paths:
            try:
                self._add(Episode(path))
            except InputError as error:
                if not skip_bad:
                    raise
                self._unreadable.append({"file": str(path), "error": str(error)})
        self._warn_of_mixed_rigs()

    @staticmethod
    def of(path: Path) -> "Survey":
        survey = Survey(paths := find_episodes(path), skip_bad=path.is_dir())
        for orphan in sorted(set(path.rglob(f"[!.]*{SUFFIX}")).difference(map(sidecar_of, paths))):
            survey._warn(InputError(orphan, "no episode has these labels", "Rename it after its own, or delete it."))
        return survey

    @property
    def errors_mm(self) -> NDArray[np.float32]:
        return _errors_mm(self._takes)

    def report(self) -> dict[str, Any]:
        takes, authors = self._takes, defaultdict[str, list[_Kept]](list)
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
            "unreadable": self._unreadable,
            "warnings": self._warnings,
        }

    def _add(self, episode: Episode) -> None:
        take = Take(episode)
        try:
            labels = labels_of(episode)
        except InputError as error:
            labels = recorded_labels(episode)
            self._unreadable.append({"file": str(sidecar_of(episode.path)), "error": str(error)})
        self._takes.append(_Kept(row := take.row(labels), take.clean_ticks, np.array(take.errors_mm, np.float32)))
        for name, ages_ms in take.ages_ms.items():
            self.ages_ms[name] += np.bincount(np.clip(ages_ms, 0, MAX_AGE_MS).astype(int), minlength=MAX_AGE_MS + 1)
        if take.cells and not loss(row):
            above, beside = self.coverage[row["rig"]]
            above.update({(x, y) for x, y, _ in take.cells})
            beside.update({(x, z) for x, _, z in take.cells})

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


def _pool(takes: list[_Kept]) -> dict[str, Any]:
    """Pool the ticks, so that a long take counts for more than a short one."""
    rows = [take.row for take in takes]
    duration_s, ticks = (sum(row[key] for row in rows) for key in ("duration_s", "ticks"))
    losses = Counter(why for row in rows if (why := loss(row)))
    return {
        "episodes": len(rows),
        "successes": sum(row["outcome"] == "success" for row in rows),
        "kept": sum(row["verdict"] == "keep" for row in rows),
        "usable": len(rows) - losses.total(),
        "losses": dict(losses.most_common()),
        **{key: sum(row[key] for row in rows) for key in ("interventions", "scene_resets")},
        **figures(duration_s, ticks, sum(take.clean_ticks for take in takes), _errors_mm(takes)),
    }


def _errors_mm(takes: list[_Kept]) -> NDArray[np.float32]:
    return np.concatenate([np.zeros(0, np.float32), *(take.errors_mm for take in takes)])
