"""The files beside a motion in another project's format, for what that format has no room for."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.files import write_bytes
from kinecho.retarget.motion import Motion
from kinecho.retarget.terrain import Terrain

ENDINGS = (".terrain.obj", ".terrain.xml", ".object.obj", ".object.tsv")
"""Each follows the motion's whole name. None is a format's own suffix, which a trainer may search a folder for."""


def companions_of(motion: Motion) -> dict[str, bytes]:
    """Return the files that a motion needs, by their endings."""
    texts = {}
    if motion.terrain is not None:
        texts[".terrain.obj"] = _obj((surface.vertices, surface.faces) for surface in motion.terrain.surfaces())
        texts[".terrain.xml"] = _mjcf(motion.terrain)
    if motion.object is not None:
        rows = np.column_stack([motion.t - motion.t[0], motion.object.poses])
        texts[".object.obj"] = _obj([(motion.object.shape.vertices, motion.object.shape.faces)])
        texts[".object.tsv"] = "\n".join(["t x y z qw qx qy qz", *map(_numbers, rows), ""]).replace(" ", "\t")
    return {ending: text.encode() for ending, text in texts.items()}


def write_companions(motion_path: Path, contents: Mapping[str, bytes]) -> None:
    """Write them beside a motion, and remove those of the motion that it replaced."""
    for ending, path in _paths(motion_path).items():
        if ending in contents:
            write_bytes(path, contents[ending])
        else:
            path.unlink(missing_ok=True)


def read_companions(motion_path: Path) -> dict[str, bytes]:
    """Return those that lie beside a motion."""
    return {ending: path.read_bytes() for ending, path in _paths(motion_path).items() if path.is_file()}


def _paths(motion_path: Path) -> dict[str, Path]:
    return {ending: motion_path.with_name(motion_path.name + ending) for ending in ENDINGS}


def _numbers(values: Array) -> str:
    return " ".join(f"{value:.6f}" for value in values.ravel())


def _obj(meshes: Iterable[tuple[Array, Indices]]) -> str:
    lines = []
    first = 1
    for number, (vertices, faces) in enumerate(meshes, start=1):
        lines.append(f"o solid_{number}")
        lines += [f"v {_numbers(vertex)}" for vertex in vertices]
        lines += [f"f {a} {b} {c}" for a, b, c in faces + first]
        first += len(vertices)
    return "\n".join([*lines, ""])


def _mjcf(terrain: Terrain) -> str:
    """Give each solid a mesh of its own, since MuJoCo collides with a mesh's hull."""
    solids = {f"terrain_{number}": corners for number, corners in enumerate(terrain.solids, start=1)}
    meshes = "".join(f'    <mesh name="{name}" vertex="{_numbers(corners)}"/>\n' for name, corners in solids.items())
    geoms = "".join(f'    <geom name="{name}" type="mesh" mesh="{name}"/>\n' for name in solids)
    return f"<mujoco>\n  <asset>\n{meshes}  </asset>\n  <worldbody>\n{geoms}  </worldbody>\n</mujoco>\n"
