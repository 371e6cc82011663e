"""`kinecho label --from --to`."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinecho
from kinecho.batch.recordings import read_work
from kinecho.episodes.labels import ranges_of, sidecar_of
from kinecho.human.work.cutting import cut
from kinecho.human.work.ranges import Range, with_range
from support.exports import read_columns, save_take
from support.shifts import carry, still, strokes


@pytest.fixture
def clip(tmp_path):
    hand = strokes(still(0), *carry(1), *carry(6), still(11), rate_hz=20)
    np.savez(path := tmp_path / "clip.npz", keypoints=hand.room_keypoints(), t=hand.t, side="right", up="z")
    return path


_SAID = st.fixed_dictionaries({}, optional={"keep": st.booleans(), "task": st.sampled_from("ab")})


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 5), _SAID), max_size=6))
def test_at_any_time_the_last_label_that_spoke_of_it_holds(labels):
    ranges = []
    expected = [{} for _ in range(14)]
    for start, length, said in labels:
        ranges = with_range(ranges, Range(start_s=start, end_s=start + length, **said))
        for second in range(start, start + length):
            expected[second] |= said
    for second, said in enumerate(expected):
        assert sorted(x for each in ranges if each.holds(second) for x in each.said.items()) == sorted(said.items())


def test_ranges_add_up_beside_any_recording_and_steer_its_cutting(cli, clip):
    before = clip.read_bytes()
    assert cli("label", clip, "--to", "5.5", "--redo")[0] == 0
    code, text = cli("label", clip, "--from", "0:05.5", "--to", "10.5s", "--keep", "--task", "Pack")
    assert code == 0 and "0.00 to 5.50 s: left out\n  5.50 to 10.50 s: one cycle, task 'Pack'" in text
    (cycle,) = cut(read_work(clip)).cycles
    assert (cycle.start_s, cycle.end_s, cycle.task) == (5.5, 10.5, "Pack")
    assert cli("label", clip, "--to", "5.5", "--clear")[0] == 0 and len(cut(read_work(clip)).cycles) == 2
    assert cli("label", clip, "--clear")[0] == 0 and not sidecar_of(clip).exists() and clip.read_bytes() == before


def test_a_whole_clip_is_labelled_as_an_episode_is(cli, clip):
    assert cli("label", clip, "--task", "Pack", "--operator", "Bo")[0] == 0
    assert [cycle.task for cycle in cut(read_work(clip)).cycles] == ["Pack", "Pack"]
    assert cli("label", clip, "--redo")[0] == 0 and not cut(read_work(clip)).cycles
    assert cli("label", sidecar_of(clip), "--redo")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--from 2 --to 1 --redo", "not after its start"),
        ("--from 1,5 --redo", "is no time"),
        ("--from 1:00 --redo", "which lasts 3.0 s"),
        ("--from 1", "nothing is said"),
        ("--from 1 --operator Ada", "one operator"),
        ("--from 1 --keep", "can only be left out"),
    ],
)
def test_a_range_that_makes_no_sense_is_refused(cli, tmp_path, arguments, words):
    take = save_take(tmp_path, ticks=np.array([0.0, 1.5, 2.98]))
    code, text = cli("label", take, *arguments.split())
    assert code == 2 and words in text and not sidecar_of(take).exists()


@pytest.mark.slow
def test_an_export_leaves_out_a_range_of_a_robots_take_and_other_labels_stay(tmp_path):
    take = save_take(tmp_path / "takes")
    kinecho.label(take, operator="Bo")
    assert json.loads(sidecar_of(take).read_text())["version"] == 1
    kinecho.label(take, from_s=1.0, to_s=2.0, keep=False)
    assert kinecho.label(take, keep=True)[0].labels.operator == "Bo" and len(ranges_of(take)) == 1
    shutil.copy(take, take.with_name("a copy.mcap"))  # It has no labels, and must not bring the range back.
    assert len(kinecho.export(take.parent, tmp_path / "set", compensate=False).episodes) == 2
    t = read_columns(tmp_path / "set")["take_time_s"]
    assert not ((t >= 1.0) & (t <= 2.0)).any() and len(t) > 95
