"""From starting `kinecho run nero-revo2` to its first engaged tick, on one core."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from _common import print_machine, use_one_core


def seconds_to_engage(track, *options, env=None):
    command = [
        sys.executable,
        "-m",
        "kinecho",
        "run",
        "nero-revo2",
        "--input",
        track,
        "--record",
        track.parent,
        *options,
    ]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=env) as process:
        next(line for line in process.stdout if "following" in line)
        elapsed = time.perf_counter() - start
        process.kill()
    return elapsed


def main():
    use_one_core()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        track = Path(folder) / "track.csv"
        track.write_text("t,x,y,z,qw,qx,qy,qz\n0,-0.3,0,0.4,0,0,1,0\n0.02,-0.3,0,0.4,0,0,1,0\n")
        env = {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/cache"}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        print(f"Cold cache: {seconds_to_engage(track, '--fast', env=env):.1f} s")
        bare = [
            sys.executable,
            "-c",
            "import os, cyclopts, mujoco, numba, numpy, pydantic.main, websockets; os._exit(0)",
        ]
        floor_s = statistics.median(timeit.repeat(lambda: subprocess.run(bare, check=True), number=1, repeat=7))
        print(f"Importing its libraries and no more: {floor_s:.2f} s")
        for name, options in (("with the page", ["--port", "0"]), ("without it", ["--fast"])):
            times = [seconds_to_engage(track, *options, env=env) for _ in range(7)]
            print(f"Warm cache, {name}: {statistics.median(times):.2f} s, the median of {len(times)}")


if __name__ == "__main__":
    main()
