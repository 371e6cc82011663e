"""Solving for a humanoid's standard poses, which few robots take with their joints at zero."""

import math
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.humanoid.loops import Loop, loop_gaps
from kinecho.robots.humanoid.tree import Chain, Tree
from kinecho.spatial.vectors import unit

_STAY = 0.003
_LOOP_PER_M = 30.0
_CROUCH = 0.85
"""A bird's leg never straightens. It stands at this share of its length."""
_UPRIGHT = math.sin(math.radians(8.0))
"""Thighs and shins that lean less than this are left as the file has them."""


def stand_leg(
    model: Model,
    q: Array,
    joints: list[str],
    links: list[str],
    R_base_body: Array,
    R_foot_level: Array,
    loops: Sequence[Loop],
    *,
    straight: bool,
) -> Array:
    """Put the foot flat under the hip, with loops closed. `links` are the hip, knee, ankle and foot."""
    forward, left, _ = R_base_body.T
    hip, knee, ankle, _ = model.link_poses(q, links)[:, :, 3]
    splay = unit(ankle - hip) @ left
    crouch_m = _CROUCH * (math.dist(hip, knee) + math.dist(knee, ankle))

    def errors(q: Array) -> tuple[Array, Array]:
        poses = model.link_poses(q, links)
        hip, knee, ankle, _ = poses[:, :, 3]
        bones = [knee - hip, ankle - knee] if straight else [ankle - hip]
        turn = (poses[3, :, :3] @ R_foot_level - R_base_body).ravel()
        exact = np.r_[10.0 * turn, _LOOP_PER_M * loop_gaps(model, loops, q).ravel()]
        leans = [*(unit(bone) @ forward for bone in bones), unit(ankle - hip) @ left - splay]
        return np.array(leans if straight else [*leans, math.dist(hip, ankle) / crouch_m - 1.0]), exact

    leans, exact = errors(q)
    if np.abs(leans).max() < _UPRIGHT and np.abs(exact).max() < 1e-2:
        return q
    return _settle(model, q, joints, lambda q: np.concatenate(errors(q)))


def hang_arm(
    tree: Tree, model: Model, q: Array, chain: Chain, links: list[str], forward: Array, direction: Array
) -> Array:
    """Hold the arm straight along `direction`, with its elbow ready to fold forward.

    `links` are the shoulder, elbow and wrist. Joints past the elbow stay as they are.
    """
    elbow = model.link(links[1])[0]
    top, _, end = model.link_poses(model.q0, links)[:, :, 3]
    straight, fold = tree.bend(elbow, top, end)
    q = q.copy()
    wanted = np.cross(direction, forward)
    if tree.kinds[elbow] == "hinge":
        q[model.joints[model.node_joints[elbow]].slot] = straight
    sign = fold @ tree.axes[elbow]
    if not sign:  # It folds both ways, so take the way that needs less twist.
        sign = math.copysign(1.0, model.node_poses(q)[elbow, :, 2] @ wanted + 1e-6)

    def errors(q: Array) -> Array:
        poses = model.node_poses(q)
        shoulder, middle, wrist = (poses[node] @ T_node_link[:, 3] for node, T_node_link in map(model.link, links))
        bend = unit(wrist - middle) - unit(middle - shoulder)
        twist = np.cross(direction, sign * poses[elbow, :, 2] - wanted)
        return np.concatenate([unit(wrist - shoulder) - direction, 0.1 * bend, 0.3 * twist])

    return _settle(model, q, tree.joints(chain[: chain.index(elbow) + 1]), errors)


def _settle(model: Model, start: Array, names: list[str], errors: Callable[[Array], Array]) -> Array:
    """Move some joints from `start` as little as it takes, within their limits. A ball moves by a rotation vector."""
    from scipy.optimize import least_squares

    joints = [joint for joint in map(model.joint, names) if joint.upper - joint.lower > 1e-6]
    if not joints:
        return start.copy()
    scalars = [joint for joint in joints if joint.kind != "ball"]
    balls = [joint.slot for joint in joints if joint.kind == "ball"]
    slots = [joint.slot for joint in scalars]
    bounds = [(j.lower - start[j.slot], j.upper - start[j.slot]) for j in scalars] + [(-4.0, 4.0)] * 3 * len(balls)

    def moved(step: Array) -> Array:
        q = start.copy()
        q[slots] += step[: len(slots)]
        for slot, turn in zip(balls, step[len(slots) :].reshape(-1, 3), strict=True):
            mujoco.mju_quatIntegrate(q[slot : slot + 4], turn, 1.0)
        return q

    lower, upper = np.array(bounds).T
    # The first trust region is as large as the first guess, so a guess of zero would stall beside a limit.
    first = np.clip(0.02, lower, upper)
    found = least_squares(lambda x: np.r_[errors(moved(x)), _STAY * x], first, bounds=(lower, upper), max_nfev=80)
    q = moved(found.x)
    q[slots] = np.clip(q[slots].round(4) + 0.0, [j.lower for j in scalars], [j.upper for j in scalars])
    return q
