"""Reading a user's terrain: a mesh, an MJCF scene, or the `.npz` of a motion that carries one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, QhullError

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError
from kinecho.base.files import read_arrays
from kinecho.kinematics.collisions import FLOOR, Obstacle
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats.meshes import READERS, read_mesh
from kinecho.kinematics.formats.surface import joined
from kinecho.retarget.terrain import MAX_CORNERS, MAX_SOLIDS, Terrain
from kinecho.robots.shapes.enclose import box_corners
from kinecho.sim.scenery.obstacles import Survey
from kinecho.sim.scenery.reading import open_scene
from kinecho.sim.scenery.surfaces import triangle_areas
from kinecho.spatial import rotations as rot
from kinecho.spatial.vectors import unit

MAX_TRIANGLES = 200_000
_FARTHEST_M = 1e5
_WELD_M = 1e-5
"""Vertices this near each other are one."""
_CONVEX_SHARE = 0.995
"""A closed part that fills this much of its hull is taken as that hull."""
_TOP = 0.05
"""A face whose normal has this much of z is a top."""
_THINNEST_M = 0.02
"""What is put under a surface that has nothing beneath."""
_PLANE_HALF_M = 50.0
"""An MJCF plane that is not the floor reaches this far."""
_SIDES = 24
"""Of the polygons that stand for round shapes."""
_CURE = "Give a mesh (.obj, .stl, .ply, .dae, .glb), an MJCF scene (.xml), or a motion that carries a terrain (.npz)."


def read_terrain(path: str | Path) -> Terrain:
    """Read a terrain as convex solids. Of a scene, only what is fixed counts, and as MuJoCo's physics has it."""
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(path, "there is no such file", _CURE)
    if suffix == ".npz":
        terrain = Terrain.from_arrays(read_arrays(path, _CURE), path)
        if terrain is None:
            raise InputError(path, "it carries no terrain", _CURE)
        return Terrain(terrain.solids)
    if suffix not in (*READERS, ".xml", ".mjcf"):
        raise InputError(path, "this is no kind of terrain that kinecho reads", _CURE)
    solids: list[Array] = []
    corner_count = 0
    for corners in _mesh_solids(path) if suffix in READERS else _scene_solids(path):
        solids.append(corners)
        corner_count += len(corners)
        if len(solids) > MAX_SOLIDS or corner_count > MAX_CORNERS:
            cause = f"it makes over {MAX_SOLIDS:,} convex solids, or over {MAX_CORNERS:,} corners"
            raise InputError(path, cause, "Keep only what is near the person's path, or export a coarser mesh.")
    if not solids:
        raise InputError(path, "it holds nothing but a floor to stand on", "Leave out --terrain.")
    return Terrain(tuple(solids))


def _scene_solids(path: Path) -> Iterator[Array]:
    description = Description.read(path)
    open_scene(description)
    for name, file in description.mesh_files().items():
        if file is None:
            raise InputError(path, f"its mesh {name!r} is missing", "Put it where the scene says.")
    for obstacle in Survey(description.compiled()[1]).obstacles:
        R = rot.to_matrix(obstacle.T_base_shape.wxyz)
        centre = np.array(obstacle.T_base_shape.xyz)
        if obstacle.half_sizes != FLOOR.half_sizes:
            yield _own_corners(obstacle) @ R.T + centre
            continue
        top = centre + FLOOR.half_sizes[2] * R[:, 2]
        if R[2, 2] < 1.0 - 1e-9 or top[2] > _WELD_M:
            yield (box_corners(np.array([_PLANE_HALF_M, _PLANE_HALF_M, 0.5])) - (0.0, 0.0, 0.5)) @ R.T + top


def _own_corners(obstacle: Obstacle) -> Array:
    """Return points whose hull is an obstacle, or for a round one, lies just within it."""
    half_sizes = np.array(obstacle.half_sizes)
    if obstacle.solid == "hull":
        return _thickened(np.array(obstacle.vertices))
    if obstacle.solid is None and not obstacle.radius:
        return box_corners(half_sizes)
    around = np.linspace(0.0, 2.0 * np.pi, _SIDES, endpoint=False)
    rings = [(1.0, -1.0), (1.0, 1.0)]
    if obstacle.solid != "cylinder":
        rings = [(np.cos(tilt), np.sin(tilt)) for tilt in np.linspace(-np.pi / 2.0, np.pi / 2.0, _SIDES // 2 + 1)]
    points = np.array([(width * np.cos(angle), width * np.sin(angle), z) for width, z in rings for angle in around])
    points = np.unique(points.round(9), axis=0)
    if obstacle.solid:
        return np.asarray(points * half_sizes)
    return np.vstack([obstacle.radius * points[way * points[:, 2] >= 0.0] + way * half_sizes for way in (1.0, -1.0)])


def _mesh_solids(path: Path) -> Iterator[Array]:
    """Yield each convex part whole. Any other is cut into columns, one under each flat piece of its top."""
    vertices, faces, _ = joined(read_mesh(path))
    if len(faces) > MAX_TRIANGLES or np.abs(vertices).max() > _FARTHEST_M:
        cause = f"it has over {MAX_TRIANGLES:,} triangles, or reaches beyond {_FARTHEST_M:,.0f} units"
        raise InputError(path, cause, "Keep only what is near the person's path.")
    _, first, welded = np.unique((vertices / _WELD_M).round(), axis=0, return_index=True, return_inverse=True)
    vertices = vertices[first]
    faces = welded.ravel()[faces]
    for part in _joined_up(faces):
        triangles = vertices[faces[part]]
        corners = _thickened(vertices[np.unique(faces[part])])
        hull = ConvexHull(corners)
        signed_volume = np.linalg.det(triangles - corners.mean(axis=0)).sum() / 6.0
        if _CONVEX_SHARE * hull.volume < abs(signed_volume):
            yield corners[hull.vertices]
        else:
            yield from _columns(vertices, faces[part])


def _joined_up(items: Indices) -> list[Indices]:
    """Return the groups of rows that are linked by the numbers which they share."""
    count = len(items)
    links = np.unique(items, return_inverse=True)[1].ravel() + count
    size = int(links.max()) + 1
    graph = coo_array((np.ones(len(links)), (np.arange(count).repeat(items.shape[1]), links)), shape=(size, size))
    labels = connected_components(graph, directed=False)[1][:count]
    order = np.argsort(labels, kind="stable")
    return list(np.split(order, np.flatnonzero(np.diff(labels[order])) + 1))


def _columns(vertices: Array, faces: Indices) -> Iterator[Array]:
    """Yield a solid from each flat piece of a part's top, down to its underside or else the floor."""
    triangles = vertices[faces]
    normals = unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    areas = triangle_areas(triangles)
    if (areas * normals[:, 2] * (triangles[:, :, 2].mean(axis=1) - min(triangles[..., 2].min(), 0.0))).sum() < 0.0:
        normals = -normals  # It is inside out.
    tops = np.flatnonzero((normals[:, 2] > _TOP) & (triangles[..., 2].max(axis=1) > _WELD_M) & (areas > _WELD_M**2))
    if not len(tops):
        return
    undersides = triangles[normals[:, 2] < -_TOP]
    planes = np.column_stack([normals[tops], (normals[tops] * triangles[tops, 0]).sum(axis=1)])
    plane_numbers = np.unique(planes.round(4) + 0.0, axis=0, return_inverse=True)[1].reshape(-1, 1)
    for piece in _joined_up(plane_numbers * len(vertices) + faces[tops]):
        members = tops[piece]
        outline = vertices[np.unique(faces[members])]
        hull = ConvexHull(outline[:, :2], qhull_options="QJ")
        is_convex = (areas * normals[:, 2])[members].sum() > _CONVEX_SHARE * hull.volume
        for top in [outline[hull.vertices]] if is_convex else triangles[members]:
            bottom = top.copy()
            bottom[:, 2] = min(_underside(undersides, top.mean(axis=0)), top[:, 2].min() - _THINNEST_M)
            yield _thickened(np.vstack([top, bottom]))


def _underside(triangles: Array, point: Array) -> float:
    """Return the height of the highest of these triangles that is beneath a point, or else zero."""
    x, y = np.moveaxis(triangles[..., :2] - point[:2], 2, 0)
    shares = np.roll(x, -1, axis=1) * np.roll(y, -2, axis=1) - np.roll(x, -2, axis=1) * np.roll(y, -1, axis=1)
    shares /= shares.sum(axis=1, keepdims=True)
    heights = (shares * triangles[..., 2]).sum(axis=1)
    return float(heights[(shares >= -1e-9).all(axis=1) & (heights < point[2])].max(initial=0.0))


def _thickened(corners: Array) -> Array:
    """Return the corners, with more if that is what it takes to give them a volume."""
    try:
        ConvexHull(corners)
    except QhullError:
        skin = np.array([(0.0, 0.0, 0.0), (0.0, 0.0, -_THINNEST_M), (1e-3, 0.0, -1e-3), (0.0, 1e-3, -1e-3)])
        return np.asarray((corners[:, None] + skin).reshape(-1, 3))
    return corners
