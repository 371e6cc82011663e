"""`rig new --body` on makers' humanoids and on one of our own: it stands, follows a person, and replays."""

import json

import mujoco
import numpy as np
import pytest

import kinecho
from kinecho.rig.rig import Rig
from support.humanoids import write_humanoid
from support.marks import exhaustive_for

MAKERS = {"t1": "booster_t1/T1_serial.urdf", "h1": "unitree_h1/h1.urdf", "gr1": "fourier_gr1/gr1t2.urdf"}


@pytest.fixture
def new(cli, tmp_path):
    def run(robot, *flags):
        code, said = cli("rig", "new", robot, "--body", "-o", tmp_path / "rig.toml", *flags)
        assert code == 0, said
        return tmp_path / "rig.toml"

    return run


@pytest.mark.slow
def test_its_home_has_bent_knees_and_flat_feet_under_its_weight_and_it_stands_there(cli, new, tmp_path):
    write_humanoid(robot := tmp_path / "robot.xml", turn="0 0 1", knee_ref=0.5)
    rig = Rig.load(path := new(robot))
    body = rig.base.body
    data = mujoco.MjData(body.model)
    data.qpos[:] = body.standing(rig.home[6:])
    mujoco.mj_forward(body.model, data)
    feet = {side: data.body(body.humanoid.links[f"{side}_foot"]) for side in ("left", "right")}
    corners = np.vstack(
        [body.humanoid.soles[side] @ foot.xmat.reshape(3, 3).T + foot.xpos for side, foot in feet.items()]
    )
    assert np.abs(corners[:, 2]).max() < 0.001
    np.testing.assert_allclose(data.subtree_com[0, :2], corners.mean(axis=0)[:2], atol=0.003)
    assert 0.005 < body.standing(body.humanoid.standing)[2] - data.qpos[2] < 0.05

    code, said = cli("rig", "check", path, "--json")
    assert code == 0 and json.loads(said)["standing"]["moved_m"] < 0.01


@pytest.mark.slow
def test_a_check_fails_a_humanoid_whose_motors_cannot_bear_it(cli, new, tmp_path):
    write_humanoid(robot := tmp_path / "robot.xml")
    robot.write_text(robot.read_text().replace('armature="0.01"', 'armature="0.01" actuatorfrcrange="-0.5 0.5"'))
    code, said = cli("rig", "check", new(robot))
    assert code == 1 and "does not stay standing" in said


@pytest.mark.slow
def test_a_map_goes_into_the_rig_and_so_needs_no_file(new, tmp_path):
    (known := tmp_path / "map.toml").write_text('[links]\nhead = { link = "torso_link", xyz = [0, 0, 0.3] }\n')
    path = new("g1", "--map", known)
    known.unlink()
    rig = Rig.load(path).changed("safety.blend_s=2")
    assert rig.base.body.humanoid.layout.links["head"].xyz == (0, 0, 0.3)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["panda", "--body"], "no humanoid"),
        (["g1", "allegro-right", "--body"], "the whole robot follows"),
        (["g1", "--body", "--side", "left"], "the whole robot follows"),
        (["g1", "--map", "map.toml"], "Give --body too"),
    ],
)
def test_what_is_no_whole_humanoid_is_refused_and_nothing_is_written(cli, tmp_path, words, cause):
    code, said = cli("rig", "new", *words, "-o", tmp_path / "rig.toml")
    assert code == 2 and cause in said and not (tmp_path / "rig.toml").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", exhaustive_for(["h1", "gr1"], MAKERS))
def test_a_makers_humanoid_waves_with_a_person_and_the_take_replays(cli, new, data, tmp_path, name):
    path = new(data / "robots" / MAKERS[name])
    assert cli("rig", "check", path)[0] == 0
    code, said = cli(
        "run", path, "--input", data / "mocap/fair_wave_hello.bvh", "--fast", "--record", tmp_path / "takes"
    )
    assert code == 0, said
    episode = kinecho.read_episode(take := next((tmp_path / "takes").glob("*.mcap")))
    arms = Rig.load(path).arm_joints
    assert np.ptp(episode.measured[:, arms], axis=0).max() > 1.0
    assert np.abs(episode.measured - episode.sent)[:, arms].mean() < 0.1
    assert episode.measured[:, 2].min() > 0.9 * episode.measured[0, 2]
    assert kinecho.replay(take).largest_difference == 0.0
