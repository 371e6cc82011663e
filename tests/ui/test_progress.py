"""What the operator is told of how it is going: the count, the task, a spoiled take, and a hold that has cleared."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest

import kinecho
from kinecho.episodes import tally as tallying
from kinecho.episodes.tally import Tally
from kinecho.human.samples import Action, Event
from kinecho.spatial.poses import Pose
from support.pages import Watched
from support.processes import wait_for
from support.takes import CAMERA, Take


@pytest.fixture
def watched(tmp_path):
    with closing(Watched(tmp_path)) as watched:
        yield watched


def right_card(watched):
    return watched.status_shown["cards"][-1]


@pytest.mark.slow
def test_the_count_and_the_numbers_carry_on_from_the_folder_and_follow_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tallying, "LOOK_S", 0.05)
    monkeypatch.setattr(tallying, "_QUIET_S", 0.0)
    first = Take(tmp_path).move(1.0).end().path
    Take(tmp_path).move(1.0).wait(0.5, Action.LINK_LOST).end()
    Take(tmp_path).move(1.0).end("failure")
    Take(tmp_path, scripted=True).move(1.0).end()
    shutil.copy(first, tmp_path / "a copy.mcap")
    (tmp_path / "episode_00007.mcap").write_text("This is no episode.")

    take = Take(tmp_path)
    with closing(Tally(take.recorder)) as tally:

        def agrees_with_the_report(kept):
            assert kinecho.report(tmp_path)["total"]["kept"] == kept
            wait_for(lambda: (count := tally.count(scripted=False)).is_complete and len(count.kept) == kept, 60)

        assert take.recorder.number == 8 and take.move(1.2).end().path.name == "episode_00008.mcap"
        agrees_with_the_report(2)
        assert tally.count(scripted=False).scripted_left_out == 1
        kinecho.label([tmp_path / "episode_00002.mcap"], keep=True)
        agrees_with_the_report(3)
        (tmp_path / "episode_00008.mcap").unlink()
        agrees_with_the_report(2)


def test_a_take_is_called_by_the_number_of_its_file(tmp_path):
    (tmp_path / "episode_00041.labels.json").touch()
    with closing(Watched(tmp_path)) as watched:
        watched.run(3, Action.START)
        assert "Take 42 started." in watched.said and watched.takes["number"] == 42
        watched.run(1, Action.ABORT)
        assert wait_for(lambda: watched.takes["last"])["text"].startswith("Take 42: discarded.")
        (tmp_path / "episode_00043.labels.json").touch()  # Another program has taken the next number.
        watched.run(3, Action.START)
        watched.loop.recorder.flush()
        assert watched.takes["number"] == 44 and (tmp_path / "episode_00044.mcap").exists()


def test_the_page_says_what_the_physics_says_of_the_task(watched):
    watched.run(1, Action.START)
    assert (
        watched.status_shown["task"]["text"] == "Put the cube in the box"
        and watched.status_shown["task"]["done"] is False
    )
    x, y, z = watched.bench.rig.config.scene.table_xyz
    watched.world.place_objects({"cube": Pose((x, y, z + 0.03))})
    watched.run(30)
    assert watched.status_shown["task"]["done"] and watched.status_shown["task"]["stages"][-1]["reached"]
    watched.run(1, Action.SUCCESS)
    assert "The task was done." in wait_for(lambda: watched.takes["last"])["text"]

    watched.loop.takes.info = replace(watched.loop.takes.info, task="Wave")
    watched.run(1)
    assert watched.status_shown["task"] == {"text": "Wave", "done": None, "stages": []}


SPOILERS = {
    "tracking lost": lambda take: take.move(1.0).wait(0.6, Action.LINK_LOST),
    "stopped": lambda take: take.wait(0.2).wait(0.4, Action.STOP),
    "idling": lambda take: take.wait(3.0),
    "pause": lambda take: take.move(1.0).wait(0.6, Action.CLUTCH).move(0.4, Action.CLUTCH),
    "": lambda take: take.wait(1.0).move(1.0).wait(0.6, Event(Action.LINK_LOST, "left")),
}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("cause", SPOILERS)
def test_a_take_is_called_spoiled_only_if_its_verdict_will_be_redo(tmp_path, cause):
    take = SPOILERS[cause](Take(tmp_path))
    assert take.recorder.spoiled.partition(" at ")[0] == cause
    assert take.move(1.0).end().verdict.keep == (not cause)


@pytest.mark.slow
def test_a_silent_camera_spoils_a_take(tmp_path):
    take = Take(tmp_path, *CAMERA).move(3.0)
    assert "camera top sent no frames" in take.recorder.spoiled and not take.end().verdict.keep


def test_a_lost_tracker_is_said_to_be_back_once_a_press_would_engage(watched):
    watched.run(5)
    watched.run(5, Action.CLUTCH)
    poll = watched.poll
    watched.poll = lambda _: ([], [])
    watched.run(10)
    watched.poll = poll
    watched.run(20)
    assert right_card(watched)["why"].startswith("Tracking went silent") and not right_card(watched)["cleared"]
    watched.run(10)
    back = "Tracking is back. Engage to go on."
    assert (right_card(watched)["mode"], right_card(watched)["why"]) == ("holding", back)
    assert watched.said.count(f"right: {back}") == 1 and back in str(watched.headset["parts"])
    watched.run(1, Action.CLUTCH)
    assert right_card(watched)["mode"] == "following"


def test_a_jammed_joint_keeps_its_name_for_as_long_as_the_robot_holds(watched):
    watched.run(5)
    watched.run(5, Action.CLUTCH)
    read = watched.world.read
    jammed = read()
    jammed.q[watched.bench.rig.indices(["right_arm/joint4"])] += 0.3
    watched.world.read = lambda: jammed
    watched.run(10)
    watched.world.read = read
    for ticks in (1, 10, 30):
        watched.run(ticks)
        assert right_card(watched)["mode"] == "holding" and "right_arm/joint4" in right_card(watched)["why"]
    assert right_card(watched)["cleared"] and "Tracking" not in right_card(watched)["why"]
