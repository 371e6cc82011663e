"""Following real people's wrists live: how far a rig's target trails the hand, and how a lone arm does beside `dls`."""

import numpy as np
from _common import print_machine
from _tracks import tip_poses
from _wrists import DT, LEFT_OUT, TUNED_ON, recorded, with_noise, within_reach
from placing import poses_at, turns
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.control.input_spec import InputSpec
from kinecho.control.interfaces import RobotState
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import Action, Event, HandSample, StampedSample
from kinecho.retarget.arm.settings import ON_TARGET_M, ON_TARGET_RAD
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.spatial.rotations import NO_TURN

WORK = "work/handover_giver.csv", "work/handover_taker.csv", "work/tabletop.csv"
MOVING_M_S = 0.05


def targets(t, poses, catch_up):
    """Return the times of a rig's ticks, and its targets less the first, for a tracker with the default timing."""
    rig = Rig.load("panda", [f"filter.catch_up={catch_up}", "safety.jump_m=1", "safety.jump_rad=3"])
    setup = Setup(rig, InputSpec({"right": HandSample}, fingers=False), Calibration.for_frame(NO_TURN, ""))
    controller, state = setup.controller(rig.home), RobotState(rig.home)
    sample_ns, ticks_s, rows = (1e9 * t).astype(int), np.arange(0.0137, t[-1], DT), []
    ends = np.searchsorted(t, ticks_s)
    for now_s, first, end in zip(ticks_s, [0, *ends], ends, strict=False):
        samples = [StampedSample("right", HandSample(poses[i]), *[int(sample_ns[i])] * 2) for i in range(first, end)]
        record = controller.tick(round(1e9 * now_s), samples, [] if rows else [Event(Action.CLUTCH)], state)
        state = RobotState(record.sent)
        rows.append(record.limbs[0].target.xyz)
    return ticks_s, np.subtract(rows, rows[0])


def lag_and_overshoot(t, poses, catch_up):
    """Return the median lag along the hand's path in ms, and the target's worst distance from that path in mm."""
    ticks_s, target = targets(t, poses, catch_up)
    target += poses_at(t, poses, ticks_s[:1] - 0.014)[0]
    hand = poses_at(t, poses, ticks_s)[0]
    velocity = gaussian_filter1d(np.gradient(target, DT, axis=0), 1.5, axis=0)
    squares = np.square(velocity).sum(axis=1)
    moves = squares > MOVING_M_S**2
    lags_s = ((hand - target) * velocity).sum(axis=1)[moves] / squares[moves]
    recent = np.stack([poses_at(t, poses, ticks_s - ago_s)[0] for ago_s in np.arange(0.0, 0.25, 0.0005)])
    return 1e3 * np.median(lags_s), 1e3 * np.linalg.norm(recent - target, axis=2).min(axis=0).max()


def trailing():
    print("| | Lag, ms: without, with | Off the hand's path at worst, mm: without, with |\n|---|---|---|")
    for name in WORK:
        (lag, off), (lag_now, off_now) = (lag_and_overshoot(*recorded(name)[0], catch_up) for catch_up in (0, 1))
        print(f"| {name} | {lag:.1f}, {lag_now:.1f} | {off:.1f}, {off_now:.1f} |")
    for rate_hz, noise_m in ((120, 3e-4), (120, 1e-3), (30, 4e-3)):
        t = np.arange(30 * rate_hz) / rate_hz
        still = with_noise(np.tile([0.3, 0.0, 1.0, *NO_TURN], (len(t), 1)), noise_m, np.random.default_rng(0))
        without, now = (1e3 * targets(t, still, catch_up)[1][50:].std(axis=0).mean() for catch_up in (0, 1))
        print(
            f"At rest, {1e3 * noise_m:g} mm of noise at {rate_hz} Hz leaves {without:.3f} mm, and {now:.3f} mm with it."
        )


def followed(arm, tracks, noise_m):
    """Return the share of ticks that miss the track as recorded, and the joints' RMS acceleration and jerk."""
    rng, misses, paths = np.random.default_rng(0), [], []
    for track in tracks:
        paths.append(arm.retarget(with_noise(track, noise_m, rng), live=True).q)
        tips = tip_poses(paths[-1])
        radians = (Rotation.from_matrix(tips[:, :, :3]).inv() * turns(track)).magnitude()
        misses += list((np.linalg.norm(tips[:, :, 3] - track[:, :3], axis=1) > ON_TARGET_M) | (radians > ON_TARGET_RAD))
    rates = (np.vstack([np.diff(q, order, axis=0) for q in paths]) / DT**order for order in (2, 3))
    return 100.0 * np.mean(misses), *(np.sqrt(np.square(rate).mean()) for rate in rates)


def following():
    arms = [kinecho.ArmRetargeter("nero", "link7", method=method) for method in ("spare", "dls")]
    unlimited = kinecho.ArmRetargeter("nero", "link7", max_speed=1e3, max_accel=1e4)
    print("| spare / dls | Seconds | Added noise | Misses, % | Acceleration, rad/s² | Jerk, rad/s³ | With no limits |")
    print("|---" * 7 + "|")
    for group, names in (("Tuned on", TUNED_ON), ("Left out", LEFT_OUT)):
        for kind, folder in (("work", "work/"), ("quick moves", "mocap/")):
            tracks = within_reach([name for name in names if name.startswith(folder)])
            for noise_m in (0.0, 1e-3):
                pairs = zip(*(followed(arm, tracks, noise_m) for arm in arms), strict=True)
                cells = " | ".join(f"{ours:.1f} / {plain:.1f}" for ours, plain in pairs)
                cells += f" | {followed(unlimited, tracks, noise_m)[0]:.1f}"
                print(f"| {group}, {kind} | {DT * sum(map(len, tracks)):.0f} | {1e3 * noise_m:.0f} mm | {cells} |")


if __name__ == "__main__":
    print_machine()
    trailing()
    following()
