"""The objects that the learned grasp knows: cubes and upright cylinders, in a range of sizes."""

import math
from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np

from kinecho.sim.names import ROBOT, SCENE
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.sim.tasks.task import LooseObject
from kinecho.spatial.poses import Pose

WIDTHS_M = (0.025, 0.055)
CYLINDER_HEIGHTS_M = (0.03, 0.07)
MASSES_KG = (0.02, 0.15)
FRICTIONS = (0.5, 1.0)
TRAINING_SOLID = "training_solid"
_GEOM_TYPES = {"cube": mujoco.mjtGeom.mjGEOM_BOX, "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER}


@dataclass(frozen=True, slots=True)
class Solid:
    """A cube or an upright cylinder."""

    shape: Literal["cube", "cylinder"]
    width_m: float
    height_m: float
    mass_kg: float
    friction: float

    @staticmethod
    def draw(rng: np.random.Generator) -> "Solid":
        """Return a random one, from the ranges that training covers."""
        width_m = rng.uniform(*WIDTHS_M)
        mass_kg = rng.uniform(*MASSES_KG)
        friction = rng.uniform(*FRICTIONS)
        if rng.random() < 0.5:
            return Solid("cube", width_m, width_m, mass_kg, friction)
        return Solid("cylinder", width_m, rng.uniform(*CYLINDER_HEIGHTS_M), mass_kg, friction)


def training_layout(layout: TaskLayout) -> TaskLayout:
    """Return a task's scene with one object of its own, as large as any solid, since its bounding boxes never grow."""
    side_m = max(*WIDTHS_M, *CYLINDER_HEIGHTS_M)
    return layout.model_copy(update={"objects": (LooseObject(TRAINING_SOLID, (side_m, side_m, side_m)),)})


class SimulatedSolid:
    """The object of a `training_layout`. It is reshaped in the compiled model, which is far quicker than compiling."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model = model
        self._data = data
        self._geom = model.geom(TRAINING_SOLID)
        self._body = model.body(TRAINING_SOLID)
        self._joint = data.joint(TRAINING_SOLID)

    @property
    def pose(self) -> Pose:
        """`T_world_object`."""
        return Pose.from_flat(self._joint.qpos.tolist())

    def reshape(self, solid: Solid) -> None:
        """Give the object this shape, mass and friction. This resets the whole simulation."""
        width = solid.width_m
        height = solid.height_m
        if solid.shape == "cube":
            self._geom.size = (width / 2, width / 2, height / 2)
            self._geom.rbound = math.hypot(width, width, height) / 2
            across = width**2 / 12.0
        else:
            self._geom.size = (width / 2, height / 2, 0.0)
            self._geom.rbound = math.hypot(width, height) / 2
            across = width**2 / 16.0
        self._geom.type = int(_GEOM_TYPES[solid.shape])
        self._geom.friction[0] = solid.friction
        self._body.mass = solid.mass_kg
        tumbling = across + height**2 / 12.0
        self._body.inertia = solid.mass_kg * np.array([tumbling, tumbling, 2.0 * across])
        mujoco.mj_setConst(self._model, self._data)
        mujoco.mj_resetData(self._model, self._data)

    def is_held(self) -> bool:
        """Return whether a robot touches it, and nothing else does."""
        return self._touched_by() == {ROBOT}

    def touches_furniture(self) -> bool:
        """Return whether it touches furniture or a fixture."""
        return SCENE in self._touched_by()

    def is_pinched(self) -> bool:
        """Return whether a robot presses on it from opposite sides."""
        contacts = self._data.contact
        is_own = contacts.geom == self._geom.id
        rows = is_own.any(axis=1) & (self._model.geom_contype[contacts.geom] == ROBOT).any(axis=1)
        inward = contacts.frame[rows, :3] * np.where(is_own[rows, 1:], 1.0, -1.0)
        return bool((inward @ inward.T < -0.5).any())

    def robot_touches_other(self) -> bool:
        """Return whether a robot touches anything but this object, such as the table."""
        pairs = self._data.contact.geom
        return ROBOT in self._model.geom_contype[pairs[(pairs != self._geom.id).all(axis=1)]]

    def _touched_by(self) -> set[int]:
        """Return the contact bits of all that touches it."""
        pairs = self._data.contact.geom
        geoms = pairs[(pairs == self._geom.id).any(axis=1)].ravel()
        return set(self._model.geom_contype[geoms[geoms != self._geom.id]].tolist())
