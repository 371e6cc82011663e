"""Which part of a video can be used, and why the rest cannot."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.curves import runs
from kinecho.human.body.point_gaps import LONGEST_GAP_S

SHORTEST_S = 0.5
_FEWEST_ROWS = 4


class Trouble(NamedTuple):
    """What keeps a video from being used, from some time on."""

    text: str
    at_s: float

    def __str__(self) -> str:
        return f"{self.text} at {self.at_s:.2f} s"


@dataclass(frozen=True, slots=True)
class Usability:
    """What is wrong at each of some even times."""

    t: Array
    faults: dict[str, Flags]
    """By their causes in words, the gravest first."""

    @property
    def usable(self) -> Flags:
        """Where nothing is."""
        return np.asarray(~np.any(list(self.faults.values()), axis=0))

    def stretches(self) -> list[slice]:
        """Return the stretches that are long enough, and have only gaps brief enough to bridge."""
        rows = np.flatnonzero(self.usable)
        pieces = np.split(rows, np.flatnonzero(np.diff(self.t[rows]) > LONGEST_GAP_S) + 1)
        lasting = [piece for piece in pieces if len(piece) >= _FEWEST_ROWS and np.ptp(self.t[piece]) >= SHORTEST_S]
        return [slice(piece[0], piece[-1] + 1) for piece in lasting]

    def longest(self) -> slice | None:
        """Return the stretch with the most usable rows, if there is any."""
        return max(self.stretches(), key=lambda stretch: self.usable[stretch].sum(), default=None)

    def trouble(self, rows: slice) -> Trouble | None:
        """Return the gravest fault that lasts in these rows, and when it begins."""
        counts = {text: flags[rows].sum() for text, flags in self.faults.items()}
        if not any(counts.values()):
            return None
        text = next(text for text, count in counts.items() if 2 * count >= max(counts.values()))
        first, _ = max(runs(self.faults[text][rows]), key=lambda run: run[1] - run[0])
        return Trouble(text, float(self.t[rows][first]))

    def beside(self, stretch: slice) -> tuple[Trouble | None, Trouble | None]:
        """Return what keeps a stretch from beginning sooner, and from ending later."""
        gap = max(int(np.searchsorted(self.t, self.t[0] + LONGEST_GAP_S)), 1)
        before = self.trouble(slice(max(stretch.start - gap, 0), stretch.start))
        after = self.trouble(slice(stretch.stop, stretch.stop + gap))
        return (
            before and before._replace(at_s=float(self.t[stretch.start])),
            after and after._replace(at_s=float(self.t[stretch.stop])),
        )
