"""The tick in a scene of 200 fixed shapes, beside the same tick with no scene.

The shapes are of every kind, or are all meshes of 162 vertices. They are spread through a room, or crowded into a
layer just under the hands, within the arms' reach. The wrists circle, and in a crowd each circle dips 5 cm into the
layer, so that the guard and the solver's barriers are at work. The scenes take turns, 100 ticks at a time.
"""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from _common import print_machine, use_one_core

from kinecho.control.input_spec import InputSpec, Timing
from kinecho.control.interfaces import RobotState
from kinecho.control.modes import Mode
from kinecho.human.calibration.stored import Calibration
from kinecho.human.hand.grip import opening_keypoints
from kinecho.human.samples import Action, Event, HandSample, StampedSample
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

SHAPES, TICKS, BLOCK = 200, 2000, 100
SIZE_M = 0.03
CIRCLE_M = 0.06
KINDS = ("box", "sphere", "cylinder", "ellipsoid", "capsule", "mesh")


def places(rig, crowded, rng):
    """Yield places for shapes that are clear of the robots at home."""
    collisions = rig.collisions
    collisions.distances(rig.home)
    low, high = collisions.scene.shapes["bounds"][collisions.scene.carried].transpose(1, 0, 2)
    tips = np.array([rig.assembly.model.pose(rig.home, rig.tips[side].link).xyz for side in rig.config.sides])
    at_hand = np.linalg.norm((low + high)[:, None] / 2 - tips, axis=2).min(axis=1) < 0.2
    layer_m = low[at_hand, 2].min() - (2 * CIRCLE_M - 0.05) - SIZE_M
    while True:
        if crowded:
            xyz = np.array([*(rng.choice(tips)[:2] + rng.uniform(-0.25, 0.25, 2)), layer_m])
        else:
            xyz = rng.uniform((-1.5, -1.5, 0.0), (1.5, 1.5, 2.0))
        if np.maximum(low - xyz, xyz - high).max(axis=1).min() > 2 * SIZE_M + 0.02:
            yield xyz


def write_scene(path, rig, kinds, crowded):
    rng = np.random.default_rng(0)
    trimesh.creation.icosphere(2, SIZE_M).export(path.with_name("ball.stl"))
    geoms = []
    for index, xyz in zip(range(SHAPES), places(rig, crowded, rng), strict=False):
        kind = kinds[index % len(kinds)]
        size = " ".join(map(str, rng.uniform(0.5, 1.0, 3) * SIZE_M))
        form = 'mesh="ball"' if kind == "mesh" else f'size="{size}"'
        pose = f'pos="{" ".join(map(str, xyz))}" euler="{" ".join(map(str, rng.uniform(0, 360, 3)))}"'
        geoms.append(f'<geom type="{kind}" {form} {pose}/>')
    path.write_text(f'<mujoco><asset><mesh file="ball.stl"/></asset><worldbody>{"".join(geoms)}</worldbody></mujoco>')


class Run:
    """One rig's controller and physics, whose wrists circle while the fingers open and close."""

    def __init__(self, rig):
        timing = Timing(max_age_s=1.0, delay_s=0.0, repeats_mean_frozen=False)
        spec = InputSpec(dict.fromkeys(rig.config.sides, HandSample), timing=timing)
        setup = Setup(rig, spec, Calibration.for_frame(rot.NO_TURN, ""))
        setup.warm_up()
        self.rig = rig
        self.controller = setup.controller(rig.home)
        self.world = build_world(rig, rig.home)
        self.state = RobotState(rig.home)
        self.ticks_us = []
        self.physics_us = []
        self.near = 0

    def step(self, count):
        now_ns = 20_000_000 * count
        angle = 0.04 * count
        wrist = Pose((CIRCLE_M * math.sin(angle), 0.03 * math.sin(0.37 * angle), CIRCLE_M * (math.cos(angle) - 1.0)))
        samples = []
        for side in self.rig.config.sides:
            sample = HandSample(wrist, opening_keypoints(side, 0.6 + 0.3 * math.sin(angle)))
            samples.append(StampedSample(side, sample, now_ns, now_ns))
        start = time.thread_time_ns()
        record = self.controller.tick(now_ns, samples, [] if count else [Event(Action.CLUTCH)], self.state)
        middle = time.thread_time_ns()
        self.world.send(record.sent)
        self.physics_us.append((time.thread_time_ns() - middle) / 1e3)
        self.ticks_us.append((middle - start) / 1e3)
        self.state = RobotState(record.sent)
        assert all(limb.mode is Mode.FOLLOWING for limb in record.limbs)
        return record.sent

    def count_near(self, path):
        """Count the ticks at which a barrier of one of the scene's shapes was in force."""
        collisions = self.rig.collisions
        pairs = [index for index, pair in enumerate(collisions.pairs) if collisions.names(pair)[1].startswith("shape")]
        reach_m = collisions.margins[pairs] + collisions.scene.pairs["reach"][pairs]
        self.near = sum((collisions.distances(q, within_m=0.03)[pairs] < reach_m).any() for q in path)


def main():
    use_one_core()
    print_machine()
    for name in ("panda", "nero-revo2"):
        bare = Rig.load(name, ["scene.task=none"])
        runs = {"no scene": Run(bare)}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "scene.xml"
            for label, kinds, crowded in (
                ("room", KINDS, False),
                ("crowd", KINDS, True),
                ("crowd of meshes", ("mesh",), True),
            ):
                write_scene(path, bare, kinds, crowded)
                runs[label] = Run(Rig.load(name, [f"scene.file={path}"]))
        paths = {label: [] for label in runs}
        for first in range(0, TICKS, BLOCK):
            for label, run in runs.items():
                paths[label] += [run.step(count) for count in range(first, first + BLOCK)]
        base = runs["no scene"].ticks_us
        for label, run in runs.items():
            run.count_near(paths[label])
            median, p99 = np.percentile(run.ticks_us, [50, 99])
            print(
                f"{name:10} {label:16} median {median:5.0f} us ({median / np.median(base):.2f} x), "
                f"mean {np.mean(run.ticks_us):5.0f} us ({np.mean(run.ticks_us) / np.mean(base):.2f} x), "
                f"p99 {p99:5.0f} us. At a shape on {run.near / TICKS:4.0%} of ticks. "
                f"Physics {np.median(run.physics_us):5.0f} us"
            )


if __name__ == "__main__":
    main()
