"""A humanoid's motion as the rows of `qpos` and `qvel` that physics is to follow, and such rows as a motion again."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.retarget.carried import carried_map, robot_for
from kinecho.retarget.motion import Motion, robot_texts
from kinecho.retarget.playback import qpos_rows
from kinecho.robots.catalog import load_robot
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.spatial.resample import resample, resample_turns

MAX_S = 3600.0
MAX_M = 1e4
MAX_START_SPEED = 30.0


class Reference(NamedTuple):
    """A motion at even steps of `PERIOD_S`, in MuJoCo's layout. Its last row is at or just past the motion's end."""

    t: Array
    qpos: Array
    qvel: Array


def carried_body(motion: Motion, robot: str | Path | None, path: Path) -> FreeBody:
    """Return the robot that is named, or else the one that the motion in the file at `path` was made for."""
    if robot is not None:
        return FreeBody(load_robot(robot))
    return FreeBody(robot_for(motion, path), carried_map(HumanoidMap, motion, "humanoid_map", path))


def reference_of(motion: Motion, body: FreeBody, place: object) -> Reference:
    """Check that a motion is one that physics can be given, and resample it. `place` names it, for errors."""
    if motion.root_pos is None or motion.root_wxyz is None:
        raise InputError(place, "it has no `root_pos` and `root_wxyz`", "Retarget a whole body's clip to a humanoid.")
    lengths = np.linalg.norm(motion.root_wxyz, axis=1, keepdims=True)
    seconds = motion.t[-1] - motion.t[0]
    values = np.c_[motion.t, motion.q, motion.root_pos, lengths]
    faults = {
        "it holds values that are not finite": not np.isfinite(values).all(),
        "it has one frame, or its times do not increase": len(motion.t) < 2 or (np.diff(motion.t) <= 0.0).any(),
        f"it lasts {seconds:.0f} s, and the most is {MAX_S:.0f}": seconds > MAX_S,
        "its `root_wxyz` holds values that are no rotation": np.abs(lengths - 1.0).max() > 0.05,
        f"its root goes over {MAX_M:.0f} m from the origin": np.abs(motion.root_pos).max() > MAX_M,
        "it holds joint angles of over a whole turn": np.abs(motion.q).max(initial=0.0) > math.tau + 0.1,
    }
    for cause, holds in faults.items():
        if holds:
            raise InputError(place, cause, "Give a motion in seconds, metres and radians.")
    joints = qpos_rows(body.robot, body.robot.description.compiled(meshes=False)[1], motion)
    t = motion.t[0] + PERIOD_S * np.arange(max(math.ceil(seconds / PERIOD_S - 1e-6), 1) + 1)
    turns = resample_turns(motion.t, motion.root_wxyz / lengths, t)
    qpos = np.c_[resample(motion.t, motion.root_pos, t), turns, resample(motion.t, joints, t)]
    return Reference(t, qpos, velocities(body.model, qpos))


def velocities(model: mujoco.MjModel, qpos: Array) -> Array:
    """Return `qvel` for rows that are `PERIOD_S` apart, by central differences, and one-sided ones at the ends."""
    qvel = np.zeros((len(qpos), model.nv))
    for row in range(len(qpos)):
        before = max(row - 1, 0)
        after = min(row + 1, len(qpos) - 1)
        mujoco.mj_differentiatePos(model, qvel[row], (after - before) * PERIOD_S, qpos[before], qpos[after])
    return qvel


def played_motion(reference: Motion, body: FreeBody, t: Array, qpos: Array) -> Motion:
    """Return what a robot did, as a motion at those of the reference's own times that it reached."""
    own = reference.t[reference.t <= t[-1] + 1e-9]
    return replace(
        Motion(own, body.joint_names, resample(t, qpos[:, 7:], own)),
        root_pos=resample(t, qpos[:, :3], own),
        root_wxyz=resample_turns(t, qpos[:, 3:7], own),
        body_points=None if reference.body_points is None else reference.body_points[: len(own)],
        terrain=reference.terrain,
        object=reference.object.at(own) if reference.object else None,
        texts=reference.texts | robot_texts(body.robot.description) | {"tracked": "under physics"},
    )
