import io

import numpy as np
from PIL import Image

from support.browser import browser_page
from support.processes import kinecho, read_until, wait_for
from support.recordings import save_track, track_rows


def test_the_page_shows_the_rig_moving_with_its_mode_and_keeps_text_as_text(tmp_path):
    track, task = save_track(tmp_path / "track.csv", track_rows(200)), "<img src=x> **stack** {cups}"
    # A browser that draws in software can starve a small machine. That is no fault of the loop's.
    options = ["--port", 0, "--task", task, "--set", "safety.max_stall_s=1"]
    with browser_page() as page, kinecho("run", "nero-revo2", "--input", track, *options) as run:
        address = read_until(run, "Watch at").split()[-1]
        assert address.startswith("http://127.0.0.1:")
        page.goto(address)
        for text in (task, "Right: following", "Take 1"):
            page.get_by_text(text).wait_for()

        def picture():
            scene = page.screenshot(clip={"x": 0, "y": 160, "width": 460, "height": 340})
            return np.array(Image.open(io.BytesIO(scene)).convert("L"), int)

        wait_for(lambda: (picture() < 90).mean() > 0.005, 60)  # The dark motors have been drawn.
        before = picture()
        wait_for(lambda: (np.abs(picture() - before) > 60).mean() > 0.005, 60)
