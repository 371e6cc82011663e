"""A person's work, planned cycle by cycle into a rig's episodes."""

import json
import math
import shutil

import numpy as np
import pytest

import kinecho as api
from kinecho.batch.shifts.pinch import persons_pinch
from kinecho.batch.shifts.station import read_stations
from kinecho.cli import main
from kinecho.demo.shift.script import script_shift
from kinecho.demo.shift.truth import Truth
from kinecho.human.hand.grip import grip_keypoints
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.ui.terminal.retargeting_rig import RigPrinter
from support.shifts import carry, still, strokes
from support.workshops import make_in_this_process


@pytest.fixture(scope="module", autouse=True)
def orders():
    with pytest.MonkeyPatch.context() as patch:
        yield make_in_this_process(patch)


@pytest.fixture(scope="module")
def shift(tmp_path_factory):
    path = tmp_path_factory.mktemp("shift") / "shift.mcap"
    script_shift(16.0, seed=0).save(path)
    assert len({cycle.side for cycle in Truth.load(path).cycles}) == 2
    return path


@pytest.fixture(scope="module")
def on_panda(shift):
    return api.retarget_recordings(shift, "panda", shift.parent / "panda")


@pytest.fixture
def folder(shift, on_panda, tmp_path):
    """A copy of the Panda's episodes."""
    return shutil.copytree(shift.parent / "panda", tmp_path / "panda")


@pytest.fixture
def own_shift(shift, tmp_path):
    (tmp_path / "shifts").mkdir()
    return shutil.copy(shift, tmp_path / "shifts")


def files(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.glob("*.mcap"))}


def save_track(path, t, x):
    rows = np.c_[t, x, 0.03 * np.sin(3.0 * t), np.ones(len(t)), np.tile(rot.NO_TURN, (len(t), 1))]
    np.savetxt(path, rows, delimiter=",", header="t,x,y,z,qw,qx,qy,qz", comments="")
    return path


def save_clip(path, hand):
    np.savez(path, t=hand.t, keypoints=hand.room_keypoints(), side="right", up="z", forward="x")
    return path


def test_a_pinch_leaves_out_a_finger_that_is_far_from_the_thumb():
    keypoints = grip_keypoints("right", 0.5)
    keypoints[12] += (-0.06, 0.0, 0.03)
    pinch = persons_pinch(keypoints)
    across = keypoints[8] - keypoints[4]
    np.testing.assert_allclose(pinch.pose.xyz, (keypoints[4] + keypoints[8]) / 2)
    np.testing.assert_allclose(rot.rotate(pinch.pose.wxyz, (0.0, 1.0, 0.0)), across / np.linalg.norm(across))


@pytest.mark.slow
@pytest.mark.parametrize("rig", ["panda", "nero-revo2"])
def test_the_robot_takes_each_cube_from_where_the_person_did_and_drops_it_in_the_box(rig, shift, on_panda, tmp_path):
    before = shift.read_bytes()
    result = on_panda if rig == "panda" else api.retarget_recordings(shift, rig, tmp_path)
    truth = Truth.load(shift)
    T_room_world = Pose.from_flat(result["station"]["T_room_world"])
    (recording,) = result["recordings"]
    assert not result["errors"] and len(recording["episodes"]) == len(truth.cycles) and shift.read_bytes() == before
    for row, cycle in zip(recording["episodes"], truth.cycles, strict=True):
        episode = api.read_episode(row["file"])
        cube = episode.objects["cube"]
        assert math.dist((T_room_world @ Pose(tuple(cube[0, :3]))).xyz, cycle.T_room_cube.xyz) < 0.01
        lifted_s = episode.source_t[np.argmax(cube[:, 2] > cube[0, 2] + 0.01)]
        assert cycle.grasp_s < lifted_s < cycle.grasp_s + 0.6
        assert math.dist(cube[-1, :2], episode.setup.rig.config.scene.table_xyz[:2]) < 0.07
        assert episode.labels.outcome == "success" and episode.verdict.keep and not row["clamped_ticks"]
        assert (np.diff(episode.source_t) <= episode.period_s + 1e-5).all()
    assert api.replay(episode.path).identical and episode.provenance.source == str(shift)


@pytest.mark.slow
def test_an_episode_keeps_the_persons_hand_at_the_robots_grasp(on_panda, shift):
    cycle = Truth.load(shift).cycles[0]
    episode = api.read_episode(on_panda["recordings"][0]["episodes"][0]["file"])
    hand = episode.hands[cycle.side]
    sample = np.searchsorted(hand.device_t, (cycle.grasp_s + cycle.release_s) / 2)
    between_fingers = hand.keypoints[sample, [4, 4, 8, 12]].mean(axis=0)
    assert math.dist(between_fingers, episode.tips["right"].sent[hand.tick[sample], :3]) < 0.01


@pytest.mark.slow
def test_a_gripper_that_cannot_hold_the_cube_is_not_passed(shift, tmp_path):
    result = api.retarget_recordings(shift, "panda", tmp_path, overrides=["right.gripper.force_n=0.01"])
    assert {row["outcome"] for row in result["recordings"][0]["episodes"]} == {"failure"}
    assert result["total"]["usable_s"] == 0.0 and "the physics denies it" in result["errors"][0]


@pytest.mark.slow
def test_the_report_accounts_for_every_second_as_the_episodes_stand(cli, on_panda, folder, tmp_path):
    worked = api.report(folder)["worked"]
    assert {key: worked[key] for key in on_panda["total"]} == on_panda["total"]
    assert worked["worked_s"] == pytest.approx(16.0, abs=0.1)
    first, second, *_ = on_panda["recordings"][0]["episodes"]
    api.label(folder / "episode_00001.mcap", keep=False)
    (folder / "episode_00002.mcap").unlink()
    lost_s = api.report(folder)["worked"]["lost_s"]
    assert lost_s["overruled"] == pytest.approx(first["end_s"] - first["start_s"], abs=1e-3)
    assert lost_s["deleted"] == pytest.approx(second["end_s"] - second["start_s"], abs=1e-3)
    assert "minutes per hour worked" in cli("report", folder)[1]
    assert "usable minutes per hour worked" in (folder / "report.html").read_text()


@pytest.mark.slow
def test_every_cycle_is_exported_though_all_are_of_one_take(folder, tmp_path):
    assert len(api.export(folder, tmp_path / "dataset", "aloha").takes) == len(files(folder))


@pytest.mark.slow
def test_a_second_run_does_only_what_is_missing(cli, shift, folder, orders):
    before = files(folder)
    (folder / "episode_00002.mcap").unlink()
    orders.clear()
    code, text = cli("retarget", shift, "--rig", "panda", "-o", folder)
    assert code == 0 and len(orders) == 1 and "Stand the robot at" in text and "minutes per hour worked" in text
    assert len(files(folder)) == len(before) and files(folder)["episode_00001.mcap"] == before["episode_00001.mcap"]


@pytest.mark.slow
def test_a_rejection_of_the_recording_carries_over_and_back(own_shift, folder):
    api.label(own_shift, keep=False)
    assert not api.retarget_recordings(own_shift, "panda", folder)["errors"]
    assert api.report(folder)["total"]["kept"] == 0
    api.label(own_shift, clear=True)
    api.retarget_recordings(own_shift, "panda", folder)
    assert api.report(folder)["total"]["kept"] == len(files(folder))


@pytest.mark.slow
def test_an_episode_whose_cycle_is_cut_out_goes_unless_a_person_has_labelled_it(cli, own_shift, on_panda, folder):
    first = on_panda["recordings"][0]["episodes"][0]
    before = files(folder)
    assert cli("label", own_shift, "--from", first["start_s"], "--to", first["end_s"], "--redo")[0] == 0
    api.label(folder / "episode_00001.mcap", task="Mine")
    code, text = cli("retarget", own_shift, "--rig", "panda", "-o", folder)
    assert code == 2 and "labelled since" in text and files(folder) == before
    api.label(folder / "episode_00001.mcap", clear=True)
    assert cli("retarget", own_shift, "--rig", "panda", "-o", folder)[0] == 0
    assert before.keys() - files(folder).keys() == {"episode_00001.mcap"}


@pytest.mark.slow
def test_work_that_is_too_wide_is_cut_and_never_scaled(capsys, tmp_path):
    t = np.arange(0.0, 10.0, 0.04)
    track = save_track(tmp_path / "wide.csv", t, 0.3 * t)
    result = api.retarget_recordings(track, "panda", tmp_path / "out", table=0.7)
    (recording,) = result["recordings"]
    assert 2.0 < recording["usable_s"] < 7.0 and "m across, and an arm reaches" in recording["sizes"]
    assert recording["worked_s"] == pytest.approx(t[-1]) and not result["station"]["does_task"]
    (station,) = read_stations(tmp_path / "out")
    RigPrinter().placed(station, "")
    assert "Stand the robot at" in capsys.readouterr().out
    for row in recording["episodes"]:
        episode = api.read_episode(row["file"])
        tip = episode.tips["right"].sent[:, :3]
        assert math.dist(tip[0], tip[-1]) == pytest.approx(0.3 * np.ptp(episode.source_t), abs=0.03)
        assert row["outcome"] == "unlabelled" and np.median(tip[:, 2]) == pytest.approx(0.3, abs=0.005)


@pytest.mark.slow
def test_recordings_with_nothing_usable_say_why_and_the_rest_go_on(capsys, tmp_path):
    t = np.arange(0.0, 3.0, 0.04)
    (tmp_path / "in").mkdir()
    save_track(tmp_path / "in/good.csv", t, 0.1 * np.sin(2.0 * t))
    (tmp_path / "in/still.csv").write_text("t,x,y,z,qw,qx,qy,qz\n" + "".join(f"{at_s},1,1,1,1,0,0,0\n" for at_s in t))
    (tmp_path / "in/torn.npz").write_text("PK")
    code = main(["retarget", str(tmp_path / "in"), "--rig", "panda", "-o", str(tmp_path / "out"), "--json"])
    result = json.loads(capsys.readouterr().out)
    still, torn = result["errors"]
    assert code == 2 and "the hands were at rest" in still and "torn.npz" in torn and result["total"]["usable_s"] > 2.0


@pytest.mark.slow
def test_the_way_to_a_carry_that_is_out_of_reach_is_no_episode(tmp_path):
    far = [(t, x, 5.0 * y, *rest) for t, x, y, *rest in carry(6)]
    clip = save_clip(tmp_path / "clip.npz", strokes(still(0), *carry(0.5), *far, still(10.5)))
    api.label(clip, from_s=0.0, outcome="success")
    touch = ["0,0,0=0.15,-0.1,0.25", "1,0,0=1.15,-0.1,0.25"]
    result = api.retarget_recordings(clip, "panda", tmp_path / "out", touch=touch)
    ((episode,),) = [recording["episodes"] for recording in result["recordings"]]
    assert episode["start_s"] < 1.8 and 3.1 < episode["end_s"] < 5.0 and episode["outcome"] == "success"
    assert result["total"]["worked_s"] == pytest.approx(10.5, abs=0.02)


@pytest.mark.slow
def test_a_wrist_track_beside_a_hand_clip_does_not_turn_its_hand_and_their_folder_may_take_the_episodes(tmp_path):
    hand = strokes(still(0), (1, 0.1, 0.1, 0.2, 0.2), still(2))
    clip = save_clip(tmp_path / "clip.npz", hand)
    save_track(tmp_path / "track.csv", hand.t, 0.1 * np.sin(2.0 * hand.t))
    touch = ["0,0,0=0.4,0,-0.6", "1,0,0=1.4,0,-0.6"]
    np.savez(clip, **{**np.load(clip), "keypoints": hand.room_keypoints() + np.array((0.0, 0.0, 0.8))})
    both = api.retarget_recordings(tmp_path, "panda", tmp_path, touch=touch)
    again = api.retarget_recordings(tmp_path, "panda", tmp_path, touch=touch)
    assert not again["errors"] and [each["episodes"][0]["already_done"] for each in again["recordings"]] == [True] * 2
    alone = api.retarget_recordings(clip, "panda", tmp_path / "alone", touch=touch)
    tips = [api.read_episode(run["recordings"][0]["episodes"][0]["file"]).tips["right"].sent for run in (both, alone)]
    assert rot.angle_between(*(tuple(rows[0, 3:]) for rows in tips)) < 0.01


def test_a_file_of_the_users_is_not_replaced(tmp_path):
    t = np.arange(0.0, 2.0, 0.1)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/station.json").write_text("{}")
    with pytest.raises(api.InputError, match="--overwrite"):
        api.retarget_recordings(save_track(tmp_path / "track.csv", t, t), "panda", tmp_path / "out")
