"""A corpus on one worker and on two, through the command, and from that the time for one the size of UH-1's.

    python benchmarks/corpus.py [CLIPS]

The clips are cut from the real ones in KINECHO_TEST_DATA to the mean length of UH-1's, and keep their own frame rates.
"""

import csv
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from _common import data_folder, print_machine

UH1_CLIPS = 163_800
CLIP_S = 240 * 3600 / UH1_CLIPS
"""Humanoid-X, the corpus behind UH-1, has about 240 hours."""


def write_clips(folder, count):
    """Each is another stretch of its source. Sources that are too short are left out."""
    sources = []
    for path in sorted((data_folder() / "mocap").glob("*.bvh")):
        head, _, motion = path.read_text().partition("MOTION")
        _, timing, *rows = filter(str.strip, motion.splitlines())
        if len(rows) > (frames := round(CLIP_S / float(timing.split()[-1]))):
            sources.append((head, timing, rows, frames))
    for index in range(count):
        head, timing, rows, frames = sources[index % len(sources)]
        start = 1 + 37 * index % (len(rows) - frames)
        (path := folder / f"{index // 100}" / f"{index}.bvh").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([head + "MOTION", f"Frames: {frames}", timing, *rows[start : start + frames], ""]))


def run(clips, out, workers):
    """Return the seconds that the command took, and how many clips it kept."""
    command = [sys.executable, "-m", "kinecho", "retarget", clips, "--robot", "g1", "--fps", "30", "-o", out]
    start_s = time.perf_counter()
    subprocess.run([*command, "--workers", str(workers)], check=True, stdout=subprocess.DEVNULL)
    took_s = time.perf_counter() - start_s
    with (out / "figures.csv").open(encoding="utf-8-sig", newline="") as file:
        return took_s, sum(row["verdict"] == "keep" for row in csv.DictReader(file))


def main(count=1000, few=10):
    if count <= few:
        sys.exit(f"Give more than {few} clips.")
    print_machine(f"{os.cpu_count()} cores")
    print(f"{count} BVH clips of {CLIP_S:.1f} s onto the G1 at 30 frames a second, from file to file\n")
    print(f"| Workers | Total | Start-up | A clip | Kept | Again, all skipped | {UH1_CLIPS:,} clips |\n{'|---' * 7}|")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_clips(folder / "few", few)
        write_clips(folder / "all", count)
        run(folder / "few", folder / "compiled", 1)
        for workers in (1, 2):
            all_s, kept = run(folder / "all", folder / f"all{workers}", workers)
            again_s = run(folder / "all", folder / f"all{workers}", workers)[0]
            written_s = [path.stat().st_mtime for path in (folder / f"all{workers}").rglob("*.npz")]
            clip_s = (max(written_s) - min(written_s)) / (count - 1)
            start_s = all_s - count * clip_s
            cells = f"{all_s:.1f} s", f"{start_s:.1f} s", f"{1e3 * clip_s:.1f} ms", kept, f"{again_s:.1f} s"
            print("|", workers, *(f"| {cell}" for cell in cells), f"| {(start_s + UH1_CLIPS * clip_s) / 60:.0f} min |")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"\nThe largest process took {peak:.0f} MiB.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
