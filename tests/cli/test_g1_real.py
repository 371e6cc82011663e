"""`kinecho run g1-upper --real`, against the sagging emulator. What the robot did is read from its own side."""

import signal
import threading
from collections import deque
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from scipy.spatial import KDTree

from kinecho.devices.robots.g1.codec import JOINTS
from kinecho.episodes.reader import Episode
from kinecho.rig.rig import Rig
from support.emulated import serving, suffer
from support.g1 import Listening
from support.processes import kinecho, read_until, terminal, wait_for
from support.skeletons import SIDES, Take, turn, walker

pytestmark = pytest.mark.slow

WRISTS = [f"g1/{side}_wrist_yaw_link" for side in SIDES]
WAIST_PITCH = JOINTS.index("waist_pitch_joint")
PATIENT = [f"--set=safety.{key}=1" for key in ("max_stall_s", "max_age_s", "max_feedback_age_s")]
"""So that a busy machine causes no holds of its own. The limits on lag are the usual ones."""


def lean_and_reach(path, seconds):
    """Save a person who leans and raises both arms straight ahead in three seconds, and then stays so."""
    still = walker(seconds).frames([0] * round(30 * seconds))
    share = np.sin(np.pi / 2 * np.clip((np.arange(round(30 * seconds)) / 30 - 0.5) / 3, 0, 1)) ** 2
    p, R = dict(still.p), dict(still.R)
    bends_deg = {"spine": 19, "left_shoulder": -109, "right_shoulder": -109}
    for name, parent in still.parents.items():
        if parent is not None:
            p[name] = p[parent] + R[parent] @ (still.p[name][0] - still.p[parent][0])
            R[name] = R[parent] @ turn("y", share * bends_deg.get(name, 0))
    return Take(still.parents, p, R, still.fps).save(path)


@pytest.fixture(scope="module")
def rig():
    return Rig.load("g1-upper")


@pytest.fixture
def robot(rig):
    with serving(Listening(dict(zip(JOINTS, rig.home, strict=True)))) as emulator:
        emulator.heard = deque(maxlen=1)  # Collecting garbage among thousands of commands would stall it.
        yield emulator


@contextmanager
def running(robot, clip, *more, **options):
    settings = "--set", f"robots.g1.device={robot.address}", *PATIENT
    with kinecho(
        "run", "g1-upper", "--real", "--yes", "--input", clip, "--port", 0, *settings, *more, **options
    ) as run:
        yield run


def await_reach(run, robot, rig):
    """Wait until the arms are well out. Return the run's later lines, as a list that grows."""
    read_until(run, "Watch at")
    said = []
    threading.Thread(target=lambda: said.extend(run.stdout), daemon=True).start()
    with suppress(AssertionError):
        wait_for(lambda: np.abs(robot.motors.q - rig.home).max() > 0.7)
    assert np.abs(robot.motors.q - rig.home).max() > 0.7, "".join(said)
    return said


def test_it_leans_and_reaches_with_no_hold_and_its_wrists_within_25_mm(robot, rig, tmp_path):
    with running(robot, lean_and_reach(tmp_path / "reach.bvh", 7), "--record", tmp_path) as run:
        output = run.stdout.read()
        assert run.wait() == 0, output
    ticks = list(Episode(tmp_path / "episode_00001.mcap").ticks())
    assert {limb.mode for tick in ticks[:-1] for limb in tick.limbs} == {"following"}

    def wrists(q):
        return rig.assembly.model.link_poses(np.array(q), WRISTS)[:, :, 3]

    sent = np.array([wrists(tick.sent) for tick in ticks])
    measured = np.array([wrists(tick.measured.q) for tick in ticks])
    errors_mm = 1e3 * np.linalg.norm(sent - measured, axis=2).max(axis=1)
    off_path_mm = 1e3 * max(KDTree(sent[:, side]).query(measured[:, side])[0].max() for side in (0, 1))
    end = ticks[-1].sent
    shoulders = rig.assembly.model.link_poses(end, [f"g1/{side}_shoulder_roll_link" for side in SIDES])[:, :, 3]
    reach_m = (sent[-1] - shoulders)[:, 0].min()
    print(f"It leans {end[WAIST_PITCH]:.3f} rad, with its wrists {reach_m:.3f} m ahead of its shoulders.")
    print(f"Wrists: {errors_mm[-1]:.1f} mm off at rest, at most {errors_mm.max():.1f} mm behind their command,")
    print(f"and at most {off_path_mm:.1f} mm from its path.")
    assert end[WAIST_PITCH] >= 0.3
    assert reach_m > 0.33  # The arms are straight.
    assert errors_mm[-1] < 25
    assert off_path_mm < 25  # How far behind they are on that path depends on how busy this machine is.


@pytest.mark.parametrize("ending", ["the file plays out", "SIGHUP", "SIGKILL"])
def test_after_a_stop_the_end_of_the_run_moves_nothing(robot, rig, tmp_path, ending):
    clip = lean_and_reach(tmp_path / "reach.bvh", 6 if ending == "the file plays out" else 60)
    with terminal() as (press, device), running(robot, clip, stdin=device) as run:
        said = await_reach(run, robot, rig)
        press("\x1b")
        wait_for(lambda: any("Stopped" in line for line in said))
        stopped = robot.rest()
        assert run.poll() is None
        if ending != "the file plays out":
            run.send_signal(signal.Signals[ending])
        run.wait(60)
    assert robot.farthest_from(stopped) < 1e-3
    assert robot.weight == 1


def test_a_closed_terminal_leaves_the_arms_out_and_so_does_the_next_start(robot, rig, tmp_path, cli):
    clip = lean_and_reach(tmp_path / "reach.bvh", 60)
    with running(robot, clip) as run:
        await_reach(run, robot, rig)
        run.send_signal(signal.SIGHUP)
        run.wait(60)
    held = robot.rest()
    assert np.abs(held - rig.home).max() > 0.7
    assert robot.weight == 1

    with kinecho("emulate", "natnet", "--port", 0) as tracker:  # A live input waits for the clutch.
        count = robot.commands
        with running(robot, read_until(tracker, "Serving").split()[-1]) as run:
            read_until(run, "Engage to make")
    assert robot.commands > count
    assert robot.farthest_from(held) < 1e-3

    assert cli("release", robot.address, "--yes")[0] == 0
    np.testing.assert_allclose(robot.rest(), rig.home, atol=1e-3)


def test_a_second_run_is_refused_unnoticed_and_a_rival_in_mid_run_holds_the_rig(robot, rig, tmp_path):
    clip = lean_and_reach(tmp_path / "reach.bvh", 120)
    with running(robot, clip) as first:
        said = await_reach(first, robot, rig)
        with running(robot, clip) as second:
            output = second.stdout.read()
            assert (second.wait(), "another program" in output.lower()) == (2, True), output
        assert not any("another program" in line for line in said)
        suffer(robot, "gesture", after_s=robot.now_s, for_s=0.5)
        wait_for(lambda: any("another program commands it" in line for line in said))
