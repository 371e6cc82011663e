"""The shapes with which a humanoid's hands, knees, elbows, seat and back meet the ground."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from kinecho.base.arrays import Array, Flags, Indices
from kinecho.base.compiled import kernel
from kinecho.kinematics.collisions import FLOOR
from kinecho.kinematics.kernels import RESERVE_M, Table, place_nodes
from kinecho.retarget.body.feet import turned
from kinecho.retarget.body.floating_humanoid import HIPS, FloatingHumanoid, frame
from kinecho.retarget.body.touches import HANDS, PARTS

BALL = np.dtype([("node", "i8"), ("centre", "f8", (3,)), ("radius", "f8")], align=True)
"""A ball of a capsule, in its node's frame. The radius includes the margin that the capsule keeps from the ground."""
_REACHES = {"knee": 0.22, "elbow": 0.16, "seat": 0.3, "back": 0.3}
"""In legs: the ends of capsules that are this near a part's centre are that part's."""
_SPACING_M = 0.05
"""A capsule is also sampled along its length, at about this spacing."""


class Placed(NamedTuple):
    """Where the parts are in each frame of a motion."""

    poses: Array
    """(T, PARTS, 3, 4): `T_world_node` of each part's node."""
    lowest: Array
    """(T, PARTS, 4): the centre and radius of each part's lowest ball."""


class Pads:
    """A humanoid's capsules as balls, and which of them make up each of `PARTS`. A part that it lacks has none."""

    def __init__(self, floating: FloatingHumanoid) -> None:
        self._model = floating.model
        self._nodes = floating.model.nodes.copy()
        carriers = [_carrier(floating, part) for part in PARTS]
        self.links = [frame(carrier) for carrier in carriers]
        """The frame that carries each part."""
        self.own_links = [floating.humanoid.links[carrier] for carrier in carriers]
        """The same, by the names in the robot's file."""
        self.nodes = np.array([floating.model.link(link)[0] for link in self.links])
        self.finger_nodes = {
            node
            for node in range(len(self._nodes))
            for hand in HANDS
            if carriers[hand] == PARTS[hand]
            and self.nodes[hand] in self._model.path_to(node)
            and node != self.nodes[hand]
        }
        """Those beyond a hand's own. They keep still while the body is solved."""
        ends, self.balls = _balls(floating)
        """All of the robot's."""
        standing = self.centres(floating.rest[None], ends)[0]
        members = [self._members(floating, part, ends, standing) for part in PARTS]
        self.part_balls = [ends[indices] for indices in members]
        self.has = np.array([len(indices) > 0 for indices in members])
        """Whether the robot has each part."""
        self._members_table = np.concatenate(self.part_balls)
        self._starts = np.cumsum([0, *map(len, members)])
        poses = self.place(floating.rest[None]).poses[0]
        self.middles = np.zeros((len(PARTS), 3))
        """Of each part's balls, in its node's frame."""
        self.held_balls = [balls.copy() for balls in self.part_balls]
        """Those by which a part can be held, in its node's frame. The others move away as a joint beside it turns."""
        for part in np.flatnonzero(self.has):
            balls = self.held_balls[part]
            balls["centre"] = (standing[members[part]] - poses[part, :, 3]) @ poses[part, :, :3]
            self.middles[part] = balls["centre"].mean(axis=0)
            is_rigid = balls["node"] == self.nodes[part]
            is_rigid |= np.isin(balls["node"], list(self.finger_nodes))
            self.held_balls[part] = balls[is_rigid] if is_rigid.any() else balls
        self.palms = self.middles[list(HANDS)]
        """The point with which each hand holds an object, in its node's frame: its palm, if the robot names one."""
        for hand in HANDS:
            if carriers[hand] == PARTS[hand]:
                self.palms[hand] = floating.model.link(self.links[hand])[1][:3, 3]

    def place(self, rows: Array) -> Placed:
        """Return where the parts are, for each row of the floating humanoid's `q`."""
        self._model.check(rows[0])
        placed = Placed(np.empty((len(rows), len(PARTS), 3, 4)), np.zeros((len(rows), len(PARTS), 4)))
        _place_parts(self._nodes, self.nodes, self._members_table, self._starts, np.ascontiguousarray(rows), *placed)
        return placed

    def centres(self, rows: Array, balls: Table) -> Array:
        """Return (rows, balls, 3): where these balls are in the world."""
        self._model.check(rows[0])
        centres = np.empty((len(rows), len(balls), 3))
        _place_balls(self._nodes, balls, np.ascontiguousarray(rows), centres)
        return centres

    def between_hands_m(self, rows: Array) -> Array:
        """Return the gap between the two hands' shapes in each row, or zero where they touch."""
        left, right = (self.part_balls[hand] for hand in HANDS)
        apart = self.centres(rows, left)[:, :, None] - self.centres(rows, right)[:, None]
        gaps = np.linalg.norm(apart, axis=3) - left["radius"][:, None] - right["radius"]
        return np.array(gaps.min(axis=(1, 2)).clip(0.0))

    def _members(self, floating: FloatingHumanoid, part: str, ends: Table, standing: Array) -> Indices:
        model = floating.model
        side, _, name = part.rpartition("_")
        needed = {"hand": f"{side}_wrist", "seat": "pelvis", "back": "left_shoulder"}.get(name, part)
        if needed not in floating.humanoid.links:
            return np.empty(0, np.intp)

        def distances(*links: str) -> Array:
            centre = model.link_poses(floating.rest, list(links))[:, :, 3].mean(axis=0)
            return np.asarray(np.linalg.norm(standing - centre, axis=1))

        def beyond(link: str) -> Flags:
            return np.array([model.link(link)[0] in model.path_to(node) for node in ends["node"].tolist()])

        if name == "hand":
            elbow = frame(f"{side}_elbow")
            return np.flatnonzero(beyond(elbow) & (distances(frame(needed)) < distances(elbow)))
        reach_m = _REACHES[name] * floating.leg_m
        if name == "back":
            is_trunk = ends["node"] == self.nodes[PARTS.index(part)]
            return np.flatnonzero(is_trunk & (distances(frame("left_shoulder"), frame("right_shoulder")) < reach_m))
        if name == "seat":
            arms = [frame(f"{s}_elbow") for s in ("left", "right") if f"{s}_elbow" in floating.humanoid.links]
            return np.flatnonzero((distances(HIPS) < reach_m) & ~np.any([beyond(arm) for arm in arms], axis=0))
        other_side = frame(f"{'right' if side == 'left' else 'left'}_{name}")
        is_limb = beyond(frame(f"{side}_{'hip' if name == 'knee' else 'shoulder'}"))
        is_near = distances(frame(part)) < reach_m
        if other_side in model.links:
            is_near &= distances(frame(part)) < distances(other_side)
        return np.flatnonzero(is_limb & is_near)


def pads_of(floating: FloatingHumanoid) -> Pads:
    """Return a humanoid's pads, which are found only once."""
    if floating not in _known:
        _known[floating] = Pads(floating)
    return _known[floating]


_known: WeakKeyDictionary[FloatingHumanoid, Pads] = WeakKeyDictionary()


def _carrier(floating: FloatingHumanoid, part: str) -> str:
    """Return the humanoid's name for a part, or failing that for the nearest one that it has."""
    side, _, name = part.rpartition("_")
    choices = {"hand": (part, f"{side}_wrist"), "back": ("chest",), "seat": ()}.get(name, (part,))
    return next((choice for choice in choices if choice in floating.humanoid.links), "pelvis")


def _balls(floating: FloatingHumanoid) -> tuple[Table, Table]:
    """Return the balls at the ends of the capsules that keep off the floor, and those with more along their length."""
    collisions = floating.collisions(floor=True, links=False)
    ends = []
    along = []
    for pair in collisions.pairs:
        assert collisions.shapes[pair.b] is FLOOR
        shape = collisions.scene.shapes[pair.a]
        start, end = shape["ends"]
        count = int(np.ceil(np.linalg.norm(end - start) / max(_SPACING_M, shape["radius"]))) + 1
        radius = shape["radius"] + pair.margin + RESERVE_M
        balls = [(shape["node"], centre, radius) for centre in np.linspace(start, end, count)]
        ends += [balls[0], balls[-1]]
        along += balls
    return np.array(ends, BALL), np.array(along, BALL)


@kernel
def _place_balls(nodes: Table, balls: Table, rows: Array, centres: Array) -> None:
    """Fill in `pose @ centre` for every row and ball."""
    for row in range(len(rows)):
        place_nodes(nodes, rows[row])
        for index in range(len(balls)):
            pose = nodes[balls[index].node].pose
            at = balls[index].centre
            for i in range(3):
                centres[row, index, i] = pose[i, 3] + turned(pose, at[0], at[1], at[2], i)


@kernel
def _place_parts(
    nodes: Table, part_nodes: Indices, balls: Table, starts: Indices, rows: Array, poses: Array, lowest: Array
) -> None:
    """Fill in a `Placed`. A part's balls run from its start to the next part's."""
    for row in range(len(rows)):
        place_nodes(nodes, rows[row])
        for part in range(len(part_nodes)):
            for i in range(3):
                for j in range(4):
                    poses[row, part, i, j] = nodes[part_nodes[part]].pose[i, j]
            least = np.inf
            for index in range(starts[part], starts[part + 1]):
                pose = nodes[balls[index].node].pose
                at = balls[index].centre
                underside = pose[2, 3] + turned(pose, at[0], at[1], at[2], 2) - balls[index].radius
                if underside < least:
                    least = underside
                    lowest[row, part, 3] = balls[index].radius
                    for i in range(3):
                        lowest[row, part, i] = pose[i, 3] + turned(pose, at[0], at[1], at[2], i)
