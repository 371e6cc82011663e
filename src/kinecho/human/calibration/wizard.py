"""The guided calibration. It reads no clock and no device: it is fed samples and presses, and says what to do next."""

import math
from collections import deque
from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.calibration import gravity
from kinecho.human.calibration.axes import MOVE_M, MOVES, AxesFit, fit_axes, level_problems
from kinecho.human.calibration.stored import Calibration, HandCalibration
from kinecho.human.hand.curl import finger_cues
from kinecho.human.samples import SIDES, Flag, GloveSample, Side, StampedSample
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat, Vec3

STILL_NS = 500_000_000
STEPS = ("centre", *MOVES, "open", "fist")
_STILL_M = 0.005
_STILL_RAD = math.radians(8.0)
_AWAY_M = 0.04
_BACK_M = 0.03
_READ_NS = 1_500_000_000
"""Time to read a prompt that can be met without moving."""
_PATIENCE_NS = 6_000_000_000
_FINGERS_POINT: Vec3 = (0.0, -1.0, 0.0)
_T_PALM_HUB = Pose(wxyz=(0.5, -0.5, 0.5, -0.5))
_HARMLESS = {Flag.TOO_NEAR, Flag.TOO_FAR}

_Steps = Generator[None, None, None]


class Phase(Enum):
    """How far a calibration has come."""

    READY = auto()
    """It waits for a press to begin."""
    BEGUN = auto()
    OVER = auto()


class _Reading(NamedTuple):
    arrived_ns: int
    wrist: Pose
    down: Vec3
    sensors: Array
    """Zeros, from any tracker but a glove."""


@dataclass(slots=True)
class CalibrationResult:
    """How a calibration ended. With any problem, there is no calibration."""

    calibration: Calibration | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fit: AxesFit | None = None


class Hand(NamedTuple):
    """The hand that makes the moves, for drawing."""

    side: Side
    wrist: Pose
    """From the centre, with z against gravity and x as the fingers pointed there."""
    sensors: Array | None


class Wizard:
    """Leads an operator through the poses. Each is taken after half a second of stillness, or at a press."""

    def __init__(self, operator: str, sides: Collection[Side] = SIDES, kind: str = "glove") -> None:
        """Any other `kind` of tracker needs only the moves. It has z up, and gives each wrist with its palm's axes."""
        self.kind = kind
        self._gloves = kind == "glove"
        self.steps = STEPS if self._gloves else STEPS[:-2]
        self.trouble = ""
        """What is wrong with the gloves just now, as whoever feeds it sees them."""
        self._operator = operator
        self._now_ns = 0
        self._recent: dict[Side, deque[_Reading]] = {side: deque() for side in sides}
        finger_cues(np.ones((5, 7)), np.ones((5, 7)), "right")  # Compile it now, not while a hand waits.
        self.restart()

    @property
    def phase(self) -> Phase:
        """Whether it has begun, and whether it has ended."""
        if self.outcome is not None:
            return Phase.OVER
        return Phase.BEGUN if self.step else Phase.READY

    def restart(self) -> None:
        """Forget every pose, and wait for a press to begin."""
        self.prompt = ""
        self.step = ""
        """One of `STEPS`, once it has begun."""
        self.returning = False
        """Whether the hand is to go back to the centre."""
        self.moved_m = 0.0
        """The hand's distance from the centre."""
        self.hand: Hand | None = None
        self.reached: dict[str, Vec3] = {}
        """Where each move ended, in the frame of `hand`. It is replaced and never changed, for other threads' sake."""
        self.outcome: CalibrationResult | None = None
        self._lead: Side | None = None
        self._first_down: Vec3 | None = None
        self._centre: Vec3 | None = None
        self._pressed = False
        self._upright = rot.NO_TURN
        self._steps = self._run()
        next(self._steps)

    def press(self, side: Side | None) -> None:
        """The first press chooses the hand that makes the moves: its own, or by default the right.

        After a failure, a press begins again.
        """
        if self.outcome and self.outcome.calibration is None:
            self.restart()
        if self._lead is None:
            present = [s for s, recent in self._recent.items() if recent and side in (None, s)]
            self._lead = present[-1] if present else None
        else:
            self._pressed = True

    def feed(self, stamped: StampedSample) -> bool:
        """Return whether the sample was one that the calibration is waiting for."""
        sample = stamped.sample
        wrist = sample.pose
        down = sample.down
        sensors = sample.finger_sensors if isinstance(sample, GloveSample) else None
        if not self._gloves:
            wrist = None if wrist is None else wrist @ _T_PALM_HUB
            down = (0.0, 0.0, -1.0)
            sensors = np.zeros((5, 7))
        if stamped.side not in self._recent or wrist is None or down is None or sensors is None:
            return False
        if not _HARMLESS.issuperset(stamped.flags) or not math.isfinite(sum(wrist.flat() + down) + sensors.sum()):
            return False
        self._first_down = self._first_down or down
        # On a level Coil noise would pass for flips, and the hand would never seem still.
        if gravity.tilt_rad(down) > gravity.MIN_TILT_RAD / 2 and gravity.is_flipped(down, self._first_down):
            wrist, down = gravity.unflip(wrist, down)
        self._now_ns = stamped.arrived_ns
        self._recent[stamped.side].append(_Reading(stamped.arrived_ns, wrist, down, sensors))
        for recent in self._recent.values():
            while recent and recent[0].arrived_ns < self._now_ns - STILL_NS:
                recent.popleft()
        if stamped.side == self._lead and not self.outcome:
            if self._centre is None:
                self._upright = _upright(down, rot.rotate(wrist.wxyz, _FINGERS_POINT))
            away = Pose(rot.subtract(wrist.xyz, self._centre or wrist.xyz), wrist.wxyz)
            self.moved_m = math.hypot(*away.xyz)
            self.hand = Hand(stamped.side, Pose(wxyz=self._upright) @ away, sensors if self._gloves else None)
            next(self._steps, None)
        return self._lead in (None, stamped.side)

    def _run(self) -> _Steps:
        button = "a glove's button" if self._gloves else "the button that engages"
        self.prompt = f"Press {button}, or Enter, to begin. That hand will make the moves."
        yield
        assert self._lead is not None
        lead = self._recent[self._lead]
        self.step = "centre"
        yield from self._wait(
            "Hold your hand still where you will work: palm down, fingers forward.", self._is_still, _READ_NS
        )
        self._centre = centre = self._mean_position()
        down = np.mean([reading.down for reading in lead], axis=0)
        down_unit = rot.vec3(down / np.linalg.norm(down))
        fingers = rot.rotate(lead[-1].wrist.wxyz, _FINGERS_POINT)
        problems = level_problems(down_unit) if self._gloves else []
        if problems:
            self.outcome = CalibrationResult(problems=problems)
            return

        moves = {}
        for name in MOVES:
            self.step = name
            self.returning = False
            prompt = f"Move {100 * MOVE_M:.0f} cm {name}, and hold still."
            yield from self._wait(prompt, lambda: self.moved_m > _AWAY_M and self._is_still())
            moves[name] = rot.subtract(self._mean_position(), centre)
            self.reached = {**self.reached, name: rot.rotate(self._upright, moves[name])}
            self.returning = True
            yield from self._wait("Go back to the centre.", lambda: self.moved_m < _BACK_M)
        fit = fit_axes(moves, down_unit if self._gloves else None, fingers)
        if fit.problems or not self._gloves:
            axes = Calibration.for_frame(fit.world_from_tracker_wxyz, self._operator, self.kind)
            self.outcome = CalibrationResult(None if fit.problems else axes, fit.problems, fit=fit)
            return

        self.step = "open"
        self.returning = False
        yield from self._wait("Let your hands lie open and relaxed.", self._fingers_are_still, _READ_NS)
        opened = self._mean_sensors()
        side = self._lead
        self.step = "fist"

        def closed() -> bool:
            turns = finger_cues(lead[-1].sensors, opened[side], side)[1:, 0]
            return bool(turns.mean() > math.pi / 2) and self._fingers_are_still()

        yield from self._wait("Make fists, with each thumb across the fingers.", closed)
        self.outcome = self._conclude(fit, down_unit, opened, self._mean_sensors())

    def _wait(self, prompt: str, is_done: Callable[[], bool], least_ns: int = 0) -> _Steps:
        self.prompt = prompt
        self._pressed = False
        start_ns = self._now_ns
        yield
        while not self._pressed and not (self._now_ns - start_ns >= least_ns and is_done()):
            if self._now_ns - start_ns > _PATIENCE_NS:
                self.prompt = f"{prompt} If you have, press the button or Enter to go on."
            yield

    def _positions(self) -> Array:
        assert self._lead is not None
        return np.array([reading.wrist.xyz for reading in self._recent[self._lead]])

    def _is_still(self) -> bool:
        assert self._lead is not None
        watched_ns = self._now_ns - self._recent[self._lead][0].arrived_ns
        positions = self._positions()
        if watched_ns < 0.8 * STILL_NS or len(positions) < 4:
            return False
        means = [part.mean(axis=0) for part in np.array_split(positions, 4)]  # So that noise is not taken for motion.
        return bool(np.ptp(means, axis=0).max() < _STILL_M)

    def _mean_position(self) -> Vec3:
        return rot.vec3(self._positions()[-10:].mean(axis=0))

    def _fingers_are_still(self) -> bool:
        return all(
            np.abs(finger_cues(recent[-1].sensors, recent[at].sensors, side)[:, 0]).max() < _STILL_RAD
            for side, recent in self._recent.items()
            if recent
            for at in (0, len(recent) // 2)
        )

    def _mean_sensors(self) -> dict[Side, Array]:
        means = {}
        for side, recent in self._recent.items():
            if recent:
                poses = np.array([reading.sensors for reading in recent])[-10:]
                poses[..., 3:] *= np.sign((poses[..., 3:] * poses[-1, :, 3:]).sum(axis=2, keepdims=True))  # q or -q.
                means[side] = mean = poses.mean(axis=0)
                mean[:, 3:] /= np.linalg.norm(mean[:, 3:], axis=1, keepdims=True)
        return means

    def _conclude(
        self, fit: AxesFit, down: Vec3, opened: dict[Side, Array], fists: dict[Side, Array]
    ) -> CalibrationResult:
        outcome = CalibrationResult(fit=fit)
        hands = {}
        for side in self._recent:
            if side not in opened or side not in fists:
                outcome.notes.append(f"The {side} glove was not seen, so that side will not engage.")
                continue
            hand = HandCalibration(open=opened[side].tolist(), fist=fists[side].tolist())
            unbent = hand.unbent_fingers(side)
            if len(unbent) == 5 and side != self._lead:
                outcome.notes.append(f"The {side} glove made no fist, so that side will not engage.")
            elif unbent:
                outcome.problems.append(
                    f"The {side} fist hardly bent these fingers: {', '.join(unbent)}. "
                    "Close it fully, and check that each sensor sits on its finger."
                )
            else:
                hands[side] = hand
        if not outcome.problems:
            outcome.calibration = Calibration(
                version=1,
                operator=self._operator,
                world_from_tracker_wxyz=fit.world_from_tracker_wxyz,
                down=down,
                hands=hands,
            )
        return outcome


def _upright(down: Vec3, fingers: Vec3) -> Quat:
    """Guess `R_world_tracker` before any move is made. It is good enough to draw by, and no part of the result."""
    left = np.cross(fingers, down)
    if np.linalg.norm(left) < 1e-6:
        return rot.NO_TURN
    axes = np.array([np.cross(down, left), left, np.negative(down)])
    return rot.from_matrix(axes / np.linalg.norm(axes, axis=1, keepdims=True))
