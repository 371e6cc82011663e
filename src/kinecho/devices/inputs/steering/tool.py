"""What a steering input knows of the hand or gripper that it moves."""

from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.kinematics.model import Model
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    """One side of a rig. It may lack an arm, or fingers. Every `q` is the whole rig's."""

    model: Model
    home: Array
    tip: str | None
    """The link that follows the wrist, if there is an arm."""
    p_tip_grasp: Vec3
    """Where the fingers close on an object. The tool turns about this point."""
    reach_m: float
    table_m: float
    """The height of the table, or of the floor if there is none."""
    goal: Vec3 | None
    """Where the task wants its object, if it says."""
    fingers: Indices
    grips: Array
    """The finger joints at evenly spaced grips, from open to closed, a row each."""

    def tip_pose(self, q: Array) -> Pose:
        """Return `T_world_tip`."""
        return self.model.pose(q, self.tip) if self.tip else Pose()

    def grasp_point(self, T_world_tip: Pose) -> Vec3:
        """Return where the fingers close, in the world."""
        return rot.add(T_world_tip.xyz, rot.rotate(T_world_tip.wxyz, self.p_tip_grasp))

    def grip_at(self, q: Array) -> float:
        """Return the grip, from 0 for open to 1 for closed, that comes nearest to these fingers."""
        starts = self.grips[:-1]
        steps = np.diff(self.grips, axis=0)
        offsets = q[self.fingers] - starts
        shares = np.clip((offsets * steps).sum(axis=1) / (np.square(steps).sum(axis=1) + 1e-18), 0.0, 1.0)
        nearest = int(np.square(offsets - shares[:, None] * steps).sum(axis=1).argmin())
        return float((nearest + shares[nearest]) / len(steps))
