"""What an arm carries, and how that takes hold of a thing: a gripper's jaws, or a hand's thumb and two fingers."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.batch.shifts.pinch import Pinch, persons_pinch, pinch_between
from kinecho.human.hand.grip import grip_keypoints
from kinecho.human.samples import Side
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Vector
from kinecho.retarget.hand.method import run_live
from kinecho.rig.config import follows_input
from kinecho.rig.rig import Rig
from kinecho.rig.solvers import robot_palm
from kinecho.spatial.poses import Pose
from kinecho.spatial.resample import hold

_T_WRIST_PALM = Pose((0.0, 0.0, 0.07))
"""The middle of a person's palm."""
_HALF_CLOSED = 0.5
_ROOM_M = 0.04
"""On its way to a thing, a tool opens this much wider than it. A 4 cm cube's diagonal takes 17 mm of that."""
_BESIDE_M = 0.01
"""A thing is aimed between jaws that are this much wider than it, so that a fixed jaw comes down beside it."""
_SQUEEZE_M = 0.025
"""A hand's tips are sent this much nearer together than the thing allows, which is what presses them on it."""
_SHARES = np.linspace(0.0, 1.0, 21)
_OPPOSING = 2
"""How many fingers meet the thumb."""


class Hold(NamedTuple):
    """How a tool takes one thing."""

    T_tip_pinch: Pose
    ready: Array
    closed: Array
    """The tool's joints as it comes near, and as it holds."""
    pinching: Flags
    """Which of those joints take part."""


class Tool(ABC):
    """One side's fingers or jaws."""

    is_symmetric = False
    """Whether it is the same after a half turn about its pinch's z."""

    def __init__(self, rig: Rig, side: Side) -> None:
        keys = rig.config.sides[side].hand
        assert keys is not None
        self._rig = rig
        self._side = side
        self._robot = keys.robot
        self.joints = rig.indices(rig.fingers[side])
        self.is_driven = follows_input(keys)
        """False if the rig keeps its fingers from every input."""

    def follow(self, t: Array, keypoints: Array, hand: Side) -> Array:
        """Return its joints for each of a person's frames, by the rig's own method."""
        rig = self._rig
        method = rig.hand_method(self._side)(rig.hand_setup(self._side, hand))
        rows = np.tile(rig.home, (len(t), 1))
        slots = rig.indices([f"{self._robot}/{joint}" for joint in method.joints])
        rows[:, slots] = hold(run_live(method, t, keypoints)[0], rig.home[slots])
        return rows[:, self.joints]

    @abstractmethod
    def tip_in_wrist(self, hand: Side) -> Pose:
        """Return `T_wrist_tip`: where its arm's tip goes for a person's hand that holds nothing."""

    @abstractmethod
    def hold(self, width_m: float) -> Hold:
        """Return how it takes a thing this wide."""

    def _in_tip(self, link: str) -> Pose:
        """Return `T_tip_link`. Without an arm, the link stands in for the tip."""
        rig = self._rig
        model = rig.assembly.model
        own = f"{self._robot}/{link}"
        tip = rig.tips[self._side].link if self._side in rig.tips else own
        return model.pose(rig.home, tip).inverse() @ model.pose(rig.home, own)


class Jaws(Tool):
    """A gripper. It is sent all the way shut, and its own limit on force keeps it from crushing."""

    def __init__(self, rig: Rig, side: Side) -> None:
        super().__init__(rig, side)
        self._gripper = rig.grippers[side]
        self.is_symmetric = True

    def tip_in_wrist(self, hand: Side) -> Pose:
        typical = persons_pinch(grip_keypoints(hand, _HALF_CLOSED))
        return typical.pose @ self.hold(typical.width_m).T_tip_pinch.inverse()

    def hold(self, width_m: float) -> Hold:
        gripper = self._gripper
        T_base_pinch = gripper.grasp_pose(gripper.opening_at(width_m + _BESIDE_M))
        ready = gripper.position(gripper.opening_at(width_m + _ROOM_M))
        T_tip_pinch = self._in_tip(gripper.base) @ T_base_pinch
        return Hold(T_tip_pinch, np.array([ready]), np.array([gripper.shut]), np.array([True]))


class Fingers(Tool):
    """A hand. It closes along one line in its joints: from straight fingers, to where thumb and two fingers meet."""

    def tip_in_wrist(self, hand: Side) -> Pose:
        T_tip_palm = robot_palm(self._rig, self._side)
        assert T_tip_palm is not None
        return _T_WRIST_PALM @ T_tip_palm.inverse()

    def hold(self, width_m: float) -> Hold:
        T_base_pinch = self._pinch(self._closed_to(width_m)).pose
        ready = self._closed_to(width_m + _ROOM_M)
        closed = self._closed_to(width_m - _SQUEEZE_M)
        pinching = {joint for finger in self._rig.hands[self._side].fingers[: 1 + _OPPOSING] for joint in finger.joints}
        takes_part = np.array([name.partition("/")[2] in pinching for name in self._rig.fingers[self._side]])
        return Hold(self._in_tip("world") @ T_base_pinch, self._own(ready), self._own(closed), takes_part)

    def _closed_to(self, width_m: float) -> Array:
        """Return the hand's configuration at which it would just touch a thing this wide."""
        straight, met = self._ends
        share = np.interp(-width_m, -self._widths_m, _SHARES)
        return np.asarray(straight + share * (met - straight))

    def _own(self, q: Array) -> Array:
        model = self._rig.hands[self._side].model
        slots = [model.joint(name.partition("/")[2]).slot for name in self._rig.fingers[self._side]]
        return q[slots].clip(self._rig.limits.lower[self.joints], self._rig.limits.upper[self.joints])

    def _pinch(self, q: Array) -> Pinch:
        hand = self._rig.hands[self._side]
        thumb, *fingers = hand.fingers[: 1 + _OPPOSING]
        links = [thumb.tip, thumb.points[0], *(finger.tip for finger in fingers), *(f.points[0] for f in fingers)]
        points = hand.model.link_poses(q, links)[:, :, 3]
        finger_tip, finger_knuckle = points[2:].reshape(2, -1, 3).mean(axis=1)
        return pinch_between(points[0], finger_tip, points[1], finger_knuckle)

    @cached_property
    def _widths_m(self) -> Array:
        straight, met = self._ends
        return np.minimum.accumulate([self._pinch(straight + share * (met - straight)).width_m for share in _SHARES])

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        """The thumb stays opposed at both ends. The other fingers stay straight, and out of the way."""
        hand = self._rig.hands[self._side]
        thumb, *fingers = hand.fingers[: 1 + _OPPOSING]
        bends = {joint: sign for finger in (thumb, *fingers) for joint, sign in finger.bends.items()}
        joints = {*thumb.joints, *bends}
        problem = Problem(hand.model, [Vector(finger.tip, origin=thumb.tip) for finger in fingers], joints)
        problem.posture[:] = [np.mean(hand.model.joint(name).span) for name in problem.joints]
        problem.posture_weights[:] = 1e-4
        met = hand.model.q0.copy()
        met[problem.slots] = problem.posture
        problem.solve(met, 100, 1e-6, 1.0)
        straight = met.copy()
        bending = [hand.model.joint(name).slot for name in bends]
        straight[bending] = hand.model.q0[bending]
        return straight, met


def rig_tools(rig: Rig) -> dict[Side, Tool]:
    """Return the tool of each side that has one."""
    return {side: (Jaws if side in rig.grippers else Fingers)(rig, side) for side in rig.hands}
