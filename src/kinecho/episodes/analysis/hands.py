"""What the operator's own hands show, in a take without a robot: which of them it uses, and when neither moves."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.findings import Span
from kinecho.episodes.analysis.stillness import STEP_S, Stillness
from kinecho.human.calibration import gravity
from kinecho.human.samples import SIDES, GloveSample, Sample
from kinecho.spatial.rotations import Vec3

_WRIST_M = 0.4
_TIP_M = 0.2
"""These count as a radian, so a still wrist stays within 2 cm, and a still fingertip within 1 cm."""
_POSITION = slice(0, 3)
_ROTATION = slice(3, 12)
_TIPS = slice(12, 27)
"""The parts of a hand's posture, as one vector."""
_WRIST_KEYPOINT = 0
_TIP_KEYPOINTS = slice(4, None, 4)
"""In MediaPipe's order. `human.hand.geometry` has them too, but it loads numba, which a report does not need."""


class Hands:
    """Stands in for `Joints` where there is no robot."""

    def __init__(self) -> None:
        self._newest: dict[str, Sample] = {}
        self._first_down: Vec3 | None = None
        self._due_s = 0.0
        self.stillness = Stillness(len(SIDES) * _TIPS.stop)

    def see(self, at_s: float, tick: TickRecord, *, excused: bool) -> None:
        """Take the next tick. `excused` says that waiting is meant."""
        for stamped, dropped in zip(tick.samples, tick.dropped, strict=True):
            if not dropped:
                self._newest[stamped.side] = stamped.sample
        if at_s >= self._due_s:
            self._due_s = at_s + 0.99 * STEP_S
            self.stillness.see(at_s, np.concatenate([self._posture(side) for side in SIDES]), excused=excused)

    @property
    def used(self) -> set[str]:
        """The sides that have moved."""
        moved = self.stillness.used.reshape(len(SIDES), -1)
        return {side for side, row in zip(SIDES, moved, strict=True) if row.any()}

    def dead(self, end_s: float) -> list[Span]:
        """Return nothing, since there are no motors."""
        return []

    def _posture(self, side: str) -> Array:
        values = np.full(_TIPS.stop, np.nan)
        sample = self._newest.get(side)
        if sample is None:
            return values
        points = sample.keypoints
        if points is not None:
            values[_POSITION] = points[_WRIST_KEYPOINT] / _WRIST_M
            values[_TIPS] = (points[_TIP_KEYPOINTS] - points[_WRIST_KEYPOINT]).ravel() / _TIP_M
        elif isinstance(sample, GloveSample) and sample.finger_sensors is not None:
            values[_TIPS] = sample.finger_sensors[:, :3].ravel() / _TIP_M
        wrist = sample.pose
        if wrist is not None:
            self._first_down = self._first_down or sample.down
            if sample.down and self._first_down and gravity.is_flipped(sample.down, self._first_down):
                wrist, _ = gravity.unflip(wrist, sample.down)  # A flip is no motion.
            values[_POSITION] = np.divide(wrist.xyz, _WRIST_M)
            values[_ROTATION] = wrist.matrix()[:3, :3].ravel()
        return values
