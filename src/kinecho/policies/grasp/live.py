"""One hand under the finger policy in a running loop, which the network must never keep waiting."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.clock import NEVER
from kinecho.control.interfaces import RobotState
from kinecho.human.samples import Side
from kinecho.inference.worker import Worker
from kinecho.policies.grasp.grip import REACH_M, STEP_S, Grip
from kinecho.policies.grasp.pickup import find_pickup
from kinecho.policies.grasp.policy import GraspPolicy
from kinecho.policies.rollout.chunks import usable_actions
from kinecho.rig.rig import Rig
from kinecho.spatial.poses import Pose

_IN_HAND_M = 0.04
_LIFTED_M = 0.02


class LiveHand:
    """The finger commands of one hand, for the object that the rig's task names as its goal."""

    def __init__(self, rig: Rig, side: Side, policy: GraspPolicy, say: Callable[[str], None], *, inline: bool) -> None:
        """With `inline`, time is simulated and the loop can wait for the network."""
        self.pickup = find_pickup(rig, rig.place)
        self.grip = Grip(rig, side, policy.planners[side], self.pickup.surface_m)
        self._predict = policy.predict
        self._say = say
        self._wait_s = None if inline else 0.0
        self._step_ns = 1e9 * (STEP_S - 0.5 * rig.period_s)
        self._worker = Worker[Array]("grasp")
        self.restart(rig.home)

    def restart(self, sent: Array) -> None:
        """Go on from the rig's last command, and drop any answer that is still to come."""
        self.grip.restart(sent[self.grip.joints])
        self._worker.discard()
        self._asked_ns = NEVER
        self._failed = False

    def height_m(self, measured: RobotState) -> float:
        """Return the height of the object's underside over the table."""
        return self.pickup.pose(measured.objects).xyz[2] - 0.5 * self.pickup.solid.height_m - self.pickup.surface_m

    def distance_m(self, measured: RobotState) -> float:
        """Return how far the object is from where the hand would hold it."""
        return self.grip.distance_m(measured.q, self.pickup.pose(measured.objects))

    def holds(self, measured: RobotState) -> bool:
        """Return whether the object is off the table, and in this hand."""
        return self.height_m(measured) > _LIFTED_M and self.distance_m(measured) < _IN_HAND_M

    def fingers(self, now_ns: int, measured: RobotState, wanted: Pose | None, *, grasp: bool) -> Array | None:
        """Return this tick's command: None while the network is late, and NaN once it has failed.

        There is no `wanted` pose for the object if a person steers the wrist. Without `grasp`, the hand opens.
        """
        grip = self.grip
        if not self._worker.pending and now_ns - self._asked_ns >= self._step_ns:
            self._asked_ns = now_ns
            observation = grip.observe(measured.q, self.pickup.pose(measured.objects), self.pickup.solid, wanted)
            if grasp and self.distance_m(measured) < REACH_M:
                self._worker.submit(partial(self._predict, observation))
            else:
                grip.open()
        answer = self._worker.collect(self._wait_s)
        if answer is not None:
            action = usable_actions(answer, self._say)
            if action is None:
                self._failed = True
            else:
                grip.act(action, steered=wanted is None)
        if self._failed:
            return np.full(len(grip.joints), np.nan)
        if self._worker.pending and now_ns > self._asked_ns:
            return None
        grip.advance(measured.q)
        return grip.fingers

    def close(self) -> None:
        """End the network's thread."""
        self._worker.close()
