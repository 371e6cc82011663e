"""A take made with one rig, or with none, run again through another rig's tick and simulation."""

import itertools
import json
from functools import cached_property
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.control.cameras import Frame
from kinecho.control.input_file import INPUT_FILE, spec_from_json
from kinecho.control.input_spec import InputSpec
from kinecho.control.modes import Mode
from kinecho.control.records import TickRecord
from kinecho.devices.inputs.playback.episode import EpisodeStream
from kinecho.episodes.analysis.ending import Ending
from kinecho.episodes.copies import describe_source
from kinecho.episodes.labels import Labels
from kinecho.episodes.reader import Episode
from kinecho.episodes.recorder import Saved
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import Action
from kinecho.rig.inputs import lead_in_s
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.sim.world import World
from kinecho.teleop.wiring import RunOptions, build_loop

_ENDINGS = {"success": Action.SUCCESS, "failure": Action.FAILURE, "aborted": Action.ABORT, "interrupted": Action.QUIT}
_DAMAGED = "The episode is damaged; use a copy."


class Transfer:
    """One take, run through a rig.

    The new episode has the old one's outcome, task and operator, except that physics may deny a success.
    A simulated task is replayed only if the old take knows where its objects were. A rig with no cameras of its own
    is given the old take's pictures.
    """

    def __init__(self, path: Path, labels: Labels, rig: Rig) -> None:
        episode = Episode(path)
        self._episode = episode
        self._labels = labels
        self._rig = rig
        spec, calibration = _person(episode)
        self._source = EpisodeStream(episode, spec, lead_in_s(rig), self._ending)
        self._borrows = bool(episode.cameras) and not rig.config.cameras
        self._setup = Setup(
            rig.changed(cameras=episode.cameras) if self._borrows else rig,
            self._source.spec,
            calibration.model_copy(update={"operator": labels.operator}),
        )

    def gave(self, twin: Episode) -> bool:
        """Return whether a twin of this take, read to its end, was made with this rig and these labels."""
        same_setup = all(twin.files.get(name) == text.encode() for name, text in self._setup.files.items())
        denied = self._labels.outcome == "success" and twin.outcome == "failure" and twin.task_done is False
        return (
            same_setup and twin.info["task"] == self._labels.task and (twin.outcome == self._labels.outcome or denied)
        )

    def record(self, folder: Path) -> Saved:
        """Run the take, once, and record it in `folder`."""
        source = self._source
        path = self._episode.path
        assert source.first is not None
        origin = describe_source(self._episode)
        options = RunOptions(
            source_name=path.name,
            record=folder,
            task=self._labels.task,
            retargeted_from=origin,
            retargeted_path=str(path.absolute()),
            fast=True,
            say=lambda _: None,
        )
        loop = build_loop(self._setup, source, self._world, options, [_Borrowed(source)] if self._borrows else None)

        def watch(record: TickRecord) -> None:
            source.following = {limb.side for limb in record.limbs if limb.mode is Mode.FOLLOWING}

        loop.watchers.append(watch)
        period_ns = round(1e9 * self._rig.period_s)
        loop.run(itertools.count(source.start_ns + (source.first.now_ns - source.start_ns) % period_ns, period_ns))
        assert loop.recorder is not None
        if loop.recorder.failures:
            cure = "Check that disk, or name another in TMPDIR."
            raise InputError(path, f"its new episode could not be written whole in {folder}", cure)
        return loop.recorder.saved[0]

    @cached_property
    def _world(self) -> World:
        rig = self._rig
        first = self._source.first
        assert first is not None
        objects = first.measured.objects
        start = first.sent if self._episode.joint_names == rig.assembly.joint_names else rig.home
        needed = rig.loose_objects
        knows_objects = bool(needed) and all(name in objects for name in needed)
        scene = rig if knows_objects else rig.without_task()  # The guard still keeps off its furniture.
        world = build_world(scene, start.clip(rig.limits.lower, rig.limits.upper))
        if knows_objects:
            joints = {name: at for name, at in first.measured.scene_joints.items() if name in rig.scenery.joints}
            world.reset_task({name: objects[name] for name in needed} | joints)
        return world

    def _ending(self) -> Action:
        labels = self._labels
        ending = Ending(cut=False, outcome=labels.outcome, task=labels.task, task_done=self._world.task_done())
        if ending.is_denied(self._rig.task_layout, played=False):
            return Action.FAILURE
        return _ENDINGS.get(labels.outcome, Action.FINISH)


def _person(episode: Episode) -> tuple[InputSpec, Calibration]:
    try:
        spec = spec_from_json(episode.files[INPUT_FILE], episode.path, _DAMAGED)
        calibration = json.loads(episode.files["calibration.json"])
    except (KeyError, json.JSONDecodeError, UnicodeDecodeError):
        raise InputError(episode.path, "it does not say what tracked its hands", _DAMAGED) from None
    return spec, validate(Calibration, calibration, episode.path, _DAMAGED)


class _Borrowed:
    """A `Camera` that gives the old take's frames, from all of its cameras."""

    status = ""

    def __init__(self, source: EpisodeStream) -> None:
        self._source = source

    def poll(self, now_ns: int) -> list[Frame]:
        return self._source.frames

    def close(self) -> None:
        """There is nothing to release."""
