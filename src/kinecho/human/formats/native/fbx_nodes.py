"""Writes the nodes of an FBX file, and their transforms through its longest animation, to standard output."""

import os
import sys
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

MAX_NODES = 2000
_held: list[Any] = []


def _hold(element: Any) -> Any:
    """ufbx 0.0.5 goes on using an element's Python object after that is freed, so none may ever be."""
    _held.append(element)
    return element


def _is_animated(take: Any) -> bool:
    """Mixamo's files have an empty `Take 001`, which is often longer than their animation."""
    return take.time_end > take.time_begin and any(len(layer.anim_values) for layer in _hold(list(take.layers)))


def read(path: Path, max_poses: int) -> dict[str, Any]:
    """Return (nodes, frames + 1, 10) `transforms`, each a translation, xyzw and a scale. The last is the rest pose."""
    import ufbx

    scene = ufbx.load_memory(
        _hold(path.read_bytes()),
        file_format=ufbx.FileFormat.FBX,
        ignore_geometry=True,
        ignore_embedded=True,
        node_depth_limit=MAX_NODES,
        inherit_mode_handling=ufbx.InheritModeHandling.HELPER_NODES,
    )
    nodes = _hold(list(_hold(scene).nodes))  # The root comes first, and parents before their children.
    if len(nodes) > MAX_NODES:
        return {"fault": f"it has over {MAX_NODES:,} nodes"}
    takes = [take for take in _hold(list(scene.anim_stacks)) if _is_animated(take)]
    if not takes:
        return {"fault": "it holds no animation"}
    take = max(takes, key=lambda take: take.time_end - take.time_begin)
    rate_hz = scene.settings.frames_per_second
    frames = (take.time_end - take.time_begin) * rate_hz + 1.01
    if not 1 <= frames * len(nodes) <= max_poses:
        return {"fault": f"{frames:,.0f} frames of {len(nodes):,} nodes are over {max_poses:,} poses"}
    times = [take.time_begin + frame / rate_hz for frame in range(int(frames))]
    anim = _hold(take.anim)
    transforms = np.empty((len(nodes), len(times) + 1, 10))
    for rows, node in zip(transforms, nodes, strict=True):
        poses = [*(ufbx.evaluate_transform(anim, node, time) for time in times), node.local_transform]
        rows[:] = [(*translation, *xyzw, *scale) for translation, xyzw, scale in poses]
    return {
        "names": [node.name[:200] for node in nodes],
        "parents": [-1, *(_hold(node.parent).typed_id for node in nodes[1:])],
        "transforms": transforms,
        "rate_hz": rate_hz,
        "take": take.name,
        "takes": len(takes),
    }


if __name__ == "__main__":
    content = BytesIO()
    np.savez(content, **read(Path(sys.argv[1]), int(sys.argv[2])))
    sys.stdout.buffer.write(content.getvalue())
    sys.stdout.flush()
    os._exit(0)  # An ordinary exit would free the elements.
