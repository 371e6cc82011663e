"""A balance controller that is a policy from mjlab or BeyondMimic."""

from typing import Any

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.exported import own_motion
from kinecho.balance.exported.metadata import CURE, read_description
from kinecho.balance.exported.observations import Observer
from kinecho.balance.exported.trainers import trainer_of
from kinecho.balance.interfaces import Drive, State
from kinecho.balance.motors import Motors
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.inference.onnx_network import OnnxNetwork, brief

_OBSERVATION = "obs"
_FRAME = "time_step"
"""This input only picks a frame of the file's own motion. The actions do not depend on it."""
_ACTIONS = "actions"


class ExportedController:
    """A `Learned` controller. A joint's target is `rest + action_scale * action`, and it sees its own drift."""

    def __init__(self, onnx: OnnxNetwork, body: FreeBody, place: str) -> None:
        """Raise `InputError` unless all that the file needs can be given. It is run, so that faults show now."""
        self._onnx = onnx
        description = read_description(onnx.metadata, place)
        self._motors = Motors(description.motors, body, place, "it")
        trainer = trainer_of(onnx.metadata, list(description.motors), body, place)
        self.name = trainer.name
        self._observer = Observer(description, trainer, self._motors, body, place)
        self._action_scale = description.action_scale
        self.observation = np.zeros(sum(self._observer.widths.values()))
        """The network's last input."""
        self.action = np.zeros(len(description.motors))
        """Its last output."""
        self._check_network(place)
        if _FRAME in onnx.input_shapes and set(own_motion.OUTPUTS) <= set(onnx.output_names):
            own_motion.check_own_motion(self._run, description, self._motors, body, place)

    def reset(self, measured: State) -> None:
        self._observer.reset()
        self.action = np.zeros_like(self.action)

    def step(self, reference: State, measured: State) -> Drive:
        self.observation = self._observer.observe(reference, measured, self.action)
        self.action = self._run(_ACTIONS)
        return self._motors.drive(self._action_scale * self.action)

    def _run(self, output: str, frame: int = 0) -> Array:
        inputs: dict[str, Any] = {_OBSERVATION: self.observation[None].astype(np.float32)}
        if _FRAME in self._onnx.input_shapes:
            inputs[_FRAME] = np.full((1, 1), frame, np.float32)
        return self._onnx.run(inputs, output).ravel()

    def _check_network(self, place: str) -> None:
        shapes = self._onnx.input_shapes
        if shapes.keys() - {_FRAME} != {_OBSERVATION}:
            cause = f"its inputs are {', '.join(shapes)}, and kinecho gives only {_OBSERVATION} and {_FRAME}"
            raise InputError(place, cause, "Give a policy that has no memory of its own, and no camera.")
        shape = shapes[_OBSERVATION]
        if len(shape) != 2 or (isinstance(shape[1], int) and shape[1] != self.observation.size):
            terms = ", ".join(f"{name} {width}" for name, width in self._observer.widths.items())
            cause = f"its input has the shape {shape}, but its terms come to {self.observation.size} values: {terms}"
            raise InputError(place, cause, "Train it with these terms as the trainer defines them.")
        try:
            actions = self._run(_ACTIONS)
        except Exception as error:  # onnxruntime's errors share no narrower class.
            raise InputError(place, f"it cannot be run ({brief(error)})", CURE) from None
        if actions.size != self.action.size:
            cause = f"it gives {actions.size} actions, and should give one for each of {self.action.size} joints"
            raise InputError(place, cause, CURE)
