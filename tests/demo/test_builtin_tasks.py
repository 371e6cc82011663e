"""Each built-in task can be done on each built-in rig that it suits: by the demo's operator, through the guard."""

import numpy as np
import pytest

import kinecho
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from support.marks import exhaustive_for

RIGS = ["panda", "so101", "nero-revo2"]


def take_of(cli, folder, rig, task):
    """Return the episode of one take, which the physics must have passed at every stage."""
    code, text = cli("demo", "--fast", "--rig", rig, "--set", f"scene.task={task}", "--episodes", 1, "--out", folder)
    assert code == 0, text
    (row,) = kinecho.report(folder)["episodes"]
    assert (row["task_done"], row["verdict"]) == (True, "keep")
    assert all(row["stages"].values())
    episode = kinecho.read_episode(row["file"])
    return episode, episode.setup.rig.config.scene.workspace.object_m


@pytest.mark.slow
@pytest.mark.parametrize("rig", exhaustive_for({"panda", "nero-revo2"}, RIGS))
def test_the_blocks_can_be_stacked(cli, tmp_path, rig):
    episode, side_m = take_of(cli, tmp_path, rig, "stack-blocks")
    apart = episode.objects["red_block"][:, :3] - episode.objects["green_block"][:, :3]
    assert np.linalg.norm(apart[0]) > 3 * side_m
    np.testing.assert_allclose(apart[-1, :2], 0.0, atol=0.75 * side_m)
    assert apart[-1, 2] == pytest.approx(side_m, abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("rig", exhaustive_for({"so101", "nero-revo2"}, RIGS))
def test_the_cube_can_be_shut_in_the_drawer(cli, tmp_path, rig):
    episode, side_m = take_of(cli, tmp_path, rig, "cube-in-drawer")
    opened_m = episode.scene_joints["drawer_slide"]
    assert opened_m.max() > 2 * side_m and opened_m[-1] < 0.25 * side_m
    behind_front_m, aside_m, _ = episode.objects["cube"][-1, :3] - episode.objects["drawer"][-1, :3]
    assert 0.0 < behind_front_m < 2.8 * side_m and abs(aside_m) < 1.5 * side_m


@pytest.mark.slow
def test_two_hands_can_lift_the_tray_and_its_take_replays(cli, tmp_path):
    episode, side_m = take_of(cli, tmp_path, "nero-revo2", "lift-tray")
    for name in ("tray", "ball"):
        assert episode.objects[name][-1, 2] - episode.objects[name][0, 2] > 1.9 * side_m
    assert kinecho.replay(episode.path).identical


def test_one_hand_is_refused_the_tray():
    with pytest.raises(kinecho.InputError, match=r"'lift-tray'.*it takes two hands"):
        Rig.load("so101", ["scene.task=lift-tray"])


@pytest.mark.parametrize(
    ("task", "steps"),
    [
        ("cube-in-reach", [("picked", "cube", "cube"), ("placed", "cube", None)]),
        ("stack-blocks", [("picked", "red_block", "red_block"), ("stacked", "red_block", "green_block")]),
    ],
)
def test_a_task_says_what_each_stage_concerns(task, steps):
    rig = Rig.load("so101", [f"scene.task={task}"])
    assert [(x.stage, x.object, x.reference) for x in build_world(rig, rig.home).task_steps()] == steps
