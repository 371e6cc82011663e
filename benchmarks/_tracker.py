"""Train a balance controller for the G1 and for Booster's T1, and try each on people that it never saw.

Both learn from one person's walk of 4 s, and another's wave. A run is in a rig, fed by the NatNet emulator: the robot
stands, is engaged, follows the person, is paused, and stands again. Its mass is changed, and it is pushed twice: as it
stands, and as it follows. It is upright if it never fell, and ends standing still at its full height.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
from _common import data_folder, print_machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kinecho.control.standing import YAW
from kinecho.human.samples import Action
from support.walking import TWIST2, WALK, Walk

TRAINED_ON = WALK, "mocap/fair_wave_hello.bvh"
HELD_OUT = {"Walking": ("bodies/cmu_01_02_climb.bvh", 0.0, 2.8), "Turning": ("mocap/cmu_01_01_jumps.bvh", 7.8, 10.1)}
G1_STEPS = 22_000_000
"""The T1 gets the default, which is about twice that."""
RUNS = 20
MASS = 0.85, 1.15
PUSH_SHARE, PUSH_S = 0.15, 0.2
"""Of the robot's weight, from any side."""
BEFORE_S, AFTER_S = 1.5, 3.0


def kinecho(*arguments):
    subprocess.run([sys.executable, "-m", "kinecho", *map(str, arguments)], check=True)


def trained(data, name, robot, folder, steps):
    """Return the robot's controller. One that is in the folder already is kept."""
    policy = folder / f"{name}.onnx"
    if not policy.exists():
        kinecho("retarget", *(data / clip for clip in TRAINED_ON), "--robot", robot, "--fps", 50, "-o", folder / name)
        start_s = time.perf_counter()
        kinecho("train", "tracker", folder / name, "-o", policy, *(["--steps", steps] if steps else []))
        print(f"Training for the {name} took {(time.perf_counter() - start_s) / 60:.0f} minutes.")
    return policy


def with_a_push(walk, seconds, rng):
    """Run for this long, with one push at any time in it. Return the records."""
    floor = walk.world.floor
    angle, calm_s = rng.uniform(0.0, 2.0 * np.pi), rng.uniform(0.2, seconds - 2.0 * PUSH_S)
    records = walk.run(calm_s)
    floor.push(
        PUSH_SHARE * 9.81 * walk.rig.base.body.model.body_subtreemass[0] * np.r_[np.cos(angle), np.sin(angle), 0]
    )
    records += walk.run(PUSH_S)
    floor.push(np.zeros(3))
    return records + walk.run(seconds - calm_s - PUSH_S)


def one_run(rig, policy, clip, from_s, to_s, seed):
    """Return whether it is upright, how far the robot went and turned, and its mean errors from the reference."""
    rng, walk = np.random.default_rng(seed), Walk(clip, policy, rig)
    model, factor = walk.world.floor.model, rng.uniform(*MASS)
    model.body_mass *= factor
    model.body_inertia *= factor
    mujoco.mj_setConst(model, mujoco.MjData(model))
    walk.frame = round((from_s - BEFORE_S) / walk.performance.period_s)
    walk.now_ns = round(1e9 * walk.frame * walk.performance.period_s)
    with_a_push(walk, BEFORE_S, rng)
    walk.tick(Action.CLUTCH)
    followed = with_a_push(walk, to_s - from_s, rng)
    assert followed[0].limbs[0].mode == "following"
    walk.tick(Action.FREEZE)
    walk.run(AFTER_S)
    sent, measured = np.array([(record.sent, record.measured.q) for record in followed]).swapaxes(0, 1)
    went, errors = measured[-1] - measured[0], np.abs(sent - measured)
    lags = np.linalg.norm(errors[:, :2], axis=1).mean(), np.degrees(errors[:, YAW].mean()), errors[:, 6:].mean()
    return walk.stands, np.hypot(*went[:2]), abs(np.degrees(went[YAW])), *lags


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("walks", nargs="*", type=Path, help="further clips to try, each for its first 2.8 s")
    parser.add_argument("--folder", type=Path, help="keep the controllers here, and use those that are there")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--robots", nargs="+", default=["G1", "T1"], choices=["G1", "T1"])
    options, data = parser.parse_args(), data_folder()
    held_out = HELD_OUT | {path.stem: (path.absolute(), 0.0, 2.8) for path in options.walks}
    print_machine("two cores")
    with tempfile.TemporaryDirectory() as work:
        folder = (options.folder or Path(work)).absolute()
        t1, t1_rig = data / "robots/booster_t1/T1_serial.urdf", Path(work) / "t1.toml"
        entries = {}
        if "G1" in options.robots:
            entries["G1, student"] = "g1-body", trained(data, "G1", "g1", folder, options.steps or G1_STEPS)
            entries["G1, TWIST2"] = "g1-body", data / TWIST2
        if "T1" in options.robots:
            kinecho("rig", "new", t1, "--body", "-o", t1_rig)
            entries["T1, student"] = t1_rig, trained(data, "T1", t1, folder, options.steps)
        print(f"| | | Upright, of {RUNS} | Went, m | Turned, ° | Off its place, m | Its heading, ° | Joints, rad |")
        print("|---" * 8 + "|")
        for name, (rig, policy) in entries.items():
            for what, (clip, *span) in held_out.items():
                runs = np.array([one_run(rig, policy, data / clip, *span, seed) for seed in range(RUNS)])
                upright = runs[runs[:, 0] > 0.0]
                cells = "{:.2f} | {:.0f} | {:.2f} | {:.0f} | {:.3f}"
                means = cells.format(*upright[:, 1:].mean(axis=0)) if len(upright) else "| | | |"
                print(f"| {name} | {what} | {len(upright)} | {means} |", flush=True)


if __name__ == "__main__":
    main()
