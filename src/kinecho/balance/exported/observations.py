"""The observations of a motion-tracking task, under the names that both trainers give them."""

from collections.abc import Callable

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.exported.metadata import CURE, Description
from kinecho.balance.exported.trainers import Trainer
from kinecho.balance.interfaces import State
from kinecho.balance.motors import Motors
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.spatial import rotations as rot

_SENSED = ("base_lin_vel", "base_ang_vel")


class Observer:
    """Builds the network's input: each term's history in turn. After a reset, the first value fills the history."""

    def __init__(self, description: Description, trainer: Trainer, motors: Motors, body: FreeBody, place: str) -> None:
        """Raise `InputError`, with their names, if the file needs terms or links that cannot be given."""
        self._terms = description.terms
        self._model = body.model
        self._data = mujoco.MjData(body.model)
        readers: dict[str, Callable[[], Array]] = {
            "command": lambda: np.r_[motors.angles(self._reference), motors.speeds(self._reference)],
            "motion_anchor_pos_b": lambda: self._T_anchor_wanted[:, 3],
            "motion_anchor_ori_b": lambda: self._T_anchor_wanted[:, :2].ravel(),
            "base_lin_vel": self._linear_velocity,
            "base_ang_vel": self._angular_velocity,
            "projected_gravity": lambda: -self._R_world_root[2],
            "joint_pos": lambda: motors.angles(self._measured) - motors.rest,
            "joint_vel": lambda: motors.speeds(self._measured),
            "actions": lambda: self._last_action,
        }
        names = [term.name for term in self._terms]
        unknown = [name for name in names if name not in readers]
        if unknown:
            cause = f"it observes {', '.join(unknown):.200}, which kinecho cannot give"
            raise InputError(place, cause, f"Train it on these alone: {', '.join(readers)}.")
        self._readers = [readers[name] for name in names]
        self._anchor = mujoco.mj_name2id(body.model, mujoco.mjtObj.mjOBJ_BODY, description.anchor)
        if self._anchor < 1:
            cause = f"its anchor is the link {description.anchor}, which the robot lacks"
            raise InputError(place, cause, "Use the robot that it was trained for.")
        self._T_root_sensors = {name: trainer.sensor(body, name).matrix() for name in names if name in _SENSED}

        standing = State(body.standing(body.humanoid.standing), np.zeros(body.model.nv))
        self._look(standing, standing, np.zeros(len(motors.rest)))
        self._histories = [np.zeros((t.steps, len(read()))) for t, read in zip(self._terms, self._readers, strict=True)]
        for term, history in zip(self._terms, self._histories, strict=True):
            if len(term.scale) not in (1, history.shape[1]):
                cause = f"it has {len(term.scale)} scales for the {history.shape[1]} values of {term.name}"
                raise InputError(place, cause, CURE)
        self.widths = {name: history.size for name, history in zip(names, self._histories, strict=True)}
        """How many of the input's values each term fills."""
        self.reset()

    def reset(self) -> None:
        """Forget all earlier steps."""
        self._is_first = True

    def observe(self, reference: State, measured: State, last_action: Array) -> Array:
        """Return this step's input. Call it once a step."""
        self._look(reference, measured, last_action)
        for term, read, history in zip(self._terms, self._readers, self._histories, strict=True):
            history[:-1] = history[1:]
            history[0 if self._is_first else -1 :] = read().clip(*term.clip) * term.scale
        self._is_first = False
        return np.concatenate([history.ravel() for history in self._histories])

    def _look(self, reference: State, measured: State, last_action: Array) -> None:
        self._reference = reference
        self._measured = measured
        self._last_action = last_action
        self._R_world_root = rot.to_matrix(tuple(measured.qpos[3:7].tolist()))
        R_world_wanted, p_world_wanted = self._anchor_pose(reference)
        R_world_anchor, p_world_anchor = self._anchor_pose(measured)
        self._T_anchor_wanted: Array = R_world_anchor.T @ np.c_[R_world_wanted, p_world_wanted - p_world_anchor]
        """The reference's anchor in the frame of the robot's, as (3, 4)."""

    def _anchor_pose(self, state: State) -> tuple[Array, Array]:
        self._data.qpos[:] = state.qpos
        mujoco.mj_kinematics(self._model, self._data)
        return self._data.xmat[self._anchor].reshape(3, 3).copy(), self._data.xpos[self._anchor].copy()

    def _linear_velocity(self) -> Array:
        T_root_sensor = self._T_root_sensors["base_lin_vel"]
        qvel = self._measured.qvel
        in_root = qvel[:3] @ self._R_world_root + np.cross(qvel[3:6], T_root_sensor[:3, 3])
        return np.asarray(in_root @ T_root_sensor[:3, :3])

    def _angular_velocity(self) -> Array:
        return self._measured.qvel[3:6] @ self._T_root_sensors["base_ang_vel"][:3, :3]
