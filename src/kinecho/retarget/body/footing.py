"""The ground under each of a person's feet, found from a given terrain or from where they bear weight.

A person's lengths are in legs. `Footing.scale` turns them into metres of the robot's world.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from kinecho.base.arrays import Array, Flags
from kinecho.human.body.stances import LEAST_STEP, STILL, Stance, bearing, find_stances, speeds
from kinecho.retarget.body.contacts import ANCHOR_X, ANCHOR_Y, ANCHORED, GRIP, GROUND, PLANTED, SLOPE_X, SLOPE_Y
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.person import ANKLE, KNEE, PELVIS, Person
from kinecho.retarget.terrain import Terrain
from kinecho.spatial.vectors import norm, ramp, unit

LEVEL = np.zeros(2)
"""The gradient of level ground."""
_SAME_LEVEL = 0.045
"""Footholds whose heights differ by less than this are on one surface."""
_NEIGHBOURING = 1.2
"""A foot that rests this near a foothold, at its height, is on the same surface."""
_SET_DOWN_S = 0.25
_SET_DOWN_PITCH = 0.3
"""Among steps, a foot that rests for that long, with its sole no steeper than this, has been set on one."""
_LEANING = 0.12
"""A knee, a hip or a wrist that is this near a surface may bear the body while the feet dangle."""
_SEATED_DROP = 0.4
"""The knees of one who sits are at most this far below the hips."""
_TIPTOE = 0.13
"""A skeleton with no toes, or with uneven legs, may hold a foot this high while it stands on the floor."""
_GENTLEST = 0.06
_STEEPEST = 0.65
"""The gradients that are taken for a slope."""
_RAMP_STANCES = 3
_RAMP_LENGTH = 0.7
"""A slope shows in no fewer stances than that, over no shorter a way than this."""
_TRIED_SHIFTS_M = np.linspace(-0.1, 0.1, 11)
"""On a given terrain, a footprint may move by these, along the foot and across it, to have the whole sole borne."""
_CARRYING_S = 0.4
"""The ground under the hips is that under the feet, averaged over this long."""
_EDGE_M = 0.012
"""The room that a sole is given around it."""


class Foothold(NamedTuple):
    """A stance, and the plane that it is on."""

    stance: Stance
    height: float
    """Of the plane, under the stance's middle."""
    gradient: Array = LEVEL

    def height_at(self, xy: Array) -> Array:
        """Return the plane's height at (..., 2) places."""
        return np.asarray(self.height + (xy - self.stance.middle[:2]) @ self.gradient)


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
        return replace(Footing.flat(person, floating), footholds=_inferred_footholds(person))

    @staticmethod
    def on(terrain: Terrain, person: Person, floating: FloatingHumanoid, leg_m: float) -> "Footing":
        """Return the footing on a terrain in the robot's world, where the person's leg would be `leg_m` long."""
        stances = find_stances(person.sole_ends(), person.step_s)
        borne = borne_stances(stances, person)
        lift = np.array([0.0, 0.0, _lift(terrain, borne, leg_m)])
        footholds = []
        undersides = leg_m * (person.undersides() + lift)
        leans = (undersides[..., 2] - terrain.heights(undersides, _LEANING * leg_m) < _LEANING * leg_m).any(axis=1)
        must_bear = {(stance.side, stance.first) for stance in borne if not leans[stance.frames].all()}
        for stance, (height, gradient) in zip(stances, _nearest_tops(terrain, stances, leg_m, lift), strict=True):
            lifted = stance.lifted(lift)
            if abs(height - _own_height(lifted, gradient)) < 1.5 * LEAST_STEP:
                footholds.append(Foothold(lifted, height, gradient))
            elif (stance.side, stance.first) in must_bear:  # It stays in the air, for the verdict to find.
                footholds.append(Foothold(lifted, lifted.height))
        person = person._replace(points=person.points + lift)
        return Footing(person, floating, np.full(3, leg_m), footholds, terrain, lift[2])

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
            ankles = self.person.points[:, ANKLE, :2] * self.scale[:2]
            contacts[:, :, [ANCHOR_X, ANCHOR_Y]] = ankles + self._shifts(self.terrain)

    @cached_property
    def _track(self) -> _Track:
        ends = np.nan_to_num(self.person.sole_ends())
        count = len(ends)
        rows = np.zeros((count, 2, 5))
        for side in range(2):
            own = [foothold for foothold in self.footholds if foothold.stance.side == side]
            if own:
                heights = [(_own_height(f.stance, f.gradient), f.height, *f.gradient) for f in own]
                rows[:, side, :4] = _between(own, np.array(heights), count)
                lasts = [foothold.stance.last for foothold in own]
                firsts = [foothold.stance.first for foothold in own]
                before = np.maximum(np.searchsorted(firsts, np.arange(count), "right") - 1, 0)
                after = np.minimum(np.searchsorted(lasts, np.arange(count)), len(own) - 1)
                rows[:, side, 4] = np.maximum(np.array(heights)[before, 0], np.array(heights)[after, 0])
        own, height, higher = rows[..., 0], rows[..., 1], rows[..., 4]
        gradient = rows[..., 2:4]
        tilts = ((ends[..., :2] - ends[..., :2].mean(axis=2, keepdims=True)) * gradient[:, :, None]).sum(axis=3)
        soles = (ends[..., 2] - tilts).min(axis=2)
        below = np.clip(own - soles - _SAME_LEVEL / 2.0, 0.0, np.maximum(height, 0.0))
        climb = np.maximum(np.minimum(soles, higher) - own, 0.0)
        sureness = np.where(below < height, ramp(below, LEAST_STEP, LEAST_STEP / 3.0), 1.0)
        return _Track((own - below)[..., None] + tilts, height - below, gradient, climb, sureness)

    def _shifts(self, terrain: Terrain) -> Array:
        """Return (T, 2 sides, 2): how far from the person's own footprints the robot's soles are best borne."""
        humanoid = self.floating.humanoid
        points = self.floating.standing_points
        sole = humanoid.soles["left"] @ humanoid.R_link_part["left_foot"]
        sole = (sole + points["left_foot"] - points["left_ankle"])[:, :2]
        outline = np.vstack([sole + _EDGE_M * np.sign(sole - sole.mean(axis=0)), sole.mean(axis=0)]) @ (1.0, 1.0j)
        tried = (_TRIED_SHIFTS_M[:, None] + 1.0j * _TRIED_SHIFTS_M).ravel()
        count = len(self.person.steps_s)
        shifts = np.zeros((count, 2, 2))
        for side in range(2):
            own = [foothold for foothold in self.footholds if foothold.stance.side == side]
            if not own:
                continue
            heels, toes = np.array([(f.stance.heel, f.stance.toe) for f in own])[..., :2].swapaxes(0, 1) @ (1.0, 1.0j)
            headings = np.exp(1.0j * np.angle(toes - heels))
            places = self.scale[0] * heels[:, None, None] + headings[:, None, None] * (tried[:, None] + outline)
            xy = np.stack([places.real, places.imag], axis=-1)
            wanted = self.scale[2] * np.array([f.height_at(p / self.scale[0]) for f, p in zip(own, xy, strict=True)])
            over = terrain.heights(np.concatenate([xy, wanted[..., None]], axis=-1), self.floating.leg_m / 2.0) - wanted
            # In metres of shift: a corner in a wall costs much, and one that hangs over an edge a little.
            costs = np.abs(tried) + np.where(over > _EDGE_M, 0.3, np.where(over < -_EDGE_M, 0.04, 0.0)).sum(axis=2)
            best = headings * tried[costs.argmin(axis=1)]
            shifts[:, side] = _between(own, np.column_stack([best.real, best.imag]), count)
        return shifts


def _between(footholds: list[Foothold], values: Array, count: int) -> Array:
    """Return one foot's values for every frame. They pass from one foothold's to the next's in mid-swing."""
    firsts = np.array([foothold.stance.first for foothold in footholds], float)
    lasts = np.array([foothold.stance.last for foothold in footholds], float)
    quarters = (firsts[1:] - lasts[:-1]) / 4.0
    firsts[1:] -= quarters
    lasts[:-1] += quarters
    knots = np.column_stack([firsts, lasts]).ravel()
    return np.column_stack([np.interp(np.arange(count), knots, column.repeat(2)) for column in values.T])


def _own_height(stance: Stance, gradient: Array) -> float:
    """Return the height, under the stance's middle, of the plane of this gradient on which the sole rests."""
    tilt = float((stance.toe - stance.middle)[:2] @ gradient)
    return float(min(stance.heel[2] + tilt, stance.toe[2] - tilt))


def borne_stances(stances: list[Stance], person: Person) -> list[Stance]:
    """Return those of a person's stances that must bear weight."""
    others = person.undersides()[..., 2].min(axis=1)
    return bearing(stances, person.sole_ends(), person.points[:, PELVIS], others, person.step_s)


def _nearest_tops(terrain: Terrain, stances: list[Stance], leg_m: float, lift: Array) -> list[tuple[float, Array]]:
    """Return the height and gradient, at each stance's middle, of the highest ground that is under any of its sole."""
    if not stances:
        return []
    heels, toes = np.array([(stance.heel, stance.toe) for stance in stances]).swapaxes(0, 1)
    probes = heels[:, None] + np.array([-0.3, 0.5, 1.0, 1.4])[:, None] * (toes - heels)[:, None]
    heights, gradients = terrain.ground(leg_m * (probes + lift), 1.5 * LEAST_STEP * leg_m)
    heights = heights / leg_m + (gradients * (probes[:, 1:2, :2] - probes[..., :2])).sum(axis=2)
    return [(float(row.max()), slopes[row.argmax()]) for row, slopes in zip(heights, gradients, strict=True)]


def _lift(terrain: Terrain, stances: list[Stance], leg_m: float) -> float:
    """Return how far to raise a person whose lowest foothold, which reading put at zero, is not the floor."""
    if not stances:
        return 0.0
    own = np.array([stance.height for stance in stances])
    lifts = terrain.heights(leg_m * np.array([stance.middle for stance in stances]), math.inf) / leg_m - own
    agreeing = (np.abs(lifts - lifts[:, None]) < LEAST_STEP).sum(axis=1)
    if np.count_nonzero(np.abs(lifts) < LEAST_STEP) >= agreeing.max() / 2.0:
        return 0.0
    return float(np.median(lifts[np.abs(lifts - lifts[agreeing.argmax()]) < LEAST_STEP]))


def _inferred_footholds(person: Person) -> list[Foothold]:
    ends = person.sole_ends()
    if not (ends[..., 2].min(axis=(1, 2)) > LEAST_STEP).any():
        return []
    stances = find_stances(ends, person.step_s)
    if all(stance.height < LEAST_STEP for stance in stances):
        return []
    borne = borne_stances(stances, person)
    places = _places(borne)
    borne = [stance for stance in borne if not _dangles(stance, places, person)]
    if not _shows_steps(borne):
        return []
    places = _places(borne)
    known = {(stance.side, stance.first) for stance in borne}

    def is_supported(stance: Stance) -> bool:
        if stance.height < LEAST_STEP or (stance.side, stance.first) in known:
            return True
        is_beside = norm(places[:, :2] - stance.middle[:2]) < _NEIGHBOURING
        if (is_beside & (np.abs(places[:, 2] - stance.height) < _SAME_LEVEL)).any():
            return True
        is_set_down = (stance.last - stance.first) * person.step_s > _SET_DOWN_S
        is_level = abs(unit(stance.toe - stance.heel)[2]) < _SET_DOWN_PITCH
        is_beneath = person.points[stance.last, PELVIS, 2] > stance.height + 0.5
        return bool(is_set_down and is_level and is_beneath and not _dangles(stance, places, person))

    stances = list(filter(is_supported, stances))
    on_slopes = _slope_footholds(stances)
    # A heel may hang below a rung or an edge, so above the floor it is the toe that shows the step.
    levels = _levels([stance.height if stance.height < LEAST_STEP else stance.toe[2] for stance in stances])
    return [on_slopes.get(i) or Foothold(stance, levels[i]) for i, stance in enumerate(stances)]


def _places(stances: list[Stance]) -> Array:
    return np.array([(*stance.middle[:2].tolist(), stance.height) for stance in stances]).reshape(-1, 3)


def _dangles(stance: Stance, places: Array, person: Person) -> bool:
    """Return whether a raised foot may hang free, while the person sits or kneels at a nearby foothold's height."""
    if stance.height < LEAST_STEP:
        return False
    points = person.points[(stance.first + stance.last) // 2].tolist()
    rests = [
        points[knee] for knee, ankle in zip(KNEE, ANKLE, strict=True) if points[ankle][2] > points[knee][2] - _LEANING
    ]
    if all(points[PELVIS][2] - points[knee][2] < _SEATED_DROP for knee in KNEE):
        rests.append(points[PELVIS])
    if not rests:
        return False
    offsets = np.array(rests)[:, None] - places[places[:, 2] > stance.height + LEAST_STEP]
    is_on = (np.abs(offsets[..., 2] - _LEANING) < _LEANING) & (norm(offsets[..., :2]) < _NEIGHBOURING / 2.0)
    return bool(is_on.any())


def _shows_steps(borne: list[Stance]) -> bool:
    """Return whether a foot bears weight well above the floor, or both do a little above it, and not on tiptoe."""
    raised = [stance for stance in borne if stance.height >= LEAST_STEP]
    flat_sides = {stance.side for stance in raised if abs(unit(stance.toe - stance.heel)[2]) < _SET_DOWN_PITCH}
    return len(flat_sides) == 2 or any(stance.height > _TIPTOE for stance in raised)


def _levels(heights: list[float]) -> list[float]:
    """Return each height as the median of those that are much the same. The lowest are the floor's."""
    order = np.argsort(heights)
    rising = np.array(heights)[order]
    levels = np.zeros(len(heights))
    start = int(np.searchsorted(rising, LEAST_STEP))
    while start < len(rising):
        end = int(np.searchsorted(rising, rising[start] + _SAME_LEVEL))
        levels[order[start:end]] = rising[(start + end - 1) // 2]
        start = end
    return list(levels.tolist())


def _slope_footholds(stances: list[Stance]) -> dict[int, Foothold]:
    """Return the footholds, by index, of each run of stances that lie in one plane and are pitched as that is.

    On stairs the footprints lie in a plane too, but the soles are level.
    """
    footholds: dict[int, Foothold] = {}
    middles = np.array([stance.middle for stance in stances])
    soles = np.array([stance.toe - stance.heel for stance in stances])
    rises = np.abs(np.diff(middles[:, 2])) / np.maximum(norm(np.diff(middles[:, :2], axis=0)), 1e-6)
    is_pitched = np.abs(soles[:, 2]) > _GENTLEST / 2.0 * norm(soles[:, :2])
    start = 0
    while start + _RAMP_STANCES <= len(stances):
        end = start + _RAMP_STANCES
        plane = None
        if is_pitched[start:end].all() and rises[start : end - 1].max() > _GENTLEST:
            while end <= len(stances) and (wider := _plane(middles[start:end], soles[start:end])) is not None:
                plane = wider
                end += 1
        if plane is None:
            start += 1
            continue
        for i in range(start, end - 1):
            footholds[i] = Foothold(stances[i], float(plane @ (*middles[i, :2], 1.0)), plane[:2])
        start = end - 1
    return footholds


def _plane(middles: Array, soles: Array) -> Array | None:
    """Return the `z = plane @ (x, y, 1)` that fits the footprints, if they are on a slope. It is level across them."""
    centre = middles.mean(axis=0)
    offsets = middles - centre
    along = np.linalg.eigh(offsets[:, :2].T @ offsets[:, :2])[1][:, 1]
    distances = offsets[:, :2] @ along
    steepness = distances @ offsets[:, 2] / max(distances @ distances, 1e-9)
    gradient = steepness * along
    is_plane = np.abs(offsets[:, 2] - steepness * distances).max() < _SAME_LEVEL / 2.0
    are_soles_on_it = (np.abs(soles[:, 2] - soles[:, :2] @ gradient) < np.abs(soles[:, 2])).all()
    is_long = np.ptp(distances) > _RAMP_LENGTH
    if not (is_long and is_plane and are_soles_on_it and _GENTLEST < abs(steepness) < _STEEPEST):
        return None
    return np.array([*gradient, centre[2] - centre[:2] @ gradient])
