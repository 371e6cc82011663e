"""Where a humanoid's hips, knees, shoulders and other parts are, and which joints belong together."""

import math

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES
from kinecho.robots.hand.hand_map import LinkPoint
from kinecho.robots.humanoid.humanoid_map import ARM_PARTS, LEG_PARTS, HumanoidMap
from kinecho.robots.humanoid.limbs import Limbs
from kinecho.robots.humanoid.tree import ALONG, Chain, Tree
from kinecho.robots.shapes.capsules import fit_capsules, fit_visual_capsules
from kinecho.spatial import rotations as rot
from kinecho.spatial.vectors import unit

_SAME_POINT_M = 1e-4
_OFF_CENTRE = 0.05
"""A hinge's origin stands for its centre, unless it is this share of a bone's length to one side."""
_HAND_SHARE = 0.45
"""A hand's length over the upper arm's, where the robot's own shapes do not say."""


def find_groups(tree: Tree, limbs: Limbs) -> dict[str, list[str]]:
    """Return the joints of each group that the robot has, such as `torso_yaw` or `left_arm`."""
    groups: dict[str, list[int]] = {}
    pelvis, chest = _trunk(tree, limbs)
    for node in sorted(set(tree.path(pelvis)) ^ set(tree.path(chest))):
        about = int(np.argmax(np.abs(tree.axes[node] @ limbs.R_base_body))) if tree.kinds[node] == "hinge" else 1
        groups.setdefault(("torso_roll", "torso_pitch", "torso_yaw")[about], []).append(node)
    groups["neck"] = _neck(tree, limbs)
    for group, chain in limbs.chains.items():
        fingers = tree.below(chain[-1])[1:] if group.endswith("arm") else []
        groups[group] = [node for node in tree.below(chain[0]) if node not in fingers]
        if group.endswith("arm"):
            own = tree.joints(groups[group])  # A wrist's motor may be among the fingers.
            groups[group.replace("arm", "hand")] = [n for n in fingers if tree.model.node_joints[n] not in own]
    return {group: tree.joints(nodes) for group, nodes in groups.items() if nodes}


def find_links(tree: Tree, limbs: Limbs, known: HumanoidMap, doubts: list[str]) -> dict[str, LinkPoint]:
    """Return the point that stands for each part, such as `left_knee`. Close calls are added to `doubts`."""
    pelvis, chest = _trunk(tree, limbs)
    links = {"pelvis": LinkPoint(link=(tree.bodies([pelvis]) or ["world"])[0])}
    if "left_arm" in limbs.chains:
        links["chest"] = LinkPoint(link=(tree.bodies([chest]) or ["world"])[0])
        head = _head(tree, limbs, chest)
        if head:
            links["head"] = head
    for group, chain in limbs.chains.items():
        side, limb = group.split("_")
        is_leg = limb == "leg"
        parts = [f"{side}_{part}" for part in (LEG_PARTS if is_leg else ARM_PARTS)]
        tip = _tip(tree, chain)
        if parts[1] in known.links:
            middle: int | None = tree.model.link(known.links[parts[1]].link)[0]
        elif is_leg:
            middle = tree.middle_hinge(_without_toe(tree, chain), 0.0, 0.55)
        else:
            middle = tree.middle_hinge(chain, math.dist(tip, tree.pivots[chain[-1]]), 0.43)
        if middle is None or middle not in chain[1:]:
            cure = f"Name the link that its {parts[1].partition('_')[2]} joint moves as `{parts[1]}` in a map file."
            raise InputError(tree.model.description.place, f"no joint of its {side} {limb} folds it midway", cure)
        points = _leg(tree, chain, middle, tip, limbs.R_base_body[:, 1]) if is_leg else _arm(tree, chain, middle, tip)
        links |= dict(zip(parts, points, strict=True))
    wrists = [at for part, at in links.items() if part.endswith("wrist") and part not in known.links]
    if any(_is_past_its_joint(tree, wrist) for wrist in wrists):
        doubts.append("Its wrists have no link of their own, so a point on each forearm stands for them.")
    return links | known.links


def _without_toe(tree: Tree, leg: Chain) -> Chain:
    """A toe's joint lies a short way on from the ankle, and across the line of the leg."""
    foot = tree.pivots[leg[-1]] - tree.pivots[leg[-2]]
    line = tree.pivots[leg[-2]] - tree.pivots[leg[0]]
    is_toe = math.hypot(*foot) < 0.3 * tree.length(leg) and abs(unit(foot) @ unit(line)) < ALONG
    return leg[:-1] if is_toe else leg


def _is_past_its_joint(tree: Tree, point: LinkPoint) -> bool:
    _, T_node_link = tree.model.link(point.link)
    p_node_point = T_node_link @ (*point.xyz, 1.0)
    return point.xyz != rot.ZERO and (math.hypot(*p_node_point[:2]) > 1e-3 or abs(p_node_point[2]) > 0.05)


def _trunk(tree: Tree, limbs: Limbs) -> tuple[int, int]:
    """Return the nodes that carry the legs and the arms."""
    pelvis = tree.parents[limbs.chains["left_leg"][0]] if "left_leg" in limbs.chains else 0
    chest = tree.parents[limbs.chains["left_arm"][0]] if "left_arm" in limbs.chains else pelvis
    return pelvis, chest


def _neck(tree: Tree, limbs: Limbs) -> Chain:
    """A neck rises from the chest, between the shoulders. It ends at the head, which may carry eyes or a jaw."""
    if "left_arm" not in limbs.chains:
        return []
    left, right = (tree.pivots[limbs.chains[f"{side}_arm"][:2]].mean(axis=0) for side in SIDES)
    pelvis, chest = _trunk(tree, limbs)
    used = {*tree.path(pelvis), *(chain[0] for chain in limbs.chains.values())}
    necks = []
    for root in (child for child in tree.children[chest] if child not in used):
        neck = [root]
        while len(neck) < 4 and (carried := _main_branch(tree, neck[-1])):
            neck.append(carried)
        _, aside, above = (tree.pivots[neck[-1]] - (left + right) / 2.0) @ limbs.R_base_body / math.dist(left, right)
        if abs(aside) < 0.2 and above > -0.2:
            necks.append(neck)
    return max(necks, key=lambda neck: tree.mass(neck[0]), default=[])


def _main_branch(tree: Tree, node: int) -> int | None:
    """Return a node's only child, or the one that outweighs all else on the node, as a head does its gears.

    An only child that rods pull on is a motor's crank, and no branch.
    """
    children = tree.children[node]
    heavy = [child for child in children if tree.mass(child) > 0.5 * tree.mass(node)]
    is_crank = any(tree.are_linked(node, other) for other in tree.children[tree.parents[node]] if other != node)
    return next(iter(children if len(children) == 1 and not is_crank else heavy), None)


def _head(tree: Tree, limbs: Limbs, chest: int) -> LinkPoint | None:
    neck = _neck(tree, limbs)
    up = limbs.R_base_body[:, 2]
    left, right = (tree.pivots[limbs.chains[f"{side}_arm"][0]] for side in SIDES)
    node = neck[-1] if neck else chest
    middle = (left + right) / 2.0
    named = [link for link in _frames(tree, node, "head") if (_origin(tree, link) - middle) @ up > 0.0]
    if named:
        return LinkPoint(link=named[0])
    if neck:
        return LinkPoint(link=tree.bodies([node])[0])
    height = max(((p - middle) @ up + radius for p, radius in _balls(tree, [node])), default=0.0)
    return _point(tree, node, middle + 0.7 * height * up) if height > 0.6 * math.dist(left, right) else None


def _leg(tree: Tree, chain: Chain, knee: int, tip: Array, left: Array) -> list[LinkPoint]:
    """The thigh swings about the hip's pitch joint. The ankle is the first joint at the far end of the shin."""
    above = chain[: chain.index(knee)]
    below = chain[chain.index(knee) + 1 :]
    hip = max(above[:3], key=lambda node: 1.0 if tree.kinds[node] == "ball" else abs(tree.axes[node] @ left).round(1))
    points = [_point(tree, node, tree.pivots[node]) for node in (hip, knee)]
    if not below:
        return [*points, *[_point(tree, knee, tip)] * 2]
    reaches = [math.dist(tree.pivots[node], tree.pivots[knee]) for node in below]
    ankle = next(node for node, reach in zip(below, reaches, strict=True) if reach >= 0.7 * max(reaches))
    gaps = {node: math.dist(tree.nearest_on_axis(node, ankle), tree.nearest_on_axis(ankle, node)) for node in below}
    # The ankle's other axes pass near its first, or else roll or turn the foot. A toe's does neither.
    foot = [node for node in below if gaps[node] <= 0.2 * max(reaches) or abs(tree.axes[node] @ left) < ALONG][-1]
    p_ankle = _centre(tree, ankle, foot, max(reaches))
    return [*points, _point(tree, ankle, p_ankle), _point(tree, foot, _centre(tree, foot, ankle, max(reaches)))]


def _centre(tree: Tree, node: int, other: int | None, bone_m: float) -> Array:
    """Return a hinge's centre. Files often put it at a motor's face, to one side of the `other` axis that it meets."""
    pivot = tree.pivots[node]
    centre = pivot if other is None else tree.nearest_on_axis(node, other)
    return np.array(centre if _OFF_CENTRE * bone_m < math.dist(centre, pivot) < 0.5 * bone_m else pivot)


def _twisting(tree: Tree, chain: Chain, start: int, end: int) -> int | None:
    """Return the hinge between two others that turns the bone about its own length, and so marks its centre line."""
    bone = unit(tree.pivots[end] - tree.pivots[start])
    between = chain[chain.index(start) + 1 : chain.index(end)]
    return next((node for node in between if tree.kinds[node] == "hinge" and abs(tree.axes[node] @ bone) > 0.85), None)


def _arm(tree: Tree, chain: Chain, elbow: int, tip: Array) -> list[LinkPoint]:
    """The shoulder is the last joint that swings the upper arm, and the wrist the first that swings the hand."""

    def swinging(nodes: Chain, least_m: float) -> Chain:
        arms = {node: tree.pivots[node] - p_elbow for node in nodes}
        far = [node for node, arm in arms.items() if math.hypot(*arm) > least_m]
        return [node for node in far if tree.kinds[node] == "ball" or abs(tree.axes[node] @ unit(arms[node])) < ALONG]

    p_elbow = tree.pivots[elbow]
    at = chain.index(elbow)
    last = chain[-1]
    shoulder = (swinging(chain[:at], 0.5 * math.dist(tree.pivots[chain[0]], p_elbow)) or chain[:1])[-1]
    upper_m = math.dist(tree.pivots[shoulder], p_elbow)
    wrists = swinging(chain[at + 1 :], 0.4 * upper_m)
    twist = _twisting(tree, chain, shoulder, elbow)
    p_shoulder = _centre(tree, shoulder, twist, upper_m)
    p_elbow = _centre(tree, elbow, twist, upper_m)
    if wrists:
        wrist = wrists[0]
        p_wrist = _centre(tree, wrist, _twisting(tree, chain, elbow, wrist), upper_m)
        p_last = p_wrist if last == wrist else _centre(tree, last, wrist, upper_m)
        p_hand = p_last + unit(p_wrist - p_elbow) * 0.5 * _HAND_SHARE * upper_m
        if math.dist(tip, p_wrist) > _HAND_SHARE * upper_m:
            p_hand = p_wrist + unit(p_wrist - p_elbow) * 0.65 * math.dist(tip, p_wrist)
    else:
        forearm = tip - p_elbow if math.dist(tip, p_elbow) > 0.5 * upper_m else unit(tip - p_elbow) * upper_m
        wrist = last
        p_wrist = p_elbow + 0.75 * forearm
        p_hand = p_elbow + 0.9 * forearm
    palms = _frames(tree, last, "palm")
    return [
        _point(tree, shoulder, p_shoulder),
        _point(tree, elbow, p_elbow),
        _point(tree, wrist, p_wrist),
        LinkPoint(link=palms[0]) if palms else _point(tree, last, p_hand),
    ]


def _tip(tree: Tree, chain: Chain) -> Array:
    """Return where a limb ends: as far as its last shapes reach, on the line through their middle."""
    pivot = tree.pivots[chain[-1]]
    balls = _balls(tree, tree.below(chain[-1]))
    middle = np.average([p for p, _ in balls], axis=0, weights=[r * r for _, r in balls]) if balls else pivot
    if math.dist(middle, pivot) < 0.01:
        before = next((p for p in tree.pivots[chain[::-1]] if math.dist(p, pivot) > 0.01), pivot)
        return np.array(pivot + 0.01 * unit(pivot - before))
    outward = unit(middle - pivot)
    return np.array(pivot + outward * max((p - pivot) @ outward + radius for p, radius in balls))


def _balls(tree: Tree, nodes: list[int]) -> list[tuple[Array, float]]:
    """Return the ends of the capsules on some nodes, in the base frame."""
    model = tree.model
    every = [*fit_capsules(model), *fit_visual_capsules(model)]
    capsules = [capsule for capsule in every if model.links[capsule.link][0] in nodes]
    poses = model.link_poses(model.q0, [capsule.link for capsule in capsules])
    return [(T @ (*end, 1.0), c.radius) for c, T in zip(capsules, poses, strict=True) for end in (c.start, c.end)]


def _frames(tree: Tree, node: int, word: str) -> list[str]:
    """Return the links on a node that have a word in their name, shortest name first."""
    return sorted((link for link, at in tree.model.links.items() if at[0] == node and word in link.lower()), key=len)


def _origin(tree: Tree, link: str) -> Array:
    return np.array(tree.model.pose(tree.model.q0, link).xyz)


def _point(tree: Tree, node: int, p_base_point: Array) -> LinkPoint:
    """Express a point on a node's body. A body with several joints is on the last one's node."""
    while not tree.bodies([node]):
        node = tree.children[node][0]
    bodies = tree.bodies([node])
    link = next((body for body in bodies if math.dist(_origin(tree, body), p_base_point) < _SAME_POINT_M), None)
    if link is not None:
        return LinkPoint(link=link)
    T = tree.model.link_poses(tree.model.q0, bodies[:1])[0]
    return LinkPoint(link=bodies[0], xyz=rot.vec3((T[:, :3].T @ (p_base_point - T[:, 3])).round(4) + 0.0))
