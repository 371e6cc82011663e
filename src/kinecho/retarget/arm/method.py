"""What an arm method declares. `methods.py` lists them."""

from collections.abc import Callable
from dataclasses import dataclass

from kinecho.retarget.arm.settings import ArmSettings
from kinecho.retarget.arm.solver import ArmSetup, ArmSolver

SolverFactory = Callable[[ArmSetup], ArmSolver]


@dataclass(frozen=True, slots=True, kw_only=True)
class ArmMethod:
    """One way to turn a wrist's poses into an arm's joints, and what it can do. Each works both live and planned."""

    name: str
    prepare: Callable[[ArmSettings], SolverFactory]
    """Reads whatever files the settings name, once, and returns what makes a solver for an arm."""
    avoids_collisions: bool
    """Whether the solver steers around collisions. A rig's guard stops the arm short of them either way."""
    smooths: bool = True
    """Whether a lone arm takes the noise out of its targets live, and shares out what a joint is too slow for."""
    own_settings: tuple[str, ...] = ()
    """The keys of `ArmSettings` that apply to this method, besides those that apply to all."""
    shares_a_body: bool = False
    """Whether it stands for the upper-body solver, in a rig whose tips have joints in common."""
