"""Keeping a training on disk as it goes, so that an interrupted one goes on where it was."""

import time
from io import BytesIO
from pathlib import Path
from typing import Any

import torch

from kinecho.base.errors import InputError
from kinecho.base.files import write_bytes

VERSION = 1
EVERY_S = 30.0
_CURE = "Repeat the command that left it, or name another output, or add --overwrite to start afresh."


class Checkpoint:
    """The file of one training."""

    def __init__(self, path: Path, fingerprint: str, *, overwrite: bool) -> None:
        """`fingerprint` tells this training from any other. With `overwrite`, another's file is replaced."""
        self._path = path
        self._label = {"version": VERSION, "fingerprint": fingerprint}
        self._overwrite = overwrite
        self._saved_at_s = time.monotonic()

    def load(self) -> dict[str, Any]:
        """Return the state of each learner that has begun."""
        if not self._path.exists():
            return {}
        try:
            stored = torch.load(self._path, weights_only=True)
            if stored["label"] == self._label:
                return dict(stored["learners"])
            cause = "it holds an unfinished training with other motions, another robot or other options"
        except Exception:  # torch's errors for a damaged file share no narrower class.
            cause = "it is not the checkpoint of a training, or is damaged"
        if not self._overwrite:
            raise InputError(self._path, cause, _CURE)
        return {}

    def is_due(self) -> bool:
        """Return whether it is time to save again."""
        return time.monotonic() - self._saved_at_s >= EVERY_S

    def save(self, learners: dict[str, Any]) -> None:
        """Write the whole file, or leave the last one as it was."""
        content = BytesIO()
        torch.save({"label": self._label, "learners": learners}, content)
        write_bytes(self._path, content.getvalue())
        self._saved_at_s = time.monotonic()
