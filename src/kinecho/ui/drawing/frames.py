"""A picture as the bytes that `view.js` shows.

A frame is the length of a JSON header as a uint32, that header, the meshes that it lists, and then the rows of each
batch that it lists. A mesh is float32 vertices and then uint32 faces. Rows are float32. All is little-endian.
"""

import json
import math
import struct
from collections.abc import Iterator, Mapping

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.formats.surface import Surface
from kinecho.ui.drawing.picture import RGB, SCALE, XYZ, Picture
from kinecho.ui.drawing.shapes import COARSE, SHAPES

_VISIBLE = 3e-4
"""In metres, or of a quaternion. A smaller change is not worth drawing."""
_CLOSED = {*SHAPES, *COARSE}
"""The meshes whose insides can never be seen."""
_THIN_RAD = 0.012
"""A ball or a rod whose radius looks smaller than this is drawn coarsely. With no GPU, every triangle counts."""


class FrameEncoder:
    """Encodes pictures for one browser. It sends each mesh once, with the first frame that needs it."""

    def __init__(self, meshes: Mapping[str, Surface]) -> None:
        self._meshes = meshes
        self._sent_meshes = set[str]()
        self._shown_header: dict[str, object] = {}
        self._shown_rows = np.zeros((0, RGB.stop))

    def encode(self, picture: Picture) -> bytes | None:
        """Return a frame, or None if the picture looks just like the last one that was returned."""
        batches = dict(_batches(picture))
        rows = np.nan_to_num(np.concatenate([self._shown_rows[:0], *batches.values()]))
        rows[:, XYZ] -= picture.origin
        header: dict[str, object] = {
            "view": picture.view._asdict(),
            "origin": picture.origin,
            "labels": dict(picture.labels),
            "batches": [{"mesh": mesh, "faint": faint, "count": len(some)} for (mesh, faint), some in batches.items()],
        }
        if header == self._shown_header and (np.abs(rows - self._shown_rows) <= _VISIBLE).all():
            return None
        self._shown_header = header
        self._shown_rows = rows

        new = {name: COARSE.get(name) or self._meshes[name] for name, _ in batches if name not in self._sent_meshes}
        self._sent_meshes.update(new)
        listed = [
            {"name": name, "vertices": len(mesh.vertices), "faces": len(mesh.faces), "closed": name in _CLOSED}
            for name, mesh in new.items()
        ]
        text = json.dumps(header | {"meshes": listed}).encode()
        text += b" " * (-len(text) % 4)  # A browser reads numbers only at multiples of their size.
        parts = [struct.pack("<I", len(text)), text]
        for mesh in new.values():
            parts += [np.asarray(mesh.vertices, "<f4").tobytes(), np.asarray(mesh.faces, "<u4").tobytes()]
        return b"".join([*parts, rows.astype("<f4").tobytes()])


def _batches(picture: Picture) -> Iterator[tuple[tuple[str, bool], Array]]:
    """Yield the rows of each mesh, faint or not, with the thin ones under the mesh's coarse twin."""
    thin_m = _THIN_RAD * math.dist(picture.view.eye, picture.view.look_at)
    for (mesh, faint), parts in picture.solids.items():
        rows = np.concatenate([np.zeros((0, RGB.stop)), *parts])
        is_coarse = (rows[:, SCALE][:, :2].max(axis=1) < thin_m) & (f"coarse {mesh}" in COARSE)
        for name, some in ((mesh, rows[~is_coarse]), (f"coarse {mesh}", rows[is_coarse])):
            if len(some):
                yield (name, faint), some
