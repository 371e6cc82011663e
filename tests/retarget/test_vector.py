import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from kinecho.human.samples import SIDES
from kinecho.retarget.vector import VectorRetargeter
from support.bench import load_rig
from support.oracles import MujocoRobot
from support.recordings import hand_keypoints


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("curl", [0.1, 0.4, 0.8])
def test_the_answer_is_the_minimum_that_scipy_finds_in_any_frame(tmp_path, side, curl):
    hand, keypoints, alpha, beta = load_rig().hands[side], hand_keypoints(curl, side), 0.85, 1e-4
    (tmp_path / "hand.xml").write_text(hand.model.description.xml)
    oracle, previous = MujocoRobot(tmp_path / "hand.xml"), np.full(6, 0.4)
    wanted = alpha * keypoints[4::4] @ hand.R_base_palm.T

    def cost(q):
        values = dict(zip(hand.joints, q, strict=True))
        oracle.place(values | {name: rule.gain * values[rule.source] for name, rule in hand.model.mimics.items()})
        return np.sum((wanted - [oracle.pose(tip)[:, 3] for tip in hand.tips]) ** 2) + beta * np.sum(
            (q - previous) ** 2
        )

    bounds = [(joint.lower, joint.upper) for joint in hand.model.joints.values()]
    expected = minimize(lambda q: 1e3 * cost(q), previous, bounds=bounds, tol=1e-12)
    retargeter = VectorRetargeter(hand, alpha, beta)
    retargeter.reset(previous)
    found = retargeter.update(Rotation.from_rotvec([1, -2, 0.5]).apply(keypoints) + np.array([3, 1, 2]))
    np.testing.assert_allclose(found, expected.x, atol=2e-3)  # The solve stops at steps under 1e-4.
    assert Rotation.from_matrix(hand.R_base_palm).magnitude() < 0.05  # The vendor's root frame is its palm's.
