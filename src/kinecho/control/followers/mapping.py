"""From the operator's hands and head to targets for a robot's tips, in the world.

    position = anchor + gain * hand + gap + nudge,    orientation = gap * hand * R_hand_tip

The gap is whatever makes the target start at the tip when the clutch engages. A relative mapping keeps it. The others
let it fade, and then the anchor alone decides: fixed in the world, or carried by the robot's head.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from kinecho.control.settings import Filters, Mapping
from kinecho.spatial import rotations as rot
from kinecho.spatial.filters import OneEuro
from kinecho.spatial.pose_filter import PoseFilter
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat, Vec3
from kinecho.spatial.splines import smoothstep

FADE_M_S = 0.3
FADE_RAD_S = 1.2
"""A gap fades at these mean speeds, over at least `_LEAST_FADE_S`."""
_LEAST_FADE_S = 0.5
_PALM_M = 0.07
"""From a person's wrist to the middle of the palm."""
_TOUCH_M = 0.1
_APART_M = 0.35
"""The nudge grows from nothing to full as the person's palms close from `_APART_M` to `_TOUCH_M`."""
_NUDGE_M_S = 0.5
_MOVING_M_S = 0.05


@dataclass(frozen=True, slots=True)
class Palms:
    """Where the palm is, with x out of it and z along the fingers, on the person and on the robot."""

    hand_from_palm_wxyz: Quat
    T_tip_palm: Pose


def mirrored(pose: Pose) -> Pose:
    """Swap left and right."""
    (x, y, z), (w, i, j, k) = pose
    return Pose((x, -y, z), (w, -i, j, -k))


class TipMap:
    """One tracked hand or head, and the tip that it drives."""

    STATE = ("filter", "gap", "hand_from_tip_wxyz", "faded", "fade_s", "nudge", "low", "high")

    def __init__(self, mapping: Mapping, world_from_tracker_wxyz: Quat, filters: Filters, palms: Palms | None) -> None:
        """Without `palms`, orientation is relative in any mapping."""
        self.mapping = mapping
        self._axes = world_from_tracker_wxyz
        self._palms = palms
        self.filter = PoseFilter(
            OneEuro(filters.position_cutoff_hz, filters.position_beta),
            OneEuro(filters.rotation_cutoff_hz, filters.rotation_beta),
            filters.catch_up,
        )
        self.gap = Pose()
        self.hand_from_tip_wxyz = rot.NO_TURN
        self.faded = 0.0
        self.fade_s = 0.0
        """The time over which `faded` rises from 0 to 1. It is 0 for a gap that stays."""
        self.nudge = rot.ZERO
        """Toward the other hand's robot, as the hands near each other."""
        self.low, self.high = mapping.box or (rot.ZERO, rot.ZERO)
        self.lag_s: float | None = None
        """How far the filter trails a hand that is moving."""
        self.boxed = False
        """Whether the box held the last target back."""

    def in_world_axes(self, T_tracker_hand: Pose) -> Pose:
        """Return a tracked pose in the world's axes, mirrored if the mapping says so."""
        hand = Pose(rot.rotate(self._axes, T_tracker_hand.xyz), rot.multiply(self._axes, T_tracker_hand.wxyz))
        return mirrored(hand) if self.mapping.mirror else hand

    def engage(self, hand: Pose, anchor: Vec3, T_world_tip: Pose) -> None:
        """Choose the gap so that the first target is the tip's pose."""
        self.filter.reset(hand)
        shift = rot.subtract(T_world_tip.xyz, rot.add(anchor, rot.scale(hand.xyz, self.mapping.gain)))
        self.gap = Pose(shift)
        self.nudge = rot.ZERO
        self.faded = 0.0
        self.fade_s = 0.0
        self.hand_from_tip_wxyz = rot.multiply(rot.inverse(hand.wxyz), T_world_tip.wxyz)
        if self.mapping.mode != "relative":
            if self._palms:
                self.hand_from_tip_wxyz = rot.multiply(self._palm_turn, rot.inverse(self._palms.T_tip_palm.wxyz))
                wanted = rot.multiply(hand.wxyz, self.hand_from_tip_wxyz)
                self.gap = Pose(shift, rot.multiply(T_world_tip.wxyz, rot.inverse(wanted)))
            angle = rot.angle_between(self.gap.wxyz, rot.NO_TURN)
            self.fade_s = max(math.hypot(*shift) / FADE_M_S, angle / FADE_RAD_S, _LEAST_FADE_S)
        if self.mapping.box:
            self._widen_box(self.mapping.box, T_world_tip.xyz)

    def follow(self, hand: Pose, anchor: Vec3, dt_s: float) -> Pose:
        """Return the tip's target, before `finish`."""
        before = self.filter.pose.xyz
        xyz, wxyz = self.filter.update(hand, dt_s)
        self.lag_s = _lag_s(hand.xyz, xyz, before, self.filter.pose.xyz, dt_s)
        wxyz = rot.multiply(wxyz, self.hand_from_tip_wxyz)
        gap = self.gap
        if self.fade_s:
            gap = gap.toward(Pose(), smoothstep(self.faded))
            wxyz = rot.multiply(gap.wxyz, wxyz)
            self.faded = min(self.faded + dt_s / self.fade_s, 1.0)
        gain = self.mapping.gain
        x, y, z = rot.add(anchor, gap.xyz)
        return Pose((x + gain * xyz[0], y + gain * xyz[1], z + gain * xyz[2]), wxyz)

    def finish(self, target: Pose) -> Pose:
        """Add the nudge, and keep to the box. A tip that engaged outside the box may only come nearer to it."""
        box = self.mapping.box
        if not box:
            return Pose(rot.add(target.xyz, self.nudge), target.wxyz) if self.mapping.touch else target
        wanted = rot.add(target.xyz, self.nudge)
        xyz = _each(min, _each(max, wanted, self.low), self.high)
        self._widen_box(box, xyz)
        self.boxed = xyz != wanted
        return Pose(xyz, target.wxyz)

    def palm_centres(self, target: Pose) -> tuple[Vec3, Vec3]:
        """Return the middles of the person's palm and the robot's. Where palms are unknown, wrist and tip stand in."""
        if self._palms is None:
            return self.filter.output.xyz, target.xyz
        palm = self.filter.output @ Pose(wxyz=self._palm_turn) @ Pose((0.0, 0.0, _PALM_M))
        return palm.xyz, (target @ self._palms.T_tip_palm).xyz

    def _widen_box(self, box: tuple[Vec3, Vec3], xyz: Vec3) -> None:
        """Set `low` and `high` to the smallest box that holds both the rig's box and a point."""
        self.low = _each(min, box[0], xyz)
        self.high = _each(max, box[1], xyz)

    @property
    def _palm_turn(self) -> Quat:
        assert self._palms is not None
        turn = Pose(wxyz=self._palms.hand_from_palm_wxyz)
        return (mirrored(turn) if self.mapping.mirror else turn).wxyz


def draw_together(left: TipMap, right: TipMap, targets: tuple[Pose, Pose], dt_s: float) -> None:
    """As the person's palms near each other, nudge the robot's until they lie to each other just as those do."""
    person_left, robot_left = left.palm_centres(targets[0])
    person_right, robot_right = right.palm_centres(targets[1])
    between = rot.subtract(person_left, person_right)
    nearness = smoothstep(min(max((_APART_M - math.hypot(*between)) / (_APART_M - _TOUCH_M), 0.0), 1.0))
    wanted = rot.scale(rot.subtract(between, rot.subtract(robot_left, robot_right)), 0.5 * nearness)
    for tip, goal in ((left, wanted), (right, rot.scale(wanted, -1.0))):
        share = _NUDGE_M_S * dt_s / (math.dist(tip.nudge, goal) + 1e-12)
        tip.nudge = rot.lerp(tip.nudge, goal, min(share, 1.0))


def _lag_s(hand: Vec3, filtered: Vec3, before: Vec3, after: Vec3, dt_s: float) -> float | None:
    """Return how far `filtered` trails a hand that went from `before` to `after`, or None if that is hardly moving."""
    x, y, z = after[0] - before[0], after[1] - before[1], after[2] - before[2]
    squares = x * x + y * y + z * z
    if squares <= (_MOVING_M_S * dt_s) ** 2:
        return None
    return dt_s * (x * (hand[0] - filtered[0]) + y * (hand[1] - filtered[1]) + z * (hand[2] - filtered[2])) / squares


def _each(pick: Callable[[float, float], float], a: Vec3, b: Vec3) -> Vec3:
    return pick(a[0], b[0]), pick(a[1], b[1]), pick(a[2], b[2])
