"""The terms' residuals and Jacobians, and their share of the Gauss-Newton system.

An objective is a table of terms, each three residuals long, and a table of the joints that move each term.
`kinematics/terms.py` gives each kind's residual.
"""

import math
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels.algebra import (
    Table,
    Vec,
    cross,
    dot,
    log_rotation,
    minus,
    nearest_shares,
    position_product,
    quaternion_rows,
    row_product,
)
from kinecho.kinematics.kernels.forward import SLIDE, place_nodes

POINT, VECTOR, DIRECTION, ORIENTATION, CLEARANCE = range(5)
"""A term's `kind`."""
MOVES_POINT, MOVES_ORIGIN, MOVES_BOTH = range(3)
"""Which ends of its term a mover `moves`."""
TERM = np.dtype(
    [
        ("kind", "i8"),
        ("node", "i8"),
        ("origin_node", "i8"),
        ("first", "i8"),  # Its rows of the MOVER table.
        ("last", "i8"),
        ("frame", "f8", (3, 4)),  # T_node_frame. For a clearance, the first column runs along its segment.
        ("origin_frame", "f8", (3, 4)),
        ("target", "f8", (4,)),
        ("weight", "f8"),
        ("huber", "f8"),  # The error beyond which the loss grows linearly. Infinite for a squared loss.
        ("point", "f8", (3,)),  # The rest is output.
        ("origin_point", "f8", (3,)),
        ("residual", "f8", (3,)),
        ("error", "f8"),
    ],
    align=True,
)
"""One term of the objective."""
MOVER = np.dtype(
    [
        ("node", "i8"),
        ("axis", "i8"),  # The column of the node's rotation that it turns about or slides along.
        ("column", "i8"),
        ("moves", "i8"),
        ("jacobian", "f8", (3,)),  # Output.
    ],
    align=True,
)
"""One joint that moves one term: a column of that term's Jacobian."""
COLUMN = np.dtype(
    [
        ("slot", "i8"),
        ("ball_axis", "i8"),  # -1 for a hinge or slide.
        ("lower", "f8"),
        ("upper", "f8"),
        ("max_step", "f8"),
        ("posture_weight", "f8"),
        ("posture", "f8"),
        ("low", "f8"),  # This solve's bounds.
        ("high", "f8"),
    ],
    align=True,
)
"""One variable of the problem: a hinge, a slide, or an axis of a ball."""


@kernel
def _span(term: Any) -> tuple[Vec, float]:
    """Return `d / |d|` and `|d|`, where `d` runs from a term's origin to its point."""
    point = term.point
    origin = term.origin_point
    x, y, z = point[0] - origin[0], point[1] - origin[1], point[2] - origin[2]
    length = max(math.sqrt(x * x + y * y + z * z), 1e-9)
    return (x / length, y / length, z / length), length


@kernel
def _along_segment(pose: Array, frame: Array) -> Vec:
    """Return a clearance's segment in the base frame: the first column of `R_pose R_frame`."""
    return row_product(pose, frame, 0)[0], row_product(pose, frame, 1)[0], row_product(pose, frame, 2)[0]


@kernel
def _slide_to_nearest(a: Array, u: Vec, b: Array, v: Vec) -> None:
    """Move `a` along its segment `u`, and `b` along `v`, to where they are closest."""
    s, t = nearest_shares((a[0] - b[0], a[1] - b[1], a[2] - b[2]), u, v)
    for i in range(3):
        a[i] += s * u[i]
        b[i] += t * v[i]


@kernel
def evaluate(nodes: Table, terms: Table, columns: Table, q: Array) -> float:
    """Fill in every term's residual `r` at `q`, and return the cost.

    cost = sum(weight * loss(|r|)) + sum(posture_weight * (q - posture)^2) / 2
    loss(e) = e^2 / 2 up to huber, and huber * (e - huber / 2) beyond it
    """
    place_nodes(nodes, q)
    cost = 0.0
    for index in range(len(terms)):
        term = terms[index]
        pose = nodes[term.node].pose
        target = term.target
        residual = term.residual
        if term.kind == ORIENTATION:  # log(R R_target^T), where R has the rows a, b, c and R_target has u, v, w.
            u, v, w = quaternion_rows(target[0], target[1], target[2], target[3])
            a = row_product(pose, term.frame, 0)
            b = row_product(pose, term.frame, 1)
            c = row_product(pose, term.frame, 2)
            residual[0], residual[1], residual[2] = log_rotation(
                (dot(a, u), dot(a, v), dot(a, w)),
                (dot(b, u), dot(b, v), dot(b, w)),
                (dot(c, u), dot(c, v), dot(c, w)),
            )
        else:  # A POINT is a VECTOR from the base.
            for i in range(3):
                term.point[i] = position_product(pose, term.frame, i)
                term.origin_point[i] = position_product(nodes[term.origin_node].pose, term.origin_frame, i)
            if term.kind == CLEARANCE:
                other = _along_segment(nodes[term.origin_node].pose, term.origin_frame)
                _slide_to_nearest(term.point, _along_segment(pose, term.frame), term.origin_point, other)
                residual[0], residual[1], residual[2] = min(_span(term)[1] - target[0], 0.0), 0.0, 0.0
            else:
                span = _span(term)[0] if term.kind == DIRECTION else minus(term.point, term.origin_point)
                for i in range(3):
                    residual[i] = span[i] - target[i]
        error = math.sqrt(residual[0] ** 2 + residual[1] ** 2 + residual[2] ** 2)
        term.error = error
        loss = 0.5 * error * error if error <= term.huber else term.huber * (error - 0.5 * term.huber)
        cost += term.weight * loss
    for index in range(len(columns)):
        column = columns[index]
        if column.ball_axis < 0:
            cost += 0.5 * column.posture_weight * (q[column.slot] - column.posture) ** 2
    return cost


@kernel
def differentiate(nodes: Table, terms: Table, movers: Table) -> None:
    """After `evaluate`, fill in how each mover changes its term's residual `r`.

    A joint with axis `a` moves a point `p` by `d = a x (p - pivot)`, or by `d = a` if it slides. With `u` the unit
    vector from the term's origin to its point, and `l` their distance, the Jacobian's column is

        point, vector   d
        direction       (d - (d . u) u) / l
        clearance       d . u
        orientation     a - (r x a) / 2 + bend * r x (r x a),    bend = (1 - (|r| / 2) cot(|r| / 2)) / |r|^2

    The last is the inverse left Jacobian of SO(3), times `a`.
    """
    for index in range(len(terms)):
        term = terms[index]
        if term.kind == CLEARANCE and term.error == 0.0:
            continue
        r = term.residual[0], term.residual[1], term.residual[2]
        angle = term.error
        bend = 1.0 / 12.0  # Its limit for small angles.
        if term.kind == ORIENTATION and angle > 1e-3:
            bend = (1.0 - 0.5 * angle / math.tan(0.5 * angle)) / (angle * angle)
        unit, length = _span(term) if term.kind in (DIRECTION, CLEARANCE) else (r, 1.0)
        for row in range(term.first, term.last):
            mover = movers[row]
            node = nodes[mover.node]
            pose = node.pose
            gain = -node.slope if mover.moves == MOVES_ORIGIN else node.slope
            d = gain * pose[0, mover.axis], gain * pose[1, mover.axis], gain * pose[2, mover.axis]
            if term.kind == ORIENTATION:
                once = cross(r, d)
                twice = cross(r, once)
                for i in range(3):
                    mover.jacobian[i] = d[i] - 0.5 * once[i] + bend * twice[i]
                continue
            if node.kind != SLIDE:
                o = term.origin_point
                p = o if mover.moves == MOVES_ORIGIN else term.point
                pivot = (o[0], o[1], o[2]) if mover.moves == MOVES_BOTH else (pose[0, 3], pose[1, 3], pose[2, 3])
                d = cross(d, (p[0] - pivot[0], p[1] - pivot[1], p[2] - pivot[2]))
            if term.kind == CLEARANCE:
                mover.jacobian[0], mover.jacobian[1], mover.jacobian[2] = dot(d, unit), 0.0, 0.0
                continue
            along = dot(d, unit) if term.kind == DIRECTION else 0.0
            for i in range(3):
                mover.jacobian[i] = (d[i] - along * unit[i]) / length if term.kind == DIRECTION else d[i]


@kernel
def add_terms(terms: Table, movers: Table, H: Array, g: Array) -> None:
    """After `differentiate`, add each term's share of the Gauss-Newton system.

    H += w J^T J,    g += w J^T r,    w = weight * min(1, huber / |r|)
    """
    for index in range(len(terms)):
        term = terms[index]
        weight = term.weight if term.error <= term.huber else term.weight * term.huber / term.error
        if weight == 0.0 or (term.kind == CLEARANCE and term.error == 0.0):
            continue
        for row in range(term.first, term.last):
            J = movers[row].jacobian
            i = np.uint64(movers[row].column)  # Unsigned, to spare numba its check for negative indices.
            x, y, z = weight * J[0], weight * J[1], weight * J[2]
            g[i] += x * term.residual[0] + y * term.residual[1] + z * term.residual[2]
            for other in range(np.uint64(term.first), np.uint64(term.last)):
                K = movers[other].jacobian
                H[i, np.uint64(movers[other].column)] += x * K[0] + y * K[1] + z * K[2]
