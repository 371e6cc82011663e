"""Which of a robot's shapes must keep apart, and by how much."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations, compress, product
from typing import Literal

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.collisions import Capsule, Collisions, Obstacle, Pair, Shape
from kinecho.kinematics.kernels.distances import RESERVE_M
from kinecho.kinematics.model import Model

CLEARANCE_M = 0.01
Rule = Literal["avoid", "touch", "ignore"]
_SAMPLES = 64
_CLUSTERED_M = 0.04
_LEAST_REACH_M = 0.003
_TOUCHING = (-0.003, 0.005)
"""The margin and reach of shapes that may touch. The solver then lets them come to rest just in contact."""


def choose_pairs(
    model: Model,
    shapes: Sequence[Shape],
    joints: Collection[str],
    poses: Sequence[Array],
    clearance_m: float = CLEARANCE_M,
    rule: Callable[[str, str], Rule] = lambda a, b: "avoid",
    robot_of: Callable[[str], str] = lambda link: "",
    mount: str | None = None,
    overlaps_m: Mapping[frozenset[str], float] | None = None,
) -> Collisions:
    """Pair the shapes that `joints` can bring together. `rule` is asked about two links' or obstacles' names.

    Left out are links on one joint, pairs that the robot's file excludes, and pairs whose distance cannot change. So
    are two links of one robot that never part by 4 cm, as in a wrist, and likewise a link and the obstacle `mount`. Two
    links of one robot that are nearer than the clearance in all of `poses` may come as near as that.
    `overlaps_m` are taken off the clearance of some pairs of links.
    """
    nodes = [model.link(shape.link)[0] if isinstance(shape, Capsule) else 0 for shape in shapes]
    names = [shape.link if isinstance(shape, Capsule) else shape.name for shape in shapes]
    moving = {node for node, joint in enumerate(model.node_joints) if joint in joints}
    above = [moving.intersection(model.path_to(node)) for node in nodes]
    parents = model.nodes["parent"].tolist()
    candidates = []
    for a, b in combinations(sorted(range(len(shapes)), key=lambda i: not isinstance(shapes[i], Capsule)), 2):
        hinged = nodes[a] and nodes[b] and (parents[nodes[a]] == nodes[b] or parents[nodes[b]] == nodes[a])
        if above[a] == above[b] or hinged or frozenset((names[a], names[b])) in model.excluded:
            continue
        ruled = rule(names[a], names[b])
        if ruled == "avoid":
            overlap_m = (overlaps_m or {}).get(frozenset((names[a], names[b])), 0.0)
            candidates.append(Pair(a, b, clearance_m - overlap_m))
        elif ruled == "touch":
            candidates.append(Pair(a, b, *_TOUCHING))
    every = Collisions(model, shapes, candidates)
    resting = np.max([every.distances(q) for q in poses], axis=0)
    samples = np.array([resting, *map(every.distances, _random_poses(model))])
    pairs = []
    for pair, rest, low, high in zip(
        every.pairs, resting.tolist(), samples.min(axis=0), samples.max(axis=0), strict=True
    ):
        own = isinstance(shapes[pair.b], Capsule) and robot_of(names[pair.a]) == robot_of(names[pair.b])
        if high - low < 1e-6 or (high < _CLUSTERED_M and (own or names[pair.b] == mount)):
            continue
        if own:
            margin = min(pair.margin, rest - RESERVE_M - _LEAST_REACH_M)
            pair = pair._replace(margin=margin, reach=min(pair.reach, rest - RESERVE_M - margin))
        pairs.append(pair)
    return Collisions(model, shapes, pairs)


def add_obstacles(
    robot: Collisions,
    obstacles: Sequence[Obstacle],
    joints: Collection[str],
    margin_m: Callable[[str, str], float],
    rule: Callable[[str, str], Rule],
    supports: Collection[str],
) -> Collisions:
    """Return the same pairs, and one of each obstacle with each capsule that `joints` move.

    `margin_m` and `rule` are asked about a link's name and an obstacle's. The barrier of a margin that is under
    `CLEARANCE_M` is short. A link is not paired with one of the `supports` if the two never part by 4 cm.
    """
    model = robot.model
    shapes = [*robot.shapes, *obstacles]
    moved = [a for a, s in enumerate(shapes) if isinstance(s, Capsule) and set(model.joints_to(s.link)) & set(joints)]
    free: list[Pair] = []
    supported: list[Pair] = []
    for a, (b, obstacle) in product(moved, enumerate(obstacles, start=len(robot.shapes))):
        names = robot.shape_name(a), obstacle.name
        pairs = supported if obstacle.name in supports else free
        if rule(*names) == "touch":
            pairs.append(Pair(a, b, *_TOUCHING))
        elif rule(*names) == "avoid":
            margin = margin_m(*names)
            pairs.append(Pair(a, b, margin, _TOUCHING[1]) if margin < CLEARANCE_M else Pair(a, b, margin))
    standing = Collisions(model, shapes, supported)
    samples = np.array([standing.distances(q) for q in _random_poses(model)])
    does_part = (samples.max(axis=0) >= _CLUSTERED_M) & (np.ptp(samples, axis=0) >= 1e-6)
    return Collisions(model, shapes, [*robot.pairs, *free, *compress(standing.pairs, does_part)])


def _random_poses(model: Model) -> Array:
    poses = np.tile(model.q0, (_SAMPLES, 1))
    rng = np.random.default_rng(0)
    for joint in model.joints.values():
        if joint.kind in ("hinge", "slide"):
            poses[:, joint.slot] = rng.uniform(*joint.span, _SAMPLES)
    return poses
