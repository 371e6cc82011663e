"""Policies from mjlab and BeyondMimic are fed as their metadata says, by MuJoCo's own sensors, or refused by name.

The files here are stand-ins, with the trainers' keys. `make mjlab` checks against the real mjlab.
"""

import json

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.balance.body import FreeBody
from kinecho.balance.choice import build_balance_controller
from kinecho.balance.interfaces import State
from kinecho.balance.kinds import open_learned
from kinecho.base.errors import InputError
from kinecho.retarget.motion import Motion
from kinecho.robots.catalog import load_robot
from support.balancing import g1, still
from support.networks import affine, linear, manifest_beside

ISAAC_ORDER = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
TERMS = "command,motion_anchor_pos_b,motion_anchor_ori_b,base_lin_vel,base_ang_vel,joint_pos,joint_vel,actions"
BODIES = ["pelvis", "left_ankle_roll_link", "right_ankle_roll_link", "torso_link", "left_elbow_link"]
IMU = '<site name="imu_in_pelvis" pos="0.04525 0 -0.08339"/>'
REST, SCALE, KP, KD = np.random.default_rng(0).uniform(0.1, 0.5, (4, 29)).round(3) * [[1], [1], [200], [10]]
"""In the robot's order."""
MJLAB = {
    "observation_terms_scale": ",".join(["1.000"] * 8),
    "observation_terms_flatten_history_dim": ",".join(["1.000"] * 8),
    "observation_terms_history_length": ",".join(["0.000"] * 8),
    "observation_terms_clip": ",".join(["-inf;inf"] * 8),
}
BEYONDMIMIC = {"observation_history_lengths": ",".join(["1.000"] * 8)}


def weights(width):
    return np.random.default_rng(1).normal(0.0, 0.02, (width, 29))


def export(folder, keys, order=range(29), *, width=160, period_s=0.02, stretch=1.0, inputs=None, actions=29):
    """Its own motion stands still and turns one wrist. A key whose value is None is left out."""
    order = list(order)
    lists = {"default_joint_pos": REST, "action_scale": SCALE, "joint_stiffness": KP, "joint_damping": KD}
    metadata = {key: ",".join(f"{value:.3f}" for value in values[order]) for key, values in lists.items()}
    metadata |= {"joint_names": ",".join(g1().joint_names[i] for i in order), "body_names": ",".join(BODIES)}
    metadata |= {"command_names": "motion", "observation_names": TERMS, "anchor_body_name": "torso_link"} | keys
    data = sensed(g1(), State(np.r_[1, 2, 1, 0, 0, 0, 1, REST], np.zeros(35)))
    points = stretch * np.ravel([data.body(name).xpos for name in BODIES])
    speeds = 0.2 * np.eye(29)[28, order]
    outputs = {
        "actions": ("obs", weights(width)[:, :actions], np.zeros(actions)),
        "joint_pos": ("time_step", period_s * speeds[None], REST[order]),
        "joint_vel": ("time_step", np.zeros((1, 29)), speeds),
        "body_pos_w": ("time_step", np.zeros((1, len(points))), points),
    }
    present = {key: value for key, value in metadata.items() if value is not None}
    return affine(folder / "policy.onnx", {"obs": width, "time_step": 1} | (inputs or {}), outputs, present)


def any_state(rng):
    turn = Rotation.random(random_state=rng).as_quat(scalar_first=True)
    return State(np.r_[rng.uniform(0, 1, 3), turn, rng.uniform(-1, 1, 29)], rng.normal(size=35))


def sensed(body, state):
    data = mujoco.MjData(body.model)
    data.qpos[:], data.qvel[:] = state
    mujoco.mj_forward(body.model, data)
    return data


def velocities(body, state, site=None):
    """Linear and angular, as a velocimeter and a gyro at a site read them, or else at the pelvis's centre of mass."""
    data, twist = sensed(body, state), np.zeros(6)
    if site:
        mujoco.mj_objectVelocity(body.model, data, mujoco.mjtObj.mjOBJ_SITE, body.model.site(site).id, twist, 1)
        return twist[3:], twist[:3]
    mujoco.mj_objectVelocity(body.model, data, mujoco.mjtObj.mjOBJ_BODY, body.model.body("pelvis").id, twist, 0)
    return Rotation.from_quat(state.qpos[3:7], scalar_first=True).inv().apply([twist[3:], twist[:3]])


def anchor_terms(reference, measured):
    wanted, own = (sensed(g1(), state) for state in (reference, measured))
    wanted_turn, turn = (Rotation.from_quat(data.body("torso_link").xquat, scalar_first=True) for data in (wanted, own))
    shift = turn.inv().apply(wanted.body("torso_link").xpos - own.body("torso_link").xpos)
    return shift, (turn.inv() * wanted_turn).as_matrix()[:, :2].ravel()


def g1_with(tmp_path, site, sensors=""):
    xml = load_robot("g1").description.xml
    start = xml.index('<site name="imu_in_pelvis"')
    xml = xml[:start] + site + xml[xml.index("/>", start) + 2 :].replace("</mujoco>", f"{sensors}</mujoco>")
    (path := tmp_path / "robot.xml").write_text(xml)
    return FreeBody(load_robot(path))


@pytest.mark.parametrize(
    ("name", "keys", "order", "site"),
    [
        ("mjlab", MJLAB, list(range(29)), "imu_in_pelvis"),
        ("BeyondMimic", BEYONDMIMIC, ISAAC_ORDER, None),
        ("BeyondMimic", {}, ISAAC_ORDER, None),
    ],
)
def test_the_network_reads_what_its_trainer_gave_it_and_drives_the_joints_by_name(tmp_path, name, keys, order, site):
    controller, rng = open_learned(export(tmp_path, keys, order), None, g1()), np.random.default_rng(2)
    action, target = np.zeros(29), np.zeros(29)
    for _ in range(3):
        reference, measured = any_state(rng), any_state(rng)
        command = reference.qpos[7:][order], reference.qvel[6:][order]
        joints = (measured.qpos[7:] - REST)[order], measured.qvel[6:][order]
        terms = *command, *anchor_terms(reference, measured), *velocities(g1(), measured, site), *joints, action
        drive = controller.step(reference, measured)
        np.testing.assert_allclose(controller.observation, np.concatenate(terms), atol=1e-5)  # Actions are float32.
        action = np.concatenate(terms) @ weights(160)
        target[order] = action
        np.testing.assert_allclose(drive.target, REST + SCALE * target, atol=1e-5)
    np.testing.assert_allclose([drive.kp, drive.kd, drive.max_torque], [KP, KD, g1().max_torque])
    assert controller.name == name


def test_a_term_is_clipped_then_scaled_and_its_history_starts_full_of_its_first_value(tmp_path):
    keys = {
        "observation_names": "projected_gravity,joint_vel",
        "observation_terms_scale": "1.000;2.000;3.000,0.500",
        "observation_terms_flatten_history_dim": "1.000,1.000",
        "observation_terms_history_length": "0.000,3.000",
        "observation_terms_clip": "-inf;inf,-0.500;1.000",
        "action_scale": "0.25",
    }
    controller, rng = open_learned(export(tmp_path, keys, width=90), None, g1()), np.random.default_rng(3)
    for _ in range(2):
        states = [any_state(rng) for _ in range(4)]
        controller.reset(states[0])
        for step, state in enumerate(states):
            drive = controller.step(state, state)
            down = Rotation.from_quat(state.qpos[3:7], scalar_first=True).inv().apply([0, 0, -1])
            speeds = [0.5 * states[max(step - age, 0)].qvel[6:].clip(-0.5, 1.0) for age in (2, 1, 0)]
            expected = np.concatenate([down * (1, 2, 3), *speeds])
            np.testing.assert_allclose(drive.target, REST + 0.25 * expected @ weights(90), atol=1e-5)


@pytest.mark.slow
def test_mjlabs_own_sensors_say_where_the_imu_is_and_a_robot_with_none_is_refused(tmp_path):
    path, state = export(tmp_path, MJLAB), any_state(np.random.default_rng(4))
    sensors = '<sensor><velocimeter name="imu_lin_vel" site="chip"/><gyro name="imu_ang_vel" site="chip"/></sensor>'
    body = g1_with(tmp_path, f'{IMU}<site name="chip" pos="0.1 0.2 0" euler="0.3 0.2 1"/>', sensors)
    controller = open_learned(path, None, body)
    controller.step(state, state)
    np.testing.assert_allclose(controller.observation[67:73], np.ravel(velocities(body, state, "chip")), atol=1e-9)
    with pytest.raises(InputError, match=r"base_lin_vel from an IMU.*has none"):
        open_learned(path, None, g1_with(tmp_path, ""))


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [
        ({"command_names": "twist"}, {}, ["the command twist"]),
        ({"observation_names": TERMS.replace("joint_vel", "height_scan")}, {}, ["observes height_scan"]),
        ({"anchor_body_name": "chest"}, {}, ["anchor is the link chest"]),
        ({"anchor_body_name": None}, {}, ["anchor_body_name", "missing"]),
        ({"joint_names": ",".join(["tail", *g1().joint_names[1:]])}, {}, ["drives tail", "left_hip_pitch_joint"]),
        ({"joint_names": ",".join(["tail"] * 29)}, {}, ["a joint twice"]),
        ({"joint_damping": "1,2"}, {}, ["joint_damping", "2 values", "29"]),
        ({"joint_damping": ",".join(["-1"] * 29)}, {}, ["left_hip_pitch_joint", "kd"]),
        ({"joint_stiffness": ",".join(["1"] * 29), "joint_damping": ",".join(["-0"] * 29)}, {}, ["hold the gains"]),
        ({"action_scale": "nan"}, {}, ["action_scale", "not finite"]),
        ({"action_scale": "big"}, {}, ["action_scale", "big"]),
        ({"observation_terms_clip": ",".join(["1;0"] * 8)}, {}, ["no range"]),
        ({"observation_terms_scale": ",".join(["1;2"] * 8)}, {}, ["2 scales", "58 values of command"]),
        ({"observation_terms_history_length": ",".join(["1e9"] * 8)}, {}, ["1e9 steps"]),
        (
            {
                "observation_terms_history_length": "2" + 7 * ",0",
                "observation_terms_flatten_history_dim": 7 * "0," + "0",
            },
            {},
            ["command is not flattened"],
        ),
        (dict.fromkeys(MJLAB), {}, ["earlier mjlab"]),
        ({}, {"width": 154}, ["[1, 154]", "160 values", "command 58"]),
        ({}, {"inputs": {"h_in": 8}}, ["h_in"]),
        ({}, {"actions": 23}, ["23 actions"]),
        ({}, {"period_s": 0.04}, ["40 ms apart", "50 Hz"]),
        ({}, {"stretch": 1.2}, ["_link is 0.", "from where this robot has it"]),
        ({"body_names": "pelvis"}, {}, ["joints and bodies that its metadata names"]),
    ],
)
def test_what_cannot_be_given_is_refused_by_name(tmp_path, keys, options, words):
    with pytest.raises(InputError) as refusal:
        build_balance_controller(g1(), export(tmp_path, MJLAB | keys, **options), real_time=False)
    assert all(word in str(refusal.value) for word in [*words, "policy.onnx"]), refusal.value


def test_a_manifest_beside_the_file_comes_before_its_metadata(tmp_path):
    path = export(tmp_path, MJLAB)
    linear(tmp_path / "other.onnx", np.zeros((1432, 29)))
    assert build_balance_controller(g1(), tmp_path / "other.onnx", real_time=False)[1] == "TWIST2"
    manifest_beside(path)
    with pytest.raises(InputError, match=r"policy\.toml"):
        build_balance_controller(g1(), path, real_time=False)


@pytest.mark.slow
def test_track_runs_an_exported_policy(cli, tmp_path):
    rows = still(0.2)
    motion = Motion(0.02 * np.arange(10), g1().joint_names, rows[:, 7:], root_pos=rows[:, :3], root_wxyz=rows[:, 3:7])
    motion.save(tmp_path / "still.npz")
    _, said = cli("track", tmp_path / "still.npz", "--robot", "g1", "--policy", export(tmp_path, MJLAB), "--json")
    found = json.loads(said)
    assert found["tracker"] == "mjlab" and found["handed_over_at_s"] is None and found["joint_error_rad"] > 0.05
