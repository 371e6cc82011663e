"""The meshes of the plain shapes. Each reaches from -1 to 1, along every axis."""

import numpy as np
from numpy.typing import ArrayLike

from kinecho.kinematics.formats.surface import Surface


def sharp(mesh: Surface) -> Surface:
    """Return a copy whose faces share no vertex, so that its edges are drawn sharp."""
    corners = mesh.vertices[mesh.faces].reshape(-1, 3)
    return Surface(corners, np.arange(len(corners)).reshape(-1, 3))


def _revolved(outline: ArrayLike, sections: int, first_rad: float = 0.0) -> Surface:
    """Turn points of radius and height about z, from the bottom up. A point that is given twice makes a sharp edge."""
    radii, heights = np.array(outline, float).T[..., None]
    angles = first_rad + np.linspace(0.0, 2.0 * np.pi, sections, endpoint=False)
    vertices = np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), axis=2)
    here = np.arange(len(radii) * sections).reshape(-1, sections)
    beside = np.roll(here, -1, axis=1)
    faces = np.stack([here[:-1], beside[:-1], beside[1:], here[:-1], beside[1:], here[1:]], axis=2).reshape(-1, 3)
    a, b, c = vertices.reshape(-1, 3)[faces.T]
    has_area = np.linalg.norm(np.cross(b - a, c - a), axis=1) > 1e-9
    return Surface(vertices.reshape(-1, 3), faces[has_area])


def _ball(sections: int) -> Surface:
    angles = np.linspace(0.0, np.pi, sections // 2 + 1)
    return _revolved(np.c_[np.sin(angles), -np.cos(angles)], sections)


_ROD = np.array([(0, -1), (1, -1), (1, -1), (1, 1), (1, 1), (0, 1)])
SHAPES = {
    "ball": _ball(20),
    "rod": _revolved(_ROD, 24),
    "box": sharp(_revolved(_ROD * (np.sqrt(2.0), 1.0), 4, np.pi / 4.0)),
    "cone": _revolved([(0, -1), (1, -1), (1, -1), (0, 1)], 24),
}
COARSE = {"coarse ball": _ball(10), "coarse rod": _revolved(_ROD, 10)}
