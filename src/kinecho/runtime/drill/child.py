"""A real run in a process of its own, for the drill to suspend, interrupt and kill.

It reads a setup from standard input, records one take in the folder that it is given, and prints every command.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.modes import Mode
from kinecho.human.samples import Action, Event
from kinecho.rig.setup import Setup
from kinecho.runtime.clocks import real_ticks
from kinecho.runtime.drill.standins import Robots, Tracker
from kinecho.runtime.session import RunOptions, Session
from kinecho.runtime.signals import quit_on_signals

_PRESS_EVERY_NS, _LONGEST_NS = 1_000_000_000, 60_000_000_000


class Command(NamedTuple):
    now_ns: int
    following: bool
    q: Array


class Child:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process, self.commands = process, list[Command]()

    def read(self) -> Iterator[Command]:
        """Yield its commands as they come, until it ends."""
        assert self.process.stdout is not None
        for line in self.process.stdout:
            if line.endswith("\n"):
                now_ns, following, q = json.loads(line)
                self.commands.append(Command(now_ns, following, np.array(q)))
                yield self.commands[-1]

    def until_moving(self, seconds: float) -> None:
        """Read on until it has followed for this long in all, and is following now."""
        last, followed_ns = None, 0
        for command in self.read():
            followed_ns += command.now_ns - last.now_ns if last and last.following else 0
            if (last := command).following and followed_ns >= 1e9 * seconds:
                return


@contextmanager
def running(setup: Setup, folder: Path) -> Iterator[Child]:
    command = [sys.executable, "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdin is not None
            with process.stdin:
                json.dump(setup.files, process.stdin)
            yield Child(process)
        finally:
            process.kill()


def _main(folder: Path) -> None:
    setup = Setup.from_files({name: text.encode() for name, text in json.load(sys.stdin).items()}, "the drill")
    tracker, robots = Tracker(setup.traits), Robots(setup.rig)
    session = Session(setup, tracker, robots, RunOptions(source_name="drill", record=folder, say=lambda _: None))
    loop, tracker.swaying = session.loop, True

    def following() -> bool:
        return any(limb.modes.mode is Mode.FOLLOWING for limb in loop.controller.limbs)

    def ticks() -> Iterator[int]:
        """A busy machine may cause holds of its own, so press again a second after each."""
        first_ns = active_ns = 0
        for robots.now_ns in real_ticks(setup.rig.period_s):
            first_ns = first_ns or robots.now_ns
            if following():
                active_ns = robots.now_ns
            elif robots.now_ns - active_ns > _PRESS_EVERY_NS:
                active_ns = robots.now_ns
                loop.post(Event(Action.CLUTCH))
            if robots.now_ns - first_ns > _LONGEST_NS:
                return
            yield robots.now_ns

    robots.on_command = lambda q: print(json.dumps([robots.now_ns, following(), q.tolist()]), flush=True)
    loop.post(Event(Action.START))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    with quit_on_signals(loop.post):
        session.run(ticks())


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
