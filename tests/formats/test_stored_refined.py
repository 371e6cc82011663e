"""Version 1 of a refined motion."""

from pathlib import Path

import mujoco
import numpy as np

import kinecho


def test_a_version_1_refined_motion_opens_and_replays():
    motion = kinecho.Motion.load(Path(__file__).parent / "v1" / "refined-motion.npz")
    commands = motion.commands
    model = mujoco.MjModel.from_xml_string(commands.mjcf)
    data = mujoco.MjData(model)
    data.qpos[:] = commands.qpos0
    data.qvel[:] = commands.qvel0
    for data.ctrl[:] in commands.ctrl[:-1]:
        mujoco.mj_step(model, data)
    assert commands.ctrl.shape == (21, 29)
    np.testing.assert_allclose(data.qpos[7:], motion.q[-1], atol=1e-3)  # Another MuJoCo may round otherwise.
