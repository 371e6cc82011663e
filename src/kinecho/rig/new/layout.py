"""Where a file's robot stands in the rig's world, and where each of its arms works."""

import math
from dataclasses import dataclass

import numpy as np

from kinecho.human.samples import Side
from kinecho.kinematics.model import Model
from kinecho.rig.new.findings import Findings, Limb
from kinecho.rig.new.home import Workplace
from kinecho.robots.arm.sides import base, facing, operator_heading, swivels
from kinecho.robots.arm.surroundings import find_surroundings
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_SHOULDER_HEIGHT = 0.7
"""An arm that is mounted on its side is raised until its shoulder is this share of its reach above the floor."""
_SPREAD_RAD = 0.35
"""Two arms that hang from one torso reach outward by this much, to have room between them."""
_BETWEEN_TIPS_M = 0.25
"""Arms that face each other stay this far apart at home."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """Places are in the rig's world, where the operator faces +x and the floor is at z = 0."""

    T_world_file: Pose
    workplaces: dict[Side, Workplace]
    notes: list[str]


def lay_out(found: Findings) -> Layout:
    """Turn the robot to face as the operator does, and stand it on the floor."""
    model = found.model
    arms = {side: limb.arm for side, limb in found.limbs.items()}
    around = find_surroundings(model, [joint for arm in arms.values() for joint in arm.joints])
    heading = operator_heading(model, arms)
    height_m = -around.ground_m
    notes = []
    if heading:
        notes.append(f"You face {_axis_name(heading)} in its file, so it is turned to make that forward.")
    if around.ground:
        notes.append(f"It stands on the file's {around.ground!r}, whose top is put at z = 0.")
    else:
        on_side = [limb for limb in found.limbs.values() if not swivels(model, limb.arm)]
        shoulders_m = [_SHOULDER_HEIGHT * _reach_m(model, limb) - base(model, limb.arm)[2] for limb in on_side]
        height_m = max([height_m, *shoulders_m])
        if height_m:
            notes.append(f"It is raised by {height_m:.2f} m, to be above the floor. Put in the real height.")
    T_world_file = Pose((0.0, 0.0, height_m), rot.from_rpy((0.0, 0.0, -heading)))

    workplaces = {side: _workplace(found, side, T_world_file) for side in found.limbs}
    return Layout(T_world_file=T_world_file, workplaces=workplaces, notes=notes)


def _workplace(found: Findings, side: Side, T_world_file: Pose) -> Workplace:
    model = found.model
    limb = found.limbs[side]
    others = [other for other in found.limbs.values() if other is not limb]
    own_way = facing(model, limb.arm) if others else None
    farthest_m = math.inf
    ahead = np.eye(3)[0]
    if others and not swivels(model, limb.arm):
        ahead = np.array([math.cos(_SPREAD_RAD), math.sin(_SPREAD_RAD if side == "left" else -_SPREAD_RAD), 0.0])
    elif own_way is not None:
        ahead = np.array(rot.rotate(T_world_file.wxyz, rot.vec3(own_way)))
        between = base(model, others[0].arm) - base(model, limb.arm)
        if between @ own_way > 0.7 * np.linalg.norm(between):
            farthest_m = float(between @ own_way - _BETWEEN_TIPS_M) / 2.0
    return Workplace(
        ahead=ahead,
        farthest_m=farthest_m,
        R_tip_tool=limb.tool.T_link_tool[:3, :3],
        hangs=not swivels(model, limb.arm),
        is_hand=limb.hand is not None,
    )


def _reach_m(model: Model, limb: Limb) -> float:
    nodes = [node for node in model.nodes_to(limb.tool.link) if model.node_joints[node] in limb.arm.joints]
    tip = model.link_poses(model.q0, [limb.tool.link])[0] @ limb.tool.T_link_tool[:, 3]
    origins = np.vstack([model.node_poses(model.q0)[nodes, :, 3], tip])
    return float(np.linalg.norm(np.diff(origins, axis=0), axis=1).sum())


def _axis_name(heading: float) -> str:
    quarters = heading / (math.pi / 2.0)
    if quarters == round(quarters):
        return ("+x", "+y", "-x", "-y")[round(quarters) % 4]
    return f"{math.degrees(heading):.0f} degrees from +x"
