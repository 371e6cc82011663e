"""The motors that a network drives, in its own order, matched to a robot's by name."""

from collections.abc import Mapping

import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import Drive, State
from kinecho.balance.manifest import Motor
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError


class Motors:
    """Puts a robot's joints in a network's order, and turns the network's targets into a `Drive`."""

    def __init__(self, motors: Mapping[str, Motor], body: FreeBody, place: str, name: str) -> None:
        """Raise `InputError` unless these are exactly the robot's joints, in any order. `name` is the network's."""
        _check_joints(list(motors), body, place, name)
        self._to_network = np.array([body.joint_names.index(joint) for joint in motors])
        self._to_robot = np.argsort(self._to_network)
        self.rest = np.array([motor.rest for motor in motors.values()])
        """In the network's order."""
        in_robot_order = [motors[joint] for joint in body.joint_names]
        self._kp = np.array([motor.kp for motor in in_robot_order])
        self._kd = np.array([motor.kd for motor in in_robot_order])
        self._max_torque = np.minimum([motor.max_torque or np.inf for motor in in_robot_order], body.max_torque)

    def angles(self, state: State) -> Array:
        """Return the joints' angles, in the network's order."""
        return np.take(state.qpos[7:], self._to_network)

    def speeds(self, state: State) -> Array:
        """Return the joints' speeds, in the network's order."""
        return np.take(state.qvel[6:], self._to_network)

    def for_robot(self, values: Array) -> Array:
        """Return a value for each joint in the robot's order, given them in the network's."""
        return values[self._to_robot]

    def drive(self, from_rest: Array, eased: float = 0.0) -> Drive:
        """Return the drive whose targets are this far from the rest angles."""
        return Drive(self.for_robot(self.rest + from_rest), self._kp, self._kd, self._max_torque, eased=eased)


def _check_joints(driven: list[str], body: FreeBody, place: str, name: str) -> None:
    lacking = [joint for joint in driven if joint not in body.joint_names]
    undriven = [joint for joint in body.joint_names if joint not in driven]
    causes = []
    if lacking:
        causes.append(f"drives {_listed(lacking)}, which the robot lacks")
    if undriven:
        causes.append(f"does not drive the robot's {_listed(undriven)}")
    if causes:
        cure = "Use the robot that it was trained for, or a balance controller that was trained for this one."
        raise InputError(place, f"{name} {', and '.join(causes)}", cure)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
