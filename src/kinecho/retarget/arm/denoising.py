"""Taking a tracker's noise out of a lone arm's targets, live, with no lag at a steady speed or acceleration.

Noise is measured by the targets' third differences `d`. White noise makes those alternate in sign, and motion does not:

    noise^2 = mean(max(-d . d_before, 0)) / 15

So a smooth track measures none, and passes as it is. Otherwise a critically damped alpha-beta-gamma filter follows it.
Its errors `e` pass through one more pole, so that noise hardly reaches its acceleration. Its bandwidth rises as they
keep to one side:

    bandwidth = _LEAST_RAD_S + _RAD_S * |mean(e)|^2 / noise^2

Position and turn are treated apart. The turn is filtered as its quaternion's four numbers.
"""

import math
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import Table

PART = np.dtype(
    [
        ("count", "i8"),  # Of the targets since it began again.
        ("dt", "f8"),  # Before the last of them.
        ("gap_s", "f8"),  # Since then, in which there was no pose.
        ("noise", "f8"),  # Squared.
        ("heard", "i8"),  # How many third differences it comes from.
        ("bandwidth", "f8"),
        ("raw", "f8", (4, 4)),  # The last target, and its first three differences.
        ("state", "f8", (5, 4)),
    ]
)
"""The position or the turn."""
_VALUE, _SPEED, _ACCEL, _PUSH, _MEAN = range(5)
"""The rows of `state`. The last two are the errors: summed with a leak, which drives the filter, and averaged."""
_MOST_M = 0.004
_MOST_TURN = 0.014
"""No target is changed by more than this, which keeps it on target. A quaternion's change is half the angle."""
_LEAP = 6.0
_LEAP_NOISES = 15.0
"""A third difference over both so many times that, and so many times the noise, is a leap. The filter begins again."""
_STEPS_S = (1e-5, 0.2)
"""So it does after a step that is not within these."""
_NOISE_S = 1.0
_MEAN_S = 0.24
_CALMING_S = 0.6
"""The time constants of the noise, of the mean error, and of the bandwidth as it falls."""
_LEAST_RAD_S = 9.0
_RAD_S = 9.0
_ROUNDING = 1e-12
"""Less squared noise than this is a file's rounding."""


@kernel
def denoise(parts: Table, target: Array, dt: float) -> None:
    """Change a target's xyz and wxyz in place. One that is no pose is left as it is."""
    squares = length = inner = 0.0
    for i in range(3):
        squares += target[i] ** 2
    for i in range(4):
        length += target[3 + i] ** 2
        inner += target[3 + i] * parts[1].raw[0, i]
    if not (squares < 1e12 and 1e-12 < length < 1e12):
        parts[0].gap_s += dt
        return
    dt += parts[0].gap_s
    parts[0].gap_s = 0.0
    if not _STEPS_S[0] < dt < _STEPS_S[1]:
        parts[0].count = parts[1].count = 0
        return
    scale = math.copysign(1.0 / math.sqrt(length), inner)
    for i in range(4):
        target[3 + i] *= scale
    for index in range(2):
        values = target[3:7] if index else target[0:3]
        most = _MOST_TURN if index else _MOST_M
        _measure(parts[index], values, most, dt)
        _follow(parts[index], values, most, dt)


@kernel
def _measure(part: Any, values: Array, most: float, dt: float) -> None:
    """Update the differences and the noise. They are divided differences, so the steps need not be even."""
    raw = part.raw
    span = dt + part.dt
    per_dt = 1.0 / dt
    per_span = 1.0 / span
    alternation = size = 0.0
    for i in range(len(values)):
        slope = (values[i] - raw[0, i]) * per_dt if part.count > 0 else 0.0
        curve = (slope - raw[1, i]) * per_span if part.count > 1 else 0.0
        third = (curve - raw[2, i]) * dt * span if part.count > 2 else 0.0
        alternation -= third * raw[3, i]
        size += third * third
        raw[0, i], raw[1, i], raw[2, i], raw[3, i] = values[i], slope, curve, third
    part.dt = dt
    part.count += 1
    if size > max((_LEAP * most) ** 2, _LEAP_NOISES**2 * part.noise):
        part.count = 1
    elif part.count > 4:
        part.heard += 1
        share = max(dt / (dt + _NOISE_S), 1.0 / part.heard)
        part.noise += share * (max(alternation, 0.0) / 15.0 - part.noise)


@kernel
def _follow(part: Any, values: Array, most: float, dt: float) -> None:
    """Move the filter on, and put its value in place of the target's."""
    state = part.state
    if part.count <= 4 or part.noise < _ROUNDING:
        part.bandwidth = 1.0 / dt
        for i in range(len(values)):
            state[_VALUE, i] = values[i]
            state[_SPEED, i] = part.raw[1, i]
            state[_ACCEL, i] = state[_PUSH, i] = state[_MEAN, i] = 0.0
        return
    coherent = 0.0
    for i in range(len(values)):
        state[_VALUE, i] += dt * (state[_SPEED, i] + 0.5 * dt * state[_ACCEL, i])
        state[_SPEED, i] += dt * state[_ACCEL, i]
        state[_MEAN, i] += (values[i] - state[_VALUE, i] - state[_MEAN, i]) * dt / (dt + _MEAN_S)
        coherent += state[_MEAN, i] ** 2
    wanted = min(_LEAST_RAD_S + _RAD_S * coherent / part.noise, 4.0 / dt)
    calmed = part.bandwidth + (wanted - part.bandwidth) * dt / (dt + _CALMING_S)
    part.bandwidth = max(wanted, calmed)

    pole = math.exp(-part.bandwidth * dt)  # These gains put all four poles there.
    gone = 1.0 - pole
    gamma = gone**4
    beta = 4.0 * gone**3 * pole + 1.5 * gamma
    alpha = 6.0 * (gone * pole) ** 2 + beta - 0.5 * gamma
    squares = 0.0
    for i in range(len(values)):
        push = pole**4 * state[_PUSH, i] + values[i] - state[_VALUE, i]
        state[_PUSH, i] = push
        state[_VALUE, i] += alpha * push
        state[_SPEED, i] += beta * push / dt
        state[_ACCEL, i] += gamma * push / (dt * dt)
        squares += (state[_VALUE, i] - values[i]) ** 2
    kept = most / max(math.sqrt(squares), most)
    for i in range(len(values)):
        values[i] += kept * (state[_VALUE, i] - values[i])
