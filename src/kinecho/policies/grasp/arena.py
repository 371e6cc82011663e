"""One arm and hand under physics, driven through the rig's own tick, with an object to lift and carry."""

import math
from dataclasses import dataclass

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.input_spec import InputSpec
from kinecho.control.interfaces import Authority, Proposal, RobotState
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import Action, Event, Side
from kinecho.policies.grasp.grip import REACH_M, STEP_S, Grip
from kinecho.policies.grasp.palm_solver import PalmSolver
from kinecho.policies.grasp.pickup import find_pickup
from kinecho.policies.grasp.planner import APPROACH_S, LEAD_IN_S, Plan, Planner, carry, glide
from kinecho.policies.grasp.solids import TRAINING_SOLID, SimulatedSolid, Solid, training_layout
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world, scene_model
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.splines import smoothstep

LIFTS_M = (0.1, 0.15)
LEAST_CARRY_M = 0.1
MAX_TURN_RAD = 0.2
HOLD_S = 1.0
ARRIVED_M = 0.03
LOST_M = 0.06
_GOAL_AHEAD_M = (-0.06, 0.06)
_GOAL_ASIDE_M = (0.0, 0.29)
"""The ranges in which a path ends, from the task's goal: along x, and toward the hand's own side."""
_CLEAR_M = 0.05
"""Once its path is this high, nothing but the hand may touch the object."""
_MISS_M = 0.004
_MISS_RAD = 0.08
_ASIDE_M = 0.025
"""How far off a person's wrist is, as standard deviations on each axis: at the grasp, and as the approach starts."""
_NO_INPUT = InputSpec({}, motion=False, fingers=False)


@dataclass(frozen=True, slots=True)
class Scene:
    """An object, and what is to be done with it."""

    solid: Solid
    plan: Plan
    steered: bool
    """Whether the wrist moves as a person's would, at its own pace and a little off, and cannot be corrected."""


class Arena:
    """Where the finger policy is trained and judged. Call `begin` with a scene, and then `step` until it ends."""

    def __init__(self, rig: Rig, side: Side, planner: Planner) -> None:
        rig = rig.changed(f"only={side}")
        self._rig = rig
        self._pickup = find_pickup(rig, rig.place)
        self._task_world = build_world(rig, rig.home)
        """It only says where the task puts its object."""
        self._planner = planner
        self._leftward = 1.0 if side == "left" else -1.0
        self._joints = rig.joints[side]
        self._setup = Setup(rig, _NO_INPUT, Calibration.for_frame(rot.NO_TURN, "arena"))
        assert rig.task_layout is not None
        model = scene_model(rig, training_layout(rig.task_layout))
        self.world = World(model, rig.assembly, rig.home, rig.period_s, scenery=rig.scenery)
        self.solid = SimulatedSolid(model, self.world.data)
        self.grip = Grip(rig, side, planner, self._pickup.surface_m)
        self._solver = PalmSolver(rig, side, self.grip)
        self._ticks_a_step = max(round(STEP_S / rig.period_s), 1)
        self._period_ns = round(1e9 * rig.period_s)

    def draw(self, rng: np.random.Generator, *, steered: bool = False) -> Scene:
        """Choose an object, its pose on this hand's side of the table, and a path for it."""
        period_s = self._rig.period_s
        solid = Solid.draw(rng)
        self._task_world.referee.reset(rng)
        objects = self._task_world.read().objects
        laid = self._pickup.pose(objects)
        table_x, table_y, _ = self._pickup.destination(objects).xyz
        start = Pose((*laid.xyz[:2], self._pickup.surface_m + 0.5 * solid.height_m), laid.wxyz)
        goal = start.xyz
        while math.dist(goal[:2], start.xyz[:2]) < LEAST_CARRY_M:
            z = start.xyz[2] + rng.uniform(*LIFTS_M)
            goal = (table_x + rng.uniform(*_GOAL_AHEAD_M), table_y + self._leftward * rng.uniform(*_GOAL_ASIDE_M), z)
        slowness = rng.uniform(0.8, 1.5) if steered else 1.0
        path = carry(start, goal, rng.uniform(-MAX_TURN_RAD, MAX_TURN_RAD), period_s, slowness)
        path += path[-1:] * round(HOLD_S / period_s)
        plan = self._steered_plan(path, rng) if steered else self._planner.plan(path, period_s)
        return Scene(solid, plan, steered)

    def begin(self, scene: Scene) -> None:
        """Put the object down, and the hand at the start of its plan, in the posture that it gets to from home."""
        self.scene = scene
        self._row = 0
        """How far along the plan it is, in ticks."""
        self._dragged = False
        self.grip.restart(self.grip.ready)
        start = self._rig.home.copy()
        start[self.grip.joints] = self.grip.ready
        self._controller = self._setup.controller(start)
        self._now_ns = 0
        self._solver.engage(start)

        # The way to the start needs no physics: the robot is taken to be wherever it was told to be.
        guard = self._controller.guard
        self._tick(start, start, [Event(Action.GO)])
        for palm in glide(self.grip.palm(start), scene.plan.palms[0], LEAD_IN_S, self._rig.period_s):
            self._tick(self._solver.targets(guard, palm, self.grip.ready), guard.position.copy(), [])
        guard.place(guard.position.copy())

        self.solid.reshape(scene.solid)
        self.world.clear_task()
        self.world.place_objects({TRAINING_SOLID: scene.plan.wanted[0]})
        self.world.place_robots(guard.position)
        mujoco.mj_forward(self.world.model, self.world.data)

    @property
    def wanted(self) -> Pose:
        """Where the plan has the object now."""
        return self.scene.plan.wanted[self._row]

    @property
    def error_m(self) -> float:
        """How far the object is from there."""
        return math.dist(self.solid.pose.xyz, self.wanted.xyz)

    @property
    def error_rad(self) -> float:
        """How far the object is turned from there. A cylinder's turn about its own axis does not count."""
        turns = self.solid.pose.wxyz, self.wanted.wxyz
        if self.scene.solid.shape == "cube":
            return rot.angle_between(*turns)
        return rot.angle_between_vectors(*(rot.rotate(turn, (0.0, 0.0, 1.0)) for turn in turns))

    @property
    def lost(self) -> bool:
        """Whether the object is far from its path, or the tick has held the arm for being blocked."""
        return not (self._controller.policy_follower.driving and self.error_m < LOST_M)

    @property
    def finished(self) -> bool:
        """Whether the plan has ended."""
        return self._row == len(self.scene.plan.palms) - 1

    @property
    def carried(self) -> bool:
        """Whether the object has come all the way in the hand alone, and is still held at the end of its path."""
        has_arrived = self.finished and self.error_m < ARRIVED_M
        return has_arrived and self.solid.is_held() and not (self._dragged or self.lost)

    def observe(self) -> Array:
        """Return what the policy is shown. Call it once a step."""
        wanted = None if self.scene.steered else self.wanted
        return self.grip.observe(self.world.q, self.solid.pose, self.scene.solid, wanted)

    def step(self, action: Array) -> None:
        """Follow the plan for one step of the policy, with its fingers and its correction."""
        grip = self.grip
        if grip.distance_m(self.world.q, self.solid.pose) < REACH_M:
            grip.act(action, steered=self.scene.steered)
        else:
            grip.open()
        for row in self._next_rows():
            grip.advance(self.world.q)
            self._move(grip.corrected(self.scene.plan.palms[row]), grip.fingers)
        self._note_contacts()

    def step_retargeted(self, closure: float = 1.0) -> None:
        """Do the same with the person's fingers and no correction. They close `closure` times as far as they did."""
        plan = self.scene.plan
        for row in self._next_rows():
            self._move(plan.palms[row], plan.fingers[0] + closure * (plan.fingers[row] - plan.fingers[0]))
        self._note_contacts()

    def _steered_plan(self, path: list[Pose], rng: np.random.Generator) -> Plan:
        """Return a plan whose wrist moves as a person's would: at its own pace, from aside, and a little off."""
        approach_s = APPROACH_S * rng.uniform(0.7, 1.6)
        plan = self._planner.plan(path, self._rig.period_s, approach_s)
        closing_ticks = 0.4 * approach_s / self._rig.period_s
        miss = rng.normal(0.0, _MISS_M, 3)
        aside = rng.normal(0.0, _ASIDE_M, 3)
        aside[2] = abs(aside[2])
        turn = rot.from_rotvec(rot.vec3(rng.normal(0.0, _MISS_RAD, 3)))
        for row, (wanted, palm) in enumerate(zip(plan.wanted, plan.palms, strict=True)):
            shift = rot.vec3(miss + aside * (1.0 - smoothstep(min(row / closing_ticks, 1.0))))
            lever = rot.rotate(turn, rot.subtract(palm.xyz, wanted.xyz))
            plan.palms[row] = Pose(rot.add(rot.add(wanted.xyz, lever), shift), rot.multiply(turn, palm.wxyz))
        return plan

    def _next_rows(self) -> range:
        first = self._row + 1
        self._row = min(self._row + self._ticks_a_step, len(self.scene.plan.palms) - 1)
        return range(first, self._row + 1)

    def _move(self, T_world_palm: Pose, fingers: Array) -> None:
        targets = self._solver.targets(self._controller.guard, T_world_palm, fingers)
        self.world.send(self._tick(targets, self.world.q, []))

    def _tick(self, targets: Array, measured: Array, events: list[Event]) -> Array:
        """Propose joint targets to the rig's controller, as a rollout does, and return its command."""
        self._now_ns += self._period_ns
        proposal = Proposal(self._joints, targets[self._joints], Authority.AUTONOMOUS)
        return self._controller.tick(self._now_ns, [], events, RobotState(measured), proposal).sent

    def _note_contacts(self) -> None:
        if self.wanted.xyz[2] > self.scene.plan.wanted[0].xyz[2] + _CLEAR_M:
            self._dragged |= self.solid.touches_furniture()
