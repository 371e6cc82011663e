"""The surfaces of a robot's links, as triangles and as points."""

from functools import cached_property

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.shapes.bones import own_shapes
from kinecho.robots.shapes.capsules import shape_corners, to_body
from kinecho.robots.shapes.enclose import ellipsoid_corners

_POINTS = 3000
"""Spread over each link's surface. As many of its corners are added."""


def triangles(compiled: mujoco.MjModel, geom: int) -> Array:
    """Return a shape's surface in its body's frame, as (triangles, 3, 3). A mesh keeps its hollows."""
    from scipy.spatial import ConvexHull

    mesh = compiled.geom_dataid[geom]
    if int(compiled.geom_type[geom]) == int(mujoco.mjtGeom.mjGEOM_MESH):
        corners = compiled.mesh_vert[compiled.mesh_vertadr[mesh] :][: compiled.mesh_vertnum[mesh]]
        faces = compiled.mesh_face[compiled.mesh_faceadr[mesh] :][: compiled.mesh_facenum[mesh]]
    else:
        corners, radius = shape_corners(compiled, geom)
        if radius:
            corners = (corners[:, None] + ellipsoid_corners(np.full(3, radius))).reshape(-1, 3)
        faces = ConvexHull(corners, qhull_options="QJ").simplices
    return np.asarray(to_body(compiled, geom, corners)[faces])


class Surfaces:
    """Points on whatever moves as one with a link. The meshes are loaded when they are first needed."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._points: dict[int, Array] = {}

    def has_shapes(self, link: str) -> bool:
        """Return whether the file gives it any shape that could be loaded."""
        return any(own_shapes(self._compiled, body) for body in self._bodies(link))

    def points(self, link: str) -> Array:
        """Return points in the link's frame. With no shapes, these are its frames, and twice its centres of mass."""
        node, T_node_link = self._model.link(link)
        if node not in self._points:
            self._points[node] = self._on_shapes(link) if self.has_shapes(link) else self._on_frames(node)
        return np.asarray((self._points[node] - T_node_link[:3, 3]) @ T_node_link[:3, :3])

    @cached_property
    def _compiled(self) -> mujoco.MjModel:
        return self._model.description.compiled()[1]

    def _bodies(self, link: str) -> list[int]:
        """Return the bodies that are rigid with a link, less a scene's furniture."""
        compiled = self._compiled
        own = compiled.body(link)
        rigid = compiled.body_weldid == own.weldid[0]
        if own.id:
            rigid &= compiled.body_rootid == own.rootid[0]
        return np.flatnonzero(rigid).tolist()

    def _on_shapes(self, link: str) -> Array:
        compiled = self._compiled
        pieces = []
        for body in self._bodies(link):
            T_node_body = self._model.link(compiled.body(body).name)[1]
            for geom in own_shapes(compiled, body):
                pieces.append(triangles(compiled, geom) @ T_node_body[:3, :3].T + T_node_body[:3, 3])
        faces = np.concatenate(pieces)
        areas = np.linalg.norm(np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0]), axis=1)
        rng = np.random.default_rng(0)
        chosen = faces[rng.choice(len(faces), _POINTS, p=areas / areas.sum())]
        spread = np.einsum("nc,nci->ni", rng.dirichlet(np.ones(3), _POINTS), chosen)
        corners = faces.reshape(-1, 3)
        return np.vstack([spread, corners[:: len(corners) // _POINTS + 1]])

    def _on_frames(self, node: int) -> Array:
        model = self._model
        points = []
        for name, (at, T_node_link) in model.links.items():
            if at == node:
                points.append(T_node_link[:3, 3])
                points.append(T_node_link[:3] @ (*2.0 * model.centres_of_mass.get(name, np.zeros(3)), 1.0))
        return np.array(points)
