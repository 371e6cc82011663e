"""What can be wrong with a take, and the stretches of time over which it was."""

from dataclasses import dataclass
from enum import StrEnum, auto

MAX_SPANS = 500
"""Of one take. The first ones say enough, and memory stays flat."""


class Cause(StrEnum):
    TRACKING_LOST = auto()
    CLUTCH_PAUSE = auto()
    STUCK_ARM = auto()
    IDLING = auto()
    DROPPED_FRAMES = auto()
    SKEW = auto()
    DEAD_MOTOR = auto()
    ROBOT_FAULT = auto()
    POLICY_FAULT = auto()
    FALL = auto()
    NOT_FOLLOWED = auto()
    STOPPED = auto()
    CUT_FILE = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    cause: str
    at_s: float
    """From the take's first tick."""
    until_s: float
    detail: str

    @property
    def text(self) -> str:
        until = f" to {self.until_s:.1f}" if self.until_s - self.at_s >= 0.1 else ""
        return f"{self.cause.replace('_', ' ')} at {self.at_s:.1f}{until} s ({self.detail})"


@dataclass(slots=True)
class Span:
    """A finding in the making. Whether it counts is known only at the end of the take."""

    cause: Cause
    subject: str
    """Spans of one cause and subject that begin together are one finding."""
    detail: str
    at_s: float
    until_s: float
    side: str = ""
    """If given, it counts only in a take that uses this side, or this robot."""
    counts: bool = True
    """If not, it counts only where it is the reason why nothing moved."""
    halts: bool = False
    """Whether it keeps the robot from moving."""


class Spans:
    """Conditions that are noted on each tick for which they hold."""

    _JOIN_S = 0.25
    """A condition that flickers is one stretch."""

    def __init__(self) -> None:
        self.all: list[Span] = []
        self._open: dict[tuple[Cause, str, str], tuple[Span, float]] = {}

    def add(self, span: Span) -> Span:
        if len(self.all) < MAX_SPANS:
            self.all.append(span)
        return span

    def note(self, span: Span, min_s: float = 0.0) -> None:
        """Lengthen the last such span by this one, or start anew. It is added once it has held for `min_s` in all."""
        key = span.cause, span.subject, span.side
        whole, held_s = self._open.get(key, (span, 0.0))
        if span.at_s - whole.until_s > self._JOIN_S:
            whole, held_s = span, 0.0
        whole.until_s, now_held_s = span.until_s, held_s + span.until_s - span.at_s
        if held_s <= min_s < now_held_s:
            self.add(whole)
        self._open[key] = whole, now_held_s
