"""AnyTeleop's vector method (arXiv 2307.04577, eq. 1). Within the joint limits, minimise

    sum_i |alpha v_i - r_i(q)|^2 + beta |q - q'|^2

where v_i runs between two of a person's keypoints, r_i is the robot's matching vector, and q' is the previous answer.
Both are taken in their own palm's frame, so the keypoints may come in any frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import bind, kernel
from kinecho.human.hand.geometry import TIPS, WRIST, PalmFrame, finger_reaches
from kinecho.human.hand.learning import FirstSeconds
from kinecho.kinematics.kernels import solve
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Vector
from kinecho.retarget.hand.method import HandMethod, HandSetup
from kinecho.robots.hand.model import PALM


class Pair(NamedTuple):
    """A robot's vector, and the keypoints of the person's."""

    origin: str
    link: str
    human_origin: int
    human_point: int


def wrist_pairs(palm: str, tips: Sequence[str]) -> tuple[Pair, ...]:
    """Return the vectors from the wrist to each fingertip."""
    return tuple(Pair(palm, tip, WRIST, point) for tip, point in zip(tips, TIPS, strict=False))


@dataclass(frozen=True, slots=True, kw_only=True)
class VectorSettings:
    """The constants of the objective. A dex-retargeting config gives its own."""

    pairs: tuple[Pair, ...] | None = None
    """By default, from the wrist to each fingertip."""
    alpha: float | None = None
    """By default the user's scale, or else the robot's reach over the person's, learned from the first frames."""
    beta: float = 2e-4
    weight: float = 1.0
    huber_m: float = math.inf
    low_pass: float = 1.0
    """The share of each new answer that reaches the output. It counts frames, as dex-retargeting's does."""
    joints: tuple[str, ...] | None = None


class VectorRetargeter(HandMethod):
    """Matches vectors between the robot's links to the person's, scaled by one factor."""

    STATE: ClassVar[tuple[str, ...]] = ("q", "output", "posture", "alpha", "reaches")
    has_scale = True

    def __init__(self, setup: HandSetup, settings: VectorSettings | None = None) -> None:
        settings = settings or VectorSettings()
        hand = setup.hand
        pairs = settings.pairs or wrist_pairs(PALM, hand.tips)
        terms = [Vector(pair.link, settings.weight, settings.huber_m, origin=pair.origin) for pair in pairs]
        self.problem = Problem(hand.model, terms, settings.joints or hand.joints)
        self.problem.posture_weights[:] = settings.beta
        self.joints = self.problem.joints
        self.q = hand.model.q0.copy()
        self.output = self.q[self.problem.slots]
        self.posture = self.problem.posture
        self.alpha = settings.alpha or setup.scale or 0.0
        self.reaches = FirstSeconds(len(hand.tips))
        self._learns_alpha = not self.alpha
        self._hand = hand
        self._settings = settings
        self._kept = 1.0
        """The share of an answer that the next one is drawn toward. The rest of the pull is toward zero."""
        self._ends = np.array([(pair.human_origin, pair.human_point) for pair in pairs], np.intp)
        self._frame = PalmFrame(setup.side, hand.axes)
        self._solve = bind(solve, self.problem.tables, self.q, example=(1, 1.0, 1.0, 1.0))
        arrays = self.q, self.problem.slots, self.output, self.posture
        self._carry_over = bind(_carry_over, *arrays, example=(1.0, 1.0))

    def reset(self, q: Array) -> None:
        self.q[self.problem.slots] = self.output[:] = q
        self.posture[:] = self._kept * q

    def update(self, keypoints: Array, dt_s: float) -> Array | None:
        if not self._frame.place(keypoints):
            return None
        points = self._frame.points
        if self._learns_alpha and self.reaches.wants(dt_s):
            self.reaches.add(finger_reaches(points)[: len(self._hand.tips)])
            self.alpha = float(self._hand.reaches[1:].sum() / self.reaches.median[1:].sum())
        self._aim(points)
        self._solve(30, 1e-4, 0.3, 1e-4)
        share = 1.0 if dt_s == math.inf else self._low_pass(dt_s)
        self._carry_over(share, self._kept)
        return self.output

    def _aim(self, points: Array) -> None:
        _scale_vectors(points, self._ends, self.alpha, self.problem.targets)

    def _low_pass(self, dt_s: float) -> float:
        return self._settings.low_pass


@kernel
def _scale_vectors(points: Array, ends: Indices, alpha: float, targets: Array) -> None:
    """targets[row] = alpha (points[end] - points[start])."""
    for row in range(len(ends)):
        for i in range(3):
            targets[row, i] = alpha * (points[ends[row, 1], i] - points[ends[row, 0], i])


@kernel
def _carry_over(q: Array, slots: Indices, output: Array, posture: Array, share: float, kept: float) -> None:
    """output = (1 - share) output + share q, and posture = kept q."""
    for i in range(len(slots)):
        output[i] = (1.0 - share) * output[i] + share * q[slots[i]]
        posture[i] = kept * q[slots[i]]
