"""Whether what a humanoid did under physics is the motion that it was asked for.

Each limit is on the worst moment or stretch, so that a long easy part cannot hide a short one that went wrong.
"""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.base.curves import runs
from kinecho.control.falls import heading_error
from kinecho.retarget.review import Reviewer
from kinecho.sim.clearance import Clearances

LIMITS = {
    "missed_flight_pct": (30.0, "a jump falls {:.0f}% short of its height"),
    "wrong_contact_s": (0.25, "{subject} for {:.2f} s"),
    "worst_height_m": (0.15, "under physics the root is {:.2f} m above or below it"),
    "worst_tilt_deg": (30.0, "under physics the root tilts {:.0f} degrees from it"),
    "worst_pose_rad": (0.25, "under physics the joints are {:.2f} rad from it"),
    "worst_joint_rad": (1.0, "under physics {subject} is {:.2f} rad from it"),
    "drift_speed_m_s": (2.0, "its root leaps or slides away from the robot at {:.1f} m/s"),
    "most_drift_m": (1.0, "the robot strays {:.1f} m from it"),
}
"""A motion with any figure above its limit is not one that the robot has really done."""
STRETCH_S = 0.5
"""Joint errors are means over this long."""
_DRIFT_ROWS = 5
"""The drift's speed is a mean over this many rows."""
_TOUCHING_M = 0.01
_LEAST_FLIGHT_M = 0.04
_FOOT_CLEAR_M = 0.04
_LINK_CLEAR_M = 0.1
"""A foot, or another link, that is this far from the ground was plainly not meant to touch it, or has plainly not."""
_TIMING_S = 0.1
"""A jump may peak this long before the reference's begins, or after it ends."""


def note_fidelity(reviewer: Reviewer, clearances: Clearances, t: Array, wanted: Array, reached: Array) -> None:
    """Note how far the robot was from its reference. Both have a `qpos` for each of `t`, which are `PERIOD_S` apart."""
    _note_joints(reviewer, clearances.body, t, np.abs(reached - wanted)[:, 7:])
    _note_root(reviewer, t, wanted, reached)
    wanted_m = clearances.of(wanted)
    reached_m = clearances.of(reached)
    _note_flight(reviewer, t, wanted_m.min(axis=1), reached_m.min(axis=1))
    _note_contacts(reviewer, clearances, t, wanted_m, reached_m)


def stretch_means(t: Array, values: Array, seconds: float) -> tuple[Array, Array]:
    """Return the middle time and the mean row of every stretch of this length, or of the whole if that is shorter."""
    rows = min(round(seconds / PERIOD_S), len(t))
    sums = np.insert(np.cumsum(values, axis=0), 0, 0.0, axis=0)
    means = (sums[rows:] - sums[:-rows]) / rows
    return t[rows // 2 :][: len(means)], means


def tilts_rad(wanted: Array, reached: Array) -> Array:
    """Return, for each pair of `qpos`, the angle between the roots' verticals, whichever way each faces."""
    ups = [Rotation.from_quat(rows[:, 3:7], scalar_first=True).as_matrix()[:, 2] for rows in (wanted, reached)]
    return np.asarray(np.arccos((ups[0] * ups[1]).sum(axis=1).clip(-1.0, 1.0)))


def _note_joints(reviewer: Reviewer, body: FreeBody, t: Array, errors_rad: Array) -> None:
    reviewer.figure("joint_error_rad", errors_rad.mean())
    reviewer.curve("Joint error under physics", "rad", LIMITS["worst_pose_rad"][0], t, errors_rad.mean(axis=1))
    middles_s, means_rad = stretch_means(t, errors_rad, STRETCH_S)
    poses_rad = means_rad.mean(axis=1)
    reviewer.figure("worst_pose_rad", poses_rad.max(), middles_s[poses_rad.argmax()])
    row, joint = np.unravel_index(means_rad.argmax(), means_rad.shape)
    reviewer.figure("worst_joint_rad", means_rad[row, joint], middles_s[row], body.joint_names[joint])


def _note_root(reviewer: Reviewer, t: Array, wanted: Array, reached: Array) -> None:
    errors_m = reached[:, :3] - wanted[:, :3]
    reviewer.figure("root_error_m", np.linalg.norm(errors_m, axis=1).mean())
    heights_m = np.abs(errors_m[:, 2])
    reviewer.figure("height_error_m", heights_m.mean())
    reviewer.figure("worst_height_m", heights_m.max(), t[heights_m.argmax()])
    tilts_deg = np.degrees(tilts_rad(wanted, reached))
    reviewer.figure("worst_tilt_deg", tilts_deg.max(), t[tilts_deg.argmax()])
    drifts_m = np.linalg.norm(errors_m[:, :2], axis=1)
    at_s = reviewer.curve("Drift under physics", "m", LIMITS["most_drift_m"][0], t, drifts_m)
    reviewer.figure("drift_m", drifts_m[-1])
    reviewer.figure("most_drift_m", drifts_m.max(), at_s)
    rows = min(_DRIFT_ROWS, len(t) - 1)
    speeds_m_s = np.linalg.norm(errors_m[rows:, :2] - errors_m[:-rows, :2], axis=1) / (_DRIFT_ROWS * PERIOD_S)
    reviewer.figure("drift_speed_m_s", speeds_m_s.max(), t[speeds_m_s.argmax() + rows // 2])
    reviewer.figure("heading_drift_deg", abs(math.degrees(heading_error(wanted[-1], reached[-1]))))


def _note_flight(reviewer: Reviewer, t: Array, wanted_m: Array, reached_m: Array) -> None:
    """Note the most that the robot fell short of any jump. The arrays hold the clearance of the lowest link."""
    slack = round(_TIMING_S / PERIOD_S)
    shortfalls = [(0.0, math.nan)]
    for first, last in runs(wanted_m > _TOUCHING_M):
        peak = first + int(wanted_m[first : last + 1].argmax())
        if wanted_m[peak] >= _LEAST_FLIGHT_M:
            highest_m = max(reached_m[max(first - slack, 0) : last + slack + 1].max(), 0.0)
            shortfalls.append((100.0 * (1.0 - highest_m / wanted_m[peak]), t[peak]))
    reviewer.figure("missed_flight_pct", *max(shortfalls, key=lambda shortfall: shortfall[0]))


def _note_contacts(reviewer: Reviewer, clearances: Clearances, t: Array, wanted_m: Array, reached_m: Array) -> None:
    """Note the longest time for which a part touched the ground in one of the two, and was far off in the other."""
    in_feet = {link for foot in clearances.feet for link in foot}
    parts = [(foot, _FOOT_CLEAR_M) for foot in clearances.feet]
    parts += [([link], _LINK_CLEAR_M) for link in range(len(clearances.links)) if link not in in_feet]
    spells = [(0.0, math.nan, "")]
    for links, clear_m in parts:
        name = clearances.links[links[0]]
        wanted = wanted_m[:, links].min(axis=1)
        reached = reached_m[:, links].min(axis=1)
        mismatches = {
            f"{name} is on the ground when it should not be,": (reached < _TOUCHING_M) & (wanted > clear_m),
            f"{name} is off the ground when it should bear on it,": (wanted < _TOUCHING_M) & (reached > clear_m),
        }
        for text, flags in mismatches.items():
            spells += [((last - first + 1) * PERIOD_S, t[(first + last) // 2], text) for first, last in runs(flags)]
    reviewer.figure("wrong_contact_s", *max(spells, key=lambda spell: spell[0]))
