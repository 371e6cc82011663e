"""What every kind of job has: its own options, a way to solve one input, and an outcome."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Protocol, Self

from kinecho.base.errors import InputError
from kinecho.batch.jobs.request import Request, flag_of
from kinecho.batch.jobs.source import Source
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import Cause, Check, Review, with_review

Progress = Callable[[float], None]
"""Hears what share of the work is done, from 0 to 1."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of every job. A subclass adds its own, under their names in `Request`."""

    method: str | None = None
    live: bool = False
    fps: float | None = None
    input_fps: float = 30.0
    """For a clip with no times. Others pass it by, so that a folder may hold both kinds."""

    @classmethod
    def of(cls, request: Request, subject: str) -> Self:
        """Take these options from a request, and refuse any other flag. `subject` names the input, for errors."""
        given = request.given()
        own = {option.name: option for option in fields(cls)}
        for name, value in given.items():
            if name == "format" and name not in own:
                cause = f"it holds a humanoid's whole body, and this is {subject}"
                raise InputError(f"--format {value}", cause, "Leave it out.")
            if name not in own:
                raise InputError(flag_of(name), f"it means nothing for {subject}", "Leave it out.")
        if "robot" not in given and own["robot"].default is MISSING:
            raise InputError("--robot", "no robot was named", "Give a built-in name, or a URDF or MJCF file.")
        return cls(**given)


class Map(Protocol):
    """What was recognised in a robot or a skeleton, as a file that a user can correct."""

    def save(self, path: Path) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class JobResult:
    """How one input went. It holds no motion, so it is small enough to send between processes."""

    error: str | None = None
    """Why there is no motion. The other fields are then empty."""
    frames: int = 0
    end_s: float = 0.0
    method: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    """The figures in words, and any notes."""
    robot_lines: list[str] = field(default_factory=list)
    """What was recognised in the robot."""
    skeleton_lines: list[str] = field(default_factory=list)
    """What was recognised in the clip."""
    map: Map | None = None
    unsure: bool = False
    """Whether anything in `map` was a guess."""
    causes: list[Cause] = field(default_factory=list)
    """Why the motion is rejected, the gravest first."""
    checks: list[Check] = field(default_factory=list)
    """The limit and the time of each figure that has a limit."""
    notes: list[str] = field(default_factory=list)
    """What was removed, guessed or left still."""
    conventions: dict[str, str | float] = field(default_factory=dict)
    """How the input was understood where it does not say, such as its `up` axis."""

    @property
    def verdict(self) -> str:
        """One of failed, reject and keep."""
        if self.error is not None:
            return "failed"
        return "reject" if self.causes else "keep"


class Job(ABC):
    """Retargets inputs of one kind onto one robot. Building one raises any fault in the options or the robot."""

    @abstractmethod
    def solve(self, source: Source, progress: Progress) -> tuple[Motion, JobResult]:
        """Read, retarget and judge one input. The caller fills in the outcome's `frames` and `end_s`."""

    def save(self, motion: Motion, path: Path) -> None:
        """Write a motion in the format that was asked for."""
        motion.save(path)


def judged(motion: Motion, outcome: JobResult, review: Review) -> tuple[Motion, JobResult]:
    """Give a finished motion and its outcome one and the same verdict."""
    lines = [*outcome.lines, review.line]
    outcome = replace(outcome, causes=review.causes, checks=review.checks, notes=review.notes, lines=lines)
    return with_review(motion, review), outcome


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Make a retargeter's complaints about its arrays name the file that they came from."""
    try:
        yield
    except InputError as error:
        raise InputError(source.path, error.cause, error.cure) from None


def missing_lines(what: str, motion: Motion, options: Options) -> list[str]:
    """Return a line on the frames that were held or bridged, if there were any."""
    if not motion.missing_frames:
        return []
    return [f"{what}: {motion.missing_frames}, {'held' if options.live else 'bridged'}."]
