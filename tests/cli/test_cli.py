"""The commands as a person runs them, over real sockets and in real child processes."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest

import kinecho as api
from kinecho.episodes.reader import Episode
from kinecho.human.calibration.stored import calibration_path
from kinecho.rig.inputs import open_recording
from kinecho.ui.operator.keys import bind
from kinecho.ui.terminal.keyboard import keyboard
from support.bench import load_rig
from support.processes import kinecho, read_until, terminal, wait_for
from support.recordings import save_clip, save_track, track_rows


@contextmanager
def gloves(*options):
    with kinecho("emulate", "rokoko", "--port", 0, "--rcsp-port", 0, *options) as process:
        yield read_until(process, "rokoko://").split()[-1]


@pytest.fixture
def calibrated(demo_folder):
    """The demo's calibration, which fits an emulator of the same seed."""
    path = calibration_path("nero-revo2", "default")
    path.parent.mkdir(parents=True)
    path.write_bytes(Episode(demo_folder / "episode_00001.mcap").files["calibration.json"])
    return "--seed", 11


def teleoperate(address, folder, *more, **options):
    patient = "--set", "safety.max_stall_s=1", "--set", "safety.max_age_s=1"
    return kinecho("run", "nero-revo2", "--input", address, "--record", folder, "--port", 0, *patient, *more, **options)


def outcomes(folder):
    return [row["outcome"] for row in api.report(folder)["episodes"]]


@pytest.mark.slow
def test_calibrate_stores_what_run_needs_and_a_failure_keeps_it(cli):
    path = calibration_path("nero-revo2", "Ada L")
    with gloves("--flip", "left") as address:
        code, text = cli("run", "nero-revo2", "--input", address, "--operator", "Ada L")
        assert code == 2 and "kinecho calibrate nero-revo2 --operator 'Ada L'" in text and "--calibrate" in text
        code, text = cli("calibrate", "nero-revo2", "--input", address, "--operator", "Ada L")
        assert code == 0 and "tilted by 30 degrees" in text
    stored = path.read_bytes()
    with gloves("--tilt-deg", 0) as address:
        code, text = cli("calibrate", "nero-revo2", "--input", address, "--operator", "Ada L")
        assert code == 1 and "Tilt it" in text and path.read_bytes() == stored


@pytest.mark.slow
def test_a_kill_in_mid_take_loses_under_250_ms_and_the_next_run_carries_on(tmp_path, calibrated):
    with gloves("--act", "takes", *calibrated) as address, teleoperate(address, tmp_path) as run:
        read_until(run, "Take 1 started")
        time.sleep(1.5)
        killed_ns = time.monotonic_ns()
        run.send_signal(signal.SIGKILL)
    first = tmp_path / "episode_00001.mcap"
    left = first.read_bytes()
    assert killed_ns - list(Episode(first).ticks())[-1].now_ns < 250e6 and api.replay(first).identical

    with gloves("--act", "takes", *calibrated) as address, teleoperate(address, tmp_path) as run:
        read_until(run, "Take 3 started")
        time.sleep(0.3)
        run.send_signal(signal.SIGINT)
        assert run.wait(30) == 0
    assert outcomes(tmp_path) == ["interrupted", "success", "interrupted"] and first.read_bytes() == left
    assert all(api.replay(path).identical for path in tmp_path.glob("*.mcap"))


@pytest.mark.slow
def test_the_keyboard_engages_labels_stops_and_quits(tmp_path, calibrated):
    keys, device = pty.openpty()
    with gloves("--act", "sway", *calibrated) as address, teleoperate(address, tmp_path, stdin=device) as run:
        read_until(run, "right: Engage to make")
        script = [(b" ", "right: following"), (b"\x1b[A", "right: stopped"), (b"r", "right: paused")]
        for label, outcome in ((b"s", "success"), (b"F", "failure"), (b"a", "aborted")):
            script += [(b"\n", "started"), (label, outcome)]
        for key, answer in script:
            os.write(keys, key)
            read_until(run, answer)
            time.sleep(0.25)
        for key, answer in ((b" ", "right: following"), (b" ", "right: paused")):
            os.write(keys, key)
            read_until(run, answer)
            time.sleep(0.3)
        os.write(keys, b" ")  # As if still held down since the freeze.
        time.sleep(0.2)
        os.write(keys, b"q")
        assert "following" not in run.stdout.read()
        assert run.wait(30) == 0
    os.close(keys)
    os.close(device)
    assert outcomes(tmp_path) == ["success", "failure", "aborted"]
    assert all(row["scripted"] for row in api.report(tmp_path)["episodes"])  # The gloves say that they are emulated.


@pytest.mark.slow
def test_a_pedal_engages_once_however_long_it_is_held():
    keys, device = pty.openpty()
    posted = []
    with (
        os.fdopen(device) as stdin,
        patch("sys.stdin", stdin),
        keyboard(posted.append, bind(["PageDown=clutch", "b=discard"])),
    ):
        time.sleep(0.5)
        os.write(keys, b"\x1b[6~" * 4 + b"BB\x1b[5~")
        wait_for(lambda: len(posted) >= 6)
    os.close(keys)
    assert [event.action for event in posted] == ["clutch", "freeze", "freeze", "freeze", "abort", "stop"]


def test_of_the_keys_typed_during_start_up_only_a_stop_counts(monkeypatch):
    posted = []
    with terminal() as (press, device), os.fdopen(os.dup(device)) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        press(" g\n\x1b")
        time.sleep(0.05)  # The terminal takes keys in on a thread of the kernel's.
        with keyboard(posted.append):
            assert [event.action for event in posted] == ["stop"]


@pytest.mark.slow
def test_help_does_not_wait_for_the_solver_or_the_simulator():
    heavy = "{'numba', 'mujoco', 'trimesh'} & set(sys.modules)"
    script = f"import sys; from kinecho.cli import main; main(['run', '--help']); sys.exit(len({heavy}))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "--record" in done.stdout


def test_a_wrist_track_keeps_the_table_and_chooses_no_start_for_a_real_robot(tmp_path):
    track, rig = save_track(tmp_path / "track.csv", track_rows(1.0)), load_rig()
    simulated, real = open_recording(track, rig), open_recording(track, rig, real=True)
    assert simulated.rig.config.scene.task == "none" and (simulated.start != rig.home).any()
    assert real.rig.config.scene == rig.config.scene and (real.start == rig.home).all()
    assert "relative to where the arm is" in real.notes[0]


@pytest.mark.slow
def test_losing_the_gloves_in_mid_take_holds_and_says_why(tmp_path, calibrated):
    with kinecho("emulate", "rokoko", "--port", 0, "--rcsp-port", 0, "--act", "takes", *calibrated) as emulator:
        address = read_until(emulator, "rokoko://").split()[-1]
        with teleoperate(address, tmp_path) as run:
            read_until(run, "Take 1 started")
            emulator.kill()
            assert "connection to the tracker was lost" in read_until(run, "right: holding")
            wait_for(lambda: "link_lost" in api.report(tmp_path)["episodes"][0]["unclean_ticks"])


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nero"], "Use one of: g1-body, g1-upper, nero-revo2"),
        (["run", "nero-revo2", "--input", "gone.npz"], "gone.npz: cannot be read"),
        (["run", "nero-revo2", "--input", "clip.pdf"], "no kind of input"),
        (["run", "nero-revo2", "--input", "manus://127.0.0.1"], "no device called 'manus'"),
        (["run", "nero-revo2", "--fast"], "a device runs in real time"),
        (["run", "nero-revo2", "--calibration", "clip.npz"], "clip.npz: this is not a text file"),
        (["run", "nero-revo2", "--input", "clip.npz", "--record", "clip.npz/takes"], "cannot be written here"),
        (["run", "nero-revo2", "--input", "clip.npz", "--set", "input.forward=z"], "along the up axis"),
        (["run", "nero-revo2", "--input", "clip.npz", "--calibrate"], "only a device needs calibrating"),
        (["run", "nero-revo2", "--goal", "5"], "Add --record"),
        (["run", "nero-revo2", "--pedal", "esc=clutch"], "Esc always stops"),
        (["run", "nero-revo2", "--pedal", "clutch"], "Write KEY=ACTION"),
        (["run", "nero-revo2", "--pedal", "b=cluch"], "Did you mean 'clutch'"),
        (["run", "nero-revo2", "--input", "clip.npz", "--host", "127.0.0.1:80"], "is no IP address"),
        (["run", "nero-revo2", "--speed", "9"], "--speed"),
        (["run", "nero-revo2", "--operator", "a\x07"], "printable"),
        (["report", "x" * 300], "too long"),
        (["replay", "clip.npz"], "not an MCAP file"),
        (["demo", "--episodes", "0"], "--episodes"),
        (["emulate", "rokoko", "--loss", "10"], "at loss"),
    ],
)
def test_bad_input_exits_with_2_and_no_traceback(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    save_clip(tmp_path / "clip.npz", velocity=(0.01, 0.0, 0.0))
    code, text = cli(*arguments)
    assert code == 2 and message in text and "Traceback" not in text


@pytest.mark.slow
def test_the_hand_solvers_fingers_drive_the_default_method(tmp_path, calibrated):
    with kinecho("emulate", "rokoko", "--port", 0, "--rcsp-port", 0, "--act", "takes", *calibrated) as emulator:
        with teleoperate(read_until(emulator, "solver=").split()[-1], tmp_path) as run:
            read_until(run, "Saved")
        ticks = list(Episode(path := tmp_path / "episode_00001.mcap").ticks())
    fed = [
        (s.sample.keypoints, tick.measured.q[23])
        for tick in ticks
        for s in tick.samples
        if s.side == "right" and not s.flags
    ]
    reach, middle_finger = [np.linalg.norm(points[12] - points[0]) for points, _ in fed], [q for _, q in fed]
    assert np.ptp(middle_finger) > 0.2 and np.corrcoef(reach, middle_finger)[0, 1] < -0.9
    assert b'"lengths"' in Episode(path).files["state.json"] and api.replay(path).identical
