"""Keeping Python itself from making a tick late. Every setting is put back once the last loop has ended."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCH_INTERVAL_S = 0.001
_lock = threading.Lock()
_intervals_s: list[float] = []
"""One entry for each loop that is running. The first is the host program's own switch interval."""


@contextmanager
def prompt_interpreter() -> Iterator[None]:
    """Keep the collector from walking every imported object in mid-run, and other threads from hogging the GIL."""
    with _lock:
        _intervals_s.append(sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        gc.freeze()
    try:
        yield
    finally:
        with _lock:
            interval_s = _intervals_s.pop()
            if not _intervals_s:
                sys.setswitchinterval(interval_s)
                gc.unfreeze()
