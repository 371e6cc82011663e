"""Labels on a range of a recording's time."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, StrictBool, model_validator

from kinecho.base.schema import Document

Corrected = Literal["success", "failure", "aborted", "unlabelled"]
SAID = ("keep", "outcome", "task")
"""What a range can say."""


class Range(Document):
    """What has been said of one stretch of a recording. Files of labels store it with these keys."""

    start_s: float
    end_s: float
    keep: StrictBool | None = None
    """True makes it one cycle, and False leaves it out. None leaves that to the cutting."""
    outcome: Corrected | None = None
    task: str | None = Field(default=None, max_length=10_000)
    """These two hold for every cycle whose middle is in the range."""

    @model_validator(mode="after")
    def _ends_later(self) -> Self:
        if not self.start_s < self.end_s:
            raise ValueError(f"it ends at {self.end_s:g} s, which is not after its start at {self.start_s:g} s")
        return self

    @property
    def said(self) -> dict[str, object]:
        """Those of `SAID` that it has a value for."""
        return {key: getattr(self, key) for key in SAID if getattr(self, key) is not None}

    def holds(self, t_s: float) -> bool:
        """Return whether a time is in the range."""
        return self.start_s <= t_s < self.end_s


def without(ranges: Iterable[Range], start_s: float, end_s: float, keys: Iterable[str]) -> list[Range]:
    """Return ranges that no longer say anything of `keys` between two times."""
    forgotten = dict.fromkeys(keys)
    result = []
    for old in ranges:
        taken = {key: value for key, value in old.said.items() if key in forgotten}
        if not taken or old.end_s <= start_s or end_s <= old.start_s:
            result.append(old)
            continue
        rest = old.model_copy(update=forgotten)
        if rest.said:
            result.append(rest)
        ends = [(old.start_s, start_s), (end_s, old.end_s)]
        result += [Range.model_validate({"start_s": a, "end_s": b, **taken}) for a, b in ends if a < b]
    return sorted(result, key=lambda each: each.start_s)


def with_range(ranges: Iterable[Range], new: Range) -> list[Range]:
    """Return ranges with one more. Where they overlap, what it says replaces what they said."""
    rest = without(ranges, new.start_s, new.end_s, new.said)
    return sorted([*rest, new], key=lambda each: each.start_s) if new.said else rest
