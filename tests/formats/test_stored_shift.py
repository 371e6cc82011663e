"""A shift of version 1, from flipped gloves, and the truth of a scripted one."""

from pathlib import Path

import pytest

import kinecho
from kinecho.batch.recordings import read_work
from kinecho.demo.shift.truth import Truth

V1 = Path(__file__).parent / "v1"


def test_a_shift_still_gives_its_hands_and_replays():
    recording = read_work(V1 / "shift.mcap")
    assert recording.task == "Pack" and recording.end_s == pytest.approx(0.58, abs=0.01)
    assert recording.hands["left"].wrist[0, :3] == pytest.approx((-0.75, 0.2, -0.012), abs=0.005)
    assert kinecho.replay(V1 / "shift.mcap").identical


def test_a_scripted_shifts_truth_still_opens():
    (cycle,) = Truth.load(V1 / "scripted.mcap").cycles
    assert cycle.side == "right" and cycle.start_s < cycle.grasp_s < cycle.release_s < cycle.end_s
