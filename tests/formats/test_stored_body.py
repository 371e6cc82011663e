"""Version 1 of a tracker's manifest, and of an episode of a robot on its feet."""

from pathlib import Path

import numpy as np
import pytest

import kinecho
from kinecho.balance.interfaces import State
from kinecho.balance.learned import LearnedController
from kinecho.balance.manifest import ControllerManifest
from kinecho.balance.network import Network, policy_files
from kinecho.episodes.reader import Episode
from kinecho.human.body import frames
from support.balancing import g1, still

V1 = Path(__file__).parent / "v1"


def test_a_trackers_card_opens_whole():
    manifest = ControllerManifest.load(V1 / "tracker.toml")
    assert manifest.widths == {"now": 6, "before": 18} and list(manifest.joints) == ["knee", "ankle"]
    assert (manifest.action.scale, manifest.drift.lead_s, manifest.easing.slip_m_s) == (0.25, 0.02, (0.5, 1.0))
    assert manifest.joints["knee"].max_torque == 120 and policy_files(V1 / "tracker.toml")[0] == V1 / "two.onnx"


def test_an_episode_of_a_whole_body_opens_and_replays():
    episode = Episode(path := V1 / "episode-body.mcap")
    last = list(episode.ticks())[-1]
    assert episode.joint_names[2:4] == ["base/z", "base/yaw"] and last.measured.q[2] == pytest.approx(0.78, abs=0.03)
    assert frames.leg_length(last.samples[0].sample.frame) == pytest.approx(0.86, abs=0.01) and last.measured.balance
    assert kinecho.report(path)["episodes"][0]["outcome"] == "success"
    assert kinecho.replay(path).largest_difference < 1e-4  # Exact only on the build that recorded it.


def test_a_trained_controller_opens_and_acts_as_it_did():
    """`kinecho train tracker` wrote its two files, for a network of four made-up units."""
    controller = LearnedController(Network(*policy_files(V1 / "trained.onnx")), g1())
    state = State(still(0.02)[0], np.zeros(35))
    target = controller.step(state, state).target
    np.testing.assert_allclose(target[:4], [-0.221835, 0.317976, 0.010434, 0.405725], atol=1e-5)
    np.testing.assert_allclose(target[15:], state.qpos[22:], atol=1e-9)
