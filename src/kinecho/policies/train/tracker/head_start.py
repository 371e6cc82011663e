"""A refined motion's commands, as the actions with which the teacher's servos would give the same torques."""

from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array, Indices
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.references import References
from kinecho.policies.train.tracker.signals import ACTION_RAD, MOST_ACTION
from kinecho.refining.plant import STEPS
from kinecho.retarget.commands import Commands


class Examples(NamedTuple):
    """Rows of the references, and what to do at each."""

    rows: Indices
    actions: Array


def examples_of(model: TrainingModel, references: References, commands: list[Commands | None]) -> Examples:
    """Return the examples in the given motions, of which `commands` has an entry for each, in order."""
    rows = [np.zeros(0, np.intp)]
    actions = [np.zeros((0, len(model.corrected)))]
    firsts = np.r_[0, np.flatnonzero(references.rows_left == 0) + 1]
    for first, each in zip(firsts, commands, strict=False):
        if each is not None:
            rows.append(first + np.arange(min(references.rows_left[first], len(each.ctrl) // STEPS)))
            actions.append(_actions(model, references, rows[-1], each))
    return Examples(np.concatenate(rows), np.vstack(actions))


def _actions(model: TrainingModel, references: References, rows: Indices, commands: Commands) -> Array:
    joints = model.joints[model.corrected]
    refined = mujoco.MjModel.from_xml_string(commands.mjcf)
    refined_kp, refined_kd = -refined.actuator_biasprm[joints, 1:3].T
    before, after = (references.qpos[at][:, 7 + model.corrected] for at in (rows, rows + 1))
    q = (before + after) / 2.0
    dq = (after - before) / PERIOD_S
    most_nm = model.body.max_torque[joints]
    torques = (refined_kp * (commands.ctrl[::STEPS][: len(rows), joints] - q) - refined_kd * dq).clip(-most_nm, most_nm)
    targets = q + (torques + model.servos.kd[joints] * dq) / model.servos.kp[joints]
    actions = (targets - references.targets[rows + 1][:, model.corrected]) / ACTION_RAD
    return np.asarray(actions.clip(-MOST_ACTION, MOST_ACTION))
