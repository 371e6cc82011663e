import xml.etree.ElementTree as ET

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.base.errors import InputError
from kinecho.robots.catalog import builtin_robots, load_robot
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.robots.humanoid.recognise import is_humanoid, recognise_humanoid
from support.humanoids import write_humanoid

SIDES = {"left": 1.0, "right": -1.0}
G1_PARTS = {"hip": "hip_pitch", "knee": "knee", "ankle": "ankle_pitch", "foot": "ankle_roll"}
G1_PARTS |= {"shoulder": "shoulder_roll", "elbow": "elbow", "wrist": "wrist_pitch"}


def placed(humanoid, q):
    """Pose the robot in MuJoCo."""
    model = humanoid.model.description.spec().compile()
    state = mujoco.MjData(model)
    state.qpos[:] = q
    mujoco.mj_forward(model, state)
    return state


def point(humanoid, state, part):
    """Return where MuJoCo has a part: forward, left and up of the base."""
    at = humanoid.layout.links[part]
    return (state.body(at.link).xpos + state.body(at.link).xmat.reshape(3, 3) @ at.xyz) @ humanoid.R_base_body


def check_poses(humanoid, within_deg):
    standing, spread = placed(humanoid, humanoid.standing), placed(humanoid, humanoid.t_pose)
    for side, y in SIDES.items():
        bones = []
        if f"{side}_arm" in humanoid.groups:
            for pair in (("shoulder", "elbow"), ("elbow", "wrist")):
                bones += [(standing, pair, (0, 0, -1)), (spread, pair, (0, y, 0))]
        if f"{side}_leg" in humanoid.groups:
            bones.append((standing, ("hip", "ankle"), (0, 0, -1)))
            foot = standing.body(humanoid.links[f"{side}_foot"])
            sole = (foot.xpos + humanoid.soles[side] @ foot.xmat.reshape(3, 3).T) @ humanoid.R_base_body
            np.testing.assert_allclose(sole[:, 2], -humanoid.base_height, atol=1e-3)
            assert sole[0, 0] > sole[3, 0] + 0.1
            assert sole[0, 1] > sole[1, 1] and sole[3, 1] > sole[2, 1] and y * sole[0, 1] > 0
        for state, parts, wanted in bones:
            top, end = (point(humanoid, state, f"{side}_{part}") for part in parts)
            assert (end - top) @ wanted / np.linalg.norm(end - top) > np.cos(np.radians(within_deg)), parts
    for part, at in humanoid.layout.links.items():
        if mujoco.mj_name2id(standing.model, mujoco.mjtObj.mjOBJ_BODY, at.link) >= 0:
            R_base_part = standing.body(at.link).xmat.reshape(3, 3) @ humanoid.R_link_part[part]
            np.testing.assert_allclose(R_base_part, humanoid.R_base_body, atol=1e-6)
    for q in (humanoid.standing, humanoid.a_pose, humanoid.t_pose):
        assert all(joint.lower <= q[joint.slot] <= joint.upper for joint in humanoid.model.joints.values())


@pytest.fixture
def made_up(tmp_path):
    def build(**options):
        truth = write_humanoid(tmp_path / "robot.xml", **options)
        return load_robot(tmp_path / "robot.xml"), *truth

    return build


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"balls": True},
        {"legs": False},
        {"arms": False},
        {"knee_ref": 0.6},
        {"turn": "0 0 3.14159265"},
        {"turn": "-1.57079633 0 -1.57079633"},
    ],
    ids=str,
)
def test_a_humanoid_with_meaningless_names_is_recognised_by_its_shape(made_up, options):
    model, parts, groups = made_up(**options)
    humanoid = recognise_humanoid(model)
    assert is_humanoid(model)
    assert humanoid.groups == groups
    assert {part: humanoid.links[part] for part in parts} == parts
    turn = Rotation.from_euler("XYZ", np.array(options.get("turn", "0 0 0").split(), float))
    np.testing.assert_allclose(humanoid.R_base_body, turn.as_matrix(), atol=1e-6)
    check_poses(humanoid, within_deg=0.5)
    for sole in humanoid.soles.values():
        corners = [(0.14, 0.04, -0.05), (0.14, -0.04, -0.05), (-0.06, -0.04, -0.05), (-0.06, 0.04, -0.05)]
        np.testing.assert_allclose(sole, corners, atol=1e-4)
    assert len(humanoid.doubts) == ("legs" in options or "arms" in options)


def test_a_hanging_arm_folds_forward(made_up):
    model, _, groups = made_up()
    humanoid = recognise_humanoid(model)
    q = humanoid.standing.copy()
    q[humanoid.model.joint(groups["left_arm"][3]).slot] += np.pi / 2
    elbow, wrist = (point(humanoid, placed(humanoid, q), part) for part in ("left_elbow", "left_wrist"))
    np.testing.assert_allclose(wrist - elbow, (0.25, 0, 0), atol=2e-3)


@pytest.mark.slow
def test_a_foot_that_is_tilted_at_zero_is_stood_flat(made_up, tmp_path):
    made_up()
    path = tmp_path / "robot.xml"
    path.write_text(path.read_text().replace('type="box"', 'type="box" euler="0 0.3 0"'))
    humanoid = recognise_humanoid(load_robot(path))
    state = placed(humanoid, humanoid.standing)
    boxes = state.model.geom_type == int(mujoco.mjtGeom.mjGEOM_BOX)
    np.testing.assert_allclose(state.geom_xmat[boxes], [np.eye(3).ravel()] * 2, atol=1e-3)


@pytest.mark.slow
def test_a_declared_loop_is_given_as_points_and_stays_closed(made_up, tmp_path):
    _, parts, _ = made_up(knee_ref=0.6)
    path, foot = tmp_path / "robot.xml", parts["left_foot"]
    rod = '<body name="rod" pos="-0.05 0 -0.1"><joint axis="0 1 0"/><joint type="slide"/><geom size="0.01"/></body>'
    text = path.read_text().replace(f'<body name="{foot}"', f'{rod}<body name="{foot}"')
    loop = f'<equality><connect body1="rod" body2="{foot}" anchor="0 0 -0.28"/></equality>'
    path.write_text(text.replace("</mujoco>", f"{loop}</mujoco>"))
    humanoid = recognise_humanoid(load_robot(path))
    assert [(a.link, a.xyz, b.link) for a, b in humanoid.loops] == [("rod", (0, 0, -0.28), foot)]
    assert humanoid.links["left_foot"] == foot
    assert np.abs(placed(humanoid, humanoid.standing).efc_pos[:3]).max() < 1e-4
    check_poses(humanoid, within_deg=0.5)


def test_only_the_g1_among_the_builtin_robots_is_a_humanoid():
    assert [name for name in builtin_robots() if is_humanoid(load_robot(name))] == ["g1"]
    with pytest.raises(InputError, match=r"nero: it is no humanoid.*map file"):
        recognise_humanoid(load_robot("nero"))


def test_the_g1s_parts_are_its_joint_centres_and_its_a_pose_touches_nothing():
    humanoid = recognise_humanoid(load_robot("g1").floating())
    expected = {f"{side}_{part}": f"{side}_{link}_link" for side in SIDES for part, link in G1_PARTS.items()}
    expected |= {"pelvis": "pelvis", "chest": "torso_link", "head": "head"}
    assert humanoid.links == expected | {f"{side}_hand": f"{side}_palm" for side in SIDES}
    assert [humanoid.groups[f"torso_{way}"] for way in ("yaw", "pitch", "roll")] == [
        [f"waist_{way}_joint"] for way in ("yaw", "pitch", "roll")
    ]
    assert not humanoid.doubts
    assert placed(humanoid, humanoid.a_pose).ncon == 0
    check_poses(humanoid, within_deg=7.0)  # Its ankles are set wider than its hips.


@pytest.mark.slow
def test_a_saved_map_gives_the_same_humanoid(made_up, tmp_path):
    model, *_ = made_up(turn="0 0 1.57079633")
    first = recognise_humanoid(model)
    first.layout.save(tmp_path / "map.toml")
    known = HumanoidMap.load(tmp_path / "map.toml")
    assert known == first.layout
    second = recognise_humanoid(model, known)
    assert second.layout == first.layout
    assert f"left_knee: {first.links['left_knee']}" in known.lines()


@pytest.mark.slow
def test_a_map_corrects_what_was_found(made_up):
    model, parts, groups = made_up()
    pitch = groups["torso_pitch"][0]
    known = HumanoidMap.model_validate(
        {
            "groups": {"neck": [*groups["neck"], pitch], "left_hand": []},
            "links": {"head": {"link": parts["head"], "xyz": (0.05, 0, 0.1)}},
            "standing": {pitch: 0.2},
        }
    )
    humanoid = recognise_humanoid(model, known)
    assert {"torso_pitch", "left_hand"}.isdisjoint(humanoid.groups)
    assert humanoid.standing[humanoid.model.joint(pitch).slot] == 0.2
    np.testing.assert_allclose(humanoid.model.pose(humanoid.model.q0, humanoid.links["head"]).xyz, (0.05, 0, 0.65))
    assert recognise_humanoid(model, HumanoidMap(forward=(-1, 0, 0))).groups["left_leg"] == groups["right_leg"]


def test_a_map_names_limbs_that_do_not_mirror_each_other(made_up, tmp_path):
    _, parts, groups = made_up(legs=False)
    path = tmp_path / "robot.xml"
    path.write_text(path.read_text().replace('pos="0 0.28 0"', 'pos="0 0.42 0"'))
    model = load_robot(path)
    assert not is_humanoid(model)
    known = HumanoidMap(groups={group: tuple(groups[group]) for group in ("left_arm", "right_arm")})
    assert recognise_humanoid(model, known).links["left_elbow"] == parts["left_elbow"]


def _posed_otherwise(bodies, parts):
    bodies[parts["left_shoulder"]].set("euler", "-1.2 0 0")


def _longer_on_one_side(bodies, parts):
    bodies[parts["left_elbow"]].set("pos", "0 0.38 0")


def _hinged_off_centre(bodies, parts):
    bodies[parts["left_elbow"]].find("joint").set("pos", "0 0 0.05")
    bodies[parts["right_elbow"]].find("joint").set("pos", "0 0 -0.05")


def _toy_sized(bodies, parts):
    for element in bodies["base"].iter():
        for key in {"pos", "size", "fromto"}.intersection(element.keys()):
            element.set(key, " ".join(str(0.15 * float(value)) for value in element.get(key).split()))


def _with_rods_at_the_waist(bodies, parts):
    for y in (0.06, -0.06):
        link = bodies[parts["pelvis"]]
        for axis in ("0 1 0", "1 0 0", "0 1 0"):
            link = ET.SubElement(link, "body", pos=f"0 {y * (link.get('name') is not None)} 0.09")
            ET.SubElement(link, "joint", axis=axis)
            ET.SubElement(link, "geom", size="0.01")


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    "change", [_posed_otherwise, _longer_on_one_side, _hinged_off_centre, _toy_sized, _with_rods_at_the_waist]
)
def test_limbs_are_found_in_a_robot_that_is_less_regular(tmp_path, change):
    parts, groups = write_humanoid(path := tmp_path / "robot.xml")
    tree = ET.parse(path)
    change({body.get("name"): body for body in tree.iter("body")}, parts)
    tree.write(path)
    humanoid = recognise_humanoid(load_robot(path))
    assert humanoid.groups == groups
    assert all(humanoid.layout.links[part].link == parts[part] for part in parts if "elbow" in part or "knee" in part)


def _joint(parent, pos, name, radius, **kind):
    body = ET.SubElement(parent, "body", name=name, pos=pos)
    ET.SubElement(body, "joint", kind, name=name)
    ET.SubElement(body, "geom", size=str(radius))
    return body


@pytest.mark.slow
def test_a_wrist_between_its_rods_is_no_finger(tmp_path):
    parts, groups = write_humanoid(path := tmp_path / "robot.xml")
    tree = ET.parse(path)
    equality = ET.SubElement(tree.getroot(), "equality")
    for side, y in zip(SIDES, (1, -1), strict=True):
        forearm = tree.find(f".//body[@name='{parts[f'{side}_elbow']}']")
        for z in (0.03, -0.03):
            motor = _joint(forearm, f"0 {0.15 * y} {z}", f"{side}_motor{z}", 0.03, type="ball")
            rod = _joint(motor, f"0 {0.1 * y} 0", f"{side}_rod{z}", 0.01, type="slide", axis="0 1 0")
            ET.SubElement(equality, "connect", body1=rod.get("name"), body2=parts[f"{side}_wrist"], anchor="0 0 0")
    tree.write(path)
    humanoid = recognise_humanoid(load_robot(path))
    assert humanoid.groups["left_hand"] == groups["left_hand"]
    assert humanoid.links["left_wrist"] == parts["left_wrist"] and not humanoid.undriven.joints


@pytest.mark.slow
def test_a_low_ankle_roll_is_driven_and_a_toe_does_not_move_the_knee(tmp_path):
    parts, _ = write_humanoid(path := tmp_path / "robot.xml")
    tree = ET.parse(path)
    for side in SIDES:
        ankle = tree.find(f".//body[@name='{parts[f'{side}_ankle']}']")
        ankle.remove(ankle.findall("joint")[1])
        ankle.set("pos", "0 0 -0.5")
        foot = _joint(ankle, "0 0 -0.13", f"{side}_roll", 0.02, axis="1 0 0")
        _joint(foot, "0.22 0 0", f"{side}_toe", 0.02, axis="0 1 0")
    tree.write(path)
    humanoid = recognise_humanoid(load_robot(path))
    assert [humanoid.links[f"left_{part}"] for part in ("knee", "foot")] == [parts["left_knee"], "left_roll"]
    assert sorted(humanoid.undriven.joints) == ["left_toe", "right_toe"]


@pytest.mark.slow
def test_an_elbow_that_is_geared_to_a_motor_hangs_straight(tmp_path):
    parts, groups = write_humanoid(path := tmp_path / "robot.xml")
    elbow = f'<body name="{parts["left_elbow"]}" pos="0 0.28 0"'
    motor = '<body pos="0 0.2 0"><joint name="motor" range="-4 1"/><geom size="0.01"/></body>'
    gear = f'<equality><joint joint1="{groups["left_arm"][3]}" joint2="motor" polycoef="0 -0.5 0 0 0"/></equality>'
    text = path.read_text().replace(elbow, f'{motor}{elbow} euler="0 0 -0.4"')
    path.write_text(text.replace("</mujoco>", f"{gear}</mujoco>"))
    humanoid = recognise_humanoid(load_robot(path))
    assert "motor" in humanoid.groups["left_arm"] and humanoid.links["left_elbow"] == parts["left_elbow"]
    assert humanoid.standing[humanoid.model.joint("motor").slot] == pytest.approx(0.8, abs=0.01)
    assert not humanoid.doubts and not humanoid.undriven.joints


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "joints", "elbow", "foot"),
    [
        ("AzureLoong.xml", 7, "J_arm_l_04", "J_ankle_l_roll"),
        ("a2.urdf", 4, "idx16_left_arm_joint4", "idx06_left_toe_roll"),
        ("toddy_mocap.xml", 4, "left_elbow_roll", "left_ank_roll"),
        ("tienkung/mjcf/tienkung.xml", 4, "elbow_pitch_l_joint", "ankle_roll_l_joint"),
    ],
)
def test_arms_that_are_short_or_not_quite_mirrored_are_found(data, file, joints, elbow, foot):
    humanoid = recognise_humanoid(load_robot(data / "robots/gmr_humanoids" / file))
    assert [len(humanoid.groups[f"{side}_arm"]) for side in SIDES] == [joints, joints]
    assert [humanoid.model.joints_to(humanoid.links[part])[-1] for part in ("left_elbow", "left_foot")] == [elbow, foot]
    assert not humanoid.undriven.joints
    assert not any("cannot point" in doubt for doubt in humanoid.doubts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "format version 2"),
        ("up = [0, 0, 0]", "cannot be zero"),
        ("up = [0, 1, 0]", "the way up"),
        ("forward = [0, 1, 0]", "Correct `forward`"),
        ('[links]\nleft_nee = "pelvis"', "Did you mean 'left_knee'"),
        ('[links]\nhead = "hed"', "no link 'hed'"),
        ('[links]\nleft_knee = "pelvis"', "left leg folds it midway"),
        ('[groups]\nneck = ["waist_yaw"]', "Did you mean 'waist_yaw_joint'"),
        ('[groups]\nneck = ["waist_yaw_joint"]\ntorso_yaw = ["waist_yaw_joint"]', "twice"),
        ('[groups]\nleft_arm = ["left_elbow_joint"]', "List both"),
        ("[standing]\nleft_knee_joint = 30", "from -0.087267 to 2.8798"),
    ],
)
def test_a_wrong_map_gets_the_cause(tmp_path, text, message):
    (tmp_path / "map.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        recognise_humanoid(load_robot("g1"), HumanoidMap.load(tmp_path / "map.toml"))


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("file", "sizes", "knee", "elbow"),
    [
        ("unitree_g1/g1_29dof_rev_1_0.urdf", (3, 0, 7, 6), "left_knee_link", "left_elbow_link"),
        ("unitree_g1/g1_29dof_rev_1_0.xml", (3, 0, 7, 6), "left_knee_link", "left_elbow_link"),
        ("unitree_g1/g1_hulls.xml", (3, 0, 7, 6), "left_knee_link", "left_elbow_link"),
        ("unitree_h1/h1.urdf", (1, 0, 4, 5), "left_knee_link", "left_elbow_link"),
        ("unitree_h1/h1.xml", (1, 0, 4, 5), "left_knee_link", "left_elbow_link"),
        ("booster_t1/T1_serial.urdf", (1, 2, 4, 6), "Shank_Left", "left_hand_link"),
        ("booster_t1/T1_serial.xml", (1, 2, 4, 6), "Shank_Left", "left_hand_link"),
        ("fourier_gr1/gr1t2.urdf", (3, 3, 7, 6), "left_shank_pitch_link", "left_lower_arm_pitch_link"),
    ],
)
def test_a_vendors_humanoid_is_recognised(data, file, sizes, knee, elbow):
    humanoid = recognise_humanoid(load_robot(data / "robots" / file))
    counts = [
        sum(len(joints) for group, joints in humanoid.groups.items() if word in group)
        for word in ("torso", "neck", "right_arm", "right_leg")
    ]
    assert (tuple(counts), humanoid.links["left_knee"], humanoid.links["left_elbow"]) == (sizes, knee, elbow)
    if "g1" in file:
        assert all(humanoid.links[f"left_{part}"] == f"left_{link}_link" for part, link in G1_PARTS.items())
    np.testing.assert_array_equal(humanoid.R_base_body, np.eye(3))
    check_poses(humanoid, within_deg=7.0)


@pytest.mark.slow
def test_cassie_stands_with_its_loops_closed_much_as_its_keyframe_does(data):
    humanoid = recognise_humanoid(load_robot(data / "robots/agility_cassie/cassie.xml"))
    assert (list(humanoid.groups), len(humanoid.loops), humanoid.bird_legs) == (["left_leg", "right_leg"], 4, True)
    assert humanoid.springs == [f"{side}-{name}" for side in SIDES for name in ("shin", "heel-spring")]
    state = placed(humanoid, humanoid.standing)
    assert np.abs(state.efc_pos[:12]).max() < 1e-4
    assert humanoid.base_height == pytest.approx(1.006, abs=0.03)
    check_poses(humanoid, within_deg=1.0)


@pytest.mark.parametrize(
    "file",
    [
        "aloha_viperx/bimanual_viperx_transfer_cube.xml",
        "rethink_sawyer/sawyer.xml",
        "shadow_hand/shadow_hand_left.urdf",
    ],
)
def test_arms_and_hands_are_no_humanoids(data, file):
    assert not is_humanoid(load_robot(data / "robots" / file))
