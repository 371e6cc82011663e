"""A path of joints through a stretch's poses, improved as a whole, and with it the placement if that is free.

The joints' Hessian is banded. The placement's few variables touch every knot, and are solved for first, by the Schur
complement, as the cameras are in bundle adjustment.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.kinematics.trajectory import windows
from kinecho.retarget.placing.arms import Arms
from kinecho.retarget.placing.kernels import HEADING, TOOLS, Aims, System, creep, linearize, track
from kinecho.retarget.placing.placement import Placement
from kinecho.retarget.placing.smoothness import Differences
from kinecho.retarget.placing.stretch import Stretch
from kinecho.spatial import rotations as rot

END_OF_TRAVEL = 0.012
"""A path keeps about this far from each end of a joint's range, in radians or metres."""
_END_WEIGHT = 5.0
_LEAST_ROOM = 0.003
_COMFORT = 0.15
"""It would rather keep out of this share of a joint's half range, at each end."""
_LONGEST_STEP_RAD = 0.4
_CREEP_RAD = 0.015
"""A step this short takes no shape through another."""
_LONGEST_SHIFT_M = 0.1
_SEED_ITERATIONS = 20
_TRACKING_ITERATIONS = 3
_TRACKING_POSTURE_M = 0.005
_HELD = 1e12
"""The stiffness that keeps a knot where it is."""
_STRIDE_M = 0.06
_STRIDE_RAD = 0.25
_STRIDE_S = (0.06, 0.3)
"""Sparse knots are a stride apart, but no nearer and no farther in time than this."""


@dataclass(frozen=True, slots=True)
class Costs:
    """What each thing costs at one knot, given as the miss in metres that would cost the same."""

    posture_m: float
    """A joint that is half its range from its rest."""
    limit_m: float
    """A joint at the end of its range."""
    speed_m: float
    """A joint at its top speed."""
    accel_m: float
    """A joint at its top acceleration."""


LOOSE = Costs(posture_m=0.006, limit_m=0.02, speed_m=0.03, accel_m=0.02)
"""The targets give by centimetres, which lets a poor start find its way."""
FIRM = Costs(posture_m=0.001, limit_m=0.005, speed_m=0.006, accel_m=0.005)
EXACT = Costs(posture_m=0.0003, limit_m=0.001, speed_m=0.002, accel_m=0.002)


class Path:
    """Configurations at the knots of one stretch, or of several that share a placement."""

    def __init__(self, arms: Arms, stretches: Sequence[Stretch], placement: Placement) -> None:
        """The stretches are denoised already. Every knot starts at rest, and `start_from` gives it a better start."""
        self.arms = arms
        self.t = np.concatenate([stretch.t for stretch in stretches])
        ends = np.cumsum([len(stretch.t) for stretch in stretches])
        self.spans = [slice(end - len(stretch.t), end) for stretch, end in zip(stretches, ends, strict=True)]
        self.dt = np.diff(self.t)
        self.dt[ends[:-1] - 1] = math.inf
        self.q = np.tile(arms.rest, (len(self.t), 1))
        hands = np.tile(np.eye(7)[3], (len(self.t), len(arms.tips), 1))
        self.working = np.zeros(hands.shape[:2], np.bool_)
        """(knots, tips): whether each has a target."""
        for stretch, span in zip(stretches, self.spans, strict=True):
            if stretch.q is not None:
                self.q[span] = stretch.q.clip(arms.limits.lower, arms.limits.upper)
            for name, poses in stretch.poses.items():
                tip = list(arms.tips).index(name)
                hands[span, tip] = poses
                self.working[span, tip] = True
        self.q[:, arms.slots] = arms.rest[arms.slots]
        xyz, wxyz = placement.T_base_room
        place = np.r_[xyz, rot.to_rpy(wxyz)[2]]
        tools = np.array([placement.tools.get(name, rot.NO_TURN) for name in arms.tips])
        self.aims = Aims(hands, np.repeat(self.working, 2, axis=1) * arms.weights, place, tools)
        self.cost = math.inf
        self.errors = np.zeros(self.aims.weights.shape)
        """(knots, terms), as `improve` left them."""
        self.pressed = np.zeros(len(self.t))
        """How hard each knot presses on an obstacle, as a depth."""
        self.middles = [span.start + self._middle(span) for span in self.spans]
        """Each stretch's most typical knot."""
        self.held = 0
        """How many of its first knots stay as they are."""
        self._longest_step_rad = _LONGEST_STEP_RAD
        self._collisions = arms.collisions.moved_by(arms.problem)
        self._movable = self._collisions.movable(arms.problem)
        self._box = np.array(arms.tip_limits.box or [[-math.inf] * 3, [math.inf] * 3], np.float64)

    def copy(self) -> "Path":
        """Return a path of the same work, whose joints and placement are its own."""
        other = copy(self)
        other.q = self.q.copy()
        other.aims = self.aims._replace(place=self.aims.place.copy(), tools=self.aims.tools.copy())
        return other

    def hold_start(self, q: Array) -> None:
        """Begin at exactly this configuration, and follow the work from there."""
        self.q[0] = q
        self.middles = [0]
        self.held = 1

    def start_from(self, posture: Array) -> float:
        """Reach each stretch's middle from a configuration, and follow the work both ways from there. Return a cost."""
        arms = self.arms
        order: list[Indices] = []
        for span, middle in zip(self.spans, self.middles, strict=True):
            for name, works in zip(arms.tips, self.working[middle], strict=True):
                if works:
                    self.q[middle, arms.slots_of(name)] = posture[arms.slots_of(name)]
            knots = np.r_[middle : span.stop, middle - 1 : span.start - 1 : -1]
            iterations = np.where(knots == middle, _SEED_ITERATIONS, _TRACKING_ITERATIONS)
            order.append(np.column_stack([knots, knots - np.sign(knots - middle), iterations])[self.held :])
        self._lean(_TRACKING_POSTURE_M)
        arms.problem.max_steps[:] = math.inf
        return track(arms.problem.tables, self.aims, np.vstack(order), self.q)

    def creep(self) -> None:
        """Follow the work anew from the first knot, never passing through anything. Later steps are as short."""
        problem = self.arms.problem
        self._lean(_TRACKING_POSTURE_M)
        self._longest_step_rad = problem.max_steps[:] = _CREEP_RAD
        steps = math.ceil(self.arms.limits.max_speed[self.arms.slots].max() * self.dt.max() / _CREEP_RAD)
        creep(problem.tables, self._collisions.scene, self._movable, self.aims, self.q, steps)

    def improve(self, costs: Costs, iterations: int, free: Flags | None = None, settled_rad: float = 2e-3) -> None:
        """Take Gauss-Newton steps until they are shorter than `settled_rad`. `free` variables of the placement move.

        With none, a long path is solved in overlapping windows, so that time and memory grow only with its length.
        """
        self.errors = np.zeros(self.errors.shape)
        self.pressed = np.zeros(len(self.t))
        spans = windows(len(self.t)) if free is None else [slice(0, len(self.t))]
        self.cost = sum(self._improve(span, costs, iterations, free, settled_rad) for span in spans)

    def _improve(self, span: slice, costs: Costs, iterations: int, free: Flags | None, settled_rad: float) -> float:
        arms = self.arms
        problem = arms.problem
        q = self.q[span]
        aims = self.aims._replace(hands=self.aims.hands[span], weights=self.aims.weights[span])
        held = 2 if span.start else self.held  # Two knots join a window on to the one before.
        dt = self.dt[span][: len(q) - 1]
        speeds = Differences.speeds(dt, arms.limits.max_speed[arms.slots], costs.speed_m**2)
        accels = Differences.accelerations(dt, arms.limits.max_accel[arms.slots], costs.accel_m**2)
        self._lean(costs.posture_m)
        fixed = problem.tables, self._collisions.scene, self._movable, self._box, self._ranges(costs.limit_m)
        n = len(arms.slots)
        m = 0 if free is None else len(free)
        while True:
            joints = q[:, arms.slots]
            bands = np.zeros((len(q), n, 2 * n + 1))
            bands[:held, :, 0] = _HELD
            sides = np.zeros((1 + m, len(q), n))
            system = System(bands, sides, np.zeros((1 + m, m)), np.zeros((m, 3)), self.errors[span], self.pressed[span])
            cost = linearize(*fixed, aims, q, system)
            cost += speeds.add(joints, bands, sides[0]) + accels.add(joints, bands, sides[0])
            if not iterations:
                return cost
            step = self._solve(system, free)
            longest = np.abs(step).max(axis=1, keepdims=True)
            joints += step / np.maximum(longest / self._longest_step_rad, 1.0)
            q[held:, arms.slots] = joints[held:].clip(problem.lower + _LEAST_ROOM, problem.upper - _LEAST_ROOM)
            iterations = 0 if longest.max() < settled_rad else iterations - 1

    def _solve(self, system: System, free: Flags | None) -> Array:
        """Move the placement, and return the joints' step that goes with that."""
        knots, n, width = system.bands.shape
        sides = system.sides.reshape(-1, knots * n)
        bands = system.bands.reshape(-1, width).T
        solved = solveh_banded(bands, sides.T, overwrite_ab=True, lower=True, check_finite=False)
        step: Array = -solved[:, 0]
        if free is not None and free.any():
            reduced = system.corner.T - sides[1:] @ solved
            hessian = reduced[free, 1:][:, free] + 1e-7 * knots * np.eye(free.sum())
            change = np.zeros(len(free))
            change[free] = np.linalg.solve(hessian, -reduced[free, 0])
            shift_m = np.abs(change[:HEADING]).max()
            change /= max(shift_m / _LONGEST_SHIFT_M, np.abs(change).max() / _LONGEST_STEP_RAD, 1.0)
            self.aims.place[:] += change[:TOOLS]
            for tool, turn in zip(self.aims.tools, change[TOOLS:].reshape(-1, 3), strict=True):
                tool[:] = rot.multiply(tuple(tool), rot.from_rotvec(rot.vec3(turn)))
            step -= solved[:, 1:] @ change
        return step.reshape(knots, n)

    def _middle(self, span: slice) -> int:
        """Return the knot that is nearest to the mean of a stretch's poses."""
        hands = self.aims.hands[span]
        turns = 2.0 * hands[:, :, 3:] * _STRIDE_M / _STRIDE_RAD
        features = np.concatenate([hands[:, :, :3], turns], axis=2).reshape(len(hands), -1)
        return int(np.linalg.norm(features - features.mean(axis=0), axis=1).argmin())

    def _half_ranges(self) -> Array:
        return np.minimum(0.5 * (self.arms.problem.upper - self.arms.problem.lower), math.tau)

    def _lean(self, posture_m: float) -> None:
        problem = self.arms.problem
        problem.posture[:] = self.arms.rest[self.arms.slots]
        problem.posture_weights[:] = (posture_m / np.maximum(self._half_ranges(), 0.1)) ** 2

    def _ranges(self, limit_m: float) -> Array:
        """Return each joint's comfortable range and its utmost one, as `linearize` takes them."""
        problem = self.arms.problem
        margin = _COMFORT * np.maximum(self._half_ranges(), 0.1)
        lower = np.minimum(problem.lower + margin, problem.posture)
        upper = np.maximum(problem.upper - margin, problem.posture)
        utmost = problem.lower + END_OF_TRAVEL, problem.upper - END_OF_TRAVEL, np.full(len(margin), _END_WEIGHT)
        return np.array([(lower, upper, (limit_m / margin) ** 2), utmost])


def sparse(stretch: Stretch) -> Stretch:
    """Return few enough rows of a denoised stretch to search with, and enough to show its shape and its pace."""
    dt = np.diff(stretch.t)
    strides = dt / _STRIDE_S[1]
    for poses in stretch.poses.values():
        steps = np.diff(poses, axis=0)
        strides = np.maximum(strides, np.linalg.norm(steps[:, :3], axis=1) / _STRIDE_M)
        strides = np.maximum(strides, 2.0 * np.linalg.norm(steps[:, 3:], axis=1) / _STRIDE_RAD)
    along = np.r_[0.0, np.cumsum(np.minimum(strides, dt / _STRIDE_S[0]))]
    marks = np.linspace(0.0, along[-1], max(math.ceil(along[-1]), 3) + 1)
    return stretch.rows(np.unique(np.interp(marks, along, np.arange(len(along))).round().astype(np.intp)))
