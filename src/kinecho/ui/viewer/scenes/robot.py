"""Drawing a robot, with the links that are in trouble coloured."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.retarget.motion import Motion
from kinecho.retarget.playback import qpos_rows
from kinecho.retarget.review import Trouble
from kinecho.spatial.poses import Pose
from kinecho.ui.drawing.looks import Looks
from kinecho.ui.drawing.picture import Colour, Picture

TINTS: dict[Trouble, Colour] = {"sliding": (255, 196, 0), "sinking": (20, 110, 255), "colliding": (235, 30, 40)}
"""A link that is in several kinds of trouble gets the last of their colours."""
_AXES = ((226, 61, 61), (44, 168, 74), (52, 101, 230))


@dataclass(frozen=True, slots=True)
class Style:
    """How to draw one moment."""

    collision: bool = False
    """Whether to draw the shapes that collide, in place of the visual ones."""
    troubles: Mapping[Trouble, list[str]] = field(default_factory=dict)
    """The links that are in each kind of trouble."""


class Robot:
    """The robot that a motion was made for."""

    def __init__(self, model: Model, motion: Motion) -> None:
        self.compiled = model.description.compiled(meshes=False)[1]
        self.looks = Looks(self.compiled, {"": model.description})
        self._model = model
        self._data = mujoco.MjData(self.compiled)
        self._qpos = qpos_rows(model, self.compiled, motion)
        bodies = range(self.compiled.nbody)
        self._solids = {collision: self.looks.solids(bodies, collision=collision) for collision in (False, True)}
        self._nodes = {body: model.link(self.compiled.body(body).name)[0] for body in bodies[1:]}

    def draw(self, picture: Picture, row: int, style: Style, T_world_base: Pose | None = None) -> None:
        """Draw it at one row of the motion."""
        self._data.qpos[:] = self._qpos[row]
        mujoco.mj_kinematics(self.compiled, self._data)
        tints = {
            body: colour
            for trouble, colour in TINTS.items()
            for link in style.troubles.get(trouble, ())
            for body in self._bodies_at(link)
        }
        self._solids[style.collision].draw(picture, self._data, T_world_base, tints)

    def name_of(self, link: str) -> str:
        """Return the name that the robot's file has for a link, or for the one that a point of ours is on."""
        names = [str(self.compiled.body(body).name) for body in self._bodies_at(link)]
        return link if link in names or not names else names[0]

    def _bodies_at(self, link: str) -> list[int]:
        """Return the bodies that move as one with a link. Another robot than the motion's own may lack it."""
        if link not in self._model.links:
            return []
        node, _ = self._model.link(link)
        return [body for body, its_node in self._nodes.items() if its_node == node]


def draw_axes(picture: Picture, T_world_frame: Pose, length_m: float, radius_m: float) -> None:
    """Draw a frame's x, y and z in red, green and blue."""
    T = T_world_frame.matrix()
    for axis, colour in enumerate(_AXES):
        picture.rods(np.array([T[:3, 3]]), np.array([T[:3, 3] + length_m * T[:3, axis]]), radius_m, colour)


def bounds(points: Array, least_m: float) -> tuple[Array, float]:
    """Return the middle of the box around some points, and its diagonal, which is at least `least_m`."""
    low = np.nanmin(points, axis=0)
    high = np.nanmax(points, axis=0)
    return (low + high) / 2.0, max(float(np.linalg.norm(high - low)), least_m)
