"""Steering a tracker that never sees where it is, by adding to the velocities that its reference asks for."""

import math

import numpy as np

from kinecho.control.balance.card import Drift
from kinecho.control.balance.interfaces import State
from kinecho.spatial import rotations as rot


def heading_error(reference: State, measured: State) -> float:
    """Return the turn about the vertical that brings the robot's root nearest to the reference's."""
    w, x, y, z = measured.qpos[3:7].tolist()
    w, _, _, z = rot.multiply(tuple(reference.qpos[3:7].tolist()), (w, -x, -y, -z))
    return math.remainder(2.0 * math.atan2(z, w), math.tau)


def steered(reference: State, measured: State, drift: Drift) -> State:
    qpos, qvel, turn = reference.qpos.copy(), reference.qvel.copy(), heading_error(reference, measured)
    pull = drift.position_per_s * (qpos[:2] - measured.qpos[:2])
    qvel[:2] += pull * min(drift.max_speed / max(math.hypot(*pull), 1e-9), 1.0)
    wxyz = tuple(qpos[3:7].tolist())
    if drift.position_per_s:  # The robot will take the velocity to be in its own axes.
        qpos[3:7] = wxyz = rot.multiply(rot.from_rotvec((0.0, 0.0, -turn)), wxyz)
    rate = min(max(drift.heading_per_s * turn, -drift.max_turn), drift.max_turn)
    qvel[3:6] += np.array(rot.rotate(rot.inverse(wxyz), (0.0, 0.0, rate)))
    return State(qpos, qvel)
