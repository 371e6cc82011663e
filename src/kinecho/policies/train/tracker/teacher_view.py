"""What the teacher reads: the robot's true state, its physics, and the future of its reference.

Whenever the right foot bears more weight, the teacher sees the robot in a mirror, and its action is mirrored back. It
then has only one of the two steps to learn.
"""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.policies.train.tracker.env import ERRORS, LATERAL_ERRORS, Seen
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.references import FUTURE_ROWS
from kinecho.policies.train.tracker.symmetry import Mirror, joint_mirror


class TeacherView:
    """Turns what is seen into the teacher's inputs, and its outputs into actions."""

    def __init__(self, model: TrainingModel) -> None:
        joints = joint_mirror(model)
        self._is_symmetric = joints is not None
        joints = joints or Mirror.of_signs(*np.ones(len(model.joints)))
        self._actions = joints.among(model.corrected)
        feet = Mirror.of_sides(1, -1, 1)
        outlook = Mirror.joined([feet, Mirror.of_signs(1, -1, -1, 1)])
        self._mirrors = {
            "loads": Mirror.of_sides(1),
            "errors": Mirror.of_signs(*np.where(np.isin(ERRORS, LATERAL_ERRORS), -1, 1)),
            "joint_errors": self._actions,
            "joint_speed_errors": self._actions,
            "last_action": self._actions,
            "feet_errors": feet,
            "reference_joints": joints,
            "reference_joint_speeds": self._actions,
            "reference_up": Mirror.of_signs(1, -1),
            "shown_velocity": Mirror.of_signs(1, -1, 1),
            "future": Mirror.joined([outlook] * len(FUTURE_ROWS)),
            "physics": Mirror.of_signs(1, 1, 1),
        }
        self._inputs = Mirror.joined(list(self._mirrors.values()))

    def inputs(self, seen: Seen) -> Array:
        """Return a row for each robot."""
        return self._where_mirrored(seen, self._inputs, np.hstack([seen.privileged[name] for name in self._mirrors]))

    def actions(self, seen: Seen, outputs: Array) -> Array:
        """Return the actions that the teacher's outputs stand for. It also turns actions into outputs."""
        return self._where_mirrored(seen, self._actions, outputs.astype(float))

    def _where_mirrored(self, seen: Seen, mirror: Mirror, rows: Array) -> Array:
        is_mirrored = self._is_symmetric & (seen.balance.loads[:, 1] > 0.5)
        rows[is_mirrored] = mirror(rows[is_mirrored])
        return rows
