"""The planner, the Gymnasium environment and `kinecho train grasp`."""

import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.base.errors import InputError
from kinecho.policies.grasp.planner import KNOTS, carry
from kinecho.policies.grasp.policy import GraspPolicy
from kinecho.policies.grasp.solids import TRAINING_SOLID, Solid
from kinecho.policies.train import environment
from kinecho.policies.train.grasp.planner import fit_planner
from kinecho.policies.train.grasp.takes import Approach
from kinecho.spatial.poses import Pose
from support.grasping import STORED

WITH_TORCH = Path(__file__).parents[2] / ".venv-lerobot/bin/python"
ROLL_OUT = """
import sys
from kinecho.cli import main
assert main(["rollout", "nero-revo2", sys.argv[1], "--fast", "--trials", "1", "--time-limit", "5"]) == 0
assert not {"torch", "gymnasium", "stable_baselines3"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def env(demo_folder):
    return kinecho.grasp_env(demo_folder)


def play(env, seed, choose):
    """Return an episode's reward, and how it ended."""
    (seen, _), total = env.reset(seed=seed), 0.0
    while True:
        seen, reward, terminated, truncated, info = env.step(choose(seen))
        total += reward
        if terminated or truncated:
            return total, terminated, info["is_success"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_gymnasiums_own_checker_passes_it(env):
    check_env(env, skip_render_check=True)
    assert (env.observation_space.shape, env.action_space.shape) == ((44,), (12,))


@pytest.mark.slow
def test_a_carried_object_earns_more_than_one_left_on_the_table(env):
    idle, terminated, success = play(env, 1, lambda _: np.zeros(12))
    assert terminated and not success
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(12))
    earned, terminated, success = play(env, 1, GraspPolicy.load(STORED).predict)
    assert success and not terminated and earned > 1.5 * idle


def test_the_arena_holds_an_arm_that_lags_as_a_run_would(env, monkeypatch):
    env.reset(seed=1)
    monkeypatch.setattr(env.arena.world, "send", lambda q: None)
    env.arena.world.place_robots(env.arena.world.q + 0.2)
    ended = [env.step(np.zeros(12))[2] for _ in range(2)]  # A lag is borne for a tenth of a second.
    assert ended == [False, True] and env.arena.error_m < 0.001


@pytest.mark.parametrize("action", [np.zeros(6), np.full(12, np.nan)])
def test_a_bad_action_is_refused(env, action):
    env.reset(seed=0)
    with pytest.raises(InputError, match=r"finite numbers of shape \(12,\)"):
        env.step(action)


def test_a_reshaped_solid_is_the_one_that_mujoco_would_compile(env):
    world, rng = env.arena.world, np.random.default_rng(0)
    solids = [Solid.draw(rng) for _ in range(6)]
    assert {solid.shape for solid in solids} == {"cube", "cylinder"}
    for solid in solids:
        w, h = solid.width_m / 2, solid.height_m / 2
        shape = f'type="box" size="{w} {w} {h}"' if solid.shape == "cube" else f'type="cylinder" size="{w} {h}"'
        body = f'<body name="cube"><freejoint/><geom name="cube" {shape} mass="{solid.mass_kg}"/></body>'
        compiled = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
        env.arena.solid.reshape(solid)
        for kind, field in ("body", "inertia"), ("body", "invweight0"), ("geom", "size"), ("geom", "rbound"):
            ours = getattr(getattr(world.model, kind)(TRAINING_SOLID), field)
            theirs = getattr(getattr(compiled, kind)("cube"), field)
            np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def test_the_planner_learns_a_habit_for_a_new_place_and_then_moves_with_the_object():
    def approach(x, y):
        """A person who comes straight down, with a palm that faces away from the shoulder."""
        turn = Rotation.from_euler("z", math.atan2(y, x))
        wxyz, behind = turn.as_quat(scalar_first=True), turn.apply((-0.08, 0.0, 0.0))
        palms = [Pose.from_flat([*(behind + np.array((x, y, z))), *wxyz]) for z in np.linspace(0.95, 0.85, KNOTS)]
        return Approach(Pose((x, y, 0.77)), palms, np.zeros((KNOTS, 6)), np.zeros(3))

    fit = fit_planner([approach(x, y) for x, y in np.random.default_rng(0).uniform((0.2, 0.1), (0.4, 0.3), (30, 2))])
    new = approach(0.26, 0.27)
    plan = fit.planner.plan(carry(new.start, (0.3, 0.0, 0.9), 0.3, 0.1), 0.1)
    flat = [[palm.flat() for palm in palms] for palms in (plan.palms[:KNOTS], new.palms)]
    np.testing.assert_allclose(*flat, atol=0.004)  # The mean of the takes is 18 mm and 0.2 rad off.
    assert fit.error_m < 0.002 and plan.wanted[-1].xyz == pytest.approx((0.3, 0.0, 0.9))
    grips = [(wanted.inverse() @ palm).flat() for wanted, palm in zip(plan.wanted, plan.palms, strict=True)]
    np.testing.assert_allclose(np.ptp(grips[KNOTS - 1 :], axis=0), 0.0, atol=1e-9)


def test_too_few_takes_are_refused_with_what_became_of_each(demo_folder, tmp_path):
    shutil.copy(demo_folder / "episode_00001.mcap", tmp_path)
    with pytest.raises(InputError, match=r"no take can be learned from \(1 by the \w+ hand, which has under 3\)"):
        kinecho.grasp_env(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-o", "new.npz"], "kinecho[learn]"),
        (["-o", "new.npz", "--python", sys.executable], "lacks stable_baselines3"),
        (["-o", "new.onnx"], "saved as an .npz"),
        (["-o", STORED], "exists already"),
        (["-o", STORED / "new.npz"], "nothing can be written"),
    ],
)
def test_training_says_what_it_needs(cli, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(environment, "FOLDER", ".venv-absent")
    monkeypatch.delenv(environment.PYTHON_VARIABLE, raising=False)
    code, out = cli("train", "grasp", tmp_path, *arguments)
    assert code == 2 and said in out and not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(not WITH_TORCH.exists(), reason="run `make lerobot`")
def test_a_short_training_raises_the_reward_and_its_result_runs_without_torch(env, demo_folder, tmp_path):
    path, options = tmp_path / "grasp.npz", ["--steps=16000", "--objects=2", "--python", WITH_TORCH]
    command = sys.executable, "-m", "kinecho", "train", "grasp", demo_folder, "-o", path, *options
    out = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rewards = [float(reward) for reward in re.findall(r"reward ([\d.]+) an episode", out)]
    assert rewards[-1] > rewards[0] and re.search(r"planned +retargeted +\d of 2", out)
    untrained, trained = (
        np.mean([play(env, seed, choose)[0] for seed in range(1000, 1020)])
        for choose in (lambda _: np.zeros(12), GraspPolicy.load(path).predict)  # PPO starts with actions near zero.
    )
    assert trained > 1.1 * untrained
    subprocess.run([WITH_TORCH, "-c", ROLL_OUT, path], check=True)
