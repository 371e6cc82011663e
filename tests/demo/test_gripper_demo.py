import mujoco
import numpy as np
import pytest

import kinecho
from kinecho.base.errors import InputError
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world

NO_TASK = """
[robots.arm]
model = "panda"
xyz = [1.0, -2.0, 0.0]
rpy = [0.0, 0.0, 1.9]
max_speed = 1.0
home = { panda_joint4 = -2.0, panda_joint6 = 2.0, panda_joint7 = 0.785 }

[right.wrist]
robot = "arm"
tip = "panda_hand"

[right.gripper]
robot = "arm"

[mapping]
gain = 0.7
"""


@pytest.fixture
def rig_file(tmp_path):
    (path := tmp_path / "rig.toml").write_text(NO_TASK)
    return path


def assert_demo_works(cli, rig, folder):
    assert cli("demo", "--fast", "--rig", rig, "--seed", 21, "--out", folder)[0] == 0
    (row,) = kinecho.report(folder)["episodes"]
    assert (row["task_done"], row["verdict"], row["scripted"]) == (True, "keep", True)
    assert kinecho.replay(row["file"]).identical
    return kinecho.read_episode(row["file"])


@pytest.mark.slow
def test_the_so101_carries_the_cube_between_jaws_that_it_stops(cli, tmp_path):
    episode = assert_demo_works(cli, "so101", tmp_path)
    is_lifted = episode.objects["cube"][:, 2] > episode.objects["cube"][0, 2] + 0.03
    gripper = episode.grippers["right"]
    assert is_lifted.sum() > 25
    assert np.median(gripper.sent_m[is_lifted]) < 0.005
    assert np.median(gripper.measured_m[is_lifted]) == pytest.approx(0.025, abs=0.003)


@pytest.mark.slow
def test_a_slow_rig_with_no_task_gets_one_wherever_it_is_mounted(cli, rig_file, tmp_path):
    assert_demo_works(cli, rig_file, tmp_path / "takes")


@pytest.mark.slow
@pytest.mark.parametrize("files", [["aloha2/aloha.xml"], ["ur5e/ur5e.xml", "robotiq_2f85/2f85.xml"]])
def test_a_rig_from_a_makers_file_needs_no_edit(cli, data, tmp_path, files):
    assert cli("rig", "new", *(data / "robots" / file for file in files), "-o", tmp_path / "rig.toml")[0] == 0
    assert_demo_works(cli, tmp_path / "rig.toml", tmp_path / "takes")


@pytest.mark.parametrize("name", ["so101", "panda"])
def test_the_cube_is_loose_and_starts_all_over_the_workspace(name):
    rig = Rig.load(name)
    world, scene = build_world(rig, rig.home), rig.config.scene
    assert set(world.model.eq_type.tolist()) <= {int(mujoco.mjtEq.mjEQ_JOINT)}
    starts = []
    for _ in range(100):
        world.reset_task()
        starts.append(world.state.position("cube"))
    widths = np.ptp([corner for area in scene.workspace.areas for corner in zip(area.x, area.y, strict=True)], axis=0)
    np.testing.assert_allclose(np.ptp(starts, axis=0)[:2], widths, rtol=0.1)


def test_a_real_rig_loses_made_up_furniture_and_keeps_any_other():
    assert Rig.load("so101").for_real().task_layout is None
    assert Rig.load("so101", ["scene.task=cube-in-box"]).for_real().task_layout is not None


@pytest.mark.slow
def test_a_stated_table_is_kept_or_refused(rig_file):
    near = Rig.load(rig_file, ["scene.task=cube-in-reach", "scene.table_xyz=[0.85, -1.55, 0.1]"])
    assert near.task_layout.goal.xyz == (0.85, -1.55, 0.1)
    with pytest.raises(InputError, match="no place was found"):
        Rig.load(rig_file, ["scene.task=cube-in-reach", "scene.table_xyz=[3, 0, 0.1]"])


def test_a_rig_that_cannot_do_the_task_is_told_why(cli, tmp_path):
    with pytest.raises(InputError, match="an arm with a gripper or a hand, and the rig has none"):
        Rig.load("no-robot", ["scene.task=cube-in-reach"])
    code, text = cli("demo", "--fast", "--rig", "no-robot", "--out", tmp_path)
    assert code == 2 and "no arm with a gripper or a hand" in text
    code, text = cli("demo", "--fast", "--rig", "so101", "--set", "mapping.mirror=true", "--out", tmp_path)
    assert code == 2 and "mapping.mirror=false" in text
