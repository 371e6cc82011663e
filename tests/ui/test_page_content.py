"""What the page is given to show, against MuJoCo and the emulator's own wearer."""

import json
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.control.interfaces import DeviceState
from kinecho.devices.inputs.rokoko import acts
from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
from kinecho.devices.inputs.rokoko.link import SPEC
from kinecho.devices.inputs.rokoko.server import EmulatedGloves
from kinecho.devices.inputs.rokoko.wearer import CENTRES, Wearer
from kinecho.human.calibration.axes import MOVES
from kinecho.human.calibration.wizard import Wizard
from kinecho.human.samples import SIDES, Action, Event
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.spatial.poses import Pose
from kinecho.teleop.calibrate import run_wizard
from kinecho.teleop.clocks import simulated_ticks
from kinecho.teleop.wiring import RunOptions, build_loop
from kinecho.ui.drawing.picture import RGB, SCALE, WXYZ, XYZ
from kinecho.ui.operator.guide import guide_picture, guide_status
from kinecho.ui.operator.log import Log
from kinecho.ui.operator.scene import Scene
from kinecho.ui.operator.status import run_status
from kinecho.ui.viewer.scenes.sticks import SKIN
from support.bench import MS, Bench, calibration
from support.pages import Served


@pytest.fixture
def served():
    served = Served()
    served.page.close()
    served.log = Log(served.loop, mirror=False)
    served.loop.watchers.append(served.log.waiting.append)
    return served


def run(served, ticks, *actions):
    for action in actions:
        served.loop.post(Event(action))
    for _ in range(ticks):
        served.step()
        record = served.log.catch_up()
    return record


def rows(picture, mesh, faint=False):
    return np.concatenate(picture.solids[mesh, faint])


def test_the_rig_is_drawn_where_it_was_measured_and_not_where_its_model_is(served):
    rig, rng = served.bench.rig, np.random.default_rng(0)
    elsewhere = build_world(rig, rng.uniform(rig.limits.lower, rig.limits.upper), seed=3)
    scene, model, data = Scene(rig, served.world.model), elsewhere.model, elsewhere.data
    drawn, boxes = rows(scene.still(elsewhere.read()), "box"), np.flatnonzero(model.geom_type == 6)
    assert len(drawn) == len(boxes) > 10
    for index in boxes:
        row = drawn[np.linalg.norm(drawn[:, XYZ] - data.geom_xpos[index], axis=1).argmin()]
        turn = Rotation.from_quat(row[WXYZ], scalar_first=True).as_matrix().ravel()
        np.testing.assert_allclose(
            [*row[XYZ], *turn, *row[SCALE]],
            [*data.geom_xpos[index], *data.geom_xmat[index], *model.geom_size[index]],
            atol=1e-9,
        )
    balls = rows(scene.still(elsewhere.read()), "ball")[:, XYZ]
    for index in np.flatnonzero(model.geom_type == 3):  # Fingertips that only mimic a joint are among the capsules.
        end = data.geom_xpos[index] + model.geom_size[index, 1] * data.geom_xmat[index, 2::3]
        assert np.linalg.norm(balls - end, axis=1).min() < 1e-9
    assert len(rows(scene.still(replace(elsewhere.read(), objects={})), "box")) == len(boxes) - 1


def test_the_ghost_goes_with_the_target_and_the_operators_hands_with_the_gloves(served):
    scene = Scene(served.bench.rig, served.world.model)
    assert ("box", True) not in scene.running(served.log, run(served, 5)).solids
    record = run(served, 40, Action.CLUTCH)
    before = scene.running(served.log, record)
    palms = rows(before, "box", True)[:, XYZ]
    assert all(np.linalg.norm(rows(before, "box")[:, XYZ] - palm, axis=1).min() < 0.003 for palm in palms)
    for limb in record.limbs:
        limb.target = Pose((0.0, 0.0, 0.5)) @ limb.target
    np.testing.assert_allclose(
        rows(scene.running(served.log, record), "box", True)[:, XYZ] - palms, [[0, 0, 0.5]] * len(palms), atol=1e-9
    )

    served.bench.shift((0.0, 0.0, 0.015))
    after = scene.running(served.log, run(served, 1))
    hands = [balls[(balls[:, RGB] == SKIN).all(axis=1), XYZ] for balls in (rows(before, "ball"), rows(after, "ball"))]
    np.testing.assert_allclose(hands[1] - hands[0], [[0, 0, 0]] * 21 + [[0, 0, 0.015]] * 21, atol=1e-6)


def test_gauges_rates_and_ages_come_from_the_records(served):
    rig, read = served.bench.rig, served.world.read

    def as_if_real():
        state, now_ns = read(), served.bench.now_ns
        state.q[rig.indices(["right_arm/joint4"])] = 0.2 + math.radians(3.0)
        arm, hand = DeviceState("right_arm", now_ns - 4_000_000, now_ns // 5_000_000), DeviceState("right_hand")
        return replace(state, devices=(arm, hand), forces_n={"left_hand": np.arange(5.0)})

    assert not run_status(rig, served.log, run(served, 1), None, None)["real"]
    served.world.read, served.bench.hands["left"] = as_if_real, Pose((0.0, 1.08, 0.0))
    status = run_status(rig, served.log, run(served, 110, Action.SLOWER), None, None)
    left, right = status["sides"]
    assert status["real"] and status["pace"] == [0.75, 0.75] and left["forces"] == [0, 1, 2, 3, 4]
    assert (right["joint"]["name"], right["joint"]["text"], right["joint"]["near"]) == ("joint4", "3° to limit", True)
    assert left["coil"]["text"] == "1.08 m away" and left["coil"]["near"]
    assert not (left["joint"]["near"] or right["coil"]["near"])
    assert [tuple(row.values()) for row in status["devices"]][1:] == [
        ("right glove", "50 Hz", "0 ms", False),
        ("right_arm", "200 Hz", "4 ms", False),
        ("right_hand", "0 Hz", "silent", True),
    ]


def test_a_flagged_pad_and_a_silent_hand_have_unknown_forces(served):
    read = served.world.read
    forces_n = {"left_hand": np.array([1.0, np.nan, 0.0, 2.0, np.inf]), "right_hand": np.ones(5)}
    served.world.read = lambda: replace(read(), devices=(DeviceState("right_hand"),), forces_n=forces_n)
    status = run_status(served.bench.rig, served.log, run(served, 2), None, None)
    left, right = json.loads(json.dumps(status, allow_nan=False))["sides"]
    assert left["forces"] == [1.0, None, 0.0, 2.0, None]
    assert right["forces"] == [None] * 5


def test_a_refused_press_stays_long_enough_to_be_read(served):
    run(served, 5, Action.STOP)
    notes = [
        run_status(served.bench.rig, served.log, run(served, ticks, *actions), None, None)["cards"][0]["note"]
        for ticks, *actions in ((100, Action.CLUTCH), (100,))
    ]
    assert notes[0].startswith("Not engaged. Stopped.") and not notes[1]


@pytest.mark.slow
def test_a_failed_fit_shows_its_cure_and_a_press_tries_again_with_arrows_that_point_the_wearers_way():
    wearer, wizard, seen, arrows = Wearer(1), Wizard("ada"), [], {}

    def act():
        yield from wearer.wait(0.3)
        wearer.press("right")
        for _ in range(13):  # Takes every pose at once, without having moved.
            yield from wearer.wait(0.6)
            if not wizard.returning and not wizard.outcome:
                wearer.press("right")
        yield from acts.calibrate(wearer)

    def say(_):
        seen.append(status := guide_status(wizard))
        if status["distance"] and not wizard.returning:
            arrows[wizard.step] = rows(guide_picture(wizard), "cone")[0]
        elif status["distance"] and any(earlier["phase"] == "failed" for earlier in seen):
            moved = np.subtract(wearer.hands["right"].pose.xyz, CENTRES["right"].xyz)
            assert math.dist(wizard.hand.wrist.xyz, moved) < 0.01 and 14 <= status["distance"][0] <= 16

    wearer.act = act()
    source = EmulatedGloves(Emulator(wearer, Conditions(flip="right"), 1))
    outcome = run_wizard(wizard, source, simulated_ticks(0.02), say, patient=lambda: True)
    (failed,) = (status for status in seen if status["phase"] == "failed")
    assert "too short" in failed["prompt"] and "Move 15 cm" in failed["prompt"] and len(failed["findings"]) == 6
    assert outcome.calibration and guide_status(wizard)["prompt"].endswith("tilted by 30 degrees.")
    for name, direction in MOVES.items():
        pointing = Rotation.from_quat(arrows[name][WXYZ], scalar_first=True).apply([0, 0, 1])
        np.testing.assert_allclose(pointing, direction, atol=1e-6)


def test_without_a_robot_the_hands_are_drawn_and_follow_the_wrists():
    rig = Rig.load("no-robot")
    world, bench = build_world(rig, rig.home), Bench()
    source = SimpleNamespace(spec=SPEC, status="", emulated=True)
    source.poll = lambda _: ([bench.sample(side) for side in SIDES], [])
    setup, options = Setup(rig, SPEC, calibration()), RunOptions(source_name="test", say=lambda _: None)
    loop, heights = build_loop(setup, source, world, options), []
    log, scene = Log(loop, False), Scene(rig, world.model)
    for step in range(20):
        bench.now_ns += 20 * MS
        bench.shift((0.0, 0.0, 0.005 * (step > 9)))
        log.waiting.append(loop.step(bench.now_ns))
        picture = scene.running(log, record := log.catch_up())
        left, right = picture.solids["ball", False][-2:]
        heights.append(right[0, 2] - left[0, 2])
    rays = np.vstack([picture.view.look_at, left[:, XYZ], right[:, XYZ]]) - picture.view.eye
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    assert np.arccos(rays[1:] @ rays[0]).max() < 0.35, "The page's camera sees only this far to each side."
    assert heights[-1] - heights[5] == pytest.approx(0.05, abs=1e-3)
    assert [card["mode"] for card in run_status(rig, log, record, None, None)["cards"]] == ["paused"] * 2
