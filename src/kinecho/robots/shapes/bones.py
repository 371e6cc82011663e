"""Stand-in shapes for links whose meshes are missing, shared by the simulator, the viewer and the collision checks."""

import math

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.formats.assets import HIDDEN_GROUP
from kinecho.kinematics.formats.urdf import LOST_LOOKS, LOST_SHAPE
from kinecho.spatial import rotations as rot

_Rod = tuple[Array, Array, float]
"""A capsule's start, end and radius."""
_SHORTEST_M = 0.005
_COUPLING_M = 0.05
_SWELL = 1.2
"""How much larger a link is than the solid box with its inertia. A solid cylinder gives 1.15, and a ball 1.29."""
_PLAUSIBLE_KG_M3 = (250.0, 12_000.0)
_TOKEN_SHARE = 0.7
"""Collision shapes that span less than this share of a link are only tokens of it."""
_DRAWN_GROUPS = 3
"""MuJoCo's viewer shows this many groups at first."""
_FINGER_KG = 0.07
_FINGER_RADIUS_M = 0.011


def add_bones(spec: mujoco.MjSpec, compiled: mujoco.MjModel | None = None) -> list[str]:
    """Give massless capsules to each body that lacks its shapes, and return the names of those bodies.

    Pass the spec's `compiled` model if there is one, since large meshes are slow to compile.
    """
    compiled = compiled or spec.compile()
    bare = []
    for body in spec.bodies[1:]:
        rods = _stand_in(compiled, body.id) if _lacks_shapes(body, compiled) else []
        if rods:
            bare.append((body, rods))
    for body, rods in bare:
        for start, end, radius in rods:
            looks = {"size": (radius, 0, 0), "density": 0, "contype": 1, "conaffinity": 1, "group": 0}
            if np.linalg.norm(end - start) < 1e-4:
                body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, pos=start, **looks)
            else:
                body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=(*start, *end), **looks)
    return [body.name for body, _ in bare]


def own_shapes(compiled: mujoco.MjModel, body: int) -> list[int]:
    """Return a body's collision shapes, or its visual ones if it has none."""
    solid = compiled.geom_type > int(mujoco.mjtGeom.mjGEOM_HFIELD)
    shapes = np.flatnonzero((compiled.geom_bodyid == body) & solid).tolist()
    colliding = [g for g in shapes if compiled.geom_contype[g] or compiled.geom_conaffinity[g]]
    paired = {*compiled.pair_geom1.tolist(), *compiled.pair_geom2.tolist()}
    colliding += [g for g in shapes if g in paired and g not in colliding and compiled.geom_rbound[g] > 1e-3]
    return colliding or [g for g in shapes if compiled.geom_group[g] < HIDDEN_GROUP]


def visual_meshes(compiled: mujoco.MjModel, body: int) -> list[int]:
    """Return a body's meshes that are drawn, and do not collide."""
    is_mesh = compiled.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH)
    is_visual = (compiled.geom_contype == 0) & (compiled.geom_conaffinity == 0) & (compiled.geom_group < HIDDEN_GROUP)
    return list(np.flatnonzero((compiled.geom_bodyid == body) & is_mesh & is_visual).tolist())


def visual_shapes(compiled: mujoco.MjModel, body: int) -> list[int]:
    """Return a body's shapes that are drawn, and do not collide. A primitive that can be seen through is a marker."""
    is_primitive = (compiled.geom_type > int(mujoco.mjtGeom.mjGEOM_HFIELD)) & (compiled.geom_dataid < 0)
    is_drawn = (compiled.geom_group < _DRAWN_GROUPS) & (compiled.geom_rgba[:, 3] > 0.9)
    is_visual = (compiled.geom_contype == 0) & (compiled.geom_conaffinity == 0) & (compiled.geom_bodyid == body)
    return visual_meshes(compiled, body) + list(np.flatnonzero(is_primitive & is_drawn & is_visual).tolist())


def has_token_shapes(compiled: mujoco.MjModel, body: int) -> bool:
    """Say whether a body's shapes span far less than its inertia says that it does."""
    shapes = own_shapes(compiled, body)
    span_m = _length(np.ptp(compiled.geom_pos[shapes], axis=0)) + 2.0 * compiled.geom_rbound[shapes].max()
    rods = _from_inertia(compiled, body, list(compiled.body_pos[compiled.body_parentid == body]))
    return any(span_m < _TOKEN_SHARE * (_length(end - start) + 2.0 * radius) for start, end, radius in rods)


def _lacks_shapes(body: mujoco.MjsBody, compiled: mujoco.MjModel) -> bool:
    shapes = own_shapes(compiled, body.id)
    if shapes:
        return bool(body.info == LOST_SHAPE or (body.info == LOST_LOOKS and has_token_shapes(compiled, body.id)))
    if body.info in (LOST_SHAPE, LOST_LOOKS):
        return True
    above = own_shapes(compiled, body.parent.id)
    if not above:
        return True
    # Its author gave the link before it shapes, so a mere frame, or a short coupling to the next shape, needs none.
    covered_m = min(_COUPLING_M, compiled.geom_rbound[above].max())
    is_coupling = body.bodies and all(_length(c.pos) < covered_m and own_shapes(compiled, c.id) for c in body.bodies)
    return bool(body.joints) and not is_coupling


def _stand_in(compiled: mujoco.MjModel, body: int) -> list[_Rod]:
    mass = compiled.body_mass[body]
    children = np.flatnonzero(compiled.body_parentid == body).tolist()
    jointed = [child for child in children if _moves_anything(compiled, child)]
    if any(_length(compiled.body_pos[c]) < _SHORTEST_M and mass < 0.25 * compiled.body_mass[c] for c in jointed):
        return []  # The cross of a gimbal, which lies inside its neighbours.
    ends = [p for p in compiled.body_pos[jointed or children] if _length(p) > _SHORTEST_M]
    rods = _from_inertia(compiled, body, ends)
    if rods:
        for end in [*ends, np.zeros(3)] if compiled.body_jntnum[body] else ends:
            nearest, radius = min(((_nearest(end, rod), rod[2]) for rod in rods), key=lambda at: _length(at[0] - end))
            if _length(nearest - end) > 2.0 * radius:
                rods.append((nearest, end, max(0.6 * radius, min(radius, _bone_radius(nearest - end)))))
        return rods
    if not ends and compiled.body_jntnum[body] and not children:
        ends = _last_bone(compiled, body)
    widest = _FINGER_RADIUS_M if len(jointed) > 3 and mass < 2.0 else math.inf  # The bones of a palm.
    return [(np.zeros(3), end, min(_bone_radius(end), widest)) for end in ends]


def _from_inertia(compiled: mujoco.MjModel, body: int, ends: list[Array]) -> list[_Rod]:
    """Fill the box that has the body's inertia with capsules side by side. Return none if it looks made up."""
    mass = compiled.body_mass[body]
    moments = compiled.body_inertia[body]
    centre = compiled.body_ipos[body]
    half = np.sqrt(np.maximum(1.5 * (moments.sum() - 2.0 * moments) / mass, 0.0))
    is_plausible = _PLAUSIBLE_KG_M3[0] < mass / max(8.0 * half.prod(), 1e-30) < _PLAUSIBLE_KG_M3[1]
    span = max(2.0 * _length(centre), _length(compiled.body_pos[body]), *map(_length, ends))
    if not is_plausible or mass < 2e-3 or np.ptp(moments) < 1e-6 * moments.max() or (ends and half.max() > 2.0 * span):
        return []
    order = np.argsort(half)
    thin, wide, long = _SWELL * half[order]
    axes = rot.to_matrix(tuple(compiled.body_iquat[body])).T[order]
    if mass < _FINGER_KG:
        thin, wide = np.clip((thin, wide), 0.006, _FINGER_RADIUS_M)
    count = 1 if wide < 1.4 * thin else 2 if wide < 2.6 * thin else 3
    radius = (thin + wide) / 2.0 if count == 1 else max(thin, wide / 4.0)
    high = max(long - radius, 0.0)
    low = -high
    if long > (2.5 if ends else 6.0) * wide:  # Motors at its ends make a limb seem longer than it is.
        stops = [(p - centre) @ axes[2] for p in (np.zeros(3), *(ends or [2.0 * centre]))]
        low = max(low, min(*stops, 0.0))
        high = min(high, max(*stops, 0.0))
    for arm in (end - centre for end in ends):
        if count == 1 and _length(np.cross(arm, axes[2])) < radius:  # Reach the next link, if it is in line.
            low = min(low, arm @ axes[2] + radius)
            high = max(high, arm @ axes[2] - radius)
    offsets = np.linspace(-1.0, 1.0, count) * (wide - radius) if count > 1 else np.zeros(1)
    return [(middle + low * axes[2], middle + high * axes[2], radius) for middle in centre + np.outer(offsets, axes[1])]


def _last_bone(compiled: mujoco.MjModel, body: int) -> list[Array]:
    """A last link reaches past its centre of mass, or else carries on as the link before it ran."""
    before = compiled.body_pos[body]
    centre = compiled.body_ipos[body]
    if _SHORTEST_M < _length(centre) < 2.0 * _length(before) and not np.allclose(centre, before):
        return [1.6 * centre]
    onward = np.array(rot.to_matrix(tuple(compiled.body_quat[body]))).T @ before
    return [0.6 * onward] if _length(before) > _SHORTEST_M else []


def _moves_anything(compiled: mujoco.MjModel, body: int) -> bool:
    children = np.flatnonzero(compiled.body_parentid == body).tolist()
    return bool(compiled.body_jntnum[body]) or any(_moves_anything(compiled, child) for child in children)


def _bone_radius(bone: Array) -> float:
    return min(max(0.15 * _length(bone), 0.006), 0.045)


def _nearest(point: Array, rod: _Rod) -> Array:
    start, end, _ = rod
    along = end - start
    return start + along * min(max(float((point - start) @ along) / max(float(along @ along), 1e-18), 0.0), 1.0)


def _length(vector: Array) -> float:
    return math.hypot(*vector)
