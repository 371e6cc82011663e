from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pytest
import trimesh

from kinecho.base.errors import InputError
from kinecho.human.body.floor import find_floor
from kinecho.human.formats.body_clips import read_body_clip, read_body_to_follow
from kinecho.kinematics.kernels import least_gap
from kinecho.retarget.body.person import PELVIS, Person
from kinecho.retarget.body.quality import body_quality
from kinecho.retarget.body.retargeter import BodyRetargeter
from kinecho.retarget.body.terrain_axes import in_clips_world
from kinecho.retarget.body.terrain_scene import scene_on
from kinecho.retarget.motion import Motion
from kinecho.retarget.terrain import Terrain
from kinecho.robots.catalog import load_robot
from kinecho.sim.scenery.terrain_files import read_terrain
from support.bodies import LEG_M, acted, ease, play, times
from support.ground import box, clasping, hanging, lowering, on_all_fours, play_on, raised, stepping
from support.skeletons import SIDES, degrees_apart, take_of, turn

G1_XML = load_robot("g1").description.xml
RISES = [0, 0, 0.17, 0.34, 0.51, 0.51]
STAIRS = Terrain((box((0.55, 3), 0.17), box((0.87, 3), 0.34), box((1.19, 3), 0.51)))
SOLE = [(0.12, 0.03, -0.035), (0.12, -0.03, -0.035), (-0.05, 0.025, -0.035), (-0.05, -0.025, -0.035)]


@cache
def g1(method=None):
    return BodyRetargeter("g1", method=method)


def judged(clip, motion):
    return body_quality(g1().floating, clip, motion)


def bears(motion, part):
    return motion.contacts[:, motion.contact_names.index(part)]


def cut(clip, start_s, end_s):
    return clip.at(clip.t[(start_s <= clip.t) & (clip.t <= end_s)])


def stance_gaps(played, motion):
    """Cast MuJoCo's rays down from each standing sole's corners, and return the shortest for each frame."""
    data = mujoco.MjData(played.model)
    data.qpos[2] = -100.0  # The robot is out of the rays' way.
    mujoco.mj_forward(played.model, data)
    down, hit = np.array([0.0, 0.0, -1.0]), np.zeros(1, np.int32)
    return np.array(
        [
            min(mujoco.mj_ray(played.model, data, p - 0.02 * down, down, None, 1, -1, hit) - 0.02 for p in corners)
            for side in SIDES
            for corners in played.at(f"{side}_ankle_roll_link", SOLE)[bears(motion, f"{side}_foot")]
        ]
    )


def test_stairs_are_inferred_at_the_robots_size_and_borne_on():
    clip = stepping(RISES)
    motion = g1().retarget(clip)
    scale = g1().floating.leg_m / LEG_M
    tops = sorted({round(corners[:, 2].max(), 4) for corners in motion.terrain.solids})
    np.testing.assert_allclose(tops, scale * np.array([0.17, 0.34, 0.51]), atol=0.003)
    played = play_on(G1_XML, motion, motion.terrain.solids)
    assert played.sunk.max() < 0.003 and np.quantile(stance_gaps(played, motion), 0.9) < 0.003
    quality = judged(clip, motion)
    assert quality.keep and "inferred from where the person bears weight" in quality.review.notes[-1]

    flattened = replace(motion, root_pos=motion.root_pos * (1, 1, 0) + (0, 0, motion.root_pos[0, 2]), terrain=None)
    assert any("climbs" in cause for cause in judged(clip, flattened).causes)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["frame", "smooth"])
def test_the_other_methods_keep_the_height_too(method):
    motion = g1(method).retarget(stepping(RISES))
    assert motion.terrain.top_m == pytest.approx(0.51 * g1().floating.leg_m / LEG_M, abs=0.003)
    assert motion.root_pos[-1, 2] - motion.root_pos[0, 2] == pytest.approx(motion.terrain.top_m, abs=0.04)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("scale_terrain", [False, True])
def test_a_given_terrain_is_met_where_it_is(scale_terrain):
    clip = stepping(RISES)
    motion = g1().retarget(clip, terrain=STAIRS, scale_terrain=scale_terrain)
    solids = [corners * (g1().floating.leg_m / LEG_M if scale_terrain else 1.0) for corners in STAIRS.solids]
    np.testing.assert_allclose(motion.terrain.solids, solids)
    played = play_on(G1_XML, motion, solids)
    assert played.sunk.max() < 0.003 and np.quantile(stance_gaps(played, motion), 0.9) < 0.003
    assert judged(clip, motion).keep


@pytest.mark.slow
def test_a_terrain_that_is_elsewhere_is_rejected_and_one_in_the_clips_axes_is_found():
    clip = stepping(RISES)
    beside = Terrain(tuple(corners + np.array([0, 5, 0]) for corners in STAIRS.solids))
    assert any("off the floor" in cause for cause in judged(clip, g1().retarget(clip, terrain=beside)).causes)
    with pytest.raises(InputError, match="only a flat floor"):
        g1().retarget(clip, terrain=STAIRS, live=True)

    clip = replace(clip, layout=clip.layout.model_copy(update={"up": "y", "unit_m": 0.01}))
    found, notes = in_clips_world(Terrain(tuple(100 * corners[:, [1, 2, 0]] for corners in STAIRS.solids)), clip)
    np.testing.assert_allclose(found.solids, STAIRS.solids, atol=1e-12)
    assert "y up" in notes[0] and in_clips_world(STAIRS, clip) == (STAIRS, [])


@pytest.mark.slow
def test_a_slope_is_inferred_as_one_and_the_soles_lie_on_it():
    motion = g1().retarget(stepping([0.1 + 0.08 * i for i in range(7)], 0.4, foot_pitch=-np.degrees(np.arctan(0.2))))
    _, gradients = motion.terrain.ground(motion.root_pos[20:-20])
    floating = g1().floating
    np.testing.assert_allclose(gradients - (0.2 * floating.leg_m / floating.stride_m, 0), 0, atol=0.01)
    played = play_on(G1_XML, motion, motion.terrain.solids)
    assert played.sunk.max() < 0.003
    soles = played.at("left_ankle_roll_link", SOLE)[bears(motion, "left_foot")]
    assert np.median((soles[..., 2] - motion.terrain.heights(soles)).max(axis=1)) < 0.005


@pytest.mark.slow
def test_a_seat_is_inferred_under_one_who_sits_but_not_under_one_who_squats_or_holds_a_foot_up():
    clip = lowering(back_m=0.42, lean=0)
    motion = g1().retarget(clip)
    (seat,) = motion.terrain.solids
    assert bears(motion, "seat")[-1] and judged(clip, motion).keep
    assert play_on(G1_XML, motion, [seat]).sunk.max() < 0.003
    assert play_on(G1_XML, motion, [seat + np.array([0, 0, 0.03])]).sunk[-1] > 0.0

    assert g1().retarget(lowering(back_m=0.2, lean=45)).terrain is None
    t = times(2)
    assert g1().retarget(acted(t, left_thigh=turn("y", -80 * ease(t, 0.2, 0.8)), left_shin=np.eye(3))).terrain is None


def test_hands_that_bear_weight_stay_put_and_sliding_ones_are_rejected():
    clip = on_all_fours()

    def slide_cm_s(motion):
        played = play(G1_XML, motion)
        hands = [played.at(f"{side}_wrist_yaw_link", np.outer(np.linspace(0, 0.16, 33), (1, 0, 0))) for side in SIDES]
        assert played.sunk.max() < 0.003
        return 3000 * np.linalg.norm(np.diff(hands, axis=1)[..., :2], axis=-1).min(axis=-1).mean()

    held, free = g1().retarget(clip), g1().retarget(clip, live=True)
    assert bears(held, "left_hand").all() and held.terrain is None
    assert slide_cm_s(held) < 1.0 < 4.0 < slide_cm_s(free)
    assert judged(clip, held).figures["contact_gap_cm"] < 0.5
    drawn_along = replace(held, root_pos=held.root_pos + np.outer(held.t, (0.2, 0, 0)), contacts=None)
    assert any(cause.startswith("hands that bear weight slide") for cause in judged(clip, drawn_along).causes)


@pytest.mark.slow
def test_hands_that_meet_on_the_person_meet_on_the_robot():
    clip = clasping(0.1)
    met, free = g1().retarget(clip), g1().retarget(clip, live=True)
    assert bears(met, "hand_to_hand")[-1] and not bears(g1().retarget(clasping(0.3)), "hand_to_hand").any()
    assert judged(clip, met).figures["hands_apart_cm"] < 0.5 and play(G1_XML, met).overlap.max() < 0.003
    assert judged(clip, free).figures["hands_apart_cm"] > 1.5


@pytest.mark.parametrize(
    ("clip", "drift_m_s", "drifts"),
    [
        (stepping(RISES), 0.0, False),
        (stepping([0.08 * i for i in range(7)], 0.4), 0.0, False),
        (stepping([0] * 7), 0.08, True),  # As from video: the feet rise while they stand.
        (stepping([0.012 * i for i in range(14)]), 0.0, True),  # As from a suit: a little at each step.
        (stepping([0, 0, 0.1, 0.1, 0.2, 0.2], tread_m=0.0), 0.0, True),  # One place at three heights.
        (stepping([0, 0, 0.05, 0.05, 0.1, 0.1]), 0.0, True),  # As through the jumps in a video.
        (stepping([0.02 * (i // 2 % 2) for i in range(60)] + [0.12] * 4), 0.0, False),  # A step, after much noise.
        (cut(stepping([0, 0, 0.3, 0.3]), 0.0, 1.0), 0.0, False),  # One foot steps up, and neither rests twice.
        (cut(stepping([0, 0, 0.3, 0.3, 0.3, 0.3]), 0.5, 3.4), 0.0, False),
        (hanging(), 0.0, False),
    ],
)
def test_drift_is_told_from_climbing(clip, drift_m_s, drifts):
    person = Person.of(replace(clip, floor=-drift_m_s * clip.t))
    others = person.undersides()[..., 2].min(axis=1)
    assert find_floor(person.sole_ends(), others, person.points[:, PELVIS], 1 / 30, 1.0).drifts == drifts


def test_a_treadmills_drift_is_found_though_no_foot_ever_rests():
    clip = stepping([0] * 9)
    belt = np.outer(clip.t, (-1.5, 0.0, 0.03))
    person = Person.of(replace(clip, points={name: p + belt for name, p in clip.points.items()}))
    others = person.undersides()[..., 2].min(axis=1)
    assert find_floor(person.sole_ends(), others, person.points[:, PELVIS], 1 / 30, 1.0).drifts


def test_a_hang_is_rejected_however_brief_and_a_leap_as_long_is_kept():
    assert any("without falling" in cause for cause in judged(hanging(), g1().retarget(hanging())).causes)
    t = times(2.4)
    leap = raised(t, np.maximum(0.5 * 9.81 * (0.4**2 - (t - 1.2) ** 2), 0.0))
    figures = judged(leap, g1().retarget(leap)).figures
    assert figures["airborne_s"] > 0.7 and figures["hanging_s"] == 0.0


@pytest.mark.slow
def test_one_missing_step_of_a_long_walk_is_rejected():
    clip = stepping([0] * 9 + [0.17] + [0] * 4)
    quality = judged(clip, g1().retarget(clip, terrain=Terrain((box((9, 10), 0.17),))))
    assert [cause.partition(",")[0] for cause in quality.causes] == ["a foot that bears weight stands on nothing"]
    assert quality.figures["foot_in_air_cm"] == pytest.approx(17.0, abs=1.0)


def test_a_hand_stays_put_while_its_wrist_bends():
    clip = on_all_fours()
    for side in SIDES:  # The fingers are raised, so that the forearm's end is lowest.
        clip.turns[f"{side}_hand"] = turn("z", 35 * np.sin(6 * clip.t)) @ turn("y", np.full(len(clip.t), -115.0))
    played = play(G1_XML, g1().retarget(clip))
    hand = played.at("left_wrist_yaw_link", np.outer(np.linspace(0, 0.16, 33), (1, 0, 0)))
    assert 3000 * np.linalg.norm(np.diff(hand, axis=0)[..., :2], axis=-1).min(axis=-1).mean() < 1.0


def test_the_solvers_scene_measures_what_the_plain_one_does():
    rng = np.random.default_rng(0)
    terrain = Terrain(tuple(rng.normal(rng.uniform(-1, 1, 3), 0.08, (6, 3)) for _ in range(7)))
    collisions = g1().floating.collisions(floor=True, links=False)
    quick, plain = scene_on(terrain, collisions), terrain.added_to(collisions)
    for q in g1().floating.rest + np.pad(rng.uniform((-1, -1, 0.1), 1, (20, 3)) * (1, 1, 0.4), ((0, 0), (29, 4))):
        assert least_gap(quick, q, 9.0, q[:0]) == pytest.approx((plain.distances(q) - plain.margins).min(), abs=1e-6)


def arch():
    """One closed part that is not convex: a slab on two legs, with a step at its foot."""
    filled = np.zeros((5, 1, 4), bool)
    filled[0, 0, 0] = filled[1] = filled[4] = filled[1:, 0, 3] = True
    cubes = [trimesh.creation.box(bounds=0.2 * np.array([at, at + 1])) for at in np.argwhere(filled)]
    mesh = trimesh.util.concatenate(cubes)
    across = np.abs(mesh.face_normals).argmax(axis=1)
    squares = np.floor(mesh.triangles_center / 0.2 + 0.5 * np.eye(3)[across])
    _, square, count = np.unique(np.c_[squares, across], axis=0, return_inverse=True, return_counts=True)
    mesh.update_faces(count[square] == 2)  # The walls between cubes go.
    return mesh


@pytest.mark.slow
@pytest.mark.parametrize("name", ["arch.obj", "arch.stl", "inside-out.ply", "arch.xml"])
def test_a_terrains_file_keeps_its_steps_and_its_hollows(tmp_path, name):
    if name.endswith("xml"):
        boxes = ["0.1 0.1 0.1", "0.1 0.1 0.1"], ["0.3 0.1 0.4", "0.1 0.1 0.4"], ["0.6 0.1 0.7", "0.4 0.1 0.1"]
        geoms = "".join(f'<geom type="box" pos="{pos}" size="{size}"/>' for pos, size in boxes)
        ball = '<body pos="0.6 0.1 0.1"><freejoint/><geom size="0.1"/></body>'
        (tmp_path / name).write_text(
            f'<mujoco><worldbody><geom type="plane" size="1 1 1"/>{geoms}{ball}</worldbody></mujoco>'
        )
    else:
        mesh = arch()
        if name.startswith("inside"):
            mesh.invert()
        mesh.export(tmp_path / name)
    terrain = read_terrain(tmp_path / name)
    points = np.array([(0.1, 0.1, 1), (0.3, 0.1, 1), (0.6, 0.1, 1), (0.6, 0.1, 0.3), (0.6, 0.3, 1)])
    np.testing.assert_allclose(terrain.heights(points), [0.2, 0.8, 0.8, 0.0, 0.0], atol=1e-6)
    assert min(obstacle.distances(points[3:4])[0] for obstacle in terrain.obstacles()) > 0.15


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("steps.txt", "", "no kind of terrain"),
        (
            "steps.xml",
            "<mujoco><worldbody><geom type='plane' size='1 1 1'/></worldbody></mujoco>",
            "nothing but a floor",
        ),
        ("steps.xml", "<mujoco><asset><mesh file='a.stl'/></asset></mujoco>", "is missing"),
    ],
)
def test_a_bad_terrain_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_terrain(tmp_path / name)


def test_a_motions_damaged_terrain_is_refused(tmp_path):
    for solid in (box((0, 1), np.nan), box((0, 0), 1.0), np.zeros((3, 3))):
        Motion(np.zeros(1), ["a"], np.zeros((1, 1)), terrain=Terrain((solid,))).save(tmp_path / "a.npz")
        with pytest.raises(InputError, match="a solid has"):
            Motion.load(tmp_path / "a.npz")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "top_m"), [("cmu_01_02_climb", 0.59), ("cmu_03_01_uneven", 0.18)])
def test_real_climbs_keep_their_height(data, name, top_m):
    clip = read_body_clip(data / "bodies" / f"{name}.bvh", fps=30)
    motion = g1().retarget(clip)
    assert motion.terrain.top_m == pytest.approx(top_m, abs=0.03) and judged(clip, motion).keep
    assert play_on(G1_XML, motion, motion.terrain.solids).sunk.max() < 0.005
    assert read_body_to_follow(data / "bodies" / f"{name}.bvh", None, "up").floor.any()  # Live, the floor is flat.


@pytest.mark.slow
def test_a_real_climb_stays_on_its_boxes_and_no_dangling_foot_is_planted(data):
    clip = read_body_clip(data / "bodies/climb/joint_positions.npy", fps=30, input_fps=120)
    boxes = trimesh.load(data / "bodies/climb/multi_boxes.obj", force="mesh").split(only_watertight=False)
    motion = g1().retarget(clip, terrain=read_terrain(data / "bodies/climb/multi_boxes.obj"))
    played = play_on(G1_XML, motion, [part.vertices for part in boxes])
    assert played.sunk.max() < 0.003 and np.quantile(stance_gaps(played, motion), 0.99) < 0.01
    assert judged(clip, motion).keep


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cmu_02_06_bend_lift_asf", "cmu_05_20_dance_daz", "rokoko_dance_mixamo"])
def test_an_excerpt_has_the_trunk_of_its_whole_clip(data, tmp_path, name):
    take = take_of(data / "mocap" / f"{name}.bvh", step=4).frames(slice(1, None))
    take.save(tmp_path / "whole.bvh")
    whole = read_body_clip(tmp_path / "whole.bvh")
    for start in (30, 100, 170):
        take.frames(slice(start, start + 30)).save(tmp_path / "part.bvh")
        part = read_body_clip(tmp_path / "part.bvh")
        for name in ("pelvis", "chest"):
            assert degrees_apart(part.turns[name], whole.turns[name][start : start + 30]).max() < 0.1


@pytest.mark.slow
def test_large_hands_that_meet_are_not_pressed_into_each_other(tmp_path):
    spec = load_robot("g1").description.spec()
    for side in SIDES:
        spec.body(f"{side}_wrist_yaw_link").add_geom(
            type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(0.08, 0, 0), pos=(0.11, 0, 0), density=0
        )
    spec.compile()
    (tmp_path / "gloved.xml").write_text(spec.to_xml())
    robot = BodyRetargeter(tmp_path / "gloved.xml")
    clip = clasping(0.1)
    met, free = (body_quality(robot.floating, clip, robot.retarget(clip, live=live)).figures for live in (False, True))
    assert met["hands_apart_cm"] < 1.0
    assert met["jerk_mrad"] < free["jerk_mrad"] + 5.0 and met["limb_deg"] < free["limb_deg"] + 0.5
