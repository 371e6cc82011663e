"""Keeping a control loop's helper threads from making it late, on a computer whose cores are all busy.

Only one Python thread runs at a time. If that thread loses its core to another program, the loop waits for a whole
time slice, even with a core of its own. And a helper that the loop wakes may take the core in mid-tick. So the loop and
its helpers share one core, where a loop that waits hands the core straight to the helper that it waits for. And the
helpers become batch threads, which never interrupt another on waking. Neither needs any privilege.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_CORE_FIELD = 36
"""In a thread's `stat`, counted from after its name: the core on which it last ran."""


class HelperThread(threading.Thread):
    """A thread that works beside a control loop, and runs little but Python. Heavier work needs a core of its own."""


@contextmanager
def helpers_on_this_core() -> Iterator[None]:
    """Keep this thread and every `HelperThread` on the core where this one is, on Linux. All is put back afterward.

    A thread that has been given another scheduling policy, as by `chrt`, is left as it is.
    """
    with ExitStack() as stack:
        with suppress(OSError):  # A sandbox may forbid any of it, and the loop runs even so.
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                core = int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[_CORE_FIELD])
                stack.enter_context(_scheduled(threading.current_thread(), core, os.SCHED_OTHER))
                for thread in threading.enumerate():
                    if isinstance(thread, HelperThread):
                        stack.enter_context(_scheduled(thread, core, os.SCHED_BATCH))
        yield


@contextmanager
def _scheduled(thread: threading.Thread, core: int, policy: int) -> Iterator[None]:
    """Keep a thread on a core, under a policy. One that another loop has placed already stays there."""
    task = thread.native_id
    if task is None or os.sched_getscheduler(task) != os.SCHED_OTHER:
        yield
        return
    cores = os.sched_getaffinity(task)
    try:
        os.sched_setaffinity(task, {core})
        os.sched_setscheduler(task, policy, os.sched_param(0))
        yield
    finally:
        if thread.is_alive():  # Otherwise its number may be another's by now.
            with suppress(OSError):
                os.sched_setaffinity(task, cores)
                os.sched_setscheduler(task, os.SCHED_OTHER, os.sched_param(0))
