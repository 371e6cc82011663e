"""An episode as arrays. `kinecho.read_episode` adds what needs the robots' kinematics."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.errors import InputError
from kinecho.control.clock import NEVER
from kinecho.control.interfaces import Authority
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.verdict import Verdict, judge
from kinecho.episodes.columns import Names, Numbers, Words
from kinecho.episodes.index import MessageIndex, Pictures
from kinecho.episodes.labels import Labels, labels_of, recorded_labels
from kinecho.episodes.person import Samples, read_samples
from kinecho.episodes.provenance import Provenance, read_provenance
from kinecho.episodes.reader import Episode
from kinecho.human.samples import FINGERS, SIDES

POLICY = "policy"
"""The key of a policy among `modes` and `causes`."""
_MALFORMED = (ValueError, IndexError, TypeError, KeyError, OverflowError)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Following:
    """How the robot followed one of the person's hands, their head or their body, at each of T ticks."""

    target: Array = field(repr=False)
    """(T, 7) `T_world_tip` that the solver was asked for, as xyz and wxyz."""
    age_s: Array = field(repr=False)
    """(T,) of the newest accepted sample."""
    ik_error_m: Array = field(repr=False)
    """(T,) from the target to the tip at the requested joints."""
    ik_error_rad: Array = field(repr=False)


class EpisodeArrays:
    """A take with T ticks and J joints. NaN, or an empty word, stands for a value that is not known.

    Times are seconds from the first tick, joints are radians or metres, and poses are xyz and wxyz.
    The person's samples, the labels, the verdict and the pictures are read from the file when they are first used.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = Episode(path)
        """The file as a stream of ticks and frames, with its attachments."""
        try:
            self._read()
        except InputError:
            raise
        except _MALFORMED as error:
            raise self._malformed(error) from None

    def _read(self) -> None:
        file = self.file
        self._tick_index = MessageIndex(file)
        frames = defaultdict[str, MessageIndex](lambda: MessageIndex(file))
        ticks = _TickCollector()
        for entry in file.entries():
            if entry.camera is None:
                self._tick_index.add(entry)
                ticks.add(self.file.parse_tick(entry.message))
            else:
                frames[entry.camera].add(entry)
        count = len(ticks.now_ns)
        self._first_ns = ticks.now_ns[0] if count else 0

        self.joint_names = file.joint_names
        """Each as `robot/joint`."""
        self.period_s = file.period_s
        """The time that was meant to lie between two ticks."""
        self.t: Array = (np.array(ticks.now_ns, np.int64) - self._first_ns) / 1e9
        """(T,) when each tick really ran."""
        self.requested = ticks.requested.to_array(count, len(self.joint_names))
        """(T, J) the command before the guard."""
        self.sent = ticks.sent.to_array(count, len(self.joint_names))
        """(T, J) the command that went to the robot, after the guard."""
        self.measured = ticks.measured.to_array(count, len(self.joint_names))
        """(T, J) the robot's newest reading, which was taken before that tick's command was sent."""
        self.clamped: Flags = np.zeros(self.sent.shape, bool)
        """(T, J) whether the guard changed a joint's command."""
        self.clamped[ticks.clamped_rows, ticks.clamped_joints] = True
        self.feedback_age_s = {robot: ages.to_array(count) for robot, ages in ticks.feedback_age_s.items()}
        """(T,) for each real robot, how old its reading was. Until it is first heard, that is infinite."""
        self.objects = {name: poses.to_array(count, 7) for name, poses in sorted(ticks.objects.items())}
        """(T, 7) `T_world_object` for each simulated object, drawer and door."""
        self.scene_joints = {name: values.to_array(count) for name, values in sorted(ticks.scene_joints.items())}
        """(T,) for each hinge and slide of a simulated scene."""
        self.forces_n = {robot: forces.to_array(count, len(FINGERS)) for robot, forces in ticks.forces_n.items()}
        """(T, 5) for each robot hand that feels, the force on each fingertip, thumb first."""
        self.authority: Words = ticks.authority.to_array(count)
        """(T,) who chose the command: teleoperation, supervised, partial, autonomous or replay."""
        self.modes = {who: modes.to_array(count) for who, modes in ticks.modes.items()}
        """(T,) for each part of the person, and for any `policy`: paused, following, holding or stopped."""
        self.causes = {who: causes.to_array(count) for who, causes in ticks.causes.items()}
        """(T,) why each of those was not following."""
        self.following = {side: limb.finish(count) for side, limb in ticks.limbs.items()}
        """For each part of the person, its target and how well that was met."""
        self.pictures = {
            name: Pictures(file, name, frames[name], self._first_ns) for name in dict.fromkeys([*file.cameras, *frames])
        }
        """By camera."""
        self._forget_unheard_joints()

    def __len__(self) -> int:
        return len(self.t)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {str(self.path)!r}: {len(self)} ticks, {len(self.joint_names)} joints>"

    @property
    def info(self) -> dict[str, Any]:
        """Where the take came from, and what the simulation's physics saw by its end."""
        file = self.file
        keys = "started", "rig", "source", "policy", "retargeted_from", "generated_from"
        described = {key: file.info.get(key) or None for key in keys}
        return described | {
            "robot": file.info.get("robot") if self.joint_names else None,
            "scripted": file.scripted,
            "task_done": file.task_done,
            "stages": file.stages,
        }

    @cached_property
    def provenance(self) -> Provenance | None:
        """The file that its motion was planned from, by `retarget --rig` or `multiply`. None for any other take."""
        return read_provenance(self.file.files, self.path)

    @property
    def source_t(self) -> Array | None:
        """(T,) the time in that file which each tick shows, in seconds."""
        return None if self.provenance is None else self.provenance.times(len(self))

    @cached_property
    def samples(self) -> dict[str, Samples]:
        """All that the input gave, by `left`, `right`, `head` or `body`."""
        try:
            return read_samples(self.file, self._stored_ticks(), self._first_ns)
        except InputError:
            raise
        except _MALFORMED as error:
            raise self._malformed(error) from None

    @property
    def hands(self) -> dict[str, Samples]:
        """The samples of the person's `left` and `right` hands, for those that the input gave."""
        return {side: samples for side, samples in self.samples.items() if side in SIDES}

    @cached_property
    def labels(self) -> Labels:
        """Its outcome, task and operator, after any corrections."""
        self._reopened()
        return labels_of(self.file)

    @property
    def recorded_labels(self) -> Labels:
        """Its labels as they were recorded."""
        return recorded_labels(self.file)

    @cached_property
    def verdict(self) -> Verdict:
        """Whether it is fit to learn from, whatever its outcome. A label of keep or redo overrules the findings."""
        return judge(self._reopened()).overruled_by(self.labels.keep)

    def tick(self, row: int) -> TickRecord:
        """Read one tick's whole record from the file."""
        return self.file.decode_tick(self._tick_index.fetch(row))

    def _reopened(self) -> Episode:
        """Open the file again, and check that it still holds the same take."""
        file = Episode(self.path)
        if file.info != self.file.info:
            raise self.file.changed()
        return file

    def _stored_ticks(self) -> Iterator[Any]:
        """Read the ticks again. A take that is still being recorded has more by now, which are left out."""
        entries = islice(self._reopened().entries(cameras=()), len(self))
        for log_time_ns in self._tick_index.log_times_ns:
            entry = next(entries, None)
            if entry is None or entry.message.log_time != log_time_ns:
                raise self.file.changed()
            yield self.file.parse_tick(entry.message)

    def _forget_unheard_joints(self) -> None:
        """Until a real robot first reports, its ticks hold a stand-in for its joints, which is no measurement."""
        for robot, ages_s in self.feedback_age_s.items():
            own = np.array([name.partition("/")[0] == robot for name in self.joint_names], bool)
            self.measured[np.ix_(np.isinf(ages_s), own)] = np.nan

    def _malformed(self, error: Exception) -> InputError:
        return InputError(self.path, f"its ticks do not fit its description ({error!r:.80})", "Use a copy.")


class _LimbCollector:
    _SCALARS = ("age_s", "ik_error_m", "ik_error_rad")

    def __init__(self) -> None:
        self._target = Numbers()
        self._scalars = {name: Numbers() for name in self._SCALARS}

    def add(self, row: int, limb: Any) -> None:
        self._target.put(row, limb.target_xyz_wxyz[:])
        for name, column in self._scalars.items():
            if limb.HasField(name):
                column.put(row, [getattr(limb, name)])

    def finish(self, count: int) -> Following:
        scalars = {name: column.to_array(count) for name, column in self._scalars.items()}
        return Following(target=self._target.to_array(count, 7), **scalars)


class _TickCollector:
    """The columns of `EpisodeArrays`, filled from stored ticks."""

    def __init__(self) -> None:
        self.now_ns: list[int] = []
        self.requested = Numbers()
        self.sent = Numbers()
        self.measured = Numbers()
        self.clamped_rows: list[int] = []
        self.clamped_joints: list[int] = []
        self.authority = Names()
        self.feedback_age_s = defaultdict[str, Numbers](Numbers)
        self.objects = defaultdict[str, Numbers](Numbers)
        self.scene_joints = defaultdict[str, Numbers](Numbers)
        self.forces_n = defaultdict[str, Numbers](Numbers)
        self.modes = defaultdict[str, Names](Names)
        self.causes = defaultdict[str, Names](Names)
        self.limbs = defaultdict[str, _LimbCollector](_LimbCollector)

    def add(self, tick: Any) -> None:
        row = len(self.now_ns)
        self.now_ns.append(tick.now_ns)
        self.requested.put(row, tick.requested[:])
        self.sent.put(row, tick.sent[:])
        self.measured.put(row, tick.measured[:])
        self.authority.put(row, tick.authority or Authority.TELEOPERATION.value)
        for clamp in tick.clamps:
            self.clamped_rows.append(row)
            self.clamped_joints.append(clamp.joint)
        for device in tick.devices:
            age_s = np.inf if device.measured_ns == NEVER else (tick.now_ns - device.measured_ns) / 1e9
            self.feedback_age_s[device.robot].put(row, [age_s])
        for item in tick.objects:
            self.objects[item.name].put(row, item.xyz_wxyz[:])
        for joint in tick.scene_joints:
            self.scene_joints[joint.name].put(row, [joint.value])
        for hand in tick.forces:
            self.forces_n[hand.robot].put(row, hand.newtons[:])
        for limb in tick.limbs:
            self.modes[limb.side].put(row, limb.mode)
            self.causes[limb.side].put(row, limb.cause)
            self.limbs[limb.side].add(row, limb)
        if tick.HasField("policy"):
            self.modes[POLICY].put(row, tick.policy.mode)
            self.causes[POLICY].put(row, tick.policy.cause)
