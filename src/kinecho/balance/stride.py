"""Stepping to a halt, for a robot that was taken over on the move or pushed too hard. It never follows a reference."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from kinecho.balance.dynamics import Dynamics
from kinecho.balance.intent import stance
from kinecho.balance.interfaces import PERIOD_S
from kinecho.balance.support import gap, hull, nearest
from kinecho.base.arrays import Array
from kinecho.spatial.rotations import Vec3

# Lengths, as shares of the robot's size.
_TOUCHING = 0.015
"""A sole that is lower than this is on the floor."""
_CLEARANCE = 0.027
_LEAST_APART = 0.143
_OUTWARD = 0.04
"""A foot lands this far to its own side of the capture point, so that the next step need not cross the legs."""
_REACH = 0.43
"""From the centre of mass."""
_LONGEST_STEP = 1.08
_STRADDLE = 0.6
"""Feet that a recovery has left this far apart are brought together. The legs would have no room left to balance."""
_NARROWER = 0.85
"""That step waits until it would leave no more than this share of the distance between them."""
_TIPPED_RAD = 0.2
"""A sole that is tilted this far is in mid-stride."""
_NEARLY_LEVEL_RAD = 0.1

_LEAST_SWING_S = 0.07
_SWING_M_S = 4.6
"""A swing lasts the least time, plus its length over this speed."""
_USUAL_SWING_S = 0.2
"""A first guess, from which that length is found."""
_LEAST_LEFT_S = 0.06
"""A foot is steered as if it had at least this long, or the last millimetres would ask for any acceleration."""
_SWING_M_S2 = 115.0
_LANDING_M_S = 1.3
_HEIGHT_GAIN = 25.0
_DAMPING = 40.0
"""The gains are in 1/s."""
_EARLY_S = 0.03
_LATE_S = 0.2
"""A swing ends when its foot is down, but no more than this early or late."""
_RECOVERY_S = 0.24
"""How long after it has come to stand the robot still gives all to its balance."""
_CALM_S = 0.3
_LONGEST_S = 3.0
"""Stepping ends once no step has been needed for `_CALM_S`, or after this long."""
_BEYOND = 0.03
"""How far past the capture point a foot lands, as a share of that point's distance from the centre of mass."""
_HOLDS = 0.87
"""The share of each sole within which a capture point needs no step."""
_TRAILING = 0.1
_TIPPED_M = 0.056
"""The weights of a foot's distance from the capture point, and of its tilt, in the choice of which foot steps."""


class Pendulum(NamedTuple):
    """The robot as a linear inverted pendulum, with points of the floor as x + iy."""

    com: complex
    capture: complex
    omega: float

    def after(self, seconds: float, pressure: complex) -> "Pendulum":
        """Return it as it will be, if the centre of pressure stays at this point."""
        com, capture, omega = self
        angle = omega * min(seconds, _LONGEST_S)
        later_com = pressure + (com - pressure) * math.cosh(angle) + (capture - com) * math.sinh(angle)
        return Pendulum(later_com, pressure + (capture - pressure) * math.exp(angle), omega)


@dataclass(slots=True)
class _Swing:
    foot: int
    lasts_s: float
    from_height_m: float
    age_s: float = 0.0


class Stride:
    """Decides which foot swings, for how long, and where it lands. Foot 0 is the left.

    A swing's end is fixed when it starts. Its foot then aims at where the capture point will be at that time.
    """

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics
        self.reset()

    def reset(self) -> None:
        """Start with no foot swinging, and with steps allowed."""
        self._swing: _Swing | None = None
        self._settled_s = math.inf
        self.allow_steps()

    def allow_steps(self) -> None:
        """Allow steps again. A robot that has come to rest takes none until then."""
        self._age_s = 0.0
        self._calm_s = 0.0

    @property
    def is_recovering(self) -> bool:
        """Whether the robot is in mid-stride, or has only just come to stand."""
        return self._settled_s < _RECOVERY_S

    @property
    def is_straddling(self) -> bool:
        """Whether a recovery has left the feet too far apart, so that the weight should go onto one of them."""
        left, right = self._dynamics.soles
        return self.is_recovering and abs(left.centre - right.centre) > _STRADDLE * self._dynamics.size_m

    def swings(self, pendulum: Pendulum, twists: Array) -> list[Vec3 | None]:
        """Return each foot's acceleration, given their twists, or None if it is to bear weight. Once a step."""
        down = [sole.lowest_m < _TOUCHING * self._dynamics.size_m for sole in self._dynamics.soles]
        self._age_s += PERIOD_S
        if self._swing is not None:
            self._swing.age_s += PERIOD_S
            late_s = self._swing.age_s - self._swing.lasts_s
            if late_s > (-_EARLY_S if down[self._swing.foot] else _LATE_S):
                self._swing = None
        is_unsettled = self._swing is not None
        if self._swing is None and self._calm_s < _CALM_S and self._age_s < _LONGEST_S:
            self._swing = self._next_swing(pendulum, all(down))
            is_tipped = any(math.hypot(*sole.tilt) > _TIPPED_RAD for sole in self._dynamics.soles)
            is_unsettled = self._swing is not None or not all(down) or is_tipped or self.is_straddling
            self._calm_s = 0.0 if is_unsettled else self._calm_s + PERIOD_S
        self._settled_s = 0.0 if is_unsettled else self._settled_s + PERIOD_S

        accelerations: list[Vec3 | None] = []
        for foot, (vx, vy, vz, wx, wy, _) in enumerate(twists.tolist()):
            if self._swing is not None and foot == self._swing.foot:
                climb = vz - self._dipping(foot, complex(wx, wy))
                accelerations.append(self._steer(self._swing, pendulum, complex(vx, vy), climb))
            elif down[foot]:
                accelerations.append(None)
            else:
                accelerations.append((-_DAMPING * vx, -_DAMPING * vy, -_DAMPING * (vz + _LANDING_M_S / 2.0)))
        return accelerations

    def _next_swing(self, pendulum: Pendulum, both_down: bool) -> _Swing | None:
        """A foot that is in the air goes on with its step if one is needed, and else comes straight down."""
        soles = self._dynamics.soles
        is_needed = gap(hull(self._dynamics.outline(soles, _HOLDS)), pendulum.capture) > 0.0
        if is_needed and both_down:
            foot = min((0, 1), key=lambda foot: self._miss(foot, pendulum))
        elif is_needed:
            foot = max((0, 1), key=lambda foot: soles[foot].lowest_m)
        elif self.is_straddling and both_down:
            foot = max((0, 1), key=lambda foot: abs(soles[foot].centre - pendulum.capture))
            _, capture = self._landing(foot, pendulum, self._swing_s(foot, pendulum))
            if abs(capture - soles[1 - foot].centre) > _NARROWER * abs(soles[0].centre - soles[1].centre):
                return None
        else:
            return None
        return _Swing(foot, self._swing_s(foot, pendulum), max(soles[foot].lowest_m, 0.0))

    def _swing_s(self, foot: int, pendulum: Pendulum) -> float:
        spot, _ = self._landing(foot, pendulum, _USUAL_SWING_S)
        return _LEAST_SWING_S + abs(spot - self._dynamics.soles[foot].centre) / _SWING_M_S

    def _landing(self, foot: int, pendulum: Pendulum, in_s: float) -> tuple[complex, complex]:
        """Return where to land after this long, and where the capture point will then be.

        The sideways part comes first. A step that is too short can be followed by another, but the legs cannot cross.
        """
        dynamics = self._dynamics
        size_m = dynamics.size_m
        leftward = 1.0 if foot == 0 else -1.0
        other = dynamics.soles[1 - foot]
        _, heading = stance(dynamics.soles)
        later = pendulum.after(in_s, nearest(hull(dynamics.outline([other])), pendulum.capture))
        # These are from the other foot, with x the way that the feet face.
        wanted = (later.capture + _BEYOND * (later.capture - later.com) - other.centre) / heading
        com = (later.com - other.centre) / heading
        reach_m = _REACH * size_m
        y = leftward * max(leftward * wanted.imag + _OUTWARD * size_m, _LEAST_APART * size_m)
        y = _near(y, com.imag, reach_m)
        reach_left_m = math.sqrt(max(reach_m**2 - (y - com.imag) ** 2, reach_m**2 / 4.0))
        x = _near(_near(wanted.real, com.real, reach_left_m), 0.0, _LONGEST_STEP * size_m)
        return other.centre + heading * complex(x, y), later.capture

    def _miss(self, foot: int, pendulum: Pendulum) -> float:
        """Return how badly a step with this foot would do. One that trails, or is on its toe, is the better."""
        soles = self._dynamics.soles
        sole = soles[foot]
        spot, capture = self._landing(foot, pendulum, self._swing_s(foot, pendulum))
        landed = hull(self._dynamics.outline([sole._replace(centre=spot), soles[1 - foot]]))
        readiness = _TRAILING * abs(pendulum.capture - sole.centre) + _TIPPED_M * math.hypot(*sole.tilt)
        return gap(landed, capture) - readiness

    def _dipping(self, foot: int, spin: complex) -> float:
        """Return how much faster a sole's lower end sinks than its centre. Left out, the toe would drag."""
        sole = self._dynamics.soles[foot]
        leftward = 1j * sole.heading
        pitch = -(complex(*sole.tilt) / leftward).real
        lever_m: float = self._dynamics.half_length_m * math.tanh(pitch / _NEARLY_LEVEL_RAD)
        return lever_m * (spin / leftward).real

    def _steer(self, swing: _Swing, pendulum: Pendulum, velocity: complex, climb: float) -> Vec3:
        """Return the acceleration along a cubic that comes to rest at the landing, under a parabola in height."""
        sole = self._dynamics.soles[swing.foot]
        left_s = max(swing.lasts_s - swing.age_s, 0.0)
        spot, _ = self._landing(swing.foot, pendulum, left_s)
        left_s = max(left_s, _LEAST_LEFT_S)
        level = 6.0 * (spot - sole.centre) / left_s**2 - 4.0 * velocity / left_s
        level *= _SWING_M_S2 / max(abs(level), _SWING_M_S2)

        phase = (swing.age_s + PERIOD_S) / swing.lasts_s
        arch_m = 4.0 * _CLEARANCE * self._dynamics.size_m
        height_m = (arch_m * phase + swing.from_height_m) * (1.0 - phase)
        planned_climb = (arch_m * (1.0 - 2.0 * phase) - swing.from_height_m) / swing.lasts_s
        wanted_climb = max(planned_climb + _HEIGHT_GAIN * (height_m - sole.lowest_m), -_LANDING_M_S)
        return level.real, level.imag, _DAMPING * (wanted_climb - climb)


def _near(value: float, centre: float, most: float) -> float:
    return min(max(value, centre - most), centre + most)
