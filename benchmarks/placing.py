"""How well `retarget --place` follows real people's wrists on the Nero, and how long it takes.

    python benchmarks/placing.py [TRACK.csv ...]

Tracks that are named are added as a group of their own, and are cut into quick moves too. MuJoCo places the tip, and
it is compared with the track as it was recorded, noise and all.
"""

import sys
import time
from pathlib import Path

import mujoco
import numpy as np
from _common import data_folder, print_machine, use_one_core
from scipy.spatial.transform import Rotation, Slerp

import kinecho
from kinecho.human.samples import SIDES
from kinecho.retarget.placing.arms import width_m
from kinecho.retarget.wrists import palms_of_body
from kinecho.robots.catalog import load_robot

RATE_HZ = 20.0
WIDTHS_M = (0.3, 0.75)
SECONDS = (0.9, 2.5)
MOVES_A_HAND = 4
CLIPS = {
    "Lifting, waving, boxing": ("cmu_02_06_bend_lift_asf", "fair_wave_hello", "xsens_boxing"),
    "Dancing, flailing": ("cmu_05_20_dance_daz", "rokoko_dance_mixamo", "cmu_131_01_walk_stop_max"),
}
MODEL = load_robot("nero").description.spec().compile()


def turns(poses):
    return Rotation.from_quat(poses[..., 3:], scalar_first=True)


def poses_at(t, poses, at):
    at = np.clip(at, t[0], t[-1])
    return np.column_stack([np.interp(at, t, column) for column in poses[:, :3].T]), Slerp(t, turns(poses))(at)


def read(path):
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    return rows[:, 0] - rows[0, 0], rows[:, 1:]


def quick_moves(t, poses, rng):
    """Cut a track at 20 Hz wherever it has grown too wide or too long, even in mid-move. Each is in another room."""
    xyz, turn = poses_at(t, poses, np.arange(t[0] + 0.2, t[-1], 1.0 / RATE_HZ))
    least, most = (round(seconds * RATE_HZ) for seconds in SECONDS)
    moves = []
    first = 0
    while first + least < len(xyz) and len(moves) < MOVES_A_HAND:
        last = first + 2
        while last < min(first + most + 1, len(xyz)) and width_m(xyz[first : last + 1]) <= WIDTHS_M[1]:
            last += 1
        if last - first > least and width_m(xyz[first:last]) > WIDTHS_M[0]:
            heading = Rotation.from_rotvec([0.0, 0.0, rng.uniform(-np.pi, np.pi)])
            wxyz = (heading * turn[first:last] * Rotation.random(rng=rng)).as_quat(scalar_first=True)
            moved = heading.apply(xyz[first:last]) + rng.uniform(-3.0, 3.0, 3)
            moves.append((np.arange(last - first) / RATE_HZ, np.hstack([moved, wxyz])))
        first = last
    return moves


def measure(arm, t, poses):
    """Return the shares of the person's time on target and covered, the slowdown, the peak rates, and CPU seconds."""
    start_s = time.process_time()
    placed = arm.place(poses, t)
    cpu_s = time.process_time() - start_s
    motion = placed.motion
    data = mujoco.MjData(MODEL)
    tips = []
    for data.qpos[:] in motion.q:
        mujoco.mj_kinematics(MODEL, data)
        tips.append(np.r_[data.body("link7").xpos, data.body("link7").xquat])
    tips = np.array(tips)
    base = np.array(placed.placement.T_room_base.flat())
    xyz, hand = poses_at(t, poses, motion.source_t)
    wanted = hand * Rotation.from_quat(placed.placement.tools["link7"], scalar_first=True)
    metres = np.linalg.norm(turns(base).apply(tips[:, :3]) + base[:3] - xyz, axis=1)
    radians = (wanted.inv() * turns(base) * turns(tips)).magnitude()
    on_target = np.average((metres < 0.01) & (radians < np.radians(5.0)), weights=np.gradient(motion.source_t))
    speed, accel = (np.abs(np.diff(motion.q, order, axis=0)).max() / motion.t[1] ** order for order in (1, 2))
    return 100.0 * on_target, 100.0 * np.ptp(motion.source_t) / t[-1], motion.t[-1] / t[-1], speed, accel, cpu_s


def main():
    use_one_core()
    print_machine()
    data = data_folder()
    rng = np.random.default_rng(0)
    whole = {path.stem: read(path) for path in sorted((data / "work").glob("*.csv"))}
    groups = {name: [track] for name, track in whole.items()}
    for name, clips in CLIPS.items():
        bodies = [kinecho.read_body_clip(data / "mocap" / f"{clip}.bvh") for clip in clips]
        groups[name] = [m for b in bodies for side in SIDES for m in quick_moves(b.t, palms_of_body(b, side), rng)]
    if sys.argv[1:]:
        groups["Named"] = [read(Path(name)) for name in sys.argv[1:]]
        groups["Named, as quick moves"] = [move for track in groups["Named"] for move in quick_moves(*track, rng)]
    arm = kinecho.ArmRetargeter("nero", "link7")
    measure(arm, *whole["handover_giver"])  # This loads the kernels.
    print("| | Tracks | On target, least | Covered, least | Slowdown, median | Worst | Over 1.5 | Peaks | CPU, most |")
    for name, tracks in groups.items():
        on_target, covered, slowdown, speed, accel, cpu_s = np.transpose([measure(arm, *track) for track in tracks])
        print(
            f"| {name} | {len(tracks)} | {on_target.min():.1f}% | {covered.min():.0f}% | {np.median(slowdown):.2f} "
            f"| {slowdown.max():.2f} | {(slowdown > 1.5).sum()} | {speed.max():.2f} rad/s, {accel.max():.1f} rad/s² "
            f"| {cpu_s.max():.1f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
