"""How soon `kinecho view` shows a 30-minute take, and in how much memory. Linux only.

The take is one of the demo's, repeated through the real recorder, first alone and then with two cameras.
Each is also opened as a kill would leave it, with no summary at its end, which is how earlier releases' takes are too.
"""

import io
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
from _common import print_machine, use_one_core
from PIL import Image
from websockets.sync.client import connect

from kinecho.cli import main as kinecho
from kinecho.control.cameras import Frame
from kinecho.episodes.reader import Episode
from kinecho.episodes.recorder import Recorder
from kinecho.episodes.writer import Header, TakeInfo
from kinecho.rig.recorded import recorded_setup

MINUTES = 30
CAMERA_FPS = 30
RUNS = 3


def jpegs():
    """Pictures of 640 by 480 that differ, and that are as large as a webcam's."""
    rng = np.random.default_rng(0)
    for _ in range(16):
        content = io.BytesIO()
        Image.fromarray(rng.integers(0, 255, (24, 32, 3), np.uint8)).resize((640, 480)).save(
            content, "JPEG", quality=60
        )
        yield content.getvalue()


def record(folder, cameras):
    with redirect_stdout(io.StringIO()):
        kinecho(["demo", "--fast", "--episodes", "1", "--out", str(folder / "demo")])
    short = Episode(folder / "demo" / "episode_00001.mcap")
    ticks = list(short.ticks())
    files = {name: content.decode() for name, content in short.files.items()}
    files["rig.json"] = json.dumps(short.attached("rig.json") | {"cameras": {name: {} for name in cameras}})
    info = TakeInfo(rig="nero-revo2", operator="scripted", task="Repeat", source="benchmark", period_s=short.period_s)
    recorder = Recorder(folder, recorded_setup(short).rig.assembly, lambda _: None, background=False)
    recorder.begin(Header(info, files, short.unix_offset_ns, 0))
    pictures = itertools.cycle(jpegs())
    filmed = 0
    for row in range(round(60 * MINUTES / short.period_s)):
        now_ns = round(1e9 * row * short.period_s)
        frames = []
        if filmed * 1e9 / CAMERA_FPS <= now_ns:
            frames = [Frame(name, filmed, round(filmed * 1e9 / CAMERA_FPS), now_ns, next(pictures)) for name in cameras]
            filmed += 1
        recorder.write(replace(ticks[row % len(ticks)], now_ns=now_ns), frames)
    recorder.end("unlabelled")
    recorder.close()
    return recorder.paths[0]


def view(path):
    """Return the seconds and CPU seconds to the first picture, the seconds to the verdict, a leap's ms, and peak MB."""
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "kinecho", "view", str(path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            origin = viewer.stdout.readline().split()[-1]
            with connect(f"ws{origin[4:]}/ask", origin=origin, proxy=None, max_size=None) as page:

                def ask(**request):
                    page.send(json.dumps(request))
                    return page.recv()

                about = json.loads(ask(ask="about", is_first=True))
                assert isinstance(ask(ask="moment", is_first=True), bytes) and about["end_s"] > 60 * MINUTES - 5
                picture_s = time.perf_counter() - start_s
                used = Path(f"/proc/{viewer.pid}/stat").read_text().split()[13:15]
                cpu_s = sum(map(int, used)) / os.sysconf("SC_CLK_TCK")
                while not about["curves"]:
                    time.sleep(0.2)
                    about = json.loads(ask(ask="about"))
                verdict_s = time.perf_counter() - start_s
                while json.loads(ask(ask="about"))["is_busy"]:  # The peak includes its check of the whole file.
                    time.sleep(0.2)
                leaps_s = time.perf_counter()
                for at_s in np.random.default_rng(0).uniform(0, about["end_s"], 100):
                    assert isinstance(ask(ask="moment", at_s=at_s), bytes)
                leap_ms = 10 * (time.perf_counter() - leaps_s)
            status = Path(f"/proc/{viewer.pid}/status").read_text()
            peak_mb = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
            return picture_s, cpu_s, verdict_s, leap_ms, peak_mb
        finally:
            viewer.kill()


def report(name, path, runs):
    picture_s, cpu_s, verdict_s, leap_ms, peak_mb = np.median([view(path) for _ in range(runs)], axis=0)
    print(
        f"{name}, {path.stat().st_size / 1e6:.0f} MB: first picture after {picture_s:.1f} s ({cpu_s:.1f} s of CPU), "
        f"verdict and timeline after {verdict_s:.1f} s, {leap_ms:.0f} ms a leap, {peak_mb:.0f} MB at the peak",
        flush=True,
    )


def main():
    use_one_core()
    print_machine()
    for name, cameras in (("No cameras", ()), ("Two cameras", ("top", "wrist"))):
        with tempfile.TemporaryDirectory() as folder:
            path = record(Path(folder), cameras)
            report(name, path, RUNS)
            os.truncate(path, path.stat().st_size - 100)
            report(f"{name}, with no summary", path, 1)


if __name__ == "__main__":
    main()
