"""The time column of a recording."""

import re
from collections.abc import Callable

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.tables import Table

MIN_RATE_HZ, MAX_RATE_HZ = 2.0, 2000.0
MAX_DURATION_S = 24 * 3600.0
_UNITS = {
    "s": 1.0,
    "sec": 1.0,
    "secs": 1.0,
    "seconds": 1.0,
    "ms": 1e-3,
    "msec": 1e-3,
    "millis": 1e-3,
    "us": 1e-6,
    "ns": 1e-9,
}
_TIME_NAME = re.compile(r"(?:t|times?|time[ _]?stamps?)(?:[ _]*[ _(\[](\w+)[)\]]?)?")


def time_unit(name: str) -> float | None:
    """Return the seconds in one unit of a field that holds time, such as `t`, `timestamp_ms` or `time (s)`."""
    match = _TIME_NAME.fullmatch(name)
    return _UNITS.get(match[1] or "s") if match else None


def time_column(table: Table) -> tuple[int, float] | None:
    """Return a table's time column and its unit, if it has one."""
    found = [(column, unit) for column, name in enumerate(table.header) if (unit := time_unit(name))]
    if len(found) > 1:
        raise InputError(f"{table.path}, column {found[1][0] + 1}", "this is a second column of times", "Keep one.")
    return found[0] if found else None


def checked_times(t: Array, place_of: Callable[[int], str]) -> Array:
    """Return times in seconds from the first frame. `place_of` names a frame, for errors."""
    if not (finite := np.isfinite(t)).all():
        raise InputError(place_of(int(np.argmin(finite))), "its time is missing", "Fill it in, or remove the frame.")
    steps = np.diff(t)
    if (steps < 0.0).any():
        at = int(np.argmax(steps < 0.0)) + 1
        raise InputError(
            place_of(at), f"time runs backwards, from {t[at - 1]:g} to {t[at]:g}", "Sort the frames by time."
        )
    if len(t) > 1:
        step = float(np.median(steps))
        if step < 1.0 / MAX_RATE_HZ:
            cause = f"most frames are {step:g} s apart, and at most {MAX_RATE_HZ:.0f} frames a second are read"
            raise InputError(place_of(1), cause, "Give each frame its own time, in seconds.")
        if step > 1.0 / MIN_RATE_HZ:
            raise InputError(
                place_of(1), f"most frames are {step:g} s apart", "If times are in milliseconds, divide them by 1000."
            )
        if t[-1] - t[0] > MAX_DURATION_S:
            raise InputError(
                place_of(int(np.argmax(steps)) + 1), "the recording lasts over a day", "Check this frame's time."
            )
    return np.asarray(t - t[0])
