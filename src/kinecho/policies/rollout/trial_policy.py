"""What is proposed to the tick: the network's actions during a trial, and the way back after one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.cameras import Frame
from kinecho.control.interfaces import Authority, Proposal, RobotState
from kinecho.control.tick import Controller
from kinecho.rig.rig import Rig

FIRST_ACTION_NS = 1_000_000_000
"""How long after go the robot waits for the network's first action, before the policy counts as late."""
_RETURN_SPEED = 1.5
"""The way back is made of steps about this long, in rad/s."""


class Actions(Protocol):
    """A trained policy, of whatever kind."""

    @property
    def joints(self) -> Sequence[str]:
        """Those of its actions, and of the measured state that it is given."""

    def action(self, now_ns: int, measured: RobotState, frames: Mapping[str, Frame]) -> Array | None:
        """Return what to send now: None if nothing is ready, and NaN if it has failed."""

    def forget(self) -> None:
        """Drop all that was predicted."""

    def close(self) -> None:
        """End any thread that runs a network."""


class TrialPolicy:
    """The loop's `Policy` in a rollout. While it is not driving it proposes to stay, and keeps no stale prediction."""

    def __init__(self, rig: Rig, actions: Actions, controller: Controller, authority: Authority) -> None:
        self.returning = False
        """While true, it retraces the robot's path, which is known to be clear, to where that began."""
        self._actions = actions
        self._authority = authority
        self._follower = controller.policy_follower
        self._guard = controller.guard
        self._action_joints = rig.indices(actions.joints)
        self._driven = np.unique(np.concatenate(list(rig.robot_joints.values())))
        self._step_rad = _RETURN_SPEED * rig.period_s
        self._trail = [self._guard.position.copy()]
        self._late_after_ns = 0

    @property
    def at_start(self) -> bool:
        """Whether the robot is where its path began."""
        return len(self._trail) == 1 and np.allclose(self._guard.position, self._trail[0], rtol=0.0, atol=1e-9)

    def skip_to_start(self) -> Array:
        """Put the command where its path began, at once, and return it. Only a simulated robot can follow that."""
        del self._trail[1:]
        self._guard.place(self._trail[0])
        return self._trail[0]

    def propose(self, now_ns: int, measured: RobotState, frames: Mapping[str, Frame]) -> Proposal | None:
        """Return this tick's joint targets, or None if the policy is late."""
        q = self._guard.position.copy()
        if self.returning and self._follower.driving:
            return Proposal(self._driven, self._way_back(q)[self._driven], Authority.REPLAY)
        is_simulated = not measured.devices  # A real robot never goes back by itself.
        if is_simulated and np.abs(q - self._trail[-1]).max() > self._step_rad:
            self._trail.append(q.copy())
        if self._follower.driving:
            action = self._actions.action(now_ns, replace(measured, q=measured.q[self._action_joints]), frames)
            if action is not None:
                q[self._action_joints] = action
                self._late_after_ns = now_ns
            elif now_ns > self._late_after_ns:
                return None
        else:
            self._actions.forget()
            self._late_after_ns = now_ns + FIRST_ACTION_NS
        return Proposal(self._driven, q[self._driven], self._authority)

    def _way_back(self, q: Array) -> Array:
        if len(self._trail) > 1 and np.abs(q - self._trail[-1]).max() < 4.0 * self._step_rad:
            self._trail.pop()
        return self._trail[-1]
