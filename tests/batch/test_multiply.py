"""`kinecho multiply`, from the command to the files."""

import json
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.batch.multiply import run
from kinecho.batch.multiply.bending import bend
from kinecho.batch.multiply.sources import read_sources
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from support.scenes import COUNTER, CUBE, Hand, write_rig, write_scene
from support.workshops import make_in_this_process

pytestmark = pytest.mark.slow


@pytest.fixture
def orders(monkeypatch):
    return make_in_this_process(monkeypatch)


@pytest.fixture(scope="module")
def takes(demo_folder):
    return sorted(demo_folder.glob("*.mcap"))[:3]


def wrist_from_cube(episode, side):
    """Return the wrist's place from the cube, in the cube's own axes, as the cube leaves the table."""
    cube = episode.objects["cube"]
    row = np.argmax(cube[:, 2] > cube[0, 2] + 0.005)
    offset = episode.tips[side].measured[row, :3] - cube[row, :3]
    return Rotation.from_quat(cube[row, 3:], scalar_first=True).inv().apply(offset)


def test_new_takes_grasp_as_their_sources_did_and_end_in_the_box(takes, tmp_path):
    before = [path.read_bytes() for path in takes]
    result = kinecho.multiply(takes, tmp_path, count=3, workers=1)
    assert len(result.episodes) == 3 and [path.read_bytes() for path in takes] == before
    rig = Rig.load("nero-revo2")
    world = build_world(rig, rig.home)
    seen = [kinecho.read_episode(path).objects["cube"][0, :2] for path in takes]
    for trial in range(1, 51):  # Those of `kinecho rollout`.
        world.reseed(0, trial)
        world.reset_task()
        seen.append(world.read().objects["cube"].xyz[:2])
    for path in result.episodes:
        episode = kinecho.read_episode(path)
        source = kinecho.read_episode(episode.provenance.source)
        cube = episode.objects["cube"]
        side = "left" if cube[0, 1] > 0.0 else "right"
        assert np.linalg.norm(np.array(seen) - cube[0, :2], axis=1).min() > 1e-6
        assert np.abs(cube[-1, :3] - rig.config.scene.table_xyz).max() < 0.075
        np.testing.assert_allclose(episode.sent[0], rig.home, atol=1e-9)
        alike = [np.sort(np.abs(wrist_from_cube(take, side))) for take in (episode, source)]  # A cube has 24 turns.
        np.testing.assert_allclose(*alike, atol=0.01)
    assert kinecho.replay(result.episodes[0]).identical
    rows = kinecho.report(tmp_path)["episodes"]
    assert {(row["kind"], row["verdict"], row["outcome"]) for row in rows} == {("generated", "keep", "success")}


def test_a_second_run_carries_on_and_never_draws_on_its_own_takes(cli, takes, tmp_path, orders):
    for path in takes:
        shutil.copy(path, tmp_path)
    first = kinecho.multiply(tmp_path, tmp_path, count=1, workers=1)
    content = first.episodes[0].read_bytes()
    code, text = cli("multiply", tmp_path, "--count", 2, "-o", tmp_path, "--workers", 1, "--json")
    second = json.loads(text)
    assert (code, second["resumed"], len(second["episodes"]), len(second["sources"])) == (0, 1, 2, 3)
    assert [entry["cause"] for entry in second["left_out"]] == ["it was itself generated"]
    assert first.episodes[0].read_bytes() == content and len(list(tmp_path.glob("*.mcap"))) == 5


def test_takes_that_fail_under_physics_are_never_written(cli, takes, tmp_path, orders, monkeypatch):
    monkeypatch.setattr(run, "GIVE_UP_AFTER", 1)
    monkeypatch.setattr("kinecho.batch.multiply.generator.bend", without_closing)
    code, text = cli("multiply", takes[0], "--count", 5, "-o", tmp_path, "--workers", 1)
    assert code == 1 and "gave up short of 5" in text and not list(tmp_path.glob("*.mcap"))


def without_closing(source, corrections, home, *rest):
    bent = bend(source, corrections, home, *rest)
    bent.q[:] = home
    return bent


def test_takes_that_cannot_be_multiplied_are_refused_with_the_cause(cli, takes, tmp_path):
    take = shutil.copy(takes[0], tmp_path)
    out = tmp_path / "out"
    code, text = cli("multiply", take, "--count", 1, "-o", out, "--set", "scene.task=none")
    assert code == 2 and "its rig has no task" in text
    kinecho.label(take, outcome="failure")
    code, text = cli("multiply", take, "--count", 1, "-o", out)
    assert code == 2 and "its outcome is failure" in text and not out.exists()


def test_takes_of_two_tasks_or_of_one_fixed_start_are_refused(tmp_path):
    write_scene(tmp_path, COUNTER + CUBE)
    paths = []
    for asked in ('held_by = "either"', 'touching = "robot"'):
        task = f'file = "scene.xml"\n[task]\ndescription = "Take it"\nsuccess = {{ object = "cube", {asked} }}'
        with kinecho.Session(write_rig(tmp_path, task), record=tmp_path / "takes", scripted=True) as session:
            hand = Hand(session)
            hand.go((0.42, 0.15, 0.32), seconds=0.8)
            session.start_take()
            hand.go((0.42, 0.15, 0.225), seconds=0.8)
            hand.go((0.42, 0.15, 0.225), opening=0.0, seconds=0.6)
            paths.append(session.end_take("success").path)
    with pytest.raises(kinecho.InputError, match="another success than that of episode_00001"):
        kinecho.multiply(paths, tmp_path / "out", count=1)
    with pytest.raises(kinecho.InputError, match="starts the same way each time"):
        kinecho.multiply(paths[0], tmp_path / "out", count=1)
    assert read_sources(paths[:1], None, ["task.start.cube={x=[0.4, 0.5]}"], "").demonstrations


@pytest.mark.parametrize("task", ["stack-blocks", "cube-in-drawer", "lift-tray"])
def test_one_take_of_each_built_in_task_gives_others(cli, task, tmp_path, orders):
    assert cli("demo", "--fast", "--episodes", 1, "--out", tmp_path / "one", "--set", f"scene.task={task}")[0] == 0
    result = kinecho.multiply(tmp_path / "one", tmp_path / "more", count=1, workers=1)
    (episode,) = map(kinecho.read_episode, result.episodes)
    assert episode.info["task_done"] and all(episode.info["stages"].values())
