"""Laying a scene out for a take: each object at a random place in its region, and nothing inside anything else."""

from collections.abc import Mapping
from itertools import product

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.sim.tasks.task import Region
from kinecho.sim.tasks.things import Mask, Thing, Things, Zone
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

Start = Pose | Region | float
"""Of a loose object, or for a number, of a hinge or a slide."""
_DRAWS = 20
_MAX_OVERLAP_M = 0.003
"""An object that starts deeper than this in another is thrown out of it by the physics."""
_TOUCH_M = 0.0005
"""What counts as an overlap where the place is chosen here, and with a robot."""
_FOOT = 0.6
"""The share of an object's width that must have level ground under it."""
_LEVEL_M = 0.005
_ASIDE_M = 100.0
"""Objects wait this far up, and as far from each other, for their turn to be placed."""


class NoRoomError(Exception):
    """One attempt to lay the scene out has failed. Another may succeed."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause = cause
        self.cure = cure


class Starts:
    """Moves the things of a simulation, and leaves its robots alone."""

    def __init__(self, things: Things) -> None:
        self._things = things
        self._model = things.model
        self._data = things.data

    def lay_out(self, starts: Mapping[str, Start], rng: np.random.Generator, *, mind_robots: bool) -> None:
        """Move what is named from where its file has it. Raises `NoRoomError` if something overlaps."""
        regions = {name: start for name, start in starts.items() if isinstance(start, Region)}
        self._update()
        filed = {name: Pose.from_flat(self._data.joint(name).qpos.tolist()) for name in regions}
        drops_m = {name: self._drop_m(self._things.solid(name)) for name in regions if regions[name].on is None}
        for name, start in starts.items():
            if not isinstance(start, Region):
                self._data.joint(name).qpos[:] = start.flat() if isinstance(start, Pose) else start
        for index, name in enumerate(regions, start=1):
            self._data.joint(name).qpos[2] = index * _ASIDE_M
        for name in self._lowest_first(regions):
            self._scatter(name, regions[name], filed[name], drops_m.get(name), rng, mind_robots)
        self._update()
        was_moved = np.zeros(self._model.ngeom, bool)
        for name in starts.keys() - regions.keys():
            was_moved |= self._things.carried_by([self._model.joint(name).bodyid[0]])
        others = ~self._things.is_robot
        self._refuse_overlap(was_moved & self._things.is_loose, others, _MAX_OVERLAP_M)
        self._refuse_overlap(was_moved, self._things.is_loose, _MAX_OVERLAP_M)
        if mind_robots:
            self._refuse_overlap(self._things.moves, self._things.is_robot, _TOUCH_M)

    def robot_overlap(self) -> NoRoomError | None:
        """Return how a robot is inside something that moves, if one is."""
        self._update()
        try:
            self._refuse_overlap(self._things.moves, self._things.is_robot, _TOUCH_M)
        except NoRoomError as overlap:
            return overlap
        return None

    def _lowest_first(self, regions: Mapping[str, Region]) -> list[str]:
        """Return the objects so that each comes after the one that it stands on."""
        order: list[str] = []
        waiting = {name: region.on and self._things.mover(region.on) for name, region in regions.items()}
        while waiting:
            ready = [name for name, base in waiting.items() if base not in waiting]
            if not ready:
                raise NoRoomError(f"{min(waiting)!r} stands on what stands on it", "Put one of them on something else.")
            order += ready
            waiting = {name: base for name, base in waiting.items() if name not in ready}
        return order

    def _scatter(
        self, name: str, region: Region, filed: Pose, drop_m: float | None, rng: np.random.Generator, mind_robots: bool
    ) -> None:
        """Draw places for one object until one will do. `filed` and `drop_m` are as its file has it."""
        thing = self._things.solid(name)
        others = np.ones(self._model.ngeom, bool) if mind_robots else ~self._things.is_robot
        for draws_left in reversed(range(_DRAWS)):
            try:
                self._draw(name, region, filed, drop_m, rng)
                self._refuse_overlap(thing.has_geom, others, _TOUCH_M)
                self._refuse_crowding(name, region)
            except NoRoomError as error:
                if not draws_left:
                    cause = f"no place was found for {name!r}: at the last that was tried, {error.cause}"
                    raise NoRoomError(cause, error.cure) from None
            else:
                return

    def _draw(self, name: str, region: Region, filed: Pose, drop_m: float | None, rng: np.random.Generator) -> None:
        thing = self._things.solid(name)
        qpos = self._data.joint(name).qpos
        qpos[:] = (*filed.xyz, *rot.multiply(rot.from_rpy((0.0, 0.0, rng.uniform(*region.yaw))), filed.wxyz))
        mujoco.mj_kinematics(self._model, self._data)
        low, high = (bound - filed.xyz for bound in thing.bounds())
        base = None if region.on is None else self._things.find(region.on)
        for axis, stated in enumerate((region.x, region.y)):
            if stated is not None:
                qpos[axis] = rng.uniform(min(stated), max(stated))
            elif base is not None:
                least, most = (bound[axis] - own[axis] for bound, own in zip(base.bounds(), (low, high), strict=True))
                qpos[axis] = rng.uniform(least, most) if least < most else (least + most) / 2
        if base is not None:
            qpos[2] = self._top_m(thing, base, qpos[:3] + low, qpos[:3] + high) - low[2]
        self._update()
        if drop_m is not None and not (self._drop_m(thing) or np.inf) <= drop_m + _LEVEL_M:
            raise NoRoomError("it would fall", "Keep x and y over its surface, or name another with `on`.")

    def _top_m(self, thing: Thing, base: Thing | Zone, low: Array, high: Array) -> float:
        """Return the height of the surface that `base` offers to an object with these bounds."""
        from_m = base.bounds()[1][2] + _LEVEL_M
        ground = self._things.all_but(thing) if isinstance(base, Zone) else base
        feet = _feet(low, high, from_m)
        heights = [height for foot in feet if (height := ground.surface_under(foot)) is not None]
        if len(heights) < len(feet) or max(heights) - min(heights) > _LEVEL_M or not base.is_under(feet[0]):
            raise NoRoomError("it is not on a level part of what `on` names", "Keep x and y over that surface.")
        return max(heights)

    def _drop_m(self, thing: Thing) -> float | None:
        """Return how far below its centre the ground is, at the farthest of its feet. None if there is no ground."""
        low, high = thing.bounds()
        middle_m = (low[2] + high[2]) / 2
        ground = self._things.all_but(thing)
        heights = [ground.surface_under(foot) for foot in _feet(low, high, middle_m)]
        return None if None in heights else middle_m - min(height for height in heights if height is not None)

    def _refuse_crowding(self, name: str, region: Region) -> None:
        """Objects that stand on one another are meant to touch."""
        low, high = self._things.solid(name).bounds()
        for other in self._things.loose:
            other_low, other_high = self._things.solid(other).bounds()
            is_beside = other_low[2] < high[2] - _LEVEL_M and low[2] + _LEVEL_M < other_high[2]
            is_base = region.on is not None and other == self._things.mover(region.on)
            apart = np.maximum(np.maximum(low - other_high, other_low - high), 0.0)[:2]
            may_crowd = other != name and is_beside and not is_base and np.linalg.norm(apart) < region.gap_m
            if may_crowd and self._distance_m(name, other, region.gap_m) < region.gap_m:
                cure = "Give the objects larger regions, or a smaller `gap_m`."
                raise NoRoomError(f"it is within {region.gap_m:g} m of {other!r}", cure)

    def _distance_m(self, name: str, other: str, most_m: float) -> float:
        pairs = product(self._things.solid(name).geoms, self._things.solid(other).geoms)
        return float(min(mujoco.mj_geomDistance(self._model, self._data, *pair, 2.0 * most_m, None) for pair in pairs))

    def _refuse_overlap(self, some: Mask, others: Mask, depth_m: float) -> None:
        contacts = self._data.contact
        pairs = contacts.geom
        roots = self._model.body_rootid[self._model.geom_bodyid[pairs]]
        is_between = (some[pairs] & others[pairs[:, ::-1]]).any(axis=1)
        is_within_one = (roots[:, 0] == roots[:, 1]) & self._things.is_loose[pairs[:, 0]]
        for row in np.flatnonzero(is_between & ~is_within_one & (contacts.dist < -depth_m)):
            first, second = map(self._name_of, pairs[row])
            cause = f"{first!r} and {second!r} start {-1000 * contacts.dist[row]:.0f} mm inside each other"
            raise NoRoomError(cause, "Keep them apart. An object's position is that of its centre, or its body's pos.")

    def _name_of(self, geom: int) -> str:
        body = self._model.geom_bodyid[geom]
        return str(self._model.body(body).name if body else self._model.geom(geom).name)

    def _update(self) -> None:
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)


def _feet(low: Array, high: Array, height_m: float) -> list[Array]:
    """Return the middle of some bounds, and four points around it, all at one height."""
    x, y, _ = (low + high) / 2
    dx, dy, _ = _FOOT * (high - low) / 2
    return [np.array([x + i * dx, y + j * dy, height_m]) for i, j in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))]
