"""A learned balance controller's two files: its weights, and the manifest that describes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.balance.manifest import ControllerManifest, shipped_manifests
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.inference.onnx_network import OnnxNetwork, brief


def policy_files(path: Path) -> tuple[Path, Path | None]:
    """Given either file, return the weights, and the manifest if the user has one."""
    if path.suffix.lower() == ".toml":
        weights = ControllerManifest.load(path).weights or f"{path.stem}.onnx"
        return path.parent / weights, path
    beside = path.with_name(f"{path.stem}.toml")
    return path, beside if beside.exists() else None


class Network:
    """Weights, with a manifest that is known to fit them."""

    def __init__(self, weights: Path, manifest: Path | None = None, opened: OnnxNetwork | None = None) -> None:
        """Without a manifest, take the shipped one that fits. The network is run once, so that faults show now."""
        self.place = str(weights)
        self._onnx = opened or OnnxNetwork(weights, "Export it again.")
        differences = []
        for path in [manifest] if manifest else shipped_manifests():
            self.manifest = ControllerManifest.load(path)
            self._output = self.manifest.action.output or self._onnx.output_names[0]
            difference = self._difference()
            if not difference:
                return
            source = path if manifest else f"the description of {self.manifest.name}"
            differences.append(f"{difference}, by {source}")
        expected = manifest or weights.with_name(f"{weights.stem}.toml")
        cure = f"Describe it in {expected}, as docs/reference/balance-manifest.md explains."
        raise InputError(weights, "; ".join(differences), cure)

    def run(self, inputs: Mapping[str, Any]) -> Array:
        """Return one action for each joint, in the manifest's order."""
        return self._onnx.run(inputs, self._output).ravel()

    def _difference(self) -> str:
        """Return how the network differs from the manifest, or nothing if it does not."""
        widths = self.manifest.widths
        shapes = self._onnx.input_shapes
        if shapes.keys() != widths.keys():
            return f"its inputs are named {', '.join(shapes) or 'nothing'}, and should be {', '.join(widths)}"
        for name, shape in shapes.items():
            if len(shape) != 2 or (isinstance(shape[1], int) and shape[1] != widths[name]):
                return f"its input {name!r} has the shape {shape}, and should have [1, {widths[name]}]"
        if self._output not in self._onnx.output_names:
            return f"its outputs are named {', '.join(self._onnx.output_names)}, and one should be {self._output}"
        try:
            actions = self.run({name: np.zeros((1, size), np.float32) for name, size in widths.items()})
        except Exception as error:  # onnxruntime's errors share no narrower class.
            return f"it cannot be run ({brief(error)})"
        joints = len(self.manifest.joints)
        if actions.size != joints:
            return f"it gives {actions.size} actions, and should give one for each of {joints} joints"
        return ""
