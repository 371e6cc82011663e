"""A MuJoCo model's shapes as triangle meshes, so that a browser can draw them with no GL on this side."""

from collections import defaultdict

import mujoco
import numpy as np
import trimesh

from kinecho.spatial.poses import Pose

Colour = tuple[int, int, int]


def body_meshes(model: mujoco.MjModel) -> dict[tuple[int, Colour], trimesh.Trimesh]:
    """Return one mesh for each body and colour, in the body's frame."""
    pieces = defaultdict(list)
    for index in range(model.ngeom):
        geom = model.geom(index)
        if geom.group[0] < 5 and (mesh := _mesh(model, index)) is not None:
            mesh.apply_transform(Pose.from_flat([*geom.pos, *geom.quat]).matrix())
            red, green, blue = (255 * (model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba)[:3]).tolist()
            pieces[int(geom.bodyid[0]), (int(red), int(green), int(blue))].append(mesh)
    return {key: trimesh.util.concatenate(meshes) for key, meshes in pieces.items()}


def _mesh(model: mujoco.MjModel, index: int) -> trimesh.Trimesh | None:
    size, kind = model.geom_size[index], mujoco.mjtGeom(model.geom_type[index]).name.removeprefix("mjGEOM_")
    if kind == "MESH":
        at = model.geom_dataid[index]
        vertices = model.mesh_vert[model.mesh_vertadr[at] :][: model.mesh_vertnum[at]]
        return trimesh.Trimesh(vertices, model.mesh_face[model.mesh_faceadr[at] :][: model.mesh_facenum[at]])
    if kind == "CAPSULE":
        return trimesh.creation.capsule(2 * size[1], size[0], count=(10, 10))
    if kind in ("SPHERE", "ELLIPSOID"):
        return trimesh.creation.icosphere(2).apply_scale(size if kind == "ELLIPSOID" else size[0])
    if kind == "BOX":
        mesh = trimesh.creation.box(2 * size)
    elif kind == "CYLINDER":
        mesh = trimesh.creation.cylinder(size[0], 2 * size[1], sections=32)
    else:
        return None
    corners = np.reshape(mesh.triangles, (-1, 3))  # Faces that share no vertex keep their edges sharp.
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)
