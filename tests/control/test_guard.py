import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinecho.control.guard import CLAMPS, Guard
from kinecho.control.reasons import Reason
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.description import Description
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.model import Model
from support.bench import assert_within_limits

DT = 0.02
LIMITS = Limits(np.array([-1.0, -np.inf]), np.array([2.0, np.inf]), np.array([5.0, 1.0]), np.array([30.0, 4.0]))
BOTH = np.array([True, True])
TWO_JOINTS = Model(
    Description(
        "", "<mujoco><worldbody><body><geom size='1'/><joint/><joint axis='1 0 0'/></body></worldbody></mujoco>"
    )
)


def new_guard(start=(0.0, 0.0)):
    return Guard(LIMITS, np.array(start), DT, Collisions(TWO_JOINTS, [], []))


def step(guard, request, follow=BOTH):
    guard.request[:], guard.follow[:] = request, follow
    return guard.step()


def drive(guard, request, ticks, follow=BOTH):
    return np.array([step(guard, request, follow) for _ in range(ticks)])


@given(st.lists(st.tuples(st.floats(-4, 4) | st.floats(), st.booleans(), st.integers(1, 30)), max_size=20))
def test_no_sequence_of_requests_breaks_a_limit(script):
    guard, commands = new_guard(), [np.zeros(2)] * 2
    for value, follow, ticks in script:
        commands += list(drive(guard, [value, value], ticks, BOTH & follow))
    commands += list(drive(guard, [0, 0], 15, ~BOTH))
    assert_within_limits(commands, LIMITS, DT)
    assert not guard.velocity.any()


def test_a_request_within_the_limits_passes_bit_for_bit():
    guard = new_guard()
    for t in np.arange(0, 3, DT):
        request = np.array([0.9, 0.2]) * (1 - np.cos(4 * t))
        assert (step(guard, request) == request).all() and not guard.clamps.any()


@pytest.mark.parametrize("goal", [0.001, 0.05, 0.7, 1.9])
def test_a_step_is_reached_in_near_minimum_time_without_overshoot(goal):
    path = drive(new_guard(), [goal, 0], 60)[:, 0]
    least_s = 2 * np.sqrt(goal / 30) if goal < 25 / 30 else goal / 5 + 5 / 30  # Bang-bang, with or without a cruise.
    assert path.max() == path[-1] == goal
    assert np.argmax(path == goal) * DT <= least_s + DT


def test_each_clamp_is_named():
    guard, seen = new_guard(), []
    for request in [1.9] * 12 + [9.0] * 30:
        step(guard, [request, 0.0])
        seen.append(CLAMPS[guard.clamps[0]])
    assert list(dict.fromkeys(seen)) == [Reason.ACCEL_LIMIT, Reason.SPEED_LIMIT, Reason.JOINT_LIMIT]
    assert guard.position[0] == pytest.approx(2.0, abs=1e-12)


def test_one_nan_brakes_every_joint():
    guard = new_guard()
    drive(guard, [1.0, 1.0], 3)
    drive(guard, [np.nan, 1.0], 4)
    assert not guard.velocity.any() and [CLAMPS[code] for code in guard.clamps] == [Reason.NOT_FINITE] * 2


def test_a_joint_outside_its_range_is_not_snapped_in_and_may_only_come_back():
    guard = new_guard((2.5, 0.0))
    assert (drive(guard, [0, 0], 5, ~BOTH)[:, 0] == 2.5).all() and (drive(guard, [3.0, 0], 5)[:, 0] == 2.5).all()
    assert drive(guard, [1.0, 0], 50)[-1, 0] == 1.0
