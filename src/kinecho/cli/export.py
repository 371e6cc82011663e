"""`kinecho export`."""

import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from kinecho.base.errors import InputError
from kinecho.cli.options import Overwrite
from kinecho.datasets.formats import FORMATS

_Outcome = Literal["success", "failure", "aborted", "interrupted", "unlabelled", "any"]
_Format = Literal[*FORMATS]  # type: ignore[valid-type]
_CODECS = [codec for entry in FORMATS.values() for codec in entry.codecs]
_Codec = Literal[*_CODECS]  # type: ignore[valid-type]


def export(
    path: Path,
    /,
    *,
    to: _Format,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    fps: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=1000))] = None,
    outcome: Annotated[tuple[_Outcome, ...], Parameter(show_default=False)] = (),
    verdict: Literal["keep", "redo", "any"] = "keep",
    scripted: Literal["include", "exclude", "only"] | None = None,
    twins: bool = False,
    skip_damaged: bool = False,
    trim_idle: bool = False,
    no_compensate: bool = False,
    delay: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    max_gap: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=10))] = 0.1,
    camera: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    no_cameras: bool = False,
    task: Annotated[str, Parameter(show_default=False)] = "",
    codec: _Codec | None = None,
    pad: bool = False,
    names: Literal["lerobot", "kinecho"] | None = None,
    tips: bool = False,
    relative: bool = False,
    action: Literal["joints", "tips", "relative", "relative-tips"] = "joints",
    person: bool = False,
    overwrite: Overwrite = False,
) -> int:
    """Turn episodes into a training set, on an even grid of real times and with the measured delays taken out.

    Parameters
    ----------
    path
        An episode, or a folder of them.
    to
        LeRobot's v3.0 dataset, GR00T's layout (LeRobot v2.1, which openpi reads too), or ALOHA's HDF5 files.
    out
        A new folder, or an earlier export of the same episodes.
    fps
        Rows a second. By default 50 for ALOHA, and else the rate of the ticks or of the slowest camera, but at most 30
        under LeRobot's names.
    outcome
        Which takes. May be repeated. By default the successes, or the unlabelled where none has a label.
    verdict
        Which takes, by their verdict.
    scripted
        What to do with takes that a script or an emulator made. By default they are left out if there are any others.
    twins
        Export a take even beside its own retargeted twin. By default, only one of them is.
    skip_damaged
        Leave out, by name, the files that cannot be read. By default such a file stops the export.
    trim_idle
        Leave out the times at which nothing moves.
    no_compensate
        Leave the delays in.
    delay
        NAME=SECONDS, in the place of the measured delay of a robot, a robot/joint or a camera. May be repeated.
    max_gap
        Seconds without a tick or a frame beyond which a take is split.
    camera
        Export only this camera. May be repeated.
    no_cameras
        Export no images.
    task
        The task of takes that name none.
    codec
        Of the videos. By default h264, but LeRobot's own av1 in its format and under its names.
    pad
        For ALOHA, hold each episode's last row until all are as long, as ACT's original loader needs.
    names
        Whose names and units the joints get. By default LeRobot's own for a robot that it knows, such as the SO-101.
        kinecho's are radians and metres.
    tips
        Add each tip's pose and each gripper's opening, for the state and for the action.
    relative
        Add the actions relative to their row's state, in columns of their own.
    action
        What LeRobot's column `action` holds, and so what its policies learn. The other columns stay beside it.
    person
        Add the person's wrist poses and keypoints. A shift, which has no robot, is cut into cycles and gives the
        person alone.
    """
    from kinecho.base.console import plain
    from kinecho.rig.export import export
    from kinecho.ui.terminal.progress import progress_bar

    if no_compensate and delay:
        raise InputError("--no-compensate and --delay", "these do not go together", "Leave one out.")
    if no_cameras and camera:
        raise InputError("--no-cameras and --camera", "these do not go together", "Leave one out.")
    with _stopping_on_sigterm(), progress_bar() as bar:
        result = export(
            path,
            out,
            to,
            fps=fps,
            outcomes=outcome,
            verdict=verdict,
            scripted=scripted,
            twins=twins,
            skip_damaged=skip_damaged,
            trim_idle=trim_idle,
            compensate=not no_compensate,
            delays_s=dict(map(_delay, delay)),
            max_gap_s=max_gap,
            cameras=() if no_cameras else (camera or None),
            task=task,
            codec=codec,
            pad=pad,
            names=names,
            tips=tips,
            relative=relative,
            action=action,
            person=person,
            overwrite=overwrite,
            progress=bar.track,
        )
    for line in result.lines():
        print(plain(line))
    return 0


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Let a polite kill clear the draft away, as Ctrl-C does."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _delay(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    with suppress(ValueError):
        if name and math.isfinite(float(number)):
            return name, float(number)
    raise InputError(f"--delay {text}", "this is not NAME=SECONDS", "Write it as in --delay top=0.08.")
