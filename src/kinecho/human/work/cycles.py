"""A recording as cycles of work, and the stretches between them that are left out."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from kinecho.human.samples import Side
from kinecho.human.work.motion import HandMotion


class Cause(StrEnum):
    """Why a stretch of a recording is left out."""

    text: str

    def __new__(cls, value: str, text: str = "") -> "Cause":
        cause = str.__new__(cls, value)
        cause._value_ = value
        cause.text = text
        return cause

    IDLE = "idle", "the hands were at rest"
    DROPOUT = "dropout", "a hand was not tracked"
    JUMP = "jump", "the tracker jumped"
    INCOMPLETE = "incomplete", "a part of that cycle is missing"
    FUMBLE = "fumble", "a grasp failed, and was tried again"
    NO_GRASP = "no_grasp", "the hands moved between cycles, and took hold of nothing"
    TOO_SHORT = "too_short", "the motion lasted under a second"
    LABELLED = "labelled", "a label leaves it out"


@dataclass(frozen=True, slots=True)
class Grasp:
    """One hand, from when it has closed on something until it starts to let go."""

    side: Side
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True)
class Cycle:
    """One piece of work, such as reaching for a thing, carrying it, letting go and withdrawing."""

    start_s: float
    end_s: float
    sides: tuple[Side, ...]
    """The hands that work in it. They are known throughout, and another may not be."""
    grasps: tuple[Grasp, ...] = ()
    task: str = ""
    outcome: str = "unlabelled"
    is_labelled: bool = False
    """Whether a label, and not the cutting, gave its start and end."""
    bridged_s: float = 0.0
    """How much of it was not tracked, and is filled in. Brief gaps do not count."""

    def in_part(self) -> "Cycle":
        """Return it as labelled for a piece that lacks some of the work. The whole's success is not the piece's."""
        return replace(self, outcome="unlabelled") if self.outcome == "success" else self


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A stretch that is in no cycle."""

    start_s: float
    end_s: float
    cause: Cause


@dataclass(frozen=True, slots=True, eq=False)
class Cutting:
    """Cycles and left-out stretches, each in order of time. Together they cover the recording once."""

    cycles: list[Cycle]
    left_out: list[LeftOut]
    hands: Mapping[Side, HandMotion]
    """The recording's, without their spikes, and with the cycles' gaps bridged. They are not smoothed."""

    @property
    def kept_s(self) -> float:
        """The time in all of the cycles."""
        return sum(cycle.end_s - cycle.start_s for cycle in self.cycles)

    def lost_s(self) -> dict[Cause, float]:
        """Return the time that each cause took, the longest first."""
        lost_s = defaultdict[Cause, float](float)
        for stretch in self.left_out:
            lost_s[stretch.cause] += stretch.end_s - stretch.start_s
        return dict(sorted(lost_s.items(), key=lambda item: -item[1]))

    def why_none(self) -> str:
        """Return why there is no cycle, as the cause of an `InputError`."""
        causes = [f"for {seconds:.1f} s {cause.text}" for cause, seconds in self.lost_s().items()]
        return f"it holds no cycle of work: {'; '.join(causes) or 'it lasts no time'}"
