"""A made-up humanoid whose names say nothing, built with whichever parts a test asks for."""

import itertools
import xml.etree.ElementTree as ET

X, Y, Z = "1 0 0", "0 1 0", "0 0 1"


def write_humanoid(path, *, legs=True, arms=True, balls=False, turn="0 0 0", knee_ref=0.0):
    """Write an MJCF, and return what the robot really is: bodies by part, and joints by group.

    It is built in a T-pose, with three fingers a hand. Its sole is 0.2 by 0.08 m, and 0.05 m under the ankle.
    `turn` turns all of it within its base, and `knee_ref` bends the knees of its reference pose.
    """
    root, numbers, parts, groups = ET.Element("mujoco"), itertools.count(), {}, {}
    ET.SubElement(root, "compiler", angle="radian")
    ET.SubElement(ET.SubElement(root, "default"), "joint", armature="0.01")

    def body(parent, pos, group, axes, end, radius, part=None, limits="-2.6 2.6", **options):
        element = ET.SubElement(parent, "body", name=f"b{next(numbers)}", pos=pos, **options)
        for axis in axes:
            kind = {"type": "ball"} if axis == "ball" else {"axis": axis, "range": limits}
            groups.setdefault(group, []).append(
                ET.SubElement(element, "joint", kind, name=f"j{next(numbers)}").get("name")
            )
        ET.SubElement(element, "geom", type="capsule", fromto=f"0 0 0 {end}", size=str(radius))
        if part:
            parts[part] = element.get("name")
        return element

    base = ET.SubElement(ET.SubElement(root, "worldbody"), "body", name="base", pos="1 2 0.9")
    ET.SubElement(base, "freejoint")
    pelvis = body(base, "0 0 0", None, [], "0 0 0.03", 0.07, "pelvis", euler=turn)
    for side, y in [("right", -1), ("left", 1)] * legs:
        leg = f"{side}_leg"
        thigh = body(
            pelvis, f"0 {0.1 * y} -0.08", leg, ["ball"] if balls else [Z, X, Y], "0 0 -0.36", 0.05, f"{side}_hip"
        )
        limits = f"{-knee_ref} {2.5 - knee_ref}"
        shin = body(thigh, "0 0 -0.4", leg, [Y], "0 0 -0.34", 0.04, f"{side}_knee", limits, euler=f"0 {knee_ref} 0")
        foot = body(
            shin, "0 0 -0.38", leg, [Y, X], "0.02 0 0", 0.02, f"{side}_foot", "-0.8 0.8", euler=f"0 {-knee_ref} 0"
        )
        ET.SubElement(foot, "geom", type="box", pos="0.04 0 -0.04", size="0.1 0.04 0.01")
        parts[f"{side}_ankle"] = parts[f"{side}_foot"]
    if arms:
        waist = body(pelvis, "0 0 0.1", "torso_yaw", [Z], "0 0 0.02", 0.05)
        chest = body(waist, "0 0 0.05", "torso_pitch", [Y], "0 0 0.25", 0.1, "chest")
        body(chest, "0 0 0.4", "neck", [Z, Y], "0 0 0.1", 0.07, "head")
    for side, y in [("right", -1), ("left", 1)] * arms:
        arm, axes = f"{side}_arm", ["ball"] if balls else [Y, X, Y]
        upper = body(chest, f"0 {0.2 * y} 0.3", arm, axes, f"0 {0.24 * y} 0", 0.035, f"{side}_shoulder")
        lower = body(upper, f"0 {0.28 * y} 0", arm, [f"0 0 {-y}"], f"0 {0.2 * y} 0", 0.03, f"{side}_elbow", "0 2.5")
        hand = body(lower, f"0 {0.25 * y} 0", arm, [Y, X, Z], f"0 {0.06 * y} 0", 0.025, f"{side}_wrist")
        for x in (-0.02, 0.0, 0.02):
            body(hand, f"{x} {0.08 * y} 0", f"{side}_hand", [X], f"0 {0.06 * y} 0", 0.008)
    ET.ElementTree(root).write(path)
    return parts, groups
