"""Cutting a jaw's mesh into convex pieces.

A mesh collides as its convex hull. That of a jaw which is one part with its mount fills the very gap in which it grips.
"""

from itertools import pairwise

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.gripper.model import Gripper
from kinecho.robots.gripper.surfaces import triangles
from kinecho.spatial.poses import Pose

_SLAB_M = 0.008
_MOST_SLABS = 24
_FILLS_M = 0.001
"""A piece's hull may stand this far out from the jaw's inner face."""
_BEHIND_M = 0.03
"""A shape that ends this far behind the pads, such as the motor's case, is no part of a jaw."""
_HALF_TURN = Pose(wxyz=(0.0, 0.0, 0.0, 1.0))


def jaw_frames(model: Model, gripper: Gripper) -> dict[str, Array]:
    """Return `T_link_pad` for each link that is rigid with a pad. Its z points along the jaw, and its y inward."""
    q = model.q0.copy()
    q[model.joint(gripper.motor).slot] = gripper.shut
    T_model_grasp = model.pose(q, gripper.base) @ gripper.grasp_pose()
    frames = {}
    for pad, turn in zip(gripper.pads, (Pose(), _HALF_TURN), strict=True):
        node = model.link(pad.link)[0]
        for link in (link for link in model.centres_of_mass if model.link(link)[0] == node and link != "world"):
            frames[link] = (model.pose(q, link).inverse() @ T_model_grasp @ turn).matrix()
    return frames


def convex_pieces(compiled: mujoco.MjModel, geom: int, T_link_pad: Array) -> list[Array]:
    """Return the corners of each piece, in the link's frame, or none if the shape's own hull will do."""
    inward, along, pad = T_link_pad[:3, 1:].T
    faces = triangles(compiled, geom)
    heights = faces @ along
    if heights.max() < pad @ along - _BEHIND_M:
        return []
    count = min(int(np.ceil(np.ptp(heights) / _SLAB_M)), _MOST_SLABS)
    cuts = np.linspace(heights.min(), heights.max(), count + 1)
    sections = [_section(faces, heights, level) for level in cuts]
    corners = faces.reshape(-1, 3)
    corners = corners[np.unique(corners @ (1.0, np.e, np.pi), return_index=True)[1]]  # Faces share their corners.
    slab_of = np.digitize(corners @ along, cuts[1:-1])
    pieces: list[list[Array]] = []
    for index, ends in enumerate(pairwise(sections)):
        slab = _hull(np.vstack([corners[slab_of == index], *ends]))
        if not len(slab):
            continue
        if pieces and _fills_m([*pieces[-1], slab], along, inward) < _FILLS_M:
            pieces[-1].append(slab)
        else:
            pieces.append([slab])
    return [_hull(np.vstack(piece)) for piece in pieces] if len(pieces) > 1 else []


def _section(faces: Array, heights: Array, level: float) -> Array:
    """Return the points at which the faces' edges pass through a plane."""
    above = heights > level
    face, start = np.nonzero(above & ~np.roll(above, -1, axis=1))
    end = (start + 1) % 3
    share = (level - heights[face, start]) / (heights[face, end] - heights[face, start])
    return np.asarray(faces[face, start] + share[:, None] * (faces[face, end] - faces[face, start]))


def _hull(points: Array) -> Array:
    """Return the corners of the hull, or none if the points enclose nothing."""
    from scipy.spatial import ConvexHull

    if len(points) < 4 or np.linalg.matrix_rank(points - points[0], tol=1e-5) < 3:
        return points[:0]
    return np.asarray(points[ConvexHull(points, qhull_options="QJ").vertices])


def _fills_m(slabs: list[Array], along: Array, inward: Array) -> float:
    """Return how far one hull around these slabs would stand out from the inner face of any of them."""
    from scipy.spatial import ConvexHull

    outlines = [slab @ np.column_stack([along, inward]) for slab in slabs]
    sides = ConvexHull(np.vstack(outlines), qhull_options="QJ").equations
    sides = sides[sides[:, 1] > 1e-3]
    fills_m = []
    for outline in outlines:
        own = ConvexHull(outline, qhull_options="QJ").equations
        middle = (outline[:, 0].min() + outline[:, 0].max()) / 2.0
        fills_m.append(_face_at(sides, middle) - _face_at(own[own[:, 1] > 1e-3], middle))
    return max(fills_m)


def _face_at(sides: Array, height: float) -> float:
    """Return how far inward a convex outline reaches at one height. Its inner `sides` are `a h + b y + c = 0`."""
    return float((-(sides[:, 0] * height + sides[:, 2]) / sides[:, 1]).min())
