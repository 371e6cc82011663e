"""A robot hand's palm and fingers."""

from collections.abc import Sequence

import numpy as np

from kinecho.base.errors import InputError
from kinecho.human.samples import Side
from kinecho.kinematics.model import Model


class Hand:
    """`tips` are links, from the thumb on."""

    def __init__(self, model: Model, side: Side, palm: str, tips: Sequence[str]) -> None:
        self.model, self.side, self.palm, self.tips = model, side, palm, tuple(tips)
        above = set(model.nodes_to(palm))
        chains = [[node for node in model.nodes_to(tip) if node not in above] for tip in tips]
        for tip, chain in zip(tips, chains, strict=True):
            if not chain:
                raise InputError(
                    model.description.place, f"no joint lies between {palm!r} and {tip!r}", "Name a fingertip."
                )
        self.joints = list(dict.fromkeys(model.node_joints[node] for chain in chains for node in chain))

        nodes, links = model.node_poses(model.q0)[:, :, 3], model.link_poses(model.q0, [palm, *tips])[:, :, 3]
        fingers = [np.vstack([links[0], nodes[chain], tip]) for chain, tip in zip(chains, links[1:], strict=True)]
        self.lengths = np.array([np.linalg.norm(np.diff(points, axis=0), axis=1).sum() for points in fingers])
        """From the palm link along each finger's joints to its tip."""
        knuckles = np.array([points[1] for points in fingers[1:]])
        z = knuckles.mean(axis=0) - links[0]
        x = np.cross((knuckles[0] - knuckles[-1]) * (1.0 if side == "right" else -1.0), z)
        axes = np.column_stack([x, np.cross(z, x), z])
        self.R_base_palm = axes / np.linalg.norm(axes, axis=0)
        """In the convention of `human.hand.palm_rotation`."""
