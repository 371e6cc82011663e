"""An object in a humanoid's hands, and where a motion's object and terrain go: viewer, physics and trainers' files."""

from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh

import kinecho
from kinecho.balance.body import FreeBody
from kinecho.balance.choice import build_balance_controller
from kinecho.base.errors import InputError
from kinecho.batch.feasibility import check_feasibility
from kinecho.retarget.body.quality import body_quality
from kinecho.retarget.formats.writer import Writer
from kinecho.retarget.objects import Shape
from kinecho.robots.catalog import load_robot
from kinecho.ui.viewer.motion import MotionClip
from support.bodies import ease, play, times
from support.ground import ANKLE_M, box, play_on, reaching
from support.skeletons import turn

pytestmark = pytest.mark.slow
WIDTH_M = 0.7
T = times(3.0)
PATH = np.column_stack([0.4 + 0 * T, 0 * T, 1.05 + 0.2 * ease(T, 1.2, 2.4)])


def lifting(width_m=WIDTH_M):
    """A person who closes their hands on the sides of a box, and lifts it."""
    apart = width_m / 2 + 0.02 + 0.14 * (1 - ease(T, 0.2, 0.8))
    wrists = [PATH + np.outer(apart, (0, y, 0)) - (0.1, 0, 0) for y in (1, -1)]
    clip = reaching(T, (0, 0, 0.92), [(0, 0.1, ANKLE_M), (0, -0.1, ANKLE_M)], wrists)
    for side in ("left", "right"):  # The palms lie flat on the box, with the fingers forward.
        clip.turns[f"{side}_hand"] = turn("y", np.full(len(T), -90.0))
        clip.points[f"{side}_hand"] = clip.points[f"{side}_wrist"] + (0.09, 0, 0)
    return clip


def crate(folder, size=(0.2, WIDTH_M, 0.2), path=PATH):
    trimesh.creation.box(size).export(folder / "box.obj")
    rows = np.column_stack([T[: len(path)], path, np.tile((1, 0, 0, 0), (len(path), 1))])
    np.savetxt(folder / "box.csv", rows, "%.5f", ",", header="t,x,y,z,qw,qx,qy,qz", comments="")
    return kinecho.read_object(folder / "box.obj", folder / "box.csv")


@pytest.fixture(scope="module")
def g1():
    return kinecho.BodyRetargeter("g1")


@pytest.fixture(scope="module")
def held(g1, tmp_path_factory):
    return g1.retarget(lifting(), object=crate(tmp_path_factory.mktemp("crate")))


def test_the_hands_stay_on_the_sides_of_a_box_of_true_size(g1, held):
    def palms(motion):
        played = play(motion.texts["robot_xml"], motion)
        return np.stack([played.at(f"{side}_wrist_yaw_link", (0.1, 0, 0)) for side in ("left", "right")], axis=1)[
            T > 1.0
        ]

    on_box = palms(held) - held.object.poses[T > 1.0, None, :3]
    assert np.abs(on_box[..., 1] - (WIDTH_M / 2, -WIDTH_M / 2)).max() < 0.05  # The palm's point is inside the hand.
    assert np.ptp(on_box, axis=0).max() < 0.02 and np.abs(on_box[..., [0, 2]]).max() < 0.1
    assert np.abs(np.diff(palms(g1.retarget(lifting()))[..., 1])).max() < WIDTH_M - 0.1
    assert body_quality(g1.floating, lifting(), held).causes == []


def test_each_fault_with_an_object_is_rejected_with_its_cause(g1, held, tmp_path):
    def causes(motion):
        return " ".join(body_quality(g1.floating, lifting(), motion).causes)

    assert "from where the person's holds" in causes(replace(g1.retarget(lifting()), object=held.object))
    swallowed = replace(held.object, poses=np.hstack([held.root_pos, held.root_wxyz]), holds=None)
    assert "inside the object" in causes(replace(held, object=swallowed))
    assert "no hand holds" in causes(g1.retarget(lifting(), object=crate(tmp_path, path=PATH + np.array([2, 0, 0]))))


def test_the_robot_keeps_out_of_a_box_that_is_deep_enough_to_meet_its_trunk(g1, tmp_path):
    size = (0.56, WIDTH_M, 0.2)
    motion = g1.retarget(lifting(), object=crate(tmp_path, size=size))
    last = motion.resampled(1)
    corners = last.object.to_world(np.tile(last.object.shape.vertices, (len(last.t), 1, 1)))[-1]
    assert play_on(motion.texts["robot_xml"], last, [corners]).sunk[-1] < 0.003
    assert play_on(motion.texts["robot_xml"], g1.retarget(lifting()).resampled(1), [corners]).sunk[-1] > 0.02
    assert body_quality(g1.floating, lifting(), motion).figures["object_gap_cm"] < 5.0


def test_a_scans_stray_faces_put_nothing_inside_it():
    mesh = trimesh.creation.icosphere(4, 0.2)
    faces = np.where(np.arange(len(mesh.faces))[:, None] % 40, mesh.faces, mesh.faces[:, ::-1])
    points = np.random.default_rng(0).uniform(-0.3, 0.3, (2000, 3))
    exact = np.linalg.norm(points, axis=1) - 0.2
    found, _ = Shape(mesh.vertices, faces).distances(points)
    assert np.abs(found - exact)[exact > 0.0].max() < 0.005 and np.quantile(np.abs(found - exact), 0.99) < 0.005


def test_an_objects_pieces_cover_it_and_leave_its_hollow_open():
    ring = trimesh.creation.torus(0.3, 0.04)
    pieces = kinecho.Terrain(Shape(ring.vertices, ring.faces).convex_pieces).obstacles()
    distances = np.min([piece.distances(np.vstack([(0, 0, 0), ring.vertices])) for piece in pieces], axis=0)
    assert distances[0] > 0.2 and distances[1:].max() < 0.015


def test_an_object_rises_with_a_person_who_starts_on_a_given_platform(g1, tmp_path):
    clip = replace(lifting(), level_m=0.5)
    moving = crate(tmp_path, path=PATH + np.array([0.0, 0.0, 0.5]))
    motion = g1.retarget(clip, terrain=kinecho.Terrain((box((-1, 1), 0.5),)), object=moving)
    np.testing.assert_allclose(motion.object.poses, moving.poses, atol=0.01)


def test_what_rests_on_the_floor_still_does(g1, tmp_path):
    motion = g1.retarget(lifting(), object=crate(tmp_path, path=np.tile((1.0, 0.0, 0.1), (len(T), 1))))
    np.testing.assert_allclose(motion.object.poses[:, 2], 0.1, atol=1e-6)


def test_poses_that_end_early_and_a_mesh_in_millimetres_are_refused(g1, tmp_path):
    with pytest.raises(InputError, match=r"to 1\.0 s, and the clip to 3\.0 s"):
        g1.retarget(lifting(), object=crate(tmp_path, path=PATH[:31]))
    with pytest.raises(InputError, match="in metres"):
        crate(tmp_path, size=(200, 700, 200))


def test_a_stored_motion_opens_with_its_object():
    stored = kinecho.Motion.load(Path(__file__).parents[1] / "formats/v1/motion-object.npz").object
    np.testing.assert_allclose(np.ptp(stored.shape.vertices, axis=0), (0.2, 0.7, 0.2), atol=1e-6)
    assert stored.poses.shape == (4, 7) and np.isnan(stored.holds[0]).all() and stored.holds[-1, 0, 1] > 0.35


def test_the_viewer_draws_the_object_and_the_terrain(held, tmp_path):
    replace(held, terrain=kinecho.Terrain((box((1, 2), 0.3),), is_inferred=True)).resampled(10).save(
        tmp_path / "held.npz"
    )
    clip = MotionClip(tmp_path / "held.npz")
    solids = clip.moment(30, collision=False).picture.solids
    np.testing.assert_allclose(solids["<object>", False][0][0, :7], held.object.poses[-1], atol=1e-6)
    assert ("<terrain>", False) in solids and clip.looks.meshes["<terrain>"].vertices[:, 2].max() == pytest.approx(0.3)
    assert any("up to 30 cm high" in sentence for sentence in clip.about().guesses)


def test_a_trainer_finds_both_beside_its_file(g1, held, tmp_path):
    writer = Writer("unitree", g1.humanoid.model, 30.0)
    writer.save(replace(held, terrain=kinecho.Terrain((box((1, 2), 0.3), box((2, 3), 0.5)))), tmp_path / "a.csv")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "a.csv.terrain.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    down = np.array([0.0, 0.0, -1.0])
    drops = [
        mujoco.mj_ray(model, data, np.array([x, 0, 1.0]), down, None, 1, -1, np.zeros(1, np.int32)) for x in (1.5, 2.4)
    ]
    assert drops == pytest.approx([0.7, 0.5], abs=1e-5)
    assert trimesh.load(tmp_path / "a.csv.terrain.obj", force="mesh").volume == pytest.approx(1.2 * 0.8)
    again = kinecho.read_object(tmp_path / "a.csv.object.obj", tmp_path / "a.csv.object.tsv")
    np.testing.assert_allclose(again.poses, held.object.poses, atol=1e-5)
    writer.save(replace(held, object=None), tmp_path / "a.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_under_physics_the_robot_stands_on_its_terrain(g1):
    standing = g1.retarget(reaching(times(1.0), (0, 0, 0.92), [(0, 0.1, ANKLE_M), (0, -0.1, ANKLE_M)]))
    raised = replace(standing, root_pos=standing.root_pos + np.array([0.0, 0.0, 0.4]))
    body = FreeBody(load_robot("g1"))
    controller, _ = build_balance_controller(body, None, None, real_time=False)
    played = check_feasibility(replace(raised, terrain=kinecho.Terrain((box((-1, 1), 0.4),))), body, controller, "")
    assert played.causes == [] and played.figures["height_error_m"] < 0.02 and played.motion.terrain.top_m == 0.4
    assert check_feasibility(raised, body, controller, "").causes


def test_a_controller_is_told_the_height_over_the_step_and_not_over_the_floor_under_a_lifted_foot(g1):
    t = times(0.3)
    standing = g1.retarget(reaching(t, (0, 0.08, 0.92), [(0, 0.1, ANKLE_M), (0, -0.15, ANKLE_M + 0.15)]))
    step = kinecho.Terrain((box((-1, 1), 0.4, y=(0.0, 1.0)),))
    raised = replace(standing, root_pos=standing.root_pos + np.array([0.0, 0.0, 0.4]), terrain=step)
    body = FreeBody(load_robot("g1"))
    controller, _ = build_balance_controller(body, None, None, real_time=False)
    on_floor, on_step = (check_feasibility(x, body, controller, "").motion.root_pos[:4] for x in (standing, raised))
    np.testing.assert_allclose(on_step - on_floor, np.tile((0, 0, 0.4), (4, 1)), atol=0.005)
