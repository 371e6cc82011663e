"""A moving object among a solver's obstacles, as a few convex pieces that are placed anew for each frame."""

import numpy as np

from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.kernels import Scene
from kinecho.retarget.body.pads import Pads
from kinecho.retarget.body.terrain_scene import scene_on
from kinecho.retarget.objects import MovingObject
from kinecho.retarget.terrain import Terrain


class ObjectScene:
    """Collision tables in which whatever keeps off the floor also keeps off an object, but for fingers."""

    def __init__(self, moving: MovingObject, collisions: Collisions, pads: Pads, fixed: Scene | None) -> None:
        """`fixed` holds the tables without the object, if they are not those of `collisions`."""
        fixed = fixed or collisions.scene
        self.scene = scene_on(Terrain(moving.shape.convex_pieces), collisions, fixed, pads.finger_nodes)
        self._pieces = self.scene.shapes[len(fixed.shapes) :]
        self._clusters = self.scene.clusters[len(fixed.clusters) :]
        self._own = self._pieces.copy()
        """The pieces in the object's own frame."""
        self._positions = moving.poses[:, :3]
        self._turns = moving.turns

    def place(self, frame: int) -> None:
        """Move the pieces in `scene` to where the object is in one of its frames."""
        R_world_object = self._turns[frame]
        own_centres, half_sizes = self._own["ends"].swapaxes(0, 1)
        centres = own_centres @ R_world_object.T + self._positions[frame]
        axes = self._own["axes"] @ R_world_object.T
        reaches = (half_sizes[:, :, None] * np.abs(axes)).sum(axis=1)
        self._pieces["ends"][:, 0] = centres
        self._pieces["axes"] = axes
        self._pieces["bounds"] = np.stack([centres - reaches, centres + reaches], axis=1)
        self._clusters[:] = (centres - reaches).min(axis=0), (centres + reaches).max(axis=0)
