"""When a refined motion departs from its reference, and by how much."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from kinecho.base.arrays import Array
from kinecho.base.curves import runs
from kinecho.sim.fidelity import tilts_rad

_ROOT_M = 0.05
_TILT_DEG = 10.0
_JOINT_RAD = 0.3
"""A departure beyond any of these is a change."""
_JOINED_ROWS = 15
"""Changes that are nearer than this count as one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """A stretch in which physics did not allow the motion as it was, with the largest departures in it."""

    start_s: float
    end_s: float
    root_m: float
    tilt_deg: float
    joint: str
    joint_rad: float

    def __str__(self) -> str:
        return (
            f"{self.start_s:.2f} to {self.end_s:.2f} s: the root by {100.0 * self.root_m:.0f} cm "
            f"and {self.tilt_deg:.0f} degrees, and {self.joint} by {self.joint_rad:.2f} rad"
        )


def find_changes(joint_names: list[str], t: Array, wanted: Array, reached: Array) -> list[Change]:
    """Return the changes in order of time. `wanted` and `reached` have a `qpos` for each of `t`."""
    roots_m = np.linalg.norm(reached[:, :3] - wanted[:, :3], axis=1)
    tilts_deg = np.degrees(tilts_rad(wanted, reached))
    joints_rad = np.abs(reached[:, 7:] - wanted[:, 7:])
    is_changed = (roots_m > _ROOT_M) | (tilts_deg > _TILT_DEG) | (joints_rad.max(axis=1) > _JOINT_RAD)
    changes = []
    for first, last in runs(maximum_filter1d(is_changed, _JOINED_ROWS)):
        rows = first + np.flatnonzero(is_changed[first : last + 1])
        worst_rad = joints_rad[rows].max(axis=0)
        change = Change(
            start_s=round(float(t[rows[0]]), 4),
            end_s=round(float(t[rows[-1]]), 4),
            root_m=round(float(roots_m[rows].max()), 4),
            tilt_deg=round(float(tilts_deg[rows].max()), 2),
            joint=joint_names[worst_rad.argmax()],
            joint_rad=round(float(worst_rad.max()), 4),
        )
        changes.append(change)
    return changes
