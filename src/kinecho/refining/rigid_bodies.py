"""Kernels for the derivatives of inverse dynamics, after Singh, Russell and Wensing (arXiv 2105.05102).

Spatial vectors are MuJoCo's: angular and then linear, in the world's axes, about the robot's centre of mass. The first
six degrees of freedom are the root's, which are three slides and then a ball. All others are hinges.
"""

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import Table, cross

Spatial = tuple[float, float, float, float, float, float]
ROOT_SLIDES = 3
ROOT_DOFS = 6
_ZERO = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


@kernel
def load(row: Array) -> Spatial:
    """Return a row as a spatial vector."""
    return row[0], row[1], row[2], row[3], row[4], row[5]


@kernel
def store(row: Array, a: Spatial) -> None:
    """Write a spatial vector into a row."""
    for i in range(6):
        row[i] = a[i]


@kernel
def plus(a: Spatial, b: Spatial, scale: float) -> Spatial:
    """Return `a + scale b`."""
    angular = a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]
    return (*angular, a[3] + scale * b[3], a[4] + scale * b[4], a[5] + scale * b[5])


@kernel
def _dot(a: Spatial, b: Spatial) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5]


@kernel
def _cross_motion(v: Spatial, m: Spatial) -> Spatial:
    """Return `v x m`."""
    first = cross(v[:3], m[3:])
    second = cross(v[3:], m[:3])
    return (*cross(v[:3], m[:3]), first[0] + second[0], first[1] + second[1], first[2] + second[2])


@kernel
def _cross_force(v: Spatial, f: Spatial) -> Spatial:
    """Return `v x* f`."""
    first = cross(v[:3], f[:3])
    second = cross(v[3:], f[3:])
    return (first[0] + second[0], first[1] + second[1], first[2] + second[2], *cross(v[:3], f[3:]))


@kernel
def _momentum(inertia: Array, v: Spatial) -> Spatial:
    """Return `I v`, for an inertia in the ten numbers of MuJoCo's `cinert`."""
    moment = inertia[6], inertia[7], inertia[8]
    angular = cross(moment, v[3:])
    linear = cross(v[:3], moment)
    return (
        inertia[0] * v[0] + inertia[3] * v[1] + inertia[4] * v[2] + angular[0],
        inertia[3] * v[0] + inertia[1] * v[1] + inertia[5] * v[2] + angular[1],
        inertia[4] * v[0] + inertia[5] * v[1] + inertia[2] * v[2] + angular[2],
        inertia[9] * v[3] + linear[0],
        inertia[9] * v[4] + linear[1],
        inertia[9] * v[5] + linear[2],
    )


@kernel
def carrier_of(dofs: Table, dof: int) -> int:
    """Return the last degree of freedom that moves this one's joint, or -1. The ball's three axes turn together."""
    return ROOT_SLIDES - 1 if ROOT_SLIDES <= dof < ROOT_DOFS else int(dofs[dof]["parent"])


@kernel
def move_outward(dofs: Table, axes: Array, qvel: Array, qacc: Array, gravity: float) -> None:
    """Find the velocity and acceleration after each axis `S`, and what a turn about it does to those beyond it.

    With `v` and `a` of the joint's carrier, `rate = v x S` and `second_rate = a x S + v x rate`.
    """
    at_rest = (0.0, 0.0, 0.0, 0.0, 0.0, gravity)
    for i in range(len(dofs)):
        dof = dofs[i]
        S = load(axes[i])
        carrier = carrier_of(dofs, i)
        v_carrier = load(dofs[carrier]["velocity"]) if i else _ZERO
        a_carrier = load(dofs[carrier]["acceleration"]) if i else at_rest
        rate = _cross_motion(v_carrier, S)
        store(dof["rate"], rate)
        store(dof["second_rate"], plus(_cross_motion(a_carrier, S), _cross_motion(v_carrier, rate), 1.0))
        v = load(dofs[dof["parent"]]["velocity"]) if i else _ZERO
        a = load(dofs[dof["parent"]]["acceleration"]) if i else at_rest
        store(dof["velocity"], plus(v, S, qvel[i]))
        store(dof["acceleration"], plus(plus(a, S, qacc[i]), rate, qvel[i]))


@kernel
def gather_inward(dofs: Table, link_dofs: Table, inertias: Array) -> None:
    """Sum, over all that each degree of freedom carries, the inertia `I`, the force, and the Coriolis matrix `B`.

    For one link, the force is `I a + v x* I v`, and `B m = I (m x v) + m x* I v + v x* I m`. `B` is kept by columns.
    """
    for dof in dofs:
        dof["inertia"][:] = 0.0
        dof["force"][:] = 0.0
        dof["coriolis"][:] = 0.0
    for link in range(1, len(link_dofs)):
        for k in range(10):
            dofs[link_dofs[link]]["inertia"][k] += inertias[link, k]
    for dof in dofs:
        v = load(dof["velocity"])
        momentum = _momentum(dof["inertia"], v)
        inertial = _momentum(dof["inertia"], load(dof["acceleration"]))
        store(dof["force"], plus(inertial, _cross_force(v, momentum), 1.0))
        for k in range(3):  # The linear columns are zero.
            m = (1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2), 0.0, 0.0, 0.0)
            column = plus(_momentum(dof["inertia"], _cross_motion(m, v)), _cross_force(m, momentum), 1.0)
            store(dof["coriolis"][k], plus(column, _cross_force(v, _momentum(dof["inertia"], m)), 1.0))
    for i in range(len(dofs) - 1, 0, -1):
        dof = dofs[i]
        parent = dofs[dof["parent"]]
        for k in range(10):
            parent["inertia"][k] += dof["inertia"][k]
        store(parent["force"], plus(load(parent["force"]), load(dof["force"]), 1.0))
        for k in range(3):
            store(parent["coriolis"][k], plus(load(parent["coriolis"][k]), load(dof["coriolis"][k]), 1.0))


@kernel
def _force_change(inertia: Array, coriolis: Array, dv: Spatial, da: Spatial) -> Spatial:
    """Return `I da + B dv`."""
    change = _momentum(inertia, da)
    for k in range(3):
        change = plus(change, load(coriolis[k]), dv[k])
    return change


@kernel
def _speed_rate(dofs: Table, i: int, S: Spatial) -> Spatial:
    """Return what a unit of this axis's speed adds to the acceleration of all beyond it, apart from what `B` holds."""
    moved = dofs[max(i, ROOT_DOFS - 1) if i >= ROOT_SLIDES else i]
    return plus(_cross_motion(load(moved["velocity"]), S), load(dofs[i]["rate"]), 1.0)


@kernel
def inverse_dynamics_slopes(dofs: Table, axes: Array, by_q: Array, by_v: Array, by_a: Array) -> None:
    """Write the derivatives of `M(q) a + c(q, v)`, once `move_outward` and `gather_inward` have run."""
    by_q[:] = 0.0
    by_v[:] = 0.0
    by_a[:] = 0.0
    for i in range(len(dofs)):
        store(dofs[i]["speed_rate"], _speed_rate(dofs, i, load(axes[i])))
    for i in range(len(dofs)):
        dof = dofs[i]
        S = load(axes[i])
        B = dof["coriolis"]
        I_S = _momentum(dof["inertia"], S)
        Bt_S = (_dot(load(B[0]), S), _dot(load(B[1]), S), _dot(load(B[2]), S), 0.0, 0.0, 0.0)
        turned = _force_change(dof["inertia"], B, load(dof["rate"]), load(dof["second_rate"]))
        turned_with_force = plus(turned, _cross_force(S, load(dof["force"])), 1.0)
        sped = _force_change(dof["inertia"], B, S, load(dof["speed_rate"]))
        j = i
        while j >= 0:
            above = dofs[j]
            S_above = load(axes[j])
            by_a[i, j] = by_a[j, i] = _dot(I_S, S_above)
            by_q[j, i] = _dot(S_above, turned if j > carrier_of(dofs, i) else turned_with_force)
            by_v[j, i] = _dot(S_above, sped)
            by_q[i, j] = _dot(I_S, load(above["second_rate"])) + _dot(Bt_S, load(above["rate"]))
            by_v[i, j] = _dot(I_S, load(above["speed_rate"])) + _dot(Bt_S, S_above)
            j = above["parent"]
