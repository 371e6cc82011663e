"""A scene's shapes as the guard's obstacles, judged by MuJoCo's own distances."""

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from kinecho.control.guard import Guard
from kinecho.kinematics.collisions import Capsule, Collisions, Pair
from kinecho.kinematics.description import Description
from kinecho.kinematics.kernels import least_gap
from kinecho.kinematics.model import Model
from kinecho.sim.scenery.pieces import MAX_VERTICES, hull_obstacle
from kinecho.sim.scenery.reading import open_scene, read_furnishing
from support.scenes import BIN_WALLS, least_distance, rig_in, words, write_scene

KINDS = ["plane", "box", "sphere", "cylinder", "ellipsoid", "capsule", "mesh"]
PROBE = '<body name="probe"><freejoint/><geom name="probe" type="capsule" size="0.02 0.06"/></body>'


def random_geom(kind, rng, xyz, name="it"):
    """Return a geom of any size and turn, and the asset that it needs."""
    place = f'name="{name}" type="{kind}" pos="{words(xyz)}" euler="{words(rng.uniform(-180, 180, 3))}"'
    if kind != "mesh":
        return f'<geom {place} size="{words(rng.uniform(0.01, 0.1, 3))}"/>', ""
    points = rng.uniform(-0.1, 0.1, (rng.integers(4, 30), 3))
    return f'<geom {place} mesh="{name}"/>', f'<mesh name="{name}" vertex="{words(points)}"/>'


def furnishing_of(xml):
    description = Description("a scene", xml)
    return read_furnishing(open_scene(description), description)


def distances_to(obstacles, points):
    return np.min([obstacle.distances(points) for obstacle in obstacles], axis=0)


@pytest.mark.parametrize("kind", KINDS)
def test_a_capsules_distance_from_each_kind_of_shape_is_mujocos(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    probe = Model(Description("a probe", f"<mujoco><worldbody>{PROBE}</worldbody></mujoco>"))
    capsule = Capsule("probe", (0.0, 0.0, -0.06), (0.0, 0.0, 0.06), 0.02)
    apart = overlapping = 0
    for _ in range(4):
        geom, asset = random_geom(kind, rng, rng.uniform(-0.05, 0.05, 3))
        xml = f"<mujoco><asset>{asset}</asset><worldbody>{geom}%s</worldbody></mujoco>"
        collisions = Collisions(probe, [capsule, *furnishing_of(xml % "").obstacles], [Pair(0, 1, 0.0)])
        model = mujoco.MjModel.from_xml_string(xml % PROBE)
        data = mujoco.MjData(model)
        for turn in Rotation.random(60, rng).as_quat(scalar_first=True):
            data.qpos[:] = [*rng.uniform(-0.14, 0.14, 3), *turn]
            mujoco.mj_kinematics(model, data)
            expected = mujoco.mj_geomDistance(model, data, 0, 1, 1.0, None)
            (ours,) = collisions.distances(data.qpos.copy())
            if expected > 1e-3:
                assert ours == pytest.approx(expected, abs=1e-4)  # MuJoCo's own search stops about this near.
                apart += 1
            elif expected < -1e-3:
                assert ours < 0.0
                overlapping += 1
    assert apart > 50 and overlapping > 10


def test_a_fine_mesh_is_held_by_few_vertices_and_grows_little():
    points = trimesh.creation.icosphere(4, 0.05).vertices * (1.0, 1.0, 2.0)
    hull = hull_obstacle("egg", points)
    assert len(hull.vertices) <= MAX_VERTICES < len(points)
    assert -0.004 < hull.distances(points).min() <= hull.distances(points).max() <= 0.0


def test_a_height_field_is_covered_and_its_valleys_stay_open():
    x, y = np.meshgrid(np.linspace(0, 6, 12), np.linspace(0, 3, 9))
    field = f'<hfield name="a" nrow="9" ncol="12" size="0.3 0.2 0.1 0.02" elevation="{words(np.sin(x) * np.cos(y))}"/>'
    xml = (
        f'<mujoco><asset>{field}</asset><worldbody><geom type="hfield" hfield="a" euler="0 0 30"/></worldbody></mujoco>'
    )
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    points = np.random.default_rng(0).uniform(-0.14, 0.14, (200, 3))
    for point in points:
        point[2] = 1.0
        point[2] -= mujoco.mj_rayHfield(model, data, 0, point, np.array([0.0, 0.0, -1.0]))
    obstacles = furnishing_of(xml).obstacles
    assert distances_to(obstacles, points).max() < 1e-6
    assert distances_to(obstacles, np.add(points, (0.0, 0.0, 0.012))).min() > 0.0


def test_a_bin_that_is_only_drawn_is_felt_and_stays_hollow(tmp_path):
    path = write_scene(tmp_path, '<geom name="bin" type="mesh" mesh="bin" contype="0" conaffinity="0"/>')
    description = Description.read(path)
    furnishing = read_furnishing(open_scene(description), description)
    rng = np.random.default_rng(0)
    surface, _ = trimesh.sample.sample_surface(trimesh.load(tmp_path / "meshes" / "bin.obj"), 500, seed=0)
    assert distances_to(furnishing.obstacles, surface).max() < 1e-5
    assert distances_to(furnishing.obstacles, rng.uniform((-0.135, -0.135, 0.025), 0.135, (500, 3))).min() > 0.0
    assert "'bin'" in furnishing.notes[0]


def test_a_drawn_shape_needs_no_obstacle_where_solids_stand_for_it(tmp_path):
    boards = "".join(f'<geom type="box" pos="{words(c)}" size="{words(h)}" group="3"/>' for c, h in BIN_WALLS)
    looks = '<geom type="mesh" mesh="bin" contype="0" conaffinity="0"/>'
    unseen = '<geom size="1" contype="0" conaffinity="0" rgba="0 0 0 0"/>'
    unseen += '<body mocap="true"><geom size="1" contype="0" conaffinity="0"/></body>'
    description = Description.read(write_scene(tmp_path, boards + looks + unseen))
    assert len(read_furnishing(open_scene(description), description).obstacles) == len(BIN_WALLS)


def clutter(folder, seed, count):
    """Return a Panda among shapes of every kind, none of which is near it at home."""
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0.9, 2 * np.pi - 0.9, count)
    places = np.c_[0.55 * np.cos(angles), 0.55 * np.sin(angles), rng.uniform(0.1, 0.9, count)]
    made = [random_geom(KINDS[1 + index % 6], rng, xyz, f"it{index}") for index, xyz in enumerate(places)]
    geoms, assets = map("".join, zip(*made, strict=True))
    wall = '<geom name="wall" type="plane" size="1 1 1" pos="0.65 0 0" zaxis="-1 0 0"/>'
    return rig_in(folder, geoms + wall, f"<asset>{assets}</asset>")


@pytest.mark.slow
def test_the_tree_of_bounds_hides_no_pair(tmp_path):
    rig = clutter(tmp_path, 0, 60)
    collisions = rig.collisions
    for q in np.random.default_rng(0).uniform(rig.limits.lower, rig.limits.upper, (40, len(rig.home))):
        gaps = collisions.distances(q) - collisions.margins
        near = collisions.distances(q, within_m=0.03) - collisions.margins
        np.testing.assert_allclose(near, np.minimum(gaps, 0.03), rtol=0, atol=1e-7)
        assert least_gap(collisions.scene, q, 0.05, np.zeros(0)) == pytest.approx(min(gaps.min(), 0.05), abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_guard_keeps_an_arm_at_full_speed_off_shapes_of_every_kind(tmp_path, seed):
    rig = clutter(tmp_path, seed, 12)
    guard = Guard(rig.limits, rig.home, rig.period_s, rig.collisions)
    path = []
    for request in np.random.default_rng(seed).uniform(rig.limits.lower, rig.limits.upper, (12, len(rig.home))):
        guard.place(rig.home)
        guard.request[:] = request
        path += [guard.step() for _ in range(40)]
    assert 0.002 < least_distance(rig, path[::2], rig.scenery.names) < 0.03
