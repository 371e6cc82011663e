"""What a balance controller takes and gives."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from kinecho.base.arrays import Array

PERIOD_S = 0.02
"""The time between a balance controller's steps."""


class State(NamedTuple):
    """A free-standing robot, or its reference, in MuJoCo's layout. The floor is z = 0."""

    qpos: Array
    """The root's position and wxyz, then the joints."""
    qvel: Array
    """The root's velocity in the world's axes, its angular velocity in its own, then the joints'."""


@dataclass(frozen=True, slots=True)
class Drive:
    """Until the next step, each motor gives `kp * (target - q) - kd * dq`, within its limit."""

    target: Array
    kp: Array
    kd: Array
    max_torque: Array
    needs_step: bool = False
    """The reference asks for a step that this controller does not take."""
    eased: float = 0.0
    """From 0 to 1, how far the legs' reference was given up for a standing one, to keep the robot's balance."""

    @property
    def mostly_eased(self) -> bool:
        """Whether the legs follow a standing pose more than they follow the reference."""
        return self.eased > 0.5


class BalanceController(Protocol):
    """Keeps a humanoid on its feet while it follows a reference."""

    def reset(self, measured: State) -> None:
        """Take over a robot in this state, and forget all else."""

    def step(self, reference: State, measured: State) -> Drive:
        """Return what the motors are to do for the next `PERIOD_S`."""


class Learned(BalanceController, Protocol):
    """A balance controller that runs a network. `kinds.py` opens the files that hold one."""

    name: str
    """What reports call it."""
