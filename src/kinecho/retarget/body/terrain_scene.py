"""Adding a terrain to a solver's collision tables, quickly enough to do for every clip.

The result is what `Terrain.added_to` gives the kernels, without working out the robot's own pairs again.
"""

from collections.abc import Collection

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.collisions import FLOOR, Collisions, in_tree_order, obstacle_table
from kinecho.kinematics.kernels import Scene
from kinecho.retarget.terrain import Terrain


def scene_on(
    terrain: Terrain, collisions: Collisions, scene: Scene | None = None, spared: Collection[int] = ()
) -> Scene:
    """Return the scene of `collisions`, in which whatever keeps off the floor also keeps off each solid.

    To add to an earlier result, pass that as `scene`. Shapes on the `spared` nodes may pass through the solids.
    """
    scene = scene or collisions.scene
    floor = next(index for index, shape in enumerate(collisions.shapes) if shape is FLOOR)
    on_floor = scene.pairs[scene.pairs["b"] == floor]
    if spared:
        on_floor = on_floor[~np.isin(scene.shapes["node"][on_floor["a"]], list(spared))]
    if not len(on_floor) or not terrain.solids:
        return scene
    solids, vertices = obstacle_table(in_tree_order(terrain.obstacles()))
    count = len(solids)
    solids["first"] += len(scene.vertices)
    solids["last"] += len(scene.vertices)

    spans = _tree(0, count, 0)
    firsts, ends, skips = np.array(spans).T
    bounds = [_union(solids["bounds"][first:end]) for first, end, _ in spans]

    # The pairs are sorted by the robot's cluster, and each cluster walks a copy of the tree.
    clusters, starts, sizes = np.unique(scene.shapes["cluster"][on_floor["a"]], return_index=True, return_counts=True)
    pairs = np.tile(on_floor, (count, 1))
    pairs["b"] = len(scene.shapes) + np.arange(count)[:, None]
    blocks = np.zeros((len(clusters), len(spans)), scene.blocks.dtype)
    blocks["a"] = clusters[:, None]
    blocks["b"] = len(scene.clusters) + np.arange(len(spans))
    blocks["first"] = len(scene.pairs) + len(on_floor) * firsts + starts[:, None]
    blocks["last"] = blocks["first"] + sizes[:, None] * (ends - firsts == 1)
    blocks["margin"] = on_floor["margin"].max()
    blocks["skip"] = len(scene.blocks) + len(spans) * np.arange(len(clusters))[:, None] + skips
    return scene._replace(
        shapes=np.concatenate([scene.shapes, solids], dtype=solids.dtype),
        pairs=np.concatenate([scene.pairs, pairs.ravel()], dtype=pairs.dtype),
        blocks=np.concatenate([scene.blocks, blocks.ravel()], dtype=blocks.dtype),
        clusters=np.concatenate([scene.clusters, bounds]),
        vertices=np.concatenate([scene.vertices, vertices]),
    )


def _tree(first: int, end: int, index: int) -> list[tuple[int, int, int]]:
    """Return a tree of boxes around a run of solids, in the order in which it is walked from entry `index` on.

    Each entry has its own run of solids, and the index of the entry that follows its branches.
    """
    branches = []
    if end - first > 1:
        middle = (first + end) // 2
        branches += _tree(first, middle, index + 1)
        branches += _tree(middle, end, index + 1 + len(branches))
    return [(first, end, index + 1 + len(branches)), *branches]


def _union(bounds: Array) -> Array:
    return np.array([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)])
