"""Finger curls straight onto motors, with no inverse kinematics. It suits hands with about one motor a finger.

    q_j = (1 - c) open_j + c closed_j

where c, from 0 to 1, is the curl that drives joint j.
"""

from collections.abc import Callable

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel
from kinecho.human.hand.curl import CURLS, KeypointCurls
from kinecho.retarget.hand.method import HandMethod, HandSetup
from kinecho.robots.hand.model import Hand

_MAX_TRAVEL_RAD = np.pi / 2


class CurlRetargeter(HandMethod):
    """Each joint runs from its reference angle, which is open, to the end of its travel that closes the hand."""

    def __init__(self, setup: HandSetup, measure: Callable[[Array], Array | None] | None = None) -> None:
        """`measure` turns a frame into `CURLS`. By default it reads keypoints; a glove's raw sensors need their own."""
        hand = setup.hand
        drives = setup.curl_joints or default_drives(hand)
        self.joints = [joint for joints in drives.values() for joint in joints]
        self._measure = measure or KeypointCurls(setup.side).measure
        self._curls = np.array([CURLS.index(curl) for curl, joints in drives.items() for _ in joints], np.intp)
        self._q = np.zeros(len(self.joints))
        self._open = np.array([hand.model.q0[hand.model.joint(name).slot] for name in self.joints])
        self._closed = np.array([_closed_angle(hand, name) for name in self.joints])

    def update(self, frame: Array, dt_s: float) -> Array | None:
        curls = self._measure(frame)
        if curls is None:
            return None
        _blend(curls, self._curls, self._open, self._closed, self._q)
        return self._q


@kernel
def _blend(curls: Array, drives: Indices, open_q: Array, closed_q: Array, q: Array) -> None:
    for joint in range(len(q)):
        share = curls[drives[joint]]
        q[joint] = (1.0 - share) * open_q[joint] + share * closed_q[joint]


def _closed_angle(hand: Hand, name: str) -> float:
    """Return the farther end of a joint's travel. If both are about as far, return the one that bends its finger."""
    joint = hand.model.joint(name)
    start = hand.model.q0[joint.slot]
    lowest = max(joint.lower, start - _MAX_TRAVEL_RAD)
    highest = min(joint.upper, start + _MAX_TRAVEL_RAD)
    below = start - lowest
    above = highest - start
    if min(below, above) > 0.5 * max(below, above):
        signs = {other: sign for finger in hand.fingers for other, sign in finger.bends.items()}
        closes_upward = signs.get(name, 1.0) > 0.0
    else:
        closes_upward = above > below
    return float(highest if closes_upward else lowest)


def default_drives(hand: Hand) -> dict[str, list[str]]:
    """Return the joints that each curl drives. A thumb is opposed by the joint that best swings it about the hand."""
    drives: dict[str, list[str]] = {}
    taken: set[str] = set()
    for curl, finger in zip(CURLS, hand.fingers, strict=False):
        drives[curl] = [joint for joint in finger.bends if joint not in taken]
        taken.update(finger.bends)
    axes = hand.model.node_poses(hand.model.q0)[:, :, 2]

    def along_the_fingers(joint: str) -> float:
        return float(abs(axes[hand.model.node_joints.index(joint)] @ hand.axes[:, 2]))

    spare = [joint for joint in hand.fingers[0].joints if joint not in taken]
    if spare:
        drives["thumb_opposition"] = [max(spare, key=along_the_fingers)]
    return drives
