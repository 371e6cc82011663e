"""A SpaceMouse's reports, its buttons, and its two kinds of port."""

import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from kinecho.base.errors import InputError
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.devices.inputs.spacemouse import codec
from kinecho.devices.inputs.spacemouse.emulator import Server, SpaceMouse, Touch
from kinecho.devices.inputs.spacemouse.ports import UsbPort
from kinecho.drill.senders import SpaceMouseSender
from kinecho.drill.steering import SteeredTrial
from kinecho.drill.trial import holds
from kinecho.human.samples import Action, Event
from kinecho.rig.devices import build_input
from support.processes import wait_for
from support.steering import engaged, grip, subject


def after(*reports):
    state = codec.State()
    for report in reports:
        state.update(bytes.fromhex(report))
    return state


def test_reports_captured_from_a_spacenavigator_are_read():
    """From SpaceNavigator.md in AndunHH/spacemouse. The turn is of -30 counts, about the axis toward the user."""
    assert after("01 00 00 00 00 00 00", "02 00 00 e2 ff 00 00").turn == pytest.approx((30 / 350, 0, 0))
    pressed = [after(report) for report in ("03 01 00", "03 02 00", "03 03 00", "03 00 00")]
    assert [(state.left, state.right) for state in pressed] == [(1, 0), (0, 1), (1, 1), (0, 0)]


def test_old_and_new_models_give_the_same_axes_and_the_battery_is_left_out():
    right, toward, down = "5e 01", "51 ff", "46 00"  # 350, -175 and 70.
    old = after(f"01 {right} {toward} {down}", f"02 {down} {right} {toward}")
    new = after(f"01 {right} {toward} {down} {down} {right} {toward}", "17 64 01")
    assert old == new == codec.State(move=(0.5, -1.0, -0.2), turn=(-1.0, -0.2, 0.5))


@pytest.mark.parametrize(("model", "sizes"), [("navigator", [7, 7]), ("wireless", [13])])
def test_the_emulator_sends_zeros_three_times_and_is_then_silent(model, sizes):
    device = SpaceMouse(model)
    assert [len(report) for report in device.reports(Touch((0.5,) * 6))] == sizes
    assert [len(device.reports(Touch())) for _ in range(5)] == [len(sizes)] * 3 + [0] * 2


def test_silence_at_rest_holds_nothing_and_a_light_touch_moves_nothing():
    trial = engaged(sender=SpaceMouseSender)
    assert not holds(trial.run(1.0))
    trial.sender.push = (0.07, 0.07, -0.07)
    assert trial.target_moved_mm(0.3) < 0.01


def test_a_cap_that_is_off_centre_from_the_start_never_moves_the_robot():
    trial = SteeredTrial(subject("panda", SpaceMouseSender))
    trial.sender.push = (0.0, 0.5, 0.0)
    trial.run(0.1), trial.tick(Action.CLUTCH)
    assert trial.target_moved_mm(0.5) < 0.01 and not holds(trial.records[-25:])


@pytest.mark.slow
def test_a_button_grips_while_it_is_held_and_both_change_arm_without_loosening():
    trial = engaged("nero-revo2", SpaceMouseSender)
    steering = trial.sender.steering
    grip(trial, 1.0, 0.52), trial.run(0.3)
    closed = steering.hand.grip
    assert closed == pytest.approx(0.5, abs=0.05)
    for buttons, seconds in ((0b10, 0.06), (0b11, 0.3), (0b10, 0.3), (0, 0.1)):
        trial.sender.link.feed(bytes([3, buttons, 0]), trial.robots.now_ns)
        trial.run(seconds)
    assert steering.side == "left" and [hand.grip for hand in steering.hands.values()] == pytest.approx(
        [0, closed], abs=0.01
    )


def test_the_emulator_is_read_over_its_socket_and_pulling_its_plug_is_a_lost_link():
    with closing(Server(0)) as server:
        device = build_input(f"{server.address}?yaw_deg=90", subject("panda").rig)
        with closing(InputThread(device)) as source:
            reports = SpaceMouse("navigator").reports(Touch((0.0, -1.0, 0.0, 0.0, 0.0, 0.0)))
            wait_for(lambda: server.send(reports) or device._link.is_off_centre)
            np.testing.assert_allclose(device._link._command(0).move, (0.0, 1.0, 0.0), atol=1e-9)
            server.close()
            wait_for(lambda: Event(Action.LINK_LOST) in source.poll(0)[1])
    assert source.emulated


def entry(path, product=0xC635, usage=(1, 8), vendor=0x256F):
    keys = "path", "vendor_id", "product_id", "usage_page", "usage", "serial_number"
    return dict(zip(keys, (path.encode(), vendor, product, *usage, ""), strict=True))


@pytest.fixture
def plug_in(monkeypatch):
    class Device:
        def open_path(self, path):
            self.reports = [[1, 5, 0, 0, 0, 0, 0]] if path == b"live" else []

        def read(self, size, timeout_ms):
            return self.reports.pop() if self.reports else []

        def close(self):
            pass

    def plug_in(*entries):
        for module in ("hid", "hidraw"):
            monkeypatch.setitem(sys.modules, module, SimpleNamespace(enumerate=lambda: entries, device=Device))

    return plug_in


def test_a_receivers_live_slot_is_found_and_other_devices_are_left_alone(plug_in):
    mouse = entry("mouse", 0xC652, usage=(1, 2))
    plug_in(entry("empty", 0xC652), entry("live", 0xC652), mouse, entry("other", vendor=1))
    with closing(UsbPort("", "spacemouse://")) as port:
        assert [port.read(), port.read()] == [bytes([1, 5, 0, 0, 0, 0, 0]), None] and len(port._devices) == 2


@pytest.mark.parametrize(
    ("entries", "said"),
    [((), "no SpaceMouse is plugged in"), ((entry("a"), entry("b")), r"several.*spacemouse://\?path=b")],
)
def test_none_or_several_are_named(plug_in, entries, said):
    plug_in(*entries)
    with pytest.raises(InputError, match=said):
        UsbPort("", "spacemouse://")


def test_hidapi_itself_is_asked_for_a_path():
    with pytest.raises(InputError, match="no SpaceMouse is plugged in there"):
        UsbPort("no such path", "spacemouse://")
