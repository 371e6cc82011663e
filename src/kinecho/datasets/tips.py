"""Tip poses and gripper openings, from rows of joints.

A pose is nine numbers: xyz, then the first two rows of its rotation matrix. Unlike a quaternion, a rotation vector or
Euler angles, that form never jumps, and it is the one that GR00T calls `XYZ_ROT6D`.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from kinecho.base.arrays import Array
from kinecho.datasets.naming import lerobot_names
from kinecho.datasets.rig_kinematics import RigKinematics

POSE_AXES = ("x", "y", "z", "r11", "r12", "r13", "r21", "r22", "r23")
_PARTS = ("left", "right", "head")


class SpanKind(Enum):
    """What a stretch of a row holds."""

    POSE = auto()
    OPENING = auto()
    FINGERS = auto()


@dataclass(frozen=True, slots=True)
class TipSpan:
    """Where one tip's pose, one gripper's opening or one hand's joints lie in a row."""

    part: str
    """The robot's `left`, `right` or `head`."""
    kind: SpanKind
    names: list[str]
    start: int

    @property
    def stop(self) -> int:
        """One past its last number."""
        return self.start + len(self.names)


def tip_spans(kinematics: RigKinematics) -> list[TipSpan]:
    """Return the layout of a row: for each part, its tip's pose, and then its gripper's opening or its fingers."""
    spans = list[TipSpan]()

    def add(part: str, kind: SpanKind, names: list[str]) -> None:
        spans.append(TipSpan(part, kind, names, start=spans[-1].stop if spans else 0))

    for part in _PARTS:
        if part in kinematics.tips:
            add(part, SpanKind.POSE, [f"{part}.{axis}" for axis in POSE_AXES])
        if part in kinematics.grippers:
            add(part, SpanKind.OPENING, [f"{part}.gripper_opening"])
        if part in kinematics.fingers:
            add(part, SpanKind.FINGERS, lerobot_names(kinematics.fingers[part]))
    return spans


def tip_rows(kinematics: RigKinematics, q: Array) -> Array:
    """Return `T_world_tip`, the openings and the fingers for rows of the rig's joints, laid out as by `tip_spans`."""
    model = kinematics.model
    links = list(kinematics.tips.values())
    poses = np.array([model.link_poses(row, links) for row in q])
    blocks = []
    for span in tip_spans(kinematics):
        match span.kind:
            case SpanKind.POSE:
                T_world_tip = poses[:, links.index(kinematics.tips[span.part])]
                blocks.append(pose_rows(T_world_tip[:, :, 3], T_world_tip[:, :, :3]))
            case SpanKind.OPENING:
                gripper = kinematics.grippers[span.part]
                blocks.append(gripper.opening(q[:, model.joint(gripper.joint).slot]))
            case SpanKind.FINGERS:
                blocks.append(q[:, [model.joint(joint).slot for joint in kinematics.fingers[span.part]]])
    return np.column_stack(blocks)


def relative_tip_rows(spans: list[TipSpan], state: Array, action: Array) -> Array:
    """Return each commanded pose in the frame of the measured one, `inverse(T_state) @ T_action`. The rest stays."""
    relative = action.copy()
    for span in spans:
        if span.kind is SpanKind.POSE:
            p_world_state, R_world_state = _unflat(state[:, span.start : span.stop])
            p_world_action, R_world_action = _unflat(action[:, span.start : span.stop])
            R_state_world = R_world_state.transpose(0, 2, 1)
            p_state_action = np.einsum("nij,nj->ni", R_state_world, p_world_action - p_world_state)
            relative[:, span.start : span.stop] = pose_rows(p_state_action, R_state_world @ R_world_action)
    return relative


def pose_rows(xyz: Array, R: Array) -> Array:
    """Return positions and rotation matrices as rows of `POSE_AXES`."""
    return np.hstack([xyz, R[:, 0], R[:, 1]])


def _unflat(poses: Array) -> tuple[Array, Array]:
    xyz, first, second = np.hsplit(poses, 3)
    return xyz, np.stack([first, second, np.cross(first, second)], axis=1)
