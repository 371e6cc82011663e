"""Where the rays of several calibrated cameras meet."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.video.landmarks import LIMB_JOINTS
from kinecho.human.video.view import View
from kinecho.spatial.vectors import across, norm, unit

_ASTRAY = 0.015
"""In radians: a ray that misses by more than this counts less and less."""
_MOST_SAMPLES = 50


def directions(view: View) -> Array:
    """Return the (T, points, 3) unit rays in the world."""
    rays = view.rays.mean(axis=1)
    return unit(np.concatenate([rays, np.ones((*rays.shape[:2], 1))], axis=-1) @ view.camera.R_camera_world)


def misses(view: View, points: Array) -> Array:
    """Return the angle by which each ray misses its point. One behind the camera is missed by a right angle."""
    ways = unit(points - view.camera.place)
    rays = directions(view)
    return np.where((ways * rays).sum(axis=-1) > 0.0, np.arcsin(norm(across(ways, rays)).clip(0.0, 1.0)), np.pi / 2)


def triangulate(views: list[View], rounds: int = 4) -> Array:
    """Return the (T, points, 3) places that are nearest to their rays, in the calibration's unit."""
    rays = np.array([directions(view) for view in views])
    projectors = np.eye(3) - rays[..., None] * rays[..., None, :]
    places = np.array([view.camera.place for view in views])
    trust = weights = np.array([view.visible.mean(axis=1) + 0.1 * view.present[:, None] + 1e-3 for view in views])
    for _ in range(rounds):
        matrices = np.einsum("vtp,vtpij->tpij", weights, projectors) + 1e-12 * np.eye(3)
        pulls = np.einsum("vtp,vtpij,vj->tpi", weights, projectors, places)
        points = np.linalg.solve(matrices, pulls[..., None])[..., 0]
        weights = trust / (1.0 + np.square([misses(view, points) / _ASTRAY for view in views]))
    return np.asarray(points)


def sampled_together(one: View, other: View) -> tuple[View, View]:
    """Return two views at a few of the times when both see their person."""
    rows = np.flatnonzero(one.present & other.present)
    rows = rows[:: len(rows) // _MOST_SAMPLES + 1]
    return one.during(rows), other.during(rows)


def rays_apart(one: View, other: View) -> float:
    """Return the usual angle by which two views' rays miss their common points, summed over both."""
    points = triangulate([one, other], rounds=1)
    return float(np.median((misses(one, points) + misses(other, points))[:, LIMB_JOINTS].mean(axis=1)))
