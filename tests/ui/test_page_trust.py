"""Who can press what, and when. Every server here is this test's own, on loopback."""

import http.client
import json
import socket
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from kinecho.base import web
from kinecho.ui.operator import control_socket
from kinecho.ui.server import Server
from support.pages import Served, press, serving, status_where
from support.processes import wait_for


@pytest.fixture(scope="module")
def local():
    with serving() as served:
        yield served


@pytest.fixture(scope="module")
def remote():
    with serving(host="127.0.0.2") as served:
        yield served


@pytest.fixture(autouse=True)
def patient(local, remote, monkeypatch):
    """Presses here are late only when they say so."""
    monkeypatch.setattr(control_socket, "MAX_DELAY_S", 100.0)
    local.actions.clear()
    remote.actions.clear()


def get(served, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(served.page.address).netloc, timeout=60)) as client:
        client.request("GET", path, headers=headers)
        response = client.getresponse()
        return response.status, response.headers, response.read()


def refused(served, path, **options):
    with pytest.raises(InvalidStatus) as caught, served.socket(path, **options):
        pass
    return caught.value.response.status_code == 403


def all_that_arrived(served, control):
    """Presses keep their order, so a last one that always counts shows that the others have been judged."""
    press(control, "stop", {"stamp": 0.0})
    wait_for(lambda: "stop" in served.actions)
    return served.actions[: served.actions.index("stop")]


def test_it_listens_on_loopback_alone_and_a_taken_port_gives_way_to_the_next(local):
    url = urlsplit(local.page.address)
    assert url.hostname == "127.0.0.1" and not url.path
    with socket.create_server(("127.0.0.2", url.port)):  # This would fail if the page had every address.
        second = Server(url.port)
    assert urlsplit(second.address).port > url.port
    second.close()


def test_the_page_itself_can_press_and_no_other_origin_can_connect(local):
    port = urlsplit(local.page.address).port
    for origin in (f"http://127.0.0.1:{port + 1}", f"http://127.0.0.1:{port}.test", "http://other.test", "null", None):
        assert refused(local, "control", origin=origin) and refused(local, "scene", origin=origin)
    with local.socket("scene") as scene, local.socket() as control:
        assert scene.recv(60)
        press(control, "faster", status_where(control))
        assert all_that_arrived(local, control) == ["faster"]


def test_a_name_that_was_pointed_at_this_machine_is_refused_though_it_is_its_own_origin(local):
    port = urlsplit(local.page.address).port
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="
    for host, codes in (
        (f"other.test:{port}", (403, 403)),
        ("localhost.test", (403, 403)),
        ("localhost:9", (200, 101)),
    ):
        assert (
            get(local, "/", Host=host)[0],
            get(local, "/control", Host=host, Origin=f"http://{host}", **upgrade)[0],
        ) == codes


def test_no_other_page_may_frame_it_and_only_its_own_files_are_served(local):
    code, headers, body = get(local, "/")
    assert code == 200 and b"<!doctype html>" in body
    assert "frame-ancestors 'self'" in headers["Content-Security-Policy"]
    assert get(local, "/drawing/view.js")[0] == 200
    assert get(local, "/?anything")[0] == 403 and get(local, "/../server.py")[0] == get(local, "/page.py")[0] == 404


def test_beyond_loopback_everything_needs_the_token(remote):
    token = urlsplit(remote.page.address).path
    wrong = token[:-2] + ("0/" if token[-2] != "0" else "1/")
    assert len(token) > 32 and get(remote, token)[0] == 200
    for prefix in ("/", wrong, token[:-2] + "/", token[:-1] + "x/"):
        assert all(get(remote, prefix + path)[0] == 403 for path in ("", "scene", "page.js", "camera/top"))
        assert refused(remote, f"{prefix}control") and refused(remote, f"{prefix}scene")
    assert token[1:-1].encode() not in get(remote, "/")[2] and refused(remote, "control", origin="http://other.test")
    with remote.socket() as control:
        press(control, "slower", status_where(control))
        assert all_that_arrived(remote, control) == ["slower"]


@pytest.mark.slow
def test_a_late_or_replayed_press_can_freeze_but_start_nothing(local):
    with local.socket() as control:
        earlier = status_where(control)
    with local.socket() as control:
        now = status_where(control, lambda status: status["stamp"] > earlier["stamp"] + 0.2)
        for action in ("clutch", "go", "reset"):
            press(control, action, earlier)
            press(control, action, {"stamp": now["stamp"] + 1000.0})
            press(control, action, now, waited_s=101.0)
            press(control, action, now, waited_s=float("nan"))
        assert all_that_arrived(local, control) == ["freeze"] * 4


def test_a_press_is_late_once_the_status_that_it_answers_is_old(local, monkeypatch):
    with local.socket() as control:
        status_where(control)
        seen = status_where(control)
        monkeypatch.setattr(control_socket, "MAX_DELAY_S", 0.1)
        time.sleep(0.11)
        press(control, "clutch", seen)
        assert all_that_arrived(local, control) == ["freeze"]
        assert any(json.loads(control.recv(60)).get("late") for _ in range(2))


def test_a_stop_clicked_before_the_loop_starts_is_its_first_event():
    served = Served(watched=False)
    with closing(served.page), served.socket() as control:
        status = status_where(control)
        press(control, "clutch", status)
        press(control, "stop", status)
        status_where(control, lambda status: "Stopped" in status["notice"])
        served.page.watch(served.loop)
        assert {limb.mode for limb in served.step().limbs} == {"stopped"}
    assert served.actions == ["stop"]


@pytest.mark.slow
def test_a_press_meant_for_the_calibration_does_not_engage_the_run_that_follows():
    with serving() as served, served.socket() as control:
        status_where(control)
        before = status_where(control)
        served.page.watch(served.loop)
        status_where(control, lambda status: status["stamp"] > before["stamp"] + 0.2)
        ticked = served.bench.now_ns
        wait_for(lambda: served.bench.now_ns > ticked + 50e6)
        press(control, "clutch", before)
        assert all_that_arrived(served, control) == ["freeze"]


@pytest.mark.parametrize(
    "message", ["", "[]", "[" * 4000, b"\xff", "x" * 5000, '{"action": "finish", "stamp": 0, "waited_s": 0}'], ids=len
)
def test_nonsense_closes_that_socket_and_presses_nothing(local, message):
    with local.socket() as control, pytest.raises(ConnectionClosed):
        control.send(message)
        for _ in range(2):
            control.recv(60)
    with local.socket() as control:
        assert all_that_arrived(local, control) == []


@pytest.mark.slow
def test_a_stuck_browser_is_sent_no_backlog_and_holds_up_nobody(local):
    with local.socket() as stuck, local.socket() as control:
        start = status_where(control)["stamp"]
        status_where(control, lambda status: status["stamp"] > start + 0.5)
        stuck.recv(60)
        with pytest.raises(TimeoutError):
            stuck.recv(0.1)
        stuck.send("shown")
        assert status_where(stuck)["stamp"] > start + 0.5


def test_there_is_a_limit_to_the_sockets(local, monkeypatch):
    monkeypatch.setattr(web, "MAX_SOCKETS", 0)
    with local.socket() as control, pytest.raises(ConnectionClosed):
        control.recv(60)
