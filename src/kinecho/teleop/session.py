"""`Session`: a rig, opened, that a program steps or an input drives. Every command that moves a robot uses one."""

import atexit
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Literal, Self

from numpy.typing import ArrayLike

from kinecho.base.errors import InputError, suggest
from kinecho.base.home import DEFAULT_OPERATOR
from kinecho.base.state import restore, snapshot
from kinecho.control.cameras import Camera
from kinecho.control.input_spec import InputSpec
from kinecho.control.interfaces import Robot
from kinecho.episodes.recorder import Saved, check_folder
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import Action, BodySample, Event, HandSample, HeadSample, JointSample, Sample, Tracked
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.teleop.fed_input import FedInput, Samples, check_samples, spec_for, warm_up_for_any_samples
from kinecho.teleop.inputs import InputLike, OpenedInput, await_pairing, calibration_for, open_input, opened_as
from kinecho.teleop.joint_targets import JointTargets, check_joints
from kinecho.teleop.loop import Loop
from kinecho.teleop.real import check_can_be_real, real_devices
from kinecho.teleop.requests import Requests
from kinecho.teleop.signals import deferring_interrupt, quit_on_signals
from kinecho.teleop.stepping import RealTimeStepper, SimulatedStepper, Stepper
from kinecho.teleop.tick import Tick
from kinecho.teleop.wiring import RunOptions, build_loop

_OUTCOMES = ("success", "failure", "aborted", "unlabelled")
_MAX_MESSAGES = 1000
_MAX_DT_S = 1.0
_PROGRAM = "joint targets"
"""The name that an episode gives to whatever sent joint targets, unless the caller has named it."""


class Session:
    """A rig, simulated or real, behind the same checks, clutch, guard and recorder as `kinecho run`.

        with kinecho.Session("nero-revo2", record="episodes") as session:
            session.engage()
            session.start_take(task="Wave")
            for wrist, keypoints in my_tracker():
                tick = session.step(right=kinecho.HandSample(wrist, keypoints))
            session.end_take("success")

    It starts disengaged. However the block ends, the robot brakes and holds, and an open take is saved as interrupted.
    A call that raises `InputError` has changed nothing.
    """

    rig: Rig
    """The rig as it was loaded, with its limits and its home pose."""
    real_time: bool
    """Whether it keeps to the wall clock."""
    loop: Loop
    """What runs the ticks. kinecho's own commands join their page, keys and policies to it."""

    def __init__(
        self,
        rig: str | Path | Rig,
        *,
        overrides: Sequence[str] = (),
        input: InputLike | None = None,
        record: str | Path | None = None,
        task: str = "",
        operator: str = DEFAULT_OPERATOR,
        scripted: bool = False,
        shift: bool = False,
        policy_name: str = "",
        calibration: str | Path | Calibration | None = None,
        real: bool = False,
        yes: bool = False,
        real_time: bool | None = None,
        speed: float = 1.0,
        seed: int = 0,
        world: Robot | None = None,
        say: Callable[[str], None] | None = None,
    ) -> None:
        """Open a rig. Nothing moves until `engage`.

        Args:
            rig: A built-in rig's name, or a rig file.
            overrides: Changes to the rig, each written as for `--set`, such as "mapping.gain=0.5".
            input: A device's address or several, a recorded file, or a `kinecho.Input`. Without one, `step` is given
                the samples.
            record: The folder for the episodes.
            task: What is being done, in words, for takes that do not say.
            operator: Who is tracked. Episodes store it, and it chooses a device's calibration.
            scripted: Say that a program makes up the poses, so that the takes never pass for a person's.
            shift: With a rig that has no robot, record from the first sample on, whatever its wearer presses.
            policy_name: What episodes call the policy or program that has a part in them.
            calibration: A calibration file for `input`, in place of the operator's stored one.
            real: Command the real robots. They are checked first, and a person is asked to confirm.
            yes: Do not ask.
            real_time: Keep to the wall clock. By default, only a real robot or a live input does.
            speed: The share of the arms' limits to start at. Real arms keep within the rig's `safety.real_speed`.
            seed: Chooses the simulated scenes.
            world: A simulation that has been built already, to use in place of a new one.
            say: Called with each message for the operator, on any thread. It must not block. Without it, messages
                are in `Tick.messages`.
        """
        _check_types(bool, "Give True or False.", real=real, yes=yes, scripted=scripted, shift=shift)
        _check_types(bool | None, "Give True or False, or leave it out.", real_time=real_time)
        _check_types(str, "Give a string, or leave it out.", task=task, operator=operator, policy_name=policy_name)
        _check_types(str | PathLike | Rig, "Give a built-in rig's name, or a rig file.", rig=rig)
        _check_types(str | PathLike | None, 'Give a folder, as in record="episodes".', record=record)
        if not (say is None or callable(say)):
            raise InputError("say", f"it is {say!r:.60}", "Give a function, such as print.")
        if not (isinstance(seed, int | Integral) and seed >= 0):
            raise InputError("seed", f"it is {seed!r:.60}", "Give a whole number, from 0 up.")
        if not (_is_number(speed) and 0.01 <= speed <= 1.0):
            raise InputError("speed", f"it is {speed!r}", "Give a share of the limits, from 0.01 to 1.")
        if real and real_time is False:
            raise InputError("real_time", "a real robot runs in real time", "Leave it out.")
        if input is None and calibration is not None:
            raise InputError("calibration", "it is for a device, and there is none", "Add input=, or leave it out.")
        self.rig = _load(rig, overrides, is_fed=input is None)
        if shift and self.rig.config.robots:
            raise InputError("shift", f"{self.rig.place} has a robot, which needs a clutch", 'Use the rig "no-robot".')
        if shift and input is None:
            raise InputError("shift", "it records a device, and there is none", "Add input=, or use start_take().")
        self._messages = deque[str](maxlen=_MAX_MESSAGES)
        self._say = self._messages.append if say is None else say
        self._fed = FedInput() if input is None else None
        self._targets: JointTargets | None = None
        self._task = task
        self._policy_name = policy_name
        self._take_awaits_step = False
        self._last_t: float | None = None
        self._timed_steps = 0
        self._is_over = False
        self._running = threading.RLock()
        """Held by `run`, which another thread's `close` must wait for."""
        if real:
            self.rig = self.rig.for_real()
            check_can_be_real(self.rig)

        with ExitStack() as stack:
            given = input if self._fed is None else opened_as(self._fed, "Python", self.rig, operator)
            assert given is not None
            opened = stack.enter_context(open_input(given, self.rig, operator, self._say, real=real))
            self.rig = opened.rig
            self.real_time = (real or opened.is_live) if real_time is None else real_time
            if opened.is_device and not self.real_time:
                raise InputError("real_time", "a device runs in real time", "Leave it out, or give a file as input.")
            stated = self.rig.config.task
            if stated is not None and not task and (opened.is_live or input is None):  # A file's maker never saw it.
                self._task = task = stated.description
            self._setup = Setup(self.rig, opened.source.spec, calibration_for(opened, operator, calibration))
            options = RunOptions(
                source_name=opened.name,
                record=None if record is None else Path(record),
                task=task,
                policy_name=policy_name,
                scripted=scripted,
                shift=shift,
                speed=speed,
                fast=not self.real_time,
                say=self._say,
            )
            if options.record:
                check_folder(options.record)

            cameras = None
            if real:
                self._robot, cameras = self._open_real(stack, opened, options, yes=yes)
            else:
                self._robot = world or build_world(self.rig, opened.start, seed=seed, real_time=self.real_time)
            self.loop = build_loop(self._setup, opened.source, self._robot, options, cameras)
            self._requests = Requests(self.loop, self.rig.config.safety.debounce_s, is_fed=input is None)
            self._stepper = self._build_stepper(opened)
            stack.callback(self._stepper.finish)
            self._say_if_relative()
            self._resources = stack.pop_all()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def joint_names(self) -> list[str]:
        """The rig's joints, as `robot/joint`, in the order of every array of joints."""
        return list(self.rig.assembly.joint_names)

    @property
    def finished(self) -> bool:
        """Whether it is over: it was closed, its file has played to the end, or the operator has quit."""
        return self.loop.finished

    @property
    def tick(self) -> Tick:
        """The newest tick, without taking a step. In real time it may be newer than the one that `step` returned."""
        self._stepper.raise_loop_error()
        return self._newest_tick(messages=())

    @property
    def task_done(self) -> bool | None:
        """Whether the simulation's task is done at this instant. It is None with no task, and on a real robot."""
        with self._stepper.lock:
            return self._robot.task_done()

    @property
    def task_stages(self) -> dict[str, bool]:
        """Whether each of that task's stages has been reached since the scene was laid out."""
        with self._stepper.lock:
            return self._robot.task_stages()

    @property
    def takes(self) -> list[Saved]:
        """The takes that have been saved so far, each with its path, outcome and verdict."""
        return [] if self.loop.recorder is None else list(self.loop.recorder.saved)

    def step(
        self,
        *,
        left: HandSample | JointSample | None = None,
        right: HandSample | JointSample | None = None,
        head: HeadSample | None = None,
        body: BodySample | None = None,
        joints: ArrayLike | Mapping[str, float] | None = None,
        dt: float | None = None,
        t: float | None = None,
    ) -> Tick:
        """Give the newest samples or joint targets, let one tick pass, and return it.

        In simulation, time passes only here. In real time the loop keeps its own rate, and this waits for it. Either
        way, a side that is given nothing for 0.1 s holds until the next `engage`. An `input` needs no steps to go on in
        real time, once the first has started it.

        Args:
            left, right, head, body: Your tracker's samples, in metres, with x forward and z up. Leave out what it does
                not see. The first step that has any settles what they carry.
            joints: Targets in radians or metres, for all of `joint_names` or as a dict for some of them.
            dt: The seconds that this step lasts, for data at another rate than the rig's.
            t: When the samples were captured, in seconds on the tracker's own clock, in place of `dt`.
        """
        self._check_open("step")
        self._check_time(dt, t)
        samples = self._checked_samples({"left": left, "right": right, "head": head, "body": body})
        targets = None if joints is None else check_joints(self.rig, joints)
        if targets is not None and self.loop.policy is not self._targets:
            raise InputError("step(joints=...)", "a policy is driving this session", "Leave it out.")
        if samples and self._fed is not None and not self._fed.is_settled:
            self._settle(self._fed, spec_for(samples, self.rig, dt, is_timed=t is not None))
        self._note_time(t)

        def give(captured_ns: int, arrived_ns: int, span_ns: int) -> None:
            if self._fed is not None:
                self._fed.give(samples, captured_ns, arrived_ns)
            if targets is not None:
                self._joint_targets().give(*targets, captured_ns, span_ns)
            self._requests.note_step(gives_joints=targets is not None)
            if self._take_awaits_step and self._knows_its_input():
                self._take_awaits_step = False
                self._requests.take_wanted = True
            if self._requests.take_wanted and targets is not None:
                self.loop.takes.info = replace(self.loop.takes.info, policy=self._policy_name or _PROGRAM)

        try:
            self._stepper.step(give, dt_s=None if dt is None else float(dt), t_s=None if t is None else float(t))
        finally:
            self._is_over = self.finished
        return self._newest_tick(messages=tuple(self._messages.popleft() for _ in range(len(self._messages))))

    def run(self, ticks: Iterable[int] | None = None) -> None:
        """Let the input drive until its file ends, the operator quits or Ctrl-C is pressed, and the robot is at rest.

        Meanwhile, other threads may call `freeze`, `stop` and `close`. `ticks` are the times in nanoseconds, for a
        simulated clock that something else shares.
        """
        self._check_open("run")
        if self._fed is not None:
            raise InputError("run", "this session has no input", "Give it input=, or call step() in your own loop.")
        with self._running, quit_on_signals(self.loop.post):
            self._check_open("run")  # Another thread may have closed it since.
            self._is_over = True
            self._stepper.run(ticks)

    def engage(self, side: Tracked | None = None) -> None:
        """Follow from the next sample or joint target on, starting from where the robot is.

        It waits for a side's first sample, and after a fault for half a second of healthy ones. A stop, a freeze or a
        fault cancels it, and `Tick.refusal` then says why. Without `side`, it engages all that is fed.
        """
        self._check_open("engage")
        self._check_side("engage", side)
        with self._stepper.lock:
            if self._requests.is_stopped:
                raise InputError("engage", "the session is stopped", "Call reset() first.")
            self._requests.engage(side)

    def freeze(self, side: Tracked | None = None) -> None:
        """Brake and stay, until `engage`. Joint targets freeze as a whole. It may be called from any thread."""
        self._check_side("freeze", side)
        self._requests.ask(Action.FREEZE, None if self._targets else side)

    def stop(self) -> None:
        """Brake everything on the next tick, and stay stopped until `reset`. It may be called from any thread."""
        self._requests.ask(Action.STOP)

    def reset(self) -> None:
        """Clear a stop, take control of a robot that has come back, and let a jammed one give way. It never engages."""
        self._check_open("reset")
        self._requests.ask(Action.RESET)

    def start_take(self, task: str | None = None) -> None:
        """Record from the next step on. The first take waits for the first sample or joint target."""
        self._check_open("start_take")
        if self.loop.recorder is None:
            raise InputError("start_take", "this session records nothing", 'Open it with record="episodes".')
        if not isinstance(task, str | None):
            raise InputError("start_take", f"the task is {task!r}", "Say in words what is being done.")
        with self._stepper.lock:
            if self.loop.takes.running or self._take_awaits_step or self._requests.take_wanted:
                raise InputError("start_take", "a take is running already", "Call end_take() first.")
            task = self._task if task is None else task
            self.loop.takes.info = replace(self.loop.takes.info, task=task, policy=self._policy_name)
            self._take_awaits_step = self._fed is not None
            self._requests.take_wanted = self._fed is None

    def end_take(self, outcome: Literal["success", "failure", "aborted", "unlabelled"] = "unlabelled") -> Saved:
        """End the take, put a simulated scene back, and wait for the file. Return its path, outcome and verdict."""
        self._check_open("end_take")
        if outcome not in _OUTCOMES:
            raise InputError("end_take", f"there is no outcome {outcome!r}", suggest(str(outcome), _OUTCOMES))
        recorder = self.loop.recorder
        with deferring_interrupt(), self._stepper.lock:
            if self._take_awaits_step or self._requests.take_wanted:
                raise InputError("end_take", "the take has no tick yet", "Give step() a sample or joint targets first.")
            if recorder is None or not self.loop.takes.running:
                raise InputError("end_take", "no take is running", "Call start_take() first.")
            self.loop.takes.end(outcome)
            self._robot.reset_task()
        recorder.flush()
        if recorder.last is None:
            raise InputError("end_take", f"the take was not saved: {recorder.trouble}", "Check the disk, and redo it.")
        return recorder.last

    def close(self) -> None:
        """Brake, save an open take as interrupted, and let go of every device. The robot is left powered, holding."""
        with deferring_interrupt():
            self._is_over = True
            atexit.unregister(self.close)
            self.loop.post(Event(Action.QUIT))
            with self._running:
                self._resources.close()

    def _open_real(
        self, stack: ExitStack, opened: OpenedInput, options: RunOptions, *, yes: bool
    ) -> tuple[Robot, list[Camera]]:
        if self._fed is not None:
            warm_up_for_any_samples(self._setup)
        await_pairing(opened.source, self._say)
        live = (opened.source, opened.name) if opened.is_live else None
        return stack.enter_context(real_devices(self._setup, live, options.record, yes=yes, speed=options.speed))

    def _build_stepper(self, opened: OpenedInput) -> Stepper:
        def drop_earlier_presses() -> None:
            """A press made during start-up must not engage. A stop still stops."""
            _, events = opened.source.poll(time.monotonic_ns()) if opened.is_live else ([], [])
            for event in events:
                if event.action in (Action.STOP, Action.QUIT):
                    self.loop.post(event)

        if self.real_time:
            return RealTimeStepper(self.loop, self.rig.period_s, on_start=drop_earlier_presses)
        return SimulatedStepper(self.loop, self.rig.period_s)

    def _settle(self, fed: FedInput, spec: InputSpec) -> None:
        """Rebuild the controller for what the first samples carry. The robot is at rest, so the loop may wait."""
        with self._stepper.lock:
            old = self.loop.controller
            if self.loop.takes.running or self._requests.take_wanted or old.policy_follower.driving or not old.at_rest:
                cure = "Give a sample in the first step too, or end the take and freeze() before the first one."
                raise InputError("step", "its first sample comes while joint targets are in use", cure)
            setup = replace(self._setup, spec=spec)
            setup.warm_up()
            controller = setup.controller(old.guard.position.copy(), old.pace.share)
            restore(controller.monitor, snapshot(old.monitor))
            with deferring_interrupt():
                fed.spec = spec
                self._setup = setup
                self.loop.controller = controller
                self.loop.takes.files = setup.files
                self._requests.repeat_stop()
        self._say_if_relative()

    def _joint_targets(self) -> JointTargets:
        if self._targets is None:
            self._targets = JointTargets(self.loop, self.rig)
            self.loop.policy = self._targets
        return self._targets

    def _knows_its_input(self) -> bool:
        return self._fed is None or self._fed.is_settled or self._targets is not None

    def _newest_tick(self, *, messages: tuple[str, ...]) -> Tick:
        with self._stepper.lock:
            record = self._stepper.latest
            if record is None:
                raise InputError("tick", "there has been none yet", "Call step() first, with no arguments if need be.")
            drives = self.loop.controller.policy_follower.drives
            return Tick(
                self.rig,
                record,
                self.loop.frames,
                start_ns=self._stepper.start_ns,
                sides_with_targets=[side for side, joints in self.rig.joints.items() if drives[joints].any()],
                refusal=self._requests.refusal,
                messages=messages,
            )

    def _say_if_relative(self) -> None:
        if self._setup.spec.sides and self._setup.mapping != self.rig.config.mapping:
            self._say(
                "No one input tracks both the head and the hands, so they are followed relative to where they engage."
            )

    def _check_open(self, call: str) -> None:
        if self._is_over and not self.finished:
            cure = "Call it before run(). To call it in mid-run, use step() in a loop of your own."
            raise InputError(call, "run() is under way, or the session is closing", cure)
        if self._is_over:
            raise InputError(call, "the session is over", "Check session.finished first, or open another.")

    def _checked_samples(self, given: Mapping[Tracked, Sample | None]) -> Samples:
        samples = {side: sample for side, sample in given.items() if sample is not None}
        if samples and self._fed is None:
            raise InputError(
                "step", "this session's samples come from its input", "Leave them out, or leave out input=."
            )
        check_samples(samples, self._setup.spec, self.rig)
        return samples

    def _check_side(self, call: str, side: Tracked | None) -> None:
        sides = ("left", "right", "head", "body")
        if side is not None and side not in sides:
            raise InputError(call, f"there is no side {side!r}", suggest(str(side), sides))

    def _check_time(self, dt: float | None, t: float | None) -> None:
        in_seconds = "Give it in seconds: if it is in milliseconds, divide by 1000."
        if dt is not None and t is not None:
            raise InputError("step", "it has both dt and t", "Give dt for a steady rate, or t for a tracker's times.")
        if dt is not None and not (_is_number(dt) and 1e-5 <= dt <= _MAX_DT_S):
            raise InputError("step(dt=...)", f"it is {dt!r}, outside (0, {_MAX_DT_S:g}]", in_seconds)
        if t is None:
            return
        if not _is_number(t):
            raise InputError("step(t=...)", f"it is {t!r}", "Give a number of seconds.")
        gap_s = 0.0 if self._last_t is None else t - self._last_t
        if self._timed_steps == 1 and gap_s >= _MAX_DT_S:
            raise InputError("step(t=...)", f"the first two times are {gap_s:g} s apart", in_seconds)
        controller = self.loop.controller
        if gap_s < 0.0 and (controller.is_following or controller.policy_follower.driving):
            cause = f"it went back by {-gap_s:g} s while the robot follows"
            cure = "Leave out samples that come out of order, or give dt in place of t."
            raise InputError("step(t=...)", cause, cure)

    def _note_time(self, t: float | None) -> None:
        if t is None or self._last_t is None or t < self._last_t:
            self._stepper.forget_tracker_clock()
        if t is not None:
            self._timed_steps += 1
        self._last_t = t


def _check_types(kind: type | UnionType, cure: str, **given: object) -> None:
    for name, value in given.items():
        if not isinstance(value, kind):
            raise InputError(name, f"it is {value!r:.60}", cure)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _load(rig: str | Path | Rig, overrides: Sequence[str], *, is_fed: bool) -> Rig:
    is_list = isinstance(overrides, Sequence) and not isinstance(overrides, str)
    if not is_list or not all(isinstance(override, str) for override in overrides):
        raise InputError("overrides", "it is no list of strings", 'Write it as overrides=["mapping.gain=0.5"].')
    if isinstance(rig, Rig):
        return rig.changed(*overrides) if overrides else rig
    no_debounce = ["safety.debounce_s=0"] if is_fed else []  # A call cannot bounce, and a freeze must not wait.
    return Rig.load(rig, [*no_debounce, *overrides])
