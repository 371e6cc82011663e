"""The triangles of a compiled scene's meshes and height fields."""

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.formats.surface import Surface


def geom_surface(model: mujoco.MjModel, geom: int) -> Surface:
    """Return the triangles of a mesh, or of the top of a height field, in the shape's own frame."""
    asset = int(model.geom_dataid[geom])
    if model.geom_type[geom] == int(mujoco.mjtGeom.mjGEOM_MESH):
        vertices = model.mesh_vert[model.mesh_vertadr[asset] :][: model.mesh_vertnum[asset]]
        faces = model.mesh_face[model.mesh_faceadr[asset] :][: model.mesh_facenum[asset]]
        return Surface(np.array(vertices, float), np.array(faces, np.intp))
    grid = field_grid(model, asset)
    numbers = np.arange(grid.size // 3).reshape(grid.shape[:2])
    cells = np.stack([numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1]], axis=-1)
    return Surface(grid.reshape(-1, 3), cells[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def field_grid(model: mujoco.MjModel, field: int) -> Array:
    """Return a height field's points in its shape's frame, as (rows, columns, 3)."""
    half_x, half_y, height, _ = model.hfield_size[field]
    rows = model.hfield_nrow[field]
    columns = model.hfield_ncol[field]
    shares = model.hfield_data[model.hfield_adr[field] :][: rows * columns].reshape(rows, columns)
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    return np.stack([x, y, height * shares], axis=-1)


def coarsened(surface: Surface, most_faces: int) -> Surface:
    """Merge the vertices in each cell of a grid, whose cells grow until the triangles are few enough."""
    cell_m = np.ptp(surface.vertices, axis=0).max() / most_faces
    coarse = surface
    while len(coarse.faces) > most_faces:
        cells = np.floor(coarse.vertices / cell_m).astype(np.int64)
        _, first, merged = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        faces = merged.ravel()[coarse.faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        coarse = Surface(coarse.vertices[first], faces[np.unique(np.sort(faces), axis=0, return_index=True)[1]])
        cell_m *= 1.5
    used, faces = np.unique(coarse.faces, return_inverse=True)
    return Surface(coarse.vertices[used], faces.reshape(-1, 3))


def triangle_areas(triangles: Array) -> Array:
    """Return the area of each of (n, 3, 3) triangles. None is quite zero."""
    edges = triangles[:, 1:] - triangles[:, :1]
    return np.asarray(0.5 * np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) + 1e-18)


def sample_triangles(triangles: Array, count: int, rng: np.random.Generator) -> Array:
    """Return points that are spread evenly over (n, 3, 3) triangles."""
    areas = triangle_areas(triangles)
    chosen = triangles[rng.choice(len(triangles), count, p=areas / areas.sum())]
    return np.asarray(np.einsum("nk,nkj->nj", rng.dirichlet(np.ones(3), count), chosen))
