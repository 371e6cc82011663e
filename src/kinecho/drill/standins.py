"""A tracker and robots that can be made to fail in every way that the drill needs."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.input_spec import InputSpec, Timing
from kinecho.control.interfaces import DeviceState, RobotState
from kinecho.control.reasons import Reason
from kinecho.devices.inputs.rokoko.link import SOLVED_SPEC
from kinecho.devices.inputs.rokoko.wearer import CENTRES, FRAME_S, Wearer
from kinecho.human.body import frames
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import (
    SIDES,
    BodySample,
    Event,
    HeadSample,
    Sample,
    Side,
    SolvedGloveSample,
    StampedSample,
    Tracked,
)
from kinecho.rig.rig import Rig
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

FRAME_NS = round(1e9 * FRAME_S)
DOWN = (0.5, 0.0, -(0.75**0.5))
CALIBRATION = Calibration(version=1, operator="drill", world_from_tracker_wxyz=rot.NO_TURN, down=DOWN, hands={})
_SWAY_M = 0.02
_SWAY_RAD_S = 4.0
_ORIGIN = Pose((0.7, 0.0, 0.0))


def spec_for(rig: Rig) -> InputSpec:
    """Return the spec of gloves that give every part that the rig follows, whichever side drives which."""
    if rig.follows_body:
        return replace(SOLVED_SPEC, gives={"body": BodySample}, timing=Timing(spiky=True))
    if "head" in rig.tips:
        return replace(SOLVED_SPEC, gives={**SOLVED_SPEC.gives, "head": HeadSample})
    return SOLVED_SPEC


class Tracker:
    """A `SampleStream` whose hands bob and flex while `swaying`, and `glide` when told to."""

    status = ""
    emulated = True

    def __init__(self, spec: InputSpec) -> None:
        self.spec = spec
        self.swaying = False
        self.curl = 0.0
        self.reach_m = 0.0
        """How far a body holds out its hands."""
        self.poses = {side: _ORIGIN @ (CENTRES[side] if side in SIDES else Pose()) for side in spec.sides}
        self._glides: dict[Tracked, tuple[Vec3, int]] = {}
        self.link: Callable[[StampedSample], list[StampedSample]] = lambda sample: [sample]
        """What becomes of each sample on its way."""
        self._wearer = Wearer()
        self._on_the_way: list[StampedSample] = []
        self._due_ns: int | None = None
        self._frames = 0
        self._phase = 0.0

    def poll(self, now_ns: int) -> tuple[list[StampedSample], list[Event]]:
        if self._due_ns is None:
            self._due_ns = now_ns
        while self._due_ns <= now_ns:
            self._frames += 1
            if self.swaying:
                self._phase += _SWAY_RAD_S * FRAME_S
            for side in self.spec.sides:
                step, last_frame = self._glides.get(side, (rot.ZERO, 0))
                if self._frames <= last_frame:
                    self.shift(side, step)
                self._on_the_way += self.link(StampedSample(side, self._sample(side), self._due_ns, self._due_ns))
            self._due_ns += FRAME_NS
        arrived = sorted((s for s in self._on_the_way if s.arrived_ns <= now_ns), key=lambda s: s.arrived_ns)
        self._on_the_way = [sample for sample in self._on_the_way if sample.arrived_ns > now_ns]
        return arrived, []

    def shift(self, side: Tracked, by: Vec3, turn: Vec3 = rot.ZERO) -> None:
        """Move a part at once. `turn` is a rotation vector."""
        xyz, wxyz = self.poses[side]
        self.poses[side] = Pose(rot.add(xyz, by), rot.multiply(rot.from_rotvec(turn), wxyz))

    def glide(self, side: Tracked, by: Array, speed_m_s: float) -> float:
        """Start a straight move, in place of any other. Return the seconds that it will take."""
        count = max(math.ceil(np.linalg.norm(by) / speed_m_s / FRAME_S), 1)
        self._glides[side] = rot.vec3(by / count), self._frames + count
        return count * FRAME_S

    def close(self) -> None:
        """There is nothing to release."""

    def _sample(self, side: Tracked) -> Sample:
        """Return the next sample, which like a real one never repeats exactly."""
        xyz, wxyz = self.poses[side]
        noise = 1e-12 * self._frames
        swing = 1.0 - math.cos(self._phase)
        if side == "body":
            place = Pose(rot.add(xyz, (0.0, 0.0, noise)), wxyz)
            body = frames.moved(frames.standing(self.reach_m + 2.0 * _SWAY_M * swing), place)
            return BodySample(body)
        if side == "head":
            return HeadSample(Pose(rot.add(xyz, (0.0, 0.0, noise)), wxyz))
        wrist = Pose(rot.add(xyz, (0.0, 0.0, noise + _SWAY_M * swing)), wxyz)
        keypoints = _keypoints(self._wearer, side, self.curl + 0.2 * swing)
        return SolvedGloveSample(wrist, DOWN, None, keypoints + noise)


@lru_cache(maxsize=8)
def _keypoints(wearer: Wearer, side: Side, curl: float) -> Array:
    """Most of a drill's hands are still, so their shape is remembered."""
    wearer.hands[side].curls[:] = curl
    return wearer.keypoints(side)


class Robots:
    """A `Robot` that reports as real ones do. It is exactly where it was told to be, unless it is given a `world`."""

    kind = "simulated"

    def __init__(self, rig: Rig, world: World | None = None) -> None:
        self.commands = [rig.home, rig.home]
        self.world = world
        self.now_ns = 0
        self.offset = np.zeros(len(rig.home))
        """From where the joints should be to where they are."""
        self.silent: set[str] = set()
        """The robots whose feedback has frozen."""
        self.failed: set[str] = set()
        """The robots whose driver has failed."""
        self.on_command: Callable[[Array], None] = lambda _: None
        self.heard_ns = dict.fromkeys(rig.robot_joints, 0)

    def read(self) -> RobotState:
        self.heard_ns |= dict.fromkeys(self.heard_ns.keys() - self.silent, self.now_ns)
        devices = tuple(
            DeviceState(name, heard_ns, fault=Reason.DRIVER_ERROR if name in self.failed else Reason.NONE)
            for name, heard_ns in self.heard_ns.items()
        )
        q = self.world.read().q if self.world else self.commands[-1]
        return RobotState(q + self.offset, devices=devices)

    def send(self, q: Array) -> None:
        self.commands.append(q)
        self.on_command(q)
        if self.world:
            self.world.send(q)

    def arm(self) -> None:
        """They always take commands."""

    def reset_task(self) -> None:
        """They have none."""

    def task_done(self) -> None:
        """They have none."""

    def task_stages(self) -> dict[str, bool]:
        return {}
