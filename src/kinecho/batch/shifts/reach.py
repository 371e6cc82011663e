"""Whether an arm reaches single poses. That is quicker than a plan, and no pose can spoil it for the next."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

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
_SAMPLES = 4000
_SPACING_PER_REACH = 0.25
"""No place that an arm reaches is farther than this from all of its samples."""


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
        is_near = np.logical_and.reduce([self._samples[name].is_near(poses) for name, poses in targets.items()])
        rows = np.flatnonzero(is_near).tolist()
        seeds = np.tile(arms.rest, (len(tried), 1))
        for name, poses in targets.items():
            seeds[np.ix_(is_near.nonzero()[0], arms.slots_of(name))] = self._samples[name].nearest(poses[rows])
        solved: dict[int, Array] = {}

        def attempt(row: int, seed: Array | None) -> None:
            if seed is not None and row not in solved:
                q = seed.copy()
                is_on_target = all(self.miss_m(name, poses[row], q) < _NEAR_M for name, poses in targets.items())
                if is_on_target and arms.collisions.distances(q).min(initial=0.0) > -_SUNK_M:
                    solved[row] = q

        for row in rows:
            attempt(row, solved.get(row - 1, arms.rest))
            attempt(row, seeds[row])
        for row in reversed(rows):
            attempt(row, solved.get(row + 1))
        return np.asarray(np.interp(t, t[tried], np.isin(np.arange(len(tried)), list(solved))) >= 0.5)

    @cached_property
    def _samples(self) -> "dict[str, _Samples]":
        return {name: _Samples(self.arms, name) for name in self.arms.tips}


class _Samples:
    """Random postures of one arm, looked up by their tip's pose."""

    def __init__(self, arms: Arms, name: str) -> None:
        postures = arms.random_postures(_SAMPLES, 0.9)
        poses = arms.tip_poses(postures)[name]
        self._joints = postures[:, arms.slots_of(name)]
        self._by_pose = KDTree(_features(poses))
        self._near_m = _SPACING_PER_REACH * arms.reach_m
        self._by_place = KDTree(poses[:, :3])

    def is_near(self, poses: Array) -> Flags:
        """Return False for the poses that are plainly too far."""
        return np.asarray(self._by_place.query(poses[:, :3])[0] < self._near_m)

    def nearest(self, poses: Array) -> Array:
        """Return the arm's joints in the posture that is most like each pose."""
        return np.asarray(self._joints[self._by_pose.query(_features(poses))[1]])


def _features(poses: Array) -> Array:
    """Return each pose's position, and two of its axes at a hand's length."""
    w, x, y, z = poses[:, 3:].T
    axes = [w * w + x * x, x * y + w * z, x * z - w * y, x * z + w * y, y * z - w * x, w * w + z * z]
    return np.column_stack([poses[:, :3], 2.0 * _LEVER_M * np.transpose(axes)])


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
