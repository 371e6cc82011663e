"""Recordings of people at work, through `kinecho retarget --rig`: what is kept, what succeeds, and what that costs.

    python benchmarks/work.py                                      # Real clips, and a ten-minute scripted shift.
    python benchmarks/work.py --minutes 6 60 --rigs nero-revo2     # An hour, and how the cost grows.

CPU time and memory are those of the command and its one worker together, from the recording's file to the episodes.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil
from _common import data_folder, print_machine

import kinecho
from kinecho.batch.recordings import read_work
from kinecho.demo.shift.script import script_shift
from kinecho.human.work.cutting import cut

CLIPS = ("work/tabletop_hand.npz", "mocap/cmu_02_06_bend_lift_asf.bvh", "faults/dropout.npz")


def retarget(recording, rig, out):
    """Return what --json prints, the CPU seconds, and the most memory that the processes held at once, in MB."""
    command = [sys.executable, "-m", "kinecho", "retarget", recording, "--rig", rig, "-o", out, "--workers", "1"]
    before = os.times()
    peak = 0
    with TemporaryFile() as printed:
        process = psutil.Popen([*command, "--json"], stdout=printed, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.2)
        printed.seek(0)
        result = json.load(printed)
    after = os.times()
    return (
        result,
        after.children_user + after.children_system - before.children_user - before.children_system,
        peak / 1e6,
    )


def real_clips(folder):
    print(f"\n| On nero-revo2 | Length | Kept | Episodes | Median IK error | Clean ticks | CPU |\n{'|---' * 7}|")
    for name in CLIPS:
        out = folder / Path(name).stem
        _, cpu_s, _ = retarget(data_folder() / name, "nero-revo2", out)
        report = kinecho.report(out)
        worked, total = report["worked"], report["total"]
        cells = f"{worked['worked_s']:.1f} s", f"{worked['usable_s']:.1f} s", total["kept"]
        cells += f"{total['ik_error_mm_median']:.2f} mm", f"{total['clean_tick_pct']:.1f}%", f"{cpu_s:.0f} s"
        print("|", " | ".join(map(str, (Path(name).name, *cells))), "|", flush=True)


def scripted_shifts(folder, lengths_min, rigs, seed):
    titles = "Rig", "Shift", "Cycles", "Found", "Of those, succeed", "Usable an hour", "Slowdown", "CPU", "Memory"
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    for minutes in lengths_min:
        path = folder / f"shift-{minutes:g}.mcap"
        shift = script_shift(60.0 * minutes, seed=seed)
        shift.save(path)
        found = [cycle for _, cycle in shift.truth.found(cut(read_work(path)).cycles)]
        for rig in rigs:
            result, cpu_s, peak_mb = retarget(path, rig, folder / f"{rig}-{minutes:g}")
            kept = [row for row in result["recordings"][0]["episodes"] if row["task_done"] and not row["cause"]]
            middles_s = [(row["start_s"] + row["end_s"]) / 2 for row in kept]
            done = sum(any(cycle.start_s < at_s < cycle.end_s for at_s in middles_s) for cycle in found)
            slowdown = sum(row["slowdown"] for row in kept) / max(len(kept), 1)
            cells = rig, f"{minutes:g} min", len(shift.truth.cycles), len(found), f"{done} ({done / len(found):.0%})"
            cells += f"{result['total']['usable_min_per_hour']:.1f} min", f"{slowdown:.2f}"
            print("|", " | ".join(map(str, (*cells, f"{cpu_s:.0f} s", f"{peak_mb:.0f} MB"))), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, nargs="*", help="Only scripted shifts, of these lengths.")
    parser.add_argument("--rigs", nargs="+", default=["nero-revo2", "panda"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print_machine("one worker")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        script_shift(10.0).save(folder / "first.mcap")
        retarget(folder / "first.mcap", options.rigs[0], folder / "compiled")
        if not options.minutes:
            real_clips(folder)
        if options.minutes != []:
            scripted_shifts(folder, options.minutes or [10.0], options.rigs, options.seed)


if __name__ == "__main__":
    main()
