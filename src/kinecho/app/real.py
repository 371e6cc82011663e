"""`--real`: check everything, ask a person, and only then take control of the robots."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kinecho.app.terminal import plain
from kinecho.base.errors import InputError
from kinecho.control.interfaces import Source
from kinecho.rig.hardware import Hardware
from kinecho.rig.rig import Rig
from kinecho.runtime import preflight


@contextmanager
def checked_robots(rig: Rig, source: tuple[Source, str] | None, record: Path | None) -> Iterator[Hardware]:
    """Yield robots that answer and are in range, and take no commands yet. `source` is a live one, with its name."""
    with closing(Hardware(rig)) as hardware:
        hardware.open()
        lines = [preflight.check_disk(record)] if record else []
        lines += preflight.check_robots(hardware, rig)
        lines += [preflight.check_source(*source)] if source else []
        print("\n".join(f"  ok  {plain(line)}" for line in lines), flush=True)
        yield hardware


def take_control(hardware: Hardware, rig: Rig, *, yes: bool) -> None:
    speed = rig.config.safety.real_speed
    print(f"REAL ROBOTS will move, at {speed:.0%} of their speed. Stand clear, with the emergency stop in reach.")
    if not yes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError("--real", "there is no terminal on which to confirm", "Add --yes, if you are sure.")
        print("Type yes to go on: ", end="", flush=True)
        if sys.stdin.readline().strip().lower() != "yes":
            raise InputError("--real", "it was not confirmed, so nothing was moved", "Answer yes to go on.")
    preflight.arm(hardware, rig)
