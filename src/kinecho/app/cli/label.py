"""`kinecho label`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from kinecho.base.errors import InputError


def label(
    *episodes: Path,
    outcome: Literal["success", "failure", "aborted", "unlabelled"] | None = None,
    task: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    operator: str | None = None,
    keep: bool = False,
    redo: bool = False,
    clear: bool = False,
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
        Reject it, whatever its verdict.
    clear
        Drop every earlier correction.
    """
    from kinecho.app.terminal import plain
    from kinecho.episodes.labels import correction, labels_of, store
    from kinecho.episodes.reader import Episode, find_episodes

    if not episodes:
        raise InputError("label", "no episode is named", "Name one, such as episodes/episode_00001.mcap.")
    if keep and redo:
        raise InputError("--redo", "it contradicts --keep", "Leave out one of them.")
    given = {"outcome": outcome, "task": task, "operator": operator, "keep": keep if keep or redo else None}
    changes = {key: value for key, value in given.items() if value is not None}
    sidecars = {}
    for path in (path for name in episodes for path in find_episodes(name)):  # All are checked before any is changed.
        Episode(path)
        sidecars[path] = correction(path, changes, clear=clear)
    for path, sidecar in sidecars.items() if changes or clear else ():
        store(path, sidecar)
    for path in sidecars:
        episode = Episode(path)
        for _ in episode.stream(ticks=False, cameras=()):  # The outcome is at the end.
            pass
        now = labels_of(episode)
        overruled = {True: ", keep", False: ", redo", None: ""}[now.keep]
        corrected = f" (corrected: {', '.join(now.corrected)})" if now.corrected else ""
        print(plain(f"{path}: {now.outcome}{overruled}, by {now.operator!r}, task {now.task!r}{corrected}"))
    return 0
