"""The files that a training writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kinecho.base.errors import InputError
from kinecho.base.outputs import check_new, check_not_input, check_writable

SIGNATURE = "Written by `kinecho train tracker`."
"""A manifest's first comment begins so."""


class Outputs(NamedTuple):
    """They lie side by side."""

    weights: Path
    manifest: Path
    checkpoint: Path
    """It is there only while the training is unfinished."""


def checked_outputs(out: Path, inputs: Iterable[Path | None], *, overwrite: bool) -> Outputs:
    """Return the files for the weights at `out`. Training is dear, so only `overwrite` replaces an earlier result."""
    if out.suffix.lower() != ".onnx":
        raise InputError(out, "a balance controller is saved as an .onnx file", "Name one, as in -o walker.onnx")
    outputs = Outputs(out, out.with_suffix(".toml"), out.with_suffix(".checkpoint"))
    inputs = list(inputs)
    check_new(outputs.weights, overwrite=overwrite, inputs=inputs)
    for beside in (outputs.manifest, outputs.checkpoint):
        check_not_input(beside, inputs)
        check_writable(beside)
    if outputs.manifest.exists() and not outputs.manifest.read_bytes().startswith(f"# {SIGNATURE}".encode()):
        cause = f"the manifest of {out.name} would go here, and no training wrote this file"
        raise InputError(outputs.manifest, cause, "Move it, or name another output.")
    return outputs
