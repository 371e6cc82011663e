"""`ArmRetargeter`, judged by MuJoCo's kinematics and distances."""

import copy
from functools import cache

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.robots.arm.recognise import mounted
from kinecho.robots.catalog import load_robot

DT = 0.02
LIVE_AND_SLOWLY_PLANNED = [True, pytest.param(False, marks=pytest.mark.slow)]


cached_arm = cache(kinecho.ArmRetargeter)


def arm(robot="nero", tip="link7", *, method="spare", stuck="hold", **options):
    """Return a retargeter that is shared by all the tests that ask for the same one."""
    return cached_arm(robot, tip, method=method, stuck=stuck, **options)


class Judge:
    def __init__(self, robot="nero", tip="link7"):
        self.model = mounted(load_robot(robot)).description.spec().compile()
        self.data, self.tip, self.names = mujoco.MjData(self.model), tip, arm(robot, tip).joint_names
        self.slots = [self.model.joint(name).qposadr[0] for name in self.names]
        self.lower, self.upper = np.array([self.model.joint(name).range for name in self.names]).T

    def poses(self, q):
        rows = []
        for self.data.qpos[self.slots] in q:
            mujoco.mj_kinematics(self.model, self.data)
            rows.append(np.r_[self.data.body(self.tip).xpos, self.data.body(self.tip).xquat])
        return np.array(rows)

    def track(self, seed, seconds=30.0, share=0.45, centre=None):
        """Two slow waves a joint. By default they cover nine tenths of each range, with the Nero's elbow bent."""
        rng, t, n = np.random.default_rng(seed), np.arange(0, seconds, DT)[:, None, None], len(self.names)
        lower = np.where(np.array(self.names) == "joint4", 0.3, self.lower)
        waves = np.sin(rng.uniform(0.2, 1.6, (2, n)) * t + rng.uniform(0, 2 * np.pi, (2, n))).mean(axis=1)
        return self.poses(
            ((self.upper + lower) / 2 if centre is None else centre) + share * (self.upper - lower) * waves
        )

    def errors(self, q, poses, dt=DT):
        """Check the limits, and return the errors in metres and whether each row is on target."""
        assert (q >= self.lower).all() and (q <= self.upper).all()
        assert (
            np.abs(np.diff(q, axis=0)).max() <= 5 * dt + 1e-9
            and np.abs(np.diff(q, 2, axis=0)).max() <= 30 * dt**2 + 1e-9
        )
        reached = self.poses(q)
        turns = [Rotation.from_quat(rows[:, 3:], scalar_first=True) for rows in (reached, poses)]
        metres = np.linalg.norm(reached[:, :3] - poses[:, :3], axis=1)
        return metres, (metres < 0.005) & ((turns[0].inv() * turns[1]).magnitude() < np.radians(2))


@cache
def nero():
    return Judge()


@cache
def track(seed, seconds=8.0):
    return nero().track(seed, seconds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "low", "high"), [({}, 0.89, 1), ({"stuck": "reconfigure"}, 0.94, 1), ({"method": "dls"}, 0.5, 0.85)]
)
def test_live_the_spare_joints_keep_the_arm_on_tracks_where_plain_dls_sticks(options, low, high):
    tracks = [track(seed, 30.0) for seed in range(16)]
    metres, on = np.hstack([nero().errors(arm(**options).retarget(poses, live=True).q, poses) for poses in tracks])
    assert low < on.mean() < high and np.median(metres) < (3e-4 if "method" in options else 1e-4)


@pytest.mark.slow
def test_live_the_spare_joints_keep_the_arm_on_more_of_a_few_tracks_than_plain_dls():
    def share_on_target(method):
        tracks = [track(seed) for seed in range(5)]
        return np.mean([nero().errors(arm(method=method).retarget(poses, live=True).q, poses)[1] for poses in tracks])

    assert share_on_target("spare") > share_on_target("dls") + 0.05


@pytest.mark.parametrize(
    ("seed", "seconds"), [(2, 2.0), *(pytest.param(seed, 30.0, marks=pytest.mark.slow) for seed in range(2))]
)
def test_a_planned_track_is_met_throughout_and_smoothly(seed, seconds):
    poses = track(seed, seconds)
    motion = arm().retarget(poses)
    metres, on = nero().errors(motion.q, poses)
    assert on.all() and np.median(metres) < 1e-5 and np.abs(np.diff(motion.q, 2, axis=0)).max() < 15 * DT**2


def test_live_rows_are_those_of_step_and_never_depend_on_later_poses():
    poses, live = track(0)[:400], arm(stuck="reconfigure")
    whole = live.retarget(poses, live=True).q
    assert (whole[:250] == live.retarget(poses[:250], live=True).q).all()
    live.reset(choose_start=True)
    np.testing.assert_allclose(whole, [live.step(list(pose)) for pose in poses], atol=1e-6)


def spinning_wrist(turn_rad=7.0):
    """The tool rolls on and on about the forearm, which no posture can do without unwinding."""
    q = np.tile([0.0, 0.7, 0.0, 1.3, 0.0, 0.0, 0.0], (400, 1))
    q[:, 4] = turn_rad * np.clip(np.linspace(0.0, 1.5, 400), 0.0, 1.0)
    return q[0], nero().poses(q)


def test_a_stuck_arm_holds_and_names_the_joint_until_it_is_asked_to_change_posture():
    (start, poses), live = spinning_wrist(5.0), arm()
    live.reset(start)
    q = np.array([live.step(pose) for pose in poses])
    assert q[150:, 4].min() > 1.5  # It never lets go and swings round.
    assert not nero().errors(q, poses)[1][-1] and np.ptp(q[-50:], axis=0).max() < 1e-3 and not live.reconfiguring
    column = live.joint_names.index(live.out_of_travel)
    assert min(q[-1, column] - nero().lower[column], nero().upper[column] - q[-1, column]) < 0.1
    assert live.reconfigure() and live.reconfiguring
    q = np.vstack([q[-2:], [live.step(poses[-1]) for _ in range(100)]])
    assert nero().errors(q, np.tile(poses[-1], (102, 1)))[1][-1] and not live.reconfiguring
    assert live.out_of_travel is None and not live.reconfigure()


@pytest.mark.slow_after_first
@pytest.mark.parametrize("live", [True, False])
def test_a_change_of_posture_is_marked_and_the_target_is_met_outside_it(live):
    poses = spinning_wrist(16.0)[1]
    motion = arm(stuck="reconfigure").retarget(poses, live=live)
    on = nero().errors(motion.q, poses)[1]
    assert 0.05 < motion.reconfiguring.mean() < 0.6 and on[~motion.reconfiguring].mean() > 0.9 and on[-1]
    assert not arm().retarget(poses, live=True).reconfiguring.any()


@pytest.mark.parametrize(
    "options",
    [pytest.param({"live": False}, marks=pytest.mark.slow), {"live": True}, {"live": True, "stuck": "reconfigure"}],
)
def test_an_unreachable_stretch_gives_no_jump_and_the_arm_waits_near_it(options):
    t, poses = np.arange(400) * DT, np.tile(nero().poses([[0.0, 0.5, 0.0, 1.2, 0.0, 0.1, 0.0]]), (400, 1))
    outward = poses[0, :3] - (0, 0, 0.138)
    poses[:, :3] += np.outer(np.interp(t, [1, 2, 5, 6], [0, 0.6, 0.6, 0]), outward / np.linalg.norm(outward))
    motion = arm(stuck=options.get("stuck", "hold")).retarget(poses, live=options["live"])
    metres, on = nero().errors(motion.q, poses)
    assert on[t < 0.9].all() and on[t > 6.7].all() and not motion.reconfiguring.any()
    nearest = 0.6 + np.linalg.norm(outward) - 0.6035  # The arm's whole length.
    assert (
        nearest <= metres[200] < nearest + 0.1 and np.ptp(nero().poses(motion.q[170:220])[:, :3], axis=0).max() < 0.001
    )


@pytest.mark.parametrize("live", LIVE_AND_SLOWLY_PLANNED)
def test_a_target_inside_the_robot_is_not_followed_into_it(live):
    poses, judge = np.tile(nero().poses([[0.0, 1.5, 0.0, 1.9, 0.0, 0.0, 0.8]]), (200, 1)), nero()
    poses[:, :3] += np.outer(np.clip(np.linspace(0, 2, 200), 0, 1), (0, 0, -0.02) - poses[0, :3])
    moving, fixed = (np.flatnonzero(np.isin(judge.model.geom_bodyid, ids)) for ids in ([6, 7, 8], [1, 2]))

    def least_distance(method):
        gaps = []
        for row in arm(method=method, clearance_m=0.2).retarget(poses, live=live).q[::4]:
            judge.poses([row])
            gaps += [mujoco.mj_geomDistance(judge.model, judge.data, a, b, 1.0, None) for a in moving for b in fixed]
        return min(gaps)

    assert least_distance("dls") < 0.2 <= least_distance("spare")


def test_slow_poses_give_fast_rows_one_pose_late_without_reading_ahead():
    poses = nero().track(3, 8.0, 0.15)
    motion = arm().retarget(poses[::2], fps=25, live=True, rate_hz=100)
    assert motion.delay_s == pytest.approx(0.04) and np.diff(motion.t) == pytest.approx(0.01)
    nero().errors(motion.q, motion.targets, 0.01)
    late = nero().poses(motion.q[4::2])
    assert np.linalg.norm(late[25:, :3] - poses[25 : len(late), :3], axis=1).max() < 2e-4
    assert (arm().retarget(poses[:200:2], fps=25, live=True, rate_hz=100).q == motion.q[:397]).all()
    changed = poses[::2].copy()
    changed[100:, 0] += 0.01  # It arrives at 4 s.
    assert (arm().retarget(changed, fps=25, live=True, rate_hz=100).q[:401] == motion.q[:401]).all()


@pytest.mark.parametrize("live", [True, False])
def test_rows_with_no_pose_and_repeated_times_are_got_over(live):
    poses = nero().track(3, 4.0, 0.15)
    gappy, rows = poses.copy(), np.sort(np.r_[np.arange(200), 120, 120])
    gappy[:3] = gappy[60:66] = np.nan
    motion = arm().retarget(gappy[rows], DT * rows, live=live)
    assert motion.missing_frames == 9 and (motion.q[120] == motion.q[122]).all()
    assert nero().errors(np.delete(motion.q, [121, 122], axis=0), poses)[1][np.r_[20:60, 90:200]].all()


@pytest.mark.parametrize("frames", [1, 2, 3])
@pytest.mark.parametrize("live", [True, False])
def test_the_shortest_tracks_work(frames, live):
    poses = track(0)[:frames]
    np.testing.assert_allclose(nero().poses(arm().retarget(poses, live=live).q)[:, :3], poses[:, :3], atol=1e-3)


def test_with_no_lever_only_the_position_is_followed():
    poses = nero().track(3, 4.0, 0.3)
    poses[:, 3:] = Rotation.random(200, rng=0).as_quat()
    for live in (True, False):
        assert nero().errors(arm(lever_m=0.0).retarget(poses, live=live).q, poses)[0].max() < 1e-3


@pytest.mark.slow_after_first
@pytest.mark.parametrize("live", LIVE_AND_SLOWLY_PLANNED)
@pytest.mark.parametrize(
    ("file", "tip", "centre"),
    [
        ("rethink_sawyer/sawyer.xml", "right_l6", [0, -0.9, 0, 1.6, 0, 0.8, 0]),
        ("aloha_viperx/bimanual_viperx_transfer_cube.xml", "vx300s_left/gripper_link", [1.2, -0.5, 0.3, 0, 0.9, 0]),
    ],
)
def test_other_arms_work_from_their_files(data, file, tip, centre, live):
    judge = Judge(path := data / "robots" / file, tip)
    poses = judge.track(0, 10.0, 0.12, np.array(centre))
    metres, on = judge.errors(arm(path, tip).retarget(poses, live=live).q, poses)
    assert on.mean() > 0.98 and np.median(metres) < 1e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: arm(tip="link8"), "Did you mean 'link7'"),
        (lambda: arm(tip="base_link"), "no joint moves it"),
        (lambda: arm(stuck="jump"), "'hold' or 'reconfigure'"),
        (lambda: arm(max_speed=-1), "max_speed"),
        (lambda: arm().step([0.3]), "seven numbers"),
        (lambda: arm().step(np.eye(4)), "seven numbers"),
        (lambda: arm().step(track(0)[0], -0.02), "seconds since"),
        (lambda: arm().reset(), "either q or choose_start=True"),
        (lambda: arm().reset([0.0] * 7, choose_start=True), "either q or choose_start=True"),
        (lambda: arm().reset([0.0] * 6), "finite value for each"),
        (lambda: arm().retarget(np.zeros((5, 6))), "(frames, 7)"),
        (lambda: arm().retarget(np.zeros((5, 7))), "no row holds a whole pose"),
        (lambda: arm().retarget(track(0)[:3], [0, 0.04, 0.02]), "backwards"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(kinecho.InputError) as error:
        call()
    assert message in str(error.value)


@pytest.mark.parametrize(
    "bad", [[np.nan] * 7, [0.3, 0, 0.3, 0, 0, 0, 0], [np.inf, 0, 0, 1, 0, 0, 0], [1e300, 0, 0, 1, 0, 0, 0]]
)
def test_a_pose_that_is_none_moves_nothing_and_poisons_nothing(bad):
    live, pose = arm(), track(0)[0]
    live.reset(choose_start=True)
    with pytest.raises(kinecho.InputError, match="no start can be chosen"):
        live.step(bad)
    q = [live.step(pose) for _ in range(3)][-1]
    assert (live.step(bad) == q).all() and np.abs(live.step(pose) - q).max() < 1e-4


@pytest.mark.parametrize("live", LIVE_AND_SLOWLY_PLANNED)
def test_uneven_times_and_jumps_keep_the_acceleration_limit(live):
    rng = np.random.default_rng(0)
    rows = np.flatnonzero((rng.random(600) > 0.2) & (np.arange(600) % 50 > 4))
    poses = np.vstack([track(seed)[:100] for seed in range(5)] + [spinning_wrist(14.0)[1][:100]])[rows]
    q, dt = arm().retarget(poses, DT * rows, live=live).q, DT * np.diff(rows)[:, None]
    assert np.abs(2 * np.diff(np.diff(q, axis=0) / dt, axis=0) / (dt[1:] + dt[:-1])).max() <= 30 + 1e-6


@pytest.mark.parametrize("rate_hz", [25, 30, 45])
def test_a_lower_rate_keeps_the_limits_too(rate_hz):
    motion = arm().retarget(np.vstack([track(seed)[:100] for seed in range(4)]), live=True, rate_hz=rate_hz)
    nero().errors(motion.q, motion.targets, 1 / rate_hz)
    assert motion.delay_s == pytest.approx(0.0 if rate_hz == 25 else DT)


@pytest.mark.parametrize("live", LIVE_AND_SLOWLY_PLANNED)
def test_a_joint_with_no_ends_is_never_unwound(tmp_path, live):
    text = load_robot("nero").description.xml.replace('name="joint5" axis="0 0 1" range="-2.75 2.75"', 'name="joint5"')
    (tmp_path / "endless.xml").write_text(text)
    poses = spinning_wrist(20.0)[1]
    poses[300:, 2] += 0.05
    motion = kinecho.ArmRetargeter(tmp_path / "endless.xml", "link7", stuck="reconfigure").retarget(poses, live=live)
    assert motion.q[-1, 4] - motion.q[0, 4] > 17 and motion.reconfiguring.mean() < 0.05


@pytest.mark.slow_after_first
@pytest.mark.parametrize("seed", range(8))
def test_an_arm_whose_target_went_far_away_meets_it_again_if_nothing_is_in_the_way(data, seed):
    judge, rng = Judge(path := data / "robots/rethink_sawyer/sawyer.xml", "right_l6"), np.random.default_rng(seed)
    start, live = np.array([0, -0.9, 0, 1.6, 0, 0.8, 0]) + rng.uniform(-0.5, 0.5, 7), arm(path, "right_l6")
    poses = np.tile(judge.poses([start]), (400, 1))
    away = poses[0, :3] / np.linalg.norm(poses[0, :3]) + rng.normal(0, 0.4, 3)
    poses[:, :3] += np.outer(
        np.interp(np.arange(400), [0, 100, 200, 300], [0, 1.2, 1.2, 0]), away / np.linalg.norm(away)
    )
    live.reset(start)
    assert judge.errors(np.array([live.step(pose) for pose in poses]), poses)[1][350:].all()


def test_an_arm_takes_no_step_until_it_is_told_where_it_is():
    live, start = kinecho.ArmRetargeter("nero", "link7"), np.array([0.0, 0.7, 0.0, 1.3, 0.0, 0.0, 0.0])
    for pose in (track(0)[0], [np.nan] * 7):
        with pytest.raises(kinecho.InputError, match=r"reset\(q\)"):
            live.step(pose)
    live.reset(start)
    assert (live.step([np.nan] * 7) == start).all()
    assert np.abs(live.step(track(0)[0]) - start).max() <= 30 * DT**2 + 1e-9


def with_noise(pose, count, noise_m, noise_rad, seed=0):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(rng.normal(0, noise_rad, (count, 3))) * Rotation.from_quat(pose[3:], scalar_first=True)
    return np.c_[pose[:3] + rng.normal(0, noise_m, (count, 3)), turns.as_quat(scalar_first=True)]


@pytest.mark.parametrize("method", ["spare", "human"])
@pytest.mark.parametrize("rate_hz", [50, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("start", [[0.3, 0.7, 0.5, 1.3, 0.2, 0.1, 0.3], [-1.0, 1.1, 1.4, 1.7, -0.9, -0.3, 0.6]])
def test_noise_on_a_still_target_does_not_make_the_joints_wander(method, rate_hz, start):
    live = arm(method=method)
    live.reset(start)
    poses = with_noise(nero().poses([start])[0], 30 * rate_hz, 0.0005, 0.001)
    q = np.array([live.step(pose, 1 / rate_hz) for pose in poses])
    each_second = q.reshape(30, rate_hz, 7).mean(axis=1)  # The jitter that follows the noise averages out.
    assert np.abs(each_second - start).max() < 0.01


@pytest.mark.slow
def test_noise_on_a_still_target_does_not_make_a_plan_wander():
    poses = with_noise(nero().poses([[0.3, 0.7, 0.5, 1.3, 0.2, 0.1, 0.3]])[0], 500, 0.0005, 0.001)
    assert np.ptp(arm().retarget(poses).q.reshape(10, 50, 7).mean(axis=1), axis=0).max() < 0.01


def test_the_tip_follows_a_move_that_is_smaller_than_the_dead_band():
    start = [0.3, 0.7, 0.5, 1.3, 0.2, 0.1, 0.3]
    poses = np.tile(nero().poses([start]), (200, 1))
    poses[:, 0] += np.linspace(0.0, 0.003, 200)
    arm().reset(start)
    assert nero().errors(np.array([arm().step(pose) for pose in poses]), poses)[0].max() < 1e-4


def test_a_retargeter_refuses_to_be_copied():
    with pytest.raises(TypeError, match="Make another"):
        copy.deepcopy(arm())


def noisy(poses, metres):
    rng = np.random.default_rng(0)
    turns = Rotation.from_rotvec(rng.normal(0.0, 5.0 * metres, (len(poses), 3)))
    turns *= Rotation.from_quat(poses[:, 3:], scalar_first=True)
    signs = rng.choice([-1.0, 1.0], (len(poses), 1))
    return np.c_[poses[:, :3] + rng.normal(0.0, metres, (len(poses), 3)), signs * turns.as_quat(scalar_first=True)]


def test_live_a_noisy_track_is_followed_with_a_fraction_of_the_acceleration_and_a_clean_one_exactly():
    judge = Judge()
    poses = judge.track(1, 10.0, share=0.15, centre=np.array([0.0, 0.8, 0.0, 1.2, 0.0, 0.1, 0.0]))
    ours, plain = (arm(method=method).retarget(noisy(poses, 0.001), live=True).q for method in ("spare", "dls"))
    assert np.diff(ours[50:], 2, axis=0).std() < 0.25 * np.diff(plain[50:], 2, axis=0).std()
    metres, on = judge.errors(ours, poses)
    assert on[10:].all() and np.median(metres) < 0.0015  # The noise itself is 1.5 mm off.
    assert judge.errors(arm().retarget(poses, live=True).q, poses)[0][10:].max() < 1e-4


def test_after_noise_a_leap_of_the_target_is_followed_and_not_smoothed():
    judge = Judge()
    poses = judge.poses(np.repeat([[0.0, 0.8, 0.0, 1.2, 0.0, 0.1, 0.0], [0.3, 0.8, 0.0, 1.0, 0.0, 0.1, 0.0]], 60, 0))
    given = np.vstack([noisy(poses[:60], 0.001), poses[60:]])
    assert judge.errors(arm().retarget(given, live=True).q, poses)[0][80:].max() < 1e-4


def test_while_one_joint_is_too_slow_the_others_keep_the_tip_nearer():
    judge, t = Judge(), np.arange(0.0, 3.0, DT)[:, None]
    poses = judge.poses([0.0, 0.8, 0.0, 1.2, 0.0, 0.1, 0.0] + 0.3 * np.eye(7)[0] * (1.0 - np.cos(15.0 * t)))
    ours, plain = (judge.errors(arm(method=m).retarget(poses, live=True).q, poses)[0] for m in ("spare", "dls"))
    assert plain.mean() > 0.002 and ours.mean() < 0.85 * plain.mean()
