"""`kinecho run`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinecho.base.collector import starting_up
from kinecho.base.home import DEFAULT_OPERATOR
from kinecho.cli.options import (
    PAGE_HOST,
    PAGE_PORT,
    Goal,
    Host,
    Inputs,
    Operator,
    Overrides,
    Overwrite,
    Pedals,
    Port,
    Real,
    Yes,
)


def run(
    rig: str,
    /,
    *,
    inputs: Inputs = (),
    record: Path | None = None,
    task: Annotated[str, Parameter(allow_leading_hyphen=True, show_default=False)] = "",
    goal: Goal = None,
    operator: Operator = DEFAULT_OPERATOR,
    calibrate: bool = False,
    calibration: Path | None = None,
    overwrite: Overwrite = False,
    policy: Path | None = None,
    grasp: Path | None = None,
    real: Real = False,
    yes: Yes = False,
    fast: bool = False,
    pedals: Pedals = (),
    host: Host = PAGE_HOST,
    port: Port = PAGE_PORT,
    overrides: Overrides = (),
) -> int:
    """Teleoperate a rig, in simulation unless --real is given, from devices or from a recorded file.

    With the rig no-robot, record a shift of ordinary work: it starts by itself, and ends with Ctrl-C.
    Exits with 1 if the calibration failed, a take could not be recorded whole, or a fault ended a file's motion early.

    Parameters
    ----------
    rig
        A built-in rig, such as nero-revo2, or a rig file.
    inputs
        A device, such as rokoko://127.0.0.1 or webxr://, or a recorded file. By default, the rig's own.
        Several devices may be combined.
    record
        The folder for the episodes.
    task
        What the operator is doing, in words. It is stored in each episode.
    calibrate
        Calibrate first, on the same page, and store the result.
    calibration
        A calibration file to use, in place of the operator's stored one.
    policy
        For a rig on its own feet: a learned balance controller, as an ONNX file or its manifest.
    grasp
        A policy from `kinecho train grasp`. It has the fingers, and you steer the wrists.
    fast
        Play a file on a simulated clock, without a page.
    port
        The page's port.
    """
    with starting_up():
        from kinecho.rig.rig import Rig
        from kinecho.ui.operator.keys import bind
        from kinecho.ui.terminal.attending import Controls
        from kinecho.ui.terminal.running import Run, teleoperate

        loaded = Rig.load(rig, overrides)

    options = Run(
        inputs=inputs,
        record=record,
        task=task,
        goal=goal,
        operator=operator,
        calibrate=calibrate,
        calibration=calibration,
        overwrite=overwrite,
        policy=policy,
        grasp=grasp,
        real=real,
        yes=yes,
        fast=fast,
    )
    went_well = teleoperate(loaded, options, Controls(host, port, bind(pedals)))
    return 0 if went_well else 1
