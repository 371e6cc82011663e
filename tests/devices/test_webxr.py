"""The headset's server, its controls and its video, without a browser."""

import json
import os
import ssl
import time
import urllib.error
import urllib.request
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from kinecho.base.errors import InputError
from kinecho.control.modes import Mode
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.devices.inputs.webxr import codec, video
from kinecho.devices.inputs.webxr.controls import Controls
from kinecho.devices.inputs.webxr.emulator import Headset, frame
from kinecho.devices.inputs.webxr.input import HeadsetInput
from kinecho.human.hand.geometry import palm_rotation
from kinecho.human.hand.grip import grip_keypoints
from kinecho.human.samples import (
    Action,
    Event,
    HandSample,
    StampedSample,
)
from kinecho.spatial import rotations as rot
from support.bench import MS
from support.processes import wait_for
from support.relay import Relay
from support.trackers import SWAY

LOCAL = urllib.request.ProxyHandler({})


@pytest.fixture
def source():
    with closing(InputThread(HeadsetInput("webxr://:0"))) as source:
        yield source


def heard(source, headset, **changes):
    """Send poses until some arrive, and return those."""

    def look():
        headset.send(SWAY.moment(time.monotonic_ns() // 10**7), **changes)
        return source.poll(0)[0]

    return wait_for(look)


def sit(headset):
    wait_for(lambda: headset.send(SWAY.moment(time.monotonic_ns() // 10**7)) or headset.status.get("seated"))


@contextmanager
def seated(source, **options):
    with closing(Headset(options.pop("url", source.device.url), **options)) as headset:
        sit(headset)
        yield headset


def test_webxrs_axes_are_read_as_its_specification_gives_them():
    """An unturned wrist has its palm down and its fingers ahead. An unturned grip points its thumb ahead."""
    pose = [1, 2, -3, 0, 0, 0, 1]
    hands = {"left": {"wrist": pose, "joints": [*range(75)]}, "right": {"grip": pose, "buttons": [1, 0]}}
    left, right, head = codec.Decoder().feed({"t": 1.5, "head": pose, **hands}, 0, 0)
    assert head.sample.pose.flat() == pytest.approx((3, -1, 2, 1, 0, 0, 0)) and head.device_ns == 1_500_000
    assert left.sample.pose.xyz == pytest.approx((3, -1, 2)) and left.sample.keypoints[[4, 8, 20], 0].tolist() == [
        12,
        27,
        72,
    ]
    np.testing.assert_allclose(rot.to_matrix(left.sample.pose.wxyz)[:, [0, 2]].T, [(0, 0, -1), (1, 0, 0)], atol=1e-9)
    np.testing.assert_allclose(rot.to_matrix(right.sample.pose.wxyz)[:, :2].T, [(0, 1, 0), (1, 0, 0)], atol=1e-9)
    assert np.linalg.norm(right.sample.keypoints[4] - right.sample.keypoints[8]) < 1e-6


def test_no_token_or_another_origin_is_refused(source):
    url = urlsplit(source.device.url)
    own, seat = f"http://{url.netloc}", "link/" + "a" * 16
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(LOCAL).open(f"{own}/wrongwrongwr/")
    assert "step 3 of 5" in source.status
    for path, origin in (("/", own), (url.path, "http://127.0.0.1:1"), (url.path, None)):
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{url.netloc}{path}{seat}", origin=origin, proxy=None)
    assert b"Enter VR" in urllib.request.build_opener(LOCAL).open(source.device.url.rstrip("/")).read()


@pytest.mark.slow
def test_a_second_operator_gets_the_seat_only_once_the_first_has_left_and_the_rig_is_stopped(source):
    def refused():
        with (
            closing(Headset(source.device.url)) as other,
            pytest.raises(InputError, match="another operator has the rig"),
        ):
            sit(other)

    with seated(source) as first:
        refused()
    wait_for(lambda: Event(Action.LINK_LOST) in source.poll(0)[1])
    refused()
    with seated(source, seat=first.seat), seated(source, seat=first.seat):  # Also before the old socket is found dead.
        assert source.device.drops.counts["from a second operator"] == 2
    wait_for(lambda: source.status)
    source.tell(SimpleNamespace(stop="confirmed", frames={}, record=SimpleNamespace(now_ns=0, limbs=[])))
    with seated(source):
        assert source.emulated


@pytest.mark.slow
def test_bad_messages_are_dropped_and_counted_and_recentring_releases(source):
    with seated(source) as headset:
        nested, huge = "[" * 5000, json.dumps({"t": 10**400})
        for text in ("{", "[]", '{"t": "x"}', '{"t": 1, "head": 5}', '{"pong": 1e17}', nested, huge, " " * 20000):
            headset.link.send(text)
        wait_for(lambda: source.device.drops.counts == {"malformed": 7, "oversized": 1})
        headset.link.send('{"release": true}')
        wait_for(lambda: Event(Action.RELEASE) in source.poll(0)[1])
        wait_for(lambda: [headset.link.send("1") for _ in range(300)] and source.device.drops.counts["too frequent"])
        time.sleep(0.3)
        assert heard(source, headset)
        wait_for(lambda: headset.send(SWAY.moment(1), stop=True) or Event(Action.STOP) in source.poll(0)[1])
        with suppress(ConnectionClosed):
            headset.link.send(" " * 10**6)
        wait_for(lambda: source.device.drops.counts["oversized"] == 2 and Event(Action.LINK_LOST) in source.poll(0)[1])


@pytest.mark.slow
def test_a_far_operators_samples_are_as_old_as_the_link_makes_them(source):
    with closing(Relay(source.device.url, delay_s=0.04)) as relay, seated(source, url=relay.url) as headset:
        assert 40 * MS <= heard(source, headset)[-1].transit_ns < 60 * MS


@pytest.mark.slow
def test_beyond_loopback_there_is_a_certificate_and_a_qr_code_and_each_step_of_pairing_is_named(home):
    with closing(InputThread(HeadsetInput("webxr://127.0.0.2:0"))) as source:
        assert (
            "step 1 of 5" in source.status and source.device.url.startswith("https") and "█" in source.device.invitation
        )
        with pytest.raises(urllib.error.URLError, match="self-signed"):
            urllib.request.build_opener(LOCAL).open(source.device.url)
        assert "step 2 of 5" in source.status
        trusting = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=home / "headset/127.0.0.2.pem")
        )
        assert urllib.request.build_opener(LOCAL, trusting).open(source.device.url).status == 200
        with closing(Headset(source.device.url)) as headset:
            wait_for(lambda: "Press Enter VR" in source.status)
            headset.link.send('{"failed": "browser"}')
            wait_for(lambda: "step 4 of 5" in source.status)
    kept = {path: path.read_bytes() for path in (home / "headset").iterdir()}
    InputThread(HeadsetInput("webxr://127.0.0.2:0")).close()
    assert all(path.read_bytes() == content and not path.stat().st_mode & 0o077 for path, content in kept.items())
    with closing(InputThread(HeadsetInput("webxr://:0?renew"))) as renewed:
        assert urlsplit(renewed.device.url).path != urlsplit(source.device.url).path


@pytest.mark.parametrize(
    ("failing", "step"), [("none", None), ("get-state", 2), ("reverse", 3), ("shell", 4), (None, 1)]
)
def test_over_usb_adb_forwards_the_port_and_a_failure_names_its_step(failing, step, tmp_path, monkeypatch):
    if failing:
        script = (
            f'#!/bin/sh\necho "$@" >> {tmp_path}/log\n[ $1 != {failing} ] || {{ echo unauthorized >&2; exit 1; }}\n'
        )
        (tmp_path / "adb").write_text(script)
        os.chmod(tmp_path / "adb", 0o700)  # noqa: PTH101
    monkeypatch.setenv("PATH", str(tmp_path))
    if step:
        with pytest.raises(InputError, match=f"step {step} of 4"):
            InputThread(HeadsetInput("webxr://:0?usb"))
        return
    with closing(InputThread(HeadsetInput("webxr://:0?usb"))) as source:
        port, calls = urlsplit(source.device.url).port, (tmp_path / "log").read_text()
        assert f"reverse tcp:{port} tcp:{port}" in calls and source.device.url in calls


def gesturing(finger, seconds, mode, *, from_the_start=False):
    controls, events, rest = Controls(), [], grip_keypoints("right", 0.0)
    touching = rest.copy()
    touching[4] = rest[4 + 4 * finger] + 0.005
    for step in range(round(100 * seconds) + 20):
        points = touching if 10 * (not from_the_start) <= step < 100 * seconds + 10 else rest
        sample = StampedSample("right", HandSample(keypoints=points), 10 * MS * step, 0)
        events += controls.events([sample], {}, {"right": mode, "head": Mode.PAUSED})
    return [f"{event.action} {event.side or ''}".strip() for event in events]


def test_gestures():
    assert gesturing(4, 0.6, Mode.PAUSED) == ["freeze right", "clutch right", "clutch head"]
    assert gesturing(4, 0.6, Mode.FOLLOWING) == ["freeze right"]
    assert gesturing(4, 1.6, Mode.PAUSED) == ["freeze right", "stop"]
    assert [gesturing(3, seconds, Mode.FOLLOWING) for seconds in (0.6, 1.6)] == [["take"], ["failure"]]
    assert gesturing(3, 1.6, Mode.STOPPED) == ["reset"]
    assert not gesturing(4, 0.3, Mode.PAUSED) and not gesturing(1, 1.0, Mode.PAUSED)
    assert not gesturing(4, 0.6, Mode.PAUSED, from_the_start=True)


@pytest.mark.parametrize("clip", ["leap_grab_right", "leap_pinch_right", "leap_tap_right"])
def test_real_grasps_and_pinches_are_no_gestures(data, clip):
    found, controls = np.load(data / f"hands/{clip}.npz"), Controls()
    for t, points in zip(found["t"], found["keypoints"], strict=True):
        assert np.isfinite(palm_rotation(points := points.astype(float), "right")).all()
        assert not controls.events([StampedSample("right", HandSample(keypoints=points), round(1e9 * t), 0)], {}, {})


def test_a_button_acts_once_and_not_if_it_was_down_when_the_controller_appeared():
    controls = Controls()
    squeezes = [controls.events([], {"left": [0, x, 0, 0, 0, 0]}, {}) for x in (1, 0, 0.8, 0.5, 0.8, 0.1, 1)]
    assert [at for at, events in enumerate(squeezes) if events == [Event(Action.CLUTCH, "left")]] == [2, 6]
    assert controls.events([], {"right": [0, 1, 0, 0, 1, 1]}, {}) == [Event(Action.STOP)]


def through_a_pipe(mbit_s, delay_ms, seconds=12, jitter_ms=0):
    """Return the last 5 s of (age in ms, level), for 60 pairs a second of 60 kB. `mbit_s` is a function of time."""
    pacer, free_ns, flying, shown, rng = video.Pacer(), 0, [], [], np.random.default_rng(0)
    for now_ns in range(0, seconds * 1000 * MS, MS):
        while flying and flying[0][0] + delay_ms * MS <= now_ns:
            seen_ns, number, captured_ns, level = flying.pop(0)
            pacer.arrived(number, now_ns, 2 * delay_ms * MS)
            shown += [((seen_ns - captured_ns) / MS, level)] * (now_ns > (seconds - 5) * 1000 * MS)
        if now_ns * 60 // 10**9 != (now_ns - MS) * 60 // 10**9:
            pacer.offer()
            if pacer.may_send(now_ns, 2 * delay_ms * MS):
                size = 60_000 * (1, 0.6, 0.22, 0.14, 0.06, 0.03)[pacer.level]
                free_ns = max(free_ns, now_ns) + 8000 * size / mbit_s(now_ns / 1e9)
                flying.append(
                    (
                        free_ns + (delay_ms + rng.uniform(0, jitter_ms)) * MS,
                        pacer.send(now_ns, now_ns, size),
                        now_ns,
                        pacer.level,
                    )
                )
    return np.array(shown)


@pytest.mark.parametrize("delay_ms", [1, 50])
@pytest.mark.parametrize(("mbit_s", "least_fps"), [(100, 59), (20, 25), (4, 20), (1, 15), (0.3, 5)])
def test_a_narrow_link_lowers_rate_or_quality_and_builds_no_queue(mbit_s, least_fps, delay_ms):
    shown = through_a_pipe(lambda _: mbit_s, delay_ms)
    assert len(shown) / 5 >= least_fps and np.percentile(shown[:, 0], 95) < delay_ms + 110
    assert mbit_s < 100 or not shown[:, 1].any()


def test_quality_comes_back_with_the_bandwidth():
    assert not through_a_pipe(lambda t_s: 1 if t_s < 4 else 100, 20, seconds=22)[:, 1].any()


def test_jitter_alone_costs_no_quality():
    shown = through_a_pipe(lambda _: 100, 50, jitter_ms=35)
    assert len(shown) > 5 * 55 and not shown[:, 1].any()


def test_the_emulator_makes_no_gesture_even_if_its_clips_person_does():
    controls, decoder = Controls(), codec.Decoder()
    rest = grip_keypoints("right", 0.0)
    touching = rest.copy()
    touching[4] = rest[20] + 0.005
    for step, points in enumerate([rest] * 2 + [touching] * 6 + [rest]):
        sent = frame(replace(SWAY.moment(step), t_s=0.1 * step, shapes={"right": points}))
        (hand,) = (x for x in decoder.feed(sent, 10**8 * step, 0) if x.side == "right")
        assert np.isfinite(hand.sample.keypoints).all() and not controls.events([hand], {}, {"right": Mode.PAUSED})
