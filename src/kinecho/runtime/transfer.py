"""A take made with one rig, or with none, run again through another rig's tick and simulation."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.control.cameras import Frame
from kinecho.control.interfaces import Traits
from kinecho.control.modes import Mode
from kinecho.control.records import TickRecord
from kinecho.devices.playback.episode import EpisodeSource
from kinecho.episodes.labels import labels_of
from kinecho.episodes.reader import Episode
from kinecho.episodes.recorder import Saved
from kinecho.human.calibration import Calibration
from kinecho.human.samples import Action
from kinecho.rig.inputs import lead_in_s
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.runtime.session import RunOptions, Session

_ENDINGS = {"success": Action.SUCCESS, "failure": Action.FAILURE, "aborted": Action.ABORT, "interrupted": Action.QUIT}
_DAMAGED = "The episode is damaged; use a copy."


def transfer(path: Path, rig: Rig, out: Path, say: Callable[[str], None]) -> Saved:
    """Record the new episode in `out`. It keeps the old one's labels, except that physics may deny a success.

    A simulated task is replayed only if the old take knows where its objects were. A rig with no cameras of its own
    is given the old take's pictures.
    """
    episode = Episode(path)
    traits, calibration = _person(episode)

    def ending() -> Action:
        return Action.FAILURE if action is Action.SUCCESS and world.task_done() is False else action

    source = EpisodeSource(episode, traits, lead_in_s(rig), ending)
    assert source.first is not None
    labels, objects = labels_of(episode), source.first.measured.objects
    action = _ENDINGS.get(labels.outcome, Action.FINISH)
    start = source.first.sent if episode.joint_names == rig.assembly.joint_names else rig.home
    scene = rig if "cube" in objects else rig.changed("scene.task=none")  # The guard still keeps off its furniture.
    world = build_world(scene, start.clip(rig.limits.lower, rig.limits.upper))
    if world.task is not None:
        world.data.joint("cube").qpos[:] = objects["cube"].flat()

    borrows = bool(episode.cameras) and not rig.config.cameras
    setup = Setup(
        rig.changed(cameras=episode.cameras) if borrows else rig,
        source.traits,
        calibration.model_copy(update={"operator": labels.operator}),
    )
    origin = f"{episode.info.get('rig')}: {path.name}, {episode.info.get('started')}"
    options = RunOptions(
        source_name=path.name, record=out, task=labels.task, retargeted_from=origin, fast=True, say=say
    )
    session = Session(setup, source, world, options, [_Borrowed(source)] if borrows else None)

    def watch(record: TickRecord) -> None:
        source.following = {limb.side for limb in record.limbs if limb.mode is Mode.FOLLOWING}

    session.loop.watchers.append(watch)
    period_ns = round(1e9 * rig.period_s)
    session.run(itertools.count(source.start_ns + (source.first.now_ns - source.start_ns) % period_ns, period_ns))
    assert session.recorder is not None
    if session.recorder.failures:
        raise InputError(path, f"its new episode could not be written whole in {out}", "Check that disk.")
    return session.recorder.saved[0]


def _person(episode: Episode) -> tuple[Traits, Calibration]:
    try:
        traits, calibration = (json.loads(episode.files[name]) for name in ("source.json", "calibration.json"))
    except (KeyError, ValueError):
        raise InputError(episode.path, "it does not say what tracked its hands", _DAMAGED) from None
    return validate(Traits, traits, episode.path, _DAMAGED), validate(Calibration, calibration, episode.path, _DAMAGED)


class _Borrowed:
    """A `Camera` that gives the old take's frames, from all of its cameras."""

    status = ""

    def __init__(self, source: EpisodeSource) -> None:
        self._source = source

    def poll(self, now_ns: int) -> list[Frame]:
        return self._source.frames

    def close(self) -> None:
        """There is nothing to release."""
