"""The `planted` method, the default: limb directions on planted feet, within the floor, collision and speed limits.

A clip is followed frame by frame, smoothed as a whole, and projected back onto those limits. The projection also
holds whatever else bears weight, and keeps off the terrain and any object. The live form is the first pass alone, on
a flat floor, with some inertia in place of the smoothing.
"""

from functools import cached_property

from kinecho.kinematics.collisions import Collisions
from kinecho.retarget.body.contacts import foreseen
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.gaps import bridged, normalised
from kinecho.retarget.body.jerk_filter import smoothed
from kinecho.retarget.body.method import BodyMethod, Solution
from kinecho.retarget.body.object_scene import ObjectScene
from kinecho.retarget.body.pads import pads_of
from kinecho.retarget.body.passes import FrameSolver, Progress, Projector, Style
from kinecho.retarget.body.pins import plan_pins
from kinecho.retarget.body.platforms import infer_terrain
from kinecho.retarget.body.terrain_scene import scene_on
from kinecho.retarget.body.touches import Touch
from kinecho.retarget.objects import MovingObject

CUTOFF_HZ = 6.0
"""Smoothing halves motion at this frequency."""
_FIRST_PASS = Style(tolerance=0.2)
"""Loose, since the projection puts right what it leaves."""
_PROJECTION = Style(tolerance=0.03)
_AROUND_OBJECT_STIFFNESS = 1.0
"""A wrist is as stiff as any joint against an object, or it would flick over each edge and leave the arm behind."""
_LIVE = Style(inertia_s2=2e-4, drag_s=0.015)


class PlantedSolver:
    """Follows a clip frame by frame, smooths it, and projects it back onto its constraints."""

    def __init__(self, floating: FloatingHumanoid, collisions: Collisions) -> None:
        self._floating = floating
        self._frames = FrameSolver(floating, collisions, _FIRST_PASS)
        self._collisions = collisions
        self._pads = pads_of(floating)
        self._projector = Projector(floating, collisions, _PROJECTION, self._pads)

    def solve(self, footing: Footing, touches: list[Touch], held: MovingObject | None, progress: Progress) -> Solution:
        person = footing.person
        terrain = footing.terrain
        scene = scene_on(terrain, self._collisions) if terrain else None
        contacts = foreseen(person, footing.under_ends)
        footing.add_ground(contacts)
        self._frames.reset(scene)
        rows = self._frames.solve(footing.followed(), contacts, lambda share: progress(0.7 * share))
        rows, missing = bridged(self._floating, person, rows)
        rows = normalised(self._floating, smoothed(rows, person.steps_s, CUTOFF_HZ))
        pins = plan_pins(self._pads, footing, touches, held, rows)
        if terrain is None:
            if any(touch.height for touch in touches):  # The solids must fit the motion as the pins will leave it.
                self._projector.project(rows, person.steps_s, contacts, pins)
            terrain = infer_terrain(self._pads, footing, touches, rows, pins)
            scene = scene_on(terrain, self._collisions) if terrain else None
        self._projector.project(rows, person.steps_s, contacts, pins, scene)
        if held is not None:  # Only now are the hands outside the object, so that the rest has a short way out.
            moving = ObjectScene(held, self._collisions, self._pads, scene)
            self._object_projector.project(rows, person.steps_s, contacts, pins, moving=moving)
        return Solution(rows, missing, terrain)

    @cached_property
    def _object_projector(self) -> Projector:
        return Projector(self._floating, self._collisions, _PROJECTION, self._pads, _AROUND_OBJECT_STIFFNESS)


METHOD = BodyMethod(name="planted", solver=PlantedSolver, avoids_floor=True, avoids_collisions=True, live_style=_LIVE)
