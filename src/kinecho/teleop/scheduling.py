"""Asking Linux to run this process's threads soon after they wake. That needs no privilege, and gains no CPU time.

From Linux 6.12, a thread may ask for a short time slice, and is then put before those with longer ones. Every thread
asks, since any of them may hold the interpreter when a tick is due. Other systems, and older kernels, ignore it.
"""

import ctypes
import os
import platform
import struct
import sys
import threading

SHORT_NS = 300_000
USUAL_NS = 0
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
"""The system call's number. Few C libraries have a function for it."""
_ATTRIBUTES = struct.Struct("IIQiIQQQ")
"""`struct sched_attr`: size, policy, flags, nice, priority, runtime, deadline and period."""


def ask_for_slices(slice_ns: int) -> None:
    """Set the time slice of each thread that has the normal policy, and change nothing else."""
    number = _SCHED_SETATTR.get(platform.machine())
    if sys.platform != "linux" or number is None:
        return
    for thread_id in filter(None, (thread.native_id for thread in threading.enumerate())):
        try:
            policy = os.sched_getscheduler(thread_id)
            nice = os.getpriority(os.PRIO_PROCESS, thread_id)
        except OSError:  # It has just ended.
            continue
        if policy == os.SCHED_OTHER:
            attributes = _ATTRIBUTES.pack(_ATTRIBUTES.size, policy, 0, nice, 0, slice_ns, 0, 0)
            ctypes.CDLL(None).syscall(number, thread_id, ctypes.create_string_buffer(attributes), 0)
