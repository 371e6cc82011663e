"""Which trainer wrote a file, and where on the robot it measures the base's velocity. The files state neither."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.balance.exported.metadata import CURE
from kinecho.base.errors import InputError
from kinecho.spatial.poses import Pose

_MJLAB_SENSORS = {"base_lin_vel": "imu_lin_vel", "base_ang_vel": "imu_ang_vel"}


class Trainer(NamedTuple):
    """What differs between the trainers."""

    name: str
    sensor: Callable[[FreeBody, str], Pose]
    """Given the name of a term, returns `T_root_sensor`: the point whose velocity it is, and the axes."""


def _imu(body: FreeBody, term: str) -> Pose:
    """Return the site of mjlab's sensor if the robot's file has it, and else the one IMU on the root."""
    robot = body.robot
    sensors = {sensor.name: sensor for sensor in robot.description.spec().sensors}
    stated = sensors.get(_MJLAB_SENSORS[term])
    is_at_site = stated is not None and int(stated.objtype) == int(mujoco.mjtObj.mjOBJ_SITE)
    named = [stated.objname] if stated and is_at_site else [link for link in robot.links if "imu" in link.lower()]
    on_root = [link for link in named if not robot.joints_to(link)]
    if len(on_root) != 1:
        found = f"several: {', '.join(on_root)}" if on_root else "none"
        cause = f"the policy reads {term} from an IMU on the root, and this robot has {found}"
        cure = "Give the robot that mjlab trained with, as with --robot, or mark that place with one site named imu."
        raise InputError(body.place, cause, cure)
    return body.T_base_root.inverse() @ robot.pose(robot.q0, on_root[0])


def _centre_of_mass(body: FreeBody, term: str) -> Pose:
    """Return the root's axes, at the centre of mass of the root and all that is fixed to it, as in Isaac Lab."""
    model = body.model
    data = mujoco.MjData(model)
    data.qpos[:7] = Pose().flat()
    mujoco.mj_kinematics(model, data)
    fixed = model.body_weldid == model.jnt_bodyid[0]
    return Pose(tuple(np.average(data.xipos[fixed], axis=0, weights=model.body_mass[fixed]).tolist()))


MJLAB = Trainer("mjlab", _imu)
BEYONDMIMIC = Trainer("BeyondMimic", _centre_of_mass)


def trainer_of(metadata: Mapping[str, str], joints: list[str], body: FreeBody, place: str) -> Trainer:
    """Tell by a key that only one writes. BeyondMimic's earlier files have none, but list joints breadth first."""
    if "observation_terms_scale" in metadata:
        return MJLAB
    children = {body.model.joint(i).name: body.model.body(body.model.jnt_bodyid[i]) for i in range(body.model.njnt)}
    depths = [len(body.robot.joints_to(children[joint].name)) for joint in joints]
    if "observation_history_lengths" in metadata or depths == sorted(depths):
        return BEYONDMIMIC
    raise InputError(place, "it is from an earlier mjlab, whose metadata lacks observation_terms_scale", CURE)
