"""Gathering a rig's scenery: from its scene's file, its robots' files and its task, or from an episode."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from kinecho.base.errors import InputError
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats.elements import parse, to_text
from kinecho.kinematics.model import Model
from kinecho.rig.config import RigConfig, RobotConfig
from kinecho.rig.scene_checks import taken_names
from kinecho.robots.arm.recognise import mounted
from kinecho.robots.assembly import Assembly
from kinecho.sim.scenery.furnishing import Furnishing
from kinecho.sim.scenery.reading import is_called, leave_out, open_scene, read_furnishing
from kinecho.sim.scenery.scenery import Placed, Scenery
from kinecho.sim.scenery.split import split_robot, without_robots
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_SCENE = "scene"
_TASK = "task"
_ROBOT = "robots/"


class Furniture(Protocol):
    """Where a rig's scenery comes from. `model` is the value of a robot's `model` key."""

    def robot(self, config: RigConfig, model: str, whole: Model) -> Model:
        """Return the robot of a robot's file, without the furniture."""

    def of_robot(self, config: RigConfig, model: str) -> Furnishing | None:
        """Return what `robot` took out of that file."""

    def of_scene(self, config: RigConfig, assembly: Assembly) -> Furnishing | None:
        """Return what `scene.file` holds, unless `of_robot` gives that."""

    def of_task(self, layout: TaskLayout) -> Furnishing:
        """Return what a task's `mjcf` holds."""


def gather(
    furniture: Furniture, config: RigConfig, assembly: Assembly, layout: TaskLayout | None
) -> tuple[Scenery, dict[str, Furnishing]]:
    """Return a rig's scenery, and its furnishings by the keys under which an episode carries them.

    A robot's file is its maker's, so furniture in it that shares a name with another thing is renamed, and not refused.
    """
    parts: list[tuple[str, Placed]] = []
    taken = set(taken_names(config, assembly, layout))
    for name in (name for name in assembly.parts if name in config.robots):
        model = config.robots[name].model
        if furnishing := furniture.of_robot(config, model):
            names = furnishing.names()
            prefix = "" if taken.isdisjoint(names) else f"{name}."
            taken.update(names)
            parts.append((_ROBOT + model, Placed(furnishing, assembly.parts[name].T_mount_base, name, prefix)))
    if config.scene.file is not None and (furnishing := furniture.of_scene(config, assembly)):
        parts.append((_scene_key(config), Placed(furnishing, _scene_pose(config))))
    if layout is not None and layout.mjcf:
        parts.append((_TASK, Placed(furniture.of_task(layout), Pose())))
    return _scenery(tuple(placed for _, placed in parts)), {key: placed.furnishing for key, placed in parts}


class FurnitureFiles(Furniture):
    """Reads each file once. A relative path starts at `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._robots: dict[object, tuple[Model, Furnishing | None]] = {}
        self._scenes: dict[object, Furnishing] = {}
        self._files: dict[str, Description] = {}
        """Each robot's whole file, by its `model`."""

    def robot(self, config: RigConfig, model: str, whole: Model) -> Model:
        self._files[model] = whole.description
        key = self._robot_key(config, model)
        if key is None:
            return whole
        if key not in self._robots:
            self._robots[key] = _split(whole, config, model)
        return self._robots[key][0]

    def of_robot(self, config: RigConfig, model: str) -> Furnishing | None:
        key = self._robot_key(config, model)
        return None if key is None else self._robots[key][1]

    def of_scene(self, config: RigConfig, assembly: Assembly) -> Furnishing | None:
        for name in assembly.parts.keys() & config.robots.keys():
            model = config.robots[name].model
            if self._is_the_scene(config, model) and self.of_robot(config, model):
                if _scene_pose(config) not in (Pose(), assembly.parts[name].T_mount_base):
                    cause = f"it is also the file of the robot {name!r}, and so stands where that does"
                    raise InputError(self._path(config), cause, "Take out scene.xyz and scene.rpy.")
                return None
        key = _scene_key(config)
        if key not in self._scenes:
            description = Description.read(self._path(config))
            xml, left_out = leave_out(open_scene(description), config.scene.leave_out)
            joints = {joint.partition("/")[2] for joint in assembly.joint_names}
            xml = without_robots(xml, description, _scene_pose(config), _fixed_links(assembly), joints)
            self._scenes[key] = read_furnishing(xml, description, config.scene.leave_out, left_out)
        return self._scenes[key]

    def of_task(self, layout: TaskLayout) -> Furnishing:
        key = layout.name, layout.mjcf
        if key not in self._scenes:
            place = f"the task {layout.name!r}, in mjcf()"
            if layout.mjcf.startswith("<"):
                description = Description(place, to_text(parse(layout.mjcf, place)), Path.cwd())
            else:
                description = Description.read(Path(layout.mjcf))
            self._scenes[key] = read_furnishing(open_scene(description), description)
        return self._scenes[key]

    def _path(self, config: RigConfig) -> Path:
        return self._folder / Path(config.scene.file or "").expanduser()

    def _is_the_scene(self, config: RigConfig, model: str) -> bool:
        return (
            config.scene.file is not None and self._path(config).resolve() == Path(self._files[model].place).resolve()
        )

    def _robot_key(self, config: RigConfig, model: str) -> object | None:
        """Return all that decides how a file is split. Only that of an arm which is bolted down is."""
        tips = [drives.wrist for drives in (config.left, config.right)]
        arms = {tip.robot for tip in (*tips, config.head) if tip}
        users = _users(config, model)
        if config.body or arms.isdisjoint(users) or any(robot.on for robot in users.values()):
            return None
        unnamed = tuple((_home_length(robot), robot.undriven) for robot in users.values())
        return model, frozenset(_named(config, model)), unnamed, config.scene.leave_out


class RecordedFurniture(Furniture):
    """What an episode carries. Its robots were split when it was recorded."""

    def __init__(self, furnishings: Mapping[str, Furnishing], recorded: RigConfig, place: str) -> None:
        self._furnishings = furnishings
        self._recorded = recorded
        self._place = place

    def robot(self, config: RigConfig, model: str, whole: Model) -> Model:
        return whole

    def of_robot(self, config: RigConfig, model: str) -> Furnishing | None:
        return self._furnishings.get(_ROBOT + model)

    def of_scene(self, config: RigConfig, assembly: Assembly) -> Furnishing | None:
        if _scene_key(config) != _scene_key(self._recorded):
            raise InputError(self._place, "the episode does not carry this scene", "Replay with the scene that it has.")
        return self._furnishings.get(_scene_key(config))

    def of_task(self, layout: TaskLayout) -> Furnishing:
        if self._recorded.scene.task == layout.name and _TASK in self._furnishings:
            return self._furnishings[_TASK]
        return FurnitureFiles(Path()).of_task(layout)


@lru_cache(maxsize=4)
def _scenery(parts: tuple[Placed, ...]) -> Scenery:
    """A rig is rebuilt for each changed key, mostly with the same scenery."""
    return Scenery(parts)


def _scene_key(config: RigConfig) -> str:
    return " without ".join([f"{_SCENE}/{config.scene.file}", *config.scene.leave_out])


def _scene_pose(config: RigConfig) -> Pose:
    return Pose(config.scene.xyz, rot.from_rpy(config.scene.rpy))


def _split(whole: Model, config: RigConfig, model: str) -> tuple[Model, Furnishing | None]:
    named = _named(config, model)
    robot, rest = split_robot(whole, named)
    if rest is not None and (claimed := _claimed(_users(config, model).values(), robot, whole)):
        robot, rest = split_robot(whole, named | claimed)
    if rest is None:
        return robot, None
    patterns = config.scene.leave_out
    open_scene(whole.description)
    rest, left_out = leave_out(rest, patterns)
    furnishing = read_furnishing(rest, whole.description, patterns, left_out)
    bolted = robot.fixed()  # That moves a robot with a free root to the origin, and its furniture must go with it.
    link = next(link for link in reversed(bolted.links) if link in named and link in robot.links)
    T_base_file = Pose() if bolted is robot else bolted.pose(bolted.q0, link) @ robot.pose(robot.q0, link).inverse()
    return robot, replace(furnishing, T_base_file=T_base_file)


def _named(config: RigConfig, model: str) -> set[str]:
    """Return the links and joints of a file that the rig speaks of as a robot's own."""
    users = _users(config, model)
    named = set[str]()
    for tip in (config.left.wrist, config.right.wrist, config.head):
        if tip is not None and tip.robot in users:
            named.add(tip.tip)
    for robot in users.values():
        named.update(robot.ranges, robot.home if isinstance(robot.home, dict) else ())
    rules = config.collisions
    links = [link for pair in (*rules.touch, *rules.ignore) for link in pair]
    links += [link for a, b, _ in rules.overlap for link in (a, b)]
    links += [robot.on for robot in config.robots.values() if robot.on]
    links += [camera.on for camera in config.cameras.values() if camera.on]
    return named | {link.partition("/")[2] for link in links if link.partition("/")[0] in users} - {""}


def _claimed(users: Iterable[RobotConfig], robot: Model, whole: Model) -> set[str]:
    """Return the furniture's joints that a `home` list has values for, or that only `undriven` can mean."""
    own = mounted(robot).joints.keys()
    others = mounted(whole).joints.keys() - own
    claimed = set[str]()
    for keys in users:
        if len(own) < _home_length(keys) <= len(own) + len(others):
            claimed |= others
        patterns = [pattern for pattern in keys.undriven if not any(is_called(joint, pattern) for joint in own)]
        claimed |= {joint for joint in others for pattern in patterns if is_called(joint, pattern)}
    return claimed


def _home_length(keys: RobotConfig) -> int:
    return len(keys.home) if isinstance(keys.home, tuple) else 0


def _users(config: RigConfig, model: str) -> dict[str, RobotConfig]:
    """Return the rig's robots that come from one file."""
    return {name: robot for name, robot in config.robots.items() if robot.model == model}


def _fixed_links(assembly: Assembly) -> dict[str, Pose]:
    """Return where the links are that no joint moves."""
    model = assembly.model
    return {link: Pose.from_matrix(T) for link, (node, T) in model.links.items() if node == 0}
