"""Loading and running an ONNX file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.base.files import MAX_ARRAY_BYTES, read_bytes

_ONLY_FATAL_ERRORS = 4


class OnnxNetwork:
    """A network that onnxruntime runs on one thread, so that the loop keeps a core and results repeat."""

    def __init__(self, path: Path, cure: str) -> None:
        """`cure` is what to tell the user if the file is no network."""
        content = read_bytes(path, max_bytes=MAX_ARRAY_BYTES)
        with needing("policies", path):
            import onnxruntime
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL_ERRORS
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower class.
            raise InputError(path, f"it is no ONNX network ({brief(error)})", cure) from None
        self.input_shapes: dict[str, list[int | str | None]] = {x.name: x.shape for x in self._session.get_inputs()}
        """A length that the file leaves open is a name, or None."""
        self.output_names: list[str] = [output.name for output in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        """Whatever its exporter noted in it."""

    def run(self, inputs: Mapping[str, Any], output: str) -> Array:
        """Return one output, in double precision. Inputs that do not fit raise onnxruntime's own errors."""
        return np.asarray(self._session.run([output], inputs)[0], float)


def brief(error: Exception) -> str:
    """Return the start of an error's message, on one line."""
    return f"{' '.join(str(error).split()):.200}"
