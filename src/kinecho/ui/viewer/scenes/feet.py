"""Which feet slide, in a take of a robot that stands on them."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES
from kinecho.rig.legs import FloatingBase
from kinecho.rig.rig import Rig

_PLANTED_M = 0.002
_SLIDING_M_S = 0.1


def sliding_feet(rig: Rig, q_before: Array, q: Array, dt_s: float) -> list[str]:
    """Return the feet that were on the floor at both moments, and had no corner still. One that pivots has one."""
    if not isinstance(rig.base, FloatingBase) or dt_s <= 0.0 or not np.isfinite([q_before, q]).all():
        return []
    humanoid = rig.base.body.humanoid
    sliding = []
    for side in SIDES:
        link = f"{rig.base.robot}/{humanoid.links[f'{side}_foot']}"
        poses = (rig.assembly.model.pose(joints, link).matrix() for joints in (q_before, q))
        before, now = (humanoid.soles[side] @ T[:3, :3].T + T[:3, 3] for T in poses)
        is_planted = max(before[:, 2].min(), now[:, 2].min()) < _PLANTED_M
        if is_planted and np.linalg.norm((now - before)[:, :2], axis=1).min() > _SLIDING_M_S * dt_s:
            sliding.append(link)
    return sliding
