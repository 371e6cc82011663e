"""The robot as it is simulated for training, which is several times cheaper than as it is simulated elsewhere.

Only the soles touch the floor, and only the shins and feet touch each other. Light joints, as of the wrists and the
head, are fixed.
"""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.balance.body import FreeBody
from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES
from kinecho.policies.train.tracker.servos import servos_for
from kinecho.refining.plant import SOLE, Plant
from kinecho.retarget.terrain import Terrain

STEPS = 2
"""Of the physics, in one step of the controller."""
_IMPLICIT_SHARE = 0.6
"""A servo's damping is taken at this share of the way through a step, which is stable from a half on.

That adds `share * step * kd` to the joint's inertia. MuJoCo's implicit integrators would hide it from the contacts.
"""
_LIGHT_SHARE = 0.035
"""A joint is fixed if it carries less of the robot's mass."""
_CORNER_M = 0.005
_SHIN_SHARE = 0.06
"""A shin's radius, over the leg's length."""
_CORNERS = range(1, 5)


class TrainingModel:
    """Its joints are some of the robot's, in the same order. Its sensors give the middle of each sole."""

    def __init__(self, body: FreeBody, typical_q: Array) -> None:
        """Light joints are fixed at their angles in `typical_q`."""
        plant = Plant(body, Terrain(()))
        self.body = body
        self._typical_q = typical_q
        self.leg_m = plant.leg_m
        self.servos = servos_for(body)
        carried_kg = body.model.body_subtreemass[body.model.jnt_bodyid[1:]]
        is_heavy = carried_kg >= _LIGHT_SHARE * body.model.body_subtreemass[0]
        self.joints = np.flatnonzero(is_heavy | self.servos.is_corrected)
        """Where each simulated joint is among the robot's."""
        self.corrected = np.flatnonzero(self.servos.is_corrected[self.joints])
        """Where each joint that has an action is among the simulated ones."""

        spec = mujoco.MjSpec.from_string(plant.mjcf)
        for item in [*spec.geoms, *spec.meshes, *spec.excludes, *spec.actuators]:
            spec.delete(item)
        self._fix_light_joints(spec, plant.model, typical_q)
        self._add_servos(spec)
        self._add_contacts(spec, plant.model)
        spec.compiler.fusestatic = True
        spec.option.timestep = PERIOD_S / STEPS
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP | mujoco.mjtDisableBit.mjDSBL_ISLAND
        spec.option.tolerance = 1e-3
        self.model = spec.compile()
        self._data = mujoco.MjData(self.model)
        self._corners = [[self.model.site(f"{side}_{SOLE}_{number}").id for number in _CORNERS] for side in SIDES]

    def reduced(self, rows: Array) -> Array:
        """Return rows of the whole robot's `qpos` or `qvel` without the fixed joints."""
        root = rows.shape[-1] - len(self.body.joint_names)
        return rows[..., np.r_[:root, root + self.joints]]

    def whole(self, angles: Array) -> Array:
        """Return rows of all the robot's joints, given those of the simulated ones."""
        rows = np.tile(self._typical_q, (len(angles), 1))
        rows[:, self.joints] = angles
        return rows

    def headings(self, qpos: Array) -> Array:
        """Return the way that each row's root faces, as an angle from +x that never jumps."""
        upright = Rotation.from_quat(self.body.upright_wxyz, scalar_first=True)
        turns = Rotation.from_quat(qpos[:, 3:7], scalar_first=True) * upright.inv()
        w, _, _, z = turns.as_quat(scalar_first=True).T
        return np.asarray(np.unwrap(2.0 * np.arctan2(z, w)))

    def sole_corners(self, qpos: Array) -> Array:
        """Return (rows, 2, 4, 3): where each sole's corners are, for each `qpos`."""
        sites = np.empty((len(qpos), self.model.nsite, 3))
        data = self._data
        for row, data.qpos[:] in enumerate(qpos):
            mujoco.mj_kinematics(self.model, data)
            sites[row] = data.site_xpos
        return sites[:, self._corners]

    def _fix_light_joints(self, spec: mujoco.MjSpec, whole: mujoco.MjModel, typical_q: Array) -> None:
        data = mujoco.MjData(whole)
        light = np.setdiff1d(np.arange(len(typical_q)), self.joints)
        data.qpos[7 + light] = typical_q[light]
        mujoco.mj_kinematics(whole, data)
        for index in light.tolist():
            joint = spec.joint(self.body.joint_names[index])
            link = data.body(joint.parent.name)
            parent = data.body(whole.body_parentid[link.id])
            R_parent_world = parent.xmat.reshape(3, 3).T
            joint.parent.pos = R_parent_world @ (link.xpos - parent.xpos)
            mujoco.mju_mat2Quat(joint.parent.quat, (R_parent_world @ link.xmat.reshape(3, 3)).ravel())
            spec.delete(joint)

    def _add_servos(self, spec: mujoco.MjSpec) -> None:
        for index in self.joints.tolist():
            name = self.body.joint_names[index]
            kd = self.servos.kd[index]
            joint = spec.joint(name)
            joint.armature += _IMPLICIT_SHARE * PERIOD_S / STEPS * (kd + np.max(joint.damping))
            joint.frictionloss = 0.0
            servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=self.servos.kp[index], kv=kd)
            servo.forcerange = (-self.body.max_torque[index], self.body.max_torque[index])

    def _add_contacts(self, spec: mujoco.MjSpec, whole: mujoco.MjModel) -> None:
        """Listed pairs alone collide, so MuJoCo need not search for any."""
        kinds = mujoco.mjtGeom
        listed = {"contype": 0, "conaffinity": 0}
        spec.worldbody.add_geom(name="floor", type=kinds.mjGEOM_PLANE, size=(0.0, 0.0, 0.1), **listed)
        data = mujoco.MjData(whole)
        mujoco.mj_kinematics(whole, data)
        humanoid = self.body.humanoid
        for side in SIDES:
            sites = [spec.site(f"{side}_{SOLE}_{number}") for number in _CORNERS]
            foot = sites[0].parent
            corners = np.array([site.pos for site in sites])
            front_left, front_right, back_right, back_left = corners
            up = np.cross(front_right - back_left, front_left - back_right)
            up /= np.linalg.norm(up)
            for site in sites:
                centre = site.pos + _CORNER_M * up
                foot.add_geom(name=site.name, type=kinds.mjGEOM_SPHERE, size=(_CORNER_M, 0, 0), pos=centre, **listed)
                spec.add_pair(geomname1="floor", geomname2=site.name, condim=3)
            foot.add_site(name=f"{side}_{SOLE}", pos=corners.mean(axis=0))
            sensed = {"objtype": mujoco.mjtObj.mjOBJ_SITE, "objname": f"{side}_{SOLE}"}
            spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMEPOS, **sensed)

            radius_m = np.linalg.norm(front_left - front_right) / 2.0
            ends = np.array([front_left + front_right, back_left + back_right]) / 2.0 + radius_m * up
            ends += 0.25 * radius_m * (ends[::-1] - ends) / np.linalg.norm(ends[0] - ends[1])
            capsule = {"type": kinds.mjGEOM_CAPSULE, **listed}
            foot.add_geom(name=f"{side}_foot", size=(radius_m, 0, 0), fromto=ends.ravel(), **capsule)
            knee = spec.joint(humanoid.model.joints_to(humanoid.links[f"{side}_knee"])[-1])
            shin = data.body(knee.parent.name)
            ankle = (data.body(foot.name).xpos - shin.xpos) @ shin.xmat.reshape(3, 3)
            size = (_SHIN_SHARE * self.leg_m, 0, 0)
            knee.parent.add_geom(name=f"{side}_shin", size=size, fromto=(*knee.pos, *ankle), **capsule)
        for left in ("left_foot", "left_shin"):
            for right in ("right_foot", "right_shin"):
                spec.add_pair(geomname1=left, geomname2=right, condim=3)
