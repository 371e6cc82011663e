"""Keeping a lone arm's tip near its target while a joint is at its limit of speed or acceleration.

A rate limiter holds each joint back by itself, and the tip goes wherever that leaves it. Here the other joints make up
what they can. With `v` the joints' speeds for this step, and `J` the tip's Jacobian:

    minimise |J (v - wanted)|^2 + _JOINT_WEIGHT * |v - wanted|^2,    within the speeds that the limiter allows
    wanted = (answer - last answer) / dt + rate * lag,    lag = last answer - position

All joints close their lags at one `rate`, the fastest from which each can still brake. So the tip comes straight back.
"""

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import GRADIENT, HIGH, LOW, STEP, Table, Tables, bounded_step, build_system
from kinecho.kinematics.limits import GOAL, POSITION, VELOCITY, braking_speed
from kinecho.kinematics.rate_limiter import REQUEST

_JOINT_WEIGHT = 0.008
"""In m^2 / rad^2."""
_BRAKING_SHARE = 0.8
"""A lag is closed with this share of the acceleration limit, since the answer may need the rest."""
_FASTEST_PER_S = 25.0
_CLOSED_RAD = 1e-4
"""A lag this small is left to the limiter."""
_NEAR_RAD = 0.5
"""Farther than this from the answer, its Jacobian says little of the arm."""


@kernel
def share_rates(tables: Tables, joints: Table, q: Array, last: Array, rows: Array, dt: float) -> None:
    """After a solve, change the request in a rate limiter's `rows` if that could not meet it.

    `q` is the answer, and `last` holds the one before, with one value a column.
    """
    _, _, _, columns, work, _ = tables
    n = len(columns)
    wanted = work[2 * n + STEP]
    is_limited = False
    rate = _FASTEST_PER_S
    for i in range(n):
        lag = abs(last[i] - rows[POSITION, columns[i].slot])
        if lag > _NEAR_RAD or abs(q[columns[i].slot] - last[i]) > _NEAR_RAD:
            return
        if lag > _CLOSED_RAD:
            is_limited = True
            rate = min(rate, braking_speed(lag, _BRAKING_SHARE * joints[i].max_accel, dt) / lag)
    for i in range(n):
        slot = columns[i].slot
        accel = joints[i].max_accel
        wanted[i] = (q[slot] - last[i]) / dt + min(rate, 1.0 / dt) * (last[i] - rows[POSITION, slot])
        speed = rows[VELOCITY, slot]
        work[2 * n + LOW, i] = min(max(speed - accel * dt, -joints[i].max_speed), speed) - wanted[i]
        work[2 * n + HIGH, i] = max(min(speed + accel * dt, joints[i].max_speed), speed) - wanted[i]
        is_limited = is_limited or work[2 * n + LOW, i] > 0.0 or work[2 * n + HIGH, i] < 0.0
    if not is_limited:
        return
    for i in range(n):
        slot = columns[i].slot
        rows[GOAL, slot] = rows[POSITION, slot]  # So that the limiter adds no catching up of its own.
        rows[REQUEST, slot] = rows[POSITION, slot] + dt * wanted[i]
        columns[i].posture_weight = 0.0
    build_system(tables, q, _JOINT_WEIGHT)
    for i in range(n):
        work[2 * n + GRADIENT, i] = 0.0
    bounded_step(work, n)
    for i in range(n):
        rows[REQUEST, columns[i].slot] += dt * work[2 * n + STEP, i]
