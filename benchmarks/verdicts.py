"""Verdicts on 50 takes with planted faults and 50 clean ones, and the report's time and memory from 20 to 200.

Linux only.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from _common import pin_to_one_core, print_machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kinecho.episodes.analysis.verdict import judge
from kinecho.episodes.reader import Episode
from support.planting import FAULTS, record_take

TAKES = 50
MAX_OFF_S = 1.0
_MEASURED = """
import time
from kinecho.cli import main
main()
print(time.process_time(), int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e3)
"""


def verdicts(folder, first_seed):
    right, offs_s, alarms = 0, [], 0
    faults = [*itertools.islice(itertools.cycle(FAULTS), TAKES), *[None] * TAKES]
    seeds = range(first_seed, first_seed + len(faults))
    with ProcessPoolExecutor() as pool:
        takes = list(pool.map(partial(record_take, folder), seeds, faults))
    for seed, fault, take in zip(seeds, faults, takes, strict=True):
        verdict = take.verdict
        assert verdict == judge(Episode(take.path))
        if fault and not verdict.keep and verdict.findings[0].cause == take.cause:
            right += 1
            offs_s.append(abs(verdict.findings[0].at_s - take.at_s))
            if offs_s[-1] <= MAX_OFF_S:
                continue
        elif not fault and verdict.keep:
            continue
        alarms += not fault
        print(f"Seed {seed}, {f'{fault} at {take.at_s} s' if fault else 'clean'}: {verdict.text}", flush=True)
    print(f"{right} of {TAKES} planted faults got redo with the right cause first, at worst {max(offs_s):.2f} s off.")
    print(f"{alarms} of {TAKES} clean takes got redo.")
    return right == TAKES and max(offs_s) <= MAX_OFF_S and alarms <= 1


def scaling(episodes):
    """Time the whole command, with its page, on links to the same takes."""
    for count in (20, 50, 100, 200):
        with tempfile.TemporaryDirectory(dir=episodes[0].parent) as folder:
            for number in range(count):
                os.link(episodes[number % 20], Path(folder, f"episode_{number:05d}.mcap"))
            start = time.perf_counter()
            done = subprocess.run([sys.executable, "-c", _MEASURED, "report", folder], capture_output=True, check=True)
            wall_s, (cpu_s, peak_mb) = time.perf_counter() - start, map(float, done.stdout.split()[-2:])
            print(f"Report on {count} episodes: {wall_s:.2f} s, {cpu_s:.2f} s of CPU, {peak_mb:.0f} MB at its peak.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first take's")
    parser.add_argument("--out", type=Path, help="an empty folder in which to keep the takes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        passed = verdicts(folder := options.out or Path(scratch), options.seed)
        pin_to_one_core()
        print_machine()
        scaling(sorted(folder.glob("*.mcap"))[-20:])
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
