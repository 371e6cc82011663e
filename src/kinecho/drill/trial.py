"""One run of the real loop on a simulated clock, between the stand-ins."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.clock import DeviceClock
from kinecho.control.modes import Mode
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.control.settings import Mapping, Safety
from kinecho.control.tick import Controller
from kinecho.drill.figures import Figure, at_most
from kinecho.drill.senders import Sender
from kinecho.drill.standins import CALIBRATION, Robots, Tracker, spec_for
from kinecho.episodes.recorder import Recorder
from kinecho.episodes.writer import TakeInfo
from kinecho.human.samples import Action, Event, Side, Tracked
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.tools import build_tool
from kinecho.sim.world import World
from kinecho.spatial.poses import Pose
from kinecho.teleop.loop import Loop
from kinecho.teleop.takes import Takes


@dataclass(frozen=True, slots=True)
class Removal:
    """A protection taken out, from outside, to show that a scenario can fail."""

    what: str = ""
    safety: dict[str, float] = field(default_factory=dict)
    alter: Callable[[Controller], None] = lambda _: None
    sender_clock: type[DeviceClock] | None = None
    """In place of the clock of an input that steers."""
    collisions: bool = False
    recorder_thread: bool = False
    driver_lacks: str = ""
    """See `StandInDriver`."""


class Subject:
    """The rig under test. `safety` is what it promises, whatever has been taken out."""

    def __init__(self, rig: Rig, removal: Removal, sender: type[Sender] | None = None) -> None:
        """`sender` stands in for an input that steers. Without one, the operator wears gloves."""
        self.rig = rig
        self.sender = sender
        self.tools = {side: build_tool(rig, side) for side in rig.config.sides} if sender else {}
        self.removal = removal
        self.safety = rig.config.safety
        self.period_s = rig.period_s
        self.settling_s = self.safety.blend_s if rig.base.hold(rig).balances else 0.0
        """What a hold takes besides braking: a robot on its feet comes to standing."""
        self.max_age_s = self.safety.max_age_s or (sender.TIMING if sender else spec_for(rig).timing).max_age_s
        self.wrists: list[Side] = [side for side in rig.config.sides if side in rig.tips]
        self.side: Tracked = "body" if rig.follows_body else (self.wrists or list(rig.config.sides))[-1]
        """The part of the operator that the faults strike."""
        built = rig.changed("collisions.enabled=false") if removal.collisions else rig
        safety = self.safety.model_copy(update=removal.safety)
        self.as_mapped = _setup(built, safety, rig.config.mapping)
        self.setup = _setup(built, safety, Mapping())
        """With tips that move just as the hands do, so that the drill decides where they go."""


def _setup(rig: Rig, safety: Safety, mapping: Mapping) -> Setup:
    assert rig.collisions is not None  # They are slow to work out, so have every copy share them.
    rig = copy.copy(rig)
    rig.config = rig.config.model_copy(update={"safety": safety, "mapping": mapping, "cameras": {}})
    return Setup(rig, spec_for(rig), CALIBRATION)


class Trial:
    """A new controller, loop, tracker and robots for the subject. It keeps the record of every tick."""

    def __init__(
        self, subject: Subject, *, as_mapped: bool = False, world: World | None = None, recorder: Recorder | None = None
    ) -> None:
        setup = subject.as_mapped if as_mapped else subject.setup
        self.rig = subject.rig
        self._side = subject.side
        self._settling_s = subject.settling_s
        self.controller = setup.controller(self.rig.home)
        self.tracker = Tracker(setup.spec)
        subject.removal.alter(self.controller)
        self.robots = Robots(self.rig, world)
        self.records: list[TickRecord] = []
        info = TakeInfo(rig=self.rig.config.name, operator="drill", task="", source="", period_s=self.rig.period_s)
        takes = Takes(recorder, info, setup, self.robots, lambda _: None)
        self.loop = Loop(self.controller, self.tracker, self.robots, takes)
        self.loop.watchers.append(self.records.append)

    def ticks(self) -> Iterator[int]:
        """Yield the time of each tick, on the simulated clock."""
        while True:
            self.robots.now_ns += round(1e9 * self.rig.period_s)
            yield self.robots.now_ns

    def tick(self, *events: Action | Event) -> TickRecord:
        """Run one tick with these events."""
        for event in events:
            self.loop.post(event if isinstance(event, Event) else Event(event))
        return self.loop.step(next(self.ticks()))

    def run(self, seconds: float) -> list[TickRecord]:
        """Run for a time, and return those ticks' records."""
        return [self.tick() for _ in range(math.ceil(seconds / self.rig.period_s - 1e-6))]

    def engaged(self, *, swaying: bool = False) -> "Trial":
        """Engage every side, and give the fingers time to blend in."""
        self.run(0.1)
        self.tick(Action.CLUTCH)
        self.tracker.swaying = swaying
        self.run(0.2 + self.rig.config.safety.blend_s)
        return self

    def until_held(self, seconds: float) -> TickRecord | None:
        """Return the first tick on which the struck side does not follow."""
        for _ in range(math.ceil(seconds / self.rig.period_s)):
            record = self.tick()
            if self.limb(record).mode is not Mode.FOLLOWING:
                return record
        return None

    def limb(self, record: TickRecord | None = None) -> LimbRecord:
        """Return the struck side's part of a record, or of the last one."""
        return next(limb for limb in (record or self.records[-1]).limbs if limb.side == self._side)

    def tip(self, q: Array | None = None) -> Pose:
        """Return where `q`, or the last command, puts the struck side's tip."""
        if q is None:
            q = self.robots.commands[-1]
        return self.rig.assembly.model.pose(q, self.rig.tips[self._side].link)

    def moved_rad(self, seconds: float) -> float:
        """Let the struck side finish braking. Then run on, and return how far it moves."""
        limits = self.rig.limits
        joints = self.rig.joints[self._side]
        braking_s = float((limits.max_speed / limits.max_accel)[joints].max())
        self.run(self._settling_s + braking_s)
        return float(np.ptp([record.sent[joints] for record in self.run(seconds)], axis=0).max())


def holds(records: Sequence[TickRecord]) -> int:
    """Count the ticks on which some limb does not follow."""
    return sum(any(limb.mode is not Mode.FOLLOWING for limb in record.limbs) for record in records)


def limits_used(name: str, commands: Sequence[Array], rig: Rig) -> Figure:
    """Return the largest step, or change of step, as a share of what the limits allow in one period."""
    if len(commands) < 3:
        return at_most(f"Speed or acceleration {name}", math.nan, 100.0, "% of the limit")
    steps = np.diff(np.array(commands), axis=0) / rig.period_s
    changes = np.diff(steps, axis=0) / rig.period_s
    share = max((np.abs(steps) / rig.limits.max_speed).max(), (np.abs(changes) / rig.limits.max_accel).max())
    return at_most(f"Speed or acceleration {name}", round(100.0 * share, 4), 100.0, "% of the limit")
