"""Refusing a robot whose file does not say what physics needs to know. Commands found for it would mean nothing."""

import mujoco
import numpy as np

from kinecho.balance.body import FreeBody
from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES

MAX_JOINTS = 64
_MOST_NM_KG = 50.0
"""Over the robot's mass. The strongest humanoids have under 10, and a file's stand-in for "no limit" has far more."""
_LEAST_NM_KG_M = 0.5
"""Over its mass and its leg's length. A robot with no stronger motor could not stand with its knees bent."""
_BONE_SHARE = 0.2
"""A link that spans this share of the leg's length is a bone, and not the cross of a gimbal."""
_LEAST_BONE_MASS_SHARE = 1e-3
_NEGLIGIBLE_INERTIA = 1e-4
"""As a share of the robot's mass times its leg's length squared."""
_SET_INERTIA = "Set its <inertial>: `mass` and `inertia` in a URDF, or `mass` and `diaginertia` in an MJCF."


def check_robot(body: FreeBody, leg_m: float) -> None:
    """Raise an `InputError` unless the robot passes `check_dynamics`, and has few enough joints for a search."""
    if len(body.joint_names) > MAX_JOINTS:
        cause = f"it has {len(body.joint_names)} joints, and the most is {MAX_JOINTS}"
        raise InputError(body.place, cause, "Fix the joints that the motion does not need, such as the fingers'.")
    check_dynamics(body, leg_m)


def check_dynamics(body: FreeBody, leg_m: float) -> None:
    """Raise an `InputError` that names the link and the key, unless the masses and torque limits look real."""
    _check_inertias(body, leg_m)
    _check_torques(body, leg_m)


def _check_inertias(body: FreeBody, leg_m: float) -> None:
    model = body.model
    total_kg = model.body_subtreemass[0]
    links = model.jnt_bodyid.tolist()
    rigid_kg = np.bincount(model.body_weldid, model.body_mass, model.nbody)
    bones = _bones(body, leg_m)
    for link in map(model.body, range(1, model.nbody)):
        place = f"{body.place}, link {link.name!r}"
        if link.id in bones and rigid_kg[link.id] < max(_LEAST_BONE_MASS_SHARE * total_kg, 1e-3):
            raise InputError(place, f"its mass of {rigid_kg[link.id]:.2g} kg is a placeholder", _SET_INERTIA)
        most = (link.mass[0] / 4.0 + _NEGLIGIBLE_INERTIA * total_kg) * leg_m**2
        if link.inertia.max() > most:
            cause = (
                f"its inertia of {link.inertia.max():.2g} kg m² is a placeholder, too large for {link.mass[0]:.2g} kg"
            )
            raise InputError(place, cause, _SET_INERTIA)
    figures = np.c_[model.body_mass, model.body_inertia][links]
    _, first, counts = np.unique(figures, axis=0, return_index=True, return_counts=True)
    alike = links[first[counts.argmax()]]
    if counts.max() > len(links) / 2 and model.body_mass[alike] > _LEAST_BONE_MASS_SHARE * total_kg:
        cause = f"its mass and inertia are a placeholder, which {counts.max()} links share"
        raise InputError(f"{body.place}, link {model.body(alike).name!r}", cause, _SET_INERTIA)


def _bones(body: FreeBody, leg_m: float) -> set[int]:
    """Return the feet, and the links whose joint is far from the next."""
    model = body.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    carriers = model.body_weldid[model.body_parentid[model.jnt_bodyid[1:]]]
    spans_m = np.linalg.norm(data.xanchor[1:] - data.xanchor[model.body_jntadr[carriers]], axis=1)
    humanoid = body.humanoid
    ankles = [humanoid.model.joints_to(humanoid.links[f"{side}_foot"])[-1] for side in SIDES]
    return {*carriers[spans_m > _BONE_SHARE * leg_m].tolist(), *(int(model.joint(name).bodyid[0]) for name in ankles)}


def _check_torques(body: FreeBody, leg_m: float) -> None:
    model = body.model
    cure = "Set `effort` in its <limit> in a URDF, or `actuatorfrcrange` on it in an MJCF, and any motor's ranges."
    strongest_nm = body.stated_torque.max()
    for name, most_nm in zip(body.joint_names, body.stated_torque.tolist(), strict=True):
        place = f"{body.place}, link {model.body(model.joint(name).bodyid[0]).name!r}"
        if not 0.0 < most_nm < np.inf:
            raise InputError(place, f"its joint {name!r} has no torque limit", cure)
        cause = f"the torque limit of its joint {name!r}, {most_nm:g} N m, is a placeholder"
        if most_nm > _MOST_NM_KG * model.body_subtreemass[0]:
            raise InputError(place, cause, cure)
        if most_nm == strongest_nm < _LEAST_NM_KG_M * model.body_subtreemass[0] * leg_m:
            raise InputError(place, f"{cause}: no motor is stronger, so the robot could not stand", cure)
