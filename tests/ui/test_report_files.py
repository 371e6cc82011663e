"""The report's page and CSV."""

import csv
import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageColor
from scipy.spatial.distance import pdist

import kinecho
from kinecho.control.cameras import Frame
from kinecho.episodes.analysis.findings import Cause
from kinecho.human.samples import Action
from kinecho.ui.report import swatches
from support.browser import browser_page
from support.takes import CAMERA, Take

TASK = '=HYPERLINK("x"),</td><script>document.title="run"</script>\n<img src=picture.png>'
OPERATOR = '@"><b id=bold>Søren & co'
# What is seen of linear RGB with one kind of cone missing, by Machado, Oliveira and Fernandes (2009).
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
XYZ_OVER_WHITE = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    filmed = Take(folder, *CAMERA, task=TASK, operator=OPERATOR)
    filmed.film = lambda n, now_ns: [Frame("top", n, now_ns - 70_000_000, now_ns, b"")]
    filmed.move(1.0).end()
    Take(folder, task=TASK, operator=OPERATOR).move(1.0).wait(0.5, Action.LINK_LOST).end("failure")
    Take(folder, *CAMERA).move(1.0).end()
    Take(folder, rig="other").move(1.0).end("aborted")
    whole = (path := Take(folder).move(2.0).end().path).read_bytes()
    path.write_bytes(whole[: 3 * len(whole) // 4])
    return folder


@pytest.fixture
def folder(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "takes")


@pytest.mark.slow
def test_the_page_stands_alone_and_shows_users_text_as_text(folder, cli):
    code, text = cli("report", folder)
    assert code == 0 and f"Wrote {folder / 'report.html'}" in text
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "report.html").as_uri())
        page.click("text=Every take")
        assert len(requests) == 1 and page.locator("script, img, #bold").count() == 0
        assert TASK in page.locator("details td").all_text_contents()
        yields = [row.locator("td").all_text_contents() for row in page.locator(".yield tbody tr").all()]
        assert [(row[0], row[1], row[4]) for row in yields] == [
            (OPERATOR, "1 of 2", "1 tracking lost"),
            ("ada", "0 of 3", "1 dropped frames, 1 aborted, 1 cut file"),
        ]
        charts = {svg.get_attribute("aria-label"): svg for svg in page.locator("figure svg").all()}
        assert set(charts) == {"Yield", "Duration", "Clean ticks", "IK error", "Input age", "Frame age"} | {
            "nero-revo2, from above",
            "nero-revo2, from the right",
        }
        assert all(chart.locator("rect, circle").first.is_visible() for chart in charts.values())
        assert charts["Frame age"].locator("rect").all_text_contents() == ["70 to 72 ms: 100%"]
        assert page.locator("h2").first.inner_text() == "Redo 3 of 5 takes"
        assert page.locator(".worst b").all_text_contents() == ["episode_00003", "episode_00002", "episode_00005"]
        for width in (800, 390):
            page.set_viewport_size({"width": width, "height": 500})
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_flawless_takes_are_never_listed_as_the_worst(folder, cli):
    for number in (2, 3, 5):
        (folder / f"episode_0000{number}.mcap").unlink()
    assert cli("report", folder)[1].startswith("No take has a fault to redo.")
    page = (folder / "report.html").read_text()
    assert 'class="worst"' not in page and 'class="rough"' not in page and "not kept: 1 aborted" in page


def test_the_reports_own_command_overrules_the_worst_take_whatever_its_folder_is_called(folder, cli):
    folder = folder.rename(folder.with_name("Ada's takes; $HOME"))
    text = cli("report", folder)[1]
    assert text.startswith("Redo 3 of 5 takes:\nepisode_00003: Redo")
    commands = re.findall("<code>(kinecho label .*? --keep)</code>", (folder / "report.html").read_text())
    assert commands[0] in text and cli(*shlex.split(commands[0])[1:])[0] == 0
    assert cli("report", folder)[1].startswith("Redo 2 of 5 takes:\nepisode_00002: Redo")
    assert re.search('class="rough".*?<td>episode_00003', (folder / "report.html").read_text())


@pytest.mark.parametrize("vision", VISIONS)
def test_colours_are_told_apart_by_colour_blind_readers_too(vision):
    """In CIELAB, about 2 is the least difference that can be seen, and 15 is plain at a glance."""
    srgb = np.array([ImageColor.getrgb(colour) for colour in (swatches.KEPT_COLOUR, *swatches.COLOURS)]) / 255
    seen = np.clip(((srgb + 0.055) / 1.055) ** 2.4 @ np.transpose(VISIONS[vision]), 0.0, 1.0)
    x, y, z = np.cbrt(seen @ np.transpose(XYZ_OVER_WHITE)).T
    assert pdist(np.c_[116 * y, 500 * (x - y), 200 * (y - z)]).min() > 15.0


def test_every_cause_has_a_swatch_of_its_own():
    painted = swatches.swatches([*Cause, "failure", "aborted", "unlabelled", "scripted", "duplicate", "overruled"])
    assert len({tuple(swatch.values()) for swatch in painted.values()}) == len(painted)


@pytest.mark.slow
def test_mixed_rigs_a_missing_camera_and_a_cut_file_are_each_named(folder, cli):
    text = cli("report", folder)[1]
    assert "episode_00003: Redo: dropped frames at 0.0 to 1.0 s (camera top sent no frames)." in text
    assert "episode_00004.mcap: it is of rig 'other'" in text and "episode_00005: Redo: cut file at" in text


def test_the_csv_has_each_row_and_no_formula(folder, cli):
    assert cli("report", folder, "--csv", folder / "rows.csv", "--no-html")[0] == 0
    with (folder / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second, *rest = csv.DictReader(file)
    assert (first["task"], first["operator"]) == ("'" + TASK.replace("\n", "\\n"), "'" + OPERATOR)
    assert (first["frames.top"], first["frame_age_ms_median"], first["cause"]) == ("50", "70", "")
    assert second["findings"].startswith("Redo: tracking lost at 1.0") and second["unclean_ticks.link_lost"] == "25"
    assert len(rest) == 3 and not (folder / "report.html").exists()


@pytest.mark.slow
def test_json_is_printed_alone_and_the_page_goes_where_it_is_told(folder, tmp_path, cli):
    assert json.loads(cli("report", folder, "--json")[1]) == kinecho.report(folder)
    assert (
        cli("report", folder / "episode_00001.mcap")[0] == cli("report", folder, "--html", tmp_path / "a.html")[0] == 0
    )
    assert {path.name for path in tmp_path.rglob("*.html")} == {"report.html", "episode_00001.html", "a.html"}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC])
def test_a_page_that_cannot_be_written_fails_the_command_only_if_it_was_asked_for(folder, cli, monkeypatch, number):
    def refuse(_):
        raise OSError(number, os.strerror(number))

    before = set(folder.iterdir())
    monkeypatch.setattr(os, "fsync", refuse)
    for options, expected in (
        ([], 0),
        (["--html", folder / "a.html"], 2),
        (["--no-html", "--csv", folder / "a.csv"], 2),
    ):
        code, text = cli("report", folder, *options)
        assert code == expected and os.strerror(number) in text and "episode_00005" in text
    assert set(folder.iterdir()) == before


def test_only_its_own_page_is_replaced(folder, cli):
    assert cli("report", folder)[0] == 0 and "Wrote" in cli("report", folder)[1]
    (folder / "report.html").write_text("My notes")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "left alone" in cli("report", folder)[1]
    for option in ("--html", "--csv"):
        assert cli("report", folder, option, folder / "episode_00001.mcap")[0] == 2
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_file_cut_before_its_first_tick_still_gets_a_page(tmp_path, cli):
    (tmp_path / "episode_00001.mcap").write_bytes(b"")
    assert cli("report", tmp_path, "--csv", tmp_path / "a.csv")[0] == 0
    assert "cut file" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_report_loads_neither_numba_nor_mujoco(tmp_path):
    stored = Path(__file__).parents[1] / "formats/v1/episode.mcap"
    arguments = ["report", str(stored), "--html", str(tmp_path / "report.html")]
    code = f"import sys, kinecho.cli; kinecho.cli.main({arguments!r}); print({{'numba', 'mujoco'}} & set(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "Wrote" in printed and printed.endswith("set()\n")
