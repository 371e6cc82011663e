"""What the viewer needs of any file that it plays."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from kinecho.base.arrays import Array
from kinecho.base.curves import Curve
from kinecho.retarget.review import Trouble
from kinecho.ui.drawing.looks import Looks
from kinecho.ui.drawing.picture import Picture
from kinecho.ui.viewer.panels import Card, Panel, Span

Standing = Literal["broken", "failed", "reject", "redo", "judging", "unjudged", "keep", "other"]
"""A file's verdict, or why it has none. A folder lists them in this order."""


@dataclass(frozen=True, slots=True)
class Point:
    """A moment that is one click away."""

    text: str
    at_s: float
    is_bad: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class About:
    """All that the page shows of a clip beside its moments."""

    subtitle: str
    standing: Standing
    remark: str = ""
    """A sentence that goes with the verdict."""
    causes: list[Point] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    """The stretches in which something was wrong."""
    guesses: list[str] = field(default_factory=list)
    """What was removed, guessed or left still as the motion was made."""
    notes: list[str] = field(default_factory=list)
    """About how it is drawn."""
    cards: dict[str, Card] = field(default_factory=dict)
    """By the name of their panel."""
    has_robot: bool = True
    is_busy: bool = False
    """Whether more is being worked out, so that the page should ask again."""


@dataclass(frozen=True, slots=True)
class Photo:
    """What one camera saw last."""

    camera: str
    number: int
    jpeg: bytes
    away_s: float
    """How far from the moment it was taken."""


@dataclass(frozen=True, slots=True)
class Moment:
    """One row of a clip."""

    picture: Picture
    troubles: dict[Trouble, list[str]]
    """The links that are coloured."""
    lines: list[str] = field(default_factory=list)
    photos: list[Photo] = field(default_factory=list)


class Clip(Protocol):
    """A motion or a take, opened."""

    t: Array
    """The time of each row, as its verdict gives times."""
    looks: Looks
    panels: dict[str, Panel]

    def about(self) -> About:
        """Describe it, as it now stands. This must be quick."""

    def moment(self, row: int, *, collision: bool) -> Moment:
        """Draw one row, with the visual shapes or else with those that collide. For one thread at a time."""

    def close(self) -> None:
        """Stop any work on it."""


def worst_moments(curves: list[Curve]) -> list[Point]:
    """Return the peak of each figure that is not nil, from the one farthest beyond its tolerance down."""
    peaks = [(curve, *peak) for curve in curves if (peak := curve.peak) and peak[1] > 0.0]
    peaks.sort(key=lambda entry: -entry[2] / entry[0].tolerance)
    return [Point(f"{x.name}, {peak_text(x)}", at_s, value > x.tolerance) for x, at_s, value in peaks]


def peak_text(curve: Curve) -> str:
    """Return a curve's highest value to about three digits, with its unit."""
    _, value = curve.peak or (0.0, 0.0)
    number = f"{value:.0f}" if value >= 100.0 else f"{value:.3g}"
    return f"{number}{'' if curve.unit.startswith('%') else ' '}{curve.unit}"
