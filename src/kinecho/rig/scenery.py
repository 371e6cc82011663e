"""What stands around a rig's robots, as shapes that an episode can carry for viewers."""

import json
from collections.abc import Iterator

import mujoco
import numpy as np

from kinecho.episodes.shapes import WORLD, Shape, geom_rgba, model_shapes, solid_shapes
from kinecho.kinematics.formats.assets import HIDDEN_GROUP
from kinecho.rig.contacts import fixtures
from kinecho.rig.rig import Rig
from kinecho.sim.scene import add_obstacle
from kinecho.sim.scenery.obstacles import drawn
from kinecho.sim.scenery.scenery import Scenery
from kinecho.sim.scenery.surfaces import coarsened, geom_surface
from kinecho.sim.tasks.building import add_task
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_FACES = 30_000
_FACES_A_MESH = (100, 2000)
"""A scene's meshes are coarsened to share this many triangles, each within these bounds."""
_PLANE_M = (4.0, 4.0, 0.002)
"""A plane is drawn as a box of this size, unless its file gives it edges."""


def describe_scenery(rig: Rig) -> str:
    """Return the text of `SCENERY_FILE`. A moving thing's shapes are in its own frame, and the rest in the world's."""
    spec = mujoco.MjSpec()
    for fixture in fixtures(rig.config, rig.assembly):
        add_obstacle(spec, fixture)
    if rig.task_layout is not None:
        add_task(spec, rig.task_layout)
    model = spec.compile()
    shapes = []
    for shape in model_shapes(model):
        is_loose = model.body(shape.frame).jntnum[0] > 0
        shapes.append(shape if is_loose else shape._replace(frame=WORLD))
    return json.dumps([*shapes, *_scene_shapes(rig.scenery)])


def _scene_shapes(scenery: Scenery) -> Iterator[Shape]:
    """Yield what MuJoCo draws. A body that has only collision shapes shows those."""
    model = scenery.model
    has_looks = np.isin(model.geom_bodyid, model.geom_bodyid[drawn(model)])
    shown = np.flatnonzero(drawn(model) | (~has_looks & (model.geom_group < HIDDEN_GROUP))).tolist()
    kinds = [mujoco.mjtGeom(model.geom_type[geom]).name for geom in shown]
    surfaces = ("mjGEOM_MESH", "mjGEOM_HFIELD")
    most_faces = int(np.clip(_FACES / max(sum(kind in surfaces for kind in kinds), 1), *_FACES_A_MESH))
    for geom, kind in zip(shown, kinds, strict=True):
        frame = model.body(model.body_weldid[model.geom_bodyid[geom]]).name
        placed = scenery.data.geom(geom)
        T_world_geom = Pose(rot.vec3(placed.xpos), rot.from_matrix(placed.xmat.reshape(3, 3)))
        T_frame_geom = scenery.start_poses.get(frame, Pose()).inverse() @ T_world_geom
        if kind in surfaces:
            own, faces, _ = coarsened(geom_surface(model, geom), most_faces)
            vertices = np.round(own @ rot.to_matrix(T_frame_geom.wxyz).T + T_frame_geom.xyz, 4)
            size = np.ptp(vertices, axis=0).tolist()
            yield Shape(frame, "mesh", size, Pose().flat(), geom_rgba(model, geom), vertices.tolist(), faces.tolist())
        elif kind == "mjGEOM_PLANE":
            size = 2.0 * model.geom_size[geom] * (1.0, 1.0, 0.0)
            T_frame_box = T_frame_geom @ Pose((0.0, 0.0, -0.5 * _PLANE_M[2]))
            yield Shape(
                frame, "box", np.where(size, size, _PLANE_M).tolist(), T_frame_box.flat(), geom_rgba(model, geom)
            )
        else:
            yield from solid_shapes(model, geom, frame, T_frame_geom)
