"""The arithmetic of the search, against finite differences of MuJoCo and against dense algebra."""

from functools import cache

import mujoco
import numpy as np
import pytest

from kinecho.refining import riccati
from kinecho.refining.cost import Cost, Moment
from kinecho.refining.linearise import Lineariser
from kinecho.refining.plant import STEPS, Plant
from kinecho.retarget.terrain import Terrain
from kinecho.sim.floor import lift_clear
from kinecho.sim.reference import Reference
from support.balancing import STAND, g1, joints, on_its_feet

pytestmark = pytest.mark.slow
NUDGE = 1e-6


@cache
def plant():
    return Plant(g1(), Terrain(()))


def nudged(qpos, qvel, command, change):
    qpos = qpos.copy()
    mujoco.mj_integratePos(plant().model, qpos, change[:35], 1.0)
    return qpos, qvel + change[35:70], command + change[70:]


def data_at(qpos, qvel, command):
    data = mujoco.MjData(plant().model)
    data.qpos[:] = qpos
    data.qvel[:] = qvel
    data.ctrl[:] = command
    return data


@pytest.mark.parametrize(
    ("pose", "wxyz", "above_m", "touches"),
    [
        (STAND, (0.8, 0.2, 0.4, 0.4), 0.3, False),
        (STAND | {"knee": -0.12}, (1, 0, 0, 0), 0.3, True),
        (STAND, (1, 0, 0, 0), -0.003, True),
        (STAND, (0.6, 0, -0.8, 0), -0.003, True),
    ],
    ids=["tumbling", "against its stops", "standing", "lying"],
)
def test_the_derivative_of_a_command_is_that_of_mujocos_steps(pose, wxyz, above_m, touches):
    model = plant().model
    rng = np.random.default_rng(0)
    data = data_at(np.r_[0, 0, 0, wxyz, joints(pose)], rng.normal(0, 0.2 if touches else 2.0, 35), 0.0)
    lift_clear(model, data)
    data.qpos[2] += above_m
    command = joints(pose) + rng.normal(0, 0.05, 29)
    command[-1] += 3.0  # This motor saturates.
    start = data.qpos.copy(), data.qvel.copy(), command
    mujoco.mj_forward(model, data)
    assert bool(data.nefc) == touches

    expected = np.zeros((99, 70))
    for change, slope in zip(NUDGE * np.eye(99), expected, strict=True):
        before, after = (data_at(*nudged(*start, sign * change)) for sign in (-1, 1))
        mujoco.mj_step(model, before, STEPS)
        mujoco.mj_step(model, after, STEPS)
        mujoco.mj_differentiatePos(model, slope[:35], 2 * NUDGE, before.qpos, after.qpos)
        slope[35:] = (after.qvel - before.qvel) / (2 * NUDGE)

    actual = Lineariser(plant()).advance(data_at(*start), command)
    # Left out are the turning of contact normals, and the second order of the root's turn within a step.
    assert np.linalg.norm(actual - expected.T) < (0.02 if touches else 0.002) * np.linalg.norm(expected)
    assert not actual[:, -1].any()


def test_the_gradient_of_the_cost_is_its_slope():
    model = plant().model
    rng = np.random.default_rng(1)
    standing = on_its_feet(joints(STAND))
    cost = Cost(plant(), Reference(np.zeros(1), standing[None], np.zeros((1, 35))), np.ones(1, bool))
    start = nudged(standing, rng.normal(0, 15.0, 35), standing[7:], rng.normal(0, 0.2, 99))

    def moment(change):
        data = data_at(*nudged(*start, change))
        mujoco.mj_kinematics(model, data)
        return Moment(data.qpos.copy(), data.qvel.copy(), None, data.site_xpos.copy()), data.ctrl.copy()

    slopes = [(cost.of(0, *moment(x)) - cost.of(0, *moment(-x))) / (2 * NUDGE) for x in NUDGE * np.eye(99)]
    np.testing.assert_allclose(cost.expand(0, *moment(np.zeros(99))).gradient, slopes, rtol=1e-5, atol=1e-4)


def test_a_step_of_riccatis_recursion_is_the_minimum_over_the_command():
    rng = np.random.default_rng(2)
    F = rng.normal(size=(6, 9))
    Q, V = (A @ A.T for A in (rng.normal(size=(9, 9)), rng.normal(size=(6, 6))))
    q = rng.normal(size=9)
    v = rng.normal(size=6)
    H = Q + F.T @ V @ F + np.diag([0] * 6 + [2] * 3)
    g = q + F.T @ v

    change = np.zeros(3)
    gains = np.zeros((3, 6))
    riccati.add_future(Q, q, F, V, v, np.zeros_like(F))
    saving = riccati.eliminate_command(Q, q, np.full(3, 2.0), change, gains)
    np.testing.assert_allclose(np.c_[gains, change], -np.linalg.solve(H[6:, 6:], np.c_[H[6:, :6], g[6:]]))
    np.testing.assert_allclose(np.linalg.inv(Q[:6, :6]), np.linalg.inv(H)[:6, :6])
    np.testing.assert_allclose(q[:6], g[:6] + gains.T @ g[6:])
    assert saving == pytest.approx(-0.5 * g[6:] @ change)
    assert np.isnan(riccati.eliminate_command(-H, g, np.zeros(3), change, gains))
