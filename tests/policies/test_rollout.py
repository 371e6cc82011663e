"""Trials under physics. The stand-in for a network plays one scripted take, with the cube where it was in that take."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from kinecho.control.interfaces import Authority, DeviceState
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.devices.inputs.rokoko.link import SPEC
from kinecho.episodes.reader import Episode
from kinecho.human.samples import SIDES, Action, Event
from kinecho.policies.rollout.chunks import Chunks
from kinecho.policies.rollout.manifest import PolicyManifest
from kinecho.policies.rollout.rollout import roll_out
from kinecho.policies.rollout.score import Trial, summarise
from kinecho.policies.rollout.trial_policy import TrialPolicy
from kinecho.policies.rollout.trials import Plan
from kinecho.rig.simulation import build_world
from kinecho.teleop.clocks import simulated_ticks
from kinecho.teleop.fed_input import NoInput
from kinecho.teleop.inputs import OpenedInput
from kinecho.teleop.replay import replay
from kinecho.teleop.session import Session
from support.bench import Bench, assert_within_limits, calibration, load_rig
from support.marks import slow_after


@pytest.fixture(scope="module")
def take(demo_folder):
    return list(Episode(demo_folder / "episode_00001.mcap").ticks())


class Gloves(NoInput):
    spec = SPEC

    def __init__(self):
        self._bench = Bench()

    def poll(self, now_ns):
        self._bench.now_ns = now_ns
        return [self._bench.sample(side) for side in SIDES], []


class Posing:
    """A simulation that passes for a real robot: it knows of no task, and reports on a link."""

    kind = "real"

    def __init__(self, world):
        self._world, self.send, self._clock = world, world.send, simulated_ticks(0.02)
        self.task_done, self.task_stages, self.reset_task = lambda: None, dict, lambda: None

    def read(self):
        return replace(self._world.read(), objects={}, devices=(DeviceState("left_arm", next(self._clock)),))


class Run:
    """`person` is a generator function, which is resumed after each tick and yields what to press."""

    def __init__(self, take, person=None, *, spoil=None, gloves=False, real=False, record=None, **plan):
        self.rig = rig = load_rig("safety.real_speed=1")
        self.world, self.said, self.records, self.row = build_world(rig, rig.home), [], [], 0
        self.world.task.definition.reset = lambda rng: take[0].measured.objects
        self.world.reset_task()
        sent, source = np.array([tick.sent[::-1] for tick in take]), Gloves() if gloves else NoInput()

        def predict(*_):
            self.row += 5
            chunk = sent[np.minimum(self.row + np.arange(-5, 20, 5), len(sent) - 1)]
            return spoil(self, chunk) if spoil else chunk

        def watch(record):
            self.records.append(record)
            self.row *= self.loop.takes.running
            if action := next(acts, None):
                self.loop.post(Event(action))

        robot = Posing(self.world) if real else self.world
        opened = OpenedInput(rig, rig.home, source, "test", calibration())
        session = Session(rig, input=opened, record=record, real_time=False, world=robot, say=self.said.append)
        self.loop, acts = session.loop, person(self) if person else iter(())
        self.loop.watchers.append(watch)
        manifest = PolicyManifest(
            version=1, joints=rig.assembly.joint_names[::-1], fps=10, chunk=5, action_lead_s=(0,) * 26
        )
        chunks, ticks = Chunks(manifest, predict, self.said.append, inline=True), simulated_ticks(rig.period_s)
        plan, world = Plan(**{"trials": 1, "attended": lambda: bool(person), **plan}), None if real else self.world
        done = roll_out(session, world, chunks, plan, self.said.append, itertools.islice(ticks, 3000))
        self.trials, self.finished, self.rates = done.trials, done.finished, summarise(done.trials)["rates"]
        assert self.loop.ending
        assert_within_limits([record.sent for record in self.records], rig.limits, rig.period_s)

    def until(self, condition):
        while not condition():
            yield

    def wait(self, seconds):
        yield from [None] * round(50 * seconds)

    def paused(self):
        yield from self.until(lambda: self.records[-1].policy.cause is Reason.AWAITING_APPROVAL)

    def counts(self, column):
        return [(row[column]["successes"], row[column]["trials"]) for row in self.rates.values()]


@pytest.mark.slow
def test_trials_succeed_by_the_physics_start_alike_and_replay_bit_for_bit(take, tmp_path):
    run = Run(take, trials=2, record=tmp_path)
    assert run.finished and list(run.rates) == ["picked", "placed", "whole task"]
    assert run.counts("autonomous") == [(2, 2)] * 3
    assert Authority.REPLAY in {record.authority for record in run.records}  # The way back, which no take holds.
    paths = sorted(tmp_path.glob("*.mcap"))
    assert len(paths) == 2
    for path in paths:
        ticks = list((episode := Episode(path)).ticks())
        assert (episode.outcome, episode.task_done) == ("success", True)
        assert episode.stages == {"picked": True, "placed": True}
        assert {tick.authority for tick in ticks} == {Authority.AUTONOMOUS}
        np.testing.assert_allclose(ticks[0].measured.q, run.rig.home, atol=1e-3)
        assert replay(path).identical


@pytest.mark.slow
def test_a_way_back_that_is_blocked_does_not_end_the_trials(take, monkeypatch):
    def into_the_table(self, q):
        return rig.home if self.at_start else lowest + 2.0 * (lowest - rig.home)

    rig = load_rig()
    model = rig.assembly.model
    link = rig.tips["left" if take[0].measured.objects["cube"].xyz[1] > 0.0 else "right"].link
    lowest = min(take, key=lambda tick: model.pose(tick.sent, link).xyz[2]).sent
    monkeypatch.setattr(TrialPolicy, "_way_back", into_the_table)
    monkeypatch.setitem(globals(), "assert_within_limits", lambda *_: None)  # Between takes, the robot jumps.
    run = Run(take, trials=2, limit_s=1.0)
    assert run.finished and Reason.COLLISION in {reason for tick in run.records for reason in tick.clamps.values()}


@pytest.mark.slow
def test_a_cube_that_is_never_let_go_is_picked_but_not_placed(take):
    def freeze(run, chunk):
        run.row = min(run.row, len(take) - 90)
        return chunk

    run = Run(take, spoil=freeze, limit_s=9.0)
    assert run.counts("autonomous") == [(1, 1), (0, 1), (0, 1)]
    assert (run.trials[0].cause, run.trials[0].driven_s) == ("out of time", 9.0)


@pytest.mark.slow
@pytest.mark.parametrize("raises", slow_after(1, [True, False]))
def test_a_network_that_fails_holds_the_robot_and_fails_that_trial_alone(take, raises):
    def spoil(run, chunk):
        if run.row == 50 and run.loop.takes.count == 1:
            chunk[-1, 3] = 1 / 0 if raises else np.nan
        return chunk

    run = Run(take, spoil=spoil, trials=2, limit_s=2.0)
    assert [(trial.cause, round(trial.driven_s)) for trial in run.trials] == [("not_finite", 1), ("out of time", 2)]
    assert ("The network failed: division by zero" in run.said) == raises


def test_a_network_that_never_answers_is_late_and_nothing_moves(take, monkeypatch):
    monkeypatch.setattr(Chunks, "action", lambda *_: None)
    run = Run(take)
    assert run.trials[0].cause == "policy_late" and run.trials[0].driven_s == pytest.approx(1.1, abs=0.05)
    np.testing.assert_array_equal(np.ptp([record.sent for record in run.records], axis=0), 0.0)


@pytest.mark.slow
def test_a_takeover_is_one_intervention_after_which_nothing_is_autonomous(take, tmp_path):
    def person(run):
        yield from run.until(lambda: run.row >= 30)
        yield Action.CLUTCH
        row = run.row
        yield from run.wait(0.2)
        assert run.row <= row + 5
        yield Action.GO

    run = Run(take, person, gloves=True, record=tmp_path)
    assert (run.trials[0].outcome, run.trials[0].interventions) == ("success", 1)
    assert run.counts("autonomous") == [(0, 1), (0, 0), (0, 1)] and run.counts("with_any_help") == [(1, 1)] * 3
    ticks = Episode(path := tmp_path / "episode_00001.mcap").ticks()
    authorities = [authority for authority, _ in itertools.groupby(tick.authority for tick in ticks)]
    assert authorities == [Authority.AUTONOMOUS, Authority.TELEOPERATION, Authority.AUTONOMOUS]
    assert replay(path).identical


def test_what_was_predicted_before_a_pause_is_never_played_after_it(take):
    def person(run):
        yield from run.until(lambda: run.row >= 30)
        yield Action.CHECKPOINT
        run.stay = run.records[-1].sent
        yield Action.GO
        yield from run.wait(0.3)
        for record in run.records[-14:]:
            np.testing.assert_allclose(record.policy.proposal.q, run.stay)
        yield Action.QUIT

    run = Run(take, person, spoil=lambda run, x: np.tile(run.stay[::-1], (5, 1)) if hasattr(run, "stay") else x)
    assert not run.finished and run.trials[0].outcome == "interrupted" and run.counts("autonomous") == [(0, 0)]


@pytest.mark.parametrize("presses", [[Action.SCENE_RESET], [Action.STOP, Action.RESET, Action.GO]])
@pytest.mark.slow
def test_a_reset_or_a_stop_keeps_the_stages_before_it_and_no_more(take, presses):
    def person(run):
        yield from run.until(lambda: run.world.task_stages()["picked"])
        yield
        yield from presses

    run = Run(take, person)
    assert run.trials[0].outcome == "success" and run.trials[0].resets + run.trials[0].interventions == 1
    assert run.counts("autonomous") == [(1, 1), (0, 1), (0, 1)]


@pytest.mark.slow
def test_under_supervision_each_stage_waits_for_go(take):
    def person(run):
        for picked in (False, True):
            yield from run.paused() if picked else run.until(lambda: run.loop.takes.running)
            yield from run.wait(1.0)
            assert run.world.task_stages()["picked"] is picked and not run.loop.controller.guard.velocity.any()
            yield Action.GO

    run = Run(take, person, supervised=True)
    assert (run.trials[0].outcome, run.trials[0].approvals) == ("success", 2)
    assert run.counts("autonomous")[-1] == (0, 1)
    assert {record.authority for record in run.records} == {Authority.SUPERVISED}


def test_a_label_or_a_take_started_by_hand_cannot_make_a_success(take):
    def person(run):
        yield from run.until(lambda: run.row >= 50)
        yield from (Action.SUCCESS, None, Action.START)
        yield from run.until(lambda: run.row >= 50)
        yield Action.FAILURE

    run = Run(take, person, trials=2)
    assert [trial.cause for trial in run.trials] == ["labelled a success, but not done", "as labelled"]


@pytest.mark.slow
def test_a_real_robot_waits_for_go_is_labelled_by_a_person_and_never_goes_back(take):
    def person(run):
        for label in (Action.SUCCESS, Action.FAILURE):
            yield from run.wait(0.5)
            held = run.records[-1].sent
            yield from run.wait(1.0)
            np.testing.assert_array_equal(run.records[-1].sent, held)
            assert not run.loop.takes.running and run.records[-1].policy.mode is Mode.PAUSED
            yield Action.GO
            yield from run.paused()
            yield label

    run = Run(take, person, real=True, trials=2, limit_s=1.5)
    assert list(run.rates) == ["whole task"] and run.counts("autonomous") == [(1, 2)]


@pytest.mark.slow
def test_without_physics_the_stages_are_the_changes_of_grip(take):
    heights_m = []

    def person(run):
        for _ in range(3):
            yield Action.GO
            yield from run.paused()
            heights_m.append(run.world.pose("cube").xyz[2] - 0.77)
        assert run.world.task_stages()["picked"] and abs(run.world.pose("cube").xyz[1]) < 0.075
        yield Action.SUCCESS

    run = Run(take, person, real=True, supervised=True)  # It stops once shaped, once closed and once opened.
    assert run.trials[0].approvals == 3 and np.abs(heights_m).max() < 0.02


def test_intervals_are_wilsons():
    trials = [Trial(number, "success" if number < 81 else "failure") for number in range(263)]
    interval = summarise(trials)["rates"]["whole task"]["autonomous"]["interval_95"]
    half = 1.96 * np.sqrt(81 * 182 / 263 + 1.96**2 / 4)
    np.testing.assert_allclose(interval, (81 + 1.96**2 / 2 + np.array([-half, half])) / (263 + 1.96**2), atol=1e-5)
