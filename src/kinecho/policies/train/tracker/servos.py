"""The PD gains under which a controller is trained and run, and the joints whose targets it corrects."""

from typing import NamedTuple

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.dynamics import GRAVITY
from kinecho.base.arrays import Array, Flags
from kinecho.human.samples import SIDES
from kinecho.refining.plant import leg_length_m
from kinecho.sim.floor import SERVO_HZ

LEAD_S = 0.03
"""`kd` over `kp`. A target that leads its reference by this long makes up for the servo's damping."""
_LOAD_BEARING = 0.7
_ANKLE = 0.25
_OTHER = 0.2
"""`kp`, as shares of the robot's weight times its leg's length, for each radian."""
_LEAST_SPAN_RAD = 0.2
"""No servo reaches its motor's limit at a smaller error than this."""


class Servos(NamedTuple):
    """Each has a value for every joint of the robot."""

    kp: Array
    kd: Array
    is_corrected: Flags
    """The legs and the waist. All other joints simply follow the reference."""


def servos_for(body: FreeBody) -> Servos:
    """Return gains that suit the robot's weight and size."""
    humanoid = body.humanoid
    bearing = [name for group, names in humanoid.groups.items() if "leg" in group or "torso" in group for name in names]
    above_ankles = [name for side in SIDES for name in humanoid.model.joints_to(humanoid.links[f"{side}_knee"])]
    to_feet = [name for side in SIDES for name in humanoid.model.joints_to(humanoid.links[f"{side}_foot"])]
    is_corrected = np.isin(body.joint_names, bearing + to_feet)
    is_ankle = np.isin(body.joint_names, to_feet) & ~np.isin(body.joint_names, above_ankles)
    shares = np.select([is_ankle, is_corrected], [_ANKLE, _LOAD_BEARING], _OTHER)
    kp = shares * body.model.body_subtreemass[0] * GRAVITY * leg_length_m(body)
    steady_kp = body.model.dof_armature[6:] * SERVO_HZ / LEAD_S  # A servo shakes from twice this.
    kp = np.minimum.reduce([kp, body.max_torque / _LEAST_SPAN_RAD, steady_kp]).round(1)
    return Servos(kp, (LEAD_S * kp).round(3), is_corrected)
