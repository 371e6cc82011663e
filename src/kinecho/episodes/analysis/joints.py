"""What a take's joints show: which robots it uses, when nothing moves, and which motors never answer.

Distances are in radians, or shares of the travel where that is less than one, as in a gripper's slide.
"""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinecho.control.input_file import INPUT_FILE
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.findings import Cause, Span
from kinecho.episodes.analysis.stillness import STEP_S, STILL, STILL_WITHOUT_TREMOR, Stillness

if TYPE_CHECKING:
    from kinecho.robots.assembly import Assembly

RANGES_FILE = "ranges.json"
FROZEN = 0.01
"""Above an encoder's noise, and a hand's steps of a thousandth of its travel."""
IGNORED = 0.1
IGNORED_S = 0.5
"""A command this far from a frozen joint, for this long, is beyond any dead band, backlash or delay."""
TOUCH_N = 0.2


def describe_ranges(assembly: "Assembly") -> str:
    """Return the content of `RANGES_FILE`, which spares a reader from loading the robots' models."""
    joints = (part.model.joint(name) for part in assembly.parts.values() for name in part.model.joints)
    return json.dumps([np.clip((joint.lower, joint.upper), -1e3, 1e3).tolist() for joint in joints])


class Joints:
    """Watches the commanded and the measured joints, every `STEP_S`."""

    def __init__(self, names: Sequence[str], fingers: Sequence[bool], files: Mapping[str, str | bytes]) -> None:
        """`fingers` says of each joint whether it may stall in a grasp."""
        self._names = names
        self._robots = np.array([name.partition("/")[0] for name in names], str)
        ranges = json.loads(files[RANGES_FILE]) if RANGES_FILE in files else [(0.0, 1e3)] * len(names)
        self._ranges = np.array(ranges, float).reshape(len(names), 2).T
        self._unit = np.clip(self._ranges[1] - self._ranges[0], 1e-3, 1.0)
        self._finger = np.array(fingers, bool)
        self._due_s = 0.0
        has_tremor = json.loads(files.get(INPUT_FILE, "{}")).get("tremor", True)
        self.stillness = Stillness(len(names), STILL if has_tremor else STILL_WITHOUT_TREMOR)
        self._frozen = np.zeros(len(names))
        """Where each joint was when it last moved."""
        self._answered = np.zeros(len(names), bool)
        self._ignored = np.zeros((3, len(names)))
        """For how long, since each last moved, its command was above it, below it, and either with no touch felt."""
        self._ignored_at_s = np.full(len(names), np.inf)
        self._last_s: float | None = None

    def see(self, at_s: float, tick: TickRecord, *, excused: bool) -> None:
        """Take the next tick. `excused` says that the robot is meant to be waiting."""
        if at_s < self._due_s:
            return
        sent = tick.sent / self._unit
        measured = tick.measured.q / self._unit
        if self._last_s is None:
            self._frozen = measured
            self._last_s = at_s
        step_s = min(at_s - self._last_s, 2 * STEP_S)
        self._last_s = at_s
        self._due_s = at_s + 0.99 * STEP_S
        self.stillness.see(at_s, sent, excused=excused)

        moved = ~(np.abs(measured - self._frozen) <= FROZEN)
        self._answered |= moved
        self._frozen = np.where(moved, measured, self._frozen)
        self._ignored[:, moved] = 0.0
        self._ignored_at_s[moved] = np.inf
        lead = sent - measured
        ignored = (np.abs(lead) > IGNORED) & ~moved
        if ignored.any():
            # A pad whose force is unknown is NaN, so its hand is not taken to be free.
            free = [robot for robot, forces in tick.measured.forces_n.items() if (forces < TOUCH_N).all()]
            ways = np.array([lead > 0, lead < 0, np.isin(self._robots, free)])
            self._ignored[ways & ignored] += step_s
            self._ignored_at_s[ignored] = np.minimum(self._ignored_at_s[ignored], at_s)

    @property
    def used(self) -> set[str]:
        """The robots that have been commanded to move."""
        return set(self._robots[self.stillness.used].tolist())

    def dead(self, end_s: float) -> list[Span]:
        """Return a span for each robot that has motors that did not answer their commands.

        An arm's joint that has moved in this take is blocked, not dead. A finger may be holding something, unless it
        is told to go both ways, or it never moves and either is at the end of its travel or feels nothing.
        """
        above, below, untouched = self._ignored >= IGNORED_S
        at_end = (np.abs(self._ranges / self._unit - self._frozen) < IGNORED).any(axis=0)
        never = ~self._answered & (above | below)
        dead = np.where(self._finger, (above & below) | (never & (at_end | untouched)), never)
        spans = []
        for robot in dict.fromkeys(self._robots[dead].tolist()):
            joints = np.flatnonzero(dead & (self._robots == robot)).tolist()
            detail = f"{', '.join(self._names[joint] for joint in joints)} did not move when commanded"
            at_s = float(self._ignored_at_s[joints].min())
            spans.append(Span(Cause.DEAD_MOTOR, robot, detail, at_s, end_s, halts=not self._finger[joints[0]]))
        return spans
