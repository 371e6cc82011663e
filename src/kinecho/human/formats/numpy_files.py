"""Clips in NumPy's files."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.base.errors import InputError
from kinecho.base.files import read_arrays
from kinecho.human.formats.columns import Column, names_time
from kinecho.human.formats.raw_clip import RawClip
from kinecho.human.formats.statements import Statements, is_statement


def read_clip_arrays(path: Path, key: str, cure: str) -> RawClip:
    """Read the motion from `key`. An `.npz` whose only table has another name is as good as an `.npy`."""
    return clip_of_arrays(path, read_arrays(path, cure), key, cure)


def clip_of_arrays(path: Path, arrays: dict[str, Any], key: str, cure: str) -> RawClip:
    """As `read_clip_arrays`, for a file that has been read. The motion is taken out of `arrays`."""
    if key not in arrays:
        tables = [name for name, values in arrays.items() if values.ndim > 1 and not _is_a_list(values)]
        if len(tables) != 1:
            raise InputError(path, f"it has no `{key}`, only {sorted(arrays)}", cure)
        key = tables[0]
    motion = np.atleast_1d(arrays.pop(key))
    statements = Statements(path)
    columns = []
    for name, values in arrays.items():
        if is_statement(name):
            statements.add(name, values.ravel().tolist())
        elif _is_a_list(values) and len(values) == len(motion):
            columns.append(Column(name, _plain(values.ravel())))
        elif len(motion) and (name == "t" or (names_time(name) and values.size > 1)):
            cause = f"it is {values.dtype} of shape {values.shape}, for {len(motion)} frames"
            raise InputError(f"{path}, at {name}", cause, cure)
    return RawClip(path, motion, columns, statements)


def _is_a_list(values: NDArray[Any]) -> bool:
    return values.ndim > 0 and values.shape[1:] in ((), (1,)) and values.dtype.kind in "bfiuUSMm"


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    if values.dtype.kind == "S":
        return np.char.decode(values, errors="replace")
    return values.astype(float if values.dtype.kind in "bfiu" else str)
