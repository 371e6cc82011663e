"""The ground under each of a person's feet in every frame, from footholds that are given or inferred.

A person's lengths are in legs. `Footing.scale` turns them into metres of the robot's world.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.human.body.stances import LEAST_STEP, STILL, speeds
from kinecho.retarget.body.contacts import ANCHOR_X, ANCHOR_Y, ANCHORED, GRIP, GROUND, PLANTED, SLOPE_X, SLOPE_Y
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.footholds import SAME_LEVEL, Foothold
from kinecho.retarget.body.given_footholds import best_shifts, given_footholds, lift_onto
from kinecho.retarget.body.inferred_footholds import inferred_footholds
from kinecho.retarget.body.person import ANKLE, PELVIS, Person
from kinecho.retarget.terrain import Terrain
from kinecho.spatial.vectors import ramp

_CARRYING_S = 0.4
"""The ground under the hips is that under the feet, averaged over this long."""


class _Track(NamedTuple):
    """The ground under both feet in every frame, as (T, 2 sides, ...) arrays."""

    own: Array
    """Under the heel and the toe, as the person's foot shows it."""
    height: Array
    """Under the sole's middle, as the robot is to find it."""
    gradient: Array
    climb: Array
    """How much of a lifted foot's height is spent on getting up to the higher of its two footholds."""
    sureness: Array
    """0 while the foot passes below the foothold that it is heading for, where it cannot be planted. Else 1."""


@dataclass(frozen=True)
class Footing:
    """What a person's feet stand on through a clip."""

    person: Person
    floating: FloatingHumanoid
    scale: Array
    """(3,) the metres that a leg's length of the ground becomes, along each axis."""
    footholds: list[Foothold] = field(default_factory=list)
    """Empty if the feet keep to a flat floor."""
    terrain: Terrain | None = None
    """One that was given, in the robot's world."""
    lift: float = 0.0
    """How far the person was raised to stand on that, since reading a clip puts its lowest foothold at zero."""

    @staticmethod
    def flat(person: Person, floating: FloatingHumanoid) -> "Footing":
        """Return the footing of a person who keeps to the floor."""
        return Footing(person, floating, np.array([floating.stride_m, floating.stride_m, floating.leg_m]))

    @staticmethod
    def inferred(person: Person, floating: FloatingHumanoid) -> "Footing":
        """Return a footing with a step or a slope wherever the person bears weight above the floor."""
        return replace(Footing.flat(person, floating), footholds=inferred_footholds(person))

    @staticmethod
    def on(terrain: Terrain, person: Person, floating: FloatingHumanoid, leg_m: float) -> "Footing":
        """Return the footing on a terrain in the robot's world, where the person's leg would be `leg_m` long."""
        lift = lift_onto(terrain, person, leg_m)
        person = person._replace(points=person.points + np.array([0.0, 0.0, lift]))
        return Footing(person, floating, np.full(3, leg_m), given_footholds(terrain, person, leg_m), terrain, lift)

    @property
    def under_ends(self) -> Array | None:
        """(T, 2 sides, 2): the ground's height under each heel and toe. None for a flat floor."""
        return self._track.own if self.footholds else None

    def followed(self) -> Person:
        """Return the person, carried along so that a robot of its own size keeps pace with them over the terrain."""
        if self.terrain is None:
            return self.person
        own_scale = Footing.flat(self.person, self.floating).scale
        return self.person._replace(points=self.person.points + (self.carried(own_scale) / own_scale)[:, None])

    def carried(self, own_scale: Array) -> Array:
        """Return (T, 3) metres: how far a body of this scale must be carried to keep pace over a given terrain."""
        path = self.person.points[:, PELVIS].copy()
        if self.terrain is None:
            return np.zeros_like(path)
        width = 2 * round(_CARRYING_S / 2.0 / self.person.step_s) + 1
        path[:, 2] = uniform_filter1d(self._track.height.mean(axis=1), width, mode="nearest")
        return np.asarray(path * (self.scale - own_scale))

    def planted(self) -> Flags:
        """Return (T, 2 sides): whether each foot is at rest on the ground."""
        if not self.footholds:
            ends = self.person.sole_ends()
            return np.asarray(((speeds(ends, self.person.step_s) < STILL) & (ends[..., 2] < LEAST_STEP)).any(axis=2))
        flags = np.zeros((len(self.person.steps_s), 2), bool)
        for foothold in self.footholds:
            flags[foothold.stance.frames, foothold.stance.side] = True
        return flags

    def add_ground(self, contacts: Array) -> None:
        """Write the ground's plane under each foot into `contacts`, and on a given terrain, where each foot belongs."""
        if not self.footholds and self.terrain is None:
            return
        track = self._track
        contacts[:, :, [PLANTED, GRIP]] *= track.sureness[..., None]
        gradient = track.gradient * self.scale[2] / self.scale[:2]
        middles = np.nan_to_num(self.person.sole_ends()[..., :2].mean(axis=2)) * self.scale[:2]
        climb_m = (self.scale[2] - self.floating.leg_m) * track.climb * (1.0 - contacts[:, :, PLANTED])
        contacts[:, :, GROUND] = self.scale[2] * track.height + climb_m - (gradient * middles).sum(axis=2)
        contacts[:, :, [SLOPE_X, SLOPE_Y]] = gradient
        if self.terrain is not None:
            contacts[:, :, ANCHORED] = 1.0
            contacts[:, :, [ANCHOR_X, ANCHOR_Y]] = self.person.points[:, ANKLE, :2] * self.scale[:2]
            for side, own in self._by_side().items():
                shifts = best_shifts(self.terrain, own, self.floating, self.scale[0])
                contacts[:, side, [ANCHOR_X, ANCHOR_Y]] += _between(own, shifts, len(contacts))

    def _by_side(self) -> dict[int, list[Foothold]]:
        """Return the footholds of each foot that has any."""
        sides: dict[int, list[Foothold]] = {}
        for foothold in self.footholds:
            sides.setdefault(foothold.stance.side, []).append(foothold)
        return sides

    @cached_property
    def _track(self) -> _Track:
        ends = np.nan_to_num(self.person.sole_ends())
        count = len(ends)
        planes = np.zeros((count, 2, 4))
        higher = np.zeros((count, 2))
        for side, footholds in self._by_side().items():
            own_planes = np.array([(hold.own_height, hold.height, *hold.gradient) for hold in footholds])
            planes[:, side] = _between(footholds, own_planes, count)
            higher[:, side] = _higher(footholds, own_planes[:, 0], count)
        own = planes[..., 0]
        height = planes[..., 1]
        gradient = planes[..., 2:]
        tilts = ((ends[..., :2] - ends[..., :2].mean(axis=2, keepdims=True)) * gradient[:, :, None]).sum(axis=3)
        soles = (ends[..., 2] - tilts).min(axis=2)
        # A foot may pass below the plane between two footholds. The plane dips with it, though not under the floor.
        below = np.clip(own - soles - SAME_LEVEL / 2.0, 0.0, np.maximum(height, 0.0))
        climb = np.maximum(np.minimum(soles, higher) - own, 0.0)
        sureness = np.where(below < height, ramp(below, LEAST_STEP, LEAST_STEP / 3.0), 1.0)
        return _Track((own - below)[..., None] + tilts, height - below, gradient, climb, sureness)


def _between(footholds: list[Foothold], values: Array, count: int) -> Array:
    """Return one foot's values for every frame. They pass from one foothold's to the next's in mid-swing."""
    firsts = np.array([foothold.stance.first for foothold in footholds], float)
    lasts = np.array([foothold.stance.last for foothold in footholds], float)
    quarters = (firsts[1:] - lasts[:-1]) / 4.0
    firsts[1:] -= quarters
    lasts[:-1] += quarters
    knots = np.column_stack([firsts, lasts]).ravel()
    return np.column_stack([np.interp(np.arange(count), knots, column.repeat(2)) for column in values.T])


def _higher(footholds: list[Foothold], heights: Array, count: int) -> Array:
    """Return, for every frame, the greater of the heights of the foothold that a foot left and the one it heads for."""
    frames = np.arange(count)
    left = np.searchsorted([foothold.stance.first for foothold in footholds], frames, "right") - 1
    ahead = np.searchsorted([foothold.stance.last for foothold in footholds], frames)
    return np.asarray(np.maximum(heights.take(left, mode="clip"), heights.take(ahead, mode="clip")))
