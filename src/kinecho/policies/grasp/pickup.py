"""What the learned grasp is to carry in a rig's task: which object, taken for what solid, from where and to where."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kinecho.base.errors import InputError
from kinecho.policies.grasp.solids import WIDTHS_M, Solid
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.tasks.keys import TaskKeys
from kinecho.sim.tasks.state import TaskState
from kinecho.sim.tasks.task import Goal
from kinecho.sim.tasks.things import Thing, level_axes
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

_HEIGHTS_M = (0.02, 0.1)
_MAX_OBLONG = 1.6
"""An object may be this many times as long as it is wide."""
_BOX = 6
"""MuJoCo's number for that shape."""


@dataclass(frozen=True, slots=True)
class Pickup:
    """Any object is taken for the cube or the upright cylinder that is nearest to it."""

    goal: Goal
    solid: Solid
    T_object_solid: Pose
    surface_m: float
    """The height of what it starts on."""

    def pose(self, objects: Mapping[str, Pose]) -> Pose:
        """Return `T_world_solid`, from the poses that a tick reports."""
        return objects[self.goal.object] @ self.T_object_solid

    def destination(self, objects: Mapping[str, Pose]) -> Goal:
        """Return the goal as it stands now, in the world's frame."""
        return self.goal if self.goal.frame is None else self.goal.in_world(objects[self.goal.frame])


def find_pickup(rig: Rig, place: object) -> Pickup:
    """Return what the rig's task has to carry. Refuse a task that the grasp cannot do."""
    layout = rig.task_layout
    if layout is None:
        cure = "Run it in a simulation whose task has an object to carry."
        raise InputError(place, "it needs the pose of an object, which nothing here reports", cure)
    goal = layout.goal
    if goal is None and rig.config.task is not None:
        goal = _stated_goal(rig.config.task, _a_start(rig))
    if goal is None:
        cause = f"the task {layout.name!r} does not say which object to carry, or where"
        cure = "Give the task a goal() method, or in a rig file, a condition that lifts an object or puts it somewhere."
        raise InputError(place, cause, cure)
    if goal.object in layout.object_names:
        item = layout.objects[layout.object_names.index(goal.object)]
        solid = _nearest_solid(goal.object, item.size, item.shape == "box", item.mass_kg, item.friction, place)
        return Pickup(goal, solid, Pose(), layout.table_xyz[2])
    return _pickup_in_scene(goal, _a_start(rig), place)


@lru_cache(maxsize=2)
def _a_start(rig: Rig) -> TaskState:
    return build_world(rig, rig.home).state


def _pickup_in_scene(goal: Goal, state: TaskState, place: object) -> Pickup:
    model = state.model
    thing = state.things.solid(goal.object)
    axes = level_axes(thing.axes)
    low, high = thing.bounds(axes)
    is_box = bool((model.geom_type[thing.geoms] == _BOX).all())
    mass_kg = float(model.body_subtreemass[thing.body])
    friction = float(model.geom_friction[thing.geoms, 0].mean())
    solid = _nearest_solid(goal.object, rot.vec3(high - low), is_box, mass_kg, friction, place)
    T_world_solid = Pose(rot.vec3(axes @ (low + high) / 2), rot.from_matrix(axes))
    return Pickup(goal, solid, state.pose(goal.object).inverse() @ T_world_solid, float(low[2]))


def _nearest_solid(name: str, size: Vec3, is_box: bool, mass_kg: float, friction: float, place: object) -> Solid:
    width_m, length_m, height_m = (round(side, 6) for side in (*sorted(size[:2]), size[2]))
    fits = WIDTHS_M[0] <= width_m <= WIDTHS_M[1] and _HEIGHTS_M[0] <= height_m <= _HEIGHTS_M[1]
    if not fits or length_m > _MAX_OBLONG * width_m:
        measures = f"{width_m:.3f} by {length_m:.3f} m, and {height_m:.3f} m high"
        cause = f"the learned grasp does not know objects like {name!r}, which is {measures}"
        cure = (
            f"Use one that is {WIDTHS_M[0]} to {WIDTHS_M[1]} m wide, up to {_MAX_OBLONG} times as long, "
            f"and {_HEIGHTS_M[0]} to {_HEIGHTS_M[1]} m high."
        )
        raise InputError(place, cause, cure)
    return Solid("cube" if is_box else "cylinder", width_m, height_m, mass_kg, friction)


def _stated_goal(keys: TaskKeys, state: TaskState) -> Goal | None:
    """Return the first place at which a loose object is wanted, or else the first height."""
    groups = (*keys.stages.values(), keys.success)
    wanted = [(each.object, each) for group in groups for each in group if each.object in state.things.loose]
    for name, condition in wanted:
        if condition.target is not None:
            return _goal_at(str(name), condition.target, state, has_rim=condition.inside is not None)
    for name, condition in wanted:
        if condition.lifted_m is not None:
            return Goal(str(name), (0.0, 0.0, condition.lifted_m), width_m=0.0, frame=name)
    return None


def _goal_at(name: str, target: str, state: TaskState, *, has_rim: bool) -> Goal:
    found = state.things.find(target)
    axes = level_axes(found.axes)
    low, high = (found.widest_part() if isinstance(found, Thing) else found).bounds(axes)
    x, y, _ = axes @ (low + high) / 2
    floor_m = high[2] if isinstance(found, Thing) else low[2]
    frame = state.things.mover(target)
    xyz = np.subtract((x, y, floor_m), state.position(frame) if frame else rot.ZERO)
    rim_m = float(found.bounds()[1][2] - floor_m) if has_rim else 0.0
    return Goal(name, rot.vec3(xyz), float(min((high - low)[:2])), rim_m, frame)
