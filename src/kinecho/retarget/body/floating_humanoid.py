"""A humanoid set loose over a floor, with the frames, limits and collision pairs that every method needs."""

import math
from copy import copy
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES
from kinecho.kinematics.collisions import FLOOR, Capsule, Collisions, Pair, Shape
from kinecho.kinematics.kernels import MAX_REACH_M, RESERVE_M
from kinecho.kinematics.model import ROOT, Model
from kinecho.kinematics.terms import Term, Vector
from kinecho.robots.humanoid.recognise import Humanoid
from kinecho.robots.shapes.capsules import SHORTFALL_M, fit_capsules, fit_visual_capsules, guessed_links
from kinecho.robots.shapes.pairs import Rule, choose_pairs
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

BASE_XYZ = slice(-7, -4)
"""Where the base's position is in a floating humanoid's `q`."""
BASE_WXYZ = slice(-4, None)
"""Where its quaternion is."""
BASE_Z = -5
"""Where its height is."""
HIPS = "<hips>"
"""The link midway between the hips."""
UNSTATED_SPEED = 20.0
"""In rad/s, for a joint whose file gives no limit."""

_SPEED_SHARE = 0.97
"""The share of a speed limit that is used, since files round their frame time."""
_ADULT_LEG_M = 0.86
"""An adult's thigh plus shin."""
_LONGER_STRIDE = 1.15
"""A robot smaller than an adult steps up to this many times longer for its size, to cover more of their ground."""
_CLEARANCE_M = 0.003
"""The least distance between links."""
_REACH_M = 0.012
"""A pair gets a clearance constraint once it is this near its clearance, or nearer if it always would be."""
_BODY_ABOVE_FLOOR_M = SHORTFALL_M
"""A fitted capsule may fall this far short of its link."""
_ROUGH_M = 0.03
"""A link that looks this much larger than its collision shapes also meets other links as it looks."""
_FINGERS_M = -0.005
"""The least distance within a hand. Capsules are fatter than fingers, which must be able to touch."""
_ESTIMATE_M = 0.01
"""Stand-ins for missing shapes may overlap by this much each."""
_LOOP_WEIGHT = 1e7
"""In 1/m^2, for the gap in a closed chain. A limb's direction has a weight of about one."""


def frame(part: str) -> str:
    """Name the link at a part's centre that has x forward, y left and z up when the robot stands."""
    return f"<{part} frame>"


def beside(part: str) -> str:
    """Name the point one unit along the y axis of a part's frame."""
    return f"<{part} left>"


def carried(positions: Array, wxyz: Array, T_body_part: Pose) -> tuple[Array, Array]:
    """Return the poses of a part that is fixed to a body, given the body's."""
    if T_body_part == Pose():
        return positions.copy(), wxyz.copy()
    product = np.array([rot.multiply((w, x, y, z), T_body_part.wxyz) for w, x, y, z in np.eye(4).tolist()])
    return positions + Rotation.from_quat(wxyz, scalar_first=True).apply(T_body_part.xyz), wxyz @ product


class FloatingHumanoid:
    """A humanoid on a free base. Its `q` is the robot's own, then the base's xyz and wxyz. The floor is z = 0."""

    def __init__(self, humanoid: Humanoid) -> None:
        robot = humanoid.model
        if not humanoid.soles:
            raise InputError(robot.description.place, "it has no legs", "Give a robot that stands on two feet.")
        self.humanoid = humanoid
        p_base = {part: np.array(robot.pose(humanoid.standing, link).xyz) for part, link in humanoid.links.items()}
        self.standing_points = {
            part: p @ humanoid.R_base_body + (0.0, 0.0, humanoid.base_height) for part, p in p_base.items()
        }
        """Each part's centre when the robot stands on the floor, facing +x."""
        self.model = _with_frames(humanoid, (p_base["left_hip"] + p_base["right_hip"]) / 2.0).floating()
        hip, knee, ankle = (p_base[f"left_{part}"] for part in ("hip", "knee", "ankle"))
        self.leg_m = math.dist(hip, ankle) if humanoid.bird_legs else math.dist(hip, knee) + math.dist(knee, ankle)
        self.stride_m = self.leg_m * min(max(_ADULT_LEG_M / self.leg_m, 1.0), _LONGER_STRIDE)
        """What a length of the person's leg becomes along the floor."""
        self.rest = np.r_[humanoid.a_pose, 0.0, 0.0, humanoid.base_height, rot.from_matrix(humanoid.R_base_body.T)]
        """The `q` in which it stands at the origin, with its arms a little out."""

        self.finger_joints = [joint for side in SIDES for joint in humanoid.groups.get(f"{side}_hand", ())]
        idle = {*humanoid.springs, *self.finger_joints}
        self.joints = [ROOT, *(joint for group in humanoid.groups.values() for joint in group if joint not in idle)]
        """Those that the body's methods move."""
        self.loops: list[Term] = [
            Vector(f"<loop {i} a>", _LOOP_WEIGHT, origin=f"<loop {i} b>") for i in range(len(humanoid.loops))
        ]
        """The terms that keep its closed chains closed."""
        self.scalars = [joint for joint in robot.joints.values() if joint.kind in ("hinge", "slide")]
        self.balls = [joint for joint in robot.joints.values() if joint.kind == "ball"]
        self.ball_slots = np.array([joint.slot for joint in self.balls], np.intp)[:, None] + np.arange(4)
        self.quaternion_slots = [*(ball.slot for ball in self.balls), len(self.rest) - 4]
        """Where each quaternion in `q` starts: the balls', and the base's."""
        self.max_speeds = np.full(len(self.rest), np.inf)
        """One for each value of `q`."""
        for joint in self.scalars:
            limit = joint.max_speed if joint.max_speed < math.inf else UNSTATED_SPEED
            self.max_speeds[joint.slot] = _SPEED_SHARE * limit

        compiled = robot.description.compiled(meshes=False)[1]
        leg_body = compiled.joint(humanoid.groups["left_leg"][0]).bodyid[0]
        self.T_base_root = robot.pose(robot.q0, compiled.body(compiled.body_rootid[leg_body]).name)
        """The pose of the root body of the robot's file."""

        looks = fit_visual_capsules(robot)
        feet = {robot.link(humanoid.links[f"{side}_foot"])[0] for side in SIDES}
        self._capsules = [*fit_capsules(robot), *(capsule for capsule in looks if looks[capsule] > _ROUGH_M)]
        skins = [c for c in looks if looks[c] <= _ROUGH_M and feet.isdisjoint(robot.nodes_to(c.link))]
        corners = [
            Capsule(humanoid.links[f"{side}_foot"], rot.vec3(corner), rot.vec3(corner), 0.0)
            for side in SIDES
            for corner in humanoid.soles[side]
        ]
        radii = [_ball_radius(self._capsules, corner) for corner in corners]
        self.sole_radii = {"left": min(radii[:4]), "right": min(radii[4:])}
        """Zero, unless the sole is a ball at each corner."""
        self._only_for_floor = [*skins, *(corner for corner, radius in zip(corners, radii, strict=True) if not radius)]
        self._shapes: list[Shape] = [*self._capsules, *self._only_for_floor, FLOOR]

    def collisions(self, *, floor: bool, links: bool) -> Collisions:
        """Return what a solver must keep apart: the robot and the floor, the robot's own links, both or neither."""
        pairs = []
        if links:
            pairs += self._link_pairs
        if floor:
            pairs += self._floor_pairs
        return Collisions(self.model, self._shapes, pairs)

    @cached_property
    def sinking(self) -> Collisions:
        """The pairs by which to judge whether a motion goes through the floor."""
        return self._for_judging(self._floor_pairs)

    @cached_property
    def overlapping(self) -> Collisions:
        """The pairs by which to judge whether the robot collides with itself."""
        return self._for_judging(self._link_pairs + self._hand_pairs)

    @cached_property
    def fingers_overlapping(self) -> Collisions:
        """Those of `overlapping` that have a finger in them."""
        return self._for_judging(self._with_fingers(self._link_pairs) + self._hand_pairs)

    @cached_property
    def finger_collisions(self) -> Collisions:
        """What moving fingers must keep off: the floor, the robot's other links, and each other."""
        pairs = self._with_fingers(self._link_pairs + self._floor_pairs) + self._hand_pairs
        return Collisions(self.model, self._shapes, [pair._replace(reach=MAX_REACH_M) for pair in pairs])

    def _with_fingers(self, pairs: list[Pair]) -> list[Pair]:
        links = {index: shape.link for index, shape in enumerate(self._shapes) if isinstance(shape, Capsule)}
        moved = {index for index, link in links.items() if {*self.model.joints_to(link)} & {*self.finger_joints}}
        return [pair for pair in pairs if pair.a in moved or pair.b in moved]

    def _for_judging(self, pairs: list[Pair]) -> Collisions:
        """Return the pairs without the solver's room to spare."""
        touching = [pair._replace(margin=min(pair.margin + RESERVE_M, 0.0)) for pair in pairs]
        return Collisions(self.model, self._shapes, touching)

    @cached_property
    def _link_pairs(self) -> list[Pair]:
        humanoid = self.humanoid
        model = self.model
        guessed = set(guessed_links(humanoid.model))
        looped = {node for loop in humanoid.loops for end in loop for node in model.nodes_to(end.link)}
        rods = looped.difference(*map(model.nodes_to, humanoid.links.values()))

        def rule(a: str, b: str) -> Rule:  # A linkage's rods lie along its limb, and are thin enough to hook another.
            return "avoid" if rods.isdisjoint(model.link(link)[0] for link in (a, b)) else "ignore"

        pairs = []
        for pair in choose_pairs(model, self._capsules, self.joints, [self.rest], _CLEARANCE_M, rule).pairs:
            estimates = sum(self._capsules[i].link in guessed for i in (pair.a, pair.b))
            margin = min(pair.margin, _CLEARANCE_M - _ESTIMATE_M * estimates)
            pairs.append(Pair(pair.a, pair.b, margin, reach=min(pair.reach + 0.004, _REACH_M)))
        return pairs

    @cached_property
    def _hand_pairs(self) -> list[Pair]:
        """The pairs within each hand, which only its fingers bring together."""
        if not self.finger_joints:
            return []
        model = self.model
        carriers = {c.link: {*model.joints_to(c.link)}.difference(self.finger_joints) for c in self._capsules}

        def rule(a: str, b: str) -> Rule:
            return "avoid" if carriers[a] == carriers[b] else "ignore"

        return choose_pairs(model, self._capsules, self.finger_joints, [self.rest], _FINGERS_M, rule).pairs

    @cached_property
    def _floor_pairs(self) -> list[Pair]:
        model = self.model
        floor = len(self._shapes) - 1
        foot_nodes = {model.link(self.humanoid.links[f"{side}_foot"])[0] for side in SIDES}
        pairs = []
        for index, capsule in enumerate([*self._capsules, *self._only_for_floor]):
            T_world_link = model.link_poses(self.rest, [capsule.link])[0]
            height = min(T_world_link[2] @ (*end, 1.0) for end in (capsule.start, capsule.end)) - capsule.radius
            if foot_nodes.isdisjoint(model.nodes_to(capsule.link)) and height > 2.0 * _BODY_ABOVE_FLOOR_M:
                margin = _BODY_ABOVE_FLOOR_M
            elif height > -1e-3:
                margin = 0.0
            else:  # A capsule that overhangs the sole must not lift it, so only its axis counts.
                margin = height - capsule.radius / 2.0
            pairs.append(Pair(index, floor, margin - RESERVE_M))
        return pairs


def _with_frames(humanoid: Humanoid, p_base_hips: Array) -> Model:
    """Return the humanoid's model with more links: each part's `frame` and `beside`, `HIPS`, and the loops' ends."""
    model = copy(humanoid.model)
    model.links = dict(model.links)

    def add(name: str, link: str, T_link_new: Array) -> None:
        node, T_node_link = model.link(link)
        model.links[name] = node, T_node_link @ T_link_new

    for part, link in humanoid.links.items():
        add(frame(part), link, Pose(rot.ZERO, rot.from_matrix(humanoid.R_link_part[part])).matrix())
        add(beside(part), frame(part), Pose((0.0, 1.0, 0.0)).matrix())
    T_base_pelvis = model.link_poses(humanoid.standing, [frame("pelvis")])[0]
    p_pelvis_hips = (p_base_hips - T_base_pelvis[:, 3]) @ T_base_pelvis[:, :3]
    add(HIPS, frame("pelvis"), Pose(rot.vec3(p_pelvis_hips)).matrix())
    for i, loop in enumerate(humanoid.loops):
        for end, point in zip("ab", loop, strict=True):
            add(f"<loop {i} {end}>", point.link, Pose(point.xyz).matrix())
    return model


def _ball_radius(capsules: list[Capsule], corner: Capsule) -> float:
    """Return the radius of the ball of the foot that keeps this corner of the sole above the floor, or else zero."""
    balls = [capsule for capsule in capsules if capsule.link == corner.link and capsule.start == capsule.end]
    touching = [ball.radius for ball in balls if abs(math.dist(ball.start, corner.start) - ball.radius) < 1e-4]
    return max(touching, default=0.0)
