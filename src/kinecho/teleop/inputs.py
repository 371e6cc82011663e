"""Opening whatever is named as an input, and finding the calibration that goes with it."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.home import DEFAULT_OPERATOR
from kinecho.control.input_spec import InputSpec
from kinecho.control.interfaces import SampleStream
from kinecho.control.settings import Mapping
from kinecho.devices.inputs.combined import Combined, devices_of
from kinecho.devices.inputs.input import Input
from kinecho.human.calibration.stored import GLOVE, Calibration, calibration_path
from kinecho.rig.devices import are_devices, open_devices
from kinecho.rig.inputs import open_recording
from kinecho.rig.rig import Rig
from kinecho.spatial.rotations import NO_TURN

_PAIRING_POLL_S = 0.05


class OpenedInput(NamedTuple):
    """An input that is ready to be polled, with what it says of the run."""

    rig: Rig
    """A recording may change it."""
    start: Array
    """The joints from which a simulation starts."""
    source: SampleStream
    name: str
    calibration: Calibration | None = None
    """For an input whose axes are known, such as a recording."""
    is_device: bool = False
    """Whether it stamps its samples by the wall clock."""

    @property
    def is_live(self) -> bool:
        """Whether it measures a person now."""
        spec = self.source.spec
        return bool(spec.sides) and not spec.timing.recorded


InputLike = str | Path | Input | Sequence[str | Input] | OpenedInput


def opened_as(source: SampleStream, name: str, rig: Rig, operator: str) -> OpenedInput:
    """Wrap an input that needs no opening, and has the world's axes."""
    return OpenedInput(rig, rig.home, source, name, Calibration.for_frame(NO_TURN, operator, source.spec.name))


@contextmanager
def open_input(
    given: InputLike,
    rig: Rig,
    operator: str,
    say: Callable[[str], None],
    *,
    real: bool = False,
    calibrating: bool = False,
) -> Iterator[OpenedInput]:
    """Open devices or a recorded file, and close them afterward. An input that is open already is left to its owner."""
    if isinstance(given, OpenedInput):
        yield given._replace(rig=rig)
        return
    inputs = [given] if isinstance(given, str | Path | Input) else given
    if not (isinstance(inputs, Sequence) and inputs and all(isinstance(each, str | Path | Input) for each in inputs)):
        cure = "Give a device's address, a list of them, a recorded file or an instance of a kinecho.Input."
        raise InputError("input", f"it is {given!r:.60}", cure)
    named = [each if isinstance(each, Input) else str(each) for each in inputs]
    if not are_devices(named):
        yield _open_file(Path(str(named[0])), rig, operator, say, real=real)
        return
    threads = open_devices(named, rig, real=real, calibrating=calibrating)
    try:
        for thread in threads:
            if thread.device.invitation:
                print(thread.device.invitation, file=sys.stderr, flush=True)
        names = [each if isinstance(each, str) else each.address for each in named]
        is_whole_device = len(names) == 1 and "#" not in names[0]
        source = threads[0] if is_whole_device else Combined(list(zip(names, threads, strict=True)))
        if any(thread.device.STEERS for thread in threads):
            rig = steered(rig)
        yield OpenedInput(rig, rig.home, source, " + ".join(names), is_device=True)
    finally:
        for thread in threads:
            thread.close()
            counts = [f"{count} {why}" for why, count in thread.device.drops.counts.most_common()]
            if counts:
                say(f"Messages dropped from {thread.device.address}: {', '.join(counts)}.")


def steered(rig: Rig) -> Rig:
    """Return the rig with a mapping that moves each tip just as it is steered. Its box still holds."""
    plain = Mapping(box=rig.config.mapping.box)
    return rig if rig.config.mapping == plain else rig.changed(mapping=plain.model_dump())


def _open_file(path: Path, rig: Rig, operator: str, say: Callable[[str], None], *, real: bool) -> OpenedInput:
    playback = open_recording(path, rig, real=real)
    for note in playback.notes:
        say(note)
    calibration = Calibration.for_frame(playback.world_from_tracker_wxyz, operator)
    return OpenedInput(playback.rig, playback.start, playback.source, path.name, calibration)


def await_pairing(source: SampleStream, say: Callable[[str], None]) -> None:
    """Wait for the first sample of each input that a person has to pair, and say each step of the pairing."""
    unpaired = {origin for origin, device in enumerate(devices_of(source)) if device.NEEDS_PAIRING}
    said = ""
    while unpaired:
        samples, _ = source.poll(time.monotonic_ns())
        unpaired -= {source.spec.origins[stamped.feed] for stamped in samples}
        if not unpaired:
            return
        if source.status not in ("", said):
            said = source.status
            say(said)
        time.sleep(_PAIRING_POLL_S)


def kind_to_calibrate(source: SampleStream) -> str:
    """Return the name under which this input's calibration is stored, if the wizard can make one."""
    spec = source.spec
    if any(device.STEERS for device in devices_of(source)):
        raise InputError("--calibrate", f"the {spec.name} needs no calibration", "Leave it out.")
    if spec.is_combined or not spec.has_pose:
        raise InputError("--calibrate", "it serves one tracker, taken whole", "Run `kinecho calibrate` first.")
    return spec.name


def calibration_for(opened: OpenedInput, operator: str, given: str | Path | Calibration | None) -> Calibration:
    """Return the input's own calibration if it has one, or else the given one, or else the operator's stored one."""
    if opened.calibration is not None:
        return opened.calibration
    if isinstance(given, Calibration):
        return given
    return stored_calibration(opened.rig, opened.source.spec, operator, None if given is None else Path(given))


def stored_calibration(rig: Rig, spec: InputSpec, operator: str, file: Path | None) -> Calibration:
    """Load a calibration. Gloves need theirs. Any other tracker that has none is taken to have the world's axes.

    Only one kind's axes are used: those of gloves that give a wrist, or else of the first input that does.
    """
    wrists = [feed.name for feed in spec.feeds if feed.has_pose]
    kind = GLOVE if GLOVE in wrists else next(iter(wrists), spec.name)
    given = Calibration.load(file) if file else None
    if given and given.kind != kind and not (spec.needs_calibration and given.kind == GLOVE):
        raise InputError(file, f"it is for a {given.kind}, not a {kind}", "Run `kinecho calibrate` with this input.")

    def stored(kind: str) -> Calibration | None:
        path = calibration_path(rig.config.name, operator, kind)
        if given and given.kind == kind:
            return given
        return Calibration.load(path) if path.exists() else None

    calibration = stored(kind) or Calibration.for_frame(NO_TURN, operator, kind)
    if spec.needs_calibration:
        gloves = _check_gloves(stored(GLOVE), file or calibration_path(rig.config.name, operator), rig, operator)
        calibration = calibration.model_copy(update={"hands": gloves.hands})
    return calibration if operator == DEFAULT_OPERATOR else calibration.model_copy(update={"operator": operator})


def _check_gloves(gloves: Calibration | None, path: Path, rig: Rig, operator: str) -> Calibration:
    if gloves is None:
        command = shlex.join(["kinecho", "calibrate", rig.place, "--operator", operator])
        cure = f"Add --calibrate to `kinecho run`, or first run: {command}"
        raise InputError(path, f"operator {operator!r} has no calibration for this rig", cure)
    if gloves.down is None:
        cure = "Run `kinecho calibrate` again."
        raise InputError(f"{path}, at down", "it is missing, so a flip cannot be seen", cure)
    return gloves
