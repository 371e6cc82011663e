"""Faults 1 to 5 for an input that steers. They strike its messages, before anything is decoded."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinecho.drill.figures import Figures, at_least, at_most, none
from kinecho.drill.senders import Sender, Wire, perfect
from kinecho.drill.trial import Subject, Trial, holds
from kinecho.human.samples import Action
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot

_MS = 1_000_000


class SteeredTrial(Trial):
    """A trial whose operator steers, through the subject's kind of sender."""

    def __init__(self, subject: Subject, *, world: World | None = None) -> None:
        assert subject.sender is not None
        safety = subject.setup.rig.config.safety
        self.sender: Sender = subject.sender(subject.tools, safety.max_age_s or subject.sender.TIMING.max_age_s)
        if self.sender.clock and subject.removal.sender_clock:
            self.sender.clock.device_clock = subject.removal.sender_clock()
        steered = copy.copy(subject)
        steered.setup = replace(subject.setup, spec=self.sender.spec)
        super().__init__(steered, world=world)
        self.loop.source = self.sender
        self.loop.watchers.append(self.sender.steering.observe)

    def swaying(self) -> "SteeredTrial":
        """Engage, and start to move."""
        self.run(0.1)
        self.tick(Action.CLUTCH)
        self.run(0.2 + self.rig.config.safety.blend_s)
        self.sender.swaying = True
        self.run(0.3)
        return self

    def target_moved_mm(self, seconds: float) -> float:
        """Run on, and return how far the command takes the tip."""
        before = self.tip().xyz
        self.run(seconds)
        return 1e3 * math.dist(before, self.tip().xyz)


def silence(subject: Subject) -> Figures:
    """Controls that go silent or freeze while they are pushed hold the robot, and their return moves nothing."""
    for name in ("silent", "frozen"):
        trial = SteeredTrial(subject).swaying()
        sender = trial.sender
        last = _last_message(trial)
        last_ns = sender.sent_ns
        if name == "frozen" and sender.frozen(last) is None:
            continue
        sender.wire = _repeating(sender, last) if name == "frozen" else lambda *_: []
        held = trial.until_held(2.0)
        age_ms = (held.now_ns - last_ns) / _MS if held else math.nan
        yield at_most(f"Age of {name} controls at the hold", age_ms, 1e3 * (subject.max_age_s + subject.period_s), "ms")
        yield at_least("The same, so that it is not too soon", age_ms, 1e3 * subject.max_age_s, "ms")
        sender.wire = perfect
        yield at_most("Motion once they are back, with no press", trial.moved_rad(1.0), 0.0, "rad")
        trial.tick(Action.CLUTCH)
        yield at_most("Motion after a press, until they are let go", trial.target_moved_mm(0.5), 0.1, "mm")


def poor_link(subject: Subject) -> Figures:
    """A poor link holds nothing and adds nothing, and a backlog is never followed."""
    rng = np.random.default_rng(0)

    def scatter(sent_ns: int, message: bytes) -> list[tuple[int, bytes]]:
        copies = rng.choice([0, 1, 2], p=[0.1, 0.8, 0.1])
        return [(sent_ns + int(rng.integers(40 * _MS)), message) for _ in range(copies)]

    clean = SteeredTrial(subject).swaying()
    trial = SteeredTrial(subject).swaying()
    trial.sender.wire = scatter
    yield none("Ticks held by loss, jitter, duplicates and reordering", holds(trial.run(3.0)))
    clean.run(3.0)
    yield at_most(
        "Distance from where a perfect link leads", 1e3 * math.dist(trial.tip().xyz, clean.tip().xyz), 10, "mm"
    )

    late_ns = round(1e9 * max(0.5, 2.0 * subject.max_age_s))
    trial.sender.wire = lambda sent_ns, message: [(sent_ns + late_ns, message)]
    trial.run(late_ns / 1e9 + subject.safety.recovery_s + 0.1)
    yield none(f"Ticks that follow a {late_ns / _MS:.0f} ms backlog", 10 - holds(trial.records[-10:]))
    trial.tick(Action.CLUTCH)
    yield at_most("Motion on it, after a press", trial.target_moved_mm(0.5), 0.1, "mm")
    if trial.sender.clock:  # Only a clock shows that messages which keep coming are old.
        trial.sender.swaying = False
        trial.run(late_ns / 1e9 + subject.safety.recovery_s + 0.1)
        trial.tick(Action.CLUTCH)
        yield none("Ticks that follow it, once the controls are let go", 10 - holds([trial.tick() for _ in range(10)]))


def bad_messages(subject: Subject) -> Figures:
    """A few bad messages in a row change nothing, and one more holds the robot."""
    count = subject.safety.max_bad_samples
    clean = SteeredTrial(subject).swaying()
    expected = [record.sent for record in clean.run(0.3)]
    kinds = range(len(clean.sender.bad_messages()))
    differences = []
    unlatched = 0
    for kind in kinds:
        trial = SteeredTrial(subject).swaying()
        trial.sender.wire = _each_after(count - 1, trial.sender.bad_messages, kind)
        differences.append(np.abs(np.subtract([record.sent for record in trial.run(0.3)], expected)).max())
        trial.sender.wire = _each_after(count, trial.sender.bad_messages, kind)
        if trial.until_held(trial.sender.PERIOD_NS / 1e9 + subject.period_s) is None:
            unlatched += 1
    yield at_most(f"Effect of {count - 1} in a row on the commands", np.max(differences), 0.0, "rad")
    yield none(f"Kinds, of {len(kinds)}, of which {count} in a row do not hold", unlatched)


def leaps(subject: Subject) -> Figures:
    """A pose that teleports or flips, or a reading far beyond the controls' travel, is never followed."""
    unlatched = 0
    moved_mm = []
    turned = []
    for kind in range(2):
        trial = SteeredTrial(subject).swaying()
        before = trial.tip()
        trial.sender.wire = _in_place_of_each(trial.sender.leaps, kind)
        trial.run(0.5)
        unlatched += not holds(trial.records[-1:])
        moved_mm.append(1e3 * math.dist(before.xyz, trial.tip().xyz))
        turned.append(rot.angle_between(before.wxyz, trial.tip().wxyz))
    yield none("Kinds of leap that do not hold", unlatched)
    yield at_most("Motion after one, with the braking", max(moved_mm), 20.0, "mm")
    yield at_most("Turn after one", max(turned), 0.1, "rad")


def clock_steps(subject: Subject) -> Figures:
    """A device's clock may step either way, and nothing holds or leaps. One message moves both hands, so none lags."""
    clean = SteeredTrial(subject).swaying()
    trial = SteeredTrial(subject).swaying()
    if trial.sender.clock is None:
        return
    held = 0
    apart_mm = []
    for step_s in (3600, -7200, 0.5, -10):
        trial.sender.clock_ahead_ns += round(1e9 * step_s)
        held += holds(trial.run(0.6))
        clean.run(0.6)
        apart_mm.append(1e3 * math.dist(trial.tip().xyz, clean.tip().xyz))
    yield none("Ticks held by a clock that steps or restarts", held)
    yield at_most("Distance from where a steady clock leads", max(apart_mm), 10.0, "mm")


def _last_message(trial: SteeredTrial) -> bytes:
    """Run until another message has been sent, and return the newest."""
    sent: list[bytes] = []

    def note(sent_ns: int, message: bytes) -> list[tuple[int, bytes]]:
        sent.append(message)
        return perfect(sent_ns, message)

    trial.sender.wire = note
    while not sent:
        trial.tick()
    return sent[-1]


def _repeating(sender: Sender, last: bytes) -> Wire:
    return lambda sent_ns, _: [(sent_ns, sender.frozen(last) or last)]


def _each_after(count: int, bad: Callable[[], list[bytes]], kind: int) -> Wire:
    """Return a wire that sends `count` bad messages ahead of each good one."""
    return lambda sent_ns, message: [(sent_ns, each) for each in (*[bad()[kind]] * count, message)]


def _in_place_of_each(bad: Callable[[], list[bytes]], kind: int) -> Wire:
    return lambda sent_ns, _: [(sent_ns, bad()[kind])]
