"""The built-in controller on the G1: its time for a step, its errors, the pushes it survives, and mid-walk takeovers.

The trials are those of the tests. Each step is timed whole, between steps of the physics. Errors count what the
controller gives up to keep its balance, and in the lift the 5 cm by which the reference presses each palm into the box.
Feet are watched on a hard floor with a friction of 0.6, and again on the usual one, whose soft contacts creep.
"""

import sys
import time
from pathlib import Path

import numpy as np
from _common import data_folder, print_machine, use_one_core

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kinecho.balance.planted import PlantedController
from support import balancing as trials

PUSH_STEP_N, STEPPING_STEP_N, MOMENTS = 5, 25, 20


class Timed(PlantedController):
    def __init__(self, body):
        super().__init__(body)
        self.times_s = []

    def step(self, reference, measured):
        wall_s, cpu_s = time.perf_counter(), time.thread_time()
        drive = super().step(reference, measured)
        self.times_s.append((time.thread_time() - cpu_s, time.perf_counter() - wall_s))
        return drive


def follow(name, rows, controller, furnish=lambda spec: None):
    result = trials.run(rows, controller=controller, furnish=furnish)
    hard = trials.run(rows, controller=controller, furnish=lambda spec: (furnish(spec), trials.hard_floor(spec)))
    print(
        f"{name:16} {'stands' if result.stands and hard.stands else 'FALLS '}, "
        f"mean error {result.joint_errors_rad.mean():.3f} rad and {100 * result.palm_errors_m().mean():.1f} cm at the "
        f"palms, lowest pelvis {result.qpos[:, 2].min():.2f} m, most torque {result.torque_share:4.0%}, "
        f"feet move {1e3 * hard.slide_m:.1f} mm ({1e3 * result.slide_m:.1f} on the soft floor)"
    )
    return result


def largest_push(direction, pose):
    """Return the force below the first that leaves it fallen or moving, and below the first that moves a foot 1 cm."""
    force_n, planted_n = 0, 0
    while True:
        step_n = PUSH_STEP_N if planted_n == force_n else STEPPING_STEP_N
        result = trials.pushed(force_n + step_n, direction, pose)
        if not result.stands:
            return force_n, planted_n
        planted_n += step_n * (planted_n == force_n and result.slide_m < 0.01)
        force_n += step_n


def main():
    use_one_core()
    data, controller = data_folder(), Timed(trials.g1())
    print_machine()
    follow("fair_wave_hello", trials.retargeted(data / "mocap/fair_wave_hello.bvh"), controller)
    for name, pose in {"deep squat": trials.SQUAT, "lean": trials.LEAN, "reach": trials.REACH}.items():
        follow(name, trials.there_and_back(pose), controller)
    lifted = follow("lift of 2 kg", trials.lift(), controller, trials.box_on_a_stool(2.0))
    print(f"The box ends {lifted.floor.data.body('box').xpos[2] - trials.BOX_AT[2]:.2f} m above where it began.")
    for clock, times_s in zip(("CPU", "wall"), np.transpose(controller.times_s), strict=True):
        median, most = 1e3 * np.percentile(times_s, (50, 99))
        print(f"A step by the {clock} clock: median {median:.2f} ms, 99% within {most:.2f} ms, of {len(times_s)}")

    for name, pose in {"standing": trials.STAND, "squatting": trials.SQUAT}.items():
        pushes = ("{} {} N ({})".format(way, *largest_push(way, pose)) for way in trials.DIRECTIONS)
        print(f"Largest push on the pelvis for {trials.PUSH_S} s (with the feet in place), {name}: {', '.join(pushes)}")

    for clip in ("cmu_12_01_walk", "cmu_131_01_walk_stop_max", "rokoko_dance_mixamo"):
        rows = trials.retargeted(data / f"mocap/{clip}.bvh")
        states = trials.moments(data / "policies/twist2_1017_25k.onnx", rows, MOMENTS)
        stood = sum(trials.taken_over(rows, step, state).stands for step, state in states.items())
        speeds = [np.hypot(*state.qvel[:2]) for state in states.values()]
        print(
            f"Taking over from TWIST2 in {clip}, at {min(speeds):.1f} to {max(speeds):.1f} m/s: "
            f"stands at {stood} of {MOMENTS} moments"
        )


if __name__ == "__main__":
    main()
