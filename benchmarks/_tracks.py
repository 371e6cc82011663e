"""Tracks that the Nero can follow perfectly, since each comes from a smooth path of its own joints."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.robots.catalog import load_robot

TICKS, DT = 1500, 0.02
MODEL = load_robot("nero")


def tip_poses(q):
    return np.array([MODEL.link_poses(row, ["link7"])[0] for row in q])


def track(seed):
    """Return a joint path of two slow waves a joint, over nine tenths of each range, with the elbow bent."""
    rng, t = np.random.default_rng(seed), DT * np.arange(TICKS)[:, None, None]
    lower, upper = np.array([(joint.lower, joint.upper) for joint in MODEL.joints.values()]).T
    lower[3] = 0.3
    waves = np.sin(rng.uniform(0.2, 1.6, (2, 7)) * t + rng.uniform(0, 2 * np.pi, (2, 7))).mean(axis=1)
    return (upper + lower) / 2 + 0.45 * (upper - lower) * waves


def pose_rows(poses):
    return np.c_[poses[:, :, 3], Rotation.from_matrix(poses[:, :, :3]).as_quat(scalar_first=True)]
