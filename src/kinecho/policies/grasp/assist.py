"""Partial autonomy: a person steers the wrists, and the policy has the fingers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kinecho.control.cameras import Frame
from kinecho.control.interfaces import Authority, Proposal, RobotState
from kinecho.control.limb import Limb
from kinecho.control.modes import Mode
from kinecho.control.records import TickRecord
from kinecho.human.samples import Action, Event, Side
from kinecho.policies.grasp.live import LiveHand
from kinecho.policies.grasp.policy import GraspPolicy
from kinecho.rig.rig import Rig
from kinecho.teleop.loop import Loop

_HELP = "The policy has the fingers. It grasps when you come to the {}, and lets go when you set it down or press go."
_SET_DOWN_M = 0.008
_LEFT_BEHIND_M = 0.06


@dataclass(slots=True)
class _AssistedHand:
    """One hand, and how far it has got with its object."""

    hand: LiveHand
    limbs: list[Limb]
    """The operator's limb that steers it, if the input gives one."""
    lifted: bool = False
    letting_go: bool = False

    @property
    def steered(self) -> bool:
        return any(limb.modes.mode is Mode.FOLLOWING for limb in self.limbs)

    def update(self, measured: RobotState) -> None:
        """Start letting go once a lifted object is set down, and be ready to grasp again once it is left behind."""
        self.lifted = self.lifted or self.hand.holds(measured)
        if self.hand.distance_m(measured) > _LEFT_BEHIND_M:
            self.lifted = False
            self.letting_go = False
        elif self.lifted and self.hand.height_m(measured) < _SET_DOWN_M:
            self.lifted = False
            self.letting_go = True


class Assist:
    """A `Policy`, which joins itself to the loop. The rig must leave those sides' fingers to it.

    It sets off when the operator engages, and a hand whose wrist is frozen keeps its last command.
    """

    def __init__(
        self,
        loop: Loop,
        rig: Rig,
        policy: GraspPolicy,
        sides: Sequence[Side],
        say: Callable[[str], None],
        *,
        inline: bool,
    ) -> None:
        self._loop = loop
        self._say = say
        self._follower = loop.controller.policy_follower
        self._guard = loop.controller.guard
        wrists = [limb for limb in loop.controller.limbs if limb.side != "head"]
        self._hands = []
        for side in sides:
            steering = [limb for limb in wrists if np.isin(limb.own_joints, rig.joints[side]).any()]
            self._hands.append(_AssistedHand(LiveHand(rig, side, policy, say, inline=inline), steering))
        self._joints = np.concatenate([assisted.hand.grip.joints for assisted in self._hands])
        self._was_steered = [False] * len(sides)
        self._last_mode = Mode.PAUSED
        loop.policy = self
        loop.watchers.append(self._watch)
        say(_HELP.format(self._hands[0].hand.pickup.goal.object))

    def propose(self, now_ns: int, measured: RobotState, frames: Mapping[str, Frame]) -> Proposal | None:
        """Return targets for every assisted hand's fingers, or None if a network is late."""
        q = self._guard.position.copy()
        late = False
        for assisted in self._hands:
            hand = assisted.hand
            if not (self._follower.driving and assisted.steered):
                hand.restart(q)
                continue
            assisted.update(measured)
            fingers = hand.fingers(now_ns, measured, None, grasp=not assisted.letting_go)
            if fingers is None:
                late = True
            else:
                q[hand.grip.joints] = fingers
        return None if late else Proposal(self._joints, q[self._joints], Authority.PARTIAL)

    def _watch(self, record: TickRecord) -> None:
        """After each tick: let go on a press of go, set off when a wrist engages, and say why the fingers hold."""
        modes = self._follower.modes
        if self._last_mode is Mode.FOLLOWING and any(event.action is Action.GO for event in record.events):
            for assisted in self._hands:
                if assisted.steered:
                    assisted.letting_go = not assisted.letting_go
        steered = [assisted.steered for assisted in self._hands]
        just_engaged = any(now and not before for now, before in zip(steered, self._was_steered, strict=True))
        if just_engaged and not self._follower.driving:
            self._loop.post(Event(Action.GO))
        if record.policy is not None and record.policy.refusal:
            self._say(f"The policy cannot go. {record.policy.refusal.text}")
        if modes.mode is Mode.HOLDING and self._last_mode is not Mode.HOLDING:
            self._say(f"fingers: {modes.mode}. {modes.cause.text} Press go to go on.")
        self._was_steered = steered
        self._last_mode = modes.mode
