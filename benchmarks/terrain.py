"""What contacts and terrain add to a whole-body solve, and how its time and memory grow with a climb's length.

Each real clip goes onto the G1 at 30 Hz in two ways, taking turns. One is as users get it. The other is the flat-floor
solve: the same clip with its height levelled and only the feet held. Both are timed from a `BodyClip` to a `Motion`.
"""

import time
import tracemalloc
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from _common import data_folder, print_machine, use_one_core

from kinecho.human.body.skeleton_map import BodyMap
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.retarget.body.retargeter import BodyRetargeter
from kinecho.sim.scenery.terrain_files import read_terrain

CLIPS = [
    ("bodies/cmu_01_02_climb.bvh", None),
    ("bodies/cmu_03_01_uneven.bvh", None),
    ("bodies/deepmimic_cartwheel.bvh", None),
    ("bodies/deepmimic_getup_facedown.bvh", None),
    ("mocap/deepmimic_getup_faceup.bvh", None),
    ("bodies/climb/joint_positions.npy", None),
    ("bodies/climb/joint_positions.npy", "bodies/climb/multi_boxes.obj"),
]
"""Each clip, and the terrain that is given with it."""
ROUNDS = 15


def cpu_s(retargeter, clip, **options):
    start = time.process_time()
    retargeter.retarget(clip, **options)
    return time.process_time() - start


def compare(retargeter):
    print(f"{'us a frame':30}{'frames':>8}{'flat':>8}{'whole':>8}{'times':>8}")
    totals = np.zeros(3)
    for name, terrain_name in CLIPS:
        path = data_folder() / name
        terrain = read_terrain(data_folder() / terrain_name) if terrain_name else None
        clip = read_body_clip(path, fps=30)
        levelled = read_body_clip(path, BodyMap(level_floor=True), fps=30)
        rounds = []
        for _ in range(ROUNDS):
            with patch("kinecho.retarget.body.retargeter.find_touches", lambda footing: []):
                flat_s = cpu_s(retargeter, levelled)
            rounds.append((flat_s, cpu_s(retargeter, clip, terrain=terrain)))
        row = len(clip.t), *np.median(rounds, axis=0)
        totals += row
        print_row(path.stem + (", given" if terrain else ""), *row)
    print_row("all", *totals)


def print_row(name, frames, flat_s, whole_s):
    print(f"{name:30}{frames:8.0f}{1e6 * flat_s / frames:8.1f}{1e6 * whole_s / frames:8.1f}{whole_s / flat_s:8.2f}")


def grow(retargeter):
    """The climb is played forward and backward in turn."""
    clip = read_body_clip(data_folder() / CLIPS[0][0], fps=30)
    span_s = clip.t[-1] - clip.t[0]
    print(f"{'frames':>8}{'us a frame':>12}{'peak MB allocated':>20}")
    for times in (4, 12, 40):
        t = np.arange(times * len(clip.t)) / 30
        long = replace(clip.at(clip.t[-1] - np.abs(t % (2 * span_s) - span_s)), t=t)
        took_s = cpu_s(retargeter, long)
        tracemalloc.start()
        retargeter.retarget(long)
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{len(t):8}{1e6 * took_s / len(t):12.1f}{peak_mb:20.1f}")


def main():
    use_one_core()
    print_machine()
    retargeter = BodyRetargeter("g1")
    compare(retargeter)
    grow(retargeter)


if __name__ == "__main__":
    main()
