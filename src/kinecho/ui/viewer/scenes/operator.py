"""The operator's hands, for an episode that has no robot to show."""

from collections.abc import Mapping

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.episodes.person import Samples
from kinecho.human.hand.geometry import PalmFrame
from kinecho.human.samples import SIDES, Side
from kinecho.rig.setup import Setup
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.ui.viewer.scenes.sticks import HAND_BONES

_APART_M = 0.12
_GLOVE_BONES = np.array([(0, tip) for tip in range(1, 6)])


class Operator:
    """Draws a hand as its keypoints, or else as its wrist and a glove's five sensors."""

    def __init__(self, setup: Setup) -> None:
        self.sides = [side for side in SIDES if side in setup.rig.config.sides]
        self._R_wrist_palm = Pose(wxyz=setup.spec.palm_wxyz or rot.NO_TURN).matrix()[:3, :3]

    def hands(self, samples: Mapping[str, Samples], first_tick: int, last_tick: int) -> dict[Side, Array]:
        """Return each hand's points in the world, from the newest usable sample that these ticks received."""
        found = {}
        for side in (side for side in self.sides if side in samples):
            hand = samples[side]
            start, stop = np.searchsorted(hand.tick, [first_tick, last_tick + 1])
            for row in reversed(range(start, stop)):
                points = None if hand.dropped[row] else self._in_wrist(side, hand, row)
                if points is not None:
                    T = _T_world_wrist(side, hand.world_wrist[row]).matrix()
                    found[side] = points @ T[:3, :3].T + T[:3, 3]
                    break
        return found

    def _in_wrist(self, side: Side, hand: Samples, row: int) -> Array | None:
        if hand.keypoints is not None:
            frame = PalmFrame(side, self._R_wrist_palm * (1.0, -1.0 if side == "left" else 1.0, 1.0))
            return frame.points if frame.place(hand.keypoints[row]) else None
        points = np.zeros((6, 3))
        if hand.finger_sensors is not None and np.isfinite(hand.finger_sensors[row]).all():
            points[1:] = hand.finger_sensors[row, :, :3]
        elif np.isnan(hand.world_wrist[row]).any():
            return None
        return points


def bones_of(points: Array) -> Indices:
    """Return the pairs of a hand's points that are joined."""
    return _GLOVE_BONES if len(points) == len(_GLOVE_BONES) + 1 else HAND_BONES


def _T_world_wrist(side: Side, xyz_wxyz: Array) -> Pose:
    """A hand whose wrist is not tracked stands upright, beside the other."""
    if np.isnan(xyz_wxyz).any():
        return Pose((0.0, _APART_M if side == "left" else -_APART_M, 0.0))
    return Pose.from_flat(xyz_wxyz.tolist())
