"""What can be wrong with a take, and the stretches of time over which it was."""

from collections import defaultdict
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum, auto

MAX_SPANS = 500
"""Of one take. The first ones say enough, and memory stays flat."""


class Cause(StrEnum):
    """Why a take should be done again."""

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
    NOT_CLEAN = auto()
    NOT_DONE = auto()
    STOPPED = auto()
    CUT_FILE = auto()


def cause_words(cause: str) -> str:
    """Return a cause's stored name in the words that the operator's page uses."""
    return cause.removeprefix("clutch_").replace("_", " ")


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong with a take, and when it was."""

    cause: str
    at_s: float
    """From the take's first tick."""
    until_s: float
    detail: str

    @property
    def text(self) -> str:
        """As a clause."""
        until = f" to {self.until_s:.1f}" if self.until_s - self.at_s >= 0.1 else ""
        return f"{cause_words(self.cause)} at {self.at_s:.1f}{until} s ({self.detail})"


@dataclass(slots=True)
class Span:
    """A stretch that may become a `Finding`. Whether it does is known only at the end of the take."""

    cause: Cause
    subject: str
    """Spans of one cause and subject that begin together are one finding."""
    detail: str
    at_s: float
    until_s: float
    _: KW_ONLY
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
        self._open: dict[tuple[Cause, str, str], tuple[Span, dict[str, float]]] = {}
        """Each condition's last stretch, and for how long each of its details held."""

    def add(self, span: Span) -> Span:
        """Keep a span if there is room, and return it."""
        if len(self.all) < MAX_SPANS:
            self.all.append(span)
        return span

    def note(self, span: Span, min_s: float = 0.0) -> None:
        """Lengthen the last such span by this one, or start anew. It is added once it has held for `min_s` in all.

        Its detail is the one that has held for longest, which need not be the one that it began with.
        """
        key = span.cause, span.subject, span.side
        if key not in self._open or span.at_s - self._open[key][0].until_s > self._JOIN_S:
            self._open[key] = span, defaultdict(float)
        whole, details_s = self._open[key]
        held_s = sum(details_s.values())
        details_s[span.detail] += span.until_s - span.at_s
        whole.until_s = span.until_s
        whole.detail = max(details_s, key=details_s.__getitem__)
        if held_s <= min_s < sum(details_s.values()):
            self.add(whole)
