"""Calibrating each of a rig's devices in turn, as `kinecho calibrate` does."""

from collections.abc import Sequence
from pathlib import Path

from kinecho.base.console import plain
from kinecho.base.errors import InputError
from kinecho.base.outputs import check_writable
from kinecho.devices.inputs.combined import parts_named
from kinecho.devices.inputs.input import Calibrates
from kinecho.devices.inputs.servos.input import ServoInput
from kinecho.human.calibration.stored import calibration_path
from kinecho.human.calibration.wizard import Wizard
from kinecho.rig.devices import are_devices, build_input, find_input
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.teleop.calibrate import ONLY_DEVICES, check_calibration_file
from kinecho.teleop.inputs import await_pairing, kind_to_calibrate, open_input
from kinecho.ui.operator.calibrating import calibrate_and_store
from kinecho.ui.operator.page import Page
from kinecho.ui.terminal.attending import Controls, open_page
from kinecho.ui.terminal.calibrating_servos import calibrate_input


def calibrate_devices(
    rig: Rig, inputs: Sequence[str], controls: Controls, *, operator: str, out: Path | None, overwrite: bool
) -> bool:
    """Return whether every calibration passed. The first that fails ends it, and keeps what was stored before."""
    names = inputs or rig.config.input.sources
    if rig.config.body:
        raise InputError(rig.place, "it follows a skeleton, which needs no calibration", "Go on to `kinecho run`.")
    if not are_devices(names):
        raise InputError(names[0], *ONLY_DEVICES)
    if out and len(names) > 1:
        raise InputError("--out", "there are several devices, and each has a file", "Name one with --input.")
    if out and find_input(names[0]).CALIBRATES is not Calibrates.SERVOS:
        check_calibration_file(out, rig.place, overwrite=overwrite)
    devices = [(name.partition("#")[0], parts_named(name)) for name in names]

    with open_page(controls, rig, build_world(rig, rig.home), rig.config.name, operator=operator) as page:
        assert page is not None
        print(f"Watch at {page.address}", flush=True)
        for address, parts in devices:
            calibrates = find_input(address).CALIBRATES
            if find_input(address).STEERS:
                passed = True
                print(plain(f"{address} needs no calibration."))
            elif calibrates is Calibrates.SERVOS:
                passed = _calibrate_servos(address, rig, page, out, overwrite=overwrite)
            elif calibrates is Calibrates.AXES and all(part.endswith("fingers") for part in parts):
                passed = True
                print(plain(f"{address} gives only fingers, which need no calibration."))
            else:
                passed = _calibrate_tracker(address, rig, page, out, operator)
            if not passed:
                return False
    return True


def _calibrate_servos(address: str, rig: Rig, page: Page, out: Path | None, *, overwrite: bool) -> bool:
    servos = build_input(address, rig, calibrating=True)
    assert isinstance(servos, ServoInput)
    return calibrate_input(servos, rig, page, out, overwrite=overwrite)


def _calibrate_tracker(address: str, rig: Rig, page: Page, out: Path | None, operator: str) -> bool:
    with open_input(address, rig, operator, print, calibrating=True) as opened:
        kind = kind_to_calibrate(opened.source)
        path = out or calibration_path(rig.config.name, operator, kind)
        check_writable(path)
        await_pairing(opened.source, print)
        wizard = Wizard(operator, rig.config.sides, kind)
        return calibrate_and_store(wizard, opened.source, page, page.keys, path) is not None
