"""Checks on the motion that a policy was trained on, which its file carries. It shows what the metadata leaves out."""

from collections.abc import Callable

import mujoco
import numpy as np
from scipy.spatial.distance import cdist

from kinecho.balance.body import FreeBody
from kinecho.balance.exported.metadata import CURE, Description
from kinecho.balance.interfaces import PERIOD_S
from kinecho.balance.motors import Motors
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError

OUTPUTS = ("joint_pos", "joint_vel", "body_pos_w")
_FRAMES = range(0, 500, 10)
"""Those that are looked at. Past its end, a motion repeats its last frame."""
_RATE_TOLERANCE = 0.15
_LEAST_SPEED = 0.1
"""In rad/s. A motion that is slower in every joint does not show its rate."""
_LINK_TOLERANCE_M = 0.05
"""Revisions of one robot differ by a centimetre or two."""


def check_own_motion(
    read: Callable[[str, int], Array], description: Description, motors: Motors, body: FreeBody, place: str
) -> None:
    """Raise `InputError` if it is at another rate, or of another robot. `read` returns an output at a frame."""
    angles, speeds, positions = (np.array([read(output, frame) for frame in _FRAMES]) for output in OUTPUTS)
    joints = len(description.motors)
    if (angles.shape[1], speeds.shape[1], positions.shape[1]) != (joints, joints, 3 * len(description.bodies)):
        raise InputError(place, "its motion does not have the joints and bodies that its metadata names", CURE)
    next_angles = np.array([read("joint_pos", frame + 1) for frame in _FRAMES])
    next_speeds = np.array([read("joint_vel", frame + 1) for frame in _FRAMES])
    _check_rate(next_angles - angles, (speeds + next_speeds) / 2.0, place)
    for q, points in zip(angles, positions, strict=True):
        _check_links(
            motors.for_robot(q), dict(zip(description.bodies, points.reshape(-1, 3), strict=True)), body, place
        )


def _check_rate(steps: Array, speeds: Array, place: str) -> None:
    """Both trainers play one frame at each step of the policy, so the policy's period is the frames'."""
    moving = (steps != 0.0) & (np.abs(speeds) > _LEAST_SPEED)
    period_s = float(np.median(steps[moving] / speeds[moving])) if moving.any() else PERIOD_S
    if not abs(period_s / PERIOD_S - 1.0) <= _RATE_TOLERANCE:
        cause = f"it was trained on frames {1e3 * period_s:.0f} ms apart, and would run every {1e3 * PERIOD_S:g} ms"
        raise InputError(place, cause, f"Train it at {1.0 / PERIOD_S:g} Hz, on a motion of that rate.")


def _check_links(q: Array, points: dict[str, Array], body: FreeBody, place: str) -> None:
    """Compare the distances between links, which do not depend on where the root is."""
    names = [name for name in points if mujoco.mj_name2id(body.model, mujoco.mjtObj.mjOBJ_BODY, name) > 0]
    if not names:
        return
    theirs = np.array([points[name] for name in names])
    ours = body.robot.link_poses(q, names)[:, :, 3]
    errors_m = np.abs(cdist(theirs, theirs) - cdist(ours, ours))
    if not errors_m.max() <= _LINK_TOLERANCE_M:
        link = names[errors_m.sum(axis=0).argmax()]
        cause = f"in the motion that it was trained on, {link} is {errors_m.max():.2f} m from where this robot has it"
        cure = "Use the robot that it was trained for. A motion for one trainer cannot be given to the other."
        raise InputError(place, cause, cure)
