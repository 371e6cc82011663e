"""Reading an object that a person handles: its mesh, and a table of its poses."""

from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.tables import read_table
from kinecho.human.formats.columns import other_columns
from kinecho.human.formats.pose_columns import find_pose_columns, names_a_vector
from kinecho.human.formats.raw_clip import RawClip
from kinecho.human.formats.statements import Statements
from kinecho.kinematics.formats.meshes import READERS, read_mesh
from kinecho.kinematics.formats.surface import joined
from kinecho.retarget.objects import MAX_TRIANGLES, MovingObject, Shape
from kinecho.spatial.vectors import norm, unit

_SIZES_M = (0.01, 5.0)
_FARTHEST_M = 1e4
_LONGEST_GAP_S = 0.5
_COLUMNS = "Give it the columns t, x, y, z, qw, qx, qy and qz."


def read_object(mesh: str | Path, poses: str | Path) -> MovingObject:
    """Read an object's mesh, in metres, and its poses. Their first row is at the time of the clip's first frame."""
    shape = _read_shape(Path(mesh))
    table = read_table(Path(poses), names_a_vector)
    if not table.header:
        raise InputError(poses, "it has no header, so the order of its quaternions is unknown", _COLUMNS)
    pose = find_pose_columns(table.header, table.path)
    rows = table.numbers(pose.columns) * pose.scales
    lines = [row.line for row in table.rows]
    raw = RawClip(table.path, rows, other_columns(table, pose.columns), Statements.of_table(table), lines)
    t = raw.times(None, [])
    seen = np.flatnonzero(np.isfinite(rows).all(axis=1) & rows[:, 3:].any(axis=1))
    if len(seen) < 2:
        raise InputError(poses, "it holds fewer than two poses", _COLUMNS)
    faults = {
        "its quaternion is no rotation": np.abs(norm(rows[seen, 3:]) - 1.0) > 0.05,
        f"it is over {_FARTHEST_M:,.0f} m from the origin": norm(rows[seen, :3]) > _FARTHEST_M,
        f"no pose follows it for over {_LONGEST_GAP_S:g} s": np.diff(t[seen]) > _LONGEST_GAP_S,
    }
    for cause, flags in faults.items():
        if flags.any():
            raise InputError(raw.place_of(int(seen[flags.argmax()])), cause, "Correct the poses there.")
    return MovingObject(shape, t[seen], np.hstack([rows[seen, :3], unit(rows[seen, 3:])]))


def _read_shape(path: Path) -> Shape:
    if path.suffix.lower() not in READERS or not path.is_file():
        raise InputError(path, "there is no such mesh", f"Give the object as one of: {', '.join(READERS)}.")
    vertices, faces, _ = joined(read_mesh(path))
    if len(faces) > MAX_TRIANGLES:
        raise InputError(path, f"it has over {MAX_TRIANGLES:,} triangles", "Export a coarser mesh.")
    shape = Shape(np.asarray(vertices, float), faces)
    size_m = float(np.ptp(vertices, axis=0).max())
    if not (_SIZES_M[0] <= size_m <= _SIZES_M[1] and shape.area_m2):
        cause = f"it is {size_m:.3g} m across, with {shape.area_m2:.3g} m² of surface"
        raise InputError(path, cause, "Export it in metres. From {:g} to {:g} m are read.".format(*_SIZES_M))
    return shape
