"""A weighted sum of terms over a robot's joints, minimised within their limits."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NoReturn

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import bind
from kinecho.kinematics import kernels
from kinecho.kinematics.model import Model
from kinecho.kinematics.terms import Clearance, Direction, Orientation, Point, Term, Vector

_KINDS = {
    Point: kernels.POINT,
    Vector: kernels.VECTOR,
    Direction: kernels.DIRECTION,
    Orientation: kernels.ORIENTATION,
    Clearance: kernels.CLEARANCE,
}


class Problem:
    """Minimise the terms' costs plus `sum(posture_weights * (q - posture)^2) / 2`.

    The public arrays are views of the solver's own tables: write into them between solves. Those from `slots` on have
    one entry a column, which is a hinge, a slide, or one of a ball's three axes. A ball has no limits or posture, so
    its posture weight only damps it. A problem is for one thread at a time.
    """

    def __init__(
        self, model: Model, terms: Sequence[Term], joints: Collection[str] | None = None, max_constraints: int = 0
    ) -> None:
        """`joints` may move; by default, all that affect a term. The others stay where `q` has them."""
        links = [link for term in terms for link in (term.link, term.origin) if link is not None]
        used = sorted({0}.union(*map(model.nodes_to, links)))
        if joints is None:
            wanted = {model.node_joints[node] for node in used}
        else:
            wanted = {model.joint(name).name for name in joints}
        self.model = model
        self.joints = [name for name in model.joints if name in wanted]
        self._columns, first_columns = _build_columns(model, self.joints)
        self._nodes = model.nodes[used]
        self._nodes["parent"] = np.searchsorted(used, self._nodes["parent"])
        self._terms, self._movers = _build_terms(model, terms, used, first_columns)
        n = len(self._columns)
        work = np.zeros((3 * n + kernels.WORK_ROWS, max(n, len(model.q0))))
        self.constraints: Array = np.zeros((max_constraints, kernels.SLOPE + n))
        """The clearance constraints, which `kernels.place_constraints` fills in."""
        self.tables = kernels.Tables(self._nodes, self._terms, self._movers, self._columns, work, self.constraints)
        """For kernels that run a whole method in one call."""

        self.targets: Array = self._terms["target"]
        """(terms, 4): a vector in the first three places, or a quaternion."""
        self.weights: Array = self._terms["weight"]
        self.errors: Array = self._terms["error"]
        """Each term's residual length after the last solve."""
        self.slots = self._columns["slot"].astype(np.intp)
        """Where each column sits in `q`."""
        self.lower: Array = self._columns["lower"]
        self.upper: Array = self._columns["upper"]
        self.max_steps: Array = self._columns["max_step"]
        """How far one solve may move."""
        self.posture: Array = self._columns["posture"]
        self.posture_weights: Array = self._columns["posture_weight"]

    def __reduce__(self) -> NoReturn:
        """Kernels are bound to its tables, so a copy would go on working on the original's."""
        raise TypeError("A solver cannot be copied or pickled. Make another with the same arguments.")

    def solve(
        self, q: Array, iterations: int, tolerance: float = 1e-6, cost_damping: float = 0.0, least_gain: float = 0.0
    ) -> float:
        """Improve `q` in place and return its cost. With a target that is not finite, `q` stays as it is.

        Stops after `iterations`, or a step that is shorter than `tolerance` or promises under `least_gain` of the cost.
        `cost_damping` times the cost is added to the Hessian's diagonal (Sugihara, 2011), which steadies the solve
        when the targets are far out of reach.
        """
        self.model.check(q)
        if not q.flags.carray:
            raise ValueError("`q` is improved in place. Pass an array that is contiguous and writable.")
        return self._solve(q, iterations, tolerance, cost_damping, least_gain)

    def moved(self, q: Array, step: Array) -> Array:
        """Return `q` after a step of one value a column, whatever the limits."""
        self.model.check(q)
        if step.shape != self.slots.shape:
            raise ValueError(f"Got a step of shape {step.shape}. Pass {self.slots.shape}.")
        self._columns["low"] = -np.inf
        self._columns["high"] = np.inf
        result = q.copy()
        kernels.move(self._columns, q.copy(), step.astype(float), 1.0, result)
        return result

    def linearize(self, q: Array) -> tuple[Array, Array]:
        """Return the residuals (terms, 3) and their Jacobian (terms, 3, columns), without weights."""
        self.model.check(q)
        kernels.evaluate(self._nodes, self._terms, self._columns, q)
        self._movers["jacobian"] = 0.0
        kernels.differentiate(self._nodes, self._terms, self._movers)
        jacobian = np.zeros((len(self._terms), 3, len(self._columns)))
        for block, term in zip(jacobian, self._terms, strict=True):
            for mover in self._movers[term["first"] : term["last"]]:
                block[:, mover["column"]] += mover["jacobian"]
        return np.array(self._terms["residual"]), jacobian

    @cached_property
    def _solve(self) -> Callable[..., float]:
        """It is compiled at its first use, since most problems are only ever solved inside other kernels."""
        return bind(kernels.solve, self.tables, example=(self.model.q0, 1, 1.0, 1.0, 1.0))


def _build_columns(model: Model, joints: list[str]) -> tuple[kernels.Table, dict[int, int]]:
    """Return the column table, and the first column of each slot of `q` that may move."""
    rows = list[tuple[float, ...]]()
    first_columns = dict[int, int]()
    for joint in map(model.joint, joints):
        scalars = {"free": 3, "ball": 0}.get(joint.kind, 1)
        parts = [(joint.slot + i, -1) for i in range(scalars)]
        parts += [(joint.slot + scalars, axis) for axis in range(3) if joint.kind in ("free", "ball")]
        for slot, ball_axis in parts:
            first_columns.setdefault(slot, len(rows))
            rows.append((slot, ball_axis, joint.lower, joint.upper, np.inf, 0.0, model.q0[slot], 0.0, 0.0))
    return np.array(rows, kernels.COLUMN), first_columns


def _build_terms(
    model: Model, terms: Sequence[Term], used: list[int], first_columns: dict[int, int]
) -> tuple[kernels.Table, kernels.Table]:
    """Return the term table and the mover table. `used` lists the model's nodes that the problem keeps."""
    table = np.zeros(len(terms), kernels.TERM)
    movers: list[tuple[object, ...]] = []
    for row, term in zip(table, terms, strict=True):
        _fill_term(row, model, term, used)
        row["first"] = len(movers)
        movers += _find_movers(model, term, used, first_columns)
        row["last"] = len(movers)
    return table, np.array(movers, kernels.MOVER)


def _fill_term(row: np.void, model: Model, term: Term, used: list[int]) -> None:
    kind = _KINDS[type(term)]
    if term.origin is not None and kind in (kernels.POINT, kernels.ORIENTATION):
        raise ValueError(f"A {type(term).__name__} has no origin. Use a Vector or a Direction.")
    row["kind"] = kind
    row["weight"] = term.weight
    row["huber"] = term.huber
    if kind == kernels.ORIENTATION:
        row["target"] = (1.0, 0.0, 0.0, 0.0)
    ends = (term.end, term.origin_end) if isinstance(term, Clearance) else (None, None)
    for link, end, prefix in zip((term.link, term.origin), ends, ("", "origin_"), strict=True):
        if link is None:
            continue
        node, T_node_link = model.link(link)
        row[prefix + "node"] = used.index(node)
        row[prefix + "frame"] = T_node_link[:3]
        if kind == kernels.CLEARANCE:  # The segment is rigid with its start, as it lies at the reference pose.
            start, stop = model.link_poses(model.q0, [link, end or link])[:, :, 3]
            row[prefix + "frame"][:, 0] = model.node_poses(model.q0)[node, :, :3].T @ (stop - start)


def _find_movers(model: Model, term: Term, used: list[int], first_columns: dict[int, int]) -> list[tuple[object, ...]]:
    """Return a row of the mover table for each axis that moves the term, and may do so."""
    allowed = model.joints if term.joints is None else [model.joint(name).name for name in term.joints]
    to_point = model.nodes_to(term.link)
    to_origin = [] if term.origin is None else model.nodes_to(term.origin)
    movers: list[tuple[object, ...]] = []
    for node in dict.fromkeys(to_point + to_origin):
        column = first_columns.get(model.nodes["slot"][node])
        if column is None or model.node_joints[node] not in allowed:
            continue
        if node not in to_point:
            moves = kernels.MOVES_ORIGIN
        elif node in to_origin:
            moves = kernels.MOVES_BOTH
        else:
            moves = kernels.MOVES_POINT
        kind = model.nodes["kind"][node]
        if kind == kernels.SLIDE and (isinstance(term, Orientation) or moves == kernels.MOVES_BOTH):
            continue
        axes = range(3) if kind == kernels.BALL else [2]
        movers += [(used.index(node), axis, column + i, moves, np.zeros(3)) for i, axis in enumerate(axes)]
    return movers
