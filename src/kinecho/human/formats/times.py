"""Checking a recording's times: their order, their rate and how long they last."""

from collections.abc import Callable

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError

MIN_RATE_HZ = 2.0
MAX_RATE_HZ = 2000.0
MAX_DURATION_S = 24 * 3600.0

PlaceOf = Callable[[int], str]
"""Names a frame, for errors."""


def checked_times(t: Array, place_of: PlaceOf, column: str | None = None) -> Array:
    """Return times in seconds from the first frame. Errors name the frame, and the `column` if there is one."""

    def error(frame: int, cause: str, cure: str) -> InputError:
        return InputError(place_of(frame), f"{cause} in {column!r:.40}" if column else cause, cure)

    finite = np.isfinite(t)
    if not finite.all():
        raise error(int(np.argmin(finite)), "its time is missing", "Fill it in, or remove the frame.")
    steps = np.diff(t)
    if (steps < 0.0).any():
        at = int(np.argmax(steps < 0.0)) + 1
        cause = f"time runs backwards, by {t[at - 1] - t[at]:g} s"
        raise error(at, cause, "Sort the frames, and write times with no grouping.")
    if len(t) > 1:
        step = float(np.median(steps))
        if step < 1.0 / MAX_RATE_HZ:
            cure = f"Give each frame its own time, in seconds. At most {MAX_RATE_HZ:.0f} frames a second are read."
            raise error(1, f"most frames are {step:g} s apart", cure)
        if step > 1.0 / MIN_RATE_HZ:
            raise error(1, f"most frames are {step:g} s apart", "If times are in milliseconds, divide them by 1000.")
        if t[-1] - t[0] > MAX_DURATION_S:
            raise error(int(np.argmax(steps)) + 1, "the recording lasts over a day", "Check this frame's time.")
    return np.asarray(t - t[0])


def checked_frame_s(rate_hz: float, place: object) -> float:
    """Return the time between the frames of a file that states its rate."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise InputError(place, f"its rate is {rate_hz:g}", f"Give one from {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g}.")
    return 1.0 / rate_hz
