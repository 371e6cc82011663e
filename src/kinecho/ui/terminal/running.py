"""Teleoperating a rig as `kinecho run` does: with a page, keys, a calibration first if asked, and a report after."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kinecho.base.console import messages, plain
from kinecho.base.errors import InputError
from kinecho.base.outputs import check_writable
from kinecho.devices.inputs.combined import devices_of
from kinecho.episodes.recorder import check_folder
from kinecho.human.calibration.stored import Calibration, calibration_path
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.samples import Side
from kinecho.policies.grasp.assist import Assist
from kinecho.policies.grasp.policy import GraspPolicy
from kinecho.rig.devices import are_devices
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.world import World
from kinecho.teleop.calibrate import ONLY_DEVICES, check_calibration_file
from kinecho.teleop.inputs import OpenedInput, await_pairing, calibration_for, kind_to_calibrate, open_input
from kinecho.teleop.real import check_can_be_real
from kinecho.teleop.session import Session
from kinecho.ui.terminal.attending import Controls, attend, await_operator, open_page
from kinecho.ui.terminal.keyboard import KEY_HELP, SHIFT_KEY_HELP
from kinecho.ui.terminal.offering import PAGE, Offer, open_or_page

if TYPE_CHECKING:
    from kinecho.ui.operator.page import Page


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """The options of `kinecho run`, by the same names."""

    inputs: Sequence[str]
    record: Path | None
    task: str
    goal: int | None
    operator: str
    calibrate: bool
    calibration: Path | None
    overwrite: bool
    policy: Path | None
    grasp: Path | None
    real: bool
    yes: bool
    fast: bool


def teleoperate(rig: Rig, run: Run, controls: Controls) -> bool:
    """Return False if the calibration failed, a take was not recorded whole, or a fault cut a file's motion short."""
    names = run.inputs or rig.config.input.sources
    _check(rig, run, is_live=are_devices(names))
    if run.policy and rig.config.body:
        rig = rig.changed(body=rig.config.body.model_dump() | {"policy": str(run.policy.absolute())})
    if run.real:
        rig = rig.for_real()
        check_can_be_real(rig)

    has_hands = bool(rig.config.robots and rig.config.sides) and not rig.follows_body
    is_plain = not (run.inputs or run.real or run.calibrate or run.calibration)
    may_offer = is_plain and has_hands and are_devices(names)

    with ExitStack() as stack:
        say = stack.enter_context(messages())
        input_stack = stack.enter_context(ExitStack())
        if may_offer:
            opened = open_or_page(input_stack, names, rig, run.operator, say)
        else:
            opened = input_stack.enter_context(open_input(names, rig, run.operator, say, real=run.real))
        rig = opened.rig
        world = build_world(rig, opened.start, real_time=not run.fast)
        kind = kind_to_calibrate(opened.source) if run.calibrate else ""
        grasp = GraspPolicy.load(run.grasp) if run.grasp else None
        assisted = grasp.check_fit(rig, () if run.real else world.read().objects, run.grasp) if grasp else []
        if assisted:
            rig = rig.wrists_only(assisted)
        calibration = run.calibration if run.calibrate else calibration_for(opened, run.operator, run.calibration)
        if run.record:
            check_folder(run.record)

        title = f"{rig.config.name}: {run.task}" if run.task else rig.config.name
        shown = None if run.fast else controls
        page = stack.enter_context(open_page(shown, rig, world, title, goal=run.goal, operator=run.operator))
        if run.calibrate and page and not _calibrate(opened, run, kind, page, say):
            return False
        if run.real:
            await_operator(stack, page, opened.source, say)

        sitting = _Sitting(run, world, page, grasp, assisted, say)
        with sitting.session(opened._replace(rig=rig), calibration) as session:
            offer = Offer(page, session.loop) if may_offer and page else None
            session.run()
        if page and offer and offer.is_accepted:
            page.say("The controls are on their way.")  # A stop meanwhile must not go to the loop that has ended.
            input_stack.close()
            opened = input_stack.enter_context(open_input(PAGE, rig, run.operator, say))
            with sitting.session(opened, None) as session:
                if offer.was_stopped:
                    session.stop()
                session.run()

    recorder = session.loop.recorder
    if recorder and recorder.paths and session.loop.takes.is_shift:
        command = shlex.join(["kinecho", "retarget", str(run.record), "--rig", "RIG", "-o", "episodes"])
        print(plain(f"The shift is in {run.record}. To cut it into a robot's episodes, run: {command}"))
    elif recorder and recorder.paths:
        from kinecho.episodes.analysis.report import report_files  # Only now, so that the run starts sooner.
        from kinecho.ui.terminal.report import print_report

        print_report(report_files(recorder.paths, skip_bad=True))
    if recorder and recorder.failures:
        return False
    return opened.is_live or not session.loop.held


@dataclass(frozen=True, slots=True)
class _Sitting:
    """What stays the same when the operator changes to another input."""

    run: Run
    world: World
    page: "Page | None"
    grasp: GraspPolicy | None
    assisted: list[Side]
    say: Callable[[str], None]

    @contextmanager
    def session(self, opened: OpenedInput, calibration: Path | Calibration | None) -> Iterator[Session]:
        """Yield a session that is joined to the page and the keys, and is ready to run."""
        run = self.run
        is_shift = not opened.rig.config.robots
        session = Session(
            opened.rig,
            input=opened,
            record=run.record,
            task=run.task,
            operator=run.operator,
            shift=is_shift,
            policy_name=run.grasp.name if run.grasp else "",
            calibration=calibration,
            real=run.real,
            yes=run.yes,
            real_time=not run.fast,
            world=self.world,
            say=self.say,
        )
        with session:
            if self.grasp:
                Assist(session.loop, opened.rig, self.grasp, self.assisted, self.say, inline=run.fast)
            with attend(session, self.page, SHIFT_KEY_HELP if is_shift else KEY_HELP, self.say):
                for device in devices_of(opened.source):
                    if device.HELP and not is_shift:
                        self.say(device.HELP)
                yield session


def _check(rig: Rig, run: Run, *, is_live: bool) -> None:
    """Refuse options that do not go together, before anything is opened."""
    if run.policy and not rig.config.body:
        raise InputError("--policy", "it balances a robot, and this rig has no [body]", "Use `kinecho rollout`.")
    if run.calibrate and rig.config.body:
        raise InputError("--calibrate", "a skeleton needs no calibration", "Leave it out.")
    if run.fast and run.real:
        raise InputError("--fast", "a real robot runs in real time", "Leave out one of --fast and --real.")
    if run.fast and is_live:
        raise InputError("--fast", "a device runs in real time", "Leave it out, or give a file as --input.")
    if run.calibrate and not is_live:
        raise InputError("--calibrate", *ONLY_DEVICES)
    if run.calibrate and run.calibration:
        check_calibration_file(run.calibration, rig.place, overwrite=run.overwrite)
    if run.goal and not run.record:
        raise InputError("--goal", "only recorded takes are counted", "Add --record DIR.")


def _calibrate(opened: OpenedInput, run: Run, kind: str, page: "Page", say: Callable[[str], None]) -> bool:
    """Go through the wizard on the run's own page. Return whether it passed, and was stored."""
    from kinecho.ui.operator.calibrating import calibrate_and_store

    config = opened.rig.config
    path = run.calibration or calibration_path(config.name, run.operator, kind)
    check_writable(path)
    print(f"Watch at {page.address}", flush=True)
    await_pairing(opened.source, say)
    if not calibrate_and_store(Wizard(run.operator, config.sides, kind), opened.source, page, page.keys, path):
        return False
    page.say("Look at the terminal. The robots are being checked there." if run.real else "Starting.")
    return True
