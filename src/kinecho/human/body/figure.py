"""A recognised skeleton, which can be posed as a person in any of its frames."""

from dataclasses import dataclass

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.human.body.anatomy import HEAD_RISE, NECK_RISE
from kinecho.human.body.clip import POINTS, TURNS
from kinecho.human.body.fingers import Palm
from kinecho.human.body.floor import CLEARANCES
from kinecho.human.body.posture import LIMBS, bend_share
from kinecho.human.body.skeleton import Mount, Skeleton
from kinecho.human.body.stances import TOE_HEIGHT
from kinecho.human.samples import SIDES, Side
from kinecho.spatial.vectors import cross, dot, norm, unit, upright

USUAL_TOE = np.array([0.155, 0.0, -0.06])
"""From the ankle of a flat foot, in legs."""


@dataclass(frozen=True, slots=True)
class Figure:
    """A skeleton with everything that was found out about it: its parts, their mounts, its axes and its unit."""

    skeleton: Skeleton
    parts: dict[str, int]
    mounts: dict[str, Mount]
    palms: dict[Side, Palm]
    R_world_file: Array
    unit_m: float
    leg_m: float

    def pose(self, frames: Indices, level_m: float) -> tuple[dict[str, Array], dict[str, Array], dict[Side, Array]]:
        """Return a `BodyClip`'s points, turns and hands, with the height `level_m` moved to zero."""
        fingers = sorted({joint for palm in self.palms.values() for pair in palm.keypoints for joint in pair})
        p, R = self._joints(frames, [*self.parts.values(), *fingers], list(self.mounts))
        p[..., 2] -= level_m
        points = dict(zip(self.parts, p, strict=False))
        turns = dict(zip(self.mounts, R, strict=True))
        points["pelvis"] = (points["left_hip"] + points["right_hip"]) / 2.0
        line = unit(points["left_hip"] - points["right_hip"])
        turns["pelvis"] = upright(cross(turns["pelvis"][..., 0], line), line)
        shoulders = (points["left_shoulder"] + points["right_shoulder"]) / 2.0
        if self.parts["chest"] == self.parts["pelvis"]:
            points["chest"] = 0.3 * points["pelvis"] + 0.7 * shoulders
        points.setdefault("neck", shoulders + NECK_RISE * self.leg_m * turns["chest"][..., 2])
        points.setdefault("head", shoulders + HEAD_RISE * self.leg_m * turns["chest"][..., 2])
        hands = {}
        for side, palm in self.palms.items():
            for upper, lower, limb, sign in LIMBS:
                top, middle, end = (points[f"{side}_{part}"] for part in limb)
                turns[f"{side}_{upper}"], turns[f"{side}_{lower}"] = hinged(
                    unit(top - middle), unit(middle - end), turns[f"{side}_{upper}"], sign
                )
            if f"{side}_toe" not in points:
                points[f"{side}_toe"] = points[f"{side}_ankle"] + turns[f"{side}_foot"] @ (self.leg_m * USUAL_TOE)
            reach_m = self.unit_m * norm(palm.knuckle)
            points[f"{side}_hand"] = points[f"{side}_wrist"] - reach_m * turns[f"{side}_hand"][..., 2]
            if palm.keypoints:
                rows = len(self.parts) + np.searchsorted(fingers, palm.keypoints)
                hands[side] = np.ascontiguousarray(((p[rows[:, 0]] + p[rows[:, 1]]) / 2.0).swapaxes(0, 1))
        return {name: points[name].copy() for name in POINTS}, {name: turns[name] for name in TURNS}, hands

    def undersides(self, frames: Indices) -> tuple[Array, Array, Array]:
        """Return the (T, 2, 2, 3) undersides of the heels and toes, the height of the rest's, and the (T, 3) hips."""
        p, R = self._joints(frames, list(self.parts.values()), [f"{side}_foot" for side in SIDES])
        points = dict(zip(self.parts, p, strict=True))
        soles = []
        for side, R_world_foot in zip(SIDES, R, strict=True):
            ankle = points[f"{side}_ankle"]
            toe = points.get(f"{side}_toe", ankle + R_world_foot @ (self.leg_m * USUAL_TOE))
            drop_m = dot(ankle - toe, R_world_foot[..., 2]).mean()
            heel = ankle - np.outer(drop_m * R_world_foot[:, 2, 2].clip(0.0, 1.0), (0.0, 0.0, 1.0))
            soles.append(np.stack([heel, toe], axis=1) - (0.0, 0.0, TOE_HEIGHT * self.leg_m))
        others = [points[f"{s}_{part}"][:, 2] - gap * self.leg_m for s in SIDES for part, gap in CLEARANCES.items()]
        hips = (points["left_hip"] + points["right_hip"]) / 2.0
        return np.stack(soles, axis=1), np.min(others, axis=0), hips

    def _joints(self, frames: Indices, joints: list[int], mounted: list[str]) -> tuple[Array, list[Array]]:
        """Return those joints' (joints, frames, 3) positions, and each mounted part's rotations, in the world."""
        p, R = self.skeleton.poses(frames, joints, [self.mounts[name].joint for name in mounted])
        turns = [
            self.R_world_file @ (R[:, i].reshape(-1, 3) @ self.mounts[name].R_joint_part).reshape(-1, 3, 3)
            for i, name in enumerate(mounted)
        ]
        return p.swapaxes(0, 1) @ (self.unit_m * self.R_world_file.T), turns


def hinged(z_upper: Array, z_lower: Array, R_world_upper: Array, sign: Array | float) -> tuple[Array, Array]:
    """Return the turns of a limb's two segments. Many files bend a knee or an elbow about more than one axis."""
    normal = sign * cross(z_upper, z_lower)
    share = bend_share(norm(normal), dot(z_upper, z_lower))[:, None]
    R = upright(z_upper, share * unit(normal) + (1.0 - share) * R_world_upper[..., 1])
    return R, upright(z_lower, R[..., 1])
