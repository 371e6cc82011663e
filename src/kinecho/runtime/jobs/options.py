"""What `kinecho retarget` was asked to do, and what it has to say about one input."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from kinecho.base.errors import InputError, suggest
from kinecho.human.samples import Side
from kinecho.retarget.motion import Motion

Progress = Callable[[float], None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    robot: str | None = None
    method: str | None = None
    live: bool = False
    fps: float | None = None
    input_fps: float = 30.0
    side: Side | None = None
    tip: str | None = None
    map_file: Path | None = None
    overrides: Sequence[str] = ()

    def settings(self, known: Collection[str]) -> dict[str, str | float]:
        """Return the overrides by key, as numbers where they are."""
        settings: dict[str, str | float] = {}
        for override in self.overrides:
            key, equals, value = (part.strip() for part in override.partition("="))
            if not equals or key not in known:
                raise InputError(f"--set {override}", "this is no setting for such an input", suggest(key, known))
            try:
                settings[key] = float(value)
            except ValueError:
                settings[key] = value.strip("\"'")
        return settings

    def refuse(self, kind: str, **flags: object) -> None:
        for flag, value in flags.items():
            if value is not None:
                raise InputError(f"--{flag}", f"it means nothing for {kind}", "Leave it out.")


class Layout(Protocol):
    def save(self, path: Path) -> None: ...


@dataclass(frozen=True, slots=True)
class Result:
    motion: Motion
    method: str
    figures: dict[str, float]
    lines: list[str]
    """The figures in words, and any notes."""
    found: list[str] = field(default_factory=list)
    """What was recognised in the robot."""
    layout: Layout | None = None
    """The same, as a map that can be saved and corrected."""
    unsure: bool = False
