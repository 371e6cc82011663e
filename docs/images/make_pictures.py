"""Make the pictures of the operator's page: `python docs/images/make_pictures.py`.

Each frame is a screenshot of the real page in Chromium. The clock is simulated, so a slow machine makes the same film.
"""

import io
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from kinecho.demo.run import Demo
from kinecho.human.samples import Action
from kinecho.spatial import rotations as rot
from kinecho.ui.drawing.picture import View
from kinecho.ui.operator import commentary
from kinecho.ui.operator import page as operator_page

HERE = Path(__file__).parent
SIZE = {"width": 1040, "height": 620}
FRAME_MS, ENDING_MS = 90, 1800
FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
CLIPS = [  # The demo's options, the ticks to a frame, and the camera's place and aim from the middle of the table.
    ({}, 6, ((1.0, -0.3, 0.6), (-0.1, -0.03, 0.23))),
    ({"rig": "panda", "overrides": ["scene.task=cube-in-drawer"]}, 14, ((0.3, 0.85, 0.62), (-0.08, 0.0, 0.2))),
]
operator_page._STALE_S = float("inf")  # The loop is meant to wait for each screenshot.


def film(browser, options, ticks, camera=None, *, is_demo=True):
    """Every few ticks of a take, yield its loop and a function that takes a screenshot."""
    demo = Demo(episodes=1, seed=0, fast=True, **options)
    page = operator_page.Page(demo.rig, demo.world, 0, demo.rig.config.name, goal=None if is_demo else 50)
    if camera:
        page._scene._view = View(*(rot.add(demo.rig.config.scene.table_xyz, point) for point in camera), floor=True)
    kind, script = page._server.files["drawing/renderer.js"]
    page._server.files["drawing/renderer.js"] = kind, script.replace(b"SLOW_MS = ", b"SLOW_MS = 1e9 + ")  # No drafts.

    def screenshot():
        browser.wait_for_timeout(200)
        while not any(socket.wanted for socket in page._pictures.values()):
            browser.wait_for_timeout(20)
        return Image.open(io.BytesIO(browser.screenshot())).convert("RGB")

    with closing(page), demo.open_input() as source, tempfile.TemporaryDirectory() as folder:
        loop = demo.session(source, demo.calibrate(source, str).calibration, Path(folder), str).loop
        page.watch(loop, actions={Action.CLUTCH, Action.FREEZE, Action.STOP, Action.QUIT} if is_demo else set(Action))
        browser.goto(page.address)
        browser.wait_for_timeout(4000)
        with closing(loop):
            while not loop.ending:
                if loop.takes.count:
                    yield loop, screenshot
                for _ in range(ticks):
                    record = loop.step(next(demo.ticks))
                if is_demo:
                    page.story = commentary.commentary(loop, record, demo.operator.doing, 1, commentary.YOUR_TURN)


def save_film(clips):
    frames = [frame for clip in clips for frame in clip]
    times_ms = [ENDING_MS if frame is clip[-1] else FRAME_MS for clip in clips for frame in clip]
    options = {"duration": times_ms, "loop": 0, "quality": 60, "kmin": 19, "kmax": 20, "method": 4}
    frames[0].save(HERE / "demo.webp", save_all=True, append_images=frames[1:], **options)


def save_page(browser):
    browser.set_viewport_size({"width": 1280, "height": 720})
    for loop, screenshot in film(browser, {}, 10, is_demo=False):
        if any(loop.robot.task_stages().values()):
            screenshot()
            screenshot().save(HERE / "page.png", optimize=True)
            return


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        tab = chromium.new_page(viewport=SIZE)
        save_film([[screenshot() for _, screenshot in film(tab, *clip)] for clip in CLIPS])
        save_page(tab)
