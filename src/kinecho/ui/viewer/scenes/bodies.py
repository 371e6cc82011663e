"""The person beside the humanoid, on one floor."""

import math
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.body.clip import POINTS
from kinecho.kinematics.formats.surface import Surface, joined
from kinecho.kinematics.model import Model
from kinecho.retarget.carried import carried_humanoid
from kinecho.retarget.motion import Motion
from kinecho.retarget.playback import base_poses
from kinecho.robots.humanoid.recognise import Humanoid
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.resample import resample
from kinecho.ui.drawing.picture import Picture, View
from kinecho.ui.drawing.shapes import sharp
from kinecho.ui.viewer.scenes.robot import Robot, Style
from kinecho.ui.viewer.scenes.sticks import BODY_BONES, SKIN, draw_sticks

_APART_LEGS = 1.7
"""How far the person stands from the robot, in leg lengths."""
_TERRAIN = "<terrain>"
_OBJECT = "<object>"
_STONE = (168, 178, 192)
_CARDBOARD = (205, 155, 90)
_CAMERA_LAG_S = 0.25
_ASKANCE_RAD = math.radians(30.0)
"""How far the camera is from straight ahead of them."""


class BodyScene:
    """The `Scene` of a humanoid. The person is drawn at the robot's size, so that the two cover the same ground.

    The floor slides under them and the camera stays, which leaves the camera free to be turned by hand.
    """

    def __init__(self, motion: Motion, model: Model, path: Path) -> None:
        if motion.root_pos is None or motion.root_wxyz is None or not motion.root_wxyz.any(axis=1).all():
            raise InputError(path, "it lacks the pose of the robot's root", "Make it again.")
        humanoid = carried_humanoid(motion, model, path)
        self.robot = Robot(humanoid.model, motion)
        self._leg_m = _leg_m(humanoid)
        self._p_world_base, turns = base_poses(self.robot.compiled, motion)
        self._base_wxyz = turns.as_quat(scalar_first=True)
        x, y, _ = turns.apply(humanoid.forward).mean(axis=0)
        heading = math.atan2(y, x) + _ASKANCE_RAD
        toward_camera = np.array([math.cos(heading), math.sin(heading), 0.0])

        self._object = motion.object
        self._terrains: list[tuple[Array, float, bool]] = []
        """Each copy's shift and scale, and whether it is the person's, which is faint."""
        meshes = self.robot.looks.meshes
        if motion.object is not None:
            meshes[_OBJECT] = sharp(Surface(motion.object.shape.vertices, motion.object.shape.faces))
        if motion.terrain is not None and motion.terrain.solids:
            vertices, faces, _ = joined(motion.terrain.surfaces())
            meshes[_TERRAIN] = sharp(Surface(vertices, faces))
            self._terrains.append((np.zeros(3), 1.0, False))

        roots = [motion.root_pos]
        self._points = None
        seen = None if motion.body_points is None else np.isfinite(motion.body_points).all(axis=(1, 2))
        if motion.body_points is not None and seen is not None and seen.any():
            leg = motion.body_points[seen][:, [POINTS.index(f"left_{part}") for part in ("hip", "knee", "ankle")]]
            person_leg_m = max(np.median(np.linalg.norm(np.diff(leg, axis=1), axis=2).sum(axis=1)), 1e-3)
            points = motion.body_points * (self._leg_m / person_leg_m)
            beside = _APART_LEGS * self._leg_m * np.cross(toward_camera, (0.0, 0.0, 1.0))
            shift = beside + (motion.root_pos - points[:, 0])[seen].mean(axis=0) * (1.0, 1.0, 0.0)
            if self._terrains:
                scale = _terrain_scale(motion.root_pos[seen], points[seen, 0], self._leg_m / person_leg_m)
                self._terrains.append((shift, scale, True))
            points += shift
            self._points = points
            roots.append(resample(motion.t[seen], points[seen, 0], motion.t))
        self._focus = _focus(motion.t, np.mean(roots, axis=0))
        spread_m = float(np.linalg.norm((np.array(roots) - self._focus)[..., :2], axis=2).max())
        climb_m = max(float(motion.root_pos[:, 2].max()) - 1.6 * self._leg_m, 0.0)
        look_at = np.array([0.0, 0.0, 1.05 * self._leg_m + climb_m / 2.0])
        distance_m = 2.5 * (spread_m + self._leg_m) + 1.4 * climb_m
        eye = look_at + distance_m * (toward_camera + np.array([0.0, 0.0, 0.22]))
        self._view = View(rot.vec3(eye), rot.vec3(look_at), True)

    def picture(self, row: int, style: Style) -> Picture:
        picture = Picture(self._view, origin=rot.vec3(self._focus[row]))
        self.robot.draw(picture, row, style, Pose.from_flat([*self._p_world_base[row], *self._base_wxyz[row]]))
        if self._points is not None and np.isfinite(self._points[row]).all():
            draw_sticks(picture, self._points[row], BODY_BONES, 0.03 * self._leg_m)
            picture.balls(self._points[row, [POINTS.index("head")]], 0.12 * self._leg_m, SKIN)
        for shift, scale, is_persons in self._terrains:
            picture.mesh(_TERRAIN, np.array([*shift, *rot.NO_TURN]), scale, _STONE, faint=is_persons)
        if self._object is not None:
            picture.mesh(_OBJECT, self._object.poses[row], 1.0, _CARDBOARD)
        return picture


def _terrain_scale(robots: Array, persons: Array, leg_ratio: float) -> float:
    """Return the scale at which a terrain fits the drawn person: 1, or `leg_ratio` if the robot met it at true size.

    The two roots' paths show which.
    """
    robots, persons = (path - path.mean(axis=0) for path in (robots, persons))
    return min((1.0, leg_ratio), key=lambda scale: float(np.square(scale * robots - persons).sum()))


def _leg_m(humanoid: Humanoid) -> float:
    if not humanoid.soles:
        raise InputError(humanoid.model.description.place, "it has no legs", "Name the robot that the motion is for.")
    parts = ("hip", "ankle") if humanoid.bird_legs else ("hip", "knee", "ankle")
    joints = humanoid.model.link_poses(humanoid.standing, [humanoid.links[f"left_{part}"] for part in parts])[:, :, 3]
    return float(np.linalg.norm(np.diff(joints, axis=0), axis=1).sum())


def _focus(t: Array, middle: Array) -> Array:
    """Follow the pair over the floor."""
    focus = middle * (1.0, 1.0, 0.0)
    frames = min(_CAMERA_LAG_S * len(t) / max(t[-1] - t[0], _CAMERA_LAG_S), 500.0)
    return np.asarray(gaussian_filter1d(focus, frames, axis=0, mode="nearest"))
