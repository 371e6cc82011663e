"""How much of the time worked became usable episodes, in words."""

from collections.abc import Mapping
from typing import Any


def yield_lines(figures: Mapping[str, Any]) -> list[str]:
    """Return the sentences for what `episodes.yields.summarise` gave."""
    share = f"{duration(figures['usable_s'])} of {duration(figures['worked_s'])}"
    lines = [f"Usable: {figures['usable_min_per_hour']:.1f} minutes per hour worked ({share})."]
    losses = [f"{cause.replace('_', ' ')} {duration(s)}" for cause, s in figures["lost_s"].items() if s >= 0.05]
    return [*lines, f"Lost to: {', '.join(losses)}."] if losses else lines


def duration(seconds: float) -> str:
    """Return a time in seconds, or in minutes if it is long."""
    return f"{seconds:.1f} s" if seconds < 120.0 else f"{seconds / 60.0:.1f} min"
