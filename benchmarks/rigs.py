"""Rigs that `rig new` writes from makers' files: how long it takes, and their tick beside that of `nero-revo2`.

Every rig gets the same glove samples, from decoded samples to the guarded command. The rigs take turns.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from _common import data_folder, print_machine, use_one_core

from kinecho.control.interfaces import RobotState
from kinecho.control.modes import Mode
from kinecho.devices.inputs.rokoko.acts import calibrate, perform
from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
from kinecho.devices.inputs.rokoko.server import EmulatedGloves
from kinecho.devices.inputs.rokoko.wearer import Wearer
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.samples import SIDES, Action, Event
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.teleop.calibrate import run_wizard
from kinecho.teleop.clocks import simulated_ticks

TICKS = 3000
BLOCK = 50
BASELINE = "nero-revo2"
BUILT_IN = [BASELINE, "so101", "panda"]
FILES = {
    "SO-101, MJCF": ["so101/so101_new_calib.xml"],
    "SO-101, URDF": ["so101/so101_new_calib.urdf"],
    "Panda, MJCF": ["franka_panda/panda.xml"],
    "Panda, URDF": ["franka_panda/panda_description/urdf/panda.urdf"],
    "xArm7": ["ufactory_xarm7/xarm7.xml"],
    "UR5e with 2F-85": ["ur5e/ur5e.xml", "robotiq_2f85/2f85.xml"],
    "ALOHA 2": ["aloha2/aloha.xml"],
}


def rig_new_seconds(files, out):
    """Time the whole command in a new process, once its kernels are compiled. Return wall and processor time."""
    paths = [data_folder() / "robots" / name for name in files]
    start = os.times()
    command = [sys.executable, "-m", "kinecho", "rig", "new", *paths, "-o", out, "--overwrite"]
    subprocess.run(command, check=True, capture_output=True)
    end = os.times()
    working = end.children_user - start.children_user + end.children_system - start.children_system
    return end.elapsed - start.elapsed, working


def tick_times_us(rigs):
    """Return how long each rig takes over each tick."""
    wearer = Wearer()
    ticks = simulated_ticks(0.02)
    wearer.act = itertools.chain(calibrate(wearer), perform("sway", wearer, SIDES))
    gloves = EmulatedGloves(Emulator(wearer, Conditions()))
    calibration = run_wizard(Wizard("benchmark"), gloves, ticks, lambda _: None).calibration
    inputs = [(now_ns, gloves.poll(now_ns)[0]) for now_ns in itertools.islice(ticks, TICKS)]
    controllers = {}
    for name, rig in rigs.items():
        setup = Setup(rig, gloves.spec, calibration)
        setup.warm_up()
        controllers[name] = setup.controller(rig.home)

    commands = {name: rig.home for name, rig in rigs.items()}
    times = {name: [] for name in rigs}
    for first in range(0, TICKS, BLOCK):
        for name, controller in controllers.items():
            for now_ns, samples in inputs[first : first + BLOCK]:
                events = [] if times[name] else [Event(Action.CLUTCH)]
                state = RobotState(commands[name])
                start = time.thread_time_ns()
                record = controller.tick(now_ns, samples, events, state)
                times[name].append((time.thread_time_ns() - start) / 1e3)
                commands[name] = record.sent
            assert all(limb.mode is Mode.FOLLOWING for limb in record.limbs), name
    return times


def main():
    use_one_core()
    rigs = {name: Rig.load(name) for name in BUILT_IN}
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "rig.toml"
        rig_new_seconds(FILES["ALOHA 2"], out)
        for name, files in FILES.items():
            seconds[name] = rig_new_seconds(files, out)
            rigs[name] = Rig.load(out)
    times = tick_times_us(rigs)

    print_machine()
    for name, values in times.items():
        median, p99 = np.percentile(values, [50, 99])
        ratios = f"{median / np.median(times[BASELINE]):.2f} and {np.mean(values) / np.mean(times[BASELINE]):.2f}"
        made = ", rig new {:.1f} s, or {:.1f} s of processor".format(*seconds[name]) if name in seconds else ""
        print(f"{name:16} median {median:4.0f} us, p99 {p99:4.0f} us, median and mean {ratios} x {BASELINE}{made}")


if __name__ == "__main__":
    main()
