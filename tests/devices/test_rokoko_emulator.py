"""The emulator's bytes, and the driver over real loopback sockets."""

import itertools
import socket
import time
from contextlib import closing

import numpy as np
import pytest

from kinecho.base.errors import InputError
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.devices.inputs.rokoko import lights, rgmp
from kinecho.devices.inputs.rokoko.acts import perform
from kinecho.devices.inputs.rokoko.address import Address
from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
from kinecho.devices.inputs.rokoko.input import _CALIBRATION_LIGHTS, RokokoInput
from kinecho.devices.inputs.rokoko.server import EmulatedGloves, EmulatorServer
from kinecho.devices.inputs.rokoko.wearer import Wearer
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.samples import SIDES, Action, Event, Flag
from kinecho.teleop.calibrate import run_wizard
from kinecho.teleop.clocks import simulated_ticks
from support.processes import wait_for


def emulator(seed=0, **conditions):
    return Emulator(Wearer(seed), Conditions(**conditions), seed)


def listen(seconds, side="right", **conditions):
    source = EmulatedGloves(emulator(**conditions))
    return [s for tick in range(round(50 * seconds)) for s in source.poll(tick * 20_000_000)[0] if s.side == side]


def test_groups_have_the_real_sizes_with_streams_and_bits_shuffled():
    groups = [d.groups for seed in (0, 1) for d in rgmp.Decoder().feed(emulator(seed).definitions())]
    assert {tuple((g.name, len(g.streams), g.layout.size) for g in pair) for pair in groups} == {
        (("default", 31, 416), ("emf_only", 18, 216))
    }
    assert len({tuple(pair[0].streams) for pair in groups}) == 4
    coil = rgmp.StreamKey("STATUS_FLAGS", "arm_sensor", "coil_pro")
    assert len({tuple(sorted(pair[0].streams[coil].bits.items())) for pair in groups}) == 4


def test_nothing_streams_without_a_subscription():
    unheard = emulator()
    unheard.open_session()
    assert unheard.step() == b""


def test_each_glove_has_its_own_clock_at_83_hz():
    left, right = ([sample.device_ns for sample in listen(0.2, side)] for side in ("left", "right"))
    assert set(np.diff(left)) == {12_000_000} and abs(left[0] - right[0]) > 10**9


@pytest.mark.slow
def test_each_way_to_misbehave_shows_in_the_samples():
    clean = listen(5.5)
    assert not any(sample.flags for sample in clean)
    assert len(listen(5.5, loss=0.2)) / len(clean) == pytest.approx(0.8, abs=0.05)
    assert np.diff([s.device_ns for s in listen(5.5, dropout_s=0.5)]).max() / 1e9 == pytest.approx(0.5, abs=0.025)
    assert np.mean([Flag.SATURATED in s.flags for s in listen(3, saturation=0.3)]) == pytest.approx(0.3, abs=0.08)
    assert np.std([s.sample.pose.xyz for s in listen(3, noise_mm=10)], axis=0) == pytest.approx(
        [0.0141] * 3, rel=0.15
    )  # The hub is found through two noisy poses.


def test_a_glove_can_be_flipped_and_saturated():
    assert all(Flag.SATURATED in sample.flags for sample in listen(0.2, distance_m=0.2))
    for side, signs in (("right", (-1, -1, 1)), ("left", (1, 1, 1))):
        flipped, straight = listen(0.1, side, flip="right")[0], listen(0.1, side)[0]
        np.testing.assert_allclose(
            [flipped.sample.pose.xyz, flipped.sample.down],
            np.multiply([straight.sample.pose.xyz, straight.sample.down], signs),
            atol=5e-3,
        )


class Heard:
    def __init__(self, source):
        self.source, self.sides, self.events = source, set(), []

    def poll(self):
        samples, events = self.source.poll(time.monotonic_ns())
        self.sides |= {sample.side for sample in samples}
        self.events += events
        return self


@pytest.mark.slow
def test_the_driver_subscribes_hears_buttons_and_outlasts_garbage_and_a_restart():
    gloves = emulator()
    with closing(EmulatorServer(gloves)) as server, closing(InputThread(RokokoInput(str(server.address)))) as source:
        heard, address = Heard(source), server.address
        wait_for(lambda: heard.poll().sides == {"left", "right"})
        gloves.wearer.press("left")
        assert wait_for(lambda: heard.poll().events) == [Event(Action.CLUTCH, "left")]

        frames, step = [b"\xff" * 64], gloves.step
        gloves.step = lambda: frames.pop() if frames else step()
        wait_for(lambda: Event(Action.LINK_LOST) in heard.poll().events)
        wait_for(lambda: Heard(source).poll().sides)

        server.close()
        wait_for(lambda: "does not answer" in source.status)
        source.poll(0)
        with closing(EmulatorServer(emulator(seed=1), address.motion_port, address.command_port)):
            wait_for(lambda: Heard(source).poll().sides)
            wait_for(lambda: not source.status)


def test_a_socket_that_stays_open_and_silent_is_reconnected(monkeypatch):
    monkeypatch.setattr("kinecho.devices.inputs.rokoko.input.SILENCE_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        with closing(InputThread(RokokoInput(str(Address("127.0.0.1", port, port))))) as source:
            wait_for(lambda: Heard(source).poll().events)
            wait_for(lambda: "no glove is connected" in source.status)


def test_a_port_in_use_is_named():
    with closing(EmulatorServer(emulator())) as server, pytest.raises(InputError, match=r"port \d+.*in use"):
        EmulatorServer(emulator(), 0, server.address.command_port)


def test_addresses():
    assert Address.parse("rokoko") == Address.parse("rokoko://127.0.0.1") == Address("127.0.0.1", 12276, 45451)
    assert Address.parse(str(Address("::1", 5, 6, 7))) == Address("::1", 5, 6, 7)
    assert Address.parse("rokoko://127.0.0.1?solver").solver_port == 12277
    for text in (
        "rokoko://localhost:port",
        "rokoko://localhost?rscp=1",
        "rokoko://localhost?rcsp=99999",
        "rokoko://a..b",
    ):
        with pytest.raises(InputError, match="rokoko://HOST"):
            Address.parse(text)


def fresh_emulator():
    """As `kinecho emulate rokoko` starts it."""
    wearer = Wearer()
    wearer.act = perform("calibrate", wearer, SIDES)
    return Emulator(wearer, Conditions())


def test_a_fresh_emulator_moves_but_presses_nothing():
    source = EmulatedGloves(fresh_emulator())
    samples, events = zip(*(source.poll(tick * 100_000_000) for tick in range(15)), strict=True)
    assert not any(events) and np.ptp([x.sample.pose.xyz for some in samples for x in some[:1]], axis=0).max() > 0.01


@pytest.mark.slow
def test_it_serves_one_calibration_after_another_and_another_client_hears_none_of_their_presses():
    shared = fresh_emulator()
    source = EmulatedGloves(shared)
    bystander = shared.open_session()
    bystander.listening = {glove.device_id for glove in shared._gloves}
    ticks = simulated_ticks(0.02)

    def lit_by(wizard):
        for now_ns in ticks:
            for device_id in source._link.gloves:
                source._link.commands.light(device_id, _CALIBRATION_LIGHTS.get(wizard.phase, lights.OFF))
            yield now_ns

    for wizard in (Wizard("ada"), Wizard("grace")):
        assert run_wizard(wizard, source, itertools.islice(lit_by(wizard), 1500), lambda _: None).calibration
    assert not bystander.outbox
