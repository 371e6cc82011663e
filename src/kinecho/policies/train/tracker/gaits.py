"""A motion without its place and heading, in which form it can be blended, mirrored and steered.

A row holds the root's forward and leftward speed, its rate of turn, its lean about those two axes and its height. Then
come both feet, and then the joints. A foot is its place from the root, the height of its sole's lowest corner, and its
turn from standing, as a rotation vector. The feet decide the legs' joints, which only say how the knees bend.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.balance.interfaces import PERIOD_S
from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point
from kinecho.policies.train.tracker.model import TrainingModel
from kinecho.policies.train.tracker.symmetry import Mirror, joint_mirror

FORWARD, LEFTWARD, TURN, ROLL, PITCH, HEIGHT = range(6)
RATES = slice(FORWARD, TURN + 1)
LEAN = slice(ROLL, PITCH + 1)
FEET = slice(HEIGHT + 1, HEIGHT + 13)
JOINTS = slice(FEET.stop, None)
FOOT_AHEAD, FOOT_LEFT, FOOT_LIFT, FOOT_ROLL, FOOT_PITCH, FOOT_YAW = range(6)
_LEVER_M = 0.1
"""A radian of a foot's turn counts as this far."""
_POSTURE_WEIGHT = 2e-4
"""In m² / rad². It keeps a knee from snapping straight for a foot that is out of reach."""


def feet_of(gait: Array) -> Array:
    """Return a (rows, 2, 6) view of the feet."""
    return gait[:, FEET].reshape(len(gait), 2, 6)


class Gaits:
    """Turns one robot's rows of `qpos`, which are `PERIOD_S` apart, into a gait and back."""

    def __init__(self, model: TrainingModel) -> None:
        self._model = model
        body = model.body
        humanoid = body.humanoid
        self._feet = [humanoid.links[f"{side}_foot"] for side in SIDES]
        self._soles = np.array([humanoid.soles[side] for side in SIDES])
        self._upright = Rotation.from_quat(body.upright_wxyz, scalar_first=True)
        self._base_from_root = Rotation.from_quat(body.T_base_root.wxyz, scalar_first=True)
        self._flat = self._foot_poses(model.reduced(body.standing(humanoid.a_pose))[None])[1][0]
        """`R_world_foot` for each foot, as the robot stands facing +x."""
        terms = [term for foot in self._feet for term in (Point(foot), Orientation(foot, weight=_LEVER_M**2))]
        legs = [name for side in SIDES for name in humanoid.groups[f"{side}_leg"]]
        self._legs = Problem(humanoid.model, terms, legs)
        self._legs.posture_weights[:] = _POSTURE_WEIGHT

    def of(self, qpos: Array) -> Array:
        """Return the gait of these rows."""
        heading = self._model.headings(qpos)
        velocity = np.gradient(qpos[:, 0] + 1j * qpos[:, 1], PERIOD_S) * np.exp(-1j * heading)
        rates = velocity.real, velocity.imag, np.gradient(heading, PERIOD_S)
        facing_x = _about_z(-heading) * Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
        lean = (facing_x * self._upright.inv()).as_rotvec()[:, :2]

        on_the_spot = np.c_[np.zeros((len(qpos), 2)), qpos[:, 2], facing_x.as_quat(scalar_first=True), qpos[:, 7:]]
        places, R_world_foot = self._foot_poses(on_the_spot)
        places[..., 2] -= self._over_sole(R_world_foot)
        turns = Rotation.from_matrix((R_world_foot @ self._flat.swapaxes(1, 2)).reshape(-1, 3, 3)).as_rotvec()
        feet = np.concatenate([places, turns.reshape(-1, 2, 3)], axis=2).reshape(len(qpos), -1)
        return np.column_stack([*rates, lean, qpos[:, 2], feet, qpos[:, 7:]])

    def standing(self, q: Array) -> Array:
        """Return the row of a robot that stands upright and still, with these angles for all its joints."""
        return np.asarray(self.of(np.tile(self._model.reduced(self._model.body.standing(q)), (2, 1)))[0])

    def mirrored(self, gaits: list[Array]) -> list[Array]:
        """Return the gaits with left and right exchanged, or none if the robot's two sides differ."""
        joints = joint_mirror(self._model)
        if joints is None:
            return []
        mirror = Mirror.joined([Mirror.of_signs(1, -1, -1, -1, 1, 1), Mirror.of_sides(1, -1, 1, -1, 1, -1), joints])
        standing = self.standing(self._model.body.humanoid.a_pose)
        return [standing + mirror(gait - standing) for gait in gaits]

    def qpos(self, gait: Array) -> Array:
        """Return the rows that a gait makes, from the origin."""
        heading = np.cumsum(gait[:, TURN]) * PERIOD_S
        path = np.cumsum((gait[:, FORWARD] + 1j * gait[:, LEFTWARD]) * np.exp(1j * heading)) * PERIOD_S
        facing_x = Rotation.from_rotvec(np.c_[gait[:, LEAN], np.zeros(len(gait))]) * self._upright
        wxyz = (_about_z(heading) * facing_x).as_quat(scalar_first=True)
        return np.column_stack([path.real, path.imag, gait[:, HEIGHT], wxyz, self._joints(gait, facing_x)])

    def _joints(self, gait: Array, facing_x: Rotation) -> Array:
        """Return the gait's joints, with the legs solved for its feet."""
        feet = feet_of(gait)
        R_world_foot = Rotation.from_rotvec(feet[..., 3:].reshape(-1, 3)).as_matrix().reshape(-1, 2, 3, 3) @ self._flat
        from_root = feet[..., :3].copy()
        from_root[..., 2] += self._over_sole(R_world_foot) - gait[:, HEIGHT, None]
        R_base_world = (self._base_from_root * facing_x.inv()).as_matrix()
        targets = np.zeros((len(gait), 2, 2, 4))
        targets[:, :, 0, :3] = from_root @ R_base_world.swapaxes(1, 2) + self._model.body.T_base_root.xyz
        turns = Rotation.from_matrix((R_base_world[:, None] @ R_world_foot).reshape(-1, 3, 3))
        targets[:, :, 1] = turns.as_quat(scalar_first=True).reshape(-1, 2, 4)

        legs = self._legs
        rows = self._model.whole(gait[:, JOINTS])
        for q, target in zip(rows, targets.reshape(-1, 4, 4), strict=True):
            legs.targets[:] = target
            legs.posture[:] = q[legs.slots]
            legs.solve(q, iterations=6, tolerance=1e-3, cost_damping=1.0)
        return rows[:, self._model.joints]

    def _foot_poses(self, qpos: Array) -> tuple[Array, Array]:
        """Return each foot's place, (rows, 2, 3), and its rotation, (rows, 2, 3, 3), in the world."""
        body = self._model.body
        T_base_foot = np.array([body.humanoid.model.link_poses(q, self._feet) for q in self._model.whole(qpos[:, 7:])])
        R_world_base = (Rotation.from_quat(qpos[:, 3:7], scalar_first=True) * self._base_from_root.inv()).as_matrix()
        places = (T_base_foot[..., 3] - body.T_base_root.xyz) @ R_world_base.swapaxes(1, 2) + qpos[:, None, :3]
        return places, R_world_base[:, None] @ T_base_foot[..., :3]

    def _over_sole(self, R_world_foot: Array) -> Array:
        """Return how far each foot's origin is above its sole's lowest corner."""
        return np.asarray(-np.einsum("nfi,fci->nfc", R_world_foot[:, :, 2], self._soles).min(axis=2))


def _about_z(angles: Array) -> Rotation:
    return Rotation.from_rotvec(np.outer(angles, (0.0, 0.0, 1.0)))
