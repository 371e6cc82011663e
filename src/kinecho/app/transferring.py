"""`kinecho retarget EPISODES --rig RIG`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track

from kinecho.app.terminal import plain
from kinecho.base.arrays import announcing_compilation
from kinecho.base.errors import InputError
from kinecho.episodes.reader import find_episodes
from kinecho.episodes.recorder import check_folder
from kinecho.rig.rig import Rig
from kinecho.runtime.transfer import transfer


def transfer_all(inputs: Sequence[Path], rig: Rig, out: Path) -> int:
    """A take that cannot be used is named, and the rest go on."""
    paths, failed = [path for given in inputs for path in find_episodes(given)], 0
    if not paths:
        raise InputError("kinecho retarget", "no episodes were named", "Give some, or a folder of them.")
    if any(path.resolve().parent == out.resolve() for path in paths):
        raise InputError(
            out, "the old takes are here, and the new ones would be mixed with them", "Name another folder."
        )
    check_folder(out)
    console = Console(stderr=True)
    with announcing_compilation(print):
        for path in track(paths, "Retargeting", console=console, transient=True, disable=not console.is_terminal):
            try:
                saved = transfer(path, rig, out, lambda _: None)
                print(plain(f"{path} -> {saved.path} ({saved.outcome}). {saved.verdict.text}"))
            except InputError as error:
                failed += 1
                print(f"kinecho: {plain(error)}", file=sys.stderr)
    return 2 if failed else 0
