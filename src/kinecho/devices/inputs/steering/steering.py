"""From commands to samples. Nothing here reads a clock or a device.

A hand moves only as a command arrives, and by no more than the time since the last one allows. So it cannot coast.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kinecho.control.input_spec import InputSpec, Timing
from kinecho.control.records import TickRecord
from kinecho.devices.inputs.steering.hand import SteeredHand
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.human.samples import NOTHING, Action, Event, Flag, HandSample, Side, StampedSample
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

TIMING = Timing(delay_s=0.025, repeats_mean_frozen=False)
TOP_M_S = 0.25
"""For an arm that reaches `_FULL_REACH_M`, at its full speed. A shorter or a slowed arm goes slower in proportion."""
TOP_RAD_S = 1.0
STROKE_S = 0.8
"""From open to closed."""
_FULL_REACH_M = 0.9
_LONGEST_STEP_NS = 60_000_000
"""A command that follows a longer gap counts for only this long."""
_REST_PERIOD_NS = 20_000_000
_LEAST_GAP_NS = 2_000_000
"""A command that comes sooner than this after a sample shows in the next one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Command:
    """What the controls ask for at one moment. Vectors are along the world's axes."""

    move: Vec3 = rot.ZERO
    turn: Vec3 = rot.ZERO
    """Both are shares of the top speed."""
    step: Pose | None = None
    """A shift and a turn since the last command, from a device that is carried."""
    grip: float | None = None
    """The grip to go toward, from 0 for open to 1 for closed. None leaves it as it is."""

    @property
    def moves_arm(self) -> bool:
        """Whether it asks the arm to move."""
        return self.step is not None or self.move != rot.ZERO or self.turn != rot.ZERO

    @property
    def is_rest(self) -> bool:
        """Whether it asks for nothing."""
        return self.grip is None and not self.moves_arm


def steering_spec(name: str, sides: Collection[Side], timing: Timing = TIMING, *, tremor: bool = False) -> InputSpec:
    """Return the spec of an input that steers these sides."""
    return InputSpec(dict.fromkeys(sides, HandSample), name=name, timing=timing, tremor=tremor)


def dead_zoned(values: Vec3, dead_zone: float) -> Vec3:
    """Zero each axis within the dead zone, and square the rest, so that a light touch is slow and the end is 1."""
    x, y, z = (math.copysign((max(min(abs(v), 1.0) - dead_zone, 0.0) / (1.0 - dead_zone)) ** 2, v) for v in values)
    return x, y, z


class Steering:
    """A rig's steered hands, of which the controls move one at a time. All times are the host's."""

    def __init__(self, tools: Mapping[Side, Tool], *, max_age_s: float, rest_s: float) -> None:
        """Silent controls that were last seen at rest count as at rest for `rest_s`."""
        self.hands = {side: SteeredHand(side, tool) for side, tool in tools.items()}
        self.side: Side = "right" if "right" in tools else "left"
        """The one that the controls move."""
        self.is_armed = False
        """Whether the controls have been seen at rest since that side engaged. Until then they move nothing."""
        self.record: TickRecord | None = None
        self._max_age_s = max_age_s
        self._rest_s = rest_s
        self._rest_until_ns = -math.inf
        self._moved_until_ns = 0
        self._stamped_ns = 0
        self._samples: list[StampedSample] = []

    @property
    def hand(self) -> SteeredHand:
        """The one that the controls move."""
        return self.hands[self.side]

    @property
    def is_following(self) -> bool:
        """Whether any side follows."""
        return any(hand.is_following for hand in self.hands.values())

    @property
    def top_m_s(self) -> float:
        """The speed that a `move` of length 1 asks for."""
        return self._pace * TOP_M_S * min(self.hand.tool.reach_m / _FULL_REACH_M, 1.0)

    def observe(self, record: TickRecord) -> None:
        """Take in the newest tick, unless it is the one that was last taken in."""
        if record is not self.record:
            self.record = record
            for hand in self.hands.values():
                hand.observe(record)
            self.is_armed &= self.hand.is_following

    def choose(self, side: Side) -> None:
        """Have the controls move this side, once they have been let go."""
        if side != self.side:
            self.side = side
            self.is_armed = False

    def choose_other(self) -> None:
        """Have the controls move the other side, if the rig has one."""
        self.choose(next((side for side in self.hands if side != self.side), self.side))

    def is_stale(self, captured_ns: int, arrived_ns: int) -> bool:
        """Return whether a command came too late to be obeyed."""
        return arrived_ns - captured_ns > 1e9 * self._max_age_s

    def command(self, command: Command, captured_ns: int, arrived_ns: int) -> None:
        """Carry out the newest command. One that is stale on arrival moves nothing, and is no sign of life."""
        if self.is_stale(captured_ns, arrived_ns):
            return
        hand = self.hand
        dt_s = min(max(captured_ns - self._moved_until_ns, 0), _LONGEST_STEP_NS) / 1e9
        self._moved_until_ns = max(self._moved_until_ns, captured_ns)
        if command.is_rest:
            self.is_armed = hand.is_following
        elif self.is_armed:
            step = command.step or Pose(
                _at_speed(command.move, self.top_m_s * dt_s),
                rot.from_rotvec(_at_speed(command.turn, self._pace * TOP_RAD_S * dt_s)),
            )
            hand.move(*step)
            if command.grip is not None:
                hand.squeeze(command.grip, dt_s / STROKE_S)
        self._rest_until_ns = captured_ns + 1e9 * self._rest_s if command.is_rest else -math.inf
        if captured_ns - self._stamped_ns >= _LEAST_GAP_NS:
            self._stamp(captured_ns, arrived_ns)

    def reject(self, flag: Flag, arrived_ns: int) -> None:
        """Record a message that could not be used. From then on, nothing is known of the controls."""
        self.lose_controls()
        self._samples += [StampedSample(side, NOTHING, 0, arrived_ns, (flag,)) for side in self.hands]

    def lose_controls(self) -> None:
        """Stop taking the controls to be at rest."""
        self._rest_until_ns = -math.inf

    def pauses(self) -> list[Event]:
        """Return the events that pause each side that follows. A policy that drives is left to it."""
        return [Event(Action.FREEZE, side) for side, hand in self.hands.items() if hand.is_following]

    def take(self, now_ns: int) -> list[StampedSample]:
        """Return the samples since the last call. Controls at rest give some even while nothing is heard of them."""
        if now_ns <= self._rest_until_ns and now_ns - self._stamped_ns >= _REST_PERIOD_NS:
            self._stamp(now_ns, now_ns)
        samples = self._samples
        self._samples = []
        return samples

    @property
    def _pace(self) -> float:
        return self.record.pace if self.record else 1.0

    def _stamp(self, captured_ns: int, arrived_ns: int) -> None:
        self._stamped_ns = self._moved_until_ns = captured_ns
        for side, hand in self.hands.items():
            self._samples.append(StampedSample(side, hand.sample(), captured_ns, arrived_ns))


def _at_speed(shares: Vec3, top: float) -> Vec3:
    """Scale shares of a top speed, so that no direction is faster than that."""
    return rot.scale(shares, top / max(math.hypot(*shares), 1.0))
