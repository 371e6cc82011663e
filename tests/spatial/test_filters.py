import numpy as np
import pytest

from kinecho.spatial import rotations as rot
from kinecho.spatial.filters import ChannelFilter, OneEuro
from kinecho.spatial.pose_filter import PoseFilter
from kinecho.spatial.poses import Pose

AXIS = np.array([2.0, -1.0, 2.0]) / 3


def along_axis(value):
    return Pose(tuple(value * AXIS), rot.from_rotvec(tuple(value * AXIS)))


def test_every_form_matches_the_authors_reference(data):
    t, noisy, expected = np.loadtxt(data / "filters/one_euro_reference.csv", delimiter=",", skiprows=1).T
    settings = OneEuro(min_cutoff_hz=1.0, beta=0.1, speed_cutoff_hz=1.0)
    poses, channels = PoseFilter(settings, settings), ChannelFilter(settings, 1)
    poses.reset(along_axis(noisy[0]))
    channels.reset(noisy[:1])
    for dt_s, value, wanted in zip(np.diff(t), noisy[1:], expected[1:], strict=True):
        xyz, wxyz = poses.update(along_axis(value), dt_s)
        outputs = [AXIS @ xyz, AXIS @ rot.to_rotvec(wxyz), channels.update(np.array([value]), dt_s)[0]]
        assert outputs == pytest.approx([wanted] * 3, abs=1e-4)  # The authors' own tolerance.


@pytest.mark.parametrize(("speed", "beta"), [(0.01, 0.0), (1.0, 20.0)])
def test_steady_lag_is_that_of_a_first_order_filter(speed, beta):
    smooth = PoseFilter(OneEuro(1.0, beta), OneEuro(1.0, beta))
    for step in range(1, 500):
        lag = speed * 0.02 * step - smooth.update(Pose((speed * 0.02 * step, 0.0, 0.0)), 0.02).xyz[0]
    cutoff_hz = 1.0 + beta * (speed + lag / 0.02)  # The filter measures speed from its own lagging output.
    assert lag == pytest.approx(speed / (2 * np.pi * cutoff_hz), rel=1e-6)


def test_a_sign_flip_or_a_zero_interval_moves_nothing():
    smooth, pose = PoseFilter(OneEuro(1.0, 1.0), OneEuro(1.0, 1.0)), along_axis(1.0)
    smooth.reset(pose)
    assert smooth.update(along_axis(2.0), 0.0) == pose
    flipped = Pose(pose.xyz, tuple(-part for part in pose.wxyz))
    assert rot.angle_between(smooth.update(flipped, 0.02).wxyz, pose.wxyz) < 1e-12


def caught_up(path, catch_up=1.0):
    """Return the filtered places and rotation vectors, for a hand that is as far along `AXIS` as it is turned."""
    smooth = PoseFilter(OneEuro(1.5, 20.0), OneEuro(1.5, 4.0), catch_up)
    smooth.reset(along_axis(path[0]))
    poses = [smooth.update(along_axis(value), 0.02) for value in path]
    return np.array([(AXIS @ pose.xyz, AXIS @ rot.to_rotvec(pose.wxyz)) for pose in poses]).T


@pytest.mark.parametrize("speed", [0.05, 0.3, 1.5])
def test_catching_up_leaves_a_steady_move_no_lag_and_a_dead_stop_under_2_mm_of_overshoot(speed):
    path = np.minimum(speed * 0.02 * np.arange(100), speed)
    (places, turns), (lagging, _) = caught_up(path), caught_up(path, 0.0)
    assert (path - lagging)[45] / speed > 0.004
    assert abs(path - places)[45] / speed < 0.003 and abs(path - turns)[45] / speed < 0.006
    assert (
        (places - path).max() < 0.0015
        and (turns - path).max() < 0.0075
        and places[-1] == pytest.approx(speed, abs=1e-5)
    )


@pytest.mark.parametrize("noise", [2e-4, 1e-3, 1e-2])
def test_catching_up_adds_no_jitter_at_rest(noise):
    path = np.random.default_rng(0).normal(0.0, noise, 1000)
    assert (caught_up(path).std(axis=1) < 1.03 * caught_up(path, 0.0).std(axis=1)).all()
