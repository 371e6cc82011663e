"""A robot's closed chains."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.hand.hand_map import LinkPoint
from kinecho.spatial import rotations as rot


class Loop(NamedTuple):
    """Two points that a closed chain holds together."""

    a: LinkPoint
    b: LinkPoint


def find_loops(compiled: mujoco.MjModel) -> list[Loop]:
    """Return the closed chains that a robot's file declares, as `connect` constraints."""
    loops = []
    for e in range(compiled.neq):
        if int(compiled.eq_type[e]) == int(mujoco.mjtEq.mjEQ_CONNECT) and compiled.eq_active0[e]:
            ids = [compiled.eq_obj1id[e], compiled.eq_obj2id[e]]
            on_sites = int(compiled.eq_objtype[e]) == int(mujoco.mjtObj.mjOBJ_SITE)
            bodies = compiled.site_bodyid[ids] if on_sites else ids
            points = compiled.site_pos[ids] if on_sites else compiled.eq_data[e, :6].reshape(2, 3)
            ends = (LinkPoint(link=compiled.body(b).name, xyz=rot.vec3(p)) for b, p in zip(bodies, points, strict=True))
            loops.append(Loop(*ends))
    return loops


def loop_gaps(model: Model, loops: Sequence[Loop], q: Array) -> Array:
    """Return the vector across each loop, as (loops, 3)."""
    ends = [end for loop in loops for end in loop]
    poses = model.link_poses(q, [end.link for end in ends])
    points = np.array([T @ (*end.xyz, 1.0) for T, end in zip(poses, ends, strict=True)]).reshape(-1, 2, 3)
    return np.array(points[:, 0] - points[:, 1])


def joints_in(model: Model, loop: Loop) -> set[str]:
    """Return the joints that lie around a closed chain."""
    return set(model.joints_to(loop.a.link)) ^ set(model.joints_to(loop.b.link))
