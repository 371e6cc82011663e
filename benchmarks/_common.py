"""What the benchmarks share."""

import os
import platform
from pathlib import Path


def use_one_core():
    """Pin this process and its children, where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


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
