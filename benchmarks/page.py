"""How late STOP is on the operator's page, while Chromium draws a heavy scene with no GPU.

The time runs from the key or the click to the moment at which the loop is handed the stop. The camera has just been
moved each time, so a frame is being drawn.
"""

import random
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import trimesh
from _common import print_machine
from playwright.sync_api import sync_playwright

from kinecho.human.samples import Action
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.ui.operator.page import Page

SHAPES, PRESSES = 200, 30
FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]


def heavy_scene(folder):
    """Write a wall of balls beside the robot. Return its file, and how many triangles it has."""
    ball = trimesh.creation.icosphere(4, radius=0.03)
    ball.export(folder / "ball.obj")
    places = (f"{-0.2 + 0.07 * (i % 20):.2f} -0.9 {0.5 + 0.07 * (i // 20):.2f}" for i in range(SHAPES))
    geoms = "".join(f'<geom type="mesh" mesh="ball" pos="{place}"/>' for place in places)
    path = folder / "heavy.xml"
    path.write_text(f'<mujoco><asset><mesh file="ball.obj"/></asset><worldbody>{geoms}</worldbody></mujoco>')
    return path, SHAPES * len(ball.faces)


def delays_ms(browser, stops, press):
    rng, found = random.Random(0), []
    for index in range(PRESSES):
        browser.dispatch_event("#view", "wheel", {"deltaY": (-1) ** index * 20})
        time.sleep(rng.uniform(0.05, 0.3))
        while not stops.empty():
            stops.get()
        pressed_s = time.monotonic()
        press()
        found.append(1e3 * (stops.get(timeout=60) - pressed_s))
    return f"{np.median(found):.0f}, {max(found):.0f}"


def main():
    print_machine("all cores")
    with tempfile.TemporaryDirectory() as folder:
        path, triangles = heavy_scene(Path(folder))
        rig = Rig.load("panda", [f"scene.file={path}"])
        page = Page(rig, build_world(rig, rig.home), 0, "benchmark")
    stops = SimpleQueue()
    page.wait(lambda _: stops.put(time.monotonic()), {Action.STOP})
    with closing(page), sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        browser = chromium.new_page(viewport={"width": 1280, "height": 720})
        browser.goto(page.address)
        box = browser.locator("#stop:visible").bounding_box()
        time.sleep(5.0)
        presses = lambda: browser.keyboard.press("Escape"), lambda: browser.mouse.click(box["x"] + 9, box["y"] + 9)
        print(
            f"{SHAPES} shapes, {triangles:,} triangles\n| 3D view | Esc, ms: median, worst | A click |\n|---|---|---|"
        )
        for view in ("On", "Off"):
            print(f"| {view} | {' | '.join(delays_ms(browser, stops, press) for press in presses)} |")
            browser.dispatch_event("#switch", "click")
            time.sleep(3.0)


if __name__ == "__main__":
    main()
