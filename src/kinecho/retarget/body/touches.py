"""When a person's hands, knees, elbows, seat and back bear on the ground, and when their hands meet.

Lengths are in legs. A part touches while it is still and its underside is at the ground's height. A seat is inferred
where the hips rest and the feet could not hold them up.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.human.body.clip import POINTS, TURNS
from kinecho.human.body.floor import CLEARANCES
from kinecho.human.body.stances import LEAST_STEP, lasting, speeds
from kinecho.human.samples import SIDES
from kinecho.retarget.body.footholds import LEVEL
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.person import ANKLE, HIP, PELVIS, TOE, Person
from kinecho.spatial.vectors import dot, norm, unit

PARTS = (*(f"{side}_{part}" for part in ("hand", "knee", "elbow") for side in SIDES), "seat", "back")
CONTACT_NAMES = (*(f"{side}_foot" for side in SIDES), *PARTS, *(f"{side}_grip" for side in SIDES), "hand_to_hand")
"""The columns of a motion's `contacts`."""
HANDS = (0, 1)
ELBOWS = (4, 5)
SEAT = PARTS.index("seat")
BACK = PARTS.index("back")
_JOINTS = [
    *((f"{side}_{joint}", f"{side}_{joint}") for joint in ("wrist", "knee", "elbow") for side in SIDES),
    ("left_hip", "right_hip"),
    ("left_shoulder", "right_shoulder"),
]
"""Each part is midway between these two."""
_PAIRS = np.array([[POINTS.index(joint) for joint in pair] for pair in _JOINTS])
_CLEARANCES = np.array([CLEARANCES[pair[0].partition("_")[2]] for pair in _JOINTS])
_KNUCKLES = [POINTS.index(f"{side}_hand") for side in SIDES]
_KNEES = [PARTS.index(f"{side}_knee") for side in SIDES]


def by_part(*, hand: float, knee: float, elbow: float, seat: float, back: float) -> Array:
    """Return one value for each of `PARTS`."""
    return np.array([hand, hand, knee, knee, elbow, elbow, seat, back])


_NEAR = by_part(hand=0.16, knee=0.07, elbow=0.06, seat=0.09, back=0.11)
"""How high each part's underside may be. A hand on its fingertips holds the wrist high, and flesh is uncertain."""
_STILL = by_part(hand=0.33, knee=0.2, elbow=0.2, seat=0.2, back=0.2)
"""In legs a second, the most at which each part is at rest."""
_SHORTEST_S = by_part(hand=0.03, knee=0.19, elbow=0.19, seat=0.19, back=0.19)
"""The least time for which each must rest. A hand in a cartwheel is down only for an instant."""
_PRESSING = 0.11
"""A hand whose underside is lower than this presses on the ground. A higher one may only be near it."""
_LYING = 0.06
"""The same for any other part."""
_SLIPPING = 0.7
"""A hand that presses is held up to this speed, since captures often let it slip."""
_LEANING = 0.15
_LINGERING_S = 0.4
"""A hand bears weight if the centre of mass is that far from between the feet, or if it stays for this long."""
_RAISED_STILL = 0.15
_RAISED_S = 0.25
"""On something that is only inferred, a part must be slower than that for this long."""
_WITHIN_REACH = 0.7
"""An inferred surface is taken to go on for this far around a foothold or a seat."""
_GRIP_STILL = 0.12
_GRIP_TRAVEL = 0.2
"""Among steps, a hand that is slower than that while its shoulder travels this far is holding on to something."""
_SEATED_S = 0.4
_SEATED_THIGH = 0.72
"""The hips rest on a seat for at least that long, with a thigh's slope under this sine."""
_BEHIND_HEELS = 0.11
"""A centre of mass this far beyond the ankles, the toes and all else that is down needs a seat."""
_MASSES = {"pelvis": 0.3, "chest": 0.25, "head": 0.09, "knee": 0.09, "ankle": 0.04, "elbow": 0.035, "wrist": 0.015}
"""Rough shares of the body's mass, for each joint of that name."""
_MASS_SHARES = np.array([_MASSES.get(point.rpartition("_")[2], 0.0) for point in POINTS])
_MEETING = 0.11
_CLASPED_S = 0.25
"""Hands meet if their knuckles or palms are that near for this long, or palm to palm for an instant, as in a clap."""
_PALM_TO_PALM = 0.7
"""The cosine within which each palm then faces the other."""
_HAND_TURNS = [TURNS.index(f"{side}_hand") for side in SIDES]


class Touch(NamedTuple):
    """A stretch of frames in which a part stays in one place."""

    part: int
    """Its index in `PARTS`."""
    first: int
    last: int
    height: float | None
    """Of the ground that it presses on. None if it is only held in place, as on a rail."""
    gradient: Array = LEVEL

    @property
    def frames(self) -> slice:
        """From its first to its last."""
        return slice(self.first, self.last + 1)

    @property
    def middle(self) -> int:
        """The frame that is midway through it."""
        return (self.first + self.last) // 2


def part_points(points: Array) -> Array:
    """Return the (T, PARTS, 3) underside of each part, given (T, POINTS, 3)."""
    undersides = (points.take(_PAIRS[:, 0], axis=1) + points.take(_PAIRS[:, 1], axis=1)) / 2.0
    undersides[..., 2] -= _CLEARANCES
    return np.asarray(undersides)


def find_touches(footing: Footing) -> list[Touch]:
    """Return every touch of the footing's person."""
    person = footing.person
    places = part_points(person.points)
    is_flat = footing.terrain is None and not footing.footholds
    if is_flat and not ((places[..., 2] < _NEAR).any() or _has_bent_hips(places).any()):
        return []
    if footing.terrain is None:
        touches = list(_on_ground(person, places, np.zeros(places.shape[:2]), np.zeros((*places.shape[:2], 2))))
        steps = [(*hold.stance.middle[:2], hold.height) for hold in footing.footholds if hold.height]
        touches += list(_beside(person, places, touches, steps))
        seats = list(_inferred_seats(person, places, touches))
        seat_tops = [(*places[seat.first, SEAT, :2], seat.height) for seat in seats]
        touches += seats + list(_beside(person, places, touches + seats, seat_tops))
    else:
        leg_m = footing.scale[2]
        heights, gradients = footing.terrain.ground(leg_m * places, leg_m * 2.0 * LEAST_STEP)
        touches = list(_on_ground(person, places, heights / leg_m, gradients))
    if any(foothold.height > 0.0 for foothold in footing.footholds):
        touches += _grips(person, places, touches)
    # An elbow beside a back that lies on the ground bears nothing, and a robot with a deep trunk cannot put it down.
    is_lying = touching(touches, len(places))[:, BACK]
    return [touch for touch in touches if touch.part not in ELBOWS or is_lying[touch.frames].mean() < 0.5]


def touching(touches: list[Touch], count: int) -> Flags:
    """Return (count, PARTS): whether each part is in one of the touches."""
    flags = np.zeros((count, len(PARTS)), bool)
    for touch in touches:
        flags[touch.frames, touch.part] = True
    return flags


def contact_flags(footing: Footing, touches: list[Touch]) -> Flags:
    """Return (T, CONTACT_NAMES). A grip is a hand that is held in place, on nothing that the terrain has."""
    count = len(footing.person.steps_s)
    pressing = touching([touch for touch in touches if touch.height is not None], count)
    gripping = touching([touch for touch in touches if touch.height is None], count)[:, HANDS]
    return np.column_stack([footing.planted(), pressing, gripping, between_hands(footing.person)[1]])


def between_hands(person: Person) -> tuple[Array, Flags]:
    """Return the (T, 3) vector from the right palm to the left one, and whether the hands meet."""
    points = person.points
    knuckles = points[:, _KNUCKLES[0]] - points[:, _KNUCKLES[1]]
    palms = (knuckles + points[:, _PAIRS[0, 0]] - points[:, _PAIRS[1, 0]]) / 2.0
    do_meet = np.zeros(len(points), bool)
    for first, last in lasting(np.minimum(norm(knuckles), norm(palms)) < _MEETING, person.step_s, 0.0):
        frames = slice(first, last + 1)
        facing = dot(person.turns[frames, _HAND_TURNS][..., 1], unit(palms[frames])[:, None]).min(axis=1)
        do_meet[frames] = (last + 1 - first) * person.step_s >= _CLASPED_S or (facing > _PALM_TO_PALM).any()
    return palms, do_meet & np.isfinite(palms).all(axis=1)


def _on_ground(person: Person, places: Array, heights: Array, gradients: Array) -> Iterator[Touch]:
    """Yield the touches on ground whose height and gradient under each part are known."""
    above = places[..., 2] - heights
    sliding = speeds(places[..., :2], person.step_s)
    is_down = (sliding < _STILL) & (above < _NEAR)
    is_down[:, HANDS] |= (sliding[:, HANDS] < _SLIPPING) & (above[:, HANDS] < _PRESSING)
    for part in np.flatnonzero(is_down.any(axis=0)).tolist():
        for first, last in lasting(is_down[:, part], person.step_s, _SHORTEST_S[part]):
            frames = slice(first, last + 1)
            lowest = first + int(np.nanargmin(above[frames, part]))
            height = float(heights[lowest, part])
            if part not in HANDS:
                is_pressed = above[lowest, part] < _LYING
                yield Touch(part, first, last, height if is_pressed else None, gradients[lowest, part])
                continue
            lingers = np.count_nonzero(sliding[frames, part] < _STILL[part]) * person.step_s > _LINGERING_S
            is_pressed = above[lowest, part] < _PRESSING
            leans = _leans(person.points[frames])
            if leans or (lingers and is_pressed):
                yield Touch(part, first, last, height if is_pressed or lingers else None, gradients[lowest, part])


def _leans(points: Array) -> bool:
    """Return whether the centre of mass is ever too far from between the feet for them to bear it alone."""
    left, right = ((points[:, ANKLE[side], :2] + points[:, TOE[side], :2]) / 2.0 for side in range(2))
    from_left = (_MASS_SHARES @ points)[:, :2] - left
    across = right - left
    share = (dot(from_left, across) / np.maximum(dot(across, across), 1e-9)).clip(0.0, 1.0)
    return bool((norm(from_left - share[:, None] * across) > _LEANING).any())


def _has_bent_hips(places: Array) -> Flags:
    thighs = places[:, SEAT, None] - places[:, _KNEES]
    return np.asarray((thighs[..., 2] < _SEATED_THIGH * norm(thighs)).all(axis=1))


def _inferred_seats(person: Person, places: Array, touches: list[Touch]) -> Iterator[Touch]:
    """Yield the rests of the hips above the floor in which the person would otherwise topple."""
    is_resting = _has_bent_hips(places) & (speeds(places[:, SEAT], person.step_s) < _STILL[SEAT])
    is_down = touching(touches, len(places))
    is_resting &= ~is_down[:, SEAT]
    for first, last in lasting(is_resting & (places[:, SEAT, 2] > _NEAR[SEAT]), person.step_s, _SEATED_S):
        frames = slice(first, last + 1)
        points = person.points[frames]
        centre = _MASS_SHARES @ points
        feet = points[:, [*ANKLE, *TOE]]
        ahead = unit((feet.mean(axis=1) - points[:, PELVIS])[:, :2])
        supports = np.concatenate([feet, np.where(is_down[frames, :, None], places[frames], feet[:, :1])], axis=1)
        beyond = dot((supports - centre[:, None])[..., :2], ahead[:, None]).min(axis=1)
        left = points[:, HIP[0], :2] - points[:, HIP[1], :2]
        are_feet_in_front = ahead[:, 0] * left[:, 1] > ahead[:, 1] * left[:, 0]
        if np.count_nonzero(are_feet_in_front & (beyond > _BEHIND_HEELS)) * person.step_s > _SEATED_S / 2.0:
            heights = places[frames, SEAT, 2]
            height = float(np.median(heights))
            seated = np.flatnonzero(np.abs(heights - height) < LEAST_STEP / 2.0)
            yield Touch(SEAT, first + int(seated[0]), first + int(seated[-1]), height)


def _beside(person: Person, places: Array, known: list[Touch], surfaces: list[tuple[Any, ...]]) -> Iterator[Touch]:
    """Yield the rests of other parts at the height of one of the `surfaces`, which are points, and close to it."""
    if not surfaces:
        return
    tops = np.array(surfaces)
    step_s = person.step_s
    is_resting = (speeds(places, step_s) < _RAISED_STILL) & ~touching(known, len(places))
    is_resting &= places[..., 2] < tops[:, 2].max() + LEAST_STEP
    trunk = places[:, BACK] - places[:, SEAT]
    is_lying = np.abs(trunk[:, 2]) < 0.5 * norm(trunk)
    shins = person.points[:, ANKLE, 2] - places[:, _KNEES, 2]
    is_resting[:, _KNEES] &= shins > -0.1  # A knee bears weight only with its shin laid down.
    is_resting[:, BACK] &= is_lying
    is_resting[:, SEAT] &= _has_bent_hips(places)
    is_resting[:, HANDS] &= places[:, ELBOWS, 2] > places[:, HANDS, 2] - LEAST_STEP  # Else it hangs from something.
    for part in np.flatnonzero(is_resting.any(axis=0)).tolist():
        for first, last in lasting(is_resting[:, part], step_s, _RAISED_S):
            place = places[(first + last) // 2, part]
            misses = np.where(norm(tops[:, :2] - place[:2]) < _WITHIN_REACH, np.abs(tops[:, 2] - place[2]), np.inf)
            if misses.min() < LEAST_STEP:
                yield Touch(part, first, last, float(tops[misses.argmin(), 2]))


def _grips(person: Person, places: Array, known: list[Touch]) -> list[Touch]:
    """Return the rests of a hand while the body moves on."""
    is_resting = speeds(places[:, HANDS], person.step_s) < _GRIP_STILL
    is_resting &= ~touching(known, len(places))[:, HANDS]
    grips = []
    for hand in HANDS:
        shoulder = person.points[:, _PAIRS[BACK, hand]]
        for first, last in lasting(is_resting[:, hand], person.step_s, _RAISED_S):
            if norm(shoulder[first : last + 1] - shoulder[first]).max() > _GRIP_TRAVEL:
                grips.append(Touch(hand, first, last, None))
    return grips
