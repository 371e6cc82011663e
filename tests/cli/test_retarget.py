import io

import numpy as np
import pytest
from PIL import Image

import kinecho as api
from support.browser import browser_page
from support.processes import kinecho, read_until
from support.recordings import save_clip


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_clip(tmp_path / "clip.npz", "left")


@pytest.mark.slow
def test_it_says_what_it_found_and_writes_the_documented_layout(cli):
    code, text = cli(
        "retarget", "clip.npz", "--robot", "allegro-right", "-o", "out/motion.npz", "--save-map", "map.toml"
    )
    assert code == 0 and all(
        part in text for part in ("right hand with 4 fingers", "link_15.0_tip", "follow 0.9", "mirrored")
    )
    with np.load("out/motion.npz", allow_pickle=False) as motion:
        assert motion["q"].shape == (120, 16) and motion["joint_names"][0] == "joint_0.0" and motion["version"] == 1
        np.testing.assert_allclose(motion["t"], np.arange(120) / 60)
        assert (
            cli("retarget", "clip.npz", "--robot", "allegro-right", "-o", "slow.npz", "--map", "map.toml", "--fps", 20)[
                0
            ]
            == 0
        )
        np.testing.assert_allclose(np.load("slow.npz")["q"], motion["q"][::3], atol=1e-9)


@pytest.mark.slow
def test_a_folder_gives_one_motion_a_clip_and_a_bad_one_loses_no_other(cli, tmp_path):
    (tmp_path / "clips").mkdir()
    save_clip(tmp_path / "clips/a.npz", t=np.arange(120) / 60 + (np.arange(120) > 50))
    (tmp_path / "clips/b.json").write_text("{")
    np.save(tmp_path / "clips/c.npy", np.load("clip.npz")["keypoints"])
    code, text = cli("retarget", "clips", "--robot", "gx11", "-o", "motions", "--live")
    assert code == 2 and "b.json, line 1" in text and "Gaps in the clip's times: 1" in text
    assert sorted(path.name for path in (tmp_path / "motions").glob("[!.]*")) == ["a.npz", "c.npz", "figures.csv"]


def test_gex_and_position_from_the_command_line(cli):
    np.save("glove.npy", np.linspace(0, 0.5, 30)[:, None] * np.ones(12))
    assert cli("retarget", "glove.npy", "--robot", "gx11", "--method", "gex", "-o", "gex.npz")[0] == 0
    assert np.ptp(api.Motion.load("gex.npz").q, axis=0).max() > 0.3
    save_clip("moving.npz", velocity=(0.1, 0.0, 0.0))
    assert cli("retarget", "moving.npz", "--robot", "revo2-right", "--method", "position", "-o", "position.npz")[0] == 0
    np.testing.assert_allclose(
        np.diff(api.Motion.load("position.npz").root_pos[[0, -1]], axis=0), [[0.2, 0, 0]], atol=0.03
    )


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clip.npz --robot nero -o out.npz", "nero: it is no hand"),
        ("clip.npz -o out.npz", "no robot was named"),
        ("--robot gx11 -o out.npz", "no clip was given"),
        ("clip.npz --robot gx11 -o clip.npz", "would replace the input"),
        ("clip.npz --robot gx11 -o out.npz --save-map clip.npz", "would replace the input"),
        ("clip.npz --robot gx11 -o out.npz --save-map out.npz", "would replace that of clip.npz"),
        ("clip.npz --robot my.urdf -o my.urdf", "would replace the input my.urdf"),
        ("clip.npz --robot gx11 -o out.npz --set scale=2", "no single scale"),
        ("clip.npz --robot gx11 -o .", "would replace the input"),
        ("clip.npz --robot gx11 -o out.npz --method dexpilto", "Did you mean 'dexpilot'"),
        ("clip.npz --robot gx11 -o out.npz --method gex", "12 angles"),
        ("clip.npz --robot gx11 -o out.npz --set gain=2", "Use one of: scale"),
        ("clip.npz --robot gx11 -o out.npz --map clip.npz", "not a text file"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, tmp_path, clip, arguments, message):
    before = clip.read_bytes()
    code, text = cli("retarget", *arguments.split())
    assert code == 2 and message in text and list(tmp_path.iterdir()) == [clip] and clip.read_bytes() == before


@pytest.mark.slow
def test_the_viewer_shows_both_hands_and_the_slider_moves_them(cli):
    assert cli("view", "clip.npz")[0] == 2
    cli("retarget", "clip.npz", "--robot", "leap-left", "-o", "motion.npz")
    with browser_page() as page, kinecho("view", "motion.npz", "--port", 0) as viewer:
        page.set_viewport_size({"width": 900, "height": 600})
        page.goto(read_until(viewer, "Watch at").split()[-1])
        page.get_by_text("By the pinch method").wait_for()

        def hands_at(seconds):
            """Return the heights of the person's hand and the robot's, in pixels."""
            page.get_by_label("Time (s)").fill(seconds)
            page.locator("#stage[aria-busy=false]").wait_for()
            picture = page.locator("#view canvas").screenshot()
            red, _, blue = np.array(Image.open(io.BytesIO(picture)).convert("RGB"), int)[50:].T
            skin = red - blue > 30
            return np.array([np.ptp(np.flatnonzero(part.any(axis=0))) for part in (skin, ~skin & (red < 200))])

        assert (hands_at("1") < 0.85 * hands_at("0")).all()  # The person's fist and the robot's are both lower.
