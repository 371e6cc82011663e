"""Working in an MJCF scene, and the episodes that come of it."""

import json
import shutil

import h5py
import numpy as np
import pytest

import kinecho
from kinecho.episodes.shapes import SCENERY_FILE, Shape
from kinecho.rig.simulation import scene_model
from kinecho.sim.scenery.stored import SCENE_FILE
from support.exports import read_columns, read_meta
from support.scenes import BIN_WALLS, COUNTER, KITCHEN, Hand, least_distance, words, write_rig, write_scene

pytestmark = pytest.mark.slow
CAMERA = 'cameras.top={width=48, height=36, fps=5, renderer="rays", xyz=[0.5, 0, 1.5], look_at=[0.51, 0, 0]}'


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """The cube is lifted off the counter and the drawer is pulled out. Then the scene's files are deleted."""
    folder = tmp_path_factory.mktemp("scene")
    write_scene(folder, KITCHEN)
    takes = tmp_path_factory.mktemp("takes")
    with kinecho.Session(write_rig(folder), overrides=[CAMERA], record=takes, scripted=True) as session:
        hand = Hand(session)
        session.start_take(task="Lift the cube, and open the drawer")
        for xyz, opening in [((0.42, 0.15, 0.32), 1), ((0.42, 0.15, 0.22), 1), ((0.42, 0.15, 0.22), 0)]:
            hand.go(xyz, opening)
        for xyz, opening in [((0.42, 0.15, 0.32), 0), ((0.42, 0.15, 0.32), 1), ((0.5, -0.2, 0.36), 1)]:
            hand.go(xyz, opening)
        for xyz, opening in [((0.52, -0.2, 0.27), 1), ((0.52, -0.2, 0.27), 0), ((0.42, -0.2, 0.27), 0)]:
            hand.go(xyz, opening)
        assert hand.ticks[-1].scene_joints["slide"] > 0.09
        path = session.end_take("success").path
        after = session.step(dt=0.1).record.measured
    shutil.rmtree(folder)
    assert after.scene_joints == {"slide": pytest.approx(0.0, abs=1e-3)}
    assert after.objects["cube"].xyz == pytest.approx((0.42, 0.15, 0.22), abs=0.002)
    return path


def test_a_gripper_lifts_a_cube_off_a_counter_and_opens_a_drawer(take):
    episode = kinecho.read_episode(take)
    assert episode.objects["cube"][:, 2].max() > 0.3
    assert episode.scene_joints["slide"][-1] == pytest.approx(0.1, abs=0.01)
    assert episode.objects["drawer"][:, 0] == pytest.approx(0.68 - episode.scene_joints["slide"], abs=1e-9)
    assert len(episode.joint_names) == 8


def test_an_episode_replays_and_draws_its_scene_alone(take):
    assert kinecho.replay(take).identical
    episode = kinecho.read_episode(take)
    model = scene_model(episode.setup.rig, None)
    assert model.mesh_facenum[model.geom("vase").dataid[0]] == 24
    assert model.tex_data[:3].tolist() == [200, 150, 40]
    shapes = [Shape(*row) for row in json.loads(episode.file.files[SCENERY_FILE])]
    assert {shape.frame for shape in shapes} == {"world", *episode.objects}
    (vase,) = (shape for shape in shapes if shape.kind == "mesh")
    assert np.max(vase.vertices, axis=0) == pytest.approx((0.64, 0.36, 0.38), abs=1e-3)
    assert [shape.xyz_wxyz[0] for shape in shapes if shape.frame == "drawer"] == pytest.approx([0.0, -0.16])
    assert b"bin.obj" not in episode.file.files[SCENE_FILE]
    blue = [((picture[..., 2] > 150) & (picture[..., 0] < 50)).sum() for picture in episode.pictures["top"]]
    assert blue[-1] > blue[0]  # The camera sees the drawer come out from under the cabinet's top.


def test_a_scene_is_exported_as_state_and_never_as_action(take, tmp_path):
    kinecho.export(take, tmp_path / "set", to="lerobot", cameras=[], fps=10)
    columns = read_meta(tmp_path / "set", "info")["features"]
    names = columns["observation.environment_state"]["names"]
    assert names[::7] == ["cube.x", "drawer.x", "slide.pos"]
    assert columns["action"]["shape"] == columns["observation.state"]["shape"] == [8]
    rows = read_columns(tmp_path / "set")
    state = rows["observation.environment_state"]
    episode = kinecho.read_episode(take)
    assert state[:, -1] == pytest.approx(
        np.interp(rows["take_time_s"], episode.t, episode.scene_joints["slide"]), abs=1e-6
    )
    kinecho.export(take, tmp_path / "aloha", to="aloha", cameras=[], fps=10)
    with h5py.File(next((tmp_path / "aloha").glob("*.hdf5"))) as file:
        assert file["observations/env_state"][-1] == pytest.approx(state[-1])


def test_a_take_that_is_retargeted_into_a_scene_keeps_off_it(take, tmp_path, cli):
    write_scene(tmp_path, COUNTER.replace("0.55 0 0.1", "0.55 0 0.2"))
    assert cli("retarget", take, "--rig", write_rig(tmp_path), "-o", tmp_path / "new")[0] in (0, 1)
    episode = kinecho.read_episode(next((tmp_path / "new").rglob("*.mcap")))
    assert 0.002 < least_distance(episode.setup.rig, episode.sent[::3], ["counter"]) < 0.02


def test_a_gripper_reaches_the_bottom_of_a_fixed_bin_and_no_farther(tmp_path):
    boards = "".join(f'<geom type="box" pos="{words(centre)}" size="{words(half)}"/>' for centre, half in BIN_WALLS)
    write_scene(tmp_path, f'<body name="bin" pos="0.45 0 0.1">{boards}</body>')
    with kinecho.Session(write_rig(tmp_path)) as session:
        hand = Hand(session)
        assert hand.go((0.45, 0.0, 0.0), seconds=1.0).tips["right"][2] < 0.135
        hand.go((0.45, 0.4, 0.14), seconds=0.5)
    shapes = [shape.name for shape in session.rig.scenery.obstacles]
    assert least_distance(session.rig, [tick.measured for tick in hand.ticks], shapes) > 0.001


def test_a_makers_panda_that_is_lowered_stops_above_the_counter_of_its_own_file(data, tmp_path, cli):
    rig = tmp_path / "rig.toml"
    assert cli("rig", "new", data / "robots/franka_panda/kitchen.xml", "-o", rig)[0] == 0
    assert (
        cli("run", rig, "--input", data / "faults/down.npz", "--set", "input.up=z", "--fast", "--record", tmp_path)[0]
        == 0
    )
    episode = kinecho.read_episode(tmp_path / "episode_00001.mcap")
    assert episode.following["right"].target[-1, 2] < 0.19
    assert 0.002 < least_distance(kinecho.Session(rig).rig, episode.measured, ["counter"]) < 0.02
