"""What `kinecho multiply` prints."""

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kinecho.base.console import plain
from kinecho.batch.multiply.run import GIVE_UP_AFTER, Multiplied
from kinecho.ui.terminal.progress import progress_bar

_LISTED = 10


@contextmanager
def showing_progress(count: int) -> Iterator[Callable[[Multiplied], None]]:
    """Yield what moves a progress bar on."""
    with progress_bar() as bar:
        task = bar.add_task("Generating", total=count)
        yield lambda result: bar.update(task, completed=len(result.episodes))


def print_summary(result: Multiplied, out: Path) -> None:
    """Say what was made from what, and what the rest of the tries came to."""
    for entry in result.left_out[:_LISTED]:
        print(plain(f"Left out {entry.path.name}: {entry.cause}."))
    if len(result.left_out) > _LISTED:
        print(f"Left out {len(result.left_out) - _LISTED} more, which --json lists.")
    made = len(result.episodes)
    earlier = f" An earlier run had made {result.resumed} of them." if result.resumed else ""
    print(plain(f"Generated takes in {out}: {made}, from {len(result.sources)} recorded.{earlier}"))
    print(f"Placements that gave a take: {made} of {result.placements}.")
    for cause, tries in result.failures.most_common():
        print(f"  Tries dropped because {cause}: {tries}")
    if made < result.wanted:
        print(f"It gave up short of {result.wanted}, since {GIVE_UP_AFTER} placements in a row gave no take.")
        print("Add takes from more of the places where the objects start, or narrow those places.")
    if made:
        print(plain(f"To train on them, export them: kinecho export {shlex.quote(str(out))} --to lerobot -o DATASET"))


def print_json(result: Multiplied) -> None:
    """Print the whole result."""
    figures = {
        "wanted": result.wanted,
        "episodes": [str(path) for path in result.episodes],
        "resumed": result.resumed,
        "placements": result.placements,
        "failures": dict(result.failures),
        "sources": [str(path) for path in result.sources],
        "left_out": [{"path": str(entry.path), "cause": entry.cause} for entry in result.left_out],
    }
    print(json.dumps(figures, indent=2))
