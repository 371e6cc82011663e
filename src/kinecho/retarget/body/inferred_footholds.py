"""The steps and slopes that a person's feet must be on, given only how they move. Lengths are in legs."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.body.stances import LEAST_STEP, Stance, find_stances
from kinecho.retarget.body.footholds import LEANING, SAME_LEVEL, Foothold, borne_stances
from kinecho.retarget.body.person import ANKLE, KNEE, PELVIS, Person
from kinecho.spatial.vectors import norm, unit

_NEIGHBOURING = 1.2
"""A foot that rests this near a foothold, at its height, is on the same surface."""
_AMONG_STEPS = 1.5
_SET_DOWN_S = 0.25
_SET_DOWN_PITCH = 0.3
"""Within that of a step, a foot that rests for that long, with its sole no steeper than this, has been set on one."""
_BELOW_HIPS = 0.5
"""It is also at least this far below the hips."""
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


def inferred_footholds(person: Person) -> list[Foothold]:
    """Return every foothold in order of time, or none if the person keeps to a flat floor."""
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
    stances = [s for s in stances if (s.side, s.first) in known or _is_supported(s, places, person)]
    on_slopes = _slope_footholds(stances)
    # A heel may hang below a rung or an edge, so above the floor it is the toe that shows the step.
    levels = _levels([stance.height if stance.height < LEAST_STEP else stance.toe[2] for stance in stances])
    return [on_slopes.get(i) or Foothold(stance, levels[i]) for i, stance in enumerate(stances)]


def _is_supported(stance: Stance, places: Array, person: Person) -> bool:
    """Return whether a foot that need not bear weight is on something. `places` are where feet must."""
    if stance.height < LEAST_STEP:
        return True
    distances = norm(places[:, :2] - stance.middle[:2])
    if ((distances < _NEIGHBOURING) & (np.abs(places[:, 2] - stance.height) < SAME_LEVEL)).any():
        return True
    return bool(
        ((distances < _AMONG_STEPS) & (places[:, 2] >= LEAST_STEP)).any()
        and (stance.last - stance.first) * person.step_s > _SET_DOWN_S
        and _is_level(stance)
        and person.points[stance.last, PELVIS, 2] > stance.height + _BELOW_HIPS
        and not _dangles(stance, places, person)
    )


def _is_level(stance: Stance) -> bool:
    return bool(abs(unit(stance.toe - stance.heel)[2]) < _SET_DOWN_PITCH)


def _places(stances: list[Stance]) -> Array:
    return np.array([(*stance.middle[:2].tolist(), stance.height) for stance in stances]).reshape(-1, 3)


def _dangles(stance: Stance, places: Array, person: Person) -> bool:
    """Return whether a raised foot may hang free, while the person sits or kneels at a nearby foothold's height."""
    if stance.height < LEAST_STEP:
        return False
    points = person.points[(stance.first + stance.last) // 2].tolist()
    rests = [
        points[knee] for knee, ankle in zip(KNEE, ANKLE, strict=True) if points[ankle][2] > points[knee][2] - LEANING
    ]
    if all(points[PELVIS][2] - points[knee][2] < _SEATED_DROP for knee in KNEE):
        rests.append(points[PELVIS])
    if not rests:
        return False
    offsets = np.array(rests)[:, None] - places[places[:, 2] > stance.height + LEAST_STEP]
    is_on = (np.abs(offsets[..., 2] - LEANING) < LEANING) & (norm(offsets[..., :2]) < _NEIGHBOURING / 2.0)
    return bool(is_on.any())


def _shows_steps(borne: list[Stance]) -> bool:
    """Return whether a foot bears weight well above the floor, or both do a little above it, and not on tiptoe."""
    raised = [stance for stance in borne if stance.height >= LEAST_STEP]
    flat_sides = {stance.side for stance in raised if _is_level(stance)}
    return len(flat_sides) == 2 or any(stance.height > _TIPTOE for stance in raised)


def _levels(heights: list[float]) -> list[float]:
    """Return each height as the median of those that are much the same. The lowest are the floor's."""
    order = np.argsort(heights)
    rising = np.array(heights)[order]
    levels = np.zeros(len(heights))
    start = int(np.searchsorted(rising, LEAST_STEP))
    while start < len(rising):
        end = int(np.searchsorted(rising, rising[start] + SAME_LEVEL))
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
    is_plane = np.abs(offsets[:, 2] - steepness * distances).max() < SAME_LEVEL / 2.0
    are_soles_on_it = (np.abs(soles[:, 2] - soles[:, :2] @ gradient) < np.abs(soles[:, 2])).all()
    is_long = np.ptp(distances) > _RAMP_LENGTH
    if not (is_long and is_plane and are_soles_on_it and _GENTLEST < abs(steepness) < _STEEPEST):
        return None
    return np.array([*gradient, centre[2] - centre[:2] @ gradient])
