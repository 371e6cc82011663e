"""`kinecho refine` on real clips: how near the robot keeps to each, and what that costs in CPU time and memory.

    python benchmarks/refine.py [--robot FILE] [--out FOLDER] [CLIP...]

By default it takes the first ten seconds of twelve clips, on the G1. `--out` keeps each reference and refined motion.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from _common import data_folder, print_machine, resident_mb

import kinecho

SECONDS = 10.0
COLUMNS = {
    "root_error_m": ("Root, cm", 100.0, ".1f"),
    "worst_height_m": ("Worst height, cm", 100.0, ".1f"),
    "worst_tilt_deg": ("Worst tilt, degrees", 1.0, ".0f"),
    "joint_error_rad": ("Joints, rad", 1.0, ".3f"),
    "missed_flight_pct": ("Worst jump, % short", 1.0, ".0f"),
    "speed_share": ("Top speed, share", 1.0, ".2f"),
    "contact_depth_m": ("Deepest contact, cm", 100.0, ".1f"),
}


def first(motion, seconds):
    rows = motion.t - motion.t[0] <= seconds + 1e-4
    names = "t", "q", "root_pos", "root_wxyz", "body_points", "contacts"
    return replace(motion, **{name: getattr(motion, name)[rows] for name in names})


def measure(motion):
    """Return the refinement, its CPU seconds, and the resident megabytes at each slide of the plan."""
    sizes_mb = []
    began_s = time.process_time()
    result = kinecho.refine(motion, progress=lambda _: sizes_mb.append(resident_mb()))
    return result, time.process_time() - began_s, sizes_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="*", type=Path)
    parser.add_argument("--robot", default="g1")
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    clips = options.clips or [*sorted(data_folder().glob("mocap/*.bvh")), *sorted(data_folder().glob("bodies/asap_*"))]
    retargeter = kinecho.BodyRetargeter(options.robot)
    motions = {clip.stem: first(retargeter.retarget(kinecho.read_body_clip(clip)), SECONDS) for clip in clips}
    kinecho.refine(first(motions[clips[0].stem], 0.2))  # This compiles the kernels.

    print_machine()
    headings = ["Clip", "Seconds", "Verdict", *(heading for heading, _, _ in COLUMNS.values()), "CPU s a second", "MB"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    total_cpu_s = 0.0
    total_s = 0.0
    for name, motion in motions.items():
        result, cpu_s, sizes_mb = measure(motion)
        seconds = motion.t[-1] - motion.t[0]
        total_cpu_s += cpu_s
        total_s += seconds
        cells = [name, f"{seconds:.1f}", "refined" if result.motion else "; ".join(result.causes)]
        cells += [
            format(result.figures.get(key, float("nan")) * scale, form) for key, (_, scale, form) in COLUMNS.items()
        ]
        cells += [f"{cpu_s / result.figures['tracked_s']:.1f}", f"{sizes_mb[0]:.0f} to {max(sizes_mb):.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        if options.out:
            motion.save(options.out / f"{name}.npz")
        if options.out and result.motion:
            result.motion.save(options.out / f"{name}.refined.npz")
    print(f"{total_s:.0f} s of motion took {total_cpu_s:.0f} CPU seconds: {total_cpu_s / total_s:.1f} a second.")


if __name__ == "__main__":
    main()
