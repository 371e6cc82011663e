"""What stands around a rig's robots, and which of their shapes may touch."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.kinematics.collisions import FLOOR, Capsule, Collisions, Obstacle, Shape
from kinecho.rig.config import CollisionsConfig, RigConfig
from kinecho.robots.assembly import Assembly
from kinecho.robots.shapes.pairs import Rule, add_obstacles, choose_pairs
from kinecho.sim.names import STAND
from kinecho.sim.scene import stand
from kinecho.sim.scenery.scenery import Scenery
from kinecho.sim.tasks.building import task_obstacles
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

FINGERS = "fingers"
_ALWAYS_KNOWN = (FLOOR.name, STAND, *dict.fromkeys(name for pair in CollisionsConfig().touch for name in pair))
"""Names that a collision rule may use in any rig, which include `FINGERS` and the others in the default rules."""
SERVO_ALLOWANCE_M = 0.005
"""Commands keep this much more than the clearance, since servos overshoot when they brake hard."""
_STANDING_M = 0.03
"""A robot stands on what is this near its origin, unless that also reaches this far up into it."""
_PEDESTAL_M = 0.05
"""A shape of a robot's own file is its pedestal if its surface is this near the robot's first joint."""


def fixtures(config: RigConfig, assembly: Assembly) -> list[Obstacle]:
    """Return the stand and the rig's own boxes."""
    scene = config.scene
    boxes = [
        Obstacle(name, Pose(box.xyz, rot.from_rpy(box.rpy)), rot.scale(box.size, 0.5))
        for name, box in scene.boxes.items()
    ]
    return boxes + (stand(assembly) if scene.stand else [])


def has_floor(config: RigConfig, scenery: Scenery) -> bool:
    """Return whether the rig's own floor is there. A scene's plane at the same height takes its place."""
    return config.scene.floor and not scenery.has_floor


def supports(assembly: Assembly, scenery: Scenery) -> set[str]:
    """Return the names of the scenery's obstacles that a robot is bolted to."""
    model = assembly.model
    found = set()
    for part in (part for part in assembly.parts.values() if part.on is None):
        links = [link for link in model.links if link.partition("/")[0] == part.name]
        bases = [model.link(link)[1] for link in links if model.link(link)[0] == 0]
        origins = np.array([T[:3, 3] for T in bases])
        above = np.array([T[:3, 3] + _STANDING_M * T[:3, 2] for T in bases])
        first_joints = model.node_poses(model.q0)[[path[0] for path in map(model.nodes_to, links) if path], :, 3]
        own = {name for placed in scenery.parts if placed.robot == part.name for name in placed.owners}
        for obstacle in scenery.obstacles:
            is_under = (np.abs(obstacle.distances(origins)) < _STANDING_M) & (obstacle.distances(above) > 0.0)
            is_at_a_joint = np.abs(obstacle.distances(first_joints)) < _PEDESTAL_M
            if is_under.any() or (obstacle.name in own and is_at_a_joint.any()):
                found.add(obstacle.name)
    return found


def check_contact_names(
    config: RigConfig, assembly: Assembly, layout: TaskLayout | None, scenery: Scenery, place: str
) -> None:
    """Refuse a collision rule that names nothing."""
    known = _known_names(config, assembly) + scenery.names
    if layout is not None:
        known += [box.name for box in layout.furniture if box.name not in known]
    for key in ("touch", "ignore"):
        for name in (name for pair in getattr(config.collisions, key) for name in pair):
            if not _is_known(name, known, config, assembly):
                raise InputError(f"{place}, at collisions.{key}", f"nothing is called {name!r}", suggest(name, known))
    links = list(assembly.model.links)
    for name in (name for row in config.collisions.overlap for name in row[:2]):
        if name not in links and not _is_left_out(name, config, assembly):
            raise InputError(f"{place}, at collisions.overlap", f"no link is called {name!r}", suggest(name, links))


def collisions_without_task(config: RigConfig, assembly: Assembly, scenery: Scenery) -> dict[str, object]:
    """Return the rig's `collisions` table, less the rules that name only a task's things. `scenery` has none."""
    known = _known_names(config, assembly) + scenery.names
    table = config.collisions.model_dump()
    for key in ("touch", "ignore"):
        table[key] = [pair for pair in table[key] if all(_is_known(name, known, config, assembly) for name in pair)]
    return table


def _known_names(config: RigConfig, assembly: Assembly) -> list[str]:
    return [*_ALWAYS_KNOWN, *config.scene.boxes, *config.robots, *assembly.model.links]


def _is_known(pattern: str, known: Sequence[str], config: RigConfig, assembly: Assembly) -> bool:
    return (
        _is_left_out(pattern, config, assembly) or pattern in known or any(fnmatchcase(name, pattern) for name in known)
    )


def _is_left_out(link: str, config: RigConfig, assembly: Assembly) -> bool:
    """A name may belong to a robot that `only` has left out."""
    return link.startswith(tuple(f"{name}/" for name in config.robots.keys() - assembly.parts.keys()))


def rig_collisions(
    config: RigConfig,
    assembly: Assembly,
    capsules: Mapping[str, Sequence[Capsule]],
    joints: tuple[Collection[str], Collection[str]],
    home: Array,
    layout: TaskLayout | None,
    scenery: Scenery,
) -> Collisions:
    """Return the pairs of shapes that the guard of a rig with a fixed base keeps apart.

    `capsules` are each robot's own. `joints` are those that move tips, and those that move fingers.
    """
    model = assembly.model
    settings = config.collisions
    tip_joints, finger_joints = joints
    if not settings.enabled:
        return Collisions(model, [], [])
    shapes: list[Shape] = [c._replace(link=f"{robot}/{c.link}") for robot, own in capsules.items() for c in own]
    shapes += fixtures(config, assembly)
    if has_floor(config, scenery):
        shapes.append(FLOOR)
    if layout:
        shapes += task_obstacles(layout)

    parts = assembly.parts.values()
    pads = [f"{part.name}/{pad.link}" for part in parts for gripper in part.grippers for pad in gripper.pads]
    jaws = {model.link(pad)[0] for pad in pads}
    """By node. A fixed jaw is a finger too."""

    @cache
    def is_called(name: str, pattern: str) -> bool:
        if pattern == FINGERS:
            if name not in model.links:
                return False
            return model.link(name)[0] in jaws or not set(finger_joints).isdisjoint(model.joints_to(name))
        if name in scenery.owners:
            return any(owner == pattern or fnmatchcase(owner, pattern) for owner in scenery.owners[name])
        return fnmatchcase(name, pattern) or fnmatchcase(name.partition("/")[0], pattern)

    @cache
    def rule(a: str, b: str) -> Rule:
        def listed(pairs: Sequence[tuple[str, str]]) -> bool:
            return any(is_called(a, x) and is_called(b, y) for pair in pairs for x, y in (pair, pair[::-1]))

        if listed(settings.ignore):
            return "ignore"
        return "touch" if listed(settings.touch) else "avoid"

    def mounted_robot(link: str) -> str:
        part = assembly.parts[link.partition("/")[0]]
        return part.name if part.on is None else mounted_robot(part.on[0])

    motors = [f"{part.name}/{gripper.motor}" for part in parts for gripper in part.grippers]
    clearance_m = settings.clearance_m + SERVO_ALLOWANCE_M
    collisions = choose_pairs(
        model.with_strokes(motors),
        shapes,
        tip_joints,
        [model.q0, home],
        clearance_m,
        rule,
        mounted_robot,
        STAND,
        {frozenset((a, b)): overlap_m for a, b, overlap_m in settings.overlap},
    )
    if not scenery.obstacles:
        return collisions

    def margin_m(link: str, obstacle: str) -> float:
        return min(settings.finger_clearance_m, clearance_m) if is_called(link, FINGERS) else clearance_m

    moving = {*tip_joints, *finger_joints}
    return add_obstacles(collisions, scenery.obstacles, moving, margin_m, rule, supports(assembly, scenery))
