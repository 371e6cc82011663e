"""A body clip as the dense arrays that kernels read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.clip import POINTS, TURNS, BodyClip
from kinecho.human.body.floor import CLEARANCES
from kinecho.human.body.stances import sole_ends
from kinecho.human.samples import SIDES

PELVIS = POINTS.index("pelvis")
PELVIS_TURN = TURNS.index("pelvis")
HIP, ANKLE, TOE = (tuple(POINTS.index(f"{side}_{part}") for side in SIDES) for part in ("hip", "ankle", "toe"))
KNEE = tuple(POINTS.index(f"{side}_knee") for side in SIDES)
FOOT_TURN = tuple(TURNS.index(f"{side}_foot") for side in SIDES)
_OTHERS = [POINTS.index(f"{side}_{part}") for side in SIDES for part in CLEARANCES]
_OTHER_CLEARANCES = np.array(2 * [*CLEARANCES.values()])


class Person(NamedTuple):
    """A person's frames, scaled to a leg of length one."""

    points: Array
    """(T, POINTS, 3), in lengths of the person's leg, with the floor at z = 0."""
    turns: Array
    """(T, TURNS, 3, 3)."""
    steps_s: Array
    """(T,) the time since the frame before."""

    @staticmethod
    def of(clip: BodyClip) -> "Person":
        """Return a clip's frames, or raise an `InputError` if it has none or its times do not increase."""
        steps_s = np.diff(np.asarray(clip.t, np.float64))
        steps_s = np.r_[steps_s[:1], steps_s] if len(steps_s) else np.full(len(clip.t), 1 / 30)
        if not (len(steps_s) and (steps_s > 0.0).all()):
            raise InputError("the clip", "it is empty, or its times do not increase", "Give each frame its own time.")
        return Person.stacked(clip.points, clip.turns, clip.floor, clip.leg_m, steps_s)

    @staticmethod
    def stacked(
        points: Mapping[str, Array], turns: Mapping[str, Array], floor: Array | float, leg_m: float, steps_s: Array
    ) -> "Person":
        """Each array holds one row a frame, or is a single frame's."""
        if not 0.0 < leg_m < np.inf:
            raise InputError("leg_m", f"it is {leg_m}", "Pass the length of the person's thigh plus shin, in metres.")
        p = np.empty((len(steps_s), len(POINTS), 3))
        R = np.empty((len(steps_s), len(TURNS), 3, 3))
        for table, given, names, place in ((p, points, POINTS, "points"), (R, turns, TURNS, "turns")):
            for index, name in enumerate(names):
                if name not in given or np.shape(given[name]) not in (table.shape[2:], table[:, 0].shape):
                    cure = f"Pass an array of shape {table.shape[2:]} a frame for each of {', '.join(names)}."
                    raise InputError(place, f"{name} is missing, or has another shape", cure)
                table[:, index] = given[name]
        p[:, :, 2] -= np.reshape(floor, (-1, 1))
        p /= leg_m
        return Person(p, R, steps_s)

    def rows(self, rows: slice) -> "Person":
        """Return some of the frames, without copying them."""
        return Person(self.points[rows], self.turns[rows], self.steps_s[rows])

    @property
    def step_s(self) -> float:
        """The usual time between frames."""
        first = sorted(self.steps_s[:31].tolist())
        return float(first[len(first) // 2])

    def sole_ends(self) -> Array:
        """Return (T, 2 sides, 2, 3): the undersides of each heel and toe."""
        ups = self.turns.take(FOOT_TURN, axis=1)[..., 2]
        return sole_ends(self.points.take(ANKLE, axis=1), self.points.take(TOE, axis=1), ups)

    def undersides(self) -> Array:
        """Return (T, joints, 3): those of the knees, hips, shoulders, elbows and wrists."""
        undersides = self.points[:, _OTHERS]
        undersides[..., 2] -= _OTHER_CLEARANCES
        return undersides

    def whole(self) -> Array:
        """Return a sum for each frame that is finite if the whole frame is."""
        return np.asarray(self.points.sum(axis=(1, 2)) + self.turns.sum(axis=(1, 2, 3)))
