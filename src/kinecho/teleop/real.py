"""Real robots: check everything, ask a person, and only then take control of them."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from kinecho.base.console import plain
from kinecho.base.errors import InputError
from kinecho.control.cameras import Camera
from kinecho.control.interfaces import SampleStream
from kinecho.rig.cameras import open_cameras
from kinecho.rig.hardware import Hardware
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.teleop import preflight


def check_can_be_real(rig: Rig) -> None:
    """Refuse a rig that is only for simulation, and raise `RivalError` if another program has one of its robots.

    Call it before opening inputs, which that program may be using.
    """
    if rig.config.body:
        raise InputError("--real", "a whole body is followed only in simulation", "Leave it out.")
    with closing(Hardware(rig)) as hardware:
        hardware.claim()


@contextmanager
def real_devices(
    setup: Setup, source: tuple[SampleStream, str] | None, record: Path | None, *, yes: bool, speed: float = 1.0
) -> Iterator[tuple[Hardware, list[Camera]]]:
    """Yield robots that are under control where they stand, and cameras that see. `source` is a live one, by name."""
    rig = setup.rig
    with closing(Hardware(rig)) as hardware, ExitStack() as stack:
        hardware.claim()  # A second run is refused before it takes the processor from the first.
        setup.warm_up()
        hardware.open()
        lines = [preflight.check_disk(record)] if record else []
        lines += preflight.check_robots(hardware, rig)
        cameras = [stack.enter_context(closing(camera)) for camera in open_cameras(rig, None, fast=False)]
        lines += [f"Camera {name} gives pictures." for name in rig.config.cameras]
        lines += [preflight.check_source(*source)] if source else []
        print("\n".join(f"  ok  {plain(line)}" for line in lines), flush=True)
        for name, driver in hardware.drivers.items():
            if driver.caution:
                print(plain(f"{name}: {driver.caution}"))
        if rig.scenery.moving:
            names = ", ".join(rig.scenery.moving)
            print(plain(f"Nothing measures these things of the scene, so the guard does not keep off them: {names}."))
        _confirm(min(speed, rig.config.safety.real_speed), yes=yes)
        preflight.arm(hardware, rig)
        for camera in cameras:
            camera.poll(time.monotonic_ns())  # What it saw meanwhile belongs to no take.
        stack.pop_all()  # The loop closes its cameras.
        yield hardware, cameras


def _confirm(speed: float, *, yes: bool) -> None:
    print(f"REAL ROBOTS will move, at {speed:.0%} of their speed. Stand clear, with the emergency stop in reach.")
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        cure = "Add --yes (yes=True for a Session), if you are sure."
        raise InputError("--real", "there is no terminal on which to confirm", cure)
    print("Type yes to go on: ", end="", flush=True)
    if sys.stdin.readline().strip().lower() != "yes":
        raise InputError("--real", "it was not confirmed, so nothing was moved", "Answer yes to go on.")
