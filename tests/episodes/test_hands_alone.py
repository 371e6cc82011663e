"""Takes of the rig `no-robot`, which have no joints: the hands stand in for them."""

import json
import math
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from kinecho.control.interfaces import RobotState
from kinecho.episodes.analysis.ages import latency_report
from kinecho.episodes.analysis.report import report
from kinecho.episodes.analysis.verdict import judge
from kinecho.episodes.reader import Episode
from kinecho.episodes.recorder import Recorder
from kinecho.episodes.writer import Header, TakeInfo
from kinecho.human.calibration import gravity
from kinecho.human.samples import (
    SIDES,
    Action,
    Event,
    GloveSample,
)
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.ui.viewer.rerun_viewer import write_rrd
from kinecho.ui.viewer.take import TakeClip
from support.bench import DOWN, Bench

MOVES = {
    "reach": lambda bench, wave: bench.shift((0.0, 0.0, 0.005 * wave)),
    "turn": lambda bench, wave: bench.shift((0.0, 0.0, 0.0), (0.02 * wave, 0.0, 0.0)),
    "grasp": lambda bench, wave: setattr(bench, "curl", round(0.5 + 0.5 * wave, 1)),
}


def gloves_alone(folder, *steps, engaged=True):
    """Each step is what the right hand does, and for how many seconds."""
    bench, rig, rng = Bench(), Rig.load("no-robot"), np.random.default_rng(0)
    setup = Setup(rig, bench.setup.spec, bench.setup.calibration)
    controller, recorder = setup.controller(rig.home), Recorder(folder, rig.assembly, print, background=False)

    def tick(what="rest", *events):
        bench.now_ns += 20_000_000
        MOVES.get(what, lambda *_: None)(bench, math.sin(bench.now_ns / 2.4e8))
        samples = [bench.sample(side) for side in SIDES if what != f"lose {side}"]
        for stamped in samples:
            wrist = stamped.sample.wrist
            wrist = wrist._replace(xyz=tuple(wrist.xyz + rng.normal(0.0, 0.001, 3)))
            wrist, down = gravity.unflip(wrist, DOWN) if what == "flip" else (wrist, DOWN)
            stamped.sample = GloveSample(wrist, down, stamped.sample.finger_sensors)
        return controller.tick(bench.now_ns, samples, list(map(Event, events)), RobotState(rig.home))

    for count in range(20):
        tick("rest", *[Action.CLUTCH] * (engaged and count == 10))
    info = TakeInfo(rig="no-robot", operator="ada", task="Wave", source="bench", period_s=0.02)
    recorder.begin(Header(info, setup.files, 10**18, bench.now_ns))
    for what, seconds in steps:
        for _ in range(round(50 * seconds)):
            recorder.write(tick(what))
    recorder.end("success")
    recorder.close()
    (saved,) = recorder.saved
    assert saved.verdict == judge(Episode(saved.path))
    return saved


@pytest.fixture
def clip_take(tmp_path, data, cli):
    code, text = cli(
        "run",
        "no-robot",
        "--input",
        data / "hands/leap_grab_right.npz",
        "--set",
        "input.up=y",
        "--fast",
        "--record",
        tmp_path,
    )
    assert code == 0 and "(unlabelled). Keep." in text
    return tmp_path / "episode_00001.mcap"


@pytest.mark.slow_after_first
@pytest.mark.parametrize("engaged", [True, False])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        *(([(move, 3.5)], []) for move in MOVES),
        ([("rest", 1.0)], [("idling", 0.0)]),
        ([("reach", 1.0), ("rest", 1.5), ("flip", 1.5), ("reach", 1.0)], [("idling", 1.0)]),
        ([("reach", 1.0), ("lose right", 3.0)], [("tracking_lost", 1.0)]),
        ([("reach", 1.0), ("lose left", 1.0)], []),
    ],
)
def test_the_hands_decide_the_verdict_with_or_without_the_clutch(tmp_path, steps, expected, engaged):
    findings = gloves_alone(tmp_path, *steps, engaged=engaged).verdict.findings
    assert [(x.cause, x.at_s) for x in findings] == [(cause, pytest.approx(at, abs=0.5)) for cause, at in expected]


def test_a_take_that_never_uses_the_clutch_has_clean_ticks_and_ages(tmp_path):
    path = gloves_alone(tmp_path, ("reach", 3.0), ("lose right", 1.0), engaged=False).path
    (row,) = report(path)["episodes"]
    assert 75 <= row["clean_tick_pct"] < 82 and row["input_age_ms_median"] is not None
    assert latency_report(path)["command_age"]["left"]["count"] == 200


@pytest.mark.slow
def test_report_label_latency_and_replay_speak_of_no_robot(cli, clip_take):
    assert cli("label", clip_take, "--outcome", "success")[0] == cli("replay", clip_take)[0] == 0
    (row,) = json.loads(cli("report", clip_take, "--json")[1])["episodes"]
    assert (row["outcome"], row["clean_tick_pct"], row["robot"], row["ik_error_mm_p99"]) == ("success", 100, None, None)
    assert "Input age" in (page := clip_take.with_suffix(".html").read_text()) and "simulated" not in page
    code, text = cli("latency", clip_take)
    assert code == 0 and "right, to the tick" in text and "in all" in text and "response" not in text


def test_the_viewer_shows_the_hand_of_that_tick(clip_take):
    ticks = list(Episode(clip_take).ticks())
    with closing(TakeClip(clip_take)) as clip:
        for row in (90, 10):
            recorded = [sample for tick in ticks[: row + 1] for sample in tick.samples][-1].sample.keypoints
            (balls,) = clip.moment(row, collision=False).picture.solids["ball", False]
            np.testing.assert_allclose(pdist(balls[:, :3]), pdist(recorded), atol=1e-5)


@pytest.mark.slow
def test_both_viewers_draw_a_flipped_glove_where_the_hand_is(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("CI", "1")  # It turns Rerun's analytics off.
    path = gloves_alone(tmp_path, ("flip", 0.5), ("lose left", 0.5)).path
    with closing(TakeClip(path)) as clip:
        assert list(clip.hands(49)) == ["right"]
        np.testing.assert_allclose(clip.hands(10)["right"][0], (0.7, -0.2, 0.0), atol=0.005)
    reader = pytest.importorskip("rerun.chunk").RrdReader
    write_rrd(path, rrd := tmp_path / "hands.rrd")
    batches = [x.to_record_batch() for x in reader(str(rrd)).stream() if str(x.entity_path) == "/hands/right"]
    strips = [row for x in batches if (key := "LineStrips3D:strips") in x.schema.names for row in x[key].to_pylist()]
    np.testing.assert_allclose(np.array(strips)[:, 0, 0], [(0.7, -0.2, 0.0)] * 50, atol=0.005)
    assert "ERROR" not in capfd.readouterr().err
