"""Shifts for tests: scripted ones, ones made of a few strokes, and live ones on a simulated clock."""

import itertools
from functools import cache
from pathlib import Path

import numpy as np

from kinecho.control.cameras import Frame
from kinecho.control.input_spec import InputSpec
from kinecho.demo.shift.script import script_shift
from kinecho.human.calibration.stored import Calibration
from kinecho.human.hand.grip import grip_keypoints
from kinecho.human.samples import HandSample, StampedSample
from kinecho.human.work.motion import HandMotion
from kinecho.human.work.recording import WorkRecording
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import NO_TURN
from kinecho.teleop.wiring import RunOptions, build_loop
from support.exports import TOP, picture

scripted = cache(script_shift)
TICK_NS = 20_000_000


def strokes(*keys, rate_hz=60):
    """A right hand, palm down, that eases through keys of (time, x, y, z, how far it is closed)."""
    times, values = np.array(keys)[:, 0], np.array(keys)[:, 1:]
    t = np.arange(0.0, times[-1], 1 / rate_hz)
    key, share = np.divmod(np.interp(t, times, np.arange(len(keys))), 1.0)
    rows = np.column_stack([np.interp(key + (1 - np.cos(np.pi * share)) / 2, range(len(keys)), x) for x in values.T])
    wrist = np.c_[rows[:, :3], np.tile((0.5**0.5, 0.0, 0.5**0.5, 0.0), (len(t), 1))]
    return HandMotion(t, wrist, np.array([grip_keypoints("right", closed) for closed in rows[:, 3]], np.float32))


def carry(at_s, y=0.3):
    """The keys of four seconds of work. The grasp is 1.3 s in, and the release 2.6 s."""
    keys = [(0, 0, 0, 0.2, 0.2), (1, 0.3, 0, 0, 0.1), (1.3, 0.3, 0, 0, 0.6), (1.5, 0.3, 0, 0, 0.6)]
    keys += [(2.5, 0.3, y, 0.1, 0.6), (2.6, 0.3, y, 0.1, 0.6), (2.9, 0.3, y, 0.1, 0.2), (4, 0, 0, 0.2, 0.2)]
    return [(at_s + t, *rest) for t, *rest in keys]


def still(at_s):
    return (at_s, 0, 0, 0.2, 0.2)


def recording_of(right, **more):
    return WorkRecording(path=Path("made up"), hands={"right": right}, start_s=0.0, end_s=right.t[-1], **more)


def lose(hand, start_s, end_s):
    hand.wrist[(start_s < hand.t) & (hand.t < end_s)] = np.nan
    return hand


class ClockCamera:
    """Every other tick, it gives a picture of the time."""

    status = ""

    def poll(self, now_ns):
        number, is_between = divmod(now_ns, 2 * TICK_NS)
        return [] if is_between else [Frame("top", number, now_ns, now_ns, picture(now_ns / 1e9))]

    def close(self):
        pass


def shift_loop(folder, source, calibration, *, filmed=False, say=lambda _: None):
    rig = Rig.load("no-robot", TOP if filmed else ())
    options = RunOptions(source_name="test", record=folder, task="Pack", shift=True, fast=True, say=say)
    cameras = [ClockCamera()] if filmed else None
    return build_loop(Setup(rig, source.spec, calibration), source, build_world(rig, rig.home), options, cameras)


class Tracker:
    """Gives one of a right hand's rows at each tick."""

    spec = InputSpec({"right": HandSample}, palm_wxyz=NO_TURN)
    status = ""
    emulated = False

    def __init__(self, hand):
        self.wrists = hand.wrist + np.outer(hand.t, (1e-8, 0, 0, 0, 0, 0, 0))  # A repeat would pass for frozen.
        self.points = hand.room_keypoints()

    def poll(self, now_ns):
        row = now_ns // TICK_NS
        sample = HandSample(Pose.from_flat(self.wrists[row].tolist()), self.points[row])
        return [StampedSample("right", sample, now_ns, now_ns)], []


def record_shift(folder, hand, **options):
    """Record a hand that has 50 rows a second, and return the episode's path."""
    loop = shift_loop(folder, Tracker(hand), Calibration.for_frame(NO_TURN, "ada", Tracker.spec.name), **options)
    loop.run(ticks(0, hand.t[-1]))
    return loop.recorder.paths[0]


def ticks(start_s, end_s):
    return itertools.islice(itertools.count(0, TICK_NS), round(50 * start_s), round(50 * end_s))
