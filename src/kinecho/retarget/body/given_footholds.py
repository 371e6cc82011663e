"""Where a person's feet stand on a terrain that was given, and where a robot's are best put in their place.

The person's lengths are in legs. The terrain is in metres, and on it their leg is `leg_m` long.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array
from kinecho.human.body.stances import LEAST_STEP, find_stances
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.footholds import LEANING, Foothold, borne_stances
from kinecho.retarget.body.person import Person
from kinecho.retarget.terrain import Terrain

ON_TERRAIN = 1.5 * LEAST_STEP
"""A foot that rests this near a top is on it."""
_ALONG_SOLE = np.array([-0.3, 0.5, 1.0, 1.4])
"""The shares of the way from the ankle to the toe's joint at which the ground is looked for."""
_UNAIDED_S = 0.095
"""A foot bears weight, with or without a solid under it, if for this long the terrain holds up nothing else."""
_TRIED_SHIFTS_M = np.linspace(-0.1, 0.1, 11)
"""A footprint may move by these, along the foot and across it, to have the whole sole borne."""
_EDGE_M = 0.012
"""The room that a sole is given around it."""
_IN_WALL_M = 0.3
_OVER_EDGE_M = 0.04
"""What each of a sole's corners costs in a wall, and over an edge, in metres of shift."""


def lift_onto(terrain: Terrain, person: Person, leg_m: float) -> float:
    """Return how far to raise a person whose lowest foothold, which reading put at zero, is not the floor."""
    stances = borne_stances(find_stances(person.sole_ends(), person.step_s), person)
    if not stances:
        return 0.0
    own = np.array([stance.height for stance in stances])
    lifts = terrain.heights(leg_m * np.array([stance.middle for stance in stances]), math.inf) / leg_m - own
    agreeing = (np.abs(lifts - lifts[:, None]) < LEAST_STEP).sum(axis=1)
    if np.count_nonzero(np.abs(lifts) < LEAST_STEP) >= agreeing.max() / 2.0:
        return 0.0
    return float(np.median(lifts[np.abs(lifts - lifts[agreeing.argmax()]) < LEAST_STEP]))


def given_footholds(terrain: Terrain, person: Person, leg_m: float) -> list[Foothold]:
    """Return every foothold in order of time. One that the terrain lacks stays in the air, for the verdict to find."""
    stances = find_stances(person.sole_ends(), person.step_s)
    if not stances:
        return []
    heels, toes = np.array([(stance.heel, stance.toe) for stance in stances]).swapaxes(0, 1)
    tops = [Foothold(stance, *top) for stance, top in zip(stances, _tops(terrain, heels, toes, leg_m), strict=True)]
    are_on = [abs(top.height - top.own_height) < ON_TERRAIN for top in tops]

    undersides = leg_m * person.undersides()
    gaps = undersides[..., 2] - terrain.heights(undersides, LEANING * leg_m)
    is_held_up = np.asarray(gaps.min(axis=1) < LEANING * leg_m)
    for stance, is_on in zip(stances, are_on, strict=True):
        is_held_up[stance.frames] |= is_on
    borne = {(stance.side, stance.first) for stance in borne_stances(stances, person)}
    footholds = []
    for stance, top, is_on in zip(stances, tops, are_on, strict=True):
        unaided_s = np.count_nonzero(~is_held_up[stance.frames]) * person.step_s
        if is_on:
            footholds.append(top)
        elif (stance.side, stance.first) in borne and unaided_s >= _UNAIDED_S:
            footholds.append(Foothold(stance, stance.height))
    return footholds


def _tops(terrain: Terrain, heels: Array, toes: Array, leg_m: float) -> list[tuple[float, Array]]:
    """Return the height and gradient, at each sole's middle, of the highest ground that is under any of it."""
    probes = heels[:, None] + _ALONG_SOLE[:, None] * (toes - heels)[:, None]
    heights, gradients = terrain.ground(leg_m * probes, leg_m * ON_TERRAIN)
    to_middle = (heels + toes)[:, None, :2] / 2.0 - probes[..., :2]
    heights = heights / leg_m + (gradients * to_middle).sum(axis=2)
    return [(float(row.max()), slopes[row.argmax()]) for row, slopes in zip(heights, gradients, strict=True)]


def best_shifts(terrain: Terrain, footholds: list[Foothold], floating: FloatingHumanoid, leg_m: float) -> Array:
    """Return (footholds, 2) metres: how far from the person's own footprints the robot's soles are best borne."""
    humanoid = floating.humanoid
    points = floating.standing_points
    sole = humanoid.soles["left"] @ humanoid.R_link_part["left_foot"] + points["left_foot"] - points["left_ankle"]
    middle = sole.mean(axis=0)
    # Places along the floor are complex numbers here, so that a product turns them.
    outline = _complex(np.vstack([sole + _EDGE_M * np.sign(sole - middle), middle]))
    tried = (_TRIED_SHIFTS_M[:, None] + 1.0j * _TRIED_SHIFTS_M).ravel()
    heels = _complex(np.array([foothold.stance.heel for foothold in footholds]))
    toes = _complex(np.array([foothold.stance.toe for foothold in footholds]))
    headings = np.exp(1.0j * np.angle(toes - heels))
    places = leg_m * heels[:, None, None] + headings[:, None, None] * (tried[:, None] + outline)

    xy = np.stack([places.real, places.imag], axis=-1)
    wanted = leg_m * np.array([foothold.height_at(own / leg_m) for foothold, own in zip(footholds, xy, strict=True)])
    over = terrain.heights(np.concatenate([xy, wanted[..., None]], axis=-1), floating.leg_m / 2.0) - wanted
    costs = np.abs(tried) + (_IN_WALL_M * (over > _EDGE_M) + _OVER_EDGE_M * (over < -_EDGE_M)).sum(axis=2)
    best = headings * tried[costs.argmin(axis=1)]
    return np.column_stack([best.real, best.imag])


def _complex(points: Array) -> NDArray[np.complex128]:
    return np.asarray(points[:, 0] + 1.0j * points[:, 1])
