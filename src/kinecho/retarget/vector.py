"""AnyTeleop's vector method (arXiv 2307.04577, eq. 1). Within the joint limits, minimise

    sum_i |alpha v_i - r_i(q)|^2 + beta |q - q'|^2

where v_i runs from the human wrist to a fingertip, r_i is the robot's matching vector, and q' is the previous answer.
Both are taken in their own palm's frame, so the keypoints may come in any frame.
"""

from kinecho.base.arrays import Array
from kinecho.human.hand import TIPS, WRIST, finger_lengths, palm_rotation
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Vector
from kinecho.robots.hands import Hand

BETA_M2 = 2e-4


class VectorRetargeter:
    STATE = ("q",)

    def __init__(self, hand: Hand, alpha: float | None = None, beta: float = BETA_M2) -> None:
        """By default, `alpha` is the length of the robot's fingers over that of the person's."""
        self._hand, self._alpha = hand, alpha
        self._tips = list(TIPS[: len(hand.tips)])
        self._problem = Problem(hand.model, [Vector(tip, origin=hand.palm) for tip in hand.tips], hand.joints)
        self._problem.posture_weights[:] = beta
        self.joints = self._problem.joints
        self.q = hand.model.q0.copy()

    def reset(self, q: Array) -> None:
        self.q[self._problem.slots] = q

    def update(self, keypoints: Array) -> Array:
        hand, problem = self._hand, self._problem
        alpha = self._alpha or hand.lengths[1:].sum() / finger_lengths(keypoints)[1 : len(self._tips)].sum()
        R_base_tracker = hand.R_base_palm @ palm_rotation(keypoints, hand.side).T
        problem.targets[:, :3] = alpha * (keypoints[self._tips] - keypoints[WRIST]) @ R_base_tracker.T
        problem.posture[:] = self.q[problem.slots]
        problem.solve(self.q, 20, 1e-4)
        return self.q[problem.slots]
