"""The `dls` method: damped least squares from the last answer, as a baseline. The spare joints get no steering."""

from functools import partial

from kinecho.retarget.arm.live_step import PLAIN
from kinecho.retarget.arm.method import ArmMethod, SolverFactory
from kinecho.retarget.arm.position_first import solver_for
from kinecho.retarget.arm.settings import ArmSettings


def _prepare(settings: ArmSettings) -> SolverFactory:
    return partial(solver_for, steering=PLAIN)


METHOD = ArmMethod(name="dls", prepare=_prepare, avoids_collisions=False, smooths=False)
