"""The `frame` method: each frame as its own problem, with hard constraints (arXiv 2408.07295).

A stance foot keeps its contact, on the person's footprint, and closed chains stay closed. The rest is soft. A frame
with no such solution is dropped and bridged by a line. A line between closed poses is not closed, so it is then
projected back.
"""

import numpy as np

from kinecho.kinematics.collisions import Collisions
from kinecho.retarget.body.contacts import GRIP, PLANTED, Contacts
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.gaps import bridged
from kinecho.retarget.body.method import BodyMethod, Solution
from kinecho.retarget.body.pads import pads_of
from kinecho.retarget.body.passes import FrameSolver, Progress, Projector, Style
from kinecho.retarget.body.platforms import infer_terrain
from kinecho.retarget.body.terrain_scene import scene_on
from kinecho.retarget.body.touches import Touch
from kinecho.retarget.objects import MovingObject
from kinecho.spatial.resample import hold

_STRICT = Style(strict=True, iterations=8, tolerance=0.005)
_PROJECTION = Style(iterations=8, tolerance=0.002)


class StrictSolver:
    """Solves each frame of a clip with hard contacts, and bridges the frames that have no solution."""

    def __init__(self, floating: FloatingHumanoid, collisions: Collisions) -> None:
        self._floating = floating
        self._collisions = collisions
        self._pads = pads_of(floating)
        self._frames = FrameSolver(floating, collisions, _STRICT)
        self._projector = Projector(floating, collisions, _PROJECTION)

    def solve(self, footing: Footing, touches: list[Touch], held: MovingObject | None, progress: Progress) -> Solution:
        person = footing.person
        scene = scene_on(footing.terrain, self._collisions) if footing.terrain else None
        self._frames.reset(scene)
        contacts = Contacts().read(person, footing.under_ends)
        footing.add_ground(contacts)
        rows = self._frames.solve(footing.followed(), contacts, progress)
        dropped = np.isnan(rows[:, 0])
        rows, missing = bridged(self._floating, person, rows)
        if missing:
            # Across a gap, a foot is held only if it is also planted at both ends.
            known = np.where(dropped[:, None], np.nan, contacts[:, :, PLANTED])
            before = hold(known, np.ones(2))
            after = hold(known[::-1], np.ones(2))[::-1]
            planted = np.minimum(contacts[:, :, PLANTED], np.minimum(before, after))
            contacts[:, :, PLANTED] = planted
            contacts[:, :, GRIP] = planted
            self._projector.project(rows, person.steps_s, contacts, scene=scene)
        return Solution(rows, missing, footing.terrain or infer_terrain(self._pads, footing, [], rows, None))


METHOD = BodyMethod(name="frame", solver=StrictSolver, avoids_floor=True, avoids_collisions=False, live_style=_STRICT)
