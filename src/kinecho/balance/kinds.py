"""The kinds of file that hold a learned balance controller. A new kind is one function, and one line of `KINDS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kinecho.balance.body import FreeBody
from kinecho.balance.exported.controller import ExportedController
from kinecho.balance.exported.metadata import is_exported
from kinecho.balance.interfaces import Learned
from kinecho.balance.learned import LearnedController
from kinecho.balance.network import Network
from kinecho.inference.onnx_network import OnnxNetwork


@dataclass(frozen=True, slots=True)
class PolicyFile:
    """An ONNX file that has been opened, and the user's manifest for it, if there is one."""

    weights: Path
    onnx: OnnxNetwork
    manifest: Path | None


Kind = Callable[[PolicyFile, FreeBody], Learned | None]
"""Returns None for a file of another kind, and raises `InputError` for one of its own that does not fit the robot."""


def _with_manifest(file: PolicyFile, body: FreeBody) -> Learned | None:
    return LearnedController(Network(file.weights, file.manifest, file.onnx), body) if file.manifest else None


def _exported(file: PolicyFile, body: FreeBody) -> Learned | None:
    return ExportedController(file.onnx, body, str(file.weights)) if is_exported(file.onnx.metadata) else None


KINDS: tuple[Kind, ...] = (_with_manifest, _exported)


def open_learned(weights: Path, manifest: Path | None, body: FreeBody) -> Learned:
    """Return the controller of the first kind that knows the file, or else of a shipped manifest that fits it."""
    file = PolicyFile(weights, OnnxNetwork(weights, "Export it again."), manifest)
    for kind in KINDS:
        controller = kind(file, body)
        if controller is not None:
            return controller
    return LearnedController(Network(weights, None, file.onnx), body)
