"""Finding the files that hold one and the same take, so that nothing counts it twice.

A copy has the same bytes as another file. A twin was made from a take, or a stretch of one, by `retarget --rig`.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.episodes.labels import Labels, fingerprint, is_rejected, labels_of
from kinecho.episodes.provenance import Provenance
from kinecho.episodes.reader import Episode

ID_LENGTH = 16
_ORIGIN = re.compile(
    r"(?P<rig>.*?): .*, (?P<started>[^ ]+)"
    r"(?: \(take (?P<id>[0-9a-f]+)(?: from (?P<from>-?\d+\.\d+) to (?P<to>-?\d+\.\d+) s)?\))?",
    re.DOTALL,
)
_SHARED_S = 0.1
"""Neighbouring cycles of one recording have less than this in common."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Names the take that was first recorded, however often it has been retargeted since."""

    rig: str
    started: str
    id: str
    """The start of its fingerprint. Twins from the first release have none."""
    from_s: float = -math.inf
    to_s: float = math.inf
    """The stretch of it that a twin holds."""

    def matches(self, other: "Origin") -> bool:
        """Return whether both name the same take."""
        if self.id and other.id:
            return self.id == other.id
        return (self.rig, self.started) == (other.rig, other.started)

    def overlaps(self, other: "Origin") -> bool:
        """Return whether both hold some of the same time, supposing that they name the same take."""
        return min(self.to_s, other.to_s) - max(self.from_s, other.from_s) > _SHARED_S


@dataclass(frozen=True, slots=True)
class Recording:
    """The little that is needed to tell which take a file holds."""

    path: Path
    fingerprint: str
    rig: str
    started: str
    is_twin: bool
    origin: Origin
    labels: Labels
    rejected_source: Path | None
    """For a twin, the take that it was made from, if that is where it was and is now labelled redo."""

    @property
    def as_origin(self) -> Origin:
        """What a twin that is made from this file says of it."""
        return Origin(self.rig, self.started, self.origin.id or self.fingerprint[:ID_LENGTH])

    @staticmethod
    def of(episode: Episode, labels: Labels | None = None) -> "Recording":
        """Describe an episode that has been read to its end. By default, its labels are read from beside it."""
        info = episode.info
        return Recording(
            path=episode.path,
            fingerprint=fingerprint(episode.path),
            rig=info.get("rig", ""),
            started=info.get("started", ""),
            is_twin=bool(info.get("retargeted_from")),
            origin=origin_of(episode),
            labels=labels or labels_of(episode),
            rejected_source=_rejected_source(episode),
        )


@dataclass(frozen=True, slots=True)
class Distinct:
    """A take, and the other files that hold it."""

    recording: Recording
    """Its labels have the corrections of all of its copies."""
    copies: list[Path]
    dispute: str
    """What its copies' corrections disagree about, if anything. Nobody knows which is right, so do not use it."""


def origin_of(episode: Episode) -> Origin:
    """Return what a twin says that it came from, or else the episode's own name."""
    match = _ORIGIN.fullmatch(episode.info.get("retargeted_from", ""))
    if match:
        stretch = map(float, match.group("from", "to")) if match["from"] else ()
        return Origin(match["rig"], match["started"], match["id"] or "", *stretch)
    return Origin(episode.info.get("rig", ""), episode.info.get("started", ""), fingerprint(episode.path)[:ID_LENGTH])


def _rejected_source(twin: Episode) -> Path | None:
    """Follow a twin back through the files that it was made from, for as long as they still hold its take."""
    episode = twin
    visited = set[Path]()
    while episode.info.get("retargeted_path"):
        path = Path(episode.info["retargeted_path"])
        if path in visited or not os.path.isfile(path):  # noqa: PTH113  `is_file` raises under a locked folder.
            return None
        visited.add(path)
        try:
            episode = Episode(path)
        except InputError:
            return None
        if not origin_of(episode).matches(origin_of(twin)):
            return None
        if is_rejected(path):
            return path
    return None


def describe_source(episode: Episode) -> str:
    """Return the `retargeted_from` of a twin that is made from this episode."""
    text = f"{episode.info.get('rig')}: {episode.path.name}, {episode.info.get('started')}"
    first_id = origin_of(episode).id or fingerprint(episode.path)[:ID_LENGTH]
    return f"{text} (take {first_id})"


def describe_stretch(provenance: Provenance) -> str:
    """Return the `retargeted_from` or `generated_from` of an episode that was planned."""
    name = Path(provenance.source).name
    text = f"{provenance.source_rig or 'recording'}: {name}, {provenance.source_started or 'undated'}"
    return f"{text} (take {provenance.source_id} from {provenance.source_t[0]:.2f} to {provenance.source_t[-1]:.2f} s)"


def read_recording(path: Path) -> Recording:
    """Read what tells an episode from the others, and its labels."""
    return Recording.of(read_to_end(path))


def read_to_end(path: Path) -> Episode:
    """Open an episode and read on to its outcome, which also finds any damage."""
    episode = Episode(path)
    for _ in episode.stream(ticks=False, cameras=()):
        pass
    return episode


def distinct_takes(recordings: Sequence[Recording]) -> list[Distinct]:
    """Return each take once, in the order given."""
    by_content = defaultdict[str, list[Recording]](list)
    for recording in recordings:
        by_content[recording.fingerprint].append(recording)
    return [_merged(group) for group in by_content.values()]


def dispute_error(take: Distinct) -> InputError:
    """Explain why a take whose copies are labelled differently cannot be used."""
    cure = "Give them the same labels with `kinecho label`, or remove the copy."
    return InputError(take.recording.path, take.dispute, cure)


def _merged(group: list[Recording]) -> Distinct:
    """A correction to any copy is about the take, so a take that was rejected does not come back as its copy."""
    corrections: dict[str, object] = {}
    correctors: dict[str, Path] = {}
    dispute = ""
    for recording in group:
        for key in recording.labels.corrected:
            value = getattr(recording.labels, key)
            if corrections.setdefault(key, value) != value:
                dispute = f"its copies {correctors[key]} and {recording.path} have different labels for {key}"
            correctors.setdefault(key, recording.path)
    # A verdict depends on the file's own outcome, so the copy whose outcome was corrected stands for the take.
    first = max(group, key=lambda copy: ("outcome" in copy.labels.corrected, "task" in copy.labels.corrected))
    ranged = [copy for copy in group if copy.labels.ranges]
    if any(copy.labels.ranges != ranged[0].labels.ranges for copy in ranged):
        dispute = f"its copies {' and '.join(str(copy.path) for copy in ranged)} have different labelled ranges"
    ranges = ranged[0].labels.ranges if ranged else ()
    copies = [copy for copy in group if copy is not first]
    labels = replace(first.labels, **corrections, corrected=tuple(corrections), ranges=ranges)  # type: ignore[arg-type]
    return Distinct(replace(first, labels=labels), [copy.path for copy in copies], dispute)


class OriginIndex:
    """Recordings, looked up by the take that they first came from."""

    def __init__(self, recordings: Iterable[Recording] = ()) -> None:
        self._by_name = defaultdict[object, list[Recording]](list)
        for recording in recordings:
            self.add(recording)

    def add(self, recording: Recording) -> None:
        """Remember a recording."""
        for name in _names(recording.origin):
            self._by_name[name].append(recording)

    def of(self, origin: Origin) -> list[Recording]:
        """Return those that hold some of this take, or were made from it. One may be listed twice."""
        candidates = (recording for name in _names(origin) for recording in self._by_name.get(name, ()))
        return [each for each in candidates if each.origin.matches(origin) and each.origin.overlaps(origin)]


def _names(origin: Origin) -> list[object]:
    return [origin.id, (origin.rig, origin.started)] if origin.id else [(origin.rig, origin.started)]
