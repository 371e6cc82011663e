"""Letting a humanoid's links collide with each other."""

from collections import Counter
from functools import lru_cache

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.base.arrays import Array
from kinecho.sim.names import ROBOT

_SAMPLES = 32
_CLUSTERED_M = 0.04


def collide_with_itself(spec: mujoco.MjSpec, body: FreeBody) -> None:
    """Make the robot's shapes in `spec`, which are those of the contact type `ROBOT`, collide with each other."""
    for geom in spec.geoms:
        if geom.contype == ROBOT:
            geom.conaffinity = ROBOT
    stated = {frozenset((pair.bodyname1, pair.bodyname2)) for pair in spec.excludes}
    for first, second in nested_links(body):
        if frozenset((first, second)) not in stated:
            spec.add_exclude(bodyname1=first, bodyname2=second)


@lru_cache(maxsize=4)
def nested_links(body: FreeBody) -> list[tuple[str, str]]:
    """Return the pairs of links whose simple shapes overlap where the real links fit into each other.

    Those are the pairs that overlap as the robot stands, and those that never part by 4 cm, as in a wrist.
    """
    spec = body.spec()
    for geom in spec.geoms:
        if geom.contype or geom.conaffinity:
            geom.contype = ROBOT
            geom.conaffinity = ROBOT
            geom.margin = _CLUSTERED_M / 2.0
            geom.gap = 0.0
    model = spec.compile()
    data = mujoco.MjData(model)

    def links_within(distance_m: float, q: Array) -> set[tuple[int, ...]]:
        data.qpos[7:] = q
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        links = model.geom_bodyid[data.contact.geom[data.contact.dist < distance_m]]
        return set(map(tuple, np.sort(links, axis=1).tolist()))

    lower, upper = np.transpose([joint.span for joint in body.robot.joints.values()])
    poses = np.random.default_rng(0).uniform(lower, upper, (_SAMPLES, len(lower)))
    times_near = Counter(pair for q in poses for pair in links_within(_CLUSTERED_M, q))
    nested = {pair for pair, count in times_near.items() if count == _SAMPLES}
    nested |= links_within(0.0, body.humanoid.a_pose)
    return [(model.body(first).name, model.body(second).name) for first, second in sorted(nested)]
