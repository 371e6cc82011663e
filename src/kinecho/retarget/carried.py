"""The robot and the maps that a motion file carries."""

import json
from pathlib import Path
from typing import Literal, TypeVar

from kinecho.base.errors import InputError
from kinecho.base.schema import Document, validate
from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model
from kinecho.retarget.motion import Motion
from kinecho.robots.catalog import builtin_robots, load_robot
from kinecho.robots.gripper.as_hand import recognise_hand_or_gripper
from kinecho.robots.hand.hand_map import HandMap
from kinecho.robots.hand.model import Hand
from kinecho.robots.hand.recognise import recognise_hand
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.robots.humanoid.recognise import Humanoid, is_humanoid, recognise_humanoid

MotionKind = Literal["arm", "humanoid", "hand"]
_D = TypeVar("_D", bound=Document)
_CURE = "Name one with --robot."


def carried_robot(motion: Motion, path: Path) -> Model:
    """Return the robot that a motion was made for. `path` is the motion's file, for errors."""
    texts = motion.texts
    if "robot_xml" not in texts:
        raise InputError(path, "it does not carry its robot", _CURE)
    attached = _parsed(motion, "robot_attached", path)
    if not all(isinstance(xml, str) for xml in attached.values()):
        raise InputError(path, "its robot is damaged", _CURE)
    folder = Path(texts["robot_folder"]) if texts.get("robot_folder") else None
    return Model(Description(str(path), texts["robot_xml"], folder, {k: str(xml) for k, xml in attached.items()}))


def robot_for(motion: Motion, path: Path) -> Model:
    """Return the robot that it carries, or else the only built-in one that has all of its joints."""
    if "robot_xml" not in motion.texts:
        fitting = [robot for robot in map(load_robot, builtin_robots()) if robot.joints.keys() >= {*motion.joint_names}]
        if len(fitting) == 1:
            return fitting[0]
    return carried_robot(motion, path)


def kind_of(motion: Motion, model: Model) -> MotionKind:
    """Return what a motion moves. `model` is its robot."""
    texts = motion.texts
    if "tip" in texts or motion.targets is not None:
        return "arm"
    if "humanoid_map" in texts or (motion.root_pos is not None and "hand_map" not in texts and is_humanoid(model)):
        return "humanoid"
    return "hand"


def carried_hand(motion: Motion, model: Model, path: Path) -> Hand:
    """Return the hand that a motion moves, as it was recognised then."""
    layout = carried_map(HandMap, motion, "hand_map", path)
    has_one_motor = layout is None or layout.shut is not None
    return (recognise_hand_or_gripper if has_one_motor else recognise_hand)(model, layout)


def carried_humanoid(motion: Motion, model: Model, path: Path) -> Humanoid:
    """Return the humanoid that a motion moves, as it was recognised then."""
    return recognise_humanoid(model, carried_map(HumanoidMap, motion, "humanoid_map", path))


def carried_map(kind: type[_D], motion: Motion, key: str, path: Path) -> _D:
    """Return the map that a motion stores under `key`, or an empty one if it has none."""
    return validate(kind, _parsed(motion, key, path), f"{path}, at {key}", "Name a robot with --robot.")


def _parsed(motion: Motion, key: str, path: Path) -> dict[str, object]:
    try:
        return dict(json.loads(motion.texts.get(key, "{}")))
    except (ValueError, TypeError):
        raise InputError(path, "its robot is damaged", _CURE) from None
