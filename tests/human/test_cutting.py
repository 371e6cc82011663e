"""Cutting a person's work into cycles."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.batch.recordings import read_work
from kinecho.human.work.cutting import cut
from kinecho.human.work.cycles import Cause
from kinecho.human.work.motion import HandMotion
from kinecho.human.work.ranges import Range
from support.shifts import carry, lose, recording_of, scripted, still, strokes


def three_carries():
    return strokes(still(0), *carry(2), *carry(6.2), *carry(13), still(19))


def checked(recording):
    """Whatever is cut, the parts cover the recording once, and a working hand is known throughout its cycle."""
    cutting = cut(recording)
    parts = sorted([*cutting.cycles, *cutting.left_out], key=lambda part: part.start_s)
    assert (parts[0].start_s, parts[-1].end_s) == (recording.start_s, recording.end_s)
    assert all(a.end_s == b.start_s for a, b in pairwise(parts))
    for cycle in cutting.cycles:
        for side in cycle.sides:
            assert cutting.hands[side].at(np.linspace(cycle.start_s, cycle.end_s, 200)).tracked.all()
    return cutting


def spans(parts):
    return np.array([(part.start_s, part.end_s) for part in parts])


def lost_to(cutting, cause):
    return spans(part for part in cutting.left_out if part.cause is cause)


def test_each_carry_is_a_cycle_with_its_grasp_and_the_rests_are_left_out():
    cutting = checked(recording_of(three_carries()))
    np.testing.assert_allclose(spans(cutting.cycles), [(2, 6.1), (6.1, 10.2), (13, 17)], atol=0.15)
    grasps = spans(grasp for cycle in cutting.cycles for grasp in cycle.grasps)
    np.testing.assert_allclose(grasps, [(3.3, 4.6), (7.5, 8.8), (14.3, 15.6)], atol=0.1)
    assert list(cutting.lost_s()) == [Cause.IDLE]


def test_a_pause_in_mid_carry_is_no_rest():
    keys = carry(1)
    paused = [*keys[:4], (3, 0.3, 0.15, 0.1, 0.6), (6, 0.3, 0.15, 0.1, 0.6), *((t + 3, *rest) for t, *rest in keys[4:])]
    (cycle,) = checked(recording_of(strokes(still(0), *paused, still(10)))).cycles
    assert (cycle.start_s, cycle.end_s) == pytest.approx((1, 8), abs=0.15)


def test_a_short_dropout_in_a_carry_is_bridged_along_the_path():
    cutting = checked(recording_of(lose(three_carries(), 3.6, 3.88)))
    assert [cycle.bridged_s for cycle in cutting.cycles] == pytest.approx([0.28, 0, 0], abs=0.03)
    t = np.linspace(3.6, 3.88)
    errors = cutting.hands["right"].at(t).wrist - three_carries().at(t).wrist
    assert np.abs(errors).max() < 0.002  # A line would miss by 1 cm.


@pytest.mark.parametrize("gap", [(3.6, 4.2), (3.15, 3.4)], ids=["long", "over the grasp"])
def test_another_dropout_costs_its_own_cycle_and_no_other(gap):
    cutting = checked(recording_of(lose(strokes(still(0), *carry(2), *carry(7), *carry(12), *carry(17)), *gap)))
    np.testing.assert_allclose(spans(cutting.cycles)[:, 0], [7, 12, 17], atol=0.15)
    np.testing.assert_allclose(lost_to(cutting, Cause.DROPOUT), [gap], atol=0.04)
    assert len(lost_to(cutting, Cause.INCOMPLETE)) == 2


@pytest.mark.parametrize("ranges", [(), (Range(start_s=2.0, end_s=6.0, keep=True),)], ids=["found", "labelled"])
@pytest.mark.parametrize("gap", [(3.1, 3.6), (3.6, 4.2), (4.4, 4.95)], ids=["grasp", "carry", "release"])
def test_no_piece_of_a_lone_carry_is_kept_when_a_dropout_breaks_it(gap, ranges):
    hand = lose(strokes(still(0), *carry(2), still(8)), *gap)
    cutting = checked(recording_of(hand, ranges=ranges))
    assert not cutting.cycles and Cause.INCOMPLETE in cutting.lost_s()


def test_the_two_sides_of_a_dropout_that_hides_a_carry_are_no_success():
    hand = lose(strokes(still(0), *carry(2), still(8)), 3.05, 4.95)
    assert [cycle.outcome for cycle in checked(recording_of(hand, outcome="success")).cycles] == ["unlabelled"] * 2


def test_a_carry_that_the_recording_begins_or_ends_in_is_left_out():
    hand = strokes(still(0), *carry(2), *carry(6.2), *carry(10.4))
    rows = (hand.t > 3.6) & (hand.t < 12.6)
    part = HandMotion(hand.t[rows] - hand.t[rows][0], hand.wrist[rows], hand.keypoints[rows])
    cutting = checked(recording_of(part))
    np.testing.assert_allclose(spans(cutting.cycles), [(2.5, 6.7)], atol=0.15)
    assert list(cutting.lost_s()) == [Cause.INCOMPLETE]


def test_a_spike_is_removed_and_a_jump_is_left_out_until_it_comes_back():
    hand = three_carries()
    hand.wrist[240, 2] += 0.05
    hand.wrist[450:453, 0] -= 0.4
    hand.wrist[(hand.t > 13.2) & (hand.t < 13.7), 1] += 0.3
    cutting = checked(recording_of(hand))
    np.testing.assert_allclose(lost_to(cutting, Cause.JUMP), [(13.2, 13.7)], atol=0.04)
    np.testing.assert_allclose(spans(cutting.cycles)[:, 0], [2, 6.1, 13.7], atol=0.15)
    t = np.arange(2, 10, 0.01)
    np.testing.assert_allclose(cutting.hands["right"].at(t).wrist, three_carries().at(t).wrist, atol=0.002)
    assert hand.tracked.all()


def test_a_fumble_is_left_out_and_the_second_try_is_kept():
    missed = [(1, 0, 0, 0.2, 0.2), (2, 0.3, 0, 0.02, 0.1), (2.3, 0.3, 0, 0.02, 0.9), (2.8, 0.3, 0, 0.1, 0.9)]
    cutting = checked(recording_of(strokes(still(0), *missed, (3.1, 0.3, 0, 0.1, 0.1), *carry(2.8)[1:], still(9))))
    np.testing.assert_allclose(lost_to(cutting, Cause.FUMBLE), [(1, 3.1)], atol=0.2)
    np.testing.assert_allclose(spans(cutting.cycles), [(3.1, 6.8)], atol=0.2)


def test_an_idle_hand_may_be_lost_without_costing_the_other_anything():
    right = three_carries()
    left = lose(strokes(still(0), still(19)), 3, 15)
    cutting = checked(replace(recording_of(right), hands={"left": left, "right": right}))
    assert [cycle.sides for cycle in cutting.cycles] == [("right",)] * 3


def test_two_hands_that_carry_together_make_one_cycle():
    left = strokes(still(0), *carry(2.2, y=-0.3), still(8))
    right = strokes(still(0), *carry(2), still(8))
    (cycle,) = checked(replace(recording_of(right), hands={"left": left, "right": right})).cycles
    assert cycle.sides == ("left", "right") and [grasp.side for grasp in cycle.grasps] == ["right", "left"]


def test_motion_that_never_pauses_is_cut_to_at_most_half_a_minute():
    t = np.arange(0, 100, 0.05)
    circle = np.c_[0.1 * np.cos(2 * t), 0.1 * np.sin(2 * t), np.tile((1, 1, 0, 0, 0), (len(t), 1))]
    cutting = checked(recording_of(HandMotion(t, circle, is_palm=False)))
    assert not cutting.left_out and np.diff(spans(cutting.cycles)).max() <= 30


def test_a_recording_with_no_cycle_says_why():
    cutting = checked(recording_of(lose(strokes(still(0), still(10)), 2, 5)))
    assert "for 7.0 s the hands were at rest; for 3.0 s a hand was not tracked" in cutting.why_none()
    assert "under a second" in cut(recording_of(strokes(still(0), still(0.03)))).why_none()


def test_labels_overrule_the_cutting():
    ranges = (
        Range(start_s=1.0, end_s=6.5, keep=True),
        Range(start_s=6.0, end_s=12.0, task="Pack", outcome="failure"),
        Range(start_s=14.8, end_s=15.0, keep=False),
    )
    cutting = checked(recording_of(three_carries(), ranges=ranges, task="Sort"))
    np.testing.assert_allclose(spans(cutting.cycles), [(1, 6.5), (6.5, 10.2)], atol=0.15)
    assert [(x.is_labelled, x.task, x.outcome) for x in cutting.cycles] == [
        (True, "Sort", "unlabelled"),
        (False, "Pack", "failure"),
    ]
    np.testing.assert_allclose(lost_to(cutting, Cause.LABELLED), [(14.8, 15.0)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sides", "size", "every", "noise_m"),
    [(("left", "right"), 1.0, 1, 0.0), (("left",), 0.7, 3, 0.002), (("right",), 1.3, 3, 0.003)],
)
def test_95_percent_of_a_scripted_shifts_cycles_are_found_whatever_the_hand_and_tracker(sides, size, every, noise_m):
    shift = scripted(300, sides, 20)
    rng = np.random.default_rng(0)
    hands = {}
    for side, hand in shift.recording.hands.items():
        points = hand.room_keypoints()[::every]
        points = points[:, :1] + size * (points - points[:, :1]) + rng.normal(0, noise_m, points.shape)
        hands[side] = HandMotion.of_keypoints(hand.t[::every], points, side)
    cycles = cut(replace(shift.recording, hands=hands)).cycles
    found = len(shift.truth.found(cycles))
    assert found >= 0.95 * len(shift.truth.cycles) and found >= 0.95 * len(cycles)


def test_the_scripted_person_is_quick_and_has_a_pad_on_two_opposite_faces_of_each_cube():
    shift = scripted(40, ("left", "right"), 1)
    peaks = []
    for cycle in (cycle for cycle in shift.truth.cycles if not cycle.spoiled):
        hand = shift.recording.hands[cycle.side]
        tips = hand.at(np.array([cycle.grasp_s + 0.02])).room_keypoints()[0, [4, 8, 12]]
        to_cube = Rotation.from_quat(cycle.T_room_cube.wxyz, scalar_first=True).inv()
        thumb, index, middle = to_cube.apply(tips - cycle.T_room_cube.xyz)
        across = np.abs(thumb).argmax()
        pads = np.array([thumb, (index + middle) / 2])
        np.testing.assert_allclose(np.sort(pads[:, across]), (-0.029, 0.029), atol=0.008)  # A pad is 9 mm deep.
        assert np.abs(np.delete(pads, across, axis=1)).max() < 0.015
        path = hand.at(np.arange(cycle.start_s, cycle.end_s, 0.05)).wrist[:, :3]
        peaks.append(np.linalg.norm(np.diff(path, axis=0), axis=1).max() / 0.05)
    assert len(peaks) > 5 and np.median(peaks) > 1.0


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("name", "least_s"),
    [("work/handover_taker.csv", 5), ("work/tabletop_hand.npz", 55), ("mocap/cmu_02_06_bend_lift_asf.bvh", 17)],
)
def test_real_work_with_no_grasp_is_kept(data, name, least_s):
    cutting = checked(read_work(data / name))
    assert cutting.kept_s > least_s and not any(cycle.grasps for cycle in cutting.cycles)


def test_a_real_hands_dropout_loses_only_itself(data):
    (lost,) = checked(read_work(data / "faults/dropout.npz")).left_out
    assert lost.cause is Cause.DROPOUT and (lost.start_s, lost.end_s) == pytest.approx((5.0, 5.2), abs=0.05)


def test_a_real_hands_two_fists_are_two_grasps(data):
    (cycle,) = checked(read_work(data / "hands/leap_grab_right.npz", up="y")).cycles
    np.testing.assert_allclose(spans(cycle.grasps), [(0.55, 0.95), (2.15, 2.85)], atol=0.2)
