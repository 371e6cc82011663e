"""Keys do what they say, and a stray one does no harm: in Chromium, and in a terminal."""

import os
import pty
import termios
import time
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from kinecho.control.modes import Mode
from kinecho.human.samples import Action, Event
from kinecho.ui.operator.keys import REPEAT_S, bind
from kinecho.ui.terminal.keyboard import keyboard
from support.browser import WITHOUT_3D, browser_page
from support.pages import Served, serving
from support.processes import kinecho, read_until, wait_for
from support.recordings import save_track, track_rows

MARK = "reconfigure"
"""What `c` asks for. It does nothing here, and shows that the presses before it have arrived."""


class Operator:
    """At the page, with every press counted as in time however busy the machine is."""

    def __init__(self, page, served):
        self.page, self.served = page, served
        page.add_init_script(WITHOUT_3D)
        page.goto(served.page.address)
        self.sees("right paused")

    def sees(self, text):
        wait_for(lambda: text.lower() in " ".join(self.page.inner_text("body").lower().split()), 30)

    def given(self, text, *actions):
        """Bring the run to a state, without the page."""
        for action in actions:
            self.served.loop.post(Event(action))
        self.sees(text)

    def given_following(self):
        since_ns = self.served.bench.now_ns
        wait_for(lambda: self.served.bench.now_ns - since_ns > 600_000_000, 30)  # Or it may be refused as too soon.
        self.given("right following", Action.CLUTCH)
        wait_for(lambda: self.served.bench.now_ns - since_ns > 1_000_000_000, 30)

    def presses(self, *keys):
        """Return the actions that reach the loop."""
        self.page.wait_for_timeout(1000 * REPEAT_S + 100)
        self.served.actions.clear()
        for key in (*keys, "c"):
            self.page.keyboard.press(key)
        wait_for(lambda: MARK in self.served.actions, 30)
        return self.served.actions[: self.served.actions.index(MARK)]

    def tabs_to(self, selector):
        for _ in range(30):
            self.page.keyboard.press("Tab")
            if self.page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab never reaches {selector}.")


@pytest.fixture
def operator(tmp_path, monkeypatch, request):
    monkeypatch.setattr("kinecho.ui.operator.control_socket.MAX_DELAY_S", 60.0)
    with browser_page() as page, serving(record=tmp_path, keys=bind(getattr(request, "param", []))) as served:
        yield Operator(page, served)


@pytest.mark.slow
def test_enter_and_space_press_the_focused_button(operator):
    for key, button, action in (("Enter", "#discard", "abort"), ("Space", "#failure", "failure")):
        operator.given("● Take", Action.START)
        operator.tabs_to(button)
        assert operator.presses(key) == [action]
        operator.sees("No take is running")
    operator.tabs_to("#stop")
    assert [operator.presses(key) for key in ("Enter", "Space", "Space")] == [["stop"]] * 3
    assert operator.page.inner_text("#stop kbd") == "Space or Enter or Esc"
    assert operator.page.inner_text("#clutch kbd") == ""


@pytest.mark.slow
def test_space_halts_a_moving_robot_whatever_has_the_focus(operator):
    cases = {"[data-action=faster]": ["freeze"], "#reset": ["freeze"], "#discard": ["abort", "freeze"]}
    operator.given("● Take", Action.START)
    for button, actions in cases.items():
        operator.given_following()
        operator.tabs_to(button)
        assert operator.presses("Space") == actions
        operator.sees("right paused")
    operator.tabs_to("#start")
    assert operator.presses("Escape") == ["stop"]


@pytest.mark.slow
def test_a_click_leaves_space_as_the_clutch_but_after_stop_keys_only_stop(operator):
    for button in ("[data-action=slower]", "#reset", "#start"):
        operator.given_following()
        operator.tabs_to("#stop")
        operator.page.click(button)
        operator.page.wait_for_timeout(300)
        assert operator.presses("Space") == ["freeze"]
        operator.sees("right paused")
    operator.page.click("#stop")
    operator.sees("right stopped")
    assert [operator.presses(key) for key in ("Enter", "Space", "r")] == [["stop"], ["stop"], ["reset"]]
    operator.sees("right paused")
    assert operator.presses("Space") == ["clutch"]


@pytest.mark.slow
@pytest.mark.parametrize("operator", [["b=clutch", "enter=stop"]], indirect=True)
def test_shortcuts_and_pedals_can_always_halt_and_shortcuts_nothing_else(operator):
    operator.given("● Take", Action.START)
    operator.tabs_to("#success")
    shortcuts = [f"{modifier}+{key}" for modifier in ("Control", "Alt", "Meta") for key in "sfaqg"]
    assert operator.presses(*shortcuts) == []
    assert operator.presses("Control+Space", "Control+b", "Control+Escape") == ["freeze", "freeze", "stop"]
    assert operator.presses("Enter") == ["stop"]
    assert operator.presses("b") == ["clutch"]
    assert operator.page.locator("input:not([type=range]), textarea, select, [contenteditable]").count() == 0


@pytest.mark.slow
def test_a_held_key_presses_its_button_once(operator):
    operator.tabs_to("#start")
    operator.served.actions.clear()
    for _ in range(3):
        operator.page.keyboard.down("Enter")
        operator.sees("● Take")
        operator.page.wait_for_timeout(1000 * REPEAT_S + 100)
    operator.page.keyboard.up("Enter")
    assert operator.served.actions == ["start"]


@pytest.mark.slow
def test_q_asks_before_it_cuts_a_take_short(operator, monkeypatch):
    monkeypatch.setattr("kinecho.teleop.takes.CONFIRM_NS", 10**12, raising=False)
    operator.given("● Take", Action.START)
    assert operator.presses("q", "q") == []
    operator.sees("Take 1 is still running")
    assert "quit" in operator.presses("q")


@pytest.mark.slow
def test_the_page_shows_unknown_forces_and_a_take_that_is_not_written(operator):
    served, read = operator.served, operator.served.world.read
    forces_n = {"left_hand": np.full(5, np.nan), "right_hand": np.array([3.0, np.nan, 0.0, 0.0, 0.0])}
    served.world.read = lambda: replace(read(), forces_n=forces_n)
    operator.sees("≥ 3.0 N")
    assert operator.page.locator(".bars .unknown").count() == 6
    served.loop.recorder._create = lambda path: (path / "in no folder").open("xb")
    operator.given("NOT RECORDING Take 1: recording failed", Action.START)


@pytest.mark.slow
def test_the_page_says_when_another_window_has_the_keyboard(operator):
    operator.page.locator("#view").click()
    assert operator.presses("Escape") == ["stop"]
    assert operator.page.locator("#unfocused").is_hidden()
    operator.page.evaluate("document.hasFocus = () => false")  # A headless browser has no other window.
    operator.sees("Keys and pedals do not reach this page")


@contextmanager
def terminal(post):
    keys, device = pty.openpty()
    with os.fdopen(device) as stdin, patch("sys.stdin", stdin), keyboard(post):
        yield keys
    os.close(keys)


@pytest.mark.slow
def test_a_quit_key_asks_anew_each_time_but_a_signal_never():
    served = Served()
    served.page.close()
    served.loop.post(Event(Action.START))
    served.step()
    for _ in range(2):
        served.loop.press(Event(Action.QUIT))
        for _ in range(260):
            record = served.step()
        assert not served.loop.ending and record.limbs[0].mode is Mode.PAUSED
    assert sum("press Quit again" in text for text in served.said) == 2
    served.loop.post(Event(Action.QUIT))
    served.step()
    assert served.loop.ending


@pytest.mark.slow
def test_a_stray_q_in_the_terminal_leaves_a_take_running(tmp_path):
    keys, device = pty.openpty()
    track = save_track(tmp_path / "track.csv", track_rows(60.0))
    options = "--input", track, "--record", tmp_path, "--port", 0
    with kinecho("run", "nero-revo2", *options, stdin=device) as run:
        read_until(run, "Take 1 started")
        os.write(keys, b"qa")
        assert "(aborted)" in read_until(run, "Saved")
        os.write(keys, b"q")
        assert run.wait(60) in (0, 1)  # 1 is for a hold, which a busy machine can cause.
    os.close(keys)
    os.close(device)


def test_a_held_q_is_one_press_in_a_terminal():
    posted = []
    with terminal(posted.append) as keys:
        os.write(keys, b"qqqqc")
        wait_for(lambda: Event(Action.RECONFIGURE) in posted)
    assert [event.action for event in posted] == ["quit", MARK]


def test_pasted_text_can_only_halt_and_ctrl_s_silences_nothing():
    posted = []
    with terminal(posted.append) as keys:
        assert not termios.tcgetattr(keys)[0] & termios.IXON
        time.sleep(0.2)  # Until then, Space counts as held down from before.
        os.write(keys, b"for a quick grasp\n\x1b")
        wait_for(lambda: Event(Action.STOP) in posted)
    assert {event.action for event in posted} == {"freeze", "stop"}
