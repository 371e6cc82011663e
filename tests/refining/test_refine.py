"""`kinecho refine`, from Python, from the command line and in a corpus. Stock MuJoCo replays what it writes."""

import csv
import itertools
import json
import re
import shutil
from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pytest

import kinecho
from kinecho.refining import checkpoint, search
from kinecho.refining.search import Effort
from kinecho.retarget.motion import robot_texts
from support.balancing import STAND, g1, joints, on_its_feet, scripted

pytestmark = pytest.mark.slow
CROUCH = STAND | {"hip_pitch": -0.8, "knee": 1.4, "ankle_pitch": -0.6}
PLATFORM = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0.0, 0.3))))
G1_XML = g1().robot.description.xml


def motion_of(qpos, **more):
    t = 0.02 * np.arange(len(qpos))
    texts = robot_texts(g1().robot.description)
    return kinecho.Motion(t, g1().joint_names, qpos[:, 7:], qpos[:, :3], qpos[:, 3:7], texts=texts, **more)


def standing(seconds):
    return np.tile(on_its_feet(joints(STAND)), (round(seconds / 0.02) + 1, 1))


@cache
def jump():
    """On a platform, it rises 20 cm from a stand, at 0.5 s, with no crouch before it. No robot could."""
    qpos = standing(1.2)
    t = 0.02 * np.arange(len(qpos))
    qpos[:, 2] += 0.3 + np.maximum(0.2 - 4.9 * (t - 0.7) ** 2, 0.0)
    return motion_of(qpos, terrain=kinecho.Terrain((PLATFORM,)))


def replayed(file):
    """Return the model, and each step's `qpos`, torques and number of contacts."""
    model = mujoco.MjModel.from_xml_string(str(file["mjcf"]))
    data = mujoco.MjData(model)
    data.qpos[:] = file["qpos0"]
    data.qvel[:] = file["qvel0"]
    rows = []
    for data.ctrl[:] in file["ctrl"]:
        qpos = data.qpos.copy()
        mujoco.mj_step(model, data)
        rows.append((qpos, data.qfrc_actuator.copy(), data.ncon))
    return model, *map(np.array, zip(*rows, strict=True))


def test_the_commands_make_an_unaided_robot_jump_and_what_that_changes_is_reported(cli, tmp_path):
    jump().save(tmp_path / "in.npz")
    code, text = cli("refine", tmp_path / "in.npz", "-o", tmp_path / "out.npz", "--json")
    result = json.loads(text)
    assert (code, result["refined"], result["failed_at_s"]) == (0, True, None)

    file = np.load(tmp_path / "out.npz")
    model, qpos, torques, contacts = replayed(file)
    np.testing.assert_allclose(qpos[::4], np.c_[file["root_pos"], file["root_wxyz"], file["q"]], rtol=0, atol=1e-9)
    assert (contacts == 0).sum() * model.opt.timestep > 0.15 and qpos[:, 2].max() > jump().root_pos[0, 2] + 0.13
    assert (np.abs(torques) <= np.r_[np.zeros(6), g1().model.jnt_actfrcrange[1:, 1]]).all()
    np.testing.assert_allclose(model.body_mass, g1().model.body_mass)
    assert (model.opt.gravity[2], model.neq, model.geom_friction[:, 0].max()) == (-9.81, 0, 1.0)
    assert not (model.dof_damping[:6].any() or model.dof_armature[:6].any() or model.body_gravcomp.any())

    errors_m = np.linalg.norm(file["root_pos"] - jump().root_pos, axis=1)
    change = max(result["changes"], key=lambda change: change["root_m"])
    assert change["root_m"] == pytest.approx(errors_m.max(), abs=1e-4)
    assert change["start_s"] <= round(jump().t[errors_m.argmax()], 4) <= change["end_s"]


def test_an_interrupted_search_goes_on_and_finds_the_very_same_commands(home, monkeypatch):
    monkeypatch.setattr(checkpoint, "EVERY_S", 0.0)
    monkeypatch.setattr(search, "EFFORTS", (Effort(15, 2, 0),))
    motion = motion_of(scripted((0.4, CROUCH), (0.4, STAND)))
    whole = kinecho.refine(motion).motion.commands.ctrl

    def interrupt(share):
        if share > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kinecho.refine(motion, progress=interrupt)
    (saved,) = (home / "searches").iterdir()
    content = saved.read_bytes()
    shares = []
    assert (kinecho.refine(motion, progress=shares.append).motion.commands.ctrl == whole).all()
    assert shares[0] > 0.3 and not saved.exists()

    saved.write_bytes(content[:1000])
    shares.clear()
    assert (kinecho.refine(motion, progress=shares.append).motion.commands.ctrl == whole).all() and shares[0] == 0.0


def test_a_motion_that_cannot_be_done_is_tried_again_and_reported_with_its_time(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "EFFORTS", (Effort(15, 2, 0), Effort(20, 2, 10)))
    qpos = standing(60.0)
    qpos[30:45, 2] += 1.5
    shares = []
    result = kinecho.refine(motion_of(qpos), progress=shares.append)
    assert result.motion is None and 0.45 < result.failed_at_s < 0.95  # It may leap early.
    assert min(np.diff(shares)) < 0.0 and max(shares) < 0.05

    motion_of(qpos[20:50]).save(tmp_path / "in.npz")
    code, text = cli("refine", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert code == 1 and re.search(r"NOT REFINED.* past 0\.\d+ s", text) and not (tmp_path / "out.npz").exists()


def test_a_motion_that_ends_as_the_robot_begins_to_fall_behind_is_not_refined(monkeypatch):
    monkeypatch.setattr(search, "EFFORTS", (Effort(15, 2, 0),))
    qpos = standing(0.2)
    qpos[-1, 0] += 0.18
    (cause,) = kinecho.refine(motion_of(qpos)).causes
    assert "ends out of balance" in cause


def test_a_root_that_teleports_is_not_refined_though_a_lunge_would_catch_up(monkeypatch):
    monkeypatch.setattr(search, "EFFORTS", search.EFFORTS[:1])
    qpos = standing(1.0)
    qpos[26:, 0] += 0.4
    result = kinecho.refine(motion_of(qpos))
    assert result.motion is None and "leaps or slides" in result.causes[0]
    assert result.failed_at_s == pytest.approx(0.51, abs=0.06)


def test_the_robot_collides_with_itself():
    qpos = standing(0.4)
    roll = 7 + g1().joint_names.index("left_shoulder_roll_joint")
    qpos[:, roll] = np.linspace(0.25, -0.8, len(qpos))
    commands = kinecho.refine(motion_of(qpos)).motion.commands
    model = mujoco.MjModel.from_xml_string(commands.mjcf)
    data = mujoco.MjData(model)
    data.qpos[:] = qpos[-1]
    mujoco.mj_forward(model, data)
    assert data.contact.dist.min() < -0.04
    data.qpos[:] = replayed(commands.arrays())[1][-1]
    mujoco.mj_forward(model, data)
    assert data.contact.dist.min() > -0.01


@pytest.mark.parametrize(
    ("pattern", "replacement", "words"),
    [
        (' actuatorfrcrange="-50 50"', "", ("'left_ankle_pitch_link'", "no torque limit", "actuatorfrcrange")),
        ('actuatorfrcrange="[^"]*"', 'actuatorfrcrange="-1 1"', ("placeholder", "could not stand", "effort")),
        ('"-139 139"', '"-1e5 1e5"', ("'left_hip_roll_link'", "placeholder", "effort")),
        ('"0.01138 0.01128 0.001465"', '"1 1 1"', ("'left_knee_link'", "placeholder", "diaginertia")),
        ('mass="1.932"', 'mass="1e-6"', ("'left_knee_link'", "placeholder", "`mass`")),
        ('mass="[^"]*" diaginertia="[^"]*"', 'mass="1" diaginertia=".01 .01 .01"', ("'pelvis'", "30 links share")),
    ],
)
def test_a_robot_with_placeholders_is_refused_with_the_link_and_the_key(cli, tmp_path, pattern, replacement, words):
    (tmp_path / "robot.xml").write_text(re.sub(pattern, replacement, G1_XML))
    motion_of(standing(0.1)).save(tmp_path / "in.npz")
    code, text = cli("refine", tmp_path / "in.npz", "--robot", tmp_path / "robot.xml", "-o", tmp_path / "out.npz")
    assert code == 2 and all(word in text for word in words), text


def test_only_an_earlier_refined_motion_is_replaced(cli, tmp_path):
    motion_of(standing(0.02)).save(source := tmp_path / "in.npz")
    assert "would be lost" in cli("refine", source, "-o", source)[1]
    assert cli("track", source, "-o", tmp_path / "tracked.npz")[0] == 0
    assert cli("refine", source, "-o", tmp_path / "tracked.npz")[0] == 2
    assert [cli(command, source, "-o", tmp_path / "out.npz")[0] for command in ("refine", "refine", "track")] == [
        0,
        0,
        2,
    ]


def test_a_motion_that_is_not_finite_is_refused():
    motion = motion_of(standing(0.1))
    with pytest.raises(kinecho.InputError, match="not finite"):
        kinecho.refine(replace(motion, q=motion.q * np.nan))


def test_track_refine_takes_no_policy(cli, tmp_path):
    code, text = cli("retarget", "a.bvh", "--robot", "g1", "--track", "refine", "--policy", "a.onnx", "-o", tmp_path)
    assert code == 2 and "--policy" in text


def test_a_corpus_is_refined(cli, data, tmp_path):
    (clips := tmp_path / "clips").mkdir()
    shutil.copy(data / "mocap/cmu_02_03_run_asf.bvh", clips)
    code, text = cli("retarget", clips, "--robot", "g1", "--track", "refine", "--fps", 50, "-o", tmp_path / "out")
    with (tmp_path / "out/figures.csv").open() as table:
        (row,) = csv.DictReader(table)
    assert (code, row["verdict"]) == (0, "keep") and float(row["root_error_m"]) < 0.05, text
    file = np.load(tmp_path / "out/cmu_02_03_run_asf.npz")
    np.testing.assert_allclose(replayed(file)[1][::4, :3][: len(file["t"])], file["root_pos"], atol=1e-6)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("robot", "clip"),
    [
        (None, "mocap/deepmimic_getup_faceup.bvh"),
        (None, "bodies/deepmimic_cartwheel.bvh"),
        ("booster_t1/T1_serial.urdf", "mocap/cmu_12_01_walk.bvh"),
    ],
)
def test_real_clips_are_refined(data, robot, clip):
    retargeter = kinecho.BodyRetargeter(data / "robots" / robot if robot else "g1")
    motion = retargeter.retarget(kinecho.read_body_clip(data / clip))
    refined = kinecho.refine(motion).motion
    assert np.linalg.norm(refined.root_pos - motion.root_pos, axis=1).mean() < 0.1
