"""One arm following one wrist, live. Every arm method is this solver with some way of steering its spare joints.

It does not keep to the acceleration limit. A rate limiter takes the robot after its answers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import bind
from kinecho.base.compiled.packing import pack
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.rate_limiter import RateLimiter
from kinecho.kinematics.terms import Orientation, Point
from kinecho.retarget.arm.denoising import PART
from kinecho.retarget.arm.guide import guide_mean, new_guide, restart_guide
from kinecho.retarget.arm.joints import joint_table
from kinecho.retarget.arm.live_step import BLOCKED, MET_M, MISSED, Arm, drive, follow_among
from kinecho.retarget.arm.search import FAILED, draw_starts, search
from kinecho.retarget.arm.settings import ArmSettings
from kinecho.retarget.arm.status import ERROR_M, ERROR_RAD, MISS_M, STATUS_SIZE, as_records, engaged_status, forget_miss
from kinecho.retarget.arm.tip import OBSTACLE, find_hindrance
from kinecho.spatial.poses import Pose

MAX_CONSTRAINTS = 48
"""The most clearance constraints that one step heeds."""
_STARTS = 256
"""How many random postures there are to search from."""
_FIRST_STARTS = 48
"""How many of them are tried to choose an arm's first posture."""
_STARTS_A_SEARCH = 16
"""How many a stuck arm tries in one tick."""
_SEARCH_EVERY_S = 0.05
"""How often it does."""
_FAR_M = 0.025
"""A miss this large counts as stuck, even with no joint at its limit."""
_HASTE = 3.0
"""In choosing a new posture, a second on the way there costs as much as this strain."""
_COAST_S = 0.15
"""That way starts where the arm would be after this long at its present speed."""
_ARRIVED_RAD = 0.02
"""A swing to a new posture is over once every joint is this near."""
_GUIDE_KEPT_RAD = 0.8
"""A guide that is already this near the new posture is not restarted."""
_LONGEST_MOVE_S = 20.0
"""How much of a swing is rehearsed."""
_REHEARSAL_STEP_S = 0.02


class Hindrance(NamedTuple):
    """Why a tip is off its target. With neither, the target is too far, or moves too fast."""

    joint: str = ""
    """The joint that is out of travel."""
    obstacle: bool = False

    @staticmethod
    def of(column: int, problem: Problem) -> "Hindrance":
        """Put what `find_hindrance` returns into words."""
        return Hindrance(problem.joints[column] if column >= 0 else "", column == OBSTACLE)


class TipSolver(Protocol):
    """Moves some of a robot's joints so that its tips follow targets. Configurations are the whole robot's."""

    reconfiguring: bool

    @property
    def tip_joints(self) -> Sequence[Indices]:
        """For each tip, the joints that it may move."""

    def engage(self, tip: int, held: Array) -> Pose:
        """Start a tip from the robot's configuration, and return its pose there."""

    def aim(self, tip: int, T_base_target: Pose) -> None:
        """Give a tip its target for the next solve. A tip that is given none moves nothing."""

    def solve(self, robot: RateLimiter, dt_s: float) -> None:
        """Write the joints into the robot's `request`."""

    def errors(self, tip: int) -> tuple[float, float]:
        """Return how far the last answer is from the target, in metres and radians."""

    def hindrance(self, tip: int) -> Hindrance:
        """Return what keeps a tip off its target."""

    def hold_back(self, tip: int, held: Array) -> None:
        """A collision kept the robot from following. Start again from where it is, with small steps."""

    def reconfigure(self, robot: RateLimiter) -> bool:
        """Look for a posture that meets the target and that the robot can get to. Return whether it now heads there."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ArmSetup:
    """The arm that a solver is to move."""

    collisions: Collisions
    """Also gives the robot's model."""
    limits: Limits
    tip: str
    settings: ArmSettings
    avoids_collisions: bool
    """As the method declares."""
    smooths: bool = False
    """Whether the solver's `driver` takes the noise out of its targets. A rig has a filter of its own."""
    joints: Sequence[str] | None = None
    """Those that may move. By default, all that move the tip."""
    rest: Array | None = None
    """The configuration that they lean toward. By default, mid-range."""


class ArmSolver:
    """The `TipSolver` of a lone arm. The planner uses its problem too, and asks it for its method's preferences."""

    STATE = ("q", "memory", "status", "guide", "reconfiguring", "next_start", "wait_s")
    route_weight = 1e-7
    """For the planner: how closely the plan keeps to its route, in m^2 / rad^2."""
    _follow_among: Callable[..., bool] = staticmethod(follow_among)
    """The kernel of one tick."""

    def __init__(self, setup: ArmSetup, steering: int) -> None:
        """`steering` is one of the ways in `live_step.py`."""
        self.model = setup.collisions.model
        self.tip = setup.tip
        self.settings = setup.settings
        terms = [Point(self.tip), Orientation(self.tip, weight=self.settings.lever_m**2)]
        max_constraints = MAX_CONSTRAINTS if setup.avoids_collisions and setup.collisions.pairs else 0
        self.problem = Problem(self.model, terms, setup.joints, max_constraints)
        self.collisions = setup.collisions.moved_by(self.problem)
        self.tip_joints = [self.problem.slots]
        self.joints = joint_table(self.problem, setup.limits, setup.rest)

        self.q = self.model.q0.copy()
        """The last answer."""
        self.memory = np.zeros((2, len(self.joints)))
        """The `drift` and the `anchor` of `Arm`."""
        self.status = np.zeros(STATUS_SIZE)
        self.guide = new_guide(len(self.joints))
        self.reconfiguring = False
        self.next_start = 0
        """Where in the random postures the next search begins."""
        self.wait_s = 0.0
        """How long a stuck arm has until then."""

        self._status = as_records(self.status)[0]
        self.target: Array = self._status["target"]
        """xyz and wxyz, for the next solve."""
        self._reconfigures_itself = self.settings.stuck == "reconfigure"
        self._denoiser = np.zeros(2 if setup.smooths else 0, PART)
        self._starts = draw_starts(self.joints, _STARTS)
        self._scratch = self.model.q0.copy()
        self._rehearsal = RateLimiter(setup.limits, self.q, self.collisions)
        self._arm = Arm(
            joints=self.joints,
            drift=self.memory[0],
            anchor=self.memory[1],
            statuses=as_records(self.status),
            guide=self.guide,
            scratch=self._scratch,
            movable=self.collisions.movable(self.problem),
            denoiser=self._denoiser,
            steering=steering,
            dead_band_m=float(self.settings.dead_band_m),
        )
        tables = self.problem.tables
        scene = self.collisions.scene
        self._tables = tables, scene, self._arm, self.q
        self._follow = bind(self._follow_among, *pack(self._tables), example=(self.q, self.q, 1.0))
        self._hindrance = bind(find_hindrance, tables, self.q, 0)
        self._restart_guide = bind(restart_guide, self.guide, self.joints, tables.columns, self.q)
        self._search = bind(
            search, tables, scene, self.joints, self._scratch, example=(self._starts, self.q, self.q, 1.0)
        )

    def engage(self, tip: int, held: Array) -> Pose:
        pose = self.model.pose(held, self.tip)
        self.status[:] = engaged_status(pose.flat())
        self.next_start = 0
        self.wait_s = 0.0
        self._denoiser.fill(0)
        self.problem.targets[:] = (*pose.xyz, 0.0), pose.wxyz
        self._jump(held)
        return pose

    def start(self, others: Array) -> Array:
        """Put the arm on `target`, or as near as it gets, in the least strained posture. Return the configuration."""
        target = np.r_[self.target[:3], self.target[3:] / np.linalg.norm(self.target[3:])]
        self.q[:] = others
        self.problem.targets[:] = (*target[:3], 0.0), target[3:]
        postures, costs = self._postures(np.vstack([self.joints["rest"], self._starts[: _FIRST_STARTS - 1]]), None)
        q = others.copy()
        q[self.problem.slots] = postures[costs.argmin()]
        self.engage(0, q)
        self._status["target"] = target
        self._status["last_target"] = target
        self._status["eased"] = 1.0
        ticks = 1 if costs.min() < FAILED else 50  # A target that no posture meets gets a second to settle.
        for _ in range(ticks):
            self._follow(q, q, 0.02)
        return self.q.copy()

    def aim(self, tip: int, T_base_target: Pose) -> None:
        self.target[:] = T_base_target.flat()

    def solve(self, robot: RateLimiter, dt_s: float) -> None:
        self.model.check(robot.position)
        self.review(robot, self._follow(robot.position, robot.request, dt_s), dt_s)

    def driver(self, robot: RateLimiter, out: Array) -> Callable[[float], int]:
        """Return `solve` and the robot's `advance` as one quick call. `review` takes what that returns."""
        if out.shape != self.problem.slots.shape or robot.position.shape != self.q.shape:
            raise ValueError("The robot and `out` must be this arm's.")
        return bind(drive, *pack((*self._tables, robot.tables, out, np.zeros(len(out)))), example=(1.0,))

    def review(self, robot: RateLimiter, outcome: int, dt_s: float) -> None:
        """See to whatever the kernels leave: a collision, a swing that may be over, or an arm that may be stuck."""
        if outcome & BLOCKED:
            self.hold_back(0, robot.position)
        if self.reconfiguring:
            self.reconfiguring = bool(np.abs(self.q - robot.position).max() > _ARRIVED_RAD)
        if outcome & MISSED and self._reconfigures_itself:
            self.wait_s -= dt_s
            if self.wait_s <= 0.0 and (self.status[MISS_M] > _FAR_M or self._hindrance() >= 0):
                self.wait_s = _SEARCH_EVERY_S
                self._try_postures(robot)

    def errors(self, tip: int) -> tuple[float, float]:
        return self.status.item(ERROR_M), self.status.item(ERROR_RAD)

    def hindrance(self, tip: int) -> Hindrance:
        return Hindrance.of(self._hindrance(), self.problem)

    @property
    def missed(self) -> bool:
        """Whether the last answer falls short of the target."""
        return bool(self.status[MISS_M] >= MET_M)

    def hold_back(self, tip: int, held: Array) -> None:
        self._jump(held)
        self._status["stride_s"] = 0.0

    def reconfigure(self, robot: RateLimiter) -> bool:
        return self.missed and any(self._try_postures(robot) for _ in range(4))

    def weigh_for_smoothing(self) -> None:
        """For the planner, once it has its route: give the problem's terms the weights to smooth with."""

    def posture_rates(self, postures: Array) -> Array | float:
        """For the planner: return what a second in each posture costs this method, besides its miss and strain."""
        return 0.0

    def refined_route(self, route: Array, poses: Array) -> Array:
        """For the planner: return the route, which has one posture a pose, as this method prefers it."""
        return route

    def _try_postures(self, robot: RateLimiter) -> bool:
        """Search from the guide and the next few random postures, and head for the best one that can be reached."""
        slots = self.problem.slots
        guide_angles, _ = guide_mean(self.guide)
        first = self.next_start
        self.next_start = (first + _STARTS_A_SEARCH) % _STARTS
        starts = np.vstack([guide_angles, self._starts[first + 1 : first + _STARTS_A_SEARCH]])
        postures, costs = self._postures(starts, (robot.position + _COAST_S * robot.velocity)[slots])
        for row in np.argsort(costs)[:3]:
            q = robot.position.copy()
            q[slots] = postures[row]
            if costs[row] < FAILED and self._can_get_to(q, robot):
                guide_is_there = np.abs(guide_angles - q[slots]).max() < _GUIDE_KEPT_RAD
                guide = self.guide.copy()
                self._jump(q)
                if guide_is_there:
                    self.guide[:] = guide
                forget_miss(self._status)
                self.reconfiguring = True
                return True
        return False

    def _jump(self, q: Array) -> None:
        """Make `q` the last answer, at rest."""
        self.q[:] = q
        self.reconfiguring = False
        self._arm.drift[:] = 0.0
        self._arm.anchor[:] = q[self.problem.slots]
        self._restart_guide()

    def _postures(self, starts: Array, near: Array | None) -> tuple[Array, Array]:
        """Return the postures that a search finds from `starts`, and their costs. `near` is where a moving arm is."""
        self._scratch[:] = self.q
        costs = np.zeros(len(starts))
        if near is None:
            self._search(starts, costs, self.joints["rest"].copy(), 0.0)  # The kernel is bound for contiguous arrays.
        else:
            self._search(starts, costs, near, _HASTE)
        return starts, costs

    def _can_get_to(self, q: Array, robot: RateLimiter) -> bool:
        """Rehearse the move, under the same limits and collision checks as the robot's own."""
        twin = self._rehearsal
        slots = self.problem.slots
        twin.position[:] = robot.position
        twin.velocity[:] = 0.0
        twin.velocity[slots] = robot.velocity[slots]
        twin.goal[:] = twin.request[:] = q
        for _ in range(round(_LONGEST_MOVE_S / _REHEARSAL_STEP_S)):
            if twin.advance(_REHEARSAL_STEP_S):
                return False
            if not twin.clamps.any():
                break
        return True
