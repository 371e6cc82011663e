"""A motion's verdict, with when and where it goes wrong. A motion's file carries it, for `kinecho view`."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, ValidationError

from kinecho.base.arrays import Array, Flags
from kinecho.base.curves import Curve, runs
from kinecho.base.schema import Document
from kinecho.kinematics.collisions import Capsule, Collisions
from kinecho.retarget.motion import Motion

MAX_MARKS = 5000
"""Of one motion. The longest are kept."""
MISSING_PCT = 10.0
"""A motion may bridge or hold this share of its frames."""
Limits = Mapping[str, tuple[float, str]]
"""For each figure, the most that it may be, and the cause to give beyond that. The gravest comes first."""
Trouble = Literal["sinking", "sliding", "colliding"]


class Cause(Document):
    """One reason to reject a motion."""

    text: str
    at_s: float
    """In the motion's own `t`: when it is at its worst, or for an event, when it happens."""
    is_event: bool = False
    is_throughout: bool = False
    """Whether it is about the whole motion, so that `at_s` is zero and says nothing."""

    def __str__(self) -> str:
        if self.is_throughout:
            return self.text
        if self.is_event:
            return f"{self.text} at {self.at_s:.1f} s"
        return f"{self.text} (worst at {self.at_s:.2f} s)"


class Check(Document):
    """A figure that has a limit."""

    name: str
    value: float
    limit: float
    at_s: float | None
    """When it is at its worst, if it has such a time."""

    def __str__(self) -> str:
        return f"{self.name} is {self.value:.3g} and may be {self.limit:g}"


class Mark(Document):
    """A stretch of time in which one of the robot's links is in trouble."""

    trouble: Trouble
    link: str
    start_s: float
    end_s: float


class Review(Document):
    """A motion's verdict, and its figures over time."""

    version: Literal[1] = 1
    causes: list[Cause]
    """The gravest first. A motion with none is one to keep."""
    severity: float
    """The highest of its figures, as a multiple of that figure's limit."""
    curves: list[Curve]
    marks: list[Mark]
    checks: list[Check] = Field(default_factory=list)
    """Every figure that the verdict rests on."""
    notes: list[str] = Field(default_factory=list)
    """What was removed, guessed or left still."""
    checksum: str = ""
    """Of the motion that it was stored with."""

    @property
    def verdict(self) -> Literal["keep", "reject"]:
        """What follows from its causes."""
        return "reject" if self.causes else "keep"

    @property
    def line(self) -> str:
        """The verdict and its causes, as a sentence."""
        return f"Verdict: reject, since {'; '.join(map(str, self.causes))}." if self.causes else "Verdict: keep."

    def __add__(self, other: "Review") -> "Review":
        return Review(
            causes=self.causes + other.causes,
            severity=max(self.severity, other.severity),
            curves=self.curves + other.curves,
            marks=self.marks + other.marks,
            checks=self.checks + other.checks,
            notes=self.notes + other.notes,
        )


class Reviewer:
    """Collects a motion's figures, curves and marks, and holds the figures to their limits."""

    def __init__(self, limits: Limits) -> None:
        self.figures: dict[str, float] = {}
        self._limits = limits
        self._worst_at_s: dict[str, float] = {}
        self._subjects: dict[str, str] = {}
        self._notes: list[str] = []
        self._curves: list[Curve] = []
        self._marks: list[Mark] = []

    def figure(self, name: str, value: float, worst_at_s: float = np.nan, subject: str = "") -> None:
        """Note a figure, unless it is NaN. `worst_at_s` is the moment that adds most to it, if any does.

        `subject` is the part of the robot that it is about, for a cause that has a `{subject}`.
        """
        if np.isfinite(value):
            self.figures[name] = float(value)
            self._worst_at_s[name] = round(float(worst_at_s), 4)
            self._subjects[name] = subject

    def note(self, text: str) -> None:
        """Note, as a sentence, something that was removed, guessed or left still."""
        self._notes.append(text)

    def curve(self, name: str, unit: str, tolerance: float, t: Array, values: Array) -> float:
        """Note a figure's value at each time, and return the time of the highest. NaN is a gap."""
        if not np.isfinite(values).any():
            return np.nan
        self._curves.append(Curve.of(name, unit, tolerance, t, values))
        return float(t[np.nanargmax(values)])

    def missing(self, motion: Motion, frames: int, rows: Array | None) -> None:
        """Note `missing_pct`, for an input of this many `frames`. `rows` hold the input, and NaN in its gaps."""
        lacking = np.zeros(len(motion.t), bool)
        if rows is not None:
            lacking[:] = ~np.isfinite(rows.reshape(len(rows), -1)).all(axis=1)
        first, _ = max(runs(lacking), key=lambda run: run[1] - run[0], default=(0, 0))
        self.figure("missing_pct", 100.0 * motion.missing_frames / frames, motion.t[first])
        if lacking.any():
            self.curve("Input missing", "%", MISSING_PCT, motion.t, np.where(lacking, 100.0, 0.0))

    def mark(self, trouble: Trouble, link: str, t: Array, flags: Flags) -> None:
        """Note that a link is in trouble at the times that are flagged."""
        for first, last in runs(flags):
            self._marks.append(Mark(trouble=trouble, link=link, start_s=float(t[first]), end_s=float(t[last])))

    def mark_overlaps(
        self, trouble: Trouble, collisions: Collisions, t: Array, q: Array, flags: Flags, depth_m: float
    ) -> None:
        """Mark the links that are over `depth_m` inside their margins. Only the rows that are flagged are measured."""
        overlapping = defaultdict[str, Flags](lambda: np.zeros(len(t), bool))
        for row in np.flatnonzero(flags):
            for index in np.flatnonzero(collisions.margins - collisions.distances(q[row]) > depth_m):
                pair = collisions.pairs[index]
                for shape in (collisions.shapes[pair.a], collisions.shapes[pair.b]):
                    if isinstance(shape, Capsule):
                        overlapping[shape.link][row] = True
        for link, rows in overlapping.items():
            self.mark(trouble, link, t, rows)

    def review(self) -> Review:
        """Return the verdict on what has been noted."""
        causes = []
        checks = []
        severity = 0.0
        for name, (most, text) in self._limits.items():
            if name not in self.figures:
                continue
            value = self.figures[name]
            at_s = self._worst_at_s[name]
            is_timed = bool(np.isfinite(at_s))
            checks.append(Check(name=name, value=value, limit=most, at_s=at_s if is_timed else None))
            severity = max(severity, value / most if most else 2.0 * value)
            if value > most:
                text = text.format(value, subject=self._subjects[name], **self.figures)
                causes.append(Cause(text=text, at_s=at_s if is_timed else 0.0, is_throughout=not is_timed))
        return Review(
            causes=causes,
            severity=round(severity, 4),
            curves=self._curves,
            marks=sorted(self._marks, key=lambda mark: mark.start_s - mark.end_s)[:MAX_MARKS],
            checks=checks,
            notes=self._notes,
        )


def with_review(motion: Motion, review: Review) -> Motion:
    """Return the motion, carrying its review."""
    text = review.model_copy(update={"checksum": _checksum(motion)}).model_dump_json()
    return replace(motion, texts=motion.texts | {"review": text})


def carried_review(motion: Motion) -> Review | None:
    """Return the review that a motion carries. It has none if the motion has been changed since."""
    try:
        review = Review.model_validate_json(motion.texts.get("review", ""))
    except ValidationError:
        return None
    return review if review.checksum == _checksum(motion) else None


def _checksum(motion: Motion) -> str:
    digest = hashlib.sha256()
    for rows in (motion.t, motion.q, motion.root_pos, motion.root_wxyz, motion.ball_wxyz):
        if rows is not None:
            digest.update(rows.astype("<f8").tobytes())
    return digest.hexdigest()[:16]
