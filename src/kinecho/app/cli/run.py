"""`kinecho run`."""

import shlex
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from cyclopts import Parameter

from kinecho.app.cli.calibrate import ONLY_DEVICES
from kinecho.app.cli.options import (
    DEFAULT_OPERATOR,
    PAGE_HOST,
    PAGE_PORT,
    Goal,
    Host,
    Operator,
    Overrides,
    Pedals,
    Port,
    Real,
    Yes,
)
from kinecho.base.errors import InputError

if TYPE_CHECKING:
    from kinecho.control.interfaces import Source
    from kinecho.human.calibration import Calibration
    from kinecho.rig.rig import Rig
    from kinecho.runtime.session import Session
    from kinecho.sim.world import World


def run(
    rig: str,
    /,
    *,
    source_name: Annotated[str | None, Parameter(name="--input")] = None,
    record: Path | None = None,
    task: Annotated[str, Parameter(allow_leading_hyphen=True, show_default=False)] = "",
    goal: Goal = None,
    operator: Operator = DEFAULT_OPERATOR,
    calibrate: bool = False,
    calibration: Path | None = None,
    real: Real = False,
    yes: Yes = False,
    fast: bool = False,
    pedals: Pedals = (),
    host: Host = PAGE_HOST,
    port: Port = PAGE_PORT,
    overrides: Overrides = (),
) -> int:
    """Teleoperate a rig, in simulation unless --real is given, from gloves or from a recorded file.

    Exits with 1 if the calibration failed, a take could not be recorded whole, or a fault ended a file's motion early.

    Parameters
    ----------
    rig
        A built-in rig, such as nero-revo2, or a rig file.
    source_name
        A device, such as rokoko://127.0.0.1, a hand clip, a wrist track or motion capture. By default, the rig's own.
    record
        The folder for the episodes.
    task
        What the operator is doing, in words. It is stored in each episode.
    calibrate
        Calibrate first, on the same page, and store the result.
    calibration
        A calibration file to use, in place of the operator's stored one.
    fast
        Play a file on a simulated clock, without a page.
    port
        The page's port.
    """
    from kinecho.app.keys import bind
    from kinecho.app.real import real_devices
    from kinecho.app.terminal import KEY_HELP, keyboard, messages
    from kinecho.episodes.recorder import check_folder
    from kinecho.human.calibration import calibration_path
    from kinecho.human.wizard import Wizard
    from kinecho.rig.inputs import device_address
    from kinecho.rig.rig import Rig
    from kinecho.rig.setup import Setup
    from kinecho.runtime.clocks import real_ticks, simulated_ticks
    from kinecho.runtime.session import RunOptions, Session
    from kinecho.runtime.signals import quit_on_signals

    loaded, keys = Rig.load(rig, overrides), bind(pedals)
    name = source_name or loaded.config.input.source
    live = device_address(name) is not None
    if fast and real:
        raise InputError("--fast", "a real robot runs in real time", "Leave out one of --fast and --real.")
    if fast and live:
        raise InputError("--fast", "a device runs in real time", "Leave it out, or give a file as --input.")
    if calibrate and not live:
        raise InputError("--calibrate", *ONLY_DEVICES)
    if goal and not record:
        raise InputError("--goal", "only recorded takes are counted", "Add --record DIR.")
    with ExitStack() as stack:
        say, page = stack.enter_context(messages()), None
        loaded, world, source, name, known = _open_input(name, loaded, operator, real, say)
        stack.callback(source.close)
        if live and not calibrate:
            known = _stored_calibration(loaded, operator, calibration)
        if record:
            check_folder(record)
        if not fast:
            from kinecho.app.page import Page

            title = ": ".join(filter(None, (loaded.config.name, task)))
            page = Page(loaded, world, port, title, host=host, keys=keys, goal=goal, operator=operator)
            stack.callback(page.close)
        if calibrate and page:
            from kinecho.app.calibrating import calibrate_and_store

            path = calibration or calibration_path(loaded.config.name, operator)
            print(f"Watch at {page.address}", flush=True)
            known = calibrate_and_store(Wizard(operator, loaded.config.sides), source, page, keys, path)
            if known:
                page.say("Look at the terminal. The robots are being checked there." if real else "Starting.")
        if known is None:
            return 1

        setup = Setup(loaded, source.traits, known)
        devices = real_devices(setup, (source, name) if live else None, record, yes=yes)
        robot, cameras = stack.enter_context(devices) if real else (world, None)
        options = RunOptions(source_name=name, record=record, task=task, fast=fast, say=say)
        session = Session(setup, source, robot, options, cameras)
        if setup.mapping != loaded.config.mapping:
            say("This input tracks no head, so the hands are followed relative to where they engage.")
        stack.enter_context(quit_on_signals(session.loop.post))
        if page:
            page.watch(session.loop, session.recorder)
            say(f"Watch at {page.address}")
            if stack.enter_context(keyboard(session.loop.post, keys)):
                say(KEY_HELP)
        if live:
            source.poll(time.monotonic_ns())  # A press made during start-up must not engage.
            say("Glove button: press for the clutch, twice to start a take or end it as a success, long for a failure.")
        session.run((simulated_ticks if fast else real_ticks)(loaded.period_s))
    return _report(session, live)


class _Input(NamedTuple):
    rig: "Rig"
    """A recording may change it."""
    world: "World"
    source: "Source"
    name: str
    calibration: "Calibration | None"
    """A recording needs no other."""


def _open_input(name: str, rig: "Rig", operator: str, real: bool, say: Callable[[str], None]) -> _Input:
    from kinecho.devices.rokoko.driver import RokokoSource
    from kinecho.human.calibration import Calibration
    from kinecho.rig.inputs import device_address, open_recording
    from kinecho.rig.simulation import build_world

    if address := device_address(name):
        return _Input(rig, build_world(rig, rig.home), RokokoSource(address), name, None)
    playback = open_recording(Path(name), rig, real=real)
    for note in playback.notes:
        say(note)
    known = Calibration.for_frame(playback.world_from_tracker_wxyz, operator)
    return _Input(playback.rig, build_world(playback.rig, playback.start), playback.source, Path(name).name, known)


def _report(session: "Session", live: bool) -> int:
    from kinecho.app.tables import print_report
    from kinecho.episodes.report import report_files

    recorder = session.recorder
    if recorder and recorder.paths:
        print_report(report_files(recorder.paths, skip_bad=True))
    return 1 if (recorder and recorder.failures) or (not live and session.held) else 0


def _stored_calibration(rig: "Rig", operator: str, file: Path | None) -> "Calibration":
    from kinecho.human.calibration import Calibration, calibration_path

    path = file or calibration_path(rig.config.name, operator)
    if file is None and not path.exists():
        command = shlex.join(["kinecho", "calibrate", rig.place, "--operator", operator])
        cure = f"Add --calibrate to `kinecho run`, or first run: {command}"
        raise InputError(path, f"operator {operator!r} has no calibration for this rig", cure)
    calibration = Calibration.load(path)
    if calibration.down is None:
        raise InputError(
            f"{path}, at down", "it is missing, so a flip cannot be seen", "Run `kinecho calibrate` again."
        )
    return calibration if operator == DEFAULT_OPERATOR else calibration.model_copy(update={"operator": operator})
