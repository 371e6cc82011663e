"""Finding the clips under a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from kinecho.base.files import array_names
from kinecho.batch.jobs.source import CLIP_SUFFIXES

_MOTION_KEYS = ({"version", "joint_names", "q"}, {"joint_pos", "body_pos_w"})


def find_clips(
    folder: Path,
    enter: Callable[[Path], bool],
    notes: list[str],
    suffixes: tuple[str, ...] = CLIP_SUFFIXES,
    above: tuple[Path, ...] = (),
) -> Iterator[Path]:
    """Yield clips in no order, leaving out hidden files and robot motions. `enter` is asked about each folder first."""
    real = folder.resolve()
    if real in above or not enter(folder):  # A link may lead back up.
        return
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                path = folder / entry.name
                if path.is_dir():
                    yield from find_clips(path, enter, notes, suffixes, (*above, real))
                elif path.suffix.lower() in suffixes and not _is_motion(path):
                    yield path
    except OSError as error:
        notes.append(f"{folder} cannot be read ({error.strerror}), and is passed over.")


def _is_motion(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and any(map(array_names(path).issuperset, _MOTION_KEYS))
