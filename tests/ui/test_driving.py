"""Driving from the page, in Chromium, as `kinecho run` serves it to someone who has no tracker."""

import re

import pytest

import kinecho as api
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
        box = self.page.locator(f"#aim .{name}").bounding_box()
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
        self.page.wait_for_function("document.querySelector('#aim .pull').getTotalLength() < 0.5")
        self.page.mouse.up()
        self.page.wait_for_timeout(150)

    def bring_over(self, spot, within_px):
        for _ in range(8):
            (x, y), (to_x, to_y) = self.mark("foot"), self.mark(spot)
            if abs(to_x - x) + abs(to_y - y) < within_px:
                return
            self.drag(to_x - x, to_y - y)
        raise AssertionError(f"The hand never came over the {spot}.")

    def lower_to(self, cm):
        while (left_cm := self.height_cm() - cm) > 0.4:
            self.hold("k", min(60 * left_cm, 700))

    def hold(self, key, ms):
        self.page.keyboard.down(key)
        self.page.wait_for_timeout(ms)
        self.page.keyboard.up(key)
        self.page.wait_for_timeout(150)


@pytest.mark.slow
def test_with_no_tracker_mouse_and_keys_alone_put_the_cube_in_the_box(tmp_path):
    with kinecho("run", "nero-revo2", "--record", tmp_path, "--port", 0, *PATIENT) as run, browser_page() as page:
        read_until(run, "No tracker can be used")
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(read_until(run, "Watch at").split()[-1])
        person = Person(page)
        person.until("#drive", "Press Engage")
        person.until("#drive .hint", "Drag to move", key="Space")
        if person.mark("spot")[0] < person.mark("goal")[0]:
            person.until("#drive .arm", "Left arm", key="b")
        page.keyboard.press("Enter")
        person.bring_over("spot", 25)
        person.lower_to(7.0)
        person.bring_over("spot", 3)
        person.lower_to(0.0)
        person.hold("m", 900)
        person.hold("i", 1000)
        person.bring_over("goal", 8)
        person.hold("n", 800)
        person.until("#done", "Done")
        person.until("#last", "Keep", key="s")
        page.keyboard.press("q")
        assert run.wait(60) == 0

    assert api.replay(tmp_path / "episode_00001.mcap").identical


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
        assert "STOPPED" in page.inner_text("#cards") and "PgUp" in page.inner_text("[data-control=up]")
        person.until("#cards", "PAUSED", key="r")

        person.until("#drive .hint", "Hold these keys", key="Space")
        assert rise_cm(lambda: person.hold("PageUp", 300)) > 0.5
        page.keyboard.down("k")
        page.evaluate("dispatchEvent(new Event('blur'))")
        person.until("#cards", "PAUSED")
        person.until("#cards", "FOLLOWING", key="Space")
        assert rise_cm(lambda: page.keyboard.down("k")) == 0.0  # It only repeats.
        page.keyboard.up("k")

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
