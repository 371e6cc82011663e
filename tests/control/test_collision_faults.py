"""Full speed at the table, the other arm and the robot's own body, judged by MuJoCo on the simulated robot."""

import math

import numpy as np
import pytest

from kinecho.control.guard import CLAMPS
from kinecho.control.reasons import Reason
from support.bench import LEFT_ARM, RIGHT_ARM, Bench, assert_within_limits
from support.puppeteer import Puppeteer

NO_TOUCHING = "collisions.touch=[]"
RIGHT = ("right_hand", *(f"right_arm/link{n}" for n in range(4, 8)))
LEFT, SCENE = ("left_",), ("table", "box", "stand")
UPPER_ARM = ("right_arm/base_link", "right_arm/link1", "right_arm/link2", "right_arm/link3")


def rush(seed, *overrides, **moves):
    """At 2 to 4 m/s, turning on the way."""
    rng, rig = np.random.default_rng(seed), Puppeteer("nero-revo2", *overrides, physics=True).engage(0.1)
    moves = {part: np.r_[by + rng.normal(0, 0.03, 3), rng.normal(0, 0.15, 3)] for part, by in moves.items()}
    seconds = max(np.linalg.norm(by[:3]) for by in moves.values()) / rng.uniform(2, 4)
    return rig.move(seconds, **moves).wait(1.0), seconds, moves


@pytest.mark.slow_after_first
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("moves", "others"),
    [
        ({"right": (0, 0, -0.6)}, SCENE),
        ({"right": (0.05, 0.26, -0.5)}, SCENE),
        ({"right": (0, 0.7, 0)}, LEFT),
        ({"right": (0, 0.5, 0), "left": (0, -0.5, 0)}, LEFT),
        ({"right": (-0.45, 0.2, 0.1)}, SCENE + UPPER_ARM[:1]),
    ],
    ids=["table", "box", "other arm", "each other", "stand"],
)
def test_an_arm_at_full_speed_stops_a_centimetre_short_and_can_retreat(seed, moves, others):
    rig, seconds, moves = rush(seed, NO_TOUCHING, **moves)
    assert 0.01 <= rig.least_distance(RIGHT, others) < 0.04
    rig.move(2 * seconds, **{part: -by for part, by in moves.items()}).wait(1.0)
    assert math.dist(rig.tip("right").xyz, rig.tip("right", 0).xyz) < 0.005
    assert rig.least_distance(RIGHT, SCENE + LEFT + UPPER_ARM[:3]) >= 0.01


def test_without_the_checks_the_same_rush_collides():
    rig = rush(0, "collisions.enabled=false", right=(0, 0.7, 0))[0]
    assert rig.least_distance(RIGHT, LEFT) < 0.0


def test_the_guard_alone_stops_a_solver_that_knows_nothing_of_collisions():
    rig = rush(0, NO_TOUCHING, "right.wrist.method=dls", right=(0, 0, -0.6))[0]
    assert 0.01 <= rig.least_distance(RIGHT, SCENE) < 0.025 and Reason.COLLISION in rig.notes("right")


@pytest.mark.slow
def test_fingers_may_touch_the_table_but_not_press_into_it_and_the_hand_slides_along_it():
    rig = Puppeteer("nero-revo2", physics=True).engage().move(0.5, right=(0, -0.05, 0, 0, 0.4, 0))
    rig.move(1.0, right=(0, 0, -0.3)).wait(1.3)
    assert rig.least_distance(RIGHT, SCENE) > -0.005  # On every tick: the guard allows 3 mm, and servos overshoot.
    assert -0.003 < rig.least_distance(RIGHT, SCENE, 5) < 0.002  # Friction may hold a finger that the landing has bent.
    assert rig.limb("right").notes == [Reason.OBSTACLE]
    assert rig.least_distance((*RIGHT[1:], "right_hand/right_base_link"), SCENE) >= 0.01
    before = rig.tip("right")
    assert rig.move(1.0, right=(0, -0.1, 0)).wait(0.3).tip("right").xyz[1] - before.xyz[1] == pytest.approx(
        -0.1, abs=0.035
    )
    assert -0.002 < rig.wait(1.0).least_distance(RIGHT, SCENE, 5) < 0.002


def test_a_box_in_the_rig_file_is_kept_clear_of_by_the_stated_clearance():
    shelf = "scene.boxes.shelf={xyz=[0.55, -0.2, 1.1], size=[0.01, 0.6, 0.5]}"
    rig = rush(0, shelf, "collisions.clearance_m=0.03", right=(0.4, 0, 0))[0]
    assert 0.03 <= rig.least_distance(RIGHT, ("shelf",)) < 0.045


@pytest.mark.slow
def test_no_requests_however_wild_bring_the_commands_inside_a_margin():
    rng, bench = np.random.default_rng(0), Bench(NO_TOUCHING)
    guard, rig, commands, stops = bench.controller.guard, bench.rig, [bench.rig.home] * 2, 0
    for _ in range(60):
        guard.request[:] = rng.uniform(rig.limits.lower, rig.limits.upper)
        guard.follow[LEFT_ARM], guard.follow[RIGHT_ARM] = rng.random(2) < 0.8
        for _ in range(rng.integers(5, 40)):
            commands.append(guard.step())
            stops += CLAMPS.index(Reason.COLLISION) in guard.clamps
            assert (rig.collisions.distances(commands[-1]) >= rig.collisions.margins - 1e-6).all()
    assert_within_limits(commands, rig.limits, rig.period_s)
    assert stops > 100


def test_an_arm_that_starts_in_the_table_stays_still_and_may_only_come_out():
    lowered = Puppeteer("nero-revo2", "collisions.enabled=false").engage().move(1.0, right=(0, 0, -0.17)).wait(0.5)
    rig = Puppeteer("nero-revo2", NO_TOUCHING, start=lowered.commands[-1]).engage()
    gaps = [rig.rig.collisions.distances(rig.commands[-1]).min()]
    assert gaps[0] < 0.0 and np.abs(rig.commands[-1] - rig.commands[0]).max() < 1e-6
    rig.move(0.5, right=(0, 0, -0.1)).move(1.0, right=(0, 0, 0.3)).wait(0.5)
    gaps += [rig.rig.collisions.distances(q).min() for q in rig.commands]
    assert min(gaps) >= gaps[0] - 1e-6 and gaps[-1] > 0.01 and rig.limb("right").ik_error_m < 1e-3


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("move", "left"),
    [((-0.45, 0.2, 0.15), 0.0), ((-0.35, 0.15, -0.3), 0.0), ((-0.4, 0.25, 0.5), 0.0), ((0, 0.35, 0), 0.35)],
)
def test_a_humanoids_hand_stops_short_of_its_body_and_its_other_arm(move, left):
    rig = Puppeteer("g1-upper", NO_TOUCHING, "mapping={gain=1.0}", physics=True).engage(0.1)
    rig.move(0.2, right=move, left=(0, -left, 0)).wait(0.8)
    body = ("g1/torso", "g1/pelvis", "g1/waist", "g1/left_", "g1/right_hip", "g1/right_knee")
    assert 0.01 <= rig.least_distance(("g1/right_wrist", "g1/right_elbow"), body) < 0.035
    rig.move(0.4, right=np.negative(move), left=(0, left, 0)).wait(1.5)
    assert math.dist(rig.tip("right").xyz, rig.tip("right", 0).xyz) < 0.005
