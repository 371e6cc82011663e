"""A robot's tree of joints at its reference pose, and the measurements that tell its limbs apart."""

import math
import re
from collections.abc import Iterable

import numpy as np

from kinecho.base.arrays import Array
from kinecho.kinematics.model import Model
from kinecho.robots.humanoid.loops import find_loops
from kinecho.spatial.vectors import unit

Chain = list[int]
"""Nodes, from the trunk outward."""
ALONG = 0.7
"""Two directions count as one if they are within 45 degrees."""
_WORDS = {
    "left": r"left|(?<![a-z])l(?![a-z])",
    "right": r"right|(?<![a-z])r(?![a-z])",
    "leg": "leg|hip|thigh|knee|shin|ankle|foot",
    "arm": "arm|shoulder|elbow|wrist|hand",
}


class Tree:
    """A model's nodes at its reference pose, without the loose objects that its file may bring."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.compiled = model.description.compiled(meshes=False)[1]
        self.loops = find_loops(self.compiled)
        poses = model.node_poses(model.q0)
        self.axes = poses[:, :, 2]
        self.pivots = poses[:, :, 3]
        self.parents: list[int] = model.nodes["parent"].tolist()
        self.kinds = ["", *(model.joints[name].kind for name in model.node_joints[1:])]
        self.children: list[list[int]] = [[] for _ in poses]
        for node in range(1, len(poses)):
            if self.kinds[node] != "free":
                self.children[self.parents[node]].append(node)
        self.masses = {self.compiled.body(b).name: self.compiled.body_mass[b] for b in range(1, self.compiled.nbody)}

    def below(self, node: int) -> list[int]:
        """Return a node and every node that it carries."""
        return [node, *(lower for child in self.children[node] for lower in self.below(child))]

    def path(self, node: int) -> Chain:
        """Return the nodes from the base to this one."""
        return [*self.path(self.parents[node]), node] if node else []

    def bodies(self, nodes: Iterable[int]) -> list[str]:
        """Return the bodies on some nodes, heaviest first."""
        wanted = set(nodes)
        return sorted((b for b in self.masses if self.model.links[b][0] in wanted), key=lambda b: -self.masses[b])

    def mass(self, root: int) -> float:
        """Return the mass of a branch."""
        return float(sum(self.masses[body] for body in self.bodies(self.below(root))))

    def joints(self, nodes: Iterable[int]) -> list[str]:
        """Return the names of the joints that move some nodes, each once."""
        return list(dict.fromkeys(self.model.node_joints[node] for node in nodes))

    def length(self, chain: Chain) -> float:
        """Return the length of a chain, from joint to joint."""
        return float(np.linalg.norm(np.diff(self.pivots[chain], axis=0), axis=1).sum())

    def beyond(self, node: int) -> float:
        """Return roughly how far a limb goes on past its last joint, from the bodies there and their masses."""
        bodies = self.bodies([node])
        if not bodies:
            return 0.0
        poses = self.model.link_poses(self.model.q0, bodies)
        centres = [T @ (*self.model.centres_of_mass[body], 1.0) for T, body in zip(poses, bodies, strict=True)]
        centre = np.average(centres, axis=0, weights=[self.masses[body] + 1e-9 for body in bodies])
        return 1.5 * math.dist(centre, self.pivots[node])

    def freedoms(self, chain: Chain) -> int:
        """Count a chain's degrees of freedom."""
        return sum(3 if self.kinds[node] == "ball" else 1 for node in chain)

    def chain(self, root: int) -> Chain:
        """Follow a branch to its farthest joint, and leave aside what is far lighter, as gears and rods are."""
        masses = {child: self.mass(child) for child in self.children[root]}
        chains = ([root, *self.chain(child)] for child, kg in masses.items() if kg >= 0.2 * max(masses.values()))
        return max(chains, key=lambda chain: (round(self.length(chain), 4), len(chain)), default=[root])

    def are_linked(self, a: int, b: int) -> bool:
        """Say whether a closed chain joins the branches that start at two nodes."""
        ends = [{self.model.links[end.link][0] for end in loop} for loop in self.loops]
        return any(nodes.intersection(self.below(a)) and nodes.intersection(self.below(b)) for nodes in ends)

    def hint(self, chain: Chain, word: str, opposite: str) -> int:
        """Return 1 if the names along a chain say `word`, -1 if they say `opposite`, and else 0."""
        names = re.sub(r"(?<=[A-Za-z])(?=[A-Z][a-z])", " ", " ".join(self.joints(chain) + self.bodies(chain))).lower()
        return int(np.sign(len(re.findall(_WORDS[word], names)) - len(re.findall(_WORDS[opposite], names))))

    def bend(self, node: int, top: Array, end: Array) -> tuple[float, Array]:
        """Return the value at which a hinge holds a limb straight, and the axis about which it then folds.

        The axis is zero if the joint goes as far one way as the other.
        """
        joint = self.model.joints[self.model.node_joints[node]]
        axis = self.axes[node]
        upper, lower = (v - axis * (axis @ v) for v in (self.pivots[node] - top, end - self.pivots[node]))
        gear = float(self.model.nodes["gain"][node]) or 1.0
        straight = self.model.q0[joint.slot] + math.atan2(np.cross(lower, upper) @ axis, lower @ upper) / gear
        room = gear * (joint.upper + joint.lower - 2.0 * straight) if math.isfinite(joint.upper) else 0.0
        sign = np.sign(room) if abs(room) > 0.4 else 0.0
        return float(np.clip(straight, joint.lower, joint.upper)), axis * sign

    def middle_hinge(self, chain: Chain, beyond_m: float, share: float) -> int | None:
        """Return the hinge across a limb that is nearest to `share` of the way along it: its knee or elbow."""
        total = self.length(chain) + beyond_m
        misses = {}
        for i, node in enumerate(chain):
            at = self.length(chain[: i + 1]) / total
            across = abs(self.axes[node] @ unit(self.pivots[node] - self.pivots[chain[max(i - 2, 0)]])) < ALONG
            if self.kinds[node] == "hinge" and across and 0.2 < at < 0.85:
                misses[node] = abs(at - share)

        def rank(node: int) -> tuple[bool, bool, float]:
            is_too_early = self.freedoms(chain[: chain.index(node)]) < 2  # A hip or a shoulder has two at least.
            return is_too_early, "elbow" not in self.model.node_joints[node].lower(), misses[node]

        return min(misses, key=rank, default=None)

    def nearest_on_axis(self, node: int, other: int) -> Array:
        """Return the point of a hinge's axis that is nearest to another's axis, or its pivot if they run alike."""
        axis = self.axes[node]
        cosine = axis @ self.axes[other]
        if abs(cosine) > ALONG or {self.kinds[node], self.kinds[other]} != {"hinge"}:
            return np.array(self.pivots[node])
        along_m = (self.pivots[other] - self.pivots[node]) @ (axis - cosine * self.axes[other]) / (1.0 - cosine**2)
        return np.array(self.pivots[node] + along_m * axis)
