"""How much of the time the Nero is on target, on sets of eight tracks of 30 s that it could follow perfectly."""

import numpy as np
from _tracks import DT, pose_rows, tip_poses, track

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
    paths = [track(FIRST_SEED + seed) for seed in range(160)]
    tracks = [pose_rows(tip_poses(path)) for path in paths]
    for name, (options, live, sets) in WAYS.items():
        arm = kinecho.ArmRetargeter("nero", "link7", **options)
        found = [arm_quality(arm.model, "link7", arm.retarget(poses, live=live)) for poses in tracks[: 8 * sets]]
        shares = np.reshape([quality.on_target_pct for quality in found], (sets, 8)).mean(axis=1)
        error_mm = 1e3 * np.median([quality.median_error_m for quality in found])
        print(f"{name:18} {shares.mean():5.1f}%, worst of {sets} sets {shares.min():5.1f}%, median {error_mm:.4f} mm")
    arm = kinecho.ArmRetargeter("nero", "link7")
    shares = [from_its_own_start(arm, path[0], poses) for path, poses in zip(paths, tracks, strict=True)]
    print(f"live, hold, from the posture that made each track: {np.mean(shares):.1f}%")


def from_its_own_start(arm, start, poses):
    """No solver could know that posture from the first pose, which several meet."""
    arm.reset(start)
    q = np.array([arm.step(pose) for pose in poses])
    motion = kinecho.Motion(DT * np.arange(len(q)), arm.joint_names, q, targets=poses)
    return arm_quality(arm.model, "link7", motion).on_target_pct


if __name__ == "__main__":
    main()
