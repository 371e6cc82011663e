"""Whether a rig's humanoid can stand at home, under physics, with its own balance controller."""

import math

from kinecho.control.reasons import Reason
from kinecho.control.standing import Z
from kinecho.rig.rig import Rig
from kinecho.sim.world import World

_SECONDS = 2.0
_SAG = 0.1
"""The share of its height by which a robot that stands may sink."""


def check_standing(rig: Rig, world: World) -> tuple[dict[str, float], list[str]]:
    """Hold the home pose for a while. Return how far the root moved, and a sentence for each problem."""
    for _ in range(round(_SECONDS / rig.period_s)):
        world.send(rig.home)
    state = world.read()
    assert state.balance is not None
    figures = {
        "seconds": _SECONDS,
        "moved_m": round(math.dist(state.q[:Z], rig.home[:Z]), 4),
        "sank_m": round(float(rig.home[Z] - state.q[Z]), 4),
    }
    problems = []
    if state.balance.failure:
        problems.append(f"Its learned balance controller {state.balance.failure}.")
    if Reason.FALLEN in state.balance.notes or figures["sank_m"] > _SAG * rig.home[Z]:
        problems.append(
            f"It does not stay standing for {_SECONDS:g} s. Give it a home with flat feet under its weight, and look "
            "at its file's masses and torque limits, and at its policy if it has one."
        )
    return figures, problems
