"""All of it is on loopback, without multicast, and never in a real robot's domain."""

import io
import itertools
import socket
import struct
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinecho.base.errors import InputError
from kinecho.devices.emulation import Conditions
from kinecho.devices.g1 import codec, messages
from kinecho.devices.g1 import driver as g1
from kinecho.devices.g1.codec import JOINTS
from kinecho.devices.g1.emulator import G1Emulator
from kinecho.robots.catalog import load_robot
from support.emulated import DOMAIN, connected, driver_of, emulating, feedback, serving, suffer
from support.processes import wait_for

HOME = {"left_knee_joint": 0.3, "waist_roll_joint": 0.1, "left_elbow_joint": 0.4}
Q = np.array([HOME.get(joint, 0.0) for joint in JOINTS])
ARMS = JOINTS[15:]
GOAL = Q + 0.02 * np.arange(29) * (np.arange(29) >= 15)


class Listening(G1Emulator):
    def __init__(self, **conditions):
        self.heard = []
        super().__init__(HOME, Conditions(**conditions), DOMAIN)

    def obey(self, command):
        self.heard.append(command)
        super().obey(command)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(g1, "SILENT_S", 10.0)
    monkeypatch.setattr(g1, "_COMMANDING_S", 10.0)


def driving(emulator, options=""):
    return connected(f"{emulator.address}&ramp_s=0.3{options}", JOINTS, ARMS)


def reach(driver, q):
    feedback(driver, lambda found: np.abs(found.q - q).max() < 1e-3, lambda: driver.write(q))


def crc_bit_by_bit(data):
    remainder = 0xFFFFFFFF
    for (word,) in struct.iter_unpack("<I", data):
        remainder ^= word
        for _ in range(32):
            remainder = remainder << 1 ^ (0x104C11DB7 if remainder >> 31 else 0)
    return remainder


@given(st.binary(max_size=1000))
def test_the_crc_is_that_of_long_division(data):
    data = data[: len(data) // 4 * 4]
    assert codec.crc_of_words(data) == crc_bit_by_bit(data)


def test_a_commands_crc_is_over_its_layout_in_c():
    motor = np.dtype([("mode", "u1"), ("floats", "<f4", 5), ("reserve", "<u4")], align=True)
    memory = np.zeros(1, np.dtype([("modes", "u1", 2), ("motors", motor, 35), ("rest", "<u4", 5)], align=True))
    memory["modes"], motors = (0, 5), memory["motors"][0]
    for slot in range(12, 29):
        motors[slot] = 1, (GOAL[slot], 0, 0, *((40, 1.5) if slot in (19, 20, 21, 26, 27, 28) else (80, 3))), 0
    motors["floats"][29, 0] = 0.25
    assert memory.nbytes == 1004
    assert codec.command(GOAL.tolist(), 0.25, 5).crc == crc_bit_by_bit(memory.view("u1").tobytes()[:1000])


def test_the_motors_are_in_the_order_of_the_model():
    assert tuple(load_robot("g1").joints) == JOINTS


@pytest.fixture(scope="module")
def unserved():
    with closing(G1Emulator(HOME, Conditions(), DOMAIN + 100)) as emulator:
        yield emulator


@given(st.integers(4, 1003), st.binary(min_size=1, max_size=40))
def test_a_damaged_command_is_never_obeyed(unserved, at, noise):
    data = bytearray(codec.command(GOAL.tolist(), 1.0, 5).serialize())
    good = messages.LowCmd.deserialize(bytes(data))
    data[at : at + len(noise)] = noise
    with suppress(struct.error):
        command, count = messages.LowCmd.deserialize(bytes(data)), unserved.commands
        unserved.obey(command)
        assert unserved.commands - count == (command.serialize() == good.serialize())


@given(st.binary(min_size=2088, max_size=2088))
def test_any_state_is_finite_or_a_fault(data):
    state = messages.LowState.deserialize(b"\0\1\0\0" + data)
    driver = driver_of(f"g1://lo?domain={DOMAIN}", JOINTS, ARMS)
    state.sample_info, driver._states = (
        type("Info", (), {"valid_data": True}),
        type("Reader", (), {"take": lambda _: [state]}),
    )
    found = driver.read()
    assert found.fault or np.isfinite(found.q).all()


def test_the_weight_is_ramped_in_and_out_and_only_driven_joints_move():
    with serving(Listening()) as emulator:
        with driving(emulator) as driver:
            q = feedback(driver).q
            assert not emulator.heard
            driver.start(q)
            np.testing.assert_allclose(emulator.motors.q, Q, atol=1e-6)
            elsewhere = np.where(np.arange(29) < 15, 1.0, GOAL)
            feedback(driver, lambda found: np.abs(found.q - GOAL).max() < 1e-3, lambda: driver.write(elsewhere))
        wait_for(lambda: emulator.weight == 0 and np.abs(emulator.motors.q - Q).max() < 1e-3)
    weights = [weight for weight, _ in itertools.groupby(command.motor_cmd[29].q for command in emulator.heard)]
    rise, fall = weights[: weights.index(1)], weights[weights.index(1) :]
    assert rise == sorted(rise)
    assert fall == sorted(fall, reverse=True)
    assert min(len(rise), len(fall)) > 2
    assert not any(motor.dq or motor.tau for command in emulator.heard for motor in command.motor_cmd)
    assert not any(motor.kp or motor.kd for command in emulator.heard for motor in command.motor_cmd[:12])
    assert (emulator.rejected, emulator.damped) == (0, False)


def test_arms_that_were_left_holding_are_caught_by_the_next_run():
    with serving(Listening()) as emulator:
        with driving(emulator, "&exit=hold") as driver:
            driver.start(Q)
            reach(driver, GOAL)
        assert emulator.weight == 1
        emulator.heard.clear()
        with driving(emulator, "&exit=hold&ramp_s=5") as driver:
            driver.start(feedback(driver).q)
            wait_for(lambda: emulator.weight == 1 and emulator.heard)
        assert len(emulator.heard) < 100  # The whole ramp has 250 steps.


@pytest.mark.parametrize(
    ("fault", "words"), [("motor-error", "right_elbow_joint reports error 0x200"), ("fallen", "it is not upright")]
)
def test_after_a_fault_the_arms_are_not_handed_back(fault, words):
    with serving(Listening()) as emulator:
        with driving(emulator) as driver:
            driver.start(Q)
            reach(driver, GOAL)
            suffer(emulator, fault)
            assert feedback(driver, lambda found: found.fault).fault == words
        assert (emulator.weight, emulator.damped) == (1, False)


def test_a_frozen_clock_is_silence(monkeypatch):
    with serving(Listening()) as emulator, driving(emulator) as driver:
        suffer(emulator, "frozen")
        monkeypatch.setattr(g1, "SILENT_S", 0.2)
        with pytest.raises(ConnectionError, match="stopped reporting"):
            feedback(driver, lambda _: False)


@pytest.mark.parametrize(
    ("fault", "words"), [("silent", "no G1 reports on lo"), ("debug-mode", "does not listen on rt/arm_sdk")]
)
def test_a_robot_that_is_silent_or_in_debug_mode_is_refused(monkeypatch, fault, words):
    monkeypatch.setattr(g1, "ANSWER_S", 0.1 if fault == "silent" else 1.5)
    with serving(Listening(fault=fault)) as emulator, pytest.raises(InputError, match=words), driving(emulator):
        pass


@pytest.mark.parametrize(
    ("address", "joints", "words"),
    [
        ("g1://no-such-net?domain=9", ARMS, "there is no network interface 'no-such-net'"),
        ("g1://no-such-net?domain=999", ARMS, "at domain"),
        ("g1://no-such-net?domain=9&exit=damp", ARMS, "'release' or 'hold'"),
        ("g1://no-such-net?domain=9", JOINTS, "drives left_hip_pitch_joint, and the legs are left"),
        ("g1://no-such-net?domain=9", ["joint1"], "'joint1' is none of this robot's"),
    ],
)
def test_a_bad_address_or_rig_is_explained(address, joints, words):
    with pytest.raises(InputError, match=words), connected(address, joints):
        pass


def test_on_loopback_no_socket_can_be_reached_from_elsewhere():
    def datagram_sockets():
        for path in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                found = socket.socket(fileno=int(path.name))
                if (found.family, found.type) == (socket.AF_INET, socket.SOCK_DGRAM):
                    yield found.getsockname(), found.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
                found.detach()

    before = set(datagram_sockets())
    with closing(Listening()):
        opened = set(datagram_sockets()) - before
    assert opened
    assert all(host == "127.0.0.1" or device == b"lo\0" for (host, _), device in opened)
    assert set(datagram_sockets()) == before


@pytest.mark.parametrize(("typed", "damped"), [(None, False), ("yes\n", False), ("damp\n", True)])
def test_damping_takes_its_own_command_and_word(cli, monkeypatch, typed, damped):
    monkeypatch.setattr("sys.stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: bool(typed)})(typed))
    with serving(Listening()) as emulator:
        code, output = cli("damp", emulator.address)
        assert (code, emulator.damped) == (0 if damped else 2, damped)
        assert "IT WILL COLLAPSE" in output


def test_damping_that_is_not_confirmed_by_the_robot_is_not_claimed(cli, monkeypatch):
    monkeypatch.setattr(g1, "ANSWER_S", 1.0)
    with serving(Listening(loss=1)) as emulator:
        code, output = cli("damp", emulator.address, "--yes")
    assert (code, "may or may not be damped" in output) == (2, True)
    assert "only a G1" in cli("damp", "nero://no-such-bus", "--yes")[1]


def test_between_processes_it_is_driven_and_a_kill_is_noticed(tmp_path, monkeypatch):
    with (
        emulating(tmp_path, "g1", "--domain", DOMAIN) as (process, address, status),
        connected(f"{address}&ramp_s=0.1", JOINTS, ARMS) as driver,
    ):
        driver.start(q := feedback(driver).q)
        assert q[JOINTS.index("left_elbow_joint")] == pytest.approx(0.3)
        reach(driver, q + GOAL - Q)
        wait_for(lambda: status()["weight"] == 1)
        assert (status()["powered"], status()["rejected"]) == (True, 0)
        process.kill()
        monkeypatch.setattr(g1, "SILENT_S", 0.2)
        with pytest.raises(ConnectionError, match="stopped reporting"):
            feedback(driver, lambda _: False)
