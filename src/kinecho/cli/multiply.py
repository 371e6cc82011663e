"""`kinecho multiply`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from kinecho.cli.options import Overrides, Overwrite, Seed


def multiply(
    *episodes: Path,
    count: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100_000))],
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    seed: Seed = 0,
    rig: str | None = None,
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=1024))] = None,
    scheduler: str | None = None,
    json: bool = False,
    overwrite: Overwrite = False,
    overrides: Overrides = (),
) -> int:
    """Make many takes from a few, for new placements of the task's objects. Only those that succeed are kept.

    Exits with 1 if it gave up before it had made them all.

    Parameters
    ----------
    episodes
        Takes that did a task in simulation, or folders of them. Ten are enough.
    count
        How many new takes to make.
    out
        The folder for them. A run that was cut short carries on where it was.
    seed
        Chooses the placements. None of them is one that `kinecho demo` or `kinecho rollout` lays out.
    rig
        The rig's file, for a robot that has meshes. By default, the rig is rebuilt from the takes.
    workers
        How many takes to make at once. By default, one for each core.
    scheduler
        The address of a Dask scheduler, to make them on its workers.
    json
        Print the figures as JSON.
    """
    from kinecho.batch.multiply import run
    from kinecho.ui.terminal.multiplying import print_json, print_summary, showing_progress

    with showing_progress(count) as progress:
        result = run.multiply(
            episodes,
            out,
            count=count,
            seed=seed,
            rig=rig,
            overrides=overrides,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
        )
    if json:
        print_json(result)
    else:
        print_summary(result, out)
    return 0 if len(result.episodes) == count else 1
