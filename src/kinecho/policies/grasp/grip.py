"""What the finger policy is shown, and what its actions do. Training and the live loop both come here.

Everything is in the palm's axes, which are mirrored for a left hand, so that one network serves both. It is shown
nothing of the future: under a person's wrist there is none to show.
"""

import math

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.samples import Side
from kinecho.policies.grasp.planner import Planner
from kinecho.policies.grasp.solids import Solid
from kinecho.rig.rig import Rig
from kinecho.rig.solvers import robot_palm
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

STEP_S = 0.1
"""The network is asked this often."""
REACH_M = 0.1
"""With the object farther than this from the grip, the fingers only get ready."""
FINGER_RAD_S = 1.5
MAX_SQUEEZE_RAD = 0.35
MAX_CORRECTION = np.repeat([0.015, 0.2], 3)
"""The wrist's largest correction along and about each of the palm's axes, in metres and radians."""
_CORRECTION_S = 0.5
"""The least time in which a correction grows from nothing to its largest."""


def sizes(joints: int) -> tuple[int, int]:
    """Return the lengths of an observation and of an action."""
    return 2 * joints + 32, joints + 6


class Grip:
    """One hand's finger commands and wrist correction. An action, within [-1, 1], is how fast each is to change."""

    def __init__(self, rig: Rig, side: Side, planner: Planner, table_m: float) -> None:
        """`table_m` is the height of what the object starts on."""
        T_tip_palm = robot_palm(rig, side)
        assert T_tip_palm is not None
        self.T_tip_palm = T_tip_palm
        self.joints = rig.indices(rig.fingers[side])
        self._model = rig.assembly.model
        self._tip = rig.tips[side].link
        self._period_s = rig.period_s
        self._lower = rig.limits.lower[self.joints]
        self._upper = rig.limits.upper[self.joints]
        self.ready = planner.ready.clip(self._lower, self._upper)
        self._p_palm_grip = rot.vec3(planner.p_palm_grip)
        self._table_m = table_m
        self._mirror = 1.0 if side == "right" else -1.0
        self._axes = np.array([1.0, self._mirror, 1.0])
        self.restart(self.ready)

    def restart(self, fingers: Array) -> None:
        """Be at rest with these finger commands, and with no correction."""
        self.fingers = fingers.copy()
        self._correction = np.zeros(6)
        self._rates = np.zeros(len(fingers) + 6)
        self._last_palm: Pose | None = None

    def palm(self, q: Array) -> Pose:
        """Return `T_world_palm`, for the rig's joints."""
        return self._model.pose(q, self._tip) @ self.T_tip_palm

    def distance_m(self, q: Array, T_world_object: Pose) -> float:
        """Return how far an object is from where the hand would hold it."""
        return math.dist((self.palm(q) @ Pose(self._p_palm_grip)).xyz, T_world_object.xyz)

    def observe(self, q: Array, T_world_object: Pose, solid: Solid, wanted: Pose | None) -> Array:
        """Return what the network is shown. Call it once a step, with the rig's measured joints.

        There is no `wanted` pose for the object if a person steers the wrist.
        """
        palm = self.palm(q)
        moved = rot.subtract(palm.xyz, (self._last_palm or palm).xyz)
        self._last_palm = palm
        R_world_palm = rot.to_matrix(palm.wxyz) * self._axes
        first_axis = 0 if solid.shape == "cube" else 2  # Only a cylinder's own axis shows.
        object_axes = R_world_palm.T @ rot.to_matrix(T_world_object.wxyz)[:, first_axis:]
        grip = (palm @ Pose(self._p_palm_grip)).xyz
        error = rot.subtract(wanted.xyz, T_world_object.xyz) if wanted else rot.ZERO
        vectors = np.array([rot.subtract(T_world_object.xyz, grip), moved, error]) @ R_world_palm
        facts = [
            (solid.width_m - 0.04) / 0.01,
            (solid.height_m - 0.045) / 0.015,
            solid.shape == "cube",
            math.tanh((grip[2] - self._table_m - 0.025) / 0.03),
            wanted is None,
        ]
        parts = (
            2.0 * (q[self.joints] - self.ready),
            5.0 * (self.fingers - q[self.joints]),
            3.0 * np.tanh(vectors.ravel() / 0.03),
            2.0 * (object_axes**3 @ object_axes.T).ravel(),  # The same for all turns that look the same.
            R_world_palm[2],
            self._correction / MAX_CORRECTION,
            facts,
        )
        return np.concatenate(parts)

    def act(self, action: Array, *, steered: bool) -> None:
        """Take an action, until the next. A wrist that a person steers is not corrected."""
        action = action.clip(-1.0, 1.0)
        self._rates[:-6] = FINGER_RAD_S * action[:-6]
        self._rates[-6:] = 0.0 if steered else MAX_CORRECTION / _CORRECTION_S * action[-6:]

    def open(self) -> None:
        """In the place of an action: head for the ready shape, and for no correction."""
        self._rates[:-6] = ((self.ready - self.fingers) / STEP_S).clip(-FINGER_RAD_S, FINGER_RAD_S)
        self._rates[-6:] = -self._correction / _CORRECTION_S

    def advance(self, q: Array) -> None:
        """Move on by one tick. A command never runs far beyond a finger that is blocked."""
        moved = self._rates * self._period_s
        measured = q[self.joints]
        fingers = _clip(self.fingers + moved[:-6], measured - MAX_SQUEEZE_RAD, measured + MAX_SQUEEZE_RAD)
        self.fingers = _clip(fingers, self._lower, self._upper)
        self._correction = _clip(self._correction + moved[-6:], -MAX_CORRECTION, MAX_CORRECTION)

    def corrected(self, T_world_palm: Pose) -> Pose:
        """Return a planned pose with the correction, whose turn is about the grip so as not to shift a held object."""
        x, y, z, u, v, w = self._correction.tolist()
        turn = rot.from_rotvec((self._mirror * u, v, self._mirror * w))
        grip = self._p_palm_grip
        shift = rot.add((x, self._mirror * y, z), rot.subtract(grip, rot.rotate(turn, grip)))
        return T_world_palm @ Pose(shift, turn)


def _clip(values: Array, lower: Array, upper: Array) -> Array:
    """Do as `np.clip` does, which is slower on arrays this short."""
    return np.minimum(np.maximum(values, lower), upper)
