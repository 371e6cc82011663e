"""Placing work and planning it whole. MuJoCo says where the tips are, and the guard's limiter what is safe."""

import json
from functools import cache
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

import kinecho
from kinecho.kinematics.rate_limiter import RateLimiter
from kinecho.retarget.placing.placement import Pin, Placement
from kinecho.retarget.placing.planner import plan
from kinecho.retarget.placing.search import find_placement
from kinecho.retarget.placing.stretch import Stretch, denoised
from kinecho.rig.planning import rig_arms
from kinecho.rig.rig import Rig
from kinecho.robots.catalog import load_robot
from kinecho.spatial.poses import Pose
from support.recordings import save_track

NERO = ("--robot", "nero", "--tip", "link7")
R_ROOM_STATION = Rotation.from_rotvec([0.0, 0.0, 2.2])
P_ROOM_STATION = np.array([31.0, -4.0, 0.9])


def turns(poses):
    return Rotation.from_quat(poses[..., 3:], scalar_first=True)


def in_room(xyz, turn):
    return np.c_[R_ROOM_STATION.apply(xyz) + P_ROOM_STATION, (R_ROOM_STATION * turn).as_quat(scalar_first=True)]


def carry(length_m=0.7, seconds=0.7, rate_hz=20.0):
    """Rows of a track: a rest, a minimum-jerk carry over an arc that also turns the hand, and a rest."""
    t = np.arange(0.0, seconds + 0.6, 1.0 / rate_hz)
    s = np.clip((t - 0.3) / seconds, 0.0, 1.0)
    s = s**3 * (10.0 - 15.0 * s + 6.0 * s**2)
    xyz = np.c_[length_m * s, 0.0 * s, 0.4 * s * (1.0 - s)]
    return np.c_[t, in_room(xyz, Rotation.from_rotvec(np.outer(s, [0.3, 0.0, 0.8])) * Rotation.from_rotvec([1, 2, 0]))]


def misses(rows, motion, robot="nero"):
    """How far the tip is from the track, in metres and radians, if the robot stands where the motion says."""
    model = load_robot(robot).description.spec().compile()
    data = mujoco.MjData(model)
    tips = []
    for q in motion.q:
        data.qpos[: len(q)] = q
        mujoco.mj_kinematics(model, data)
        tips.append(np.r_[data.body(motion.texts["tip"]).xpos, data.body(motion.texts["tip"]).xquat])
    tips = np.array(tips)
    stated = json.loads(motion.texts["placement"])
    base = np.array(stated["T_room_base"])
    assert turns(base).apply([0.0, 0.0, 1.0]) == pytest.approx([0.0, 0.0, 1.0])
    t = rows[:, 0] - rows[0, 0]
    xyz = np.column_stack([np.interp(motion.source_t, t, column) for column in rows[:, 1:4].T])
    hand = Slerp(t, turns(rows[:, 1:]))(motion.source_t.clip(0.0, t[-1]))
    wanted = hand * Rotation.from_quat(stated["hand_from_tip_wxyz"], scalar_first=True)
    metres = np.linalg.norm(turns(base).apply(tips[:, :3]) + base[:3] - xyz, axis=1)
    return metres, (wanted.inv() * turns(base) * turns(tips)).magnitude()


def assert_within_limits(motion):
    dt = motion.t[1]
    q = np.pad(motion.q, ((1, 1), (0, 0)), "edge")
    assert np.abs(np.diff(q, axis=0)).max() <= 5.0 * dt and np.abs(np.diff(q, 2, axis=0)).max() <= 30.0 * dt**2


@cache
def arm(robot="nero", tip="link7"):
    return kinecho.ArmRetargeter(robot, tip)


@cache
def rig(name, *overrides):
    loaded = Rig.load(name, overrides)
    return loaded, rig_arms(loaded)


def from_home(name, offsets, *overrides, seconds=2.0):
    """A stretch in the rig's own frame, in which each tip goes from home by its offset and comes back."""
    loaded, arms = rig(name, *overrides)
    t = np.linspace(0.0, seconds, 101)
    share = np.sin(np.pi * t / seconds) ** 2
    home = arms.tip_poses(loaded.home[None])
    return Stretch(t, {side: home[side] + np.outer(share, [*by, 0, 0, 0, 0]) for side, by in offsets.items()})


def assert_guard_changes_nothing(loaded, planned):
    guard = RateLimiter(loaded.limits, planned.q[0], loaded.collisions)
    for row in planned.q[1:]:
        guard.request[:] = row
        guard.advance(loaded.period_s)
        np.testing.assert_allclose(guard.position, row, atol=1e-9)
    assert min((loaded.collisions.distances(q) - loaded.collisions.margins).min() for q in planned.q[::3]) >= 0.0


@pytest.mark.slow
def test_a_quick_carry_is_placed_and_slowed_little(cli, tmp_path):
    rows = carry()
    code, text = cli("retarget", save_track(tmp_path / "t.csv", rows), *NERO, "--place", "-o", tmp_path / "out.npz")
    motion = kinecho.Motion.load(tmp_path / "out.npz")
    metres, radians = misses(rows, motion)
    assert code == 0 and "Stand the robot at x 3" in text and "Verdict: keep" in text
    assert metres.max() < 0.01 and radians.max() < np.radians(5.0) and motion.t[-1] < 1.2 * rows[-1, 0]
    assert motion.source_t[[0, -1]] == pytest.approx(rows[[0, -1], 0]) and (np.diff(motion.source_t) >= 0.0).all()
    assert_within_limits(motion)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["handover_giver", "handover_taker", "tabletop"])
def test_real_work_is_followed(data, name):
    rows = np.loadtxt(data / "work" / f"{name}.csv", delimiter=",", skiprows=1)
    motion = arm().place(rows[:, 1:], rows[:, 0]).motion
    metres, radians = misses(rows, motion)
    on_target = (metres < 0.01) & (radians < np.radians(5.0))
    assert np.average(on_target, weights=np.gradient(motion.source_t)) > 0.99
    assert np.ptp(motion.source_t) == pytest.approx(np.ptp(rows[:, 0])) and motion.t[-1] < 1.5 * np.ptp(rows[:, 0])
    assert_within_limits(motion)


@pytest.mark.slow
def test_an_arm_with_five_joints_stands_on_the_table_and_meets_the_position():
    rows = carry(0.3, 1.0)
    placed = arm("so101", "gripper_frame_link").place(rows[:, 1:], rows[:, 0], table=0.8, rate_hz=30.0)
    assert placed.placement.T_room_base.xyz[2] == pytest.approx(0.8) and placed.motion.t[1] == pytest.approx(1 / 30)
    assert misses(rows, placed.motion, "so101")[0].max() < 0.006


@pytest.mark.slow
def test_two_touched_points_fix_where_the_robot_stands():
    rows = carry(0.3, 1.0)
    in_base = np.array([[0.35, -0.15, 0.2], [0.35, 0.15, 0.2]])
    placed = arm().place(rows[:, 1:], rows[:, 0], touch=list(zip(rows[[0, -1], 1:4], in_base, strict=True)))
    for row, p_base in zip(rows[[0, -1]], in_base, strict=True):
        assert (placed.placement.T_base_room @ Pose(tuple(row[1:4]))).xyz == pytest.approx(p_base)
    assert misses(rows, placed.motion)[0].max() < 0.006


@pytest.mark.slow
def test_work_that_does_not_all_fit_is_cut_and_rejected_with_both_sizes(cli, tmp_path):
    rows = carry(1.15, 3.0)
    track = save_track(tmp_path / "t.csv", rows)
    code, text = cli("retarget", track, *NERO, "--table", "0.4", "-o", tmp_path / "out.npz")
    motion = kinecho.Motion.load(tmp_path / "out.npz")
    assert code == 0 and "1.15 m across" in text and "reach is 1.19 m" in text and "Verdict: reject" in text
    assert np.ptp(motion.source_t) < 0.9 * rows[-1, 0] and misses(rows, motion)[0].max() < 0.02


@pytest.mark.slow
def test_a_trackers_leap_or_a_long_gap_is_never_passed_as_good(cli, tmp_path):
    rows = np.delete(carry(0.1, 1.5), range(20, 35), axis=0)
    rows[10:, 3] += 0.5
    _, text = cli("retarget", save_track(tmp_path / "t.csv", rows), *NERO, "--place", "-o", tmp_path / "out.npz")
    assert "reject" in text and "leaps 50 cm" in text and "no pose for 0.8 s" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "3.00 m across, and the arm's whole reach is 1.19 m"),
        (("--live",), "--live: --place plans the whole track"),
        (("--table", "75"), "in metres"),
        (("--touch", "0,0,0=1,1,1"), "it takes two points"),
        (("--touch", "0,0,0", "--touch", "1,0,0=1,1,0"), "it is not X,Y,Z=X,Y,Z"),
        (("--touch", "0,0,0=0,0,0", "--touch", "-1,0,0=0,0.5,0"), "never scaled"),
        (("--touch", "0,0,0=0,0,0", "--touch", "0,0,1=0,0,1"), "gives no heading"),
    ],
)
def test_bad_input_is_refused(cli, tmp_path, options, message):
    track = save_track(tmp_path / "t.csv", carry(3.0, 3.0))
    code, text = cli("retarget", track, *NERO, "--place", *options, "-o", tmp_path / "out.npz")
    assert code == 2 and message in " ".join(text.split()) and not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize(("rate_hz", "noise_m"), [(100.0, 0.002), (30.0, 0.01)])
def test_noise_spikes_and_gaps_are_taken_out(rate_hz, noise_m):
    rows = carry(0.4, 3.0, rate_hz)
    poses = rows[:, 1:].copy()
    poses[:, :3] += np.random.default_rng(0).normal(0.0, noise_m, (len(rows), 3))
    poses[20, 0] += 0.15
    poses[50:53, 1] += 1.0
    poses[70:72] = np.nan
    poses[::2, 3:] *= -1.0
    smooth = denoised(Stretch(rows[:, 0], {"tip": poses}), 1.0 / rate_hz).poses["tip"]
    errors_m = np.linalg.norm(smooth[:, :3] - rows[:, 1:4], axis=1)
    assert np.sqrt(np.mean(errors_m**2)) < 0.6 * np.sqrt(3.0) * noise_m and errors_m.max() < 3.0 * noise_m
    assert (turns(smooth).inv() * turns(rows[:, 1:])).magnitude().max() < 0.002


@pytest.mark.slow
def test_a_long_shift_gets_one_placement_in_which_two_hands_keep_their_places():
    loaded, arms = rig("nero-revo2", "scene.task=none")
    rng = np.random.default_rng(0)
    cycles = []
    for cycle in range(50):
        offsets = {side: rng.uniform(-0.07, 0.07, 3) for side in ("left", "right")[cycle % 2 :]}
        own = from_home("nero-revo2", offsets, "scene.task=none")
        cycles.append(Stretch(own.t + 3 * cycle, {side: in_room(p[:, :3], turns(p)) for side, p in own.poses.items()}))
    placement = find_placement(arms, cycles, Pin.at_height(P_ROOM_STATION[2]))
    assert placement.T_room_base.xyz[2] == pytest.approx(P_ROOM_STATION[2])
    for cycle in cycles[20:24]:
        planned = plan(arms, cycle, placement)
        assert not planned.missed and planned.slowdown < 1.05
        for side in ("left", "right"):
            tips = [loaded.assembly.model.pose(q, loaded.tips[side].link) for q in planned.q]
            if side not in cycle.poses:
                assert np.abs(planned.q - loaded.home)[:, arms.slots_of(side)].max() < 1e-6
                continue
            wanted = [np.interp(planned.source_t, cycle.t, column) for column in cycle.poses[side][:, :3].T]
            np.testing.assert_allclose(
                [(placement.T_room_base @ tip).xyz for tip in tips], np.transpose(wanted), atol=2e-3
            )
    assert_guard_changes_nothing(loaded, planned)


@pytest.mark.slow
def test_the_same_work_gets_the_same_placement():
    _, arms = rig("panda")
    work = [from_home("panda", {"right": (0.1, 0.1, 0.0)})]
    assert find_placement(arms, work).T_base_room == find_placement(arms, work).T_base_room


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "offsets", "overrides"),
    [
        ("panda", {"right": (0.0, 0.25, -0.6)}, ()),
        ("nero-revo2", {"left": (0.0, -0.3, 0.0), "right": (0.0, 0.3, 0.0)}, ("scene.task=none",)),
        ("g1-upper", {"left": (0.0, -0.22, 0.0), "right": (0.0, 0.22, 0.0)}, ()),
    ],
)
def test_hands_stop_short_of_the_table_and_of_each_other_and_it_is_said_when(name, offsets, overrides):
    loaded, arms = rig(name, *overrides)
    planned = plan(arms, from_home(name, offsets, *overrides), Placement())
    worst = max(planned.missed, key=lambda miss: miss.worst_m)
    assert worst.cause == "collision" and 0.2 < worst.start_s < 1.0 < worst.end_s < 1.8
    assert all(errors[0] < 1e-3 and errors[-1] < 1e-3 for errors in planned.error_m.values())
    assert_guard_changes_nothing(loaded, planned)


@pytest.mark.slow
def test_a_rigs_box_and_speed_limit_hold_for_the_tip():
    overrides = ("mapping.box=[[-1,-0.1,0],[1,0.1,1]]", "safety.jump_m_s=0.2")
    loaded, arms = rig("panda", *overrides)
    planned = plan(arms, from_home("panda", {"right": (0.0, 0.3, 0.0)}, *overrides, seconds=1.0), Placement())
    xyz = np.array([loaded.assembly.model.pose(q, loaded.tips["right"].link).xyz for q in planned.q])
    assert 0.09 < xyz[:, 1].max() <= 0.1 and planned.missed
    assert 0.15 < np.linalg.norm(np.diff(xyz, axis=0), axis=1).max() / loaded.period_s <= 0.2


@pytest.mark.slow
def test_a_plan_may_start_at_given_joints_and_waits_for_its_gripper():
    loaded, arms = rig("panda")
    work = from_home("panda", {"right": (0.1, 0.1, 0.0)}, seconds=1.0)
    (motor,) = loaded.indices(loaded.fingers["right"])
    q = np.tile(loaded.home, (len(work.t), 1))
    q[work.t > 0.5, motor] = 0.0
    planned = plan(arms, Stretch(work.t, work.poses, q), Placement(), start=loaded.home)
    closing = planned.source_t[(planned.q[:, motor] > 0.002) & (planned.q[:, motor] < loaded.home[motor] - 0.002)]
    assert (planned.q[0] == loaded.home).all() and not planned.missed
    assert np.abs(closing - 0.5).max() < 0.06 and len(closing) * loaded.period_s > 0.2
    assert_guard_changes_nothing(loaded, planned)


def test_a_stored_placed_motion_opens_whole():
    motion = kinecho.Motion.load(Path(__file__).parents[1] / "formats" / "v1" / "placed-motion.npz")
    assert misses(carry(0.1, 0.4), motion)[0].max() < 0.006
