"""One small file of every format version ever released. Never regenerate these: add a folder for a new version."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import kinecho
from kinecho.batch.corpus.record import RECORD, Record, earlier_outputs
from kinecho.batch.jobs.maps import Maps
from kinecho.episodes.reader import Episode
from kinecho.human.calibration.stored import Calibration
from kinecho.rig.rig import Rig
from kinecho.ui.viewer.motion import MotionClip
from kinecho.ui.viewer.scenes.arms import ArmScene
from kinecho.ui.viewer.scenes.bodies import BodyScene

V1 = Path(__file__).parent / "v1"


def test_a_version_1_episode_opens_whole():
    (row,) = kinecho.report(V1 / "episode.mcap")["episodes"]
    assert (row["outcome"], row["ticks"], row["duration_s"], row["task"]) == ("success", 12, 0.24, "Wave")
    episode = Episode(V1 / "episode.mcap")
    last = list(episode.ticks())[-1]
    assert episode.joint_names[7] == "right_hand/right_thumb_metacarpal_joint" and len(last.sent) == 13
    assert last.limbs[0].mode == "following" and last.samples[0].sample.finger_sensors.shape == (5, 7)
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
    assert {"ArmRetargeter", "BodyRetargeter", "read_body_clip"} <= set(kinecho.__all__)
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


def test_a_version_1_humanoid_motion_opens_whole():
    motion = kinecho.Motion.load(path := V1 / "humanoid-motion.npz")
    assert (
        motion.t.tolist() == [0.0, 0.5, 1.0, 1.5, 2.0]
        and motion.q.shape == (5, 6)
        and motion.ball_names == ["j2", "j9"]
    )
    assert motion.ball_wxyz.shape == (5, 2, 4) and motion.body_points.shape == (5, 20, 3)
    assert motion.root_pos[0, 2] == pytest.approx(0.9, abs=0.02) and motion.root_wxyz.shape == (5, 4)
    assert motion.texts["method"] == "planted" and isinstance(MotionClip(path).scene, BodyScene)


def test_a_version_1_motion_on_a_terrain_opens_whole():
    motion = kinecho.Motion.load(V1 / "terrain-motion.npz")
    assert motion.terrain.is_inferred and motion.terrain.top_m == pytest.approx(0.127, abs=0.002)
    assert motion.terrain.heights(motion.root_pos[[0, -1]]) == pytest.approx([0.0, 0.127], abs=0.002)
    assert motion.contact_names[:3] == ["left_foot", "right_foot", "left_hand"]
    assert motion.contacts[0, :2].all() and not motion.contacts[:, 2:].any()


def test_a_version_1_arm_motion_opens_whole():
    motion = kinecho.Motion.load(path := V1 / "arm-motion.npz")
    assert motion.q.shape == (9, 7) and motion.targets.shape == (9, 7) and motion.reconfiguring.tolist() == [False] * 9
    assert motion.delay_s == pytest.approx(0.02) and motion.texts["tip"] == "link7"
    assert isinstance(MotionClip(path).scene, ArmScene)


def test_the_version_1_body_maps_open_whole():
    both = Maps.load(V1 / "body-maps.toml")
    assert (both.skeleton.unit_m, both.skeleton.up, len(both.skeleton.joints)) == (0.01, "y", 18)
    assert both.robot.links["left_hand"].link == "left_palm" and both.robot.soles["left"][0] == (0.12, 0.03, -0.035)
    assert both.robot.standing["left_elbow_joint"] == 1.4137 and len(both.robot.groups["right_arm"]) == 7
    assert Maps.load(V1 / "skeleton-map.toml") == Maps(skeleton=both.skeleton)
    assert Maps.load(V1 / "humanoid-map.toml") == Maps(robot=both.robot)


def test_a_version_1_corpus_record_opens_whole(tmp_path):
    shutil.copy(V1 / "corpus-record.sqlite", tmp_path / RECORD)
    assert {path.name for path in earlier_outputs(tmp_path)} == {"cut.npz", "walk.npz", "figures.csv"}
    with closing(sqlite3.connect(tmp_path / RECORD)) as db:
        basis, stamp = db.execute("SELECT basis, stamp FROM clips WHERE stamp IS NOT NULL").fetchone()
    size, changed_ns = json.loads(stamp)
    (output := tmp_path / "walk.npz").write_bytes(bytes(size))
    os.utime(output, ns=(changed_ns, changed_ns))
    with closing(Record(tmp_path)) as record:
        cut, walk = record.rows()
        assert record.done(output, basis) == walk and (walk["verdict"], walk["frames"]) == ("keep", 61)
        assert cut["verdict"] == "failed" and "cut.bvh, line" in cut["cause"] and 0 < walk["limb_deg"] < 10
