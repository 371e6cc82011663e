"""A rig's arms, as work is placed and planned for them."""

from kinecho.base.errors import InputError
from kinecho.retarget.arm.position_first import puts_position_first
from kinecho.retarget.placing.arms import Arms, Tip, TipLimits
from kinecho.rig.rig import Rig


def rig_arms(rig: Rig) -> Arms:
    """Return the arms that follow wrists, named by side, with the guard's own limits and collisions.

    A tip stays within `mapping.box`, and never moves as fast as what `safety` takes for a tracker's jump.
    """
    tips: dict[str, Tip] = {}
    for side, drives in rig.config.sides.items():
        if drives.wrist is not None:
            tip = rig.tips[side]
            position_first = puts_position_first(drives.wrist.position_first, len(tip.joints))
            tips[side] = Tip(tip.link, tip.moves, tip.turns, drives.wrist.lever_m, position_first)
    if not tips:
        raise InputError(rig.place, "no arm of it follows a wrist", "Use a rig that has a [right.wrist] or a left one.")
    safety = rig.config.safety
    tip_limits = TipLimits(rig.config.mapping.box, safety.jump_m_s, safety.jump_rad_s)
    return Arms(rig.collisions, rig.limits, tips, rig.home, rig.period_s, tip_limits)
