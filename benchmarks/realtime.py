"""`kinecho run nero-revo2 --real` in real time, recording, with its page open in Chromium. Linux only.

The gloves, the robots' emulators and the browser share the same two cores. A tick is on time if it begins within a
quarter of a period of when it was due, and ends before the next is due. A tick that was skipped is not on time.
"""

import argparse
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
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
from _common import print_machine, resident_mb

from kinecho.app.cli import main as kinecho
from kinecho.control.modes import Mode
from kinecho.episodes.reader import Episode
from kinecho.runtime.clocks import real_ticks

RATES_HZ, RATE_S, WANTED = (100, 200, 300, 500, 1000), 30, 0.999
GLOVES = "emulate", "rokoko", "--port", "0", "--rcsp-port", "0", "--act"


@contextmanager
def serving(*arguments, until):
    """Yield the emulator's line that begins with `until`."""
    with subprocess.Popen([sys.executable, "-m", "kinecho", *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stdout if line.startswith(until))
        finally:
            process.kill()


def browse(port, pipe, niceness):
    """Keep the page open until told to stop. Then send back what it says."""
    from playwright.sync_api import sync_playwright

    os.nice(niceness)
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        pipe.send("ready")
        pipe.recv()
        page.goto(f"http://127.0.0.1:{port}")
        pipe.recv()
        pipe.send(page.inner_text("body"))


class Clock:
    """The loop's own clock, with notes on when each tick began and ended."""

    def __init__(self, seconds, browser):
        self.seconds, self.browser, self.began, self.ended, self.sizes = seconds, browser, array("q"), array("q"), []

    def __call__(self, period_s):
        ticks = real_ticks(period_s)
        self.browser.send("open")
        for now_ns in ticks:
            self.began.append(now_ns)
            yield now_ns
            self.ended.append(time.monotonic_ns())
            if (elapsed_s := (now_ns - self.began[0]) / 1e9) >= len(self.sizes):
                self.sizes.append(resident_mb())
            if elapsed_s >= self.seconds:
                break
        self.browser.send("read")
        signal.raise_signal(signal.SIGINT)
        yield from ticks

    def figures(self, period_ns):
        """Return the share of ticks on time, and by how many ms each began late."""
        began, ended = np.array(self.began), np.array(self.ended)
        due = began.copy()
        for tick in range(1, len(due)):
            due[tick] = max(due[tick - 1] + period_ns, began[tick - 1] + 3 * period_ns // 4)
        timely = (began - due <= period_ns // 4) & (ended - due <= period_ns)
        return timely.sum() / (1 + round((began[-1] - began[0]) / period_ns)), (began - due) / 1e6


def run(folder, calibration, rate_hz, seconds, niceness):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    browser, theirs = multiprocessing.Pipe()
    (child := multiprocessing.get_context("spawn").Process(target=browse, args=(port, theirs, niceness))).start()
    with ExitStack() as stack:
        stack.callback(child.join)
        stack.callback(child.terminate)
        browser.recv()
        command = stack.enter_context(serving("emulate", "rig", "nero-revo2", until="Run: "))
        gloves = stack.enter_context(serving(*GLOVES, "takes", until="Serving")).split()[-1]
        stack.enter_context(patch("kinecho.runtime.clocks.real_ticks", clock := Clock(seconds, browser)))
        options = "--yes", "--input", gloves, "--calibration", calibration, "--record", folder, "--port", port
        with redirect_stdout(said := io.StringIO()):
            code = kinecho([*shlex.split(command)[2:], *map(str, options), "--set", f"rate_hz={rate_hz}"])
        assert code == 0, said.getvalue()
        assert "REAL ROBOT" in (page := browser.recv()), page
    return clock


def from_takes(folder):
    """Return the share of ticks at which both hands followed, and the ms from a sample's arrival to an arm's bus."""
    following, to_bus_ms = [], []
    for path in sorted(folder.glob("*.mcap")):
        arrived_ns, before_ns = {}, None
        for tick in Episode(path).ticks():
            following.append(all(limb.mode is Mode.FOLLOWING for limb in tick.limbs))
            written_ns = {device.robot: device.written_ns for device in tick.measured.devices}
            if following[-1]:  # A tick reads when the one before it was written.
                sent = [(written_ns[f"{side}_arm"], then_ns) for side, then_ns in arrived_ns.items()]
                to_bus_ms += [(now_ns - then_ns) / 1e6 for now_ns, then_ns in sent if now_ns > before_ns]
            arrived_ns |= {sample.side: sample.arrived_ns for sample in tick.samples}
            before_ns = tick.now_ns
    return np.mean(following), to_bus_ms or [np.nan]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--nice", type=int, default=0, help="lower the browser's priority by this much")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print_machine("two cores")
    with tempfile.TemporaryDirectory() as work:
        with serving(*GLOVES, "calibrate", until="Serving") as line, redirect_stdout(io.StringIO()):
            calibration = f"{work}/calibration.json"
            assert not kinecho(
                ["calibrate", "nero-revo2", "--input", line.split()[-1], "--out", calibration, "--port=0"]
            )
        print("| Rate | Seconds | On time | Late by: median, 99.9%, worst | Following | Sample to bus: median, 99% |")
        print("|---" * 6 + "|")
        for rate_hz, seconds in [(50, 60 * options.minutes), *((rate_hz, RATE_S) for rate_hz in RATES_HZ)]:
            clock = run(folder := Path(work) / str(rate_hz), calibration, rate_hz, seconds, options.nice)
            (on_time, late_ms), (following, to_bus_ms) = clock.figures(round(1e9 / rate_hz)), from_takes(folder)
            late = ", ".join(f"{ms:.1f}" for ms in np.quantile(late_ms, [0.5, 0.999, 1]))
            to_bus = ", ".join(f"{ms:.1f}" for ms in np.quantile(to_bus_ms, [0.5, 0.99]))
            print(
                f"| {rate_hz} Hz | {seconds:.0f} | {on_time:.3%} | {late} ms | {following:.1%} | {to_bus} ms |",
                flush=True,
            )
            if rate_hz == 50:
                sizes = clock.sizes
            elif on_time < 0.9:
                break
    print("Resident MB at 50 Hz, after each tenth of the run:", *(f"{x[-1]:.0f}" for x in np.array_split(sizes, 10)))


if __name__ == "__main__":
    main()
