"""Sorting the files that `retarget --rig` is given: each take once, and whether it is planned or replayed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.outputs import checksum
from kinecho.batch.corpus.search import find_clips
from kinecho.batch.jobs.source import CLIP_SUFFIXES
from kinecho.batch.making.jobs import LEDGER
from kinecho.batch.shifts.station import STATION_FILE
from kinecho.episodes.copies import (
    ID_LENGTH,
    OriginIndex,
    Recording,
    dispute_error,
    distinct_takes,
    read_recording,
)
from kinecho.episodes.labels import SUFFIX, is_rejected
from kinecho.episodes.provenance import PROVENANCE_FILE, read_provenance
from kinecho.episodes.reader import Episode, find_episodes
from kinecho.episodes.yields import YIELD_FILE
from kinecho.rig.rig import Rig


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """A recording of a person at work, which is to be planned."""

    path: Path
    id: str
    is_rejected: bool
    take: Recording | None = None
    """If it is an episode."""


@dataclass(slots=True)
class Sources:
    """The files that can be used, and what is wrong with the others."""

    planned: list[Source] = field(default_factory=list)
    replayed: list[Recording] = field(default_factory=list)
    """Takes whose operator watched a robot, or whose motion is no work of the hands."""
    errors: list[InputError] = field(default_factory=list)


def sort_sources(inputs: Sequence[Path], out: Path, rig: Rig, *, live: bool, say: Callable[[str], None]) -> Sources:
    """Find the recordings. With `live`, every episode is replayed. `say` hears of the copies that are left out."""
    paths = _find(inputs, out, say)
    sources = Sources()
    episodes = [path for path in paths if path.suffix.lower() == ".mcap"]
    for take in _once_each(_read(episodes, sources, say), sources, say):
        try:
            if _is_replayed(Episode(take.path), rig) or live:
                sources.replayed.append(take)
            else:
                is_redo = take.labels.keep is False
                sources.planned.append(Source(path=take.path, id=take.origin.id, is_rejected=is_redo, take=take))
        except InputError as error:
            sources.errors.append(error)
    seen: dict[str, Path] = {}
    for path in (path for path in paths if path.suffix.lower() != ".mcap"):
        file_id = checksum(path)[:ID_LENGTH]
        if live or rig.follows_body:
            cure = f"To play it as it is, run `kinecho run {rig.place} --input FILE --fast --record DIR`."
            cause = "--live replays only episodes" if live else "a rig that follows a whole body plans no work"
            sources.errors.append(InputError(path, cause, cure))
        elif file_id and seen.setdefault(file_id, path) != path:
            say(f"Left out {path}: it is a copy of {seen[file_id]}.")
        else:
            sources.planned.append(Source(path=path, id=file_id, is_rejected=is_rejected(path)))
    return sources


def _is_replayed(episode: Episode, rig: Rig) -> bool:
    provenance = read_provenance(episode.files, episode.path)
    if provenance is not None:
        cause = f"its motion was planned for {episode.info.get('rig')}, from {provenance.source}"
        raise InputError(episode.path, cause, "Retarget the recording that it first came from.")
    spec = episode.attached("source.json")
    is_hand_work = not spec.get("joints") and "body" not in spec.get("sides", ())
    return bool(episode.joint_names) or rig.follows_body or not is_hand_work


def _find(inputs: Sequence[Path], out: Path, say: Callable[[str], None]) -> list[Path]:
    """If OUT lies inside a folder that is searched, what it holds is no input."""
    real_out = out.resolve()
    paths: list[Path] = []
    for given in inputs:
        found = _in_folder(given, real_out, say) if given.is_dir() else [given]
        if not found:
            cure = f"Recordings end in .mcap, {', '.join(CLIP_SUFFIXES)}. Name a video by itself."
            raise InputError(given, "it holds no recordings", cure)
        paths += found
    if not paths:
        raise InputError("kinecho retarget", "no recording was named", "Give some, or a folder of them.")
    episodes = [path for path in paths if path.suffix.lower() == ".mcap"]
    if any(real_out in (path.resolve().parent, path.parent.resolve()) for path in episodes):
        cause = "the old takes are here, and the new ones would be mixed with them"
        raise InputError(out, cause, "Name another folder.")
    return list(dict.fromkeys(paths))


def _in_folder(folder: Path, real_out: Path, say: Callable[[str], None]) -> list[Path]:
    """Return a folder's episodes, or if it has none, its clips. Beside episodes, other files are seldom recordings.

    Episodes that were planned from its recordings do not count, so that the same command can be run again.
    """
    episodes = find_episodes(folder) if any(folder.rglob("[!.]*.mcap")) else []
    if folder.resolve() in real_out.parents:
        episodes = [path for path in episodes if path.parent.resolve() != real_out or not _is_twin(path)]
    if recorded := [path for path in episodes if not _is_planned(path)]:
        return recorded
    notes: list[str] = []
    clips = sorted(find_clips(folder, lambda inner: inner == folder or inner.resolve() != real_out, notes))
    for note in notes:
        say(note)
    clips = [path for path in clips if not path.name.endswith(SUFFIX) and not _is_bookkeeping(path)]
    return clips or episodes


def _is_bookkeeping(path: Path) -> bool:
    """Return whether `retarget` or `report` wrote this file beside planned episodes."""
    return (path.parent / LEDGER).exists() and (path.name in (YIELD_FILE, STATION_FILE) or path.stem == "report")


def _is_planned(path: Path) -> bool:
    try:
        return PROVENANCE_FILE in Episode(path).files
    except InputError:
        return False


def _is_twin(path: Path) -> bool:
    try:
        return bool(Episode(path).info.get("retargeted_from"))
    except InputError:
        return False


def _read(paths: list[Path], sources: Sources, say: Callable[[str], None]) -> list[Recording]:
    """Return those that can be read. One that a person has rejected already is no error."""
    recordings = []
    for path in paths:
        try:
            recordings.append(read_recording(path))
        except InputError as error:
            if is_rejected(path):
                say(f"Left out {path}: it is labelled redo, and {error.cause}.")
            else:
                sources.errors.append(error)
    return recordings


def _once_each(recordings: list[Recording], sources: Sources, say: Callable[[str], None]) -> list[Recording]:
    """Name the copies and the twins, and return the takes that are left."""
    distinct = distinct_takes(recordings)
    seen = OriginIndex(take.recording for take in distinct if not take.recording.is_twin)
    takes = []
    for take in distinct:
        recording = take.recording
        for copy in take.copies:
            say(f"Left out {copy}: it is a copy of {recording.path}.")
        if recording.is_twin:
            if same := seen.of(recording.origin):
                say(f"Left out {recording.path}: it is the same take as {same[0].path}, retargeted.")
                continue
            seen.add(recording)
        if take.dispute:
            sources.errors.append(dispute_error(take))
        else:
            takes.append(recording)
    return takes
