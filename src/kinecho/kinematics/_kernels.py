"""The solver's arithmetic. Private: `model.py` and `problem.py` build its tables and check every index.

A robot is a table of nodes, parents first, each with one joint that turns about or slides along its own z axis, or a
ball. Node 0 is the base. An objective is a table of terms, each three residuals long, and a table of the joints that
move each term. Robots and objectives are data, so this file compiles once for all of them. Nothing here allocates.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array, kernel

Table = NDArray[Any]
_Vec = tuple[float, float, float]

HINGE, SLIDE, BALL = 0, 1, 2
POINT, VECTOR, DIRECTION, ORIENTATION, CLEARANCE = 0, 1, 2, 3, 4
MOVES_POINT, MOVES_ORIGIN, MOVES_BOTH = 0, 1, 2

NODE = np.dtype(
    [
        ("parent", "i8"),
        ("kind", "i8"),
        ("slot", "i8"),  # Its value is gain * q[slot] + offset. A mimic joint uses its source's slot.
        ("gain", "f8"),
        ("offset", "f8"),
        ("fixed", "f8", (3, 4)),  # T_parent_node with the joint at zero.
        ("pose", "f8", (3, 4)),  # T_base_node. Output.
    ],
    align=True,
)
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
WORK_ROWS = 8
"""`work` holds the Hessian, its factor, and this many vectors."""


@kernel
def _quaternion_rows(w: float, x: float, y: float, z: float) -> tuple[_Vec, _Vec, _Vec]:
    s = 2.0 / (w * w + x * x + y * y + z * z)
    return (
        (1.0 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)),
        (s * (x * y + w * z), 1.0 - s * (x * x + z * z), s * (y * z - w * x)),
        (s * (x * z - w * y), s * (y * z + w * x), 1.0 - s * (x * x + y * y)),
    )


@kernel
def _cross(a: _Vec, b: _Vec) -> _Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _dot(a: _Vec, b: _Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _row_product(A: Array, B: Array, row: int) -> _Vec:
    """One row of the product of two poses' rotations."""
    x, y, z = A[row, 0], A[row, 1], A[row, 2]
    return (
        x * B[0, 0] + y * B[1, 0] + z * B[2, 0],
        x * B[0, 1] + y * B[1, 1] + z * B[2, 1],
        x * B[0, 2] + y * B[1, 2] + z * B[2, 2],
    )


@kernel
def _position_product(A: Array, B: Array, row: int) -> float:
    return float(A[row, 3] + A[row, 0] * B[0, 3] + A[row, 1] * B[1, 3] + A[row, 2] * B[2, 3])


@kernel
def place_nodes(nodes: Table, q: Array) -> None:
    """Forward kinematics."""
    for index in range(1, len(nodes)):
        node = nodes[index]
        above, pose, slot = nodes[node.parent].pose, node.pose, node.slot
        value = node.gain * q[slot] + node.offset
        c, s = (math.cos(value), math.sin(value)) if node.kind == HINGE else (1.0, 0.0)
        slide = value if node.kind == SLIDE else 0.0
        for i in range(3):
            x, y, z = _row_product(above, node.fixed, i)
            pose[i, 0], pose[i, 1], pose[i, 2] = c * x + s * y, c * y - s * x, z
            pose[i, 3] = _position_product(above, node.fixed, i) + slide * z
        if node.kind == BALL:
            columns = _quaternion_rows(q[slot], -q[slot + 1], -q[slot + 2], -q[slot + 3])
            for i in range(3):
                row = pose[i, 0], pose[i, 1], pose[i, 2]
                for j in range(3):
                    pose[i, j] = _dot(row, columns[j])


@kernel
def _log_rotation(a: _Vec, b: _Vec, c: _Vec) -> _Vec:
    """The rotation vector of the matrix with these rows, by way of its quaternion's largest part."""
    if a[0] + b[1] + c[2] > 0.0:
        w, x, y, z = 1.0 + a[0] + b[1] + c[2], c[1] - b[2], a[2] - c[0], b[0] - a[1]
    elif a[0] >= b[1] and a[0] >= c[2]:
        w, x, y, z = c[1] - b[2], 1.0 + a[0] - b[1] - c[2], a[1] + b[0], a[2] + c[0]
    elif b[1] >= c[2]:
        w, x, y, z = a[2] - c[0], a[1] + b[0], 1.0 - a[0] + b[1] - c[2], b[2] + c[1]
    else:
        w, x, y, z = b[0] - a[1], a[2] + c[0], b[2] + c[1], 1.0 - a[0] - b[1] + c[2]
    sine = math.sqrt(x * x + y * y + z * z)
    factor = 0.0 if sine == 0.0 else math.copysign(2.0 * math.atan2(sine, abs(w)) / sine, w)
    return factor * x, factor * y, factor * z


@kernel
def _span(term: Any) -> tuple[_Vec, float]:
    """The unit vector from a term's origin to its point, and the distance."""
    a, b = term.point, term.origin_point
    x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    length = max(math.sqrt(x * x + y * y + z * z), 1e-9)
    return (x / length, y / length, z / length), length


@kernel
def _along_segment(pose: Array, frame: Array) -> _Vec:
    return _row_product(pose, frame, 0)[0], _row_product(pose, frame, 1)[0], _row_product(pose, frame, 2)[0]


@kernel
def _slide_to_nearest(a: Array, u: _Vec, b: Array, v: _Vec) -> None:
    """Move `a` and `b`, the starts of the segments `u` and `v`, to where those come closest."""
    gap = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    uu, vv, uv, ug, vg = _dot(u, u) + 1e-18, _dot(v, v) + 1e-18, _dot(u, v), _dot(u, gap), _dot(v, gap)
    skew = uu * vv - uv * uv
    s = min(max((uv * vg - vv * ug) / skew, 0.0), 1.0) if skew > 1e-12 * uu * vv else 0.5
    t = min(max((uv * s + vg) / vv, 0.0), 1.0)
    s = min(max((uv * t - ug) / uu, 0.0), 1.0)
    for i in range(3):
        a[i] += s * u[i]
        b[i] += t * v[i]


@kernel
def evaluate(nodes: Table, terms: Table, columns: Table, q: Array) -> float:
    """Fill in every term's residual at `q`, and return the cost."""
    place_nodes(nodes, q)
    cost = 0.0
    for index in range(len(terms)):
        term = terms[index]
        pose, target, residual = nodes[term.node].pose, term.target, term.residual
        if term.kind == ORIENTATION:  # log(R R_target^T)
            u, v, w = _quaternion_rows(target[0], target[1], target[2], target[3])
            a, b, c = (
                _row_product(pose, term.frame, 0),
                _row_product(pose, term.frame, 1),
                _row_product(pose, term.frame, 2),
            )
            residual[0], residual[1], residual[2] = _log_rotation(
                (_dot(a, u), _dot(a, v), _dot(a, w)),
                (_dot(b, u), _dot(b, v), _dot(b, w)),
                (_dot(c, u), _dot(c, v), _dot(c, w)),
            )
        else:  # A POINT is a VECTOR from the base.
            for i in range(3):
                term.point[i] = _position_product(pose, term.frame, i)
                term.origin_point[i] = _position_product(nodes[term.origin_node].pose, term.origin_frame, i)
            if term.kind == CLEARANCE:
                other = _along_segment(nodes[term.origin_node].pose, term.origin_frame)
                _slide_to_nearest(term.point, _along_segment(pose, term.frame), term.origin_point, other)
                residual[0], residual[1], residual[2] = min(_span(term)[1] - target[0], 0.0), 0.0, 0.0
            else:
                length = _span(term)[1] if term.kind == DIRECTION else 1.0
                for i in range(3):
                    residual[i] = (term.point[i] - term.origin_point[i]) / length - target[i]
        error = term.error = math.sqrt(residual[0] ** 2 + residual[1] ** 2 + residual[2] ** 2)
        cost += term.weight * (0.5 * error * error if error <= term.huber else term.huber * (error - 0.5 * term.huber))
    for index in range(len(columns)):
        column = columns[index]
        if column.ball_axis < 0:
            cost += 0.5 * column.posture_weight * (q[column.slot] - column.posture) ** 2
    return cost


@kernel
def differentiate(nodes: Table, terms: Table, movers: Table) -> None:
    """After `evaluate`, fill in how each mover changes its term's residual."""
    for index in range(len(terms)):
        term = terms[index]
        if term.kind == CLEARANCE and term.error == 0.0:
            continue
        e, angle = (term.residual[0], term.residual[1], term.residual[2]), term.error
        bend = 1.0 / 12.0  # With it, the inverse left Jacobian of SO(3) is I - [e]/2 + bend [e]^2.
        if term.kind == ORIENTATION and angle > 1e-3:
            bend = (1.0 - 0.5 * angle / math.tan(0.5 * angle)) / (angle * angle)
        unit, length = _span(term) if term.kind in (DIRECTION, CLEARANCE) else (e, 1.0)
        for row in range(term.first, term.last):
            mover = movers[row]
            node = nodes[mover.node]
            pose, gain = node.pose, -node.gain if mover.moves == MOVES_ORIGIN else node.gain
            d = gain * pose[0, mover.axis], gain * pose[1, mover.axis], gain * pose[2, mover.axis]
            if term.kind == ORIENTATION:
                once = _cross(e, d)
                twice = _cross(e, once)
                for i in range(3):
                    mover.jacobian[i] = d[i] - 0.5 * once[i] + bend * twice[i]
                continue
            if node.kind != SLIDE:
                p, o = term.origin_point if mover.moves == MOVES_ORIGIN else term.point, term.origin_point
                pivot = (o[0], o[1], o[2]) if mover.moves == MOVES_BOTH else (pose[0, 3], pose[1, 3], pose[2, 3])
                d = _cross(d, (p[0] - pivot[0], p[1] - pivot[1], p[2] - pivot[2]))
            if term.kind == CLEARANCE:
                mover.jacobian[0], mover.jacobian[1], mover.jacobian[2] = _dot(d, unit), 0.0, 0.0
                continue
            along = _dot(d, unit) if term.kind == DIRECTION else 0.0
            for i in range(3):
                mover.jacobian[i] = (d[i] - along * unit[i]) / length


@kernel
def _add_terms(terms: Table, movers: Table, H: Array, g: Array) -> None:
    """Add each term's share of the Gauss-Newton system. A Huber loss enters as a smaller weight."""
    for index in range(len(terms)):
        term = terms[index]
        weight = term.weight if term.error <= term.huber else term.weight * term.huber / term.error
        if weight == 0.0 or (term.kind == CLEARANCE and term.error == 0.0):
            continue
        for row in range(term.first, term.last):
            J, i = movers[row].jacobian, movers[row].column
            x, y, z = weight * J[0], weight * J[1], weight * J[2]
            g[i] += x * term.residual[0] + y * term.residual[1] + z * term.residual[2]
            for other in range(term.first, term.last):
                K = movers[other].jacobian
                H[i, movers[other].column] += x * K[0] + y * K[1] + z * K[2]


@kernel
def _newton_move(work: Array, n: int) -> None:
    """Solve for the free variables' move from x, by a Cholesky factor that skips each row's leading zeros.

    Fingers are coupled little or not at all, so most of a hand's matrix is such zeros. A pinned variable gets a row of
    the identity. The factor's diagonal is stored inverted.
    """
    g, x, move, side, first = work[2 * n], work[2 * n + 3], work[2 * n + 4], work[2 * n + 5], work[2 * n + 6]
    for i in range(n):
        H, row, start = work[i], work[n + i], 0
        if side[i] != 0.0:
            first[i], row[i], move[i] = i, 0.0, 0.0
            continue
        while start < i and (H[start] == 0.0 or side[start] != 0.0):
            start += 1
        first[i], square, total = start, H[i], -g[i]
        for j in range(np.uint64(start), np.uint64(i)):  # Unsigned, to spare numba its check for negative indices.
            above, value = work[np.uint64(n) + j], H[j]
            for c in range(np.uint64(max(start, first[j])), j):
                value -= row[c] * above[c]
            row[j] = value = value * above[j]
            square -= value * value
            total -= value * move[j]
        for j in range(np.uint64(n)):
            total -= H[j] * x[j]
        row[i] = 1.0 / math.sqrt(max(square, 1e-30))
        move[i] = total * row[i]
    for i in range(n - 1, -1, -1):
        row = work[n + i]
        change = move[i] = move[i] * row[i]
        for j in range(np.uint64(first[i]), np.uint64(i)):
            move[j] -= row[j] * change


@kernel
def bounded_step(work: Array, n: int) -> None:
    """Minimise x.H.x / 2 + g.x for low <= x <= high, by a primal active-set method. H is positive definite.

    The rows of `work` are H (n of them), its factor (n), then g, low, high, x and scratch.
    """
    g, low, high, x = work[2 * n], work[2 * n + 1], work[2 * n + 2], work[2 * n + 3]
    move, side = work[2 * n + 4], work[2 * n + 5]
    for i in range(n):  # `side` is -1 or 1 while a variable is pinned to a bound. Start with those that are on one.
        x[i] = min(max(0.0, low[i]), high[i])
        side[i] = -1.0 if x[i] == low[i] else 1.0 if x[i] == high[i] else 0.0
    for _ in range(4 * n + 4):
        _newton_move(work, n)
        share, blocked = 1.0, -1
        for i in range(n):  # Find the first bound in the way.
            room = (high[i] if move[i] > 0.0 else low[i]) - x[i]
            if abs(move[i]) * share > abs(room):
                share, blocked = abs(room / move[i]), i
        for i in range(n):
            x[i] += share * move[i]
        if blocked >= 0:
            side[blocked] = math.copysign(1.0, move[blocked])
            x[blocked] = high[blocked] if move[blocked] > 0.0 else low[blocked]
            continue
        hardest, pull = -1, 1e-14  # Release the pinned variable that pulls inward hardest.
        for i in range(n):
            if side[i] != 0.0 and low[i] < high[i]:
                H, slope = work[i], g[i]
                for j in range(np.uint64(n)):
                    slope += H[j] * x[j]
                if slope * side[i] > pull:
                    hardest, pull = i, slope * side[i]
        if hardest < 0:
            return
        side[hardest] = 0.0


@kernel
def _move(columns: Table, start: Array, step: Array, share: float, q: Array) -> None:
    for index in range(len(columns)):
        column = columns[index]
        slot = column.slot
        if column.ball_axis < 0:
            q[slot] = min(max(start[slot] + share * step[index], column.low), column.high)
        elif column.ball_axis == 0:  # A turn in the ball's own frame.
            x, y, z = share * step[index], share * step[index + 1], share * step[index + 2]
            angle = math.sqrt(x * x + y * y + z * z)
            w, k = math.cos(0.5 * angle), math.sin(0.5 * angle) / angle if angle > 0.0 else 0.5
            a, b, c, d = start[slot], start[slot + 1], start[slot + 2], start[slot + 3]
            norm = math.sqrt(a * a + b * b + c * c + d * d)
            q[slot] = (a * w - k * (b * x + c * y + d * z)) / norm
            q[slot + 1] = (b * w + k * (a * x + c * z - d * y)) / norm
            q[slot + 2] = (c * w + k * (a * y + d * x - b * z)) / norm
            q[slot + 3] = (d * w + k * (a * z + b * y - c * x)) / norm


@kernel
def solve(
    nodes: Table,
    terms: Table,
    movers: Table,
    columns: Table,
    work: Array,
    q: Array,
    iterations: int,
    tolerance: float,
    cost_damping: float,
    least_gain: float,
) -> float:
    """Improve `q` in place by bounded Gauss-Newton steps, and return its cost, which never rises."""
    n = len(columns)
    g, low, high, step, start = work[2 * n], work[2 * n + 1], work[2 * n + 2], work[2 * n + 3], work[2 * n + 7]
    for index in range(n):  # A joint that starts outside its range may stay there, but go no farther.
        column = columns[index]
        value = q[column.slot]
        column.low = max(min(column.lower, value), value - column.max_step)
        column.high = min(max(column.upper, value), value + column.max_step)
    cost = evaluate(nodes, terms, columns, q)
    if not math.isfinite(cost):
        return cost
    for _ in range(iterations):
        for i in range(n):
            column = columns[i]
            value, is_ball = q[column.slot], column.ball_axis >= 0
            for j in range(n):
                work[i, j] = 0.0
            work[i, i] = column.posture_weight + cost_damping * cost + 1e-12
            g[i] = 0.0 if is_ball else column.posture_weight * (value - column.posture)
            low[i] = -column.max_step / iterations if is_ball else column.low - value
            high[i] = column.max_step / iterations if is_ball else column.high - value
        differentiate(nodes, terms, movers)
        _add_terms(terms, movers, work, g)
        bounded_step(work, n)
        longest, promised = 0.0, 0.0
        for i in range(n):
            longest, promised = max(longest, abs(step[i])), promised - 0.5 * g[i] * step[i]
        last = longest < tolerance or promised < least_gain * cost
        for i in range(len(q)):
            start[i] = q[i]
        share = 1.0
        while True:
            _move(columns, start, step, share, q)
            tried = evaluate(nodes, terms, columns, q)
            if tried <= cost:
                break
            share *= 0.25
            if last or share < 1e-4:
                for i in range(len(q)):
                    q[i] = start[i]
                return evaluate(nodes, terms, columns, q)
        cost = tried
        if last:
            break
    return cost
