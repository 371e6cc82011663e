"""Which ticks of a take are clean: those in which the robot did what its operator, or its policy, asked.

That takes every side in use to be following, each arm to be within 5 mm and 2 degrees of a target that was not cut
back, and the guard to have passed the command unchanged. Fingers at their motors' top speed are clean.
Without a robot, a take need not use the clutch at all, and then every tracked hand counts as following. A hand that
is never tracked is not in use.
"""

from collections import Counter, deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.findings import MAX_SPANS, Cause, Span
from kinecho.episodes.analysis.stillness import IDLE_S

STRETCH_S = 2 * IDLE_S
"""A stretch this long is judged by itself, so that clean time around it cannot make up for it. For most of it to be
unclean, the robot must fail to follow for longer than a person is allowed to hesitate."""

_UNCLEAN = frozenset(
    {Reason.OUT_OF_REACH, Reason.OBSTACLE, Reason.RECONFIGURING, Reason.WORKSPACE_EDGE, Reason.APPROACHING}
    | {Reason.JOINT_LIMIT, Reason.SPEED_LIMIT, Reason.ACCEL_LIMIT, Reason.COLLISION, Reason.NOT_FINITE}
    | {Reason.HAND_LOST, Reason.NEEDS_STEP, Reason.EASING, Reason.LEFT_BEHIND, Reason.FALLEN}
)
_POLICY = "policy"


class _Control(NamedTuple):
    """How one side, or the policy, did in one tick."""

    who: str
    following: bool
    reasons: frozenset[Reason]


@dataclass(slots=True)
class TickCounts:
    """A take's ticks. One tick may be unclean for several reasons."""

    total: int = 0
    clean: int = 0
    unclean: Counter[str] = field(default_factory=Counter)
    spare_side: Counter[str] = field(default_factory=Counter)
    """Why a side that the take engaged, but never moved, was not following. That spoils no tick."""

    @property
    def mostly_unclean(self) -> bool:
        """Whether the take shows more of the robot not doing what was asked than of it doing so."""
        return 2 * self.clean < self.total

    @property
    def text(self) -> str:
        """The share of clean ticks, and the main reason why the rest are not."""
        ((reason, _),) = self.unclean.most_common(1)
        return f"{self.clean / self.total:.1%} clean, mainly for {reason.replace('_', ' ')}"


class Cleanliness:
    """Counts the clean ticks. It sees each tick once. Few ticks differ, so its memory does not grow with the take."""

    def __init__(self, fingers: Sequence[bool], period_s: float) -> None:
        """`fingers` says of each of the rig's joints whether it is a hand's."""
        self.stretches: list[Span] = []
        """Those of `STRETCH_S` or more, in most of whose ticks something followed but was not clean."""
        self._fingers = fingers
        self._period_s = period_s
        self._ticks = Counter[tuple[_Control, ...]]()
        self._engaged = set[str]()
        self._recent = deque[tuple[float, frozenset[Reason]]]()
        """The unclean ticks of the last `STRETCH_S`."""
        self._stretch_reasons = Counter[Reason]()

    def see(self, at_s: float, tick: TickRecord) -> None:
        """Take the next tick."""
        controls = self._controls(tick)
        self._ticks[controls] += 1
        self._engaged.update(control.who for control in controls if control.following or control.who == _POLICY)
        reasons = frozenset(reason for control in controls if control.following for reason in control.reasons)
        if reasons:
            self._see_unclean(at_s, reasons)

    def count(self, spare: Container[str]) -> TickCounts:
        """Return the counts so far. `spare` are the sides whose robots the take never moves."""
        counts = TickCounts()
        in_use = self._engaged
        if not self._fingers and not in_use:
            in_use = {each.who for controls in self._ticks for each in controls if Reason.PAUSED in each.reasons}
        for controls, ticks in self._ticks.items():
            reasons = set[Reason]()
            excused = set[Reason]()
            for control in controls:
                if in_use and control.who not in in_use:
                    continue
                if control.who in spare and not control.following and self._engaged:
                    excused |= control.reasons
                else:
                    reasons |= control.reasons
            if not self._fingers and not self._engaged and Reason.PAUSED in reasons:  # No robot, and so no clutch.
                reasons -= {Reason.PAUSED, Reason.NO_INPUT}
            counts.total += ticks
            if not reasons:
                counts.clean += ticks
            counts.unclean.update({reason.value: ticks for reason in sorted(reasons)})
            counts.spare_side.update({reason.value: ticks for reason in sorted(excused)})
        return counts

    def _controls(self, tick: TickRecord) -> tuple[_Control, ...]:
        policy = tick.policy
        driven = policy is not None and policy.mode is Mode.FOLLOWING
        controls = []
        for limb in tick.limbs:
            following = limb.mode is Mode.FOLLOWING
            if driven and not following:  # The policy has relieved it.
                continue
            reasons = _UNCLEAN.intersection(limb.notes) | ({limb.cause} - {Reason.NONE})
            if limb.side == "body":  # An arm notes its own clamps, and a whole body does not.
                reasons |= self._clamps(tick, range(len(self._fingers)))
            controls.append(_Control(limb.side, following, reasons))
        if policy is None:
            return tuple(controls)
        if driven:
            joints = policy.proposal.joints.tolist() if policy.proposal else range(len(self._fingers))
            controls.append(_Control(_POLICY, True, self._clamps(tick, joints)))
        elif not any(control.following for control in controls):  # Nobody is in control.
            controls.append(_Control(_POLICY, False, frozenset({policy.cause} - {Reason.NONE})))
        return tuple(controls)

    def _clamps(self, tick: TickRecord, joints: Container[int]) -> frozenset[Reason]:
        return frozenset(why for joint, why in tick.clamps.items() if joint in joints and not self._fingers[joint])

    def _see_unclean(self, at_s: float, reasons: frozenset[Reason]) -> None:
        recent = self._recent
        recent.append((at_s, reasons))
        while at_s - recent[0][0] >= STRETCH_S:
            recent.popleft()
        if len(recent) * self._period_s <= STRETCH_S / 2:
            return
        from_s = recent[0][0]
        if self.stretches and self.stretches[-1].until_s >= from_s:
            self._stretch_reasons.update(sorted(reasons))
        elif len(self.stretches) < MAX_SPANS:
            self.stretches.append(Span(Cause.NOT_CLEAN, "", "", from_s, at_s))
            self._stretch_reasons = Counter(reason for _, each in recent for reason in sorted(each))
        else:
            return
        ((main, _),) = self._stretch_reasons.most_common(1)
        self.stretches[-1].until_s = at_s + self._period_s
        self.stretches[-1].detail = f"mainly for {main.replace('_', ' ')}"
