"""Inputs together, calibrating any of them, and what comes back to the operator."""

import math
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import kinecho as api
from kinecho.base.errors import InputError
from kinecho.control.input_checks import InputChecks
from kinecho.control.interfaces import DeviceState, RobotState
from kinecho.control.modes import Mode
from kinecho.control.operator_feedback import FeedbackReporter
from kinecho.control.settings import Haptics, Safety
from kinecho.devices.inputs.combined import Combined
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
from kinecho.devices.inputs.rokoko.input import RokokoInput
from kinecho.devices.inputs.rokoko.link import SPEC as GLOVES
from kinecho.devices.inputs.rokoko.server import EmulatorServer
from kinecho.devices.inputs.rokoko.wearer import Wearer
from kinecho.devices.inputs.webcam.fusion import SPEC as CAMERA
from kinecho.episodes.reader import Episode
from kinecho.human.calibration.axes import MOVES
from kinecho.human.calibration.stored import Calibration, calibration_path
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.hand.grip import grip_keypoints
from kinecho.human.samples import (
    Action,
    HandSample,
    StampedSample,
)
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.teleop.inputs import stored_calibration
from support.bench import MS, RIGHT_ARM, RIGHT_HAND, Bench, calibration, load_rig
from support.processes import free_udp_port, kinecho, read_until, terminal, wait_for
from support.trackers import Camera, Exoskeleton, Leader, Run, WebXr, Wire, follows

PATIENT = [word for key in ("max_stall_s", "max_age_s", "max_lag_s") for word in ("--set", f"safety.{key}=1")]


def standing_in(spec):
    return SimpleNamespace(spec=spec, waiting=[], poll=None)


class Both(Wire):
    """An exoskeleton's wrist, with a camera's fingers, which see a clock of their own and can be covered."""

    period_s = 0.005

    def __init__(self, first, arm=Exoskeleton):
        self.arm, self.camera, self.covered, self.count = arm(first), Camera(first), False, 0
        self.sources = [standing_in(self.camera.spec), standing_in(self.arm.spec)]
        for source in self.sources:
            source.poll = lambda _, source=source: (source.waiting, [])
        self.combined = Combined([("webcam://#right.fingers", self.sources[0]), ("feetech://", self.sources[1])])
        self.spec = self.combined.spec

    def encode(self, moment):
        self.count += 1
        seen = self.count % 7 == 0 and not self.covered
        return seen and self.camera.encode(replace(moment, t_s=moment.t_s + 5000)), self.arm.encode(moment)

    def decode(self, packets, arrived_ns):
        for source, wire, packet in zip(self.sources, (self.camera, self.arm), packets, strict=True):
            source.waiting = wire.carry(packet, arrived_ns) if packet else []
        return self.combined.poll(arrived_ns)[0]


@pytest.mark.slow
@pytest.mark.parametrize("arm", [Exoskeleton, Leader])
def test_one_inputs_wrist_goes_with_anothers_fingers_and_losing_either_holds(arm):
    run, alone = Run(Both, arm=arm).engaged(), Run(arm).engaged()
    assert follows(run.run(1.0)) and follows(alone.run(1.0))
    np.testing.assert_allclose(np.array(run.commands)[:, RIGHT_ARM], np.array(alone.commands)[:, RIGHT_ARM], atol=5e-3)
    assert (
        np.ptp(run.commands[-85:], axis=0)[RIGHT_HAND].max()
        > 0.1
        > np.ptp(alone.commands[-50:], axis=0)[RIGHT_HAND].max()
    )
    run.wire.covered = True
    assert follows(run.run(0.16)) and (limb := run.run(0.08)[-1]).mode is Mode.HOLDING
    assert limb.explain(limb.cause).startswith("The camera. Tracking went silent")
    run.wire.covered = False
    run.run(0.2)
    assert run.tick(Action.CLUTCH).refusal and run.run(0.5) and run.tick(Action.CLUTCH).mode is Mode.FOLLOWING


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["rokoko://127.0.0.1:1", "rokoko://127.0.0.1:2"], "it gives nothing"),
        (["rokoko://127.0.0.1:1#finger"], "Did you mean 'fingers'"),
        (["rokoko://127.0.0.1:1", "clip.npz"], "cannot be combined"),
        (["webrx://"], "Did you mean 'webxr://'"),
        (["webxr://:port"], "this is no address"),
        (["webxr://:0?usbb"], "Did you mean 'usb'"),
        (["webcam://0?fov=7"], "at fov"),
        (["webcam://rtsp://camera"], "these are not cameras"),
        (["feetech:///dev/no-such-port"], "no calibration for this rig"),
    ],
)
def test_a_bad_input_is_explained(cli, inputs, message):
    code, text = cli("run", "nero-revo2", "--port", 0, *(word for name in inputs for word in ("--input", name)))
    assert code == 2 and message in text


def test_any_tracker_is_calibrated_by_the_six_moves_and_only_its_own_axes_are_turned():
    T_tracker_world, wizard, now_ns = (
        Pose((1.0, 2.0, 0.0), rot.from_rpy((0.1, 0.5, 2.0))),
        Wizard("ada", kind="camera"),
        0,
    )
    for place in [rot.ZERO] * 3 + [x for move in MOVES.values() for x in (rot.scale(move, 0.15), rot.ZERO)]:
        for _ in range(30):
            now_ns += 33 * MS
            wizard.feed(StampedSample("right", HandSample(T_tracker_world @ Pose(place)), now_ns, now_ns))
            if not wizard.step:
                wizard.press(None)
    found = wizard.outcome.calibration
    assert rot.angle_between(found.world_from_tracker_wxyz, rot.inverse(T_tracker_world.wxyz)) < 1e-6
    found.save(calibration_path("nero-revo2", "ada", "camera"))
    calibration().save(calibration_path("nero-revo2", "ada"))
    for first, expected in (("#wrist", found), ("#fingers", calibration())):
        spec = Combined([(first, standing_in(CAMERA)), ("", standing_in(GLOVES))]).spec
        known = stored_calibration(load_rig(), spec, "ada", None)
        assert (known.kind, known.down, known.hands) == (expected.kind, expected.down, calibration().hands)
        assert known.world_from_tracker_wxyz == expected.world_from_tracker_wxyz
    with pytest.raises(InputError, match="it is for a glove, not a camera"):
        stored_calibration(load_rig(), CAMERA, "ada", calibration_path("nero-revo2", "ada"))
    assert stored_calibration(load_rig(), CAMERA, "bo", None) == Calibration.for_frame(rot.NO_TURN, "bo", "camera")


def reporting(**haptics):
    bench = Bench().engage()
    reporter = FeedbackReporter(bench.controller.limbs, Haptics(**haptics))

    def feedback(*events, force_n=0.0, age_ms=0, creep=0.0):
        devices = (DeviceState("right_hand", bench.now_ns + (20 - age_ms) * MS),)
        bench.sag += creep
        forces = {"right_hand": np.array([0.0, force_n, 0.1, 0.0, 0.0])}
        bench.state = lambda: RobotState(bench.commands[-1] + bench.sag, devices=devices, forces_n=forces)
        bench.tick(*events)
        return reporter.report(bench.record, {}, False)

    return feedback


def test_touch_has_a_dead_band_and_a_cap_and_none_comes_from_an_old_reading():
    feedback = reporting(strength=0.8, dead_band_n=1.0, full_n=5.0)
    assert [feedback(force_n=force_n).touch["right"] for force_n in (0.9, 3.0, 50.0)] == [0.0, 0.4, 0.8]
    assert feedback(force_n=math.nan).touch == {}  # The unknown pad may be the one that touches.
    assert feedback(force_n=3.0, age_ms=140).touch and not feedback(force_n=3.0, age_ms=160).touch


@pytest.mark.parametrize(("trouble", "confirmed"), [({}, True), ({"age_ms": 200}, False), ({"creep": 0.002}, False)])
def test_a_stop_is_confirmed_only_by_fresh_readings_of_a_robot_that_is_still(trouble, confirmed):
    feedback = reporting()
    assert (feedback().stop, feedback(Action.STOP).stop) == ("", "braking")
    assert ("confirmed" in [feedback(**trouble).stop for _ in range(20)]) == confirmed


def test_a_gloves_ring_glows_with_touch_and_goes_out_when_the_feedback_stops():
    emulator = Emulator(Wearer(), Conditions())
    with closing(EmulatorServer(emulator)) as server, closing(InputThread(RokokoInput(str(server.address)))) as source:
        wait_for(lambda: source.poll(0)[0])

        def glows():
            source.tell(SimpleNamespace(record=SimpleNamespace(now_ns=time.monotonic_ns()), touch={"left": 1.0}))
            return emulator.sessions[0].lights == {"left": (255, 90, 0)}

        wait_for(glows)
        wait_for(lambda: emulator.sessions[0].lights == {"left": (0, 0, 0)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rig", "emulators"),
    [
        ("nero-revo2", [("servos", "feetech://?model=nero&tip=link7"), ("webcam", "--port", 0, "--depth")]),
        ("nero-revo2", [("servos", "dynamixel://?side=left&gripper=9"), ("servos", "feetech://?model=ex12")]),
        ("g1-upper", [("natnet", "--port", 0, "--local")]),
        ("no-robot", [("studio", "--port", "free")]),
    ],
    ids=["exoskeleton and camera", "leader and glove", "natnet", "studio"],
)
def test_emulators_drive_a_rig_from_the_command_line_and_the_take_replays(rig, emulators, tmp_path):
    with ExitStack() as stack:
        inputs = []
        for at, arguments in enumerate(emulators):
            arguments = [free_udp_port() if word == "free" else word for word in arguments]
            more = ["--calibration", tmp_path / f"{at}.json"] * (arguments[0] == "servos")
            inputs.append(read_until(stack.enter_context(kinecho("emulate", *arguments, *more)), "Serving").split()[-1])
        press, device = stack.enter_context(terminal())
        options = "--record", tmp_path, "--port", 0, "--set", f"input.source={inputs}", *PATIENT
        run = stack.enter_context(kinecho("run", rig, *options, stdin=device))
        is_shift = rig == "no-robot"
        read_until(run, "Keys: " if is_shift else "right: Engage to make")
        press("" if is_shift else " \n")
        time.sleep(3.0)
        press("s")
        read_until(run, "Saved")
    ticks = list(Episode(take := tmp_path / "episode_00001.mcap").ticks())
    assert (is_shift or follows(ticks[-1].limbs)) and api.replay(take).identical
    used = np.ptp([tick.sent for tick in ticks[len(ticks) // 2 :]], axis=0)
    assert any(tick.samples for tick in ticks) if is_shift else (used > 0.01).sum() > 6


@pytest.mark.parametrize(
    ("addresses", "mode", "touch"),
    [
        (["#head,wrist", "#fingers"], "head", True),
        (["#head", ""], "relative", True),
        (["#head,left", ""], "relative", False),
    ],
)
def test_places_are_compared_only_within_one_device(addresses, mode, touch):
    spec = Combined([(address, standing_in(WebXr.spec)) for address in addresses]).spec
    mapping = Setup(Rig.load("g1-upper"), spec, calibration()).mapping
    assert (mapping.mode, mapping.touch) == (mode, touch)


def test_a_trigger_at_rest_is_not_frozen_and_an_early_slow_round_trip_is_forgotten():
    intake = InputChecks(WebXr.spec.taking(motion=False), Safety(), None)

    def take(step, x, transit_ms=1):
        sample = HandSample(Pose((x, 0.0, 1.0)), grip_keypoints("right", 0.5))
        now_ns = step * 10 * MS
        return intake.take(StampedSample("right", sample, now_ns, now_ns, transit_ns=transit_ms * MS), now_ns, [])

    assert [take(0, 0.1, 150), take(1, 0.2), take(2, 0.3), take(3, 0.3)] == ["stale", "", "", "frozen"]
    assert intake.captured_ns == 19 * MS
