"""Recording a shift with emulated gloves, on a simulated clock."""

import errno
import itertools

import numpy as np
import pytest

import kinecho
from kinecho.base.errors import InputError
from kinecho.batch.recordings import read_work
from kinecho.control.input_spec import InputSpec
from kinecho.control.modes import Mode
from kinecho.devices.inputs.rokoko.acts import sway
from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
from kinecho.devices.inputs.rokoko.server import EmulatedGloves
from kinecho.devices.inputs.rokoko.wearer import Wearer
from kinecho.episodes.analysis.verdict import judge
from kinecho.episodes.reader import Episode
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import SIDES, Action, Event, HandSample, StampedSample
from kinecho.human.work.cutting import cut
from kinecho.rig.cameras import open_cameras
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.teleop import shift
from support.bench import calibration
from support.cameras import pixels
from support.exports import time_shown
from support.shifts import Tracker, shift_loop, still, strokes, ticks


def gloves_loop(folder, conditions=None, **options):
    wearer = Wearer()
    wearer.act = sway(wearer, "right")
    emulator = Emulator(wearer, conditions or Conditions(), seed=1)
    T_world_coil = emulator.T_world_coil
    down = rot.rotate(T_world_coil.inverse().wxyz, (0.0, 0.0, -1.0))
    known = calibration(T_world_coil.wxyz).model_copy(update={"down": down})
    return shift_loop(folder, EmulatedGloves(emulator), known, **options), wearer, T_world_coil


def tick_times(paths):
    return [tick.now_ns for path in paths for tick in Episode(path).ticks()]


@pytest.mark.slow
def test_it_starts_by_itself_and_outlasts_every_button_dropout_and_flip(tmp_path):
    loop, wearer, T_world_coil = gloves_loop(tmp_path, Conditions(dropout_s=0.2, flip="random"), filmed=True)
    presses = itertools.cycle(["SinglePress", "DoublePress", "LongPress"])
    true = []
    for count, now_ns in enumerate(ticks(0, 11)):
        if count % 25 == 5:
            wearer.press("right", next(presses))
        assert all(limb.mode is Mode.PAUSED for limb in loop.step(now_ns).limbs)
        hub = wearer.hands["right"].pose
        true.append(wearer.keypoints("right") @ rot.to_matrix(hub.wxyz).T + hub.xyz - T_world_coil.xyz)
    loop.post(Event(Action.QUIT))
    loop.run(ticks(11, 12))
    (saved,) = loop.recorder.saved
    assert (saved.outcome, saved.verdict.keep, loop.held) == ("unlabelled", True, False)
    assert kinecho.replay(saved.path).identical

    recording = read_work(saved.path)
    hand = recording.hands["right"].at(np.arange(len(true)) / 50)
    assert 0.94 < hand.tracked.mean() < 0.98
    errors_m = np.linalg.norm(hand.room_keypoints() - true, axis=2)[hand.tracked]
    assert errors_m[:, [0, 5, 17]].max() < 0.01 and errors_m[:, 8::4].max() < 0.02  # A typical hand fills in the rest.
    cutting = cut(recording)
    assert cutting.cycles[0].end_s < 5.0 < cutting.cycles[-1].start_s and cutting.lost_s()["dropout"] < 0.55
    pictures = list(recording.between(6.0, 7.0).pictures.between(6.0, 7.0))
    assert len(pictures) == 26 and all(time_shown(pixels(x.jpeg)) == pytest.approx(x.t_s) for x in pictures)


@pytest.mark.slow
def test_a_kill_loses_only_the_last_tenth_of_a_second(tmp_path):
    loop, _, _ = gloves_loop(tmp_path / "takes")
    for now_ns in ticks(0, 2):
        loop.step(now_ns)
    (killed := tmp_path / "killed.mcap").write_bytes(loop.recorder.paths[0].read_bytes())
    loop.close()
    recording = read_work(killed)
    assert recording.end_s > 1.85 and recording.outcome == "unlabelled" and judge(Episode(killed)).keep


def test_the_next_file_begins_at_a_rest_or_at_a_key_and_no_tick_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(shift, "FILE_NS", 500_000_000)
    monkeypatch.setattr(shift, "_REST_NS", 400_000_000)
    monkeypatch.setattr(shift, "_REST_M", 0.005)
    loop, wearer, _ = gloves_loop(tmp_path)
    wearer.act = wearer.move("right", 1.0, wearer.hands["right"].pose._replace(xyz=(0.0, -0.2, 0.2)))
    for now_ns in ticks(0, 1.8):
        if now_ns == 1_700_000_000:
            loop.press(Event(Action.SUCCESS))
        loop.step(now_ns)
    loop.close()
    assert [saved.outcome for saved in loop.recorder.saved] == ["unlabelled", "success", "unlabelled"]
    assert tick_times(loop.recorder.paths) == list(ticks(0, 1.8))
    assert 1.2 < read_work(loop.recorder.paths[0]).end_s < 1.7


def test_after_the_disk_has_failed_recording_goes_on_in_a_new_file(tmp_path):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    loop, _, _ = gloves_loop(tmp_path)
    create, loop.recorder._create = loop.recorder._create, full
    for now_ns in ticks(0, 1.5):
        loop.step(now_ns)
        loop.recorder._create = create
    loop.close()
    assert loop.recorder.failures == 1 and tick_times(loop.recorder.paths) == list(ticks(1, 1.5))


def test_a_hand_that_is_never_tracked_spoils_no_tick(tmp_path):
    class OneOfTwo(Tracker):
        spec = InputSpec(dict.fromkeys(SIDES, HandSample), palm_wxyz=rot.NO_TURN)

        def poll(self, now_ns):
            samples, events = super().poll(now_ns)
            return [*samples, StampedSample("left", HandSample(Pose((np.nan,) * 3)), now_ns, now_ns)], events

    tracker = OneOfTwo(strokes(still(0), (0.6, 0.1, 0, 0.2, 0.2), rate_hz=50))
    loop = shift_loop(tmp_path, tracker, Calibration.for_frame(rot.NO_TURN, "ada", tracker.spec.name))
    loop.run(ticks(0, 0.5))
    assert kinecho.report(tmp_path)["total"]["clean_tick_pct"] == 100.0


def test_with_no_robot_a_camera_is_the_real_one(monkeypatch):
    monkeypatch.setattr("kinecho.devices.cameras.usb.UsbCamera.__init__", lambda *_: None)
    rig = Rig.load("no-robot", ["cameras.top.device=/dev/video0"])
    (camera,) = open_cameras(rig, build_world(rig, rig.home), fast=False)
    assert type(camera).__name__ == "UsbCamera"


def test_a_robot_is_never_run_as_a_shift():
    with pytest.raises(InputError, match="needs a clutch"):
        kinecho.Session("so101", input="clip.npz", shift=True)
