"""A phone's frames, and its page in Chromium under Meta's emulator of WebXR."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest

from kinecho.drill.senders import PhoneSender
from kinecho.drill.steering import SteeredTrial
from kinecho.drill.trial import holds
from kinecho.episodes.reader import Episode
from kinecho.human.samples import Action, Event
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from support.browser import browser_page
from support.processes import kinecho, read_until
from support.steering import engaged, push, subject

IWER = Path(sys.prefix) / "iwer/package/build/iwer.js"
PHONE = """
    window.device = new IWER.XRDevice(IWER.metaQuest3, { stereoEnabled: false });
    device.installRuntime({ forceInstall: true });
    Object.defineProperty(XRPose.prototype, "emulatedPosition", { get: () => false });
    let beat = 0;  // No phone in a hand is ever quite still.
    setInterval(() => (device.position.x += 2e-5 * Math.cos(++beat)), 10);
    window.glide = async (axis, by) => {
        for (let step = 0; step < 20; step++) {
            device.position[axis] += by / 20;
            await new Promise((done) => setTimeout(done, 20));
        }
    };
"""


@pytest.mark.parametrize("pitch", [0.0, math.pi / 2], ids=["upright", "flat"])
def test_forward_is_the_way_that_the_phone_pointed_at_the_engage_and_a_metre_is_a_metre(pitch):
    trial = SteeredTrial(subject("panda", PhoneSender))
    phone = trial.sender
    phone.pose = Pose(phone.pose.xyz, rot.multiply(rot.from_rpy((0.0, pitch, math.pi / 2)), phone.pose.wxyz))
    trial.run(0.1), trial.tick(Action.CLUTCH), trial.run(0.1)
    start = trial.tip().xyz
    push(trial, (0.0, 1e-6, 0.0), 0.1)
    before = phone.pose.xyz
    push(trial, (0.0, 2.0, 0.0), 0.3, then_s=0.5)
    carried_m = math.dist(before, phone.pose.xyz)
    np.testing.assert_allclose(np.subtract(trial.tip().xyz, start), (carried_m, 0.0, 0.0), atol=0.002)


def test_with_the_pad_let_go_the_phone_may_go_anywhere_or_lose_its_tracking():
    trial = engaged(sender=PhoneSender)
    phone = trial.sender
    phone.pose = Pose((1.0, 0.0, 0.0), rot.from_rpy((0.0, 0.0, 2.0))) @ phone.pose
    assert trial.target_moved_mm(0.2) < 0.01
    phone.wire = lambda sent_ns, _: [(sent_ns, phone.message(phone.pose, phone=None, hold=False))]
    assert not holds(trial.run(0.4))


def test_a_late_press_can_pause_but_not_engage():
    phone = engaged(sender=PhoneSender).sender
    for late_ms, expected in ((500, ["freeze"]), (0, ["clutch", "freeze"])):
        phone.sent_ns += 10**9
        phone.receive(phone.sent_ns + late_ms * 10**6, phone.message(phone.pose, presses=["clutch", "freeze"]))
        assert phone.take(0).events == [Event(Action(name)) for name in expected]


def until(page, text, button=None):
    for attempt in range(300):
        if text in page.text_content("#state"):
            return
        if button and attempt % 20 == 0:
            page.click(button)
        page.wait_for_timeout(50)
    raise AssertionError(f"The phone never showed {text!r}, only: {page.text_content('#state')}")


@pytest.mark.slow
@pytest.mark.skipif(not IWER.exists(), reason="run `make iwer`")
def test_a_phones_user_engages_holds_moves_grips_and_stops(tmp_path):
    patient = "--set", "safety.max_stall_s=1", "--set", "safety.max_age_s=1"
    options = "--input", "phone://:0", "--record", tmp_path, "--port", 0, *patient
    with kinecho("run", "panda", *options) as run, browser_page() as page:
        page.set_viewport_size({"width": 390, "height": 700})
        page.add_init_script(f"{IWER.read_text()}\n;{PHONE}")
        page.goto(read_until(run, "On the phone").split()[-1])
        page.add_style_tag(content="#controls { z-index: 9999 }")  # The emulator has no DOM overlay.
        page.click("#start")
        until(page, "following", "#engage")
        until(page, "recording", "#take")
        page.evaluate("glide('x', 0.1)")
        page.hover("#hold")
        page.mouse.down()
        page.wait_for_timeout(200)
        page.evaluate("glide('y', 0.05)")
        page.wait_for_timeout(200)
        page.mouse.up()
        page.locator("#grip").fill("1")
        page.wait_for_timeout(700)
        page.screenshot(path=tmp_path / "phone.png")
        page.evaluate("device.updateVisibilityState('hidden')")
        until(page, "holding")
        page.evaluate("device.updateVisibilityState('visible')")
        until(page, "The robot is still", "#stop")
        run.terminate()
        assert run.wait(60) == 0

    episode = Episode(tmp_path / "episode_00001.mcap")
    ticks = [tick for tick in episode.ticks() if tick.limbs[0].target]
    np.testing.assert_allclose(
        np.subtract(*(ticks[at].limbs[0].target.xyz for at in (-1, 0))), (0, 0, 0.05), atol=0.004
    )
    assert ticks[-1].sent[-1] < 0.7 * ticks[0].sent[-1]
