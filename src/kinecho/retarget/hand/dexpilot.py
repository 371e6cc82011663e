"""DexPilot (arXiv 1910.03135, section 7.1). Within the joint limits, minimise

    sum_i s_i |r_i(q) - f_i v_i / |v_i||^2 / 2 + gamma |q|^2

over the vectors between fingertips, and from the wrist to each. Far apart, s is 1 and f is the scaled distance.
A finger at the thumb switches to s = 200 and f = 0.1 mm. Two such fingers switch to s = 400 and f = 3 cm.
A first-order low-pass follows. The paper gives no threshold or cut-off, so those are dex-retargeting's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import bind, kernel
from kinecho.human.hand.geometry import TIPS, WRIST
from kinecho.retarget.hand.method import HandSetup
from kinecho.retarget.hand.vector import Pair, VectorRetargeter, VectorSettings, wrist_pairs
from kinecho.robots.hand.model import PALM


@dataclass(frozen=True, slots=True, kw_only=True)
class DexPilotSettings:
    """The constants of the objective. A dex-retargeting config gives its own."""

    vectors: VectorSettings = VectorSettings(beta=0.0)  # noqa: RUF009  (It is frozen.)
    gamma: float = 2.5e-3
    wrist_weight: float = 1.0
    latch_m: float = 0.03
    release_m: float = 0.05
    lag_s: float | None = 4 / 30
    """The low-pass's time constant. With None, `vectors.low_pass` applies."""


def dexpilot_pairs(palm: str, tips: Sequence[str]) -> tuple[Pair, ...]:
    """Return the vectors from each finger to the thumb, then between fingers, then from the wrist to each tip."""
    between = [Pair(tips[b], tips[a], TIPS[b], TIPS[a]) for a, b in combinations(range(len(tips)), 2)]
    return (*between, *wrist_pairs(palm, tips))


class DexPilotRetargeter(VectorRetargeter):
    """The vector method, with pinches that snap shut and a low-pass filter."""

    STATE = (*VectorRetargeter.STATE, "latched")
    smooths = True

    def __init__(self, setup: HandSetup, settings: DexPilotSettings | None = None) -> None:
        self._rules = rules = settings or DexPilotSettings()
        pairs = rules.vectors.pairs or dexpilot_pairs(PALM, setup.hand.tips)
        super().__init__(setup, replace(rules.vectors, pairs=pairs))
        self.latched = np.zeros(len(TIPS), np.bool_)
        self.problem.weights[self._ends[:, 0] == WRIST] *= rules.wrist_weight
        beta = rules.vectors.beta
        self.problem.posture_weights[:] = beta + 2.0 * rules.gamma
        self._kept = beta / (beta + 2.0 * rules.gamma)
        self.reset(self.output)
        limits = map(float, (rules.vectors.weight, rules.latch_m, rules.release_m))
        outputs = self.latched, self.problem.targets, self.problem.weights
        self._switch = bind(_switch, self._ends, *limits, *outputs, example=(self._frame.points, 1.0))

    def _aim(self, points: Array) -> None:
        self._switch(points, self.alpha)

    def _low_pass(self, dt_s: float) -> float:
        return super()._low_pass(dt_s) if self._rules.lag_s is None else dt_s / (dt_s + self._rules.lag_s)


@kernel
def _switch(
    ends: Indices,
    weight: float,
    latch_m: float,
    release_m: float,
    latched: NDArray[np.bool_],
    targets: Array,
    weights: Array,
    points: Array,
    alpha: float,
) -> None:
    """Set each vector's target f v / |v| and its weight s, and latch or release each finger's pinch."""
    for row in range(len(ends)):
        start, end = ends[row, 0], ends[row, 1]
        x = points[end, 0] - points[start, 0]
        y = points[end, 1] - points[start, 1]
        z = points[end, 2] - points[start, 2]
        distance = max(math.sqrt(x * x + y * y + z * z), 1e-6)
        scale = alpha
        if start != WRIST:
            finger = start // 4 - 1
            weights[row] = weight
            if end == TIPS[0]:
                latched[finger] = distance < latch_m or (latched[finger] and distance <= release_m)
                if latched[finger]:
                    weights[row] = 200.0 * weight
                    scale = 1e-4 / distance
            elif latched[finger] and latched[end // 4 - 1] and distance <= 0.03:
                weights[row] = 400.0 * weight
                scale = 0.03 / distance
        targets[row, 0], targets[row, 1], targets[row, 2] = scale * x, scale * y, scale * z
