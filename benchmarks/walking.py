"""The TWIST2 controller: on every clip, after cuts in a live stream, and how long after the person the robot moves.

For the delay, `g1-body` runs in real time, and the NatNet emulator streams a clip from a process of its own, on this
computer's clock. A delay is the shift in time that best lines up two signals: the person's hip, knee and shoulder
angles, which are measured from their points with no retargeting, and the same joints of the reference or the robot.
"""

import multiprocessing
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from _common import data_folder, print_machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kinecho.balance.learned import LearnedController
from kinecho.balance.manifest import Drift, Easing
from kinecho.balance.network import Network
from kinecho.batch.feasibility import check_feasibility
from kinecho.control.modes import Mode
from kinecho.devices.inputs.input import InputContext
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.devices.inputs.natnet.emulator import Motive, Server
from kinecho.devices.inputs.natnet.input import NatNetInput
from kinecho.human.body import frames
from kinecho.human.body.clip import POINTS, TURNS
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import SIDES, Action, Event
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.spatial.rotations import NO_TURN
from kinecho.teleop.clocks import real_ticks
from kinecho.teleop.wiring import RunOptions, build_loop
from support.walking import (
    TWIST2,
    WALK,
    body_rig,
    g1_motions,
    performance_of,
    stands_after_a_cut,
)

SECONDS, SETTLE_S = 40, 3
SHIFTS_S = np.arange(-0.2, 0.6, 0.001)


def clips(data):
    body, steered, bare = body_rig().base.body, Network(data / TWIST2), Network(data / TWIST2)
    off = Drift(position_per_s=0.0, heading_per_s=0.0)
    bare.manifest = bare.manifest.model_copy(update={"drift": off, "easing": Easing()})
    print("| Clip | Ends | Drift, m | Joint error, rad | Eased | Unsteered: ends | Drift, m |\n" + "|---" * 7 + "|")
    runs = []
    for name, motion in g1_motions(data).items():
        runs.append(
            [check_feasibility(motion, body, LearnedController(network, body), name) for network in (steered, bare)]
        )
        ends = ["upright" if run.fell_at_s is None else f"falls at {run.fell_at_s:.1f} s" for run in runs[-1]]
        figures = "{drift_m:.2f} | {joint_error_rad:.3f} | {eased_pct:.0f}%".format(**runs[-1][0].figures)
        print(f"| {name} | {ends[0]} | {figures} | {ends[1]} | {runs[-1][1].figures['drift_m']:.2f} |", flush=True)
    for name, each in zip(("Steered", "Unsteered"), zip(*runs, strict=True), strict=True):
        drifts, upright = np.array([(run.figures["drift_m"], run.fell_at_s is None) for run in each]).T
        print(
            f"{name}: {upright.sum():.0f} of {len(each)} upright. Mean final drift {drifts.mean():.2f} m, "
            f"and {np.average(drifts, weights=upright):.2f} m over the upright ones. "
            f"{sum(not run.causes for run in each)} are feasible."
        )


def stream(clip, pipe):
    """Send the address; then frames, until told to stop; then when each was sent."""
    performance, sent = performance_of(clip), []
    with closing(Server(Motive(performance.moment(0)), 0)) as server:
        pipe.send(server.address)
        for moment in performance.in_real_time():
            sent.append((time.monotonic(), moment.body))
            server.send(moment)
            if pipe.poll():
                break
    pipe.send(sent)


def swings(frame):
    """How far each thigh, shin and upper arm has swung back, with the signs of the G1's joints."""
    points, turns = frames.split(frame)
    angles = {}
    for side in SIDES:
        for top, end in (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow")):
            R_world_trunk = turns[TURNS.index("chest" if top == "shoulder" else "pelvis")]
            x, _, z = (points[POINTS.index(f"{side}_{end}")] - points[POINTS.index(f"{side}_{top}")]) @ R_world_trunk
            angles[f"{side}_{top}" + "_pitch" * (top != "knee")] = np.arctan2(-x, -z)
        angles[f"{side}_knee"] -= angles[f"{side}_hip_pitch"]
    return angles


def delay_ms(person_s, person, robot_s, robot):
    def likeness(shift_s):
        pairs = zip(person.T, robot.T, strict=True)
        return np.mean([np.corrcoef(np.interp(robot_s - shift_s, person_s, a), b)[0, 1] for a, b in pairs])

    scores = list(map(likeness, SHIFTS_S))
    return f"{1e3 * SHIFTS_S[np.argmax(scores)]:.0f} ms (correlation {max(scores):.2f})"


def live(data, clip):
    rig, (pipe, theirs), rows = body_rig(data / TWIST2), multiprocessing.Pipe(), []
    (child := multiprocessing.get_context("spawn").Process(target=stream, args=(data / clip, theirs))).start()
    with closing(InputThread(NatNetInput(pipe.recv(), InputContext(whole_body=True)))) as source:
        setup = Setup(rig, source.spec, Calibration.for_frame(NO_TURN, "benchmark"))
        world = build_world(rig, rig.home, real_time=True)
        loop = build_loop(setup, source, world, RunOptions(source_name="natnet://", say=lambda _: None))

        def watch(record):
            following = record.limbs[0].mode is Mode.FOLLOWING
            rows.append((record.now_ns / 1e9, time.monotonic(), following, record.sent, record.measured.q))
            if not following and len(rows) % 40 == 0:
                loop.post(Event(Action.CLUTCH))

        loop.watchers.append(watch)
        loop.run(islice(real_ticks(rig.period_s), round((SETTLE_S + SECONDS) / rig.period_s)))
    pipe.send("stop")
    person_s, bodies = zip(*pipe.recv(), strict=True)
    child.join()
    at_s, done_s, following, sent, measured = map(np.array, zip(*rows[-round(SECONDS / rig.period_s) :], strict=True))
    busy_ms, angles = 1e3 * (done_s - at_s), list(map(swings, bodies))
    print(
        f"{clip}, live: following on {following.mean():.1%} of ticks, and {np.mean(busy_ms < 20.0):.1%} on time. "
        "A tick with its controller and physics takes {:.1f} ms, and {:.1f} ms at the 99th percentile.".format(
            *np.percentile(busy_ms, [50, 99])
        )
    )
    for part, words in (("legs", ("hip", "knee")), ("arms", ("shoulder",))):
        names = [name for name in angles[0] if name.split("_")[1] in words]
        person, at = np.array([[x[name] for name in names] for x in angles]), [f"g1/{name}_joint" for name in names]
        to_reference, to_robot = (delay_ms(person_s, person, at_s, q[:, rig.indices(at)]) for q in (sent, measured))
        print(f"  From the person's {part} to the reference: {to_reference}. To the robot: {to_robot}.")


def main():
    data = data_folder()
    print_machine("two cores")
    for clip in (WALK, "mocap/xsens_boxing.bvh"):
        live(data, clip)
    if "--live" not in sys.argv:
        standing = sum(stands_after_a_cut(data / WALK, data / TWIST2, at_s) for at_s in np.linspace(0.3, 4.1, 20))
        print(f"Left standing after {standing} of 20 cuts in the walk, on a simulated clock.")
        clips(data)


if __name__ == "__main__":
    main()
