"""A whole tick for two arms and two hands, beside one mink IK step for one arm.

The tick runs from decoded glove samples to the guarded command and its record. Both gloves move all the time. mink
follows the right arm's targets from the same run, with one frame task and joint limits. The two take turns.
"""

import io
import itertools
import time

import mink
import numpy as np
from _common import print_machine, use_one_core

from kinecho.control.interfaces import RobotState
from kinecho.control.modes import Mode
from kinecho.devices.inputs.rokoko.acts import calibrate, perform
from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
from kinecho.devices.inputs.rokoko.server import EmulatedGloves
from kinecho.devices.inputs.rokoko.wearer import Wearer
from kinecho.episodes import schema
from kinecho.episodes.writer import EpisodeWriter, Header, TakeInfo
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.samples import SIDES, Action, Event
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.teleop.calibrate import run_wizard
from kinecho.teleop.clocks import simulated_ticks

TICKS, BLOCK = 6000, 100


def main():
    use_one_core()
    rig, wearer, ticks = Rig.load("nero-revo2"), Wearer(), simulated_ticks(0.02)
    wearer.act = itertools.chain(calibrate(wearer), perform("sway", wearer, SIDES))
    source = EmulatedGloves(Emulator(wearer, Conditions(flip="left")))
    setup = Setup(rig, source.spec, run_wizard(Wizard("benchmark"), source, ticks, lambda _: None).calibration)
    setup.warm_up()
    inputs = [(now_ns, source.poll(now_ns)[0]) for now_ns in itertools.islice(ticks, TICKS)]
    controller, state = setup.controller(rig.home), RobotState(rig.home)
    info = TakeInfo(rig="", operator="", task="", source="", scripted=True, period_s=0.02)
    writer = EpisodeWriter(io.BytesIO(), Header(info, setup.files, 0, 0), rig.assembly)

    arm = rig.assembly.parts["right_arm"]
    peer = mink.Configuration(arm.model.description.spec().compile(), rig.home[rig.assembly.spans["right_arm"]])
    task, limits = mink.FrameTask("link7", "body", 1.0, 0.2), [mink.ConfigurationLimit(peer.model)]

    times = {"mink step, one arm": [], "tick": [], "tick, with its record as bytes": []}
    writing, clock, events = [], time.perf_counter_ns, [Event(Action.CLUTCH)]
    for first in range(0, TICKS, BLOCK):
        records = []
        for now_ns, samples in inputs[first : first + BLOCK]:
            start = clock()
            record = controller.tick(now_ns, samples, events, state)
            middle = clock()
            schema.encode(record)
            times["tick, with its record as bytes"].append(clock() - start)
            times["tick"].append(middle - start)
            records.append(record)
            events, state = [], RobotState(record.sent)
        for record in records:
            assert all(limb.mode is Mode.FOLLOWING for limb in record.limbs)
            xyz, wxyz = arm.T_mount_base.inverse() @ record.limbs[1].target
            target = mink.SE3(np.array([*wxyz, *xyz]))
            start = clock()
            task.set_target(target)
            peer.integrate_inplace(mink.solve_ik(peer, [task], 0.02, "daqp", 1e-4, limits=limits), 0.02)
            times["mink step, one arm"].append(clock() - start)
        start = clock()
        for record in records:
            writer.write(record)
        writing.append((clock() - start) / BLOCK)
    assert np.linalg.norm(task.compute_error(peer)[:3]) < 0.001

    print_machine()
    base = np.median(times["mink step, one arm"])
    for name, values in times.items():
        median, p99 = np.percentile(values, [50, 99])
        print(f"{name:32} median {median / 1e3:6.1f} us, p99 {p99 / 1e3:6.1f} us, {median / base:.2f} x mink")
    print(f"Off the loop, writing MCAP with transforms takes {np.median(writing) / 1e3:.0f} us a tick.")


if __name__ == "__main__":
    main()
