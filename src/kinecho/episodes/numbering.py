"""The names of the episodes in a folder."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

_NUMBERED = re.compile(r"episode_(\d+)\.(mcap|labels\.json)")


def number_of(path: Path) -> int:
    """Return the number in the name of an episode or of its labels, or 0 if it has none."""
    match = _NUMBERED.fullmatch(path.name)
    return int(match[1]) if match else 0


def last_number(folder: Path) -> int:
    """Return the highest number in a folder, or 0.

    Labels left by a deleted take keep its number, so that they never pass for those of a new one.
    """
    return max(map(number_of, folder.iterdir()), default=0)


def next_paths(folder: Path, first: int = 1) -> Iterator[Path]:
    """Yield names for a new episode, from the next free number on. Create one exclusively, or else try the next."""
    for number in itertools.count(max(first, last_number(folder) + 1)):
        yield folder / f"episode_{number:05d}.mcap"
