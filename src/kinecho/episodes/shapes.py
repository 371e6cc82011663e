"""What viewers draw on an episode's frames: solid shapes for Foxglove, and dots on the same shapes for Rerun.

Rerun's loader draws no scene. It would draw a URDF, but only from a ROS message, which would stop every program that
reads an episode with a protobuf decoder alone. To keep the file small, robots' meshes are left out.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import mujoco
import numpy as np
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.SceneUpdate_pb2 import SceneUpdate

from kinecho.base.arrays import Array
from kinecho.kinematics.formats.assets import HIDDEN_GROUP
from kinecho.robots.assembly import Assembly
from kinecho.robots.shapes.bones import add_bones
from kinecho.sim.scenery.surfaces import sample_triangles
from kinecho.spatial.poses import Pose

SCENERY_FILE = "scenery.json"
"""Among an episode's files: the shapes of what stands around the robots, and of the loose objects."""
WORLD = "world"
_LISTS = {"box": "cubes", "cylinder": "cylinders", "sphere": "spheres"}
_DOT = np.dtype([*((axis, "<f4") for axis in "xyz"), *((part, "u1") for part in ("red", "green", "blue", "alpha"))])
_DOTS_A_SHAPE = 300
_DOTS_A_FRAME = 30_000
_LEAST_GAP_M = 0.009


class Shape(NamedTuple):
    """A solid that is fixed to a frame."""

    frame: str
    kind: str
    """`box`, `sphere`, `cylinder` along z, or `mesh`."""
    size: Sequence[float]
    """From side to side, along each axis."""
    xyz_wxyz: Sequence[float]
    rgba: Sequence[float]
    vertices: Sequence[Sequence[float]] = ()
    faces: Sequence[Sequence[int]] = ()
    """A mesh's. Its vertices are in the frame itself."""


def model_shapes(model: mujoco.MjModel, prefix: str = "") -> Iterator[Shape]:
    """Yield each body's shapes in its own frame."""
    for geom in map(model.geom, range(model.ngeom)):
        if geom.group[0] < HIDDEN_GROUP:
            pose = Pose.from_flat([*geom.pos.tolist(), *geom.quat.tolist()])
            yield from solid_shapes(model, geom.id, prefix + model.body(geom.bodyid[0]).name, pose)


def solid_shapes(model: mujoco.MjModel, geom: int, frame: str, T_frame_geom: Pose) -> Iterator[Shape]:
    """Yield one of MuJoCo's shapes, unless it is a mesh or has no volume. A capsule is a cylinder and two spheres."""
    rgba = geom_rgba(model, geom)
    kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
    x, y, z = (2 * model.geom_size[geom]).tolist()
    if kind in ("box", "ellipsoid"):
        yield Shape(frame, "box" if kind == "box" else "sphere", (x, y, z), T_frame_geom.flat(), rgba)
    if kind in ("cylinder", "capsule"):
        yield Shape(frame, "cylinder", (x, x, y), T_frame_geom.flat(), rgba)
    sphere_centres = {"sphere": [0.0], "capsule": [-0.5 * y, 0.5 * y]}
    for along_z in sphere_centres.get(kind, []):
        centre = (T_frame_geom @ Pose((0.0, 0.0, along_z))).xyz
        yield Shape(frame, "sphere", (x, x, x), Pose(centre).flat(), rgba)


def geom_rgba(model: mujoco.MjModel, geom: int) -> list[float]:
    """Return a shape's colour: its material's, if it has one."""
    material = model.geom_matid[geom]
    return list((model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]).tolist())


@lru_cache(maxsize=1)
def drawings(assembly: Assembly, scenery: str) -> tuple[SceneUpdate, list[PointCloud]]:
    """Return a scene, and a cloud for each frame. They have no times yet, and are shared: change only copies."""
    frames = rig_shapes(assembly, scenery)
    return _scene(frames), [_cloud(frame, shapes) for frame, shapes in frames.items()]


def rig_shapes(assembly: Assembly, scenery: str) -> dict[str, list[Shape]]:
    """Return the shapes on each frame. `scenery` is the text of `SCENERY_FILE`."""
    shapes = [Shape(*row) for row in json.loads(scenery)]
    for name, part in assembly.parts.items():
        spec = part.model.description.spec(meshes=False)
        add_bones(spec)
        shapes += model_shapes(spec.compile(), f"{name}/")
    frames = defaultdict(list)
    for shape in shapes:
        frames[shape.frame].append(shape)
    return frames


def _scene(frames: dict[str, list[Shape]]) -> SceneUpdate:
    scene = SceneUpdate()
    for frame, shapes in frames.items():
        entity = scene.entities.add(id=frame, frame_id=frame, frame_locked=True)
        for _, kind, size, flat, rgba, vertices, faces in shapes:
            pose = {"position": _named("xyz", flat[:3]), "orientation": _named("wxyz", flat[3:])}
            if kind == "mesh":
                points = [_named("xyz", vertex) for vertex in vertices]
                entity.triangles.add(pose=pose, points=points, indices=chain(*faces), color=_named("rgba", rgba))
                continue
            added = getattr(entity, _LISTS[kind]).add(pose=pose, size=_named("xyz", size), color=_named("rgba", rgba))
            if kind == "cylinder":
                added.top_scale = 1.0
                added.bottom_scale = 1.0
    return scene


def _cloud(frame: str, shapes: list[Shape]) -> PointCloud:
    dots = []
    for shape in shapes:
        T = Pose.from_flat(shape.xyz_wxyz).matrix()
        own = _surface(shape, min(_DOTS_A_SHAPE, _DOTS_A_FRAME / len(shapes)))
        points = np.round((own @ T[:3, :3].T + T[:3, 3]) * 1024) / 1024  # Such floats compress well.
        colour = [min(max(round(255 * share), 0), 255) for share in shape.rgba]
        dots += [(*point, *colour) for point in points.tolist()]
    cloud = PointCloud(frame_id=frame, point_stride=_DOT.itemsize, data=np.array(dots, _DOT).tobytes())
    cloud.pose.orientation.w = 1.0
    for name, (kind, offset, *_) in (_DOT.fields or {}).items():
        cloud.fields.add(name=name, offset=offset, type=kind.name.upper())
    return cloud


def _surface(shape: Shape, dots: float) -> Array:
    """Return the outer points of a lattice that fills the shape's box, drawn in to the shape if it is round."""
    if shape.kind == "mesh":
        triangles = np.array(shape.vertices)[np.array(shape.faces)]
        return sample_triangles(triangles, math.ceil(dots), np.random.default_rng(0))
    size = np.array(shape.size)
    gap_m = max(math.sqrt(2.0 * size @ np.roll(size, 1) / dots), size.max() / 60, _LEAST_GAP_M)
    axes = [np.linspace(-1.0, 1.0, max(round(length / gap_m), 1) + 1) for length in size]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    curved = {"box": 0, "cylinder": 2, "sphere": 3}[shape.kind]
    points = points[np.abs(points[:, : curved or 3]).max(axis=1) == 1.0]
    points[:, :curved] /= np.linalg.norm(points[:, :curved], axis=1, keepdims=True)
    return np.asarray(0.5 * size * points)


def _named(letters: str, values: Sequence[float]) -> dict[str, float]:
    return {letter: round(value, 5) for letter, value in zip(letters, values, strict=True)}
