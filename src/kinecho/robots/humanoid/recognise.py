"""A humanoid, or its upper or lower half, recognised from its URDF or MJCF alone."""

import math
from copy import copy

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES, Side
from kinecho.kinematics.model import Model
from kinecho.robots.hand.hand_map import LinkPoint
from kinecho.robots.humanoid.humanoid_map import ARM_PARTS, GROUPS, LEG_PARTS, PARTS, HumanoidMap
from kinecho.robots.humanoid.landmarks import find_groups, find_links
from kinecho.robots.humanoid.limbs import find_limbs
from kinecho.robots.humanoid.loops import Loop, joints_in, loop_gaps
from kinecho.robots.humanoid.postures import hang_arm, stand_leg
from kinecho.robots.humanoid.soles import Foot
from kinecho.robots.humanoid.tree import Tree
from kinecho.robots.humanoid.undriven import Undriven, find_undriven
from kinecho.robots.shapes.capsules import guessed_links
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.vectors import unit

_A_POSE_RAD = math.radians(20.0)
_ASKEW = math.cos(math.radians(15.0))


def recognise_humanoid(model: Model, known: HumanoidMap | None = None) -> "Humanoid":
    """Find whatever `known` leaves out. Raise `InputError` if the robot is no humanoid."""
    return Humanoid(model.fixed(), known or HumanoidMap())


def is_humanoid(model: Model) -> bool:
    """Say whether the robot has a pair of legs or of arms, without reading its meshes or solving for a pose."""
    try:
        find_limbs(Tree(model.fixed()), HumanoidMap())
    except InputError:
        return False
    return True


class Humanoid:
    """A recognised humanoid. Each table holds only the parts that it has, and poses are configurations of `model`."""

    def __init__(self, robot: Model, known: HumanoidMap) -> None:
        self._tree = tree = Tree(robot)
        limbs = find_limbs(tree, known)
        self._chains = limbs.chains
        self.doubts = limbs.doubts
        """Sentences for the user."""
        self.R_base_body = limbs.R_base_body
        """Forward, left and up in the base frame, as columns."""
        self.groups = _merged(robot, find_groups(tree, limbs), known)
        points = find_links(tree, limbs, known, self.doubts)
        points = {part: points[part] for part in PARTS if part in points}
        self.links = {part: at.link if at.xyz == rot.ZERO else f"<{part}>" for part, at in points.items()}
        """The link of `model` whose origin is each part's centre. A limb's link carries the bone that starts there."""
        self.model = _with_links(robot, {self.links[part]: at for part, at in points.items()})
        """With a fixed base."""
        self.loops = tree.loops
        _join_loops(robot, self.groups, self.loops, known)
        stiff = {tree.compiled.joint(j).name for j in np.flatnonzero(tree.compiled.jnt_stiffness)}
        moving = {joint for loop in self.loops for joint in joints_in(robot, loop)}
        self.springs = [joint for joint in robot.joints if joint in stiff & moving]
        """Sprung joints inside loops. No motor bends them, so a motion should leave them as in `standing`."""
        self.undriven = self._undriven(moving)
        """The joints, and any whole limbs, that follow no part of a person."""
        backward_knees = [side for side in self._sides("leg") if self._folds_forward(side)]
        self.bird_legs = len(backward_knees) == len(SIDES)
        """Whether the knees point backward, so that thighs and shins cannot follow a person's."""
        if self.bird_legs:
            self.doubts.append("Its knees point backward, so its feet can follow a person's, but not its thighs.")
        elif backward_knees:
            self.doubts.append(f"Only its {backward_knees[0]} knee bends the wrong way. Check that joint's range.")

        feet = self._feet()
        self.standing = self._stand(feet, known)
        """Upright, with flat feet and arms straight down, where the hands may touch the hips."""
        self.a_pose = self._raise_arms(self.standing, _A_POSE_RAD)
        """As `standing`, with the arms 20 degrees out from the sides."""
        self.t_pose = self._raise_arms(self._raise_arms(self.a_pose, 1.0), math.pi / 2.0)
        poses = self.model.link_poses(self.standing, list(self.links.values()))
        self.R_link_part = {part: T[:, :3].T @ self.R_base_body for part, T in zip(self.links, poses, strict=True)}
        """Each part's frame has x forward, y left and z up when `standing`."""
        self.soles = {side: self._sole(side, foot, known) for side, foot in feet.items()}
        """In the foot link's frame, as (4, 3): front left, front right, back right, back left."""
        self._doubt_the_result()
        self.layout = self._layout(points)
        """All of this, to print, or to save and correct."""

    @property
    def forward(self) -> Array:
        """The way it faces, in the base frame."""
        return self.R_base_body[:, 0]

    @property
    def up(self) -> Array:
        """The way up when it stands, in the base frame."""
        return self.R_base_body[:, 2]

    @property
    def base_height(self) -> float:
        """How far the base is above the soles when standing. Zero without legs."""
        feet = {side: self.model.link_poses(self.standing, [self.links[f"{side}_foot"]])[0] for side in self.soles}
        heights = (((self.soles[side] @ T[:, :3].T + T[:, 3]) @ self.up).min() for side, T in feet.items())
        return 0.0 - float(min(heights, default=0.0))

    def _sides(self, limb: str) -> list[Side]:
        return [side for side in SIDES if f"{side}_{limb}" in self._chains]

    def _limb(self, side: Side, parts: tuple[str, ...]) -> list[str]:
        return [self.links[f"{side}_{part}"] for part in parts]

    def _undriven(self, in_loops: set[str]) -> Undriven:
        """A joint is driven if it is in a group, and moves one of the parts or closes a chain."""
        tree = self._tree
        useful = in_loops.union(*map(self.model.joints_to, self.links.values()))
        driven = useful.intersection(joint for joints in self.groups.values() for joint in joints)
        driven.update(self.springs, *(self.groups.get(f"{side}_hand", ()) for side in SIDES))
        limb_m = max(map(tree.length, self._chains.values()))
        middle = tree.pivots[[chain[0] for chain in self._chains.values()]].mean(axis=0)
        return find_undriven(tree, driven, limb_m, middle, self.R_base_body[:, 1])

    def _folds_forward(self, side: Side) -> bool:
        links = self._limb(side, LEG_PARTS[:3])
        hip, knee, ankle = self.model.link_poses(self.model.q0, links)[:, :, 3]
        fold = self._tree.bend(self.model.link(links[1])[0], hip, ankle)[1]
        return bool(np.cross(fold, unit(knee - hip)) @ self.forward > 0.5)

    def _feet(self) -> dict[Side, Foot]:
        feet = {}
        sides = self._sides("leg")
        if sides:
            compiled = self.model.description.compiled()[1]
        for side in sides:
            link = self.links[f"{side}_foot"]
            bodies = self._tree.bodies(self._tree.below(self.model.link(link)[0]))
            feet[side] = Foot(self.model, compiled, link, bodies, self._tree.length(self._chains[f"{side}_leg"]))
        return feet

    def _stand(self, feet: dict[Side, Foot], known: HumanoidMap) -> Array:
        model = self.model
        q = model.q0.copy()
        for side, foot in feet.items():
            links = self._limb(side, LEG_PARTS)
            nodes = self._tree.below(self._chains[f"{side}_leg"][0])
            joints = [joint for joint in self._tree.joints(nodes) if joint not in self.springs]
            loops = [loop for loop in self.loops if model.link(loop.a.link)[0] in nodes]
            R_foot_level = foot.level(model.link_poses(q, links)[3, :, :3].T @ self.R_base_body)
            q = stand_leg(model, q, joints, links, self.R_base_body, R_foot_level, loops, straight=not self.bird_legs)
        q = self._raise_arms(q, 0.0)
        for name, value in known.standing.items():
            joint = model.joint(name)
            if joint.kind not in ("hinge", "slide") or not joint.lower <= value <= joint.upper:
                cure = f"Give a hinge or a slide, and a value from {joint.lower} to {joint.upper}."
                raise InputError(model.description.place, f"its map has it stand with {name!r} at {value}", cure)
            q[joint.slot] = value
        return q

    def _outward(self, side: Side, angle_rad: float) -> Array:
        return self.R_base_body @ (0.0, math.sin(angle_rad if side == "left" else -angle_rad), -math.cos(angle_rad))

    def _raise_arms(self, q: Array, angle_rad: float) -> Array:
        for side in self._sides("arm"):
            chain = self._chains[f"{side}_arm"]
            links = self._limb(side, ARM_PARTS[:3])
            q = hang_arm(self._tree, self.model, q, chain, links, self.forward, self._outward(side, angle_rad))
        return q.copy()

    def _sole(self, side: Side, foot: Foot, known: HumanoidMap) -> Array:
        if side in known.soles:
            return np.array(known.soles[side])
        corners, is_estimate = foot.sole(self.R_link_part[f"{side}_foot"])
        if is_estimate:
            self.doubts.append(f"Its {side} foot has no flat underside among its shapes, so that sole is an estimate.")
        return np.array(corners.round(5) + 0.0)

    def _doubt_the_result(self) -> None:
        for side in self._sides("arm"):
            for q, angle_rad, way in ((self.standing, 0.0, "down"), (self.t_pose, math.pi / 2.0, "out to the side")):
                bones = np.diff(self.model.link_poses(q, self._limb(side, ARM_PARTS[:3]))[:, :, 3], axis=0)
                if min(unit(bone) @ self._outward(side, angle_rad) for bone in bones) < _ASKEW:
                    self.doubts.append(f"Its {side} arm cannot point straight {way}.")
        if np.abs(loop_gaps(self.model, self.loops, self.standing)).max(initial=0.0) > 0.001:
            self.doubts.append("Its closed chains are open by over 1 mm when it stands. Check `standing`.")
        locked = [joint.name for joint in self.model.joints.values() if joint.upper - joint.lower < 1e-6]
        if locked:
            self.doubts.append(f"Its file gives no range to {', '.join(locked)}.")
        guessed = guessed_links(self.model)
        if guessed:
            self.doubts.append(f"The shapes of {len(guessed)} of its links are missing, so their sizes are estimates.")

    def _layout(self, points: dict[str, LinkPoint]) -> HumanoidMap:
        scalars = (joint for joint in self.model.joints.values() if joint.kind in ("hinge", "slide"))
        return HumanoidMap.model_validate(
            {
                "forward": self.forward.round(6).tolist(),
                "up": self.up.round(6).tolist(),
                "groups": self.groups,
                "links": points,
                "standing": {
                    j.name: self.standing[j.slot] for j in scalars if self.standing[j.slot] != self.model.q0[j.slot]
                },
                "soles": {side: corners.tolist() for side, corners in self.soles.items()},
            }
        )


def _merged(model: Model, found: dict[str, list[str]], known: HumanoidMap) -> dict[str, list[str]]:
    """A joint that the map lists leaves the group in which it was found."""
    given = {group: [model.joint(name).name for name in names] for group, names in known.groups.items()}
    listed = [name for names in given.values() for name in names]
    twice = [name for name in listed if listed.count(name) > 1]
    if twice:
        raise InputError(model.description.place, f"its map lists joint {twice[0]!r} twice", "Keep it in one group.")
    groups = {group: [name for name in names if name not in listed] for group, names in found.items()} | given
    return {group: groups[group] for group in GROUPS if groups.get(group)}


def _join_loops(model: Model, groups: dict[str, list[str]], loops: list[Loop], known: HumanoidMap) -> None:
    """Put the motors and rods of each closed chain in the group that they move, unless the map lists that group."""
    for loop in loops:
        inside = joints_in(model, loop)
        spare = inside.difference(*groups.values())
        group = next((name for name, joints in groups.items() if inside & {*joints} and name not in known.groups), None)
        if group is not None:
            groups[group] += [joint for joint in model.joints if joint in spare]


def _with_links(robot: Model, points: dict[str, LinkPoint]) -> Model:
    """Add links that are turned as the links they are on."""
    model = copy(robot)
    model.links = dict(robot.links)
    for name, point in points.items():
        node, T_node_link = robot.link(point.link)
        model.links[name] = node, T_node_link @ Pose(point.xyz).matrix()
    return model
