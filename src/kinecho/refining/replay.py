"""Playing stored commands from their start, as anyone with MuJoCo would. A refined motion is what this gives."""

from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.retarget.commands import Commands


class Replay(NamedTuple):
    """What came of the commands. Each has a row before every step, and one after the last."""

    t: Array
    """From zero."""
    qpos: Array
    torque_share: Array
    """Of its limit, for the motor that is nearest to that."""
    depth_m: Array
    """Of the deepest contact, since MuJoCo's are soft."""


def replay(commands: Commands) -> Replay:
    """Play commands open loop, in a new copy of their model."""
    model = mujoco.MjModel.from_xml_string(commands.mjcf)
    data = mujoco.MjData(model)
    data.qpos[:] = commands.qpos0
    data.qvel[:] = commands.qvel0
    rows = len(commands.ctrl) + 1
    played = Replay(model.opt.timestep * np.arange(rows), np.zeros((rows, model.nq)), *np.zeros((2, rows)))
    played.qpos[0] = data.qpos
    for row, data.ctrl[:] in enumerate(commands.ctrl, start=1):
        mujoco.mj_step(model, data)
        played.qpos[row] = data.qpos
        played.torque_share[row] = np.abs(data.actuator_force / model.actuator_forcerange[:, 1]).max()
        played.depth_m[row] = -data.contact.dist.min(initial=0.0)
    return played
