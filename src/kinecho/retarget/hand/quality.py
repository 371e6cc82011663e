"""How well a robot hand's motion matches the person's. No figure depends on a method's own scale or targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.hand.geometry import TIPS, WRIST
from kinecho.human.samples import FINGERS
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import MISSING_PCT, Review, Reviewer
from kinecho.robots.hand.model import PALM, Hand

PINCH_M = 0.015
APART_M = 0.06
CROSSED_M = 0.01
MAX_FRAMES = 20_000
"""Longer clips are judged on an even sample of their frames, jerk aside."""
LIMITS = {
    "missing_pct": (MISSING_PCT, "{:.0f}% of its frames had no hand"),
    "unfollowed": (0.5, "a finger does not follow the person's, with a correlation of {follow:.2f}"),
    "crossed_pct": (5.0, "fingers pass through each other in {:.0f}% of frames"),
    "index_pinch_mm": (1e3 * PINCH_M, "thumb and index finger stay {:.0f} mm apart while the person pinches"),
    "false_pinch_pct": (5.0, "the robot pinches {:.0f}% of the time that the person's fingers are apart"),
}
"""A motion with any figure above its limit is rejected. Many thumbs cannot reach the other fingers at all."""
_MOVED_M = 0.01
_ASTRAY_MM = 20.0


@dataclass(frozen=True, slots=True)
class HandQuality:
    """A motion's figures, and the verdict that follows from them."""

    figures: dict[str, float]
    """One that the clip gives no occasion for, such as the gap of a pinch never made, is absent."""
    review: Review


def hand_quality(hand: Hand, motion: Motion) -> HandQuality:
    """Judge a motion against the keypoints that it carries. Its `q` holds all of the robot's joints.

    Frames that repeat the one before, or hold no hand, are left out.
    """
    reviewer = Reviewer(LIMITS)
    keypoints = motion.keypoints
    reviewer.missing(motion, len(motion.t), keypoints)
    t = motion.t
    q = motion.q
    if keypoints is not None:
        fresh = np.r_[True, np.diff(keypoints, axis=0).any(axis=(1, 2))] & np.isfinite(keypoints).all(axis=(1, 2))
        keypoints = keypoints[fresh]
        t = t[fresh]
        q = q[fresh]
    slots = [hand.model.joint(name).slot for name in hand.joints]
    if keypoints is not None and len(q):
        every = len(q) // MAX_FRAMES + 1
        compare = _opening if hand.is_gripper else _likeness
        compare(reviewer, hand, t[::every], keypoints[::every], q[::every])
    if len(q) > 3 and all(hand.model.joint(name).kind == "hinge" for name in hand.joints):
        squares = np.mean(np.diff(q[:, slots], 3, axis=0) ** 2, axis=1)
        reviewer.curve("Jerk", "mrad", 150.0, t[2:-1], 1e3 * np.sqrt(squares))
        reviewer.figure("jerk_mrad", 1e3 * np.sqrt(squares.mean()))
    figures = {name: value for name, value in reviewer.figures.items() if name != "unfollowed"}
    return HandQuality(figures, reviewer.review())


def _opening(reviewer: Reviewer, hand: Hand, t: Array, keypoints: Array, q: Array) -> None:
    """A gripper's one figure: how its opening correlates with the gap between the thumb and the index finger."""
    gripper = hand.gripper
    if gripper is not None:
        robot = gripper.width_m(gripper.opening(q[:, hand.model.joint(gripper.motor).slot]))
    else:
        jaws = np.array([hand.model.link_poses(row, hand.tips)[:, :, 3] for row in q])
        robot = np.linalg.norm(jaws[:, 0] - jaws[:, 1], axis=1)
    human = np.linalg.norm(keypoints[:, TIPS[0]] - keypoints[:, TIPS[1]], axis=1)
    if np.ptp(robot) > 1e-9:  # A gripper rightly stays open while the person's fingers move far apart.
        _follow(reviewer, t, robot[:, None], human[:, None])


def _likeness(reviewer: Reviewer, hand: Hand, t: Array, keypoints: Array, q: Array) -> None:
    links = [PALM, *(point for finger in hand.fingers for point in finger.points)]
    places = np.array([hand.model.link_poses(row, links)[:, :, 3] for row in q])

    def places_of(names: Sequence[str]) -> Array:
        return places[:, [links.index(name) for name in names]]

    robot_tips = places_of(hand.tips)
    human_tips = keypoints[:, TIPS[: len(hand.tips)]]
    robot_reaches = np.linalg.norm(robot_tips[:, 1:] - places_of([PALM]), axis=2)
    human_reaches = np.linalg.norm(human_tips[:, 1:] - keypoints[:, WRIST, None], axis=2)
    _pinches(reviewer, t, robot_tips, human_tips)
    _follow(reviewer, t, robot_reaches, human_reaches)
    _crossings(reviewer, t, {finger.points[-3:]: places_of(finger.points[-3:]) for finger in hand.fingers[1:]})


def _pinches(reviewer: Reviewer, t: Array, robot_tips: Array, human_tips: Array) -> None:
    """The robot's gap while the person pinches, and how often the robot pinches while the person does not."""
    robot_gaps = np.linalg.norm(robot_tips[:, 1:] - robot_tips[:, :1], axis=2)
    human_gaps = np.linalg.norm(human_tips[:, 1:] - human_tips[:, :1], axis=2)
    pinch_gaps_mm = np.where(human_gaps < PINCH_M, 1e3 * robot_gaps, np.nan)
    reviewer.curve("Pinch gap", "mm", 1e3 * PINCH_M, t, np.fmax.reduce(pinch_gaps_mm, axis=1))
    for name, gaps_mm in zip(FINGERS[1:], pinch_gaps_mm.T, strict=False):
        if np.isfinite(gaps_mm).any():
            reviewer.figure(f"{name}_pinch_mm", float(np.nanmean(gaps_mm)), t[np.nanargmax(gaps_mm)])
    apart = human_gaps > APART_M
    if apart.any():
        tightest = np.where(apart, robot_gaps, np.inf).min(axis=1).argmin()
        reviewer.figure("false_pinch_pct", 100 * np.mean(robot_gaps[apart] < PINCH_M), t[tightest])


def _follow(reviewer: Reviewer, t: Array, robot_reaches: Array, human_reaches: Array) -> None:
    """The worst correlation between the two hands' distances from wrist to tip, among the fingers that moved.

    Its curve is how far a finger of the person's is from where the robot's implies, given both fingers' ranges.
    """
    correlations = []
    errors_mm = []
    for robot, human in zip(robot_reaches.T, human_reaches.T, strict=True):
        if np.ptp(human) > _MOVED_M:
            moves = np.ptp(robot) > 1e-9
            correlations.append(np.corrcoef(human, robot)[0, 1] if moves else 0.0)
            implied = (robot - robot.mean()) * (human.std() / robot.std() if moves else 0.0)
            errors_mm.append(1e3 * np.abs(implied - (human - human.mean())))
    if correlations:
        reviewer.curve("Finger error", "mm", _ASTRAY_MM, t, np.max(errors_mm, axis=0))
        worst = int(np.argmin(correlations))
        reviewer.figure("follow", correlations[worst])
        reviewer.figure("unfollowed", 1.0 - correlations[worst], t[errors_mm[worst].argmax()])


def _crossings(reviewer: Reviewer, t: Array, fingers: dict[tuple[str, ...], Array]) -> None:
    """Note when two fingers' centre lines nearly meet, judged at six points along each of their last two bones."""
    points = {
        links: np.linspace(line[:, :-1], line[:, 1:], 6, axis=1).reshape(len(line), -1, 3)
        for links, line in fingers.items()
    }
    least_m = np.full(len(t), np.inf)
    for a, b in combinations(points, 2):
        gaps_m = np.linalg.norm(points[a][:, :, None] - points[b][:, None], axis=3).min(axis=(1, 2))
        least_m = np.minimum(least_m, gaps_m)
        for link in a + b:
            reviewer.mark("colliding", link, t, gaps_m < CROSSED_M)
    at_s = reviewer.curve("Fingers crossing", "mm", 1.0, t, 1e3 * np.maximum(CROSSED_M - least_m, 0.0))
    reviewer.figure("crossed_pct", 100 * np.mean(least_m < CROSSED_M), at_s)
