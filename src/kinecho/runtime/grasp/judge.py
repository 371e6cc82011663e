"""Counting how often the fingers lift and carry objects that training never drew."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kinecho.rig.rig import Rig
from kinecho.runtime.grasp.arena import Arena, Scene
from kinecho.runtime.grasp.policy import GraspPolicy
from kinecho.sim.solids import Solid

_UNSEEN = 1
"""Training's generators are seeded with one number. These have three, of which this is the last."""


class Attempt(NamedTuple):
    solid: Solid
    carried: bool
    error_m: float
    """From the object to its path, at the end."""


class Comparison(NamedTuple):
    """On the same objects and the same planned wrist paths."""

    learned: list[Attempt]
    retargeted: list[Attempt]


def compare(rig: Rig, policy: GraspPolicy, objects: int, seed: int = 0, *, steered: bool = False) -> Comparison:
    """The hands take turns."""
    arenas, result = [Arena(rig, *each) for each in policy.planners.items()], Comparison([], [])
    for number in range(objects):
        arena = arenas[number % len(arenas)]
        scene = arena.draw(np.random.default_rng((seed, number, _UNSEEN)), steered=steered)
        result.learned.append(attempt(arena, scene, partial(step_policy, arena, policy)))
        result.retargeted.append(attempt(arena, scene, arena.step_retargeted))
    return result


def step_policy(arena: Arena, policy: GraspPolicy) -> None:
    arena.step(policy.predict(arena.observe()))


def attempt(arena: Arena, scene: Scene, step: Callable[[], None]) -> Attempt:
    arena.begin(scene)
    while not (arena.lost or arena.finished):
        step()
    return Attempt(scene.solid, arena.carried, arena.error_m)
