"""The kernels that aim and hold a foot. `style` is a `STYLE` of `frame_steps.py`.

Each foot is held by the lowest corner of its sole, at the place where that corner was a frame before. So a planted
foot can roll and pivot, but not slide. The hold weakens as the foot lifts, until the leg just follows the person's.
A corner's height is counted from the plane of the ground under that foot.
"""

import math
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import kernel
from kinecho.kinematics.kernels import cross, dot, quaternion_rows
from kinecho.retarget.body.contacts import ANCHOR_X, ANCHORED, GRIP, GROUND, ON_TOE, PLANTED, SLOPE_X, SLOPE_Y
from kinecho.retarget.body.person import ANKLE, FOOT_TURN, HIP, PELVIS, PELVIS_TURN

FOOT = np.dtype(
    [
        ("corners", "f8", (4, 3)),  # In the foot's node, front ones first.
        ("radius", "f8"),  # If the corners are the centres of balls.
        ("from_ankle", "f8", (4, 3)),  # The same, from the ankle of a flat foot.
        ("stance", "f8", (3,)),  # The standing ankle: from between the hips in x and y, and from the floor in z.
        ("placed", "f8", (4, 3)),  # The rest is state: the corners in the last frame,
        ("source", "f8", (2, 4, 3)),  # where the motion being followed had them then and has them now,
        ("pivot", "i8"),  # the one that was held,
        ("height", "f8"),  # the height that was asked for,
        ("planted", "f8"),  # and how surely it was planted.
    ],
    align=True,
)
"""One foot. Episodes store this layout."""
TICK_S = 1 / 30
"""Weights on a change from one frame to the next are stated for this step."""
_PIN_WEIGHT = 1e5
"""In 1/m^2, the weight of the hold on a planted foot. A limb's direction has a weight of about one."""
_PIVOT_BIAS_M = 0.003
"""Corners that are within about this of each other count as equally low."""
_LIGHTEST = 3.0
"""In 1/m, the most force with which a lifted foot is held. Beyond it the hold gives, and spares the posture."""
_FIRMEST = 300.0
"""What a planted foot adds to that."""
_FLAT_WEIGHT = 2.5
"""Of a planted foot's orientation."""
_FREE_WEIGHT = 0.2
"""Of a lifted one's."""
_LANDED = 0.8
"""In a strict style, a foot heads for the person's footprint until it is this surely planted."""
_ANCHORING = 8.0
"""A foot that must land in a given place is held this many times more firmly on its way there."""
_FLATTEN = 0.5
"""A planted foot tilts up to this much less than the person's, whose heel a capture often leaves raised."""


@kernel
def turned(pose: Array, x: float, y: float, z: float, i: int) -> float:
    """Return coordinate `i` of `R_pose (x, y, z)`."""
    return float(pose[i, 0] * x + pose[i, 1] * y + pose[i, 2] * z)


@kernel
def ground_at(contact: Array, x: float, y: float) -> float:
    """Return the height of a foot's ground at a place."""
    return float(contact[GROUND] + contact[SLOPE_X] * x + contact[SLOPE_Y] * y)


@kernel
def place_corners(pose: Array, foot: Any, contact: Array, placed: Array) -> None:
    """Write where the sole's corners touch: `pose @ corner`, less the radius and the ground in z."""
    for corner in range(4):
        x, y, z = foot.corners[corner, 0], foot.corners[corner, 1], foot.corners[corner, 2]
        for i in range(3):
            placed[corner, i] = pose[i, 3] + turned(pose, x, y, z, i)
        placed[corner, 2] -= foot.radius + ground_at(contact, placed[corner, 0], placed[corner, 1])


@kernel
def quaternion(R: Array) -> tuple[float, float, float, float]:
    """Return a rotation matrix's wxyz, found by way of its largest part. It is not of unit length."""
    if R[0, 0] + R[1, 1] + R[2, 2] > 0.0:
        return 1.0 + R[0, 0] + R[1, 1] + R[2, 2], R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1]
    if R[0, 0] >= R[1, 1] and R[0, 0] >= R[2, 2]:
        return R[2, 1] - R[1, 2], 1.0 + R[0, 0] - R[1, 1] - R[2, 2], R[0, 1] + R[1, 0], R[0, 2] + R[2, 0]
    if R[1, 1] >= R[2, 2]:
        return R[0, 2] - R[2, 0], R[0, 1] + R[1, 0], 1.0 - R[0, 0] + R[1, 1] - R[2, 2], R[1, 2] + R[2, 1]
    return R[1, 0] - R[0, 1], R[0, 2] + R[2, 0], R[1, 2] + R[2, 1], 1.0 - R[0, 0] - R[1, 1] + R[2, 2]


@kernel
def aim_foot(term: Any, foot: Any, style: Any, side: int, points: Array, turns: Array, contact: Array) -> None:
    """Set a foot's orientation, and note where the person's motion puts the corners of the robot's sole.

    The orientation is the person's, with its tilt from the ground less by `grip * min(tilt, _FLATTEN)`.
    ankle = stride_m * (pelvis + ankle - hip) + R_pelvis stance,    where the points are the person's, in legs
    """
    R = turns[FOOT_TURN[side]]
    w, x, y, z = quaternion(R)
    length = math.sqrt(1.0 + contact[SLOPE_X] ** 2 + contact[SLOPE_Y] ** 2)
    normal = -contact[SLOPE_X] / length, -contact[SLOPE_Y] / length, 1.0 / length
    up = R[0, 2], R[1, 2], R[2, 2]
    axis = cross(up, normal)
    sine = max(math.sqrt(dot(axis, axis)), 1e-9)
    tilt = math.atan2(sine, dot(up, normal))
    half = 0.5 * contact[GRIP] * tilt / (1.0 + (tilt / _FLATTEN) ** 8) ** 0.125  # The lesser of the two, rounded off.
    c = math.cos(half)  # (c, u, v, k) is the quaternion that tilts the foot back toward flat.
    u = math.sin(half) * axis[0] / sine
    v = math.sin(half) * axis[1] / sine
    k = math.sin(half) * axis[2] / sine
    term.target[0] = c * w - u * x - v * y - k * z
    term.target[1] = c * x + u * w + v * z - k * y
    term.target[2] = c * y + v * w - u * z + k * x
    term.target[3] = c * z + u * y - v * x + k * w
    term.weight = _FREE_WEIGHT + contact[GRIP] * (_FLAT_WEIGHT - _FREE_WEIGHT)
    rows = quaternion_rows(term.target[0], term.target[1], term.target[2], term.target[3])
    for i in range(3):
        ankle = style.stride_m * (points[PELVIS, i] + points[ANKLE[side], i] - points[HIP[side], i])
        ankle += turned(turns[PELVIS_TURN], foot.stance[0], foot.stance[1], 0.0, i)
        if contact[ANCHORED] and i < 2:
            ankle = contact[ANCHOR_X + i]
        for corner in range(4):
            offset = foot.from_ankle[corner]
            foot.source[1, corner, i] = ankle + dot(rows[i], (offset[0], offset[1], offset[2]))
    for corner in range(4):
        source = foot.source[1, corner]
        source[2] -= ground_at(contact, source[0], source[1])


@kernel
def hold_foot(term: Any, foot: Any, style: Any, contact: Array, height: float, dt: float) -> None:
    """Choose the point of the sole that is held, and set its target and weight. `height` is for the lowest corner.

    share = (1 - planted^4) / 4 for each corner, and planted^4 more for the pivot
    target_xy = sum(share * (placed + (1 - planted) * (source_now - source_before)))
    weight = swing_weight * (1 + (grip / (1 - grip))^2),    up to _PIN_WEIGHT

    So the hold moves to the sole's middle as the foot lifts. At a corner, it would rock the foot.
    """
    before = foot.source[0]
    now = foot.source[1]
    lowest = math.inf
    source_lowest = math.inf
    for corner in range(4):
        if not style.started:
            for i in range(3):
                foot.placed[corner, i] = before[corner, i] = now[corner, i]
        lowest = min(lowest, foot.placed[corner, 2])
        source_lowest = min(source_lowest, now[corner, 2])

    last_pivot = foot.pivot
    best = math.inf
    for corner in range(4):  # Of corners about as low, take the one that the source stands on, or else holds still.
        favour = contact[ON_TOE] if corner < 2 else -contact[ON_TOE]
        if corner == last_pivot:
            favour += 0.5
        z = foot.placed[corner, 2] + min(now[corner, 2] - source_lowest, 3.0 * _PIVOT_BIAS_M)
        z -= _PIVOT_BIAS_M * favour
        if z < best:
            foot.pivot = corner
            best = z

    planted = contact[PLANTED]
    is_landing = (style.strict or contact[ANCHORED]) and foot.planted < _LANDED
    spread = (1.0 - planted**4) / 4.0
    for i in range(3):
        term.frame[i, 3] = term.target[i] = 0.0
    for corner in range(4):
        share = spread + planted**4 if corner == foot.pivot else spread
        for i in range(3):
            term.frame[i, 3] += share * foot.corners[corner, i]
        for i in range(2):
            carried = foot.placed[corner, i] + (1.0 - planted) * (now[corner, i] - before[corner, i])
            term.target[i] += share * (now[corner, i] if is_landing else carried)
        term.target[2] += spread * (now[corner, 2] - source_lowest)
    lag = max(1.0 - dt / TICK_S, 0.0) if style.started and not style.strict else 0.0
    term.target[2] += foot.radius + height + lag * (lowest - foot.height)
    term.target[2] += ground_at(contact, term.target[0], term.target[1])
    firmer = _ANCHORING if contact[ANCHORED] else 1.0
    odds = contact[GRIP] / max(1.0 - contact[GRIP], 1e-6)
    term.weight = min(firmer * style.swing_weight * (1.0 + odds * odds) * TICK_S / min(dt, TICK_S), _PIN_WEIGHT)
    term.huber = math.inf if style.strict else (firmer * _LIGHTEST + _FIRMEST * planted**16) / term.weight
