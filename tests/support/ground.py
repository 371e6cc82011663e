"""Made-up people on stairs, slopes, seats and all fours, and MuJoCo's view of a motion's terrain."""

import itertools
import xml.etree.ElementTree as ET

import numpy as np

from kinecho.human.body.clip import BodyClip
from kinecho.human.body.skeleton_map import BodyMap
from support.bodies import LEG_M, ease, play, times
from support.skeletons import SIDES, turn

ANKLE_M = 0.0765


def box(x, top, y=(-0.6, 0.6), bottom=0.0):
    return np.array(list(itertools.product(x, y, (bottom, top))), float)


def _limb(start, end, lengths, hinge, way):
    """Return the middle joint and the end of a limb that reaches for `end`, and the turns of its two bones."""
    upper, lower = lengths
    reach = np.linalg.norm(end - start, axis=1, keepdims=True)
    along = (end - start) / reach
    reach = np.minimum(reach, upper + lower - 1e-3)
    y = hinge - along * (hinge * along).sum(axis=1, keepdims=True)
    y /= np.linalg.norm(y, axis=1, keepdims=True)
    down = (upper**2 - lower**2 + reach**2) / (2 * reach)
    middle = start + down * along + way * np.sqrt(upper**2 - down**2) * np.cross(along, y)
    end = start + reach * along
    zs = (start - middle) / upper, (middle - end) / lower
    return middle, end, *(np.stack([np.cross(y, z), y, z], axis=2) for z in zs)


def reaching(t, pelvis, ankles, wrists=None, lean=0.0, foot_pitch=0.0):
    """A person who faces +x, with their ankles and wrists at given places. Angles are in degrees, forward and down."""
    count = len(t)
    trunk, foot = (turn("y", np.broadcast_to(angle, count)) for angle in (lean, foot_pitch))
    p = {"pelvis": np.broadcast_to(pelvis, (count, 3)).copy()}
    p |= {name: p["pelvis"] + trunk[:, :, 2] * z for name, z in (("chest", 0.3), ("neck", 0.54), ("head", 0.64))}
    R = dict.fromkeys(("pelvis", "chest", "head"), trunk)
    for i, (s, y) in enumerate(zip(SIDES, (1, -1), strict=True)):
        p[f"{s}_hip"] = hip = p["pelvis"] + trunk @ (0, 0.1 * y, 0)
        p[f"{s}_shoulder"] = shoulder = p["pelvis"] + trunk @ (0, 0.18 * y, 0.48)
        wrist = shoulder + np.array([0.1, 0.1 * y, -0.5]) if wrists is None else wrists[i]
        leg = _limb(hip, ankles[i], (0.44, 0.42), trunk[:, :, 1], 1)
        arm = _limb(shoulder, wrist, (0.3, 0.255), trunk[:, :, 1], -1)
        p[f"{s}_knee"], p[f"{s}_ankle"], R[f"{s}_thigh"], R[f"{s}_shin"] = leg
        p[f"{s}_elbow"], p[f"{s}_wrist"], R[f"{s}_upper_arm"], R[f"{s}_forearm"] = arm
        R[f"{s}_foot"] = foot
        R[f"{s}_hand"] = R[f"{s}_forearm"]
        p[f"{s}_toe"] = p[f"{s}_ankle"] + foot @ (0.135, 0, -0.055)
        p[f"{s}_hand"] = p[f"{s}_wrist"] - 0.09 * R[f"{s}_hand"][:, :, 2]
    return BodyClip(t, p, R, {}, np.zeros(count), LEG_M, BodyMap(), [])


def stepping(heights, tread_m=0.32, foot_pitch=0.0):
    """A walk whose footprints, left and right in turn, are a tread apart and at these heights."""
    t = times(0.7 * len(heights) - 0.8)
    ankles = [np.tile([tread_m * i, 0.1 - 0.2 * i, heights[i] + ANKLE_M], (len(t), 1)) for i in range(2)]
    for i in range(2, len(heights)):
        start = 0.7 * i - 1.1
        ankles[i % 2][:, 0] += 2 * tread_m * ease(t, start + 0.12, start + 0.55)
        ankles[i % 2][:, 2] += (heights[i] - heights[i - 2]) * ease(t, start, start + 0.35)
        ankles[i % 2][:, 2] += 0.09 * np.sin(np.pi * ease(t, start, start + 0.55))
    pelvis = (ankles[0] + ankles[1]) / 2
    pelvis[:, 2] = 0.76 + np.minimum(ankles[0][:, 2], ankles[1][:, 2])
    return reaching(t, pelvis, ankles, foot_pitch=foot_pitch)


def lowering(back_m, lean):
    """A person who lowers their hips to half a metre and this far behind their ankles, and stays there."""
    t = times(2.2)
    share = ease(t, 0.2, 1.2)
    pelvis = np.column_stack([-back_m * share, 0 * t, 0.92 - 0.4 * share])
    return reaching(t, pelvis, [np.array([0, y, ANKLE_M]) for y in (0.12, -0.12)], lean=lean * share)


def raised(t, heights):
    """A person who stands, and is lifted whole by these heights."""
    up = np.outer(heights, (0, 0, 1))
    return reaching(t, up + np.array([0, 0, 0.92]), [up + np.array([0, y, ANKLE_M]) for y in (0.1, -0.1)])


def hanging():
    """A person who swings from a bar for a little over a second, with their feet 25 cm up."""
    t = times(3.0)
    clip = raised(t, 0.25 * (ease(t, 0.6, 0.9) - ease(t, 1.8, 2.1)))
    for points in clip.points.values():
        points[:, 0] += 0.8 * ease(t, 0.6, 2.1)
    return clip


def on_all_fours():
    """A person on their hands and feet, who rocks forward and back."""
    t = times(2.5)
    pelvis = np.column_stack([0.42 + 0.1 * np.sin(4 * t), 0 * t, 0.62 + 0 * t])
    ankles = [np.array([0, y, 0.14]) for y in (0.12, -0.12)]
    return reaching(t, pelvis, ankles, [np.array([0.95, y, 0.07]) for y in (0.22, -0.22)], lean=102, foot_pitch=35)


def clasping(apart_m):
    """A person who brings their wrists to this distance, in front of them."""
    t = times(1.6)
    half = 0.3 - (0.3 - apart_m / 2) * ease(t, 0.1, 0.8)
    wrists = [np.column_stack([0.35 + 0 * t, y * half, 1.1 + 0 * t]) for y in (1, -1)]
    return reaching(t, (0, 0, 0.92), [np.array([0, y, ANKLE_M]) for y in (0.1, -0.1)], wrists)


def play_on(xml, motion, solids):
    """Play a motion in MuJoCo, with these convex solids in its world."""
    root = ET.fromstring(xml)
    assets = ET.SubElement(root, "asset")
    for i, corners in enumerate(solids):
        ET.SubElement(assets, "mesh", name=f"solid {i}", vertex=" ".join(map(str, corners.ravel())))
        ET.SubElement(root.find("worldbody"), "geom", type="mesh", mesh=f"solid {i}", contype="255", conaffinity="255")
    return play(ET.tostring(root, encoding="unicode"), motion)
