"""A take in an MJCF scene with a mesh, a texture, a loose cube and a drawer. Never regenerate it."""

import json
from pathlib import Path

import numpy as np
import pytest

import kinecho
from kinecho.base.state import restore
from kinecho.episodes.reader import Episode
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import scene_model
from kinecho.teleop.takes import STATE_FILE

EPISODE = Path(__file__).parent / "v1" / "episode-scene.mcap"


@pytest.mark.slow
def test_an_episode_with_a_version_1_scene_opens_whole():
    episode = kinecho.read_episode(EPISODE)
    assert list(episode.objects) == ["cube", "drawer"] and episode.scene_joints["slide"].shape == (len(episode),)
    model = scene_model(episode.setup.rig, None)
    assert model.mesh_facenum[model.geom("vase").dataid[0]] == 24
    assert model.tex_data[:3].tolist() == [200, 150, 40]
    assert episode.following["right"].target[-1, 2] < 0.2 < episode.tips["right"].sent[-1, 2]


@pytest.mark.slow
def test_its_scene_still_stops_the_arm_in_a_replay():
    """The arm meets the scene after seven ticks. How it then leans on it depends on the build that recorded it."""
    episode = Episode(EPISODE)
    setup = Setup.from_files(episode.files, str(EPISODE), ())
    controller = restore(setup.controller(setup.rig.home), json.loads(episode.files[STATE_FILE]))
    ticks = list(episode.ticks())
    sent = [controller.tick(tick.now_ns, tick.samples, tick.events, tick.measured).sent for tick in ticks]
    np.testing.assert_allclose(sent[:7], [tick.sent for tick in ticks[:7]], rtol=0, atol=1e-9)
    ends = [setup.rig.assembly.model.pose(q, setup.rig.tips["right"].link).xyz for q in (sent[-1], ticks[-1].sent)]
    assert ends[0][2] == pytest.approx(ends[1][2], abs=0.005)
