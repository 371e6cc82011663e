"""One small file of every format version ever released. Never regenerate these: add a folder for a new version."""

from pathlib import Path

import pytest

import kinecho
from kinecho.episodes.reader import Episode
from kinecho.human.calibration import Calibration
from kinecho.rig.rig import Rig

V1 = Path(__file__).parent / "v1"


def test_a_version_1_episode_opens_whole():
    (row,) = kinecho.report(V1 / "episode.mcap")["episodes"]
    assert (row["outcome"], row["ticks"], row["duration_s"], row["task"]) == ("success", 12, 0.24, "Wave")
    episode = Episode(V1 / "episode.mcap")
    last = list(episode.ticks())[-1]
    assert episode.joint_names[7] == "right_hand/right_thumb_metacarpal_joint" and len(last.sent) == 13
    assert last.limbs[0].mode == "following" and last.samples[0].finger_sensors.shape == (5, 7)
    assert last.measured.q == pytest.approx(last.sent, abs=0.05) and last.limbs[0].ik_error_m < 1e-3
    replayed = kinecho.replay(V1 / "episode.mcap")
    assert replayed.ticks == 12 and replayed.largest_difference < 0.01  # Exact only on the build that recorded it.


def test_a_version_1_calibration_opens_whole():
    calibration = Calibration.load(V1 / "calibration.json")
    assert calibration.operator == "scripted" and set(calibration.hands) == {"left", "right"}
    assert calibration.down[2] == pytest.approx(0.866, abs=0.005)


def test_a_version_1_rig_opens_whole():
    rig = Rig.load(V1 / "rig.toml")
    assert rig.home[:4].tolist() == [0.0, 0.83, 0.19, 1.67] and rig.limits.lower[3] == 0.2 and len(rig.home) == 13
    assert rig.limits.max_speed[0] == 2 and rig.config.safety.max_age_s == 0.08 and rig.config.filter.finger_beta == 2


def test_the_public_names_stay():
    assert {"HandRetargeter", "InputError", "Motion", "replay", "report"} <= set(kinecho.__all__)
    assert all(callable(getattr(kinecho, name)) for name in kinecho.__all__)


def test_a_version_1_motion_and_hand_map_open_whole():
    motion = kinecho.Motion.load(V1 / "motion.npz")
    assert motion.q.shape == (6, 11) and motion.joint_names[0] == "joint1" and motion.keypoints.shape == (6, 21, 3)
    assert (
        motion.t[-1] == pytest.approx(5 / 60)
        and motion.texts["method"] == "pinch"
        and "Link14" in motion.texts["robot_xml"]
    )
    assert (
        kinecho.HandRetargeter("gx11", map=V1 / "hand-map.toml").hand.layout.model_dump_json()
        == motion.texts["hand_map"]
    )
