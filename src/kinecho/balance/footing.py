"""What is asked of the feet and the centre of mass, so that the robot stays up."""

import math
from typing import NamedTuple

import numpy as np

from kinecho.balance.dynamics import GRAVITY, Dynamics, Sole
from kinecho.balance.intent import Intent, stance
from kinecho.balance.stride import Pendulum, Stride
from kinecho.balance.support import gap, hull, nearest
from kinecho.base.arrays import Array

_CORE_SHARE = 0.1
"""Of each sole: where the centre of mass may come to rest. A short foot has no margin to spare for a push."""
_PRESSED_SHARE = 1.1
"""Of each sole: where the pressure may be wanted. What lies past its edge is made up by swinging the trunk and arms."""
_CAPTURE_GAIN = 6.0
_SOLE_GAIN = 8.0
_ROLLING_GAIN = 12.0
_SOLE_DAMPING = 40.0
"""The gains are in 1/s."""
_HEEL_FROM = 0.17
_HEEL_RAD = 3.5
_MOST_HEEL_RAD = 0.8
"""A heel rises once its foot is this share of the robot's size behind, by so much for each whole size, up to this."""
_LEVEL_RAD = 0.05
_STEPPING_SHARE = 0.5
"""How much of a stepping reference's shift of weight is followed."""
_LOST_GAP = 0.015
"""A capture point this far outside the feet needs a step, or the robot falls. As a share of its size."""
_FALLEN_HEIGHT = 0.3
_FALLEN_GAP = 0.45
"""A centre of mass this low, or this far from the feet, is past saving. As shares of the robot's size."""


class Footing(NamedTuple):
    """Which feet bear weight, and the accelerations that are wanted of the soles and the centre of mass."""

    planted: list[bool]
    soles: Array
    """As the rows of `Dynamics.J_soles`."""
    com: complex
    is_recovering: bool = False
    """The robot is stepping to save itself, and its balance comes before its reference."""


def keep_footing(dynamics: Dynamics, stride: Stride, intent: Intent, qvel: Array, load_n: Array) -> Footing | None:
    """Steer the capture point, where pressure would bring the robot to rest. Return None if it has fallen.

    capture = com + com_velocity / omega, with omega = sqrt(g / height)
    pressure = capture + gain / omega * (capture - aim), kept within the feet
    com_acceleration = omega² * (com - pressure)
    """
    soles = dynamics.soles
    size_m = dynamics.size_m
    x, y, z = dynamics.com
    com = complex(x, y)
    support = hull(dynamics.outline(soles, _PRESSED_SHARE))
    if z < _FALLEN_HEIGHT * size_m or gap(support, com) > _FALLEN_GAP * size_m:
        return None
    for weight_n, hand in zip(load_n.tolist(), dynamics.hands(), strict=True):
        com += (hand - com) * weight_n / (weight_n + GRAVITY * dynamics.mass_kg)
    omega = math.sqrt(GRAVITY / z)
    capture = com + complex(*(dynamics.M[:2] @ qvel).tolist()) / (dynamics.mass_kg * omega)

    if gap(support, capture) > _LOST_GAP * size_m:
        stride.allow_steps()
    twists = (dynamics.J_soles @ qvel).reshape(2, 6)
    pendulum = Pendulum(com, capture, omega)
    swings = stride.swings(pendulum, twists)
    planted = [swing is None for swing in swings]
    if planted.count(True) == 1:
        support = hull(dynamics.outline([soles[planted.index(True)]], _PRESSED_SHARE))
    middle, heading = stance(soles)
    aim = nearest(hull(dynamics.outline(soles, _CORE_SHARE)), middle + heading * intent.com)
    if intent.needs_step:
        aim = middle + _STEPPING_SHARE * (aim - middle)
    if stride.is_straddling and all(planted):
        aim = min((sole.centre for sole in soles), key=lambda centre: abs(centre - capture))
    pressure = nearest(support, capture + _CAPTURE_GAIN / omega * (capture - aim))

    wanted = [_rolling(dynamics, sole, pendulum) if stride.is_recovering else _flat(sole) for sole in soles]
    accelerations = _SOLE_DAMPING * (np.array(wanted) - twists)
    for row, sole, twist, swing in zip(accelerations, soles, twists, swings, strict=True):
        if swing is not None:
            row[:3] = swing
            row[3:5] = _SOLE_DAMPING * (_ROLLING_GAIN * np.array(sole.tilt) - twist[3:5])
    return Footing(planted, accelerations.ravel(), omega**2 * (com - pressure), stride.is_recovering)


def _flat(sole: Sole) -> tuple[float, ...]:
    """Return the twist that lays a sole flat on the floor."""
    return 0.0, 0.0, -_SOLE_GAIN * max(sole.height_m, 0.0), _SOLE_GAIN * sole.tilt[0], _SOLE_GAIN * sole.tilt[1], 0.0


def _rolling(dynamics: Dynamics, sole: Sole, pendulum: Pendulum) -> tuple[float, ...]:
    """Return the twist that turns a sole about its lower end. Its heel rises as the robot leaves it behind.

    A trailing foot that stayed flat would straighten its knee against the stop, and then pull the trunk over.
    """
    behind = ((pendulum.com - sole.centre) / sole.heading).real / dynamics.size_m
    is_passed = ((pendulum.capture - sole.centre) / sole.heading).real > dynamics.half_length_m
    heel_rad = min(max(_HEEL_RAD * (behind - _HEEL_FROM), 0.0), _MOST_HEEL_RAD) if is_passed else 0.0
    leftward = 1j * sole.heading
    tilt = complex(*sole.tilt)
    spin = _ROLLING_GAIN * (tilt + leftward * heel_rad)
    pitch = -(tilt / leftward).real  # The sine of the angle by which the heel is up.
    if not heel_rad and abs(pitch) < _LEVEL_RAD:
        return (*_flat(sole)[:3], spin.real, spin.imag, 0.0)
    speed = math.copysign(dynamics.half_length_m, pitch + _LEVEL_RAD) * (spin / leftward).real
    level = sole.heading * speed * pitch
    climb = speed * math.sqrt(max(1.0 - pitch**2, 0.0)) - _SOLE_GAIN * max(sole.lowest_m, 0.0)
    return level.real, level.imag, climb, spin.real, spin.imag, 0.0
