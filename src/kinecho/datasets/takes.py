"""The clips that one file gives a dataset."""

from collections.abc import Iterator
from typing import Any, Protocol

from kinecho.datasets.clips import Cut, cut
from kinecho.datasets.columns import Columns
from kinecho.datasets.options import ExportOptions
from kinecho.datasets.person import person_rows
from kinecho.datasets.streams import usable_streams
from kinecho.datasets.timing import Timing
from kinecho.datasets.writer import SourceTake
from kinecho.episodes.arrays import EpisodeArrays
from kinecho.episodes.selection import Candidate, LeftOut
from kinecho.episodes.work import read_episode_work


class Clips(Protocol):
    """One file, on the dataset's grid of times. A robot's take is one kind, and a shift another."""

    def __init__(self, take: Candidate, columns: Columns, timing: Timing, options: ExportOptions) -> None: ...

    def __iter__(self) -> Iterator[tuple[Cut, SourceTake]]:
        """Yield each stretch that has a task and pictures of its own."""

    def notes(self) -> dict[str, Any]:
        """Return what the manifest says of this kind of file alone."""

    def why_empty(self) -> LeftOut:
        """Return why it gave no clip."""


class TakeClips:
    """The `Clips` of a robot's take."""

    def __init__(self, take: Candidate, columns: Columns, timing: Timing, options: ExportOptions) -> None:
        from kinecho.datasets.video import Footage

        labels = take.recording.labels
        episode = EpisodeArrays(take.path)
        self._take = take
        self._made = cut(usable_streams(episode, columns.shape, options.max_gap_s, labels.ranges), timing, options)
        self._source = SourceTake(
            task=labels.task or options.task,
            scripted=take.scripted,
            is_real=episode.file.is_real,
            footage={name: Footage(episode.pictures[name], size) for name, size in columns.shape.cameras.items()},
        )
        if columns.person:
            hands = read_episode_work(take.path).hands
            for clip in self._made.clips:
                clip.columns.update(person_rows(hands, clip.columns["take_time_s"]))

    def __iter__(self) -> Iterator[tuple[Cut, SourceTake]]:
        yield self._made, self._source

    def notes(self) -> dict[str, Any]:
        return {}

    def why_empty(self) -> LeftOut:
        return _too_short(self._take, self._made)


def _too_short(take: Candidate, made: Cut) -> LeftOut:
    if made.gaps:
        gap = made.gaps[0]
        cause = f"its gaps leave too little, such as that in {gap.stream} from {gap.at_s:.2f} to {gap.until_s:.2f} s"
        return LeftOut(take.path, cause, "Record it again, or bridge them with a greater --max-gap.")
    if made.idle_s:
        return LeftOut(take.path, "nothing moves in it", "To export it, leave out --trim-idle.")
    return LeftOut(take.path, "it is too short to give two rows", "Record a longer take, or check --fps and --delay.")
