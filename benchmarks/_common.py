"""What the benchmarks share."""

import os
import platform
import sys
from pathlib import Path


def pin_to_one_core():
    """Pin this thread and what it starts, where the system allows it. Return whether that changed anything."""
    if not hasattr(os, "sched_setaffinity") or len(os.sched_getaffinity(0)) == 1:
        return False
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    return True


def use_one_core():
    """Start the script again on one core. Otherwise BLAS would keep a thread for each, and they would share the one."""
    if pin_to_one_core():
        os.execv(sys.executable, sys.orig_argv)


def print_machine(cores="one core"):
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    print(f"{cpu}, {cores}, Python {platform.python_version()}")


def resident_mb():
    """Linux only."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def data_folder():
    """Return the folder of real recordings and vendors' robot files, which the repository does not carry."""
    folder = Path(os.environ.get("KINECHO_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "robots").is_dir():
        raise SystemExit(f"There is no real data at {folder}. Set KINECHO_TEST_DATA.")
    return folder
