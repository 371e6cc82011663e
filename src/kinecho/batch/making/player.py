"""Playing planned motion through a rig's guard and physics, tick by tick, into an ordinary episode."""

import json
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.state import snapshot
from kinecho.batch.making.pictures import Film
from kinecho.control.cameras import Camera
from kinecho.control.input_spec import InputSpec
from kinecho.control.interfaces import Authority, Proposal
from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.control.tick import Controller
from kinecho.episodes.analysis.verdict import Verdict
from kinecho.episodes.copies import describe_stretch
from kinecho.episodes.provenance import PROVENANCE_FILE, Provenance
from kinecho.episodes.recorder import Recorder
from kinecho.episodes.shapes import SCENERY_FILE
from kinecho.episodes.writer import Header, Outcome, TakeInfo
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import Action, Event, HandSample, Side, StampedSample
from kinecho.retarget.arm.settings import ON_TARGET_M, ON_TARGET_RAD
from kinecho.rig.cameras import open_cameras
from kinecho.rig.planning import rig_arms
from kinecho.rig.rig import Rig
from kinecho.rig.scenery import describe_scenery
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.teleop.takes import STATE_FILE

SETTLE_S = 1.0
"""After the plan's end, the robot waits up to this long for the task to be done, as a dropped object comes to rest."""
_NO_INPUT = InputSpec({}, name="plan", motion=False, fingers=False)


class PersonRows(NamedTuple):
    """One of a person's hands at each planned tick, in the rig's world. A row is NaN where it was not tracked."""

    wrist: Array
    """(T, 7) as xyz and wxyz."""
    keypoints: Array | None
    """(T, 21, 3)."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PlannedTake:
    """A rig's motion over T ticks, from rest to rest, and all that its episode is to say of itself."""

    q: Array
    """(T, joints) in the order of the rig's `assembly.joint_names`."""
    provenance: Provenance
    objects: Mapping[str, Pose | float] | None = None
    """Where the loose objects and the scene's joints start. With None, the task is left out, and nothing is judged."""
    targets: Mapping[Side, Array] = field(default_factory=dict)
    """(T, 7) `T_world_tip`, against which each arm's error is recorded."""
    person: Mapping[Side, PersonRows] = field(default_factory=dict)
    film: Film | None = None
    """The source's pictures. A rig with cameras of its own takes its own."""
    task: str = ""
    operator: str = ""
    scripted: bool = False
    outcome: Outcome = "unlabelled"
    """Where the physics judges the take, it decides, unless this is a failure or was aborted."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Played:
    """A planned take's episode."""

    path: Path
    outcome: Outcome
    verdict: Verdict
    task_done: bool | None
    ticks: int
    clamped_ticks: int
    """Those in which the guard changed the command of an arm."""
    ik_error_m: float | None
    """The median, over the ticks, of the worse arm's distance from its target."""


class Player:
    """A rig's controller and simulation, built once for many takes. No take depends on those before it."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self._joints = np.unique(np.concatenate([rig.indices(()), *rig.robot_joints.values()]))
        self._arm_joints = frozenset(rig.arm_joints.tolist())
        self._period_ns = round(1e9 * rig.period_s)
        self._setup = Setup(rig, _NO_INPUT, Calibration.for_frame(rot.NO_TURN, "", _NO_INPUT.name))
        self._files: dict[str, dict[str, str]] = {}

    def rehearse(self, take: PlannedTake) -> bool | None:
        """Return whether the take would do the task, without recording it. None if there is nothing to judge."""
        world, controller = self._begin(take)
        for _ in self._ticks(take, world, controller):
            pass
        return world.task_done()

    def record(self, take: PlannedTake, folder: Path) -> Played:
        """Play the take, and record it under the next free number in `folder`."""
        rig = self.rig
        world, controller = self._begin(take)
        errors_m = []
        clamped_ticks = 0
        with ExitStack() as stack:
            recorder = stack.enter_context(closing(Recorder(folder, rig.assembly, lambda _: None, background=False)))
            cameras = [stack.enter_context(closing(camera)) for camera in self._cameras(take, world)]
            recorder.begin(self._header(take, controller))
            for row, bare in self._ticks(take, world, controller):
                record = self._described(bare, take, row)
                recorder.write(record, [frame for camera in cameras for frame in camera.poll(record.now_ns)])
                errors_m.append(max((limb.ik_error_m or 0.0 for limb in record.limbs), default=math.nan))
                clamped_ticks += not self._arm_joints.isdisjoint(record.clamps)
            task_done = world.task_done()
            recorder.end(_outcome(take, task_done), task_done, world.task_stages())
        if recorder.failures:
            cure = "Check that disk, or name another in TMPDIR."
            raise InputError(take.provenance.source, f"its new episode could not be written whole in {folder}", cure)
        (saved,) = recorder.saved
        return Played(
            path=saved.path,
            outcome=saved.outcome,
            verdict=saved.verdict,
            task_done=task_done,
            ticks=len(errors_m),
            clamped_ticks=clamped_ticks,
            ik_error_m=float(np.median(errors_m)) if take.targets else None,
        )

    @cached_property
    def _world_with_task(self) -> World:
        return build_world(self.rig, self.rig.home)

    @cached_property
    def _world_without_task(self) -> World:
        """The guard still keeps off the task's furniture."""
        return build_world(self.rig.without_task(), self.rig.home)

    @cached_property
    def _follows_turn(self) -> dict[str, bool]:
        """An arm that puts position first is not off target for a turn that it cannot make."""
        return {side: tip.follows_turn for side, tip in rig_arms(self.rig).tips.items()}

    @cached_property
    def _scenery(self) -> str:
        return describe_scenery(self.rig)

    def _begin(self, take: PlannedTake) -> tuple[World, Controller]:
        """Lay the scene out, and return it with a controller that has blended in, and follows the plan exactly."""
        start = take.q[0]
        world = self._world_without_task if take.objects is None else self._world_with_task
        mujoco.mj_resetData(world.model, world.data)
        world.place_robots(start)
        world.reseed(0)
        world.reset_task(take.objects)
        controller = self._setup.controller(start)
        hold = Proposal(self._joints, start[self._joints], Authority.REPLAY)
        measured = world.read()
        for tick in range(-1 - math.ceil(self.rig.config.safety.blend_s / self.rig.period_s), 0):
            events = [] if controller.policy_follower.driving else [Event(Action.GO)]
            controller.tick(tick * self._period_ns, [], events, measured, hold)
        return world, controller

    def _ticks(self, take: PlannedTake, world: World, controller: Controller) -> Iterator[tuple[int, TickRecord]]:
        """Yield each tick's row of the plan and its record, before the physics carries its command out."""
        last = len(take.q) - 1
        for tick in range(last + 1 + round(SETTLE_S / self.rig.period_s)):
            if tick > last and controller.at_rest and world.task_done() is not False:
                return
            row = min(tick, last)
            proposal = Proposal(self._joints, take.q[row, self._joints], Authority.REPLAY)
            record = controller.tick(tick * self._period_ns, [], [], world.read(), proposal)
            yield row, record
            world.send(record.sent)

    def _described(self, record: TickRecord, take: PlannedTake, row: int) -> TickRecord:
        """Add the person and the arms' targets to a tick's record. The command depends on neither."""
        source_ns = round(1e9 * take.provenance.source_t[row])
        samples = [
            StampedSample(side, _sample(hand, row), source_ns, record.now_ns)
            for side, hand in take.person.items()
            if math.isfinite(hand.wrist[row, 0])
        ]
        limbs = [self._limb(record, side, Pose.from_flat(rows[row].tolist())) for side, rows in take.targets.items()]
        return replace(record, samples=samples, dropped=[Reason.NONE] * len(samples), limbs=limbs)

    def _limb(self, record: TickRecord, side: Side, target: Pose) -> LimbRecord:
        assert record.policy is not None
        tip = self.rig.assembly.model.pose(record.sent, self.rig.tips[side].link)
        error_m = math.dist(tip.xyz, target.xyz)
        error_rad = rot.angle_between(tip.wxyz, target.wxyz)
        is_off = error_m > ON_TARGET_M or (error_rad > ON_TARGET_RAD and self._follows_turn[side])
        return LimbRecord(
            side,
            mode=record.policy.mode,
            cause=record.policy.cause,
            notes=[Reason.OUT_OF_REACH] if is_off else [],
            target=target,
            ik_error_m=error_m,
            ik_error_rad=error_rad,
        )

    def _cameras(self, take: PlannedTake, world: World) -> list[Camera]:
        if take.film is None or self.rig.config.cameras:
            return open_cameras(self.rig, world, fast=True)
        return take.film.cameras(take.provenance.source_t, self.rig.period_s)

    def _header(self, take: PlannedTake, controller: Controller) -> Header:
        rig = self.rig
        provenance = take.provenance
        is_retargeted = provenance.kind == "retargeted"
        origin = describe_stretch(provenance)
        info = TakeInfo(
            rig=rig.config.name,
            operator=take.operator,
            task=take.task,
            source=Path(provenance.source).name,
            scripted=take.scripted,
            period_s=rig.period_s,
            retargeted_from=origin if is_retargeted else "",
            retargeted_path=provenance.source if is_retargeted else "",
            generated_from="" if is_retargeted else origin,
        )
        files = {
            **self._rig_files(take.film.settings if take.film and not rig.config.cameras else {}),
            SCENERY_FILE: self._scenery,
            PROVENANCE_FILE: provenance.to_json(),
            STATE_FILE: json.dumps(snapshot(controller)),
        }
        return Header(info, files, unix_offset_ns=time.time_ns(), first_ns=0)

    def _rig_files(self, borrowed_cameras: Mapping[str, Any]) -> dict[str, str]:
        key = json.dumps(borrowed_cameras)
        if key not in self._files:
            rig = self.rig.changed(cameras=borrowed_cameras) if borrowed_cameras else self.rig
            self._files[key] = replace(self._setup, rig=rig).files
        return self._files[key]


def _outcome(take: PlannedTake, task_done: bool | None) -> Outcome:
    if task_done is None or take.outcome in ("failure", "aborted"):
        return take.outcome
    return "success" if task_done else "failure"


def _sample(hand: PersonRows, row: int) -> HandSample:
    return HandSample(Pose.from_flat(hand.wrist[row].tolist()), None if hand.keypoints is None else hand.keypoints[row])
