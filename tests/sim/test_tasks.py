"""Tasks from other packages: the example, and the mistakes that an author can make."""

import itertools
import json
import tomllib
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import kinecho
from kinecho import Furniture, Goal, InputError, LooseObject, Region, Task
from kinecho.episodes.reader import Episode
from kinecho.policies.grasp.pickup import find_pickup
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.tasks import registry
from kinecho.sim.tasks.building import task_obstacles
from kinecho.sim.tasks.layout import TASK_FILE
from kinecho.ui.drawing.picture import SCALE, XYZ
from kinecho.ui.operator.scene import Scene
from kinecho.ui.viewer.take import TakeClip
from support.bench import load_rig
from support.recordings import save_clip

EXAMPLE = Path(__file__).parents[2] / "examples" / "07_add_a_task"
STORED = Path(__file__).parents[1] / "formats" / "v1"


@contextmanager
def installed(folder, points):
    """Register tasks as an installed package would, for as long as the block lasts."""
    info = folder / "some_tasks-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: some-tasks\nVersion: 1.0\n")
    lines = [f"{name} = {target}\n" for name, target in points.items()]
    (info / "entry_points.txt").write_text(f"[{registry.TASKS}]\n{''.join(lines)}")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.syspath_prepend(EXAMPLE)
        registry.find_task.cache_clear()
        yield
    registry.find_task.cache_clear()


def example_points():
    return tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"][registry.TASKS]


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """Two trials of the stored grasp at the example's task, the second cut short. The task is then uninstalled."""
    from kinecho.cli import main

    folder = tmp_path_factory.mktemp("takes")
    command = ["rollout", "nero-revo2", str(STORED / "grasp.npz"), "--set", "scene.task=block-on-mat"]
    command += ["--fast", "--trials", "1", "--record", str(folder)]
    with installed(tmp_path_factory.mktemp("site"), example_points()):
        main(command)
        main([*command, "--time-limit", "1"])
    return folder


@pytest.mark.slow
def test_the_examples_takes_are_a_success_and_a_failure_by_the_physics(takes):
    rows = kinecho.report(takes)["episodes"]
    assert [(row["outcome"], row["task_done"], row["stages"]) for row in rows] == [
        ("success", True, {"lifted": True, "placed": True}),
        ("failure", False, {"lifted": False, "placed": False}),
    ]
    *_, last = Episode(takes / "episode_00001.mcap").ticks()
    x, y, z = np.subtract(last.measured.objects["block"].xyz, load_rig().config.scene.table_xyz)
    assert max(abs(x), abs(y)) < 0.08
    assert z == pytest.approx(0.024, abs=0.001)  # The mat's thickness, and half the block.


def test_a_take_replays_and_is_drawn_where_its_task_is_not_installed(takes):
    with pytest.raises(InputError, match="no installed task is called 'block-on-mat'"):
        Rig.load("nero-revo2", ["scene.task=block-on-mat"])
    assert kinecho.replay(takes / "episode_00001.mcap").identical
    picture = TakeClip(takes / "episode_00002.mcap").moment(0, collision=False).picture
    assert any(np.allclose(row[SCALE], (0.08, 0.08, 0.002)) for row in np.vstack(picture.solids["box", False]))


def test_a_false_success_is_denied_where_the_task_is_not_installed(takes, tmp_path, cli):
    path = tmp_path / "episode_00002.mcap"
    path.write_bytes((takes / path.name).read_bytes())
    assert cli("label", path, "--outcome", "success")[0] == 0
    assert "the simulation says no to 'Put the block on the mat'" in json.dumps(kinecho.report(path))


def test_a_take_exports_where_its_task_is_not_installed(takes, tmp_path, cli):
    from kinecho.datasets.folder import read_manifest

    code, text = cli("export", takes / "episode_00001.mcap", "--to", "lerobot", "-o", tmp_path / "set")
    assert code == 0, text
    manifest = read_manifest(tmp_path / "set")
    assert (manifest["objects"], manifest["symmetries"]) == (["block"], {"block": "C1"})


@pytest.mark.slow
def test_a_retargeted_take_is_simulated_with_the_task_only_if_it_knows_its_objects(tmp_path, cli):
    clip = save_clip(tmp_path / "wave.npz", seconds=1.0, velocity=(0.0, 0.0, 0.03))
    with installed(tmp_path, example_points()):
        for task, is_simulated in (("block-on-mat", True), ("cube-in-box", False)):
            run = "run", "nero-revo2", "--input", clip, "--fast", "--set", f"scene.task={task}"
            assert cli(*run, "--record", tmp_path / task)[0] == 0
            rig = "--rig", "nero-revo2", "--set", "scene.task=block-on-mat", "--set", "only=right"
            code, text = cli("retarget", tmp_path / task, *rig, "-o", tmp_path / f"{task}-twins")
            assert code == 0, text
            old, new = (next(Episode(path).ticks()) for path in sorted(tmp_path.glob(f"{task}*/*.mcap")))
            assert list(new.measured.objects) == (["block"] if is_simulated else [])
            if is_simulated:
                places = [tick.measured.objects["block"].xyz for tick in (old, new)]
                np.testing.assert_allclose(*places, atol=0.001)


def test_an_episode_that_carries_no_layout_gets_that_of_its_built_in_task():
    files = {"rig.json": load_rig().config.model_dump_json()}
    assert registry.recorded_layout(files, "old") == load_rig().task_layout
    assert registry.builtin_symmetries()["cube"] == "O"
    with pytest.raises(InputError, match="format version 2"):
        registry.recorded_layout({TASK_FILE: '{"version": 2}'}, "new")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("no_such_module:Mine", "cannot be loaded .*no_such_module.* Repair no_such_module:Mine"),
        ("block_on_mat:BLOCK_M", "no subclass of kinecho.Task"),
    ],
)
def test_a_bad_registration_is_refused(tmp_path, target, message):
    with installed(tmp_path, {"mine": target}), pytest.raises(InputError, match=f"at scene.task: .*{message}"):
        load_rig().changed("scene.task=mine")


class Ball(Task):
    description = "Knock the ball off the shelf"

    def furniture(self):
        return [Furniture("shelf", (0.45, -0.2, 0.7), (0.3, 0.3, 0.1))]

    def objects(self):
        return [LooseObject("ball", (0.04, 0.04, 0.04), shape="sphere")]

    def reset(self, rng):
        return {"ball": np.array([0.45, -0.2, 0.77])}

    def success(self, state):
        return "floor" in state.touching("ball")


def rig_with(monkeypatch, *overrides, **methods):
    """Return a one-armed rig whose task is `Ball`, with some of its attributes replaced."""
    rig = load_rig("only=right")
    task_class = type("Mine", (Ball,), methods)
    monkeypatch.setattr(registry, "find_task", lambda name: task_class)
    return rig.changed("scene.task=mine", *overrides)


def returning(value):
    return lambda *_: value


def changing(make):
    """Return a method whose answer is different at each call."""
    calls = itertools.count()
    return lambda *_: make(next(calls))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"description": ""}, "at description"),
        ({"success": Task.success}, r"it has no success\(\). Define that in Mine"),
        ({"__init__": lambda self: None}, r"arguments of kinecho.Task.__init__"),
        ({"furniture": returning(None)}, "Return a list of kinecho.Furniture"),
        ({"furniture": returning([Furniture("a", (450, 0, 700), (1, 1, 1))])}, "450 is too large to be in metres"),
        ({"furniture": returning([Furniture("a", (0, 0, np.nan), (1, 1, 1))])}, "furniture.0.xyz.2: .*finite"),
        ({"furniture": returning([Furniture("floor", (1, 0, 0), (1, 1, 1))])}, "'floor' is taken"),
        ({"furniture": changing(lambda n: [Furniture("a", (2 + n, 0, 0), (1, 1, 1))])}, "Only reset"),
        ({"objects": returning([LooseObject("shelf", (0.1, 0.1, 0.1))])}, "two things are called 'shelf'"),
        ({"objects": returning([LooseObject("ball", (0.1, 0.1, 0.2), "sphere")])}, "unequal diameters"),
        ({"goal": returning(Goal("cup", (0, 0, 0), 0.1))}, "'cup', which is not one of its objects"),
        ({"reset": returning({"ball": Region(x=(0.4, 0.5))})}, "does not say what it stands on"),
        ({"reset": returning({"ball": Region(on="shelve")})}, "Did you mean 'shelf'"),
        ({"reset": returning({"ball": (0.45, -0.2, 0.77), "cup": (0, 0, 1)})}, "no loose object 'cup'"),
        ({"reset": returning({"ball": (0.45, -0.2, 0.77), "lid": 0.1})}, "no hinge or slide called 'lid'"),
        ({"reset": returning({})}, r"a place for each loose object: \['ball'\]"),
        ({"reset": returning({"ball": (0.4, 0.0)})}, r"Give \(x, y, z\)"),
        ({"reset": returning({"ball": (0.4, 0.0, np.nan)})}, r"Give \(x, y, z\)"),
        ({"reset": returning({"ball": (0.4, 0.0, 1.0, 0, 0, 0, 0)})}, "unit quaternion"),
        ({"reset": returning({"ball": (0.45, -0.2, 0.75)})}, "20 mm inside each other.* its centre"),
        ({"success": returning(True)}, "already done at its start"),
        ({"success": returning(None)}, "Return True or False"),
        ({"success": lambda self, state: state.speed("bal") > 0}, r"in success\(\): .*Did you mean 'ball'"),
        ({"success": lambda self, state: 1 / 0}, r"ZeroDivisionError.*test_tasks.py, line \d+"),
        ({"stages": returning(["near"])}, "each stage's name to True or False"),
        ({"stages": changing(lambda n: {f"stage {n}": False})}, "the same stages at every call"),
    ],
)
def test_a_mistake_in_a_task_is_named_with_its_cure(monkeypatch, methods, message):
    with pytest.raises(InputError, match=f"the task 'mine'.*{message}"):
        rig = rig_with(monkeypatch, **methods)
        build_world(rig, rig.home).send(rig.home)


def test_a_task_that_fails_to_judge_a_take_loses_neither_it_nor_the_next(monkeypatch, tmp_path):
    rig = rig_with(monkeypatch, success=changing(lambda call: None if call == 2 else False))
    with kinecho.Session(rig, record=tmp_path) as session:
        session.start_take()
        session.step(joints=rig.home)
        with pytest.raises(InputError, match="Return True or False"):
            session.end_take("success")
        session.start_take()
        session.step(joints=rig.home)
        session.end_take("failure")
    episodes = [kinecho.read_episode(path) for path in sorted(tmp_path.glob("*.mcap"))]
    assert [(len(each), each.labels.outcome) for each in episodes] == [(1, "success"), (1, "failure")]
    assert [each.info["task_done"] for each in episodes] == [None, False]


def test_the_guard_is_given_the_furniture_where_the_physics_has_it(monkeypatch):
    shelf = Furniture("shelf", (0.45, -0.2, 0.6), (0.3, 0.2, 0.1), rpy=(0.0, 0.0, 0.5))
    rig = rig_with(monkeypatch, furniture=returning([shelf]))
    assert any("shelf" in rig.collisions.names(pair) for pair in rig.collisions.pairs)
    world = build_world(rig, rig.home)
    geom = world.model.body("shelf").geomadr[0]
    (obstacle,) = task_obstacles(rig.task_layout)
    np.testing.assert_allclose(world.data.geom_xmat[geom][:2], (np.cos(0.5), -np.sin(0.5)))
    np.testing.assert_allclose(world.model.geom_size[geom], obstacle.half_sizes)
    np.testing.assert_allclose(obstacle.half_sizes, (0.15, 0.1, 0.05))


def test_the_operators_page_draws_any_tasks_object_where_it_is(monkeypatch):
    rig = rig_with(monkeypatch)
    world = build_world(rig, rig.home)
    picture = Scene(rig, world.model).still(world.read())
    balls = np.vstack(picture.solids["ball", False])
    assert np.linalg.norm(balls[:, XYZ] - (0.45, -0.2, 0.77), axis=1).min() < 1e-6


def test_a_collision_rule_may_name_the_furniture_and_goes_with_it(monkeypatch):
    rig = rig_with(monkeypatch, 'collisions.touch=[["fingers", "shelf"], ["fingers", "floor"]]')
    assert rig.without_task().config.collisions.touch == (("fingers", "floor"),)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({}, r"Give the task a goal\(\)"),
        (
            {"goal": returning(Goal("ball", (0, 0, 0), 0.1)), "objects": returning([LooseObject("ball", (0.1,) * 3)])},
            "objects like 'ball'",
        ),
    ],
)
def test_the_learned_grasp_refuses_a_task_that_it_cannot_do(monkeypatch, methods, message):
    with pytest.raises(InputError, match=message):
        find_pickup(rig_with(monkeypatch, **methods), "grasp.npz")
