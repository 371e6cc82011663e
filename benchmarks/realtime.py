"""`kinecho run nero-revo2 --real` in real time, recording, with its page open in Chromium. Linux only.

The gloves, the robots' emulators and the browser share the same two cores, and the browser draws without a GPU.
A tick is on time if it has ended before the next is due, and prompt if it also began within a quarter of a period of
its own time. A tick that was skipped is neither. An empty loop runs meanwhile, in a process of its own.
"""

import argparse
import ctypes
import io
import multiprocessing
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from array import array
from bisect import bisect_left
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
from _common import print_machine, resident_mb

from kinecho.cli import main as kinecho
from kinecho.control.modes import Mode
from kinecho.devices.robots.driver_thread import DriverThread
from kinecho.devices.robots.nero.driver import NeroDriver
from kinecho.episodes.reader import Episode
from kinecho.human.samples import SIDES
from kinecho.teleop.clocks import real_ticks
from kinecho.teleop.interpreter import prompt_interpreter

RATES_HZ, RATE_S = (200, 500, 1000), 40
DROP_CAPABILITY, MAY_RAISE_PRIORITY = 24, 23
GLOVES = "emulate", "rokoko", "--port", "0", "--rcsp-port", "0", "--act"


@contextmanager
def serving(*arguments, until):
    """Yield the emulator's line that begins with `until`. It is scheduled as if it had a terminal of its own."""
    command = [sys.executable, "-m", "kinecho", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield next(line for line in process.stdout if line.startswith(until))
        finally:
            process.kill()


def browse(port, pipe):
    """Keep the page open until told to stop. Then send back what it says."""
    from playwright.sync_api import sync_playwright

    ctypes.CDLL(None).prctl(DROP_CAPABILITY, MAY_RAISE_PRIORITY)  # Under root, Chromium would put itself before us.
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        pipe.send("ready")
        pipe.recv()
        page.goto(f"http://127.0.0.1:{port}")
        pipe.recv()
        pipe.send(page.inner_text("body"))


def keep_time(period_s, pipe):
    """Run an empty loop until told to stop. Send back the share of its ticks that were on time."""
    pipe.send("ready")
    pipe.recv()
    clock = Clock(0, None)
    with prompt_interpreter():
        for now_ns in real_ticks(period_s):
            clock.began.append(now_ns)
            clock.ended.append(time.monotonic_ns())
            if len(clock.began) % 50 == 0 and pipe.poll():
                break
    pipe.send(clock.figures(round(1e9 * period_s))[0])


class Clock:
    """The loop's own clock, with notes on when each tick began and ended."""

    def __init__(self, seconds, helpers):
        self.seconds, self.helpers, self.began, self.ended, self.sizes = seconds, helpers, array("q"), array("q"), []

    def __call__(self, period_s):
        ticks = real_ticks(period_s)
        for pipe in self.helpers:
            pipe.send("begin")
        for now_ns in ticks:
            self.began.append(now_ns)
            yield now_ns
            self.ended.append(time.monotonic_ns())
            if (elapsed_s := (now_ns - self.began[0]) / 1e9) >= len(self.sizes):
                self.sizes.append(resident_mb())
            if elapsed_s >= self.seconds:
                break
        for pipe in self.helpers:
            pipe.send("end")
        signal.raise_signal(signal.SIGTERM)
        yield from ticks

    def figures(self, period_ns):
        """Return the shares of ticks that were on time and prompt, and by how many ms each began late."""
        began, ended = np.array(self.began), np.array(self.ended)
        due = began.copy()
        for tick in range(1, len(due)):
            due[tick] = max(due[tick - 1] + period_ns, began[tick - 1] + 3 * period_ns // 4)
        timely, late_ns = ended - due <= period_ns, began - due
        slots = 1 + (due[-1] - due[0]) // period_ns
        return timely.sum() / slots, (timely & (late_ns <= period_ns // 4)).sum() / slots, late_ns / 1e6


class Writes:
    """For each arm and each write to its bus: when the command was handed to its driver, and when the write ended."""

    def __init__(self, stack):
        self.times, posted_ns = {side: (array("q"), array("q")) for side in SIDES}, {}
        post, command = DriverThread.post, NeroDriver._command

        def noted_post(thread, q):
            post(thread, q)
            posted_ns[thread.address] = time.monotonic_ns()

        def noted_command(driver, q, **options):
            posted, ended = self.times[driver.side]
            posted.append(posted_ns.get(driver.address, 0))
            command(driver, q, **options)
            ended.append(time.monotonic_ns())

        stack.enter_context(patch.object(DriverThread, "post", noted_post))
        stack.enter_context(patch.object(NeroDriver, "_command", noted_command))


def helper(stack, target, argument):
    """Start a process, and return the pipe to it once it is ready."""
    ours, theirs = multiprocessing.Pipe()
    (child := multiprocessing.get_context("spawn").Process(target=target, args=(argument, theirs))).start()
    stack.callback(child.join)
    stack.callback(child.terminate)
    ours.recv()
    return ours


def run(folder, calibration, rate_hz, seconds, priority):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        browser, empty = helper(stack, browse, port), helper(stack, keep_time, 1.0 / rate_hz)
        command = stack.enter_context(serving("emulate", "rig", "nero-revo2", until="Run: "))
        gloves = stack.enter_context(serving(*GLOVES, "takes", until="Serving")).split()[-1]
        stack.enter_context(patch("kinecho.teleop.stepping.real_ticks", clock := Clock(seconds, (browser, empty))))
        writes = Writes(stack)
        options = "--yes", "--input", gloves, "--calibration", calibration, "--record", folder, "--port", port
        if priority:
            os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(priority))
            stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        with redirect_stdout(said := io.StringIO()):
            code = kinecho([*shlex.split(command)[2:], *map(str, options), "--set", f"rate_hz={rate_hz}"])
        assert code == 0, said.getvalue()
        assert "REAL ROBOT" in (page := browser.recv()), page
        return clock, empty.recv(), writes


def from_takes(folder, writes):
    """Return the share of ticks at which both hands followed, and the ms from a sample's arrival to an arm's bus.

    Each tick's newest sample counts, to the end of the first write of that tick's command, or of a later one.
    """
    following, to_bus_ms = [], []
    for path in sorted(folder.glob("*.mcap")):
        for tick in Episode(path).ticks():
            following.append(all(limb.mode is Mode.FOLLOWING for limb in tick.limbs))
            newest = {sample.side: sample.arrived_ns for sample in tick.samples if following[-1]}
            for side, arrived_ns in newest.items():
                posted, ended = writes.times[side]
                if (write := bisect_left(posted, tick.now_ns)) < len(ended):
                    to_bus_ms.append((ended[write] - arrived_ns) / 1e6)
    return np.mean(following), to_bus_ms or [np.nan]


def quantiles(values, *shares):
    return ", ".join(f"{value:.1f}" for value in np.quantile(values, shares))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--priority", type=int, default=0, help="run kinecho as `chrt -r PRIORITY` would")
    parser.add_argument("--rates", type=int, nargs="*", default=RATES_HZ, help=f"further rates, for {RATE_S} s each")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print_machine("two cores")
    with tempfile.TemporaryDirectory() as work:
        with serving(*GLOVES, "calibrate", until="Serving") as line, redirect_stdout(io.StringIO()):
            calibration = f"{work}/calibration.json"
            assert not kinecho(
                ["calibrate", "nero-revo2", "--input", line.split()[-1], "--out", calibration, "--port=0"]
            )
        columns = "Late, ms: 99.9%, worst | Following | To bus, ms: median, 99%"
        print(f"| Rate | Seconds | On time | An empty loop | Prompt | {columns} |")
        print("|---" * 8 + "|")
        for rate_hz, seconds in [(50, 60 * options.minutes), *((rate_hz, RATE_S) for rate_hz in options.rates)]:
            folder = Path(work) / str(rate_hz)
            clock, empty, writes = run(folder, calibration, rate_hz, seconds, options.priority)
            on_time, prompt, late_ms = clock.figures(round(1e9 / rate_hz))
            following, to_bus_ms = from_takes(folder, writes)
            cells = (
                f"{rate_hz} Hz",
                f"{seconds:.0f}",
                f"{on_time:.3%}",
                f"{empty:.3%}",
                f"{prompt:.3%}",
                quantiles(late_ms, 0.999, 1),
            )
            print("|", " | ".join([*cells, f"{following:.1%}", quantiles(to_bus_ms, 0.5, 0.99)]), "|", flush=True)
            if rate_hz == 50:
                sizes = clock.sizes
            elif on_time < 0.8:
                break
    print("Resident MB at 50 Hz, after each tenth of the run:", *(f"{x[-1]:.0f}" for x in np.array_split(sizes, 10)))


if __name__ == "__main__":
    main()
