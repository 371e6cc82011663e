"""Whether an arm reaches single poses. That is quicker than a plan, and no pose can spoil it for the next."""

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.batch.shifts.aiming import composed
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point
from kinecho.retarget.placing.arms import Arms
from kinecho.retarget.placing.placement import Placement
from kinecho.retarget.placing.stretch import Stretch
from kinecho.spatial import rotations as rot

_LEVER_M = 0.1
_ITERATIONS = 20
_NEAR_M = 0.01
_SUNK_M = 0.02
"""A pose that puts the arm this deep in something is out of reach. From less, a plan may find its way clear."""
_STEP_S = 0.04


class Reach:
    """Solves each arm by itself, with no thought for what is in the way."""

    def __init__(self, arms: Arms) -> None:
        self.arms = arms
        self._problems = {name: _problem(arms, name) for name in arms.tips}

    def miss_m(self, name: str, T_base_tip: Array, q: Array) -> float:
        """Move an arm in `q` toward a pose. Return its miss, in which a radian counts as a hand's length."""
        problem = self._problems[name]
        problem.targets[0, :3] = T_base_tip[:3]
        problem.targets[1] = T_base_tip[3:]
        problem.solve(q, _ITERATIONS, 1e-3, 1.0, 0.05)
        return float(problem.errors[0] + _LEVER_M * problem.errors[1] * self.arms.tips[name].follows_turn)

    def rows(self, stretch: Stretch, placement: Placement) -> Flags:
        """Return in which of a stretch's rows every arm reaches its pose."""
        arms = self.arms
        t = stretch.t
        tried = np.arange(0, len(t), max(round(_STEP_S / (t[1] - t[0])), 1))
        targets = {name: _placed(poses[tried], placement, name) for name, poses in stretch.poses.items()}
        start = arms.rest.copy()
        for name in targets if placement.posture is not None else ():
            start[arms.slots_of(name)] = placement.posture[arms.slots_of(name)]  # type: ignore[index]
        is_reached = np.zeros(len(tried), np.bool_)
        q = start.copy()
        for row in range(len(tried)):
            is_near = all(self.miss_m(name, poses[row], q) < _NEAR_M for name, poses in targets.items())
            is_reached[row] = is_near and arms.collisions.distances(q).min(initial=0.0) > -_SUNK_M
            if not is_reached[row]:
                q[:] = start
        return np.asarray(np.interp(t, t[tried], is_reached) >= 0.5)


def _placed(poses: Array, placement: Placement, name: str) -> Array:
    T_hand_tip = np.r_[rot.ZERO, placement.tools.get(name, rot.NO_TURN)]
    return composed(composed(np.array(placement.T_base_room.flat()), poses), T_hand_tip)


def _problem(arms: Arms, name: str) -> Problem:
    tip = arms.tips[name]
    turn_weight = _LEVER_M**2 if tip.follows_turn else 1e-6
    terms = [Point(tip.link, joints=tip.moves), Orientation(tip.link, turn_weight, joints=tip.turns)]
    problem = Problem(arms.model, terms, {*tip.moves, *tip.turns})
    problem.lower[:] = arms.limits.lower[problem.slots]
    problem.upper[:] = arms.limits.upper[problem.slots]
    problem.posture[:] = arms.rest[problem.slots]
    problem.posture_weights[:] = 1e-6
    return problem
