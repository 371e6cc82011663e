"""Saving a scripted shift, by playing it through the loop that records a real one."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from heapq import merge
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.files import write_text
from kinecho.base.outputs import Kind, check_output, leave_receipt
from kinecho.control.input_spec import InputSpec, Timing
from kinecho.demo.shift.truth import Truth
from kinecho.episodes.reader import Episode
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import Action, Event, HandSample, Side, StampedSample
from kinecho.human.work.motion import HandMotion
from kinecho.human.work.recording import WorkRecording
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import NO_TURN
from kinecho.teleop.wiring import RunOptions, build_loop

_SOURCE = "scripted shift"


def _is_scripted_shift(path: Path) -> bool:
    with suppress(InputError):
        return Episode(path).info.get("source") == _SOURCE
    return False


_SHIFT = Kind("a scripted shift", _is_scripted_shift)
_TRUTH = Kind("a scripted shift's truth")


def check_outputs(path: Path, *, overwrite: bool) -> None:
    """Raise an `InputError` unless a shift and its truth may be written here."""
    if path.suffix != ".mcap":
        raise InputError(path, "an episode's name ends in .mcap", "Name it as in shift.mcap.")
    check_output(path, _SHIFT, overwrite=overwrite)
    check_output(Truth.path_for(path), _TRUTH, overwrite=overwrite)


def save_shift(recording: WorkRecording, truth: Truth, path: Path, *, overwrite: bool) -> None:
    """Write a recording as an episode, and its truth beside it."""
    check_outputs(path, overwrite=overwrite)
    rig = Rig.load("no-robot")
    tracker = _Tracker(recording)
    setup = Setup(rig, tracker.spec, Calibration.for_frame(NO_TURN, recording.operator, tracker.spec.name))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as draft:
        options = RunOptions(
            source_name=_SOURCE, record=Path(draft), task=recording.task, shift=True, fast=True, say=lambda _: None
        )
        loop = build_loop(setup, tracker, build_world(rig, rig.home), options)
        loop.run(itertools.count(0, round(1e9 * rig.period_s)))
        assert loop.recorder is not None
        if loop.recorder.failures:
            raise InputError(path, "it could not be written whole", "Check that disk's free space.")
        loop.recorder.paths[0].replace(path)
    write_text(Truth.path_for(path), truth.model_dump_json(indent=1) + "\n")
    leave_receipt(Truth.path_for(path), _TRUTH)


class _Tracker:
    """A `SampleStream` that sends each of a recording's samples at its own time, and nothing in a dropout."""

    status = ""
    emulated = True

    def __init__(self, recording: WorkRecording) -> None:
        self.spec = InputSpec(
            dict.fromkeys(recording.hands, HandSample),
            name="scripted hands",
            palm_wxyz=NO_TURN,
            timing=Timing(recorded=True),
        )
        hands = (_samples(side, hand) for side, hand in recording.hands.items())
        self._samples = merge(*hands, key=lambda sample: sample.arrived_ns)
        self._next = next(self._samples, None)
        self._end_ns = round(1e9 * recording.end_s)

    def poll(self, now_ns: int) -> tuple[list[StampedSample], list[Event]]:
        samples = []
        while self._next is not None and self._next.arrived_ns <= now_ns:
            samples.append(self._next)
            self._next = next(self._samples, None)
        if now_ns > self._end_ns:
            return samples, [Event(Action.FINISH)]
        return samples, [] if now_ns else [Event(Action.START)]

    def close(self) -> None:
        """There is nothing to release."""


def _samples(side: Side, hand: HandMotion) -> Iterator[StampedSample]:
    assert hand.keypoints is not None
    for row in hand.tracked.nonzero()[0]:
        t_ns = round(1e9 * hand.t[row])
        sample = HandSample(Pose.from_flat(hand.wrist[row].tolist()), hand.keypoints[row].astype(float))
        yield StampedSample(side, sample, t_ns, t_ns)
