"""Driving from the page, in Chromium, as someone would who has no tracker."""

import itertools
import re
import socket
import threading
import time
from contextlib import ExitStack

import pytest

import kinecho as api
from kinecho.human.samples import Action, Event
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.ui.operator.keys import KEYS
from kinecho.ui.terminal.attending import Controls, attend, open_page
from kinecho.ui.terminal.offering import open_or_page
from support.browser import WITHOUT_3D, browser_page
from support.processes import kinecho, read_until

PATIENT = [word for key in ("max_stall_s", "max_age_s") for word in ("--set", f"safety.{key}=1")]
"""A busy machine is no fault."""


class Person:
    """Knows only what the page shows, and has only a mouse and keys."""

    def __init__(self, page):
        self.page = page

    def until(self, selector, text, key=None):
        """A press may be refused while the controls recover. A person would press again."""
        for attempt in range(300):
            if text in self.page.inner_text(selector):
                return
            if key and attempt % 25 == 0:
                self.page.keyboard.press(key)
            self.page.wait_for_timeout(50)
        raise AssertionError(f"{selector} never showed {text!r}, only: {self.page.inner_text(selector)}")

    def mark(self, name):
        box = self.page.evaluate(f"document.querySelector('#aim .{name}').getBoundingClientRect().toJSON()")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def height_cm(self):
        """Of the ring over the cube."""
        cm, where = re.search(r"([\d.]+) cm (below|above)", self.page.inner_text("#drive .aim")).groups()
        return float(cm) if where == "below" else -float(cm)

    def drag(self, dx, dy):
        """From the ring, and wait for the hand to come."""
        x, y = self.mark("ring")
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + dx, y + dy, steps=3)
        self.page.wait_for_timeout(120)
        self.page.wait_for_function("document.querySelector('#aim .pull').getTotalLength() < 0.5", polling=30)
        self.page.mouse.up()
        self.page.wait_for_timeout(150)

    def bring_over(self, spot, within_px):
        for _ in range(8):
            (x, y), (to_x, to_y) = self.mark("foot"), self.mark(spot)
            if abs(to_x - x) + abs(to_y - y) < within_px:
                return
            self.drag(to_x - x, to_y - y)
        raise AssertionError(f"The hand never came over the {spot}.")

    def lower_onto_the_cube(self):
        for _ in range(12):
            left_cm = self.height_cm()
            if left_cm < 0.5:
                return
            self.hold("k", 80 * left_cm + 100)
        raise AssertionError("The hand never came down.")

    def hold(self, key, ms):
        self.page.keyboard.down(key)
        self.page.wait_for_timeout(ms)
        self.page.keyboard.up(key)
        self.page.wait_for_timeout(150)


def never_late(period_ns):
    """Yield the wall clock's ticks, and make up for any that a busy machine misses, which would spoil the take."""
    for now_ns in itertools.count(time.monotonic_ns(), period_ns):
        time.sleep(max(now_ns - time.monotonic_ns(), 0) / 1e9)
        yield now_ns


@pytest.mark.slow
def test_with_no_tracker_mouse_and_keys_alone_put_the_cube_in_the_box(tmp_path):
    said = []
    with ExitStack() as stack:
        page = stack.enter_context(browser_page())
        deaf = stack.enter_context(socket.socket())
        deaf.bind(("127.0.0.1", 0))
        no_gloves = f"input.source=rokoko://127.0.0.1:{deaf.getsockname()[1]}"
        rig = Rig.load("nero-revo2", ["safety.max_age_s=1", no_gloves])
        opened = open_or_page(stack, rig.config.input.sources, rig, "someone", said.append)
        assert opened.name == "page://" and "does not answer" in said[0]
        world = build_world(rig, rig.home)
        served = stack.enter_context(open_page(Controls("127.0.0.1", 0, KEYS), rig, world, "a test"))
        session = stack.enter_context(api.Session(rig, input=opened, record=tmp_path, world=world))
        stack.enter_context(attend(session, served, "", said.append))
        (running := threading.Thread(target=session.loop.run, args=[never_late(20_000_000)])).start()
        stack.callback(running.join)
        stack.callback(session.loop.post, Event(Action.QUIT))

        page.add_init_script("Worker.prototype.postMessage = () => {}")  # The marks are read, so nothing need be drawn.
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(served.address)
        person = Person(page)
        person.until("#drive", "Press Engage")
        person.until("#drive .hint", "Drag to move", key="Space")
        if person.mark("spot")[0] < person.mark("goal")[0]:
            person.until("#drive .arm", "Left arm", key="b")
        person.drag(0, 25)  # To get the feel of it.
        page.keyboard.press("Enter")
        person.bring_over("spot", 3)
        person.lower_onto_the_cube()
        person.hold("m", 900)
        person.hold("i", 1300)
        person.bring_over("goal", 8)
        person.hold("n", 700)
        person.until("#done", "Done")
        person.until("#last", "Keep", key="s")

    (take,) = session.takes
    assert take.verdict.keep and take.task_done and api.replay(take.path).identical


HIDE_AND_SHOW = """() => {
    Object.defineProperty(document, "hidden", { value: true, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
    delete document.hidden;
}"""
GAMEPAD = """
    window.gamepad = null;
    navigator.getGamepads = () => [gamepad];
    window.plugIn = (axes, mapping = "standard") => {
        const buttons = Array.from({ length: 17 }, (_, button) => ({ value: Number(button === 0) }));
        gamepad = { index: 0, connected: true, mapping, axes, buttons };
    };
    window.tap = async (button) => {
        for (const value of [0, 1, 0]) {
            gamepad.buttons[button].value = value;
            await new Promise((done) => setTimeout(done, 80));
        }
    };
"""


@pytest.mark.slow
def test_a_rig_that_waits_for_a_headset_offers_the_page_whose_controls_stop_as_they_should():
    options = "--port", 0, "--set", "input.source=webxr://:0", "--pedal", "i=slower", *PATIENT
    with kinecho("run", "panda", *options) as run, browser_page() as page:
        page.add_init_script(f"{WITHOUT_3D};{GAMEPAD}")
        page.goto(read_until(run, "Watch at").split()[-1])
        person = Person(page)

        def rise_cm(act=lambda: None):
            page.wait_for_timeout(250)
            before = person.height_cm()
            act()
            page.wait_for_timeout(300)
            return person.height_cm() - before

        def tap_until(text, button):
            for _ in range(20):
                page.evaluate(f"tap({button})")
                page.wait_for_timeout(150)
                if text in page.inner_text("#cards"):
                    return
            raise AssertionError(page.inner_text("#cards"))

        person.until("#cards", "STOPPED", key="Escape")
        page.click("#drive .offer button")
        person.until("#drive", "Press Engage")
        person.until("[data-control=up]", "PgUp")
        assert "STOPPED" in page.inner_text("#cards")
        person.until("#cards", "PAUSED", key="r")

        person.until("#drive .hint", "Hold these keys", key="Space")
        assert rise_cm(lambda: person.hold("PageUp", 300)) > 0.5
        page.keyboard.down("k")
        page.evaluate("dispatchEvent(new Event('blur'))")
        person.until("#cards", "PAUSED")
        person.until("#cards", "FOLLOWING", key="Space")
        assert rise_cm(lambda: page.keyboard.down("k")) == 0.0  # It only repeats.
        page.keyboard.up("k")
        page.evaluate(HIDE_AND_SHOW)
        person.until("#cards", "PAUSED")
        person.until("#cards", "FOLLOWING", key="Space")

        assert rise_cm(lambda: page.evaluate("plugIn([0, 0, 0, -0.8])")) == 0.0
        assert "off centre" in page.inner_text("#drive") and "FOLLOWING" in page.inner_text("#cards")
        assert rise_cm(lambda: page.evaluate("gamepad.axes[3] = -0.14")) == 0.0
        assert rise_cm(lambda: page.evaluate("gamepad.axes[3] = 0.7")) < -0.5
        for fault, mode in (
            ("gamepad.axes[3] = NaN", "HOLDING"),
            ("gamepad.axes[3] = 9", "HOLDING"),
            ("gamepad = null", "PAUSED"),
        ):
            page.evaluate(fault)
            person.until("#cards", mode)
            page.evaluate("plugIn([0, 0, 0, 0])")
            tap_until("FOLLOWING", 0)
        tap_until("STOPPED", 1)
