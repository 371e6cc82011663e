"""What is asked of the root and the joints, so that the robot looks like its reference."""

import cmath
from typing import NamedTuple

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.dynamics import Dynamics
from kinecho.balance.intent import Intent, stance
from kinecho.balance.interfaces import PERIOD_S, State
from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES
from kinecho.spatial import rotations as rot


class _Gains(NamedTuple):
    """How one degree of freedom is followed, in metres or radians.

    speed = clip(gain * error + reference speed, top_speed)
    acceleration = clip(damping * (speed - measured speed), top_acceleration)
    """

    weight: float
    """In the QP."""
    gain: float
    damping: float
    top_speed: float
    top_acceleration: float


_HEIGHT = _Gains(weight=30.0, gain=6.0, damping=20.0, top_speed=0.8, top_acceleration=4.0)
_TURN = _Gains(weight=10.0, gain=6.0, damping=20.0, top_speed=2.0, top_acceleration=15.0)
_LEG = _Gains(weight=0.02, gain=6.0, damping=20.0, top_speed=2.0, top_acceleration=100.0)
_WAIST = _Gains(weight=3.0, gain=15.0, damping=40.0, top_speed=2.5, top_acceleration=40.0)
_ARM = _Gains(weight=1.0, gain=15.0, damping=40.0, top_speed=10.0, top_acceleration=400.0)
_SWAY = _Gains(weight=0.001, gain=0.0, damping=0.0, top_speed=0.0, top_acceleration=0.0)
"""The root goes sideways wherever the centre of mass takes it."""

_FOLLOWING = {"height": _HEIGHT, "tilt": _TURN, "yaw": _TURN, "leg": _LEG, "waist": _WAIST, "arm": _ARM}
_RECOVERING = {
    "height": _HEIGHT._replace(weight=130.0),
    "tilt": _TURN._replace(weight=1800.0, top_acceleration=200.0),
    "yaw": _TURN._replace(weight=140.0, top_acceleration=200.0),
    "leg": _LEG._replace(weight=0.002),
    "waist": _WAIST,
    "arm": _ARM._replace(gain=0.0),
}
"""While the robot steps to save itself, its trunk is held firmly, and its arms are only braked."""
_CROUCH = 0.905
"""The root's greatest height meanwhile, as a share of its height when standing. Bent legs can take longer steps."""

_LEAST_RPY = (-0.3, -0.4, -0.7)
_MOST_RPY = (0.3, 1.3, 0.7)
_LOWEST = 0.3
"""The root's least height, as a share of its height when standing."""
_KNEE_RAD = 0.2
"""The least bend. A straight knee cannot change the root's height, and so cannot balance."""
_STOP_GAIN = 20.0
_STOP_RAD_S2 = 100.0
_SMOOTHING = 0.5
"""The weight of the newest step in the speed of the root's goal."""
_CAUTION = 0.5
_WARY_S = 0.07
_RELAX_S = 0.5
"""How much of a stepping reference's lean and turn is left out, and how soon that begins and ends."""


class Posture:
    """The accelerations that take the root and the joints toward the reference, and their bounds."""

    def __init__(self, body: FreeBody, dynamics: Dynamics) -> None:
        self._dynamics = dynamics
        self._upright_wxyz = body.upright_wxyz
        self._standing_m = float(body.standing(body.humanoid.standing)[2])
        parts = ["arm"] * len(body.joint_names)
        for joint in dynamics.waist:
            parts[joint] = "waist"
        for joint in dynamics.legs:
            parts[joint] = "leg"
        dofs = ["height", "tilt", "tilt", "yaw", *parts]
        self._following, self._recovering = (
            np.array([_SWAY, _SWAY, *(gains[dof] for dof in dofs)]).T.copy() for gains in (_FOLLOWING, _RECOVERING)
        )
        """A row for each field of `_Gains`, and a column for each degree of freedom."""
        self._speed_share = np.array([0.0 if part == "leg" else 1.0 for part in parts])
        """How much of the reference's speed each joint follows. Planted legs follow none."""
        model = dynamics.model
        self._low, self._high = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], (-1e3, 1e3)).T.copy()
        self._keep_knees_bent(body)
        self._error = np.zeros(model.nv)
        self._speed = np.zeros(model.nv)
        self.reset()

    def reset(self) -> None:
        """Forget all earlier steps."""
        self._goal: list[float] = []
        """The root's height, roll, pitch and yaw at the last step."""
        self._rates = [0.0] * 4
        self._caution = 0.0

    def within_limits(self, q: Array) -> Array:
        """Return the nearest joint angles that are in range, with the knees bent."""
        inside: Array = np.minimum(np.maximum(q, self._low), self._high)
        return inside

    def bounds(self, measured: State) -> tuple[Array, Array]:
        """Return the least and greatest accelerations that bring each joint to rest inside its range."""
        q = measured.qpos[7:]
        braking = 2.0 * _STOP_GAIN * measured.qvel[6:]
        lower = _STOP_GAIN**2 * (self._low - q) - braking
        upper = _STOP_GAIN**2 * (self._high - q) - braking
        return np.minimum(lower, _STOP_RAD_S2), np.maximum(upper, -_STOP_RAD_S2)

    def accelerations(
        self, intent: Intent, reference: State, measured: State, *, is_recovering: bool
    ) -> tuple[Array, Array]:
        """Return the acceleration that is wanted of each degree of freedom, and its weight. Call it once a step."""
        weights, gain, damping, top_speed, top_acceleration = self._recovering if is_recovering else self._following
        height_m, roll, pitch, yaw = self._move_goal(intent)
        if is_recovering:
            height_m = min(height_m, _CROUCH * self._standing_m)
            self._rates = [0.0] * 4
        if is_recovering and intent.needs_step:
            roll = pitch = yaw = 0.0
        _, heading = stance(self._dynamics.soles)
        turn = rot.from_rotvec((0.0, 0.0, cmath.phase(heading) + yaw))
        lean = rot.multiply(rot.from_rotvec((roll, 0.0, 0.0)), rot.from_rotvec((0.0, pitch, 0.0)))
        w, x, y, z = measured.qpos[3:7].tolist()
        to_root = rot.multiply((w, -x, -y, -z), turn)
        turn_error = rot.to_rotvec(rot.multiply(rot.multiply(to_root, lean), self._upright_wxyz))
        climb, roll_rate, pitch_rate, yaw_rate = self._rates
        self._error[2:6] = (height_m - measured.qpos[2], *turn_error)
        self._speed[2:6] = (climb, *rot.rotate(to_root, (roll_rate, pitch_rate, yaw_rate)))
        self._error[6:] = self.within_limits(reference.qpos[7:]) - measured.qpos[7:]
        self._speed[6:] = 0.0 if is_recovering else self._speed_share * reference.qvel[6:]
        speed = _within(gain * self._error + self._speed, top_speed)
        return _within(damping * (speed - measured.qvel), top_acceleration), weights

    def _keep_knees_bent(self, body: FreeBody) -> None:
        """Narrow each knee's range. A knee bends toward whichever end of its range is farther from straight."""
        humanoid = body.humanoid
        for side in SIDES:
            node, _ = humanoid.model.link(humanoid.links[f"{side}_knee"])
            knee = body.joint_names.index(humanoid.model.node_joints[node])
            straight = humanoid.standing[knee]
            if self._low[knee] + self._high[knee] >= 2.0 * straight:
                self._low[knee] = max(self._low[knee], straight + _KNEE_RAD)
            else:
                self._high[knee] = min(self._high[knee], straight - _KNEE_RAD)

    def _move_goal(self, intent: Intent) -> list[float]:
        """Return the root's height, roll, pitch and yaw for this step, and update their rates."""
        if intent.needs_step:
            self._caution += (_CAUTION - self._caution) * PERIOD_S / _WARY_S
        else:
            self._caution -= self._caution * PERIOD_S / _RELAX_S
        goal = [max(intent.height_m, _LOWEST * self._standing_m)]
        for angle, least, most in zip(intent.rpy, _LEAST_RPY, _MOST_RPY, strict=True):
            goal.append((1.0 - self._caution) * min(max(angle, least), most))
        for i, (now, before) in enumerate(zip(goal, self._goal or goal, strict=True)):
            rate = 0.0 if intent.needs_step else (now - before) / PERIOD_S
            self._rates[i] += _SMOOTHING * (rate - self._rates[i])
        self._goal = goal
        return goal


def _within(values: Array, most: Array) -> Array:
    return np.minimum(np.maximum(values, -most), most)
