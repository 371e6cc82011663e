"""Finger curls straight onto motors, for hands with about one motor a finger."""

from collections.abc import Mapping, Sequence

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.curl import CURLS, CurlMeter
from kinecho.kinematics.model import Model


class CurlRetargeter:
    """Each joint runs from the end of its range nearest zero, which is open, to the other."""

    STATE = ()

    def __init__(self, model: Model, drives: Mapping[str, Sequence[str]], meter: CurlMeter) -> None:
        """`drives` gives the joints that each of `CURLS` moves."""
        self.joints = [joint for joints in drives.values() for joint in joints]
        self._curls = np.array([CURLS.index(curl) for curl, joints in drives.items() for _ in joints])
        ends = np.array([sorted((joint.lower, joint.upper), key=abs) for joint in map(model.joint, self.joints)])
        self._open, self._travel, self._meter = ends[:, 0], ends[:, 1] - ends[:, 0], meter

    def reset(self, q: Array) -> None:
        """The map has no memory."""

    def update(self, sensors: Array) -> Array:
        return np.asarray(self._open + self._travel * self._meter.measure(sensors)[self._curls])
