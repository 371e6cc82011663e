"""The simulated robot that a motion is refined for, as MJCF that needs no file beside it."""

import xml.etree.ElementTree as ET

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.retarget.terrain import Terrain
from kinecho.sim.self_collision import nested_links

STEPS = 4
"""Steps of the physics for which each command is held. Together they last `PERIOD_S`."""
_IMPEDANCE = "0.95 0.95 0.001"
"""MuJoCo's usual contact, at the stiffness that it otherwise reaches at a depth of 1 mm."""
_DAMPING_PER_S = 120.0
"""A servo's `kd` over its joint's inertia."""
_STIFFNESS_PER_S = 20.0
"""`kp` over `kd`."""
_MOST_DAMPING_PER_STEP = 1.5
"""The share of any mode's speed that the servos may take away in one step. They shake from 2."""
_HULL_DIRECTIONS = 64
SOLE = "sole"
"""This is in the name of each site at a corner of a sole."""
_LANDMARKS = ("shoulder", "wrist")


class Plant:
    """A humanoid on its terrain, with a PD servo on each joint that is held to the motor's torque, and no other help.

    It is compiled from its own text, so that whoever loads that text gets the very same physics.
    """

    def __init__(self, body: FreeBody, terrain: Terrain) -> None:
        self.body = body
        self.leg_m = leg_length_m(body)
        self.max_speed = np.array([joint.max_speed for joint in body.robot.joints.values()])
        self.kd = _servo_damping(body)
        self.kp = _STIFFNESS_PER_S * self.kd
        self.mjcf = self._text(terrain)
        self.model = mujoco.MjModel.from_xml_string(self.mjcf)

    def _text(self, terrain: Terrain) -> str:
        body = self.body
        root = ET.Element("mujoco", model="refined")
        _add(root, "compiler", angle="radian", inertiafromgeom="false")
        _add(root, "option", timestep=PERIOD_S / STEPS, integrator="Euler", cone="pyramidal", jacobian="dense")
        defaults = _add(root, "default")
        _add(defaults, "geom", solimp=_IMPEDANCE)
        _add(defaults, "joint", solimplimit=_IMPEDANCE, solreflimit="0.01 1")
        assets = _add(root, "asset")
        world = _add(root, "worldbody")
        _add(world, "geom", name="floor", type="plane", size=(0.0, 0.0, 0.1))
        for number, corners in enumerate(terrain.solids, start=1):
            _add(assets, "mesh", name=f"terrain {number}", vertex=corners)
            _add(world, "geom", name=f"terrain {number}", type="mesh", mesh=f"terrain {number}")
        links = _add_links(world, assets, body.model)
        for name, (link, position) in _landmarks(body).items():
            _add(links[link], "site", name=name, pos=position)

        contact = _add(root, "contact")
        stated = {tuple(sorted(pair)) for pair in body.robot.excluded}
        for first, second in sorted(stated | {tuple(sorted(pair)) for pair in nested_links(body)}):
            _add(contact, "exclude", body1=first, body2=second)
        motors = _add(root, "actuator")
        for name, kp, kd, most in zip(body.joint_names, self.kp, self.kd, body.max_torque, strict=True):
            _add(motors, "position", name=name, joint=name, kp=kp, kv=kd, forcerange=(-most, most))
        ET.indent(root)
        return ET.tostring(root, encoding="unicode")


def leg_length_m(body: FreeBody) -> float:
    """Return how high the hips are when the robot stands."""
    humanoid = body.humanoid
    hip = humanoid.model.link_poses(humanoid.standing, [humanoid.links["left_hip"]])[0, :, 3]
    return float(body.standing(humanoid.standing)[2] + (hip - body.T_base_root.xyz) @ humanoid.up)


def _add(parent: ET.Element, tag: str, **attributes: object) -> ET.Element:
    """Add an element, with any numbers written in full."""
    element = ET.SubElement(parent, tag)
    for name, value in attributes.items():
        element.set(name, value if isinstance(value, str) else " ".join(map(repr, np.ravel(np.array(value)).tolist())))
    return element


def _add_links(world: ET.Element, assets: ET.Element, model: mujoco.MjModel) -> dict[int, ET.Element]:
    """Copy the robot's masses, joints and collision shapes. Whatever else its file has could be a help to it."""
    elements = {0: world}
    for link in map(model.body, np.flatnonzero(model.body_rootid == model.jnt_bodyid[0])):
        element = _add(elements[link.parentid[0]], "body", name=link.name, pos=link.pos, quat=link.quat)
        elements[link.id] = element
        if link.mass[0] > 0.0:
            _add(element, "inertial", pos=link.ipos, quat=link.iquat, mass=link.mass, diaginertia=link.inertia)
        for joint in np.flatnonzero(model.jnt_bodyid == link.id).tolist():
            _add_joint(element, model, joint)
        collides = (model.geom_contype | model.geom_conaffinity) != 0
        for geom in np.flatnonzero(collides & (model.geom_bodyid == link.id)).tolist():
            _add_shape(element, assets, model, geom)
    return elements


def _landmarks(body: FreeBody) -> dict[str, tuple[int, Array]]:
    """Return the points whose places are followed, each with its link and its position there."""
    humanoid = body.humanoid
    points = {part: (link, np.zeros(3)) for part, link in humanoid.links.items() if part.endswith(_LANDMARKS)}
    for side, corners in humanoid.soles.items():
        for number, corner in enumerate(corners, start=1):
            points[f"{side}_{SOLE}_{number}"] = humanoid.links[f"{side}_foot"], corner
    landmarks: dict[str, tuple[int, Array]] = {}
    for name, (part, p_part_point) in points.items():
        node, T_node_part = humanoid.model.link(part)
        joint = body.model.joint(humanoid.model.node_joints[node] if node else 0)
        link = body.model.body(joint.bodyid[0])
        p_link_point = np.linalg.solve(humanoid.model.link(link.name)[1], T_node_part @ (*p_part_point, 1.0))
        landmarks[name] = link.id, p_link_point[:3].round(6).astype(float)
    return landmarks


def _add_joint(link: ET.Element, model: mujoco.MjModel, index: int) -> None:
    if index == 0:
        _add(link, "freejoint")
        return
    joint = model.joint(index)
    dof = joint.dofadr[0]
    _add(
        link,
        "joint",
        name=joint.name,
        pos=joint.pos,
        axis=joint.axis,
        ref=joint.qpos0,
        range=joint.range * joint.limited,
        armature=model.dof_armature[dof],
        damping=model.dof_damping[dof],
        frictionloss=model.dof_frictionloss[dof],
        stiffness=model.jnt_stiffness[index],
        springref=joint.qpos_spring,
    )


def _add_shape(link: ET.Element, assets: ET.Element, model: mujoco.MjModel, index: int) -> None:
    geom = model.geom(index)
    kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
    if kind == "mesh":
        mesh = model.mesh(geom.dataid[0])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(float)
        _add(assets, "mesh", name=f"shape {index}", vertex=_hull_corners(vertices).round(6))
        _add(link, "geom", type=kind, mesh=f"shape {index}", pos=geom.pos, quat=geom.quat)
    else:
        _add(link, "geom", type=kind, size=geom.size, pos=geom.pos, quat=geom.quat)


def _hull_corners(vertices: Array) -> Array:
    """Return a few corners of a mesh's convex hull: all of them, or those that reach farthest in some directions."""
    corners = vertices[ConvexHull(vertices, qhull_options="QJ").vertices]
    if len(corners) <= _HULL_DIRECTIONS:
        return np.asarray(corners)
    directions = np.vstack([np.eye(3), np.random.default_rng(0).normal(size=(_HULL_DIRECTIONS // 2, 3))])
    reaches = (corners / np.ptp(corners, axis=0)) @ directions.T
    return np.asarray(corners[np.union1d(reaches.argmax(axis=0), reaches.argmin(axis=0))])


def _servo_damping(body: FreeBody) -> Array:
    """Return a `kd` that suits each joint's inertia, and is stable in any pose at this time step."""
    model = body.model
    data = mujoco.MjData(model)
    lower, upper = np.transpose([joint.span for joint in body.robot.joints.values()])
    mobilities = []
    M = np.zeros((model.nv, model.nv))
    for q in [body.humanoid.a_pose, *np.random.default_rng(0).uniform(lower, upper, (16, len(lower)))]:
        data.qpos[7:] = q
        mujoco.mj_forward(model, data)
        mujoco.mj_fullM(model, data, M)
        mobilities.append(np.linalg.inv(M)[6:, 6:])
    kd = _DAMPING_PER_S / np.diag(mobilities[0])
    per_step = PERIOD_S / STEPS * np.linalg.eigvalsh(np.sqrt(np.outer(kd, kd)) * np.array(mobilities)).max()
    return np.asarray(kd * min(1.0, _MOST_DAMPING_PER_STEP / per_step)).round(4)
