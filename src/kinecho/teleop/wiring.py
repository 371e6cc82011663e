"""Joining parts that are already open into a loop: controller, cameras, recorder and what tells the operator."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kinecho.control.cameras import Camera
from kinecho.control.interfaces import Robot, SampleStream
from kinecho.control.operator_feedback import FeedbackReporter, TakesFeedback
from kinecho.control.settings import Haptics
from kinecho.episodes.recorder import Recorder
from kinecho.episodes.writer import TakeInfo
from kinecho.rig.cameras import open_cameras
from kinecho.rig.setup import Setup
from kinecho.sim.world import World
from kinecho.teleop.loop import Loop
from kinecho.teleop.narrator import Narrator
from kinecho.teleop.shift import Shift
from kinecho.teleop.takes import Takes


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """Where a loop records, what its episodes say of themselves, and how it speaks."""

    source_name: str
    record: Path | None = None
    task: str = ""
    policy_name: str = ""
    retargeted_from: str = ""
    retargeted_path: str = ""
    scripted: bool = False
    """Whether a program makes the motion, even if the input does not say so."""
    shift: bool = False
    """Whether it records all the time, and heeds no clutch or gesture. Only for a rig with no robot."""
    speed: float = 1.0
    """The share of the arms' limits at which they start. A real robot's is at most the rig's `safety.real_speed`."""
    fast: bool = False
    """The clock is simulated, so the loop may wait for the disk."""
    say: Callable[[str], None] = print
    """Must not block, and may be called from any thread."""


def build_loop(
    setup: Setup, source: SampleStream, robot: Robot, options: RunOptions, cameras: list[Camera] | None = None
) -> Loop:
    """Return a disengaged loop that holds the robot where it is. Without `cameras`, it opens the rig's."""
    rig = setup.rig
    speed = min(options.speed, rig.config.safety.real_speed) if robot.kind == "real" else options.speed
    setup.warm_up()
    controller = setup.controller(robot.read().q, speed)
    recorder = None
    if options.record:
        recorder = Recorder(options.record, rig.assembly, options.say, background=not options.fast)
    info = TakeInfo(
        rig=rig.config.name,
        operator=setup.calibration.operator,
        task=options.task,
        source=options.source_name,
        scripted=options.scripted,
        period_s=rig.period_s,
        robot=robot.kind,
        policy=options.policy_name,
        retargeted_from=options.retargeted_from,
        retargeted_path=options.retargeted_path,
    )
    takes = (Shift if options.shift else Takes)(recorder, info, setup, robot, options.say)
    loop = Loop(controller, source, robot, takes)
    try:
        loop.watchers.append(Narrator(loop, options.say))
        tell_source(loop, rig.config.haptics)
        world = robot if isinstance(robot, World) else None
        loop.cameras += cameras or open_cameras(rig, world, fast=options.fast)
    except BaseException:
        loop.close()
        raise
    return loop


def tell_source(loop: Loop, haptics: Haptics) -> None:
    """After each tick, give the operator's feedback to an input that takes any."""
    source = loop.source
    if isinstance(source, TakesFeedback):
        reporter = FeedbackReporter(loop.controller.limbs, haptics)
        loop.watchers.append(lambda record: source.tell(reporter.report(record, loop.frames, loop.takes.recording)))
