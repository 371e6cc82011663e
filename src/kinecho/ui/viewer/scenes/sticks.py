"""A person, or a person's hand, as balls and sticks."""

from itertools import pairwise

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.human.body.clip import POINTS
from kinecho.human.hand.geometry import KNUCKLES, WRIST
from kinecho.human.samples import SIDES
from kinecho.ui.drawing.picture import Picture

SKIN = (214, 122, 70)
_CHAINS = [
    ("pelvis", "chest", "neck", "head"),
    *(("pelvis", *(f"{side}_{part}" for part in ("hip", "knee", "ankle", "toe"))) for side in SIDES),
    *(("neck", *(f"{side}_{part}" for part in ("shoulder", "elbow", "wrist", "hand"))) for side in SIDES),
]
BODY_BONES = np.array([(POINTS.index(a), POINTS.index(b)) for chain in _CHAINS for a, b in pairwise(chain)])
HAND_BONES = np.array(
    [(WRIST if step == 0 else knuckle + step - 1, knuckle + step) for knuckle in KNUCKLES for step in range(4)]
    + [(5, 9), (9, 13), (13, 17)]
)
FINGER_RADIUS_M = 0.0055


def draw_sticks(picture: Picture, points: Array | None, bones: Indices, radius_m: float) -> None:
    """Draw a ball at each point, and a stick for each pair in `bones`. A frame that was not tracked draws nothing."""
    if points is not None and np.isfinite(points).all():
        picture.balls(points, 1.3 * radius_m, SKIN)
        picture.rods(points[bones[:, 0]], points[bones[:, 1]], radius_m, SKIN)
