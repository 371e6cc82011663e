"""`kinecho run`."""

import shlex
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from kinecho.app.cli.options import DEFAULT_OPERATOR, PAGE_PORT, Operator, Overrides, Port, Real, Yes
from kinecho.base.errors import InputError

if TYPE_CHECKING:
    from kinecho.human.calibration import Calibration
    from kinecho.rig.rig import Rig


def run(
    rig: str,
    /,
    *,
    source_name: Annotated[str | None, Parameter(name="--input")] = None,
    record: Path | None = None,
    task: Annotated[str, Parameter(allow_leading_hyphen=True, show_default=False)] = "",
    operator: Operator = DEFAULT_OPERATOR,
    calibration: Path | None = None,
    real: Real = False,
    yes: Yes = False,
    fast: bool = False,
    port: Port = PAGE_PORT,
    overrides: Overrides = (),
) -> int:
    """Teleoperate a rig, in simulation unless --real is given, from gloves or from a recorded file.

    Exits with 1 if a take could not be recorded whole, or a fault ended a file's motion early.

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
    calibration
        A calibration file to use, in place of the operator's stored one.
    fast
        Play a file on a simulated clock, without a page.
    port
        The page's port, on loopback.
    """
    from kinecho.app.real import checked_robots, take_control
    from kinecho.app.terminal import KEY_HELP, keyboard, messages, quit_on_signals
    from kinecho.control.interfaces import Source
    from kinecho.devices.rokoko.driver import RokokoSource
    from kinecho.human.calibration import Calibration
    from kinecho.rig.inputs import device_address, open_recording
    from kinecho.rig.rig import Rig
    from kinecho.rig.setup import Setup
    from kinecho.rig.simulation import build_world
    from kinecho.runtime.clocks import real_ticks, simulated_ticks
    from kinecho.runtime.session import RunOptions, Session

    if real and fast:
        raise InputError("--fast", "a real robot runs in real time", "Leave out one of --fast and --real.")
    loaded = Rig.load(rig, overrides)
    name = source_name or loaded.config.input.source
    with ExitStack() as stack:
        say = stack.enter_context(messages())
        source: Source
        if address := device_address(name):
            if fast:
                raise InputError("--fast", "a device runs in real time", "Leave it out, or give a file as --input.")
            known = _stored_calibration(loaded, operator, calibration)
            world = build_world(loaded, loaded.home)
            stack.callback((source := RokokoSource(address)).close)
        else:
            playback = open_recording(Path(name), loaded)
            known = Calibration.for_frame(playback.world_from_tracker_wxyz, operator)
            loaded, world = playback.rig, build_world(playback.rig, playback.start)
            source, name = playback.source, Path(name).name
            for note in playback.notes:
                say(note)
        options = RunOptions(source_name=name, record=record, task=task, fast=fast, say=say)
        setup = Setup(loaded, source.traits, known)
        if real:
            setup.warm_up()
            hardware = stack.enter_context(checked_robots(loaded, (source, name) if address else None, record))
            take_control(hardware, loaded, yes=yes)
        session = Session(setup, source, hardware if real else world, options)
        if setup.mapping != loaded.config.mapping:
            say("This input tracks no head, so the hands are followed relative to where they engage.")
        stack.enter_context(quit_on_signals(session.loop.post))
        if not fast:
            from kinecho.app.page import Page

            stack.callback(
                (page := Page(loaded, world, port, ": ".join(filter(None, (loaded.config.name, task))))).close
            )
            page.watch(session.loop)
            say(f"Watch at {page.address}")
            if stack.enter_context(keyboard(session.loop.post)):
                say(KEY_HELP)
        if address:
            source.poll(time.monotonic_ns())  # A press made during start-up must not engage.
            say("Glove button: press for the clutch, twice to start a take or end it as a success, long for a failure.")
        session.run((simulated_ticks if fast else real_ticks)(loaded.period_s))
    if session.recorder and session.recorder.paths:
        from kinecho.app.tables import print_report
        from kinecho.episodes.report import report_files

        print_report(report_files(session.recorder.paths, skip_bad=True))
    return 1 if (session.recorder and session.recorder.failures) or (not address and session.held) else 0


def _stored_calibration(rig: "Rig", operator: str, file: Path | None) -> "Calibration":
    from kinecho.human.calibration import Calibration, calibration_path

    path = file or calibration_path(rig.config.name, operator)
    if file is None and not path.exists():
        command = shlex.join(["kinecho", "calibrate", rig.place, "--operator", operator])
        raise InputError(path, f"operator {operator!r} has no calibration for this rig", f"Run: {command}")
    calibration = Calibration.load(path)
    if calibration.down is None:
        raise InputError(
            f"{path}, at down", "it is missing, so a flip cannot be seen", "Run `kinecho calibrate` again."
        )
    return calibration if operator == DEFAULT_OPERATOR else calibration.model_copy(update={"operator": operator})
