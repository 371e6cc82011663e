"""`rig new` and `rig check` on makers' files and on small ones of our own, judged by MuJoCo."""

import json

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.rig.motors import motor_problems
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from support.grippers import LINKAGE, arms, one_jaw, slides
from support.marks import exhaustive_for

MAKERS = {
    "so101": ["so101/so101_new_calib.xml"],
    "so101-urdf": ["so101/so101_new_calib.urdf"],
    "panda": ["franka_panda/panda.xml"],
    "panda-urdf": ["franka_panda/panda_description/urdf/panda.urdf"],
    "xarm7": ["ufactory_xarm7/xarm7.xml"],
    "2f85": ["ur5e/ur5e.xml", "robotiq_2f85/2f85.xml"],
    "aloha": ["aloha2/aloha.xml"],
}
SHUT_AND_OPEN = {"so101": (-0.17, 1.745), "panda": (0, 0.04), "xarm7": (0.85, 0), "2f85": (0.8, 0), "aloha": (0, 0.041)}
"""Each gripper's motor, by its maker's file."""
JAWS = """<geom type="box" size="0.02 0.05 0.01" pos="0 0 0.06"/>
<body name="{0}a" pos="0 0.005 0.1"><joint name="{0}a" type="slide" range="0 0.04"/>
<geom type="box" size="0.01 0.005 0.025"/></body>
<body name="{0}b" pos="0 -0.005 0.1"><joint name="{0}b" type="slide" axis="0 -1 0" range="0 0.04"/>
<geom type="box" size="0.01 0.005 0.025"/></body>"""


def six_joints(name="", place='pos="0 0 0"', end=JAWS):
    """An arm that reaches out along its own x, with two sliding jaws or some other end."""
    return f"""<body name="{name}base" {place}>
<body name="{name}1" pos="0 0 0.1"><joint name="{name}pan" axis="0 0 1" range="-150 150"/>
<geom fromto="0 0 0 0 0 0.02"/>
<body name="{name}2" pos="0 0 0.08"><joint name="{name}lift" range="-90 90"/><geom fromto="0 0 0 0 0 0.25"/>
<body name="{name}3" pos="0 0 0.3" euler="0 90 0"><joint name="{name}elbow" range="-80 70"/>
<geom fromto="0 0 0 0 0 0.1"/>
<body name="{name}4" pos="0 0 0.15"><joint name="{name}twist" axis="0 0 1" range="-170 170"/>
<geom fromto="0 0 0 0 0 0.06"/>
<body name="{name}5" pos="0 0 0.15"><joint name="{name}bend" range="-110 110"/><geom fromto="0 0 0 0 0 0.02"/>
<body name="{name}6" pos="0 0 0.05"><joint name="{name}roll" axis="0 0 1" range="-170 170"/>
<geom type="cylinder" size="0.02 0.02" pos="0 0 0.02"/>{end.format(name)}
</body></body></body></body></body></body></body>"""


@pytest.fixture
def new(cli, tmp_path):
    """Run `rig new` on files or on their texts. Return the rig, or None if it is refused, and what was said."""

    def run(*words):
        words = list(words)
        for index, word in enumerate(words):
            if str(word).startswith("<"):
                words[index] = tmp_path / f"robot{index}.xml"
                words[index].write_text(word)
        code, said = cli("rig", "new", *words, "-o", tmp_path / "rig.toml", "--overwrite")
        assert code in (0, 2)
        return (None if code else Rig.load(tmp_path / "rig.toml")), said

    return run


def at_home(rig):
    world = build_world(rig, rig.home)
    mujoco.mj_kinematics(world.model, world.data)
    return world.data


def tip(rig, side="right"):
    return np.array(rig.assembly.model.pose(rig.home, rig.tips[side].link).xyz)


@pytest.mark.slow
def test_the_wrist_leads_the_point_between_the_jaws_in_front_of_an_arm_that_its_file_turns_aside(new):
    rig, said = new(arms(six_joints(place='euler="0 0 90"')))
    data = at_home(rig)
    between = (data.body("arm/a").xpos + data.body("arm/b").xpos) / 2
    assert np.linalg.norm(tip(rig) - between) < 0.025
    assert between[0] > 0.2
    assert abs(between[1]) < 0.01
    assert data.body("arm/6").xmat[8] < -0.8  # It points down.
    assert abs(rig.home[0]) < 0.01
    assert "You face +y" in said


@pytest.mark.slow
def test_arms_that_face_each_other_take_their_sides_from_their_names_or_from_the_user(new):
    def facing(first, second):
        return arms(six_joints(first, 'pos="0.5 0 0" euler="0 0 180"'), six_joints(second, 'pos="-0.5 0 0"'))

    rig, _ = new(facing("left_", "right_"))
    assert rig.tips["right"].joints[0] == "arm/right_pan"
    assert at_home(rig).body("arm/right_base").xpos == pytest.approx([0.0, -0.5, 0.0], abs=1e-4)
    rig, said = new(facing("p", "q"))
    assert rig is None
    assert "--left LINK --right LINK" in said
    rig, _ = new(facing("p", "q"), "--left", "q6", "--right", "p6")
    assert at_home(rig).body("arm/pbase").xpos == pytest.approx([0.0, -0.5, 0.0], abs=1e-4)
    assert rig.grippers["right"].base == "p6"


@pytest.mark.slow
def test_arms_that_stand_side_by_side_are_taken_as_seen_from_behind(new):
    rig, _ = new(arms(six_joints("p", 'pos="0 -0.3 0"'), six_joints("q", 'pos="0 0.3 0"')))
    assert rig.tips["right"].joints[0] == "arm/ppan"


@pytest.mark.slow
@pytest.mark.parametrize(("end", "gripper"), [("", slides()), ('<site name="flange" pos="0 0 0.04"/>', LINKAGE)])
def test_a_separate_gripper_sits_squarely_on_the_flange(new, end, gripper):
    data = at_home(new(arms(six_joints(end=end)), gripper)[0])
    link = data.body("arm/6")
    case = data.body("gripper/case")
    assert case.xmat == pytest.approx(link.xmat, abs=1e-3)
    assert case.xpos == pytest.approx(link.xpos + 0.04 * link.xmat[2::3], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("key", "is_taken"), [("0 0.1 0.2 0 1.2 0", True), ("0 0.1 1.22 0 1.2 0", False)])
def test_a_keyframe_is_home_unless_it_is_on_a_limit(new, key, is_taken):
    keyframe = f'<keyframe><key name="ready" qpos="{key} 0 0"/></keyframe></mujoco>'
    rig, said = new(arms(six_joints()).replace("</mujoco>", keyframe))
    assert np.allclose(rig.home[:6], np.array(key.split(), float)) == is_taken
    assert ("elbow is near a limit" in said) != is_taken


@pytest.mark.slow
def test_a_scenes_table_is_put_at_zero_and_its_furniture_is_kept_clear_of(new):
    scene = """<geom type="plane" size="2 2 1"/><body name="bench"><geom type="box" size="0.6 0.6 0.35" pos="0 0 0.35"/>
    </body><body name="shelf"><geom type="box" size="0.1 0.1 0.2" pos="0.4 0.4 0.9"/></body>
    <body name="ball" pos="0.3 0 0.8"><freejoint/><geom type="sphere"/></body>
    <geom type="mesh" mesh="lamp" pos="-1 0 1"/>"""
    text = arms(scene, six_joints(place='pos="0 0 0.7"'))
    rig, said = new(text.replace("<asset>", '<asset><mesh file="lamp.stl"/>'))
    assert rig.config.scene.leave_out == ("shape2",) and "'lamp.stl' is missing" in said
    assert at_home(rig).body("arm/base").xpos == pytest.approx([0.0, 0.0, 0.0])
    shelf = next(shape for shape in rig.collisions.shapes if getattr(shape, "name", "") == "shelf.shape1")
    assert shelf.T_base_shape.xyz == pytest.approx((0.4, 0.4, 0.2))
    assert rig.loose_objects == ["ball"]
    assert "fixed shapes: 3, things that move: 1" in said


@pytest.mark.slow
def test_a_mobile_base_stays_still_and_a_check_fails_on_a_motor_that_nobody_accounts_for(new, cli):
    wheels = '<joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide"/><joint name="yaw" axis="0 0 1"/>'
    rig, _ = new(arms(f'<body name="cart">{wheels}<geom type="box" size="0.1 0.1 0.01"/>{six_joints()}</body>'))
    assert rig.config.robots["arm"].undriven == ("x", "y", "yaw")
    assert len(rig.tips["right"].joints) == 6
    assert cli("rig", "check", rig.place)[0] == 0
    code, said = cli("rig", "check", rig.place, "--set", 'robots.arm.undriven=["y*"]')
    assert code == 1
    assert "Nothing drives x of arm" in said
    assert "does drive" in motor_problems(rig.changed('robots.arm.undriven=["*"]'))[0]
    with pytest.raises(kinecho.InputError, match="no joint 'jaw'"):
        motor_problems(rig.changed('robots.arm.undriven=["jaw"]'))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ([slides()], "Give the arm first"),
        ([arms('<body><joint/><geom type="sphere"/></body>')], "--tip LINK"),
        ([arms(six_joints()), slides()], "already ends in a gripper"),
        ([arms(six_joints()), "--tip", "a"], "part of a finger"),
        ([arms(six_joints(end='<site name="tool_a"/><site name="tool_b" pos="0 0 0.1"/>')), slides()], "--tip LINK"),
        ([arms(six_joints()), "--left", "6", "--right", "5"], "the same arm"),
        ([arms(one_jaw().replace('mesh="ell"', 'mesh="ell" pos="0 0 -0.2"'))], "--gripper JOINT"),
    ],
    ids=["no arm", "too short", "two grippers", "finger", "two flanges", "one arm twice", "lone jaw"],
)
def test_what_is_unclear_is_refused_with_its_cure(new, words, cure):
    rig, said = new(*words)
    assert rig is None
    assert cure in said


@pytest.mark.slow
@pytest.mark.parametrize("name", exhaustive_for({"so101", "panda-urdf"}, MAKERS))
def test_a_makers_file_works_with_no_edit(new, cli, data, tmp_path, name):
    rig, _ = new(*(data / "robots" / file for file in MAKERS[name]))
    code, said = cli("rig", "check", rig.place, "--json")
    found = json.JSONDecoder().raw_decode(said)[0]
    assert (code, found["problems"]) == (0, [])
    assert min(min(reach.values()) for reach in found["reach_m"].values()) > 0.07
    assert not any("Home is within" in warning for warning in found["warnings"])
    assert cli("run", rig.place, "--input", data / "faults/pinch.npz", "--fast", "--record", tmp_path)[0] == 0
    episode = kinecho.read_episode(tmp_path / "episode_00001.mcap")
    shut, wide = SHUT_AND_OPEN[name.partition("-")[0]]
    opening = (episode.measured[:, rig.indices(rig.fingers["right"])[0]] - shut) / (wide - shut)
    assert opening[len(opening) // 3] > 0.8  # The clip's hand is open here. It then pinches, and opens again.
    assert opening.min() < 0.12 < 0.5 < opening[-1]
    assert cli("drill", rig.place, "--only", 7, "--only", 8, "--only", 9)[0] == 0


@pytest.mark.slow
def test_a_rig_of_five_joints_survives_a_rush_only_with_its_protection(new, cli):
    rig, _ = new("so101")
    assert cli("drill", rig.place, "--only", 8)[0] == 0
    assert cli("drill", rig.place, "--only", 8, "--unprotected")[0] == 1


@pytest.mark.slow
def test_a_simulated_arm_of_five_joints_is_where_the_hand_is_whatever_its_turn(new, data, tmp_path):
    rig, _ = new(data / "robots" / MAKERS["so101"][0])
    oracle = mujoco.MjModel.from_xml_path(str(data / "robots" / MAKERS["so101"][0]))
    state = mujoco.MjData(oracle)
    rng = np.random.default_rng(0)
    xyz = np.zeros(3)
    turn = Rotation.identity()
    stops = []
    with kinecho.Session(rig.place, record=tmp_path) as session:
        session.engage()
        session.start_take()
        for _ in range(5):
            move = rng.uniform([-0.04, -0.15, -0.04], [0.08, 0.15, 0.12]) - xyz
            swing = (Rotation.random(rng=rng) * turn.inv()).as_rotvec()
            for share in np.sin(np.minimum(np.linspace(0.0, 2.0, 200), 1.0) * np.pi / 2) ** 2:
                wxyz = (Rotation.from_rotvec(share * swing) * turn).as_quat(scalar_first=True)
                jitter = 1e-7 * rng.normal(size=3)
                tick = session.step(right=kinecho.HandSample([*(1.0 + xyz + share * move + jitter), *wxyz]))
            xyz += move
            turn = Rotation.from_rotvec(swing) * turn
            stops.append((tip(rig) + xyz, tick.sent, tick.measured))
        session.end_take("success")
    for wanted, *joints in stops:
        for state.qpos[:] in joints:
            mujoco.mj_kinematics(oracle, state)
            assert np.linalg.norm(state.site("gripperframe").xpos - wanted) < 0.002
    (row,) = kinecho.report(tmp_path)["episodes"]
    assert not row["unclean_ticks"].get("out_of_reach")
    assert kinecho.replay(row["file"]).identical
