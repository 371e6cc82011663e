"""Loading a rig's robots, and mounting each in the world or on another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kinecho.base.errors import InputError, suggest
from kinecho.kinematics.model import Model
from kinecho.rig.config import RigConfig
from kinecho.rig.furniture import Furniture
from kinecho.robots.arm.recognise import mounted
from kinecho.robots.assembly import Part
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose


@contextmanager
def at_key(place: str, key: str) -> Iterator[None]:
    """Put the rig's file and key before any complaint about a robot."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}, at {key}", f"{error.place}: {error.cause}", error.cure) from None


def load_parts(config: RigConfig, place: str, load: Callable[[str], Model], furniture: Furniture) -> list[Part]:
    """Return the rig's robots, each after the one that carries it. With `only`, unused robots are left out."""
    used = _used_robots(config, place)
    parts: dict[str, Part] = {}

    def add(name: str, carried: tuple[str, ...]) -> None:
        robot = config.robots[name]
        mount = None
        if robot.on is not None:
            carrier, _, link = robot.on.partition("/")
            if carrier not in config.robots or not link or carrier in (*carried, name):
                cause = f"{robot.on!r} is not a link of another robot that could carry it"
                raise InputError(f"{place}, at robots.{name}.on", cause, "Write it as robot/link.")
            if carrier not in parts:
                add(carrier, (*carried, name))
            with at_key(place, f"robots.{name}.on"):
                parts[carrier].model.link(link)
            mount = (carrier, link)
        with at_key(place, f"robots.{name}.model"):
            whole = load(robot.model)
        alone = furniture.robot(config, robot.model, whole)
        with at_key(place, f"robots.{name}.model"):
            model = mounted(alone)
            _check_joints(model, robot.model)
        parts[name] = Part(name, model, mount, Pose(robot.xyz, rot.from_rpy(robot.rpy)))

    for name in config.robots:
        if name not in parts and (config.only is None or name in used):
            add(name, ())
    return list(parts.values())


def _used_robots(config: RigConfig, place: str) -> set[str]:
    """Return the robots that some table drives, all of which must exist."""
    tables = [(f"{side}.{key}", table) for side, drives in config.sides.items() for key, table in drives]
    tables += [("head", config.head), ("body", config.body)]
    used = {key: table.robot for key, table in tables if table}
    for key, name in used.items():
        if name not in config.robots:
            raise InputError(f"{place}, at {key}.robot", f"there is no robot {name!r}", suggest(name, config.robots))
    return set(used.values())


def _check_joints(model: Model, file: str) -> None:
    for joint in model.joints.values():
        if joint.kind not in ("hinge", "slide"):
            cause = f"joint {joint.name!r} is a {joint.kind} joint, which no motor can hold"
            raise InputError(file, cause, "Give a file that holds the robot alone.")
