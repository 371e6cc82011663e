"""The page in Chromium."""

import io
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import kinecho as api
from kinecho.control.cameras import Frame
from kinecho.control.interfaces import DeviceState, Proposal
from kinecho.human.calibration.stored import calibration_path
from kinecho.ui.operator.keys import bind
from support.browser import WITHOUT_3D, browser_page
from support.pages import serving
from support.processes import kinecho, read_until, wait_for

# A browser that draws in software can starve a small machine. That is no fault of the loop's.
PATIENT = ["--set", "safety.max_stall_s=1", "--set", "safety.max_age_s=1"]
LISTEN = """
    window.tones = [];
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (at) {
        tones.push(`${this.type} ${this.frequency.value}`);
        start.call(this, at);
    };
"""


@pytest.fixture
def page():
    with browser_page() as page:
        page.add_init_script(LISTEN)
        yield page


def shows(page, text):
    return text.lower() in " ".join(page.inner_text("body").lower().split())


def until(page, text, act=lambda: None):
    """On a busy machine a press may be refused as late. A person would press again."""
    for attempt in range(600):
        if shows(page, text):
            return
        if attempt == 0 or (attempt % 10 == 0 and (shows(page, "too late") or shows(page, "not engaged"))):
            act()
        page.wait_for_timeout(100)
    raise AssertionError(f"The page never showed {text!r}:\n{page.inner_text('body')}")


def click(page, name):
    return lambda: page.locator(f"#{name}").dispatch_event("click")


def without_3d(page, served):
    page.add_init_script(WITHOUT_3D)
    page.goto(served.page.address)
    until(page, "right paused")


def share_of(page, test):
    """Of the 3D view's pixels, how many pass a test of red, green and blue."""
    picture = Image.open(io.BytesIO(page.screenshot(clip=page.locator("#view").bounding_box())))
    return test(*np.array(picture.convert("RGB"), int).T).mean()


@pytest.mark.slow
def test_a_newcomer_calibrates_makes_a_take_and_stops(page, tmp_path):
    task, operator = "<img src=x> **stack** {cups}", "<b>Ada</b>"
    options = ["--record", tmp_path, "--goal", 3, "--task", task, "--operator", operator, "--host", "127.0.0.2"]
    with kinecho("emulate", "rokoko", "--port", 0, "--rcsp-port", 0) as emulator:
        gloves = read_until(emulator, "rokoko://").split()[-1]
        with kinecho("run", "nero-revo2", "--input", gloves, "--calibrate", "--port", 0, *options, *PATIENT) as run:
            page.goto(read_until(run, "Watch at").split()[-1])
            for text in ("No robot moves", "of 15 cm", "right paused", "Simulated", "0 of 3 kept", task, operator):
                until(page, text)
            assert (
                calibration_path("nero-revo2", operator).exists()
                and page.locator("header img, header b b").count() == 0
            )
            wait_for(
                lambda: share_of(page, lambda r, g, b: (r > 150) & (r > 1.4 * g) & (g > 1.4 * b)) > 0.003, 90
            )  # Hands.

            until(page, "right following", lambda: page.keyboard.press("Space"))
            until(page, "● Take 1", click(page, "start"))
            until(page, "Take 1: success", lambda: page.keyboard.press("s"))
            kept = shows(page, "1 of 3 kept")
            page.locator("#view").click()  # Keys work from within the 3D view too.
            until(page, "right stopped", lambda: page.keyboard.press("Escape"))
            until(page, "Finished", lambda: page.keyboard.press("q"))
            assert run.wait(60) == 0
    (take,) = api.report(tmp_path)["episodes"]
    assert take["outcome"] == "success" and take["task"] == task and (take["verdict"] == "keep") == kept


@pytest.mark.slow
def test_held_keys_engage_once_a_frozen_click_never_and_each_mode_has_its_sound(page, tmp_path):
    with serving(keys=bind(["pagedown=clutch"]), record=tmp_path, goal=2) as served:
        without_3d(page, served)
        heard = {}

        def hear(text, act):
            page.evaluate("tones.length = 0")
            until(page, text, act)
            heard[text] = tuple(page.evaluate("tones"))

        page.locator("#title").click()
        page.locator("#muted").wait_for(state="hidden")
        page.evaluate("""() => {
            const click = new MouseEvent("click"), end = performance.now() + 1100;
            while (performance.now() < end);
            setTimeout(() => document.querySelector("#clutch").dispatchEvent(click), 300);
        }""")
        until(page, "too late")
        assert wait_for(lambda: served.actions) == ["freeze"]

        hear("right following", lambda: page.keyboard.press("PageDown"))
        hear("● Take 1", lambda: page.keyboard.press("Enter"))
        hear("Take 1: discarded", click(page, "discard"))
        hear("right paused", lambda: page.keyboard.down("Space"))
        served.actions.clear()
        page.wait_for_timeout(900)
        page.keyboard.down("Space")  # Still down, so it repeats.
        page.keyboard.up("Space")
        assert wait_for(lambda: served.actions) == ["freeze"] and shows(page, "0 of 2 kept")

        until(page, "right following", click(page, "clutch"))
        hear("right holding Tracking went silent", lambda: setattr(served, "poll", lambda _: ([], [])))
        hear("right stopped", click(page, "stop"))
        hear("control loop has stalled", served.ticking.clear)
        assert all(heard.values()) and len(set(heard.values())) == len(heard)
        served.ticking.set()
        until(page, "right stopped")
        served.page._server.call_soon((thaw := threading.Event()).wait, 60)
        until(page, "out of date")
        thaw.set()
        until(page, "right stopped")
        served.page._tell = lambda *_, **__: None  # As if it were killed, with no last word.
    until(page, "no connection")


@pytest.mark.slow
def test_a_real_robot_its_camera_and_a_policy_are_shown(page):
    with serving() as served:
        read, home, jpeg = served.world.read, served.bench.rig.home, io.BytesIO()
        Image.new("RGB", (64, 48), "red").save(jpeg, "JPEG")
        served.world.read = lambda: replace(read(), devices=(DeviceState("right_arm", served.bench.now_ns),))
        served.loop.frames = {"top": Frame("top", 1, 0, 0, jpeg.getvalue())}
        served.loop.policy = SimpleNamespace(propose=lambda *_: Proposal(np.arange(len(home)), home))
        without_3d(page, served)
        for text in ("REAL ROBOT", "policy paused", "Nobody is in control", "right_arm"):
            until(page, text)
        until(page, "The policy is in control", click(page, "go"))
        until(page, "The operator has taken over", click(page, "clutch"))
        assert shows(page, "You are in control")
        until(page, "75% once still", lambda: page.keyboard.press("-"))
        until(page, "Speed 75%", click(page, "clutch"))
        wait_for(lambda: page.evaluate("document.querySelector('#cameras img').naturalWidth") == 64, 60)


@pytest.mark.slow
def test_a_page_on_another_port_can_neither_frame_it_nor_connect(page):
    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f'HTTP/1.0 200 OK\r\n\r\n<html><iframe src="{served.page.address}"></iframe>'.encode())

    with serving() as served, ThreadingHTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        opened = """url => new Promise((done) => Object.assign(new WebSocket(url), {
            onopen: () => done(true), onerror: () => done(false) }))"""
        control = f"{served.page.address.replace('http', 'ws')}/control"
        assert not page.evaluate(opened, control) and not served.page.watched
        assert not page.frames[1].url.startswith(served.page.address)
        other.shutdown()
        without_3d(page, served)
        assert page.evaluate(opened, control)


@pytest.mark.slow
def test_stop_arrives_while_the_3d_view_hangs_and_the_view_can_be_switched_off(page):
    with serving() as served:
        page.goto(served.page.address)
        until(page, "right paused")
        wait_for(lambda: served.page._pictures[False]._browsers)
        (renderer,) = page.workers
        renderer.evaluate("void setTimeout(() => { for (const end = Date.now() + 60000; Date.now() < end; ); })")
        until(page, "right stopped", lambda: page.keyboard.press("Escape"))

        page.click("#switch")
        wait_for(lambda: not served.page._pictures[False]._browsers)
        page.reload()
        until(page, "The 3D view is off")
        assert not served.page._pictures[False]._browsers


@pytest.mark.slow
def test_it_fits_a_phone_and_quit_asks_before_it_cuts_a_take_short(page, tmp_path):
    with serving(record=tmp_path, goal=50) as served:
        page.set_viewport_size({"width": 390, "height": 660})
        without_3d(page, served)
        until(page, "● Take 1", click(page, "start"))
        for button in page.locator("button:visible").all():
            box = button.bounding_box()
            assert 0 <= box["x"] <= 390 - box["width"] and 0 <= box["y"] <= 660 - box["height"]
            assert button.evaluate("button => button.scrollWidth <= button.clientWidth")
        assert page.evaluate("[document.body, document.querySelector('main')].every(x => x.scrollWidth <= 390)")

        until(page, "Take 1 is still running", lambda: page.dblclick("#quit"))
        assert not served.loop.ending
        page.click("#quit")
        wait_for(lambda: served.loop.finished)
