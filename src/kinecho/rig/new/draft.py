"""Writing a first rig file, with comments, and saying what went into it."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.robot_names import split_arguments
from kinecho.base.toml_writer import TomlWriter
from kinecho.human.samples import Side
from kinecho.retarget.arm.position_first import FULL_POSE_JOINTS
from kinecho.rig.config import CollisionsConfig, parse_config
from kinecho.rig.contacts import supports
from kinecho.rig.motors import undriven_motors
from kinecho.rig.new.findings import Choices, Findings, Limb, examine
from kinecho.rig.new.home import HomeSearch
from kinecho.rig.new.layout import Layout, lay_out
from kinecho.rig.new.overlaps import harmless_overlaps
from kinecho.rig.rig import Rig
from kinecho.robots.arm.recognise import keyframes
from kinecho.robots.catalog import builtin_robots
from kinecho.robots.files import missing_meshes
from kinecho.robots.shapes.capsules import guessed_links
from kinecho.sim.scenery.assets import MissingFilesError

_ARM = "arm"
"""The name in the rig of the first file's robot."""
_LISTED = 6


@dataclass(frozen=True, slots=True)
class Draft:
    """A rig file's text, and sentences on what was found."""

    text: str
    lines: list[str]


def draft_rig(arm_file: str, tool_file: str | None, choices: Choices, path: Path) -> Draft:
    """Return a rig to be saved at `path`, for the arms of one file and the gripper or hand of another."""
    found = examine(arm_file, tool_file, choices)
    layout = lay_out(found)
    toml = start_file()
    toml.add("stuck", "hold", 'Or "reconfigure": swing to another posture when a joint runs out of travel.')
    robots = toml.table("robots", heading=False)
    arm_table = robots.table(_ARM)
    add_model(arm_table, arm_file, path)
    _add_pose(arm_table, layout.T_world_file.matrix(), "Where its base is.")
    for side, limb in found.limbs.items():
        if tool_file:
            _add_tool(robots.table(_tool_robot(found, side)), tool_file, path, limb)
        _add_side(toml.table(side, heading=False), found, side)
    _add_mapping(toml.table("mapping"))
    collisions = toml.table("collisions")
    _add_contacts(collisions, found)
    scene = toml.table("scene")
    scene.add("stand", False, "With true, a robot that is off the floor hangs from a post.")

    # The rest is worked out on the rig as it stands so far.
    scene_notes = []
    try:
        rig = _build(toml, found, arm_file)
    except MissingFilesError as error:
        scene.add_list("leave_out", list(error.shapes), "Their meshes are missing, so they are neither drawn nor felt.")
        scene_notes.append(f"In its file, {error.cause}. So the guard does not know of {', '.join(error.shapes)}.")
        rig = _build(toml, found, arm_file)
    scene_notes += _finish_scene(scene, rig)
    overlaps = [[*links, overlap_m] for links, overlap_m in harmless_overlaps(rig).items()]
    if overlaps:
        collisions.add_list(
            "overlap", overlaps, "The file's shapes stay clear when these capsules come so much nearer."
        )
        rig = _build(toml, found, arm_file)
    undriven = undriven_motors(rig).get(_ARM, [])
    if undriven:
        arm_table.add_list("undriven", undriven, "Nothing drives these motors, so they stay where they are.")
    arm_table.comment("max_speed = 1.0  # In rad/s. By default, the lesser of 5 and what its file states.")
    home, sources = _given_home(rig, choices.home) if choices.home else _find_home(rig, found, layout)
    home_table = arm_table.table("home", "Where it starts, and what its spare joints lean toward.")
    for limb in found.limbs.values():
        for joint in limb.arm.joints:
            home_table.add(joint, rounded(home[rig.indices([f"{_ARM}/{joint}"])])[0])

    lines = [line for side in found.limbs for line in _limb_lines(found, side, sources[side])]
    lines += [*found.notes, *layout.notes, *scene_notes, *_robot_notes(found, undriven)]
    return Draft(toml.text(), list(dict.fromkeys(lines)))


def start_file() -> TomlWriter:
    """Return a rig file with the lines that every draft begins with."""
    toml = TomlWriter()
    toml.comment(
        "Metres and radians. The world has x forward, y left and z up. docs/reference/rig-file.md describes every key."
    )
    toml.add("version", 1)
    toml.add("rate_hz", 50)
    return toml


def _build(toml: TomlWriter, found: Findings, place: str) -> Rig:
    config = parse_config({"name": "draft", **tomllib.loads(toml.text())}, place)
    first = config.robots[_ARM].model
    return Rig(config, place, lambda name: found.carried if found.carried and name != first else found.as_loaded)


def _tool_robot(found: Findings, side: Side) -> str:
    """Return the name in the rig of the robot that holds a side's gripper or hand."""
    limb = found.limbs[side]
    if limb.T_link_mount is None:
        return _ARM
    kind = "gripper" if limb.gripper else "hand"
    return kind if len(found.limbs) == 1 else f"{side}_{kind}"


def add_model(table: TomlWriter, robot: str, path: Path) -> None:
    """Add the `model` key of a rig that will be saved at `path`."""
    if robot in builtin_robots():
        table.add("model", robot)
        return
    file, _ = split_arguments(robot)
    relative = Path(os.path.relpath(Path(file).expanduser().resolve(), path.parent.resolve()))
    table.add("model", relative.as_posix() + robot.removeprefix(file), "Relative to this file.")


def _add_pose(table: TomlWriter, T: Array, comment: str = "") -> None:
    table.add("xyz", rounded(T[:3, 3]), comment)
    table.add("rpy", rounded(Rotation.from_matrix(T[:3, :3]).as_euler("xyz", suppress_warnings=True)))


def _add_tool(table: TomlWriter, tool_file: str, path: Path, limb: Limb) -> None:
    assert limb.T_link_mount is not None
    add_model(table, tool_file, path)
    table.add("on", f"{_ARM}/{limb.tool.link}")
    if limb.gripper:
        table.comment("Square on the flange. If there is an adapter, add its figures here and to the wrist's tip_xyz.")
    else:
        table.comment("A guess: the heel of the hand against the end of the arm. Put in your adapter's figures.")
    _add_pose(table, limb.T_link_mount)


def _add_side(drives: TomlWriter, found: Findings, side: Side) -> None:
    limb = found.limbs[side]
    wrist = drives.table("wrist")
    wrist.add("robot", _ARM)
    wrist.add("tip", limb.tool.link, "The link that follows your wrist.")
    p_link_tool = rounded(limb.tool.T_link_tool[:3, 3])
    if any(p_link_tool):
        wrist.add("tip_xyz", p_link_tool, "The point of grasp in that link's frame, which is what your wrist leads.")
    if limb.arm.joints != found.model.joints_to(limb.tool.link):
        wrist.add_list("moves", limb.arm.joints, "The arm's own joints, without those that carry it.")
    if limb.gripper:
        gripper = drives.table("gripper")
        gripper.add("robot", _tool_robot(found, side))
        gripper.add("joint", limb.gripper.motor, "Its motor.")
        gripper.add("shut", found.gripper_keys.shut)
        gripper.add("open", found.gripper_keys.open)
    elif limb.hand:
        drives.table("fingers").add("robot", _tool_robot(found, side))


def _add_mapping(mapping: TomlWriter) -> None:
    mapping.add("gain", 1.0, "The tip moves this many times as far as your hand.")
    mapping.comment("box = [[0.2, -0.5, 0.05], [0.9, 0.5, 0.9]]  # Two corners, between which the tip stays.")


def _add_contacts(collisions: TomlWriter, found: Findings) -> None:
    collisions.add("clearance_m", 0.01)
    if any(limb.gripper for limb in found.limbs.values()):
        touch = [["fingers", "floor"], *map(list, CollisionsConfig().touch)]
        collisions.add("touch", touch, "These may come into contact.")
    else:
        collisions.comment('touch = [["fingers", "floor"], ["fingers", "shelf"]]  # These may come into contact.')


def _finish_scene(scene: TomlWriter, rig: Rig) -> list[str]:
    """Add the rest of the `[scene]` table, and return sentences on the furniture in the robot's file."""
    scenery = rig.scenery
    if supports(rig.assembly, scenery):
        scene.add("floor", False, "The robot's file has what it stands on.")
    scene.comment('file = "kitchen.xml"  # An MJCF file of what stands around the robot.')
    scene.blank_line()
    scene.comment("[scene.boxes.shelf]  # Or a box that the robot must keep off.")
    scene.comment("xyz = [0.8, 0.0, 0.1]")
    scene.comment("size = [0.3, 0.8, 0.2]")
    if not scenery.obstacles and not scenery.moving:
        return []
    counts = f"fixed shapes: {len(scenery.obstacles)}, things that move: {len(scenery.moving)}"
    return [f"The rest of its file is the scene ({counts}).", *scenery.notes]


def rounded(values: ArrayLike) -> list[float]:
    """Return numbers as a rig file has them."""
    return list((np.round(np.asarray(values), 4) + 0.0).tolist())  # Adding zero turns -0.0 into 0.0.


def _find_home(rig: Rig, found: Findings, layout: Layout) -> tuple[Array, dict[Side, str]]:
    """Return the rig's configuration with every arm at home, and where each one's came from."""
    joints = rig.assembly.model.joints
    stated = {}
    for name, values in keyframes(found.as_loaded).items():
        stated[name] = np.array([values.get(joint.partition("/")[2], 0.0) for joint in joints])
    q = rig.home
    sources: dict[Side, str] = {}
    for side in found.limbs:
        unplaced = [joint for other in found.limbs.keys() - {side, *sources} for joint in rig.tips[other].joints]
        home = HomeSearch(rig, side, layout.workplaces[side], q, unplaced).choose(stated)
        q = home.q
        sources[side] = home.source
    return q, sources


def _given_home(rig: Rig, angles: tuple[float, ...]) -> tuple[Array, dict[Side, str]]:
    joints = [joint for side in rig.config.sides for joint in rig.tips[side].joints]
    names = ", ".join(joint.partition("/")[2] for joint in joints)
    if len(angles) != len(joints):
        raise InputError("--home", f"it has {len(angles)} values", f"Give one for each of: {names}.")
    q = rig.home.copy()
    q[rig.indices(joints)] = angles
    for joint, slot in zip(joints, rig.indices(joints), strict=True):
        if not rig.limits.lower[slot] <= q[slot] <= rig.limits.upper[slot]:
            raise InputError("--home", f"{q[slot]:g} is outside the range of {joint}", "Give it in radians.")
    return q, dict.fromkeys(rig.config.sides, "as given")


def _limb_lines(found: Findings, side: Side, home: str) -> list[str]:
    limb = found.limbs[side]
    joints = limb.arm.joints
    offset_mm = 1e3 * np.linalg.norm(limb.tool.T_link_tool[:3, 3])
    tip = f"the point of grasp, {offset_mm:.0f} mm from {limb.tool.link}" if offset_mm > 0.05 else limb.tool.link
    lines = [f"Your {side} wrist leads {tip}, with {len(joints)} joints from {joints[0]} to {joints[-1]}."]
    if len(joints) < FULL_POSE_JOINTS:
        lines.append("With under six joints, an arm meets your wrist's position first, and turns as far as it can.")
    mounted = "" if limb.T_link_mount is None else f", mounted on {limb.tool.link}"
    if limb.gripper:
        gripper = limb.gripper
        shut, wide = rounded([gripper.shut, gripper.open])
        travel = f"from shut at {shut:.3g} to {1e3 * gripper.width_m(1.0):.0f} mm wide at {wide:.3g}"
        lines += [f"Your {side} pinch drives a gripper{mounted}: {gripper.motor}, {travel}.", *gripper.doubts]
    elif limb.hand:
        hand = f"a {limb.hand.side} hand with {len(limb.hand.fingers)} fingers"
        lines += [f"Your {side} fingers drive {hand}{mounted}.", *limb.hand.doubts]
    else:
        lines.append(f"The {side} arm has no gripper or hand. To mount one, give its file after the arm's.")
    if limb.T_link_mount is not None and limb.hand:
        lines.append("The hand's mount is a guess. Put in your adapter's figures.")
    if limb.tool.doubt and (limb.T_link_mount is not None or limb.tool.swings):
        lines.append(limb.tool.doubt)
    return [*lines, f"The {side} arm's home is {home}."]


def _robot_notes(found: Findings, undriven: list[str]) -> list[str]:
    notes = []
    if found.as_loaded.fixed() is not found.as_loaded:
        notes.append("Its free base is bolted down. For a humanoid on its own feet, give --body.")
    if undriven:
        more = f" and {len(undriven) - _LISTED} more" if len(undriven) > _LISTED else ""
        notes.append(f"Nothing drives {', '.join(undriven[:_LISTED])}{more}. They are listed as `undriven`.")
    for model in filter(None, (found.model, found.carried)):
        if guessed_links(model):
            notes += missing_meshes(model.description)
    return notes
