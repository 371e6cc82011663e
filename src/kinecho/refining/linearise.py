"""How the state after one command depends on the state before it, and on the command.

MuJoCo's step finds the acceleration `a` at which `g(q, v, a, u) = M a + c - J' f - torque` is zero. So a change in `a`
is `-(dg/da)^-1` times the change in `g`. That takes as long as three steps, where finite differences take a hundred.
"""

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import Table
from kinecho.refining import constraints, rigid_bodies
from kinecho.refining.plant import STEPS, Plant
from kinecho.refining.riccati import add_scaled
from kinecho.refining.rigid_bodies import ROOT_DOFS, ROOT_SLIDES

_SPATIAL = ("velocity", "acceleration", "rate", "second_rate", "speed_rate", "force")
_DOF = np.dtype(
    [
        ("parent", "i8"),
        *[(name, "f8", 6) for name in _SPATIAL],
        ("inertia", "f8", 10),
        ("coriolis", "f8", (3, 6)),
        ("slip", "f8", 3),
        *[(name, "f8") for name in ("armature", "damping", "stiffness", "kp", "kd", "max_torque")],
    ]
)
_SHAPE = np.dtype([("dof", "i8"), ("radius", "f8"), ("friction", "f8")])


class Lineariser:
    """Steps the physics, and carries the derivative of the state along."""

    def __init__(self, plant: Plant) -> None:
        self._model = model = plant.model
        self._dofs = dofs = np.zeros(model.nv, _DOF)
        dofs["parent"] = model.dof_parentid
        dofs["armature"] = model.dof_armature
        dofs["damping"] = model.dof_damping
        dofs["stiffness"] = model.jnt_stiffness[model.dof_jntid]
        dofs["kp"][ROOT_DOFS:] = plant.kp
        dofs["kd"][ROOT_DOFS:] = plant.kd
        dofs["max_torque"][ROOT_DOFS:] = plant.body.max_torque
        self._link_dofs = _last_dofs(model)
        self._shapes = np.zeros(model.ngeom, _SHAPE)
        self._shapes["dof"] = self._link_dofs[model.geom_bodyid]
        is_round = np.isin(model.geom_type, [int(mujoco.mjtGeom.mjGEOM_SPHERE), int(mujoco.mjtGeom.mjGEOM_CAPSULE)])
        self._shapes["radius"] = model.geom_size[:, 0] * is_round
        self._shapes["friction"] = model.geom_friction[:, 0]
        self._slopes = tuple(np.zeros((3, model.nv, model.nv)))
        self._change = np.zeros((model.nv, 2 * model.nv + model.nu))
        self._step_s = model.opt.timestep
        self._gravity = -model.opt.gravity[2]

    def advance(self, data: mujoco.MjData, command: Array) -> Array:
        """Give one command, and return the derivative of the `(dq, v)` after it by the `(dq, v, u)` before."""
        derivative = np.eye(2 * self._model.nv, self._change.shape[1])
        data.ctrl[:] = command
        for _ in range(STEPS):
            self._step(data, derivative)
        return derivative

    def _step(self, data: mujoco.MjData, derivative: Array) -> None:
        dofs = self._dofs
        by_q, by_v, by_a = self._slopes
        qvel = data.qvel.copy()
        mujoco.mj_step(self._model, data)  # All but the state is left as it was before the step.
        axes = data.cdof
        qacc = data.qacc
        rigid_bodies.move_outward(dofs, axes, qvel, qacc, self._gravity)
        rigid_bodies.gather_inward(dofs, self._link_dofs, data.cinert)
        rigid_bodies.inverse_dynamics_slopes(dofs, axes, by_q, by_v, by_a)
        if data.nefc:
            self._add_constraints(data, qvel)
        _add_joints(dofs, data.qfrc_actuator, derivative, self._step_s, by_q, by_v, by_a, self._change)
        _solve(by_a, self._change)
        _integrate(self._change, data.qvel, self._step_s, derivative)

    def _add_constraints(self, data: mujoco.MjData, qvel: Array) -> None:
        by_q, by_v, by_a = self._slopes
        J = data.efc_J.reshape(-1, len(qvel))
        KBIP = data.efc_KBIP
        slopes = np.empty_like(J)
        constraints.row_slopes(J, KBIP, slopes)
        if data.ncon:
            contact = data.contact
            constraints.contact_slopes(
                self._dofs,
                self._shapes,
                data.cdof,
                data.subtree_com[1],
                contact.geom.copy(),
                contact.efc_address.copy(),
                contact.pos.copy(),
                contact.frame.copy(),
                data.efc_force,
                data.qacc + KBIP[-1, 1] * qvel,  # Contacts come last, and are all alike.
                slopes,
                by_q,
            )
        # A row is active unless its force is at a bound: zero, or dry friction's limit. `efc_state` can be out of date.
        D = data.efc_D * (np.abs(data.efc_force) != data.efc_frictionloss)
        constraints.add_rows(J, D, KBIP, slopes, by_q, by_v, by_a)


def _last_dofs(model: mujoco.MjModel) -> Table:
    """Return the last degree of freedom that moves each link, or -1 for the world."""
    last = model.body_dofadr + model.body_dofnum - 1
    return np.where(model.body_weldid > 0, last[model.body_weldid], -1).astype(np.int64)


@kernel
def _add_joints(
    dofs: Table, torques: Array, derivative: Array, step_s: float, by_q: Array, by_v: Array, by_a: Array, change: Array
) -> None:
    """Add the joints' own terms, and write `change = -(dg/dq dq + dg/dv dv + dg/du du)`. A saturated servo has none."""
    n = len(dofs)
    change[:] = 0.0
    for i in range(n):
        dof = dofs[i]
        by_q[i, i] += dof["stiffness"]
        by_v[i, i] += dof["damping"]
        by_a[i, i] += dof["armature"] + step_s * dof["damping"]
        if abs(torques[i]) < dof["max_torque"]:
            by_q[i, i] += dof["kp"]
            by_v[i, i] += dof["kd"]
            change[i, 2 * n + i - ROOT_DOFS] = dof["kp"]
        for j in range(n):
            add_scaled(change[i], derivative[j], -by_q[i, j])
            add_scaled(change[i], derivative[n + j], -by_v[i, j])


@kernel
def _solve(H: Array, rows: Array) -> None:
    """Replace `rows` by `H^-1 rows`, and spoil `H`. Eliminating from the leaves to the root keeps a tree's zeros."""
    for i in range(len(H) - 1, 0, -1):
        for j in range(i):
            scale = -H[j, i] / H[i, i]
            add_scaled(H[j][:i], H[i], scale)
            add_scaled(rows[j], rows[i], scale)
    for i in range(len(H)):
        for j in range(i):
            add_scaled(rows[i], rows[j], -H[i, j])
        inverse = 1.0 / H[i, i]
        for k in range(rows.shape[1]):
            rows[i, k] *= inverse


@kernel
def _integrate(da: Array, qvel: Array, step_s: float, derivative: Array) -> None:
    """Step `dv += h da` and `dq += h dv`. The root's `dq` is in its own axes, and so also changes by `-h w x dq`."""
    n = len(da)
    for axis in range(3):
        second = ROOT_SLIDES + (axis + 1) % 3
        third = ROOT_SLIDES + (axis + 2) % 3
        add_scaled(derivative[ROOT_SLIDES + axis], derivative[third], -step_s * qvel[second])
        add_scaled(derivative[ROOT_SLIDES + axis], derivative[second], step_s * qvel[third])
    for i in range(n):
        add_scaled(derivative[n + i], da[i], step_s)
        add_scaled(derivative[i], derivative[n + i], step_s)
