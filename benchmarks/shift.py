"""Recording an hour's shift, reading it, and how many of its cycles are found. Linux only."""

import io
import itertools
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from _common import data_folder, print_machine, resident_mb, use_one_core
from PIL import Image
from scipy.ndimage import gaussian_filter1d

import kinecho
from kinecho.batch.recordings import read_work
from kinecho.control.cameras import Frame
from kinecho.demo.shift.script import script_shift
from kinecho.human.samples import SIDES, StampedSample
from kinecho.human.work.cutting import cut
from kinecho.human.work.motion import HandMotion
from kinecho.rig.rig import Rig
from kinecho.spatial.rotations import NO_TURN
from kinecho.teleop.inputs import opened_as

SEEDS = range(100, 110)
"""None of these was looked at while the cutting was written."""
TRACKERS = {
    "30 Hz, 3 mm of noise": {"every": 3, "noise_m": 0.003},
    "30 Hz, 2 mm of smoothed noise": {"every": 3, "noise_m": 0.002, "smoothing": 2.0},
    "30 Hz, 4 mm of smoothed noise": {"every": 3, "noise_m": 0.004, "smoothing": 2.0},
    "hands of 70% the size": {"size": 0.7},
    "wrists alone": {"fingers": False},
}
REAL = ("work/tabletop_hand.npz", "mocap/cmu_02_06_bend_lift_asf.bvh", "faults/dropout.npz")
MINUTES = 65


def remeasured(recording, every=1, noise_m=0.0, smoothing=0.0, size=1.0, fingers=True):
    """Return a recording as a worse tracker would have made it. Each keypoint has noise of its own."""
    rng = np.random.default_rng(0)
    hands = {}
    for side, hand in recording.hands.items():
        points = hand.room_keypoints()[::every]
        noise = rng.standard_normal(points.shape)
        noise = gaussian_filter1d(noise, smoothing, axis=0) if smoothing else noise
        points = points[:, :1] + size * (points - points[:, :1]) + noise_m * noise / noise.std()
        measured = HandMotion.of_keypoints(hand.t[::every], points, side)
        hands[side] = measured if fingers else replace(measured, keypoints=None)
    return replace(recording, hands=hands)


def print_found(name, shifts, **tracker):
    counts = []
    for shift in shifts:
        cycles = cut(remeasured(shift.recording, **tracker) if tracker else shift.recording).cycles
        counts.append((len(shift.truth.found(cycles)), len(shift.truth.cycles), len(cycles)))
    found, true, made = np.sum(counts, axis=0)
    worst = min(each[0] / each[1] for each in counts)
    print(f"{name}: {found} of {true} found ({found / true:.1%}, worst shift {worst:.1%}), {made - found} match none")


class Replayed:
    """A live tracker that sends a scripted shift over and over, and a camera beside it."""

    spec = kinecho.InputSpec(dict.fromkeys(SIDES, kinecho.HandSample), palm_wxyz=NO_TURN)
    status = ""
    emulated = True

    def __init__(self, hands):
        self.hands = hands
        self.count = 0

    def poll(self, now_ns):
        samples = []
        while (t_ns := self.count * 10**9 // 90) <= now_ns:
            for side, hand in self.hands.items():
                row = self.count % len(hand.t)
                if hand.tracked[row]:
                    sample = kinecho.HandSample(hand.wrist[row], hand.keypoints[row])
                    samples.append(StampedSample(side, sample, t_ns, t_ns))
            self.count += 1
        return samples, []

    def close(self):
        pass


class SmallCamera:
    status = ""

    def __init__(self):
        Image.new("RGB", (64, 48)).save(buffer := io.BytesIO(), "JPEG")
        self.jpeg = buffer.getvalue()

    def poll(self, now_ns):
        number, is_between = divmod(now_ns, 40_000_000)
        return [] if is_between else [Frame("top", number, now_ns, now_ns, self.jpeg)]

    def close(self):
        pass


def record(folder):
    rig = Rig.load("no-robot")
    source = opened_as(Replayed(script_shift(600.0).recording.hands), "benchmark", rig, "scripted")
    sizes = []

    def ticks():
        clock = itertools.count(0, 20_000_000)
        for _ in range(MINUTES):
            yield from itertools.islice(clock, 3000)
            sizes.append(resident_mb())

    with kinecho.Session(rig, input=source, record=folder, shift=True, real_time=False) as session:
        session.loop.cameras.append(SmallCamera())
        session.run(ticks())
    first = session.takes[0].path
    print("Recording, resident MB:", ", ".join(f"{sizes[m - 1]:.0f} at {m} min" for m in (1, 30, 60, MINUTES)))
    print(f"{len(session.takes)} files. The first has {first.stat().st_size / 1e6:.0f} MB.")
    return first


def read(path):
    start_s = time.process_time()
    recording = read_work(path)
    read_s = time.process_time() - start_s
    cycles = cut(recording).cycles
    cut_s = time.process_time() - start_s - read_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    minutes = recording.duration_s / 60
    print(f"{minutes:.0f} min: read in {read_s:.1f} s, {len(cycles)} cycles in {cut_s:.1f} s, peak {peak_mb:.0f} MB")


def cycles():
    shifts = [script_shift(600.0, SIDES if seed % 2 else ["right"], seed) for seed in SEEDS]
    print_found("As scripted", shifts)
    for name, tracker in TRACKERS.items():
        print_found(name, shifts[:2], **tracker)
    for name in REAL:
        recording = read_work(data_folder() / name)
        cutting = cut(recording)
        print(f"{name}: {cutting.kept_s:.1f} of {recording.duration_s:.1f} s in {len(cutting.cycles)} cycles")


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    use_one_core()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        in_a_new_process(read, in_a_new_process(record, Path(folder)))
    cycles()


if __name__ == "__main__":
    main()
