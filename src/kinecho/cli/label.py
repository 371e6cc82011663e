"""`kinecho label`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from kinecho.base.errors import InputError

if TYPE_CHECKING:
    from kinecho.episodes.labelling import Labelled


def label(
    *episodes: Path,
    outcome: Literal["success", "failure", "aborted", "unlabelled"] | None = None,
    task: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    operator: str | None = None,
    keep: bool = False,
    redo: bool = False,
    start: Annotated[str | None, Parameter(name="--from")] = None,
    to: str | None = None,
    clear: bool = False,
    overwrite: bool = False,
) -> int:
    """Correct episodes' labels, or with no option show them. Corrections go beside an episode, which never changes.

    Parameters
    ----------
    episodes
        Episodes, or folders of them.
    outcome
        How the take really ended.
    task
        What the operator was doing, in words.
    operator
        Who made it.
    keep
        Keep it, whatever its verdict.
    redo
        Reject it, whatever its verdict. This also works on a damaged file, which exports then leave out.
    start
        Label only from this time on, in seconds or as M:SS or H:MM:SS. In a recording of a person, of any kind, --keep
        then makes the range one cycle, and --redo leaves it out.
    to
        Label only up to this time.
    clear
        Drop every earlier correction, or those of the range.
    overwrite
        Replace a file of labels that is damaged, or was made for another recording.
    """
    from kinecho.episodes.labelling import label

    if keep and redo:
        raise InputError("--redo", "it contradicts --keep", "Leave out one of them.")
    results = label(
        episodes,
        outcome=outcome,
        task=task,
        operator=operator,
        keep=keep if keep or redo else None,
        from_s=_seconds("--from", start),
        to_s=_seconds("--to", to),
        clear=clear,
        overwrite=overwrite,
    )
    usable = [_show(result) for result in results]
    return 0 if all(usable) or clear else 2


def _seconds(flag: str, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(?:(?:(\d{1,3}):)?(\d{1,5}):)?(\d{1,9}(?:\.\d*)?|\.\d+) ?s?", text.strip())
    if match is None:
        raise InputError(flag, f"{text!r:.40} is no time", "Give seconds, as in 75.5, or minutes too, as in 1:15.5.")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return 3600.0 * hours + 60.0 * minutes + seconds


def _show(result: "Labelled") -> bool:
    """Print an episode's labels. Return False if it is damaged and nobody has rejected it."""
    from kinecho.base.console import plain
    from kinecho.episodes.labels import is_rejected, rejection_command

    path = result.path
    labels = result.labels
    if labels is not None:
        overruled = {True: ", keep", False: ", redo", None: ""}[labels.keep]
        corrected = f" (corrected: {', '.join(labels.corrected)})" if labels.corrected else ""
        print(plain(f"{path}: {labels.outcome}{overruled}, by {labels.operator!r}, task {labels.task!r}{corrected}"))
        for each in labels.ranges:
            words = [{True: "one cycle", False: "left out", None: ""}[each.keep], each.outcome]
            words.append("" if each.task is None else f"task {each.task!r}")
            print(plain(f"  {each.start_s:.2f} to {each.end_s:.2f} s: {', '.join(filter(None, words))}"))
        return True
    if result.damage and is_rejected(path):
        print(plain(f"{path}: redo, and {result.damage.cause}."))
        return True
    cure = f"To leave it out of exports, run `{rejection_command(path)}`."
    print(plain(f"kinecho: {result.damage} {cure}"), file=sys.stderr)
    return False
