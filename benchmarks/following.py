"""How much of the time the Nero is on target, on sets of eight tracks of 30 s that it could follow perfectly."""

import numpy as np
from _tracks import pose_rows, tip_poses, track

import kinecho
from kinecho.retarget.arm.quality import arm_quality

FIRST_SEED = 1000
WAYS = {
    "live, dls": ({"method": "dls"}, True, 20),
    "live, hold": ({}, True, 20),
    "live, reconfigure": ({"stuck": "reconfigure"}, True, 20),
    "planned": ({}, False, 2),
}


def main():
    tracks = [pose_rows(tip_poses(track(FIRST_SEED + seed))) for seed in range(160)]
    for name, (options, live, sets) in WAYS.items():
        arm = kinecho.ArmRetargeter("nero", "link7", **options)
        found = [arm_quality(arm.model, "link7", arm.retarget(poses, live=live)) for poses in tracks[: 8 * sets]]
        shares = np.reshape([quality.on_target_pct for quality in found], (sets, 8)).mean(axis=1)
        error_mm = 1e3 * np.median([quality.median_error_m for quality in found])
        print(f"{name:18} {shares.mean():5.1f}%, worst of {sets} sets {shares.min():5.1f}%, median {error_mm:.4f} mm")


if __name__ == "__main__":
    main()
