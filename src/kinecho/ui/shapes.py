"""A MuJoCo model's shapes as triangle meshes, so that a browser can draw them with no GL on this side."""

import mujoco
import numpy as np
import trimesh

Colour = tuple[int, int, int]
HIDDEN_GROUP = 5
"""Shapes in this MuJoCo group are not drawn."""


def geom_colour(model: mujoco.MjModel, index: int) -> Colour:
    """Return a shape's colour, from its material if it has one."""
    material = model.geom_matid[index]
    red, green, blue = (255 * (model.mat_rgba[material] if material >= 0 else model.geom_rgba[index])[:3]).tolist()
    return int(red), int(green), int(blue)


def geom_kind(model: mujoco.MjModel, index: int) -> str:
    """Return MuJoCo's name for a shape's type, such as BOX."""
    return str(mujoco.mjtGeom(model.geom_type[index]).name.removeprefix("mjGEOM_"))


def geom_mesh(model: mujoco.MjModel, index: int) -> trimesh.Trimesh | None:
    """Return a shape's triangles in its own frame, or None for a type that is not drawn."""
    size = model.geom_size[index]
    kind = geom_kind(model, index)
    if kind == "MESH":
        at = model.geom_dataid[index]
        vertices = model.mesh_vert[model.mesh_vertadr[at] :][: model.mesh_vertnum[at]]
        return trimesh.Trimesh(vertices, model.mesh_face[model.mesh_faceadr[at] :][: model.mesh_facenum[at]])
    if kind == "CAPSULE":
        return trimesh.creation.capsule(2 * size[1], size[0], count=(10, 10))
    if kind in ("SPHERE", "ELLIPSOID"):
        return trimesh.creation.icosphere(2).apply_scale(size if kind == "ELLIPSOID" else size[0])
    if kind == "BOX":
        return sharp(trimesh.creation.box(2 * size))
    return sharp(trimesh.creation.cylinder(size[0], 2 * size[1], sections=32)) if kind == "CYLINDER" else None


def sharp(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """Return a copy whose faces share no vertex, so that its edges are drawn sharp."""
    corners = np.reshape(mesh.triangles, (-1, 3))
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)
