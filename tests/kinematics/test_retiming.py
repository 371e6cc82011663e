"""Timing a path within the limits, against closed forms and finite differences."""

import numpy as np
import pytest

from kinecho.kinematics.limits import Limits
from kinecho.kinematics.retiming import retime

PERIOD_S = 0.01


def limits(joints):
    return Limits(*np.outer([-50.0, 50.0, 2.0, 10.0], np.ones(joints)))


def peaks(q):
    """Of the speed and the acceleration, with the robot at rest before and after."""
    padded = np.pad(q, ((1, 1), (0, 0)), "edge")
    return np.abs(np.diff(padded, axis=0)).max() / PERIOD_S, np.abs(np.diff(padded, 2, axis=0)).max() / PERIOD_S**2


def test_a_hasty_line_takes_the_time_of_a_trapezoid():
    t = np.linspace(0.0, 0.3, 31)
    timed = retime(t, 10.0 * t[:, None], limits(1), PERIOD_S)
    assert timed.t[-1] == pytest.approx(3.0 / 2.0 + 2.0 / 10.0, rel=0.04)  # It keeps 3% in hand.
    assert timed.q[[0, -1], 0] == pytest.approx([0.0, 3.0])


def test_only_the_hasty_part_is_slowed():
    t = np.linspace(0.0, 6.0, 301)
    q = np.column_stack([0.2 * np.sin(t), np.tanh(10.0 * (t - 3.0))])
    timed = retime(t, q, limits(2), PERIOD_S)
    rate = np.diff(timed.source_t) / PERIOD_S
    calm = (np.abs(timed.source_t[1:] - 3.0) > 0.5) & (np.abs(timed.source_t[1:] - 3.0) < 2.9)
    assert rate[calm] == pytest.approx(1.0) and rate.min() < 0.25 and rate.max() <= 1.0 + 1e-9


def test_a_bound_on_the_rate_makes_the_robot_dwell():
    t = np.linspace(0.0, 3.0, 151)
    timed = retime(t, 0.1 * t[:, None], limits(1), PERIOD_S, max_rate=np.where((t >= 1.0) & (t <= 2.0), 0.25, 1.0))
    assert timed.t[-1] == pytest.approx(6.0, abs=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_any_path_is_followed_within_the_limits(seed):
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.uniform(0.01, 0.05, 60))
    q = np.cumsum(rng.normal(0.0, 10.0 ** -(seed % 3), (60, 4)), axis=0)
    timed = retime(t, q, limits(4), PERIOD_S)
    speed, accel = peaks(timed.q)
    assert speed <= 2.0 and 8.0 < accel <= 10.0
    shown = np.column_stack([np.interp(t, timed.source_t, joint) for joint in timed.q.T])
    np.testing.assert_allclose(shown, q, atol=0.01)  # Half of the most that a joint moves in one period.
