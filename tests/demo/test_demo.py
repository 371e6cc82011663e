import shutil

import numpy as np
import pytest

import kinecho
from kinecho.demo.run import Demo
from kinecho.episodes.reader import Episode
from kinecho.human.samples import Action, Event
from support.bench import assert_within_limits, load_rig


def test_the_scripted_operator_puts_the_cube_in_the_box_cleanly(demo_folder):
    report = kinecho.report(demo_folder)
    assert [(row["outcome"], row["task_done"], row["scripted"]) for row in report["episodes"]] == [
        ("success", True, True)
    ] * 5
    assert report["total"]["clean_tick_pct"] >= 99.3 and 0 < report["total"]["ik_error_mm_median"] < 0.5
    assert len({row["ticks"] for row in report["episodes"]}) > 3


@pytest.mark.slow
def test_takes_start_from_varied_places_and_keep_the_limits(demo_folder):
    starts = []
    for path in sorted(demo_folder.iterdir()):
        ticks = list(Episode(path).ticks())
        assert_within_limits([tick.sent for tick in ticks], load_rig().limits, 0.02)
        starts.append(ticks[0].measured.objects["cube"].xyz)
    assert (np.ptp(starts, axis=0)[:2] > (0.03, 0.3)).all()


@pytest.mark.slow
def test_a_take_from_mid_session_replays_alone_and_a_changed_setting_does_not(demo_folder, tmp_path, cli):
    path = shutil.copy(demo_folder / "episode_00004.mcap", tmp_path)
    assert cli("replay", path)[0] == 0
    for setting in ("filter.position_beta=20.0001", "filter.finger_beta=2"):
        code, text = cli("replay", path, "--set", setting)
        assert code == 1 and "Different" in text
    assert cli("replay", path, "--set", "only=left")[0] == 2


def test_the_demo_refuses_a_task_that_its_operator_does_not_know(cli, tmp_path):
    code, text = cli("demo", "--fast", "--set", "scene.task=none", "--out", tmp_path)
    assert code == 2 and "Choose a built-in task" in text


@pytest.mark.parametrize("fault_tick", [130, 260])
@pytest.mark.slow
def test_the_operator_recovers_from_a_hold_in_mid_take(tmp_path, fault_tick):
    show = Demo(episodes=1, seed=5, fast=True)
    with show.open_input() as source:
        session = show.session(source, show.calibrate(source, print).calibration, tmp_path, print)
        count = iter(range(10**6))
        session.loop.watchers.append(lambda _: next(count) == fault_tick and session.loop.post(Event(Action.LINK_LOST)))
        session.run(show.ticks)
    (row,) = kinecho.report(tmp_path)["episodes"]
    assert (
        row["outcome"] == "success"
        and row["unclean_ticks"]["link_lost"] >= 25
        and kinecho.replay(row["file"]).identical
    )


@pytest.mark.slow
def test_an_operator_whose_arm_is_blocked_clutches_and_does_not_push_ever_farther(tmp_path):
    """A slab lies over the whole table, 10 cm up, so that no reach for the cube can arrive."""
    slab = ("scene.boxes.slab.xyz=[0.45, 0, 0.85]", "scene.boxes.slab.size=[0.5, 0.9, 0.01]")
    show, errors_m = Demo(episodes=1, seed=0, fast=True, overrides=slab), []
    with show.open_input() as source:
        session = show.session(source, show.calibrate(source, print).calibration, tmp_path, print)
        session.loop.watchers.append(lambda record: errors_m.append(max(x.ik_error_m or 0.0 for x in record.limbs)))
        session.run(show.ticks)
    assert [row["outcome"] for row in kinecho.report(tmp_path)["episodes"]] == ["failure"]
    assert 0.02 < max(errors_m) < 0.3 and max(errors_m[-50:]) < 0.005
