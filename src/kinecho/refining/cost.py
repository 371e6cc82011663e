"""What the search minimises: how far the robot is from its reference, and how hard its motors work.

The cost of one moment is `sum((error / tolerance)^2) / 2`, so errors of the sizes below all cost the same.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array, Flags
from kinecho.refining.plant import SOLE, Plant
from kinecho.refining.riccati import add_squares
from kinecho.sim.reference import Reference

_ROOT_M = (0.08, 0.08, 0.05)
_SOLE_M = (0.12, 0.12, 0.04)
_SOLE_IN_FLIGHT_M = (0.12, 0.12, 0.025)
"""Of each of a sole's corners."""
_LANDMARK_M = (0.15, 0.15, 0.15)
"""Of each shoulder and wrist."""
_ROOT_M_S = 0.4
_TUNED_LEG_M = 0.68
"""Those are for a robot whose hips stand this high, and are scaled for any other."""
_TURN_RAD = 0.12
_TURN_RAD_S = 1.5
_JOINT_RAD = 0.25
_JOINT_RAD_S = 4.0
_TORQUE_SHARE = 0.5
"""Of a motor's limit."""
_USABLE_SHARE = 0.85
_EXCESS_SHARE = 0.05
"""Of a motor's limit of torque or speed, beyond the usable share of it."""
_LAST_WEIGHT = 5.0
_LAST_ROOT_SPEED_WEIGHT = 20.0
"""A plan's last moment counts this many times, since it stands for all that follows."""


class Moment(NamedTuple):
    """The robot at one of the reference's times."""

    qpos: Array
    qvel: Array
    warm_start: Array
    """MuJoCo's first guess at the next acceleration. A run repeats exactly only if this is restored too."""
    sites: Array


class Expansion(NamedTuple):
    """A moment's cost to second order in `(dq, v, u)`. The Hessian is Gauss-Newton's."""

    gradient: Array
    hessian: Array


class Cost:
    """The cost of following one reference. A state's coordinates are `(dq, v)`, as MuJoCo differentiates them."""

    def __init__(self, plant: Plant, reference: Reference, in_flight: Flags) -> None:
        """`in_flight` says of each row whether the whole reference is off the ground."""
        body = plant.body
        self._model = model = plant.model
        self._data = mujoco.MjData(model)
        self._reference = reference
        self._in_flight = in_flight
        self._sites = np.array([self._sites_at(qpos) for qpos in reference.qpos])
        self._site_jacobians = np.zeros((model.nsite, 3, model.nv))

        scale = plant.leg_m / _TUNED_LEG_M
        of_q = np.r_[scale * np.array(_ROOT_M), np.repeat([_TURN_RAD, _JOINT_RAD], [3, model.nu])]
        of_v = np.repeat([scale * _ROOT_M_S, _TURN_RAD_S, _JOINT_RAD_S], [3, 3, model.nu])
        self._state_weights = np.r_[of_q, of_v] ** -2.0
        self._last_weights = _LAST_WEIGHT * self._state_weights
        self._last_weights[model.nv : model.nv + 3] *= _LAST_ROOT_SPEED_WEIGHT / _LAST_WEIGHT
        on_sole = np.array([[SOLE in model.site(site).name] for site in range(model.nsite)])
        self._on_sole = np.repeat(on_sole, 3)
        self.sole_weight = 1.0
        """How many times more than usual the soles' places count."""
        self._grounded_weights = (scale * np.where(on_sole, _SOLE_M, _LANDMARK_M).ravel()) ** -2.0
        self._flight_weights = (scale * np.where(on_sole, _SOLE_IN_FLIGHT_M, _LANDMARK_M).ravel()) ** -2.0

        # A motor's mean torque over a command, as a share of its limit, is `kp (u - q) - kd v`, with these two.
        self._kp = plant.kp / body.max_torque
        self._kd = (plant.kd + plant.kp * PERIOD_S / 2.0) / body.max_torque
        root = np.zeros((model.nu, 6))
        self._torque_slopes = np.hstack([root, -np.diag(self._kp), root, -np.diag(self._kd), np.diag(self._kp)])
        self._max_speed = plant.max_speed

    def of(self, row: int, moment: Moment, command: Array | None) -> float:
        """Return the cost of a moment. The last of a plan has no command."""
        error, weights = self._state_error(row, moment, is_last=command is None)
        site_error, site_weights = self._site_error(row, moment)
        total = error @ (weights * error) + site_error @ (site_weights * site_error)
        if command is not None:
            torque = self._torque(moment, command)
            excess = _excess(np.concatenate([torque, moment.qvel[6:] / self._max_speed]))
            total += torque @ torque / _TORQUE_SHARE**2 + excess @ excess / _EXCESS_SHARE**2
        return 0.5 * float(total)

    def expand(self, row: int, moment: Moment, command: Array | None) -> Expansion:
        """Return the derivatives of `of`."""
        nv = self._model.nv
        size = 2 * nv + self._model.nu
        gradient = np.zeros(size)
        hessian = np.zeros((size, size))
        diagonal = hessian.reshape(-1)[:: size + 1]
        if command is not None:
            torque = self._torque(moment, command)
            excess = _excess(torque)
            add_squares(hessian, gradient, self._torque_slopes, np.full_like(torque, _TORQUE_SHARE**-2.0), torque)
            add_squares(hessian, gradient, self._torque_slopes, (excess != 0.0) / _EXCESS_SHARE**2, excess)
            excess = _excess(moment.qvel[6:] / self._max_speed)
            gradient[nv + 6 : 2 * nv] += excess / _EXCESS_SHARE**2 / self._max_speed
            diagonal[nv + 6 : 2 * nv] += (excess != 0.0) / (_EXCESS_SHARE * self._max_speed) ** 2

        error, weights = self._state_error(row, moment, is_last=command is None)
        gradient[: 2 * nv] += weights * error
        diagonal[: 2 * nv] += weights
        error, weights = self._site_error(row, moment)
        add_squares(hessian, gradient, self._site_jacobian(moment.qpos), weights, error)
        return Expansion(gradient, hessian)

    def _state_error(self, row: int, moment: Moment, *, is_last: bool) -> tuple[Array, Array]:
        """Return the state's error, and its weights."""
        reference = self._reference
        error = difference(self._model, reference.qpos[row], reference.qvel[row], moment.qpos, moment.qvel)
        return error, self._last_weights if is_last else self._state_weights

    def _site_error(self, row: int, moment: Moment) -> tuple[Array, Array]:
        """Return the sites' errors, and their weights."""
        weights = self._flight_weights if self._in_flight[row] else self._grounded_weights
        return (moment.sites - self._sites[row]).ravel(), np.where(self._on_sole, self.sole_weight * weights, weights)

    def _torque(self, moment: Moment, command: Array) -> Array:
        return np.asarray(self._kp * (command - moment.qpos[7:]) - self._kd * moment.qvel[6:])

    def _sites_at(self, qpos: Array) -> Array:
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)
        return np.array(self._data.site_xpos)

    def _site_jacobian(self, qpos: Array) -> Array:
        self._sites_at(qpos)
        mujoco.mj_comPos(self._model, self._data)
        for site, jacobian in enumerate(self._site_jacobians):
            mujoco.mj_jacSite(self._model, self._data, jacobian, None, site)
        return self._site_jacobians.reshape(-1, self._model.nv)


def difference(model: mujoco.MjModel, from_qpos: Array, from_qvel: Array, qpos: Array, qvel: Array) -> Array:
    """Return the `(dq, v)` that leads from one state to another."""
    change = np.empty(2 * len(qvel))
    mujoco.mj_differentiatePos(model, change[: len(qvel)], 1.0, from_qpos, qpos)
    change[len(qvel) :] = qvel - from_qvel
    return change


def _excess(shares: Array) -> Array:
    return np.asarray(shares - np.minimum(np.maximum(shares, -_USABLE_SHARE), _USABLE_SHARE))
