"""`--real`, against emulators in other processes. What a robot was told is read from the robot's own side."""

import io
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kinecho as api
from kinecho.devices.inputs.rokoko.address import Address
from kinecho.episodes.reader import Episode
from kinecho.teleop import preflight
from support.emulated import DOMAIN, emulating
from support.processes import kinecho, read_until, terminal, wait_for
from support.recordings import save_track, track_rows

EXAMPLES = Path(__file__).parents[2] / "examples"
ROBOTS = {
    f"{side}_{part}": (kind, "--side", side)
    for side in ("left", "right")
    for part, kind in (("arm", "nero"), ("hand", "revo2"))
}


def sets(**settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


PATIENT = sets(**{f"safety.{key}": 1 for key in ("max_stall_s", "max_age_s", "max_feedback_age_s", "max_lag_s")})
"""So that a busy machine causes no holds of its own."""


class Bay:
    """A process for the gloves and one for each robot, any of which can be killed and started again."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.processes, self.addresses, self.status = folder, stack, {}, {}, {}
        for name in ("gloves", *ROBOTS):
            self.start(name)

    def start(self, name):
        if name == "gloves":
            was = Address.parse(self.addresses[name]) if name in self.addresses else None
            ports = "--port", was.motion_port if was else 0, "--rcsp-port", was.command_port if was else 0
            process = self.stack.enter_context(kinecho("emulate", "rokoko", *ports, "--act", "sway", "--seed", 11))
            address = read_until(process, "rokoko://").split()[-1]
        else:
            (folder := self.folder / name).mkdir(exist_ok=True)
            emulator = emulating(folder, *ROBOTS[name], "--link", folder / "port")
            process, address, self.status[name] = self.stack.enter_context(emulator)
        self.processes[name], self.addresses[name] = process, address

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()
        self.status.pop(name, None)

    def moving(self, seconds):
        """Return the living robots whose targets change in that time."""
        before = {name: status()["target"] for name, status in self.status.items()}
        time.sleep(seconds)
        return {name for name, status in self.status.items() if status()["target"] != before[name]}

    def all_hold(self):
        wait_for(lambda: not self.moving(0.5))
        return not self.moving(0.7) and all(status()["powered"] for status in self.status.values())


@pytest.mark.slow
def test_killing_each_process_in_turn_leaves_every_robot_holding_and_the_take_readable(tmp_path, calibration_file):
    with ExitStack() as stack:
        bay, (press, device), takes = Bay(tmp_path, stack), stack.enter_context(terminal()), tmp_path / "takes"
        options = "--input", bay.addresses["gloves"], "--calibration", calibration_file, "--record", takes, "--port", 0
        devices = sets(**{f"robots.{name}.device": bay.addresses[name] for name in ROBOTS})
        run = stack.enter_context(kinecho("run", "nero-revo2", "--real", *options, *devices, *PATIENT, stdin=device))
        assert "25% of their speed" in read_until(run, "REAL ROBOTS")
        assert not bay.moving(0.5) and not any(status()["commands"] for status in bay.status.values())
        press("yes\n")
        read_until(run, "right: Engage to make")
        threading.Thread(target=run.stdout.read, daemon=True).start()
        press("\n")

        def engage():
            press("r")
            time.sleep(0.8)
            press(" ")
            return any(bay.moving(0.5) == set(ROBOTS) for _ in range(2))

        for victim in bay.processes.copy():
            wait_for(engage, 60)
            bay.kill(victim)
            assert bay.all_hold(), victim
            bay.start(victim)
            assert not bay.moving(1.5), f"{victim} came back, and something moved with no press"
        wait_for(engage, 60)
        run.send_signal(signal.SIGKILL)
        assert bay.all_hold()

    (row,) = api.report(takes)["episodes"]
    ticks = list((episode := Episode(Path(row["file"]))).ticks())
    failed = {device.robot for tick in ticks for device in tick.measured.devices if device.fault == "driver_error"}
    assert (row["outcome"], episode.info["robot"]) == ("interrupted", "real") and api.replay(row["file"]).identical
    assert failed == set(ROBOTS) and "link_lost" in row["unclean_ticks"] and {tick.pace for tick in ticks} == {0.25}


@contextmanager
def fresh_rig(folder):
    """Yield the arguments that run nero-revo2 on robots that were just switched on, and their status."""
    with emulating(folder, "rig", "nero-revo2") as (process, _, status):
        assert not any(status()["robots"][f"{side}_arm"]["powered"] for side in ("left", "right"))
        yield [*shlex.split(read_until(process, "Run: "))[2:], "--yes", "--port", 0, *PATIENT], status


@pytest.mark.slow
def test_a_real_hand_clip_on_freshly_powered_robots_gives_a_take_that_reports_and_replays(cli, data, tmp_path):
    clip = "--input", data / "hands/leap_grab_right.npz", "--set", "input.up=y"
    with fresh_rig(tmp_path) as (command, status):
        code, text = cli(*command, *clip, "--record", tmp_path / "takes")
        assert code == 0, text
        (row,) = api.report(tmp_path / "takes")["episodes"]
        ticks = list(Episode(Path(row["file"])).ticks())
        robots = status()["robots"]
    assert api.replay(row["file"]).identical
    assert not any(device.fault for tick in ticks for device in tick.measured.devices)
    assert all(robot["powered"] for robot in robots.values())
    assert robots["right_arm"]["mode"] == "move_j"

    measured = np.array([tick.measured.q for tick in ticks])
    sent = np.array([tick.sent for tick in ticks])
    left, right_arm, right_hand = slice(0, 13), slice(13, 20), slice(20, 26)
    assert np.ptp(measured[:, left], axis=0).max() < 1e-3
    assert np.ptp(measured[:, right_arm], axis=0).max() > 0.1
    assert np.ptp(measured[:, right_hand], axis=0).max() > 0.5
    assert np.median(np.abs(sent - measured)[:, right_arm].max(axis=1)) < 0.05  # A third of the lag that holds.


@pytest.mark.slow
def test_a_second_run_or_rollout_is_refused_and_the_first_take_shows_no_fault(cli, tmp_path):
    track = "--input", save_track(tmp_path / "track.csv", track_rows(60.0))
    policy = shutil.copytree(Path(__file__).parents[1] / "formats/v1/policy", tmp_path / "policy")
    with fresh_rig(tmp_path) as (command, _), kinecho(*command, *track, "--record", tmp_path / "takes") as first:
        read_until(first, "Take 1 started")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                "kinecho.policies.rollout.manifest.PolicyManifest.check_fit", lambda *_: None
            )  # It asks for a cube's pose.
            for module in ("running", "rollout"):
                patch.setattr(
                    f"kinecho.ui.terminal.{module}.messages", lambda: pytest.fail("It went on to its inputs.")
                )
            for second in ([*command, *track], ["rollout", command[1], policy, *command[2:]]):
                code, text = cli(*second)
                assert code == 2 and "another program commands it" in text
        time.sleep(0.5)
        assert first.poll() is None
        first.send_signal(signal.SIGINT)
        first.communicate()
    ticks = list(Episode(tmp_path / "takes/episode_00001.mcap").ticks())
    assert not any(device.fault for tick in ticks for device in tick.measured.devices)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    with emulating(tmp_path_factory.mktemp("arm"), "nero") as (_, address, status):
        yield SimpleNamespace(address=address, status=status)


@pytest.fixture
def track(tmp_path):
    return save_track(tmp_path / "track.csv", track_rows(1.0))


def run_one_arm(cli, track, device, *more):
    device = sets(**{"robots.arm.device": device})
    return cli("run", EXAMPLES / "one-arm.toml", "--real", "--input", track, "--port", 0, *device, *PATIENT, *more)


class Typed(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stdin", "more", "message"),
    [
        (io.StringIO("yes\n"), [], "no terminal on which to confirm"),
        (Typed("y\n"), [], "it was not confirmed"),
        (None, ["--yes", "--set", "robots.arm.ranges={joint4=[0.2, 1.5]}"], "arm/joint4: it is at 1.670, outside"),
        (None, ["--yes", "--set", "cameras.top.device=/dev/no-such-camera"], "/dev/no-such-camera cannot be read"),
        (None, ["--yes", "--fast"], "a real robot runs in real time"),
    ],
)
def test_a_start_that_is_refused_commands_nothing(cli, arm, track, monkeypatch, stdin, more, message):
    monkeypatch.setattr(sys, "stdin", stdin)
    code, text = run_one_arm(cli, track, arm.address, *more)
    time.sleep(0.3)
    assert code == 2 and message in text and arm.status()["commands"] == 0


@pytest.mark.slow
def test_esc_typed_just_after_the_confirmation_keeps_a_file_from_playing(cli, track, tmp_path, monkeypatch):
    with ExitStack() as stack:
        _, address, _ = stack.enter_context(emulating(tmp_path, "nero"))
        press, device = stack.enter_context(terminal())
        monkeypatch.setattr(sys, "stdin", stack.enter_context(open(device, closefd=False)))
        press("yes\n\x1b")
        _, text = run_one_arm(cli, track, address, "--record", tmp_path / "takes")
    assert "right: stopped" in text and "following" not in text
    ticks = list(Episode(tmp_path / "takes/episode_00001.mcap").ticks())
    assert len(ticks) > 1 and not np.ptp([tick.sent for tick in ticks], axis=0).any()


@pytest.mark.slow
def test_a_disk_with_too_little_room_is_refused(cli, arm, track, tmp_path, monkeypatch):
    monkeypatch.setattr(preflight, "MIN_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).free)
    code, text = run_one_arm(cli, track, arm.address, "--yes", "--record", tmp_path / "takes")
    assert code == 2 and "MB free" in text and arm.status()["commands"] == 0


@pytest.mark.slow
def test_silent_gloves_are_refused(cli, arm, calibration_file, monkeypatch):
    monkeypatch.setattr(preflight, "ANSWER_S", 3.0)
    with kinecho("emulate", "rokoko", "--port", 0, "--rcsp-port", 0) as process:
        gloves = read_until(process, "rokoko://").split()[-1]
        process.send_signal(signal.SIGSTOP)
        code, text = run_one_arm(cli, gloves, arm.address, "--yes", "--calibration", calibration_file)
    assert code == 2 and "nothing has been heard from the glove" in text and arm.status()["commands"] == 0


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("nerro://can0", "Did you mean 'nero://'"),
        ("nero:///dev/no-such-port?bus=slcan", "/dev/no-such-port"),
        ("nero://can0?sped=5", "Did you mean 'speed'"),
        pytest.param(f"g1://lo?domain={DOMAIN}", "joint1", id="g1"),
    ],
)
def test_a_wrong_address_is_explained(cli, track, device, message):
    code, text = run_one_arm(cli, track, device, "--yes")
    assert code == 2 and message in text and "REAL ROBOTS" not in text


def test_two_arms_cannot_share_a_bus_however_it_is_written(cli, arm, track, tmp_path):
    port = arm.address.removeprefix("nero://").partition("?")[0]
    (tmp_path / "alias").symlink_to(port)
    devices = {"left_arm": arm.address, "right_arm": f"NERO://{tmp_path}/alias?speed=10&bus=slcan"}
    settings = sets(**{f"robots.{name}.device": address for name, address in devices.items()})
    code, text = cli("run", "nero-revo2", "--real", "--yes", "--input", track, "--port", 0, *settings)
    assert code == 2 and "left_arm and right_arm are both at" in text


@pytest.mark.slow
def test_a_left_hand_plugged_in_as_the_right_is_refused(cli, tmp_path, calibration_file):
    (rig := tmp_path / "rig.toml").write_text(
        'version = 1\n[robots.hand]\nmodel = "revo2-right"\n[right.fingers]\nrobot = "hand"\n'
    )
    with emulating(tmp_path, "revo2", "--side", "left") as (_, address, status):
        options = "--input", "rokoko://127.0.0.1:1", "--calibration", calibration_file, "--port", 0
        code, text = cli("run", rig, "--real", "--yes", *options, *sets(**{"robots.hand.device": address}))
        assert code == 2 and "left hand" in text and status()["commands"] == 0


@pytest.mark.slow
def test_another_packages_driver_is_found_by_its_entry_point_and_follows_a_track(cli, track, tmp_path, monkeypatch):
    example = EXAMPLES / "own-robot"
    points = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"]["kinecho.drivers"]
    (info := tmp_path / "acme_arm-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-arm\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[kinecho.drivers]\nacme = {points['acme']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(example)
    with subprocess.Popen([sys.executable, example / "pretend.py", "0"], stdout=subprocess.PIPE, text=True) as robot:
        try:
            address = read_until(robot, "acme://").split()[-1]
            code, text = run_one_arm(cli, track, address, "--yes", "--record", tmp_path / "takes")
        finally:
            robot.kill()
    ticks = list(Episode(tmp_path / "takes/episode_00001.mcap").ticks())
    measured = np.array([tick.measured.q for tick in ticks])
    assert code == 0 and np.ptp(measured, axis=0).max() > 0.1, text
    np.testing.assert_allclose(measured[0], np.radians([0, 17, 0, 80, 0, 0, 0]), atol=0.05)
    np.testing.assert_allclose(measured[-1], ticks[-1].sent, atol=0.1)
