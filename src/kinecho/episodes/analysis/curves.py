"""A take's figures over time. Each tick gives that of its worst side or joint."""

import math
from collections.abc import Sequence

import numpy as np

from kinecho.base.curves import Curve, Peaks
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord


class TakeCurves:
    """Sees each tick once, in a fixed amount of memory."""

    def __init__(self, arm_joints: Sequence[bool]) -> None:
        """`arm_joints` flags the joints that should be where they are sent. A finger may rightly stall in a grasp."""
        self._joints = np.flatnonzero(arm_joints)
        self._position = Peaks("IK error", "mm", 5.0)
        self._turn = Peaks("IK turn error", "degrees", 2.0)
        self._held_back = Peaks("Guard's correction", "degrees", 2.0)
        self._lag = Peaks("Joint lag", "degrees", 10.0)
        self._age = Peaks("Input age", "ms", 100.0)
        self._peaks = (self._position, self._turn, self._held_back, self._lag, self._age)

    def see(self, at_s: float, tick: TickRecord) -> None:
        """Take the next tick."""
        following = [limb for limb in tick.limbs if limb.mode is Mode.FOLLOWING]
        self._position.add(at_s, 1e3 * _highest([limb.ik_error_m for limb in following]))
        self._turn.add(at_s, math.degrees(_highest([limb.ik_error_rad for limb in following])))
        engaged = [limb for limb in tick.limbs if limb.mode is not Mode.PAUSED]
        in_use = engaged or [limb for limb in tick.limbs if limb.cause is not Reason.NO_INPUT]
        self._age.add(at_s, 1e3 * _highest([limb.age_s for limb in in_use]))
        if len(self._joints):
            held_back = np.abs(tick.requested - tick.sent)[self._joints].max() if tick.clamps else 0.0
            self._held_back.add(at_s, math.degrees(held_back))
            self._lag.add(at_s, math.degrees(np.abs(tick.sent - tick.measured.q)[self._joints].max()))

    def curves(self) -> list[Curve]:
        """Return those that have any value."""
        curves = [peaks.curve() for peaks in self._peaks]
        return [curve for curve in curves if curve.peak is not None]


def _highest(values: list[float | None]) -> float:
    return max([value for value in values if value is not None], default=math.nan)
