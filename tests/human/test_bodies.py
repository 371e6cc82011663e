from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from kinecho.base.errors import InputError
from kinecho.human.body.clip import POINTS, describe_body
from kinecho.human.body.skeleton_map import ARM, LEG, BodyMap
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.human.hand.geometry import handedness
from kinecho.rig.inputs import open_recording
from kinecho.rig.rig import Rig
from support.skeletons import FINGER_BASES, LEG_M, SIDES, TURNED_BY, Y_UP, degrees_apart, take_of, turn, walker

pytestmark = pytest.mark.filterwarnings("ignore:Gimbal lock", "error::RuntimeWarning")
WALK, WITH_FINGERS = walker(), walker(fingers=True)
LIMB_POINTS = [f"{side}_{part}" for side in SIDES for part in (*LEG, *ARM)]
ORDERS = ("XYZ", "ZXY", "YXZ", "ZYX", "XZY", "YZX", "ZXY")


@pytest.fixture
def read(tmp_path):
    def read(take, known=None, fps=None, **options):
        return read_body_clip(take.save(tmp_path / "clip.bvh", **options), known, fps=fps)

    return read


def assert_is(clip, take, points=POINTS, turns=TURNED_BY, degrees=3.0):
    """The floor is found from a usual height of the toes, so heights get 5 mm."""
    for name in set(points) & take.p.keys():
        np.testing.assert_allclose(clip.points[name], take.p[name], atol=0.005, err_msg=name)
    for name in turns:
        assert degrees_apart(clip.turns[name], take.R[TURNED_BY[name]]).max() < degrees, name


def twist_joints_in_line(take):
    for name in (f"{side}_{part}" for side in SIDES for part in ("knee", "ankle", "elbow", "wrist")):
        take = take.split(name, f"{name}_twist")
    return take


def game_rig(take):
    """A root on the floor, twist bones as twigs, and targets for the hands and feet."""
    still = turn("z", np.zeros(len(take.p["pelvis"])))
    take = take.added("root", None, take.p["pelvis"] * [1, 1, 0], still, adopts=["pelvis"])
    take = take.added("ik", "root", take.p["root"])
    for side in SIDES:
        for part in ("hip", "knee", "shoulder", "elbow"):
            take = take.chain(f"{side}_{part}_twist", f"{side}_{part}", (0, 0, -0.15), (0, 0, -0.1))
        for end in (f"{side}_ankle", f"{side}_wrist"):
            take = take.added(f"ik_{end}", "ik", take.p[end], take.R[end]).chain("", f"ik_{end}", (0.1, 0, 0))
    return take


def biped(take):
    """Thighs on the spine, collars on the neck, and a far-off dummy root."""
    parents = take.parents | {f"{s}_hip": "spine" for s in SIDES} | {f"{s}_collar": "neck" for s in SIDES}
    still = turn("z", np.zeros(len(take.p["pelvis"])))
    take = replace(take, parents=parents, R=take.R | {"spine": take.R["pelvis"]})
    return take.added("scene", None, 0 * take.p["pelvis"] + [7, -9, 0], still, adopts=["pelvis"])


def dressed(take):
    """Hair, a face, a skirt, a tail, heels and a sword."""
    for side, y in zip(SIDES, (1, -1), strict=True):
        take = take.chain(f"{side}_hair", "head", (-0.05, 0.09 * y, 0.1), *[(0, 0, -0.25)] * 4)
        take = take.chain(f"{side}_eye", "head", (0.08, 0.03 * y, 0.07), (0.02, 0, 0))
        take = take.chain(f"{side}_heel", f"{side}_ankle", (-0.05, 0, -0.07), (0, 0.03, 0))
        take = take.chain(f"{side}_breast", "chest", (0.05, 0.08 * y, 0.05), (0.1, 0, 0))
        for i, x in enumerate((-0.1, 0.0, 0.1)):
            take = take.chain(f"{side}_skirt{i}_", "pelvis", (x, 0.11 * y, 0), *[(x / 2, 0.03 * y, -0.3)] * 3)
    take = take.chain("tail", "pelvis", *[(-0.2, 0, -0.05)] * 5)
    return take.chain("sword", "right_wrist", (0, 0.02, -0.08), (0.9, 0, 0))


def stock_end_sites(take):
    ends = {name: parent for name, parent in take.parents.items() if name.endswith(("wrist end", "head end"))}
    return replace(take, p=take.p | {end: take.p[at] + take.R[at] @ [0.1, 0, 0] for end, at in ends.items()})


def long_spine(take):
    for i in range(3):
        take = take.split("chest", f"lumbar{i}", 0.3).split("spine", f"sacral{i}", 0.3)
    return take


def split_at_the_waist(take):
    """A centre with an upper and a lower body, and a spare joint at each hip."""
    take = take.added("centre", None, take.p["pelvis"] - [0, 0, 0.3], take.R["chest"], adopts=["pelvis", "spine"])
    return take.split("left_hip", "left_cancel", 1.0).split("right_hip", "right_cancel", 1.0)


def rooted_at_the_chest(take):
    return replace(take, parents=take.parents | {"chest": None, "spine": "chest", "pelvis": "spine"})


RIGS = [
    lambda take: take,
    twist_joints_in_line,
    game_rig,
    biped,
    dressed,
    stock_end_sites,
    long_spine,
    split_at_the_waist,
    rooted_at_the_chest,
    lambda take: take.without("left_collar", "right_collar", "spine"),
]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("seed", range(len(RIGS)))
@pytest.mark.parametrize("take", [WALK, WITH_FINGERS], ids=["mittens", "fingers"])
def test_any_rig_gives_the_same_person_with_no_names_and_a_tangled_zero_pose(read, seed, take):
    clip = read(RIGS[seed](take).moved(Y_UP, 100).rebased(seed).anonymous(seed), orders=ORDERS)
    assert_is(clip, take)
    assert clip.leg_m == pytest.approx(LEG_M, abs=1e-4)
    assert not clip.floor.any() and not clip.notes
    assert set(clip.hands) == (set(SIDES) if take is WITH_FINGERS else set())


@pytest.mark.parametrize(
    ("up", "matrix", "unit_m"),
    [
        ("z", np.eye(3), 1.0),
        ("y", Y_UP, 0.001),
        ("x", Y_UP.T, 0.0254),
        ("-y", np.diag([1, -1, -1]) @ Y_UP, 0.1),
        ("-z", np.diag([1, -1, -1]), 0.0254 / 0.45),
    ],
)
def test_up_and_the_unit_are_found_wherever_the_floor_is(read, up, matrix, unit_m):
    clip = read(WALK.moved(matrix, 1 / unit_m, shift=np.array([0, 0, -0.93])))
    assert (clip.layout.up, clip.layout.unit_m) == (up, unit_m)
    for name in LIMB_POINTS:
        np.testing.assert_allclose(clip.points[name][:, 2], WALK.p[name][:, 2], atol=0.005)


def test_an_odd_unit_is_admitted_and_can_be_corrected(read):
    assert "fits no usual unit" in read(WALK.moved(scale=250)).notes[0]
    assert_is(read(WALK.moved(scale=250), BodyMap(unit_m=0.004)), WALK)


@pytest.mark.parametrize("positions", ["whole", "change"])
def test_position_channels_on_every_joint(read, positions):
    assert_is(read(WALK.rebased(), positions=positions), WALK)


@pytest.mark.parametrize("missing", ["toe", "ankle", "wrist", "neck", "head"])
def test_missing_joints_are_estimated(read, missing):
    take = WALK.without("neck") if missing == "neck" else WALK
    for name in [n for n in WALK.parents if n.endswith(missing) and missing != "neck"]:
        take = take.cut(name)
    clip = read(take.anonymous())
    for name in set(POINTS) & WALK.p.keys():
        assert np.linalg.norm(clip.points[name] - WALK.p[name], axis=1).mean() < 0.05, name
    lost = {"ankle": "foot", "wrist": "hand", "head": "head"}.get(missing, "nothing")
    assert_is(clip, WALK, points=(), turns=[name for name in TURNED_BY if not name.endswith(lost)])


@pytest.mark.parametrize("stride", [0.0, 0.03])
def test_knees_that_hardly_bend(read, stride):
    take = walker(stride=stride)
    assert_is(read(take.rebased().anonymous()), take)


def test_one_frame_is_a_clip(read):
    take = WALK.frames([0])
    assert_is(read(take.rebased(), fps=30), take)


def test_a_foot_that_stays_on_its_toes_is_not_taken_for_flat(read):
    take, raised = walker(stride=0.0), turn("y", 30)[0]
    ankle, R = take.p["right_ankle"], take.R["right_ankle"] @ raised
    toe = ankle + R @ [0.135, 0, -0.055]
    take = replace(take.without("right_toe end"), p=take.p | {"right_toe": toe}, R=take.R | {"right_ankle": R})
    assert_is(read(take.rebased()), take, points=(), turns=["left_foot", "right_foot"])


def test_fingers_come_in_mediapipes_order_and_only_if_they_move_or_grip(read):
    take = WITH_FINGERS
    for name in (f"{side}_{finger}1" for side in SIDES for finger in list(FINGER_BASES)[1:]):
        take = take.split(name, f"{name}_in_palm", 0.3)
    clip = read(take.rebased().anonymous())
    for side, sign in zip(SIDES, (-1, 1), strict=True):
        names = ["wrist", *(finger + joint for finger in FINGER_BASES for joint in ("1", "2", "3", "3 end"))]
        np.testing.assert_allclose(clip.hands[side], np.stack([take.p[f"{side}_{n}"] for n in names], 1), atol=0.005)
        np.testing.assert_allclose(clip.points[f"{side}_hand"], clip.hands[side][:, 9], atol=1e-5)
        assert sign * handedness(clip.hands[side]) > 0
    still = take.frames(slice(25))
    assert not read(still).hands
    p = dict(still.p)
    for side, sign in zip(SIDES, (-1, 1), strict=True):
        R_world_wrist = still.R[f"{side}_wrist"]
        curl = R_world_wrist @ turn("x", 60 * sign) @ R_world_wrist.swapaxes(1, 2)
        middle = p[f"{side}_index2"]
        for joint in (f"{side}_index3", f"{side}_index3 end"):
            p[joint] = middle + np.einsum("tij,tj->ti", curl, p[joint] - middle)
    assert list(read(replace(still, p=p)).hands) == list(SIDES)


def test_shape_overrules_names_and_the_map_can_mirror(read):
    mirrored = WALK.moved(np.diag([-1, 1, 1]))
    clip = read(mirrored)
    assert clip.layout.joints["left_knee"] == "right_knee" and "mirrored = true" in clip.notes[0]
    assert_is(read(mirrored, BodyMap(mirrored=True), orders=ORDERS), WALK)


@pytest.mark.parametrize("held", [1, 5])
def test_an_inserted_pose_is_dropped_and_keeps_its_time(read, held):
    take = WALK.frames([0] * held + list(range(50, 121)))
    clip = read(take)
    assert clip.layout.skip_frames == held and clip.t[0] == pytest.approx(held / 30)
    np.testing.assert_allclose(clip.points["pelvis"], WALK.p["pelvis"][50:], atol=0.005)
    assert read(take, BodyMap(skip_frames=0)).t[0] == 0.0


@pytest.mark.parametrize("held", [1, 45])
def test_a_pose_is_dropped_from_either_end_however_long_it_is_held(read, held):
    take = WALK.frames([0] * held + [*range(50, 121)] + [0] * held)
    clip = read(take)
    np.testing.assert_allclose(clip.t[[0, -1]] * 30, [held, held + 70], atol=1e-4)
    assert len(clip.notes) == 2 and np.array_equal(read(take, clip.layout).t, clip.t)
    assert len(read(take, BodyMap(skip_last_frames=0)).t) == held + 71
    assert len(read(WALK.frames([*range(50, 121)] + [120] * held)).t) == held + 71  # A freeze is no leap.


def test_a_second_person_is_mentioned_and_can_be_chosen(read):
    other = WALK.moved(shift=np.array([0, 2.0, 0])).renamed(lambda name: f"other {name}")
    both = replace(WALK, parents=WALK.parents | other.parents, p=WALK.p | other.p, R=WALK.R | other.R)
    assert "may be another person" in read(both).notes[0]
    assert_is(read(both, BodyMap(joints={"left_hip": "other left_hip"})), WALK.moved(shift=np.array([0, 2.0, 0])))


def lifted(take, heights):
    return take.moved(shift=np.outer(heights, [0, 0, 1]))


def test_a_wandering_floor_is_followed_and_a_jump_stays_a_jump(read):
    take, t = walker(seconds=12), np.arange(361) / 30
    jump, drift = np.maximum(0.5 - 4.9 * (t - 6) ** 2, 0), 0.1 * np.sin(0.5 * t)
    assert not read(lifted(take, jump)).floor.any()
    clip = read(lifted(take, jump + drift))
    np.testing.assert_allclose(clip.points["pelvis"][:, 2] - clip.floor, take.p["pelvis"][:, 2] + jump, atol=0.025)
    assert not read(lifted(take, drift), BodyMap(level_floor=False)).floor.any()


def test_lying_down_with_raised_feet_moves_neither_the_floor_nor_up(read):
    take = walker(seconds=8, stride=0.0)
    fall = turn("y", -np.interp(np.arange(241), [40, 70], [0, 100]))
    p = {name: np.einsum("nij,nj->ni", fall, p) for name, p in take.p.items()}
    take = replace(take, p=p, R={name: fall @ R for name, R in take.R.items()})
    take = lifted(take, 0.02 - np.min([p[name][:, 2] for name in (*LIMB_POINTS, "left_toe")], axis=0))
    clip = read(take.moved(Y_UP).rebased())
    assert clip.layout.up == "y" and not clip.floor.any()
    assert_is(clip, take, turns=["pelvis", "left_foot", "right_foot"])


def test_resampling_is_scipys_and_reading_at_a_rate_is_the_same(read):
    take = WITH_FINGERS.frames([0, *range(50, 121)])
    whole = read(take)
    for fps, first in ((50, 2), (7, 1)):
        clip, direct = whole.resampled(fps), read(take, fps=fps)
        np.testing.assert_allclose(clip.t * fps, np.arange(first, 71 * fps // 30 + 1))
        for name, R in whole.turns.items():
            expected = Slerp(whole.t, Rotation.from_matrix(R))(clip.t).as_matrix()
            np.testing.assert_allclose([clip.turns[name], direct.turns[name]], [expected] * 2, atol=1e-9)
        np.testing.assert_allclose(clip.points["head"][:, 0], np.interp(clip.t, whole.t, whole.points["head"][:, 0]))
        np.testing.assert_allclose(direct.hands["left"], clip.hands["left"], atol=1e-9)
    with pytest.raises(InputError, match="fps"):
        whole.resampled(0)


def test_a_saved_map_gives_the_same_clip_under_another_prefix(read, tmp_path):
    first = read(WALK.renamed(lambda name: f'rig:{name} "左"'))
    first.layout.save(tmp_path / "map.toml")
    known = BodyMap.load(tmp_path / "map.toml")
    assert known == first.layout
    assert_is(read(WALK.renamed(lambda name: f'other:{name} "左"'), known), WALK)
    assert 'knee rig:left_knee "左"' in describe_body(first)[2]


def test_one_joint_in_the_map_steers_the_rest(read):
    assert read(WALK, BodyMap(joints={"left_knee": "right_knee"})).layout.joints["left_wrist"] == "right_wrist"
    assert read(WALK, BodyMap(joints={"head": "head end"})).layout.joints["head"] == "head end"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("version = 2", "Upgrade"),
        ('up = "w"', "at up"),
        ("skip_frames = 500", "skips 500 frames"),
        ('joints.left_nee = "a"', "Did you mean 'left_knee'"),
        ('joints.head = "haed"', "Did you mean 'head'"),
        ('joints.left_toe = "neck"', "does not hang from"),
    ],
)
def test_a_bad_map_is_explained(read, tmp_path, text, complaint):
    (tmp_path / "map.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read(WALK.frames(slice(3)), BodyMap.load(tmp_path / "map.toml"))


def stretched(take, **factors):
    """Lengthen the bones that lead to the joints whose names end so."""
    p = {}
    for name, parent in take.parents.items():
        factor = factors.get(name.rpartition("_")[2], 1.0)
        p[name] = take.p[name] if parent is None else p[parent] + factor * (take.p[name] - take.p[parent])
    return replace(take, p=p)


def limbs_of(clip):
    return [clip.layout.joints[part] for part in LIMB_POINTS]


OGRE = stretched(WALK, knee=0.75, ankle=0.8, shoulder=3.2, elbow=1.55, wrist=2.4, chest=1.8, collar=2.4)


def test_a_drawn_character_is_read_by_its_names_and_never_stood_on_its_hands(read):
    clip = read(OGRE)
    assert limbs_of(clip) == LIMB_POINTS and clip.layout.up == "z" and "by their names" in clip.notes[0]
    with pytest.raises(InputError, match="not a person"):
        read(OGRE.anonymous())


def test_a_depth_cameras_skeleton_with_one_trunk_joint_no_feet_and_knees_that_bend_the_wrong_way(read):
    take = stretched(walker(stride=0.0), elbow=0.8, wrist=1.35, knee=0.8, ankle=0.8)
    take = take.without("spine", "chest", "left_collar", "right_collar", "left_toe end", "right_toe end")
    take = take.without("left_toe", "right_toe")
    forward, p = take.R["pelvis"][:, :, 0], dict(take.p)
    for side in SIDES:
        p[f"{side}_knee"] = p[f"{side}_knee"] - 0.02 * forward
    take = replace(take, p=p | {"pelvis": p["pelvis"] + [0, 0, 0.25]})
    assert limbs_of(read(take)) == LIMB_POINTS
    np.testing.assert_allclose(read(take.anonymous()).points["left_wrist"][:, :2], p["left_wrist"][:, :2], atol=1e-4)


def test_a_finger_is_not_taken_for_a_wrist_that_never_bends(read):
    take = stretched(WALK.frames(slice(10)), wrist=0.8)
    for side in SIDES:
        take = take.without(f"{side}_wrist end").chain(f"{side}_index", f"{side}_wrist", (0, 0, -0.04), (0, 0, 0))
    assert limbs_of(read(take)) == LIMB_POINTS


def on_all_fours(take):
    take, bow = take.frames(slice(10)), turn("y", 90)[0]
    p = {name: (p - take.p["pelvis"]) @ bow.T + take.p["pelvis"] for name, p in take.p.items()}
    for side in SIDES:
        for top, parts in (("hip", ("knee", "ankle", "toe", "toe end")), ("shoulder", ("elbow", "wrist", "wrist end"))):
            shift = p[f"{side}_{top}"] - take.p[f"{side}_{top}"]
            p |= {f"{side}_{part}": take.p[f"{side}_{part}"] + shift for part in parts}
    return replace(take, p=p)


def test_a_person_may_stay_on_all_fours(read):
    assert limbs_of(read(on_all_fours(WALK))) == LIMB_POINTS


def only(take, *names):
    return take.without(*(name for name in take.parents if not any(part in name for part in names)))


def dog():
    take = only(WALK, "pelvis").added("withers", "pelvis", WALK.p["pelvis"] + WALK.R["pelvis"] @ [1.3, 0, 0])
    for end in ("pelvis", "withers"):
        for y in (0.12, -0.12):
            take = take.chain(f"{end}{y}_", end, (0, y, 0), (0.1, 0, -0.4), (-0.1, 0, -0.4), (0.05, 0, -0.1))
    return take


@pytest.mark.parametrize(
    "take",
    [
        dog(),
        only(WALK, "pelvis"),
        only(WALK, "pelvis").chain("snake", "pelvis", *[(0.1, 0, 0)] * 30),
        only(WALK, "pelvis", "hip", "knee", "ankle", "toe"),
        only(WITH_FINGERS, "left_wrist", *(f"left_{finger}" for finger in FINGER_BASES)),
        WALK.moved(scale=0.0),
        on_all_fours(stretched(WALK, spine=2.5, chest=2.5, elbow=1.3, wrist=1.3)),
        only(WALK, "pelvis").chain("rod", "pelvis", (0.1, 0, 0), (0.1, 0, 0), (0.1, 0, 0)),
    ],
    ids=["dog", "prop", "snake", "legs", "hand", "point", "beast with a person's names", "rod"],
)
def test_what_is_not_a_person_is_refused(read, take):
    with pytest.raises(InputError, match=r"lines 1 to \d+: this skeleton is not a person"):
        read(take)


# The Daz clip blends out of its T-pose over four frames.
REAL = {  # Up, the unit where it is known, inserted frames, and the left hip, shoulder and wrist.
    "cmu_01_01_jumps": ("y", 0.05644, 1, "LeftUpLeg LeftArm LeftHand"),
    "cmu_02_03_run_asf": ("y", 0.05644, 0, "lfemur lhumerus lhand"),
    "cmu_02_06_bend_lift_asf": ("y", 0.05644, 0, "lfemur lhumerus lhand"),
    "cmu_05_20_dance_daz": ("y", 0.01, 4, "lThigh lShldr lHand"),
    "cmu_12_01_walk": ("y", 0.05644, 1, "LeftUpLeg LeftArm LeftHand"),
    "cmu_131_01_walk_stop_max": ("y", 0.05644, 0, "LeftHip LeftShoulder LeftWrist"),
    "deepmimic_getup_faceup": ("y", 1.0, 0, "left_hip left_shoulder left_wrist"),
    "fair_wave_hello": ("z", 0.85 / 20.3, 0, "LeftUpLeg LeftArm LeftHand"),
    "rokoko_dance_mixamo": ("y", 0.01, 0, "LeftUpLeg LeftArm LeftHand"),
    "xsens_boxing": ("y", 0.01, 0, "LeftHip LeftShoulder LeftWrist"),
}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("name", REAL)
def test_real_clips_are_read_as_their_sources_describe_them(data, name):
    up, unit_m, inserted, joints = REAL[name]
    clip = read_body_clip(data / "mocap" / f"{name}.bvh", fps=30)
    layout = clip.layout
    assert (layout.up, layout.unit_m, layout.skip_frames) == (up, pytest.approx(unit_m, rel=0.01), inserted)
    assert [layout.joints[f"left_{part}"] for part in ("hip", "shoulder", "wrist")] == joints.split()
    assert clip.floor.any() == name.startswith("rokoko")


@pytest.mark.slow_after_first
@pytest.mark.parametrize("name", REAL)
def test_a_real_clip_in_disguise_is_the_same_clip(data, read, name):
    path = data / "mocap" / f"{name}.bvh"
    take = take_of(path, step=path.stat().st_size // 150_000 + 1).frames(slice(1, None))
    plain = read(take)
    joints = plain.layout.joints
    for part in ("left_knee", "right_knee", "left_wrist", "right_wrist"):
        take = take.split(joints[part], f"twist {part}")
    clip = read(take.moved(Y_UP if plain.layout.up == "z" else Y_UP.T).rebased().anonymous(), orders=ORDERS)
    for part in LIMB_POINTS:
        bone = take.p[joints[part]] - take.p[joints["left_hip"]]
        found = clip.points[part] - clip.points["left_hip"]
        np.testing.assert_allclose(
            found, plain.layout.unit_m * bone @ (Y_UP if plain.layout.up == "y" else np.eye(3)), atol=1e-4
        )
    for part, R in plain.turns.items():
        # With no zero pose to go by, a hand without fingers is rolled to its average.
        apart = degrees_apart(clip.turns[part], R)
        if part in ("pelvis", "chest", "head"):  # And these are upright when the person stands tall, not at rest.
            assert np.ptp(apart) < 5 and apart.max() < (35 if part == "head" else 25), part
        else:
            assert apart.max() < (60 if part.endswith("hand") else 5), part


def test_a_robot_follows_a_person_who_never_stands_only_once_up_is_named(tmp_path):
    take = walker(seconds=2, stride=0.0)
    lying = turn("y", np.full(61, -90.0))
    p = {name: np.einsum("nij,nj->ni", lying, p) for name, p in take.p.items()}
    p = {name: at + np.array([0.9, 0.0, 0.1]) for name, at in p.items()}  # On the floor, with the hips at the origin.
    path = replace(take, p=p, R={name: lying @ R for name, R in take.R.items()}).save(tmp_path / "lying.bvh")
    with pytest.raises(InputError, match=r"which way is up.*input\.up"):
        open_recording(path, Rig.load("nero-revo2"))
    assert open_recording(path, Rig.load("nero-revo2", ["input.up=z"])).source.spec.has_pose
    standing = take.moved(Y_UP).rebased().save(tmp_path / "standing.bvh")
    assert open_recording(standing, Rig.load("nero-revo2")).source.spec.has_pose
