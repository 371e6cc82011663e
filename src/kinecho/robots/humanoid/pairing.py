"""Which branches of a robot's tree of joints are the left and the right of one pair of limbs."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from kinecho.base.arrays import Array
from kinecho.robots.humanoid.tree import Chain, Tree
from kinecho.spatial.vectors import unit

_SHORTEST_LIMB_M = 0.15
"""From a limb's first joint to its last. Fingers are shorter."""
_NARROWEST_M = 0.06
"""From one limb to the other. Fingers are closer."""
_MORE_THAN_A_FINGER = 5
"""Branches with this many joints each may be smaller than that, as a toy's legs are."""
_TOY_SHARE = 0.3
"""How much smaller."""
_MIRROR_SHARE = 0.12
"""Mirrored joints miss each other's image by less than this share of the limb's length."""
_LEAST_BULK = 0.02
"""A pair with less than this share of the largest pair's mass times length is a pair of rods, ears or the like."""
_Miss = Callable[[Chain, Chain], float]
"""How unlike a pair two chains are. It is infinite if they are none."""


def find_pairs(tree: Tree) -> list[list[Chain]]:
    """Return the pairs of limbs: those that mirror each other, and if that leaves room, those that do so roughly."""
    pairs = _bulkiest(tree, _pairs_below(tree, 0, lambda a, b: _mirror_miss(tree, a, b), []))
    if not pairs:
        pairs = _bulkiest(tree, _pairs_below(tree, 0, lambda a, b: _name_miss(tree, a, b), []))
    if len(pairs) == 1:
        known = pairs[0]
        others = _pairs_below(tree, 0, lambda a, b: _side_miss(tree, known, a, b), known)
        pairs = _bulkiest(tree, [known, *sorted(others, key=lambda pair: _bulk(tree, pair))[-1:]])
    return pairs


def across(tree: Tree, pair: list[Chain]) -> Array:
    """Return the direction from the second limb to the first, by their first three joints."""
    gaps = [tree.pivots[a] - tree.pivots[b] for a, b in zip(*pair, strict=False)]
    return unit(sum(gaps[:3], np.zeros(3)))


def snapped(direction: Array) -> Array:
    """Return the base's own axis if one is within 25 degrees, since a trunk leans a little by design."""
    nearest = np.argmax(np.abs(direction))
    return np.array(np.eye(3)[nearest] * np.sign(direction[nearest])) if abs(direction[nearest]) > 0.9 else direction


def _pairs_below(tree: Tree, node: int, miss: _Miss, taken: list[Chain]) -> list[list[Chain]]:
    """Pair the branches of each link, the likest first. Nothing is looked for on a limb, or on the way to `taken`."""
    children = [child for child in tree.children[node] if all(child != chain[0] for chain in taken)]
    trunk = {above for chain in taken for above in tree.path(chain[0])}
    chains = [tree.chain(child) for child in children if child not in trunk]
    limbs = [chain for chain in chains if tree.freedoms(chain) >= 3 and tree.length(chain) > 0.0]
    pairs = []
    for share, a, b in sorted((miss(a, b), a, b) for a, b in combinations(limbs, 2)):
        if share < math.inf and a[0] in children and b[0] in children:
            children.remove(a[0])
            children.remove(b[0])
            pairs.append([a, b])
    return pairs + [pair for child in children for pair in _pairs_below(tree, child, miss, taken)]


def _bulk(tree: Tree, pair: list[Chain]) -> float:
    return min(tree.mass(chain[0]) * (tree.length(chain) + tree.beyond(chain[-1])) for chain in pair)


def _bulkiest(tree: Tree, pairs: list[list[Chain]]) -> list[list[Chain]]:
    most = max((_bulk(tree, pair) for pair in pairs), default=0.0)
    return [pair for pair in pairs if _bulk(tree, pair) >= _LEAST_BULK * most]


def _could_pair(tree: Tree, a: Chain, b: Chain) -> bool:
    """Say whether two chains have the sizes of two limbs, and are as far apart as those are."""
    shorter, length = sorted(map(tree.length, (a, b)))
    scale = _TOY_SHARE if min(map(tree.freedoms, (a, b))) >= _MORE_THAN_A_FINGER else 1.0
    count = min(len(a), len(b), 4)
    sideways = across(tree, [a, b])
    apart = (tree.pivots[a[:count]] - tree.pivots[b[:count]]) @ sideways
    ends_apart = (tree.pivots[a[-1]] - tree.pivots[b[-1]]) @ sideways
    is_long = shorter >= max(scale * _SHORTEST_LIMB_M, 0.6 * length)
    is_side_by_side = apart.max() >= max(0.1 * length, scale * _NARROWEST_M) and apart[0] <= 1.4 * length
    are_facing_robots = apart[0] > 0.5 * length and ends_apart < 0.4 * apart[0]
    return bool(is_long and is_side_by_side and not are_facing_robots)


def _mirror_miss(tree: Tree, a: Chain, b: Chain) -> float:
    """Return how far two chains' first joints are from mirror images, as a share of their length.

    A file may put a hinge anywhere along its axis, so a miss along an axis that both share does not count.
    """
    if not _could_pair(tree, a, b):
        return math.inf
    count = min(len(a), len(b), 4)
    p_a = tree.pivots[a[:count]]
    p_b = tree.pivots[b[:count]]
    axes_a = tree.axes[a[:count]]
    axes_b = tree.axes[b[:count]]
    is_hinge = np.array([tree.kinds[node] == "hinge" for node in a[:count]])
    shares = []
    for normal in (across(tree, [a, b]), snapped(across(tree, [a, b]))):
        mirror = np.eye(3) - 2.0 * np.outer(normal, normal)
        middle = normal * ((p_a + p_b) / 2.0 @ normal).mean()
        misses = (p_b - middle) @ mirror + middle - p_a
        is_shared = is_hinge & (np.abs((axes_b @ mirror * axes_a).sum(axis=1)) > 0.98)
        misses -= axes_a * (is_shared * (misses * axes_a).sum(axis=1))[:, None]
        shares.append(float(np.linalg.norm(misses, axis=1).max()) / max(tree.length(a), tree.length(b)))
    return min(shares) if min(shares) < _MIRROR_SHARE else math.inf


def _name_miss(tree: Tree, a: Chain, b: Chain) -> float:
    """Take two chains for a pair if their names say that they are a left leg and a right one."""
    are_legs = tree.hint(a, "leg", "arm") == tree.hint(b, "leg", "arm") == 1
    are_opposite = tree.hint(a, "left", "right") * tree.hint(b, "left", "right") == -1
    return 0.0 if are_legs and are_opposite and _could_pair(tree, a, b) else math.inf


def _side_miss(tree: Tree, known: list[Chain], a: Chain, b: Chain) -> float:
    """Return how unevenly two chains start on the two sides of a `known` pair, whatever their poses and their ends."""
    sideways = snapped(across(tree, known))
    middle = tree.pivots[[chain[0] for chain in known]].mean(axis=0)
    aside_a, aside_b = ((tree.pivots[chain[:2]].mean(axis=0) - middle) @ sideways for chain in (a, b))
    shorter_m = min(tree.length(chain) + tree.beyond(chain[-1]) for chain in (a, b))
    if aside_a * aside_b >= 0.0 or shorter_m < 0.25 * tree.length(known[0]):
        return math.inf
    share = float(abs(aside_a + aside_b) / abs(aside_a - aside_b))
    return share if share < 0.4 else math.inf
