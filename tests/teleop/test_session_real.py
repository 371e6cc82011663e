"""`kinecho.Session(real=True)`, against an emulated arm in another process."""

import gc
import io
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kinecho
from kinecho import HandSample, InputError, Session
from kinecho.control.input_spec import InputSpec
from kinecho.human.samples import Action, Event
from kinecho.rig.rig import Rig
from kinecho.teleop.inputs import opened_as
from support.bench import assert_within_limits
from support.emulated import emulating
from support.processes import wait_for
from support.scenes import CUBE, least_distance, write_scene

ONE_ARM = Path(__file__).parents[2] / "examples/one-arm.toml"
PATIENT = [f"safety.{key}=1" for key in ("max_stall_s", "max_age_s", "max_feedback_age_s", "max_lag_s")]
"""So that a busy machine causes no holds of its own."""


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    with emulating(tmp_path_factory.mktemp("arm"), "nero") as (_, address, status):
        yield SimpleNamespace(status=status, overrides=[f"robots.arm.device={address}", *PATIENT])


def watched(session):
    records = []
    session.loop.watchers.append(records.append)
    return records


def assert_no_burst(session, records):
    assert_within_limits([record.sent for record in records], session.rig.limits, session.rig.period_s)
    assert np.diff([record.now_ns for record in records[2:]]).mean() > 0.75 * 20e6


@pytest.mark.slow
def test_it_asks_first_and_sends_nothing_if_it_cannot(arm, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("yes\n"))
    before = arm.status()["commands"]
    with pytest.raises(InputError, match="yes=True"):
        Session(ONE_ARM, overrides=arm.overrides, real=True)
    assert arm.status()["commands"] == before


@pytest.mark.slow
def test_an_exception_in_mid_move_leaves_the_arm_holding_and_the_take_whole_so_far(arm, tmp_path):
    settings = sys.getswitchinterval(), gc.get_freeze_count()
    session = Session(ONE_ARM, overrides=arm.overrides, real=True, yes=True, record=tmp_path)
    with pytest.raises(ZeroDivisionError), session:
        with pytest.raises(InputError, match="another program"):
            Session(ONE_ARM, overrides=arm.overrides, real=True, yes=True)
        records = watched(session)
        session.engage()
        session.start_take("Rise")
        for step in range(20):  # As fast as it can go, so the session has to pace it.
            tick = session.step(right=HandSample(((0.3, 0.0, 0.003 * step), (1.0, 0.0, 0.0, 0.0))))
        assert tick.following
        raise ZeroDivisionError
    assert tick.t > 19 * 0.015
    assert np.abs(tick.sent - records[0].sent).max() > 0.02
    assert_no_burst(session, records)
    assert session.loop.controller.at_rest
    wait_for(lambda: np.allclose(arm.status()["target"], records[-1].sent, atol=1e-4))
    assert arm.status()["powered"]
    (take,) = session.takes
    assert take.outcome == "interrupted"
    assert kinecho.replay(take.path).identical
    assert (sys.getswitchinterval(), gc.get_freeze_count()) == settings


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["right", "joints"])
def test_a_caller_that_stalls_is_held_until_it_engages_again(arm, kind):
    with Session(ONE_ARM, overrides=arm.overrides, real=True, yes=True) as session:
        records = watched(session)
        start = session.step().sent

        def move(steps):
            for step in steps:
                hand = HandSample(((0.3, 0.0, -0.0005 * step), (1.0, 0.0, 0.0, 0.0)))
                yield session.step(**{kind: hand if kind == "right" else start + 0.001 * step})

        session.engage()
        assert list(move(range(30)))[-1].following
        ticks_before = len(records)
        wait_for(lambda: session.tick.holding and session.loop.controller.at_rest)
        assert len(records) > ticks_before + 5
        held = session.tick.sent
        assert all((tick.sent == held).all() for tick in move(range(30, 70)))
        session.step(dt=1.0)
        session.step(dt=0.2)
        session.engage()
        assert np.abs(list(move(range(70, 130)))[-1].sent - held).max() > 0.005
    assert_no_burst(session, records)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("by", ["dt", "t"])
def test_in_real_time_a_caller_is_never_ahead_of_its_own_times(by):
    with Session(ONE_ARM, overrides=PATIENT, real_time=True) as session:
        home = session.step().sent
        began_s = time.monotonic()
        for step in range(21):
            session.step(joints=home, **({"dt": 0.01} if by == "dt" else {"t": 0.01 * step}))
        assert time.monotonic() - began_s > 0.185


def test_a_caller_that_spins_on_one_sample_gives_it_at_most_once_a_tick():
    with Session(ONE_ARM, real_time=True) as session:
        hand = HandSample(((0.3, 0.0, 1.0), (1.0, 0.0, 0.0, 0.0)))
        times_s = [session.step(right=hand, t=3.0).t for _ in range(5)]
    assert len(set(times_s)) == 5


def test_of_a_devices_presses_during_start_up_only_a_stop_counts():
    pressed = [Event(Action.CLUTCH), Event(Action.STOP)]
    rig = Rig.load(ONE_ARM)
    device = SimpleNamespace(spec=InputSpec({"right": HandSample}, fingers=False), status="", emulated=True)
    device.poll = lambda _: ([], [pressed.pop() for _ in range(len(pressed))])
    with Session(rig, input=opened_as(device, "device", rig, "test")) as session:
        records = watched(session)
        assert session.step().modes == {"right": "stopped"}
    assert records[0].events == [Event(Action.STOP)]


class Rising(kinecho.Input):
    spec = InputSpec({"right": HandSample}, fingers=False)

    def connect(self):
        self.began_s = time.monotonic()

    def read(self):
        self.closing.wait(0.005)
        height_m = 1.0 + 0.3 * (time.monotonic() - self.began_s)
        return kinecho.Reading(right=HandSample((0.3, 0.0, height_m, 1.0, 0.0, 0.0, 0.0)))

    def close(self):
        pass


@pytest.mark.slow
def test_closing_brakes_a_run_that_is_on_another_thread(tmp_path):
    with Session(ONE_ARM, overrides=PATIENT, input=Rising(), record=tmp_path) as session:
        records = watched(session)
        session.engage()
        session.start_take()
        thread = threading.Thread(target=session.run)
        thread.start()
        wait_for(lambda: len(records) > 2 and np.abs(records[-1].sent - records[-2].sent).max() > 0.005)
        with pytest.raises(InputError, match=r"run\(\) is under way"):
            session.engage()
    thread.join()
    assert session.loop.controller.at_rest
    assert session.tick.modes == {"right": "stopped"}
    assert len(kinecho.read_episode(session.takes[0].path)) == len(records)


def test_an_error_on_the_loops_thread_reaches_the_caller():
    with Session(ONE_ARM, real_time=True) as session:
        session.step()
        session.loop.watchers.append(lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            for _ in range(3):
                session.step()
        assert session.finished


@pytest.mark.slow
def test_a_real_arm_is_kept_off_a_scene_and_is_told_what_is_not_known(arm, tmp_path, capsys):
    with Session(ONE_ARM, overrides=arm.overrides, real=True, yes=True) as session:
        collisions = session.rig.collisions
        start = session.step().sent
        collisions.distances(start)
        top_m = collisions.scene.shapes["bounds"][collisions.scene.carried, 1, 2].max()
    ceiling = f'<geom name="ceiling" type="box" size="2 2 0.1" pos="0 0 {top_m + 0.15}"/>'
    scene = write_scene(tmp_path, ceiling + CUBE.replace("0.42", "2"))
    overrides = [*arm.overrides, f"scene.file={scene}", f"robots.arm.home={start.tolist()}"]
    with Session(ONE_ARM, overrides=overrides, real=True, yes=True) as session:
        session.engage()
        for step in range(100):
            tick = session.step(right=HandSample(((0.3, 0.0, 0.004 * step), (1.0, 0.0, 0.0, 0.0))))
    assert tick.following and not tick.objects
    assert 0.01 < least_distance(session.rig, [tick.sent], ["ceiling"]) < 0.06
    assert "does not keep off them: cube." in capsys.readouterr().out
