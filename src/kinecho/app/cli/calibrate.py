"""`kinecho calibrate`."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinecho.app.cli.options import DEFAULT_OPERATOR, Operator, Overrides
from kinecho.base.errors import InputError


def calibrate(
    rig: str,
    /,
    *,
    operator: Operator = DEFAULT_OPERATOR,
    source_name: Annotated[str | None, Parameter(name="--input")] = None,
    out: Path | None = None,
    overrides: Overrides = (),
) -> int:
    """Teach kinecho your directions and your hands: six moves, an open hand and a fist. No robot moves.

    Exits with 1, and keeps the earlier calibration, if the new one fails its checks.

    Parameters
    ----------
    rig
        A built-in rig, such as nero-revo2, or a rig file.
    source_name
        The gloves' address, such as rokoko://127.0.0.1. By default, the rig's own.
    out
        Write the calibration here, in place of the operator's own file.
    """
    from rich.console import Console
    from rich.live import Live

    from kinecho.app.terminal import keyboard, plain
    from kinecho.devices.rokoko.driver import RokokoSource
    from kinecho.human import gravity
    from kinecho.human.calibration import calibration_path
    from kinecho.human.samples import Event
    from kinecho.human.wizard import Wizard
    from kinecho.rig.inputs import device_address
    from kinecho.rig.rig import Rig
    from kinecho.runtime.calibrate import run_wizard
    from kinecho.runtime.clocks import real_ticks

    config = Rig.load(rig, overrides).config
    path, name = out or calibration_path(config.name, operator), source_name or config.input.source
    if (address := device_address(name)) is None:
        raise InputError(
            name, "only a device needs calibrating", "For a recorded file, name its axes with --set input.up=y."
        )
    wizard, pressed, console = Wizard(operator, config.sides), list[Event](), Console(markup=False, highlight=False)

    def distance() -> str:
        return f"{100 * wizard.moved_m:5.1f} cm from the centre" if wizard.moved_m else ""

    live = Live(get_renderable=distance, console=console, transient=True, refresh_per_second=10)
    with closing(RokokoSource(replace(address, solver_port=None))) as source, keyboard(pressed.append), live:
        outcome = run_wizard(
            wizard,
            source,
            real_ticks(0.02),
            lambda text: console.print(plain(text), soft_wrap=True),
            lambda: [pressed.pop(0) for _ in range(len(pressed))],
        )
    for line in (*outcome.notes, *outcome.problems):
        print(plain(line))
    if outcome.calibration is None:
        print("Nothing was saved.")
        return 1
    assert outcome.fit is not None and outcome.calibration.down is not None
    outcome.calibration.save(path)
    worst, tilt = math.degrees(outcome.fit.worst_error_rad), math.degrees(gravity.tilt_rad(outcome.calibration.down))
    print(f"Every move is within {worst:.1f} degrees of its axis, and the Coil is tilted by {tilt:.0f} degrees.")
    print(f"Saved {plain(path)}")
    return 0
