"""What a 3D view shows. A picture lists every solid in a frame, by mesh.

A solid is a row: xyz, wxyz, scale along three axes, and colour.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.spatial.rotations import Vec3

Colour = tuple[int, int, int]
XYZ = slice(0, 3)
WXYZ = slice(3, 7)
SCALE = slice(7, 10)
RGB = slice(10, 13)


class View(NamedTuple):
    """Where the camera starts, and whether the floor is drawn."""

    eye: Vec3
    look_at: Vec3
    floor: bool


@dataclass(slots=True)
class Picture:
    """Everything that one frame shows."""

    view: View
    solids: dict[tuple[str, bool], list[Array]] = field(default_factory=lambda: defaultdict(list))
    """By mesh, and whether they are faint."""
    labels: dict[str, Vec3] = field(default_factory=dict)
    origin: Vec3 = (0.0, 0.0, 0.0)
    """What is drawn at the middle. To follow a robot that walks, the floor moves, and not the user's camera."""

    def balls(self, centres: Array, radius_m: float, colour: Colour, *, faint: bool = False) -> None:
        """Add a ball at each of the (n, 3) centres."""
        rows = np.empty((len(centres), RGB.stop))
        rows[:, XYZ] = centres
        rows[:, WXYZ] = (1.0, 0.0, 0.0, 0.0)
        rows[:, SCALE] = radius_m
        rows[:, RGB] = colour
        self.solids["ball", faint].append(rows)

    def mesh(self, name: str, pose: Array, scale: float, colour: Colour, *, faint: bool = False) -> None:
        """Add one of the view's meshes, at a pose of xyz and wxyz."""
        self.solids[name, faint].append(np.array([[*pose, scale, scale, scale, *colour]]))

    def rods(
        self, starts: Array, ends: Array, radius_m: float, colour: Colour, shape: str = "rod", *, faint: bool = False
    ) -> None:
        """Add a rod, or another long shape, from each of the (n, 3) starts to its end."""
        rows = np.zeros((len(starts), RGB.stop))
        along = ends - starts
        lengths = np.linalg.norm(along, axis=1)
        # The shortest turn of z onto each, or for one that points straight down, a half turn about x.
        rows[:, 3] = lengths + along[:, 2]
        rows[:, 4] = 1e-9 - along[:, 1]
        rows[:, 5] = along[:, 0]
        rows[:, WXYZ] /= np.linalg.norm(rows[:, WXYZ], axis=1, keepdims=True)
        rows[:, XYZ] = (starts + ends) / 2
        rows[:, SCALE] = radius_m
        rows[:, SCALE.stop - 1] = lengths / 2 + 1e-6
        rows[:, RGB] = colour
        self.solids[shape, faint].append(rows)
