"""Finding and opening the live inputs that `--input`, or a rig's `input.source`, names."""

import inspect
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from kinecho.base.errors import InputError, suggest
from kinecho.devices.inputs.address import scheme_of
from kinecho.devices.inputs.combined import parts_named
from kinecho.devices.inputs.input import Input, InputContext, LedArm
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.human.samples import SIDES, Side
from kinecho.rig.rig import Rig
from kinecho.rig.tools import build_tool

INPUTS = "kinecho.inputs"
"""The group of entry points. Each one's name is the scheme of its addresses."""


class UnusableDeviceError(InputError):
    """An input's address is sound, but the device could not be opened."""


def are_devices(inputs: Sequence[str | Input]) -> bool:
    """Return True for live inputs, and False for one recorded file. Refuse anything else."""
    for each in inputs:
        if isinstance(each, Input):
            continue
        if "://" in each:
            _entry_point(each)
        elif len(inputs) == 1:
            return False
        else:
            raise InputError(each, "a recorded file cannot be combined with other inputs", "Give it alone.")
    return True


def installed_schemes() -> list[str]:
    """Return the scheme of each installed input."""
    return sorted(entry_points(group=INPUTS).names)


def find_input(address: str) -> type[Input]:
    """Return the installed class for an address's scheme."""
    point = _entry_point(address)
    try:
        found = point.load()
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(address, f"its input cannot be loaded ({error})", f"Repair {point.value}.") from None
    if not (isinstance(found, type) and issubclass(found, Input)):
        raise InputError(address, f"{point.value} is no subclass of kinecho.Input", "Repair that package.")
    if inspect.isabstract(found):
        missing = ", ".join(sorted(found.__abstractmethods__))
        raise InputError(address, f"{point.value} lacks these methods: {missing}", "Add them.")
    return found


def build_input(address: str, rig: Rig, *, real: bool = False, calibrating: bool = False) -> Input:
    """Return the input that an address names, not yet connected. Any `#parts` are left out."""
    address = address.partition("#")[0]
    input_class = find_input(address)
    if rig.follows_body and not input_class.can_give_body():
        cure = "Give natnet://HOST, or a BVH or AMASS file."
        raise InputError(address, f"{rig.place} follows a whole body, which this input does not give", cure)
    context = _context(address, rig, real=real, calibrating=calibrating)
    if input_class.STEERS:
        context = replace(
            context, tools={side: build_tool(rig, side) for side in SIDES if len(rig.joints.get(side, ()))}
        )
    return input_class(address, context)


def open_devices(
    inputs: Sequence[str | Input], rig: Rig, *, real: bool = False, calibrating: bool = False
) -> list[InputThread]:
    """Open all, or none. Only with `real` may a leader's motors push."""
    for each in inputs:
        if isinstance(each, str):
            parts_named(each)
    with ExitStack() as stack:
        threads = []
        for each in inputs:
            device = build_input(each, rig, real=real, calibrating=calibrating) if isinstance(each, str) else each
            try:
                threads.append(stack.enter_context(closing(InputThread(device))))
            except InputError as error:
                raise UnusableDeviceError(error.place, error.cause, error.cure) from error.__cause__
        stack.pop_all()
    return threads


def _entry_point(address: str) -> EntryPoint:
    installed = entry_points(group=INPUTS)
    scheme = scheme_of(address)
    if scheme not in installed.names:
        cure = suggest(f"{scheme}://", (f"{name}://" for name in installed_schemes()))
        cure += " Or install its package, or give a recorded file."
        raise InputError(address, f"there is no device called {scheme!r}", cure)
    return installed[scheme]


def _context(address: str, rig: Rig, *, real: bool, calibrating: bool) -> InputContext:
    config = rig.config
    is_in_rig = any(address == own.partition("#")[0] for own in config.input.sources)
    return InputContext(
        rig_name=config.name,
        rig_place=rig.place,
        folder=Path(rig.place).parent if is_in_rig else Path(),
        arms={side: led_arm(rig, side) for side in config.sides},
        cameras=list(config.cameras),
        view=config.input.view,
        haptics=config.haptics,
        max_age_s=config.safety.max_age_s,
        whole_body=rig.follows_body,
        upper_body=rig.follows_upper_body,
        real=real,
        calibrating=calibrating,
    )


def led_arm(rig: Rig, side: Side) -> LedArm:
    """Return a side's arm. The joints are named as in their own robot, without its name in the rig."""
    names = rig.tips[side].joints if side in rig.tips else []
    joints = [replace(rig.assembly.model.joint(name), name=name.partition("/")[2]) for name in names]
    model = rig.robots[rig.tips[side].robot] if names else None
    return LedArm(joints, rig.home[rig.indices(names)], model, rig.grippers.get(side))
