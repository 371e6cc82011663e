"""Telling from its shapes whether a mechanism has two jaws, which way they open, and where their pads are.

Everything here is in the frame of the mechanism's base link.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kinecho.base.arrays import Array
from kinecho.robots.gripper.mechanism import MAX_JAW_M
from kinecho.robots.gripper.sweep import Sweep
from kinecho.robots.hand.hand_map import LinkPoint
from kinecho.spatial.vectors import across, norm, unit

PAD_M = 0.02
"""The last stretch of a jaw, with which it grips."""
LEAST_TRAVEL_M = 0.005
_MEET_M = 0.015
"""A moving jaw's tip comes this near to a fixed jaw, and leaves it by as much again."""
_OVERSHOOT = 0.25
"""Files often let jaws overlap, so that they squeeze. Past this share of their opening, they have changed sides."""
_CLEARLY_LESS = 0.5
_OFF_AXIS_M = 0.004
_AHEAD_RAD = np.radians(30.0)
_MOST_SWING_RAD = np.radians(150.0)
_LEAST_ARM_JOINTS = 4
_SNAP_RAD = np.radians(15.0)


@dataclass(frozen=True, slots=True)
class Jaw:
    """The last link of a jaw."""

    link: str
    tip: Array
    """The middle of its last stretch, in its own frame."""
    pivot: Array | None
    """Where the jaw is hinged to the base, if it is."""


class Jaws:
    """Two jaws, of which the first may be the base itself, and how their tips pass each other."""

    def __init__(self, sweep: Sweep, first: Jaw, second: Jaw) -> None:
        self.sweep = sweep
        self.both = (first, second)
        self._tips = np.array([sweep.path(jaw.link, jaw.tip) for jaw in self.both])
        between = self._tips[1] - self._tips[0]
        self._nearest = int(norm(between).argmin())
        self._parting = unit(np.gradient(between, axis=0)[self._nearest])
        """The way that the second tip leaves the first as the motor's value rises."""
        self._apart_m = norm(between - between[self._nearest]) * np.sign(np.arange(len(between)) - self._nearest)
        self._apart_m += between[self._nearest] @ self._parting
        """The distance between the tips. It changes sign where they pass each other."""

    @property
    def travel_m(self) -> float:
        """By how much the distance between the tips changes."""
        return float(np.ptp(self._apart_m))

    @property
    def is_hinged(self) -> bool:
        """Whether either jaw swings."""
        return any(jaw.pivot is not None for jaw in self.both)

    @property
    def can_cross(self) -> bool:
        """Whether the joint's range lets the jaws pass right through each other."""
        below, above = self._widest_m
        return min(below, above) >= _OVERSHOOT * max(below, above)

    @property
    def _widest_m(self) -> tuple[float, float]:
        """How far apart the tips get, below and above the motor's value at which they pass."""
        return max(-self._apart_m.min(), 0.0), max(self._apart_m.max(), 0.0)

    def direction(self) -> int:
        """Return 1 if a rising motor opens the jaws, -1 if it shuts them, and 0 if the shapes do not say."""
        below, above = self._widest_m
        wider = 1 if above > below else -1
        if not self.can_cross:
            return wider
        # A jaw that swings belongs on the side of its own pivot.
        first, second = (
            tip[self._nearest] if jaw.pivot is None else jaw.pivot
            for jaw, tip in zip(self.both, self._tips, strict=True)
        )
        side_m = (second - first) @ self.axes(1)[:, 1]
        if self.is_hinged and abs(side_m) > _OFF_AXIS_M:
            return int(np.sign(side_m))
        return wider if min(below, above) < _CLEARLY_LESS * max(below, above) else 0

    def axes(self, direction: int) -> Array:
        """Return `R_base_grasp`: z is the way that the jaws point, and y the way that the second one opens."""
        first, second = self.both
        middle = self._tips[:, self._nearest].mean(axis=0)
        if first.link == self.sweep.mechanism.base:
            _, axis = self.sweep.first_joint(second.link)
            approach = across(middle - self.sweep.root, axis)
        else:
            pivots = [jaw.pivot for jaw in self.both if jaw.pivot is not None]
            start = np.mean(pivots, axis=0) if pivots else _behind(self.sweep, middle)
            approach = across(middle - start, self._parting)
        if not norm(approach) > 1e-6:  # Bare frames, all on one line.
            approach = across(np.eye(3)[2 if abs(self._parting[2]) < 0.9 else 0], self._parting)
        z = _snapped(approach)
        y = unit(across(_snapped(across(direction * self._parting, z)), z))
        return np.column_stack([np.cross(y, z), y, z])

    def pads(self, direction: int) -> tuple[tuple[LinkPoint, LinkPoint], float]:
        """Return the middle of each jaw's inner face, and how far the jaws reach beyond it."""
        R_base_grasp = self.axes(direction)
        positions = self.sweep.positions[::direction]
        pads, _ = self._pads_at(self.sweep.positions[self._nearest], R_base_grasp)
        # The jaws may have overlapped there, so look again where they only touch.
        touching = positions[np.argmax(self.gaps(pads, direction, positions) >= 0.0)]
        return self._pads_at(touching, R_base_grasp)

    def touching(self, pads: tuple[LinkPoint, LinkPoint], position: float) -> tuple[LinkPoint, LinkPoint]:
        """Return pads that are moved to meet each other at one position of the motor."""
        middle = np.mean([self.sweep.pose(pad.link, position) @ (*pad.xyz, 1.0) for pad in pads], axis=0)
        first, second = (self.sweep.on_link(pad.link, position, middle) for pad in pads)
        return first, second

    def gaps(self, pads: tuple[LinkPoint, LinkPoint], direction: int, positions: Array) -> Array:
        """Return the distance between the pads at each position. It is negative once they have passed each other."""
        first, second = (self.sweep.path(pad.link, np.array(pad.xyz), positions) for pad in pads)
        return np.asarray(np.copysign(norm(second - first), (second - first) @ self.axes(direction)[:, 1]))

    def ends(self, pads: tuple[LinkPoint, LinkPoint], direction: int) -> tuple[float, float]:
        """Return the motor's shut and open values: the ends of its travel, less any stretch that is of no use."""
        positions = self.sweep.positions[::direction]
        gaps_m = self.gaps(pads, direction, positions)
        widest = int(gaps_m.argmax())
        shut = positions[0]
        if self.can_cross:
            crossed = int(gaps_m[: widest + 1].argmin())
            shut = np.interp(0.0, gaps_m[crossed : widest + 1], positions[crossed : widest + 1])
        return float(shut), float(positions[widest])

    def _pads_at(self, position: float, R_base_grasp: Array) -> tuple[tuple[LinkPoint, LinkPoint], float]:
        """Both pads are put at one depth, that of the shorter jaw, and on the innermost points of its last stretch."""
        tips = [self._around_tip(jaw, position) @ R_base_grasp for jaw in self.both]
        end_m = min(tip[:, 2].max() for tip in tips)
        start_m = min(max(end_m - PAD_M, *(tip[:, 2].min() for tip in tips)), end_m)
        faces = []
        for tip in tips:
            outside_m = np.abs(tip[:, 2] - np.clip(tip[:, 2], start_m, end_m))
            faces.append(tip[outside_m == outside_m.min()])
        x = np.mean([_middle(face)[0] for face in faces])
        z = (start_m + end_m) / 2.0
        first = self.sweep.on_link(self.both[0].link, position, R_base_grasp @ (x, faces[0][:, 1].max(), z))
        second = self.sweep.on_link(self.both[1].link, position, R_base_grasp @ (x, faces[1][:, 1].min(), z))
        return (first, second), float(end_m - z)

    def _around_tip(self, jaw: Jaw, position: float) -> Array:
        points = self.sweep.points(jaw.link, position)
        tip = self.sweep.pose(jaw.link, position) @ (*jaw.tip, 1.0)
        near = points[norm(points - tip) < 2.0 * PAD_M]
        return np.asarray(near if len(near) else tip[None])


def find_jaws(sweep: Sweep) -> Jaws | None:
    """Return two moving jaws, or else one that moves against a fixed one, or else None."""
    branches = sweep.branches()
    if not branches:
        return None
    return _moving_jaws(sweep, branches) or _against_fixed_jaw(sweep, branches)


def assume_jaws(sweep: Sweep, shut: float) -> Jaws:
    """Return the jaws of what is said to be a gripper, with a fixed jaw wherever the moving one ends up when shut."""
    moving = _outermost_jaw(sweep, sweep.branches())
    return Jaws(sweep, Jaw(sweep.mechanism.base, sweep.pose(moving.link, shut) @ (*moving.tip, 1.0), None), moving)


def _moving_jaws(sweep: Sweep, branches: list[list[str]]) -> Jaws | None:
    """The jaws are the branches that reach farthest. A linkage's cranks and rods end sooner."""
    links = [link for branch in branches for link in branch]
    tried = sweep.positions[:: len(sweep.positions) // 4]
    centres = np.mean([sweep.path(link, sweep.surfaces.points(link).mean(axis=0), tried) for link in links], axis=0)
    behind = _behind(sweep, centres.mean(axis=0))
    straightest = int(norm(centres - behind).argmax())
    position = float(tried[straightest])
    outward = _snapped(centres[straightest] - behind)
    clouds = {link: sweep.points(link, position) for link in links}
    reach_m = {link: float((cloud @ outward).max()) for link, cloud in clouds.items()}
    last_links = [max(reversed(branch), key=reach_m.__getitem__) for branch in branches]
    jaws = []
    for link in last_links:
        if reach_m[link] > max(reach_m.values()) - PAD_M / 2.0:
            tip = _middle(clouds[link][clouds[link] @ outward > reach_m[link] - PAD_M])
            jaws.append(Jaw(link, sweep.in_link(link, position, tip), sweep.first_joint(link)[0]))
    pairs = [Jaws(sweep, *pair) for pair in combinations(jaws, 2)]
    best = max(pairs, key=lambda pair: pair.travel_m, default=None)
    return best if best is not None and best.travel_m > LEAST_TRAVEL_M else None


def _against_fixed_jaw(sweep: Sweep, branches: list[list[str]]) -> Jaws | None:
    """A fixed jaw runs out from the base beside the moving one, and ends about where that does."""
    from scipy.spatial import KDTree

    base = sweep.mechanism.base
    moving = _outermost_jaw(sweep, branches)
    path = sweep.path(moving.link, moving.tip)
    start = sweep.root if moving.pivot is None else moving.pivot
    length_m = float(norm(path - start).min())
    if not PAD_M < length_m < MAX_JAW_M:
        return None
    if not (sweep.surfaces.has_shapes(base) and sweep.surfaces.has_shapes(moving.link)):
        return _against_unseen_jaw(sweep, moving, path)
    points = sweep.points(base, 0.0)
    gaps_m = KDTree(points).query(path)[0]
    # A link that folds back, as a shin does, meets the one before it too.
    points_outward = norm(path - sweep.root) > np.hypot(length_m, norm(start - sweep.root)) - 1e-9
    nearest = int(np.where(points_outward, gaps_m, np.inf).argmin())
    meet_m = min(_MEET_M, 0.25 * length_m)
    if not points_outward[nearest] or gaps_m[nearest] > meet_m or gaps_m.max() < gaps_m[nearest] + _MEET_M:
        return None
    near = points[norm(points - path[nearest]) < gaps_m[nearest] + PAD_M / 2.0]
    return Jaws(sweep, Jaw(base, _middle(near), None), moving)


def _against_unseen_jaw(sweep: Sweep, moving: Jaw, path: Array) -> Jaws | None:
    """With no shapes, go by the build: just after an arm's roll, a short link swings from straight ahead to one side.

    A wrist's last joint swings as far each way.
    """
    model = sweep.model
    base = sweep.mechanism.base
    if moving.pivot is None or len(model.joints_to(base)) < _LEAST_ARM_JOINTS:
        return None
    to_pivot = moving.pivot - sweep.root
    is_short = max(norm(to_pivot), norm(path[0] - moving.pivot)) < MAX_JAW_M / 2.0
    hinge_axis = sweep.first_joint(moving.link)[1]
    base_axis = model.link(base)[1][2, :3]
    is_after_roll = abs(to_pivot @ base_axis) > 0.5 * norm(to_pivot) > _OFF_AXIS_M
    is_square = abs(hinge_axis @ base_axis) < np.sin(_SNAP_RAD)
    if not (is_short and is_after_roll and is_square and np.ptp(sweep.positions) < _MOST_SWING_RAD):
        return None
    ahead = base_axis * np.sign(to_pivot @ base_axis)
    swings_rad = np.arccos(np.clip(unit(across(path[[0, -1]] - moving.pivot, hinge_axis)) @ ahead, -1.0, 1.0))
    if swings_rad.min() > _AHEAD_RAD or swings_rad.max() < 2.0 * _AHEAD_RAD:
        return None
    return Jaws(sweep, Jaw(base, path[[0, -1]][swings_rad.argmin()], None), moving)


def _outermost_jaw(sweep: Sweep, branches: list[list[str]]) -> Jaw:
    """Return the link that reaches farthest from the axis of its branch's hinge, or from the base across its slide."""
    middle = float(np.median(sweep.positions))
    jaws = []
    for link in (link for branch in branches for link in branch):
        pivot, axis = sweep.first_joint(link)
        points = sweep.points(link, middle)
        reach_m = norm(across(points - (sweep.root if pivot is None else pivot), axis))
        tip = _middle(points[reach_m >= reach_m.max() - PAD_M / 2.0])
        jaws.append((reach_m.max(), Jaw(link, sweep.in_link(link, middle, tip), pivot)))
    return max(jaws, key=lambda jaw: jaw[0])[1]


def _behind(sweep: Sweep, point: Array) -> Array:
    """Return a point of the base that lies well behind one between the jaws."""
    for behind in (np.zeros(3), sweep.root):
        if norm(point - behind) > PAD_M:
            return np.asarray(behind, float)
    return _middle(sweep.points(sweep.mechanism.base, 0.0))


def _middle(points: Array) -> Array:
    return np.asarray((points.min(axis=0) + points.max(axis=0)) / 2.0)


def _snapped(vector: Array) -> Array:
    """Return a unit vector, or the link's own axis if that is close: designers draw grippers along their axes."""
    direction = unit(vector)
    largest = np.abs(direction).argmax()
    axis = np.eye(3)[largest] * np.sign(direction[largest])
    return np.asarray(axis if direction @ axis > np.cos(_SNAP_RAD) else direction)
