"""`kinecho track`, alone and as a corpus job's filter, and g1-body from the command line."""

import csv
import json
import re
import shutil
import time
from dataclasses import replace

import h5py
import numpy as np
import pytest

import kinecho as api
from kinecho.balance.body import FreeBody
from kinecho.balance.choice import build_balance_controller
from kinecho.balance.manifest import shipped_manifests
from kinecho.batch.feasibility import check_feasibility
from kinecho.control.reasons import Reason
from kinecho.episodes.reader import Episode
from kinecho.retarget.motion import Motion, robot_texts
from kinecho.retarget.review import Reviewer
from kinecho.retarget.terrain import Terrain
from kinecho.robots.catalog import load_robot
from kinecho.sim import fidelity
from kinecho.sim.clearance import Clearances
from support.networks import linear
from support.processes import kinecho, read_until, terminal
from support.walking import TWIST2, WALK, body_rig, g1_motions

BODY, T = body_rig().base.body, np.arange(61) / 30
STANDING = BODY.standing(body_rig().home[6:])


def standing(**changes):
    rows = np.tile(STANDING, (len(T), 1))
    motion = Motion(T, BODY.joint_names, rows[:, 7:], texts=robot_texts(BODY.robot.description))
    return replace(motion, **{"root_pos": rows[:, :3], "root_wxyz": rows[:, 3:7], **changes})


def tracked(cli, tmp_path, motion, *options):
    motion.save(tmp_path / "in.npz")
    code, text = cli("track", tmp_path / "in.npz", "--json", *options)
    return code, json.loads(text) if text.startswith("{") else text


def test_standing_is_feasible_and_what_the_robot_did_is_saved(cli, tmp_path):
    code, result = tracked(cli, tmp_path, standing(), "-o", tmp_path / "out.npz")
    assert (code, result["fell"], result["causes"], result["tracked_s"]) == (0, False, [], 2.0)
    done = Motion.load(tmp_path / "out.npz")
    assert (done.t == T).all() and 0.0 < np.abs(done.q - STANDING[7:]).mean() < 0.02
    assert result["joint_error_rad"] == pytest.approx(np.abs(done.q - STANDING[7:]).mean(), abs=1e-3)


def test_drift_is_how_far_from_its_place_the_robot_ends(cli, tmp_path):
    _, result = tracked(
        cli, tmp_path, standing(root_pos=STANDING[:3] + np.outer(T, (0.3, 0.4, 0.0)) * (T > 0)[:, None])
    )
    assert result["drift_m"] == pytest.approx(1.0, abs=0.15)


@pytest.mark.slow_after_first
@pytest.mark.parametrize(("shift", "words"), [((0.0, 0.0, 0.3), "above or below"), ((1.2, 0.0, 0.0), "strays 1.")])
def test_a_motion_whose_root_goes_where_the_robot_does_not_is_not_feasible(cli, tmp_path, shift, words):
    _, result = tracked(cli, tmp_path, standing(root_pos=STANDING[:3] + np.outer(np.clip(T - 0.2, 0.0, 1.0), shift)))
    assert not result["fell"] and any(words in cause for cause in result["causes"])


def bump(t, at_s, seconds):
    return np.maximum(1.0 - (2.0 * (t - at_s) / seconds) ** 2, 0.0)


@pytest.mark.slow
def test_a_jump_that_the_robot_does_not_make_is_not_feasible_and_exits_with_1(cli, tmp_path):
    code, result = tracked(cli, tmp_path, standing(root_pos=STANDING[:3] + np.outer(bump(T, 1.0, 0.3), (0, 0, 0.1))))
    assert (code, result["fell"]) == (1, False) and result["missed_flight_pct"] > 80
    assert any("jump" in cause and "1.00 s" in cause for cause in result["causes"])


def judged(change):
    """Judge a minute of standing against the same with a change."""
    t = np.arange(3000) / 50
    reached = np.tile(STANDING, (len(t), 1))
    wanted = reached.copy()
    change(t, wanted)
    reviewer = Reviewer(fidelity.LIMITS)
    fidelity.note_fidelity(reviewer, Clearances(BODY, Terrain(())), t, wanted, reached)
    return reviewer.review().causes


@pytest.mark.slow
def test_one_bad_second_in_a_minute_is_found_with_its_time():
    def raise_an_arm(t, rows):
        rows[:, 7 + BODY.joint_names.index("left_shoulder_pitch_joint")] -= 1.5 * bump(t, 40.0, 1.0)

    def lift_a_foot(t, rows):
        rows[:, 7:11] += np.outer(bump(t, 20.0, 1.0), (-0.5, 0.0, 0.0, 0.8))

    (arm,) = judged(raise_an_arm)
    assert "left_shoulder_pitch_joint" in arm.text and arm.at_s == pytest.approx(40.0, abs=0.05)
    (foot,) = judged(lift_a_foot)
    assert "left_ankle_roll_link is on the ground" in foot.text and foot.at_s == pytest.approx(20.0, abs=0.05)


@pytest.mark.slow
def test_an_arm_does_not_pass_through_the_trunk(cli, tmp_path):
    roll = BODY.joint_names.index("left_shoulder_roll_joint")
    q = standing().q.copy()
    q[:, roll] -= np.minimum(T, 1.2)
    tracked(cli, tmp_path, standing(q=q), "-o", tmp_path / "out.npz")
    assert q[-1, roll] < -0.7 and Motion.load(tmp_path / "out.npz").q[:, roll].min() > -0.4


@pytest.mark.slow
def test_joints_that_the_motion_lacks_are_named(cli, tmp_path):
    legs = standing(joint_names=BODY.joint_names[:12], q=standing().q[:, :12])
    assert tracked(cli, tmp_path, legs)[1]["joints_not_in_motion"] == list(BODY.joint_names[12:])
    assert "kept at zero: waist_yaw" in cli("track", tmp_path / "in.npz")[1]


def test_a_controller_that_does_not_balance_falls_and_the_exit_code_says_so(cli, tmp_path):
    limp = linear(tmp_path / "zero.onnx", np.zeros((1432, 29)))
    long = replace(standing(), t=3 * T)
    code, result = tracked(cli, tmp_path, long, "--policy", limp)
    assert code == 1 and 0.3 < result["fell_at_s"] == result["tracked_s"] < 6.0 and "falls" in result["causes"][0]


@pytest.mark.slow
def test_a_controller_that_returns_nan_is_replaced_and_the_motion_is_not_called_feasible(cli, tmp_path):
    code, result = tracked(
        cli, tmp_path, standing(), "--policy", linear(tmp_path / "a.onnx", np.full((1432, 29), np.nan))
    )
    assert (code, result["handed_over_at_s"]) == (1, 0.0) and "not finite" in result["causes"][0]
    assert "from 0.0 s the built-in one" in cli("track", tmp_path / "in.npz", "--policy", tmp_path / "a.onnx")[1]


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"root_pos": None, "root_wxyz": None}, "root_pos"),
        ({"t": 1e4 * T}, "the most is 3600"),
        ({"q": np.full((61, 29), 45.0)}, "radians"),
        ({"root_wxyz": np.zeros((61, 4))}, "root_wxyz"),
        ({"joint_names": ["elbow", *BODY.joint_names[1:]]}, "elbow"),
    ],
)
def test_a_motion_that_cannot_be_tracked_is_refused_with_the_cause(cli, tmp_path, changes, words):
    code, text = tracked(cli, tmp_path, standing(**changes))
    assert code == 2 and words in text and "in.npz" in text


def with_motors(path, motor, *, joint_limits=True):
    """Write the G1, with a motor that has these attributes on each joint."""
    xml = re.sub("<actuator>.*</actuator>", "", BODY.robot.description.xml, flags=re.DOTALL)
    if not joint_limits:
        xml = re.sub(' actuatorfrcrange="[^"]*"', "", xml)
    motors = "".join(f'<general joint="{name}" {motor}/>' for name in BODY.joint_names)
    path.write_text(xml.replace("</mujoco>", f"<actuator>{motors}</actuator></mujoco>"))
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("motor", "most_nm"),
    [
        ('ctrlrange="-1 1"', np.inf),
        ('ctrlrange="-30 30"', 30.0),
        ('ctrlrange="-1 1" gear="30"', 30.0),
        ('ctrlrange="-1 1" gainprm="30"', 30.0),
        ('ctrlrange="-1 1" forcerange="-30 30"', 30.0),
    ],
)
def test_a_motors_range_limits_its_torque_unless_it_is_normalised(tmp_path, motor, most_nm):
    body = FreeBody(load_robot(with_motors(tmp_path / "robot.xml", motor)))
    np.testing.assert_array_equal(body.max_torque, np.minimum(BODY.model.jnt_actfrcrange[1:, 1], most_nm))


@pytest.mark.slow
@pytest.mark.parametrize(("motor", "words"), [('ctrlrange="-1 1"', "1 N m, is a placeholder"), ("", "no torque limit")])
def test_a_robot_without_real_torque_limits_is_refused_and_the_motion_is_not_blamed(cli, data, tmp_path, motor, words):
    robot = with_motors(tmp_path / "robot.xml", motor, joint_limits=False)
    alone = tracked(cli, tmp_path, standing(), "--robot", robot)
    in_corpus = cli("retarget", data / WALK, "--robot", robot, "--track", "filter", "-o", tmp_path / "out.npz")
    for code, text in (alone, in_corpus):
        assert code == 2 and all(part in text for part in (words, "'left_hip_pitch_link'", "actuatorfrcrange")), text


def test_the_input_is_never_written_over(cli, tmp_path):
    assert "would be lost" in tracked(cli, tmp_path, standing(), "-o", tmp_path / "in.npz")[1]
    weights, manifest = linear(tmp_path / "a.onnx", np.zeros((1432, 29))), tmp_path / "a.toml"
    shutil.copy(shipped_manifests()[0], manifest)
    for policy, out in ((manifest, weights), (weights, manifest)):
        assert "would be lost" in tracked(cli, tmp_path, standing(), "--policy", policy, "-o", out)[1]


@pytest.mark.slow
def test_with_twist2_at_least_eight_of_the_ten_clips_end_upright_and_near_their_place(data):
    controller, _ = build_balance_controller(BODY, data / TWIST2, real_time=False)
    runs = [check_feasibility(motion, BODY, controller, name) for name, motion in g1_motions(data).items()]
    assert len(runs) == 10 and not any(run.failure for run in runs)
    assert sum(run.fell_at_s is None for run in runs) >= 8 and np.mean([run.figures["drift_m"] for run in runs]) < 0.5


@pytest.mark.slow
def test_a_corpus_job_rejects_what_falls_and_saves_what_the_robot_did(cli, data, tmp_path):
    (clips := tmp_path / "clips").mkdir()
    for name in (WALK, "mocap/deepmimic_getup_faceup.bvh"):
        shutil.copy(data / name, clips)
    for how in ("filter", "save"):
        _, text = cli(
            "retarget", clips, "--robot", "g1", "--track", how, "--policy", data / TWIST2, "-o", tmp_path / how
        )
        with (tmp_path / how / "figures.csv").open() as table:
            rows = list(csv.DictReader(table))
        assert [row["verdict"] for row in rows] == ["keep", "reject"] and "the robot falls" in text
    asked, done = (Motion.load(next((tmp_path / how).rglob("cmu_12*.npz"))) for how in ("filter", "save"))
    assert np.abs(asked.q - done.q).mean() == pytest.approx(float(rows[0]["joint_error_rad"]), abs=0.01)


@pytest.mark.slow
def test_a_take_on_g1_body_replays_and_exports_the_reference_as_its_action(cli, data, tmp_path):
    takes = tmp_path / "takes"
    assert cli("run", "g1-body", "--input", data / WALK, "--policy", data / TWIST2, "--fast", "--record", takes)[0] == 0
    ticks = list(Episode(path := takes / "episode_00001.mcap").ticks())
    assert api.replay(path).largest_difference == 0.0 and ticks[-1].measured.q[0] > 2.5
    assert cli("export", takes, "--to", "aloha", "--verdict", "any", "-o", tmp_path / "set")[0] == 0
    with h5py.File(next((tmp_path / "set").rglob("*.hdf5"))) as file:
        np.testing.assert_allclose(file["action"][:200], [tick.sent for tick in ticks[:200]], atol=1e-5)


@pytest.mark.slow
def test_a_fall_is_recorded_and_the_take_is_to_be_redone(cli, data, tmp_path):
    limp = linear(tmp_path / "zero.onnx", np.zeros((1432, 29)))
    code, text = cli("run", "g1-body", "--input", data / WALK, "--policy", limp, "--fast", "--record", tmp_path / "t")
    last = list(Episode(tmp_path / "t/episode_00001.mcap").ticks())[-1]
    assert code == 1 and "Redo: fall" in text and Reason.FALLEN in last.measured.balance.notes
    assert last.measured.q[2] < 0.3


@pytest.mark.slow
def test_a_walk_from_the_natnet_emulator_is_followed_live(data, tmp_path):
    """A busy machine is given patience. `benchmarks/walking.py` runs with none."""
    patient = "--set", "safety.max_stall_s=1", "--set", "safety.max_age_s=1", "--port", 0, "--record", tmp_path / "t"
    with kinecho("emulate", "natnet", data / WALK, "--port", 0) as motive, terminal() as (press, keys):
        address = next(word for word in read_until(motive, "natnet://").split() if "natnet://" in word).rstrip(".,")
        with kinecho("run", "g1-body", "--input", address, "--policy", data / TWIST2, *patient, stdin=keys) as run:
            read_until(run, "Engage to make")
            press("\n ")
            read_until(run, "following")
            time.sleep(8.0)
            motive.kill()
            read_until(run, "holding")
            press("\n")
            read_until(run, "Saved")
            press("q")
            run.wait()
    ticks = list(Episode(tmp_path / "t/episode_00001.mcap").ticks())
    sent, measured = (np.array(rows)[:, :2] for rows in zip(*((x.sent, x.measured.q) for x in ticks), strict=True))
    assert np.linalg.norm(np.ptp(sent, axis=0)) > 1.0 and np.linalg.norm(sent - measured, axis=1).max() < 0.6
    assert not any(Reason.FALLEN in tick.measured.balance.notes for tick in ticks)
