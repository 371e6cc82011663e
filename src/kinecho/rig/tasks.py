"""A rig's `[task]` table as a task, with each name in it checked against the rig's scene."""

from kinecho.base.errors import InputError, suggest
from kinecho.kinematics.collisions import FLOOR
from kinecho.rig.config import RigConfig
from kinecho.sim.scenery.scenery import Scenery
from kinecho.sim.tasks.checked import CheckedTask
from kinecho.sim.tasks.keys import Condition, StartKeys
from kinecho.sim.tasks.state import ROBOT_NAME
from kinecho.sim.tasks.stated import RIG_TASK, RigTask
from kinecho.sim.tasks.things import Things

_LEAST_WALLS = 3
"""Shapes collide as convex solids, so fewer than this many enclose nothing."""


def stated_task(config: RigConfig, place: str) -> CheckedTask:
    """Return a new instance of the task that the rig states."""
    task = CheckedTask(RIG_TASK, RigTask, config.scene.table_xyz, list(config.sides), None, config.task)
    task.place = f"{place}, at task"
    task.start_place = f"{place}, at task.start"
    return task


def check_stated_task(config: RigConfig, scenery: Scenery, place: str) -> None:
    """Refuse a `[task]` table that names what the scene lacks, or asks what can never be."""
    assert config.task is not None
    if not scenery.moving:
        cure = "Give the rig a `[scene] file` in which a body has a <freejoint/>, a hinge or a slide."
        raise InputError(f"{place}, at task", "nothing in the scene moves, so there is nothing to do", cure)
    names = _Names(config, scenery)
    for name, start in config.task.start.items():
        names.check_start(name, start, f"{place}, at task.start.{name}")
    for key, condition in config.task.conditions():
        names.check_condition(condition, f"{place}, at task.{key}")


class _Names:
    """What a task may name."""

    def __init__(self, config: RigConfig, scenery: Scenery) -> None:
        self._sides = list(config.sides)
        self._scenery = scenery
        self._things = things = Things(scenery.model, scenery.data)
        self._own = things.solid_names()
        self._moving = [name for name in self._own if things.mover(name)]
        self._solids = [*self._own, *config.scene.boxes, *([FLOOR.name] if config.scene.floor else [])]
        self._sites = things.site_names()
        self._places = [*self._solids, *self._sites]

    def check_start(self, name: str, start: StartKeys, place: str) -> None:
        if start.value is None:
            if name in self._scenery.joints and name not in self._scenery.objects:
                raise InputError(place, f"{name!r} is a joint", "Give it a value, or a range such as [0.0, 0.02].")
            _check(name, self._scenery.objects, "loose object", place)
            _check(start.on, self._places, "body, shape or site", f"{place}.on")
            return
        if name in self._scenery.objects:
            raise InputError(place, f"{name!r} is a loose object", "Give it { x = [least, most], y = [least, most] }.")
        _check(name, list(self._scenery.joints), "hinge or slide", place)
        joint = self._scenery.joints[name]
        if start.value[0] < joint.lower or start.value[1] > joint.upper:
            raise InputError(place, f"{name!r} cannot be at {list(start.value)}", self._range_cure(name))

    def check_condition(self, condition: Condition, place: str) -> None:
        _check(condition.object, self._moving, "body or shape that moves", f"{place}.object")
        _check(condition.joint, list(self._scenery.joints), "hinge or slide", f"{place}.joint")
        _check(condition.touching, [ROBOT_NAME, *self._solids], "body or shape", f"{place}.touching")
        for key in ("on", "inside", "near"):
            _check(getattr(condition, key), self._places, "body, shape or site", f"{place}.{key}")
        if condition.joint is not None:
            self._check_bounds(condition.joint, condition, place)
        if condition.inside is not None:
            self._check_hollow(condition.inside, f"{place}.inside")
        if condition.lifted_m is not None and self._things.mover(str(condition.object)) not in self._scenery.objects:
            cause = f"{condition.object!r} is not loose, so it cannot be lifted"
            raise InputError(f"{place}.lifted_m", cause, "Name its joint, with `above` or `below`.")
        if condition.held_by not in (None, "either", *self._sides) and len(self._sides) < 2:
            cause = f"the rig has only a {self._sides[0]} hand"
            raise InputError(f"{place}.held_by", cause, 'Write held_by = "either".')

    def _check_bounds(self, name: str, condition: Condition, place: str) -> None:
        joint = self._scenery.joints[name]
        if condition.above is not None and condition.above >= joint.upper:
            raise InputError(f"{place}.above", f"{name!r} never gets above {condition.above:g}", self._range_cure(name))
        if condition.below is not None and condition.below <= joint.lower:
            raise InputError(f"{place}.below", f"{name!r} never gets below {condition.below:g}", self._range_cure(name))

    def _check_hollow(self, name: str, place: str) -> None:
        is_site = name in self._sites and name not in self._own
        if not is_site and (name not in self._own or len(self._things.solid(name).geoms) < _LEAST_WALLS):
            cure = "Build it from a floor and walls, each a geom of its own. Or use `on`, or name a site."
            raise InputError(place, f"{name!r} is solid, so nothing can be inside it", cure)

    def _range_cure(self, name: str) -> str:
        joint = self._scenery.joints[name]
        unit = "radians" if joint.kind == "hinge" else "metres"
        return f"Give a value within its range, which is {joint.lower:.4g} to {joint.upper:.4g} {unit}."


def _check(name: str | None, valid: list[str], kind: str, place: str) -> None:
    if name is not None and name not in valid:
        cure = suggest(name, valid) if valid else "Add one to the scene's file."
        raise InputError(place, f"the scene has no {kind} called {name!r}", cure)
