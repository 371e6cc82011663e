"""Choosing the takes that new ones are made from, and the rig that they share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.batch.multiply.demonstration import Demonstration, DemonstrationReader
from kinecho.episodes.reader import Episode
from kinecho.episodes.selection import Criteria, LeftOut, choose, read_candidate
from kinecho.episodes.shapes import SCENERY_FILE
from kinecho.rig.recorded import read_episode, recorded_setup
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.world import World

MAX_SOURCES = 200
_STARTS_COMPARED = 30
_RECORD = "Give successful takes of a simulated task, such as those of `kinecho demo`."


@dataclass(frozen=True, slots=True)
class Sources:
    """What was found among the episodes."""

    rig: Rig
    demonstrations: list[Demonstration]
    left_out: list[LeftOut]


def read_sources(
    files: Sequence[Path], rig_file: str | Path | None, overrides: Sequence[str], place: object
) -> Sources:
    """Read the successes that an export would keep. They must share one rig and one task."""
    episodes = {path: Episode(path) for path in files}
    generated = [path for path, episode in episodes.items() if episode.info.get("generated_from")]
    left_out = [LeftOut(path, "it was itself generated", "Give the takes that it came from.") for path in generated]
    candidates = (read_candidate(path) for path in files if path not in generated)
    takes, dropped = choose(candidates, Criteria(outcomes=("success",), twins=True))
    left_out += dropped
    done = [take.path for take in takes]
    if not done:
        raise _nothing_to_multiply(place, left_out)
    if len(done) > MAX_SOURCES:
        raise InputError(place, f"it has {len(done)} takes, over the limit of {MAX_SOURCES}", "Name ten or so of them.")

    rig = _shared_rig([episodes[path] for path in done], rig_file, overrides)
    world = build_world(rig, rig.home)
    _check_starts_vary(world, done[0])
    reader = DemonstrationReader(rig, world)
    demonstrations = []
    for path in done:
        try:
            demonstrations.append(reader.read(read_episode(path)))
        except InputError as error:
            left_out.append(LeftOut(path, error.cause, error.cure))
    if not demonstrations:
        raise _nothing_to_multiply(place, left_out[::-1])
    return Sources(rig, demonstrations, sorted(left_out, key=lambda entry: entry.path))


def _shared_rig(episodes: Sequence[Episode], rig_file: str | Path | None, overrides: Sequence[str]) -> Rig:
    first = episodes[0]
    for other in episodes[1:]:
        if _setting(other) != _setting(first):
            cause = f"it was made with another robot, scene or rate than {first.path.name}"
            raise InputError(other.path, cause, "Multiply each rig's takes by themselves.")
        if _judging(other) != _judging(first):
            cause = f"its task has other stages or another success than that of {first.path.name}"
            raise InputError(other.path, cause, "Multiply each task's takes by themselves.")
    rig = _own_rig(first, overrides) if rig_file is None else Rig.load(rig_file, overrides)
    if list(first.joint_names) != list(rig.assembly.joint_names) or not math.isclose(first.period_s, rig.period_s):
        cure = "Name the rig that it was made with, and leave its rate as it is."
        raise InputError(first.path, f"its joints or its rate are not those of {rig.config.name}", cure)
    cameras = rig.config.cameras.items()  # Pictures of the real room cannot be taken again for a new placement.
    simulated = {name: camera for name, camera in cameras if camera.dry_run == "simulated" and not camera.file}
    rig = rig.changed(cameras=simulated)
    if rig.task_layout is None:
        raise InputError(first.path, "its rig has no task, so nothing would judge a new take", _RECORD)
    return rig


def _own_rig(episode: Episode, overrides: Sequence[str]) -> Rig:
    rig = recorded_setup(episode).rig
    if any(model.description.mesh_files() for model in rig.robots.values()):
        cause = "its robot is made of meshes, which the physics needs and an episode does not carry"
        raise InputError(episode.path, cause, "Name the rig's file with --rig.")
    return rig.changed(*overrides)


def _setting(episode: Episode) -> tuple[object, ...]:
    return episode.joint_names, episode.period_s, episode.files.get(SCENERY_FILE)


def _judging(episode: Episode) -> tuple[object, ...]:
    """Return what decides whether a take is a success. Where its objects start does not."""
    rig = episode.attached("rig.json")
    stated = rig.get("task") or {}
    return rig.get("scene", {}).get("task"), stated.get("stages"), stated.get("success")


def _check_starts_vary(world: World, place: Path) -> None:
    first = world.read().objects
    for _ in range(_STARTS_COMPARED):
        world.reset_task()
        if world.read().objects != first:
            return
    cure = "Give an object a range to start in, as in --set 'task.start.NAME={x=[0.4, 0.5]}', or in a Task's reset()."
    raise InputError(place, "its task starts the same way each time, so every new take would be the same", cure)


def _nothing_to_multiply(place: object, left_out: Sequence[LeftOut]) -> InputError:
    first = left_out[0]
    others = f", and so are {len(left_out) - 1} more" if len(left_out) > 1 else ""
    return InputError(
        place, f"no take can be multiplied: {first.path.name} is left out ({first.cause}){others}", _RECORD
    )
