"""One arm's tick through the Python API, beside placo's, on eight smooth tracks that the Nero can reach.

Both keep to the joint ranges and to 5 rad/s; kinecho also to 30 rad/s^2. They start from the same posture, and take
turns every 100 ticks. placo needs an older numpy, so `make bench` runs this in an environment of its own.
"""

import tempfile
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import placo
from _common import data_folder, print_machine, use_one_core
from _tracks import DT, MODEL, TICKS, pose_rows, tip_poses, track

import kinecho

BLOCK, PASSES = 100, 3


class Placo:
    def __init__(self, urdf):
        self.robot = placo.RobotWrapper(str(urdf), placo.Flags.ignore_collisions)
        self.solver = solver = placo.KinematicsSolver(self.robot)
        solver.mask_fbase(True)
        solver.enable_joint_limits(True)
        solver.enable_velocity_limits(True)
        solver.add_regularization_task(1e-5)
        solver.dt, self.task = DT, solver.add_frame_task("link7", np.eye(4))
        self.task.configure("tip", "soft", 1.0, 0.04)
        self.robot.set_velocity_limits(5.0)

    def reset(self, q):
        for name, value in zip(MODEL.joints, q, strict=True):
            self.robot.set_joint(name, value)
        self.robot.update_kinematics()

    def step(self, T):
        self.task.T_world_frame = T
        self.solver.solve(True)
        self.robot.update_kinematics()


def bare_urdf(folder):
    root = ET.parse(data_folder() / "robots" / "agilex_nero" / "nero_description.urdf").getroot()
    for link in root.findall("link"):
        link[:] = link.findall("inertial")
    ET.ElementTree(root).write(path := Path(folder) / "nero.urdf")
    return path


def main():
    use_one_core()
    with tempfile.TemporaryDirectory() as folder:
        solvers = {"placo": Placo(bare_urdf(folder))}
    for name, options in {
        "dls": {"method": "dls"},
        "spare, hold": {},
        "spare, reconfigure": {"stuck": "reconfigure"},
    }.items():
        solvers[name] = kinecho.ArmRetargeter("nero", "link7", **options)
    times, errors, clock = (
        np.zeros((len(solvers), PASSES, 8, TICKS)),
        np.zeros((len(solvers), 8, TICKS)),
        time.perf_counter_ns,
    )
    for seed in range(8):
        poses = tip_poses(path := track(seed))
        matrices = list(np.concatenate([poses, np.tile([[[0.0, 0.0, 0.0, 1.0]]], (TICKS, 1, 1))], axis=1))
        rows = list(pose_rows(poses))
        for repeat in range(PASSES):
            answers = np.zeros((len(solvers), TICKS, 7))
            for solver in solvers.values():
                solver.reset(path[0])
            for first in range(0, TICKS, BLOCK):
                for index, (name, solver) in enumerate(solvers.items()):
                    for tick in range(first, first + BLOCK):
                        target, start = (matrices if name == "placo" else rows)[tick], clock()
                        q = solver.step(target)
                        times[index, repeat, seed, tick] = clock() - start
                        answers[index, tick] = solver.robot.state.q[7:] if q is None else q
        errors[:, seed] = [np.linalg.norm((tip_poses(q) - poses)[:, :, 3], axis=1) for q in answers]

    print_machine()
    print(f"Each tick's time is the least of {PASSES} identical passes, which leaves out the system's interruptions.")
    least = times.min(axis=1) / 1e3
    for name, us, metres in zip(solvers, least, errors, strict=True):
        median, worst, base = np.median(us), us.max(), np.median(least[0])
        print(
            f"{name:19} median {median:5.1f} us ({median / base:.2f} x placo's), worst {worst:6.0f} us "
            f"({worst / base:.0f} x placo's median), median error {1e3 * np.median(metres):.4f} mm"
        )
    solvers["spare, hold"].retarget(rows[:50])
    start = clock()
    solvers["spare, hold"].retarget(rows)
    print(f"Planning a whole track of {TICKS * DT:.0f} s takes {(clock() - start) / 1e9:.1f} s.")


if __name__ == "__main__":
    main()
