"""Joint centres from markers on the skin, labelled as in Plug-in Gait or in the CMU database."""

from collections.abc import Collection, Mapping

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.body.positions import elbow_axes, knee_axes, trunk_turn
from kinecho.human.samples import SIDES
from kinecho.spatial.vectors import cross, norm, unit, upright

_SIDED = {
    "front_waist": "{}ASI {}ASIS {}FWT {}IAS",
    "back_waist": "{}PSI {}PSIS {}BWT {}IPS SACR VSAC VSACRAL",
    "knee": "{}KNE {}KNEE {}FLE",
    "ankle": "{}ANK {}ANKLE {}FAL",
    "shoulder": "{}SHO {}SHOULDER {}ACR {}CAJ {}SAJ",
    "elbow": "{}ELB {}ELBOW {}HLE",
    "inner_wrist": "{}WRA {}IWR {}RSP {}WRIST {}WRI {}WRB",
    "outer_wrist": "{}WRB {}OWR {}USP {}UHE {}WRIST {}WRI {}WRA",
    "toe": "{}TOE {}FM2 {}FM1",
    "hand": "{}FIN {}HM2",
    "forehead": "{}FHD",
    "back_head": "{}BHD",
}
LABELS = {f"{s}_{name}": labels.replace("{}", s[0].upper()).split() for s in SIDES for name, labels in _SIDED.items()}
"""Each marker's usual labels, the likeliest first."""
NEEDED_MARKERS = [name for name in LABELS if not name.endswith(("toe", "hand", "head"))]
_INSETS_M = {"knee": 0.06, "ankle": 0.042, "elbow": 0.042}
"""From a marker on the outside of an adult's joint to its centre."""
_SHOULDER_DROP = 0.14
"""From the acromion to the joint, as a share of the distance between the two markers."""


def find_markers(labels: Collection[str]) -> dict[str, str]:
    """Return the label of each marker that is there. Labels are in capitals, with no subject's prefix."""
    found = {name: [label for label in usual if label in labels] for name, usual in LABELS.items()}
    return {name: present[0] for name, present in found.items() if present}


def joint_centres(markers: Mapping[str, Array]) -> dict[str, Array]:
    """Return points, keyed as by `find_points`, from (frames, 3) markers in metres."""
    points = _hips(markers)
    for side in SIDES:
        for part in ("knee", "ankle", "toe", "shoulder", "elbow", "hand"):
            if f"{side}_{part}" in markers:
                points[f"{side}_{part}"] = markers[f"{side}_{part}"]
        inner, outer = (markers[f"{side}_{edge}_wrist"] for edge in ("inner", "outer"))
        points[f"{side}_wrist"] = (inner + outer) / 2.0
        if (inner != outer).any():
            points[f"{side}_thumb1"] = inner
    width_m = np.median(norm(markers["left_shoulder"] - markers["right_shoulder"]))
    drop = _SHOULDER_DROP * width_m * trunk_turn(points, "shoulder")[..., 2]
    for side, outward in zip(SIDES, (1.0, -1.0), strict=True):
        points[f"{side}_shoulder"] = markers[f"{side}_shoulder"] - drop
        for _ in range(2):  # The hinges are found from the centres, and the centres from the hinges.
            knee = knee_axes(points, side)
            for part, axes in (("knee", knee), ("ankle", knee), ("elbow", elbow_axes(points, side))):
                points[f"{side}_{part}"] = markers[f"{side}_{part}"] - outward * _INSETS_M[part] * axes
    if all(f"{side}_{part}" in markers for side in SIDES for part in ("forehead", "back_head")):
        for side in SIDES:
            points[f"{side}_ear"] = (markers[f"{side}_forehead"] + markers[f"{side}_back_head"]) / 2.0
        points["nose"] = (markers["left_forehead"] + markers["right_forehead"]) / 2.0
    return points


def _hips(markers: Mapping[str, Array]) -> dict[str, Array]:
    """Place the hips by the regression of Harrington and others (2007), on the pelvis's width and depth."""
    front, back = ((markers[f"left_{end}_waist"] + markers[f"right_{end}_waist"]) / 2.0 for end in ("front", "back"))
    line = markers["left_front_waist"] - markers["right_front_waist"]
    width_m = np.median(norm(line))
    depth_m = np.median(norm(front - back))
    R = upright(unit(cross(front - back, line)), line)
    between = front + R @ np.array([-0.24 * depth_m - 0.0099, 0.0, -0.30 * width_m - 0.0109])
    leftward = (0.33 * width_m + 0.0073) * R[..., 1]
    return {"left_hip": between + leftward, "right_hip": between - leftward, "spine": between + 0.1 * R[..., 2]}
