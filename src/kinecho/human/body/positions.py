"""A skeleton from bare joint positions. Each rotation is that of a triangle of points, or of a limb and its hinge."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.capture import Capture, Reading, posed_skeleton
from kinecho.human.body.joint_names import FINGERS, NEEDED
from kinecho.human.body.point_gaps import EvenPoints
from kinecho.human.body.posture import bend_share, swung
from kinecho.human.body.skeleton_map import ARM, LEG, PARTS
from kinecho.human.samples import SIDES, Side
from kinecho.spatial.vectors import across, cross, dot, norm, unit, upright

ESTIMATED = " (estimated)"
"""Ends the name of a joint that the file does not have."""
Points = Mapping[str, Array]
_MID_RANGE = {"leg": (0.0, -0.6, 0.0), "left": (0.9, -0.9, 0.0), "right": (-0.9, -0.9, 0.0)}
"""The rotation vectors that raise a hanging limb to the middle of its range. It never points the opposite way."""
_LEFT_HANDED = -0.3
"""Straight knees and no feet give zero, and an ordinary stance with feet gives about two."""


class _Tree:
    """Joints with their poses in the world, as they are added."""

    def __init__(self) -> None:
        self.parents: list[int] = []
        self.p: dict[str, Array] = {}
        self.R: dict[str, Array] = {}

    def add(self, point: str, parent: str | None, p: Array, R: Array | None = None) -> None:
        self.parents.append(-1 if parent is None else list(self.p).index(parent))
        self.p[point] = p
        self.R[point] = self.R[parent or point] if R is None else R


def capture_of(path: Path, even: EvenPoints, names: Mapping[str, str], reading: Reading) -> Capture:
    """Return the skeleton through points that are keyed as by `find_points`. `names` are the file's own for them."""
    points = even.points
    for top, middle, end in np.reshape(NEEDED, (-1, 3)):
        for a, b in ((top, middle), (middle, end)):
            if not norm(points[a] - points[b]).all():
                raise InputError(path, f"its {a} and its {b} are in one place", "Check which joint is which.")
    mirrored = reading.known.mirrored
    if mirrored is None and _handedness(points) < _LEFT_HANDED:
        mirrored = True
        reading.notes.append("The knees bend forward, so the file's axes are taken as left-handed.")
    if mirrored:
        points = {name: p * (-1.0, 1.0, 1.0) for name, p in points.items()}
    tree = _trunk(points)
    for side in SIDES:
        _add_leg(tree, points, side)
        _add_arm(tree, points, side)
    if not all(f"{side}_toe" in points for side in SIDES):
        reading.notes.append("There are no toes, so each foot keeps one angle to its shin.")
    labels = {point: names.get(point, point + ESTIMATED) for point in tree.p}
    p, R = (np.stack(list(poses.values()), axis=1) for poses in (tree.p, tree.R))
    skeleton = posed_skeleton(path, list(labels.values()), tree.parents, p, R, even.frame_s)
    skeleton = replace(skeleton, has_upright_trunk=True)
    known = reading.known
    settled = {
        "joints": {part: labels[part] for part in PARTS if part in labels},
        "mirrored": mirrored,
        "skip_frames": max(even.first, known.skip_frames or 0) if even.first else known.skip_frames,
        "skip_last_frames": max(len(p) - 1 - even.last, known.skip_last_frames or 0),
    }
    # A capture is in its file's own axes, and is mirrored again as it is recognised.
    return Capture(skeleton.mirrored() if mirrored else skeleton, known.model_copy(update=settled))


def trunk_turn(points: Points, part: str) -> Array:
    """Return the frames whose z is along the trunk, and whose y runs from the right `part` to the left."""
    return _about_line(points, part, _middle(points, "shoulder") - _middle(points, "hip"))


def knee_axes(points: Points, side: Side) -> Array:
    """Return a knee's hinge in each frame. While it is straight, it points as its foot does."""
    hip, knee, ankle = (points[f"{side}_{part}"] for part in LEG)
    thigh = unit(knee - hip)
    shin = unit(ankle - knee)
    if f"{side}_toe" not in points:
        return _hinge_axes(thigh, shin, 1.0, trunk_turn(points, "hip"), "leg")
    normal = cross(thigh, shin)
    share = bend_share(norm(normal), dot(thigh, shin))[:, None]
    return unit(share * unit(normal) + (1.0 - share) * unit(cross(points[f"{side}_toe"] - ankle, shin)))


def elbow_axes(points: Points, side: Side) -> Array:
    """Return an elbow's hinge in each frame. It points to the left when the arm hangs."""
    shoulder, elbow, wrist = (points[f"{side}_{part}"] for part in ARM)
    return _hinge_axes(unit(elbow - shoulder), unit(wrist - elbow), -1.0, trunk_turn(points, "shoulder"), side)


def _hinge_axes(upper: Array, lower: Array, sign: float, R_world_base: Array, limb: str) -> Array:
    """A straight limb does not show its twist, which then passes evenly from one bend to the next."""
    from scipy.spatial.transform import Rotation

    untwisted = unit(across(swung(R_world_base @ Rotation.from_rotvec(_MID_RANGE[limb]).as_matrix(), upper), upper))
    quarter_turned = cross(upper, untwisted)
    normal = sign * cross(upper, lower)
    bent = np.flatnonzero(bend_share(norm(normal), dot(upper, lower)) > 0.1)
    if not len(bent):
        return unit(across(swung(R_world_base, upper), upper))
    twists = np.unwrap(np.arctan2(dot(normal, quarter_turned), dot(normal, untwisted))[bent])
    twists = np.interp(np.arange(len(upper)), bent, twists)[:, None]
    return np.asarray(np.cos(twists) * untwisted + np.sin(twists) * quarter_turned)


def _middle(points: Points, part: str) -> Array:
    return (points[f"left_{part}"] + points[f"right_{part}"]) / 2.0


def _about_line(points: Points, part: str, z: Array) -> Array:
    line = unit(points[f"left_{part}"] - points[f"right_{part}"])
    return upright(across(z, line), line)


def _handedness(points: Points) -> float:
    """Return a positive number if knees bend backward and feet point forward, as they do in right-handed axes."""
    line = unit(points["left_hip"] - points["right_hip"])
    total = 0.0
    for side in SIDES:
        hip, knee, ankle = (points[f"{side}_{part}"] for part in LEG)
        shin = unit(ankle - knee)
        foot = unit(points.get(f"{side}_toe", ankle) - ankle)
        total += float(dot(cross(unit(knee - hip) + foot, shin), line).mean())
    return total


def _trunk(points: Points) -> _Tree:
    hips = _middle(points, "hip")
    shoulders = _middle(points, "shoulder")
    trunk = np.median(norm(shoulders - hips))

    def direction(start: Array, end: Array, otherwise: Array) -> Array:
        return end - start if np.median(norm(end - start)) > 0.1 * trunk else otherwise

    neck = points.get("neck", shoulders)
    chest = points.get("chest", 0.3 * hips + 0.7 * shoulders)
    R_pelvis = _about_line(points, "hip", direction(hips, points.get("spine", chest), shoulders - hips))
    R_chest = _about_line(points, "shoulder", direction(chest, neck, shoulders - hips))
    tree = _Tree()
    tree.add("pelvis", None, hips, R_pelvis)
    tree.add("chest", "pelvis", chest, R_chest)
    if "neck" in points:
        tree.add("neck", "chest", neck)
    holder = "neck" if "neck" in points else "chest"
    if points.keys() >= {"left_ear", "right_ear", "nose"}:
        ears = _middle(points, "ear")
        up = cross(points["nose"] - ears, points["left_ear"] - points["right_ear"])
        tree.add("head", holder, points.get("head", ears), _about_line(points, "ear", up))
    elif "head" in points:
        up = direction(neck, points["head"], R_chest[..., 2])
        up = direction(points["head"], points.get("head_top", points["head"]), up)
        tree.add("head", holder, points["head"], upright(up, R_chest[..., 1]))
    return tree


def _add_leg(tree: _Tree, points: Points, side: Side) -> None:
    hip, knee, ankle, toe = (f"{side}_{part}" for part in (*LEG, "toe"))
    y = knee_axes(points, side)
    R_shin = upright(points[knee] - points[ankle], y)
    tree.add(hip, "pelvis", points[hip], upright(points[hip] - points[knee], y))
    tree.add(knee, hip, points[knee], R_shin)
    tree.add(ankle, knee, points[ankle], upright(points[ankle] - points[toe], y) if toe in points else R_shin)
    if toe in points:
        tree.add(toe, ankle, points[toe])


def _add_arm(tree: _Tree, points: Points, side: Side) -> None:
    shoulder, elbow, wrist = (f"{side}_{part}" for part in ARM)
    y = elbow_axes(points, side)
    tree.add(shoulder, "chest", points[shoulder], upright(points[shoulder] - points[elbow], y))
    tree.add(elbow, shoulder, points[elbow], upright(points[elbow] - points[wrist], y))

    hand, thumb, index, middle, pinky = (
        points.get(f"{side}_{name}") for name in ("hand", "thumb1", "index1", "middle1", "pinky1")
    )
    thumbward = None
    knuckle = hand if middle is None else middle
    if index is not None and pinky is not None:
        thumbward = index - pinky
        knuckle = (index + pinky) / 2.0 if knuckle is None else knuckle
    elif thumb is not None:
        thumbward = thumb - points[wrist]
    if knuckle is None:
        tree.add(wrist, elbow, points[wrist])
        return
    z = points[wrist] - knuckle
    R_hand = upright(z, y if thumbward is None else cross(z, thumbward))
    tree.add(wrist, elbow, points[wrist], R_hand)
    if all(f"{side}_{finger}{n}" in points for finger in FINGERS for n in (1, 2, 3)):
        _add_fingers(tree, points, side)
        return
    tree.add(f"{side}_hand", wrist, knuckle)
    if thumbward is not None:
        tree.add(f"{side}_thumb", wrist, points[wrist] + 0.5 * norm(z)[:, None] * R_hand[..., 0])


def _add_fingers(tree: _Tree, points: Points, side: Side) -> None:
    for finger in FINGERS:
        chain = [f"{side}_{finger}{n}" for n in range(1, 5)]
        straight_on = 2.0 * points[chain[2]] - points[chain[1]]
        for parent, joint in zip([f"{side}_wrist", *chain], chain, strict=False):
            tree.add(joint, parent, points.get(joint, straight_on))
