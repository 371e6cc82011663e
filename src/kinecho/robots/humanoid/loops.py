"""A robot's closed chains."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.hand.hand_map import LinkPoint
from kinecho.spatial import rotations as rot

_WELDED_POINTS = [rot.ZERO, (0.02, 0.0, 0.0), (0.0, 0.02, 0.0)]
"""Two frames are one if they have these in common."""


class Loop(NamedTuple):
    """Two points that a closed chain holds together."""

    a: LinkPoint
    b: LinkPoint


def find_loops(compiled: mujoco.MjModel) -> list[Loop]:
    """Return the closed chains that a robot's file declares: one for a `connect`, and three for a `weld` in itself."""
    loops = []
    for e in np.flatnonzero(compiled.eq_active0).tolist():
        is_weld = int(compiled.eq_type[e]) == int(mujoco.mjtEq.mjEQ_WELD)
        if not is_weld and int(compiled.eq_type[e]) != int(mujoco.mjtEq.mjEQ_CONNECT):
            continue
        a, b = _ends(compiled, e, is_weld)
        if is_weld and compiled.body_rootid[a.body] != compiled.body_rootid[b.body]:  # It holds the robot in place.
            continue
        for offset in _WELDED_POINTS if is_weld else [rot.ZERO]:
            ends = (LinkPoint(link=compiled.body(end.body).name, xyz=end.point(offset)) for end in (a, b))
            loops.append(Loop(*ends))
    return loops


class _End(NamedTuple):
    """A frame on a body, which a constraint holds to another."""

    body: int
    xyz: Array
    wxyz: Array

    def point(self, offset: rot.Vec3) -> rot.Vec3:
        from scipy.spatial.transform import Rotation

        return rot.vec3(self.xyz + Rotation.from_quat(self.wxyz, scalar_first=True).apply(offset))


def _ends(compiled: mujoco.MjModel, e: int, is_weld: bool) -> list[_End]:
    ids = compiled.eq_obj1id[e], compiled.eq_obj2id[e]
    if int(compiled.eq_objtype[e]) == int(mujoco.mjtObj.mjOBJ_SITE):
        return [_End(compiled.site_bodyid[site], compiled.site_pos[site], compiled.site_quat[site]) for site in ids]
    data = compiled.eq_data[e]
    unturned = np.array([1.0, 0.0, 0.0, 0.0])
    if is_weld:  # MuJoCo keeps a weld's point on the second body first.
        return [_End(ids[0], data[3:6], data[6:10]), _End(ids[1], data[:3], unturned)]
    return [_End(ids[0], data[:3], unturned), _End(ids[1], data[3:6], unturned)]


def loop_gaps(model: Model, loops: Sequence[Loop], q: Array) -> Array:
    """Return the vector across each loop, as (loops, 3)."""
    ends = [end for loop in loops for end in loop]
    poses = model.link_poses(q, [end.link for end in ends])
    points = np.array([T @ (*end.xyz, 1.0) for T, end in zip(poses, ends, strict=True)]).reshape(-1, 2, 3)
    return np.array(points[:, 0] - points[:, 1])


def joints_in(model: Model, loop: Loop) -> set[str]:
    """Return the joints that lie around a closed chain."""
    return set(model.joints_to(loop.a.link)) ^ set(model.joints_to(loop.b.link))
