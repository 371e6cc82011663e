"""How each part of the body sits in the frame of the joint that turns it.

The trunk and the head are read from the skeleton alone wherever it allows, so that an excerpt agrees with its whole
clip. A zero pose may be no body at all, and then the trunk is upright when the person stands tall. The motion also
tells the rest: a foot is flat when it bears weight, and a hinge shows when it bends.
"""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.body.anatomy import between, leftward
from kinecho.human.body.feet import find_feet
from kinecho.human.body.fingers import Palm
from kinecho.human.body.skeleton import Glimpse, Mount, Skeleton
from kinecho.human.body.skeleton_map import ARM, LEG
from kinecho.human.samples import SIDES, Side
from kinecho.spatial.vectors import across, cross, dot, local, norm, ramp, unit, upright

LIMBS = (("thigh", "shin", LEG, 1.0), ("upper_arm", "forearm", ARM, -1.0))
"""The two segments, their joints, and which way the hinge turns about y."""
_SQUARE_SIDEWAYS = np.cos(np.radians(8.0))
_SQUARE_UPWARD = np.cos(np.radians(22.0))
"""A mount whose y and z are this near two of its joint's own axes is taken to lie along them."""


def bend_share(sine: Array, cosine: Array) -> Array:
    """Return how far a limb's plane can be trusted for its hinge: not at all when it is nearly straight or folded."""
    return ramp(np.arctan2(sine, cosine), np.radians(15.0), np.radians(50.0)) * ramp(sine, 0.03, 0.15)


def find_mounts(
    skeleton: Skeleton, parts: dict[str, int], palms: dict[Side, Palm], seen: Glimpse, notes: list[str]
) -> dict[str, Mount]:
    """Return a mount for the pelvis, chest and head, and for each thigh, foot, upper arm and hand."""
    # The zero pose joins the frames as the last one, with a say only where it is a body and the motion is silent.
    p = np.concatenate([seen.p, seen.rest[None]])
    R = np.concatenate([seen.R, np.broadcast_to(np.eye(3), (1, *seen.R.shape[1:]))])
    hips = between(p, parts, "hip")
    knees = between(p, parts, "knee")
    hip_line = leftward(p, parts, "hip")
    shoulder_line = leftward(p, parts, "shoulder")
    trunk = unit(between(p, parts, "shoulder") - hips)
    thighs = unit(hips - knees)
    shins = unit(knees - between(p, parts, "ankle"))
    slouch = 3.0 - dot(trunk, thighs) - dot(thighs, shins) - dot(hip_line, shoulder_line) + dot(trunk, hip_line) ** 2
    rest_is_body = bool(slouch[-1] < 0.15)
    tall = np.exp(-slouch / 0.08) + 1e-6
    tall[-1] = 0.0

    def mount(joint: int, z: Array, y: Array) -> Mount:
        if rest_is_body:
            return Mount(joint, upright(z[-1], y[-1]))
        return Mount(joint, _squared(upright(tall @ local(R[:, joint], z), tall @ local(R[:, joint], y))))

    # A skeleton's hips often stand ahead of its spine, so at rest the whole body's line is nearer upright.
    standing = unit(between(p, parts, "shoulder") - between(p, parts, "ankle")) if rest_is_body else trunk

    # The joint that the arms hang from may be the neck, and then it turns with the head.
    holders = [parts["chest"], skeleton.fork(parts["left_shoulder"], parts["right_shoulder"])]
    steadiness = [float(norm(local(R[:-1, joint], shoulder_line[:-1]).mean(axis=0))) for joint in holders]
    chest = holders[1] if steadiness[1] > steadiness[0] + 1e-4 else holders[0]
    mounts = {
        "pelvis": mount(parts["pelvis"], across(standing, hip_line), hip_line),
        "chest": mount(chest, trunk, shoulder_line),
    }
    if skeleton.has_upright_trunk:
        mounts = {part: Mount(parts[part], np.eye(3)) for part in mounts}
        chest = parts["chest"]
    R_world_chest = R[:, chest] @ mounts["chest"].R_joint_part
    mounts["head"] = mount(skeleton.mover(parts.get("head", chest)), standing, R_world_chest[..., 1])
    R_world_pelvis = R[:, parts["pelvis"]] @ mounts["pelvis"].R_joint_part
    evenly = np.append(np.ones(len(p) - 1), 0.0)

    knee_axes = {}
    for side in SIDES:
        hinges = []
        unbent = []
        for (name, _, limb, sign), R_world_base in zip(LIMBS, (R_world_pelvis, R_world_chest), strict=True):
            top, middle, end = (parts[f"{side}_{part}"] for part in limb)
            upper = unit(p[:, middle] - p[:, top])
            lower = unit(p[:, end] - p[:, middle])
            normal = sign * cross(upper, lower)
            joint = skeleton.parents[middle]
            shares = evenly * bend_share(norm(normal), dot(upper, lower))
            unbent.append(swung(R_world_base, upper))
            guess = 0.01 * unbent[-1]
            toe = parts.get(f"{side}_toe")
            if limb is LEG and toe is not None:  # A knee tends to point as its foot does.
                guess += 0.01 * unit(cross(p[:, toe] - p[:, end], lower))
            y = shares[:, None] * unit(normal) + evenly[:, None] * guess
            z = evenly @ local(R[:, joint], -upper)
            mounts[f"{side}_{name}"] = Mount(joint, upright(z, local(R[:, joint], y).sum(axis=0)))
            hinges.append(R[:, joint] @ mounts[f"{side}_{name}"].R_joint_part[:, 1])
        knee_axes[side] = hinges[0][:-1]
        y_usual = evenly @ local(R[:, palms[side].joint], hinges[1])
        y_rest = unbent[1][-1] if rest_is_body else None
        mounts[f"{side}_hand"] = _hand(palms[side], y_usual, y_rest)
    return mounts | find_feet(skeleton, parts, seen, knee_axes, rest_is_body, notes)


def _squared(R_joint_part: Array) -> Array:
    """Return the mount along its joint's own axes if it is close to that, as in rigs whose joints follow the bones."""
    _, sideways, upward = np.abs(R_joint_part).max(axis=0)
    if sideways < _SQUARE_SIDEWAYS or upward < _SQUARE_UPWARD:
        return R_joint_part
    return upright(R_joint_part[:, 2].round(), R_joint_part[:, 1].round())


def swung(R_world_base: Array, direction: Array) -> Array:
    """Return where the base's y axis goes when a hanging limb swings to `direction` without twisting."""
    y = R_world_base[..., 1]
    down = -R_world_base[..., 2]
    return y - (dot(y, direction) / np.maximum(1.0 + dot(down, direction), 0.2))[:, None] * (down + direction)


def _hand(palm: Palm, y_usual: Array, y_rest: Array | None) -> Mount:
    z = -unit(palm.knuckle)
    y = y_usual if y_rest is None else y_rest  # Bodies rest with palms down in a T, and inward when the arms hang.
    if palm.thumbward is not None:
        y_thumb = cross(z, palm.thumbward)
        if palm.from_knuckles or y_rest is None or dot(y_thumb, y_rest) < 0.5:
            y = y_thumb
    return Mount(palm.joint, upright(z, y))
