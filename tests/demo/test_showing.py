"""The demo as its viewer meets it, through the page's own socket. Its clock is simulated."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

import kinecho
from kinecho.demo.run import Demo
from kinecho.human.samples import Action, Event
from kinecho.ui.operator import control_socket
from kinecho.ui.operator.keys import KEYS
from kinecho.ui.terminal import demo as showing
from kinecho.ui.terminal.attending import Controls, open_page
from support.pages import Served, press, status_where
from support.processes import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def show(tmp_path, monkeypatch):
    monkeypatch.setattr(showing, "READ_S", 0.0)
    monkeypatch.setattr(control_socket, "MAX_DELAY_S", 100.0)

    @contextmanager
    def show(*, has_terminal):
        shown = SimpleNamespace(demo=Demo(1, 0, fast=True, rig="panda"), page=None, type=None)
        shown.socket = lambda: Served.socket(shown)

        @contextmanager
        def noting_the_page(*arguments):
            with open_page(*arguments) as shown.page:
                yield shown.page

        def keyboard(post, _):
            shown.type = lambda action: post(Event(action))
            return nullcontext(has_terminal)

        monkeypatch.setattr(showing, "open_page", noting_the_page)
        monkeypatch.setattr(showing, "keyboard", keyboard)
        with ThreadPoolExecutor(1) as pool:
            shown.result = pool.submit(showing.show_demo, shown.demo, tmp_path, Controls("127.0.0.1", 0, KEYS))
            wait_for(lambda: shown.type, 120)
            try:
                yield shown
            finally:
                shown.type(Action.QUIT)
                if shown.page._loop:
                    shown.page._loop.post(Event(Action.QUIT))

    return show


def test_it_waits_for_a_browser_ends_on_the_cube_in_the_box_and_hands_over(show, tmp_path):
    with show(has_terminal=True) as shown:
        with pytest.raises(TimeoutError):
            shown.result.result(0.5)
        assert shown.page.story.heading == "The task: put the cube in the box" and not list(tmp_path.iterdir())
        with shown.socket() as control:
            status_where(control, lambda status: status["story"]["tone"] == "good")
            wait_for(lambda: shown.demo.operator.finished, 60)
            status_where(control)
            ending = status_where(control)
            assert ending["story"]["heading"] == "The task is done. Verdict: keep"
            assert "Take over" in ending["story"]["text"] and ending["task"]["done"] and not shown.result.done()
            assert not {"start", "success", "faster"} & set(ending["actions"])

            press(control, "clutch", ending)
            own = status_where(control, lambda status: status["phase"] == "running" and not status["story"])
            assert own["sockets"] and own["task"]["done"] is False and own["takes"]["number"] == 1
            assert {card["mode"] for card in own["cards"]} == {"paused"} and "start" in own["actions"]
            press(control, "quit", status_where(control, lambda status: status["stamp"] > own["stamp"] + 0.1))
            assert shown.result.result(60)


def test_with_no_terminal_and_no_browser_it_ends_by_itself_and_says_how_to_drive(show, tmp_path, capsys):
    with show(has_terminal=False) as shown:
        assert shown.result.result(120) and shown.demo.world.task_done()
    assert "kinecho run panda --input page://" in capsys.readouterr().out


def test_a_take_that_the_viewer_cuts_short_is_discarded_and_is_no_failure(show, tmp_path):
    with show(has_terminal=True) as shown:
        send = shown.demo.world.send
        shown.demo.world.send = lambda q: (send(q), shown.demo.operator.doing and shown.type(Action.QUIT))
        shown.type(Action.TAKE)  # Enter starts it without a browser.
        assert shown.result.result(120)
    assert [row["outcome"] for row in kinecho.report(tmp_path)["episodes"]] == ["aborted"]
