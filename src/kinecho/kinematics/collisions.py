"""Shapes on a robot and around it, and the pairs of them that must keep apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.kinematics import kernels
from kinecho.kinematics.model import Model
from kinecho.kinematics.problem import Problem
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

_SMALL_M = 0.25
"""Whatever a branch this short carries is one cluster."""
Solid = Literal["cylinder", "ellipsoid", "hull"]
_KINDS = {"cylinder": kernels.CYLINDER, "ellipsoid": kernels.ELLIPSOID, "hull": kernels.HULL}


class Capsule(NamedTuple):
    """A segment with a radius. Its ends are in the link's frame, and are equal for a sphere."""

    link: str
    start: Vec3
    end: Vec3
    radius: float


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Fixed in the base frame: a box with these half sizes, or with a radius, a capsule along z."""

    name: str
    T_base_shape: Pose
    half_sizes: Vec3
    radius: float = 0.0
    solid: Solid | None = None
    """Makes it that solid instead, within the same box and grown by the radius. A cylinder's axis is z."""
    vertices: tuple[Vec3, ...] = ()
    """A hull's, in its own frame, whose origin is inside it."""

    def bounds(self) -> Array:
        """Return the low and the high corner of a box along the base's axes that holds it."""
        return np.array(obstacle_table([self])[0][0]["bounds"])

    def distances(self, points: Array) -> Array:
        """Return the distance of each of (n, 3) points in the base frame, which is negative inside."""
        shape = self
        if self.radius and not self.solid:  # A capsule is the hull of its ends, grown.
            shape = replace(self, solid="hull", vertices=((0.0, 0.0, -self.half_sizes[2]), self.half_sizes))
        distances = np.zeros(len(points))
        kernels.measure_points(*obstacle_table([shape]), np.array(points, float).reshape(-1, 3), distances)
        return distances


Shape = Capsule | Obstacle
FLOOR = Obstacle("floor", Pose((0.0, 0.0, -1e4)), (1e4, 1e4, 1e4))


class Pair(NamedTuple):
    """Indices of two shapes, of which the first is a capsule."""

    a: int
    b: int
    margin: float
    reach: float = kernels.MAX_REACH_M
    """How far beyond the margin the solver's barrier starts."""


class Collisions:
    """A robot's shapes and its obstacles, and the pairs of them that must keep apart. For one thread at a time."""

    def __init__(self, model: Model, shapes: Sequence[Shape], pairs: Sequence[Pair]) -> None:
        if any(isinstance(shapes[p.a], Obstacle) or not 0.0 < p.reach <= kernels.MAX_REACH_M for p in pairs):
            raise ValueError(f"Each pair must start with a capsule, and have a reach of up to {kernels.MAX_REACH_M} m.")
        self.model = model
        self.shapes = list(shapes)
        self._subsets: dict[frozenset[str], Collisions] = {}
        nodes = model.nodes.copy()
        is_fixed = np.array([isinstance(shape, Obstacle) for shape in shapes], bool)
        table = np.zeros(len(shapes), kernels.SHAPE)
        table[is_fixed], vertices = obstacle_table([shape for shape in shapes if isinstance(shape, Obstacle)])
        for row, shape in zip(table, shapes, strict=True):
            if isinstance(shape, Capsule):
                _fill_capsule(row, shape, model)
        reaches = _reaches(nodes, table, model.strokes_m)
        clusters = _number_clusters(nodes, reaches, shapes, table["node"].tolist())
        table["cluster"] = clusters
        self.pairs = sorted(pairs, key=lambda pair: (clusters[pair.a], clusters[pair.b]))
        tree = _BlockTree(table, is_fixed, self.pairs)
        self.scene = kernels.Scene(
            nodes=nodes,
            shapes=table,
            pairs=np.array(list(map(tuple, self.pairs)), kernels.PAIR),
            blocks=np.array(tree.blocks, kernels.BLOCK),
            clusters=np.array(tree.bounds).reshape(-1, 2, 3),
            carried=np.flatnonzero(~is_fixed),
            vertices=vertices,
        )
        self.margins: Array = self.scene.pairs["margin"]
        self.levers = np.zeros(len(model.q0))
        """The farthest that a unit of each hinge or slide can move any shape."""
        arms = np.where(nodes["kind"] == kernels.SLIDE, 1.0, reaches) * model.steepest_slopes()
        np.add.at(self.levers, nodes["slot"][1:], arms[1:])

    def distances(self, q: Array, *, within_m: float | None = None) -> Array:
        """Return each pair's distance, which is negative for an overlap.

        With `within_m`, none is given as over that much beyond its margin, which is far quicker in a large scene.
        """
        self.model.check(q)
        distances = np.zeros(len(self.pairs))
        if within_m is None:
            kernels.measure(self.scene, np.ascontiguousarray(q), distances)
        else:
            kernels.measure_near(self.scene, np.ascontiguousarray(q), float(within_m), distances)
        return distances

    def names(self, pair: Pair) -> tuple[str, str]:
        """Return the link or the obstacle that each of a pair's shapes belongs to."""
        return self.shape_name(pair.a), self.shape_name(pair.b)

    def shape_name(self, index: int) -> str:
        """Return the link or the obstacle that a shape belongs to."""
        shape = self.shapes[index]
        return shape.link if isinstance(shape, Capsule) else shape.name

    def moved_by(self, problem: Problem) -> "Collisions":
        """Return only the pairs whose distance the problem's joints can change."""
        moving = frozenset(problem.joints)
        if moving not in self._subsets:
            nodes = self.scene.shapes["node"].tolist()
            above = [{self.model.node_joints[n] for n in self.model.path_to(node)} & moving for node in nodes]
            pairs = [pair for pair in self.pairs if above[pair.a] != above[pair.b]]
            self._subsets[moving] = Collisions(self.model, self.shapes, pairs)
        return self._subsets[moving]

    def movable(self, problem: Problem, owners: Mapping[str, int] | None = None) -> Indices:
        """Return each node's column in a problem, and its owner. A constraint pushes only the nearest owner."""
        columns = {slot: column for column, slot in reversed(list(enumerate(problem.slots.tolist())))}
        rows = zip(self.model.nodes["slot"].tolist(), self.model.node_joints, strict=True)
        return np.array([(columns.get(slot, -1), (owners or {}).get(joint, 0)) for slot, joint in rows], np.intp)


def _fill_capsule(row: np.void, capsule: Capsule, model: Model) -> None:
    row["radius"] = capsule.radius
    row["node"], T_node_link = model.link(capsule.link)
    row["ends"] = np.array([capsule.start, capsule.end]) @ T_node_link[:3, :3].T + T_node_link[:3, 3]


def obstacle_table(obstacles: Sequence[Obstacle]) -> tuple[kernels.Table, Array]:
    """Return the obstacles as rows that are already placed, and the vertices of their hulls."""
    table = np.zeros(len(obstacles), kernels.SHAPE)
    vertices: list[Vec3] = []
    for row, shape in zip(table, obstacles, strict=True):
        if (shape.solid == "hull") != bool(shape.vertices):
            raise ValueError(f"Only a hull has vertices, and it needs some. {shape.name} has {len(shape.vertices)}.")
        centre = np.array(shape.T_base_shape.xyz)
        axes = rot.to_matrix(shape.T_base_shape.wxyz).T
        row["radius"] = shape.radius
        if shape.radius and not shape.solid:
            row["ends"] = row["placed"] = extremes = centre + np.outer((-1.0, 1.0), shape.half_sizes[2] * axes[2])
        else:
            row["kind"] = _KINDS[shape.solid] if shape.solid else kernels.BOX
            row["ends"] = np.array([centre, shape.half_sizes])
            row["axes"] = axes
            extremes = centre + np.outer((-1.0, 1.0), shape.half_sizes @ np.abs(axes))
        if shape.vertices:
            row["first"] = len(vertices)
            vertices += shape.vertices
            row["last"] = len(vertices)
            extremes = centre + np.array(shape.vertices) @ axes
        row["bounds"] = extremes.min(axis=0) - shape.radius, extremes.max(axis=0) + shape.radius
    return table, np.array(vertices, float).reshape(-1, 3)


def _number_clusters(
    nodes: kernels.Table, reaches: Array, shapes: Sequence[Shape], shape_nodes: list[int]
) -> list[int]:
    """Return each shape's cluster: one for each obstacle, each small branch such as a hand, and each other node."""
    heads = list(range(len(nodes)))
    for node, parent in enumerate(nodes["parent"].tolist()):
        if parent and reaches[parent] < _SMALL_M:
            heads[node] = heads[parent]
    keys = [s.name if isinstance(s, Obstacle) else heads[node] for s, node in zip(shapes, shape_nodes, strict=True)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]


class _BlockTree:
    """The blocks of pairs that are sorted by their shapes' clusters, and the bounds of each fixed cluster.

    A robot's cluster meets the obstacles in a run of blocks. That run is halved again and again, and each half gets a
    block of its own, whose bounds hold all of its obstacles. So list obstacles that are near each other together.
    """

    def __init__(self, shapes: kernels.Table, is_fixed: Flags, pairs: Sequence[Pair]) -> None:
        clusters = shapes["cluster"].tolist()
        members = (shapes["bounds"][shapes["cluster"] == cluster] for cluster in range(len(set(clusters))))
        self.bounds = list(map(_union, members))
        self.blocks: list[tuple[int, int, int, int, float, int]] = []
        leaves = []
        first = 0
        for (a, b), run in groupby(pairs, key=lambda pair: (clusters[pair.a], clusters[pair.b])):
            margins = [pair.margin for pair in run]
            leaves.append((a, b, first, first + len(margins), max(margins)))
            first += len(margins)
        fixed = set(shapes["cluster"][is_fixed].tolist())
        for _, alike in groupby(leaves, key=lambda leaf: leaf[0] if leaf[1] in fixed else leaf):
            self._add(list(alike))

    def _add(self, leaves: list[tuple[int, int, int, int, float]]) -> None:
        at = len(self.blocks)
        self.blocks.append((*leaves[0], at + 1))
        if len(leaves) == 1:
            return
        self._add(leaves[: len(leaves) // 2])
        self._add(leaves[len(leaves) // 2 :])
        self.bounds.append(_union(np.array([self.bounds[leaf[1]] for leaf in leaves])))
        widest = max(leaf[4] for leaf in leaves)
        self.blocks[at] = leaves[0][0], len(self.bounds) - 1, 0, 0, widest, len(self.blocks)


def _union(bounds: Array) -> Array:
    return np.array([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)])


def in_tree_order(obstacles: Sequence[Obstacle]) -> list[Obstacle]:
    """Sort obstacles so that each half of the list, and each half of those, is one side of the space that it fills."""
    centres = np.array([obstacle.T_base_shape.xyz for obstacle in obstacles])

    def split(members: Indices) -> list[int]:
        if len(members) < 2:
            return list(members)
        widest = np.ptp(centres[members], axis=0).argmax()
        members = members[np.argsort(centres[members, widest], kind="stable")]
        return split(members[: len(members) // 2]) + split(members[len(members) // 2 :])

    return [obstacles[index] for index in split(np.arange(len(obstacles)))]


def _reaches(nodes: kernels.Table, shapes: kernels.Table, strokes_m: Mapping[int, float]) -> Array:
    """Return how far from each node's origin anything that it carries can be. A slide goes 1 m, unless it is listed."""
    reaches = np.zeros(len(nodes))
    np.maximum.at(reaches, shapes["node"], np.linalg.norm(shapes["ends"], axis=2).max(axis=1) + shapes["radius"])
    for node in range(len(nodes) - 1, 0, -1):
        stroke = strokes_m.get(node, 1.0) if nodes["kind"][node] == kernels.SLIDE else 0.0
        parent = nodes["parent"][node]
        offset = np.linalg.norm(nodes["fixed"][node, :, 3])
        reaches[parent] = max(reaches[parent], offset + stroke + reaches[node])
    return reaches
