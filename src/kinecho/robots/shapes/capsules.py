"""Capsules that enclose a robot's links, so that a gap between capsules is never wider than the real one."""

import math
from collections import defaultdict
from functools import lru_cache

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.collisions import Capsule
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats.urdf import UNREAD_LOOKS
from kinecho.kinematics.model import Model
from kinecho.robots.shapes.bones import add_bones, has_token_shapes, own_shapes, visual_meshes, visual_shapes
from kinecho.robots.shapes.enclose import (
    MOST_CAPSULES,
    box_corners,
    cylinder_corners,
    ellipsoid_corners,
    enclose,
    enclose_askew,
    holds,
    outside,
    volume,
)
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

SHORTFALL_M = 0.008
"""A link's capsules may fall this far short of how it looks."""
_MANY_VERTICES = 200
_MERGED_VOLUME = 2.5
"""A link of many small shapes is enclosed as one, unless that takes this many times the room, as a fork would."""


def fit_capsules(model: Model) -> list[Capsule]:
    """Enclose each link's collision shapes, or else its visual shapes, or else its stand-ins.

    Where a URDF's collision shapes are only tokens of a link, its visual mesh is enclosed too.
    """
    return list(_fit(model.description)[0])


def fit_visual_capsules(model: Model) -> dict[Capsule, float]:
    """Enclose each visual shape that stands out of `fit_capsules` by over `SHORTFALL_M`, and say by how far it does."""
    return dict(_fit_visuals(model.description))


def guessed_links(model: Model) -> list[str]:
    """Return the links whose capsules rest on stand-ins, and so may not enclose the real link."""
    return list(_fit(model.description)[1])


def shape_corners(compiled: mujoco.MjModel, geom: int) -> tuple[Array, float]:
    """Return points in a shape's own frame, and a radius. Their hull, grown by the radius, holds the shape."""
    size = compiled.geom_size[geom]
    match mujoco.mjtGeom(int(compiled.geom_type[geom])):
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            return np.zeros((2, 3)), float(size[0])
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            return np.array([[0.0, 0.0, -size[1]], [0.0, 0.0, size[1]]]), float(size[0])
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            return cylinder_corners(size[0], size[1]), 0.0
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            return ellipsoid_corners(size), 0.0
        case mujoco.mjtGeom.mjGEOM_BOX:
            return box_corners(size), 0.0
    mesh = compiled.geom_dataid[geom]
    points = compiled.mesh_vert[compiled.mesh_vertadr[mesh] :][: compiled.mesh_vertnum[mesh]]
    if len(points) > _MANY_VERTICES and compiled.mesh_graphadr[mesh] >= 0:  # MuJoCo has found its hull already.
        graph = compiled.mesh_graph[compiled.mesh_graphadr[mesh] :]
        points = points[graph[2 + graph[0] :][: graph[0]]]
    return np.array(points, float), 0.0


def to_body(compiled: mujoco.MjModel, geom: int, p_shape_points: Array) -> Array:
    """Move points from a shape's own frame to its body's."""
    T_body_shape = Pose.from_flat([*compiled.geom_pos[geom], *compiled.geom_quat[geom]]).matrix()
    return np.array(p_shape_points @ T_body_shape[:3, :3].T + T_body_shape[:3, 3])


@lru_cache(maxsize=16)
def _fit(description: Description) -> tuple[list[Capsule], list[str]]:
    spec, real = description.compiled()
    tokens = [body.name for body in spec.bodies if body.info == UNREAD_LOOKS and has_token_shapes(real, body.id)]
    if tokens:
        spec, real = description.compiled(visuals=tokens)
    guessed = add_bones(spec, real)
    compiled = spec.compile() if guessed else real
    capsules = []
    for body in range(1, compiled.nbody):
        link = compiled.body(body).name
        shapes = [(compiled, geom) for geom in own_shapes(compiled, body)]
        if link in guessed:  # Stand-ins collide, and so would hide what visual shapes the link has left.
            shapes += [(real, geom) for geom in own_shapes(real, body)]
        if link in tokens:
            shapes += [(real, geom) for geom in visual_meshes(real, body)]
        rows = _fit_link(shapes, 1 if link in guessed else MOST_CAPSULES)
        capsules += [_capsule(link, row) for row in rows]
    return capsules, guessed


@lru_cache(maxsize=16)
def _fit_visuals(description: Description) -> dict[Capsule, float]:
    own = _fit(description)[0]
    compiled = description.compiled(visuals={capsule.link for capsule in own})[1]
    data = mujoco.MjData(compiled)
    mujoco.mj_kinematics(compiled, data)
    welded = defaultdict[int, list[Array]](list)
    for capsule in own:  # A hand's shape may be covered by that of the wrist to which it is fixed.
        body = compiled.body(capsule.link).id
        ends = np.array([capsule.start, capsule.end]) @ data.xmat[body].reshape(3, 3).T + data.xpos[body]
        welded[compiled.body_weldid[body]].append(np.append(ends, capsule.radius))
    capsules = {}
    for body in range(1, compiled.nbody):
        covering = welded[compiled.body_weldid[body]]
        shortfalls_m = {}
        for geom in visual_shapes(compiled, body):
            points, radius = shape_corners(compiled, geom)
            p_world_points = points @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
            for row in covering:
                p_world_points = p_world_points[outside(row, p_world_points) + radius > SHORTFALL_M]
            if len(p_world_points):
                gaps = [outside(row, p_world_points) + radius for row in covering]
                shortfalls_m[geom] = float(np.min(gaps, axis=0).max()) if gaps else math.inf
        for row in _fit_link([(compiled, geom) for geom in shortfalls_m], MOST_CAPSULES):
            capsules[_capsule(compiled.body(body).name, row)] = max(shortfalls_m.values())
    return capsules


def _capsule(link: str, row: Array) -> Capsule:
    return Capsule(link, rot.vec3(row[:3]), rot.vec3(row[3:6]), float(row[6]))


def _fit_link(shapes: list[tuple[mujoco.MjModel, int]], most_a_shape: int) -> list[Array]:
    rounded: list[Array] = []
    fitted: list[Array] = []
    corners: list[Array] = []
    for compiled, geom in sorted(shapes, key=lambda shape: -shape[0].geom_rbound[shape[1]]):
        points, radius = shape_corners(compiled, geom)
        p_body_points = to_body(compiled, geom, points)
        if any(holds(row, p_body_points, radius) for row in rounded + fitted):
            continue
        if radius:
            rounded.append(np.append(p_body_points, radius))
        else:
            corners.append(p_body_points)
            for row in enclose(points, most_a_shape):
                fitted.append(np.append(to_body(compiled, geom, row[:6].reshape(2, 3)), row[6]))
    if len(fitted) > MOST_CAPSULES:
        together = list(enclose_askew(np.vstack(corners)))
        if sum(map(volume, together)) < _MERGED_VOLUME * sum(map(volume, fitted)):
            fitted = together
    rows = list[Array]()
    for row in sorted(rounded + fitted, key=volume, reverse=True):
        if not any(holds(larger, row[:6].reshape(2, 3), row[6]) for larger in rows):
            rows.append(row)
    return rows
