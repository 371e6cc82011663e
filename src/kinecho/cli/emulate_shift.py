"""`kinecho emulate shift`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from kinecho.cli.options import Overwrite


def shift(
    *,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    minutes: float = 10.0,
    hands: Literal["both", "left", "right"] = "both",
    seed: int = 0,
    overwrite: Overwrite = False,
) -> int:
    """Record a scripted person who puts cubes in a box at their own pace, with rests, fumbles and dropouts.

    Parameters
    ----------
    out
        The recording, such as shift.mcap. What really happened goes beside it, as shift.truth.json.
    minutes
        How long they work.
    hands
        Which they work with. With both, each cube is taken by the hand on its side.
    seed
        Chooses the person, where their station is in the room, and all that happens.
    """
    from kinecho.base.console import plain
    from kinecho.demo.shift.saving import check_outputs
    from kinecho.demo.shift.script import script_shift
    from kinecho.human.samples import SIDES

    check_outputs(out, overwrite=overwrite)
    scripted = script_shift(60.0 * minutes, SIDES if hands == "both" else [hands], seed)
    truth = scripted.truth
    print(f"Recording {minutes:g} minutes of scripted work, with {len(truth.cycles)} cycles.", flush=True)
    scripted.save(out, overwrite=overwrite)
    x, y, z = truth.T_room_station.xyz
    print(plain(f"Wrote {out}. The box stands at {x:.3f},{y:.3f},{z:.3f} in its room."))
    print(plain(f"The true cycles, and where each cube lay, are in {truth.path_for(out)}."))
    return 0
