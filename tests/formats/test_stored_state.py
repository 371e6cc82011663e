"""The keys under which an episode stores the controller's state. They are a file format: only ever add to them."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from kinecho.base.state import restore, snapshot
from kinecho.episodes.reader import Episode
from kinecho.retarget.hand.gex import FingertipRetargeter
from kinecho.retarget.hand.gripper import GripperRetargeter
from kinecho.retarget.hand.method import HandSetup
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup

V1 = Path(__file__).parent / "v1"


def keys(names, **parts):
    return dict.fromkeys(names.split()) | parts


MODES = keys("mode cause pressed_ns toggled_ns")
CLOCK = keys("newest_ns offset_ns behind_ns behind_since_ns watched_since_ns watched_offset_ns")
CHECKS = keys("times_ns wrists angles fingers last_xyz bad_run last_drop fault fault_ns spike spike_ns", clock=CLOCK)
CHANNEL_FILTER = keys("values rates")
LEARNED_LENGTHS = keys("samples count seconds median")

CURL = {}
PINCH = keys("q velocity", lengths=LEARNED_LENGTHS)
VECTOR = keys("q output posture alpha", reaches=LEARNED_LENGTHS)
DEXPILOT = VECTOR | keys("latched")

WRIST = {"map": keys("gap hand_from_tip_wxyz faded fade_s nudge low high", filter=keys("pose velocity spin memory"))}
LEADER = keys("gap faded fade_s", filter=CHANNEL_FILTER)
BODY = keys("own held place blend", live={"follower": keys("_started bits"), "contacts": keys("bits")})

ARM_SOLVER = keys("q memory status guide reconfiguring next_start wait_s")
UPPER_BODY_SOLVER = keys("q steps status")


def fingers(retargeter, **parts):
    return keys("held blend lost", retargeter=retargeter, **parts)


def limb(**parts):
    return keys("instant_ns", intake=CHECKS, modes=MODES, **parts)


def controller(limbs, solvers=(), stance=""):
    return keys(
        "last_ns",
        limbs=limbs,
        tips=keys("anchor anchored", solvers=list(solvers) or None),
        guard=keys("position velocity goal"),
        monitor=keys("in_step_ns failed giving_way goal is_retracing", trail=keys("steps count")),
        pace=keys("share wanted"),
        pilot=keys("drives wanted held blend proposed_ns authority fault_ns", modes=MODES),
        stance=keys(stance),
    )


def key_tree(state):
    """Replace every plain value by None. A null stands for a part that is absent, and is left out."""
    if isinstance(state, dict):
        return {key: key_tree(value) for key, value in state.items() if value is not None}
    if isinstance(state, list) and any(isinstance(item, dict) for item in state):
        return [key_tree(item) for item in state]
    return None


@cache
def stored_setup(name, *overrides):
    return Setup.from_files(Episode(V1 / name).files, name, overrides)


def keys_of(setup):
    return key_tree(snapshot(setup.controller(setup.rig.home)))


def stored_state(name):
    return json.loads(Episode(V1 / name).files["state.json"])


def test_a_glove_on_an_arm():
    hand = limb(wrist=WRIST, fingers=fingers(CURL, filter=CHANNEL_FILTER))
    assert keys_of(stored_setup("episode.mcap")) == controller([hand], [ARM_SOLVER])


def test_two_gloves_on_an_upper_body():
    setup = replace(stored_setup("episode.mcap"), rig=Rig.load("g1-upper"))
    assert keys_of(setup) == controller([limb(wrist=WRIST)] * 2, [UPPER_BODY_SOLVER])


def test_two_gloves_and_no_robot():
    setup = replace(stored_setup("episode.mcap"), rig=Rig.load("no-robot"))
    assert keys_of(setup) == controller([limb()] * 2)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("pinch", fingers(PINCH)),
        ("dexpilot", fingers(DEXPILOT)),
        ("vector", fingers(VECTOR, filter=CHANNEL_FILTER)),
        ("curl", fingers(CURL, filter=CHANNEL_FILTER)),
    ],
)
def test_a_leader_arm_with_keypoints_from_a_camera(method, expected):
    setup = stored_setup("episode-inputs.mcap", f"right.fingers.method={method}")
    assert keys_of(setup) == controller([limb(leader=LEADER, finger_intake=CHECKS, fingers=expected)])


def test_an_exoskeletons_fingertips_and_a_gripper():
    hand = stored_setup("episode.mcap").rig.hands["right"]
    assert key_tree(snapshot(FingertipRetargeter(HandSetup(hand, hand.side)))) == keys("q")
    assert not GripperRetargeter.STATE


def test_a_whole_body():
    assert keys_of(stored_setup("episode-body.mcap")) == controller([limb(walker=BODY)], stance="left blend")


@pytest.mark.parametrize("name", ["episode.mcap", "episode-inputs.mcap", "episode-body.mcap"])
def test_every_value_of_a_stored_state_is_restored(name):
    def assert_holds(restored, saved):
        if isinstance(saved, dict):
            for key in saved.keys() - {"last_q", "steps", "believed"}:
                assert_holds(restored.get(key), saved[key])
        elif isinstance(saved, list):
            assert len(restored) >= len(saved)
            for pair in zip(restored, saved, strict=False):  # Arrays have gained columns.
                assert_holds(*pair)
        else:
            assert json.dumps(restored) == json.dumps(saved)  # So that NaN equals itself.

    setup = stored_setup(name)
    saved = stored_state(name)
    assert_holds(snapshot(restore(setup.controller(setup.rig.home), saved)), saved)


def test_a_stored_value_with_no_place_is_refused_unless_its_key_was_retired():
    setup = stored_setup("episode.mcap")
    built = setup.controller(setup.rig.home)
    restore(built, {"monitor": {"last_q": [0.0], "steps": [0.0], "believed": [False]}})
    for stray in ({"monitor": {"mood": 1}}, {"stance": {"blend": 0.5}}):
        with pytest.raises(ValueError, match="stored"):
            restore(built, stray)
        restore(built, stray, strict=False)


def test_an_attribute_can_be_renamed_and_keep_its_key():
    class Part:
        STATE = (("old", "new"),)
        new = 1.0

    assert snapshot(Part()) == {"old": 1.0}
    assert restore(Part(), {"old": 2.0}).new == 2.0
