"""What the viewer draws and says of motions."""

import json
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest

from kinecho.human.body.clip import POINTS
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import carried_review
from kinecho.ui.drawing.picture import SCALE, XYZ
from kinecho.ui.viewer.motion import MotionClip
from kinecho.ui.viewer.scenes.robot import TINTS
from kinecho.ui.viewer.scenes.sticks import SKIN
from support.corpora import read_figures, save_walk
from support.humanoids import write_humanoid
from support.recordings import save_clip, save_track, track_rows
from support.viewing import rows, vertices, viewing

V1 = Path(__file__).resolve().parents[1] / "formats/v1"
X_AXIS = (226, 61, 61)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def picture_of(clip, row):
    return clip.moment(row, collision=False).picture


@pytest.mark.slow_after_first
@pytest.mark.parametrize("name", ["arm-motion", "motion", "humanoid-motion"])
def test_a_motion_of_the_first_release_is_judged_as_it_is_opened(name):
    with viewing(V1 / f"{name}.npz") as browser:
        about = browser.ask("about")
        assert about["standing"] in ("keep", "reject") and about["curves"] and "judged just now" in about["remark"]
        assert browser.ask("moment", at_s=1e9, is_first=True)["at_s"] == about["end_s"]


@pytest.mark.slow
def test_a_humanoid_with_ball_joints_is_drawn_where_mujoco_puts_it_and_in_view(cli):
    write_humanoid("robot.xml", balls=True)
    assert cli("retarget", save_walk("walk.bvh", 6.0), "--robot", "robot.xml", "-o", "motion.npz")[0] == 0
    motion = Motion.load("motion.npz")
    clip = MotionClip(Path("motion.npz"))
    row = 170
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path("robot.xml"))
    data.qpos[:7] = *motion.root_pos[row], *motion.root_wxyz[row]
    values = [*motion.q[row], *motion.ball_wxyz[row]]
    for name, value in zip(motion.joint_names + motion.ball_names, values, strict=True):
        data.joint(name).qpos = value
    mujoco.mj_kinematics(model, data)
    drawn = rows(picture_of(clip, row))[:, XYZ]
    assert all(np.linalg.norm(drawn - centre, axis=1).min() < 1e-6 for centre in data.geom_xpos)
    assert np.hypot(*motion.root_pos[row, :2]) > 3

    for row in range(0, 181, 30):
        picture = picture_of(clip, row)
        person = rows(picture, "ball", SKIN)[: len(POINTS), XYZ]
        assert picture.view.floor and picture.origin[2] == 0 and abs(person[:, 2].min()) < 0.06
        ahead = np.subtract(picture.view.look_at, picture.view.eye)
        rays = rows(picture)[:, XYZ] - picture.origin - picture.view.eye
        cosines = rays @ ahead / np.linalg.norm(rays, axis=1) / np.linalg.norm(ahead)
        assert 0.2 < np.arccos(cosines.min()) < 0.42  # The view is 0.7 rad high, and at least 0.9 wide.


@pytest.mark.slow
def test_an_arm_is_drawn_with_its_target_and_a_path_that_skips_gaps(cli):
    save_track("track.csv", track := track_rows(1.0))
    cli("retarget", "track.csv", "--robot", "nero", "--tip", "link7", "-o", "motion.npz", "--live")
    motion = Motion.load("motion.npz")
    motion.targets[10] = np.nan
    motion.save("gap.npz")
    clip = MotionClip(Path("gap.npz"))
    axes = rows(picture_of(clip, 30), "rod", X_AXIS)
    assert np.linalg.norm(axes[:, XYZ] - track[30, 1:4], axis=1) == pytest.approx(axes[:, SCALE][:, 2], abs=1e-3)
    assert len(axes) == 2 and len(rows(picture_of(clip, 10), "rod", X_AXIS)) == 1
    assert len(rows(picture_of(clip, 30), "rod", SKIN)) == 47
    replace(motion, texts={"tip": "link7"}).save("bare.npz")
    assert "does not carry its robot" in cli("view", "bare.npz")[1]
    assert "it has no joint" in cli("view", "bare.npz", "--robot", "g1")[1]


@pytest.mark.slow
def test_sinking_sliding_and_colliding_links_are_coloured_just_while_they_do(cli):
    cli("retarget", save_walk("walk.bvh", 4.0), "--robot", "g1", "-o", "good.npz")
    good = Motion.load("good.npz")
    root_pos = good.root_pos.copy()
    root_pos[15:24, 2] -= 0.05 * np.hanning(9)
    root_pos[:, 1] += np.interp(good.t, (1.5, 2.0), (0.0, 0.6))
    q = good.q.copy()
    q[85:105, good.joint_names.index("left_shoulder_roll_joint")] = -0.6
    replace(good, q=q, root_pos=root_pos).save("bad.npz")  # It still carries the good one's review.

    clip = MotionClip(Path("bad.npz"))
    causes = {point.text.split()[2]: point.at_s for point in clip.about().causes}
    assert causes["sinks"] == pytest.approx(19 / 30, abs=0.04)
    assert 1.5 <= causes["slide"] <= 2.04 and 85 / 30 <= causes["collides"] <= 105 / 30
    for row, trouble, link in ((19, "sinking", "ankle"), (52, "sliding", "ankle"), (95, "colliding", "left_elbow")):
        moment = clip.moment(row, collision=False)
        assert list(moment.troubles) == [trouble] and any(link in name for name in moment.troubles[trouble])
        tinted = vertices(moment.picture, clip.looks.meshes, TINTS[trouble])
        assert (tinted[:, 2].max() < 0.4) == (link == "ankle") and (tinted[:, 2].min() < -0.03) == (row == 19)
    assert not any(len(rows(picture_of(clip, 5), colour=colour)) for colour in TINTS.values())


@pytest.mark.slow
def test_the_terminal_the_json_the_table_and_the_viewer_give_one_verdict_and_one_time(cli):
    Path("tracks").mkdir()
    track = track_rows(3.0)
    save_track("tracks/near.csv", track)
    track[:, 3] += 0.9 * np.exp(-(((track[:, 0] - 1.8) / 0.4) ** 2))
    save_track("tracks/far.csv", track)
    arm = ("--robot", "nero", "--tip", "link7", "--workers", 1)
    code, text = cli("retarget", "tracks", *arm, "-o", "out", "--json")
    far, near = json.JSONDecoder().raw_decode(text)[0]["clips"]  # Any notes follow, from the other stream.
    assert code == 0 and (far["verdict"], near["verdict"], near["causes"]) == ("reject", "keep", [])
    times_s = [cause["at_s"] for cause in far["causes"]]
    assert times_s == pytest.approx([1.8, 1.8], abs=0.15)
    tabled = [row["cause_at_s"] for row in read_figures("out").values()]
    assert tabled == ["; ".join(f"{at_s:.2f}" for at_s in times_s), ""]
    with viewing(Path("out/far.npz")) as browser:
        about = browser.ask("about")
    assert [(x["text"], x["at_s"]) for x in about["causes"]] == [(x["cause"], x["at_s"]) for x in far["causes"]]
    assert about["worst"][0]["text"].startswith("Position error") and not about["remark"]
    text = cli("retarget", "tracks/far.csv", *arm, "-o", "far.npz")[1]
    assert f"Verdict: reject, since {far['causes'][0]['cause']} (worst at {times_s[0]:.2f} s)" in text


@pytest.mark.slow
def test_a_hand_is_judged_as_it_was_solved_and_again_once_its_joints_are_changed(cli):
    save_clip("clip.npz")
    assert "Verdict: keep." in cli("retarget", "clip.npz", "--robot", "allegro-right", "-o", "hand.npz", "--fps", 7)[1]
    motion = Motion.load("hand.npz")
    assert carried_review(motion).verdict == "keep"
    replace(motion, q=np.tile(motion.q[0], (len(motion.t), 1))).save("stiff.npz")
    about = MotionClip(Path("stiff.npz")).about()
    assert about.standing == "reject" and "does not follow" in about.causes[0].text
    replace(motion, q=motion.q[::-1], keypoints=None).save("alone.npz")
    assert MotionClip(Path("alone.npz")).about().standing == "unjudged"


@pytest.mark.slow
def test_an_arm_that_goes_through_itself_is_rejected_though_it_is_on_target():
    motion = Motion.load(V1 / "arm-motion.npz")
    model = MotionClip(V1 / "arm-motion.npz").scene._model
    q = motion.q.copy()
    q[4, 1:4] = (1.7, 0.0, 3.0)
    targets = np.array([model.pose(row, "link7").flat() for row in q])
    replace(motion, q=q, targets=targets).save("folded.npz")
    clip = MotionClip(Path("folded.npz"))
    ((cause, at_s),) = [(point.text, point.at_s) for point in clip.about().causes]
    assert "into itself" in cause and at_s == pytest.approx(motion.t[4])
    assert [bool(clip.moment(row, collision=False).troubles) for row in (0, 4, 8)] == [False, True, False]
