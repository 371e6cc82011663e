"""The underside of a humanoid's foot, from its shapes."""

import math
from itertools import combinations

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.shapes.bones import own_shapes
from kinecho.robots.shapes.capsules import fit_capsules, shape_corners, to_body

_TOUCHING_M = 0.003
_LEAST_WIDTH_M = 0.01
_LEAST_SHARE = 0.1
"""Shapes that touch the floor over less than this share of the leg's length are no sole."""


class Foot:
    """A foot's shapes as balls, in the foot link's frame. Toes count, at their reference angles."""

    def __init__(self, model: Model, compiled: mujoco.MjModel, link: str, bodies: list[str], leg_m: float) -> None:
        self._leg_m = leg_m
        real = []
        guessed = []
        T_foot_base = model.pose(model.q0, link).inverse()
        for body in bodies:
            T = (T_foot_base @ model.pose(model.q0, body)).matrix()[:3]
            for geom in own_shapes(compiled, compiled.body(body).id):
                points, radius = shape_corners(compiled, geom)
                placed = to_body(compiled, geom, points) @ T[:, :3].T + T[:, 3]
                real.append(np.column_stack([placed, np.full(len(placed), radius)]))
            capsules = (capsule for capsule in fit_capsules(model) if capsule.link == body)
            guessed += [(*(T @ (*end, 1.0)), c.radius) for c in capsules for end in (c.start, c.end)]
        self._real = np.vstack([np.empty((0, 4)), *real])
        self._guessed = np.array(guessed).reshape(-1, 4)

    def level(self, R_foot_body: Array) -> Array:
        """Pitch the body's axes, given in the foot's frame, until the foot rests on its longest downward edge."""
        from scipy.spatial import ConvexHull

        if not len(self._real) or self._touching(R_foot_body) is not None:
            return R_foot_body
        side_on = self._real[:, :3] @ R_foot_body[:, [0, 2]]
        if len(side_on) > 8:
            side_on = side_on[ConvexHull(side_on, qhull_options="QJ").vertices]
        edges = zip(side_on, np.roll(side_on, 1, axis=0), strict=True) if len(side_on) > 8 else combinations(side_on, 2)
        for dx, dz in sorted((b - a for a, b in edges), key=lambda edge: -math.hypot(*edge)):
            c, s = np.array([abs(dx), dz * math.copysign(1.0, dx)]) / max(math.hypot(dx, dz), 1e-12)
            R_foot_level = R_foot_body @ np.array([[c, 0.0, -s], [0.0, 1.0, 0.0], [s, 0.0, c]])
            if c > 0.25 and self._touching(R_foot_level) is not None:
                return np.array(R_foot_level)
        return R_foot_body

    def sole(self, R_foot_level: Array) -> tuple[Array, bool]:
        """Return the corners from the front left, clockwise from above, and whether they are only an estimate."""
        points = self._touching(R_foot_level)
        is_estimate = points is None
        if points is None:
            points = self._estimate(R_foot_level)
        back, _, floor = points.min(axis=0)
        front = points[:, 0].max()
        edges = []
        for x in (front, back):
            y = points[abs(points[:, 0] - x) <= 0.5 * (front - back), 1]
            middle = (y.max() + y.min()) / 2.0
            half = max(np.ptp(y), _LEAST_WIDTH_M) / 2.0
            edges.append([(x, middle + half, floor), (x, middle - half, floor)])
        return np.array(edges[0] + edges[1][::-1]) @ R_foot_level.T, is_estimate

    def _touching(self, R_foot_level: Array) -> Array | None:
        if not len(self._real):
            return None
        lowest = self._real[:, :3] @ R_foot_level - np.outer(self._real[:, 3], (0.0, 0.0, 1.0))
        points = lowest[lowest[:, 2] < lowest[:, 2].min() + _TOUCHING_M]
        return points if np.ptp(points[:, 0]) > _LEAST_SHARE * self._leg_m else None

    def _estimate(self, R_foot_level: Array) -> Array:
        """Take the underside of the box around the stand-ins, or failing those a person's proportions."""
        low, high = self._leg_m * np.array([[-0.07, -0.045, -0.07], [0.17, 0.045, 0.0]])
        if len(self._guessed):
            centres = self._guessed[:, :3] @ R_foot_level
            radii = self._guessed[:, 3:]
            least = (centres - radii).min(axis=0)
            most = (centres + radii).max(axis=0)
            if len(self._real):
                low[2] = least[2]
            if most[0] - least[0] > 1.5 * _LEAST_SHARE * self._leg_m:
                low, high = least, most
        return np.array([(x, y, low[2]) for x in (low[0], high[0]) for y in (low[1], high[1])])
