"""Small ONNX files, written field by field as onnx.proto lays them out, and manifests to go with them."""

import numpy as np

from kinecho.balance.manifest import shipped_manifests

TWIST2_MANIFEST = next(path for path in shipped_manifests() if path.stem == "twist2")


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _declared(name, width):
    shape = _field(1, _field(1, 1)) + _field(1, _field(1, width))
    return _field(1, name) + _field(2, _field(1, _field(1, 1) + _field(2, shape)))


def linear(path, weights, name="input"):
    """Write a network whose output is its input times `weights`."""
    rows, columns = weights.shape
    tensor = _field(1, rows) + _field(1, columns) + _field(2, 1) + _field(8, "w")
    node = _field(1, name) + _field(1, "w") + _field(2, "action") + _field(4, "MatMul")
    graph = _field(1, node) + _field(2, "linear") + _field(5, tensor + _field(9, weights.astype(np.float32).tobytes()))
    graph += _field(11, _declared(name, rows)) + _field(12, _declared("action", columns))
    path.write_bytes(_field(1, 8) + _field(8, _field(2, 13)) + _field(7, graph))
    return path


def affine(path, inputs, outputs, metadata):
    """Write a network with metadata. `inputs` has widths, and each output is an input's name, weights and a bias."""

    def tensor(name, values):
        shape = b"".join(_field(1, length) for length in values.shape)
        return _field(5, shape + _field(2, 1) + _field(8, name) + _field(9, values.astype(np.float32).tobytes()))

    graph = _field(2, "affine") + b"".join(_field(11, _declared(name, width)) for name, width in inputs.items())
    for name, (source, weights, bias) in outputs.items():
        node = _field(1, source) + _field(1, f"{name}.w") + _field(1, f"{name}.b") + _field(2, name) + _field(4, "Gemm")
        graph += _field(1, node) + tensor(f"{name}.w", weights) + tensor(f"{name}.b", bias)
        graph += _field(12, _declared(name, len(bias)))
    notes = b"".join(_field(14, _field(1, key) + _field(2, value)) for key, value in metadata.items())
    path.write_bytes(_field(1, 8) + _field(8, _field(2, 13)) + _field(7, graph) + notes)
    return path


def manifest_beside(weights, *changes):
    """Write TWIST2's manifest, with each pair of old and new text replaced."""
    text = TWIST2_MANIFEST.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (path := weights.with_suffix(".toml")).write_text(text)
    return path
