"""Bringing an arm back from the wrong side of its shoulder's gimbal lock.

Three hinges reach most poses in two ways. An arm that is raised in front and lowered at the side ends up in the way
that the joints' ranges cut short, and small steps never leave it. So a wound-up arm is solved afresh from rest, and is
swung over to that answer if the gain is worth the error on the way.
"""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Term
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid, frame
from kinecho.retarget.body.frame_steps import LAST, REST, SWING_S, SWING_SPEED, WOUND_UP_RAD

_REST_WEIGHT = 0.006
"""Of the shoulder's pull to rest. A bone's direction has a weight of one."""
_LEAST_GAIN = 0.012
"""A swing must lower the arm's cost by this much."""
_SWING_COST = 0.15
"""It must also gain this share of what the arm costs half-way through it."""
_SWING_RAD_S = 9.0
"""The fastest that a joint swings."""
_LEAST_SWING_RAD = 1.2
"""A joint with less far to go is left to the solver."""


class Unwinder:
    """Watches one arm, and swings it back when it is wound up."""

    def __init__(self, floating: FloatingHumanoid, side: str, terms: list[Term]) -> None:
        """`terms` are all of the frame solver's."""
        model = floating.model
        elbow = frame(f"{side}_elbow")
        self._rows = [i for i, term in enumerate(terms) if term.origin and elbow in (term.link, term.origin)]
        arm = set(floating.humanoid.groups[f"{side}_arm"])
        upper_arm = arm.intersection(model.joints_to(elbow), model.joints_to(frame(f"{side}_wrist")))
        hinges = {name for name in upper_arm if model.joint(name).kind == "hinge"}
        problem = Problem(model, [terms[i] for i in self._rows], hinges)
        problem.posture[:] = floating.rest[problem.slots]
        problem.posture_weights[:-1] = _REST_WEIGHT
        problem.solve(floating.rest.copy(), iterations=0)  # So that it is compiled now, and not in mid-run.
        self._problem = problem
        self._speeds = np.minimum(floating.max_speeds[problem.slots], _SWING_RAD_S)
        self.shoulder = problem.slots[:-1]
        """Where the joints before the elbow are in `q`."""

    def review(self, targets: Array, joints: Array) -> None:
        """Given the frame solver's targets and joint rows, start a swing if one is worth it."""
        problem = self._problem
        slots = problem.slots
        q = joints[LAST]
        if np.abs(q - joints[REST])[self.shoulder].max(initial=0.0) < WOUND_UP_RAD or joints[SWING_S, slots].any():
            return
        problem.targets[:] = targets[self._rows]
        fresh = q.copy()
        fresh[slots] = problem.posture
        cost = problem.solve(fresh, iterations=8, tolerance=0.05, cost_damping=0.5)
        change = (fresh - q)[slots]
        swung = np.abs(change) > _LEAST_SWING_RAD
        if not swung.any():
            return
        gain = problem.solve(q.copy(), iterations=2) - cost
        half_way = problem.solve((q + fresh) / 2.0, iterations=0) - cost
        if gain > _LEAST_GAIN + _SWING_COST * half_way:
            seconds = (np.abs(change) / self._speeds).max()
            joints[SWING_S, slots[swung]] = seconds
            joints[SWING_SPEED, slots[swung]] = change[swung] / seconds
