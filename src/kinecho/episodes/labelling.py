"""`kinecho.label`: correcting the labels of some episodes, all or none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.outputs import check_writable
from kinecho.base.schema import validate
from kinecho.episodes.copies import read_recording, read_to_end
from kinecho.episodes.labels import (
    SUFFIX,
    Labels,
    corrected,
    correction,
    has_usable_labels,
    is_rejected,
    ranges_of,
    sidecar_of,
    store,
)
from kinecho.episodes.reader import Episode, PathLike, as_paths, find_episodes
from kinecho.human.formats.hand_clips import SUFFIXES, VIDEO_SUFFIXES
from kinecho.human.formats.times import MAX_DURATION_S
from kinecho.human.work.ranges import SAID, Corrected, Range, with_range, without

_UNLABELLED = Labels("unlabelled", task="", operator="")
_OTHER_RECORDINGS = (".bvh", *SUFFIXES, *VIDEO_SUFFIXES)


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
    from_s: float | None = None,
    to_s: float | None = None,
    clear: bool = False,
    overwrite: bool = False,
) -> list[Labelled]:
    """Correct the labels of episodes, or of folders of them, and return each one's labels.

    Corrections add up in a small file beside an episode, which itself never changes. `keep` overrules the verdict,
    and `keep=False` also works on a damaged file. `clear` drops every earlier correction. `overwrite` replaces a file
    of labels that is damaged, or was made for another recording. Every file is checked before any is changed.

    With `from_s` or `to_s`, all of that holds only for this range of one recording, which may be of any kind that
    `retarget` reads. `keep=True` then makes the range one cycle, and `keep=False` leaves it out.
    """
    for name, value in (("clear", clear), ("overwrite", overwrite)):
        if not isinstance(value, bool):
            raise InputError(name, f"{value!r:.60} is neither True nor False", "Give one of those.")
    given = {"outcome": outcome, "task": task, "operator": operator, "keep": keep}
    changes = {key: value for key, value in given.items() if value is not None}
    writes = bool(changes) or clear
    paths = [path for file_or_folder in as_paths(episodes) for path in find_episodes(file_or_folder)]
    has_range = from_s is not None or to_s is not None
    if has_range and len(paths) > 1:
        raise InputError(paths[1], "a range of time belongs to one recording, and this is a second", "Name one file.")
    sidecars = {}
    for path in paths:
        replaces_bad_labels = overwrite and bool(changes) and not has_usable_labels(path)
        if has_range:
            span = _checked_range(path, from_s, to_s, changes, clear=clear)
            sidecars[path] = range_correction(path, [span], clear=clear, afresh=replaces_bad_labels)
        else:
            _check_readable(path, changes)
            sidecars[path] = correction(path, changes, clear=clear or replaces_bad_labels)
        if writes:
            check_writable(sidecar_of(path))
    if writes:
        for path, sidecar in sidecars.items():
            store(path, sidecar)
    return [_labelled(path) for path in sidecars]


def range_correction(path: Path, spans: Iterable[Range], *, clear: bool = False, afresh: bool = False) -> str | None:
    """Return a recording's sidecar with these ranges added in turn.

    `clear` first drops what was said of their times, and `afresh` drops every earlier correction.
    """
    ranges = [] if afresh else list(ranges_of(path))
    for span in spans:
        if clear:
            ranges = without(ranges, span.start_s, span.end_s, SAID)
        ranges = with_range(ranges, span)
    return correction(path, {"ranges": ranges}, clear=afresh)


def _checked_range(
    path: Path, from_s: float | None, to_s: float | None, changes: Mapping[str, object], *, clear: bool
) -> Range:
    """A range with no start begins with the recording, and one with no end goes on to its end."""
    if not changes and not clear:
        raise InputError(path, "nothing is said of this range", "Add --keep, --redo, --task, --outcome or --clear.")
    if "operator" in changes:
        raise InputError(path, "a whole recording has one operator", "Label that by itself, with no range.")
    length_s = MAX_DURATION_S
    if _is_episode(path):
        episode = Episode(path)
        if episode.joint_names and changes not in ({}, {"keep": False}):
            cause = "a robot's episode is not cut into cycles, so a range of it can only be left out"
            raise InputError(path, cause, "Use --redo, or label the whole episode.")
        length_s = _length_s(episode)
    times = {"start_s": 0.0 if from_s is None else from_s, "end_s": length_s if to_s is None else to_s}
    cure = "Give seconds from the recording's start."
    if isinstance(from_s, int | float) and not 0.0 <= from_s < length_s:
        lasts = f", which lasts {length_s:.1f} s" if _is_episode(path) else ""
        raise InputError(path, f"the range starts at {from_s:g} s, outside the recording{lasts}", cure)
    return validate(Range, {**times, **changes}, path, cure)


def _length_s(episode: Episode) -> float:
    times_ns = (entry.message.log_time for entry in episode.entries(cameras=()))
    first_ns = next(times_ns, 0)
    return (max(times_ns, default=first_ns) - first_ns) / 1e9 + episode.period_s


def _is_episode(path: Path) -> bool:
    """Return False for another kind of recording, such as a clip, which only its own reader can check."""
    return path.suffix.lower() == ".mcap" or not path.is_file()


def _check_readable(path: Path, changes: dict[str, str | bool]) -> None:
    """Raise for a damaged episode, unless it is only being looked at, or will be labelled redo afterwards."""
    is_clip = path.suffix.lower() in _OTHER_RECORDINGS and not path.name.endswith(SUFFIX)
    if not _is_episode(path) and (is_clip or sidecar_of(path).exists()):
        return
    stays_rejected = "keep" not in changes and is_rejected(path)
    may_be_damaged = not changes or changes.get("keep") is False or stays_rejected
    if not (may_be_damaged and path.suffix.lower() == ".mcap" and path.is_file()):
        read_to_end(path)


def _labelled(path: Path) -> Labelled:
    try:
        if not _is_episode(path):
            return Labelled(path, corrected(_UNLABELLED, path))
        return Labelled(path, read_recording(path).labels)
    except InputError as error:
        return Labelled(path, None, error)
