"""A take in an MJCF scene with a mesh, a texture, a loose cube and a drawer. Never regenerate it."""

from pathlib import Path

import pytest

import kinecho
from kinecho.rig.simulation import scene_model

EPISODE = Path(__file__).parent / "v1" / "episode-scene.mcap"


@pytest.mark.slow
def test_an_episode_with_a_version_1_scene_opens_whole():
    episode = kinecho.read_episode(EPISODE)
    assert list(episode.objects) == ["cube", "drawer"] and episode.scene_joints["slide"].shape == (len(episode),)
    model = scene_model(episode.setup.rig, None)
    assert model.mesh_facenum[model.geom("vase").dataid[0]] == 24
    assert model.tex_data[:3].tolist() == [200, 150, 40]
    assert episode.following["right"].target[-1, 2] < 0.2 < episode.tips["right"].sent[-1, 2]
    assert kinecho.replay(EPISODE).largest_difference < 1e-9
