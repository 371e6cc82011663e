"""Robots are drawn as their makers drew them, in the viewer and on the operator's page."""

import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh

import kinecho
from kinecho.kinematics.description import Description
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.ui.drawing.looks import Looks
from kinecho.ui.drawing.picture import Picture
from kinecho.ui.drawing.shapes import SHAPES
from kinecho.ui.operator.scene import Scene
from kinecho.ui.viewer.take import TakeClip
from support.viewing import rows, vertices

INERTIAL = '<inertial><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>'
URDF = f"""<robot name="post"><link name="base"/><link name="arm">{INERTIAL}
<visual><origin xyz="0 0 .3"/><geometry><mesh filename="meshes/arm.stl"/></geometry></visual>
<collision><origin xyz="0 0 .3"/><geometry><box size=".1 .1 .5"/></geometry></collision></link>
<joint name="turn" type="revolute"><parent link="base"/><child link="arm"/><axis xyz="0 0 1"/>
<limit lower="-1" upper="1" velocity="1" effort="10"/></joint></robot>"""
MJCF = """<mujoco><asset><mesh file="meshes/arm.stl"/></asset><worldbody><body name="arm"><joint name="turn"/>
<geom type="mesh" mesh="arm" pos="0 0 .3" contype="0" conaffinity="0" group="1"/>
<geom type="box" size=".05 .05 .25" pos="0 0 .3" group="{group}"/></body></worldbody></mujoco>"""
MESH_SIZE = (0.08, 0.06, 0.6)
BOX_SIZE = (0.1, 0.1, 0.5)


def write_robot(folder, name, text):
    (folder / "meshes").mkdir(parents=True)
    trimesh.creation.box(MESH_SIZE).export(folder / "meshes/arm.stl")
    (folder / name).write_text(text)
    return folder / name


def size_of(picture, meshes):
    return np.ptp(vertices(picture, meshes), axis=0)


def drawn(description, *, collision=False):
    model = description.compiled(meshes=False)[1]
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    looks = Looks(model, {"": description})
    looks.solids(range(model.nbody), collision=collision).draw(picture := Picture(None), data)
    return picture, looks


@pytest.mark.parametrize(
    ("name", "text"),
    [("post.urdf", URDF), ("post.xml", MJCF.format(group=0)), ("post.xml", MJCF.format(group=3))],
    ids=["urdf", "mjcf", "mjcf-hidden"],
)
def test_a_link_with_a_collision_primitive_keeps_its_mesh_and_a_stand_in_is_named(tmp_path, name, text):
    description = Description.read(write_robot(tmp_path / "robot", name, text))
    picture, looks = drawn(description)
    assert size_of(picture, looks.meshes) == pytest.approx(MESH_SIZE, abs=1e-6) and not looks.notes
    picture, looks = drawn(description, collision=True)
    assert size_of(picture, looks.meshes) == pytest.approx(BOX_SIZE, abs=1e-6)

    (tmp_path / "robot/meshes/arm.stl").unlink()
    picture, looks = drawn(description)
    assert size_of(picture, looks.meshes) == pytest.approx(BOX_SIZE, abs=1e-6)
    assert "lacks 1 mesh (arm.stl)" in looks.notes[0] and "stand in for 1 link (arm)" in looks.notes[1]


def test_a_damaged_visual_mesh_is_named_and_keeps_no_page_from_opening(tmp_path):
    description = Description.read(write_robot(tmp_path, "post.urdf", URDF))
    (tmp_path / "meshes/arm.stl").write_text("version https://git-lfs.github.com/spec/v1")
    picture, looks = drawn(description)
    assert size_of(picture, looks.meshes) == pytest.approx(BOX_SIZE, abs=1e-6) and "Git LFS" in looks.notes[0]


@pytest.mark.slow
def test_a_take_and_the_operators_page_draw_a_makers_meshes_and_a_take_says_when_they_have_moved(
    tmp_path, data, cli, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = Path(shutil.copytree(data / "robots/so101", tmp_path / "so101"))
    rig_file = tmp_path / "rig.toml"
    assert cli("rig", "new", folder / "so101_new_calib.urdf", "-o", rig_file)[0] == 0
    rig = Rig.load(rig_file)
    world = build_world(rig, rig.home)
    scene = Scene(rig, world.model)

    def mesh_count(picture):
        return len(rows(picture)) - sum(len(rows(picture, shape)) for shape in SHAPES)

    expected = (folder / "so101_new_calib.urdf").read_text().count("<visual>")
    assert mesh_count(scene.still(world.read())) == expected
    with kinecho.Session(rig, record=tmp_path / "takes") as session:
        session.start_take()
        session.step(joints=rig.home)
        session.end_take("success")
    take = tmp_path / "takes/episode_00001.mcap"
    assert [name for name, content in TakeClip(take).episode.files.items() if bytes(tmp_path) in content] == []
    assert mesh_count(TakeClip(take).moment(0, collision=False).picture) == expected
    moved = folder.rename(tmp_path / "elsewhere")
    clip = TakeClip(take)
    assert mesh_count(clip.moment(0, collision=False).picture) == 0 and f"moved from {folder}" in clip.about().notes[0]
    clip = TakeClip(take, [moved])
    assert mesh_count(clip.moment(0, collision=False).picture) == expected and not clip.about().notes
