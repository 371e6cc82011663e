"""What the student reads, by the names that a manifest gives to it, and how its reference is steered."""

from typing import Literal, NamedTuple

import numpy as np

from kinecho.balance.manifest import Drift
from kinecho.balance.signals import width
from kinecho.base.arrays import Indices
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.servos import LEAD_S

DRIFT = Drift(position_per_s=1.5, max_speed=0.5, heading_per_s=2.0, max_turn=1.0, lead_s=LEAD_S)
ACTION_RAD = 0.25
MOST_ACTION = 6.0
EARLIER = 4
"""The student remembers the group "pose" for so many steps, from which it can tell its speed and its contacts."""


class Signal(NamedTuple):
    """One of a manifest's signals."""

    name: str
    noise: float
    """The standard deviation that is added while the student trains."""
    joints: Literal["simulated", "corrected"] | None = None
    """Those for which it is read, if it has a value for each joint."""

    def columns(self, model: TrainingModel) -> Indices:
        """Return which of its values are read."""
        if self.joints is None:
            return np.arange(width(self.name, 0))
        return model.joints if self.joints == "simulated" else model.joints[model.corrected]


GROUPS = {
    "pose": (
        Signal("robot.angular_velocity", 0.08),
        Signal("robot.gravity", 0.01),
        Signal("robot.joints", 0.004, "corrected"),
        Signal("last_action", 0.0, "corrected"),
    ),
    "speeds": (Signal("robot.joint_speeds", 0.3, "corrected"),),
    "reference": (
        Signal("reference.velocity", 0.06),
        Signal("reference.angular_velocity", 0.2),
        Signal("reference.gravity", 0.01),
        Signal("reference.height", 0.01),
        Signal("reference.joints", 0.008, "simulated"),
        Signal("reference.joint_speeds", 0.5, "corrected"),
    ),
}
"""The student reads all of them for this step, and then the first for each earlier step."""
PRESENT = [signal for signals in GROUPS.values() for signal in signals]
