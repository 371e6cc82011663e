"""Reports say who was in control, and never count a person's help as a policy's success."""

import pytest

import kinecho
from kinecho.control.interfaces import Authority
from kinecho.human.samples import Action, Event
from support.bench import LEFT_ARM, RIGHT_ARM
from support.takes import Take

LEFT, RIGHT = Event(Action.CLUTCH, "left"), Event(Action.CLUTCH, "right")


def rollout(folder, joints=RIGHT_ARM, authority=Authority.AUTONOMOUS):
    take = Take(folder, engaged=False, policy="act")
    take.policy = joints, authority
    return take


def restarted(take):
    policy, take.policy = take.policy, None
    take.wait(0.4).policy = policy
    return take.move(0.6, Action.GO)


TAKES = {
    "teleoperated": lambda at: Take(at).move(1.0),
    "scripted": lambda at: Take(at, scripted=True).move(1.0),
    "retargeted": lambda at: Take(at, retargeted_from="gloves.mcap").move(1.0),
    "alone": lambda at: rollout(at).move(1.0, Action.SCENE_RESET, Action.GO),
    "approved": lambda at: (
        rollout(at, authority=Authority.SUPERVISED).move(2, Action.GO).wait(3, Action.CHECKPOINT).move(2, Action.GO)
    ),
    "shared": lambda at: rollout(at, LEFT_ARM).move(0.3, RIGHT).move(1, Action.GO).move(0.5, Action.CHECKPOINT),
    "shared, then taken": lambda at: rollout(at, LEFT_ARM).move(1.0, RIGHT, Action.GO).move(0.5, LEFT),
    "taken twice": lambda at: (
        rollout(at).move(1, Action.GO).move(0.5, RIGHT).move(1, Action.GO).move(0.5, RIGHT).move(0.5, Action.GO)
    ),
    "nudged while waiting": lambda at: (
        rollout(at).move(1, Action.GO).wait(0.5, Action.CHECKPOINT).move(0.5, RIGHT).move(0.5, Action.GO)
    ),
    "restarted": lambda at: restarted(rollout(at).move(1.0, Action.GO)),
    "reset": lambda at: rollout(at).move(1.0, Action.GO).move(0.5, Action.SCENE_RESET),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    for make in TAKES.values():
        make(folder).end(stages={"picked": True, "placed": False})
    return folder


def test_each_take_has_its_kind_its_help_and_its_verdict(folder):
    rows = dict(zip(TAKES, kinecho.report(folder)["episodes"], strict=True))
    assert {name: (x["kind"], x["interventions"], x["scene_resets"], x["cause"]) for name, x in rows.items()} == {
        "teleoperated": ("teleoperated", 0, 0, None),
        "scripted": ("scripted", 0, 0, None),
        "retargeted": ("replayed", 0, 0, None),
        "alone": ("autonomous", 0, 0, None),
        "approved": ("supervised", 0, 0, None),
        "shared": ("partial", 0, 0, None),
        "shared, then taken": ("assisted", 1, 0, None),
        "taken twice": ("assisted", 2, 0, None),
        "nudged while waiting": ("assisted", 1, 0, None),
        "restarted": ("assisted", 1, 0, "policy_fault"),
        "reset": ("assisted", 0, 1, None),
    }
    twice = rows["taken twice"]
    assert twice["authority_ticks"] == {"autonomous": 125, "teleoperation": 50}
    assert (twice["policy"], twice["robot"], twice["stages"]) == ("act", "simulated", {"picked": True, "placed": False})
    assert rows["retargeted"]["retargeted_from"] == "gloves.mcap" and rows["alone"]["clean_tick_pct"] == 100.0


def test_successes_are_given_by_kind_and_never_pooled_for_a_person_to_read(folder, cli):
    report = kinecho.report(folder)
    successes = {kind: part["successes"] for kind, part in report["kinds"].items()}
    assert successes == {
        "teleoperated": 1,
        "scripted": 1,
        "replayed": 1,
        "generated": 0,
        "supervised": 1,
        "partial": 1,
        "assisted": 5,
        "autonomous": 1,
    }
    assert (
        report["operators"]["act (autonomous)"]["episodes"] == 1 and report["kinds"]["assisted"]["interventions"] == 5
    )
    lines = {words[0]: words[1:] for line in cli("report", folder)[1].splitlines() if (words := line.split())}
    assert lines["Autonomous"][:3] == ["1", "of", "1"] and lines["All"][0] == "-"
    assert report["operators"]["ada"]["episodes"] == report["operators"]["ada (scripted)"]["episodes"] == 1
    assert "<td>Scripted</td><td>A script, or an emulated device</td><td>1 of 1" in (folder / "report.html").read_text()
