"""The motor commands that a refined motion carries, with all that it takes to replay them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError

_DIMENSIONS = {"qpos0": 1, "qvel0": 1, "ctrl": 2}


@dataclass(frozen=True, eq=False)
class Commands:
    """Started at `qpos0` and `qvel0`, and given each row of `ctrl` for one step, the model `mjcf` makes the motion."""

    mjcf: str
    """A whole MuJoCo model, which needs no file beside it."""
    qpos0: Array
    qvel0: Array
    ctrl: Array
    """(steps, joints): the targets of the model's servos, in radians."""

    def arrays(self) -> dict[str, Any]:
        """Return them as the keys of an `.npz`."""
        return {"mjcf": self.mjcf, "qpos0": self.qpos0, "qvel0": self.qvel0, "ctrl": self.ctrl}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Any], path: str | Path) -> "Commands | None":
        """Return what `arrays` wrote into the file at `path`, or None if it has no commands."""
        if not arrays.keys() >= {"mjcf", *_DIMENSIONS}:
            return None
        for key, dimensions in _DIMENSIONS.items():
            values = arrays[key]
            if values.ndim != dimensions or values.dtype.kind not in "fiu" or not np.isfinite(values).all():
                cause = f"it is not a {dimensions}-dimensional array of finite numbers"
                raise InputError(f"{path}, at {key}", cause, "Refine the motion again.")
        return Commands(str(arrays["mjcf"]), *(arrays[key].astype(float) for key in _DIMENSIONS))
