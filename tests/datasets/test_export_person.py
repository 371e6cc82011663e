"""Exporting the person: alone from a shift, and beside a robot's columns."""

import shutil

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.base.errors import InputError
from kinecho.batch.making.player import PersonRows, PlannedTake, Player
from kinecho.episodes.provenance import Provenance
from kinecho.rig.rig import Rig
from support.exports import load_with_lerobot, read_columns, read_meta, time_shown
from support.shifts import carry, lose, record_shift, still, strokes

HAND = strokes(still(0), *carry(0.5), *carry(6), still(10.6), rate_hz=50)
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shift(tmp_path_factory):
    return record_shift(tmp_path_factory.mktemp("shift"), HAND, filmed=True)


@pytest.fixture(scope="module")
def retargeted(tmp_path_factory):
    """A robot stands by, at half speed, while the person grasps. The hand is not tracked in rows 20 to 39."""
    rig = Rig.load("so101")
    hand = HAND.at(source_t := 1.0 + np.arange(100) / 100)
    hand.wrist[20:40] = np.nan
    take = PlannedTake(
        q=np.tile(rig.home, (100, 1)),
        provenance=Provenance(kind="retargeted", source="/shift.mcap", source_id="ab", source_t=source_t),
        person={"right": PersonRows(hand.wrist, HAND.at(source_t).room_keypoints())},
    )
    return Player(rig).record(take, tmp_path_factory.mktemp("retargeted")).path


def room_keypoints(columns):
    """Put the right hand together again, as the reference says to."""
    xyz, first, second = np.hsplit(columns["observation.person.wrists"][:, 9:], 3)
    turns = Rotation.from_matrix(np.stack([first, second, np.cross(first, second)], axis=1))
    points = columns["observation.person.keypoints"].reshape(-1, 2, 21, 3)[:, 1]
    return np.array([turn.apply(each) for turn, each in zip(turns, points, strict=True)]) + xyz[:, None]


def test_lerobot_loads_the_person_as_they_were_with_and_without_a_robot(shift, retargeted, tmp_path):
    result = kinecho.export(shift, tmp_path / "alone", person=True, fps=5)
    spans = [(episode.from_s, episode.until_s) for episode in result.episodes]
    np.testing.assert_allclose(spans, [(0.5, 4.5), (6, 10)], atol=0.3)
    assert "into 2 cycles. Left out: " in str(result)
    kinecho.export(retargeted, tmp_path / "beside", person=True, fps=10, verdict="any", names="kinecho")
    alone, beside = load_with_lerobot(tmp_path / "alone", tmp_path / "beside")

    t = alone["take_time_s"].astype(float)
    np.testing.assert_allclose(room_keypoints(alone), HAND.at(t).room_keypoints(), atol=1e-5)
    shown = [time_shown(255 * picture.transpose(1, 2, 0)) for picture in alone["observation.images.top"]]
    np.testing.assert_allclose(shown, t, atol=0.021)
    is_last = np.diff(alone["episode_index"], append=9) > 0
    np.testing.assert_array_equal(alone["action"][~is_last], alone["observation.state"][1:][~is_last[:-1]])
    assert (alone["observation.person.tracked"] == (0, 0, 1, 1)).all() and set(alone["task"]) == {"Pack"}

    t = beside["take_time_s"].astype(float).round(6)
    seen = beside["observation.person.tracked"][:, 2] == 1
    assert list(seen) == list((t < 0.39) | (t > 0.79)) and not beside["observation.person.wrists"][~seen].any()
    tracked = {name: rows[seen] for name, rows in beside.items()}
    np.testing.assert_allclose(room_keypoints(tracked), HAND.at(1.0 + t[seen] / 2).room_keypoints(), atol=1e-5)
    features = [read_meta(tmp_path / name, "info")["features"] for name in ("alone", "beside")]
    assert features[0]["observation.person.keypoints"] == features[1]["observation.person.keypoints"]


def test_a_bridged_dropout_is_not_passed_off_as_tracked(tmp_path):
    hand = lose(strokes(still(0), *carry(0.5), still(5), rate_hz=50), 2.1, 2.36)
    kinecho.export(record_shift(tmp_path / "shift", hand), tmp_path / "set", person=True, fps=50)
    columns = read_columns(tmp_path / "set")
    t = columns["take_time_s"].astype(float)
    is_lost = columns["observation.person.tracked"][:, 2] == 0
    assert t[is_lost][[0, -1]] == pytest.approx((2.12, 2.34), abs=0.021)
    np.testing.assert_allclose(columns["observation.state"][:, 9:12], HAND.at(t).wrist[:, :3], atol=0.002)


def test_each_cycle_has_its_own_labels(shift, tmp_path):
    copy = shutil.copy(shift, tmp_path)
    kinecho.label(copy, to_s=5.0, outcome="failure")
    kinecho.label(copy, from_s=5.0, task="Stack")
    kinecho.export(copy, tmp_path / "set", "aloha", person=True, cameras=[])
    (file,) = (tmp_path / "set").glob("*.hdf5")
    with h5py.File(file) as episode:
        assert episode.attrs["task"] == "Stack" and episode["observations/person/keypoints"].shape[1] == 126
    kinecho.export(copy, tmp_path / "failed", person=True, cameras=[], outcomes="failure")
    assert read_columns(tmp_path / "failed")["take_time_s"].max() < 5.0
    kinecho.label(copy, from_s=0.0, keep=False)
    with pytest.raises(InputError, match="a label leaves it out"):
        kinecho.export(copy, tmp_path / "none", person=True)


def test_what_needs_a_robot_is_refused(shift, tmp_path):
    for options, words in (({"tips": True}, "about a robot"), ({"to": "groot"}, "--to lerobot")):
        with pytest.raises(InputError, match=words):
            kinecho.export(shift, tmp_path / "set", person=True, **options)
