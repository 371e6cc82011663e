"""The files that a training writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kinecho.base.errors import InputError
from kinecho.base.outputs import check_new, check_not_input, check_writable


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
    check_new(outputs.manifest, overwrite=overwrite, inputs=inputs)
    check_not_input(outputs.checkpoint, inputs)
    check_writable(outputs.checkpoint)
    return outputs
