"""From the path that an object should take to the path of the palm that takes it there.

How a person comes up to an object is learned: a Gaussian process maps the object's place and heading to the palm's
poses until lift-off. From then on the palm moves rigidly with the object.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.resample import resample
from kinecho.spatial.rotations import Vec3
from kinecho.spatial.splines import smoothstep

APPROACH_S = 2.4
KNOTS = 25
FEATURES = 4
KNOTS_S = np.linspace(0.0, APPROACH_S, KNOTS)
LEAD_IN_S = 1.5
"""For the way from wherever a hand is to the start of its plan."""


class Plan(NamedTuple):
    """The poses of an object and of the palm that carries it, one a tick, in the world's frame."""

    wanted: list[Pose]
    """The object."""
    palms: list[Pose]
    fingers: Array
    """What the person's fingers, retargeted, would have done. The policy is never shown them."""


@dataclass(frozen=True, slots=True)
class Planner:
    """How one hand approaches an object, as knots in time.

    A knot is the palm's place from the object, its turn from `wxyz`, and then the finger joints.
    """

    scenes: Array
    """(takes, FEATURES), those that it learned from."""
    lengths: Array
    """(FEATURES,), the kernel's."""
    weights: Array
    """(takes, KNOTS, 6 + joints)"""
    mean: Array
    """(KNOTS, 6 + joints)"""
    wxyz: Array
    """The palm's usual turn at lift-off."""
    p_palm_grip: Array
    """Where in the hand the object usually is then."""

    @property
    def ready(self) -> Array:
        """The fingers, as the hand comes up to an object."""
        return np.asarray(self.mean[0, 6:])

    def strangeness_m(self, T_world_object: Pose) -> float:
        """Return how far along the table an object is from the nearest that it learned on."""
        return float(np.linalg.norm(self.scenes[:, :2] - T_world_object.xyz[:2], axis=1).min())

    def plan(self, path: list[Pose], period_s: float, approach_s: float = APPROACH_S) -> Plan:
        """Return a plan that begins `approach_s` before `path`: the object's poses from where it rests, one a tick."""
        from scipy.spatial.transform import Rotation

        likeness = kernel(scene_features(path[0])[None], self.scenes, self.lengths)[0]
        at = np.linspace(0.0, APPROACH_S, round(approach_s / period_s) + 1)
        rows = resample(KNOTS_S, self.mean + np.tensordot(likeness, self.weights, 1), at)
        turns = Rotation.from_rotvec(rows[:, 3:6]) * Rotation.from_quat(self.wxyz, scalar_first=True)
        palms = list(map(Pose.from_flat, np.c_[rows[:, :3] + path[0].xyz, turns.as_quat(scalar_first=True)].tolist()))
        T_object_palm = path[0].inverse() @ palms[-1]
        palms += [pose @ T_object_palm for pose in path[1:]]
        fingers = np.vstack([rows[:, 6:], np.tile(rows[-1, 6:], (len(path) - 1, 1))])
        return Plan([path[0]] * (len(rows) - 1) + path, palms, fingers)


def scene_features(T_world_object: Pose) -> Array:
    """Return an object's place on the table, and its heading in a form that a quarter turn leaves alone."""
    x, y, _ = min(rot.to_matrix(T_world_object.wxyz).T, key=lambda axis: abs(axis[2]))
    heading = 4.0 * math.atan2(y, x)
    return np.array([*T_world_object.xyz[:2], math.cos(heading), math.sin(heading)])


def kernel(a: Array, b: Array, lengths: Array) -> Array:
    """Return K[i, j] = exp(-|(a[i] - b[j]) / lengths|² / 2)."""
    return np.asarray(np.exp(-0.5 * (((a[:, None] - b[None]) / lengths) ** 2).sum(axis=2)))


def glide(start: Pose, end: Pose, seconds: float, period_s: float) -> list[Pose]:
    """Return a pose a tick, from rest to rest, without `start`."""
    ticks = max(round(seconds / period_s), 1)
    return [start.toward(end, smoothstep(tick / ticks)) for tick in range(1, ticks + 1)]


def carry(start: Pose, goal: Vec3, turn_rad: float, period_s: float, slowness: float = 1.0) -> list[Pose]:
    """Return an object's path: straight up to the height of `goal`, and then across to it, turning on the way."""
    up = Pose((*start.xyz[:2], goal[2]), start.wxyz)
    end = Pose(goal, rot.multiply(rot.from_rpy((0.0, 0.0, turn_rad)), start.wxyz))
    return [start, *glide(start, up, 0.8 * slowness, period_s), *glide(up, end, 1.2 * slowness, period_s)]
