"""Which hand handles which object when, found from the contacts of a recorded take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kinecho.human.samples import Side

Contacts = set[tuple[str, str]]
"""The pairs that touch at one instant, in both orders. A hand is named by its side, and a moving body by its name."""

_REGRASP_S = 0.5
"""A hand that is back on an object this soon has not left it."""
_SETTLE_S = 0.5
"""An object that was let go has come to rest by then."""


@dataclass(frozen=True, slots=True)
class Touch:
    """One hand on one object, from one row to another."""

    side: Side
    body: str
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class Handling:
    """An object from the moment that a hand takes it until the last hand lets it go."""

    body: str
    touches: tuple[Touch, ...]
    support: str | None
    """The moving body on or in which it is left. With none, it is left on something fixed."""

    @property
    def first(self) -> int:
        """The row at which it is first touched."""
        return min(touch.first for touch in self.touches)

    @property
    def last(self) -> int:
        """The row at which it is last touched."""
        return max(touch.last for touch in self.touches)


def hand_name(side: Side) -> str:
    """Return what a hand is called among `Contacts`. No body can have that name, since it is not valid in XML."""
    return f"\0{side}"


def find_handlings(
    contacts: Sequence[Contacts], sides: Sequence[Side], carriers: Mapping[str, str | None], period_s: float
) -> list[Handling]:
    """Return a take's handlings, by their starts. `carriers` has each moving body, with any that it is jointed to."""
    gap = round(_REGRASP_S / period_s)
    touches = [touch for side in sides for touch in _one_at_a_time(list(_touches(contacts, side, list(carriers), gap)))]
    handlings = []
    for body, carrier in carriers.items():
        for group in _overlapping([touch for touch in touches if touch.body == body], gap):
            settled = min(max(touch.last for touch in group) + round(_SETTLE_S / period_s), len(contacts) - 1)
            met = contacts[settled] - contacts[group[0].first]
            support = carrier or next((other for other in carriers if (body, other) in met), None)
            handlings.append(Handling(body, tuple(group), support))
    return sorted(handlings, key=lambda handling: handling.first)


def _touches(contacts: Sequence[Contacts], side: Side, bodies: Sequence[str], gap: int) -> Iterator[Touch]:
    for body in bodies:
        rows = np.flatnonzero([(hand_name(side), body) in pairs for pairs in contacts])
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > gap) + 1):
            if len(run):
                yield Touch(side, body, int(run[0]), int(run[-1]))


def _one_at_a_time(touches: list[Touch]) -> list[Touch]:
    """A hand that holds one thing may brush another. Of touches that overlap, keep the longest."""
    kept: list[Touch] = []
    for touch in sorted(touches, key=lambda touch: touch.first - touch.last):
        if all(touch.last < other.first or other.last < touch.first for other in kept):
            kept.append(touch)
    return kept


def _overlapping(touches: list[Touch], gap: int) -> list[list[Touch]]:
    """Group the touches between which an object is never left alone, as when two hands lift it or pass it on."""
    groups: list[list[Touch]] = []
    for touch in sorted(touches, key=lambda touch: touch.first):
        if groups and touch.first <= max(other.last for other in groups[-1]) + gap:
            groups[-1].append(touch)
        else:
            groups.append([touch])
    return groups
