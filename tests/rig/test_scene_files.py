"""Reading a rig's scene: telling furniture from robots, keeping a file's meaning, and refusing what cannot be used."""

import xml.etree.ElementTree as ET

import mujoco
import numpy as np
import pytest

from kinecho import HandSample, InputError, InputSpec
from kinecho.human.calibration.stored import Calibration
from kinecho.rig.motors import undriven_motors
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world, scene_model
from kinecho.sim.scenery.obstacles import drawn
from kinecho.sim.scenery.posing import pose_scene
from kinecho.spatial.rotations import NO_TURN
from support.scenes import COUNTER, CUBE, KITCHEN, PANDA, rig_in, write_rig, write_scene

UNFELT = 'contype="0" conaffinity="0"'


def kitchen_with_robot(folder, xyz="0 0 0"):
    robot = ET.fromstring(PANDA.read_text())
    robot.find("worldbody/body").set("pos", xyz)
    (folder / "robot.xml").write_text(ET.tostring(robot, encoding="unicode"))
    path = write_scene(folder, KITCHEN, '<sensor><jointpos joint="slide"/></sensor><keyframe><key/></keyframe>')
    path.write_text(path.read_text().replace("<mujoco>", '<mujoco><include file="robot.xml"/>'))


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("robot", "scene"), [("panda", 'file = "scene.xml"'), ("scene.xml", ""), ("scene.xml", 'file = "./scene.xml"')]
)
def test_a_file_with_a_robot_and_furniture_is_split_alike_whatever_it_is_named_as(tmp_path, robot, scene):
    kitchen_with_robot(tmp_path)
    rig = Rig.load(write_rig(tmp_path, scene, robot))
    assert rig.assembly.joint_names == Rig.load("panda").assembly.joint_names
    assert (rig.scenery.objects, list(rig.scenery.joints)) == (["cube"], ["slide"])
    assert {shape.name for shape in rig.scenery.obstacles} == {"counter", "vase", "cabinet.shape1"}


@pytest.mark.slow
def test_a_robots_furniture_goes_where_the_robot_is_mounted_and_another_robot_is_refused(tmp_path):
    kitchen_with_robot(tmp_path)
    rig = Rig.load(write_rig(tmp_path, "", "scene.xml"), ["robots.arm.xyz=[1, 0, 0]", "robots.arm.rpy=[0, 0, 3.14159]"])
    assert rig.scenery.start_poses["cube"].xyz == pytest.approx((0.58, -0.15, 0.22), abs=1e-5)
    kitchen_with_robot(tmp_path, "-1 0 0")
    with pytest.raises(InputError, match=r"'panda_link0' is a robot at xyz = \[-1.0, 0.0, 0.0\]"):
        Rig.load(write_rig(tmp_path))
    assert Rig.load(write_rig(tmp_path), ["robots.arm.xyz=[-1, 0, 0]"]).scenery.moving == ["cube", "drawer"]
    assert Rig.load(write_rig(tmp_path), ['scene.leave_out=["panda_link0"]']).scenery.moving == ["cube", "drawer"]


@pytest.mark.slow
def test_a_rig_that_is_rebuilt_from_an_episodes_files_has_the_same_robot_and_pairs(tmp_path):
    kitchen_with_robot(tmp_path)
    pedestal = '<geom name="pedestal" type="sphere" size="0.01" pos="0.03 0 0.333"/>'
    path = tmp_path / "scene.xml"
    path.write_text(path.read_text().replace("<worldbody>", "<worldbody>" + pedestal))
    rig = Rig.load(write_rig(tmp_path, "", "scene.xml"))
    texts = Setup(rig, InputSpec({"right": HandSample}), Calibration.for_frame(NO_TURN, "")).files
    assert str(tmp_path) not in "".join(texts.values())
    again = Setup.from_files({name: text.encode() for name, text in texts.items()}, "an episode").rig
    assert again.assembly.joint_names == rig.assembly.joint_names
    assert (again.collisions.shapes, again.collisions.pairs) == (rig.collisions.shapes, rig.collisions.pairs)


@pytest.mark.slow
@pytest.mark.parametrize(
    "key", ["home=[0, -0.4, 0, -2, 0, 1.6, 0.8, 0.04, 0.1]", 'undriven=["slide"]', 'undriven=["sl*"]']
)
def test_a_rig_that_counts_a_drawer_among_its_robots_joints_keeps_it(tmp_path, key):
    kitchen_with_robot(tmp_path)
    rig = Rig.load(write_rig(tmp_path, "", "scene.xml"), [f"robots.arm.{key}"])
    assert rig.assembly.joint_names[-1] == "arm/slide" and not rig.scenery.joints
    assert undriven_motors(rig) == ({"arm": ["slide"]} if "home" in key else {})
    assert rig.scenery.objects == ["cube"]


@pytest.mark.slow
def test_a_robots_furniture_is_renamed_if_the_rig_uses_one_of_its_names(tmp_path):
    kitchen_with_robot(tmp_path)
    box = "scene.boxes.counter={xyz=[0.55, 0, 0.05], size=[0.5, 0.8, 0.1]}"
    rig = Rig.load(write_rig(tmp_path, "", "scene.xml"), [box])
    paired = {rig.collisions.names(pair)[1] for pair in rig.collisions.pairs}
    assert {"counter", "arm.counter", "arm.vase"} <= paired and "'arm.'" in rig.scenery.notes[-1]
    measured = build_world(rig, rig.home).read()
    assert (list(measured.objects), list(measured.scene_joints)) == (["arm.cube", "arm.drawer"], ["arm.slide"])

    twin = ["robots.twin={model='scene.xml', xyz=[0, 2, 0]}", "left.wrist={robot='twin', tip='panda_hand_tcp'}"]
    both = Rig.load(write_rig(tmp_path, "", "scene.xml"), twin)
    assert both.scenery.objects == ["cube", "twin.cube"]
    assert both.scenery.start_poses["twin.cube"].xyz == pytest.approx((0.42, 2.15, 0.22))


def test_a_shapes_own_colour_says_whether_it_is_drawn():
    model = mujoco.MjModel.from_xml_string("""<mujoco><asset><material name="clear" rgba="1 1 1 0"/></asset>
    <worldbody><geom size="1" material="clear" rgba="1 0 0 1"/><geom size="1" material="clear"/><geom size="1"/>
    <geom size="1" rgba="1 0 0 0"/></worldbody></mujoco>""")
    data = mujoco.MjData(model)
    picture = mujoco.MjvScene(model, 10)
    mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, mujoco.MjvCamera(), 7, picture)
    shown = [geom.objid for geom in picture.geoms[: picture.ngeom] if geom.rgba[3]]
    assert np.flatnonzero(drawn(model)).tolist() == shown == [0, 2]


@pytest.mark.slow
def test_a_scene_means_what_it_does_to_mujoco_whatever_its_settings(tmp_path):
    things = """<body name="arm" pos="1 0 0.5" euler="30 20 10" childclass="big"><geom name="floor"/>
    <body name="door" pos="0 0.3 0"><joint name="panda_joint1" range="-10 80" ref="5"/><geom name="leaf"/>
    <body name="knob" pos="0 0.2 0"><joint type="ball"/><geom name="ball" pos="0.05 0 0" size="0.02"/></body>
    </body></body><replicate count="2" offset="0 0.3 0">
    <body name="lid" pos="1 1 1"><joint name="hinge"/><geom name="top" size="0.1"/>
    </body></replicate><body name="post" mocap="true" pos="-1 0 0"><geom name="pole" size="0.1"/></body>"""
    more = """<compiler eulerseq="zyx"/><option timestep="0.01"/><actuator><motor joint="hinge0"/></actuator>
    <default><default class="big"><geom type="box" size="0.1 0.05 0.2" density="50"/></default></default>
    <equality><joint joint1="hinge0" joint2="hinge1"/></equality>"""
    rig = rig_in(tmp_path, things, more)
    ours = scene_model(rig, None)
    theirs = mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml"))
    assert ours.nu == len(rig.home) and "'hinge0'" in rig.scenery.notes[0]
    assert ours.neq == scene_model(Rig.load("panda"), None).neq + 1
    assert ours.joint("panda_joint1").range == pytest.approx(theirs.joint("panda_joint1").range)
    assert ours.body("door").mass == pytest.approx(theirs.body("door").mass)
    assert {shape.name for shape in rig.scenery.obstacles} == {"floor", "pole"}

    world = build_world(rig, rig.home)
    for _ in range(10):
        world.send(rig.home)
    measured = world.read()
    data = mujoco.MjData(theirs)
    pose_scene(theirs, data, measured)
    mujoco.mj_kinematics(theirs, data)
    assert abs(data.qpos[1]) < 0.999  # The knob has swung.
    for name in ("floor", "leaf", "ball", "top1", "pole"):
        assert data.geom(name).xpos == pytest.approx(world.data.geom(name).xpos, abs=1e-9)
        assert data.geom(name).xmat == pytest.approx(world.data.geom(name).xmat, abs=1e-9)


@pytest.mark.slow
def test_a_robot_touches_what_is_only_drawn_on_a_door(tmp_path):
    door = f"""<body name="door" pos="1 0 0.5"><joint/><geom size="0.05"/><geom name="inside" size="0.05" {UNFELT}/>
    <geom name="knob" size="0.02" pos="0.1 0 0" {UNFELT}/>
    <geom type="mesh" mesh="vase" pos="0 0 0.1" {UNFELT}/></body>"""
    model = scene_model(rig_in(tmp_path, door), None)
    finger = model.geom("arm/left_pad").contype[0]
    felt = [
        geom
        for geom in np.flatnonzero(model.geom_bodyid == model.body("door").id)
        if model.geom_conaffinity[geom] & finger
    ]
    assert [model.geom(geom).name for geom in felt] == ["door.shape1", "knob", ""]
    theirs = mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml"))
    assert model.body("door").mass == pytest.approx(theirs.body("door").mass)


@pytest.mark.slow
def test_an_arm_may_be_bolted_to_a_bench_and_still_keeps_off_it(tmp_path):
    bench = '<geom name="bench" type="box" size="1 1 0.4" pos="0 0 0.4"/><geom name="floor" type="plane" size="2 2 1"/>'
    rig = rig_in(tmp_path, bench, "", "robots.arm.xyz=[0, 0, 0.8]", "scene.stand=false")
    collisions = rig.collisions
    assert (collisions.distances(rig.home) > collisions.margins).all()
    assert ("arm/panda_hand", "bench") in map(collisions.names, collisions.pairs)
    assert scene_model(rig, None).geom_type.tolist().count(int(mujoco.mjtGeom.mjGEOM_PLANE)) == 1


REFUSALS = {
    "a typo": ('<geom name="a" sise="1"/>', "", r'scene.xml: MuJoCo cannot load it: .*sise.*<geom name="a" sise'),
    "no XML": ("<geom>", "", r"scene.xml, line \d: this is not well-formed"),
    "no mesh": (
        '<geom name="a" type="mesh" mesh="b"/>',
        '<asset><mesh file="b.stl"/></asset>',
        "'b.stl' is missing.*'a'",
    ),
    "no include": ('<include file="gone.xml"/>', "", "gone.xml: cannot be read"),
    "cloth": ('<flexcomp name="towel" type="grid" count="999 999 1"/>', "", "'towel' is a soft body"),
    "a ghost": (f'<body name="ghost"><freejoint/><geom size="1" {UNFELT}/></body>', "", "'ghost' is loose, but"),
    "copies": ('<replicate count="9999"><replicate count="9999"><geom size="1"/></replicate></replicate>', "", "limit"),
    "pixels": (
        '<geom size="1" material="m"/>',
        '<asset><texture name="t" builtin="flat" width="30000"/><material name="m" texture="t"/></asset>',
        "pixels, over the limit",
    ),
    "millimetres": ('<geom name="a" size="100" pos="5000 0 0"/>', "", "'a' is no number, or is over"),
    "a line break": ('<geom name="a&#10;b" size="1"/>', "", "cannot be printed"),
    "a link's name": ('<geom name="arm/panda_hand" size="0.1" pos="2 0 0"/>', "", "taken by a robot"),
    "the cellar": ('<body name="a" pos="2 0 -1"><freejoint/><geom size="0.1"/></body>', "", "scene.floor = false"),
    "in the hand": ('<geom name="lamp" size="0.1" pos="0.4 0 0.6"/>', "", r"'lamp' is \d+ mm inside arm/.* at home"),
    "in the base": ('<geom name="crate" type="box" size="0.1 0.1 0.05" pos="0 0 0.05"/>', "", "'crate' is .* inside"),
}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("case", REFUSALS)
def test_a_scene_that_cannot_be_used_gets_the_place_and_the_cure(tmp_path, case):
    world, more, message = REFUSALS[case]
    with pytest.raises(InputError, match=message):
        rig_in(tmp_path, world, more)


@pytest.mark.slow
def test_a_loose_thing_inside_the_robot_is_refused_by_a_check(tmp_path, cli):
    write_scene(tmp_path, CUBE.replace("0.42 0.15 0.22", "0 0 0.3"))
    code, said = cli("rig", "check", write_rig(tmp_path))
    assert code == 2 and "'cube' starts" in said and "inside arm/panda_link" in said


@pytest.mark.slow
def test_what_is_left_out_is_not_read_and_a_lost_texture_is_only_noted(tmp_path):
    write_scene(tmp_path, KITCHEN + '<flexcomp name="towel" type="grid"/>')
    (tmp_path / "meshes" / "vase.stl").unlink()
    (tmp_path / "meshes" / "wood.png").unlink()
    rig = Rig.load(write_rig(tmp_path), ['scene.leave_out=["vase", "tow*", "cabinet.shape1"]'])
    assert [shape.name for shape in rig.scenery.obstacles] == ["counter"]
    assert "'wood.png'" in rig.scenery.notes[0]
    with pytest.raises(InputError, match=r"the scene has no 'draver'. Did you mean 'drawer'"):
        Rig.load(write_rig(tmp_path), ['scene.leave_out=["vase", "towel", "draver"]'])


@pytest.mark.slow
def test_an_object_that_is_sunk_in_the_counter_is_named(tmp_path):
    sunk = CUBE.replace('"cube"', '"sunk"').replace('"root"', '"other"').replace("0.15 0.22", "0 0.2")
    (note,) = rig_in(tmp_path, COUNTER + CUBE + sunk).scenery.notes
    assert note.endswith("throw them out: 'sunk'.")


@pytest.mark.slow
def test_a_texture_that_mujoco_cannot_read_is_named(tmp_path):
    path = write_scene(tmp_path, COUNTER)
    (tmp_path / "meshes" / "wood.png").rename(tmp_path / "meshes" / "wood.JPG")
    path.write_text(path.read_text().replace("wood.png", "wood.JPG"))
    assert "'wood.JPG'" in Rig.load(write_rig(tmp_path)).scenery.notes[0]


@pytest.mark.slow
def test_collision_rules_know_a_scenes_bodies_and_shapes(tmp_path):
    rules = 'collisions={touch=[["fingers", "counter"]], ignore=[["arm", "cabinet"]]}'
    collisions = rig_in(tmp_path, KITCHEN, "", rules).collisions
    margins = {collisions.names(pair): pair.margin for pair in collisions.pairs}
    assert margins["arm/panda_leftfinger", "counter"] < 0.0 < margins["arm/panda_leftfinger", "vase"] < 0.01
    assert margins["arm/panda_hand", "counter"] > 0.01
    assert not [names for names in margins if "cabinet.shape1" in names]


@pytest.mark.slow
def test_a_scene_replaces_a_built_in_rigs_task_and_stays_on_a_real_robot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path, COUNTER)
    assert Rig.load("panda", ["scene.file=scene.xml"]).task_layout is None
    real = Rig.load("panda", ["scene.file=scene.xml", "scene.task=cube-in-reach"]).for_real()
    assert {"counter", "table"} & {real.collisions.names(pair)[1] for pair in real.collisions.pairs} == {"counter"}


@pytest.mark.slow
def test_a_humanoid_on_its_feet_has_the_scene_under_its_physics(tmp_path):
    write_scene(tmp_path, CUBE.replace("0.42", "2"))
    rig = Rig.load("g1-body", [f"scene.file={tmp_path / 'scene.xml'}"])
    world = build_world(rig, rig.home)
    for _ in range(20):
        world.send(rig.home)
    assert world.read().objects["cube"].xyz[2] == pytest.approx(0.02, abs=0.005)
    world.reset_task()
    world.send(rig.home)
    assert world.read().objects["cube"].xyz[2] > 0.2
