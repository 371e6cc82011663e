"""A camera that follows the operator's upper body, from the emulator's bytes to the joints of g1-upper."""

import runpy
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from kinecho.control.interfaces import RobotState
from kinecho.control.modes import Mode
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.devices.inputs.webcam.body_emulator import BodyCamera, looking_at
from kinecho.devices.inputs.webcam.emulator import Flaws, PoseCamera, Server
from kinecho.devices.inputs.webcam.input import LandmarkInput
from kinecho.devices.inputs.webcam.upper_body import SPEC, UpperBody
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import Action, Event
from kinecho.human.video.landmarks import HIPS, OTHER_SIDE, both
from kinecho.rig.devices import build_input
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.spatial.rotations import NO_TURN
from support.bench import assert_within_limits
from support.filming import waving
from support.processes import performing, wait_for
from support.trackers import SWAY

AT_EASE, RAISED = waving(26)[[0, 25]]
HALF_TURN = (-1.0, -1.0, 1.0)


@pytest.fixture(scope="module")
def rig():
    return Rig.load("g1-upper")


class Run:
    """The rig's tick at 120 Hz, with a picture on every fourth."""

    def __init__(self, rig):
        self.rig = rig
        self.controller = Setup(rig, SPEC, Calibration.for_frame(NO_TURN, "")).controller(rig.home)
        self.camera = BodyCamera(looking_at((0.0, 0.0, 1.2), (3.0, 0.0, 1.2)), 0.001)
        self.body = UpperBody(70.0)
        self.commands = [rig.home, rig.home]

    def show(self, people, seconds, press=False):
        """Return each limb's mode at the end."""
        for tick in range(4 * round(30 * seconds)):
            now_ns = round(1e9 * len(self.commands) * self.rig.period_s)
            samples = []
            events = [Event(Action.CLUTCH)] if press and tick == 1 else []
            if tick % 4 == 0:
                reading = self.body.reading(self.camera.scene(now_ns / 1e9, people), now_ns)
                samples, events = list(reading.stamped), list(reading.events)
            record = self.controller.tick(now_ns, samples, events, RobotState(self.commands[-1]))
            self.commands.append(record.sent)
            assert_within_limits(self.commands[-3:], self.rig.limits, self.rig.period_s)
        return {limb.side: limb.mode for limb in record.limbs}

    def engaged(self):
        self.show({0: AT_EASE}, 0.7)
        assert set(self.show({0: AT_EASE}, 1.8, press=True).values()) == {Mode.FOLLOWING}
        return self

    def wrist(self, side):
        return np.array(self.rig.assembly.model.pose(self.commands[-1], f"g1/{side}_wrist_yaw_link").xyz)


@pytest.mark.slow
def test_the_robot_raises_the_same_arm_and_ignores_a_bystander_and_a_step_aside(rig):
    run = Run(rig).engaged()
    left, right = run.wrist("left"), run.wrist("right")
    for row, points in enumerate(waving(26)):
        run.show({1: RAISED + np.array([0.8, -0.7, 0.0]), 0: points + np.array([0.0, 0.01 * row, 0.0])}, 1 / 30)
    assert set(run.show({0: RAISED + np.array([0.0, 0.25, 0.0])}, 0.5).values()) == {Mode.FOLLOWING}
    wrist = both("wrist")[0]
    np.testing.assert_allclose(run.wrist("left") - left, 0.66 * (RAISED[wrist] - AT_EASE[wrist]), atol=0.04)
    assert np.abs(run.wrist("right") - right).max() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    "then",
    [
        [{}],
        [{1: RAISED}],
        [{0: RAISED + np.array([0.0, 0.6, 0.0])}],
        [{}, {0: RAISED}],
        [{0: RAISED * HALF_TURN}],
        pytest.param([{0: AT_EASE[OTHER_SIDE]}], marks=pytest.mark.exhaustive),
    ],
    ids=["nobody", "other clothes", "a twin beside", "a twin after one lost picture", "back turned", "flipped"],
)
def test_losing_or_swapping_the_operator_holds_the_robot_until_a_press(rig, then):
    run = Run(rig).engaged()
    before = len(run.commands)
    for people in then:
        run.show(people, 1 / 30)
    assert set(run.show(then[-1], 0.4).values()) == {Mode.HOLDING}
    assert set(run.show({0: RAISED}, 0.8).values()) == {Mode.HOLDING}
    assert np.ptp(run.commands[before:], axis=0).max() < 0.03
    assert set(run.show({0: RAISED}, 0.1, press=True).values()) == {Mode.FOLLOWING}


def test_a_wrist_out_of_the_picture_is_flagged_and_hidden_hips_show_no_lean():
    near = BodyCamera(looking_at((0.0, -0.35, 1.45), (1.0, -0.35, 1.45)), 0.0)
    points = RAISED.copy()
    points[HIPS, 0] -= 0.2
    points[both("elbow", "wrist")[1::2], 2] = 1.3
    body = UpperBody(70.0)
    left, right, head = [body.reading(near.scene(t_s, {0: points}), 0) for t_s in (0.0, 0.03)][1].stamped
    assert left.flags and not right.flags and "in the picture" in body.advice
    assert head.sample.pose.xyz[0] == pytest.approx(0.08, abs=0.005)


def test_a_webcam_follows_the_body_only_for_a_rig_that_has_no_use_for_hands(rig):
    assert build_input("webcam://0", rig).spec is SPEC
    assert "head" not in build_input("webcam://0?body=false", rig).spec.sides
    assert "head" not in build_input("webcam://0", Rig.load("nero-revo2")).spec.sides


@pytest.mark.slow
def test_the_emulators_stream_says_that_it_holds_a_body():
    serving = performing(Server(PoseCamera(Flaws()), 0), SWAY.in_real_time())
    with serving as server, closing(InputThread(LandmarkInput(server.address))) as source:
        wait_for(lambda: {each.side for each in source.poll(0)[0] if each.sample.pose} == {"left", "right", "head"})
        assert source.spec == SPEC and source.emulated


def test_a_frozen_cameras_repeated_picture_is_not_passed_on_as_fresh(monkeypatch):
    taken, repeated, thawed = (threading.Event() for _ in range(3))

    def reads():
        yield True, np.zeros(3)
        taken.wait()
        yield True, np.zeros(3)
        repeated.set()
        thawed.wait()
        yield True, np.ones(3)
        taken.wait()
        yield False, None

    capture = SimpleNamespace(read=reads().__next__)
    monkeypatch.setitem(sys.modules, "cv2", SimpleNamespace(VideoCapture=lambda _: capture))
    monkeypatch.setitem(sys.modules, "mediapipe", SimpleNamespace())
    worker = runpy.run_module("kinecho.devices.inputs.webcam._worker")
    pictures = (picture for _, picture, _, _ in worker["frames_of"]({"camera": "0"}))
    assert not next(pictures).any()
    taken.set()
    assert repeated.wait(5.0)
    taken.clear()
    threading.Timer(0.05, thawed.set).start()
    assert next(pictures).all()
    taken.set()
