"""Choosing the demonstrations that lie nearest to a new placement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.batch.multiply import paths
from kinecho.batch.multiply.demonstration import Demonstration
from kinecho.batch.multiply.handling import Touch


@dataclass(frozen=True, slots=True)
class Match:
    """A demonstration, and how its bodies must be moved to lie as they do in a new placement."""

    source: Demonstration
    corrections: dict[str, Array]
    """For each moving body, `C` with `T_world_body_new = C @ T_world_body_old`, as (4, 4)."""
    cost_m: float
    """How far the grasps are moved, and how far they are turned from the usual ones."""


class Matcher:
    """An object that looks the same when turned, as a cube does, can be taken in several ways.

    The way that is nearest to how the demonstrations usually take it is chosen. So like placements get like takes,
    whichever demonstration they come from, and a policy is not taught to waver between two grasps.
    """

    def __init__(self, sources: Sequence[Demonstration], symmetries: Mapping[str, str]) -> None:
        """`symmetries` has the group of each body that has one, as scipy names it."""
        self._sources = sources
        self._turns = {body: _turns(group) for body, group in symmetries.items()}
        grasps: dict[tuple[str, str], list[Array]] = {}
        for source in sources:
            for touch in _first_touches(source).values():
                grasps.setdefault((touch.side, touch.body), []).append(source.tips[touch.side][touch.first, :3, :3])
        self._usual = {key: Rotation.from_matrix(np.array(turns)).mean().as_matrix() for key, turns in grasps.items()}

    def nearest(self, placed: Mapping[str, Array]) -> list[Match]:
        """Return every demonstration, nearest first. `placed` has `T_world_body` of each moving body."""
        return sorted((self._match(source, placed) for source in self._sources), key=lambda match: match.cost_m)

    def _match(self, source: Demonstration, placed: Mapping[str, Array]) -> Match:
        touches = _first_touches(source)
        corrections = {}
        cost_m = 0.0
        for body, path in source.bodies.items():
            choices = placed[body] @ self._turns.get(body, np.eye(4)[None]) @ np.linalg.inv(path[0])
            touch = touches.get(body)
            if touch is None:
                costs_m = paths.apart_m(choices @ path[0], path[0])
            else:
                grasp = source.tips[touch.side][touch.first]
                unusual_rad = paths.angle_between(choices @ grasp, self._usual[touch.side, body])
                costs_m = paths.apart_m(choices @ path[0], path[0]) + 2.0 * paths.LEVER_M * unusual_rad
            corrections[body] = choices[costs_m.argmin()]
            cost_m += float(costs_m.min())
        return Match(source, corrections, cost_m)


def _first_touches(source: Demonstration) -> dict[str, Touch]:
    return {handling.body: handling.touches[0] for handling in reversed(source.handlings)}


def _turns(group: str) -> Array:
    turns = Rotation.create_group(group).as_matrix()
    matrices = np.tile(np.eye(4), (len(turns), 1, 1))
    matrices[:, :3, :3] = turns
    return matrices
