"""`make mjlab`: a policy from the real mjlab gives the same observations and actions in kinecho, on the same states.

A walk is retargeted, and mjlab trains on it for a few iterations, twice: as it comes, and with histories, scales and a
clip. It then runs each checkpoint in torch, and records its simulator's states. kinecho is given those states and the
ONNX file, and keeps its own history and last action. Exits with 1 on a difference. Nothing is sent to wandb.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from _common import data_folder

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import State
from kinecho.balance.kinds import open_learned
from kinecho.robots.catalog import load_robot

LIMITS = {"observation": 1e-4, "action": 1e-4, "target": 2e-3, "kp": 1e-3, "kd": 1e-3}
"""mjlab computes in single precision, and rounds the gains and the action's scale in its metadata to three decimals."""


def differences(folder, motion, body):
    """Return the largest difference of each kind, over one recording."""
    record = dict(np.load(folder / "record.npz"))
    assert list(record["joints"]) == list(record["driven"]) == body.joint_names
    controller = open_learned(next(folder.rglob("*.onnx")), None, body)
    ours = {key: [] for key in LIMITS}
    for step, frame in enumerate(record["frame"]):
        root = motion["body_pos_w"][frame, 0] + record["origin"][step]
        qpos = np.r_[root, motion["body_quat_w"][frame, 0], motion["joint_pos"][frame]]
        reference = State(qpos.astype(float), np.r_[np.zeros(6), motion["joint_vel"][frame]])
        measured = State(record["qpos"][step].astype(float), record["qvel"][step].astype(float))
        if record["is_first"][step]:
            controller.reset(measured)
        drive = controller.step(reference, measured)
        values = controller.observation, controller.action, drive.target, drive.kp, drive.kd
        for key, value in zip(LIMITS, values, strict=True):
            ours[key].append(value)
    print(
        f"{folder.name}: {len(record['frame'])} states in {record['is_first'].sum()} episodes, with "
        f"{record['observation'].shape[1]} observations, and actions of up to {np.abs(record['action']).max():.2f}."
    )
    return {key: np.abs(np.array(ours[key]) - record[key]).max() for key in LIMITS}


def train(python, clip, folder):
    retarget = ["retarget", clip, "--robot", "g1", "--format", "mjlab", "-o", folder / "motion.npz"]
    subprocess.run([sys.executable, "-m", "kinecho", *retarget], check=True)
    script = Path(__file__).with_name("_mjlab_side.py")
    offline = os.environ | {"WANDB_MODE": "disabled"}
    subprocess.run([python, script, folder / "motion.npz", folder], check=True, env=offline, stdout=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="that of mjlab's environment")
    parser.add_argument("--clip", type=Path, help="a BVH file, by default the walk among the test data")
    parser.add_argument("--keep", type=Path, help="a folder for the files; if it has them, nothing is trained again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        if not any(folder.glob("*/record.npz")):
            train(args.python, args.clip or data_folder() / "mocap/cmu_12_01_walk.bvh", folder)
        body = FreeBody(load_robot("g1"))
        motion = dict(np.load(folder / "motion.npz"))
        is_same = True
        for record in sorted(folder.glob("*/record.npz")):
            for key, difference in differences(record.parent, motion, body).items():
                print(f"  The largest difference in {key}: {difference:.1e}, of {LIMITS[key]:.0e} allowed.")
                is_same &= bool(difference <= LIMITS[key])
    return 0 if is_same else 1


if __name__ == "__main__":
    sys.exit(main())
