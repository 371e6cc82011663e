"""Keeping a search on disk as it goes, so that an interrupted one goes on where it was."""

import hashlib
import time
from contextlib import suppress
from dataclasses import asdict, fields

import mujoco
import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.files import read_arrays, writing
from kinecho.base.home import home_folder
from kinecho.refining.plant import Plant
from kinecho.refining.search import SearchState
from kinecho.sim.reference import Reference

VERSION = 1
EVERY_S = 20.0
_KEPT_S = 30 * 86_400.0
"""A search that nobody has resumed is deleted after this long."""


class Checkpoint:
    """The file of one search. It is named after the physics and the reference, so no other search can take it up."""

    def __init__(self, plant: Plant, reference: Reference) -> None:
        digest = hashlib.sha256(f"{VERSION} {mujoco.__version__} {plant.mjcf} {plant.max_speed.tolist()}".encode())
        digest.update(reference.qpos.tobytes())
        self.path = home_folder() / "searches" / f"{digest.hexdigest()[:32]}.npz"
        self.trouble = ""
        """Why the search could not be saved, if it could not."""
        self._saved_at_s = time.monotonic()

    def load(self) -> SearchState | None:
        """Return the state that was last saved, or None if there is no whole one."""
        with suppress(InputError, KeyError):
            arrays = read_arrays(self.path, "")
            numbers = {field.name: arrays[field.name].item() for field in fields(SearchState)[1:]}
            return SearchState(arrays["commands"], **numbers)
        return None

    def save_if_due(self, state: SearchState) -> None:
        """Save the state, unless that was done lately. The search is worth more than its file, so this never fails."""
        if time.monotonic() - self._saved_at_s < EVERY_S:
            return
        try:
            with writing(self.path) as file:
                np.savez(file, version=VERSION, **asdict(state))
        except InputError as error:
            self.trouble = f"{error.place} {error.cause}"
        self._saved_at_s = time.monotonic()

    def remove(self) -> None:
        """Delete the file, and those of searches that were abandoned long ago."""
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            for path in self.path.parent.glob(f"{'[0-9a-f]' * 32}.npz"):
                if time.time() - path.stat().st_mtime > _KEPT_S:
                    path.unlink()
