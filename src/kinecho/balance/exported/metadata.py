"""Reading an exported policy's metadata. Each value is a list with commas, and numbers have three decimals."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from kinecho.balance.manifest import Motor
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import validate

CURE = "Export it again, from the tracking task of mjlab 1.6 or of BeyondMimic."
MOST_STEPS = 200
"""Of one term's history."""
_COMMAND = "motion"
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Term:
    """One observation. It is clipped, then scaled, and the network reads its last `steps` values, oldest first."""

    name: str
    clip: Array
    """The least and the greatest value."""
    scale: Array
    """One for all of its values, or one for each."""
    steps: int


@dataclass(frozen=True, slots=True)
class Description:
    """What a file says of its policy. Whatever it has for each joint is in the order of `motors`."""

    motors: dict[str, Motor]
    action_scale: Array
    terms: list[Term]
    anchor: str
    """The link whose pose is compared with the reference's."""
    bodies: list[str]
    """The links whose poses are in the file's own motion."""


def is_exported(metadata: Mapping[str, str]) -> bool:
    """Return whether this is the metadata of one of these trainers, for any task."""
    return "observation_names" in metadata


def read_description(metadata: Mapping[str, str], place: str) -> Description:
    """Raise `InputError`, with the key, unless the metadata describes a motion-tracking policy in full."""
    keys = _Keys(metadata, place)
    commands = keys.names("command_names")
    if commands != [_COMMAND]:
        cause = f"it follows the command {', '.join(commands)}, and kinecho can give only `{_COMMAND}`"
        raise InputError(place, cause, "Give a policy of a motion-tracking task.")
    joints = keys.names("joint_names")
    if len(set(joints)) < len(joints):
        raise keys.error("joint_names", "it names a joint twice")
    has_one_scale = len(keys.names("action_scale")) == 1
    action_scale = np.array(keys.each("action_scale", _finite, 1 if has_one_scale else len(joints)))
    anchor = keys.each("anchor_body_name", str, 1)[0]
    return Description(_motors(keys, joints), action_scale, _terms(keys), anchor, keys.names("body_names"))


class _Keys:
    def __init__(self, metadata: Mapping[str, str], place: str) -> None:
        self._metadata = metadata
        self.place = place

    def error(self, key: str, cause: str) -> InputError:
        return InputError(f"{self.place}, in its metadata at {key}", cause, CURE)

    def names(self, key: str) -> list[str]:
        if not self._metadata.get(key):
            raise self.error(key, "this is required, but missing")
        return self._metadata[key].split(",")

    def each(self, key: str, parse: Callable[[str], _T], count: int, absent: _T | None = None) -> list[_T]:
        """Return a list of `count` values. `absent` is each one's value if the trainer writes no such key."""
        if absent is not None and key not in self._metadata:
            return [absent] * count
        texts = self.names(key)
        if len(texts) != count:
            raise self.error(key, f"it has {len(texts)} values, and should have {count}")
        try:
            return [parse(text) for text in texts]
        except ValueError as error:
            raise self.error(key, f"{error!s:.100}") from None


def _motors(keys: _Keys, joints: list[str]) -> dict[str, Motor]:
    rests = keys.each("default_joint_pos", _finite, len(joints))
    stiffnesses = keys.each("joint_stiffness", _finite, len(joints))
    dampings = keys.each("joint_damping", _finite, len(joints))
    motors = {}
    for joint, rest, kp, kd in zip(joints, rests, stiffnesses, dampings, strict=True):
        # Where a trainer computes the torques itself, it exports the simulator's gains: none, or a plain motor's.
        if kp in (0.0, 1.0) and kd == 0.0:
            cause = f"it does not hold the gains of {joint}, whose servo ran outside the simulator"
            cure = "Train with BuiltinPositionActuatorCfg in mjlab, or ImplicitActuatorCfg in BeyondMimic."
            raise InputError(keys.place, cause, cure)
        motors[joint] = validate(Motor, {"rest": rest, "kp": kp, "kd": kd}, f"{keys.place}, for {joint}", CURE)
    return motors


def _terms(keys: _Keys) -> list[Term]:
    names = keys.names("observation_names")
    count = len(names)
    clips = keys.each("observation_terms_clip", _range, count, np.array([-np.inf, np.inf]))
    scales = keys.each("observation_terms_scale", _scale, count, np.ones(1))
    mjlab_steps = keys.each("observation_terms_history_length", _steps, count, 1)
    beyondmimic_steps = keys.each("observation_history_lengths", _steps, count, 1)
    steps = list(map(max, mjlab_steps, beyondmimic_steps))
    key = "observation_terms_flatten_history_dim"
    for name, length, is_flat in zip(names, steps, keys.each(key, _finite, count, 1.0), strict=True):
        if length > 1 and not is_flat:
            raise keys.error(key, f"the history of {name} is not flattened")
    return [Term(*fields) for fields in zip(names, clips, scales, steps, strict=True)]


def _finite(text: str) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"{text} is not finite")
    return value


def _scale(text: str) -> Array:
    return np.array([_finite(part) for part in text.split(";")])


def _range(text: str) -> Array:
    bounds = np.array([float(part) for part in text.split(";")])
    if len(bounds) != 2 or not bounds[0] <= bounds[1]:
        raise ValueError(f"{text} is no range")
    return bounds


def _steps(text: str) -> int:
    steps = _finite(text)
    if not (steps.is_integer() and 0 <= steps <= MOST_STEPS):
        raise ValueError(f"a history of {text} steps is not from 0 to {MOST_STEPS}")
    return max(int(steps), 1)
