"""FBX, binary or text. Only the tree of nodes and its animation are read."""

from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.human.body.capture import Capture, Reading, distinct, posed_skeleton
from kinecho.human.formats.native.running import CURE, arrays_from
from kinecho.human.formats.times import checked_frame_s
from kinecho.spatial.vectors import upright


def read_fbx(path: Path, reading: Reading) -> Capture:
    """Read the file's longest animation, at the scene's rate."""
    from scipy.spatial.transform import Rotation

    file = arrays_from("fbx_nodes.py", "ufbx", "fbx", path)
    if file["takes"] > 1:
        reading.notes.append(f"Of {file['takes']} animations, the longest was read: {str(file['take'])!r:.60}.")
    parents = file["parents"].tolist()
    transforms = file["transforms"].swapaxes(0, 1)
    if not ((np.abs(transforms) < 1e9).all() and transforms[..., 3:7].any(axis=2).all()):
        raise InputError(path, "a value is NaN, or absurdly large", CURE)
    p = transforms[..., :3].copy()
    axes = np.empty((*p.shape, 3))  # They carry each node's scale, as its children's offsets do.
    for node, parent in enumerate(parents):
        axes[:, node] = Rotation.from_quat(transforms[:, node, 3:7]).as_matrix() * transforms[:, node, None, 7:]
        if parent >= 0:
            p[:, node] = p[:, parent] + np.einsum("tij,tj->ti", axes[:, parent], p[:, node])
            axes[:, node] = axes[:, parent] @ axes[:, node]
    R = upright(axes[..., 2], axes[..., 1])
    R_from_rest = R[:-1] @ R[-1].swapaxes(1, 2)
    frame_s = checked_frame_s(float(file["rate_hz"]), path)
    skeleton = posed_skeleton(path, distinct(file["names"].tolist()), parents, p[:-1], R_from_rest, frame_s, p[-1])
    return Capture(skeleton, reading.known)
