"""A rig's hands and grippers, as the inputs that steer them need to know them."""

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.human.hand.grip import opening_keypoints
from kinecho.human.samples import Side
from kinecho.retarget.hand.method import settle
from kinecho.rig.config import follows_input
from kinecho.rig.rig import Rig
from kinecho.rig.solvers import robot_palm
from kinecho.rig.top_grasp import home_grasp, joint_origins
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3

_GRIPS = 11
_HOLDING = 4
"""Which of those grips holds a small object."""


def build_tool(rig: Rig, side: Side) -> Tool:
    """Measure one side's arm, and try out its fingers."""
    fingers, grips = _grips(rig, side)
    layout = rig.task_layout
    has_arm = side in rig.tips
    return Tool(
        model=rig.assembly.model,
        home=rig.home,
        tip=rig.tips[side].link if has_arm else None,
        p_tip_grasp=_grasp_point(rig, side, fingers, grips[_HOLDING]) if has_arm else rot.ZERO,
        reach_m=_reach_m(rig, side) if has_arm else 0.0,
        table_m=layout.table_xyz[2] if layout and layout.furniture else 0.0,
        goal=layout.goal.xyz if layout and layout.goal and layout.goal.frame is None else None,
        fingers=fingers,
        grips=grips,
    )


def _grips(rig: Rig, side: Side) -> tuple[Indices, Array]:
    """Return the joints that the grip moves, and what the rig's own hand method makes of each grip."""
    keys = rig.config.sides[side].hand
    if keys is None or not follows_input(keys):
        return rig.indices(()), np.zeros((_GRIPS, 0))
    method = rig.hand_method(side)(rig.hand_setup(side, side))
    rows = [np.array(settle(method, opening_keypoints(side, opening))) for opening in np.linspace(1.0, 0.0, _GRIPS)]
    return rig.indices([f"{keys.robot}/{joint}" for joint in method.joints]), np.array(rows)


def _grasp_point(rig: Rig, side: Side, fingers: Indices, holding: Array) -> Vec3:
    """Between a gripper's pads, or between a hand's thumb and the two fingers that face it. In the tip's frame."""
    model = rig.assembly.model
    T_tip_world = model.pose(rig.home, rig.tips[side].link).inverse()
    if side in rig.grippers:
        return (T_tip_world @ home_grasp(rig, side, 1.0 - _HOLDING / (_GRIPS - 1))).xyz
    keys = rig.config.sides[side].hand
    if keys is None or not len(fingers):
        return (robot_palm(rig, side) or Pose()).xyz
    q = rig.home.copy()
    q[fingers] = holding
    hand = rig.hands[side]
    q_hand = hand.model.q0.copy()
    for name in hand.joints:
        q_hand[hand.model.joint(name).slot] = q[model.joint(f"{keys.robot}/{name}").slot]
    thumb, *facing = hand.model.link_poses(q_hand, hand.tips[:3])[:, :, 3]
    p_base_grasp = rot.vec3((thumb + np.mean(facing, axis=0)) / 2)
    return (T_tip_world @ model.pose(q, f"{keys.robot}/world") @ Pose(p_base_grasp)).xyz


def _reach_m(rig: Rig, side: Side) -> float:
    tip = rig.assembly.model.pose(rig.home, rig.tips[side].link)
    points = np.vstack([joint_origins(rig, side), tip.xyz])
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
