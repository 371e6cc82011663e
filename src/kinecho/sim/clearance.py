"""How far each of a humanoid's links is from the ground."""

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES
from kinecho.retarget.terrain import Terrain
from kinecho.sim.floor import Floor, add_solids

FARTHEST_M = 0.6
"""A link that is farther from the ground counts as this far."""


class Clearances:
    """Measures poses against the floor and a terrain."""

    def __init__(self, body: FreeBody, terrain: Terrain) -> None:
        def furnish(spec: mujoco.MjSpec) -> None:
            add_solids(spec, terrain.solids)
            for geom in spec.worldbody.geoms:
                geom.margin = FARTHEST_M

        self.body = body
        self._floor = Floor(body, furnish)
        model = self._floor.model
        self.links = [model.body(link).name for link in range(model.nbody)]
        ankles = {body.humanoid.model.link(body.humanoid.links[f"{side}_foot"])[0] for side in SIDES}
        self.feet = [
            [link for link, name in enumerate(self.links) if link and ankle in body.humanoid.model.nodes_to(name)]
            for ankle in sorted(ankles)
        ]
        """The links of each foot, from the ankle on."""

    def lowest(self, qpos: Array) -> Array:
        """Return, for each `qpos`, the distance of the link that is nearest to the ground."""
        return np.asarray(self.of(qpos).min(axis=1))

    def of(self, qpos: Array) -> Array:
        """Return (rows, links) distances, in metres. One is negative where the link is in the ground."""
        model = self._floor.model
        data = self._floor.data
        distances = np.full((len(qpos), model.nbody), FARTHEST_M)
        for row, nearest in zip(qpos, distances, strict=True):
            data.qpos[:] = row
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            np.minimum.at(nearest, model.geom_bodyid[data.contact.geom].max(axis=1), data.contact.dist)
        return distances
