"""Smoothing a hand's pose: a 1 euro filter, whose lag is made up again while the hand moves.

The 1 euro filter's output `y` trails its input `x` by `e = x - y`. Noise makes `e` point anywhere, and motion keeps it
pointing one way. So the filter tells them apart by their coherence, which does not depend on the size of the noise:

    coherence = |mean(r)|^2 / mean(|r|^2),    where r is x - y before the step
    output = y + gate(coherence) * mean(e)

A still hand gets the 1 euro filter alone. The output never strays more than `OVERSHOOT_M` from the line between `y` and
`x`, so it predicts nothing that was not measured. For a turn, `x - y` is `log(x y^-1)`, and `y + e` is `exp(e) y`.
"""

import math
from dataclasses import astuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import bind, kernel
from kinecho.spatial import rotations as rot
from kinecho.spatial.filters import OneEuro, alpha
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat, Vec3

OVERSHOOT_M = 0.0014
OVERSHOOT_RAD = 0.007
_COHERENCE_HZ = 3.1
_NOISE, _MOTION = 0.62, 0.8
"""The gate opens between these coherences."""
_GATE_HZ = 1.8
"""A quicker gate would jolt the arm as the hand sets off."""
_TRAIL_SHARE = 0.56
"""The cutoff for `mean(e)`, as a share of the 1 euro filter's."""
_TRAIL_GAIN = 1.06
"""A little more is made up than trails, for the moments in which the gate is still opening."""

# The columns of `PoseFilter.memory`, which has one row for the position and one for the turn.
_MEAN_GAP, _TRAIL, _POWER, _GATE, _COLUMNS = 0, 3, 6, 7, 8

_multiply = kernel(rot.multiply)
_inverse = kernel(rot.inverse)


class PoseFilter:
    """Filters position along a line, and orientation along the shortest arc."""

    STATE = ("pose", "velocity", "spin", "memory")

    def __init__(self, position: OneEuro, rotation: OneEuro, catch_up: float = 0.0) -> None:
        """`catch_up` is the share of the lag that is made up."""
        self.memory = np.zeros((2, _COLUMNS))
        settings = [tuple(map(float, astuple(part))) for part in (position, rotation)]
        example = rot.ZERO, rot.NO_TURN, rot.ZERO, rot.NO_TURN, rot.ZERO, rot.ZERO, 1.0
        self._filter = bind(_filter_pose, *settings, float(catch_up), self.memory, example=example)
        self.reset(Pose())

    def reset(self, pose: Pose) -> None:
        """Start again, at rest at that pose."""
        self.pose = pose
        """The 1 euro filter's own output, with its lag."""
        self.output = pose
        self.velocity = rot.ZERO
        self.spin = rot.ZERO
        self.memory[:] = 0.0

    def update(self, pose: Pose, dt_s: float) -> Pose:
        """Return the filtered pose, `dt_s` after the last one."""
        if dt_s > 0.0:
            smoothed, self.velocity, self.spin, output = self._filter(*pose, *self.pose, self.velocity, self.spin, dt_s)
            self.pose = Pose(*smoothed)
            self.output = Pose(*output)
        return self.output


@kernel
def _advance(settings: Vec3, gap: Vec3, velocity: Vec3, dt_s: float) -> tuple[Vec3, Vec3, float]:
    """Given `x - y`, return the step for `y`, the new velocity and the cutoff. One speed serves all three axes."""
    min_hz, beta, speed_hz = settings
    x, y, z = gap
    u, v, w = velocity
    eased = alpha(speed_hz, dt_s)
    a, b, c = u + eased * (x / dt_s - u), v + eased * (y / dt_s - v), w + eased * (z / dt_s - w)
    cutoff_hz = min_hz + beta * math.sqrt(a * a + b * b + c * c)
    share = alpha(cutoff_hz, dt_s)
    return (share * x, share * y, share * z), (a, b, c), cutoff_hz


@kernel
def _open_gate(memory: Array, gap: Vec3, dt_s: float) -> float:
    """Return how surely the hand is moving, from 0 to 1."""
    share = alpha(_COHERENCE_HZ, dt_s)
    coherent = 0.0
    for i in range(3):
        memory[_MEAN_GAP + i] += share * (gap[i] - memory[_MEAN_GAP + i])
        coherent += memory[_MEAN_GAP + i] ** 2
    memory[_POWER] += share * (gap[0] ** 2 + gap[1] ** 2 + gap[2] ** 2 - memory[_POWER])
    wanted = (coherent / (memory[_POWER] + 1e-18) - _NOISE) / (_MOTION - _NOISE)
    memory[_GATE] += alpha(_GATE_HZ, dt_s) * (min(max(wanted, 0.0), 1.0) - memory[_GATE])
    return float(memory[_GATE])


@kernel
def _lead(memory: Array, gap: Vec3, cutoff_hz: float, catch_up: float, overshoot: float, dt_s: float) -> Vec3:
    """Return how far the output is ahead of `y`, after the step that `gap` has caused."""
    gain = catch_up * _TRAIL_GAIN * _open_gate(memory, gap, dt_s)
    left = 1.0 - alpha(cutoff_hz, dt_s)
    share = alpha(_TRAIL_SHARE * cutoff_hz, dt_s)
    inner = squares = 0.0
    for i in range(3):
        memory[_TRAIL + i] += share * (left * gap[i] - memory[_TRAIL + i])
        inner += gain * memory[_TRAIL + i] * gap[i]
        squares += gap[i] ** 2
    along = min(max(inner / (squares + 1e-18), 0.0), left)
    x = gain * memory[_TRAIL] - along * gap[0]
    y = gain * memory[_TRAIL + 1] - along * gap[1]
    z = gain * memory[_TRAIL + 2] - along * gap[2]
    kept = overshoot / max(math.sqrt(x * x + y * y + z * z), overshoot)
    return along * gap[0] + kept * x, along * gap[1] + kept * y, along * gap[2] + kept * z


@kernel
def _turned(turn: Vec3, q: Quat) -> Quat:
    """Return `exp(turn) q`."""
    a, b, c = turn
    angle = math.sqrt(a * a + b * b + c * c) + 1e-100
    per_angle = math.sin(0.5 * angle) / angle
    r = _multiply((math.cos(0.5 * angle), per_angle * a, per_angle * b, per_angle * c), q)
    length = math.sqrt(r[0] ** 2 + r[1] ** 2 + r[2] ** 2 + r[3] ** 2)
    return r[0] / length, r[1] / length, r[2] / length, r[3] / length


@kernel
def _filter_pose(
    moving: Vec3,
    turning: Vec3,
    catch_up: float,
    memory: Array,
    xyz: Vec3,
    wxyz: Quat,
    p: Vec3,
    q: Quat,
    velocity: Vec3,
    spin: Vec3,
    dt_s: float,
) -> tuple[tuple[Vec3, Quat], Vec3, Vec3, tuple[Vec3, Quat]]:
    """Given the last `y` as `p` and `q`, return the new one, its two velocities, and the output."""
    gap = xyz[0] - p[0], xyz[1] - p[1], xyz[2] - p[2]
    step, velocity, cutoff_hz = _advance(moving, gap, velocity, dt_s)
    p = p[0] + step[0], p[1] + step[1], p[2] + step[2]
    lead = _lead(memory[0], gap, cutoff_hz, catch_up, OVERSHOOT_M, dt_s)
    ahead = p[0] + lead[0], p[1] + lead[1], p[2] + lead[2]

    w, x, y, z = _multiply(wxyz, _inverse(q))
    sine = math.sqrt(x * x + y * y + z * z) + 1e-100
    per_sine = math.copysign(2.0 * math.atan2(sine, abs(w)) / sine, w)
    gap = per_sine * x, per_sine * y, per_sine * z
    step, spin, cutoff_hz = _advance(turning, gap, spin, dt_s)
    q = _turned(step, q)
    lead = _lead(memory[1], gap, cutoff_hz, catch_up, OVERSHOOT_RAD, dt_s)
    return (p, q), velocity, spin, (ahead, _turned(lead, q))
