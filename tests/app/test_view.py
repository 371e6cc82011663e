import io
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
from PIL import Image

from kinecho.app.stage import close_server, open_server
from kinecho.app.viewer import choose_scene
from kinecho.retarget.motion import Motion
from support.browser import browser_page
from support.corpora import save_walk
from support.humanoids import write_humanoid
from support.processes import kinecho, read_until, wait_for
from support.recordings import save_track, track_rows


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """Draw a row of a motion with no browser, and return a way to look up what was drawn."""
    monkeypatch.chdir(tmp_path)
    server = open_server(0)

    def draw(motion, row):
        scene = choose_scene(motion, None, Path("motion.npz"))
        scene.draw(server)
        scene.show(row)
        return server.scene.get_handle_by_name

    yield draw
    close_server(server)


def test_a_humanoid_with_ball_joints_is_drawn_where_mujoco_puts_it(cli, drawn):
    write_humanoid("robot.xml", balls=True), save_walk("walk.bvh", 6.0)
    assert cli("retarget", "walk.bvh", "--robot", "robot.xml", "-o", "motion.npz")[0] == 0
    node = drawn(motion := Motion.load("motion.npz"), row := 170)
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path("robot.xml"))
    data.qpos[:7] = *motion.root_pos[row], *motion.root_wxyz[row]
    for name, value in zip(
        motion.joint_names + motion.ball_names, [*motion.q[row], *motion.ball_wxyz[row]], strict=True
    ):
        data.joint(name).qpos = value
    mujoco.mj_kinematics(model, data)
    base, turned = node("/world/robot"), np.zeros(3)
    for index, expected in enumerate(data.xpos[np.unique(model.geom_bodyid)]):
        mujoco.mju_rotVecQuat(turned, node(f"/world/robot/{index}").position, base.wxyz)
        np.testing.assert_allclose(base.position + turned, expected, atol=1e-6)
    person = node("/world/person/joints").batched_positions
    middle = (person[0] + base.position) / 2 + node("/world").position
    assert np.hypot(*base.position[:2]) > 3 and np.hypot(*middle[:2]) < 0.2 and abs(person[:, 2].min()) < 0.05


def test_an_arm_is_drawn_with_its_target_and_a_path_that_skips_gaps(cli, drawn):
    save_track("track.csv", rows := track_rows(1.0))
    cli("retarget", "track.csv", "--robot", "nero", "--tip", "link7", "-o", "motion.npz", "--live")
    motion = Motion.load("motion.npz")
    motion.targets[10] = np.nan
    node = drawn(motion, 30)
    np.testing.assert_allclose(np.r_[node("/target").position, node("/target").wxyz], rows[30, 1:], atol=1e-6)
    np.testing.assert_allclose(node("/tip").position, rows[30, 1:4], atol=1e-3)
    assert node("/path").points.shape == (47, 2, 3) and not drawn(motion, 10)("/target").visible
    replace(motion, texts={"tip": "link7"}).save("bare.npz")
    assert "does not carry its robot" in cli("view", "bare.npz")[1]
    assert "it has no joint" in cli("view", "bare.npz", "--robot", "g1")[1]


def test_the_page_keeps_the_person_and_the_robot_in_view_at_the_end_of_a_walk(cli, tmp_path):
    cli("retarget", save_walk(tmp_path / "walk.bvh", 8.0), "--robot", "g1", "-o", path := tmp_path / "motion.npz")
    motion = Motion.load(path)
    rows = {key: getattr(motion, key)[-60:] for key in ("t", "q", "root_pos", "root_wxyz", "body_points")}
    replace(motion, **rows).save(path)  # Metres from the origin, wherever the page happens to be paused.
    with kinecho("view", path, "--port", 0) as viewer, browser_page() as page:
        page.goto(read_until(viewer, "Watch at").split()[-1])
        page.get_by_label("Play", exact=True).uncheck()

        def both_show():
            red, _, blue = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)[160:, :470].T
            person, motors = np.nonzero(red - blue > 30)[0], np.nonzero((red < 120) & (blue < 130))[0]
            return min(len(person), len(motors)) > 100 and np.median(person) < 235 < np.median(motors)

        wait_for(both_show, 60)
