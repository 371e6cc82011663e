"""A take of a task that its rig stated, with a scene of its own. Never regenerate it."""

from pathlib import Path

import kinecho
from kinecho.rig.simulation import build_world

STORED = Path(__file__).parent / "v1" / "episode-task.mcap"


def test_an_episode_with_a_stated_task_opens_and_can_lay_that_task_out_again():
    episode = kinecho.read_episode(STORED)
    assert episode.labels.task == "Open the drawer and put the block in it"
    assert (episode.info["task_done"], episode.info["stages"]) == (False, {"opened": False, "picked": False})
    rig = episode.setup.rig
    world = build_world(rig, rig.home)
    assert [step.reference for step in world.task_steps()] == ["drawer", "block", "drawer"]
    assert -0.25 <= world.pose("block").xyz[1] <= -0.15
    assert kinecho.replay(STORED).largest_difference < 1e-9
