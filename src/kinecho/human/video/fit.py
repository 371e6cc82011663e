"""A skeleton of fixed lengths, fitted over a whole clip together with gravity and the floor."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from kinecho.base.arrays import Array, Flags
from kinecho.human.body.stances import LEAST_STEP
from kinecho.human.video import terms
from kinecho.human.video.camera import facing
from kinecho.human.video.contacts import find_contacts, is_standing
from kinecho.human.video.landmarks import ANKLES, HIPS, LEG_M, SHOULDERS, SOLES, USUAL_M, size_of
from kinecho.human.video.least_squares import Errors, minimise
from kinecho.human.video.terms import SHARED, SOLE_HEIGHTS_M, Body
from kinecho.human.video.triangulation import triangulate
from kinecho.human.video.view import View
from kinecho.spatial.vectors import dot, unit

LEAST_RISE_M = 0.15
"""One view cannot tell a lower foothold from the floor."""
_ITERATIONS = 12
_ZOOM_SPREAD = 0.15
_UP_SPREAD = 0.03
_KNOWN = 1e-4
"""These three are how far the zoom, the up vector, and either of them if it is given, may stray from their start."""
_TRUST_AMONG_VIEWS = 0.3
"""The weight of the model's guessed depths, when other cameras measure them."""
_SAME_AXIS_COS = np.cos(np.radians(12.0))


@dataclass(frozen=True, slots=True)
class Fit:
    """A body in the cameras' world."""

    body: Body
    contacts: Flags
    """(T, SOLES)."""
    standing: Flags
    up_is_given: bool
    """Whether gravity is along one of the calibration's axes."""

    def upright(self) -> Array:
        """Return the points with z up and the floor at 0. A world that has z up keeps its x and y."""
        z = unit(self.body.up)
        x = np.eye(3)[int(abs(z[0]) > 0.7)]
        y = unit(np.cross(z, x))
        return np.asarray(self.body.points @ np.c_[np.cross(y, z), y, z] - (0.0, 0.0, self.body.floor[0]))


def fit_body(views: list[View], frame_s: float, *, knows_lens: bool, has_level_world: bool) -> Fit:
    """Fit one person, who was seen by one camera or by several calibrated ones.

    With `has_level_world`, an axis of the cameras' world that is nearly up is taken to be so exactly.
    """
    is_alone = len(views) == 1
    points = _from_size(views[0], frame_s) if is_alone else triangulate(views)
    size = 1.0 if is_alone else size_of(points)
    start = Body(points, size * USUAL_M, _first_up(points, views), np.zeros(1), np.ones(1))
    problem = _Problem(views, frame_s, start, knows_lens=knows_lens)
    free = problem.solve(problem.solve(start, stiffness=0.2), stiffness=1.0)

    # The body so far has no floor. Where it stands gives one, and gravity.
    seen = _across_the_view(views[0]) if is_alone else free.points
    contacts = find_contacts(seen, free.heights, frame_s)
    standing = is_standing(free.points / size, contacts, free.up)
    up = unit(terms.leaning(free.points, contacts)[1][standing].sum(axis=0)) if standing.any() else free.up
    axis = np.round(up) if has_level_world and np.abs(up).max() > _SAME_AXIS_COS else None
    floor_spread_m = np.inf if is_alone else LEAST_STEP * LEG_M
    body = _on_floor(replace(free, up=up if axis is None else axis), contacts, floor_spread_m)

    # Now everything is fitted together, with the contacts found anew each time.
    problem.expected_up = body.up
    problem.up_is_given = axis is not None
    for stiffness, is_last in ((0.5, False), (2.0, True)):
        contacts = find_contacts(seen, body.heights, frame_s)
        is_low = np.abs(body.heights[:, SOLES] - SOLE_HEIGHTS_M) < LEAST_RISE_M
        levelled = contacts & is_low & (is_alone and is_last)
        support = _Support(contacts, levelled, is_standing(body.points / size, contacts, body.up))
        body = problem.solve(body, stiffness, support)
    return Fit(body, support.contacts, support.standing, up_is_given=axis is not None)


class _Support(NamedTuple):
    """As `terms.planted` and `terms.balanced` take them."""

    contacts: Flags
    levelled: Flags
    standing: Flags


class _Problem:
    """Gathers the terms for each stage of a fit."""

    def __init__(self, views: list[View], frame_s: float, start: Body, *, knows_lens: bool) -> None:
        self.expected_up = start.up
        self.up_is_given = False
        self._views = views
        self._frame_s = frame_s
        self._knows_lens = knows_lens
        self._at = Body.of(np.arange(len(start.flat())))
        self._pivot_m = float(np.median(views[0].distances_m))

    def solve(self, start: Body, stiffness: float, support: _Support | None = None) -> Body:
        """With no `support`, there is no floor yet, and no gravity."""
        return Body.of(
            minimise(lambda x: self._errors(Body.of(x), stiffness, support), start.flat(), SHARED, _ITERATIONS)
        )

    def _errors(self, body: Body, stiffness: float, support: _Support | None) -> Iterator[Errors]:
        at = self._at
        is_alone = len(self._views) == 1
        per_clip = np.sqrt(len(body.points))
        for view in self._views:
            yield terms.in_picture(body, at, view, self._pivot_m)
            yield terms.in_depth(body, at, view, 1.0 if is_alone else _TRUST_AMONG_VIEWS)
        yield from terms.rigid(body, at, stiffness)
        yield from terms.proportioned(body, at, knows_size=not is_alone)
        yield from terms.smooth(body, at, self._frame_s)
        yield from terms.hinged_knees(body, at)
        is_zoom_free = support is not None and not self._knows_lens
        yield terms.near(body.zoom, at.zoom, 1.0, per_clip / (_ZOOM_SPREAD if is_zoom_free else _KNOWN))
        if support is None:
            return
        yield from terms.planted(body, at, support.contacts, support.levelled, self._frame_s)
        yield terms.near(body.up, at.up, self.expected_up, per_clip / (_KNOWN if self.up_is_given else _UP_SPREAD))
        yield terms.unit_up(body, at, per_clip / 0.01)
        if is_alone:
            yield terms.balanced(body, at, support.contacts, support.standing)


def _from_size(view: View, frame_s: float) -> Array:
    """Return the model's own shapes, at the distance that their size in the picture suggests."""
    rays = view.rays.mean(axis=1)
    shapes = np.einsum("tij,tpj->tpi", facing(rays[:, HIPS].mean(axis=1)), view.shapes.mean(axis=1))
    distances_m = gaussian_filter1d(median_filter(view.distances_m, 5), 0.1 / frame_s)
    depths = distances_m[:, None, None] + shapes[..., 2:]
    in_camera = np.concatenate([rays * depths, depths], axis=-1)
    return np.asarray((in_camera - view.camera.p_camera_world) @ view.camera.R_camera_world)


def _across_the_view(view: View) -> Array:
    """Return each point's path at right angles to the line of sight, in metres."""
    rays = view.rays.mean(axis=1)
    return np.asarray(np.cumsum(np.diff(rays, axis=0, prepend=rays[:1]) * view.distances_m[:, None, None], axis=0))


def _first_up(points: Array, views: list[View]) -> Array:
    """Return the way from the ankles to the shoulders, where that is about the pictures' own up."""
    pictures_up = unit(-np.sum([view.camera.R_camera_world[1] for view in views], axis=0))
    ways = unit(points[:, SHOULDERS].mean(axis=1) - points[:, ANKLES].mean(axis=1))
    upright = ways[dot(ways, pictures_up) > 0.6]
    return unit(upright.sum(axis=0) + pictures_up)


def _on_floor(body: Body, contacts: Flags, spread_m: float) -> Body:
    """Return the body with a floor under its lowest footholds, which may differ by `spread_m`, or its lowest parts."""
    along = body.points @ body.up
    footholds = (along[:, SOLES] - SOLE_HEIGHTS_M)[contacts]
    if not len(footholds):
        footholds = along.min(axis=1)
    lowest = footholds[footholds < np.percentile(footholds, 5) + spread_m]
    return replace(body, floor=np.median(lowest, keepdims=True))
