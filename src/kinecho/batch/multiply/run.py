"""`kinecho.multiply`."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.batch.making.jobs import EpisodeFolder, Job, Workshop
from kinecho.batch.multiply.generator import Generator, Order
from kinecho.batch.multiply.sources import Sources, read_sources
from kinecho.episodes.reader import PathLike, as_path, as_paths, find_episodes
from kinecho.episodes.selection import LeftOut

MAX_COUNT = 100_000
GIVE_UP_AFTER = 30
"""The run ends once this many placements in a row have given no take."""


@dataclass(slots=True)
class Multiplied:
    """What `multiply` made."""

    wanted: int
    sources: list[Path]
    """The takes that it drew on."""
    left_out: list[LeftOut]
    """The other files, each with its `path` and `cause`."""
    episodes: list[Path] = field(default_factory=list)
    """The new takes. There are fewer than `wanted` if it gave up."""
    resumed: int = 0
    """How many of them an earlier run had made."""
    placements: int = 0
    """How many it tried."""
    failures: Counter[str] = field(default_factory=Counter)
    """The tries that gave no take, by cause. A placement has up to four."""


def multiply(
    episodes: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    count: int,
    seed: int = 0,
    rig: str | Path | None = None,
    overrides: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Callable[[Multiplied], None] | None = None,
) -> Multiplied:
    """Make `count` takes for new placements of a task's objects, from a few that did the task in simulation.

    Parameters
    ----------
    episodes
        An episode or a folder of them, or a list of those. They are only read.
    out
        The folder for the new takes. A run that was cut short carries on where it was.
    count
        How many takes to make. Only those that do the task under physics, with the verdict keep, are written.
    seed
        Chooses the placements. The same takes and seed give the same motion, however many workers there are.
    rig
        The rig's file, for a robot that has meshes. By default, the rig is rebuilt from the takes.
    overrides
        Changes to the rig, each as `KEY=VALUE`, such as a camera or other ranges for the placements.
    workers
        How many takes to make at once. By default, one for each core.
    scheduler
        The address of a Dask scheduler, to make them on its workers.
    overwrite
        Make again what an earlier run made from these takes, even if it has been labelled since.
    progress
        Is called with the result so far, after each placement.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError("count", f"it is {count}", f"Give one from 1 to {MAX_COUNT:,}.")
    inputs = as_paths(episodes)
    files = list(dict.fromkeys(file for path in inputs for file in find_episodes(path)))
    sources = read_sources(files, rig, overrides, ", ".join(map(str, inputs[:3])))
    result = Multiplied(count, [source.path for source in sources.demonstrations], sources.left_out)
    workshop = Workshop(sources.rig, partial(Generator, sources.demonstrations))
    barren = 0
    with (
        EpisodeFolder(as_path(out, "out"), "multiply", overwrite=overwrite) as folder,
        closing(folder.run(_jobs(inputs, sources, seed), workshop, workers=workers, scheduler=scheduler)) as results,
    ):
        for done in results:
            if done.error is not None:
                cure = f"The {len(result.episodes)} takes so far are kept, and the same command carries on from them."
                raise InputError(f"placement {result.placements + 1}", done.error.rstrip("."), cure)
            result.placements += 1
            result.episodes += done.episodes
            result.resumed += len(done.episodes) * done.skipped
            result.failures.update(done.figures["failures"])
            barren = 0 if done.episodes else barren + 1
            if progress is not None:
                progress(result)
            if len(result.episodes) == count or barren == GIVE_UP_AFTER:
                break
    return result


def _jobs(inputs: Sequence[Path], sources: Sources, seed: int) -> Iterator[Job]:
    """Takes from other inputs, or with another seed, are other jobs, and so are added to a folder."""
    name = _digest([seed, *sorted(str(path.resolve()) for path in inputs)])
    basis = _digest([[take.provenance.source_id, take.task, take.operator] for take in sources.demonstrations])
    return (Job(f"{name}:{number}", name, basis, Order(seed, number)) for number in itertools.count(1))


def _digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]
