"""A balance controller that is a neural network, fed and read as its manifest says."""

from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.drift import Steering
from kinecho.balance.interfaces import Drive, State
from kinecho.balance.manifest import CURE, Block, Term
from kinecho.balance.motors import Motors
from kinecho.balance.network import Network
from kinecho.balance.signals import SIGNALS, values, width
from kinecho.base.errors import InputError

_ARMS_EASED = 0.25
"""How far the arms are eased toward standing, as a share of how far the legs and the waist are."""


class LearnedController:
    """A `Learned` controller. Each step adds a row of signals to a history, from which the inputs are picked."""

    def __init__(self, network: Network, body: FreeBody) -> None:
        """Raise `InputError` unless the network drives exactly the robot's joints, in any order."""
        self._network = network
        manifest = network.manifest
        self.name = manifest.name
        self._motors = motors = Motors(manifest.joints, body, network.place, manifest.name)
        self._action = np.zeros(len(manifest.joints))
        self._is_first = True

        arms = {joint for group, joints in body.humanoid.groups.items() if "arm" in group for joint in joints}
        eases = np.array([_ARMS_EASED if name in arms else 1.0 for name in body.joint_names])
        standing = body.standing(motors.for_robot(motors.rest))
        self._steering = Steering(manifest.drift, manifest.easing, standing, body.upright_wxyz, eases)

        self._columns: dict[str, range] = {}
        size = 0
        for signal in SIGNALS:
            self._columns[signal] = range(size, size + width(signal, len(manifest.joints)))
            size = self._columns[signal].stop
        steps = 1 + max(block.earlier for blocks in manifest.inputs.values() for block in blocks)
        self._history = np.zeros((steps, size))
        """Every signal, with this step's last."""
        self._picks = {}
        for name, blocks in manifest.inputs.items():
            rows = np.hstack([self._pick(block) for block in blocks])
            self._picks[name] = rows[:1].astype(np.intp), rows[1:]

    def reset(self, measured: State) -> None:
        self._history[:] = 0.0
        self._action[:] = 0.0
        self._is_first = True
        self._steering.reset()

    def step(self, reference: State, measured: State) -> Drive:
        history = self._history
        motors = self._motors
        manifest = self._network.manifest
        shown = self._steering.steer(reference, measured)
        pieces: list[Any] = []
        for state in (measured, shown):
            pieces += values(state, motors.angles(state), motors.speeds(state), motors.rest)
        history[:-1] = history[1:]
        history[-1] = np.concatenate([*pieces, self._action])
        if self._is_first and manifest.before_start == "first":
            history[:-1] = history[-1]
        self._is_first = False
        inputs = {name: (history.take(at) * scales).astype(np.float32) for name, (at, scales) in self._picks.items()}
        self._action = self._network.run(inputs)
        rule = manifest.action
        # An infinity must not pass for the clip's bound.
        action = np.where(np.isfinite(self._action), self._action.clip(-rule.clip, rule.clip), np.nan)
        origin = motors.angles(shown) - motors.rest if rule.origin == "reference" else 0.0
        return motors.drive(origin + rule.scale * action, self._steering.eased)

    def _pick(self, block: Block) -> Any:
        """Return two rows: where each of a block's values is in the flattened history, and its scale."""
        steps, size = self._history.shape
        terms = (term for group in block.groups for term in self._network.manifest.groups[group])
        one_step = np.hstack([self._pick_term(term) for term in terms])
        ages = range(block.earlier, 0, -1) if block.earlier else [0]
        return np.hstack([one_step + np.array([[(steps - 1 - age) * size], [0]]) for age in ages])

    def _pick_term(self, term: Term) -> Any:
        """Return two rows: the column of each of a term's values, and its scale."""
        columns = self._columns[term.signal]
        chosen = [columns["xyz".index(axis)] for axis in term.axes] if term.axes else columns
        scales = np.full(len(chosen), term.scale)
        for pattern in term.zero:
            matches = [fnmatchcase(name, pattern) for name in self._network.manifest.joints]
            if not any(matches):
                raise InputError(self._network.place, f"its description zeroes {pattern!r}, which is no joint", CURE)
            scales[matches] = 0.0
        return np.array([chosen, scales])
