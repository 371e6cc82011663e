"""How far things moved in a take, and when nothing did. Distances are in radians, or scaled to count as radians do."""

from collections import deque

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.episodes.analysis.findings import MAX_SPANS, Cause, Span

STEP_S = 0.1
"""Motion is looked at this often. Nothing here is quicker."""
STILL = 0.05
"""About 2 cm at an arm's length: more than a held hand's tremor and drift, and less than any purposeful move."""
STILL_WITHOUT_TREMOR = 0.01
"""About 4 mm, or one tap of a key. Keys and sticks neither tremble nor drift, and line up in steps this small."""
IDLE_S = 2.5
"""People hesitate for a second or two, to look or to let a grasp settle. A longer wait is one that a policy learns."""
USED = 0.1
"""What stays within this span has only been held in place."""


class Stillness:
    """Watches a vector of values. NaN stands for a value that is not known, which never counts as motion."""

    def __init__(self, count: int, still: float = STILL) -> None:
        self._still = still
        self._low = np.full(count, np.nan)
        self._high = np.full(count, np.nan)
        self.found: list[Span] = []
        """The stretches of `IDLE_S` or more so far."""
        self._recent = deque[tuple[float, Array]]()

    def see(self, at_s: float, values: Array, *, excused: bool) -> None:
        """Take the next values. `excused` says that waiting is meant."""
        self._low = np.fmin(self._low, values)
        self._high = np.fmax(self._high, values)
        recent = self._recent
        if excused:
            recent.clear()
        recent.append((at_s, values))
        while len(recent) > 1 and at_s - recent[1][0] >= IDLE_S - 1e-6:
            recent.popleft()
        from_s, oldest = recent[0]
        if at_s - from_s < IDLE_S - 1e-6 or (np.abs(values - oldest) > self._still).any():
            return
        rows = np.array([row for _, row in recent])
        if not (np.fmax.reduce(rows) - np.fmin.reduce(rows) > self._still).any():
            if self.found and self.found[-1].until_s >= from_s:
                self.found[-1].until_s = at_s
            elif len(self.found) < MAX_SPANS:
                self.found.append(Span(Cause.IDLING, "", "nothing moved", from_s, at_s))

    @property
    def used(self) -> Flags:
        """Which values have done more than stay in place."""
        return np.asarray(self._high - self._low > USED)

    def idles(self, end_s: float) -> list[Span]:
        """Return the stretches in which nothing moved, in a take that ends at `end_s`."""
        if not (self._high - self._low > STILL).any():
            return [Span(Cause.IDLING, "", "nothing moved in the whole take", 0.0, end_s)]
        return self.found
