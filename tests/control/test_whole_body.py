"""The g1-body rig under physics: the clutch and the guard work on the reference, and a hold is standing."""

import math
from dataclasses import replace

import numpy as np
import pytest

from kinecho.balance.network import Network
from kinecho.base.errors import InputError
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.standing import JOINTS, YAW, Z
from kinecho.devices.inputs.natnet import codec
from kinecho.devices.inputs.natnet.emulator import Motive
from kinecho.human.body import frames
from kinecho.human.samples import Action
from kinecho.rig.rig import Rig
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from support.networks import linear
from support.trackers import SWAY
from support.walking import TWIST2, WALK, Walk, after_a_failure, performance_of, stands_after_a_cut


def placed(pose_at):
    return lambda moment: replace(moment, body=frames.moved(moment.body, pose_at(moment.t_s)))


def turned(yaw):
    return rot.from_rotvec((0.0, 0.0, yaw))


@pytest.mark.slow_after_first
@pytest.mark.parametrize("options", [{}, {"local": True}, {"up": "z"}, {"version": (3, 1)}])
def test_a_skeleton_comes_through_natnet_whole(data, options):
    walk, moment = Walk(data / WALK, **options), performance_of(data / WALK).moment(100)
    (sample,) = walk.decoder.feed(walk.motive.frame(moment), 0)
    sent, got = (frames.to_bones(frame) for frame in (moment.body, sample.sample.frame))
    legs = [joint for joint in sent if joint.endswith(("hip", "knee", "ankle", "toe", "shoulder", "elbow", "wrist"))]
    assert max(math.dist(sent[joint].xyz, got[joint].xyz) for joint in legs) < 1e-5
    assert max(rot.angle_between(sent[joint].wxyz, got[joint].wxyz) for joint in legs) < 0.02


def test_rigid_bodies_are_no_skeleton():
    motive, decoder = Motive(SWAY.moment(0), skeleton=False), codec.Decoder(codec.Options(), "natnet://", True)
    decoder.feed(motive.answer(codec.packet(codec.CONNECT)), 0)
    with pytest.raises(InputError, match="no skeleton"):
        decoder.feed(motive.answer(codec.packet(codec.ASK_DESCRIPTIONS)), 0)


@pytest.mark.slow
def test_engaging_blends_from_standing_wherever_the_person_is_and_a_cut_blends_back():
    walk = Walk()
    walk.change = placed(lambda _: Pose((3.0, -2.0, 0.0), turned(2.5)))
    sent = np.array([record.sent for record in (walk.engaged().records[-1], *walk.run(1.5))])
    away = np.abs(sent - walk.rig.home).max(axis=1)
    assert away[0] < 1e-9 and away[-1] > 0.2 and np.diff(away).max() < 0.04 * away[-1]
    assert np.abs(sent[:, [0, 1, YAW]]).max() < 0.03

    walk.cut = True
    held = walk.run(2.0)[-1]
    assert (held.limbs[0].mode, held.limbs[0].cause) == (Mode.HOLDING, Reason.STALE) and walk.stands
    np.testing.assert_allclose(held.sent[JOINTS:], walk.rig.home[JOINTS:], atol=1e-9)
    walk.cut = False
    assert walk.run(1.0)[-1].limbs[0].mode is Mode.HOLDING


@pytest.mark.slow
def test_the_built_in_controller_says_that_a_walk_needs_steps_and_stays_up(data):
    walk = Walk(data / WALK).engaged()
    notes = {note for record in walk.run(3.0) for note in record.limbs[0].notes}
    assert {Reason.NEEDS_STEP, Reason.LEFT_BEHIND} <= notes
    last, leash = walk.records[-1], walk.rig.config.body.leash
    assert math.dist(last.sent[:2], last.measured.q[:2]) < 1.05 * leash.distance_m
    walk.tick(Action.STOP)
    walk.run(2.0)
    assert walk.stands


@pytest.mark.slow
def test_a_fall_holds_and_a_reset_puts_the_robot_on_its_feet():
    walk = Walk().engaged()
    walk.world.floor.push(np.array([400.0, 0.0, 0.0]))
    walk.run(0.4)
    walk.world.floor.push(np.zeros(3))
    limb = walk.run(2.5)[-1].limbs[0]
    assert (limb.mode, limb.cause) == (Mode.HOLDING, Reason.FALLEN) and walk.world.floor.read().qpos[2] < 0.4
    assert walk.tick(Action.CLUTCH).limbs[0].mode is not Mode.FOLLOWING
    walk.tick(Action.RESET)
    walk.records.clear()
    walk.run(1.0)
    assert walk.stands and walk.tick(Action.CLUTCH).limbs[0].mode is Mode.FOLLOWING


@pytest.mark.slow
def test_a_balance_controller_that_returns_nan_hands_over_and_the_operator_is_told(tmp_path):
    walk = Walk(policy=linear(tmp_path / "nan.onnx", np.full((1432, 29), np.nan))).engaged()
    limb = walk.run(2.0)[-1].limbs[0]
    assert limb.mode is Mode.FOLLOWING and "not finite" in limb.details[Reason.HANDED_OVER] and walk.stands


def test_a_skeleton_with_the_wrong_up_axis_cannot_engage():
    walk = Walk()
    walk.change = placed(lambda _: Pose(wxyz=rot.from_rotvec((math.pi / 2, 0.0, 0.0))))
    walk.run(0.1)
    limb = walk.tick(Action.CLUTCH).limbs[0]
    assert (limb.mode, limb.refusal) == (Mode.PAUSED, Reason.NOT_UPRIGHT) and "up=z" in limb.refusal.text


def test_a_person_who_bends_to_the_floor_is_still_upright(data):
    performance = performance_of(data / "mocap/cmu_02_06_bend_lift_asf.bvh")
    assert all(frames.is_upright(performance.moment(frame).body) for frame in range(0, 1200, 20))


@pytest.mark.slow
def test_a_reset_brings_the_learned_controller_back_without_walking_off(data, monkeypatch):
    """The person has gone a metre on, while the built-in controller kept its feet planted."""
    walk = Walk(policy=data / TWIST2)
    walk.change = placed(lambda t_s: Pose((float(np.clip(0.5 * (t_s - 1.5), 0.0, 1.0)), 0.0, 0.0)))
    with monkeypatch.context() as patched:
        patched.setattr(Network, "run", lambda *_: np.full(29, np.nan))
        before = walk.engaged().run(4.0)[-1]
    walk.tick(Action.RESET)
    after = walk.run(3.0)[-1]
    assert before.measured.balance.failure and not after.measured.balance.failure and walk.stands
    assert after.limbs[0].mode is Mode.PAUSED and math.dist(before.measured.q[:2], after.measured.q[:2]) < 0.15


@pytest.mark.slow
def test_the_built_in_controller_catches_the_robot_in_mid_stride(data):
    """One fall is allowed, since rounding on another machine changes where each step lands."""
    stood, speeds = np.transpose([after_a_failure(data / WALK, data / TWIST2, at_s) for at_s in (3.5, 3.7, 3.9, 4.1)])
    assert stood.sum() >= 3 and speeds.min() > 0.7


def test_a_rig_check_refuses_a_balance_controller_that_a_run_would(cli, tmp_path):
    short = linear(tmp_path / "short.onnx", np.zeros((1432, 23)))
    code, text = cli("rig", "check", "g1-body", "--set", f"body.policy={short}")
    assert code == 2 and "23" in text


@pytest.mark.slow
def test_with_twist2_the_robot_walks_and_turns_after_the_person(data):
    last = Walk(data / WALK, data / TWIST2).engaged().run(4.0)[-1]
    assert last.measured.q[0] > 2.2 and math.dist(last.sent[:2], last.measured.q[:2]) < 0.6

    walk = Walk(policy=data / TWIST2)
    walk.change = placed(lambda t_s: Pose(wxyz=turned(np.clip(t_s - 1.2, 0.0, 2.0))))
    last = walk.engaged().run(6.0)[-1]
    assert last.measured.q[YAW] == pytest.approx(2.0, abs=0.4)


@pytest.mark.slow
def test_with_twist2_the_robot_crouches_after_the_person(data):
    records = Walk(data / "mocap/cmu_02_06_bend_lift_asf.bvh", data / TWIST2).engaged().run(10.0)
    asked, done = np.array([(record.sent[Z], record.measured.q[Z]) for record in records]).min(axis=0)
    assert asked < 0.55 and done == pytest.approx(asked, abs=0.08)
    assert all(record.limbs[0].mode is Mode.FOLLOWING for record in records)


@pytest.mark.slow
def test_a_walk_that_is_cut_at_twenty_moments_leaves_the_robot_standing(data):
    assert sum(stands_after_a_cut(data / WALK, data / TWIST2, at_s) for at_s in np.linspace(0.3, 4.1, 20)) >= 19


@pytest.mark.parametrize(
    ("change", "words"),
    [("rate_hz=100", "50 Hz"), ("mapping.mirror=true", "as it is"), ("robots.g1.sim_delay_s=0.1", "no delay")],
)
def test_what_a_whole_body_cannot_do_is_refused(change, words):
    with pytest.raises(InputError, match=words):
        Rig.load("g1-body", [change])
