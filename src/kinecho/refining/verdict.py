"""The limits that a refined motion keeps: those of any feasible one, and three more."""

import numpy as np

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.refining.plant import Plant
from kinecho.retarget.review import Reviewer
from kinecho.sim import fidelity
from kinecho.sim.clearance import Clearances

LIMITS = {
    **fidelity.LIMITS,
    "speed_share": (1.0, "{subject} turns at {:.2f} times its motor's top speed"),
    "end_speed_m_s": (0.4, "it ends out of balance, with the root's velocity {:.1f} m/s from the motion's"),
    "contact_depth_m": (0.05, "under physics a link sinks {:.2f} m into what it touches"),
}
_END_ROWS = 5


def judge(plant: Plant, clearances: Clearances, t: Array, wanted: Array, reached: Array, *, is_end: bool) -> Reviewer:
    """Return a reviewer that holds the figures of some rows of `qpos`, which are `PERIOD_S` apart."""
    reviewer = Reviewer(LIMITS)
    fidelity.note_fidelity(reviewer, clearances, t, wanted, reached)
    if np.isfinite(plant.max_speed).any():
        shares = np.abs(np.diff(reached[:, 7:], axis=0)) / PERIOD_S / plant.max_speed
        row, joint = np.unravel_index(shares.argmax(), shares.shape)
        reviewer.figure("speed_share", shares.max(), float(t[row]), plant.body.joint_names[joint])
    if is_end:  # A fall that has only begun is within every other limit.
        first = max(len(t) - 1 - _END_ROWS, 0)
        errors_m = (reached - wanted)[[first, -1], :3]
        reviewer.figure("end_speed_m_s", float(np.linalg.norm(errors_m[1] - errors_m[0]) / (t[-1] - t[first])), t[-1])
    return reviewer
