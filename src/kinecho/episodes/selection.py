"""Which takes of a collection are kept, and why the others are not. The report and an export both ask here."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kinecho.base.errors import InputError
from kinecho.episodes.analysis.findings import Cause
from kinecho.episodes.analysis.kept import kept_outcome
from kinecho.episodes.analysis.verdict import Verdict, judge
from kinecho.episodes.copies import OriginIndex, Recording, dispute_error, distinct_takes
from kinecho.episodes.labels import is_labelled_by_hand, is_rejected, rejection_command
from kinecho.episodes.reader import Episode

VerdictChoice = Literal["keep", "redo", "any"]
ScriptedChoice = Literal["include", "exclude", "only"]
_ONCE = "Each take is exported once."


@dataclass(frozen=True, slots=True, kw_only=True)
class Criteria:
    """Which takes are wanted. The defaults give the kept ones."""

    outcomes: tuple[str, ...] = ()
    """By default the successes, or the unlabelled takes where none has been called a success or a failure."""
    verdict: VerdictChoice = "keep"
    scripted: ScriptedChoice | None = None
    """By default, scripted takes are chosen only where there are no others."""
    twins: bool = False
    """Whether a take may be chosen beside its own retargeted twins."""
    forgive_idling: bool = False
    """Whether a take whose only fault is idling counts as a keep."""


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A file that was not chosen, with the reason and the way to bring it in."""

    path: Path
    cause: str
    cure: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """The little that is remembered of each episode in order to choose among them."""

    recording: Recording
    judged: Verdict
    """Before any label overrules it."""
    scripted: bool
    unfit: LeftOut | None = None
    """Why no criteria could let it in."""

    @property
    def path(self) -> Path:
        """Its file."""
        return self.recording.path

    @property
    def outcome(self) -> str:
        """After any correction."""
        return self.recording.labels.outcome

    @property
    def verdict(self) -> Verdict:
        """After any correction."""
        return self.judged.overruled_by(self.recording.labels.keep)

    @property
    def only_idles(self) -> bool:
        """Whether idling is all that is wrong with it, and no label overrules that."""
        causes = {finding.cause for finding in self.judged.findings}
        return self.recording.labels.keep is None and causes == {Cause.IDLING}


Sorted = tuple[list[Candidate], list[LeftOut]]


def read_candidate(
    path: Path, *, skip_damaged: bool = False, read: Callable[[Path], Candidate] | None = None
) -> Candidate | LeftOut:
    """Judge one file. One that cannot be read is bad input, unless the user has said to leave it out.

    `read` takes the place of the judging.
    """
    try:
        return (read or _read)(path)
    except InputError as error:
        cause = error.cause if error.place == str(path) else f"{error.place}: {error.cause}"
        if is_rejected(path):
            return LeftOut(path, f"it is labelled redo, and {cause}", error.cure)
        if skip_damaged:
            return LeftOut(path, cause, error.cure)
        if not path.is_file():
            raise
        way = "add --skip-damaged"
        if error.place.startswith(str(path)):  # Otherwise the fault is in its labels, which cannot take another.
            way += f", or run `{rejection_command(path)}`"
        raise InputError(error.place, error.cause, f"{error.cure} To export the rest without it, {way}.") from None


def choose(files: Iterable[Candidate | LeftOut], criteria: Criteria) -> Sorted:
    """Return the takes that meet the criteria, and every other file with its reason."""
    takes: list[Candidate] = []
    left_out: list[LeftOut] = []
    for entry in files:
        if isinstance(entry, LeftOut):
            left_out.append(entry)
        else:
            takes.append(entry)
    for step in (_once_each, _fit, _of_one_kind, _passing, _without_twins):
        takes, dropped = step(takes, criteria)
        left_out += dropped
    return takes, sorted(left_out, key=lambda entry: entry.path)


def nothing_left(place: object, left_out: Iterable[LeftOut]) -> InputError:
    """Explain an empty choice by the cure that would bring most takes back."""
    takes = list(left_out)
    curable = [take for take in takes if take.cure != _ONCE] or takes
    ((cure, _),) = Counter(take.cure for take in curable).most_common(1)
    first = next(take for take in takes if take.cure == cure)
    others = f", and {len(takes) - 1} more" if len(takes) > 1 else ""
    return InputError(place, f"there is nothing to export: {first.path.name} is left out ({first.cause}){others}", cure)


def _read(path: Path) -> Candidate:
    episode = Episode(path)
    verdict = judge(episode)
    unfit = None
    if not episode.info or not episode.has_ticks():
        unfit = LeftOut(path, "it was cut short before its first tick", "Record it again.")
    elif not episode.joint_names:
        command = f"kinecho retarget {shlex.quote(str(path.parent))} --rig RIG -o OUT"
        cure = f"Run `{command}`, and export OUT. Or export the person alone, with --person."
        unfit = LeftOut(path, "it holds a person's motion, and no robot's", cure)
    return Candidate(recording=Recording.of(episode), judged=verdict, scripted=episode.scripted, unfit=unfit)


def _once_each(takes: list[Candidate], _: Criteria) -> Sorted:
    """Drop copies, and the twins of a take that a person has rejected since they were made."""
    by_path = {take.path: take for take in takes}
    distinct = distinct_takes([take.recording for take in takes])
    originals = [take.recording for take in distinct if not take.recording.is_twin]
    rejected = OriginIndex(recording for recording in originals if recording.labels.keep is False)
    kept = []
    dropped = []
    for take in distinct:
        recording = take.recording
        dropped += [LeftOut(copy, f"it is a copy of {recording.path}", _ONCE) for copy in take.copies]
        source = _overruling_source(recording, rejected)
        if take.dispute:
            dropped.append(LeftOut(recording.path, take.dispute, dispute_error(take).cure))
        elif source is not None:
            cause = f"it was retargeted from {source}, which is labelled redo"
            dropped.append(LeftOut(recording.path, cause, "To export it, give it `kinecho label --keep`."))
        else:
            kept.append(replace(by_path[recording.path], recording=recording))
    return kept, dropped


def _overruling_source(recording: Recording, rejected: OriginIndex) -> Path | None:
    """Return the rejected take that a twin came from, unless the twin is labelled redo too, or keep by hand."""
    keep = recording.labels.keep
    if not recording.is_twin or keep is False or (keep and is_labelled_by_hand(recording.path)):
        return None
    among_these = rejected.of(recording.origin)
    return among_these[0].path if among_these else recording.rejected_source


def _fit(takes: list[Candidate], _: Criteria) -> Sorted:
    return [take for take in takes if not take.unfit], [take.unfit for take in takes if take.unfit]


def _of_one_kind(takes: list[Candidate], criteria: Criteria) -> Sorted:
    """Scripted takes never join the others unasked, nor stand in for them when none of those passes."""
    choice = criteria.scripted
    if choice is None:
        choice = "only" if all(take.scripted for take in takes) else "exclude"
    kept = []
    dropped = []
    for take in takes:
        if take.scripted and choice == "exclude":
            dropped.append(LeftOut(take.path, "it is scripted", "To export it, add --scripted include."))
        elif not take.scripted and choice == "only":
            dropped.append(LeftOut(take.path, "it is not scripted", "To export it, use --scripted include."))
        else:
            kept.append(take)
    return kept, dropped


def _passing(takes: list[Candidate], criteria: Criteria) -> Sorted:
    """Keep the takes whose outcome and verdict are the wanted ones."""
    outcomes = criteria.outcomes or (kept_outcome(take.outcome for take in takes),)
    kept = []
    dropped = []
    for take in takes:
        causes = []
        flags = []
        if take.outcome not in outcomes and "any" not in outcomes:
            if take.outcome == "interrupted":
                causes.append("it was interrupted, or its file was cut short")
            else:
                causes.append(f"its outcome is {take.outcome}")
            flags.append(f"--outcome {take.outcome}")
        keep = take.verdict.keep or (criteria.forgive_idling and take.only_idles)
        if criteria.verdict == ("redo" if keep else "keep"):
            text = take.verdict.text
            causes.append(f"its verdict is {text[0].lower()}{text[1:].rstrip('.')}")
            flags.append("--trim-idle" if take.only_idles and not keep else "--verdict any")
        if causes:
            dropped.append(LeftOut(take.path, ", and ".join(causes), f"To export it, add {' '.join(flags)}."))
        else:
            kept.append(take)
    return kept, dropped


def _without_twins(takes: list[Candidate], criteria: Criteria) -> Sorted:
    """Of a take and its retargeted twins on one rig, keep the take itself, or else the first twin."""
    if criteria.twins:
        return takes, []
    seen = OriginIndex(take.recording for take in takes if not take.recording.is_twin)
    kept = []
    dropped = []
    for take in takes:
        if take.recording.is_twin:
            same = [other for other in seen.of(take.recording.origin) if other.rig == take.recording.rig]
            if same:
                cause = f"it is the same take as {same[0].path}, retargeted"
                dropped.append(LeftOut(take.path, cause, "To export both, add --twins."))
                continue
            seen.add(take.recording)
        kept.append(take)
    return kept, dropped
