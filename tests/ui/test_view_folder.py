"""A folder's list, labelling from the page, and the page itself in a browser."""

import json
import shutil
import urllib.request
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

import kinecho
from kinecho.episodes.labelling import label
from kinecho.ui.viewer import take
from kinecho.ui.viewer.listing import Listing
from kinecho.ui.viewer.panels import Card, Span
from kinecho.ui.viewer.viewer import PAGE_ROWS, Viewer
from support.browser import browser_page
from support.takes import Take
from support.viewing import socket_to, viewing

V1 = Path(__file__).resolve().parents[1] / "formats/v1"
MARKUP = "<img src=x onerror=alert(1)> & #1%.mcap"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A good take, one that idles briefly, and one that idles for long."""
    folder = tmp_path_factory.mktemp("takes")
    Take(folder).move(1.0).end()
    Take(folder).move(3.0).wait(2.8).move(0.5).end()
    Take(folder).move(0.5).wait(4.0).end()
    return folder


@pytest.fixture
def folder(recorded, tmp_path):
    return Path(shutil.copytree(recorded, tmp_path / "takes"))


def standings(reply):
    return [(row["name"], row["standing"]) for row in reply["rows"]]


@pytest.mark.slow
def test_a_folder_is_listed_worst_first_with_whatever_is_wrong_with_its_files(folder, cli):
    whole = (folder / "episode_00001.mcap").read_bytes()
    (folder / "day 2").mkdir()
    (folder / "day 2/altered.mcap").write_bytes(whole[:-30_000] + bytes(8) + whole[-29_992:])
    (folder / "day 2/cut.mcap").write_bytes(whole[:-100])
    (folder / "day 2/half.npz").write_bytes((V1 / "arm-motion.npz").read_bytes()[:500])
    shutil.copy(V1 / "arm-motion.npz", folder / "day 2/old.npz")
    shutil.copy(V1 / "elbow.npz", folder)
    shutil.copy(V1 / "episode.mcap", folder / "._hidden.mcap")
    (folder / "figures.csv").write_text("clip,output,verdict,cause\nwalk.bvh,,failed,it has no frames\n", "utf-8-sig")
    with viewing(folder) as browser:
        listed = standings(browser.settled("list"))
        assert listed[:3] == [("day 2/altered.mcap", "broken"), ("day 2/half.npz", "broken"), ("walk.bvh", "failed")]
        assert [row for row in listed[3:] if row[0].endswith(".mcap")] == [
            ("episode_00003.mcap", "redo"),
            ("episode_00002.mcap", "redo"),
            ("day 2/cut.mcap", "redo"),
            ("episode_00001.mcap", "keep"),
        ]
        assert dict(listed)["day 2/old.npz"] in ("keep", "reject") and listed[-1] == ("elbow.npz", "other")
        assert standings(browser.ask("list", search="IDLING 00002")) == [("episode_00002.mcap", "redo")]
        assert "not a whole .npz" in browser.ask("about", key="day%202/half.npz")["error"]
        assert "it has no" in browser.ask("about", key=str(V1 / "episode.mcap"))["error"]

        shutil.copy(folder / "episode_00003.mcap", folder / "new.mcap")
        cli("label", folder / "episode_00002.mcap", "--keep")
        browser.ask("list", is_first=True)
        listed = dict(standings(browser.settled("list")))
        assert (listed["new.mcap"], listed["episode_00002.mcap"]) == ("redo", "keep")


@pytest.mark.parametrize("separator", ",;\t")
def test_no_failed_clip_goes_missing_however_its_table_was_saved(tmp_path, separator):
    lines = ["Monday", "Clip,Output,Verdict,Cause", 'walk.bvh,,failed,"no frames; none"', "", "b,'-b.pkl,reject,"]
    lines.append("c,../../outside.pkl,keep,")
    (tmp_path / "outside.pkl").touch()
    for robot in ("g1", "h1", "t1"):
        (tmp_path / "out" / robot).mkdir(parents=True)
        text = "\r\n".join(lines if robot != "t1" else lines[2:]).replace(",", separator)
        (tmp_path / "out" / robot / "figures.csv").write_text(text)
    (tmp_path / "out/g1/-b.pkl").touch()
    with closing(Listing(tmp_path / "out")) as listing:
        assert [(row.name, row.standing, row.cause) for row in listing.rows()] == [
            ("t1/figures.csv", "broken", "no row names the columns clip, output, verdict, cause"),
            *[("walk.bvh", "failed", "no frames; none")] * 2,
            ("g1/-b.pkl", "reject", ""),
        ]


@pytest.mark.slow
def test_the_list_says_that_a_discarded_take_does_not_count(folder):
    label(folder / "episode_00001.mcap", outcome="aborted")
    with closing(Listing(folder)) as listing:
        assert "does not count as kept" in listing.renew("episode_00001.mcap").cause


def test_a_long_list_comes_a_page_at_a_time_and_an_empty_one_is_refused(tmp_path, cli):
    code, text = cli("view", tmp_path)
    assert code == 2 and "holds no motions" in text
    for number in range(PAGE_ROWS + 5):
        (tmp_path / f"{number:03}.npz").touch()
    with viewing(tmp_path) as browser:
        first = browser.settled("list")
        assert (len(first["rows"]), first["counts"]) == (PAGE_ROWS, {"broken": PAGE_ROWS + 5})
        assert standings(browser.ask("list", start=PAGE_ROWS))[0] == ("100.npz", "broken")


@pytest.mark.slow
def test_labels_from_the_page_are_those_of_the_command(folder, tmp_path, cli):
    twin = Path(shutil.copy(folder / "episode_00003.mcap", tmp_path))
    cli("label", twin, "--keep", "--outcome", "failure", "--task", "<b>Wave</b>")
    (folder / "bad.mcap").write_text("no episode")
    key = "episode_00003.mcap"
    with viewing(folder) as browser:
        assert browser.ask("label", key=key, act={"action": "keep"})["row"]["standing"] == "keep"
        browser.ask("act", key=key, panel="labels", act={"action": "outcome", "text": "failure"})
        about = browser.ask("act", key=key, panel="labels", act={"action": "task", "text": "<b>Wave</b>"})
        assert (about["standing"], about["subtitle"]) == ("keep", "failure: <b>Wave</b>") and about["causes"]
        sidecar = folder / "episode_00003.labels.json"
        assert sidecar.read_bytes() == (tmp_path / sidecar.name).read_bytes()
        for act in ({"action": "outcome", "text": "triumph"}, {"action": "overwrite"}):
            assert "error" in browser.ask("act", key=key, panel="labels", act=act)
        assert browser.ask("act", key=key, panel="labels", act={"action": "clear"})["standing"] == "redo"
        assert not sidecar.exists() and "error" in browser.ask(
            "label", key="../episode_00003.mcap", act={"action": "redo"}
        )
        assert "error" in browser.ask("label", key="bad.mcap", act={"action": "keep"})
        assert browser.ask("label", key="bad.mcap", act={"action": "redo"})["row"]["label"] is False


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"])
def test_only_the_page_itself_may_ask_and_beyond_loopback_only_with_the_token(tmp_path, host):
    (tmp_path / "bad.mcap").touch()
    with closing(Viewer(tmp_path, host=host)) as viewer:
        bare = "/".join(viewer.address.split("/")[:3])
        attempts = [(viewer.address, "http://other.test"), (viewer.address, None)]
        for address, origin in attempts + [(bare, bare)] * (host != "127.0.0.1"):
            with pytest.raises(InvalidStatus, match="403"), socket_to(address, origin=origin):
                pass
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"<!doctype html>" in opener.open(viewer.address).read()
        if host != "127.0.0.1":
            with pytest.raises(HTTPError, match="403"):
                opener.open(bare)
        with socket_to(viewer.address) as socket, pytest.raises(ConnectionClosed):
            socket.send(json.dumps({"ask": "moment", "at_s": float("nan")}))
            socket.recv(60)


class Cuts:
    """A panel with one stretch that can be moved."""

    def __init__(self):
        self.span = Span(1.0, 3.0, "a cut", "good", "first", movable=True)

    def card(self):
        return Card(title="Cuts", spans=[self.span])

    def act(self, act):
        self.span = Span(act.start_s, act.end_s, "moved", "good", act.id, movable=True)


# Stands in for the 3D view's worker, and keeps the last frame that it was given. A real one's rests are too long here.
RECORDING_VIEW = """window.Worker = class {
  postMessage({ frame, start, header }) {
    if (!frame) return;
    const meshes = header.meshes.reduce((sum, mesh) => sum + 12 * (mesh.vertices + mesh.faces), 0);
    window.drawn = [...new Float32Array(frame, start + meshes)];
    setTimeout(() => this.onmessage({ data: 1 }), 30);
  }
  terminate() {}
}"""


@pytest.mark.slow
def test_in_a_browser_a_click_during_playback_draws_the_moment_that_it_shows(folder, monkeypatch):
    (folder / "episode_00002.mcap").rename(folder / MARKUP)
    cuts = Cuts()
    monkeypatch.setitem(take.PANELS, "cuts", lambda _: cuts)
    with closing(Viewer(folder)) as viewer, browser_page() as page:
        page.set_viewport_size({"width": 1280, "height": 720})
        page.add_init_script(RECORDING_VIEW)
        page.goto(viewer.address)
        page.get_by_role("link", name=MARKUP).click()
        page.get_by_role("heading", name="Redo").wait_for()
        assert page.locator("#player h1").inner_text() == MARKUP and not page.locator("img").count()
        clip = viewer.clip(page.url.partition("#")[2])

        def shows(at_s):
            """Wait for the readout, the slider and the drawn rows all to be of the tick at this time."""
            row = int(np.abs(clip.t - at_s).argmin())
            page.locator("#clock b").get_by_text(f"{clip.t[row]:.2f} s", exact=True).wait_for()
            page.wait_for_timeout(150)
            assert page.locator("#clock b").inner_text() == f"{clip.t[row]:.2f} s"
            assert float(slider.input_value()) == pytest.approx(clip.t[row])
            solids = clip.moment(row, collision=False).picture.solids
            expected = np.concatenate([part for parts in solids.values() for part in parts])
            drawn = np.reshape(page.evaluate("drawn"), expected.shape)  # In the encoder's own order.
            assert np.abs(expected[:, None] - drawn).max(axis=2).min(axis=1).max() < 1e-3

        slider = page.get_by_label("Time (s)")
        page.evaluate("addEventListener('input', ({ target }) => (window.chosen = target.valueAsNumber), true)")
        box = slider.bounding_box()
        for share in (0.4, 0.15, 0.3):
            page.get_by_role("button", name="Pause").wait_for()
            page.wait_for_function(f"Math.abs(document.querySelector('#time').value / {clip.t[-1]} - {share}) > 0.1")
            page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
            assert page.evaluate("chosen") == pytest.approx(share * clip.t[-1], abs=0.1)
            shows(page.evaluate("chosen"))
            page.get_by_role("button", name="Play").click()
        page.locator("#verdict").get_by_role("button", name="Idling").click()
        shows(kinecho.read_episode(folder / MARKUP).verdict.findings[0].at_s)

        track = page.locator(".track", has=page.locator(".handle")).bounding_box()
        page.locator(".handle.end_s").hover()
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] * 4.0 / clip.t[-1], track["y"], steps=3)
        page.mouse.up()
        page.get_by_text("Moved", exact=True).wait_for()
        assert (cuts.span.id, cuts.span.start_s, cuts.span.end_s) == ("first", 1.0, pytest.approx(4.0, abs=0.02))

        page.get_by_role("button", name="Keep", exact=True).click()
        page.get_by_role("heading", name="Keep").wait_for()
        assert kinecho.read_episode(folder / MARKUP).labels.keep
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.get_by_role("link", name="All files").click()
        page.get_by_role("button", name="Redo episode_00001.mcap").click()
        page.get_by_text("2 to redo, 1 to keep").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
