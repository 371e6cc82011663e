"""From a recorded shift to a measured policy: ten of its takes, alone and multiplied, each train an ACT.

It takes minutes and needs LeRobot's environment, so `make bench` leaves it out. Run it with `make shift-policy`.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from _act import TRIALS, cpu_s, kinecho
from _common import print_machine

from kinecho import report
from kinecho.ui.terminal.scores import print_scores

TAKES = 10
GENERATED = 400
TARGET = 0.9


def successes(rig, takes, folder, seed):
    """Train on a folder of takes, and return how many trials the policy does with no help."""
    kinecho("export", takes, "--to", "lerobot", "--fps", 25, "-o", folder / "dataset")
    kinecho("train", folder / "dataset", "-o", folder / "policy", "--seed", seed)
    trials = kinecho("rollout", rig, folder / "policy", "--trials", TRIALS, "--fast", "--json", "--seed", seed)
    summary = json.loads(trials)
    print_scores(summary)
    return summary["rates"]["whole task"]["autonomous"]["successes"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", default="nero-revo2", help="a rig whose task is a cube and a box, such as panda")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the episodes, datasets and policies")
    parser.add_argument("--seed", type=int, default=0, help="of the shift, the placements, the training and the trials")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists already")
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        kinecho("emulate", "shift", "-o", folder / "shift.mcap", "--minutes", 1.5, "--seed", options.seed)
        kinecho("retarget", folder / "shift.mcap", "--rig", options.rig, "-o", folder / "takes")
        rows = report(folder / "takes")["episodes"]
        chosen = [row["file"] for row in rows if row["kept"]][:TAKES]
        ten = folder / "ten"
        ten.mkdir()
        for name in chosen:
            shutil.copy(folder / "takes" / name, ten)
        print(kinecho("multiply", ten, "--count", GENERATED, "-o", folder / "generated", "--seed", options.seed))
        multiplied = successes(options.rig, folder / "generated", folder / "multiplied", options.seed)
        alone = successes(options.rig, ten, folder / "alone", options.seed)
    print(f"Of {TRIALS} unseen placements: {alone} from {len(chosen)} takes, and {multiplied} from those multiplied.")
    print(f"In all, {cpu_s():.0f} s of CPU.")
    return multiplied < TARGET * TRIALS


if __name__ == "__main__":
    sys.exit(main())
