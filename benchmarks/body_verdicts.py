"""Verdicts on 50 short humanoid motions with planted faults, and on the same 50 without them."""

import argparse
import itertools
import sys
import tempfile
from collections import Counter
from pathlib import Path

from _common import data_folder, print_machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.body_faults import FAULTS, Planter, over_limit

MOTIONS = 50


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first of the 50 seeds")
    first_seed = parser.parse_args().seed
    print_machine()
    planted = Counter()
    caught = Counter()
    alarms = 0
    with tempfile.TemporaryDirectory() as folder:
        planter = Planter(data_folder(), Path(folder))
        for seed, fault in zip(range(first_seed, first_seed + MOTIONS), itertools.cycle(FAULTS)):
            good, faulty = (judged.quality() for judged in planter.plant(fault, seed))
            planted[fault] += 1
            if FAULTS[fault] in over_limit(faulty):
                caught[fault] += 1
            else:
                print(f"Seed {seed}: {fault} was missed, at {faulty.figures.get(FAULTS[fault])}. {faulty.review.line}")
            if not good.keep:
                alarms += 1
                print(f"Seed {seed}, without its {fault}: {good.review.line}")
    for fault, count in planted.items():
        print(f"{fault:<18} {caught[fault]} of {count} rejected by {FAULTS[fault]}")
    print(f"Rejected for the right cause: {caught.total()} of {MOTIONS}. Good ones rejected: {alarms} of {MOTIONS}.")


if __name__ == "__main__":
    main()
