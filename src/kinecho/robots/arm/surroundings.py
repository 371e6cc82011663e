"""What the robot in an arm's file stands on: a floor or a table."""

from collections.abc import Collection
from dataclasses import dataclass

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.shapes.bones import own_shapes
from kinecho.robots.shapes.capsules import shape_corners
from kinecho.robots.shapes.enclose import box_corners

_STANDING_M = 0.03
"""A robot stands on a surface that is this near its origin."""
_SUNK_M = 0.15
"""A base's rough shapes may reach this far below what it stands on."""
_TABLE_M = 0.3
"""A table's top is at least this long and wide."""


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Places are in the file's frame."""

    ground_m: float
    """The height of what the robot stands on."""
    ground: str
    """The name of that, or nothing if the file has no such shape."""


def find_surroundings(model: Model, arm_joints: Collection[str]) -> Surroundings:
    """Find what the robot stands on. The robot is each tree of links that holds one of these joints."""
    compiled = model.description.compiled()[1]
    data = mujoco.MjData(compiled)
    mujoco.mj_kinematics(compiled, data)
    links = [compiled.body(body).name for body in range(compiled.nbody)]
    in_arm = np.array([not set(arm_joints).isdisjoint(model.joints_to(link)) for link in links])
    in_robot = np.isin(compiled.body_rootid, compiled.body_rootid[in_arm])
    carrying = [geom for body in np.flatnonzero(in_robot & ~in_arm).tolist() for geom in own_shapes(compiled, body)]
    origins = data.xpos[np.unique(compiled.body_rootid[in_arm])]
    bottom_m = min([origins[:, 2].min(), *(_corners(compiled, data, geom)[:, 2].min() for geom in carrying)])

    is_solid = (compiled.geom_contype | compiled.geom_conaffinity).astype(bool)
    is_fixed = compiled.body_mocapid[compiled.body_rootid[compiled.geom_bodyid]] < 0
    solids = np.flatnonzero(is_solid & is_fixed & ~in_robot[compiled.geom_bodyid]).tolist()
    surfaces = [(top, geom) for geom in solids if (top := _top_under(compiled, data, geom, origins)) is not None]
    highest_m = min(origins[:, 2].min() + _STANDING_M, bottom_m + _SUNK_M)
    surfaces = [(top, geom) for top, geom in surfaces if top < highest_m]
    if surfaces:
        ground_m, geom = max(surfaces)
        ground = _name(compiled, geom)
    else:
        ground_m = bottom_m if bottom_m < -_SUNK_M else 0.0
        ground = ""
    return Surroundings(float(ground_m), ground)


def _is_plane(compiled: mujoco.MjModel, geom: int) -> bool:
    return bool(compiled.geom_type[geom] <= int(mujoco.mjtGeom.mjGEOM_HFIELD))


def _top_under(compiled: mujoco.MjModel, data: mujoco.MjData, geom: int, origins: Array) -> float | None:
    """Return the height of a level plane, or of a table that is below or beside the robots. Other shapes have none."""
    if _is_plane(compiled, geom):
        return float(data.geom_xpos[geom, 2]) if data.geom_xmat[geom, 8] > 0.999 else None
    corners = _corners(compiled, data, geom)
    low = corners.min(axis=0)
    high = corners.max(axis=0)
    outside_m = np.maximum(low - origins, origins - high)[:, :2].max()
    return float(high[2]) if (high - low)[:2].min() > _TABLE_M > outside_m else None


def _name(compiled: mujoco.MjModel, geom: int) -> str:
    body = compiled.geom_bodyid[geom]
    return str(compiled.geom(geom).name or (compiled.body(body).name if body else "shape"))


def _corners(compiled: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Array:
    """Return points whose hull holds a shape, in the file's frame."""
    if compiled.geom_type[geom] == int(mujoco.mjtGeom.mjGEOM_MESH):
        points = shape_corners(compiled, geom)[0]
    else:
        points = compiled.geom_aabb[geom, :3] + box_corners(compiled.geom_aabb[geom, 3:])
    return np.asarray(points @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])
