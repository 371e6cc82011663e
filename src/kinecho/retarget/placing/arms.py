"""The arms that work is placed and planned for."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.kernels import Tables, evaluate
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point, Term
from kinecho.retarget.arm.solver import MAX_CONSTRAINTS
from kinecho.spatial.rotations import Vec3

KNOT_S = 0.04
"""The usual time between the poses that a plan is solved at."""
_HUBER_M = 0.02
_HUBER_RAD = 0.04
"""Beyond these errors, a target pulls no harder. So a turn that cannot be met costs the position a few millimetres."""
_SPARE_LEVER_M = 0.02
"""The lever of a turn that gets only the freedom that the position leaves."""
_REACH_SAMPLES = 4000
_DIRECTIONS = np.random.default_rng(0).normal(size=(3, 256))
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=0)


class Tip(NamedTuple):
    """A link that follows a hand, and the joints that serve its position and its orientation."""

    link: str
    moves: Sequence[str]
    turns: Sequence[str]
    lever_m: float = 0.2
    """A radian of error counts as this many metres."""
    position_first: bool = False

    @property
    def follows_turn(self) -> bool:
        """Whether it must also meet a pose's turn to be on target."""
        return self.lever_m > 0.0 and not self.position_first


class TipLimits(NamedTuple):
    """Cartesian limits, which hold for every tip."""

    box: tuple[Vec3, Vec3] | None = None
    """Two opposite corners in the base frame."""
    speed_m_s: float = math.inf
    speed_rad_s: float = math.inf


class Arms:
    """One or more tips of a robot, with its limits and collisions. For one thread at a time.

    `rest` is the whole configuration that spare and idle joints lean toward. A plan has one row every `period_s`, and
    follows nothing that is briefer than `knot_s`.
    """

    def __init__(
        self,
        collisions: Collisions,
        limits: Limits,
        tips: Mapping[str, Tip],
        rest: Array,
        period_s: float,
        tip_limits: TipLimits | None = None,
        knot_s: float = KNOT_S,
    ) -> None:
        self.model = collisions.model
        self.collisions = collisions
        self.limits = limits
        self.tips = dict(tips)
        self.rest = rest
        self.period_s = period_s
        self.tip_limits = tip_limits or TipLimits()
        self.knot_s = knot_s
        joints = {joint for tip in tips.values() for joint in (*tip.moves, *tip.turns)}
        self.problem = Problem(self.model, [t for tip in tips.values() for t in _terms(tip)], joints, MAX_CONSTRAINTS)
        """Its terms are each tip's position and then its orientation."""
        self.slots = self.problem.slots
        self.problem.lower[:] = limits.lower[self.slots]
        self.problem.upper[:] = limits.upper[self.slots]
        self.weights = self.problem.weights.copy()
        """Each term's own weight. The problem's are scratch."""

    def slots_of(self, name: str) -> Indices:
        """Return where one tip's joints are in a configuration."""
        tip = self.tips[name]
        return np.unique([self.model.joint(joint).slot for joint in (*tip.moves, *tip.turns)])

    def tip_poses(self, q: Array) -> dict[str, Array]:
        """Return each tip's `T_base_tip`, as xyz and wxyz, for each row of `q`."""
        self.model.check(q[0])
        self.problem.targets[0::2] = 0.0
        self.problem.targets[1::2] = (1.0, 0.0, 0.0, 0.0)
        residuals = np.zeros((len(q), len(self.weights), 3))
        _residuals(self.problem.tables, np.ascontiguousarray(q), residuals)
        turns = [Rotation.from_rotvec(turn).as_quat(scalar_first=True) for turn in residuals[:, 1::2].swapaxes(0, 1)]
        return {name: np.hstack([residuals[:, 2 * i], turns[i]]) for i, name in enumerate(self.tips)}

    def random_postures(self, count: int, share: float = 1.0) -> Array:
        """Return configurations within the middle `share` of each joint's range. They are the same every time."""
        endless = ~np.isfinite(self.problem.upper - self.problem.lower)
        lower = np.where(endless, -math.pi, self.problem.lower)
        upper = np.where(endless, math.pi, self.problem.upper)
        shares = np.random.default_rng(0).uniform(0.5 - share / 2.0, 0.5 + share / 2.0, (count, len(self.slots)))
        q = np.tile(self.rest, (count, 1))
        q[:, self.slots] = lower + shares * (upper - lower)
        return q

    @cached_property
    def reach_m(self) -> float:
        """Half the greatest width of all that any one tip can reach."""
        poses = self.tip_poses(self.random_postures(_REACH_SAMPLES))
        return 0.5 * max(width_m(rows[:, :3]) for rows in poses.values())


def width_m(points: Array) -> float:
    """Return the greatest distance between two of the points, to within a hundredth. Rows of NaN are left out."""
    whole = points[np.isfinite(points).all(axis=1)]
    ends = whole[np.unique([(whole @ direction).argmax() for direction in _DIRECTIONS.T])]
    return float(np.linalg.norm(ends[:, None] - ends, axis=2).max())


def _terms(tip: Tip) -> tuple[Term, Term]:
    lever_m = min(tip.lever_m, _SPARE_LEVER_M) if tip.position_first else tip.lever_m
    return Point(tip.link, 1.0, _HUBER_M, tip.moves), Orientation(tip.link, lever_m**2, _HUBER_RAD, tip.turns)


@kernel
def _residuals(tables: Tables, q: Array, residuals: Array) -> None:
    """Note each term's residual at each row of `q`."""
    terms = tables.terms
    for row in range(len(q)):
        evaluate(tables.nodes, terms, tables.columns, q[row])
        for index in range(len(terms)):
            for i in range(3):
                residuals[row, index, i] = terms[index].residual[i]
