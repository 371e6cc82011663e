"""Refusing scenery that does not fit the rest of its rig."""

from typing import TYPE_CHECKING

import mujoco
import numpy as np

from kinecho.base.errors import InputError, suggest
from kinecho.kinematics.collisions import FLOOR
from kinecho.rig.config import RigConfig
from kinecho.rig.contacts import fixtures, has_floor, supports
from kinecho.robots.assembly import Assembly
from kinecho.sim.names import ROBOT, STAND
from kinecho.sim.scenery.reading import is_called
from kinecho.sim.tasks.layout import TaskLayout

if TYPE_CHECKING:
    from kinecho.rig.rig import Rig

_OVERLAP_M = 0.005
"""Things that only touch may overlap by this much."""
_POINTS_ALONG = 9
_MOVE_IT = "Move it, the robot's xyz or its home, or list it in scene.leave_out."
_WITHOUT_TASK = 'Rename it, list it in scene.leave_out, or set scene.task = "none".'


def taken_names(config: RigConfig, assembly: Assembly, layout: TaskLayout | None) -> dict[str, tuple[str, str]]:
    """Return the names of a rig's own things, each with what has it, and the cure for a scene that has it too."""
    taken = dict.fromkeys(("robot", *assembly.model.links, *assembly.joint_names), ("a robot", "Rename it."))
    for fixture in fixtures(config, assembly):
        is_stand = fixture.name == STAND
        cure = "Rename it, or set scene.stand = false." if is_stand else "Rename one."
        taken[fixture.name] = "the robots' stand" if is_stand else "one of scene.boxes", cure
    if layout is not None:
        things = [*layout.object_names, *(box.name for box in layout.furniture)]
        things += [f"{box.name}.{box.part}" for box in layout.furniture]
        taken |= dict.fromkeys(things, (f"the task {layout.name!r}", _WITHOUT_TASK))
    return taken


def check_scene_names(rig: "Rig") -> None:
    """Refuse a name that the scenery shares with another of the rig's things."""
    if not rig.scenery:
        return
    taken = taken_names(rig.config, rig.assembly, rig.task_layout)
    for name, place in rig.scenery.places.items():
        if name in taken:
            user, cure = taken[name]
            raise InputError(place, f"it has a {name!r}, and that name is taken by {user}", cure)


def check_scene_fits(rig: "Rig") -> None:
    """Refuse a name in `leave_out` that is nowhere, a loose thing under the floor, and a fixed one in a robot."""
    left_out = [name for part in rig.scenery.parts for name in part.furnishing.left_out]
    for pattern in rig.config.scene.leave_out:
        if not rig.config.only and not any(is_called(name, pattern) for name in left_out):
            cure = suggest(pattern, rig.scenery.names) if rig.scenery.names else "Take it out."
            raise InputError(f"{rig.place}, at scene.leave_out", f"the scene has no {pattern!r}", cure)
    for name in rig.scenery.objects:
        if has_floor(rig.config, rig.scenery) and rig.scenery.start_poses[name].xyz[2] < -_OVERLAP_M:
            cure = "Set scene.floor = false, or raise the scene with scene.xyz."
            raise InputError(rig.scenery.places[name], f"{name!r} starts under the rig's {FLOOR.name}, at z = 0", cure)
    if rig.scenery.obstacles and rig.config.collisions.enabled and not rig.base.floating:
        depth_m, link, obstacle = max(_overlaps(rig), default=(0.0, "", ""))
        if depth_m > _OVERLAP_M:
            name = rig.scenery.owners[obstacle][0]
            cause = f"{name!r} is {1e3 * depth_m:.0f} mm inside {link} at home"
            raise InputError(rig.scenery.places[name], cause, _MOVE_IT)


def check_start_is_clear(rig: "Rig", model: mujoco.MjModel) -> None:
    """Refuse a thing that moves, and starts inside a robot at home. `model` is that of the rig's simulation."""
    data = mujoco.MjData(model)
    for name, value in rig.assembly.every_joint(rig.home).items():
        data.joint(name).qpos[:] = value
    mujoco.mj_fwdPosition(model, data)
    for contact in sorted(data.contact, key=lambda contact: contact.dist):
        for robot, other in (contact.geom, contact.geom[::-1]):
            link, thing = (model.body(model.body_weldid[model.geom_bodyid[geom]]).name for geom in (robot, other))
            if contact.dist < -_OVERLAP_M and model.geom_contype[robot] == ROBOT and thing in rig.scenery.moving:
                cause = f"{thing!r} starts {-1e3 * contact.dist:.0f} mm inside {link} at home"
                raise InputError(rig.scenery.places[thing], cause, _MOVE_IT)


def _overlaps(rig: "Rig") -> list[tuple[float, str, str]]:
    """Return the depth, the link and the obstacle of each overlap at home.

    The guard pairs no fixed link with anything. Such a link counts if the axis of one of its capsules is inside.
    """
    collisions = rig.collisions
    distances = collisions.distances(rig.home, within_m=_OVERLAP_M)
    found = [(-float(distances[i]), *collisions.names(collisions.pairs[i])) for i in np.flatnonzero(distances < 0.0)]
    found = [overlap for overlap in found if overlap[2] in rig.scenery.owners]
    table = collisions.scene.shapes
    fixed = [index for index in collisions.scene.carried.tolist() if table["node"][index] == 0]
    axes = np.linspace(table["ends"][fixed, 0], table["ends"][fixed, 1], _POINTS_ALONG, axis=1).reshape(-1, 3)
    standing_on = supports(rig.assembly, rig.scenery)
    for obstacle in rig.scenery.obstacles:
        if fixed and obstacle.name not in standing_on:
            depths_m = -obstacle.distances(axes)
            link = collisions.shape_name(fixed[depths_m.argmax() // _POINTS_ALONG])
            found.append((float(depths_m.max()), link, obstacle.name))
    return found
