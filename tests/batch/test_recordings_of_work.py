"""Every kind of recording, read as a person's work."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.base.errors import InputError
from kinecho.batch.recordings import read_work
from kinecho.demo.shift.truth import Truth
from kinecho.devices.cameras.footage import VideoPictures
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.human.hand.geometry import palm_rotation
from support.cameras import pixels, save_greys
from support.recordings import save_clip, save_track, track_rows
from support.shifts import scripted
from support.skeletons import walker


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_clip_is_turned_z_up_and_keeps_every_keypoint(tmp_path, side):
    path = save_clip(tmp_path / "clip.npz", side, velocity=(0.0, 0.1, 0.0), up="y")
    hand = read_work(path).hands[side]
    x, y, z = np.moveaxis(np.load(path)["keypoints"], 2, 0)
    points = np.stack([-z, -x, y], axis=2)
    np.testing.assert_allclose(hand.room_keypoints(), points, atol=1e-7)
    R_room_wrist = Rotation.from_quat(hand.wrist[30, 3:], scalar_first=True).as_matrix()
    np.testing.assert_allclose(R_room_wrist, palm_rotation(points[30], side), atol=1e-9)


def test_a_clip_with_no_up_axis_is_refused_unless_its_hand_lies_as_in_a_room(data):
    for name in ("faults/leap_push_forward.npz", "hands/leap_pinch_right.npz", "work/dexmv_bottle.npz"):
        with pytest.raises(InputError, match=r"input\.up"):
            read_work(data / name)
    assert "as if z were up" in read_work(data / "faults/down.npz").notes[0]


def test_a_clip_whose_wrist_is_pinned_gives_only_fingers(tmp_path):
    hand = read_work(save_clip(tmp_path / "clip.npz")).hands["right"]
    assert not hand.is_located and np.ptp(hand.keypoints, axis=0).max() > 0.05 and not np.ptp(hand.wrist, axis=0).any()


def test_a_wrist_track_is_kept_as_it_is_on_the_side_that_is_named(tmp_path):
    rows = track_rows(1.0)
    hand = read_work(save_track(tmp_path / "track.csv", rows), side="left").hands["left"]
    np.testing.assert_allclose(np.c_[hand.t, hand.wrist], rows, atol=1e-6)
    assert not hand.is_palm and hand.keypoints is None


@pytest.mark.slow
@pytest.mark.parametrize("has_fingers", [False, True])
def test_motion_capture_gives_both_wrists_in_the_room_pointing_to_the_knuckles(tmp_path, has_fingers):
    path = walker(fingers=has_fingers).save(tmp_path / "walk.bvh")
    body = read_body_clip(path)
    for side, hand in read_work(path).hands.items():
        np.testing.assert_allclose(hand.wrist[:, :2], body.points[f"{side}_wrist"][:, :2], atol=1e-9)
        along = Rotation.from_quat(hand.wrist[:, 3:], scalar_first=True).apply((0, 0, 1))
        knuckle = body.points[f"{side}_hand"] - body.points[f"{side}_wrist"]
        assert np.median((along * knuckle).sum(axis=1) / np.linalg.norm(knuckle, axis=1)) > 0.9
        assert (hand.keypoints is not None) == has_fingers


def test_a_videos_pictures_are_found_by_time(tmp_path):
    path = save_greys(tmp_path / "greys.mp4", range(0, 240, 4), np.arange(60) / 30, codec="libx264")
    pictures = list(pickle.loads(pickle.dumps(VideoPictures.open(path))).between(0.99, 1.11))
    assert [picture.t_s for picture in pictures] == pytest.approx(np.arange(30, 34) / 30, abs=1e-4)
    assert [pixels(picture.jpeg).mean() for picture in pictures] == pytest.approx([120, 124, 128, 132], abs=2.5)


@pytest.mark.slow
def test_a_scripted_shift_is_saved_as_it_was_made_and_never_over_another_file(tmp_path, cli):
    path = tmp_path / "shift.mcap"
    command = ("emulate", "shift", "-o", path, "--minutes", 0.25, "--hands", "left", "--seed", 3)
    path.write_text("mine")
    assert cli(*command)[0] == 2 and path.read_text() == "mine"
    assert cli(*command, "--overwrite")[0] == cli("replay", path)[0] == 0
    shift = scripted(15.0, ("left",), 3)
    saved = read_work(path)
    assert Truth.load(path) == shift.truth and saved.scripted and list(saved.hands) == ["left"]
    hand = saved.hands["left"]
    np.testing.assert_allclose(
        hand.room_keypoints(), shift.recording.hands["left"].at(hand.t).room_keypoints(), atol=1e-6
    )
    assert "Give from 10 seconds" in cli("emulate", "shift", "-o", path, "--minutes", "nan")[1]
