"""An arm, with its target's axes and path."""

from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.retarget.motion import Motion
from kinecho.robots.arm.recognise import arm_end, mounted
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.ui.drawing.picture import Picture, View
from kinecho.ui.viewer.scenes.robot import Robot, Style, bounds, draw_axes
from kinecho.ui.viewer.scenes.sticks import SKIN

_PATH_S = 3.0
"""The target's path is drawn for this long before and after each moment."""
_MAX_SEGMENTS = 200
_FRAMES_TO_FIT = 50


class ArmScene:
    """The `Scene` of an arm. The target has long thin axes and the tip short thick ones, so that both can be seen."""

    def __init__(self, motion: Motion, model: Model, path: Path) -> None:
        model = mounted(model)
        self.robot = Robot(model, motion)
        self._model = model
        self._motion = motion
        self._tip = motion.texts.get("tip") or arm_end(model)
        self._slots = [model.joint(name).slot for name in motion.joint_names]
        self._targets = np.full((len(motion.t), 7), np.nan) if motion.targets is None else motion.targets
        model.link(self._tip)  # Refuse a tip that it lacks.

        rows = range(0, len(motion.t), len(motion.t) // _FRAMES_TO_FIT + 1)
        joints = np.vstack([model.node_poses(self._q(row))[:, :, 3] for row in rows])
        points = np.vstack([self._targets[rows, :3], joints])
        middle, self._size_m = bounds(points, 0.2)
        self._origin = (0.0, 0.0, float(joints[:, 2].min()))  # An arm may hang, or reach below its base.
        middle -= self._origin
        self._view = View(rot.vec3(middle + self._size_m * np.array([1.1, -1.25, 0.6])), rot.vec3(middle), True)

    def picture(self, row: int, style: Style) -> Picture:
        picture = Picture(self._view, origin=self._origin)
        size_m = self._size_m
        self.robot.draw(picture, row, style)
        draw_axes(picture, self._model.pose(self._q(row), self._tip), 0.1 * size_m, 0.007 * size_m)
        target = self._targets[row]
        if np.isfinite(target).all():
            draw_axes(picture, Pose.from_flat(target.tolist()), 0.2 * size_m, 0.003 * size_m)
        t = self._motion.t
        first, end = np.searchsorted(t, [t[row] - _PATH_S, t[row] + _PATH_S])
        step = (end - first) // _MAX_SEGMENTS + 1
        path = self._targets[first - first % step : end : step, :3]
        whole = np.isfinite(path[:-1] + path[1:]).all(axis=1)
        picture.rods(path[:-1][whole], path[1:][whole], 0.002 * size_m, SKIN)
        return picture

    def _q(self, row: int) -> Array:
        q = self._model.q0.copy()
        q[self._slots] = self._motion.q[row]
        return q
