"""The default method, judged through MuJoCo's kinematics."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.retarget.hand import whole_clip as clip
from kinecho.retarget.hand.pinch import OPEN_WEIGHT, PinchRetargeter
from kinecho.retarget.hand.quality import hand_quality
from support.hands import VENDOR_HANDS
from support.oracles import MujocoRobot
from support.recordings import hand_keypoints, pinching


def waving(t):
    return np.array([hand_keypoints(0.35 + 0.25 * np.sin(2 * np.pi * s)) for s in t])


def tips(hand, q):
    return hand.hand.model.link_poses(q, hand.hand.tips)[:, :, 3]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("robot", ["allegro-right", "allegro-left", "leap-right", "leap-left", "gx11", "revo2-right"])
def test_a_pinch_closes_continuously(robot):
    hand, gaps = kinecho.HandRetargeter(robot, side="right"), []
    for gap in np.arange(0.07, 0.005, -0.001):
        thumb, index, *_ = tips(hand, hand.step(pinching(1, gap=gap), 1.0))
        gaps.append(np.linalg.norm(thumb - index))
    assert gaps[0] > 0.03 and gaps[-1] < 0.001
    assert np.diff(gaps).min() > -0.004 and np.diff(gaps).max() < 2e-4  # A millimetre never makes it jump.


def test_frame_unit_side_and_joint_count_make_no_difference():
    frames = waving(np.arange(20) / 30)
    expected = kinecho.HandRetargeter("leap-right").retarget(frames, live=True).q
    moved = 1000 * (Rotation.from_rotvec([2, 1, -1]).apply(frames.reshape(-1, 3)).reshape(frames.shape) + 3)
    webxr = np.insert(frames, [5, 9, 13, 17], 0.5 * frames[:, [5, 9, 13, 17]], axis=1)
    for side, keypoints in [
        ("right", moved),
        ("left", frames * (-1, 1, 1)),
        ("right", webxr),
        ("right", np.insert(webxr, 0, 0.1, axis=1)),
    ]:
        hand = kinecho.HandRetargeter("leap-right", side=side)
        np.testing.assert_allclose(hand.retarget(keypoints, live=True).q, expected, atol=1e-6)
        np.testing.assert_allclose([hand.step(frame, 1 / 30) for frame in keypoints], expected, atol=1e-6)


def test_each_finger_is_fitted_to_the_operator():
    frames = np.array([hand_keypoints(0.15)] * 5)
    longer = frames.copy()
    longer[:, 14:17] = frames[:, 13:14] + 1.3 * (frames[:, 14:17] - frames[:, 13:14])
    hand = kinecho.HandRetargeter("allegro-right")
    np.testing.assert_allclose(hand.retarget(longer).q[:, :12], hand.retarget(frames).q[:, :12], atol=0.01)


def test_fingers_that_the_operator_crosses_stay_apart():
    crossed, hand = hand_keypoints(0.2), kinecho.HandRetargeter("leap-right")
    crossed[6:9, 1] -= (0.008, 0.02, 0.03)
    crossed[10:13, 1] += (0.004, 0.008, 0.012)
    lines, gaps = [finger.points[-3:] for finger in hand.hand.fingers[1:3]], []
    for share in np.minimum(np.arange(90) / 45, 1):
        q = hand.step((1 - share) * hand_keypoints(0.2) + share * crossed)
        index, middle = (hand.hand.model.link_poses(q, line)[:, :, 3] for line in lines)
        a, b = (np.linspace(points[:-1], points[1:], 30).reshape(-1, 3) for points in (index, middle))
        gaps.append(np.linalg.norm(a[:, None] - b, axis=2).min())
    assert 0.028 < min(gaps) < 0.033  # They came to the margin, which is 0.7 of the 45 mm between knuckles.


def lag_s(t, reach, frames):
    """Of the 1 Hz wave in the robot's reach behind that in the person's."""
    wave = np.exp(2j * np.pi * t) * ((t >= 1) & (t < 4))
    return np.angle((reach @ wave) / (np.linalg.norm(frames[:, 12], axis=1) @ wave)) / (2 * np.pi)


@pytest.mark.slow
def test_smoothing_is_in_seconds_and_a_whole_clip_has_no_lag():
    hand, lags = kinecho.HandRetargeter("allegro-right"), {}
    for live, fps in [(True, 30), (True, 120), (False, 30), (False, 120)]:
        frames = waving(t := np.arange(5 * fps) / fps)
        q = hand.retarget(frames, t, live=live).q
        lags[live, fps] = lag_s(
            t, np.array([np.linalg.norm(tips(hand, row)[2] - hand.hand.p_base_palm) for row in q]), frames
        )
    assert 0.02 < lags[True, 30] < 0.04 and lags[True, 120] == pytest.approx(lags[True, 30], abs=0.005)
    assert abs(lags[False, 30]) < 0.003 and abs(lags[False, 120]) < 0.003


def test_live_never_reads_ahead():
    hand, frames = kinecho.HandRetargeter("revo2-right"), waving(np.arange(90) / 30)
    assert (hand.retarget(frames[:40], live=True).q == hand.retarget(frames, live=True).q[:40]).all()


@pytest.mark.slow
def test_the_whole_clip_solve_is_the_minimum_that_scipy_finds():
    t = np.cumsum([0, 0.03, 0.04, 0.03, 0.05, 0.03, 0.03, 0.04])
    method = PinchRetargeter(kinecho.HandSetup(kinecho.HandRetargeter("revo2-right").hand, "right"))
    frames = np.array([hand_keypoints(curl) for curl in (0.2, 0.25, 0.5, 0.3, 0.45, 0.6, 0.55, 0.7)])
    found, _ = method.solve_clip(t, frames, lambda _: None)

    def cost(x):
        rows, total = x.reshape(found.shape), 0.0
        for q, frame in zip(rows, frames, strict=True):
            method.aim(frame)
            total += method.problem.weights @ (method.problem.linearize(q.copy())[0] ** 2).sum(axis=1)
        slopes = np.diff(rows, axis=0) / np.diff(t)[:, None]
        accel = np.diff(slopes, axis=0) / ((t[2:] - t[:-2]) / 2)[:, None]
        return total + OPEN_WEIGHT * np.sum((rows - method.open) ** 2) + clip.ACCEL_WEIGHT_S4 * np.sum(accel**2)

    best = minimize(cost, found.ravel(), bounds=list(method.limits.T) * len(t), options={"maxiter": 25})
    np.testing.assert_allclose(found.ravel(), best.x, atol=0.02)  # A fixed number of sweeps stops a little short.
    assert cost(found.ravel()) < 1.01 * best.fun


@pytest.mark.parametrize("method", ["pinch", "vector", "dexpilot", "curl", "position"])
@pytest.mark.parametrize("live", [True, False])
def test_frames_with_no_hand_are_held_or_bridged_and_counted(method, live):
    frames = np.array([hand_keypoints(curl) for curl in np.linspace(0.1, 0.5, 40)])
    frames[:2], frames[15:20, 8, 0], frames[20] = np.nan, np.inf, 0.0
    motion = kinecho.HandRetargeter("revo2-right", method=method).retarget(frames, live=live)
    middle = motion.q[14:22, 3]
    assert motion.missing_frames == 8 and np.isfinite(motion.q).all()
    assert (middle[:-1] == middle[0]).all() if live else (np.diff(middle) > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fingers", "gap_mm", "jerk_mrad"),
    [
        ("allegro", 3, 1.5, 65),
        ("leap", 3, 1.5, 65),
        ("shadow", 4, 1.5, 45),
        ("revo2", 1, 1.2, 45),
        ("inspire", 1, 5, 65),
        ("ability", 1, 5, 65),
    ],
)
@pytest.mark.parametrize("side", ["right", "left"])
def test_real_pinches_close_without_jerk(data, name, fingers, gap_mm, jerk_mrad, side):
    file, palm, links = VENDOR_HANDS[name]("right")
    keypoints = np.load(data / f"hands/visionpro_{side}.npz")["keypoints"].astype(float)
    hand, vendor = kinecho.HandRetargeter(data / "robots" / file, side=side), MujocoRobot(data / "robots" / file)
    motion = hand.retarget(keypoints, live=True)
    fresh = np.r_[True, np.diff(keypoints, axis=0).any(axis=(1, 2))]
    q, human = motion.q[fresh], keypoints[fresh, : 4 * len(links) + 1 : 4]
    robot = np.array(
        [
            [
                p.pose(link)[:, 3]
                for p in [vendor.place(dict(zip(hand.joint_names, row, strict=True)))]
                for link in (palm, *links)
            ]
            for row in q
        ]
    )
    human_gaps, gaps = (np.linalg.norm(x[:, 2:] - x[:, 1:2], axis=2) for x in (human, robot))
    human_reach, reach = (np.linalg.norm(x[:, 2:] - x[:, :1], axis=2).T for x in (human, robot))
    follow = min(np.corrcoef(h, r)[0, 1] for h, r in zip(human_reach, reach, strict=True))
    assert (
        1e3 * gaps[:, :fingers][human_gaps[:, :fingers] < 0.015].mean() < gap_mm
        and gaps[human_gaps > 0.06].min() > 0.015
    )
    assert 1e3 * np.sqrt(np.mean(np.diff(q, 3, axis=0) ** 2)) < jerk_mrad and follow > 0.95
    assert (
        min(
            np.linalg.norm(robot[:, a] - robot[:, b], axis=1).min()
            for a, b in combinations(range(2, len(links) + 1), 2)
        )
        > 0.01
    )
    for joint, column in zip(hand.joint_names, motion.q.T, strict=True):
        assert vendor.model.joint(joint).range[0] <= column.min() and column.max() <= vendor.model.joint(joint).range[1]
        assert not (joint.startswith("WRJ") and column.any())
    own = hand_quality(hand.hand, motion).figures
    assert own["follow"] == pytest.approx(follow) and own["crossed_pct"] <= 1
    assert own["index_pinch_mm"] == pytest.approx(1e3 * gaps[:, 0][human_gaps[:, 0] < 0.015].mean())


@pytest.mark.parametrize("method", ["pinch", "vector", "dexpilot"])
def test_glitches_in_the_first_frames_are_not_learned(method):
    clean, hand = waving(np.arange(150) / 30) + 0.5, kinecho.HandRetargeter("allegro-right", method=method)
    glitched = clean.copy()
    glitched[[0, 40], 8, 0] += 0.04
    glitched[5:15, 8], glitched[15:40] = 0.0, np.nan
    motion = hand.retarget(glitched, live=True)
    assert motion.missing_frames == 35
    np.testing.assert_allclose(motion.q[120:], hand.retarget(clean, live=True).q[120:], atol=0.02)


def test_the_thumb_stays_out_of_a_real_fist(data):
    hand = kinecho.HandRetargeter("allegro-right")
    q = hand.retarget(np.load(data / "hands/webcam_right.npz")["keypoints"], live=True).q

    def beads(links):
        points = np.array([hand.hand.model.link_poses(row, links)[:, :, 3] for row in q])
        return np.linspace(points[:, :-1], points[:, 1:], 10, axis=1).reshape(len(q), -1, 3)

    thumb = beads(hand.hand.fingers[0].points[-2:])
    gaps = [
        np.linalg.norm(thumb[:, :, None] - beads(f.points[:-1])[:, None], axis=3).min() for f in hand.hand.fingers[1:]
    ]
    assert 0.024 < min(gaps) < 0.03  # Without the term, the centre lines come within 3 mm.
