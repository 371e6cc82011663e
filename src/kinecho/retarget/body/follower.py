"""The two passes that the methods are made of: following a person frame by frame, and projecting a motion."""

from dataclasses import asdict, dataclass

import numpy as np

from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES
from kinecho.kinematics._hard import scratch_for
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point, Term
from kinecho.retarget.body import _frames as f
from kinecho.retarget.body.contacts import GRIP, PLANTED
from kinecho.retarget.body.person import PELVIS, PELVIS_TURN, Person
from kinecho.retarget.body.puppet import HIPS, Puppet, frame
from kinecho.retarget.body.targets import W, limb_terms, stiffnesses
from kinecho.spatial import rotations as rot

_MAX_WALLS = 64
_WARM_UP, _WARM_UP_S = 8, 0.2
_ROOT_WEIGHT, _BASE_TURN_WEIGHT = 30.0, 10.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Style:
    """The settings of `_frames.STYLE`. A limb's direction has a weight of about one."""

    iterations: int = 3
    tolerance: float = 0.04
    strict: bool = False
    inertia_s2: float = 0.0
    drag_s: float = 0.004
    swing_weight: float = 3.0
    hips_weight: float = 10.0
    flat_weight: float = 1.5
    free_weight: float = 0.2
    flatten: float = 0.5


class Follower:
    """Never reads ahead, and gives the same rows however the frames are split between calls."""

    def __init__(self, puppet: Puppet, collisions: Collisions, style: Style) -> None:
        limbs, self._aims = limb_terms(puppet)
        feet = [Orientation(frame(f"{side}_foot"), huber=W["huber"]) for side in SIDES]
        self._puppet, self._solver = puppet, _solver(puppet, [*feet, Point(HIPS), *limbs], collisions, style)
        joints = self._solver[6]
        joints[f.REST], joints[f.STIFFNESS] = puppet.rest, stiffnesses(puppet)
        joints[f.REST_WEIGHT] = W["rest"] * joints[f.STIFFNESS]

    def reset(self) -> None:
        self._solver[5]["started"] = 0

    def follow(self, person: Person, contacts: Array) -> Array:
        """Return one `q` a frame, or NaN for a frame that is not finite or was dropped."""
        rows, first = np.full((len(contacts), len(self._puppet.rest)), np.nan), 0
        while not self._solver[5]["started"][0] and first < len(rows):
            rows[first] = self._start(person.rows(np.full(_WARM_UP, first)), contacts[first])
            first += 1
        f.follow(self._solver, self._aims, *person.rows(slice(first, None)), contacts[first:], rows[first:])
        return rows

    def _start(self, person: Person, contact: Array) -> Array:
        """Ease from the rest pose into the first frame. The feet are free until the legs have found their places."""
        puppet, (*_, feet, style, joints) = self._puppet, self._solver
        rows, contacts = np.full((_WARM_UP, len(puppet.rest)), np.nan), np.tile(contact, (_WARM_UP, 1, 1))
        if np.isfinite(person.whole()[0]):
            contacts[: _WARM_UP // 2, :, [PLANTED, GRIP]] = 0.0
            joints[f.LAST], feet["source"], feet["height"], feet["planted"] = puppet.rest, 0.0, 0.0, 0.0
            joints[f.BEFORE] = puppet.rest
            joints[f.LAST, -7:-4] = puppet.leg_m * person.points[0, PELVIS] + (0.0, 0.0, 0.2 * puppet.leg_m)
            joints[f.LAST, -4:] = rot.from_matrix(person.turns[0, PELVIS_TURN] @ puppet.humanoid.R_base_body.T)
            for row in range(_WARM_UP):
                one = slice(row, row + 1)
                f.follow(
                    self._solver, self._aims, *person.rows(one)[:2], np.full(1, _WARM_UP_S), contacts[one], rows[one]
                )
                joints[f.BEFORE] = joints[f.LAST]
            style["started"] = np.isfinite(rows[-1, 0])
        return np.array(rows[-1])


class Projector:
    def __init__(self, puppet: Puppet, collisions: Collisions, style: Style) -> None:
        self._solver = _solver(puppet, [], collisions, style)
        columns, weights = self._solver[0][3], stiffnesses(puppet)
        weights[-7:-4], weights[-4] = _ROOT_WEIGHT, _BASE_TURN_WEIGHT
        columns["posture_weight"] = weights[columns["slot"]]

    def project(self, rows: Array, steps_s: Array, contacts: Array) -> None:
        """Move `rows`, in place, back onto the planted feet, the closed chains, the clearances and the limits."""
        self._solver[5]["started"], self._solver[4]["height"] = 0, 0.0
        f.project(self._solver, steps_s, contacts, rows)


def _solver(puppet: Puppet, terms: list[Term], collisions: Collisions, style: Style) -> f.Solver:
    humanoid, holds = puppet.humanoid, [Point(frame(f"{side}_foot")) for side in SIDES]
    problem = Problem(puppet.model, [*holds, *terms, *puppet.loops], puppet.joints, _MAX_WALLS)
    feet, styles, joints = np.zeros(2, f.FOOT), np.zeros(1, f.STYLE), np.zeros((f.ROWS, len(puppet.rest)))
    hips = (puppet.standing_points["left_hip"] + puppet.standing_points["right_hip"]) / 2.0
    for foot, side in zip(feet, SIDES, strict=True):
        link, sole, ankle = (
            humanoid.links[f"{side}_foot"],
            humanoid.soles[side],
            puppet.standing_points[f"{side}_ankle"],
        )
        T_node_link, T_world_link = puppet.model.link(link)[1], puppet.model.link_poses(puppet.rest, [link])[0]
        foot["corners"] = sole @ T_node_link[:3, :3].T + T_node_link[:3, 3]
        foot["from_ankle"] = sole @ T_world_link[:, :3].T + T_world_link[:, 3] - ankle
        foot["stance"] = ankle - hips * (1.0, 1.0, 0.0)
    for name, value in (asdict(style) | {"leg_m": puppet.leg_m, "loops": len(puppet.loops)}).items():
        styles[name] = value
    joints[f.MAX_SPEED] = puppet.max_speeds
    scratch = scratch_for(problem.tables[1], problem.tables[2], len(problem.slots))
    return problem.tables, scratch, collisions.scene, collisions.movable(problem), feet, styles, joints
