"""Telling robots from furniture, in a file that holds both."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from kinecho.base.errors import InputError
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats.elements import to_text
from kinecho.kinematics.model import Model
from kinecho.sim.scenery.elements import SceneXml
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_ROBOT_MOTORS = 3
_ROBOT_LINKS = 5
"""A robot has so many motors on as many links. Or it has a chain of this many moving links, and any of the motors."""
_SAME_PLACE_M = 0.002
_SAME_TURN_RAD = 0.005


def split_robot(model: Model, named: Collection[str]) -> tuple[Model, SceneXml | None]:
    """Return the robot of a robot's file, and the rest if there is more to it than a floor.

    The robot is each tree of bodies that has one of the `named` links or joints, or that is built like an arm.
    """
    xml = SceneXml(model.description)
    robots = _Robots(xml)
    tops = list(xml.tops())
    own = [top for top in tops if top in robots or not xml.names(top, "body", "joint", "site").isdisjoint(named)]
    rest = [top for top in tops if top not in own]
    planes = [top for top in rest if top.get("type") == "plane"]
    if not own or rest == planes:
        return model, None
    if all(top.get("mocap") == "true" for top in rest if top not in planes):
        own += planes  # A floor and a controller's markers make no scene.
    robot = Model(replace(model.description, xml=to_text(xml.without(rest).root)))
    return robot, xml.without(own)


def without_robots(
    xml: SceneXml, description: Description, T_world_file: Pose, bases: Mapping[str, Pose], joints: Collection[str]
) -> SceneXml:
    """Return a scene less the robots in it, each of which must stand where one of the rig's does.

    `bases` holds `T_world_link` for the fixed links of the rig's robots, each as `robot/link`. `joints` are their
    joints' own names.
    """
    robots = _Robots(xml, joints)
    found = [top for top in xml.tops() if top in robots]
    if not found:
        return xml
    model = Model(description)

    def replaced(thing: ET.Element) -> list[ET.Element]:
        """Return the robots within a thing, which may be a table that carries them."""
        name = next((link for link in model.links if link in xml.names(thing, "body")), "")
        T_world_thing = T_world_file @ model.pose(model.q0, name) if name else T_world_file
        namesakes = [pose for link, pose in bases.items() if link.partition("/")[2] == name]
        if any(_is_at(T_world_thing, pose, _SAME_TURN_RAD) for pose in namesakes):
            return [thing]
        is_at_a_base = not namesakes and any(_is_at(T_world_thing, pose, math.inf) for pose in bases.values())
        carried = [] if namesakes or thing.findall("joint") else [top for top in xml.tops(thing) if top in robots]
        carried = [top for top in carried if not top.findall("joint")]
        try:
            if carried:
                return [robot for top in carried for robot in replaced(top)]
        except InputError:
            if not is_at_a_base:
                raise
        if is_at_a_base:
            return [thing]
        xyz, rpy = ([round(x, 4) + 0.0 for x in v] for v in (T_world_thing.xyz, rot.to_rpy(T_world_thing.wxyz)))
        cause = f"{name!r} is a robot at xyz = {xyz} and rpy = {rpy}, where none of the rig's stands"
        cure = "Mount the rig's robot there, move the scene with scene.xyz, or list that name in scene.leave_out."
        raise InputError(xml.place, cause, cure)

    return xml.without([robot for top in found for robot in replaced(top)])


def _is_at(a: Pose, b: Pose, within_rad: float) -> bool:
    return math.dist(a.xyz, b.xyz) < _SAME_PLACE_M and rot.angle_between(a.wxyz, b.wxyz) < within_rad


class _Robots:
    """The elements of a file that hold something built like a robot."""

    def __init__(self, xml: SceneXml, known_joints: Collection[str] = ()) -> None:
        self._xml = xml
        self._known_joints = known_joints

    def __contains__(self, thing: ET.Element) -> bool:
        driven = self._motors.union(self._known_joints)
        walked = self._xml.walk(thing)
        links = [body for body, prefix in walked if body.tag == "body" and driven & _joints_of(body, prefix)]
        if len(links) >= _ROBOT_MOTORS:
            return True
        has_motor = bool(links) or not self._motors  # An arm that follows a mocap body has one only in its gripper.
        return has_motor and _chain_length(thing) >= _ROBOT_LINKS and not _is_passive(thing)

    @cached_property
    def _motors(self) -> set[str]:
        """The joints that an actuator names."""
        walked = self._xml.walk(self._xml.root)
        sections = ((element, prefix) for element, prefix in walked if element.tag == "actuator")
        return {prefix + motor.get("joint", "") for section, prefix in sections for motor in section}


def _joints_of(body: ET.Element, prefix: str) -> set[str]:
    return {prefix + joint.attrib["name"] for joint in body.iterfind("joint[@name]")}


def _chain_length(thing: ET.Element) -> int:
    return (thing.find("joint[@name]") is not None) + max(map(_chain_length, thing), default=0)


def _is_passive(thing: ET.Element) -> bool:
    """A chain that lies loose, or has a ball joint, is a rope or a toy."""
    kinds = {joint.get("type") for joint in thing.iter("joint")}
    return thing.find(".//freejoint") is not None or not kinds.isdisjoint(("free", "ball"))
