"""A recording of a person at work, whatever kind of file it came from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from kinecho.human.samples import Side
from kinecho.human.work.motion import HandMotion
from kinecho.human.work.ranges import Range


class Picture(NamedTuple):
    """What one camera saw at one time."""

    camera: str
    t_s: float
    """When it was captured, on the recording's clock."""
    jpeg: bytes


class Pictures(Protocol):
    """A recording's pictures. They stay in its file until they are asked for."""

    def between(self, start_s: float, end_s: float) -> Iterator[Picture]:
        """Yield every camera's pictures between two times, in order of time."""

    def near(self, start_s: float, end_s: float) -> "Pictures":
        """Return a source of at least the pictures between two times, small enough to send to another process."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class WorkRecording:
    """A person's hands over time, and what is known of their work."""

    path: Path
    hands: Mapping[Side, HandMotion]
    """Only those that were tracked at some time."""
    start_s: float
    end_s: float
    """On the recording's clock. An episode's starts at its first tick."""
    task: str = ""
    operator: str = ""
    outcome: str = "unlabelled"
    scripted: bool = False
    """Whether a program made the motion, and not a person."""
    ranges: tuple[Range, ...] = ()
    """What has been labelled, in order of time."""
    cameras: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """Each camera's settings, as in a rig's `[cameras]`."""
    pictures: Pictures | None = None
    notes: tuple[str, ...] = ()
    """What had to be worked out, for the user to read."""

    @property
    def duration_s(self) -> float:
        """How long the person was recorded for."""
        return self.end_s - self.start_s

    def between(self, start_s: float, end_s: float) -> "WorkRecording":
        """Return a part of it, on the same clock, that holds no memory of the rest."""
        return replace(
            self,
            hands={side: hand.between(start_s, end_s) for side, hand in self.hands.items()},
            start_s=start_s,
            end_s=end_s,
            ranges=tuple(each for each in self.ranges if each.start_s < end_s and start_s < each.end_s),
            pictures=self.pictures and self.pictures.near(start_s, end_s),
        )
