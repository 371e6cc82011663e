"""Finding the axes and the unit in which a terrain's file is written, from where the person stands on it."""

import numpy as np

from kinecho.human.body.clip import BodyClip
from kinecho.human.body.conventions import world_from_file
from kinecho.human.body.stances import find_stances
from kinecho.retarget.body.footholds import borne_stances
from kinecho.retarget.body.given_footholds import ON_TERRAIN
from kinecho.retarget.body.person import Person
from kinecho.retarget.terrain import Terrain

_X_KEPT = np.array([[0.0, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
"""From the world of a clip whose y was made z and whose x was kept, as Blender does, to kinecho's."""


def in_clips_world(terrain: Terrain, clip: BodyClip) -> tuple[Terrain, list[str]]:
    """Return the terrain in the world of `clip.points`, and a note if it was written in another.

    It is left as it is, unless another reading puts more of the person's footholds on it.
    """
    up = clip.layout.up or "z"
    unit_m = clip.layout.unit_m or 1.0
    readings = {"": np.eye(3)}
    for unit, scale in {"metres": 1.0, "the clip's unit": unit_m}.items():
        readings[f"the clip's axes, with {up} up, and {unit}"] = scale * world_from_file(up)
        if up == "y":
            readings[f"z up, the clip's x, and {unit}"] = scale * _X_KEPT
    person = Person.of(clip)
    stances = borne_stances(find_stances(person.sole_ends(), person.step_s), person)
    if not stances:
        return terrain, []
    toes = clip.leg_m * np.array([(*stance.toe[:2], stance.height) for stance in stances])
    within_m = ON_TERRAIN * clip.leg_m

    def borne(reading: str) -> int:
        if reading and np.allclose(readings[reading], np.eye(3)):
            return 0
        heights = terrain.transformed(readings[reading]).heights(toes, within_m)
        return int(np.count_nonzero(toes[:, 2] - heights < within_m))

    best = "" if borne("") == len(toes) else max(readings, key=borne)
    if not best:
        return terrain, []
    return terrain.transformed(readings[best]), [f"The terrain fits the person when read in {best}, and so it was."]
