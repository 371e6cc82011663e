"""Distances between capsules, and from capsules to fixed solids. `collisions.py` builds and checks the tables.

Shapes are gathered in clusters, and pairs in blocks, one for each two clusters. Boxes along the world's axes rule out
most blocks, and most pairs in the rest, before any distance is worked out. A block with no pairs stands for a run of
the blocks after it, so that a scene's obstacles form a tree of such boxes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels.algebra import Table, Vec, cross, dot, minus, nearest_shares
from kinecho.kinematics.kernels.convex import BOX, CAPSULE, from_convex
from kinecho.kinematics.kernels.forward import BALL, SLIDE, place_nodes
from kinecho.kinematics.kernels.step import GAP, REACH, SLOPE, STRENGTH

SHAPE = np.dtype(
    [
        ("node", "i8"),
        ("cluster", "i8"),
        ("kind", "i8"),
        ("first", "i8"),  # A hull's run of `Scene.vertices`.
        ("last", "i8"),
        ("radius", "f8"),
        ("ends", "f8", (2, 3)),  # In the node's frame. For a solid, its centre and its half sizes.
        ("axes", "f8", (3, 3)),  # A solid's, as rows.
        ("placed", "f8", (2, 3)),  # The rest is output: the ends in the world, and the corners of the bounds.
        ("bounds", "f8", (2, 3)),
    ],
    align=True,
)
"""A capsule on a node, or a fixed capsule or solid. A solid is grown by its radius."""
PAIR = np.dtype([("a", "i8"), ("b", "i8"), ("margin", "f8"), ("reach", "f8")], align=True)
"""Two shapes to keep `margin` apart, of which `a` is a capsule. The barrier starts `RESERVE_M + reach` farther."""
BLOCK = np.dtype(
    [("a", "i8"), ("b", "i8"), ("first", "i8"), ("last", "i8"), ("margin", "f8"), ("skip", "i8")], align=True
)
"""Two clusters, the run of pairs between them, the widest margin, and the block to go to if the clusters are apart."""
RESERVE_M = 0.002
"""The solver keeps this much farther off than the guard demands, so that the guard seldom has to act."""
MAX_REACH_M = 0.02
"""The farthest from its margin that a barrier may start."""
RESOLUTION_M = 0.015
"""No shape moves farther than this between two looks along a path. That is under the width of a finger."""
_FIRMNESS_M = 2e-4
"""A barrier's strength over its reach. Half-way in, it holds a point 0.2 mm off its target; at its margin, 4 cm."""
_STIFFENING_PER_M = 50.0
"""A barrier stiffens in proportion to a pull that is over the inverse of this, 2 cm."""
_BISECTIONS = 16
"""Of the search along a capsule for its point nearest a box."""
_FARTHEST_LOOK_M = 0.1
"""A path's check measures no gap beyond this, so that the boxes can still rule most pairs out."""


class Scene(NamedTuple):
    """A `Collisions`, as kernels take it."""

    nodes: Table
    shapes: Table
    pairs: Table
    blocks: Table
    clusters: Array
    """(clusters, 2, 3): the low and high corner of each one's bounds."""
    carried: Indices
    """The shapes that are on the robot. The others, and their clusters, are placed once and for all."""
    vertices: Array
    """(n, 3): those of every hull, each from its centre and along its axes."""


@kernel
def firmness(pull_m: float) -> float:
    """Return a barrier's strength over its reach, against a target that is missed by `pull_m`.

    firmness = 0.2 mm * max(1, pull_m / 2 cm)
    """
    return _FIRMNESS_M * max(1.0, _STIFFENING_PER_M * pull_m)


@kernel
def place_shapes(scene: Scene, q: Array) -> None:
    """Place each capsule's ends, `T_base_node @ end`, and find the bounds of every shape and cluster."""
    nodes = scene.nodes
    shapes = scene.shapes
    clusters = scene.clusters
    place_nodes(nodes, q)
    for index in scene.carried:
        for i in range(3):
            clusters[shapes[index].cluster, 0, i] = math.inf
            clusters[shapes[index].cluster, 1, i] = -math.inf
    for index in scene.carried:
        shape = shapes[index]
        pose = nodes[shape.node].pose
        ends = shape.ends
        placed = shape.placed
        bounds = shape.bounds
        for i in range(3):
            for end in range(2):
                placed[end, i] = pose[i, 3] + dot(_row(pose, i), _row(ends, end))
            bounds[0, i] = min(placed[0, i], placed[1, i]) - shape.radius
            bounds[1, i] = max(placed[0, i], placed[1, i]) + shape.radius
            clusters[shape.cluster, 0, i] = min(clusters[shape.cluster, 0, i], bounds[0, i])
            clusters[shape.cluster, 1, i] = max(clusters[shape.cluster, 1, i], bounds[1, i])


@kernel
def _row(A: Array, i: int) -> Vec:
    """Return `A[i, :3]`."""
    return A[i, 0], A[i, 1], A[i, 2]


@kernel
def _column(A: Array, j: int) -> Vec:
    """Return `A[:3, j]`."""
    return A[0, j], A[1, j], A[2, j]


@kernel
def _along(capsule: Any, share: float) -> Vec:
    """Return `start + share * (end - start)` for a capsule that has been placed."""
    p = capsule.placed
    return (
        p[0, 0] + share * (p[1, 0] - p[0, 0]),
        p[0, 1] + share * (p[1, 1] - p[0, 1]),
        p[0, 2] + share * (p[1, 2] - p[0, 2]),
    )


@kernel
def _apart(a: Array, b: Array, distance: float) -> bool:
    """Return whether two boxes, each given by its corners, are over `distance` apart along some axis of the world."""
    x = max(a[0, 0] - b[1, 0], b[0, 0] - a[1, 0])
    y = max(a[0, 1] - b[1, 1], b[0, 1] - a[1, 1])
    return bool(max(x, y, a[0, 2] - b[1, 2], b[0, 2] - a[1, 2]) > max(distance, 0.0))


@kernel
def _from_box(box: Any, point: Vec) -> tuple[float, Vec]:
    """Return a point's signed distance from a box, and the direction in which that grows.

    With `d = |axes (point - centre)| - half` for each axis, it is `|max(d, 0)|` outside, and `max(d)` inside.
    """
    offset = minus(point, _row(box.ends, 0))
    axes = box.axes
    half = _row(box.ends, 1)
    u, v, w = dot(_row(axes, 0), offset), dot(_row(axes, 1), offset), dot(_row(axes, 2), offset)
    x, y, z = abs(u) - half[0], abs(v) - half[1], abs(w) - half[2]
    depth = max(x, y, z)
    if depth > 0.0:
        out = max(x, 0.0), max(y, 0.0), max(z, 0.0)
    elif x == depth:  # Inside: toward the nearest face.
        out = 1.0, 0.0, 0.0
    elif y == depth:
        out = 0.0, 1.0, 0.0
    else:
        out = 0.0, 0.0, 1.0
    length = math.sqrt(dot(out, out))
    distance = length if depth > 0.0 else depth
    local = math.copysign(out[0] / length, u), math.copysign(out[1] / length, v), math.copysign(out[2] / length, w)
    return distance, (dot(_column(axes, 0), local), dot(_column(axes, 1), local), dot(_column(axes, 2), local))


@kernel
def _from_solid(solid: Any, vertices: Array, start: Vec, end: Vec, enough: float) -> tuple[float, float, Vec]:
    """Return what `from_convex` does, for a segment and a direction in the world, and a solid with its radius."""
    axes = solid.axes
    a = minus(start, _row(solid.ends, 0))
    b = minus(end, _row(solid.ends, 0))
    own_a = dot(_row(axes, 0), a), dot(_row(axes, 1), a), dot(_row(axes, 2), a)
    own_b = dot(_row(axes, 0), b), dot(_row(axes, 1), b), dot(_row(axes, 2), b)
    distance, share, n = from_convex(solid, vertices, own_a, own_b, enough + solid.radius)
    normal = dot(_column(axes, 0), n), dot(_column(axes, 1), n), dot(_column(axes, 2), n)
    return distance - solid.radius, share, normal


@kernel
def _from_point(solid: Any, vertices: Array, point: Vec, enough: float) -> tuple[float, Vec]:
    """Return a point's signed distance from any solid, and the direction in which that grows."""
    if solid.kind == BOX:
        return _from_box(solid, point)
    distance, _, normal = _from_solid(solid, vertices, point, point, enough)
    return distance, normal


@kernel
def measure_points(solids: Table, vertices: Array, points: Array, distances: Array) -> None:
    """Fill in each point's signed distance from the first of `solids`, which is no capsule."""
    for index in range(len(points)):
        distances[index] = _from_point(solids[0], vertices, _row(points, index), math.inf)[0]


@kernel
def _nearest(a: Any, b: Any, vertices: Array, enough: float) -> tuple[float, float, Vec]:
    """Return the distance between two shapes, how far along `a` it is least, and the direction from `b` to there.

    distance = min |p_a - p_b| - radius_a - radius_b,    over the points of the two segments, or of the solid

    Where it is over `enough`, it may be given as less than it is, though still as over that.
    """
    if b.kind > BOX:
        distance, share, normal = _from_solid(b, vertices, _row(a.placed, 0), _row(a.placed, 1), enough + a.radius)
        return distance - a.radius, share, normal
    u = minus(_row(a.placed, 1), _row(a.placed, 0))
    if b.kind == BOX:  # The distance is convex along the capsule, so its least is at an end or where it stops falling.
        short = 0.0
        long = 1.0
        share = 0.0
        for attempt in range(_BISECTIONS):
            distance, normal = _from_box(b, _along(a, share))
            if dot(normal, u) < 0.0:
                short = share
            else:
                long = share
            if short == long or attempt == _BISECTIONS - 1:
                break
            share = 0.5 * (short + long) if attempt else 1.0
        return distance - a.radius, share, normal
    v = minus(_row(b.placed, 1), _row(b.placed, 0))
    share, other = nearest_shares(minus(_row(a.placed, 0), _row(b.placed, 0)), u, v)
    x, y, z = minus(_along(a, share), _along(b, other))
    length = max(math.sqrt(x * x + y * y + z * z), 1e-12)
    return length - a.radius - b.radius, share, (x / length, y / length, z / length)


@kernel
def measure(scene: Scene, q: Array, distances: Array) -> None:
    """Fill in every pair's distance."""
    shapes = scene.shapes
    pairs = scene.pairs
    place_shapes(scene, q)
    for index in range(len(pairs)):
        distances[index] = _nearest(shapes[pairs[index].a], shapes[pairs[index].b], scene.vertices, math.inf)[0]


@kernel
def measure_near(scene: Scene, q: Array, most: float, distances: Array) -> None:
    """Fill in `min(distance, margin + most)` for every pair, which is quick since most are ruled out."""
    _, shapes, pairs, blocks, clusters, _, vertices = scene
    place_shapes(scene, q)
    for index in range(len(pairs)):
        distances[index] = pairs[index].margin + most
    at = 0
    while at < len(blocks):
        block = blocks[at]
        if _apart(clusters[block.a], clusters[block.b], block.margin + most):
            at = block.skip
            continue
        at += 1
        for index in range(block.first, block.last):
            a = shapes[pairs[index].a]
            b = shapes[pairs[index].b]
            if not _apart(a.bounds, b.bounds, distances[index]):
                distances[index] = min(distances[index], _nearest(a, b, vertices, distances[index])[0])


@kernel
def least_gap(scene: Scene, q: Array, most: float, excused: Array) -> float:
    """Return `min(distance - margin)` over all pairs, up to `most`.

    `excused` is empty, or holds a distance for each pair that will do in place of a wider margin.
    """
    _, shapes, pairs, blocks, clusters, _, vertices = scene
    place_shapes(scene, q)
    at = 0
    while at < len(blocks):
        block = blocks[at]
        if _apart(clusters[block.a], clusters[block.b], block.margin + most):
            at = block.skip
            continue
        at += 1
        for index in range(block.first, block.last):
            a = shapes[pairs[index].a]
            b = shapes[pairs[index].b]
            margin = pairs[index].margin
            if not _apart(a.bounds, b.bounds, margin + most):
                allowed = min(margin, excused[index] - 1e-9) if len(excused) else margin
                most = min(most, _nearest(a, b, vertices, margin + most)[0] - allowed)
    return most


@kernel
def _add_slopes(nodes: Table, movable: Indices, a: int, b: int, point: Vec, normal: Vec, constraint: Array) -> None:
    """Add how each joint between two nodes parts them: `axis . ((point - pivot) x normal)`, or `axis . normal`.

    The joints on the side of `b` count negatively. On each side, only those of the nearest owner count.
    """
    owner_a = -1
    owner_b = -1
    while a != b:  # Climb from both nodes to their common ancestor. A parent comes before its children.
        on_a = a > b
        index = a if on_a else b
        node = nodes[index]
        column = movable[index, 0]
        owner = movable[index, 1]
        nearest_owner = owner_a if on_a else owner_b
        if column >= 0 and (nearest_owner < 0 or nearest_owner == owner):
            if on_a:
                owner_a = owner
            else:
                owner_b = owner
            sign = 1.0 if on_a else -1.0
            moment = normal if node.kind == SLIDE else cross(minus(point, _column(node.pose, 3)), normal)
            for axis in range(3 if node.kind == BALL else 1):
                turned = _column(node.pose, axis if node.kind == BALL else 2)
                constraint[SLOPE + column + axis] += sign * node.slope * dot(turned, moment)
        if on_a:
            a = node.parent
        else:
            b = node.parent


@kernel
def place_constraints(
    scene: Scene, q: Array, movable: Indices, constraints: Array, firmness_m: float, eased: float
) -> int:
    """Make a clearance constraint of each pair that is within reach, the nearest if not all fit. Return their count.

    gap = distance - margin - RESERVE_M,    strength = firmness_m * reach

    `movable` holds each node's column, or -1, and its owner. While `eased` is below one, each gap is widened by
    `(1 - eased) * (reach - gap)`, so that a barrier comes into force gently.
    """
    nodes, shapes, pairs, blocks, clusters, _, vertices = scene
    place_shapes(scene, q)
    count = 0
    at = 0
    while at < len(blocks):
        block = blocks[at]
        if _apart(clusters[block.a], clusters[block.b], block.margin + RESERVE_M + MAX_REACH_M):
            at = block.skip
            continue
        at += 1
        for index in range(block.first, block.last):
            pair = pairs[index]
            a = shapes[pair.a]
            b = shapes[pair.b]
            margin = pair.margin + RESERVE_M
            if _apart(a.bounds, b.bounds, margin + pair.reach):
                continue
            distance, nearest, normal = _nearest(a, b, vertices, margin + pair.reach)
            if b.kind > BOX and distance - margin >= pair.reach:
                continue
            may_lie_flat = b.kind != CAPSULE and _row(a.ends, 0) != _row(a.ends, 1)
            for point in range(3 if may_lie_flat else 1):  # The nearest point, and then the capsule's two ends.
                share = nearest
                if point > 0:
                    share = float(point - 1)
                    distance, normal = _from_point(b, vertices, _along(a, share), margin + pair.reach + a.radius)
                    distance = math.inf if share == nearest else distance - a.radius
                gap = distance - margin
                if gap >= pair.reach:
                    continue
                gap += (1.0 - eased) * (pair.reach - gap)
                row = count
                if count < len(constraints):
                    count += 1
                else:  # Take the place of the widest gap, if that is wider.
                    row = 0
                    for other in range(count):
                        if constraints[other, GAP] > constraints[row, GAP]:
                            row = other
                    if constraints[row, GAP] < gap:
                        continue
                constraint = constraints[row]
                constraint[GAP] = gap
                constraint[REACH] = pair.reach
                constraint[STRENGTH] = firmness_m * pair.reach
                for i in range(SLOPE, len(constraint)):
                    constraint[i] = 0.0
                _add_slopes(nodes, movable, a.node, b.node, _along(a, share), normal, constraint)
    if count < len(constraints):
        constraints[count, STRENGTH] = 0.0
    return count


@kernel
def path_is_clear(scene: Scene, levers: Array, start: Array, end: Array, between: Array, excused: Array) -> bool:
    """Return whether the straight line in joint space keeps every margin. `between` is scratch.

    No shape moves farther than `sweep = sum(|end - start| * levers)`. So from the end backward, a look that finds a
    gap lets the next one skip `max(gap, RESOLUTION_M) / sweep` of the line.
    """
    sweep = 0.0
    for i in range(len(start)):
        sweep += abs(end[i] - start[i]) * levers[i]
    share = 1.0 if sweep > 0.0 else 0.0
    while share > 0.0:
        for i in range(len(start)):
            between[i] = end[i] + (1.0 - share) * (start[i] - end[i])
        gap = least_gap(scene, between, min(share * sweep, _FARTHEST_LOOK_M), excused)
        if gap < 0.0:
            return False
        share -= max(gap, RESOLUTION_M) / sweep + 1e-9
    return True
