"""Finding a humanoid's limbs and axes from its tree of joints. Names only vote where the shape leaves a choice."""

import math
import re
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.human.samples import SIDES
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.robots.humanoid.pairing import across, find_pairs, snapped
from kinecho.robots.humanoid.tree import ALONG, Chain, Tree
from kinecho.spatial.vectors import unit

_MOST_ARM_JOINTS = 8
_FINGER_WORDS = "grip|jaw|finger|thumb"
_CURE = "Give a robot with two mirrored legs or arms, or list their joints under [groups] in a map file."


class Limbs(NamedTuple):
    """A humanoid's legs and arms, and the way it faces."""

    chains: dict[str, Chain]
    """By group, from the trunk outward."""
    R_base_body: Array
    """Forward, left and up, as columns."""
    doubts: list[str]


def find_limbs(tree: Tree, known: HumanoidMap) -> Limbs:
    """Find the limbs and axes that `known` leaves out. Raise `InputError` if the robot is no humanoid."""
    doubts: list[str] = []
    place = tree.model.description.place
    listed = {limb: _given_pair(tree, known, limb) for limb in ("leg", "arm")}
    given = {limb: pair for limb, pair in listed.items() if pair}
    taken = {node for pair in given.values() for chain in pair for node in tree.below(chain[0])}
    found = [pair for pair in find_pairs(tree) if not taken & {*pair[0], *pair[1]}]
    open_kinds = [limb for limb in ("leg", "arm") if f"left_{limb}" not in known.groups and limb not in given]
    if len(found) > 2 and open_kinds:
        raise InputError(place, f"it is no humanoid, since it has {len(found)} pairs of limbs", _CURE)
    if len(open_kinds) == 2:
        pairs = _tell_apart(tree, found, doubts)
    elif len(found) == 2 and open_kinds:
        pairs = {limb: pair for limb, pair in _tell_apart(tree, found, doubts).items() if limb in open_kinds}
    else:
        pairs = dict(zip(open_kinds, found, strict=False))
    pairs |= given
    if not pairs:
        raise InputError(place, "it is no humanoid, since no two of its limbs mirror each other", _CURE)
    if "leg" in pairs and "leg" not in given and tree.freedoms(pairs["leg"][0]) < 4:
        raise InputError(place, "it is no humanoid, since its legs have under four joints each", _CURE)
    if "arm" in pairs and "arm" not in given:
        pairs["arm"] = [_without_fingers(tree, chain) for chain in pairs["arm"]]
    R_base_body = _body_axes(tree, pairs, known, given, doubts)
    chains: dict[str, Chain] = {}
    for limb, pair in pairs.items():
        ordered = pair if limb in given else sorted(pair, key=lambda c: -tree.pivots[c[:3]].sum(0) @ R_base_body[:, 1])
        chains |= {f"{side}_{limb}": chain for side, chain in zip(SIDES, ordered, strict=True)}
    return Limbs(chains, R_base_body, doubts)


def _given_pair(tree: Tree, known: HumanoidMap, limb: str) -> list[Chain]:
    model = tree.model
    pair = []
    for group in (f"{side}_{limb}" for side in SIDES):
        names = [model.joint(name).name for name in known.groups.get(group, ())]
        nodes = [node for node, name in enumerate(model.node_joints) if name in names]
        if nodes:
            paths = ([node for node in tree.path(end) if node in nodes] for end in nodes)
            pair.append(max(paths, key=lambda chain: (round(tree.length(chain), 4), len(chain))))
    if len(pair) == 1:
        raise InputError(model.description.place, f"its map lists the joints of one {limb}", "List both, or neither.")
    return pair


def _tell_apart(tree: Tree, pairs: list[list[Chain]], doubts: list[str]) -> dict[str, list[Chain]]:
    """Legs are heavier and longer than arms, and closer together for their length."""
    if len(pairs) == 2:
        a, b = (pair[0] for pair in pairs)
        named = tree.hint(a, "leg", "arm") - tree.hint(b, "leg", "arm")
        heavier = tree.mass(a[0]) * tree.length(a) - tree.mass(b[0]) * tree.length(b)
        return dict(zip(("leg", "arm"), pairs if (named or heavier) > 0 else pairs[::-1], strict=True))
    for a, b in pairs:
        named = tree.hint(a, "leg", "arm")
        if not named:
            is_narrow = np.linalg.norm(tree.pivots[a[1]] - tree.pivots[b[1]]) < 0.5 * tree.length(a)
            named = 1 if is_narrow and 2.0 * tree.mass(a[0]) > 0.4 * tree.mass(0) else -1
            doubts.append(f"It has one pair of limbs, taken for {'legs' if named > 0 else 'arms'} from their build.")
        return {"leg" if named > 0 else "arm": [a, b]}
    return {}


def _without_fingers(tree: Tree, chain: Chain) -> Chain:
    """An arm ends where it forks into short branches, where a jaw slides, or at a joint named as a finger."""
    for count in range(1, len(chain)):
        arm = chain[:count]
        rest = chain[count:]
        if tree.freedoms(arm) >= 3 and _starts_finger(tree, rest[0]) and tree.length(rest) < 0.25 * tree.length(chain):
            return arm
    return chain[:_MOST_ARM_JOINTS]


def _starts_finger(tree: Tree, node: int) -> bool:
    """Gears beside a wrist are far lighter than it, and its rods are linked to it. Other fingers are neither."""
    beside = [other for other in tree.children[tree.parents[node]] if other != node]
    beside_kg = sum(tree.mass(other) for other in beside if not tree.are_linked(node, other))
    is_named = re.search(_FINGER_WORDS, tree.model.node_joints[node].lower()) is not None
    return beside_kg > 0.4 * tree.mass(node) or tree.kinds[node] == "slide" or is_named


def _body_axes(
    tree: Tree, pairs: dict[str, list[Chain]], known: HumanoidMap, given: dict[str, list[Chain]], doubts: list[str]
) -> Array:
    """Return forward, left and up in the base frame, as columns."""
    first = next(iter((given or pairs).values()))
    left = snapped(across(tree, first))
    tops = {limb: tree.pivots[[chain[0] for chain in pair]].mean(axis=0) for limb, pair in pairs.items()}
    if known.up:
        up = np.array(known.up)
    elif len(pairs) == 2:
        up = tops["arm"] - tops["leg"]
    elif "leg" in pairs:
        up = tops["leg"] - tree.pivots[[chain[-1] for chain in first]].mean(axis=0)
    else:  # Arms may be held any way, so trust the base's z unless it runs from shoulder to shoulder.
        rise = tops["arm"] - left * (left @ tops["arm"])
        up = rise if abs(left[2]) > ALONG or (math.hypot(*rise) > 0.15 and abs(unit(rise)[2]) < 0.3) else np.eye(3)[2]
    if np.linalg.norm(np.cross(left, unit(up))) < 0.3:
        cure = "Give `up` in a map file, at right angles to the line between them."
        raise InputError(tree.model.description.place, "the way up cannot be told from its limbs", cure)
    up = unit(up) if known.up else snapped(unit(up - left * (left @ up)))
    forward = unit(np.cross(left, up))
    if known.forward:
        if abs(forward @ unit(np.array(known.forward))) < ALONG:
            cause = f"its map has it face {list(known.forward)}, but its limbs say {forward.round(2).tolist()} or back"
            raise InputError(tree.model.description.place, cause, "Correct `forward` or `up`.")
        if given and forward @ known.forward < 0.0:
            cause = f"facing {list(known.forward)}, as its map has it, the left limbs would be on its right"
            raise InputError(tree.model.description.place, cause, "Swap the sides, or remove [groups] and [links].")
        forward = unit(known.forward - up * (up @ known.forward))
    elif not given:
        votes = [1.5 * forward[0], 2.0 * tree.hint(first[0], "left", "right"), *_facing_votes(tree, pairs, forward)]
        if abs(sum(votes)) < 1.4:
            doubts.append("Its knees, feet, elbows and names leave unclear which way it faces. Check `forward`.")
        forward *= math.copysign(1.0, sum(votes))
    return np.array(np.column_stack([forward, np.cross(up, forward), up]) + 0.0)


def _facing_votes(tree: Tree, pairs: dict[str, list[Chain]], forward: Array) -> list[float]:
    """Elbows fold forward, knees fold backward, and most of a foot is ahead of its ankle."""
    votes = []
    for limb, (chain, _) in pairs.items():
        top = tree.pivots[chain[1]]
        pivot = tree.pivots[chain[-1]]
        last = tree.bodies(chain[-1:])[:1]
        ends = [tree.model.link_poses(tree.model.q0, [b])[0] @ (*tree.model.centres_of_mass[b], 1.0) for b in last]
        end = ends[0] if ends else pivot
        node = tree.middle_hinge(chain, 2.0 * math.dist(end, pivot), 0.45)
        if node is not None:
            folds = np.cross(tree.bend(node, top, end)[1], unit(tree.pivots[node] - top)) @ forward
            votes.append(float(folds if limb == "arm" else -1.2 * folds))
        if limb == "leg":
            votes.append(float(np.clip((end - pivot) @ forward / 0.02, -1.0, 1.0)))
    return votes
