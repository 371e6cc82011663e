"""The built-in controller under MuJoCo's physics, which knows nothing of the QP."""

from functools import cache

import daqp
import mujoco
import numpy as np
import pytest

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import State
from kinecho.balance.planted import PlantedController
from kinecho.robots.catalog import load_robot
from kinecho.sim.floor import Floor
from support.balancing import (
    BOX_AT,
    DIRECTIONS,
    LEAN,
    REACH,
    SQUAT,
    STAND,
    box_on_a_stool,
    g1,
    hard_floor,
    lift,
    moments,
    pushed,
    retargeted,
    run,
    scripted,
    still,
    taken_over,
    there_and_back,
)
from support.humanoids import write_humanoid
from support.marks import slow_after

SLIDE_M = 0.003
"""Placing the robot lets it sink 0.1 mm, and contacts creep. A foot that slips goes centimetres."""


def keeps_its_footing(result):
    assert result.stands
    assert result.slide_m < SLIDE_M
    assert result.torque_share <= 1.0 + 1e-9
    assert not result.needs_step.any()


@pytest.mark.parametrize("pose", slow_after(1, [SQUAT, LEAN, REACH]), ids=["squat", "lean", "reach"])
def test_it_follows_a_pose_there_and_back_without_asking_for_a_step(pose):
    result = run(there_and_back(pose), furnish=hard_floor)
    keeps_its_footing(result)
    assert np.abs(result.qpos[:, 2] - result.reference[:, 2]).max() < 0.03
    assert result.joint_errors_rad.mean() < 0.03
    assert result.palm_errors_m().max() < 0.08  # The root moves to put the weight over the middle of the feet.


@pytest.mark.slow
def test_the_squat_puts_the_hips_below_the_knees():
    data = run(scripted((1.5, SQUAT), (0.5, SQUAT))).floor.data
    assert data.joint("left_hip_pitch_joint").xanchor[2] < data.joint("left_knee_joint").xanchor[2]


@pytest.mark.slow
def test_it_follows_a_real_wave(data):
    result = run(retargeted(data / "mocap/fair_wave_hello.bvh"), furnish=hard_floor)
    keeps_its_footing(result)
    assert result.joint_errors_rad.mean() < 0.06
    assert result.palm_errors_m().mean() < 0.03


@pytest.mark.slow
def test_it_lifts_two_kilograms_by_friction_alone():
    result = run(lift(), furnish=box_on_a_stool(2.0))
    keeps_its_footing(result)
    model, data = result.floor.model, result.floor.data
    assert model.neq == 0
    assert result.qpos[-50:, 38].min() > BOX_AT[2] + 0.35
    touching = [[model.body(link).name for link in pair] for pair in model.geom_bodyid[data.contact.geom]]
    holders = {name for pair in touching if "box" in pair for name in pair} - {"box"}
    assert holders == {"left_wrist_yaw_link", "right_wrist_yaw_link"}


def test_it_weighs_what_each_hand_carries_and_the_arm_does_not_sag():
    def weight_in_the_left_hand(spec):
        spec.body("left_wrist_yaw_link").mass += 1.5

    rows, controller = still(2.5, STAND | {"shoulder_pitch": -0.5, "elbow": 0.5}), PlantedController(g1())
    result = run(rows, controller=controller, furnish=weight_in_the_left_hand)
    np.testing.assert_allclose(controller.load_n, (1.5 * 9.81, 0.0), rtol=0, atol=0.2)
    assert result.joint_errors_rad[-1, 15:].max() < 0.005


@cache
def unpushed(squatting):
    return pushed(0.0, "left", SQUAT if squatting else STAND, furnish=hard_floor)


@pytest.mark.slow
@pytest.mark.parametrize("direction", slow_after(1, DIRECTIONS))
@pytest.mark.parametrize("pose", slow_after(1, [STAND, SQUAT]), ids=["standing", "squatting"])
def test_it_survives_a_push_of_forty_newtons_with_its_feet_in_place(pose, direction):
    result = pushed(40.0, direction, pose, furnish=hard_floor)
    keeps_its_footing(result)
    swayed_m = (result.qpos - unpushed(pose is SQUAT).qpos)[:, :3] @ DIRECTIONS[direction]
    assert swayed_m.max() > 0.01
    assert abs(swayed_m[-1]) < 0.003


@pytest.mark.slow
def test_on_a_floor_with_more_grip_it_still_uses_only_the_friction_that_it_assumes():
    for result in (pushed(40.0, "left"), run(there_and_back(REACH, 0.3))):
        assert result.floor.model.geom("floor").friction[0] == 1.0
        assert 0.3 < result.friction_used < 0.6


@pytest.mark.parametrize(
    ("force_n", "direction"), slow_after(1, [(120.0, "forward"), (120.0, "back"), (110.0, "left")])
)
def test_a_push_that_planted_feet_cannot_stop_is_met_with_a_step(force_n, direction):
    result = pushed(force_n, direction)
    assert result.stands
    assert result.slide_m > 0.05
    assert np.ptp(result.soles[..., 2]) > 0.01  # A foot was lifted, not dragged.


def test_a_push_that_is_too_hard_fells_it():
    result = pushed(1000.0, "back")
    assert result.fell
    assert np.isfinite(result.torque_share)


@pytest.mark.slow
@pytest.mark.parametrize("pose", slow_after(1, [SQUAT, LEAN, REACH]), ids=["squat", "lean", "reach"])
def test_a_reference_that_leaps_does_not_topple_it(pose):
    result = run(scripted((0.4, STAND), (0.02, pose), (1.0, pose), (0.02, STAND), (1.5, STAND)), furnish=hard_floor)
    assert result.stands
    assert result.slide_m < 0.02  # A leap of both arms and the waist does jolt the feet.


def lifting_a_foot(rows):
    rows[25:] = still(0.02, STAND | {"left_hip_pitch": -0.9, "left_knee": 1.5})


def gliding(rows):
    rows[25:, 0] += 0.01 * np.arange(len(rows) - 25)


def spinning(rows):
    half_rad = 0.025 * np.arange(len(rows) - 25)
    rows[25:, 3], rows[25:, 6] = np.cos(half_rad), np.sin(half_rad)


def jumping(rows):
    rows[25:, 2] += 0.1


def leaning_past_the_toes(rows):
    rows[25:] = still(0.02, STAND | {"ankle_pitch": -0.7})


@pytest.mark.slow
@pytest.mark.parametrize("change", slow_after(1, [lifting_a_foot, gliding, spinning, jumping, leaning_past_the_toes]))
def test_it_says_when_a_motion_needs_a_step_and_takes_none(change):
    change(rows := still(2.0))
    result = run(np.vstack([rows, still(1.5)]), furnish=hard_floor)
    assert not result.needs_step[:25].any()
    assert result.needs_step[50:100].all()
    assert not result.needs_step[-25:].any()
    assert result.stands
    assert result.slide_m < SLIDE_M


@pytest.mark.slow
def test_where_the_reference_stands_and_which_way_it_faces_do_not_matter():
    rows = there_and_back(REACH, 0.8)
    moved, start = rows.copy(), State(rows[0], np.zeros(35))
    moved[:, 0], moved[:, 1] = 5.0 - rows[:, 1], rows[:, 0]
    for row, wxyz in zip(moved, rows[:, 3:7], strict=True):
        mujoco.mju_mulQuat(row[3:7], np.sqrt([0.5, 0.0, 0.0, 0.5]), wxyz)
    np.testing.assert_allclose(run(moved, start=start).qpos, run(rows, start=start).qpos, rtol=0, atol=1e-6)


@pytest.mark.slow
def test_a_real_walk_needs_steps_and_leaves_it_standing(data):
    rows = retargeted(data / "mocap/cmu_12_01_walk.bvh")
    result = run(np.vstack([still(0.5), rows, still(1.5)]), furnish=hard_floor)
    assert result.needs_step[25 : 25 + len(rows)].mean() > 0.95
    assert result.stands
    assert result.slide_m < SLIDE_M


@pytest.mark.parametrize("value", slow_after(1, [np.nan, np.inf, 1e300]))
@pytest.mark.parametrize(("which", "part", "steps"), slow_after(2, [(0, 0, 25), (1, 1, 2), (0, 1, 25), (1, 0, 2)]))
def test_it_rides_out_a_reference_or_a_measurement_that_is_not_finite(which, part, steps, value):
    def spoil(step, *states):
        states = [State(*map(np.copy, state)) for state in states]
        if 20 <= step < 20 + steps:
            states[which][part][step % 35] = value
        return states

    result = run(scripted((1.0, LEAN), (0.8, LEAN)), spoil=spoil)
    assert np.isfinite(result.torque_share)
    assert result.stands
    assert result.joint_errors_rad[-1].mean() < 0.03


@pytest.mark.slow
def test_any_numbers_at_all_give_a_finite_drive():
    rng, controller, rest = np.random.default_rng(0), PlantedController(g1()), np.r_[still(0.02)[0], np.zeros(35)]

    def wild():
        values, odd = rest + rng.normal(size=71) * 10.0 ** rng.uniform(-4, 1), [0, 1e-320, 1e-9, 3e5, np.inf, np.nan]
        start = rng.choice([0, 3, rng.integers(71)])
        values[start : start + rng.choice([0, 1, 4, 71])] = rng.choice(odd) * rng.choice([-1, 1])
        return State(values[:36], values[36:])

    for step in range(1500):
        if not step % 10:
            controller.reset(wild())
        drive = controller.step(wild(), wild())
        assert np.isfinite([drive.target, drive.kp, drive.kd]).all()
        assert (drive.max_torque <= g1().max_torque).all()


@pytest.mark.parametrize(("value", "status"), slow_after(1, [(0.0, -1), (np.nan, 1)]))
def test_it_rides_out_a_qp_that_fails_for_a_tenth_of_a_second(monkeypatch, value, status):
    solve, failed = daqp.solve, []

    def fail(H, f, *rest, **options):
        failed.append(True)
        return np.full(len(f), value), 0.0, status, {}

    def spoil(step, *states):
        monkeypatch.setattr(daqp, "solve", fail if 30 <= step < 35 else solve)
        return states

    result = run(scripted((1.5, SQUAT), (1.0, SQUAT)), spoil=spoil, furnish=hard_floor)
    assert len(failed) == 5
    keeps_its_footing(result)


@pytest.mark.slow
def test_after_a_reset_it_repeats_itself_exactly():
    controller, rows = PlantedController(g1()), there_and_back(REACH, 0.5)
    first = run(rows, controller=controller)
    pushed(1000.0, "left", controller=controller)
    np.testing.assert_array_equal(run(rows, controller=controller).qpos, first.qpos)


def survives_pushes(path):
    """Of a newton for each kilogram."""
    body = FreeBody(load_robot(path))
    rows, force_n = np.tile(body.standing(body.humanoid.standing), (150, 1)), body.model.body_subtreemass[0]
    return all(run(rows, body=body, push_n=force_n * np.array(way)).stands for way in DIRECTIONS.values())


@pytest.mark.slow
def test_it_balances_a_humanoid_that_it_has_never_seen(tmp_path):
    write_humanoid(path := tmp_path / "robot.xml", turn="0 0 1", knee_ref=0.5)
    assert survives_pushes(path)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["unitree_g1/g1_29dof_rev_1_0.urdf", "unitree_h1/h1.urdf", "fourier_gr1/gr1t2.urdf"])
def test_it_balances_a_vendors_humanoid(data, file):
    assert survives_pushes(data / "robots" / file)


@pytest.mark.parametrize("direction", slow_after(1, DIRECTIONS))
def test_a_robot_taken_over_on_the_move_steps_until_it_stands(direction):
    rows = still(3.0)
    result = run(rows, start=State(rows[0], np.r_[0.7 * np.array(DIRECTIONS[direction]), np.zeros(32)]))
    assert result.stands
    assert result.slide_m > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("velocity", [(1.4, 0.0), (-1.3, 0.0), (0.8, 0.8)])
def test_at_a_brisk_pace_it_steps_to_a_halt_with_its_trunk_up_and_its_feet_together(velocity):
    rows = still(3.5)
    result = run(rows, start=State(rows[0], np.r_[velocity, np.zeros(33)]))
    assert result.stands
    assert np.linalg.norm(result.soles[-1, 0] - result.soles[-1, 1]) < 0.45
    assert (1.0 - 2.0 * (result.qpos[:, 4:6] ** 2).sum(axis=1)).min() > np.cos(0.5)


@pytest.mark.slow
def test_it_takes_over_from_a_learned_controller_in_mid_walk(data):
    rows = retargeted(data / "mocap/cmu_12_01_walk.bvh")
    states = moments(data / "policies/twist2_1017_25k.onnx", rows, 20)
    assert np.median([np.hypot(*state.qvel[:2]) for state in states.values()]) > 0.5
    assert sum(taken_over(rows, step, state).stands for step, state in states.items()) >= 19


@pytest.mark.slow
def test_a_shin_whose_mesh_is_missing_does_not_reach_below_the_sole(data):
    body = FreeBody(load_robot(data / "robots/booster_t1/T1_serial.urdf"))
    floor = Floor(body)
    floor.place(State(body.standing(body.humanoid.standing) - 0.005 * np.eye(30)[2], np.zeros(29)))
    touching = {floor.model.body(link).name for link in floor.model.geom_bodyid[floor.data.contact.geom].ravel()}
    assert touching == {"world", "left_foot_link", "right_foot_link"}
