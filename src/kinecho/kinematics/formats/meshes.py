"""Reading mesh files. MuJoCo reads the plainest ones itself, and is given the triangles of the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import mujoco
import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.files import read_bytes, read_text
from kinecho.kinematics.formats.collada import read_collada
from kinecho.kinematics.formats.surface import MAX_MESH_BYTES, MAX_TRIANGLES, Rgba, Surface, joined

_STL_HEADER_BYTES = 84
_STL_TRIANGLE_BYTES = 50
_MUJOCO_STL_TRIANGLES = 200_000
"""MuJoCo refuses an STL file with more."""
_THINNEST = 1e-3
"""A flat mesh is given a thickness of this share of its length, since MuJoCo takes only solids."""
_CURE = "Copy or export it again. If it is a robot's and you delete it, an estimate of its shape stands in."


def read_mesh(path: Path) -> list[Surface]:
    """Return a mesh's surfaces, one for each colour. They are shared, so change only copies."""
    status = path.stat()
    return _read(path, status.st_mtime_ns, status.st_size)


def is_native(path: Path) -> bool:
    """Say whether MuJoCo's own reader should be given this file. It is quicker, and keeps what it has read."""
    size = path.stat().st_size
    if path.suffix.lower() != ".stl":
        return path.suffix.lower() in (".obj", ".msh") and size <= MAX_MESH_BYTES
    with path.open("rb") as file:
        count = _stated_triangles(file.read(_STL_HEADER_BYTES))
    return 0 < count <= _MUJOCO_STL_TRIANGLES and size == _STL_HEADER_BYTES + count * _STL_TRIANGLE_BYTES


def fill_mesh(mesh: mujoco.MjsMesh, surface: Surface) -> None:
    """Give one of MuJoCo's meshes these triangles in place of its file."""
    centred = surface.vertices - surface.vertices.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T
    thickness, _, length = np.ptp(centred @ axes.T, axis=0)
    if thickness < _THINNEST * length:
        back = Surface(surface.vertices - _THINNEST * length * axes[0], surface.faces[:, ::-1])
        surface = joined([surface, back])
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    mesh.file = ""
    mesh.content_type = ""
    mesh.uservert = surface.vertices.ravel().tolist()
    mesh.userface = surface.faces.ravel().tolist()


@lru_cache(maxsize=128)
def _read(path: Path, _changed_ns: int, size: int) -> list[Surface]:
    if size < 1024 and read_bytes(path, max_bytes=1024).startswith(b"version https://git-lfs"):
        raise InputError(path, "this is only Git LFS's pointer to a mesh", "Run `git lfs pull` in its repository.")
    by_colour = defaultdict(list)
    count = 0
    try:
        for surface in READERS[path.suffix.lower()](path):
            count += len(surface.faces)
            if count > MAX_TRIANGLES:
                raise InputError(path, f"it has over {MAX_TRIANGLES:,} triangles", "Export a coarser mesh.")
            if not np.isfinite(surface.vertices).all():
                raise InputError(path, "some of its vertices are not finite numbers", _CURE)
            if len(surface.faces) and surface.area > 0.0:
                by_colour[surface.rgba].append(surface)
    except InputError:
        raise
    except Exception as error:  # The libraries fail on a damaged file in every way that Python has.
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(path, f"this mesh is damaged or cut short ({detail})", _CURE) from None
    if not by_colour:
        raise InputError(path, "this mesh has no triangles, and may be cut short", _CURE)
    return [joined(surfaces) for surfaces in by_colour.values()]


def _stated_triangles(content: bytes) -> int:
    return int.from_bytes(content[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")


def _read_stl(path: Path) -> Iterator[Surface]:
    """Many binary files begin with `solid`, as text files do, and some have bytes to spare at their end."""
    content = read_bytes(path, max_bytes=MAX_MESH_BYTES)
    size = _STL_HEADER_BYTES + _stated_triangles(content) * _STL_TRIANGLE_BYTES
    if len(content) >= size:
        return _through_trimesh(path, content[:size])
    if b"facet" not in content[:1000].replace(b"\0", b"").lower():
        raise InputError(path, "this mesh is cut short, or is not an STL file", _CURE)
    return _read_as_text(path)


def _read_as_text(path: Path) -> Iterator[Surface]:
    return _through_trimesh(path, read_text(path, max_bytes=MAX_MESH_BYTES).encode())


def _read_as_bytes(path: Path) -> Iterator[Surface]:
    return _through_trimesh(path, read_bytes(path, max_bytes=MAX_MESH_BYTES))


def _read_msh(path: Path) -> Iterator[Surface]:
    """Only MuJoCo reads its own format, so it has refused this file already."""
    raise InputError(path, "MuJoCo cannot read this mesh", _CURE)


def _through_trimesh(path: Path, content: bytes) -> Iterator[Surface]:
    import trimesh

    beside = trimesh.resolvers.FilePathResolver(path)
    scene = trimesh.load_scene(BytesIO(content), file_type=path.suffix.lower()[1:], resolver=beside, process=False)
    for node in scene.graph.nodes_geometry:
        T_mesh_part, name = scene.graph[node]
        part = scene.geometry[name]
        if isinstance(part, trimesh.Trimesh):
            if np.isfinite(part.vertices).all():
                part.merge_vertices(merge_tex=True, merge_norm=True)
            faces = part.faces[:, :: -1 if np.linalg.det(T_mesh_part) < 0.0 else 1]
            yield Surface(trimesh.transform_points(part.vertices, T_mesh_part), np.array(faces), _colour(part.visual))


def _colour(visual: object) -> Rgba | None:
    """Return the colour of a part's material, unless that is a picture."""
    material = getattr(visual, "material", None)
    if material is None or getattr(material, "image", None) or getattr(material, "baseColorTexture", None):
        return None
    return (*(material.main_color[:3] / 255.0).tolist(), 1.0)


READERS: dict[str, Callable[[Path], Iterator[Surface]]] = {
    ".stl": _read_stl,
    ".obj": _read_as_text,
    ".dae": read_collada,
    ".glb": _read_as_bytes,
    ".gltf": _read_as_text,
    ".ply": _read_as_bytes,
    ".msh": _read_msh,
}
"""By suffix, in lower case."""
