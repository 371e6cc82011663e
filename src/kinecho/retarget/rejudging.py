"""Judging a motion that carries no verdict: one from Python, from an earlier release, or changed since."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinecho.kinematics.model import Model
from kinecho.retarget.arm.position_first import FULL_POSE_JOINTS
from kinecho.retarget.arm.quality import arm_quality
from kinecho.retarget.body.floating_humanoid import FloatingHumanoid
from kinecho.retarget.body.quality import carried_body_quality
from kinecho.retarget.carried import MotionKind, carried_hand, carried_humanoid, carried_robot, kind_of
from kinecho.retarget.hand.quality import hand_quality
from kinecho.retarget.motion import Motion
from kinecho.retarget.review import Review
from kinecho.retarget.wrists import METHOD as WRIST_METHOD
from kinecho.retarget.wrists import wrists_review
from kinecho.robots.arm.recognise import arm_end, mounted

_Judge = Callable[[Motion], Review | None]


class Rejudge:
    """Judges motions from what they carry. It keeps the last robot, since a folder's motions mostly share one."""

    def __init__(self, robot: Model | None = None) -> None:
        """`robot` takes the place of the one that a motion carries."""
        self._robot = robot
        self._last: tuple[dict[str, str], _Judge] | None = None

    def review(self, motion: Motion, path: Path) -> Review | None:
        """Return None for a motion that carries nothing to be judged against. `path` is its file, for errors."""
        texts = {key: text for key, text in motion.texts.items() if key != "review"}
        if self._last is None or self._last[0] != texts:
            model = self._robot or carried_robot(motion, path)
            self._last = texts, _JUDGES[kind_of(motion, model)](motion, model, path)
        return self._last[1](motion)


def _arm_judge(first: Motion, model: Model, path: Path) -> _Judge:
    model = mounted(model)
    tip = first.texts.get("tip") or arm_end(model)

    def judge(motion: Motion) -> Review | None:
        if motion.targets is None or not np.isfinite(motion.targets).all(axis=1).any():
            return None
        return arm_quality(model, tip, motion, turns=len(motion.joint_names) >= FULL_POSE_JOINTS).review

    return judge


def _humanoid_judge(first: Motion, model: Model, path: Path) -> _Judge:
    if first.texts.get("method") == WRIST_METHOD:  # Its hands' targets are not stored, and its legs follow nobody.
        return lambda motion: None
    floating = FloatingHumanoid(carried_humanoid(first, model, path))
    return lambda motion: carried_body_quality(floating, motion).review


def _hand_judge(first: Motion, model: Model, path: Path) -> _Judge:
    if first.texts.get("method") == WRIST_METHOD:
        return wrists_review
    hand = carried_hand(first, model, path)

    def judge(motion: Motion) -> Review | None:
        if motion.keypoints is None:
            return None
        q = np.tile(model.q0, (len(motion.t), 1))
        q[:, [model.joint(name).slot for name in motion.joint_names]] = motion.q
        return hand_quality(hand, replace(motion, q=q)).review

    return judge


_JUDGES: dict[MotionKind, Callable[[Motion, Model, Path], _Judge]] = {
    "arm": _arm_judge,
    "humanoid": _humanoid_judge,
    "hand": _hand_judge,
}
