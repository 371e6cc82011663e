"""`kinecho.label`: correcting the labels of some episodes, all or none."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.outputs import check_writable
from kinecho.episodes.copies import read_recording, read_to_end
from kinecho.episodes.labels import Labels, correction, has_usable_labels, is_rejected, sidecar_of, store
from kinecho.episodes.reader import PathLike, as_paths, find_episodes
from kinecho.human.work.ranges import Corrected


@dataclass(frozen=True, slots=True)
class Labelled:
    """One episode's labels as they now are."""

    path: Path
    labels: Labels | None
    """None if the episode is damaged."""
    damage: InputError | None = None


def label(
    episodes: PathLike | Iterable[PathLike],
    *,
    outcome: Corrected | None = None,
    task: str | None = None,
    operator: str | None = None,
    keep: bool | None = None,
    clear: bool = False,
    overwrite: bool = False,
) -> list[Labelled]:
    """Correct the labels of episodes, or of folders of them, and return each one's labels.

    Corrections add up in a small file beside an episode, which itself never changes. `keep` overrules the verdict,
    and `keep=False` also works on a damaged file. `clear` drops every earlier correction. `overwrite` replaces a file
    of labels that is damaged, or was made for another recording. Every file is checked before any is changed.
    """
    for name, value in (("clear", clear), ("overwrite", overwrite)):
        if not isinstance(value, bool):
            raise InputError(name, f"{value!r:.60} is neither True nor False", "Give one of those.")
    given = {"outcome": outcome, "task": task, "operator": operator, "keep": keep}
    changes = {key: value for key, value in given.items() if value is not None}
    writes = bool(changes) or clear
    sidecars = {}
    for file_or_folder in as_paths(episodes):
        for path in find_episodes(file_or_folder):
            _check_readable(path, changes)
            replaces_bad_labels = overwrite and bool(changes) and not has_usable_labels(path)
            sidecars[path] = correction(path, changes, clear=clear or replaces_bad_labels)
            if writes:
                check_writable(sidecar_of(path))
    if writes:
        for path, sidecar in sidecars.items():
            store(path, sidecar)
    return [_labelled(path) for path in sidecars]


def _check_readable(path: Path, changes: dict[str, str | bool]) -> None:
    """Raise for a damaged episode, unless it is only being looked at, or will be labelled redo afterwards."""
    stays_rejected = "keep" not in changes and is_rejected(path)
    may_be_damaged = not changes or changes.get("keep") is False or stays_rejected
    if not (may_be_damaged and path.suffix.lower() == ".mcap" and path.is_file()):
        read_to_end(path)


def _labelled(path: Path) -> Labelled:
    try:
        return Labelled(path, read_recording(path).labels)
    except InputError as error:
        return Labelled(path, None, error)
