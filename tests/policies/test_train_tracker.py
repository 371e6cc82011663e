"""`kinecho train tracker`: its references, its environment beside that of `--policy`, and a short training."""

import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

import kinecho
from kinecho.balance.interfaces import PERIOD_S, Drive, State
from kinecho.balance.learned import LearnedController
from kinecho.balance.manifest import ControllerManifest
from kinecho.balance.network import Network, policy_files
from kinecho.base.errors import InputError
from kinecho.policies.train.tracker.env import TrackingEnv
from kinecho.policies.train.tracker.gaits import Gaits
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.references import References
from kinecho.policies.train.tracker.saving import INPUT, input_columns, manifest_text
from kinecho.policies.train.tracker.signals import ACTION_RAD
from kinecho.policies.train.tracker.symmetry import joint_mirror
from kinecho.policies.train.tracker.teacher_view import TeacherView
from kinecho.policies.train.tracker.variations import Variation, Variations
from kinecho.retarget.motion import robot_texts
from kinecho.sim.floor import Floor
from kinecho.sim.reference import reference_of, velocities
from support.balancing import REACH, STAND, g1, joints, still, there_and_back
from support.walking import WALK

WITH_TORCH = Path(__file__).parents[2] / ".venv-lerobot/bin/python"
needs_torch = pytest.mark.skipif(not WITH_TORCH.exists(), reason="run `make lerobot`")
INTERRUPTED = """
import sys, kinecho
from kinecho.policies.train.tracker import checkpoint
checkpoint.EVERY_S = 0.0
def train(stop_at=None, seed=0):
    def note(now):
        print(now.learner, now.steps // 6144, end=", ")
        if now.steps // 6144 == stop_at:
            raise KeyboardInterrupt
    try:
        kinecho.train_tracker(*sys.argv[1:], steps=4 * 6144, seed=seed, progress=note)
    except (KeyboardInterrupt, kinecho.InputError) as error:
        print(type(error).__name__, end=", ")
train(stop_at=2)
train(seed=1)
train()
"""


@cache
def model():
    return TrainingModel(g1(), joints(STAND))


def motion_of(qpos, **more):
    t, texts = PERIOD_S * np.arange(len(qpos)), robot_texts(g1().robot.description)
    return kinecho.Motion(t, g1().joint_names, qpos[:, 7:], qpos[:, :3], qpos[:, 3:7], texts=texts, **more)


def env_for(*motions, count=1, seed=0):
    references = References(model(), list(motions), [Variation(motions[0], np.zeros(len(motions[0])))])
    return TrackingEnv(model(), references, count, 1, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def walk(data):
    """Rows of the training model's `qpos`."""
    motion = kinecho.BodyRetargeter("g1").retarget(kinecho.read_body_clip(data / WALK, fps=50))
    return model().reduced(reference_of(motion, g1(), "walk").qpos)


@pytest.mark.slow
def test_a_gait_gives_the_feet_of_its_motion_back(walk):
    gaits = Gaits(model())
    again = gaits.qpos(gaits.of(walk))
    before, after = (model().sole_corners(qpos) for qpos in (walk, again))
    np.testing.assert_allclose(after[..., 2], before[..., 2], atol=1e-4)
    apart_m = [np.linalg.norm(corners[:, 0] - corners[:, 1], axis=2) for corners in (before, after)]
    np.testing.assert_allclose(*apart_m, atol=1e-4)
    assert np.linalg.norm(again[-1, :2]) == pytest.approx(np.linalg.norm(walk[-1, :2] - walk[0, :2]), abs=0.03)


@pytest.mark.slow
def test_variations_of_a_straight_walk_turn_stand_and_keep_a_foot_on_the_floor(walk):
    variations = Variations(model(), [walk], np.random.default_rng(0))
    drawn = [variations.draw().qpos for _ in range(12)]
    turns = np.concatenate([np.diff(model().headings(qpos)) / PERIOD_S for qpos in drawn])
    speeds = np.concatenate([np.linalg.norm(np.diff(qpos[:, :2], axis=0), axis=1) / PERIOD_S for qpos in drawn])
    assert turns.min() < -1.0 and turns.max() > 1.0 and 0.02 < np.mean(speeds < 0.02) < 0.3 and speeds.max() > 1.0
    corners = [model().sole_corners(qpos) for qpos in drawn]
    lowest_m = np.concatenate([each[..., 2].min(axis=(1, 2)) for each in corners])
    assert np.percentile(np.abs(lowest_m), 95) < 0.005
    slips = np.concatenate([np.linalg.norm(np.diff(each, axis=0), axis=3).min(axis=(1, 2)) for each in corners])
    assert np.median(slips) / PERIOD_S < 0.15 * np.median(speeds)


@pytest.mark.slow
def test_the_training_model_falls_as_the_whole_robot_does():
    """With no balance, both topple forward. The whole robot has its real shapes, and a step of 1 ms."""
    qpos = still(1.0, STAND | {"hip_pitch": -0.6})
    env, floor = env_for(model().reduced(qpos)), Floor(g1())
    env.physics.models[0] = model().model
    env.start(np.arange(1), np.zeros(1, int))
    floor.place(State(qpos[0], np.zeros(35)))
    for _ in range(35):
        env.physics.step(env.physics.targets.copy(), np.array([[15.0, 0.0]]))
        floor.push(np.array([15.0, 0.0, 0.0]))
        floor.advance(Drive(qpos[0, 7:], model().servos.kp, model().servos.kd, g1().max_torque), PERIOD_S)
    moved_m = floor.read().qpos[:3] - qpos[0, :3]
    assert moved_m[0] > 0.15
    np.testing.assert_allclose(env.physics.qpos[0, :3] - qpos[0, :3], moved_m, atol=0.1 * moved_m[0])


@pytest.mark.slow
def test_a_student_reads_and_drives_the_same_under_policy_as_in_training(walk, tmp_path):
    (tmp_path / "a.toml").write_text(manifest_text(model()))
    rng, (columns, _), seen = np.random.default_rng(0), input_columns(model()), []
    actions, corrected = np.zeros(29), model().joints[model().corrected]

    def run(inputs):
        seen.append(inputs[INPUT][0, columns])
        return actions.copy()

    network = SimpleNamespace(manifest=ControllerManifest.load(tmp_path / "a.toml"), place="a", run=run)
    controller, env = LearnedController(network, g1()), env_for(walk)
    env.start(np.arange(1), np.array([20]))
    env.physics.qpos[0, :2] += 0.1, -0.05
    wanted = np.c_[walk[:, :7], model().whole(walk[:, 7:])]
    wanted_qvel = velocities(g1().model, wanted)
    for row in range(21, 31):
        qpos, qvel = np.r_[env.physics.qpos[0, :7], model().whole(env.physics.qpos[:, 7:])[0]], np.zeros(35)
        qvel[np.r_[:6, 6 + model().joints]] = env.physics.qvel[0]
        actions[corrected] = rng.normal(0.0, 0.3, len(corrected))
        drive = controller.step(State(wanted[row], wanted_qvel[row]), State(qpos, qvel))
        np.testing.assert_allclose(seen[-1], env.observe(noisy=False).student[0], atol=1e-5)
        assert not env.step(actions[None, corrected]).fell[0]
        np.testing.assert_allclose(drive.target[model().joints], env.physics.targets[0], atol=1e-9)
    assert np.abs(drive.target - wanted[30, 7:]).max() > 0.2 * ACTION_RAD


@pytest.mark.slow
def test_the_teacher_sees_a_step_and_its_mirror_image_alike(walk):
    mirrored = walk * np.r_[1, -1, 1, 1, -1, 1, -1, np.ones(walk.shape[1] - 7)]
    mirrored[:, 7:] = joint_mirror(model())(walk[:, 7:])
    env, view = env_for(walk, mirrored, count=2), TeacherView(model())
    env.physics.models[:] = [model().model] * 2
    env.physics.traits[:] = env.physics.delays[:] = 1.0
    env.start(np.arange(2), np.array([22, 22 + len(walk)]))
    outputs = np.tile(np.random.default_rng(0).normal(0.0, 0.5, len(model().corrected)), (2, 1))
    for _ in range(3):
        seen = env.observe(noisy=False)
        env.step(view.actions(seen, outputs))
    assert np.abs(np.diff(seen.balance.loads, axis=0)).min() > 0.9
    np.testing.assert_allclose(*view.inputs(seen), atol=0.05)  # The G1's two sides differ a little in mass.


def test_each_simulated_robot_differs_in_mass_friction_and_delay():
    physics = env_for(model().reduced(still(1.0)), count=40).physics
    masses = np.array([mujoco.mj_getTotalmass(each) for each in physics.models]) / mujoco.mj_getTotalmass(g1().model)
    assert masses.min() < 0.87 and masses.max() > 1.13
    assert np.ptp([each.pair_friction[0, 0] for each in physics.models]) > 0.5 and np.ptp(physics.delays) > 0.8


def shifted(qpos, up_m):
    return qpos + np.eye(36)[2] * up_m


@pytest.mark.parametrize(
    ("motion", "said"),
    [
        (lambda: motion_of(still(0.5)), "the least is 1"),
        (lambda: motion_of(shifted(still(1.2), 0.3)), "hangs in the air"),
        (lambda: motion_of(shifted(still(2.0), -0.4)), "is on the floor"),
        (lambda: motion_of(still(2.0), terrain=kinecho.Terrain((np.eye(4, 3),))), "only a flat floor"),
        (lambda: replace(motion_of(still(2.0)), root_pos=None, root_wxyz=None), "Retarget a whole body"),
    ],
)
@pytest.mark.slow_after_first
def test_a_motion_that_cannot_be_learned_from_is_refused_by_name(motion, said, tmp_path):
    motion_of(still(2.0)).save(tmp_path / "a.npz")
    motion().save(tmp_path / "b.npz")
    with pytest.raises(InputError, match=f"b.npz.*{said}"):
        kinecho.train_tracker(tmp_path, tmp_path / "out.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npz", "b.npz"]


@pytest.mark.parametrize(
    ("earlier", "overwrite", "said"), [("out.onnx", False, "--overwrite"), ("out.toml", True, "no training wrote")]
)
def test_earlier_weights_are_not_replaced_unasked_and_a_rig_of_the_same_name_never(earlier, overwrite, said, tmp_path):
    motion_of(still(2.0)).save(tmp_path / "a.npz")
    (tmp_path / earlier).write_text("mine")
    with pytest.raises(InputError, match=said):
        kinecho.train_tracker(tmp_path / "a.npz", tmp_path / "out.onnx", overwrite=overwrite)
    assert (tmp_path / earlier).read_text() == "mine"


@pytest.mark.slow
def test_a_robot_with_no_torque_limit_is_refused_with_the_key(tmp_path):
    motion_of(still(2.0)).save(tmp_path / "a.npz")
    (tmp_path / "g1.xml").write_text(re.sub(r' actuatorfrcrange="[^"]*"', "", g1().robot.description.xml))
    with pytest.raises(InputError, match=r"link '\w+'.*no torque limit.*actuatorfrcrange"):
        kinecho.train_tracker(tmp_path / "a.npz", tmp_path / "out.onnx", robot=tmp_path / "g1.xml")


@pytest.mark.slow
@needs_torch
def test_an_interrupted_training_goes_on_where_it_was_and_no_other_takes_its_place(tmp_path):
    kinecho.refine(motion_of(still(1.2))).motion.save(tmp_path / "a.npz")
    command = WITH_TORCH, "-c", INTERRUPTED, tmp_path / "a.npz", tmp_path / "out.onnx"
    said = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert said == "teacher 1, teacher 2, KeyboardInterrupt, InputError, student 3, student 4, "
    assert sorted(path.name for path in tmp_path.glob("out*")) == ["out.onnx", "out.toml"]


@pytest.mark.slow
@needs_torch
def test_a_short_training_raises_the_reward_and_its_result_runs_without_torch(cli, tmp_path):
    qpos, policy = there_and_back(REACH), tmp_path / "reach.onnx"
    motion_of(qpos).save(tmp_path / "a.npz")
    options = "-o", policy, "--steps=400000", "--python", WITH_TORCH
    command = sys.executable, "-m", "kinecho", "train", "tracker", tmp_path / "a.npz", *options
    out = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "the teacher: reward" in out and "the student: reward" in out

    def mean_reward(act):
        """Of an episode, up to its fall. There is no noise on the actions, whose fading would raise it by itself."""
        env = env_for(model().reduced(qpos), count=64, seed=1)
        env.push_share = 0.3
        env.restart(np.arange(64), np.arange(64))
        rewards, fell, _ = np.array([env.step(act(env.observe(noisy=True).student)) for _ in range(150)]).swapaxes(0, 1)
        return (rewards * (fell.cumsum(axis=0) == 0)).sum(axis=0).mean()

    network, (columns, size) = Network(*policy_files(policy)), input_columns(model())
    corrected = model().joints[model().corrected]

    def student(seen):
        inputs = np.zeros((len(seen), size), np.float32)
        inputs[:, columns] = seen
        return network.run({INPUT: inputs}).reshape(len(seen), -1)[:, corrected]

    assert mean_reward(student) > 1.15 * mean_reward(lambda seen: np.zeros((len(seen), len(corrected))))
    assert "joint error" in cli("track", tmp_path / "a.npz", "--policy", policy)[1] and "torch" not in sys.modules
