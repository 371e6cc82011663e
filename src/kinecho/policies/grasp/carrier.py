"""The planner and the finger policy carrying a task's object to its goal by themselves, for `kinecho rollout`."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kinecho.base.arrays import Array
from kinecho.control.cameras import Frame
from kinecho.control.guard import Guard
from kinecho.control.interfaces import RobotState
from kinecho.human.samples import Side
from kinecho.policies.grasp.arena import LOST_M
from kinecho.policies.grasp.live import LiveHand
from kinecho.policies.grasp.palm_solver import PalmSolver
from kinecho.policies.grasp.pickup import find_pickup
from kinecho.policies.grasp.planner import LEAD_IN_S, carry, glide
from kinecho.policies.grasp.policy import GraspPolicy
from kinecho.rig.rig import Rig
from kinecho.sim.tasks.task import Goal
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_CARRY_HEIGHTS = 1.6
_DROP_HEIGHTS = 0.9
"""How high over the goal's rim the object's centre is carried, and let go, in the object's own heights."""
_LOWERING_S = 0.5
_OPENING_S = 1.5


class _Waypoint(NamedTuple):
    palm: Pose
    wanted: Pose | None = None
    """The object's pose. With none, the hand opens."""


class Carrier:
    """`Actions` for the whole rig. It plans again after any break, and when it has lost the object."""

    def __init__(
        self,
        rig: Rig,
        policy: GraspPolicy,
        sides: Sequence[Side],
        guard: Guard,
        say: Callable[[str], None],
        *,
        inline: bool,
    ) -> None:
        """The `guard` is only read."""
        self.joints = rig.assembly.joint_names
        self._rig = rig
        self._planners = policy.planners
        self._guard = guard
        self._pickup = find_pickup(rig, rig.place)
        self._hands = {side: LiveHand(rig, side, policy, say, inline=inline) for side in sides}
        self._solvers = {side: PalmSolver(rig, side, hand.grip) for side, hand in self._hands.items()}
        self._side = sides[0]
        self._ahead = deque[_Waypoint]()

    def forget(self) -> None:
        """Drop the plan."""
        self._ahead.clear()

    def action(self, now_ns: int, measured: RobotState, frames: Mapping[str, Frame]) -> Array | None:
        """Return the joint targets for the next waypoint, or None while the network is late."""
        T_world_object = self._pickup.pose(measured.objects)
        if self._needs_plan(T_world_object):
            self._plan(measured, self._guard.position)
        hand = self._hands[self._side]
        palm, wanted = self._ahead[0]
        fingers = hand.fingers(now_ns, measured, wanted or T_world_object, grasp=wanted is not None)
        if fingers is None:
            return None
        self._ahead.popleft()
        return self._solvers[self._side].targets(self._guard, hand.grip.corrected(palm), fingers)

    def close(self) -> None:
        """End the networks' threads."""
        for hand in self._hands.values():
            hand.close()

    def _needs_plan(self, T_world_object: Pose) -> bool:
        if not self._ahead:
            return True
        wanted = self._ahead[0].wanted
        return wanted is not None and math.dist(wanted.xyz, T_world_object.xyz) > LOST_M

    def _plan(self, measured: RobotState, sent: Array) -> None:
        """Plan for the hand that holds the object, or else for the one whose takes began nearest to where it is."""
        period_s = self._rig.period_s
        T_world_object = self._pickup.pose(measured.objects)
        holding = [side for side, hand in self._hands.items() if hand.holds(measured)]
        self._side = min(holding or self._hands, key=lambda side: self._planners[side].strangeness_m(T_world_object))
        hand = self._hands[self._side]
        hand.restart(sent)
        self._solvers[self._side].engage(sent)
        palm = hand.grip.palm(sent)
        goal = self._pickup.destination(measured.objects)
        path = self._object_path(T_world_object, goal)
        if holding:
            steps = [_Waypoint(pose @ T_world_object.inverse() @ palm, pose) for pose in path]
        elif self._is_out_of_play(T_world_object, goal):
            steps = [_Waypoint(palm)]
        else:
            plan = self._planners[self._side].plan(path, period_s)
            steps = [_Waypoint(pose) for pose in glide(palm, plan.palms[0], LEAD_IN_S, period_s)]
            steps += map(_Waypoint, plan.palms, plan.wanted)
        self._ahead = deque(steps + [_Waypoint(steps[-1].palm)] * round(_OPENING_S / period_s))

    def _object_path(self, start: Pose, goal: Goal) -> list[Pose]:
        """Return the object's poses, one a tick: up, across to the goal, and down to where it is let go."""
        height_m = self._pickup.solid.height_m
        over = rot.add(goal.xyz, (0.0, 0.0, goal.rim_m + _CARRY_HEIGHTS * height_m))
        drop = rot.add(goal.xyz, (0.0, 0.0, goal.rim_m + _DROP_HEIGHTS * height_m))
        path = carry(start, over, 0.0, self._rig.period_s)
        return path + glide(path[-1], Pose(drop, path[-1].wxyz), _LOWERING_S, self._rig.period_s)

    def _is_out_of_play(self, T_world_object: Pose, goal: Goal) -> bool:
        """Return whether the object has arrived, or has fallen off the table."""
        x, y, _ = rot.subtract(T_world_object.xyz, goal.xyz)
        has_arrived = max(abs(x), abs(y)) < goal.width_m / 2
        return has_arrived or T_world_object.xyz[2] < self._pickup.surface_m
