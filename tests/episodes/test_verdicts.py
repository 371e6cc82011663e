"""Keep or redo. `benchmarks/verdicts.py` runs the planted faults 50 times, beside 50 clean takes."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from kinecho.control.cameras import Frame
from kinecho.episodes import recorder as recording
from kinecho.episodes.analysis.verdict import judge
from kinecho.episodes.reader import Episode
from kinecho.episodes.writer import EpisodeWriter
from kinecho.human.samples import Action, Event
from support.planting import FAULTS, record_take
from support.takes import CAMERA, RIGHT_INDEX, Take

LEFT, RIGHT = Event(Action.CLUTCH, "left"), Event(Action.CLUTCH, "right")


def causes(take):
    return [finding.cause for finding in take.end().verdict.findings]


def slow_unless(quick, *values):
    return pytest.param(*values, marks=() if quick else pytest.mark.slow)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "fault"), [slow_unless(fault == "jammed arm", seed, fault) for seed, fault in enumerate(FAULTS, 500)]
)
def test_a_planted_fault_is_named_alone_and_on_time(tmp_path, seed, fault):
    take = record_take(tmp_path, seed, fault, brief=True)
    assert {finding.cause for finding in take.verdict.findings} == {take.cause}, take.verdict.text
    assert take.verdict.findings[0].at_s == pytest.approx(take.at_s, abs=1.0)
    assert take.verdict == judge(Episode(take.path))


@pytest.mark.parametrize("seed", [600, 601])
@pytest.mark.slow
def test_the_blemishes_of_a_real_day_are_no_faults(tmp_path, seed):
    assert record_take(tmp_path, seed).verdict.text == "Keep."


@pytest.mark.parametrize("clip", ["leap_grab_right", "leap_tap_right", "webcam_right"])
@pytest.mark.slow
def test_a_real_persons_clip_is_kept_and_the_terminal_says_so(tmp_path, data, cli, clip):
    path = data / "hands" / f"{clip}.npz"
    code, text = cli("run", "nero-revo2", "--input", path, "--set", "input.up=y", "--fast", "--record", tmp_path)
    assert code == 0 and "episode_00001.mcap (unlabelled). Keep." in text


def test_engaging_late_and_pausing_before_the_label_are_normal(tmp_path):
    take = Take(tmp_path, engaged=False).wait(1.0).move(2.2, Action.CLUTCH).wait(1.0, Action.CLUTCH)
    assert causes(take) == []


def test_a_long_pause_at_the_end_is_named_rather_than_the_idling_it_causes(tmp_path):
    take = Take(tmp_path).move(1.0).wait(3.0, RIGHT)
    assert causes(take) == ["clutch_pause"]
    assert take.said[-1].endswith("(success). Redo: pause at 1.0 to 4.0 s (right was not engaged).")


def test_idling_before_a_fault_is_not_excused_by_it(tmp_path):
    take = Take(tmp_path).move(1.0).wait(3.5).wait(3.0, Action.LINK_LOST)
    assert causes(take) == ["idling", "tracking_lost"]
    assert take.said[-1].endswith("Also: tracking lost.")


def test_what_follows_from_a_hold_is_not_named(tmp_path):
    take = Take(tmp_path).move(1.0).wait(0.5, Action.LINK_LOST).wait(0.5, Action.STOP).wait(2.0, Action.RESET)
    assert causes(take.move(1.0, Action.CLUTCH)) == ["tracking_lost"]


def test_a_stop_is_named_but_not_that_of_quitting(tmp_path):
    assert causes(Take(tmp_path).move(1.0).wait(0.5, Action.STOP)) == ["stopped"]
    verdict = Take(tmp_path).move(1.0).wait(0.5, Action.QUIT, Action.STOP).end("interrupted").verdict
    assert verdict.text == "Redo: cut file at 1.0 s (the run was ended in mid-take)."


def test_a_side_that_never_moves_may_pause_or_be_lost(tmp_path):
    take = Take(tmp_path).move(0.5).move(1.0, LEFT).move(0.5, LEFT).move(1.0, Event(Action.LINK_LOST, "left"))
    assert causes(take) == []


def test_a_take_in_which_nothing_happens_is_redone(tmp_path):
    assert causes(Take(tmp_path).wait(0.5)) == ["idling"]
    assert causes(Take(tmp_path)) == ["cut_file"]


@pytest.mark.slow_after_first
@pytest.mark.parametrize(("stalls_rad", "expected"), [((0.0, 0.5), []), ((0.5, 0.5), ["dead_motor"])])
def test_a_finger_stalled_in_a_grasp_is_not_dead(tmp_path, stalls_rad, expected):
    take = Take(tmp_path)
    take.measure = lambda q: np.where(RIGHT_INDEX, q.clip(*stalls_rad), q)
    take.move(1.0).bench.curl = 1.0
    assert causes(take.move(1.5)) == expected


@pytest.mark.slow_after_first
@pytest.mark.parametrize(("force_n", "expected"), [(None, []), (3.0, []), (0.0, ["dead_motor"])])
def test_a_finger_that_squeezes_for_the_whole_take_is_dead_only_if_it_feels_nothing(tmp_path, force_n, expected):
    take = Take(tmp_path, curl=0.8)
    take.measure = lambda q: np.where(RIGHT_INDEX, 0.5, q)
    take.forces_n = {} if force_n is None else {"right_hand": np.full(5, force_n)}
    assert causes(take.move(1.5)) == expected


def test_a_masked_motor_is_no_fault(tmp_path):
    take = Take(tmp_path, "robots.right_hand.device='revo2:///dev/ttyUSB1?mask=index'", curl=0.8)
    take.measure = lambda q: np.where(RIGHT_INDEX, 0.0, q)
    assert causes(take.move(1.5)) == []


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("every", "late_s", "expected"), [(1, 0.15, []), (2, 0.0, ["dropped_frames"]), (1, 0.6, ["skew"])]
)
def test_a_camera_may_be_slow_to_deliver_but_not_at_half_rate_or_far_behind(tmp_path, every, late_s, expected):
    take = Take(tmp_path, *CAMERA)
    take.film = lambda n, now_ns: (
        [Frame("top", n // every, now_ns - round(1e9 * late_s), now_ns, b"")] * (n % every == 0)
    )
    assert causes(take.move(2.0)) == expected


def test_the_verdict_needs_no_second_look_at_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(Episode, "__init__", None)
    assert Take(tmp_path, background=True).move(1.0).end().verdict.keep


def test_frames_that_wait_for_a_stuck_disk_are_limited_by_their_bytes(tmp_path, monkeypatch):
    unstuck, original = threading.Event(), EpisodeWriter.write
    monkeypatch.setattr(EpisodeWriter, "write", lambda *args: unstuck.wait() and original(*args))
    monkeypatch.setattr(recording, "MAX_BACKLOG_BYTES", 10_000)
    take, frame = Take(tmp_path, *CAMERA, background=True), Frame("top", 0, 0, 0, bytes(1000))
    take.film = lambda n, now_ns: [replace(frame, number=n, captured_ns=now_ns, ready_ns=now_ns)]
    take.move(1.0)
    unstuck.set()
    saved = take.end()
    assert saved.outcome == "interrupted" and saved.verdict.findings[-1].cause == "cut_file"
    assert len(list(Episode(saved.path).frames("top"))) in (10, 11) and "cannot keep up" in take.said[0]
