"""Kernels for the derivatives of MuJoCo's soft contacts, joint stops and dry friction.

Each constraint has rows `J`, and an active row pushes with `f = -D (J a + B J v + K d distance)`, where `K`, `B` and
`d` are in `efc_KBIP`. A contact has four rows, along the edges `normal ± friction tangent` of its pyramid.
"""

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import Table, Vec, cross, dot, minus
from kinecho.refining.rigid_bodies import carrier_of

EDGES = 4


@kernel
def _along(a: Vec, b: Vec, scale: float) -> Vec:
    """Return `a + scale b`."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@kernel
def _vector(values: Array, first: int) -> Vec:
    return values[first], values[first + 1], values[first + 2]


@kernel
def _point_speed(axis: Array, point: Vec) -> Vec:
    """Return the velocity that a unit of speed about a spatial axis gives to a point."""
    return _along(_vector(axis, 3), cross(_vector(axis, 0), point), 1.0)


@kernel
def _edge(frame: Array, friction: float, edge: int) -> Vec:
    return _along(_vector(frame, 0), _vector(frame, 3 + 3 * (edge // 2)), friction * (1 - 2 * (edge % 2)))


@kernel
def _add_side(
    dofs: Table, axes: Array, shape: Table, point: Vec, normal: Vec, force: Vec, w: Array, by_q: Array, sign: float
) -> None:
    """Add what comes of one shape's contact Jacobian `J` changing with `q`: to `-J' force`, and to the `slip` of `J w`.

    A round shape touches beneath its centre however it is turned, so the contact moves as that centre does. Along the
    normal it moves half as far, since it lies midway between the two surfaces. The normal is taken not to turn.
    """
    last = int(shape["dof"])
    centre = _along(point, normal, sign * shape["radius"])
    j = last
    while j >= 0:
        spin = _vector(axes[j], 0)
        shift = _point_speed(axes[j], centre)
        shift = _along(shift, normal, -0.5 * dot(shift, normal))
        roll = minus(shift, _point_speed(axes[j], point))
        carrier = carrier_of(dofs, j)
        slip = _vector(dofs[j]["slip"], 0)
        i = last
        while i >= 0:
            if i > carrier:
                change = _along(cross(spin, _point_speed(axes[i], point)), cross(_vector(axes[i], 0), roll), 1.0)
            else:
                change = cross(_vector(axes[i], 0), shift)
            by_q[i, j] -= sign * dot(force, change)
            slip = _along(slip, change, sign * w[i])
            i = dofs[i]["parent"]
        for k in range(3):
            dofs[j]["slip"][k] = slip[k]
        j = dofs[j]["parent"]


@kernel
def row_slopes(J: Array, KBIP: Array, slopes: Array) -> None:
    """Write the derivative by `q` of each row's `K d distance`. This is all that a joint's stop or friction needs."""
    for row in range(len(J)):
        for i in range(J.shape[1]):
            slopes[row, i] = KBIP[row, 0] * KBIP[row, 2] * J[row, i]


@kernel
def contact_slopes(
    dofs: Table,
    shapes: Table,
    axes: Array,
    origin: Array,
    geoms: Table,
    first_rows: Table,
    points: Array,
    frames: Array,
    forces: Array,
    w: Array,
    slopes: Array,
    by_q: Array,
) -> None:
    """Correct the contacts' `row_slopes`, and add to `by_q` what comes of their forces moving. `w` is `a + B v`."""
    for contact in range(len(geoms)):
        first = first_rows[contact]
        if first < 0:
            continue
        frame = frames[contact]
        friction = shapes[geoms[contact, 0]]["friction"]
        point = minus(_vector(points[contact], 0), _vector(origin, 0))
        force = (0.0, 0.0, 0.0)
        for edge in range(EDGES):
            force = _along(force, _edge(frame, friction, edge), forces[first + edge])
        for dof in dofs:
            dof["slip"][:] = 0.0
        for side in range(2):
            shape = shapes[geoms[contact, side]]
            _add_side(dofs, axes, shape, point, _vector(frame, 0), force, w, by_q, 2.0 * side - 1.0)
        for i in range(len(dofs)):
            along_normal = 0.5 * (slopes[first, i] + slopes[first + 1, i])
            for edge in range(EDGES):
                slopes[first + edge, i] = along_normal + dot(_edge(frame, friction, edge), _vector(dofs[i]["slip"], 0))


@kernel
def add_rows(J: Array, D: Array, KBIP: Array, slopes: Array, by_q: Array, by_v: Array, by_a: Array) -> None:
    """Add the derivatives of `-J' f`, with `J` held still. `D` is zero in the rows that are not active."""
    for row in range(len(J)):
        damping = KBIP[row, 1]
        for i in range(J.shape[1]):
            weight = D[row] * J[row, i]
            if weight != 0.0:
                for j in range(J.shape[1]):
                    by_q[i, j] += weight * slopes[row, j]
                for j in range(J.shape[1]):
                    by_v[i, j] += weight * damping * J[row, j]
                for j in range(J.shape[1]):
                    by_a[i, j] += weight * J[row, j]
