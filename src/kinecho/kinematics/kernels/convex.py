"""The distance from a segment to a cylinder, an ellipsoid or the hull of some points, in that solid's own frame.

This is the method of Gilbert, Johnson and Keerthi. The distance is that from the origin to `segment - solid`, which is
convex. A simplex of that set's points closes in on the origin, and gives an upper bound. Each direction `n` gives the
lower bound `min(n . (a - b))`, which is what is returned, so an answer is never too large.
"""

import math
from typing import Any

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels.algebra import Vec, cross, dot, minus

CAPSULE, BOX, CYLINDER, ELLIPSOID, HULL = range(5)
"""The kinds of shape."""
_TOLERANCE_M = 1e-8
_MAX_ITERATIONS = 48
_Corner = tuple[Vec, float]
"""A point of `segment - solid`, and how far along the segment it comes from."""


@kernel
def _support(solid: Any, vertices: Array, n: Vec) -> Vec:
    """Return the solid's point that is farthest along `n`."""
    x, y, z = solid.ends[1, 0], solid.ends[1, 1], solid.ends[1, 2]
    if solid.kind == CYLINDER:
        scale = x / max(math.sqrt(n[0] * n[0] + n[1] * n[1]), 1e-150)
        return scale * n[0], scale * n[1], math.copysign(z, n[2])
    if solid.kind == ELLIPSOID:
        stretched = x * n[0], y * n[1], z * n[2]
        length = max(math.sqrt(dot(stretched, stretched)), 1e-150)
        return x * stretched[0] / length, y * stretched[1] / length, z * stretched[2] / length
    best = solid.first
    farthest = -math.inf
    for index in range(solid.first, solid.last):
        height = vertices[index, 0] * n[0] + vertices[index, 1] * n[1] + vertices[index, 2] * n[2]
        if height > farthest:
            best = index
            farthest = height
    return vertices[best, 0], vertices[best, 1], vertices[best, 2]


@kernel
def _lowest(solid: Any, vertices: Array, start: Vec, end: Vec, n: Vec) -> _Corner:
    """Return the point of `segment - solid` that is least far along `n`."""
    farthest = _support(solid, vertices, n)
    if dot(end, n) < dot(start, n):
        return minus(end, farthest), 1.0
    return minus(start, farthest), 0.0


@kernel
def _mix(a: _Corner, b: _Corner, c: _Corner, u: float, v: float) -> _Corner:
    """Return `a + u (b - a) + v (c - a)`."""
    p = a[0]
    e = minus(b[0], p)
    f = minus(c[0], p)
    point = p[0] + u * e[0] + v * f[0], p[1] + u * e[1] + v * f[1], p[2] + u * e[2] + v * f[2]
    return point, a[1] + u * (b[1] - a[1]) + v * (c[1] - a[1])


@kernel
def _on_edge(a: _Corner, b: _Corner) -> _Corner:
    """Return an edge's point that is nearest the origin."""
    edge = minus(b[0], a[0])
    return _mix(a, b, b, min(max(-dot(a[0], edge) / max(dot(edge, edge), 1e-300), 0.0), 1.0), 0.0)


@kernel
def _on_face(a: _Corner, b: _Corner, c: _Corner) -> _Corner:
    """Return the origin's projection on a triangle, or `a` if that falls outside it."""
    e = minus(b[0], a[0])
    f = minus(c[0], a[0])
    normal = cross(e, f)
    area = dot(normal, normal)
    u = dot(cross(f, a[0]), normal) / area
    v = dot(cross(a[0], e), normal) / area
    return _mix(a, b, c, u, v) if u > 0.0 and v > 0.0 and u + v <= 1.0 else a


@kernel
def _holds_origin(a: Vec, b: Vec, c: Vec, d: Vec) -> bool:
    """Return whether the origin is inside a tetrahedron: the four that it makes with the faces all turn one way."""
    ab = cross(a, b)
    cd = cross(c, d)
    volumes = dot(b, cd), -dot(a, cd), dot(ab, d), -dot(ab, c)
    return min(volumes) > 1e-18 or max(volumes) < -1e-18


@kernel
def _depth(solid: Any, vertices: Array, start: Vec, end: Vec, share: float) -> tuple[float, float, Vec]:
    """For a segment that enters the solid, return the best way out: along one of its axes, or away from its centre."""
    inside = _mix((start, 0.0), (end, 1.0), (end, 1.0), share, 0.0)[0]
    length = math.sqrt(dot(inside, inside))
    best = -math.inf, share, (0.0, 0.0, 1.0)
    for way in range(7 if length > 0.0 else 6):
        sign = 1.0 if way < 3 else -1.0
        n = sign * (way % 3 == 0), sign * (way % 3 == 1), sign * (way % 3 == 2)
        if way == 6:
            n = inside[0] / length, inside[1] / length, inside[2] / length
        corner = _lowest(solid, vertices, start, end, n)
        if dot(corner[0], n) > best[0]:
            best = dot(corner[0], n), corner[1], n
    return best


@kernel
def from_convex(solid: Any, vertices: Array, start: Vec, end: Vec, enough: float) -> tuple[float, float, Vec]:
    """Return a segment's distance from a solid, how far along it that is least, and the direction from the solid.

    Once the distance is known to exceed `enough`, any lower bound over that is returned. A negative one is a depth.
    """
    nearest = _on_edge((start, 0.0), (end, 1.0))  # The solid's centre is the origin, and is inside it.
    simplex = nearest, nearest, nearest
    count = 1
    bound = -math.inf
    normal = 0.0, 0.0, 1.0
    for _ in range(_MAX_ITERATIONS):
        v = nearest[0]
        length = math.sqrt(dot(v, v))
        if length < _TOLERANCE_M:
            break
        n = v[0] / length, v[1] / length, v[2] / length
        new = _lowest(solid, vertices, start, end, n)
        if dot(new[0], n) > bound:
            bound = dot(new[0], n)
            normal = n
        if length - bound < _TOLERANCE_M or bound > max(enough, 0.0):
            break
        if count == 3 and _holds_origin(new[0], simplex[0][0], simplex[1][0], simplex[2][0]):
            break
        old = simplex
        old_count = count
        least = dot(v, v)
        for i in range(old_count):  # The next simplex is an edge or a face that has the new corner.
            for j in range(i, old_count):
                point = _on_edge(new, old[i]) if i == j else _on_face(new, old[i], old[j])
                if dot(point[0], point[0]) < least and (i == j or point[0] != new[0]):
                    least = dot(point[0], point[0])
                    nearest = point
                    simplex = new, old[i], old[j]
                    count = 2 if i == j else 3
        if least == dot(v, v):
            break
    if bound > 0.0:
        return bound, nearest[1], normal
    depth = _depth(solid, vertices, start, end, nearest[1])
    return depth if depth[0] > bound else (bound, nearest[1], normal)
