"""Writing a student as an ONNX file and the manifest that describes it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinecho.balance.manifest import VERSION
from kinecho.balance.signals import width
from kinecho.base.arrays import Indices
from kinecho.base.files import write_bytes, write_text
from kinecho.base.toml_writer import TomlWriter
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.outputs import SIGNATURE
from kinecho.policies.train.tracker.signals import ACTION_RAD, DRIFT, EARLIER, GROUPS, MOST_ACTION, PRESENT
from kinecho.policies.train.tracker.whitening import Floats, Whitening
from kinecho.rig.new.humanoid import home_pose

INPUT = "input"
_OUTPUT = "action"
_OPSET = 13
_IR_VERSION = 7


class Student(NamedTuple):
    """A trained student's actor."""

    whitening: Whitening
    layers: list[tuple[Floats, Floats]]
    """Weights and biases, with an ELU after all but the last."""


def save(student: Student, model: TrainingModel, weights: Path, manifest: Path) -> None:
    """Write both files. The weights come last, so that they are never there with another's manifest, or none."""
    content = _onnx(_for_whole_robot(student, model))
    weights.unlink(missing_ok=True)
    write_text(manifest, manifest_text(model))
    write_bytes(weights, content)


def manifest_text(model: TrainingModel) -> str:
    """Return the manifest of any student for this robot."""
    toml = TomlWriter()
    toml.comment(f"{SIGNATURE} The network was trained with these gains and this steering.")
    toml.add("version", VERSION)
    toml.add("before_start", "first")
    toml.add("action", {"origin": "reference", "scale": ACTION_RAD, "clip": MOST_ACTION})
    toml.add("drift", DRIFT.model_dump(exclude_unset=True))
    blocks = [{"groups": list(GROUPS)}, {"groups": ["pose"], "earlier": EARLIER}]
    toml.table("inputs").add_list(INPUT, blocks, "This step, and then the earlier ones.")
    groups = toml.table("groups")
    for group, signals in GROUPS.items():
        groups.add(group, [{"signal": signal.name} for signal in signals])
    joints = toml.table("joints")
    values = np.c_[home_pose(model.body).round(3), model.servos.kp, model.servos.kd].tolist()
    for name, (rest, kp, kd) in zip(model.body.joint_names, values, strict=True):
        joints.add(name, {"rest": rest, "kp": kp, "kd": kd})
    return toml.text()


def input_columns(model: TrainingModel) -> tuple[Indices, int]:
    """Return where the student's inputs are among those that its manifest lists, and how many those are."""
    columns = []
    size = 0
    for signal in [*PRESENT, *GROUPS["pose"] * EARLIER]:
        columns.append(size + signal.columns(model))
        size += width(signal.name, len(model.body.joint_names))
    return np.concatenate(columns), size


def _for_whole_robot(student: Student, model: TrainingModel) -> list[tuple[Any, Any]]:
    """Return layers that take whole signals as they come, and give an action for every joint."""
    (first_weights, first_biases), *hidden, (last_weights, last_biases) = student.layers
    unwhitened = first_weights.astype(float) @ student.whitening.matrix.T
    columns, size = input_columns(model)
    first = unwhitened @ np.eye(size)[columns], first_biases - unwhitened @ student.whitening.mean
    to_joints = np.eye(len(model.body.joint_names))[:, model.joints[model.corrected]]
    return [first, *hidden, (to_joints @ last_weights, to_joints @ last_biases)]


def _onnx(layers: list[tuple[Any, Any]]) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    constants = {"least": -MOST_ACTION, "most": MOST_ACTION}
    nodes = []
    value = INPUT
    for number, (weights, biases) in enumerate(layers, start=1):
        own = {f"weights_{number}": weights, f"biases_{number}": biases}
        constants |= own
        nodes.append(helper.make_node("Gemm", [value, *own], [f"sums_{number}"], transB=1))
        value = f"hidden_{number}"
        if number < len(layers):
            nodes.append(helper.make_node("Elu", [f"sums_{number}"], [value]))
    nodes.append(helper.make_node("Clip", [f"sums_{len(layers)}", "least", "most"], [_OUTPUT]))
    graph = helper.make_graph(
        nodes,
        "student",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["robots", layers[0][0].shape[1]])],
        [helper.make_tensor_value_info(_OUTPUT, TensorProto.FLOAT, ["robots", len(layers[-1][1])])],
        [numpy_helper.from_array(np.asarray(values, np.float32), name) for name, values in constants.items()],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())
