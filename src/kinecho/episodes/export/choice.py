"""Which takes go into a dataset, and why the others do not."""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.episodes.export.options import ExportOptions
from kinecho.episodes.findings import Cause
from kinecho.episodes.labels import labels_of
from kinecho.episodes.reader import Episode
from kinecho.episodes.verdict import judge


@dataclass(frozen=True, slots=True)
class LeftOut:
    path: Path
    cause: str
    cure: str


@dataclass(frozen=True, slots=True)
class Take:
    """The little that is remembered of each episode."""

    path: Path
    outcome: str
    task: str
    operator: str
    keep: bool
    verdict: str
    only_idles: bool
    """Whether trimming would cure all that the verdict found."""
    setup: int
    """The same for takes whose rig had the same settings, and was as real. They share their delays."""
    unfit: LeftOut | None
    """Why no filter could let it in."""


def survey(path: Path, options: ExportOptions) -> Take:
    episode = Episode(path)
    verdict, unfit = judge(episode), None
    labels = labels_of(episode)
    if not episode.info or next(episode.ticks(), None) is None:
        unfit = LeftOut(path, "it was cut short before its first tick", "Record it again.")
    elif not episode.joint_names:
        command = f"kinecho retarget {shlex.quote(str(path.parent))} --rig RIG -o OUT"
        unfit = LeftOut(path, "it holds a person's motion, and no robot's", f"Run `{command}`, and export OUT.")
    only_idles = labels.keep is None and {finding.cause for finding in verdict.findings} == {Cause.IDLING}
    keep, text = verdict.keep or (options.trim_idle and only_idles), verdict.text
    if labels.keep is not None:
        keep, text = labels.keep, f"{'Keep' if labels.keep else 'Redo'}, as its label says."
    setup = hash((episode.info.get("robot"), episode.files.get("rig.json")))
    task = labels.task or options.task
    return Take(path, labels.outcome, task, labels.operator, keep, text, only_idles, setup, unfit)


def choose(takes: list[Take], options: ExportOptions) -> tuple[list[Take], list[LeftOut]]:
    labelled = any(take.outcome in ("success", "failure") and not take.unfit for take in takes)
    outcomes = options.outcomes or ("success" if labelled else "unlabelled",)
    chosen, left_out = [], []
    for take in takes:
        causes, flags = [], []
        if take.outcome not in outcomes and "any" not in outcomes:
            cut = take.outcome == "interrupted"
            causes += ["it was interrupted, or its file was cut short" if cut else f"its outcome is {take.outcome}"]
            flags += [f"--outcome {take.outcome}"]
        if options.verdict == ("redo" if take.keep else "keep"):
            causes += [f"its verdict is {take.verdict[0].lower()}{take.verdict[1:].rstrip('.')}"]
            flags += ["--trim-idle" if take.only_idles and not take.keep else "--verdict any"]
        if take.unfit:
            left_out.append(take.unfit)
        elif causes:
            left_out.append(LeftOut(take.path, ", and ".join(causes), f"To export it, add {' '.join(flags)}."))
        else:
            chosen.append(take)
    return chosen, left_out


def nothing_left(place: Path, left_out: Iterable[LeftOut]) -> InputError:
    """Explain an empty export by the cure that would bring most takes back."""
    takes = list(left_out)
    ((cure, _),) = Counter(take.cure for take in takes).most_common(1)
    first = next(take for take in takes if take.cure == cure)
    others = f", and {len(takes) - 1} more" if len(takes) > 1 else ""
    return InputError(place, f"there is nothing to export: {first.path.name} is left out ({first.cause}){others}", cure)
