"""What the inputs that steer have in common, and the page's tabs. The browser is in `ui/test_driving.py`."""

import json
import math
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

import kinecho
from kinecho.base.errors import InputError
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.settings import Mapping
from kinecho.devices.inputs.page.link import Tab
from kinecho.drill.scenarios import drill
from kinecho.drill.senders import PageSender, PhoneSender, SpaceMouseSender
from kinecho.drill.steering import SteeredTrial
from kinecho.drill.trial import Removal, Subject, holds
from kinecho.episodes.analysis.ending import Ending
from kinecho.episodes.analysis.verdict import Judge
from kinecho.human.samples import Action
from kinecho.rig.devices import build_input
from kinecho.rig.setup import Setup
from kinecho.spatial import rotations as rot
from kinecho.teleop.inputs import kind_to_calibrate, open_input
from kinecho.ui.terminal.attending import serving_input
from support.pages import serving
from support.steering import engaged, grasp_point, grip, push, subject

SENDERS = [PageSender, PhoneSender, SpaceMouseSender]
UP = (0.0, 0.0, 0.6)
DOWN = (0.0, 0.0, -0.6)


@pytest.mark.slow
@pytest.mark.parametrize("address", ["page://", "phone://", "spacemouse://"])
def test_faults_1_to_5_pass_and_each_fails_without_its_protection(address):
    rig = subject("panda").rig
    rows = list(drill(rig, steered_by=address))
    assert len(rows) == 5 and [row for row in rows if not row["passed"]] == []
    applies = [bool(row["figures"]) for row in rows]
    assert applies == [True] * 4 + [address != "spacemouse://"]  # It has no clock to step.
    assert [not row["passed"] for row in drill(rig, steered_by=address, unprotected=True)] == applies


@pytest.mark.slow_after_first
@pytest.mark.parametrize("sender", SENDERS)
def test_the_hand_goes_the_way_that_it_is_pushed_and_stops_when_let_go(sender):
    trial = engaged(sender=sender)
    start = trial.tip()
    push(trial, (0.0, 0.6, 0.0), 0.6)
    at_release = np.array(trial.tip().xyz)
    trial.run(0.3)
    moved = np.subtract(trial.tip().xyz, start.xyz)
    assert moved[1] > 0.03 and np.abs(moved[[0, 2]]).max() < 1e-3
    assert math.dist(trial.tip().xyz, at_release) < 0.02  # What the filter's delay had yet to pass on.
    assert trial.target_moved_mm(0.3) < 0.5


@pytest.mark.slow_after_first
@pytest.mark.parametrize("rig", ["panda", "so101", "nero-revo2"])
@pytest.mark.parametrize("direction", [DOWN, (0.8, 0.0, 0.0)], ids=["into the table", "out of reach"])
def test_a_target_never_winds_up(rig, direction):
    trial = engaged(rig)
    start = trial.tip()
    push(trial, direction, 3.5)
    assert trial.sender.steering.hand.is_blocked
    trial.run(0.4)
    limb = trial.limb()
    assert math.dist(limb.target.xyz, trial.tip().xyz) < 0.005 and limb.notes == []
    before = trial.tip()
    aside_m = np.abs(np.subtract(before.xyz, start.xyz)[np.equal(direction, 0.0)]).max()
    assert aside_m < (0.035 if rig == "so101" else 0.01)  # Its solver lifts the tip by 3 cm as the arm goes straight.
    assert rig == "so101" or rot.angle_between(start.wxyz, before.wxyz) < 0.04  # Five joints cannot keep a turn.
    push(trial, rot.scale(direction, -1.0), 0.3)
    assert np.subtract(before.xyz, trial.tip().xyz) @ np.sign(direction) > 0.008  # It comes back at once.


@pytest.mark.slow
@pytest.mark.parametrize("aside", [0.0, -0.5])
@pytest.mark.parametrize("push_down", [0.6, 1.0])
def test_an_arm_that_is_pushed_onto_the_table_neither_swings_nor_strays(aside, push_down):
    trial = engaged("nero-revo2")
    push(trial, (aside, aside, 0.0), 0.5, 0.3)
    start = trial.tip()
    records = push(trial, (0.0, 0.0, -push_down), 4.4)
    assert trial.sender.steering.hand.is_blocked and math.dist(start.xyz[:2], trial.tip().xyz[:2]) < 0.001
    speed_changes = np.diff([record.requested for record in records], 2, axis=0) / 0.02
    assert np.abs(speed_changes).max() < 1.0


@pytest.mark.slow
def test_a_turn_that_an_arm_cannot_make_neither_winds_up_nor_moves_it():
    trial = engaged("so101")
    start = grasp_point(trial)
    trial.sender.wire = lambda sent_ns, _: [(sent_ns, trial.sender.message(turn=(0.6, 0.0, 0.0)))]
    trial.run(1.5)
    assert rot.angle_between(trial.limb().target.wxyz, trial.tip().wxyz) < 0.035
    assert math.dist(grasp_point(trial), start) < 0.003


def test_a_target_never_winds_up_beyond_the_workspace():
    boxed = Subject(subject("panda").rig, Removal(), PageSender)
    top_m = boxed.tools["right"].tip_pose(boxed.rig.home).xyz[2] + 0.03
    boxed.setup.rig.config = boxed.rig.config.model_copy(update={"mapping": Mapping(box=((-2, -2, -2), (2, 2, top_m)))})
    trial = SteeredTrial(boxed)
    trial.tick(), trial.tick(Action.CLUTCH), trial.run(0.1)
    push(trial, UP, 1.5)
    assert trial.tip().xyz[2] == pytest.approx(top_m, abs=1e-3)
    push(trial, DOWN, 0.3)
    assert trial.tip().xyz[2] < top_m - 0.02


@pytest.mark.slow
def test_the_hand_turns_about_where_its_fingers_close():
    trial = engaged("nero-revo2")
    before, start = grasp_point(trial), trial.tip()
    trial.sender.wire = lambda sent_ns, _: [(sent_ns, trial.sender.message(turn=(0.0, 0.0, -0.5)))]
    trial.run(0.5)
    turn = rot.to_rotvec(rot.multiply(trial.tip().wxyz, rot.inverse(start.wxyz)))
    assert turn == pytest.approx((0.0, 0.0, -0.22), abs=0.03) and math.dist(grasp_point(trial), before) < 0.003


def go(trial, goal):
    for _ in range(150):
        gap = goal - grasp_point(trial)
        if np.linalg.norm(gap) < 0.003:
            break
        shares = 4.0 * gap / trial.sender.steering.top_m_s
        push(trial, tuple(shares * min(1.0, 0.7 / np.linalg.norm(shares))), 0.02)
    trial.run(0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("rig", "lift_m"), [("panda", 0.1), ("so101", 0.07), ("nero-revo2", 0.1)])
def test_the_grip_holds_the_cube_through_a_lost_link_and_a_new_engage(rig, lift_m):
    trial = engaged(rig, seed=1)
    world = trial.robots.world
    cube = np.array(world.pose("cube").xyz)
    trial.sender.steering.choose("left" if cube[1] > 0 and rig == "nero-revo2" else "right")
    trial.run(0.1)
    over = np.array([0.0, 0.0, lift_m])
    go(trial, cube + over), go(trial, cube), grip(trial, 1.0), go(trial, cube + over)
    trial.sender.link.leave(trial.sender.tab)
    assert holds(trial.run(0.7)[-1:])
    trial.tick(Action.CLUTCH)
    assert not holds(trial.run(0.7)) and world.pose("cube").xyz[2] > cube[2] + lift_m / 2
    go(trial, trial.rig.config.scene.table_xyz + 1.2 * over), grip(trial, 0.0, 1.4)
    assert world.task_done()


def test_engaging_leaves_fingers_that_something_else_had_closed():
    trial = SteeredTrial(subject("panda"))
    (motor,) = trial.sender.steering.hand.tool.fingers
    trial.controller.guard.position[motor] = 0.011
    trial.run(0.1), trial.tick(Action.CLUTCH)
    assert [record.sent[motor] for record in trial.run(0.7)] == pytest.approx([0.011] * 35, abs=1e-4)


def test_only_the_chosen_arm_moves_and_a_held_key_does_not_carry_over_to_the_other():
    trial = engaged("nero-revo2")
    left, right = (trial.rig.joints[side] for side in ("left", "right"))
    sent = np.array([record.sent for record in push(trial, UP, 0.3)])
    assert np.ptp(sent[:, right], axis=0).max() > 0.05 > 1e-3 > np.ptp(sent[:, left], axis=0).max()
    trial.sender.wire = lambda sent_ns, _: [(sent_ns, trial.sender.message(move=UP, side="left"))]
    assert np.ptp([record.sent[left] for record in trial.run(0.3)], axis=0).max() < 1e-3


def test_a_stall_is_forgiven_only_briefly_and_only_while_nothing_is_pressed():
    trial = engaged()
    trial.sender.wire = lambda *_: []
    assert not holds(trial.run(0.56)) and trial.run(0.08)[-1].limbs[0].cause is Reason.STALE


def test_a_tab_that_loses_focus_pauses_and_its_return_resumes_nothing():
    trial = engaged()
    trial.sender.push = UP
    trial.run(0.2)
    trial.sender.link.receive(
        trial.sender.tab, trial.sender.message(t=trial.sender.device_ms + 1, away=True), trial.robots.now_ns
    )
    assert trial.limb(trial.tick()).mode is Mode.PAUSED and trial.moved_rad(0.3) == 0.0


def test_a_second_tab_moves_nothing_and_gets_the_controls_only_in_a_pause():
    trial = engaged()
    sender, second = trial.sender, Tab()

    def both(sent_ns, message):
        sender.link.receive(second, sender.message(move=UP, claim=True), sent_ns)
        sender.link.receive(second, b"nonsense", sent_ns)
        return [(sent_ns, message)]

    sender.wire = both
    assert trial.target_moved_mm(0.3) < 0.01 and not holds(trial.records[-15:]) and sender.link.driver is sender.tab
    sender.link.leave(Tab())
    assert not holds(trial.run(0.1))
    trial.tick(Action.FREEZE), trial.run(0.1)
    assert [sender.link.describe(tab)["driving"] for tab in (sender.tab, second)] == [False, True]


def test_messages_that_are_too_long_or_too_many_are_dropped_and_cost_the_driver_nothing():
    device = build_input("page://", subject("panda").rig)
    link, driver, flood = device._link, Tab(), Tab()
    rest = PageSender(device.tools(), 0.1).message
    link.receive(driver, rest(t=1, padding="x" * 512), 10**9)
    for count in range(300):
        link.receive(flood, rest(t=count, away=True), 10**9)
    link.receive(driver, rest(t=2), 10**9)
    assert device.drops.counts == {"oversized": 1, "too frequent": 200} and link.driver is driver


@pytest.mark.slow
def test_the_controls_obey_the_pages_token_and_origin_rules():
    rig = subject("panda").rig
    with ExitStack() as stack:
        served = stack.enter_context(serving(host="127.0.0.2"))
        opened = stack.enter_context(open_input("page://", rig, "someone", print))
        stack.enter_context(serving_input(served.page, opened.source))
        for path, options in (("/drive", {}), ("drive", {"origin": "http://127.0.0.1:1"}), ("drive", {"origin": None})):
            with pytest.raises(InvalidStatus, match="403"):
                served.socket(path, **options)
        socket = stack.enter_context(closing(served.socket("drive")))
        socket.send(PageSender(opened.source.device.tools(), 0.1).message())
        assert json.loads(socket.recv(60))["driving"]


def test_it_needs_no_calibration_and_a_rigs_mirror_or_gain_does_not_turn_the_keys_round():
    rig = subject("panda").rig.changed("mapping.mirror=true", "mapping.gain=3", "mapping.mode=absolute")
    with open_input("page://", rig, "someone", print) as opened:
        assert opened.rig.config.mapping == Mapping()
        with pytest.raises(InputError, match="the page needs no calibration"):
            kind_to_calibrate(opened.source)


@pytest.mark.parametrize(
    ("address", "said"), [("page://host", "no address of its own"), ("page://?x=1", "no such key")]
)
def test_a_wrong_address_is_named(address, said):
    with pytest.raises(InputError, match=said):
        kinecho.Session(subject("panda").rig, input=address)


def test_a_rig_with_no_robot_has_nothing_to_steer():
    with pytest.raises(InputError, match="no arm or hand to steer"):
        kinecho.Session("no-robot", input="page://")


def idlings(trial, records, *, tremor=False):
    setup = Setup(trial.rig, replace(trial.sender.spec, tremor=tremor), subject("panda").setup.calibration)
    judge = Judge(trial.rig.assembly.joint_names, trial.rig.period_s, setup.files)
    for record in records:
        judge.see(record)
    return [finding.cause for finding in judge.verdict(Ending(cut=False, outcome="failure")).findings]


@pytest.mark.slow
def test_lining_up_by_taps_is_no_idling_but_a_long_wait_still_is():
    trial = engaged()
    records = push(trial, UP, 0.5)
    for sign in (1, -1, 1):
        records += push(trial, (0.0, sign * 0.2, 0.0), 0.14, then_s=1.5)
    assert idlings(trial, records) == [] and idlings(trial, records, tremor=True) == ["idling"]
    assert idlings(trial, records + trial.run(1.3)) == ["idling"]


def test_the_drill_names_the_inputs_that_it_has_stand_ins_for():
    with pytest.raises(InputError, match=r"no stand-in.*page:"):
        next(drill(subject("panda").rig, steered_by="rokoko://"))
