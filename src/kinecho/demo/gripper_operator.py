"""The scripted operator for any rig with a gripper. It takes things from above, and closes the jaws with a pinch."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing

from kinecho.control.interfaces import SampleStream
from kinecho.demo.operator import HOVER_PER_OBJECT, ScriptedOperator
from kinecho.demo.tracked_hands import TrackedHands
from kinecho.devices.inputs.rokoko.wearer import FIST, OPEN, Act, Wearer
from kinecho.human.calibration.stored import Calibration
from kinecho.human.calibration.wizard import CalibrationResult, Wizard
from kinecho.human.samples import Side
from kinecho.rig.rig import Rig
from kinecho.rig.top_grasp import TopGrasp, gripper_sides
from kinecho.sim.tasks.moves import Drop
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import NO_TURN

_PINCH_S = 0.8
_RELEASE_S = 0.6
_SCATTER_PER_BOX = 0.08
"""How far from the middle of the box it may aim the cube, as a share of the box's width."""


class GripperOperator(ScriptedOperator):
    """Its wrists and pinches are tracked in the world's axes, so it has nothing to calibrate."""

    INPUT_NAME = "scripted hands"
    DEFAULT_TASK = "cube-in-reach"

    def __init__(self, wearer: Wearer, rig: Rig, world: World, episodes: int) -> None:
        super().__init__(wearer, rig, world, episodes)
        self._object_m = self._task.object_m
        self._grasps = {side: TopGrasp(rig, side, self._object_m) for side in self._rest}

    @staticmethod
    def sides_of(rig: Rig) -> list[Side]:
        return gripper_sides(rig)

    def open_input(self, seed: int, *, fast: bool) -> AbstractContextManager[SampleStream]:
        return closing(TrackedHands(self._wearer, list(self._rest)))

    def calibrate(
        self, source: SampleStream, ticks: Iterable[int], say: Callable[[str], None], guide: Callable[[Wizard], None]
    ) -> CalibrationResult:
        return CalibrationResult(Calibration.for_frame(NO_TURN, "scripted", source.spec.name))

    def _wrist_pose(self, side: Side) -> Pose:
        return self._rig.assembly.model.pose(self._world.q, self._rig.tips[side].link)

    def _distance_m(self, side: Side, grip: Pose) -> float:
        return math.dist(self._grasps[side].base, grip.xyz)

    def _withdraw(self, side: Side) -> Act:
        return self._go(side, self._rest[side], OPEN, tolerance_m=0.01)

    def _drop(self, side: Side, move: Drop) -> Act:
        rng = self._wearer.rng
        grasp = self._grasps[side]
        goal = move.goal
        spot = (*move.cube.xyz[:2], self._table[2])
        turn = grasp.turn_to_face(move.cube)
        lift_m = grasp.lift_over(goal.rim_m) * rng.uniform(0.95, 1.1)
        above = grasp.tip_pose(spot, lift_m, turn)

        if grasp.starts_level:
            yield from self._go(side, grasp.tip_pose(self._table, lift_m), tolerance_m=0.01)
        yield from self._close_on(side, grasp.tip_pose(spot, 0.0, turn), above)
        yield from self._go(side, above, tolerance_m=0.01)
        if self._has_risen(self._object_m):
            x, y = (goal.width_m * rng.uniform(-_SCATTER_PER_BOX, _SCATTER_PER_BOX, 2)).tolist()
            yield from self._go(side, grasp.tip_pose(rot.add(goal.xyz, (x, y, 0.0)), lift_m), tolerance_m=0.005)
        yield from self._release(side)

    def _wrist_at(self, side: Side, grip: Pose, *, is_round: bool) -> Pose:
        grasp = self._grasps[side]
        return grasp.tip_pose(grip.xyz, -self._object_m / 2, grasp.turn_to_face(grip))

    def _take_hold(self, side: Side, wrist: Pose) -> Act:
        above = Pose((0.0, 0.0, HOVER_PER_OBJECT * self._object_m)) @ wrist
        grasp = self._grasps[side]
        if grasp.starts_level:
            ahead = (*grasp.home.xyz[:2], self._table[2])
            yield from self._go(side, grasp.tip_pose(ahead, 2.0 * HOVER_PER_OBJECT * self._object_m), tolerance_m=0.01)
        yield from self._close_on(side, wrist, above)

    def _lead(self, side: Side, wrist: Pose) -> Act:
        return self._go(side, wrist, tolerance_m=0.004)

    def _release(self, side: Side) -> Act:
        wearer = self._wearer
        yield from self._engage(side)
        yield from wearer.move(side, max(_RELEASE_S, self._grasps[side].stroke_s), curls=self._ready(side))
        yield from wearer.wait(wearer.rng.uniform(0.5, 0.7))

    def _close_on(self, side: Side, wrist: Pose, above: Pose) -> Act:
        wearer = self._wearer
        grasp = self._grasps[side]
        yield from self._go(side, above, self._ready(side), tolerance_m=0.003)
        yield from self._go(side, wrist, tolerance_m=0.003)
        yield from wearer.move(side, max(_PINCH_S, grasp.stroke_s), curls=FIST)
        yield from wearer.wait(wearer.rng.uniform(0.2, 0.4))

    def _ready(self, side: Side) -> tuple[float, ...]:
        """Return the curls at which the jaws are open enough."""
        return (1.0 - self._grasps[side].opening,) * len(OPEN)

    def _go(self, side: Side, goal: Pose, curls: tuple[float, ...] | None = None, *, tolerance_m: float) -> Act:
        """Reach for a goal, taking longer the farther it is."""
        seconds = self._grasps[side].move_s(self._seen.wrists[side], goal)
        yield from self._reach(side, goal, seconds, curls, tolerance_m=tolerance_m)
