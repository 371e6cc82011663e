"""How often the scripted operator does each built-in task, on the built-in rigs that it suits and on a maker's file.

A take counts if the physics says that it was done, and its verdict is keep. Give other pairs as arguments, as RIG:TASK.
"""

import argparse
import tempfile
from pathlib import Path

from _common import data_folder
from cube import quietly

import kinecho

ONE_HAND = ("stack-blocks", "cube-in-drawer")
TWO_HANDS = (*ONE_HAND, "lift-tray")
TASKS = {"so101": ONE_HAND, "panda": ONE_HAND, "nero-revo2": TWO_HANDS, "aloha2/aloha.xml": TWO_HANDS}


def score(rig, task, folder, takes, seed):
    if rig.endswith((".xml", ".urdf")):
        robot, rig = data_folder() / "robots" / rig, folder / "rig.toml"
        quietly("rig", "new", robot, "-o", rig)
    options = "--set", f"scene.task={task}", "--episodes", takes, "--seed", seed, "--out", folder / "takes"
    refusal = quietly("demo", "--fast", "--rig", rig, *options)
    if refusal:
        return refusal
    rows = kinecho.report(folder / "takes")["episodes"]
    done = [row for row in rows if row["task_done"]]
    kept = [row for row in done if row["verdict"] == "keep"]
    return f"{len(done):2} done and {len(kept):2} kept of {takes}, longest {max(x['duration_s'] for x in rows):4.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*")
    parser.add_argument("--takes", type=int, default=10)
    parser.add_argument("--seed", type=int, default=7001)
    options = parser.parse_args()
    pairs = [pair.split(":") for pair in options.pairs] or [(rig, task) for rig in TASKS for task in TASKS[rig]]
    for rig, task in pairs:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{rig:18} {task:16} {score(rig, task, Path(scratch), options.takes, options.seed)}", flush=True)


if __name__ == "__main__":
    main()
