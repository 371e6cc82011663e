"""A person at a station, who takes each cube that arrives and drops it in a box. They know of no robot.

Places are a right hand's, in the station's frame: x away from the person, y to their left, and z up from the table.
"""

import math
from collections.abc import Sequence

import numpy as np

from kinecho.base.arrays import Array
from kinecho.demo.shift.hand import ACROSS, HEIGHT, PLACE, RATE_HZ, RELAXED, SHAPE, TURN, Hand
from kinecho.demo.shift.truth import TrueCycle
from kinecho.human.samples import Side
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

CUBE_M = 0.04
BOX_INSIDE_M = 0.15
BOX_HEIGHT_M = 0.06
_CUBES_FROM = (-0.06, -0.29)
_CUBES_TO = (0.06, -0.19)
_HOME = np.array([-0.25, -0.22, 0.13])
_BROW = np.array([-0.4, -0.08, 0.55])
_CARRY_HEIGHT_M = 0.135
_RELEASE_HEIGHT_M = 0.1
_AIM_M = 0.002
_AIM_RAD = 0.05
"""How well a person lines up their fingers with a cube."""
_FUMBLES = 0.07
_RESTS = 0.15
_GESTURES = 0.25
"""The shares of cycles that start with a fumble, of those that end in a rest, and of rests in which a hand moves."""
_LONGEST_CYCLE_S = 7.0


class Worker:
    """Scripts the strokes of a whole shift, and notes each true cycle."""

    def __init__(
        self, sides: Sequence[Side], duration_s: float, T_room_station: Pose, rng: np.random.Generator
    ) -> None:
        size = rng.uniform(0.9, 1.1)
        self.hands = {side: Hand(side, size, CUBE_M, _HOME, round(duration_s * RATE_HZ) + 1) for side in sides}
        self.cycles: list[TrueCycle] = []
        self._duration_s = duration_s
        self._T_room_station = T_room_station
        self._rng = rng
        self._own_pace = rng.uniform(0.9, 1.1)
        self._pace = self._own_pace
        """Scales the time of every stroke."""

    def work(self) -> None:
        """Fill the shift with cycles, pauses and rests."""
        rng = self._rng
        sides = list(self.hands)
        now_s = rng.uniform(1.0, 2.0)
        while now_s + _LONGEST_CYCLE_S < self._duration_s:
            side = sides[rng.integers(len(sides))]
            self._pace = self._own_pace * rng.uniform(0.85, 1.2)
            now_s = self._cycle(side, now_s)
            if rng.random() < _RESTS:
                now_s = self._rest(self.hands[side], now_s)
            else:
                now_s += rng.uniform(-0.2, 0.6)  # At times the next reach starts before the hand is back.

    def _cycle(self, side: Side, start_s: float) -> float:
        rng = self._rng
        hand = self.hands[side]
        cube = np.r_[rng.uniform(_CUBES_FROM, _CUBES_TO), rng.uniform(-math.pi, math.pi)]
        is_fumbled = rng.random() < _FUMBLES
        if is_fumbled:
            start_s = self._fumble(hand, cube, start_s)
        grasp_s = self._grasp(hand, cube, start_s, hand.holding)
        over_box = rng.normal((0.0, -0.01), 0.01).clip(-0.025, 0.025)
        release_s = self._carry(hand, over_box, grasp_s + rng.uniform(0.05, 0.2)) + rng.uniform(0.0, 0.1)
        opened_s = hand.stroke(SHAPE, hand.shape_for(CUBE_M + rng.uniform(0.02, 0.035)), release_s, 0.22 * self._pace)
        end_s = self._withdraw(hand, opened_s - 0.03)
        mirror = 1.0 if side == "right" else -1.0
        x, y, yaw = cube.tolist()
        T_station_cube = Pose((x, mirror * y, CUBE_M / 2), rot.from_rpy((0.0, 0.0, mirror * yaw)))
        cycle = TrueCycle(
            start_s=start_s,
            end_s=end_s,
            side=side,
            grasp_s=grasp_s,
            release_s=release_s,
            T_room_cube=self._T_room_station @ T_station_cube,
            spoiled="fumble" if is_fumbled else "",
        )
        self.cycles.append(cycle)
        return end_s

    def _seconds_to(self, hand: Hand, xy: Array) -> float:
        """A longer reach takes only a little longer, so it is also faster."""
        return float(self._pace * (0.3 + 0.7 * np.linalg.norm(xy - hand.goal[ACROSS])))

    def _grasp(self, hand: Hand, cube: Array, start_s: float, shape: Array, too_high_m: float = 0.0) -> float:
        """Open the hand on the way to a cube's x, y and yaw, and come down on it. Return when the fingers are shut."""
        rng = self._rng
        reach_s = self._seconds_to(hand, cube[:2])
        nearest_faces = (cube[2] + math.pi / 4) % (math.pi / 2) - math.pi / 4
        hand.stroke(ACROSS, rng.normal(cube[:2], _AIM_M), start_s, reach_s)
        hand.stroke(TURN, rng.normal((nearest_faces, 0.0, 0.0), (_AIM_RAD, _AIM_RAD, 0.12)), start_s, reach_s)
        hand.stroke(SHAPE, hand.shape_for(CUBE_M + rng.uniform(0.025, 0.045)), start_s + 0.1 * reach_s, 0.7 * reach_s)
        height_m = rng.normal(CUBE_M / 2 + too_high_m, _AIM_M)
        down_s = hand.stroke(HEIGHT, height_m, start_s + 0.5 * reach_s, 0.5 * reach_s + 0.22 * self._pace)
        return hand.stroke(SHAPE, shape, down_s - 0.12 * self._pace, 0.27 * self._pace)

    def _carry(self, hand: Hand, xy: Array, start_s: float) -> float:
        rng = self._rng
        carry_s = self._seconds_to(hand, xy)
        hand.stroke(HEIGHT, rng.normal(_CARRY_HEIGHT_M, 0.008), start_s, 0.38 * self._pace)
        leaving_s = start_s + 0.14 * self._pace
        hand.stroke(TURN, rng.normal((0.5 * hand.goal[TURN][0] + 0.25, 0.0, 0.0), 0.06), leaving_s, carry_s)
        arrived_s = hand.stroke(ACROSS, xy, leaving_s, carry_s)
        return hand.stroke(HEIGHT, rng.normal(_RELEASE_HEIGHT_M, 0.005), arrived_s - 0.18, 0.28)

    def _withdraw(self, hand: Hand, start_s: float) -> float:
        rng = self._rng
        home = rng.normal(_HOME, (0.02, 0.02, 0.01))
        back_s = self._seconds_to(hand, home[:2])
        hand.stroke(HEIGHT, home[2], start_s, 0.5 * back_s)
        hand.stroke(TURN, rng.normal((0.1, 0.0, 0.1), 0.08), start_s, back_s)
        hand.stroke(SHAPE, RELAXED, start_s + rng.uniform(0.2, 0.6) * back_s, rng.uniform(0.35, 0.6))
        return hand.stroke(ACROSS, home[:2], start_s, back_s)

    def _fumble(self, hand: Hand, cube: Array, start_s: float) -> float:
        """Miss the cube, or lose it as it lifts, and get ready to try again. That moves the cube."""
        rng = self._rng
        empty = hand.shape_for(0.012)
        if rng.random() < 0.5:
            lost_s = self._grasp(hand, cube, start_s, empty, too_high_m=0.02)
        else:
            lost_s = self._grasp(hand, cube, start_s, hand.holding) + rng.uniform(0.05, 0.2)
            hand.stroke(ACROSS, np.add(cube[:2], (0.0, rng.uniform(0.02, 0.06))), lost_s + 0.14, 0.35)
            hand.stroke(SHAPE, empty, lost_s + 0.2, 0.1)
        stopped_s = hand.stroke(HEIGHT, rng.uniform(0.09, 0.12), lost_s, 0.45)
        cube += rng.normal(0.0, (0.01, 0.01, 0.5))
        cube[:2] = cube[:2].clip(_CUBES_FROM, _CUBES_TO)
        return hand.stroke(SHAPE, hand.shape_for(CUBE_M + 0.015), stopped_s - 0.1, 0.25) + rng.uniform(0.0, 0.4)

    def _rest(self, hand: Hand, start_s: float) -> float:
        """Wait, and perhaps wipe the brow."""
        rng = self._rng
        now_s = start_s + rng.uniform(1.5, 8.0)
        if rng.random() < _GESTURES and now_s + _LONGEST_CYCLE_S < self._duration_s:
            now_s = hand.stroke(PLACE, rng.normal(_BROW, 0.03), now_s, 0.8) + rng.uniform(0.1, 0.5)
            now_s = hand.stroke(PLACE, _HOME, now_s, 0.8) + rng.uniform(1.2, 3.0)
        return now_s
