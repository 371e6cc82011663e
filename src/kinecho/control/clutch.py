"""Taking over from where hand and robot are: the wrist moves relative to both, and the fingers blend in."""

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.control.settings import Filters
from kinecho.retarget.dls import DampedLeastSquares
from kinecho.retarget.method import FingerMethod
from kinecho.spatial import rotations as rot
from kinecho.spatial.filters import ChannelFilter, OneEuro, PoseFilter
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat


class WristFollower:
    """The tip moves and turns as the hand has since engaging, in the operator's own directions."""

    STATE = ("filter", "solver", "T_base_tracker", "T_hand_tip")

    def __init__(
        self,
        solver: DampedLeastSquares,
        first: int,
        T_world_base: Pose,
        world_from_tracker_wxyz: Quat,
        filters: Filters,
    ) -> None:
        """The arm's joints start at index `first` of the rig's."""
        self.solver, self._T_world_base = solver, T_world_base
        self._robot = slice(first, first + len(solver.q))
        self.joints: Indices = first + solver.problem.slots
        self.filter = PoseFilter(
            OneEuro(filters.position_cutoff_hz, filters.position_beta),
            OneEuro(filters.rotation_cutoff_hz, filters.rotation_beta),
        )
        self.T_base_tracker = Pose(wxyz=rot.multiply(rot.inverse(T_world_base.wxyz), world_from_tracker_wxyz))
        self.T_hand_tip = Pose()

    def engage(self, T_tracker_hand: Pose, held: Array) -> None:
        """Anchor to the last command, not the measured joints: from those, an arm would sag further at each press."""
        T_base_tip, turn = self.solver.reset(held[self._robot]), self.T_base_tracker.wxyz
        self.T_base_tracker = Pose(rot.subtract(T_base_tip.xyz, rot.rotate(turn, T_tracker_hand.xyz)), turn)
        self.T_hand_tip = Pose(wxyz=((self.T_base_tracker @ T_tracker_hand).inverse() @ T_base_tip).wxyz)
        self.filter.reset(T_tracker_hand)

    def follow(self, T_tracker_hand: Pose, dt_s: float, request: Array) -> Pose:
        """Write the arm's joints into `request`, and return the tip's target in the world."""
        T_base_target = self.T_base_tracker @ self.filter.update(T_tracker_hand, dt_s) @ self.T_hand_tip
        request[self.joints] = self.solver.solve(T_base_target)[self.solver.problem.slots]
        return self._T_world_base @ T_base_target


class FingerFollower:
    STATE = ("retargeter", "filter", "held", "blend")

    def __init__(self, retargeter: FingerMethod, joints: Indices, smoothing: OneEuro | None, blend_s: float) -> None:
        """`smoothing` is None for a method that smooths by itself."""
        self.retargeter, self.joints, self._blend_s = retargeter, joints, blend_s
        self.filter = ChannelFilter(smoothing, len(joints)) if smoothing else None
        self.held, self.blend = np.zeros(len(joints)), 0.0

    def engage(self, held: Array) -> None:
        self.held, self.blend = held[self.joints], 0.0
        self.retargeter.reset(self.held)
        if self.filter:
            self.filter.reset(self.held)

    def follow(self, fingers: Array, dt_s: float, request: Array) -> None:
        if (q := self.retargeter.update(fingers, dt_s)) is None:
            return
        if self.filter:
            q = self.filter.update(q, dt_s)
        if self.blend < 1.0:
            q = self.held + self.blend**2 * (3.0 - 2.0 * self.blend) * (q - self.held)
            self.blend += dt_s / self._blend_s
        request[self.joints] = q
