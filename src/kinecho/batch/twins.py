"""A folder of retargeted takes. It holds one episode for each take, which keeps that take's labels."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kinecho.base.errors import InputError
from kinecho.base.files import writing
from kinecho.batch.making.jobs import check_unlabelled, delete_episode
from kinecho.batch.transfer import Transfer
from kinecho.episodes.analysis.verdict import Verdict, judge
from kinecho.episodes.copies import Origin, Recording, origin_of
from kinecho.episodes.labels import (
    correction,
    has_usable_labels,
    is_labelled_by_hand,
    is_rejected,
    labels_of,
    rejection_command,
    store,
    store_carried,
)
from kinecho.episodes.numbering import next_paths
from kinecho.episodes.provenance import PROVENANCE_FILE
from kinecho.episodes.reader import Episode
from kinecho.rig.rig import Rig


class Twin(NamedTuple):
    """A take's episode in the folder."""

    path: Path
    made: bool
    """False if an earlier run had made it already."""
    outcome: str
    verdict: str


class TwinFolder:
    """Makes and relabels twins. Episodes that were not retargeted from the take in hand are never touched."""

    def __init__(self, folder: Path, rig: Rig, *, overwrite: bool) -> None:
        self._folder = folder
        self._rig = rig
        self._overwrite = overwrite
        self._earlier: list[tuple[Origin, Path]] = []
        for path in sorted(folder.glob("*.mcap")):
            with suppress(InputError):  # What cannot be read is nobody's twin.
                episode = Episode(path)
                if episode.info.get("retargeted_from") and PROVENANCE_FILE not in episode.files:
                    self._earlier.append((origin_of(episode), path))

    def whole_twins(self, source: Recording | None) -> list[Path]:
        """Return the episodes in which earlier runs replayed a take. None is a recording that is no episode."""
        return [path for origin, path in self._earlier if source and origin.matches(source.as_origin)]

    def retire(self, source: Recording | None) -> list[Path]:
        """Delete those, since the take is now to be planned, and return them."""
        paths = self.whole_twins(source)
        if not self._overwrite:
            check_unlabelled(paths)
        for path in paths:
            delete_episode(path)
        return paths

    def update(self, source: Recording) -> Twin:
        """Make the take's episode, unless the one that is here was made in the same way."""
        earlier = self.whole_twins(source)
        if source.labels.keep is False:  # Before anything can fail, so that no export takes a rejected take's twin.
            for twin in earlier:  # The first release added a take again at every run.
                carry_rejection(twin)
        transfer = Transfer(source.path, source.labels, self._rig)
        path = earlier[0] if earlier else None
        if path is not None and not self._overwrite:
            current = _current(path, transfer)
            if current is not None:
                return _relabel(source, *current)
            if is_labelled_by_hand(path):
                cause = f"it was made from {source.path} in another way, and has been labelled since"
                cure = "Give -o another folder, or add --overwrite to replace it and every label but a redo."
                raise InputError(path, cause, cure)
        return self._make(source, transfer, path)

    def _make(self, source: Recording, transfer: Transfer, earlier: Path | None) -> Twin:
        """Record a twin, in the place of any earlier one. A redo that a person gave that one stays."""
        by_hand = earlier is not None and is_labelled_by_hand(earlier)
        rejected_by_hand = earlier is not None and by_hand and is_rejected(earlier)
        dropped = _labels_to_drop(earlier) if earlier is not None and by_hand else ""
        with TemporaryDirectory(prefix="kinecho-") as scratch:
            saved = transfer.record(Path(scratch))
            keep = False if rejected_by_hand else _carried_keep(source, saved.verdict)
            labels = correction(saved.path, {} if keep is None else {"keep": keep})
            path = earlier or self._reserve()
            # The labels go first, so that a kill cannot leave a rejected take without its label.
            if rejected_by_hand:
                store(path, labels)
            else:
                store_carried(path, labels)
            with saved.path.open("rb") as made, writing(path) as file:
                shutil.copyfileobj(made, file)
        words = _words(source, path, saved.verdict, keep)
        if dropped:
            words += f" The earlier one's labels were dropped: {dropped}."
        return Twin(path, made=True, outcome=saved.outcome, verdict=words)

    def _reserve(self) -> Path:
        """Create an empty file under the next free number."""
        paths = next_paths(self._folder)
        while True:
            path = next(paths)
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                return path


def carry_rejection(twin: Path) -> None:
    """Label a twin redo, unless a person has given it a keep or a redo of its own."""
    if not is_labelled_by_hand(twin):
        store_carried(twin, correction(twin, {"keep": False}, clear=True))
    elif has_usable_labels(twin) and labels_of(Episode(twin)).keep is None:
        store(twin, correction(twin, {"keep": False}))


def drop_carried_labels(twin: Path) -> None:
    """Undo `carry_rejection`, unless a person has labelled the twin."""
    if not is_labelled_by_hand(twin):
        store_carried(twin, None)


def _relabel(source: Recording, episode: Episode, verdict: Verdict) -> Twin:
    """Follow the source's label, except where a person has given the twin one of its own."""
    path = episode.path
    keep = _carried_keep(source, verdict)
    changes = {} if keep is None else {"keep": keep}
    if not is_labelled_by_hand(path):
        store_carried(path, correction(path, changes, clear=True))
    elif changes and labels_of(episode).keep is None:
        store(path, correction(path, changes))
    labels = labels_of(episode)
    return Twin(path, made=False, outcome=labels.outcome, verdict=_words(source, path, verdict, labels.keep))


def _labels_to_drop(twin: Path) -> str:
    """List the corrections to a twin that do not outlast making it again."""
    if not has_usable_labels(twin):
        return "they could not be read"
    labels = labels_of(Episode(twin))
    values = {key: getattr(labels, key) for key in labels.corrected}
    return ", ".join(f"{key} {value!r}" for key, value in values.items() if value is not False)


def _current(path: Path, transfer: Transfer) -> tuple[Episode, Verdict] | None:
    """Return an earlier twin and its verdict, if it is whole and making it again would change nothing."""
    with suppress(InputError):
        episode = Episode(path)
        verdict = judge(episode)
        if transfer.gave(episode):
            return episode, verdict
    return None


def _carried_keep(source: Recording, verdict: Verdict) -> bool | None:
    """A rejection always carries over. A keep excuses the faults that the person saw, and not those of the new rig."""
    if not source.labels.keep:
        return source.labels.keep
    excused = {finding.cause for finding in judge(Episode(source.path)).findings}
    return True if excused.issuperset(finding.cause for finding in verdict.findings) else None


def _words(source: Recording, twin: Path, verdict: Verdict, keep: bool | None) -> str:
    text = verdict.overruled_by(keep).text
    if keep and source.labels.keep is False:
        return f"{text} The old take is labelled redo. To reject this one too, run `{rejection_command(twin)}`."
    if keep is None and source.labels.keep:
        return f"{text} The label keep was not carried over, since the old take did not have this fault."
    return text
