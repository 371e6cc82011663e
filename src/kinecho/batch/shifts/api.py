"""`kinecho.retarget_recordings`."""

from collections.abc import Iterable, Sequence
from typing import Any

from kinecho.base.errors import InputError
from kinecho.batch.shifts.run import RigOptions, retarget_to_rig
from kinecho.episodes.reader import PathLike, as_path, as_paths
from kinecho.rig.rig import Rig


def retarget_recordings(
    recordings: PathLike | Iterable[PathLike],
    rig: PathLike,
    out: PathLike,
    *,
    overrides: Sequence[str] = (),
    table: float | None = None,
    touch: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Do as `kinecho retarget --rig` does, and return what its `--json` prints.

    A recording that cannot be used is listed under `errors`, and the others are still done.
    """
    for name, values in (("overrides", overrides), ("touch", touch)):
        if isinstance(values, str):
            raise InputError(name, "it is no list of strings", f"Write it as {name}=[{values!r}].")
    options = RigOptions(table=table, touch=touch, workers=workers, scheduler=scheduler, overwrite=overwrite)
    loaded = Rig.load(str(as_path(rig, "rig")), overrides)
    return retarget_to_rig(as_paths(recordings), loaded, as_path(out, "out"), options).as_json()
