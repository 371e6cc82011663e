"""A trained grasp: the fingers' network, a planner for each hand, and their file."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import read_arrays, write_bytes
from kinecho.base.schema import check_version
from kinecho.human.samples import SIDES, Side
from kinecho.policies.grasp.grip import sizes
from kinecho.policies.grasp.pickup import find_pickup
from kinecho.policies.grasp.planner import FEATURES, KNOTS, Planner
from kinecho.rig.rig import Rig

VERSION = 1
_FORMAT = "kinecho-grasp"
_ABSURD = 1e6
_CURE = "Name a file that `kinecho train grasp` wrote."


class Layer(NamedTuple):
    """One linear layer of the fingers' network."""

    weight: Array
    """(outputs, inputs)"""
    bias: Array


@dataclass(frozen=True, slots=True)
class GraspPolicy:
    """What `kinecho train grasp` writes."""

    layers: list[Layer]
    """With tanh between them."""
    planners: dict[Side, Planner]
    joints: dict[Side, list[str]]
    """Each hand's, as its robot's file names them."""

    def predict(self, observation: Array) -> Array:
        """Return the action for one of `Grip`'s observations."""
        values = observation
        for weight, bias in self.layers[:-1]:
            values = np.tanh(weight @ values + bias)
        return self.layers[-1].weight @ values + self.layers[-1].bias

    def check_fit(self, rig: Rig, objects: Collection[str], place: object) -> list[Side]:
        """Return the rig's sides that it can drive, or refuse it. `objects` are those whose poses the robot reports."""
        cure = "Use the rig of its demonstrations, or train it again on this one."
        sides = [side for side in self.joints if side in rig.hands and side in rig.tips]
        if not sides:
            cause = f"it needs a {' or '.join(self.joints)} hand on an arm, which {rig.place} does not have"
            raise InputError(place, cause, cure)
        for side in sides:
            cause = _difference(self.joints[side], rig, side)
            if cause:
                raise InputError(place, cause, cure)
        goal = find_pickup(rig, place).goal
        if goal.object not in objects:
            cause = f"it needs the pose of {goal.object}, which nothing here reports"
            raise InputError(place, cause, "Run it in simulation.")
        return sides

    def save(self, path: Path) -> None:
        """Write it as an .npz file of plain arrays."""
        arrays: dict[str, Any] = {"format": _FORMAT, "version": VERSION}
        for index, layer in enumerate(self.layers):
            arrays |= {f"{key}_{index}": values.astype(np.float32) for key, values in layer._asdict().items()}
        for side, planner in self.planners.items():
            arrays |= {f"{side}_{x.name}": getattr(planner, x.name).astype(np.float32) for x in fields(Planner)}
            arrays[f"{side}_joints"] = self.joints[side]
        content = BytesIO()
        np.savez_compressed(content, **arrays)
        write_bytes(path, content.getvalue())

    @staticmethod
    def load(path: Path) -> "GraspPolicy":
        """Read a file, and check the shape and the numbers of every array in it."""
        arrays = read_arrays(path, _CURE)
        labels = {key: value.item() for key, value in arrays.items() if value.ndim == 0}
        if labels.get("format") != _FORMAT:
            raise InputError(path, "this is not a grasping policy", _CURE)
        check_version(labels, VERSION, path)
        if labels.get("version") != VERSION:
            raise InputError(path, "its format version is missing or unknown", _CURE)
        named = {side: arrays[f"{side}_joints"] for side in SIDES if f"{side}_joints" in arrays}
        are_names = all(names.ndim == 1 and names.dtype.kind == "U" for names in named.values())
        if not are_names or len({len(names) for names in named.values()}) != 1:
            raise InputError(path, "it does not name the joints of one hand, or as many for each of two", _CURE)
        joint_count = len(next(iter(named.values())))
        reader = _Reader(path, arrays)
        planners = {side: reader.planner(side, joint_count) for side in named}
        joints = {side: names.tolist() for side, names in named.items()}
        return GraspPolicy(reader.layers(joint_count), planners, joints)


def finger_names(rig: Rig, side: Side) -> list[str]:
    """Return the joints of a rig's hand, as its robot's file names them."""
    return [joint.partition("/")[2] for joint in rig.fingers[side]]


def _difference(ours: list[str], rig: Rig, side: Side) -> str:
    """Return how a policy's joints differ from those of a rig's hand, or nothing if they do not."""
    theirs = finger_names(rig, side)
    extra = [joint for joint in ours if joint not in theirs]
    missing = [joint for joint in theirs if joint not in ours]
    if extra:
        return f"it moves {', '.join(extra)}, which the {side} hand of {rig.place} does not have"
    if missing:
        return f"it knows nothing of {', '.join(missing)}, which the {side} hand of {rig.place} has"
    if ours != theirs:
        return f"its {side} joints are in the order {', '.join(ours)}, and the rig's {', '.join(theirs)}"
    return ""


@dataclass(frozen=True, slots=True)
class _Reader:
    """Takes a policy's parts from the arrays of its file."""

    path: Path
    arrays: dict[str, Any]

    def planner(self, side: Side, joint_count: int) -> Planner:
        scenes = self._numbers(f"{side}_scenes", None, FEATURES)
        planner = Planner(
            scenes=scenes,
            lengths=self._numbers(f"{side}_lengths", FEATURES),
            weights=self._numbers(f"{side}_weights", len(scenes), KNOTS, 6 + joint_count),
            mean=self._numbers(f"{side}_mean", KNOTS, 6 + joint_count),
            wxyz=self._numbers(f"{side}_wxyz", 4),
            p_palm_grip=self._numbers(f"{side}_p_palm_grip", 3),
        )
        if planner.lengths.min() < 1.0 / _ABSURD or abs(np.linalg.norm(planner.wxyz) - 1.0) > 1e-3:
            raise InputError(self.path, f"{side}_lengths is not positive, or {side}_wxyz is no rotation", _CURE)
        return planner

    def layers(self, joint_count: int) -> list[Layer]:
        inputs, outputs = sizes(joint_count)
        depth = max(sum(key.startswith("weight_") for key in self.arrays), 1)
        layers = []
        for index in range(depth):
            weight = self._numbers(f"weight_{index}", outputs if index == depth - 1 else None, inputs)
            layers.append(Layer(weight, self._numbers(f"bias_{index}", len(weight))))
            inputs = len(weight)
        return layers

    def _numbers(self, key: str, *shape: int | None) -> Array:
        """Return an array of finite floats that has this shape, in which None stands for any length."""
        place = f"{self.path}, at {key}"
        found = self.arrays.get(key)
        if found is None or found.dtype.kind != "f" or not found.size:
            raise InputError(place, "this array of floats is missing", _CURE)
        if found.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, found.shape, strict=True)):
            raise InputError(
                place, f"its shape is {found.shape}, where {shape} is needed".replace("None", "any"), _CURE
            )
        values = np.array(found, np.float64)
        if not (np.abs(values) < _ABSURD).all():
            raise InputError(place, "a number is not finite, or is absurdly large", _CURE)
        return values
