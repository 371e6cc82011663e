"""Running the calibration wizard on an input."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol, runtime_checkable

from kinecho.base.outputs import Kind, check_output, has_json_keys
from kinecho.control.interfaces import SampleStream
from kinecho.control.reasons import Reason
from kinecho.devices.inputs.combined import devices_of
from kinecho.human.calibration.wizard import CalibrationResult, Phase, Wizard
from kinecho.human.samples import Action, Event, Flag, StampedSample

SILENCE_NS = 10_000_000_000
AGAIN = "Press the button, or Enter, to try again."
ONLY_DEVICES = "only a device needs calibrating", "For a recorded file, name its axes with --set input.up=y."
"""The cause and the cure, when a calibration is asked of a file."""
_PRESSES = (Action.CLUTCH, Action.TAKE, Action.START)


@runtime_checkable
class ShowsCalibration(Protocol):
    """An input that can show its wearer how far a calibration has come."""

    def show_calibration(self, phase: Phase) -> None:
        """Called on the calibration's thread. It must not block."""


def run_wizard(
    wizard: Wizard,
    source: SampleStream,
    ticks: Iterable[int],
    say: Callable[[str], None],
    keys: Callable[[], list[Event]] = list,
    patient: Callable[[], bool] = bool,
) -> CalibrationResult:
    """Feed the wizard until it ends, and say each prompt and each warning once.

    Ten seconds with no usable sample are a failure. After a failure, it waits for another try while `patient` is true.
    """
    displays = [device for device in devices_of(source) if isinstance(device, ShowsCalibration)]

    def showing_the_phase() -> Iterator[int]:
        for now_ns in ticks:
            for display in displays:
                display.show_calibration(wizard.phase)
            yield now_ns

    try:
        return _feed(wizard, source, showing_the_phase(), say, keys, patient)
    finally:
        for display in displays:
            display.show_calibration(Phase.OVER)


def _feed(
    wizard: Wizard,
    source: SampleStream,
    ticks: Iterable[int],
    say: Callable[[str], None],
    keys: Callable[[], list[Event]],
    patient: Callable[[], bool],
) -> CalibrationResult:
    prompt = ""
    trouble = ""
    warned: set[str] = set()
    heard_ns: int | None = None
    for now_ns in ticks:
        samples, events = source.poll(now_ns)
        used = [wizard.feed(sample) for sample in samples]
        if heard_ns is None or wizard.outcome or any(used):
            heard_ns = now_ns

        troubles = _troubles(samples, source.status)
        if samples or troubles:
            wizard.trouble = " ".join(troubles)
        for trouble in troubles:
            if trouble not in warned:
                warned.add(trouble)
                say(trouble)

        for event in (*events, *keys()):
            if event.action in (Action.QUIT, Action.STOP):
                wizard.outcome = wizard.outcome or CalibrationResult(problems=["The calibration was cancelled."])
                return wizard.outcome
            if event.action is Action.RESET:
                wizard.restart()
            elif event.action in _PRESSES and event.side in (None, "left", "right"):
                wizard.press(event.side)

        if now_ns - heard_ns > SILENCE_NS:
            wizard.outcome = _silence(wizard, trouble)
        outcome = wizard.outcome
        if outcome and (outcome.calibration or not patient()):
            return outcome
        text = " ".join([*outcome.problems, AGAIN]) if outcome else wizard.prompt
        if text != prompt:
            prompt = text
            say(prompt)
    return _silence(wizard, trouble)


def check_calibration_file(path: Path, rig: str, *, overwrite: bool, servos: bool = False) -> None:
    """Refuse, before anyone goes through the moves, a named file that holds anything but a calibration of this sort."""
    if servos:
        kind = Kind("a calibration of servos", lambda file: has_json_keys(file, "version", "offsets_rad"))
    else:
        kind = Kind("a calibration", lambda file: has_json_keys(file, "version", "world_from_tracker_wxyz"))
    check_output(path, kind, overwrite=overwrite, inputs=[Path(rig)])


def _troubles(samples: list[StampedSample], status: str) -> list[str]:
    texts = [f"{x.side}: {Reason(flag).text}" for x in samples for flag in x.flags if flag is not Flag.FROZEN]
    if status:
        texts.append(status)
    return list(dict.fromkeys(texts))


def _silence(wizard: Wizard, trouble: str) -> CalibrationResult:
    problem = f"No usable sample came from the {wizard.kind} for {SILENCE_NS // 10**9} seconds. {trouble}"
    return CalibrationResult(problems=[problem.strip()])
