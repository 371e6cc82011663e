"""A humanoid's fingers, driven by the default hand method."""

from collections.abc import Callable

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES, Side
from kinecho.retarget.hand.method import HandMethod, HandSetup, run_live, settle
from kinecho.retarget.hand.methods import choose_method
from kinecho.robots.hand.model import Hand
from kinecho.robots.hand.recognise import find_hands
from kinecho.robots.humanoid.recognise import Humanoid
from kinecho.spatial.resample import bridge, hold


class Fingers:
    """One hand's."""

    def __init__(self, hand: Hand, side: Side, max_speeds: Array) -> None:
        _, default = choose_method(None, hand)
        self._build: Callable[[], HandMethod] = lambda: default(HandSetup(hand, side))
        self.reset()
        joints = [hand.model.joint(name) for name in self._live.joints]
        self.joints = [joint.name for joint in joints]
        self.slots = np.array([joint.slot for joint in joints])
        self._rest, self._max_speeds = hand.model.q0[self.slots], max_speeds[self.slots]
        self._lower, self._upper = np.array([(joint.lower, joint.upper) for joint in joints]).T

    def reset(self) -> None:
        self._live, self._started = self._build(), False

    def step(self, keypoints: Array, last: Array, dt_s: float, is_first: bool) -> Array:
        """`is_first` says that the robot has had no pose yet, so that the fingers may start anywhere."""
        frame = np.ascontiguousarray(keypoints, np.float64)
        if frame.shape != (21, 3):
            raise InputError("hands", f"a hand's shape is {frame.shape}", "Pass (21, 3).")
        if (q := self._live.update(frame, dt_s) if self._started else settle(self._live, frame)) is None:
            return last
        self._started, q = True, np.clip(q, self._lower, self._upper)
        return q if is_first else self._within_speed(q, last, dt_s)

    def retarget(self, t: Array, keypoints: Array, live: bool) -> Array:
        method = self._build()
        rows, _ = run_live(method, t, keypoints) if live else method.solve_clip(t, keypoints, lambda _: None)
        rows = hold(rows, self._rest) if live or np.isnan(rows[:, 0]).all() else bridge(t, rows)
        rows = np.clip(rows, self._lower, self._upper)
        for index, dt_s in enumerate(np.diff(t).tolist()):
            rows[index + 1] = self._within_speed(rows[index + 1], rows[index], dt_s)
        return rows

    def _within_speed(self, q: Array, last: Array, dt_s: float) -> Array:
        room = self._max_speeds * dt_s
        return np.asarray(np.minimum(np.maximum(q, last - room), last + room))


def find_fingers(humanoid: Humanoid, max_speeds: Array) -> dict[Side, Fingers]:
    """A hand belongs to the arm that carries it, whichever hand its shape suggests."""
    groups = {side: set(humanoid.groups.get(f"{side}_hand", ())) for side in SIDES}
    hands = find_hands(humanoid.model, groups["left"] | groups["right"])
    return {
        side: Fingers(hand, side, max_speeds) for side in SIDES for hand in hands if groups[side] >= set(hand.joints)
    }
