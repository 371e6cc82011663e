"""The joints of a humanoid that no part of a person moves."""

from collections.abc import Collection
from typing import NamedTuple

from kinecho.base.arrays import Array
from kinecho.robots.humanoid.tree import Tree

_LIMB_SHARE = 0.3
"""A branch is a limb if it has this share of the longest known limb's length."""
_ASIDE_SHARE = 0.05
"""And if it ends this far to one side, which a neck or a tail does not."""


class Undriven(NamedTuple):
    """What stays still, whatever the person does. Fingers are not counted, since they follow a clip that has them."""

    joints: list[str]
    limbs: list[str]
    """The first joint of each branch among them that is as large as a limb, and so is one that was not recognised."""


def find_undriven(tree: Tree, driven: Collection[str], limb_m: float, middle: Array, left: Array) -> Undriven:
    """`limb_m` is the length of the longest limb. The plane of symmetry passes through `middle`, across `left`."""
    names = tree.model.node_joints
    idle = [node for node in tree.below(0)[1:] if names[node] not in driven]
    limbs = []
    for node in idle:
        if tree.parents[node] not in idle:
            chains = [tree.chain(node), *map(tree.chain, tree.below(node)[1:])]
            if any(_is_limb(tree, chain, limb_m, middle, left) for chain in chains if set(chain) <= set(idle)):
                limbs.append(node)
    return Undriven(tree.joints(idle), tree.joints(limbs))


def _is_limb(tree: Tree, chain: list[int], limb_m: float, middle: Array, left: Array) -> bool:
    is_long = tree.length(chain) + tree.beyond(chain[-1]) > _LIMB_SHARE * limb_m
    return bool(is_long and abs((tree.pivots[chain[-1]] - middle) @ left) > _ASIDE_SHARE * limb_m)
