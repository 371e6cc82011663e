"""ALOHA's format: one HDF5 file an episode."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from kinecho.datasets.clips import Clip
from kinecho.datasets.columns import (
    ACTION,
    ACTION_TIPS,
    OBJECTS,
    RELATIVE_ACTION,
    RELATIVE_TIPS,
    STATE,
    STATE_TIPS,
    Columns,
)
from kinecho.datasets.options import ExportOptions
from kinecho.datasets.person import PERSON_COLUMNS
from kinecho.datasets.writer import SourceTake

_NAMES = {
    ACTION: "action",
    STATE: "observations/qpos",
    OBJECTS: "observations/env_state",
    STATE_TIPS: "observations/tips",
    ACTION_TIPS: "action_tips",
    RELATIVE_ACTION: "action_relative",
    RELATIVE_TIPS: "action_relative_tips",
    **{name: f"observations/person/{name.rpartition('.')[2]}" for name in PERSON_COLUMNS},
}
_PADDING = {"kinecho/padding": True, "observations/qvel": 0.0}
"""What added rows hold, where that is not the last real row."""


class AlohaWriter:
    """The `Writer` of ALOHA's files."""

    def __init__(self, folder: Path, columns: Columns, fps: int, options: ExportOptions) -> None:
        self._folder = folder
        self._shape = columns.shape
        self._described = columns.described()
        self._fps = fps
        self._pad = options.pad
        self._lengths: list[int] = []

    def add(self, clip: Clip, take: SourceTake) -> None:
        qpos = clip.columns[STATE]
        arrays = {_NAMES.get(name, f"kinecho/{name}"): values for name, values in clip.columns.items()}
        arrays["observations/qvel"] = np.gradient(qpos, 1 / self._fps, axis=0)
        arrays["observations/effort"] = np.zeros_like(qpos)
        arrays["kinecho/padding"] = np.zeros(len(clip), bool)
        with self._file(len(self._lengths), "w") as file:
            file.attrs.update(sim=not take.is_real, fps=self._fps, task=take.task.replace("\0", ""))
            file.attrs["scripted"] = take.scripted
            file.attrs["joint_names"] = self._shape.joint_names
            for name, values in arrays.items():
                file.create_dataset(name, data=values, maxshape=(None, *values.shape[1:]))
            for name, column in self._described.items():
                file[_NAMES[name]].attrs.update(names=column.names, meaning=column.meaning)
            file["observations/effort"].attrs["measured"] = False
            images = file.create_group("observations/images")
            for name, size in self._shape.cameras.items():
                row = (*size, 3)
                video = images.create_dataset(name, (len(clip), *row), "u1", chunks=(1, *row), maxshape=(None, *row))
                for i, picture in enumerate(take.footage[name].pictures(clip.frames[name], "rgb24")):
                    video.id.write_direct_chunk((i, 0, 0, 0), picture.to_ndarray().tobytes())
        self._lengths.append(len(clip))

    def finish(self) -> None:
        """Pad the episodes to equal lengths, if asked to. Padding holds the last row still, and is marked."""
        if not self._pad:
            return
        longest = max(self._lengths)
        for number, length in enumerate(self._lengths):
            with self._file(number, "r+") as file:
                names: list[str] = []
                file.visit(names.append)
                for name in names:
                    column = file[name]
                    if isinstance(column, h5py.Dataset):
                        filler = _PADDING.get(name, column[-1])
                        column.resize(longest, axis=0)
                        column[length:] = filler

    def close(self) -> None:
        """Each file is closed as soon as it is written."""

    @contextmanager
    def _file(self, number: int, mode: str) -> Iterator[Any]:
        with _DeferredErrors(self._folder / f"episode_{number}.hdf5", f"{mode[0]}+") as raw:
            try:
                with h5py.File(raw, mode) as file:
                    yield file
            finally:
                if raw.error is not None:
                    raise raw.error


class _DeferredErrors(io.FileIO):
    """A file that keeps a failed write's error for later, since HDF5 crashes the process if it is told of one."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        whole = memoryview(data).cast("B")
        written = 0
        try:
            while written < len(whole) and self.error is None:
                written += super().write(whole[written:])
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return self.tell()
