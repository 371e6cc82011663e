from pathlib import Path

import numpy as np
import pytest

import kinecho as api
from kinecho.human.body.capture import Reading
from kinecho.human.formats.amass import read_amass
from support.corpora import save_amass, save_walk
from support.humanoids import write_humanoid
from support.recordings import save_clip, save_track, track_rows
from support.skeletons import walker


@pytest.fixture(autouse=True)
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_walk("walk.bvh")


def test_it_says_what_it_found_and_writes_what_the_python_api_gives(cli):
    code, text = cli("retarget", "walk.bvh", "--robot", "g1", "-o", "out.npz")
    found = ("g1 is a humanoid with 29 joints", "knee left_knee_link", "Up is y, one unit is 0.01 m", "toe left_toe")
    assert code == 0 and all(part in text for part in (*found, "skating 0.", "Verdict: keep."))
    motion = api.BodyRetargeter("g1").retarget(api.read_body_clip("walk.bvh"))
    with np.load("out.npz", allow_pickle=False) as written:
        assert written["q"].shape == (61, 29) and written["joint_names"][3] == "left_knee_joint"
        assert all(np.array_equal(written[key], getattr(motion, key)) for key in ("t", "q", "root_pos", "root_wxyz"))


@pytest.mark.slow
def test_the_method_the_rate_and_live_reach_the_solver(cli):
    def run(*flags):
        assert cli("retarget", "walk.bvh", "--robot", "g1", "-o", "out.npz", *flags)[0] == 0
        return api.Motion.load("out.npz")

    assert [run("--method", method).texts["method"] for method in ("frame", "smooth")] == ["frame", "smooth"]
    live = api.BodyRetargeter("g1").retarget(api.read_body_clip("walk.bvh"), live=True)
    np.testing.assert_array_equal(run("--live").q, live.q)
    usual, sparse = run("--fps", 20), run("--fps", 2)
    np.testing.assert_allclose(sparse.t, np.arange(5) / 2)
    np.testing.assert_allclose(sparse.q, usual.q[::10], atol=1e-9)


def test_a_rejected_motion_is_written_with_its_cause(cli):
    take = walker(4.0)
    take.moved(shift=np.outer(np.clip(np.arange(121) - 45, 0, None) / 40, [0, 0, 1])).save(Path("lift.bvh"))
    Path("map.toml").write_text("level_floor = false")
    code, text = cli("retarget", "lift.bvh", "--robot", "g1", "-o", "out.csv", "--map", "map.toml")
    assert code == 0 and "Verdict: reject, since" in text and "nothing touches the floor" in text
    assert api.Motion.load("out.csv").root_pos[-1, 2] > 1.2 and "add --format unitree" in text


@pytest.mark.slow
def test_an_inferred_terrain_is_said_once(cli, data):
    code, text = cli("retarget", str(data / "bodies/cmu_03_01_uneven.bvh"), "--robot", "g1", "-o", "a.npz")
    assert code == 0 and text.count("were inferred") == 1


@pytest.mark.slow
def test_a_corpus_goes_onto_a_given_terrain_and_its_table_says_so(cli):
    Path("clips").mkdir()
    walker(1.0).save(Path("clips/walk.bvh"))
    step = '<geom type="box" pos="0 5 0.1" size="1 1 0.1"/>'
    Path("step.xml").write_text(f"<mujoco><worldbody>{step}</worldbody></mujoco>")
    Path("scene.xml").write_text('<mujoco><include file="step.xml"/></mujoco>')
    code, _ = cli("retarget", "clips", "--robot", "g1", "-o", "out", "--terrain", "scene.xml")
    assert code == 0 and api.Motion.load("out/walk.npz").terrain.top_m == pytest.approx(0.2)
    assert {"given_terrain_cm", "up", "unit_m"} <= set(Path("out/figures.csv").read_text().splitlines()[0].split(","))
    code, text = cli("retarget", "clips/walk.bvh", "--robot", "g1", "-o", "a.npz", "--scale-terrain")
    assert code == 2 and "Add --terrain FILE" in text


@pytest.mark.slow
def test_an_amass_clip_takes_its_bones_from_the_body_model(cli):
    save_amass("amass.npz")
    code, text = cli("retarget", "amass.npz", "--robot", "g1", "-o", "out.npz")
    assert code == 0 and "average lengths" in text and "a leg is 0.79 m" in text
    joints = 1.2 * read_amass(Path("amass.npz"), Reading()).skeleton.rest()[:52]
    np.savez("model.npz", v_template=joints, shapedirs=np.zeros((52, 3, 16)), J_regressor=np.eye(52))
    code, text = cli("retarget", "amass.npz", "--robot", "g1", "-o", "out.npz", "--body-model", "model.npz")
    assert code == 0 and "average lengths" not in text and "a leg is 0.95 m" in text


@pytest.mark.slow
def test_one_saved_map_corrects_the_skeleton_and_the_robot(cli):
    command = ("retarget", "walk.bvh", "--robot", "g1", "-o", "out.npz")
    cli(*command, "--save-map", "map.toml")
    first, saved = api.Motion.load("out.npz"), Path("map.toml").read_text()
    assert cli(*command, "--map", "map.toml", "--save-map", "map.toml")[0] == 0
    np.testing.assert_allclose(api.Motion.load("out.npz").q, first.q, atol=1e-3)  # The map rounds its figures.

    edited = saved.replace("unit_m = 0.01", "unit_m = 0.011").replace('head = "head"\nleft_hip = "left_hip_', "@")
    Path("map.toml").write_text(edited.replace("@", 'head = "torso_link"\nleft_hip = "left_hip_'))
    code, text = cli(*command, "--map", "map.toml")
    assert code == 0 and "one unit is 0.011 m" in text and "head torso_link" in text
    clip, robot = api.read_body_clip("walk.bvh", map="map.toml"), api.BodyRetargeter("g1", map="map.toml")
    clip.layout.save(Path("skeleton.toml"))
    robot.humanoid.layout.save(Path("robot.toml"))
    assert "one unit is 0.011 m" in cli(*command, "--map", "skeleton.toml")[1]
    assert "head torso_link" in cli(*command, "--map", "robot.toml")[1]


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("walk.bvh --robot allegro-right", "allegro-right: a whole body's clip needs a humanoid"),
        ("walk.bvh --robot nero", "nero: a whole body's clip needs a humanoid"),
        ("hand.npz --robot g1", "To move a humanoid, give a whole body's clip"),
        ("cut.npz --robot g1", "cut.npz: this is not a whole .npz"),
        ("walk.glb --robot g1", "Give one of: .bvh, .fbx"),
        ("walk.bvh", "no robot was named"),
        ("walk.bvh --robot g1 --method pinch", "no such method for a body"),
        ("walk.bvh --robot g1 --method smooth --live", "live: the smooth method"),
        ("walk.bvh --robot g1 --tip pelvis", "--tip: it means nothing"),
        ("walk.bvh --robot g1 --set scale=2", "--set: it means nothing"),
        ("walk.bvh --robot g1 --body-model none.npz", "none.npz: there is no such file"),
        ("walk.bvh --robot g1 --map map.toml", "at skeleton.unit: there is no such key. Did you mean 'unit_m'"),
        ("walk.bvh --robot g1 --format mjlap", "Did you mean 'mjlab'"),
        ("walk.bvh --robot balls.xml --format unitree", "holds one number a joint"),
        ("walk.bvh --robot hinges.xml --format beyondmimic", "has one joint a link"),
        ("hand.npz --robot gx11 --format gmr", "this is a hand clip"),
        ("track.csv --robot nero --tip link7 --format uh1", "this is a wrist track"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(cli, arguments, message):
    Path("cut.npz").write_bytes(Path(save_amass("amass.npz")).read_bytes()[:999])
    Path("map.toml").write_text("[skeleton]\nunit = 1")
    save_clip("hand.npz", seconds=0.1), save_track("track.csv", track_rows(0.1))
    write_humanoid("balls.xml", balls=True), write_humanoid("hinges.xml")
    code, text = cli("retarget", *arguments.split(), "-o", "out")
    assert code == 2 and message in text and text.count("kinecho:") == 1 and not Path("out").exists()
