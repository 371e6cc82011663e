"""Where a person's hands hold an object, and where that object and those holds are in the robot's world.

The object keeps its size. Only its path shrinks with the person's: the place where it is held moves over the ground as
the person's own points do, and so does the height of its underside. So what rests on the floor still rests on it.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.clip import BodyClip
from kinecho.human.body.conventions import world_from_file
from kinecho.human.body.stances import lasting
from kinecho.human.samples import SIDES
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.pads import Pads
from kinecho.retarget.body.touches import HANDS, Touch
from kinecho.retarget.objects import MovingObject
from kinecho.spatial.vectors import norm, unit

NEAR_M = 0.08
"""A hand's bones are this near a surface that it holds, with the errors of a capture."""
_SLIPPING_M_S = 0.35
"""A hand that moves over the object faster than this is only passing it."""
_SHORTEST_S = 0.2
_SMOOTHING_S = 0.08
_OVERHANG_S = 0.1
"""The clip may begin or end this far beyond the poses."""


def in_clips_world(moving: MovingObject, clip: BodyClip) -> MovingObject:
    """Return an object whose poses are in the axes of the clip's file, at the clip's times and over its floor."""
    if clip.t[0] < moving.t[0] - _OVERHANG_S or clip.t[-1] > moving.t[-1] + _OVERHANG_S:
        cause = f"they run from {moving.t[0]:.1f} to {moving.t[-1]:.1f} s, and the clip to {clip.t[-1]:.1f} s"
        raise InputError("the object's poses", cause, "Give poses for the whole clip, or check its rate.")
    if clip.layout.mirrored:
        raise InputError("the object's poses", "the clip's axes are left-handed", "Convert the clip and the poses.")
    moving = moving.at(clip.t)
    R_world_file = world_from_file(clip.layout.up or "z")
    xyz = moving.poses[:, :3] @ R_world_file.T
    xyz[:, 2] -= clip.level_m + clip.floor
    wxyz = Rotation.from_matrix(R_world_file @ moving.turns).as_quat(scalar_first=True)
    return replace(moving, poses=np.hstack([xyz, wxyz]))


def held_object(moving: MovingObject, clip: BodyClip, pads: Pads, footing: Footing) -> MovingObject:
    """Return the object in the robot's world, with its `holds`."""
    moving = in_clips_world(moving, clip)
    holds = _holds(moving, clip, pads)
    vertices = moving.shape.vertices
    known = holds[np.isfinite(holds).all(axis=2)]
    anchor = known.mean(axis=0) if len(known) else vertices.mean(axis=0)
    p_world_anchor = moving.turns @ anchor + moving.poses[:, :3]
    corners = vertices[ConvexHull(vertices, qhull_options="QJ").vertices]
    undersides = moving.poses[:, 2] + [(corners @ up).min() for up in moving.turns[:, 2]]
    # The floor was found from the person's feet, and may be a little above the one that the object rests on.
    above_floor = np.maximum(undersides + footing.lift * clip.leg_m, 0.0)
    scale = footing.scale / clip.leg_m
    poses = moving.poses.copy()
    poses[:, :2] += (scale[:2] - 1.0) * p_world_anchor[:, :2]
    poses[:, 2] += scale[2] * above_floor - undersides
    return replace(moving, poses=poses, holds=holds)


def without_holds(touches: list[Touch], held: MovingObject) -> list[Touch]:
    """Return the touches, less those of a hand that is on the object meanwhile."""
    assert held.holds is not None
    is_held = np.isfinite(held.holds[..., 0])
    return [touch for touch in touches if touch.part not in HANDS or not is_held[touch.frames, touch.part].any()]


def _holds(moving: MovingObject, clip: BodyClip, pads: Pads) -> Array:
    """Return `MovingObject.holds`: the points under the person's palms, raised by the thickness of the robot's."""
    holds = np.full((len(clip.t), len(SIDES), 3), np.nan)
    if len(clip.t) < 2:
        return holds
    step_s = float(np.median(np.diff(clip.t)))
    for hand, side in zip(HANDS, SIDES, strict=True):
        wrist, knuckle = (clip.points[f"{side}_{part}"] - np.outer(clip.floor, (0, 0, 1)) for part in ("wrist", "hand"))
        own = moving.from_world(np.stack([(wrist + knuckle) / 2.0, knuckle], axis=1))
        is_seen = np.isfinite(own).all(axis=(1, 2))
        own = gaussian_filter1d(np.nan_to_num(own), _SMOOTHING_S / step_s, axis=0, mode="nearest")
        gaps, normals = moving.shape.distances(own)
        is_still = norm(np.gradient(own[:, 0], clip.t, axis=0)) < _SLIPPING_M_S
        balls = pads.part_balls[hand]
        radius_m = float(np.median(balls["radius"])) if len(balls) else 0.0
        for first, last in lasting(is_seen & is_still & (gaps.min(axis=1) < NEAR_M), step_s, _SHORTEST_S):
            frames = slice(first, last + 1)
            places = own[frames, 0] + (radius_m - gaps[frames, :1]) * unit(normals[frames, 0])
            holds[frames, hand] = gaussian_filter1d(places, _SMOOTHING_S / step_s, axis=0, mode="nearest")
    return holds
