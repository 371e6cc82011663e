"""Whole-body retargeting beside GMR's recipe (arXiv 2510.02252) written on mink, and its growth with a clip's length.

Both put the same real clips on the G1 at 30 Hz, taking turns clip by clip. The recipe is two passes of damped
differential IK over 14 links, each of up to 11 steps, ended early once the error falls by under 0.001. As a solver, its
targets are ready-made, and kinecho is timed from a `BodyClip` to a `Motion`. From file to file, both use our
reader and save a motion, and only kinecho judges its result. Both results are then scored by the same figures.
"""

import resource
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import mink
import mujoco
import numpy as np
from _common import data_folder, print_machine, use_one_core
from scipy.spatial.transform import Rotation

from kinecho.balance.body import FreeBody
from kinecho.batch.jobs.bodies import BodyJob
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.source import Source
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.retarget.body.quality import body_quality
from kinecho.retarget.body.retargeter import BodyRetargeter
from kinecho.retarget.motion import Motion
from kinecho.retarget.terrain import Terrain
from kinecho.robots.catalog import load_robot
from kinecho.sim.clearance import Clearances

LINKS = [  # The robot's part, the person's point and turn, the scale, then each pass's costs of position and rotation.
    ("pelvis", "pelvis", "pelvis", 0.9, (0, 10), (100, 5)),
    ("chest", "chest", "chest", 0.9, (0, 10), (0, 10)),
    *(
        (f"{side}_{part}", f"{side}_{point}", f"{side}_{turn}", *rest)
        for side in ("left", "right")
        for part, point, turn, *rest in [
            ("hip", "hip", "thigh", 0.9, (0, 10), (10, 5)),
            ("knee", "knee", "shin", 0.9, (0, 10), (10, 5)),
            ("foot", "ankle", "foot", 0.9, (50, 10), (100, 50)),
            ("shoulder", "shoulder", "upper_arm", 0.75, (0, 10), (10, 5)),
            ("elbow", "elbow", "forearm", 0.75, (0, 10), (10, 5)),
            ("wrist", "wrist", "hand", 0.75, (0, 10), (10, 5)),
        ]
    ),
]
ROUNDS = 3
FIGURES = (
    "skate_cm_s",
    "penetration_cm",
    "floating_pct",
    "self_collision_pct",
    "overspeed_pct",
    "limb_deg",
    "jerk_mrad",
)


class Recipe:
    def __init__(self, humanoid):
        self.humanoid, spec = humanoid, humanoid.model.description.spec()
        spec.worldbody.first_body().add_freejoint()
        self.model, self.clearances = spec.compile(), Clearances(FreeBody(load_robot("g1")), Terrain(()))
        self.limits, self.steps = [mink.ConfigurationLimit(self.model)], 0
        self.passes = [
            [mink.FrameTask(humanoid.links[row[0]], "body", *row[column], lm_damping=1.0) for row in LINKS]
            for column in (4, 5)
        ]

    def targets(self, clip):
        size, pelvis, columns = 0.85 / clip.leg_m, clip.points["pelvis"] - np.outer(clip.floor, (0, 0, 1)), []
        for part, point, turn, scale, *_ in LINKS:
            turns = Rotation.from_matrix(clip.turns[turn] @ self.humanoid.R_link_part[part].T)
            places = size * (0.9 * pelvis + scale * (clip.points[point] - clip.points["pelvis"]))
            columns.append([mink.SE3(row) for row in np.hstack([turns.as_quat(scalar_first=True), places])])
        return list(zip(*columns, strict=True))

    def solve(self, targets):
        configuration, dt, rows = mink.Configuration(self.model), self.model.opt.timestep, []
        for frame in targets:
            for tasks in self.passes:
                for task, target in zip(tasks, frame, strict=True):
                    task.set_target(target)
                error = np.linalg.norm([task.compute_error(configuration) for task in tasks])
                for _ in range(11):
                    velocity = mink.solve_ik(configuration, tasks, dt, "daqp", 0.5, limits=self.limits)
                    configuration.integrate_inplace(velocity, dt)
                    before, error = error, np.linalg.norm([task.compute_error(configuration) for task in tasks])
                    self.steps += 1
                    if before - error <= 0.001:
                        break
            rows.append(configuration.q)
        return np.array(rows)

    def motion(self, clip, rows):
        """As in GMR's export, one constant sets its height. It puts the lowest link on the floor, in the median."""
        rows[:, 2] -= np.median(self.clearances.lowest(rows))
        return Motion(clip.t, list(self.humanoid.model.joints), rows[:, 7:], rows[:, :3], rows[:, 3:7])


def cpu_s(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def one_by_one(retargeter, clip):
    retargeter.reset()
    for i in range(len(clip.t)):
        points, turns = ({name: rows[i] for name, rows in table.items()} for table in (clip.points, clip.turns))
        retargeter.step(points, turns, clip.leg_m)


def compare(paths, out):
    default, by_frame, smooth = (BodyRetargeter("g1", method=method) for method in (None, "frame", "smooth"))
    recipe, seconds, frames = Recipe(default.humanoid), {}, 0
    whole, scores = BodyJob(Request(robot="g1", fps=30)), {"GMR's recipe": [], "planted": []}
    for path in paths:
        clip = read_body_clip(path, fps=30)
        frames += len(clip.t)
        jobs = {
            "default": (default.retarget, clip),
            "default, live": (lambda clip: default.retarget(clip, live=True), clip),
            "default, one step() a frame": (one_by_one, default, clip),
            "frame": (by_frame.retarget, clip),
            "smooth": (smooth.retarget, clip),
            "default, from file to file": (
                lambda path: whole.save(whole.solve(Source(path), lambda _: None)[0], out),
                path,
            ),
            "reading the file": (lambda path: read_body_clip(path, fps=30), path),
            "quality figures": (body_quality, default.floating, clip, default.retarget(clip)),
        }
        start_s = time.process_time()
        targets = recipe.targets(read_body_clip(path, fps=30))
        solve_s = time.process_time()
        rows = recipe.solve(targets)
        took = {"GMR's recipe on mink": time.process_time() - solve_s}
        np.savez(out, rows)
        took["the same, from file to file"] = time.process_time() - start_s
        for name, motion in zip(scores, (recipe.motion(clip, rows), default.retarget(clip)), strict=True):
            figures = body_quality(default.floating, clip, motion).figures
            scores[name].append([figures.get(key, np.nan) for key in FIGURES])
        took |= {name: np.median([cpu_s(*job) for _ in range(ROUNDS)]) for name, job in jobs.items()}
        seconds = {name: seconds.get(name, 0.0) + value for name, value in took.items()}
    print(f"{len(paths)} clips, {frames} frames. The recipe took {recipe.steps / frames:.1f} steps a frame.")
    print(f"{'':30}{'frames/CPU s':>14}{'us a frame':>12}{'times':>8}")
    for name, value in seconds.items():
        print(f"{name:30}{frames / value:14.0f}{1e6 * value / frames:12.1f}{next(iter(seconds.values())) / value:8.1f}")
    print(f"Whole job: {seconds['the same, from file to file'] / seconds['default, from file to file']:.1f} times.")
    print("| Mean over the clips |", " | ".join(FIGURES), "|")
    for name, rows in scores.items():
        print(f"| {name} |", " | ".join(f"{mean:.2f}" for mean in np.nanmean(rows, axis=0)), "|")


def grow(paths):
    """The longest clip is played forward and backward in turn, at its own rate."""
    clip = max(map(read_body_clip, paths), key=lambda clip: len(clip.t))
    step_s, span_s = clip.t[1] - clip.t[0], clip.t[-1] - clip.t[0]
    print(f"{'':10}{'frames':>8}{'us a frame':>12}{'peak MB allocated':>20}")
    for method in (None, "frame", "smooth"):
        retargeter = BodyRetargeter("g1", method=method)
        for times in (1, 3, 10):
            t = step_s * np.arange(times * len(clip.t))
            long = replace(clip.at(clip.t[-1] - np.abs(t % (2 * span_s) - span_s)), t=t)
            tracemalloc.start()
            took_s = cpu_s(retargeter.retarget, long)
            peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"{retargeter.method:10}{len(t):8}{1e6 * took_s / len(t):12.1f}{peak_mb:20.0f}")
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"This whole process peaked at {resident:.0f} MB resident.")


def main():
    use_one_core()
    folder = data_folder() / "mocap"
    if not (paths := sorted(folder.glob("*.bvh"))):
        sys.exit(f"There are no BVH clips in {folder}. Name the folder that holds mocap/.")
    print_machine()
    print(f"MuJoCo {mujoco.__version__}")
    with tempfile.TemporaryDirectory() as work:
        compare(paths, Path(work) / "motion.npz")
    grow(paths)


if __name__ == "__main__":
    main()
