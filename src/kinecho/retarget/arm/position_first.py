"""An arm that cannot meet every pose, such as one with five joints: it meets the position, and turns as it can."""

from collections.abc import Callable

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import bind, kernel
from kinecho.kinematics.kernels import Tables, evaluate
from kinecho.kinematics.rate_limiter import RateLimiter
from kinecho.retarget.arm.denoising import denoise
from kinecho.retarget.arm.joints import find_elbow
from kinecho.retarget.arm.live_step import BLOCKED, MISSED, PLAIN
from kinecho.retarget.arm.search import FAILED, put_posture
from kinecho.retarget.arm.solver import ArmSetup, ArmSolver
from kinecho.retarget.arm.status import forget_miss
from kinecho.retarget.arm.turn_step import follow_among

FULL_POSE_JOINTS = 6
"""How many joints it takes to meet both a position and a turn."""
_SETTLING_TICKS = 150
"""How long a first posture is given to turn."""
_UNTURN_EVERY_S = 0.1
"""How often an arm that falls short asks whether its turn is to blame."""
_TOWARD_REST = np.array([[0.5], [1.0]])
"""It then solves from these shares of the way to its rest posture."""
_STRAY_M = 0.05
"""On its way to such a posture, the tip may get this much farther from its target. Any more is a swing."""
_TURN_RATE = 0.1
"""For the planner: what a second costs for each radian that the turn is off. A second off the position costs one."""
_PLANNED_LEVER_M = 0.02
_PLANNED_HUBER_RAD = 0.05
"""For its smoothing: a radian counts as this many metres, and the turn pulls no harder beyond this error."""


def puts_position_first(setting: bool | None, joints: int) -> bool:
    """Return what the setting `position_first` comes to, for an arm with so many joints."""
    return joints < FULL_POSE_JOINTS if setting is None else setting


def solver_for(setup: ArmSetup, steering: int) -> ArmSolver:
    """Return an `ArmSolver` with this steering, unless the arm is to put position first."""
    joints = setup.joints or setup.collisions.model.joints_to(setup.tip)
    position_first = puts_position_first(setup.settings.position_first, len(joints))
    return PositionFirstSolver(setup) if position_first and setup.settings.lever_m else ArmSolver(setup, steering)


class PositionFirstSolver(ArmSolver):
    """Puts the tip on the target's position, and spends whatever freedom is left on its turn.

    Only the position is judged, so the error in radians is given as zero. `turn_step.py` has the tick.
    """

    _follow_among = staticmethod(follow_among)

    def __init__(self, setup: ArmSetup) -> None:
        super().__init__(setup, PLAIN)
        self.problem.weights[1] = 0.0
        names = self.problem.joints
        elbow = find_elbow(self.model, [*names, names[-1]]) if len(names) == 4 else None  # It has no wrist roll.
        if elbow is not None:
            self.joints["straight"][elbow[0]] = elbow[1]
        self._turn_errors = bind(
            _turn_errors, self.problem.tables, self._scratch, example=(self._starts, self.problem.model.q0)
        )

    def start(self, others: Array) -> Array:
        q = super().start(others)
        for _ in range(_SETTLING_TICKS):
            self._follow(q, q, 0.02)
        self._jump(q)
        return q

    def driver(self, robot: RateLimiter, out: Array) -> Callable[[float], int]:
        slots = self.problem.slots

        def drive(dt_s: float) -> int:
            if len(self._denoiser):
                denoise(self._denoiser, self.target, dt_s)
            missed = self._follow(robot.position, robot.request, dt_s)
            blocked = robot.advance(dt_s)
            out[:] = robot.position[slots]
            return MISSED * missed | BLOCKED * blocked

        return drive

    def review(self, robot: RateLimiter, outcome: int, dt_s: float) -> None:
        super().review(robot, outcome & BLOCKED, dt_s)
        if not outcome & MISSED or self.reconfiguring:
            return
        self.wait_s -= dt_s
        if self.wait_s <= 0.0:
            self.wait_s = _UNTURN_EVERY_S
            if not self._give_up_turn(robot) and self._reconfigures_itself and self.missed:
                self._try_postures(robot)

    def _give_up_turn(self, robot: RateLimiter) -> bool:
        """Head for a posture toward rest that meets the position, if the tip can get there without straying.

        Following the turn can lead into a corner of the joints' ranges, from which no small step gains anything.
        """
        slots = self.problem.slots
        here = self.q[slots]
        starts = here + _TOWARD_REST * (self.joints["rest"] - here)
        postures, costs = self._postures(starts, here)
        if costs.min() >= FAILED:
            return False
        q = self.q.copy()
        q[slots] = postures[costs.argmin()]
        tips = np.array([self.model.pose(between, self.tip).xyz for between in np.linspace(self.q, q, 5)])
        if np.linalg.norm(tips - tips[-1], axis=1).max() > self.errors(0)[0] + _STRAY_M:
            return False
        if not self._can_get_to(q, robot):
            return False
        self._jump(q)
        forget_miss(self._status)
        self.reconfiguring = True
        return True

    def weigh_for_smoothing(self) -> None:
        self.problem.weights[1] = _PLANNED_LEVER_M**2
        self.problem.tables.terms["huber"][1] = _PLANNED_HUBER_RAD

    def posture_rates(self, postures: Array) -> Array:
        errors_rad = np.zeros(len(postures))
        self._scratch[:] = self.q
        self._turn_errors(np.ascontiguousarray(postures), errors_rad)
        return _TURN_RATE * errors_rad


@kernel
def _turn_errors(tables: Tables, q: Array, postures: Array, errors_rad: Array) -> None:
    """Note how far each posture leaves the tip from the turn that the terms hold. `q` is scratch."""
    for row in range(len(postures)):
        put_posture(tables.columns, postures[row], q)
        evaluate(tables.nodes, tables.terms, tables.columns, q)
        errors_rad[row] = tables.terms[1].error
