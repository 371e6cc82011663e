"""`kinecho calibrate`."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinecho.app.cli.options import DEFAULT_OPERATOR, PAGE_HOST, PAGE_PORT, Host, Operator, Overrides, Pedals, Port
from kinecho.base.errors import InputError

ONLY_DEVICES = "only a device needs calibrating", "For a recorded file, name its axes with --set input.up=y."


def calibrate(
    rig: str,
    /,
    *,
    operator: Operator = DEFAULT_OPERATOR,
    source_name: Annotated[str | None, Parameter(name="--input")] = None,
    out: Path | None = None,
    pedals: Pedals = (),
    host: Host = PAGE_HOST,
    port: Port = PAGE_PORT,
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
    port
        The page's port.
    """
    from kinecho.app.calibrating import calibrate_and_store
    from kinecho.app.keys import bind
    from kinecho.app.page import Page
    from kinecho.devices.rokoko.driver import RokokoSource
    from kinecho.human.calibration import calibration_path
    from kinecho.human.wizard import Wizard
    from kinecho.rig.inputs import device_address
    from kinecho.rig.rig import Rig
    from kinecho.rig.simulation import build_world

    loaded, keys = Rig.load(rig, overrides), bind(pedals)
    config = loaded.config
    path, name = out or calibration_path(config.name, operator), source_name or config.input.source
    if (address := device_address(name)) is None:
        raise InputError(name, *ONLY_DEVICES)
    page = Page(loaded, build_world(loaded, loaded.home), port, config.name, host=host, keys=keys, operator=operator)
    with closing(page), closing(RokokoSource(replace(address, solver_port=None))) as source:
        print(f"Watch at {page.address}", flush=True)
        return 0 if calibrate_and_store(Wizard(operator, config.sides), source, page, keys, path) else 1
