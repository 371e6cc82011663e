"""A rigid object that a person handles, and the same object as a humanoid's motion carries it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError
from kinecho.spatial.resample import resample, resample_turns
from kinecho.spatial.vectors import cross, dot, norm, unit

MAX_TRIANGLES = 200_000
_SAMPLES = 30_000
_VOTERS = 9
"""This many of the nearest samples say which side of the surface a point is on, since a scan has stray faces."""
_HOLLOW_M = 0.015
"""A piece of the surface counts as convex if nine tenths of it are this near its hull."""
_MOST_HALVINGS = 5
_SKIN_M = 1e-3
"""Gives a flat piece some thickness."""
_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(200, 3)))
"""The points that reach farthest along these stand for a hull."""


class Shape:
    """A closed mesh in its own frame, in metres."""

    def __init__(self, vertices: Array, faces: Indices) -> None:
        self.vertices = vertices
        is_inside_out = np.linalg.det(vertices[faces] - vertices.mean(axis=0)).sum() < 0.0
        self.faces = faces[:, ::-1] if is_inside_out else faces

    @cached_property
    def area_m2(self) -> float:
        """The area of its surface."""
        return float(norm(self._normals).sum() / 2.0)

    def distances(self, points: Array) -> tuple[Array, Array]:
        """Return how far (..., 3) points are outside it, or minus how far inside, and the nearest face's normal.

        Over a face this is exact. Near an edge it may be short by a few of the samples' spacings.
        """
        tree, normals = self._samples
        to_samples, nearest = tree.query(points, _VOTERS)
        heights = dot(points[..., None, :] - tree.data[nearest], normals[nearest])
        above = np.abs(heights[..., 0])
        beside = np.sqrt(np.maximum(to_samples[..., 0] ** 2 - above**2, 0.0)) - 2.0 * np.sqrt(self.area_m2 / _SAMPLES)
        is_within_hull = (points @ _DIRECTIONS.T <= self._reaches).all(axis=-1)
        is_inside = is_within_hull & (np.median(heights, axis=-1) < 0.0) & (beside <= above)
        return np.where(is_inside, -above, np.hypot(above, beside.clip(0.0))), unit(normals[nearest].sum(axis=-2))

    @cached_property
    def convex_pieces(self) -> tuple[Array, ...]:
        """The corners of up to 32 hulls that together cover its surface, and leave its larger hollows open."""
        return tuple(_convex_pieces(self._samples[0].data[::5], _MOST_HALVINGS))

    @cached_property
    def _reaches(self) -> Array:
        return np.array([(self.vertices @ direction).max() for direction in _DIRECTIONS])

    @cached_property
    def _normals(self) -> Array:
        a, b, c = self.vertices[self.faces.T]
        return cross(b - a, c - a)

    @cached_property
    def _samples(self) -> tuple[KDTree, Array]:
        """Points spread evenly over the surface, with their normals."""
        rng = np.random.default_rng(0)
        areas = norm(self._normals)
        faces = rng.choice(len(areas), _SAMPLES, p=areas / areas.sum())
        shares = rng.dirichlet(np.ones(3), _SAMPLES)
        points = np.einsum("nc,nci->ni", shares, self.vertices[self.faces[faces]])
        return KDTree(points), unit(self._normals[faces])


def _convex_pieces(points: Array, halvings: int) -> list[Array]:
    """Return the corners of the points' hull. If they lie deep within it, halve them along their length first."""
    corners = points[np.unique((points @ _DIRECTIONS.T).argmax(axis=0))]
    if np.linalg.matrix_rank(corners - corners[0], tol=_SKIN_M) < 3:
        return [(corners[:, None] + _SKIN_M * np.eye(4, 3)).reshape(-1, 3)]
    planes = ConvexHull(corners).equations
    depths = -(points @ planes[:, :3].T + planes[:, 3]).max(axis=1)
    if not halvings or np.quantile(depths, 0.9) < _HOLLOW_M:
        return [corners]
    longest = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    halves = np.array_split(points[np.argsort(points @ longest)], 2)
    return [piece for half in halves for piece in _convex_pieces(half, halvings - 1)]


@dataclass(frozen=True, eq=False)
class MovingObject:
    """An object's shape, and where it is over time."""

    shape: Shape
    t: Array
    poses: Array
    """(T, 7): xyz and wxyz of `T_world_object`."""
    holds: Array | None = None
    """(T, 2 sides, 3), in the object's frame: where each of the robot's palms belongs. NaN while it is free."""

    @property
    def turns(self) -> Array:
        """(T, 3, 3): `R_world_object`."""
        return np.asarray(Rotation.from_quat(self.poses[:, 3:], scalar_first=True).as_matrix())

    def to_world(self, points: Array) -> Array:
        """Return where (T, n, 3) points of the object are in the world."""
        return np.asarray(points @ self.turns.swapaxes(1, 2) + self.poses[:, None, :3])

    def from_world(self, points: Array) -> Array:
        """Return (T, n, 3) points of the world in the object's frame."""
        return np.asarray((points - self.poses[:, None, :3]) @ self.turns)

    def at(self, t: Array) -> "MovingObject":
        """Return it at other times."""
        poses = np.hstack([resample(self.t, self.poses[:, :3], t), resample_turns(self.t, self.poses[:, 3:], t)])
        nearest = np.interp(t, self.t, np.arange(len(self.t))).round().astype(np.intp)
        return replace(self, t=t, poses=poses, holds=None if self.holds is None else self.holds[nearest])

    def arrays(self) -> dict[str, Any]:
        """Return it as the keys of a motion's `.npz`, whose times it shares."""
        mesh = {"object_vertices": self.shape.vertices, "object_faces": self.shape.faces}
        return mesh | {"object_poses": self.poses, "object_holds": self.holds}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Any], t: Array, path: str | Path) -> "MovingObject | None":
        """Return what `arrays` wrote into the file at `path`, or None if it has no object."""
        if not arrays.keys() >= {"object_vertices", "object_faces", "object_poses"}:
            return None
        vertices, faces, poses = (arrays[f"object_{key}"] for key in ("vertices", "faces", "poses"))
        holds = arrays.get("object_holds", np.full((len(t), 2, 3), np.nan))
        is_whole = (
            (vertices.shape[1:], faces.shape[1:], poses.shape, holds.shape) == ((3,), (3,), (len(t), 7), (len(t), 2, 3))
            and faces.dtype.kind in "iu"
            and all(values.dtype.kind == "f" for values in (vertices, poses, holds))
            and 0 < len(faces) <= MAX_TRIANGLES
            and 0 <= faces.min() <= faces.max() < len(vertices)
            and np.isfinite(vertices).all()
            and np.isfinite(poses).all()
            and poses[:, 3:].any(axis=1).all()
        )
        shape = Shape(vertices.astype(float), faces.astype(np.intp)) if is_whole else None
        if shape is None or not shape.area_m2:
            raise InputError(f"{path}, at object_poses", "its object's arrays do not fit together", "Make it again.")
        return MovingObject(shape, t, poses.astype(float), holds.astype(float))
