"""Real people's wrists, as they were recorded, put where the Nero can reach them by `retarget --place`.

Each goes at the person's own pace, but where the placing had to slow it. Quick moves stay at the joints' very limits.
"""

import numpy as np
from _common import data_folder
from placing import poses_at, read, turns
from scipy.spatial.transform import Rotation

import kinecho
from kinecho.human.samples import SIDES
from kinecho.retarget.placing.arms import width_m
from kinecho.retarget.wrists import palms_of_body

DT = 0.02
SECONDS = (1.5, 10.0)
WIDTHS_M = (0.15, 0.75)
TUNED_ON = "work/handover_giver.csv", "mocap/xsens_boxing.bvh", "mocap/cmu_05_20_dance_daz.bvh", "work/tabletop.csv"
LEFT_OUT = (
    "work/handover_taker.csv",
    "mocap/cmu_02_06_bend_lift_asf.bvh",
    "mocap/fair_wave_hello.bvh",
    "mocap/rokoko_dance_mixamo.bvh",
    "mocap/cmu_131_01_walk_stop_max.bvh",
)


def recorded(name):
    """Return the times and poses of each hand in a file."""
    if name.endswith(".csv"):
        return [read(data_folder() / name)]
    body = kinecho.read_body_clip(data_folder() / name)
    return [(body.t, palms_of_body(body, side)) for side in SIDES]


def pieces(t, poses):
    """Cut a track wherever it has grown too wide or too long."""
    step, first = max(round(0.1 / (t[1] - t[0])), 1), 0
    while first + step < len(t):
        last = first + step
        while last + step < len(t) and t[last] - t[first] < SECONDS[1]:
            if width_m(poses[first : last + step : step, :3]) > WIDTHS_M[1]:
                break
            last += step
        if t[last - 1] - t[first] > SECONDS[0] and width_m(poses[first:last:step, :3]) > WIDTHS_M[0]:
            yield t[first:last] - t[first], poses[first:last]
        first = last


def within_reach(names):
    """Return rows of xyz and wxyz, `DT` apart, for the Nero's `link7` in its base frame."""
    arm, tracks = kinecho.ArmRetargeter("nero", "link7"), []
    for t, poses in (piece for name in names for hand in recorded(name) for piece in pieces(*hand)):
        placed = arm.place(poses, t, rate_hz=1.0 / DT)
        base = np.array(placed.placement.T_room_base.flat())
        xyz, hand = poses_at(t, poses, placed.motion.source_t)
        tip = turns(base).inv() * hand * Rotation.from_quat(placed.placement.tools["link7"], scalar_first=True)
        tracks.append(np.c_[turns(base).inv().apply(xyz - base[:3]), tip.as_quat(scalar_first=True)])
    return tracks


def with_noise(track, metres, rng):
    """Add white noise to each axis. A turn gets that of markers which are 20 cm apart."""
    turn = Rotation.from_rotvec(rng.normal(0.0, metres / 0.2, (len(track), 3))) * turns(track)
    return np.c_[track[:, :3] + rng.normal(0.0, metres, (len(track), 3)), turn.as_quat(scalar_first=True)]
