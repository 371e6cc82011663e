"""The 1 euro filter (Casiez, Roussel and Vogel, CHI 2012): smooth at rest, with little lag in motion.

    alpha(f) = 1 / (1 + 1 / (2 pi f dt))
    v += alpha(f_speed) ((x - y) / dt - v)
    y += alpha(f_min + beta |v|) (x - y)

The speed is taken from the previous filtered value, as in the authors' correction of 2023.
"""

import math
from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array, kernel
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3


@dataclass(frozen=True, slots=True)
class OneEuro:
    min_cutoff_hz: float
    """Lower it to cut jitter at rest. Slow motion lags by 1 / (2 pi min_cutoff_hz)."""
    beta: float
    """Hz gained per unit of speed. Raise it to cut lag. A value for millimetres must grow 1,000-fold for metres."""
    speed_cutoff_hz: float = 1.0

    def advance(self, gap: Vec3, velocity: Vec3, dt_s: float) -> tuple[Vec3, Vec3]:
        """Given `x - y`, return the step for `y` and the new velocity. One speed serves all three axes."""
        velocity = rot.lerp(velocity, rot.scale(gap, 1.0 / dt_s), _alpha(self.speed_cutoff_hz, dt_s))
        return rot.scale(gap, _alpha(self.min_cutoff_hz + self.beta * math.hypot(*velocity), dt_s)), velocity


def _alpha(cutoff_hz: float, dt_s: float) -> float:
    return 1.0 / (1.0 + 1.0 / (math.tau * cutoff_hz * dt_s))


class PoseFilter:
    """Filters position along a line, and orientation along the shortest arc."""

    STATE = ("pose", "velocity", "spin")

    def __init__(self, position: OneEuro, rotation: OneEuro) -> None:
        self._position, self._rotation = position, rotation
        self.reset(Pose())

    def reset(self, pose: Pose) -> None:
        self.pose, self.velocity, self.spin = pose, rot.ZERO, rot.ZERO

    def update(self, pose: Pose, dt_s: float) -> Pose:
        if dt_s > 0.0:
            xyz, wxyz = self.pose
            step, self.velocity = self._position.advance(rot.subtract(pose.xyz, xyz), self.velocity, dt_s)
            gap = rot.to_rotvec(rot.multiply(pose.wxyz, rot.inverse(wxyz)))
            turn, self.spin = self._rotation.advance(gap, self.spin, dt_s)
            self.pose = Pose(rot.add(xyz, step), rot.normalize(rot.multiply(rot.from_rotvec(turn), wxyz)))
        return self.pose


class ChannelFilter:
    """Filters each of several values, such as joint angles, on its own."""

    STATE = ("values", "rates")

    def __init__(self, settings: OneEuro, size: int) -> None:
        self._settings = settings.min_cutoff_hz, settings.beta, settings.speed_cutoff_hz
        self.values, self.rates = np.zeros(size), np.zeros(size)

    def reset(self, values: Array) -> None:
        self.values[:], self.rates[:] = values, 0.0

    def update(self, values: Array, dt_s: float) -> Array:
        """Return the filtered values. The array is reused by the next call."""
        if values.shape != self.values.shape:
            raise ValueError(f"Got shape {values.shape}, but the filter has {len(self.values)} channels.")
        if dt_s > 0.0:
            _filter_channels(values, self.values, self.rates, dt_s, *self._settings)
        return self.values


@kernel
def _filter_channels(x: Array, y: Array, v: Array, dt_s: float, min_hz: float, beta: float, speed_hz: float) -> None:
    for i in range(len(x)):
        v[i] += ((x[i] - y[i]) / dt_s - v[i]) / (1.0 + 1.0 / (2.0 * math.pi * speed_hz * dt_s))
        y[i] += (x[i] - y[i]) / (1.0 + 1.0 / (2.0 * math.pi * (min_hz + beta * abs(v[i])) * dt_s))
