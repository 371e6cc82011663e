"""Measuring clearance with MuJoCo's own distances, and not with the shapes that the guard relies on."""

from collections.abc import Collection
from itertools import combinations

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.collisions import Capsule, Collisions, Pair
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.names import ROBOT, STAND
from kinecho.sim.world import World

_FAR_M = 0.2


def with_collisions(rig: Rig) -> Rig:
    """Return the rig with its collision checks on, even if its file turns them off."""
    return rig if rig.config.collisions.enabled else rig.changed("collisions.enabled=true")


class Gap:
    """The least distance so far between some pairs of bodies."""

    def __init__(self, world: World, between: Collection[tuple[str, str]]) -> None:
        self._world = world
        self.least_m = _FAR_M
        self.between = ""
        """The two bodies that came that near."""
        model = world.model
        names = [model.body(body).name if body else model.geom(i).name for i, body in enumerate(model.geom_bodyid)]
        for name in {name for pair in between for name in pair} - set(names):  # A scene's obstacle is one shape.
            shape = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, name)
            if shape >= 0:
                names[shape] = name
        collides = model.geom_contype | model.geom_conaffinity
        solid = [geom for geom, name in enumerate(names) if collides[geom] or name == STAND]
        pairs = [(a, b) for a in solid for b in solid if (names[a], names[b]) in between]
        self._names = names
        self._pairs = np.array(pairs, np.intp).reshape(-1, 2)
        radii = np.where(model.geom_rbound > 0.0, model.geom_rbound, np.inf)  # A plane has none.
        self._radius_sums = radii[self._pairs].sum(axis=1)

    def excuse_overlaps(self) -> None:
        """Leave out the shapes that overlap now. At home, those are drawn so, as a stand-in for a base may be."""
        model = self._world.model
        data = self._world.data
        gaps_m = np.array([mujoco.mj_geomDistance(model, data, a, b, _FAR_M, None) for a, b in self._pairs.tolist()])
        self._pairs = self._pairs[gaps_m > 0.0]
        self._radius_sums = self._radius_sums[gaps_m > 0.0]

    def measure(self) -> None:
        """Update `least_m`. Pairs whose bounding spheres are farther apart than that are skipped."""
        model = self._world.model
        data = self._world.data
        centres = data.geom_xpos[self._pairs]
        sphere_gaps = np.linalg.norm(centres[:, 1] - centres[:, 0], axis=1) - self._radius_sums
        for a, b in self._pairs[sphere_gaps < self.least_m].tolist():
            distance_m = mujoco.mj_geomDistance(model, data, a, b, 2.0 * _FAR_M, None)
            if distance_m < self.least_m:
                self.least_m = distance_m
                self.between = f"{self._names[a]} to {self._names[b]}"


class ClearanceGauge:
    """A rig's simulated world, and how near the bodies that the guard keeps apart have come in it."""

    def __init__(self, rig: Rig) -> None:
        self.world = build_world(rig, rig.home)
        self.world.clear_task()  # Loose objects are no obstacles.
        model = self.world.model
        moving = [model.body(name).id for name in rig.scenery.moving]
        model.geom_conaffinity[np.isin(model.body_weldid[model.geom_bodyid], moving)] &= ~ROBOT  # Nor are drawers.
        self._at_home = mujoco.MjData(model)
        mujoco.mj_copyData(self._at_home, model, self.world.data)

        collisions = with_collisions(rig).collisions
        clearance_m = rig.config.collisions.clearance_m
        apart = {collisions.names(pair) for pair in collisions.pairs if pair.margin >= clearance_m}
        apart = {(link, rig.scenery.owners.get(other, (other,))[0]) for link, other in apart}
        neighbours = _neighbours(collisions, apart, rig.home, clearance_m)
        neighbours |= {(a, b) for a, b, _ in rig.config.collisions.overlap}
        self.apart = Gap(self.world, apart - neighbours)
        """Between bodies that must keep the whole clearance."""
        self.neighbours = Gap(self.world, neighbours)
        """These must not touch: links that are built nearer than that in some part, or whose capsules may overlap."""
        self.neighbours.excuse_overlaps()

    def go_home(self) -> None:
        """Put the world back as it was built."""
        mujoco.mj_copyData(self.world.data, self.world.model, self._at_home)

    def measure(self) -> None:
        """Update both gaps."""
        self.apart.measure()
        self.neighbours.measure()


def _neighbours(
    collisions: Collisions, apart: set[tuple[str, str]], home: Array, clearance_m: float
) -> set[tuple[str, str]]:
    """Return those of the pairs of links that also have two capsules which are let lie within the clearance at home."""
    guarded = {(pair.a, pair.b) for pair in collisions.pairs if pair.margin >= clearance_m}
    links = {index: shape.link for index, shape in enumerate(collisions.shapes) if isinstance(shape, Capsule)}
    others = [Pair(a, b, 0.0) for a, b in combinations(links, 2) if (links[a], links[b]) in apart]
    others = [pair for pair in others if (pair.a, pair.b) not in guarded]
    unguarded = Collisions(collisions.model, collisions.shapes, others)
    gaps_m = unguarded.distances(home)
    return {unguarded.names(pair) for pair, gap_m in zip(unguarded.pairs, gaps_m, strict=True) if gap_m < clearance_m}
