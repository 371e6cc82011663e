"""Choosing a balance controller."""

from pathlib import Path

from kinecho.balance.body import FreeBody
from kinecho.balance.fallback import Handover
from kinecho.balance.interfaces import BalanceController
from kinecho.balance.kinds import open_learned
from kinecho.balance.network import policy_files
from kinecho.balance.planted import PlantedController

BUILTIN = "built-in"


def build_balance_controller(
    body: FreeBody, policy: Path | None, manifest: Path | None = None, *, real_time: bool
) -> tuple[BalanceController, str]:
    """Return a controller and its name. `policy` is a learned one's weights or manifest, or None for the built-in."""
    if policy is None:
        return PlantedController(body), BUILTIN
    weights, manifest = (policy, manifest) if manifest else policy_files(policy)
    learned = open_learned(weights, manifest, body)
    return Handover(learned, PlantedController(body), real_time=real_time), learned.name


def failure_of(controller: BalanceController) -> str:
    """Return what a learned controller did wrong, if the built-in one has taken its place."""
    return controller.failure if isinstance(controller, Handover) else ""
