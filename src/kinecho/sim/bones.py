"""Stand-in shapes for links whose meshes are missing."""

import mujoco
import numpy as np


def add_bones(spec: mujoco.MjSpec) -> None:
    """Draw a capsule with no mass from each shapeless body to each of its children."""
    shaped = [body for body in spec.bodies[1:] if any(geom.group < 5 for geom in body.geoms)]
    for body in spec.bodies[1:]:
        if body not in shaped and (body.joints or body.parent not in shaped):  # A mere frame needs no shape.
            for child in body.bodies:
                if (length := np.linalg.norm(child.pos)) > 0.005:
                    size = (np.clip(0.15 * length, 0.006, 0.03), 0, 0)
                    body.add_geom(
                        type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=(0, 0, 0, *child.pos), size=size, density=0
                    )
