"""What every scripted operator does: record takes of a built-in task, steering by eye.

Like a person, it can look at the scene and the status page, and act only by moving its hands and pressing buttons. It
knows nothing of joints, the tracker's frame or the calibration.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import permutations
from typing import ClassVar

import numpy as np

from kinecho.control.interfaces import SampleStream
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord
from kinecho.devices.inputs.rokoko.acts import together
from kinecho.devices.inputs.rokoko.wearer import Act, Wearer
from kinecho.human.calibration.wizard import CalibrationResult, Wizard
from kinecho.human.samples import Side, Tracked
from kinecho.rig.rig import Rig
from kinecho.sim.tasks.moves import Demonstrable, Drop, Guide, Move
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

HOVER_PER_OBJECT = 2.0
"""How high over a knob or a block a hand comes and goes, in their widths."""
_BLOCKED_M = 0.02
_ATTEMPTS = 3
"""At each move of a task."""
_MOST_RESETS = 5


@dataclass(frozen=True, slots=True)
class View:
    """What can be seen at one moment."""

    wrists: dict[Side, Pose]
    move: Move | None
    """What the task needs next, unless it can no longer be done."""
    done: bool
    following: frozenset[Tracked]
    recording: bool
    jammed: frozenset[Tracked]
    blocked: frozenset[Tracked]
    """The arms whose ghost has gone where they cannot."""


class ScriptedOperator(ABC):
    """Does the task for so many takes. A subclass knows one kind of hand, and the input that drives it."""

    INPUT_NAME: ClassVar[str]
    """What episodes call its input."""
    DEFAULT_TASK: ClassVar[str]
    """The `scene.task` for a rig that has none."""

    def __init__(self, wearer: Wearer, rig: Rig, world: World, episodes: int) -> None:
        self.finished = False
        self.let_go: Callable[[], None] = lambda: None
        """What it does as it opens its hand. Where a policy has the fingers, that is to press go."""
        self.reset: Callable[[], None] = lambda: None
        """What it does about an arm that is jammed against something. If that does not help, it gives up."""
        self.doing = ""
        """What it is about, in a few words. It is empty between takes."""
        assert world.task is not None and isinstance(world.task.definition, Demonstrable)
        self._task = world.task.definition
        self._wearer = wearer
        self._world = world
        self._episodes = episodes
        self._table = rig.config.scene.table_xyz
        self._view: View | None = None
        self._gain = rig.config.mapping.gain
        self._rig = rig
        self._rest = {side: self._wrist_pose(side) for side in self.sides_of(rig)}

    @staticmethod
    @abstractmethod
    def sides_of(rig: Rig) -> list[Side]:
        """Return the sides of a rig with which it can work. With none, it does not suit the rig."""

    @abstractmethod
    def open_input(self, seed: int, *, fast: bool) -> AbstractContextManager[SampleStream]:
        """Open the input that tracks it. `fast` means a simulated clock."""

    @abstractmethod
    def calibrate(
        self, source: SampleStream, ticks: Iterable[int], say: Callable[[str], None], guide: Callable[[Wizard], None]
    ) -> CalibrationResult:
        """Go through any calibration that its input needs. `guide` is handed the wizard, to show it."""

    def look(self, record: TickRecord, recording: bool) -> None:
        """Call after each tick. The act may run on another thread, and reads only the view made here."""
        world = self._world
        following = frozenset(limb.side for limb in record.limbs if limb.mode is Mode.FOLLOWING)
        wrists = {side: self._wrist_pose(side) for side in self._rest}
        jammed = frozenset(limb.side for limb in record.limbs if limb.cause is Reason.LAGGING)
        blocked = frozenset(limb.side for limb in record.limbs if (limb.ik_error_m or 0.0) > _BLOCKED_M)
        move = self._task.next_move(world.state)
        self._view = View(wrists, move, bool(world.task_done()), following, recording, jammed, blocked)

    def act(self) -> Act:
        """Return the whole performance, as a script for its hands."""
        wearer = self._wearer
        yield from self._prepare()
        while self._view is None:
            yield
        yield from wearer.wait(0.3)
        for _ in range(self._episodes):
            yield from together(*(self._engage(side) for side in self._rest))
            yield from self._record_take()
        for side in self._rest:
            wearer.press(side)
        yield from wearer.wait(0.3)
        self.finished = True

    @property
    def _seen(self) -> View:
        assert self._view is not None
        return self._view

    def _prepare(self) -> Act:
        """Act out the calibration, if there is one."""
        yield from ()

    @abstractmethod
    def _wrist_pose(self, side: Side) -> Pose:
        """Return `T_world_tip`, as it can be seen now."""

    @abstractmethod
    def _distance_m(self, side: Side, grip: Pose) -> float:
        """Return how far a side has to go for something. The nearest side fetches it."""

    @abstractmethod
    def _drop(self, side: Side, move: Drop) -> Act:
        """Make one attempt."""

    @abstractmethod
    def _wrist_at(self, side: Side, grip: Pose, *, is_round: bool) -> Pose:
        """Return `T_world_tip` for holding a cube or a knob."""

    @abstractmethod
    def _take_hold(self, side: Side, wrist: Pose) -> Act:
        """Come down to this pose from above, and close the hand."""

    @abstractmethod
    def _lead(self, side: Side, wrist: Pose) -> Act:
        """Move what it holds."""

    @abstractmethod
    def _release(self, side: Side) -> Act:
        """Open the hand, and wait for what it held to settle."""

    @abstractmethod
    def _withdraw(self, side: Side) -> Act:
        """Go back to rest, between takes."""

    def _record_take(self) -> Act:
        """Make the moves that the task asks for, until it is done or one of them has failed too often."""
        sides = self._choose_sides(self._seen.move)
        yield from self._mark(sides[0], "DoublePress", recording=True)
        attempts = Counter[str]()
        while not self._seen.done and (move := self._seen.move) and attempts[move.words] < _ATTEMPTS:
            attempts[move.words] += 1
            self.doing = move.words
            needed = self._choose_sides(move)
            yield from together(*(self._withdraw(side) for side in sides if side not in needed))
            sides = needed
            yield from self._drop(sides[0], move) if isinstance(move, Drop) else self._guide(sides, move)
        self.doing = ""
        yield from self._mark(sides[0], "DoublePress" if self._seen.done else "LongPress", recording=False)
        yield from together(*(self._withdraw(side) for side in sides))

    def _has_risen(self, height_m: float) -> bool:
        """Return whether what it means to hold is this high over the table."""
        move = self._seen.move
        return move is not None and move.grips[0].xyz[2] > self._table[2] + height_m

    def _choose_sides(self, move: Move | None) -> tuple[Side, ...]:
        """Return a side for each thing that is to be gripped."""
        if move is None:
            return tuple(self._rest)
        choices = permutations(self._rest, len(move.grips))
        return min(choices, key=lambda sides: sum(map(self._distance_m, sides, move.grips)))

    def _guide(self, sides: Sequence[Side], move: Guide) -> Act:
        grips = dict(zip(sides, move.grips, strict=True))
        wrists = {side: self._wrist_at(side, grip, is_round=move.is_round) for side, grip in grips.items()}
        yield from together(*(self._take_hold(side, wrist) for side, wrist in wrists.items()))
        start = rot.vec3(np.mean([grip.xyz for grip in move.grips], axis=0))
        for point in move.path:
            T_new_old = Pose(rot.subtract(point, start))
            yield from together(*(self._lead(side, T_new_old @ wrist) for side, wrist in wrists.items()))
        if move.lets_go or not self._seen.done:
            yield from together(*(self._release(side) for side in sides))
            T_raised_old = Pose((0.0, 0.0, HOVER_PER_OBJECT * self._task.object_m))
            yield from together(*(self._lead(side, T_raised_old @ self._seen.wrists[side]) for side in sides))

    def _reach(
        self, side: Side, goal: Pose, seconds: float, curls: tuple[float, ...] | None = None, *, tolerance_m: float
    ) -> Act:
        """Move by as much as the robot's wrist seems to need, misjudging it a little. Then look again, and correct."""
        wearer = self._wearer
        for _ in range(5):
            yield from self._engage(side)
            wrist = self._seen.wrists[side]
            hand = wearer.hands[side].pose
            shift = rot.vec3(np.subtract(goal.xyz, wrist.xyz) / self._gain * wearer.rng.normal(1.0, 0.015, 3))
            turn = rot.multiply(goal.wxyz, rot.inverse(wrist.wxyz))
            yield from wearer.move(side, seconds, Pose(rot.add(hand.xyz, shift), rot.multiply(turn, hand.wxyz)), curls)
            yield from wearer.wait(0.15)
            if side in self._seen.blocked:
                yield from self._reposition(side, hand, wrist)
                return
            missed_m = math.dist(self._seen.wrists[side].xyz, goal.xyz)
            if missed_m < tolerance_m:
                return
            seconds = 0.3 + 3.0 * missed_m

    def _reposition(self, side: Side, hand: Pose, wrist: Pose) -> Act:
        """Clutch, and take back the part of a move from `hand` and `wrist` that the arm did not make."""
        self._wearer.press(side)
        yield from self._wearer.wait(0.7)
        now = self._seen.wrists[side]
        xyz = rot.add(hand.xyz, rot.scale(rot.subtract(now.xyz, wrist.xyz), 1.0 / self._gain))
        turn = rot.multiply(now.wxyz, rot.inverse(wrist.wxyz))
        yield from self._wearer.move(side, 0.6, Pose(xyz, rot.multiply(turn, hand.wxyz)))
        yield from self._engage(side)

    def _engage(self, side: Side) -> Act:
        resets = 0
        while side not in self._seen.following:
            if side in self._seen.jammed:
                resets += 1
                if resets > _MOST_RESETS:
                    self.finished = True
                self.reset()
                yield from self._wearer.wait(1.0)
            self._wearer.press(side)
            yield from self._wearer.wait(0.7)

    def _mark(self, side: Side, press: str, *, recording: bool) -> Act:
        """Press a button until a take has started, or has ended."""
        while self._seen.recording != recording:
            self._wearer.press(side, press)
            for _ in range(100):
                if self._seen.recording != recording:
                    yield
